"""R13: a report names the active records that the window did not see, and no others."""

from bisect import bisect_left

from acceptance.checker.case import Case
from acceptance.checker.timeline import APPLIED, Deed, Delivery, Record, by_lo


def check_reports(case: Case) -> None:
    opened: Deed | None = None
    closed: Deed | None = None
    for deed in case.deeds:
        name, result = deed.acted.action.name, deed.acted.result
        if name == "resync-open" and result != "refused":
            opened, closed = deed if result == "done" else None, None
        elif name == "resync-close" and result == "done":
            closed = closed or deed
        elif name == "reconcile" and result == "done" and opened:
            listed = set(deed.acted.candidates)
            for kind, id in listed:
                case.record(kind, id)
            for records in case.records.values():
                for record in records.values():
                    if record.broken or record.blurred:
                        continue
                    if (record.kind, record.id) in listed:
                        _check_listed(case, record, opened, closed, deed)
                    else:
                        _check_unlisted(case, record, opened, deed)


def _sent_before(record: Record, report: Deed) -> list[Delivery]:
    deliveries = record.mentions or record.deliveries
    return deliveries[: bisect_left(deliveries, report.lo, key=by_lo)]


def _check_listed(case: Case, record: Record, opened: Deed, closed: Deed | None, report: Deed) -> None:
    add = case.findings.add
    if all(version.state.archived for version in record.during(report)):
        title = f"the report names {record}, which is not an active record"
        add("candidate-not-active", "R13", title, report.lo, record, [report], missing=True)
        return
    end = closed.lo if closed else 0
    seen = [
        delivery
        for delivery in _sent_before(record, report)
        if delivery.lo > opened.lo
        and not delivery.event.problem
        and (delivery.hi < report.lo or (delivery.lo < end and not delivery.reread))
    ]
    if seen:
        applied = next((d for d in seen if d.outcome in APPLIED and d.lo < end), None)
        title = f"the report names {record}, which was seen in the window"
        add(
            "candidate-was-seen",
            "R13",
            title,
            report.lo,
            record,
            [opened, applied or seen[0], report],
            ruling=not applied,
        )


def _check_unlisted(case: Case, record: Record, opened: Deed, report: Deed) -> None:
    if not record.existed_before(report) or any(version.state.archived for version in record.during(report)):
        return
    sent = _sent_before(record, report)
    late = [d for d in sent if d.hi > opened.lo or case.barriers.shaken(d.lo, d.hi)]
    if record.overwritten or any(not delivery.event.problem for delivery in late):
        return
    title = f"the report leaves out {record}, which was not seen in the window"
    ruling = bool(late) or any(deed.lo > opened.lo for deed in record.deeds)
    case.findings.add(
        "candidate-missing", "R13", title, report.lo, record, [*sent[-1:], opened, report], ruling=ruling
    )
