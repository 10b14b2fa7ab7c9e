"""A run's history, kept on disk and read back a shard at a time.

Each shard's traffic has records, MessageIds and ISO codes of its own, so it can be judged as if it had been
the whole run. Memory then holds one shard, and a little for each record, however long the run was.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Generic, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from load.worker.ledger import Ends, Ledger, SentBatch, append, appended
from load.worker.link import TargetAccess
from simulator.core.envelope import Json, object_in, read_envelope, read_payload, ticks_of
from simulator.core.handbooks import DEAD_LETTER_TOPIC
from simulator.core.history import History, Round
from simulator.core.messages import Message
from simulator.live import LiveRig
from simulator.live.outputs import SyncOutput
from simulator.target import Wire
from simulator.target.contract.dead_letters import POSITION

T = TypeVar("T")
_ITEMS_A_WRITE = 250


class _StoredInput(Struct, array_like=True, gc=False):
    number: int  # among its worker's events
    message: Message


class _StoredOutput(Struct, array_like=True, gc=False):
    round: int
    found: SyncOutput


class _Stray(Struct):
    """A dead letter that names no known record."""

    output: _StoredOutput
    fits_earlier: bool = False  # a shard has such a message, and enough letters about it


class _Files(Generic[T]):
    """One a shard."""

    def __init__(self, stem: Path, kind: type[T]) -> None:
        self._stem, self._kind = stem, kind
        self._unwritten: defaultdict[int, list[T]] = defaultdict(list)

    def add(self, shard: int, item: T) -> None:
        items = self._unwritten[shard]
        items.append(item)
        if len(items) == _ITEMS_A_WRITE:
            append(self._stem.with_suffix(f".{shard}"), self._unwritten.pop(shard))

    def read(self, shard: int) -> Iterator[T]:
        yield from appended(self._stem.with_suffix(f".{shard}"), self._kind)
        yield from self._unwritten[shard]


class Shards:
    def __init__(self, rig: LiveRig, link: TargetAccess, ledger: Ledger) -> None:
        self._rig, self._link, self._ledger = rig, link, ledger
        self._inputs, self._outputs = (
            _Files(ledger.folder / "in", _StoredInput),
            _Files(ledger.folder / "out", _StoredOutput),
        )
        self._shard_of: dict[str, int | None] = {}  # by id; None for a broken one that several shards sent
        self._strays: list[_Stray] = []
        self._ends: dict[tuple[str, int], int] = {}
        self.round = 0  # in which outputs are now being seen
        rig.divert_outputs(self._keep_output)

    def __len__(self) -> int:
        return self._link.shards

    def worker_of(self, shard: int) -> int:
        return shard % len(self._ledger.workers)

    @property
    def ends(self) -> Ends:
        return [(topic, partition, offset) for (topic, partition), offset in self._ends.items()]

    def take_inputs(self, note: Callable[[int, SentBatch], None]) -> None:
        """Moves them from the ledger to their shards, and gives the rig the few that its barriers go by."""
        last: dict[tuple[str, int], Message] = {}
        newest: dict[str, tuple[int, Message]] = {}
        early: list[Message] = []
        for shard, message in self._split(note):
            body, payload = read_envelope(message.value, lenient=True)
            ticks = ticks_of(body.get("CreatedAt")) or 0
            for id in _ids(payload):
                if id not in newest:
                    self._rig.wire.encode(message)  # which teaches the rig the ids that a worker gave out
                if self._shard_of.setdefault(id, shard) != shard:
                    self._shard_of[id] = None
                if ticks > newest.setdefault(id, (ticks, message))[0]:
                    newest[id] = ticks, message
            if "CountryId" in payload and str(payload["CountryId"]) not in newest:
                early.append(message)
            if message.offset >= last.get(place := (message.topic, message.partition), message).offset:
                last[place] = message
        few = {*last.values(), *early, *(message for _, message in newest.values())}
        self._rig.adopt([_noted(self._rig.wire, one) for one in sorted(few, key=lambda one: one.offset)])

    def _split(self, note: Callable[[int, SentBatch], None]) -> Iterator[tuple[int, Message]]:
        workers = self._ledger.workers
        for worker, page in enumerate(self._ledger.pages("batches")):
            own, number = range(worker, len(self), len(workers)), 0
            for batch in appended(page, SentBatch):
                note(worker, batch)
                for (_, sent), *place in zip(batch.events, batch.partitions, batch.offsets, strict=True):
                    if place[1] >= 0:
                        message = Message(sent.topic, sent.key, sent.value, sent.headers, place[0], place[1])
                        self._inputs.add(shard := own[number % len(own)], _StoredInput(number, message))
                        yield shard, message
                    number += 1
            page.unlink()

    def _keep_output(self, found: SyncOutput, own: Message | None) -> None:
        output = _StoredOutput(self.round, found)
        if own and own.topic != DEAD_LETTER_TOPIC:
            self._ends[found.message.topic, own.partition] = own.offset
            shard = self._shard_of.get((own.key or b"").decode(errors="replace"))
            self._outputs.add(self._place(own.value) or 0 if shard is None else shard, output)
        elif own or found.in_table or self._rig.wire.codec.is_dead_letter(found.message):
            original = found.message if found.in_table else self._rig.wire.codec.decode(found.message)
            real = read_payload(original.value, lenient=True).get("Id")
            id = (original.key or b"").decode(errors="replace") if real is None else str(real)
            if (shard := self._shard_of.get(self._rig.wire.namespace.own_id(id) or "")) is None:
                self._strays.append(_Stray(output))
            else:
                self._outputs.add(shard, output)

    def _place(self, value: bytes | None) -> int | None:
        return self._shard_of.get(str(read_payload(value, lenient=True).get("Id")))

    def read(self, shard: int, outline: History) -> tuple[History, list[int]]:
        """With the number of each of its inputs. `outline` is the whole run's history, but for the traffic."""
        wire = Wire(self._rig.wire.codec, self._link.namespace(self._rig.target))
        sent = list(self._inputs.read(shard))
        first, *fences = (self._own_part(shard, each) for each in outline.rounds)
        first.done[:0] = inputs = [_noted(wire, one.message) for one in sent]
        for fence in fences:
            fence.done = [_noted(wire, one) for one in fence.done if isinstance(one, Message)]
        rounds, letters = [first, *fences], list[tuple[int, Message]]()
        for output in (*self._outputs.read(shard), *self._claim_strays(shard, wire, inputs)):
            if own := output.found.own(wire):
                if own.topic == DEAD_LETTER_TOPIC:
                    letters.append((output.round, own))
                else:
                    rounds[output.round].seen.published.append(own)
        for number, letter in sorted(letters, key=lambda pair: pair[1].offset):
            rounds[number].seen.published.append(letter)
        for each in rounds:  # the rig knows few of the MessageIds
            each.seen.checkpoints = [
                (kind, id, replace(point, last_event_id=wire.namespace.own_id(real) or real))
                if point and (real := point.last_event_id)
                else (kind, id, point)
                for kind, id, point in each.seen.checkpoints
            ]
        return replace(outline, rounds=rounds), [one.number for one in sent]

    def _own_part(self, shard: int, whole: Round) -> Round:
        def own(id: str) -> bool:
            return (self._shard_of.get(id) or 0) == shard

        seen = replace(
            whole.seen,
            published=[],
            rows=[row for row in whole.seen.rows if own(row[1])],
            checkpoints=[point for point in whole.seen.checkpoints if own(point[1])],
            waiting=list(filter(own, whole.seen.waiting)),
        )
        done = [
            it for it in whole.done if not isinstance(it, Message) or (self._place(it.value) or 0) == shard
        ]
        return replace(whole, done=done, seen=seen)

    def _claim_strays(self, shard: int, wire: Wire, inputs: list[Message]) -> Iterator[_StoredOutput]:
        """Those that are about one of its inputs. The last shard also answers for those that are about none."""
        if not self._strays:
            return
        positions = {(one.topic, str(one.partition), str(one.offset)) for one in inputs}
        unanswered = Counter((one.key, one.value) for one in inputs)
        keys = {key for key, _ in unanswered}
        strays, self._strays = self._strays, []
        for stray in strays:
            ours = fits = False
            if letter := stray.output.found.own(wire):
                if None not in (position := tuple(map(letter.header, POSITION))):
                    ours = position in positions
                elif fits := (content := (letter.key, letter.value)) in unanswered:
                    unanswered[content] -= 1
                    ours = unanswered[content] >= 0
                else:  # its value was left out or changed
                    ours = letter.key is not None and letter.key in keys
            if ours or (shard == len(self) - 1 and (fits or not stray.fits_earlier)):
                self._outputs.add(shard, stray.output)  # in case the shard is read again
                yield stray.output
            else:
                self._strays.append(_Stray(stray.output, stray.fits_earlier or fits))


def _ids(payload: Json) -> list[str]:
    return [str(id) for part in (payload, object_in(payload, "Region")) if (id := part.get("Id")) is not None]


def _noted(wire: Wire, message: Message) -> Message:
    """As a history holds it. The wire can then tell which outputs are about it."""
    delivered = replace(wire.encode(message), partition=message.partition, offset=message.offset)
    return wire.sent(message, delivered)
