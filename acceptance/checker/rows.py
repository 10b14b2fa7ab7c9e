"""R10: at each barrier the replica equals the last event on each key."""

from acceptance.checker.case import Case
from acceptance.checker.outputs import read_state
from acceptance.checker.timeline import APPLIED, Delivery, Record, State, Version, barrier, round_of
from acceptance.checker.versions import report_invalid_applied, report_uncaused
from acceptance.checker.wording import differences
from simulator.core.handbooks import GEO_MISMATCH, ISO_CONFLICT
from simulator.core.history import Payload

_REJECTING_RULE: dict[str | None, str] = {ISO_CONFLICT: "R6", GEO_MISMATCH: "R7"}


def check_rows(case: Case, record: Record) -> None:
    versions, rows = record.versions, dict(record.rows)
    # In each round, the replica must have reached at least this version.
    floors = {round_of(version.hi): position for position, version in enumerate(versions)}
    row: Payload | None = None
    floor = ceiling = -1
    for index in sorted(rows.keys() | floors.keys()):
        if index > case.barriers.last_look or record.broken:
            return
        if index in rows:
            if rows[index] is None and row is not None:
                title = f"{record} disappeared from the replica"
                case.findings.add("row-deleted", "R12", title, barrier(index), record, versions[-1:])
                record.broken = True
                return
            row = rows[index]
        floor, moment = max(floor, floors.get(index, -1)), barrier(index)
        while ceiling + 1 < len(versions) and versions[ceiling + 1].lo <= moment:
            ceiling += 1
        if row is None:
            if floor >= 0:
                _report_behind(case, record, versions[floor], {}, moment)
            continue
        state = read_state(record.kind, row)
        if ceiling >= 0 and versions[ceiling].state == state:
            continue
        if not any(_same(record, version, state) for version in versions[max(floor, 0) : ceiling + 1]):
            _report(case, record, versions[: ceiling + 1], state, moment)


def _same(record: Record, version: Version, state: State) -> bool:
    """A region's LastEventAt moves on without an event, and has a check of its own."""
    return (
        version.state.values == state.values
        and (version.state.ticks == state.ticks or record.kind == "region")
        and (version.state.archived == state.archived or record.blurred)
    )


def _report_behind(case: Case, record: Record, version: Version, row: Payload, moment: int) -> None:
    if version.output is None:
        check, rule, title = (
            "action-without-effect",
            "R12",
            f"an administrator's action left {record} unchanged",
        )
    elif version.output.seen > moment and case.barriers.flushed[round_of(moment)] == moment:
        check, rule = "applied-late", "R5" if record.kind == "city" else "R10"
        title = f"a message about {record} took effect only in a later step"
    else:
        check, rule, title = (
            "published-not-stored",
            "R10",
            f"the replica lacks what was published for {record}",
        )
    wrong = differences(version.state.payload(record.kind, record.id), row)
    case.findings.add(check, rule, title, moment, record, [version, version.output], "", wrong if row else ())
    record.broken = True


def _source(record: Record, state: State, moment: int) -> Delivery | None:
    """The message that the row came from, if no event accounts for it."""
    found = [
        delivery
        for delivery in record.mentions or record.deliveries
        if delivery.lo < moment
        and (event := delivery.event.region if record.kind == "region" else delivery.event)
        and (delivery.outcome not in APPLIED or record.kind == "region")
        and event.values == state.values
    ]
    timely = [delivery for delivery in found if abs((delivery.event.ticks or 0) - state.ticks) < 10]
    return next(reversed(timely or found), None)


def _report(case: Case, record: Record, published: list[Version], state: State, moment: int) -> None:
    last = published[-1] if published else None
    row = state.payload(record.kind, record.id)
    source = _source(record, state, moment)
    wrong = differences(last.state.payload(record.kind, record.id), row) if last else ()
    add = case.findings.add
    record.broken = True
    messages = record.mentions or record.deliveries
    undone = last and (not last.deed or any(last.hi < delivery.lo < moment for delivery in messages))
    if last and undone and last.state.with_archived(state.archived) == state:
        if state.archived and len(published) > 1 and published[-2].state.archived:
            add(
                "not-restored",
                "R8",
                f"a newer event did not restore archived {record}",
                moment,
                record,
                [last],
                "",
                wrong,
            )
        else:
            report_uncaused(case, record, last, Version(moment, moment, state=state, output=None))
    elif last and any(v.state == state for v in published) and (source is None or source.lo < last.lo):
        _report_behind(case, record, last, row, moment)
    elif source is None:
        title = f"the replica's {record} differs from its last outgoing event"
        add("replica-differs", "R10", title, moment, record, [last], "", wrong, missing=True)
    elif source.event.problem:
        report_invalid_applied(case, record, source)
    elif source.letters and (
        source.letters[-1].code == GEO_MISMATCH or not case.barriers.shaken(source.lo, moment)
    ):
        rule = _REJECTING_RULE.get(source.letters[-1].code, "R5")
        title = f"a rejected message changed {record}"
        add(
            "rejected-applied",
            rule,
            title,
            source.lo,
            record,
            [last, source],
            "yet it is in the replica",
            wrong,
        )
    elif last and (source.event.ticks or 0) <= last.state.ticks and not record.overwritten:
        title = f"an event that was not newer changed the replica's {record}"
        add("stale-applied", "R4", title, source.lo, record, [last, source], "should be skipped-stale", wrong)
    else:
        if record.kind != "region":
            source.outcome, source.rule = "updated" if last else "created", "R8"
        title = f"a change of {record} is in the replica but was never published"
        add(
            "stored-not-published",
            "R10",
            title,
            source.lo,
            record,
            [last, source],
            "not published",
            wrong,
            missing=True,
        )


def check_last_event(case: Case, record: Record) -> None:
    """Repeats do no harm, unless one is the last thing on its key: compaction keeps that one."""
    final = record.last_output
    if final is None or record.broken or case.rounds[-1].seen.stuck:
        return
    latest = next(version for version in reversed(record.versions) if version.output)
    if final.state != latest.state:
        wrong = differences(
            latest.state.payload(record.kind, record.id), final.state.payload(record.kind, record.id)
        )
        title = f"the last event of {record} is not its latest state"
        witnesses = [latest.output, final]
        case.findings.add(
            "last-event-old", "R10", title, final.seen, record, witnesses, "again", wrong, missing=True
        )
