"""One load run from end to end: send, drain, judge, account, gate."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from itertools import islice, takewhile
from pathlib import Path

from msgspec.structs import replace

from acceptance.checker.verdict import Finding
from acceptance.harness.running import Subject, judge_in_full, open_rigs
from load.driver.accounting import Book, account
from load.driver.faults import TimedFault
from load.driver.gates import Gates, apply_gates
from load.driver.result import Result
from load.driver.swarm import Swarm, start_swarm
from load.driver.watching import Watch, lag_metric, sync_lag, watching
from load.worker.events import Events
from load.worker.ledger import Ends, Observed, collect, post
from load.worker.link import Order, fitting, link_to
from load.worker.plan import MOST_EVENTS, Plan
from simulator.core.errors import UserError
from simulator.core.handbooks import OUT_KIND
from simulator.core.history import History, Round
from simulator.core.rig import RigFactory
from simulator.core.ticks import ORIGIN_TICKS
from simulator.core.waiting import MissedDeadline, wait_for
from simulator.live import LiveRig
from simulator.target import ProbeError

# A sync that retries for longer is not waited out, and its cities are accounted for as waiting.
_LONGEST_RETRIES = 60
_LOCUST_SECONDS = 180
_LOOK_SECONDS = 0.1
_FINDINGS_KEPT = 100


@dataclass(frozen=True)
class Trial:
    plan: Plan
    gates: Gates = field(default_factory=Gates)
    workers: int | None = None
    faults: Sequence[TimedFault] = ()
    web: bool = False


def real_stack(name: str | None) -> str:
    """Never None, which would let a run fall back to the embedded broker."""
    if name in ("embedded", "virtual"):
        raise UserError(f"timings on the {name} stack would mean nothing: use local or docker")
    return name or "local"


@contextmanager
def open_servers(subject: Subject, logs: Path | None = None) -> Iterator[RigFactory]:
    subject = Subject(real_stack(subject.stack), subject.target, subject.mutant)
    with open_rigs(subject, logs, quick_retries=True) as rigs:
        yield rigs


@contextmanager
def open_rig(rigs: RigFactory, seed: int, faults: Sequence[TimedFault] = ()) -> Iterator[LiveRig]:
    with rigs.rig(seed=seed, faults=[fault for _, fault in faults]) as rig:
        assert isinstance(rig, LiveRig)
        yield rig


def claim_records(rig: LiveRig, order: Order, workers: int) -> None:
    """With no ledger to go by, make the events again, so that a shared sync's clean-up knows their ids."""
    if rig.target.starts:
        return
    elapsed = rig.now()
    for shard in range(workers):
        fit = fitting(rig.target, (shard, workers))
        events = Events(order.plan, order.link.size, (shard, workers), fit).from_epoch(ORIGIN_TICKS)
        for _, message in islice(
            takewhile(lambda event: event[0] <= elapsed, events), MOST_EVENTS // workers
        ):
            rig.wire.namespace.outward(message)


def run_trial(
    rigs: RigFactory,
    trial: Trial,
    log: Path,
    say: Callable[[str], None],
    keep_history: Callable[[bytes], object],
) -> Result:
    plan, book = trial.plan, Book()
    with open_rig(rigs, plan.seed, trial.faults) as rig, ExitStack() as if_cut_short:
        order = Order(plan, link_to(rig.target, rig.wire.namespace, plan.seed, trial.workers or 1))
        if_cut_short.callback(claim_records, rig, order, trial.workers or 1)
        metric_before = lag_metric(rig)
        with start_swarm(order, trial.workers, log, web=trial.web) as swarm:
            swarm.wait_for_all(lambda ledger: ledger.started, "start", _LOCUST_SECONDS)
            say(f"Sending {plan.scheduled():,} events in {plan.duration:g} s ...")
            if swarm.web_url:
                say(f"Locust's web UI: {swarm.web_url}")
            began = min(collect(ledger.started, float) for ledger in swarm.ledgers)
            with watching(rig, began, plan.duration, trial.faults) as watch:
                swarm.wait_for_all(lambda ledger: ledger.receipts, "finish", plan.duration + _LOCUST_SECONDS)
                say("Draining ...")
                watch.faults_done.wait()
                _let_catch_up(rig)
            history = _record(rig, swarm, book, watch, plan.seed)
            if_cut_short.pop_all()
            judgement = judge_in_full(history, rig)
            _gather_timings(rig, swarm, book, history)
        own_lag = sync_lag(metric_before, lag_metric(rig))

    result = account(plan, book, judgement.judged_inputs)
    result.workers, result.backlog, result.faults = len(swarm.ledgers), watch.backlog, watch.faults
    result.sync, result.stack, result.versions = rig.setup.sync, rig.setup.stack, rig.setup.versions
    result.sync_lag_ms, result.findings = own_lag, judgement.findings
    if book.unacknowledged:
        result.findings = [_doubted(finding) for finding in result.findings]
    lost = {(judged.kind, judged.id) for judged in judgement.judged_inputs if judged.outcome == "lost"}
    result.checks = apply_gates(result, trial.gates, lost)
    result.findings = sorted(result.findings, key=lambda finding: finding.severity)[:_FINDINGS_KEPT]
    if judgement.verdict == "fail":
        keep_history(history.encode())
    return result


def _let_catch_up(rig: LiveRig) -> None:
    """For as long as the sync gains ground. Reading all it did would take the processor from it."""

    least = math.inf, 0

    def work_left() -> tuple[float, int]:
        backlog = rig.backlog()
        if backlog == 0:
            return 0, rig.probes.unfinished() or 0
        return backlog or math.inf, 0

    def gained() -> bool:
        nonlocal least
        before, least = least, min(least, work_left())
        return least < before or bool(rig.sync.trouble())

    with suppress(MissedDeadline, ProbeError):  # the barrier then names what is stuck
        while any(least) and not rig.sync.trouble():
            rig.pass_time(_LOOK_SECONDS)
            wait_for(gained, "the sync to gain ground", rig.target.deadline)


def _record(rig: LiveRig, swarm: Swarm, book: Book, watch: Watch, seed: int) -> History:
    """The whole run is one burst."""
    started = rig.now() - watch.now()
    for ledger in swarm.ledgers:
        book.enter_sent(ledger)
    # Encoding each again teaches this process the ids that the workers gave out.
    book.messages = [rig.wire.sent(message, rig.wire.encode(message)) for message in book.messages]
    rig.adopt(book.messages)
    drain = rig.setup.retry_seconds[1] <= _LONGEST_RETRIES
    seen = rig.settle(drain=drain)
    faults = [replace(injected, at=started + injected.at) for injected in watch.faults]
    rounds = [Round(started, rig.now(), [*book.messages, *faults], seen, drained=drain)]
    if not seen.stuck and (fence := rig.fence()):
        rounds.append(fence)
    return History("load", seed, rig.setup, rounds)


def _gather_timings(rig: LiveRig, swarm: Swarm, book: Book, history: History) -> None:
    last = {
        (rig.target.topic(event.topic), event.partition): event.offset
        for each in history.rounds
        for event in each.seen.published
        if event.topic in OUT_KIND
    }
    ends: Ends = [(topic, partition, offset) for (topic, partition), offset in last.items()]
    for ledger in swarm.ledgers:
        post(ledger.ends, ends)
    swarm.wait_for_all(lambda ledger: ledger.observed, "hand over its timings", _LOCUST_SECONDS)
    for shard, ledger in enumerate(swarm.ledgers):
        book.enter_observed(shard, collect(ledger.observed, Observed))
    swarm.finish()


def _doubted(finding: Finding) -> Finding:
    """An event that Kafka did not acknowledge may have reached the sync, unknown to the checker."""
    return replace(finding, severity="inconclusive") if finding.severity == "fail" else finding
