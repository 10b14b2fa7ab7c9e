"""Read a running system for a capture, and change nothing in it."""

from base64 import b64decode
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from time import monotonic, time
from typing import Any

import msgspec
import psycopg
from confluent_kafka import OFFSET_END, Consumer, KafkaError, KafkaException, TopicPartition
from psycopg.rows import namedtuple_row

from scenarios.captures.capture import Decision, Entry, Row
from simulator.actions import Action, ActionName
from simulator.errors import SetupError
from simulator.handbooks import KINDS, SOURCE_KIND, SOURCE_TOPIC
from simulator.messages import Message
from simulator.stacks.servers import CLIENT_DEFAULTS
from simulator.target import Probes, Target

_ANSWER_SECONDS = 10
# The client insists on a group's name. With partitions assigned by hand and no commits, it is never joined.
_BYSTANDER = {
    "group.id": "synclab-capture",
    "enable.auto.commit": False,
    "enable.auto.offset.store": False,
    "allow.auto.create.topics": False,
    "auto.offset.reset": "earliest",
    "isolation.level": "read_committed",
    "enable.partition.eof": True,
    "fetch.wait.max.ms": 10,
}
_JOURNAL = """
    SELECT *, floor(extract(epoch FROM received_at) * 1000)::bigint AS ts FROM journal
    WHERE received_at >= to_timestamp(%s) AND received_at < to_timestamp(%s) AND entity_type = ANY(%s)
    ORDER BY id"""
_ACTIONS: dict[str, ActionName] = {"archived": "archive", "restored": "restore"}


@dataclass(frozen=True)
class Selection:
    topics: Sequence[str] = ()  # by their default names; none means all
    since: int | None = None  # in milliseconds
    until: int | None = None  # not included
    partitions: Sequence[int] = ()
    first_offset: int = 0
    last_offset: int | None = None


def tap_topics(target: Target, selection: Selection, notes: list[str]) -> Iterator[Message]:
    """Each partition in turn, as far as it went when the capture began."""
    try:
        with closing(Consumer({**CLIENT_DEFAULTS, **target.kafka, **_BYSTANDER})) as consumer:
            partitions = _partitions(consumer, target, selection, notes)
            ranges = [
                (partition, _offsets(consumer, partition, selection, notes)) for partition in partitions
            ]
            for partition, offsets in ranges:
                for message in _read(consumer, partition, offsets, target.deadline) if offsets else ():
                    # Timestamps need not rise, so a late one does not end the partition.
                    if selection.until is None or (message.timestamp or 0) < selection.until:
                        yield message
    except KafkaException as error:
        address = target.kafka.get("bootstrap.servers", "")
        raise SetupError(target.redact(f"cannot read Kafka at {address}: {error.args[0].str()}")) from None


def _partitions(
    consumer: Consumer, target: Target, selection: Selection, notes: list[str]
) -> list[TopicPartition]:
    present = consumer.list_topics(timeout=_ANSWER_SECONDS).topics
    wanted = {topic: target.topic(topic) for topic in selection.topics or target.topics}
    missing = [name for name in wanted.values() if name not in present]
    if missing and (selection.topics or all(wanted[topic] in missing for topic in SOURCE_KIND)):
        near = sorted(name for name in present if name.endswith(missing[0]))
        hint = f"; it has {near[0]}, so give --topic-prefix" if near else ""
        raise SetupError(f"the broker has no topic {missing[0]} that may be read{hint}")
    if missing:
        notes.append(f"the broker has no {', '.join(missing)}")
    partitions = [
        TopicPartition(name, number)
        for name in wanted.values()
        if name in present
        for number in sorted(present[name].partitions)
        if not selection.partitions or number in selection.partitions
    ]
    if absent := set(selection.partitions) - {partition.partition for partition in partitions}:
        raise SetupError(f"there is no partition {min(absent)} in these topics")
    return partitions


def _offsets(consumer: Consumer, partition: TopicPartition, selection: Selection, notes: list[str]) -> range:
    low, high = consumer.get_watermark_offsets(partition, timeout=_ANSWER_SECONDS)
    first = max(low, selection.first_offset)
    if selection.since is not None:
        asked = TopicPartition(partition.topic, partition.partition, max(selection.since, 0))
        found = consumer.offsets_for_times([asked], timeout=_ANSWER_SECONDS)[0]
        if found.error:
            raise KafkaException(found.error)
        first = high if found.offset == OFFSET_END else max(first, found.offset)
    if selection.first_offset < low == first < high:
        notes.append(f"{partition.topic}[{partition.partition}] no longer holds offsets below {low}")
    return range(first, high if selection.last_offset is None else min(high, selection.last_offset + 1))


def _read(consumer: Consumer, partition: TopicPartition, offsets: range, seconds: float) -> Iterator[Message]:
    """Compaction and transaction markers leave gaps, so the last offset may never be seen."""
    consumer.assign([TopicPartition(partition.topic, partition.partition, offsets.start)])
    deadline = monotonic() + seconds
    while monotonic() < deadline:
        record = consumer.poll(0.5)
        if record is None:
            continue
        if error := record.error():
            if error.code() == KafkaError._PARTITION_EOF:
                return
            if error.code() == KafkaError.GROUP_AUTHORIZATION_FAILED:
                continue  # the right to read the topic is all that is needed
            raise KafkaException(error)
        message = Message(
            partition.topic,
            record.key(),
            record.value(),
            tuple(record.headers() or ()),  # type: ignore[arg-type]  # typed as what a producer accepts
            partition.partition,
            record.offset() or 0,
            record.timestamp()[1] if record.timestamp()[1] >= 0 else None,
        )
        if message.offset in offsets:
            yield message
        if message.offset >= offsets.stop - 1:
            return
        deadline = monotonic() + seconds
    raise SetupError(f"{partition.topic}[{partition.partition}] gave nothing more for {seconds:g} s")


def tap_state(target: Target) -> Iterator[Row]:
    if "replica" in target.blind:
        raise SetupError(f"--state needs the queries of sql.replica in {target.file.name}")
    now = round(time() * 1000)
    with Probes(target) as probes:
        # Rows are never deleted: with cities read first, their regions and countries are sure to be found.
        for kind in reversed(KINDS):
            for record in probes.rows_of(kind):
                yield Row(kind, now, record)


def tap_journal(target: Target, selection: Selection) -> Iterator[Entry]:
    """The reference's journal, from one snapshot of its database."""
    bounds = [
        float(end) if milliseconds is None else milliseconds / 1000
        for milliseconds, end in ((selection.since, "-inf"), (selection.until, "inf"))
    ]
    kinds = [kind for topic, kind in SOURCE_KIND.items() if topic in (selection.topics or SOURCE_KIND)]
    kinds += ["region"] if "city" in kinds else []
    try:
        with psycopg.connect(target.database_url, connect_timeout=_ANSWER_SECONDS) as connection:
            connection.read_only = True
            with connection.cursor("journal", row_factory=namedtuple_row, binary=True) as cursor:
                cursor.itersize = 5000
                yield from map(_entry, cursor.execute(_JOURNAL, (*bounds, kinds)))
    except (psycopg.errors.UndefinedTable, psycopg.errors.UndefinedColumn):
        raise SetupError("this database has no journal: only the reference sync keeps one") from None
    except psycopg.Error as error:
        # libpq's words about a malformed address may quote the password.
        malformed = isinstance(error, psycopg.ProgrammingError) and not error.sqlstate
        problem = "the address is not like postgresql://user@host/database" if malformed else str(error)
        raise SetupError(target.redact(f"cannot read the journal: {problem.splitlines()[0]}")) from None


def _entry(row: Any) -> Entry:
    decision = Decision(row.id, row.ts, row.origin, row.outcome, row.error_code)
    if row.origin == "Administrator":
        return Entry(decision, Action(_ACTIONS[row.outcome], row.entity_type, row.external_id))
    if row.origin == "ReplayOverwrite":
        return Entry(decision, Action("overwrite", row.entity_type, row.external_id, row.message_id))
    headers = tuple(
        (name, None if value is None else b64decode(value))
        for name, value in msgspec.json.decode(row.headers or b"[]")
    )
    partition, offset = (-1 if number is None else number for number in (row.partition, row.offset))
    topic = SOURCE_TOPIC[row.entity_type]
    return Entry(decision, Message(topic, row.key, row.value, headers, partition, offset, row.broker_time))
