"""A record's rows beside its versions. At the first row that fits none, its trace ends."""

from acceptance.checker.inference.facts import Facts
from acceptance.checker.inference.leftovers import Gap, GapCause
from acceptance.checker.inference.outputs import read_state
from acceptance.checker.inference.versions import add_uncaused, applied_as
from acceptance.checker.records import APPLIED, Delivery, RecordFacts, State, Version
from acceptance.checker.timeline import barrier, round_of
from acceptance.checker.wording import differences
from simulator.core.handbooks import GEO_MISMATCH
from simulator.core.history import Payload


def match_rows(facts: Facts, record: RecordFacts) -> None:
    versions, rows = record.versions, dict(record.rows)
    # In each round, the replica must have reached at least this version.
    floors = {round_of(version.hi): position for position, version in enumerate(versions)}
    row: Payload | None = None
    floor = ceiling = -1
    for index in sorted(rows.keys() | floors.keys()):
        if index > facts.barriers.last_look or record.untraceable:
            return
        if index in rows:
            if rows[index] is None and row is not None:
                facts.gaps["row-gone"].append(Gap(record, barrier(index), versions[-1:]))
                record.untraceable = True
                return
            row = rows[index]
        floor, moment = max(floor, floors.get(index, -1)), barrier(index)
        while ceiling + 1 < len(versions) and versions[ceiling + 1].lo <= moment:
            ceiling += 1
        if row is None:
            if floor >= 0:
                _add_behind(facts, record, versions[floor], {}, moment)
            continue
        state = read_state(record.kind, row, facts.handbooks)
        if ceiling >= 0 and versions[ceiling].state == state:
            continue
        if not any(_same(record, version, state) for version in versions[max(floor, 0) : ceiling + 1]):
            _add_gap(facts, record, versions[: ceiling + 1], state, moment)


def _same(record: RecordFacts, version: Version, state: State) -> bool:
    """A region's LastEventAt moves on without an event, and has a check of its own."""
    archived = version.state.archived if record.archive_unknown else state.archived
    ticks = version.ticks if record.kind == "region" else state.ticks
    return version.state == State(state.values, ticks, archived)


def _add_behind(facts: Facts, record: RecordFacts, version: Version, row: Payload, moment: int) -> None:
    cause: GapCause = "row-behind"
    if version.output is None:
        cause = "row-behind-action"
    elif version.output.seen > moment and facts.barriers.flushed[round_of(moment)] == moment:
        cause = "row-late"
    wrong = differences(record.payload(version.state), row) if row else ()
    facts.gaps[cause].append(Gap(record, moment, [version, version.output], wrong))
    record.untraceable = True


def _source(record: RecordFacts, state: State, moment: int) -> Delivery | None:
    """The message that the row came from, if no event accounts for it."""
    sent = (each for each in record.messages if each.lo < moment)
    if record.kind == "region":
        found = [city for city in sent if city.event.region and city.event.region.values == state.values]
    else:
        found = [each for each in sent if each.outcome not in APPLIED and each.event.values == state.values]
    timely = [delivery for delivery in found if abs(delivery.ticks - state.ticks) < 10]
    return next(reversed(timely or found), None)


def _add_gap(facts: Facts, record: RecordFacts, published: list[Version], state: State, moment: int) -> None:
    last = published[-1] if published else None
    source = _source(record, state, moment)
    wrong = differences(record.payload(last.state), record.payload(state)) if last else ()
    record.untraceable = True
    undone = last and (not last.action or any(last.hi < each.lo < moment for each in record.messages))
    if last and undone and last.state.with_archived(state.archived) == state:
        if state.archived and len(published) > 1 and published[-2].state.archived:
            facts.gaps["row-still-archived"].append(Gap(record, moment, [last], wrong))
            if last.cause and not last.action:
                last.cause.outcome = applied_as(published[-2], state)
        else:
            add_uncaused(facts, record, last, Version(moment, moment, state=state, output=None))
    elif last and any(v.state == state for v in published) and (source is None or source.lo < last.lo):
        _add_behind(facts, record, last, record.payload(state), moment)
    elif source is None:
        facts.gaps["row-of-no-message"].append(Gap(record, moment, [last], wrong))
    else:
        cause = _sort_of_source(facts, record, source, last, moment)
        facts.gaps[cause].append(Gap(record, source.lo, [last, source], wrong, source))
        if cause == "row-of-fresh" and record.kind != "region":
            source.outcome, source.rule = applied_as(last, state), "R8"


def _sort_of_source(
    facts: Facts, record: RecordFacts, source: Delivery, last: Version | None, moment: int
) -> GapCause:
    if source.event.problem:
        return "row-of-invalid"
    # After a fault a rejected message may come again and apply, unless its region forbids that for ever.
    if source.letters and (
        source.letters[-1].code == GEO_MISMATCH or not facts.barriers.had_fault(source.lo, moment)
    ):
        return "row-of-rejected"
    stale = last and source.ticks <= last.state.ticks and not record.overwritten
    return "row-of-stale" if stale else "row-of-fresh"
