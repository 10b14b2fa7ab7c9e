"""Play a script on a rig and record what happens. Nothing is judged here.

Each step is a round, which ends at a barrier. No barrier can be reached during an outage,
so the round stays open until its end; steps that need a working sync are put off until then, in their order.
"""

from collections.abc import Callable, Iterable
from contextlib import suppress

from scenarios.dead_letters import DeadLetters
from scenarios.script import Burst, Drain, ReplayDeadLetters, Script, Step, Subscription, Wait
from simulator.core.actions import Action, Fault
from simulator.core.downstream import Downstream
from simulator.core.expectations import Expectation, ExpectMetric, ExpectNoTalentReaders, ExpectSubscriber
from simulator.core.history import MOST_LISTED, Acted, History, Injected, Round, WaitingCities
from simulator.core.messages import Message
from simulator.core.rig import Rig
from simulator.faults.in_force import InForce
from simulator.faults.kinds import FAULTS

_DATABASE_ONLY = ("archive", "restore", "resync-open", "reconcile")


class _Stuck(Exception):
    """A barrier's deadline passed, which ends the run."""


def record(script: Script, rig: Rig, after_round: Callable[[Round], None] = lambda _: None) -> History:
    if any(isinstance(step, ExpectMetric) and step.at_most is not None for step in script.steps):
        rig.renew_metrics()
    runner = _Runner(rig, script.instances, after_round)
    with suppress(_Stuck):
        runner.play(script.steps)
        runner.finish()
    return History(script.name, script.seed, rig.setup, runner.rounds)


def _faults_of(step: Step) -> list[Fault]:
    return [part for part in (step.steps if isinstance(step, Burst) else (step,)) if isinstance(part, Fault)]


class _Runner:
    def __init__(self, rig: Rig, instances: int, after_round: Callable[[Round], None]) -> None:
        self.rounds: list[Round] = []
        self._rig, self._after_round = rig, after_round
        self._in_force = InForce(instances)
        self._dead_letters = DeadLetters()
        self._downstream = Downstream(rig)
        self._waiting = WaitingCities()
        self._started = rig.now()
        self._done: list[Message | Acted | Injected] = []
        self._unsent: list[Message] = []
        self._put_off: list[Step] = []

    def play(self, steps: Iterable[Step]) -> None:
        for step in steps:
            faults = _faults_of(step)
            if not self._in_force.outage and not all(fault.keeps_offsets for fault in faults):
                self._rig.await_commits()
            for fault in (fault for fault in faults if fault.watches):
                self._rig.aim(fault)
            if isinstance(step, Message):
                self._unsent.append(step)
            elif isinstance(step, Burst):
                for part in step.steps:
                    self._do(part)
            elif isinstance(step, Fault) and step.name == "compact" and not self._in_force.outage:
                self._done.append(self._rig.inject(step))
            elif isinstance(step, Action | Fault | Wait):
                self._do(step)
            elif self._in_force.outage:
                self._put_off.append(step)
            else:
                self._do_when_settled(step)
                continue
            self._send()
            if not self._in_force.outage:
                self._end_round()

    def finish(self) -> None:
        if cures := self._in_force.cures():
            self.play([Burst(tuple(cures))])
        self._end_round(drain=True)
        self._downstream.catch_up()
        self.rounds[-1].subscribers = self._downstream.subscribers()
        if fence := self._rig.fence():
            self.rounds.append(fence)

    def _do(self, step: Message | Action | Fault | Wait) -> None:
        if isinstance(step, Message):
            self._unsent.append(step)
            return
        self._send()
        if isinstance(step, Wait):
            self._rig.pass_time(step.seconds)
        elif isinstance(step, Action):
            if self._blocked(step) or any(isinstance(earlier, Action) for earlier in self._put_off):
                self._put_off.append(step)
            else:
                self._done.append(self._rig.act(step))
        elif step.name == "compact":
            # It gets a round of its own, or it could remove events that were not yet recorded.
            self._put_off.append(step)
        else:
            injected = self._rig.inject(step)
            self._done.append(injected)
            if not injected.unavailable:
                self._in_force.note(step)

    def _blocked(self, action: Action) -> bool:
        """Whether the command could only hang or break now. A frozen instance may hold database locks."""
        in_force = self._in_force
        database = any(FAULTS[name].hits == "postgres" for name in in_force.on_servers())
        frozen = "freeze" in in_force or "hang" in in_force
        return in_force.outage and (database or frozen or action.name not in _DATABASE_ONLY)

    def _do_when_settled(self, step: Drain | ReplayDeadLetters | Subscription | Expectation) -> None:
        if isinstance(step, Drain):
            self._end_round(drain=True)
        elif isinstance(step, ReplayDeadLetters):
            self.play(self._dead_letters.take(step, self.rounds))
        elif isinstance(step, Subscription):
            self._end_round()
            self._move_subscriber(step)
        else:
            if not self.rounds:
                self._end_round()
            last = self.rounds[-1]
            last.expectations.append(step)
            if isinstance(step, ExpectSubscriber):
                last.subscribers = self._downstream.subscribers()
            elif isinstance(step, ExpectMetric):
                last.seen.metrics |= self._rig.await_metric(step.metric, step.at_least)
            elif isinstance(step, ExpectNoTalentReaders):
                last.talent_readers = self._rig.talent_readers()

    def _move_subscriber(self, step: Subscription) -> None:
        downstream = self._downstream
        match step.move:
            case "register":
                downstream.register(step.name, step.topics, step.every)
            case "replace":
                downstream.replace(step.name, step.topics, step.every)
            case "edit":
                downstream.edit(step.name)
            case "receive":
                downstream.receive(step.name)
            case "fail" | "crash":
                downstream.break_after(step.name, step.after, crash=step.move == "crash")
            case "resume":
                downstream.resume(step.name)
            case "cancel":
                downstream.cancel(step.name)

    def _send(self) -> None:
        """Talent's producer holds its messages while Kafka is stopped."""
        if self._unsent and "stop-kafka" not in self._in_force:
            self._done += self._rig.send(self._unsent)
            self._unsent = []

    def _end_round(self, *, drain: bool = False) -> None:
        seen = self._rig.settle(drain=drain)
        changes = self._waiting.changes(seen)
        if len(seen.waiting) > MOST_LISTED:
            seen.waiting, seen.waiting_changes = [], changes
        ended = self._rig.now()
        self.rounds.append(Round(self._started, ended, self._done, seen, drain))
        self._started, self._done = ended, []
        if seen.stuck:
            raise _Stuck
        self._after_round(self.rounds[-1])
        self._downstream.notify(seen.published)
        if self._put_off:
            put_off, self._put_off = self._put_off, []
            self.play(put_off)
