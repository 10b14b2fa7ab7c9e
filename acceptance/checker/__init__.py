"""The judge: holds a recorded history to the rules, knowing nothing of any implementation.

Every outgoing event is traced to the message or action that caused it, which gives each record its
versions. Then each message must be accounted for: applied, rejected for a reason that may have held at
the time, or skipped for one. `timeline` says what "at the time" means.
"""

from acceptance.checker import cities, operators, regions, rows, skips, versions
from acceptance.checker.attribution import Attribution
from acceptance.checker.case import Case
from acceptance.checker.checkpoints import CheckpointCheck
from acceptance.checker.codes import Holders
from acceptance.checker.expectations import check_expectations
from acceptance.checker.letters import gather_letters
from acceptance.checker.marks import check_applied_once
from acceptance.checker.outputs import gather_outputs
from acceptance.checker.reconciliation import check_reports
from acceptance.checker.region_parts import derive_parts
from acceptance.checker.rejections import Rejections
from acceptance.checker.subscribers import check_subscribers
from acceptance.checker.timeline import Delivery, Record, barrier, round_of
from acceptance.checker.verdict import JudgedInput, Judgement, worst
from simulator.core.handbooks import KINDS, Kind
from simulator.core.history import History, Payload

__all__ = ["judge"]


def judge(history: History) -> Judgement:
    case = Case(history)
    gather_outputs(case)
    claims = gather_letters(case)
    _trace(case, "country", "currency", "language")
    cities.allow_for_waiting(case)
    _trace(case, "city")
    unexcused = skips.excuse_skips(case)
    derive_parts(case)
    _trace(case, "region")
    for region in case.records["region"].values():
        regions.RegionCheck(case, region).run()

    holders = Holders(case)
    holders.check_unique()
    rejections = Rejections(case, holders)
    rejections.check(claims)
    check_applied_once(case)
    skips.check_lost(case, unexcused, rejections)
    skips.check_republished(case)
    for kind in KINDS:
        for record in case.records[kind].values():
            _check_record(case, record, holders)
    check_reports(case)
    check_subscribers(case)
    check_expectations(case)
    _check_progress(case)
    return _judgement(case)


def _trace(case: Case, *kinds: Kind) -> None:
    for kind in kinds:
        for record in case.records[kind].values():
            Attribution(case, record).run()
            versions.check_order(case, record)
            if kind == "city":
                cities.check_countries(case, record)
            versions.narrow_spans(record)
            operators.check_deeds(case, record)
            versions.check_changes(case, record)
            if "replica" not in case.setup.blind:
                rows.check_rows(case, record)


def _check_record(case: Case, record: Record, holders: Holders) -> None:
    if record.broken:
        return
    rows.check_last_event(case, record)
    holders.check_refusals(record)
    if record.kind == "city":
        cities.check_budget(case, record)
    if record.kind != "region" and "checkpoints" not in case.setup.blind:
        CheckpointCheck(case, record).run()


def _check_progress(case: Case) -> None:
    end = barrier(max(case.barriers.last, 0))
    looks = [round.seen for round in case.rounds]
    if paused := [index for index, seen in enumerate(looks) if not seen.consumed and not seen.stuck]:
        title = "a waiting city held up the messages behind it"
        case.findings.add("partition-paused", "R5", title, barrier(paused[0]), severity="note")
    if stuck := next((seen for seen in looks if seen.stuck), None):
        first, *evidence = stuck.stuck.splitlines()
        rule = "R11" if case.barriers.outage(end, end) else "R5" if stuck.waiting else "R10"
        case.findings.add("stuck", rule, f"the sync got stuck: {first}", end, None, evidence)
    elif not any(seen.published or seen.rows or seen.checkpoints or seen.waiting for seen in looks):
        title = "the sync showed no sign of life: it published and stored nothing"
        case.findings.add("no-sign-of-life", "R10", title, end, severity="inconclusive")


def _judgement(case: Case) -> Judgement:
    findings = case.findings.written(case.barriers.last)
    verdict = worst(["pass", *(finding.severity for finding in findings if finding.severity != "note")])
    last = case.rounds[-1].seen if case.rounds else None
    trailing = last is not None and not last.stuck and ("outbox" in case.setup.blind or not last.flushed)
    judged_inputs = [_judged_input(item) if isinstance(item, Delivery) else item for item in case.inputs]
    replica = {kind: _replica(case, kind) for kind in KINDS}
    return Judgement(verdict, findings, judged_inputs, replica, owed=trailing and case.findings.missing)


def _judged_input(delivery: Delivery) -> JudgedInput:
    event = delivery.event
    code = delivery.letters[-1].code if delivery.letters else None
    return JudgedInput(
        delivery.message, round_of(delivery.lo), event.kind, event.id, delivery.outcome, delivery.rule, code
    )


def _replica(case: Case, kind: Kind) -> dict[str, Payload]:
    fence = next(
        (
            index
            for index in range(max(case.barriers.last_look, 0), len(case.rounds))
            if case.rounds[index].fence
        ),
        len(case.rounds),
    )
    replica = {}
    for id, record in case.records[kind].items():
        if "replica" in case.setup.blind:
            known = record.caused_by(barrier(fence - 1))
            row = known[-1].state.payload(kind, id) if known else None
        else:
            row = next((row for index, row in reversed(record.rows) if index < fence), None)
        if row is not None:
            replica[id] = row
    return replica
