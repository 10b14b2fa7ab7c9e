"""Each version of a record against the one before it (R3, R4, R8, R12)."""

from itertools import pairwise

from acceptance.checker.case import Case
from acceptance.checker.timeline import Delivery, Record, Version, before, round_of
from acceptance.checker.verdict import Difference
from acceptance.checker.wording import differences


def narrow_spans(record: Record) -> None:
    """Versions follow one another, so each bounds the times of its neighbours."""
    versions = record.versions
    if len(versions) > 1:
        for earlier, later in pairwise(versions):
            if later.lo < earlier.lo:
                later.lo = earlier.lo
        for later, earlier in pairwise(reversed(versions)):
            if earlier.hi > later.hi:
                earlier.hi = later.hi


def check_order(case: Case, record: Record) -> None:
    """Needs the spans as the causes gave them, before they are narrowed."""
    for last, version in pairwise(record.versions):
        cause = version.cause
        if cause is None or version.deed or record.broken or cause.event.ticks is None:
            continue
        if cause.event.ticks <= last.state.ticks:
            _report_not_newer(case, record, last, version, last.state.ticks - cause.event.ticks)
        elif last.cause and before(version, last):
            title = f"{record} took two events in the opposite order to their delivery"
            ruling = case.barriers.shaken(version.lo, version.hi)
            remark = "should be skipped-stale"
            case.findings.add(
                "out-of-turn", "R4", title, last.lo, record, [version, last], remark, ruling=ruling
            )


def _report_not_newer(case: Case, record: Record, last: Version, version: Version, behind: int) -> None:
    add = case.findings.add
    wrong = differences(
        last.state.payload(record.kind, record.id), version.state.payload(record.kind, record.id)
    )
    if behind and _published_out_of_order(record, last, version):
        title = f"the events of {record} were published out of order"
        add(
            "published-out-of-order",
            "R10",
            title,
            version.lo,
            record,
            [last.output, version.output],
            "too late",
        )
        record.broken = True
        return
    rule = "R9" if record.kind == "region" else "R4"
    title = (
        f"an older event rolled {record} back" if behind else f"an event of the same time changed {record}"
    )
    rounded = last.cause is not None and last.cause.event.ticks != last.state.ticks
    ruling = behind < case.precision and (behind > 0 or rounded)
    remark = "should be skipped-stale"
    add("stale-applied", rule, title, version.lo, record, [last, version], remark, wrong, ruling=ruling)
    record.overwritten = True


def _published_out_of_order(record: Record, last: Version, version: Version) -> bool:
    if before(version, last) or before(last, version):
        return before(version, last)
    row = next((row for index, row in record.rows if index >= round_of(version.hi)), None)
    return row == last.state.payload(record.kind, record.id)


def check_changes(case: Case, record: Record) -> None:
    """Also settles the outcome of each message that applied."""
    last: Version | None = None
    for version in record.versions:
        cause = version.cause
        if version.deed:
            if last and not cause and version.state.ticks != last.state.ticks and record.kind != "region":
                title = f"an administrator's action changed the LastEventAt of {record}"
                case.findings.add(
                    "archive-moved-time", "R12", title, version.lo, record, [last, version], ruling=True
                )
        elif cause is None:
            report_uncaused(case, record, last, version)
        else:
            cause.outcome = (
                "created" if last is None else "auto-restored" if last.state.archived else "updated"
            )
            cause.rule, cause.effect = "R8", version.lo
            if cause.event.problem:
                report_invalid_applied(case, record, cause)
            if version.state.archived:
                _report_still_archived(case, record, last, version)
        last = version


def report_invalid_applied(case: Case, record: Record, cause: Delivery) -> None:
    title = f"an invalid message changed {record}: {cause.event.problem}"
    ruling = not cause.event.incomplete
    remark = "should be dead-lettered"
    case.findings.add("invalid-applied", "R3", title, cause.lo, record, [cause], remark, ruling=ruling)


def _report_still_archived(case: Case, record: Record, last: Version | None, version: Version) -> None:
    if last is None or not last.state.archived:
        report_uncaused(case, record, last, version)
        return
    title = f"a newer event did not restore archived {record}"
    wrong = (Difference("IsArchived", "false", "true"),)
    ruling = record.kind == "region"
    case.findings.add(
        "not-restored", "R8", title, version.lo, record, [last, version], "", wrong, ruling=ruling
    )


def report_uncaused(case: Case, record: Record, last: Version | None, version: Version) -> None:
    moment, state = version.hi, version.state
    was = last.state.payload(record.kind, record.id) if last else {}
    wrong = differences(was, state.payload(record.kind, record.id))
    latest = next((d for d in reversed(record.mentions or record.deliveries) if d.lo < moment), None)
    witnesses = [last, None if latest in (version.cause, last and last.cause) else latest, version]
    archives = (deed for deed in record.deeds if deed.acted.action.name == "archive" and not deed.used)
    if state.archived and any(version.lo < deed.lo < moment for deed in archives):
        check, rule = "stored-not-published", "R10"
        title = f"{record} was archived in a state that was never published"
    elif state.archived and not (last and last.state.archived):
        resync = any(deed.acted.action.kind is None and deed.lo < moment for deed in case.deeds)
        check, rule = "archived-by-sync", "R13" if resync else "R12"
        title = f"{record} was archived, but by no administrator"
    elif last and last.state.archived and last.state.values == state.values:
        check, rule, title = "restored-without-cause", "R4", f"{record} was restored, but by no newer event"
    elif last and latest and (latest.event.ticks or 0) <= last.state.ticks:
        check, rule, title = "stale-applied", "R4", f"an event that was not newer changed {record}"
    else:
        check, rule, title = "uncaused-change", "R8", f"{record} took a state that no message gave it"
    case.findings.add(check, rule, title, moment, record, witnesses, "", wrong)
    record.broken = True
