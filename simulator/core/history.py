"""The record of a run: what was done to a sync and what was seen, with no judgement.

Everything is in the default wire format and with the scenario's own ids and codes: a rig translates
to and from its target's. Times are seconds since the run began.
"""

import json
import re
from collections.abc import Iterator
from hashlib import sha256
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct
from msgspec.structs import asdict

from simulator.core.actions import Action, Fault
from simulator.core.errors import InputError
from simulator.core.expectations import Expectation, SubscriptionState
from simulator.core.findings import Finding
from simulator.core.handbooks import Field, Kind, Metric, Status
from simulator.core.messages import Message
from simulator.faults.kinds import FaultName

# Version 2 adds `Seen.waiting_changes`. Version 3 adds `History.findings`, and more that changes a verdict.
FORMAT_VERSIONS = (1, 2, 3)
MOST_LISTED = 10  # waiting cities; listing more at every look would make a history quadratic
_ROUNDS_A_PIECE = 500
NO_BUDGET = "a city may still be retrying; set retry_budget in the target file"

# A record as its outgoing payload: Id, every field, IsArchived, and LastEventAt from `format_ticks`.
Payload = dict[str, Any]
View = Literal["replica", "checkpoints", "waiting", "outbox", "metrics", "groups"]
NameUnit = Literal["characters", "bytes", "utf-16"]
# Each downstream group, with the Talent partitions that it holds; None if it has no member.
Readers = dict[str, list[str] | None]

# What a right sync may do that a barrier has to allow for.
Habit = Literal["commits-slowly", "commits-early", "long-session"]


class Setup(Struct, frozen=True, omit_defaults=True):
    """Who was run, and what could be seen of it."""

    sync: str
    stack: str
    strict: bool  # held to the † rulings too
    # A waiting city is dead-lettered no sooner than the first, and no later than the second.
    retry_seconds: tuple[float, float]
    blind: dict[View, str] = {}  # each view that is missing, with the setting that would give it
    epoch: float = 0  # the sync's clock when the run began, in Unix seconds
    versions: dict[str, str] = {}
    letters_lack: tuple[str, ...] = ()  # headers of a dead letter that this sync's layout has no place for
    # Why fields of a handbook are not judged, unless declared absent.
    left_out: dict[Kind, tuple[str, ...]] = {}
    compares_milliseconds: bool = False  # as declared, whatever its events show
    name_limits: dict[Kind, tuple[int, NameUnit]] = {}  # as declared
    logs: tuple[str, ...] = ()  # the files of its instances' output, in the run's folder of logs
    budget_assumed: bool = False  # the target file declares none, so `retry_seconds` binds nobody
    pages_lack: str = ""  # why the metrics that are read may not be those of every instance
    fields: dict[Kind, tuple[Field, ...]] = {}  # that its contract adds or requires


class Checkpoint(Struct, frozen=True, gc=False):
    status: Status
    last_event_id: str | None
    last_event_at: str | None


class Acted(Struct, frozen=True, omit_defaults=True, tag="acted"):
    action: Action
    at: float
    # "unavailable": the target has no such command. "error": it broke, and may or may not have acted.
    result: Literal["done", "refused", "unavailable", "error"]
    detail: str = ""  # the sync's words, or the missing setting
    candidates: tuple[tuple[Kind, str], ...] = ()  # of a reconcile
    may_be_broken: bool = False  # a wrong URL or a crash gives the same answer as this refusal


class Injected(Struct, frozen=True, omit_defaults=True, tag="injected"):
    fault: Fault
    at: float
    unavailable: str = ""  # why this stack or target cannot do it
    met: str = ""  # what an aimed fault did, and at which point


class Release(Struct, omit_defaults=True):
    """What a step of an upgrade met."""

    step: FaultName
    unsent: int = 0  # what the stopped build left in its outbox
    shared: list[str] = []  # Talent's topics of which both builds then held partitions
    refusal: str = ""  # how the old build failed to start again; the new one took its place
    failure: str = ""  # why the step broke off, which ends the run


class Seen(Struct, omit_defaults=True):
    """What changed since the last look."""

    published: list[Message] = []  # outgoing events and dead letters, each partition in order
    rows: list[tuple[Kind, str, Payload | None]] = []  # None: the row disappeared
    checkpoints: list[tuple[Kind, str, Checkpoint | None]] = []
    metrics: dict[Metric, float] = {}  # growth since the run began, over all instances
    waiting: list[str] = []  # ids of all the cities now seen retrying, if they are few
    # Instead, while they are many: each city that began (True) or ceased to wait.
    waiting_changes: dict[str, bool] | None = None
    # False when the sync may not have reached every input, and nothing can show it: a sync that pauses a
    # partition for a waiting city holds back the cities behind it.
    consumed: bool = True
    flushed: bool = True  # False when outgoing events may still be on their way
    stuck: str = ""  # the barrier whose deadline passed, with evidence; the run ends here
    blameless: str = ""  # why `stuck` is not held against the sync
    metrics_fell: bool = False  # on a running sync's page, so that their growth is a guess
    habits: dict[Habit, float] = {}  # that this barrier met, with the seconds that it waited for each
    releases: list[Release] = []  # one for each such step of the round, up to the first that failed

    @property
    def any_waiting(self) -> bool:
        return bool(self.waiting) or self.waiting_changes is not None


class WaitingCities:
    """Follows them from look to look, in whichever way each look tells of them."""

    def __init__(self) -> None:
        self._ids: set[str] = set()

    def changes(self, seen: Seen) -> dict[str, bool]:
        if (told := seen.waiting_changes) is None:
            before, self._ids = self._ids, set(seen.waiting)
            return {id: id in self._ids for id in sorted(before ^ self._ids)}
        changes = {id: waits for id, waits in told.items() if waits != (id in self._ids)}
        self._ids.symmetric_difference_update(changes)
        return changes


class Subscriber(Struct, frozen=True):
    name: str
    state: SubscriptionState
    kinds: tuple[Kind, ...]
    acknowledged: int
    caught_up: bool  # it has applied all there is, so its store must equal the replica
    store: dict[Kind, dict[str, Payload]]


class Round(Struct, omit_defaults=True):
    """Things done without waiting between them, then a barrier. One thing alone can be judged exactly."""

    started: float
    ended: float
    done: list[Message | Acted | Injected]  # in order; messages with their partition and offset
    seen: Seen
    drained: bool = False  # the barrier also waited until no city was waiting
    fence: bool = False  # the harness's own closing events, which prove that nothing more will come
    expectations: list[Expectation] = []  # hold at the end of this round
    subscribers: list[Subscriber] = []  # present where an expectation needs them, and at the end
    talent_readers: Readers | None = None


class History(Struct):
    name: str
    seed: int
    setup: Setup
    rounds: list[Round] = []
    version: int = FORMAT_VERSIONS[-1]
    # Made from what the rounds do not hold, such as a log or a timing. They count again at each judging.
    findings: list[Finding] | None = None

    def encode(self) -> bytes:
        return b"".join(self.pieces())

    def pieces(self) -> Iterator[bytes]:
        """Its JSON, so that a long one need not be in memory twice."""
        others = {name: value for name, value in asdict(self).items() if name != "rounds"}
        head, _, tail = _json({**others, "rounds": []}).rpartition(b"[]")
        yield head + b"["
        for start in range(0, len(self.rounds), _ROUNDS_A_PIECE):
            yield b"," * bool(start) + _json(self.rounds[start : start + _ROUNDS_A_PIECE])[1:-1]
        yield b"]" + tail

    def sha256(self) -> str:
        return sha256(self.encode()).hexdigest()


class _Versioned(Struct):
    version: int
    rounds: msgspec.Raw


def decode_history(text: str, file: Path) -> History:
    """Raises ValueError or RecursionError if it is none."""
    if (version := msgspec.json.decode(text, type=_Versioned).version) not in FORMAT_VERSIONS:
        problem = f"is {version}, but this synclab reads none above {max(FORMAT_VERSIONS)}"
        raise InputError(problem, file, field="version")
    return msgspec.json.decode(text, type=History)


def _json(part: object) -> bytes:
    try:
        return msgspec.json.encode(part)
    except UnicodeEncodeError:
        # A file's name, or a sync's output, can hold a lone surrogate, which is then spelled out.
        text = json.dumps(msgspec.to_builtins(part), ensure_ascii=False)
        return re.sub("[\ud800-\udfff]", lambda found: rf"\\u{ord(found[0]):04x}", text).encode()
