"""Where the messages come from: dumps, or a broker. Reading joins no group and moves no offset."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import cache
from io import BytesIO
from pathlib import Path
from typing import Any

from confluent_kafka import KafkaException

from acceptance.setup.drafting.columns import Sample
from acceptance.setup.drafting.topics import ROLES, Feed, Role, assign_roles, may_be_ours
from scenarios.dumps import DumpFormat
from scenarios.dumps.clocks import to_milliseconds
from scenarios.dumps.reader import read_dump
from scenarios.dumps.restoring import long_ids, undo_decoding
from scenarios.dumps.topics import named_topic
from simulator.core.envelope import REGISTRY_FRAME, SCHEMA_ID_HEADER, read_json
from simulator.core.errors import SetupError, UserError
from simulator.core.messages import Message
from simulator.core.words import choose
from simulator.live.topics import Topics
from simulator.target import Target
from simulator.target.encodings import encoding_of
from simulator.target.settings import Format, Settings

_MOST_SAMPLES = 300  # of a topic
_NEWEST = 50  # of each partition
_MOST_TOPICS = 60
_MOST_GROUPS = 50
_REQUEST_SECONDS = 10
_ENCODINGS = {"AVRO": "avro", "JSON": "json-schema", "PROTOBUF": "protobuf"}
_ROLE_NAMED = {role if isinstance(role, str) else ".".join(role): role for role in ROLES.values()}


@dataclass
class MessageSource:
    """What the user has said of it, and then what was read."""

    topics: Sequence[str] = ()  # each NAME, or ROLE=NAME
    prefix: str = ""
    kafka: dict[str, str] = field(default_factory=dict)  # as a target file has them
    registry: dict[str, str] = field(default_factory=dict)
    feeds: list[Feed] = field(default_factory=list)
    groups: list[str] = field(default_factory=list)  # that read Talent's topics
    notes: list[str] = field(default_factory=list)

    def target(self, encoding: Any = None) -> Target:
        settings = Settings(
            version=1, kafka=self.kafka, format=Format(encoding=encoding, registry=self.registry)
        )
        return Target(Path("init"), settings)


def read_dumps(
    source: MessageSource, files: Sequence[Path], format: DumpFormat | None, encoding: str | None
) -> None:
    dumps = [read_dump(file, format, encoding) for file in files]
    exact = long_ids(dumps)
    for dump in dumps:
        undo_decoding(dump, exact)
        to_milliseconds(dump)
        source.notes += dump.notes()
    given = [_given(text) for text in source.topics]
    nameless = [dump for dump in dumps if any(not message.topic for message in dump.messages)]
    held = {message.topic for dump in dumps for message in dump.messages}
    in_turn = [pair for pair in given if pair[1] not in held or not pair[1]]
    if len(in_turn) not in (0, len(nameless)) and not (len(in_turn) == 1 and nameless):
        raise UserError(
            f"--topic {in_turn[0][1]}: no dump names this topic; for files that name none (there are "
            f"{len(nameless)}), give --topic once, or once for each"
        )
    roles = {name: role for role, name in given if name}
    feeds: dict[str, Feed] = {}
    messages: dict[Feed, list[Message]] = {}
    for dump in dumps:
        if dump.decoded == "by schema":
            source.notes.append(
                f"{dump.file}: was decoded by a schema, so the draft is for JSON like this dump's; "
                "a run on the sync also needs format.encoding and format.registry"
            )
        role, name = (
            in_turn[nameless.index(dump) % len(in_turn)] if in_turn and dump in nameless else (None, "")
        )
        steps = (entry.step for entry in dump.journal)
        for message in (*dump.messages, *(step for step in steps if isinstance(step, Message))):
            topic = message.topic or name
            if topic.startswith(source.prefix) or not topic:
                new = Feed(topic, topic or dump.file.name, role=roles.get(topic) if message.topic else role)
                messages.setdefault(feeds.setdefault(topic or str(dump.file), new), []).append(message)
    _take(source, messages)


def read_broker(source: MessageSource) -> None:
    roles = {name: role for role, name in map(_given, source.topics)}
    with closing(Topics(source.target())) as topics:
        absent = topics.find(roles)
        if absent:
            raise SetupError(
                f"--topic: the broker has no topic {absent[0] or 'of such a name'} that may be read"
            )
        listed = sorted(topics.admin.list_topics(timeout=_REQUEST_SECONDS).topics)
        names = [name for name in listed if name.startswith(source.prefix) and may_be_ours(name)]
        if len(names) > _MOST_TOPICS:
            raise UserError(f"{len(names)} topics could be the sync's: choose among them with --topic-prefix")
        names = list(dict.fromkeys([*roles, *names]))
        topics.find(names)
        _take(
            source, {Feed(name, name, role=roles.get(name)): _newest(topics, name, source) for name in names}
        )
        source.groups = _readers(topics, source)


def _given(text: str) -> tuple[Role | None, str]:
    """`incoming.city=NAME`, a topic's name, or a handbook's as for `replay`."""
    role, equals, name = text.strip().rpartition("=")
    if equals:
        try:
            return _ROLE_NAMED[choose("role", role, _ROLE_NAMED)], name
        except ValueError as error:
            raise UserError(f"--topic {text}: {error}") from None
    try:
        return ROLES[named_topic(name, {})], name if "." in name else ""
    except UserError:
        return None, name


def _newest(topics: Topics, name: str, source: MessageSource) -> list[Message]:
    try:
        ends = topics.stable_ends([name])
        return topics.read({place: max(0, end - _NEWEST) for place, end in ends.items()}, ends)
    except UserError as error:  # it may be another team's
        source.notes.append(f"cannot read {name}: {error}")
        return []


def _readers(topics: Topics, source: MessageSource) -> list[str]:
    incoming = {feed.topic for feed in source.feeds if feed.role and feed.role[0] == "incoming"}
    try:
        listed = topics.admin.list_consumer_groups(request_timeout=_REQUEST_SECONDS).result().valid
        names = sorted(
            (one.group_id for one in listed), key=lambda name: (not name.startswith(source.prefix), name)
        )
        held = {
            name: len(incoming & {topic for member in topics.members(name) for topic, _ in member})
            for name in names[:_MOST_GROUPS]
        }
    except (KafkaException, UserError):
        source.notes.append("this Kafka user may not see the groups, so name the sync's in topics.group")
        return []
    return [name for name, count in held.items() if count == max(held.values()) > 0]


def _take(source: MessageSource, messages: dict[Feed, list[Message]]) -> None:
    body_of = _reader(source)
    for feed, whole in messages.items():
        valued = [message for message in whole if message.value]
        spread = valued[:: len(valued) // _MOST_SAMPLES + 1]
        read = [(message, *body_of(message)) for message in spread]
        encodings = [encoding for _, encoding, _ in read]
        feed.encoding = max(encodings, key=encodings.count, default="json")
        feed.samples = [Sample(message, body) for message, _, body in read]
        source.feeds.append(feed)
    assign_roles(source.feeds, source.notes)
    for feed in source.feeds:
        if isinstance(feed.role, tuple) and feed.samples and not feed.readable:
            framed = any(_frame_of(one.message) for one in feed.samples)
            way = (
                "give its --registry"
                if framed and not source.registry
                else "see format.encoding in docs/contracts.md"
            )
            source.notes.append(f"{feed.label} does not hold JSON; if it is Avro or Protobuf, {way}")


def _frame_of(message: Message) -> bytes:
    value = message.value or b""
    return dict(message.headers).get(SCHEMA_ID_HEADER) or (value[:5] if value.startswith(b"\0") else b"")


def _reader(source: MessageSource) -> Callable[[Message], tuple[str, Any]]:
    """Gives a value's encoding, and its JSON form."""
    decoder = cache(lambda name: encoding_of(source.target(name), "incoming"))

    @cache
    def encoding_in(frame: bytes) -> str:
        from simulator.target.encodings.registry import Registry  # takes half a second

        schema = Registry(source.target(), "incoming", "").schema_of(BytesIO(frame))
        return _ENCODINGS[schema.schema_type or "AVRO"] if schema else "json"

    def read(message: Message) -> tuple[str, Any]:
        value = message.value or b""
        if REGISTRY_FRAME.match(value) and (body := read_json(value[5:])):
            return "json-schema", body
        if source.registry and (frame := _frame_of(message)) and (encoding := decoder(encoding_in(frame))):
            return encoding_in(frame), encoding.read("country", message)
        return "json", read_json(value)

    return read
