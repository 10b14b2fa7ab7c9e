"""The row beside the record's messages and events. It was read at one moment, while traffic went on."""

from msgspec.structs import replace

from acceptance.audit.facts import Sent, Shown
from acceptance.audit.problems import Changes
from acceptance.audit.sight import GRACE_MS, Table
from acceptance.audit.trace import Trace, Version
from acceptance.audit.versions import Versions, other_times, other_values, stale_reason
from acceptance.audit.wording import dated, when
from acceptance.checker.catalogue import CHECKS
from acceptance.checker.inputs import Values
from simulator.core.ticks import TICKS_PER_MILLISECOND


def judge_row(trace: Trace, versions: Versions, table: Table) -> None:
    row, current = trace.row, trace.current
    if row is None:
        _missing(trace, table)
        return
    if current and row.values == current.shown.values and row.ticks == current.shown.ticks:
        stored: Version | None = current
    else:
        row = trace.row = _completed(trace, row, table)
        stored = _version_of(trace, versions, row, table)
    if stored is None:
        return
    trace.stored = stored
    if (
        len(table.confirmed) <= len(row.values)
        and not stored.fault
        and (stored.cause or stored.shown is not row)
    ):
        given = (name for name, value in zip(trace.sight.fields, row.values, strict=True) if value)
        table.confirmed.update(("LastEventAt", *given))
    if stored is current:
        if row.archived != trace.events[-1].archived and "IsArchived" not in table.lacks:
            _archived_apart(trace, row, table)
    elif stored.shown is row and (current is None or stored.ticks > current.ticks):
        _ahead(trace, stored)
    elif current and not (current.fault and stored is trace.top):
        _behind(trace, stored, row)


def with_lacking(trace: Trace, row: Shown, other: Values) -> Values:
    """The row's values, with the other's where the export has no column."""
    lacks = trace.sight.table.lacks if trace.sight.table else ()
    both = zip(trace.sight.fields, row.values, other, strict=True)
    return tuple(theirs if name in lacks else own for name, own, theirs in both)


def _completed(trace: Trace, row: Shown, table: Table) -> Shown:
    """What an export lacks, its time too, is taken from the newest event or message that agrees with the rest."""
    facts: list[Sent | Shown] = [*trace.sent, *trace.events]
    if row.ticks and table.lacks.isdisjoint(trace.sight.fields):
        return row
    if not (facts := [it for it in facts if not it.problem]):
        return row

    def fit(fact: Sent | Shown) -> tuple[int, ...]:
        is_timely = trace.sight.terms.is_time_of(fact.ticks, row.ticks, table.unit)
        return (
            is_timely,
            fact.values == with_lacking(trace, row, fact.values),
            type(fact) is Shown,
            fact.ticks,
        )

    best = max(facts, key=fit)
    values = with_lacking(trace, row, best.values)
    # A row that has no time and agrees with nothing may be from before the first message.
    is_dated = best.values == values or best.time + trace.sight.terms.lag < row.time
    return replace(row, values=values, ticks=row.ticks or (best.ticks if is_dated else 0))


def _version_of(trace: Trace, versions: Versions, row: Shown, table: Table) -> Version | None:
    """None if something other than the sync wrote it."""
    sight, current, top = trace.sight, trace.current, trace.top
    timely = [
        version
        for version in reversed(trace.versions)
        if sight.terms.is_time_of(version.shown.ticks, row.ticks, table.unit)
        or sight.terms.is_time_of(row.ticks, version.shown.ticks)
        or sight.terms.is_time_of(version.ticks, row.ticks, table.unit)
    ]
    if same := next((version for version in timely if _is_as(trace, row, version)), None):
        return same
    cause = versions.cause_of(row, table.unit)
    if cause and cause.values == row.values and not cause.problem:
        is_newer = top is None or cause.ticks > top.ticks or top.is_frozen
        return versions.add(row, cause) if is_newer else Version(row, cause, cause.ticks)
    time = row.ticks // TICKS_PER_MILLISECOND
    is_seen = sight.would_hold(time) and time < sight.inputs.last and sight.outputs.shows(time)
    if timely:
        table.confirmed.add("LastEventAt")
        _edited(trace, row, timely[0], trace.changes(timely[0].shown.values, row.values))
    elif (
        current
        and (row.values, row.archived) == (current.shown.values, current.shown.archived)
        and time
        and is_seen
    ):
        _edited(trace, row, current, other_times(current.shown, row))
    else:
        return Version(row, None, row.ticks) if top and row.ticks < top.ticks else versions.add(row, cause)
    return None


def _is_as(trace: Trace, row: Shown, version: Version) -> bool:
    """A column may cut or trim what the event does not."""
    if row.values == version.shown.values:
        return True
    cause = version.cause
    if version.fault or cause is None or cause.problem:
        return False
    return row.values == cause.values or CHECKS[other_values(trace, cause, row)[0]].weight == "ruling"


def _is_rewritten(trace: Trace, ticks: int, read_at: int) -> bool:
    """Whether a newer state was published after the row was read."""
    return bool(trace.top and trace.top.ticks > ticks and trace.top.shown.time > read_at)


def _edited(trace: Trace, row: Shown, version: Version, fields: Changes) -> None:
    why = (
        f"The row is not as it was published for LastEventAt {when(version.ticks)}: something else wrote it."
    )
    stands = not _is_rewritten(trace, row.ticks, row.time)
    trace.differ("row-differs", "replica-differs", version.cause, row, why, fields, stands=stands)


def _missing(trace: Trace, table: Table) -> None:
    if trace.versions and (first := trace.versions[0]).shown.time <= table.time:
        last, stands = trace.top or trace.versions[-1], not _is_rewritten(trace, 0, table.time)
        why = f"It was published at {dated(last.shown.time)}, and no row is ever deleted."
        found = trace.differ("no-row", "published-not-stored", last.cause, last.shown, why, stands=stands)
        found.owe(first.shown.time, table.time)


def _archived_apart(trace: Trace, row: Shown, table: Table) -> None:
    last, sight = trace.events[-1], trace.sight
    if last.time + sight.terms.lag < row.time < sight.outputs.until:
        why = f"The row is {'archived' if row.archived else 'active'}, and its last event says otherwise."
        allowed = "an administrator's action need not be published" * ("outbox" in sight.terms.setup.blind)
        fields = (("IsArchived", row.archived, last.archived),)
        found = trace.differ(
            "unpublished", "action-unpublished", None, row, why, fields, allowed=allowed, stands=True
        )
        if not table.flushed:
            found.owe(row.time)


def _ahead(trace: Trace, stored: Version) -> None:
    """The row is newer than the last event."""
    outputs, row, current = trace.sight.outputs, stored.shown, trace.current
    fields = trace.changes(row.values, current.shown.values) if current else ()
    time = stored.cause.time if stored.cause else max(row.ticks // TICKS_PER_MILLISECOND, 0)
    # Its message, or an earlier copy, may be from just before the dump, by a clock that is a little ahead.
    is_first = stored.cause and trace.sight.inputs.whole
    soonest = time if is_first else max(min(time, row.ticks // TICKS_PER_MILLISECOND) - GRACE_MS, 0)
    if stored.fault or (stored.is_frozen and not stored.cause):
        return
    if current and current.shown.time > row.time:
        cause = current.cause
        if cause and cause.time > row.time + GRACE_MS and not (current.fault or stored.is_frozen):
            why = stale_reason(trace, cause, stored.ticks, stored.cause)
            current.fault = trace.differ("stale-applied", "stale-applied", cause, current.shown, why, fields)
    elif current or outputs.shows(soonest):
        last = f"its last event has {when(current.shown.ticks)}" if current else "it has no event"
        why = f"The row has LastEventAt {when(row.ticks)}, but {last}."
        found = trace.differ(
            "unpublished", "stored-not-published", stored.cause, row, why, fields, stands=True
        )
        found.owe(time, outputs.until)


def _behind(trace: Trace, stored: Version, row: Shown) -> None:
    """The row is older than the last event, or has a state that was never right."""
    top, is_wrong = trace.top, bool(stored.fault or stored.is_frozen)
    earlier = (it for it in trace.versions if it.shown.time <= row.time and not (it.fault or it is stored))
    if is_wrong:
        newer = next((it for it in earlier if it.shown.time > stored.shown.time), None)
    else:
        newer = next(
            (it for it in earlier if it.ticks > stored.ticks or (it is top and it.ticks == stored.ticks)),
            None,
        )
    is_rewritten = _is_rewritten(trace, 0 if is_wrong else stored.ticks, row.time)
    if newer and top and top is not stored:
        why = f"The row has LastEventAt {when(row.ticks)}, but {when(top.shown.ticks)} was published."
        fields = trace.changes(top.shown.values, row.values)
        found = trace.differ("row-behind", "published-not-stored", newer.cause, newer.shown, why, fields)
        found.owe(newer.shown.time, row.time).stands = not is_rewritten
    if is_rewritten or stored.fault:
        trace.stored = None
