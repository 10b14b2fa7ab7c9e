"""One load run from end to end: send, drain, judge, account, gate."""

import math
import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from itertools import islice, takewhile
from pathlib import Path

from msgspec.structs import replace

from acceptance.checker import judge
from acceptance.engine.running import Subject, open_worlds
from load.driver.accounting import EventTotals
from load.driver.faults import TimedFault
from load.driver.gates import Gates, apply_gates
from load.driver.result import Result
from load.driver.shards import Shards
from load.driver.swarm import JOIN_SECONDS, Address, Swarm, start_swarm
from load.driver.watching import Watch, lag_metric, sync_lag, watching
from load.worker.ahead import made_ahead
from load.worker.events import Events
from load.worker.ledger import Ledger, Observed, Receipt, appended, collect, post
from load.worker.link import Order, fitting, link_to
from load.worker.plan import Plan
from load.worker.stopwatch import Timing
from simulator.core.errors import UserError
from simulator.core.findings import Finding
from simulator.core.history import History, Round
from simulator.core.machine import describe_machine
from simulator.core.messages import Message
from simulator.core.rig import Worlds
from simulator.core.ticks import ORIGIN_TICKS
from simulator.core.waiting import MissedDeadline, wait_for
from simulator.live import LiveRig
from simulator.stacks import cache
from simulator.target import ProbeError, Target

_LOCUST_SECONDS = 180
_LOOK_SECONDS = 0.1
_SILENT_SECONDS = 30
_SLOWEST_MAKING = 1000  # events a second, for a contract that changes each, on a busy machine
_FINDINGS_KEPT = 100
_FASTEST_WORKER = 100_000  # events a second, whatever it is asked for


@dataclass(frozen=True)
class Trial:
    plan: Plan
    gates: Gates = field(default_factory=Gates)
    workers: int | None = None
    faults: Sequence[TimedFault] = ()
    web: bool = False
    listen: Address | None = None  # where workers on other machines join
    stoppable: bool = False  # Ctrl-C ends the sending, and not the run


def real_stack(name: str | None) -> str:
    if name in ("embedded", "virtual"):
        raise UserError(f"timings on the {name} stack would mean nothing: use local or docker")
    return name or "local"


@contextmanager
def open_servers(
    subject: Subject, logs: Path | None = None, target: Target | None = None
) -> Iterator[Worlds]:
    """`target` is the subject's, if that has been read already."""
    subject = Subject(real_stack(subject.stack), subject.target, subject.mutant)
    with open_worlds(subject, logs, quick_retries=True, target=target) as worlds:
        yield worlds


@contextmanager
def open_rig(worlds: Worlds, seed: int, faults: Sequence[TimedFault] = ()) -> Iterator[LiveRig]:
    with worlds.rig(seed=seed, faults=[fault for _, fault in faults]) as rig:
        assert isinstance(rig, LiveRig)
        try:
            yield rig
        finally:
            rig.divert_outputs(lambda *_: None)  # the clean-up needs only each key's last event


def claim_records(rig: LiveRig, order: Order, workers: int) -> None:
    """With no ledger to go by, make the events again, so that a shared sync's clean-up knows their ids."""
    if rig.target.starts:
        return
    elapsed = rig.now()
    rig.wire.namespace.forgetful = True
    for worker in ((number, workers) for number in range(workers)):
        events = Events(order.plan, order.link.size, worker, fitting(rig.target, worker), order.link.shards)
        due = takewhile(lambda event: event[0] <= elapsed, events.from_epoch(ORIGIN_TICKS))
        for _, message in islice(due, int(elapsed * _FASTEST_WORKER)):
            rig.wire.namespace.outward(message)


def run_trial(
    worlds: Worlds,
    trial: Trial,
    log: Path,
    say: Callable[[str], None],
    keep_history: Callable[[bytes], object],
) -> Result:
    plan, totals, workers = trial.plan, EventTotals(trial.plan), trial.workers or 1
    with open_rig(worlds, plan.seed, trial.faults) as rig, ExitStack() as if_cut_short:
        order = Order(plan, link_to(rig.target, rig.wire.namespace, plan, workers))
        if_cut_short.callback(claim_records, rig, order, workers)
        metric_before = lag_metric(rig)
        with start_swarm(order, trial.workers, log, web=trial.web, listen=trial.listen) as swarm:
            watch, stopped_at = _send(rig, swarm, trial, say)
            shards = Shards(rig, order.link, swarm.ledger)
            shards.take_inputs(totals.enter_sent)
            if_cut_short.pop_all()
            rig.recall_outputs(appended(swarm.ledger.page(0, "outputs"), Message))
            outline = _settle(rig, shards, watch, plan.seed)
            # After a fence, the judge may wait for late events, which must be timed. Else it gets the memory.
            observed = None if outline.rounds[-1].fence else _dismiss(swarm, shards)
            findings, lost = _judge(rig, shards, outline, totals, say, keep_history)
            observed = observed or _dismiss(swarm, shards)
            result = _account(swarm.ledger, observed, totals, stopped_at or plan.duration)
        result.sync_lag_ms = sync_lag(metric_before, lag_metric(rig))

    result.workers, result.backlog, result.faults = workers, watch.backlog, watch.faults
    result.fault_times, result.others_share = [at for at, _ in trial.faults], watch.others_share
    result.sync, result.stack, result.versions = rig.setup.sync, rig.setup.stack, rig.setup.versions
    result.machine, result.sync_usage, result.stopped_at = describe_machine(), watch.usage, stopped_at
    result.findings = list(map(_doubted, findings)) if totals.unacknowledged else findings
    result.checks = apply_gates(result, trial.gates, lost)
    result.findings = sorted(result.findings, key=lambda finding: finding.severity)[:_FINDINGS_KEPT]
    return result


def _send(rig: LiveRig, swarm: Swarm, trial: Trial, say: Callable[[str], None]) -> tuple[Watch, float | None]:
    """Until the sync has caught up. Also gives the time at which Ctrl-C ended the sending, if it did."""
    plan, ledger, stopped_at = trial.plan, swarm.ledger, None
    if trial.listen:
        say(f"Waiting for {len(ledger.workers)} of: synclab load --join {trial.listen[0]}:{trial.listen[1]}")
    if ahead := made_ahead(plan, len(ledger.workers)):
        say(f"Making {plan.scheduled():,} events ...")
    patience = _LOCUST_SECONDS + JOIN_SECONDS * bool(trial.listen) + ahead / _SLOWEST_MAKING
    swarm.wait_for_all([ledger.started], "start", patience)
    with watching(rig, collect(ledger.started, float), plan.duration, trial.faults) as watch:

        def stop(*_: object) -> None:
            nonlocal stopped_at
            signal.signal(signal.SIGINT, signal.default_int_handler)
            stopped_at = round(watch.now(), 3)
            post(ledger.stop, None)
            watch.no_more_faults.set()

        with ExitStack() as sending:
            if trial.stoppable:
                sending.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, stop))
            say(f"Sending {plan.scheduled():,} events in {plan.duration:g} s ...")
            if swarm.web_url:
                say(f"Locust's web UI: {swarm.web_url}")
            swarm.wait_for_all(ledger.pages("receipt"), "finish", plan.duration + _LOCUST_SECONDS)
        say("Draining ..." if stopped_at is None else "Judging what was sent; Ctrl-C again gives up ...")
        watch.faults_done.wait()
        _let_catch_up(rig)
    return watch, stopped_at


def _let_catch_up(rig: LiveRig) -> None:
    """For as long as the sync gains ground. Reading all it did would take the processor from it."""

    least, told = (math.inf, 0), rig.now()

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
            if any(least) and rig.now() > told + _SILENT_SECONDS:
                told = rig.now()
                cache.say(f"Still draining: {sum(least):,.0f} events are left.")


def _settle(rig: LiveRig, shards: Shards, watch: Watch, seed: int) -> History:
    """The whole run is one burst. Its traffic stays with the shards."""
    started = rig.now() - watch.now()
    seen = rig.settle(
        drain=True
    )  # however long the retries: until they end, a lost city looks like a waiting one
    faults = [replace(injected, at=started + injected.at) for injected in watch.faults]
    rounds = [Round(started, rig.now(), [*faults], seen, drained=True)]
    shards.round = 1
    if not seen.stuck and (fence := rig.fence()):
        rounds.append(fence)
    shards.round = len(rounds) - 1
    return History("load", seed, rig.setup, rounds)


def _judge(
    rig: LiveRig,
    shards: Shards,
    outline: History,
    totals: EventTotals,
    say: Callable[[str], None],
    keep_history: Callable[[bytes], object],
) -> tuple[list[Finding], set[object]]:
    """The findings, and the records that lost an event. The history of the first shard that fails is kept."""
    findings: dict[Finding, None] = {}  # what is about the whole run comes from every shard
    lost: set[object] = set()

    def judge_shard(shard: int) -> bool:
        """False if an output that it lacked may have come since."""
        history, numbers = shards.read(shard, outline)
        judgement = judge(history)
        if judgement.owed and rig.late_outputs():
            return False
        if judgement.verdict == "fail" and not any(finding.severity == "fail" for finding in findings):
            keep_history(history.encode())
        # A run that was cut short may have sent a shard nothing to answer.
        kept = (one for one in judgement.findings if numbers or not shard or one.check != "no-sign-of-life")
        findings.update(dict.fromkeys(kept))
        lost.update((one.kind, one.id) for one in judgement.judged_inputs if one.outcome == "lost")
        totals.enter_judged(shards.worker_of(shard), numbers, judgement.judged_inputs)
        return True

    for shard in range(len(shards)):
        if len(shards) > 1:
            say(f"Judging shard {shard + 1} of {len(shards)} ...")
        while not judge_shard(shard):
            pass
    return list(findings), lost


def _dismiss(swarm: Swarm, shards: Shards) -> list[Observed]:
    """The workers end once they have timed all that was published so far."""
    ledger = swarm.ledger
    post(ledger.ends, shards.ends)
    swarm.wait_for_all(ledger.pages("observed"), "hand over its timings", _LOCUST_SECONDS)
    swarm.finish()
    return [collect(page, Observed) for page in ledger.pages("observed")]


def _account(ledger: Ledger, observed: list[Observed], totals: EventTotals, duration: float) -> Result:
    pages = enumerate(ledger.pages("timings"))
    timings = ((worker, timing) for worker, page in pages for timing in appended(page, Timing))
    result = totals.close(timings, max(duration, *(each.last_arrival for each in observed)))
    result.troubles = list(dict.fromkeys(trouble for each in observed for trouble in each.troubles))
    making = (collect(page, Receipt).making_seconds for page in ledger.pages("receipt"))
    result.making_seconds = max((round(each, 3) for each in making if each is not None), default=None)
    return result


def _doubted(finding: Finding) -> Finding:
    """An event that Kafka did not acknowledge may have reached the sync, unknown to the checker."""
    return replace(finding, severity="inconclusive") if finding.severity == "fail" else finding
