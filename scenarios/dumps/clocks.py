"""Broker times that cannot be right. A producer may set any, and a wrong one must not invent a dead letter.

Each doubtful message gets the span that its partition's order allows. Within that it goes where its
CreatedAt says, and a country and its cities go as near to each other as their spans let them.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, islice

from msgspec.structs import replace

from scenarios.dumps.capture import Dump, counted
from simulator.core.envelope import read_envelope, read_payload, ticks_of
from simulator.core.handbooks import OUT_TOPIC, SOURCE_KIND, SOURCE_TOPIC
from simulator.core.messages import Message
from simulator.core.ticks import TICKS_PER_MILLISECOND, format_ticks

JITTER_MS = 1000  # between the clocks of a partition's producers
_NEAR_MS = 60_000
_FEWEST, _SAMPLE = 3, 1000  # messages of a topic that tell its clock
_UNSET_BELOW = 10**9
_YEAR_10000 = 253_402_300_800_000
# The years 2001 to 2286 in each unit, and how many of it make a second.
_UNITS = {"seconds": 1, "microseconds": 10**6, "nanoseconds": 10**9}


def to_milliseconds(dump: Dump) -> None:
    """A time that fits no unit becomes 0, which stands for one that was never set."""
    # A hand-written dump may count from zero.
    dated = any((message.timestamp or 0) >= _UNSET_BELOW for message in dump.messages)
    for index, message in enumerate(dump.messages):
        if (time := message.timestamp) is None or 10**10 <= time < _YEAR_10000 or (time and not dated):
            continue
        unit = next((name for name, scale in _UNITS.items() if 10**9 <= time // scale < 10**10), None)
        what = f"is in {unit}, and is read so" if unit else "is zero or no date, and is not used"
        dump.counts["the broker timestamp of {} " + what] += 1
        dump.messages[index] = replace(message, timestamp=time * 1000 // _UNITS[unit] if unit else 0)


@dataclass
class _UncertainTime:
    index: int
    earliest: int
    latest: int

    def nearest(self, time: int) -> int:
        return max(self.earliest, min(time, self.latest))


def mend_times(messages: list[Message], partitions: Sequence[list[int]], notes: list[str]) -> None:
    """`partitions` holds the indexes of each partition's messages, in its order."""
    known = [message.timestamp for message in messages if message.timestamp]
    if not known or max(known) < _UNSET_BELOW:
        return
    inputs = [order for order in partitions if messages[order[0]].topic in SOURCE_KIND]
    span = min(known), max(known)
    uncertain_times = [
        uncertain for order in inputs for uncertain in _uncertain_times(messages, order, span, notes)
    ]
    for uncertain in uncertain_times:
        message = messages[uncertain.index]
        created = _created(message)
        if not message.timestamp or abs(message.timestamp - created) > _NEAR_MS:
            messages[uncertain.index] = replace(message, timestamp=uncertain.nearest(created))
    if uncertain_times:
        _bring_together(messages, uncertain_times)
    _before_their_events(messages, notes)
    for order in inputs:
        if messages[order[0]].topic == SOURCE_TOPIC["country"]:
            _pull_forward(messages, order)
    _note_clocks_apart(messages, notes)


def _uncertain_times(
    messages: list[Message], order: list[int], span: tuple[int, int], notes: list[str]
) -> Iterator[_UncertainTime]:
    times = [messages[index].timestamp for index in order]
    before = accumulate((time or span[0] for time in times), max)
    after = reversed(list(accumulate((time or span[1] for time in reversed(times)), min)))
    backwards = []
    for index, time, highest, lowest in zip(order, times, before, after, strict=True):
        if time == 0 or (time and highest - lowest > JITTER_MS):
            yield _UncertainTime(index, min(lowest, highest), max(lowest, highest))
        if time and highest - time > JITTER_MS:
            backwards.append((messages[index], highest))
    if backwards:
        first, highest = backwards[0]
        notes.append(
            f"broker timestamps run backwards in {_place(first)}, from {_date(highest)} to "
            f"{_date(first.timestamp or 0)}: the partition's order and CreatedAt place the messages around it"
        )


def _bring_together(messages: list[Message], uncertain_times: list[_UncertainTime]) -> None:
    """A country no later than its first city, and then a city no earlier than its country."""
    for kind, other, pick in (("country", "city", min), ("city", "country", max)):
        first: dict[str, int] = {}
        for message in messages:
            if SOURCE_KIND.get(message.topic) == other and message.timestamp:
                country = _country_of(message)
                first[country] = min(first.get(country, message.timestamp), message.timestamp)
        for uncertain in uncertain_times:
            message = messages[uncertain.index]
            if SOURCE_KIND[message.topic] == kind and (wanted := first.get(_country_of(message))):
                time = uncertain.nearest(pick(message.timestamp or 0, wanted))
                messages[uncertain.index] = replace(message, timestamp=time)


def _before_their_events(messages: list[Message], notes: list[str]) -> None:
    """A country cannot have come after production published it, unless it came twice."""
    start = min((m.timestamp for m in messages if m.timestamp and m.topic in SOURCE_KIND), default=0)
    published: dict[tuple[str, int], int] = {}
    for message in messages:
        if message.topic == OUT_TOPIC["country"] and message.timestamp:
            payload = read_payload(message.value)
            version = str(payload.get("Id")), (ticks_of(payload.get("LastEventAt")) or 0) // 10
            published[version] = min(published.get(version, message.timestamp), message.timestamp)
    countries = [index for index, m in enumerate(messages) if m.topic == SOURCE_TOPIC["country"]]
    ahead = []
    for index in sorted(countries, key=lambda index: messages[index].timestamp or 0):
        message = messages[index]
        body, payload = read_envelope(message.value)
        time = published.pop((str(payload.get("Id")), (ticks_of(body.get("CreatedAt")) or 0) // 10), None)
        if time and start - _NEAR_MS <= time < (message.timestamp or 0) - _NEAR_MS:
            ahead.append(message)
            messages[index] = replace(message, timestamp=time)
    if ahead:
        notes.append(
            f"the broker timestamp of {counted(len(ahead), 'message')}, such as {_place(ahead[0])}, is later "
            "than production's event for it: that event's time is used"
        )


def _pull_forward(messages: list[Message], order: list[int]) -> None:
    """What comes before a country in its partition must not hold it back."""
    latest = _YEAR_10000
    for index in reversed(order):
        time = messages[index].timestamp or latest
        if time > latest + JITTER_MS:
            messages[index] = replace(messages[index], timestamp=latest)
        latest = min(latest, time)


def _note_clocks_apart(messages: list[Message], notes: list[str]) -> None:
    """Only a note: a topic whose producer lags looks the same, and then the dead letters are true."""
    lags = []
    for kind in ("country", "city"):
        own = (m for m in messages if m.topic == SOURCE_TOPIC[kind] and m.timestamp)
        lags.append(sorted((m.timestamp or 0) - at for m in islice(own, _SAMPLE) if (at := _created(m))))
    countries, cities = lags
    if min(map(len, lags)) < _FEWEST:
        return
    if (apart := countries[len(countries) // 10] - cities[-1 - len(cities) // 10]) > _NEAR_MS:
        notes.append(
            f"measured from CreatedAt, countries are stamped {apart // 60_000:,} min later than cities: if that is "
            "a wrong clock and no delay, a city that waits in vain here did not in production"
        )


def _created(message: Message) -> int:
    return (ticks_of(read_envelope(message.value)[0].get("CreatedAt")) or 0) // TICKS_PER_MILLISECOND


def _country_of(message: Message) -> str:
    return str(
        read_payload(message.value).get("CountryId" if message.topic == SOURCE_TOPIC["city"] else "Id")
    )


def _place(message: Message) -> str:
    return f"{message.topic}[{message.partition}] at offset {message.offset}"


def _date(milliseconds: int) -> str:
    return format_ticks(milliseconds * TICKS_PER_MILLISECOND)[:19].replace("T", " ")
