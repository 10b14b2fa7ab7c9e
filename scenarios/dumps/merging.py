"""One order for the messages of several dumps, with each message once."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from itertools import chain, groupby, pairwise

import msgspec

from scenarios.dumps.capture import JournalEntry, counted
from scenarios.dumps.clocks import JITTER_MS, mend_times
from scenarios.script import Drain
from simulator.core.actions import Action
from simulator.core.handbooks import COUNTRY_NOT_FOUND, DEAD_LETTER_TOPIC
from simulator.core.messages import Message


def merge(dumps: Sequence[list[Message]], notes: list[str]) -> list[Message]:
    """By broker time, but never against a partition's order. Ties keep the order of files and lines."""
    messages, files = _without_overlap(dumps, notes)
    streams: defaultdict[Hashable, list[int]] = defaultdict(list)
    for index, message in enumerate(messages):
        # Where the partition is not printed, one key's messages are known to share one.
        streams[message.topic, message.partition if message.partition >= 0 else message.key].append(index)
    orders = [_in_order(places, messages, files, notes) for places in streams.values()]
    mend_times(messages, orders, notes)
    # A message without a timestamp takes that of the message read before it.
    times: list[int] = []
    for message in messages:
        times.append(message.timestamp or (times[-1] if times else 0))
    # A stream keeps the places that it had, and fills them in its own order.
    merged, merged_times = messages.copy(), times.copy()
    for places, order in zip(streams.values(), orders, strict=True):
        latest = 0
        for place, index in zip(places, order, strict=True):
            latest = max(latest, times[index])
            merged[place], merged_times[place] = messages[index], latest
    return [merged[place] for place in sorted(range(len(merged)), key=merged_times.__getitem__)]


def _in_order(places: list[int], messages: list[Message], files: list[int], notes: list[str]) -> list[int]:
    """By offset, unless the topic was made anew: then offsets fall while time goes on."""
    first = messages[places[0]]
    if any(messages[index].offset < 0 for index in places) or (first.partition < 0 and first.key is None):
        return places
    runs = [list(run) for _, run in groupby(places, files.__getitem__)]
    for run in runs:
        steps = [messages[one].offset - messages[other].offset for one, other in pairwise(run)]
        if steps and min(steps) == 1:  # a console lists the newest first
            run.reverse()
    runs.sort(key=lambda run: messages[run[-1]].timestamp or 0)
    position: dict[int, tuple[int, int]] = {}
    restarts, highest, latest = 0, -1, 0
    for index in chain.from_iterable(runs):
        offset, time = messages[index].offset, messages[index].timestamp or 0
        if offset <= highest and latest and time > latest + JITTER_MS:
            restarts, highest = restarts + 1, -1
        position[index], highest, latest = (restarts, offset), max(highest, offset), max(latest, time)
    if restarts:
        notes.append(
            f"the offsets of {first.topic}[{first.partition}] restart while time goes on, as when a topic is "
            "made anew: the older messages are taken first"
        )
    return sorted(places, key=position.__getitem__)


def _without_overlap(dumps: Sequence[list[Message]], notes: list[str]) -> tuple[list[Message], list[int]]:
    """Also gives the number of each message's file."""
    kept: list[Message] = []
    files: list[int] = []
    at_position: dict[tuple[str, int, int], int] = {}
    unplaced: Counter[Message] = Counter()
    repeats = rivals = 0
    for file, whole in enumerate(dumps):
        messages = _without_placed_twins(whole, dumps)
        repeats += len(whole) - len(messages)
        in_this_dump: Counter[Message] = Counter()
        for message in messages:
            if _placed(message):
                first = at_position.setdefault((message.topic, message.partition, message.offset), len(kept))
                repeated = first < len(kept) and _same(kept[first], message)
                # A sync may have several topics of dead letters, which all have one name here.
                rivals += first < len(kept) and not repeated and message.topic != DEAD_LETTER_TOPIC
                if repeated and _parts(message) > _parts(kept[first]):
                    kept[first] = message
            elif repeated := len(dumps) > 1:
                # Twice in one dump is Talent's doing; once in each of two dumps is their overlap.
                in_this_dump[message] += 1
                repeated = in_this_dump[message] <= unplaced[message]
            if repeated:
                repeats += 1
            else:
                kept.append(message)
                files.append(file)
        unplaced |= in_this_dump
    if repeats:
        notes.append(f"the dumps overlap: left out {counted(repeats, 'duplicate')} of messages already read")
    if rivals:
        notes.append(
            f"kept {counted(rivals, 'message')} whose partition and offset a different message also has: "
            "are the dumps from one cluster, and is --topic right for each?"
        )
    return kept, files


def _placed(message: Message) -> bool:
    return message.partition >= 0 and message.offset >= 0


def _without_placed_twins(messages: list[Message], dumps: Sequence[list[Message]]) -> list[Message]:
    """A dump without offsets, less what other dumps hold with them. Only the parts that both print are compared."""
    if any(map(_placed, messages)):
        return messages
    placed = {(m.topic, m.partition, m.offset): m for dump in dumps for m in dump if _placed(m)}.values()
    keyed = all(any(m.key for m in side) for side in (messages, placed))
    dated = all(any(m.timestamp for m in side) for side in (messages, placed))

    def content(message: Message) -> Hashable:
        return message.topic, message.value, keyed and message.key, dated and message.timestamp

    twins, kept = Counter(map(content, placed)), []
    for message in messages:
        twins[content(message)] -= 1
        if twins[content(message)] < 0:
            kept.append(message)
    return kept


def _parts(message: Message) -> int:
    return (message.key is not None) + (message.timestamp is not None) + bool(message.headers)


def _same(one: Message, other: Message) -> bool:
    """Tools differ in which parts they print, and some lay a JSON value out anew."""
    if one.key and other.key and one.key != other.key:
        return False
    if one.timestamp and other.timestamp and one.timestamp // 1000 != other.timestamp // 1000:
        return False
    first, second = one.value or b"null", other.value or b"null"
    try:
        return first == second or bool(msgspec.json.decode(first) == msgspec.json.decode(second))
    except (ValueError, RecursionError):
        return False


def commit_order(
    entries: list[JournalEntry], notes: list[str]
) -> list[tuple[int | None, Message | Action | Drain]]:
    """A journal with each message where it was decided, so that a replay decides the same."""
    distinct = dict.fromkeys(entries)
    if len(distinct) < len(entries):
        repeats = counted(len(entries) - len(distinct), "duplicate")
        notes.append(f"the journals overlap: left out {repeats} of entries already read")
    timeline: list[tuple[int | None, Message | Action | Drain]] = []
    waiting: dict[Hashable, Message] = {}
    for entry in sorted(distinct, key=lambda entry: entry.decision.id):
        decision, step = entry.decision, entry.step
        if isinstance(step, Message):
            identity = step.partition, step.offset, step.value
            if decision.outcome == "waiting":
                waiting[identity] = step
                continue
            waiting.pop(identity, None)
        timeline.append((decision.ts, step))
        if decision.error_code == COUNTRY_NOT_FOUND and isinstance(step, Message):
            timeline.append((decision.ts, Drain()))
    return timeline + [(None, message) for message in waiting.values()]
