"""One run of the search: a script that follows from its seed."""

from collections import Counter
from collections.abc import Callable, Container
from random import Random
from typing import get_args

from scenarios.script import Burst, Drain, ReplayDeadLetters, Script, Step, Subscription, Wait
from simulator.core.actions import Action, Fault, Point
from simulator.core.handbooks import COUNTRY_NOT_FOUND, GEO_MISMATCH, INVALID_EVENT, ISO_CONFLICT, OUT_TOPIC
from simulator.core.messages import Message
from simulator.faults.kinds import FAULTS, HEALED_BY, FaultName
from simulator.talent import DENSE, Size, Traffic, rates_of

POINTS: tuple[Point, ...] = get_args(Point)
_ROOMY = Size(countries=6, spare_countries=10, regions=3, cities=40, currencies=4, languages=4)
_BRIEF: tuple[FaultName, ...] = (
    *("crash",) * 5,
    *("restart", "add-instance", "remove-instance", "cut-connections"),
)
_LASTING = [name for name in HEALED_BY if "virtual" in FAULTS[name].stacks]
# On both sides of the first retry, a consumer's session timeout and the retry budget.
_PAUSES = (0.01, 0.1, 0.5, 1.5, 5.0, 12.0, 33.0, 60.0)
_MOST_INSTANCES = 3

Part = Message | Action | Fault | Wait


def random_script(
    seed: int, profile: str = "hostile", events: int = 200, actions: Container[str] | None = None
) -> tuple[Script, Counter[str]]:
    """At least `events` messages, and how often each traffic fault is among them.

    `actions` are those that a sync on real servers has. Its script has no system fault and no pause, each of
    which would take as long as a whole run.
    """
    writer = _ScriptGenerator(seed, profile, actions)
    instances = writer.instances
    while writer.messages < events:
        writer.add_episode()
    return Script(f"explore seed {seed}", tuple(writer.steps), seed, instances), writer.traffic.injected


class _ScriptGenerator:
    def __init__(self, seed: int, profile: str, actions: Container[str] | None) -> None:
        self._actions = actions
        self._random = random = Random(f"script/{seed}")
        # Runs differ in their mix: a fault that is always there can hide what another would show.
        rates = {name: rate * random.choice((0, 1, 1, 2)) for name, rate in rates_of(profile, {}).items()}
        rates |= {name: 0 for name in ("archive", "restore") if not self._has(name)}
        size = random.choice((DENSE, DENSE, _ROOMY))
        self.traffic = Traffic(seed, profile, rates=rates, size=size, plain_ids=True)
        self.instances = random.randint(1, _MOST_INSTANCES) if actions is None else 1
        self.steps: list[Step] = []
        self.messages = 0
        self._episodes: dict[Callable[[], None], float] = {
            self._one_at_a_time: 5,
            self._burst: 5,
            self._crash_on_an_event: 4,
            self._outage: 2.5,
            self._pause: 1.5,
            self._compact: 0.5,
            self._replay: 1,
            self._resync: 0.7,
        }
        if actions is not None:
            resyncs = all(map(self._has, ("resync-open", "resync-close", "reconcile")))
            self._episodes = {
                self._one_at_a_time: 2,
                self._burst: 5,
                self._replay: 1,
                self._resync: 0.7 * resyncs,
            }

    def _has(self, action: str) -> bool:
        return self._actions is None or action in self._actions

    def add_episode(self) -> None:
        self._random.choices(list(self._episodes), list(self._episodes.values()))[0]()

    def _traffic(self, least: int, most: int) -> list[Part]:
        parts: list[Part] = [next(self.traffic) for _ in range(self._random.randint(least, most))]
        self.messages += sum(isinstance(part, Message) for part in parts)
        return parts

    def _fault(self, name: FaultName) -> Fault:
        if name == "add-instance" and self.instances == _MOST_INSTANCES:
            name = "remove-instance"
        self.instances = max(1, self.instances + (name == "add-instance") - (name == "remove-instance"))
        return Fault(name, self._random.randrange(self.instances), self._random.choice((*POINTS, None)))

    def _one_at_a_time(self) -> None:
        self.steps += self._traffic(5, 25)

    def _burst(self) -> None:
        parts = self._traffic(5, 100)
        places = [self._random.randint(1, len(parts)) for _ in range(self._random.randint(0, 4))]
        for earlier, place in enumerate(sorted(places) if self._actions is None else ()):
            waits = self._random.random() < 0.3
            part = (
                Wait(self._random.choice(_PAUSES[:4])) if waits else self._fault(self._random.choice(_BRIEF))
            )
            parts.insert(place + earlier, part)
        self.steps.append(Burst(tuple(parts)))

    def _crash_on_an_event(self) -> None:
        """So little else happens that the crash is sure to fall on this event's way."""
        crash = Fault("crash", self._random.randrange(self.instances), self._random.choice(POINTS))
        self.steps.append(Burst((*self._traffic(1, 2), crash, *self._traffic(0, 1))))

    def _outage(self) -> None:
        """One lasting fault, or two that overlap."""
        faults = [self._fault(name) for name in self._random.sample(_LASTING, self._random.randint(1, 2))]
        parts = self._traffic(0, 6)
        for fault in faults:
            parts += [fault, *self._traffic(0, 8), Wait(self._random.choice(_PAUSES))]
        self._random.shuffle(faults)
        for fault in faults:
            parts += [Fault(HEALED_BY[fault.name], fault.instance), *self._traffic(0, 4)]
        self.steps.append(Burst(tuple(parts)))

    def _pause(self) -> None:
        self.steps.append(Drain() if self._random.random() < 0.3 else Wait(self._random.choice(_PAUSES)))

    def _compact(self) -> None:
        """A downstream that starts from the compacted log must still end with the whole replica."""
        newcomer = Subscription(f"reader-{len(self.steps)}", "register", tuple(OUT_TOPIC.values()), every=30)
        self.steps += [Fault("compact"), newcomer]

    def _replay(self) -> None:
        code = self._random.choice(
            (COUNTRY_NOT_FOUND, ISO_CONFLICT, ISO_CONFLICT, GEO_MISMATCH, INVALID_EVENT)
        )
        self.steps.append(ReplayDeadLetters(code=code))

    def _resync(self) -> None:
        self.steps.append(Action("resync-open"))
        if self._random.random() < 0.15 and self._has("resync-reread"):
            self.steps.append(Action("resync-reread"))
        else:
            full_pass = tuple(
                self.traffic.talent.reemit(
                    clock=self._random.choice((self.traffic.tick, None)),
                    message_ids=self._random.choice((self.traffic.next_message_id, None)),
                )
            )
            self.messages += len(full_pass)
            self.steps += [Burst(full_pass)] if self._random.random() < 0.7 else full_pass
        self.steps += [*self._traffic(0, 3), Action("resync-close"), Action("reconcile")]
