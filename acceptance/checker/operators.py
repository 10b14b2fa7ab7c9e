"""R12: an operator's actions that left no outgoing event."""

from bisect import bisect_left, bisect_right

from acceptance.checker.case import Case
from acceptance.checker.timeline import Deed, Record, Version, by_hi, by_lo, round_of


def check_deeds(case: Case, record: Record) -> None:
    """An archive that was not published still happened, so it becomes a version here."""
    for deed in record.deeds:
        name, result = deed.acted.action.name, deed.acted.result
        if deed.used or record.broken:
            continue
        if result == "error":
            record.blurred |= not case.setup.strict and name != "overwrite"
        elif result == "refused" and name == "archive" and record.existed_before(deed):
            title = f"archiving {record} was refused"
            witnesses = deed, deed.acted.detail
            case.findings.add("action-refused", "R12", title, deed.lo, record, witnesses, ruling=True)
        elif result == "done" and name != "overwrite":
            _check_unpublished(case, record, deed, archived=name == "archive")
        elif result == "done" and record.kind != "region" and case.barriers.alone(deed.lo):
            title = f"overwriting {record} published nothing"
            case.findings.add(
                "action-unpublished", "R12", title, deed.lo, record, [deed], ruling=True, missing=True
            )


def _check_unpublished(case: Case, record: Record, deed: Deed, *, archived: bool) -> None:
    possible = record.during(deed)
    if not possible:
        return
    if any(version.state.archived == archived for version in possible):
        record.blurred |= len(possible) > 1 and not case.setup.strict
        return
    title = f"{'archiving' if archived else 'restoring'} {record} published nothing"
    case.findings.add("action-unpublished", "R12", title, deed.lo, record, [deed], ruling=True, missing=True)
    versions = record.versions
    earliest = max(bisect_left(versions, deed.lo, key=by_hi), 1)
    position = bisect_right(versions, deed.lo, key=by_lo)
    lo = hi = deed.lo
    if earliest < position:
        record.blurred = True
        row = next((row for index, row in reversed(record.rows) if index <= round_of(deed.lo)), None)
        if row is None or row["IsArchived"] != archived:
            position = earliest
    if position < len(versions):
        lo = min(lo, versions[position].lo)
    last = versions[position - 1]
    state = last.state.with_archived(archived)
    versions.insert(
        position, Version(max(lo, last.lo), max(hi, last.hi), state=state, output=None, deed=deed)
    )
