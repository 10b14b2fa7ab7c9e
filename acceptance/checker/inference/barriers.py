"""What each round's barrier proves."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate

from acceptance.checker.timeline import NEVER, ROUND_BITS, Span, barrier, round_of
from simulator.core.actions import Fault
from simulator.core.history import History, Injected, Release, Round, WaitingCities
from simulator.faults.in_force import InForce
from simulator.faults.kinds import FAULTS, HEALS, kind_of

_OUTAGES = {name for name, kind in FAULTS.items() if kind.hits_server}
_FAULTS_NAMED = 3


def _named(fault: Fault) -> str:
    name = HEALS.get(fault.name, fault.name)
    aimed = kind_of(name).hits == "instance" and name not in ("add-instance", "remove-instance")
    return f"{name} of instance {fault.instance}" if aimed else name


def _faults_by_round(rounds: Sequence[Round]) -> Iterator[list[Fault]]:
    """Barriers are reached on a slow link or beside a hung instance, so those also count in later rounds."""
    in_force = InForce()
    for round in rounds:
        faults = [item.fault for item in round.done if type(item) is Injected and not item.unavailable]
        lasting = sorted(in_force.faults, key=lambda fault: (fault.name, fault.instance))
        yield [fault for fault in lasting + faults if kind_of(fault.name).disturbs]
        for fault in faults:
            if not (kind := kind_of(fault.name)).outage:
                in_force.note(Fault(fault.name) if kind.hits_server else fault)


def _releases(rounds: Sequence[Round]) -> Iterator[tuple[int, Release]]:
    """Each step of an upgrade, with the moment at which it began."""
    for index, round in enumerate(rounds):
        began = (
            moment
            for moment, item in enumerate(round.done, index << ROUND_BITS)
            if type(item) is Injected and not item.unavailable and kind_of(item.fault.name).hits == "build"
        )
        yield from ((moment, release) for release, moment in zip(round.seen.releases, began, strict=False))


class BarrierProofs:
    def __init__(self, history: History) -> None:
        self.rounds = rounds = history.rounds
        self.last = len(rounds) - 1
        # For each round, the first barrier from there on that proves this much.
        self.consumed = self._next(lambda round: round.seen.consumed or round is rounds[-1])
        self.flushed = self._next(lambda round: round.seen.consumed and round.seen.flushed)
        self.drained = self._next(lambda it: it.drained and (it.seen.consumed or it is rounds[-1]))
        looks = (index for index, round in enumerate(rounds) if not round.fence and not round.seen.stuck)
        self.last_look = max(looks, default=-1)
        self.strikes = [
            (index, it.met)
            for index, round in enumerate(rounds)
            for it in round.done
            if type(it) is Injected and it.met
        ]
        self._faults_in = faults = list(_faults_by_round(rounds))
        self._faults = [0, *accumulate(map(len, faults))]
        self._outages = [0, *accumulate(sum(it.name in _OUTAGES for it in each) for each in faults)]
        self.releases = list(_releases(rounds))
        # For each city, the rounds in which it began and ceased to wait, in turn.
        self._waits: dict[str | None, list[int]] = {}
        waiting = WaitingCities()
        for index, round in enumerate(rounds):
            for id in waiting.changes(round.seen):
                self._waits.setdefault(id, []).append(index)

    def _next(self, proves: Callable[[Round], bool]) -> list[int]:
        found = [NEVER] * (len(self.rounds) + 1)
        for index in range(self.last, -1, -1):
            round = self.rounds[index]
            found[index] = barrier(index) if proves(round) and not round.seen.stuck else found[index + 1]
        return found

    def index(self, moment: int) -> int:
        return min(round_of(moment), self.last)

    def earliest(self, moment: int) -> float:
        return self.rounds[self.index(moment)].started

    def latest(self, moment: int) -> float:
        return self.rounds[self.index(moment)].ended

    def had_fault(self, lo: int, hi: int) -> bool:
        """Whether a fault in those rounds may have made the sync do something again, or late."""
        return self._faults[self.index(hi) + 1] > self._faults[self.index(lo)]

    def faults_named(self, span: Span) -> str:
        """Those that may have met a message, such as: crash of instance 1 or stop-kafka."""
        rounds = self._faults_in[self.index(span.lo) : self.index(span.hi) + 1]
        names = list(
            dict.fromkeys(
                _named(fault) for faults in rounds for fault in faults if not kind_of(fault.name).wire
            )
        )
        more = len(names) - _FAULTS_NAMED
        return " or ".join(names[:_FAULTS_NAMED] + [f"{more} more"] * (more > 0))

    def lost_a_tail(self, moment: int) -> bool:
        """Whether, in that round, a leader died while its followers were held back."""
        return {"hold-followers", "kill-leader"} <= {it.name for it in self._faults_in[self.index(moment)]}

    def may_repeat(self, span: Span) -> bool:
        """Whether a message may have come again after later ones. A rebalance needs no fault for that."""
        return not self.alone(span.lo) or self.had_fault(span.lo, span.hi)

    def outage(self, lo: int, hi: int) -> bool:
        return self._outages[self.index(hi) + 1] > self._outages[self.index(lo)]

    def alone(self, moment: int) -> bool:
        return len(self.rounds[self.index(moment)].done) == 1

    def end_of_wait(self, city: str | None, round_index: int) -> int:
        """The first round from that one on in which the city is not seen waiting."""
        turns = self._waits.get(city, ())
        if (passed := bisect_right(turns, round_index)) % 2 == 0:
            return round_index
        return turns[passed] if passed < len(turns) else len(self.rounds)

    def is_waiting(self, city: str | None, round_index: int) -> bool:
        return self.end_of_wait(city, round_index) > round_index
