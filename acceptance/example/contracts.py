"""The same sync on three other contracts, each read and written by hand as its team would."""

import json
import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any
from uuid import UUID, uuid4

from .messages import BOOK_OF_TOPIC, REJECTS_TOPIC, TOPIC_OF_BOOK, Contract, Entry, Rejected, Row, as_headers

_EPOCH = datetime.fromtimestamp(0, UTC)
_MILLISECOND = timedelta(milliseconds=1)


@contextmanager
def _deserializing() -> Iterator[None]:
    try:
        yield
    except Rejected:
        raise
    except Exception as error:
        raise Rejected("invalid", f"cannot deserialize: {type(error).__name__}") from None


class CloudEvents(Contract):
    """Binary mode in and structured mode out, GUIDs only, and dead letters as Kafka Connect writes them."""

    def message_id(self, record: Entry) -> object:
        with _deserializing():
            return str(UUID(record.header("ce_id")))

    def has_odd_version(self, record: Entry) -> bool:
        return False

    def read(self, book: str, record: Entry) -> tuple[bytes | None, str | None, Any]:
        if record.header("ce_specversion") != "1.0":
            raise Rejected("invalid", "this is no CloudEvent")
        with _deserializing():
            body = self.body(record)
            UUID(body["id"])
        return record.key, record.header("ce_time"), body

    def write(self, book: str, body: Row) -> Entry:
        event = {"specversion": "1.0", "id": str(uuid4()), "source": "/pin", "type": f"pin.{book}.changed"}
        event |= {"time": datetime.now(UTC).isoformat()}
        value = json.dumps(event | {"data": body}).encode()
        headers = as_headers({"content-type": "application/cloudevents+json"})
        return Entry(TOPIC_OF_BOOK[book], body["id"].encode(), value, headers)

    def reject(self, record: Entry, why: Rejected, tries: int) -> Entry:
        notes = {"topic": record.topic, "partition": str(record.partition), "offset": str(record.offset)}
        notes |= {"stage": "TASK_PUT", "exception.message": f"Put failed [{why.reason}]: {why.detail}"}
        headers = as_headers({f"__connect.errors.{name}": text for name, text in notes.items()})
        return Entry(REJECTS_TOPIC, record.key, record.value, record.headers + headers)


class Nested(Contract):
    """Integer ids and milliseconds, no Alpha3 for a country, and dead letters as Spring writes them."""

    def message_id(self, record: Entry) -> object:
        with _deserializing():
            return _long(self.body(record)["header"]["sequence"])

    def has_odd_version(self, record: Entry) -> bool:
        with suppress(Rejected), _deserializing():
            return bool(self.body(record)["header"]["schema"] != "v2")
        return False

    def read(self, book: str, record: Entry) -> tuple[bytes | None, str | None, Any]:
        with _deserializing():
            message = self.body(record)
            entry, iso = message["entry"], message["entry"].get("iso") or {}
            body = {"id": _long(entry["number"]), "name": entry["titles"][0]["text"]}
            body |= {"alpha2": iso.get("short"), "numeric": iso.get("digits"), "symbol": entry.get("sign")}
            body |= {"code" if book == "currency" else "alpha3": iso.get("long")}
            if book == "city":
                area = entry["place"]["area"]
                body |= {"countryId": _long(entry["place"]["country"])}
                body |= {"region": area and {"id": _long(area["number"]), "name": area["title"]}}
            key = record.key and str(struct.unpack(">q", record.key)[0]).encode()
            return key, (_EPOCH + _long(message["header"]["at"]) * _MILLISECOND).isoformat(), body

    def write(self, book: str, body: Row) -> Entry:
        changed = (datetime.fromisoformat(body["lastEventAt"]) - _EPOCH) // _MILLISECOND
        numbers = {
            name: int(body[name]) for name in ("id", "countryId", "regionId", "numeric") if name in body
        }
        value = {
            "number": numbers["id"],
            "title": body["name"],
            "state": {"retired": body["isArchived"], "changed": changed},
            "iso": [body.get("alpha2"), body.get("alpha3") or body.get("code"), numbers.get("numeric")],
            "place": {"country": numbers.get("countryId"), "area": numbers.get("regionId")},
            "sign": body.get("symbol"),
        }
        key, headers = struct.pack(">q", numbers["id"]), as_headers({"event": str(uuid4())})
        return Entry(TOPIC_OF_BOOK[book], key, json.dumps(value).encode(), headers)

    def reject(self, record: Entry, why: Rejected, tries: int) -> Entry:
        notes = {
            "original-topic": record.topic.encode(),
            "original-partition": struct.pack(">i", record.partition),
            "original-offset": struct.pack(">q", record.offset),
            "exception-fqcn": b"org.springframework.kafka.listener.ListenerExecutionFailedException",
            "exception-message": f"Listener failed; {why.reason}: {why.detail}".encode(),
        }
        headers = [(f"kafka_dlt-{name}", value) for name, value in notes.items()]
        return Entry(f"{record.topic}-dlt", record.key, record.value, [*record.headers, *headers])


def _long(value: object) -> int:
    if type(value) is not int or not 0 <= value < 2**63:
        raise TypeError
    return value


class Protobuf(Contract):
    """Through Confluent's serializers and generated classes. What it rejects goes to a table."""

    def __init__(self) -> None:
        from importlib import import_module

        from confluent_kafka.schema_registry import SchemaRegistryClient, topic_subject_name_strategy
        from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer, ProtobufSerializer

        self._classes = import_module("grpc").protos(str(Path(*__name__.split(".")[:-1], "handbooks.proto")))
        registry = SchemaRegistryClient({"url": os.environ["EXAMPLE_REGISTRY_URL"]})
        by_topic = {"subject.name.strategy": topic_subject_name_strategy}
        self._readers = {
            topic: ProtobufDeserializer(getattr(self._classes, f"{book.title()}Changed"), by_topic)
            for topic, book in BOOK_OF_TOPIC.items()
        }
        self._writers = {
            book: ProtobufSerializer(self._classes.Snapshot, registry, by_topic) for book in TOPIC_OF_BOOK
        }

    def body(self, record: Entry) -> Any:
        with _deserializing():
            return self._readers[record.topic](record.value, _context(record.topic))

    def message_id(self, record: Entry) -> object:
        with _deserializing():
            return str(UUID(bytes=self.body(record).meta.event_id))

    def has_odd_version(self, record: Entry) -> bool:
        with suppress(Rejected), _deserializing():
            return bool(self.body(record).meta.version != 2)
        return False

    def read(self, book: str, record: Entry) -> tuple[bytes | None, str | None, Any]:
        event = self.body(record)
        body = {field.json_name: value for field, value in event.ListFields()}
        if "region" in body:
            body["region"] = {"id": event.region.id, "name": event.region.name}
        with _deserializing():
            sent = event.meta.sent.ToDatetime(UTC).isoformat() if event.meta.HasField("sent") else None
        return record.key, sent, body

    def write(self, book: str, body: Row) -> Entry:
        names = {field.json_name: field.name for field in self._classes.Snapshot.DESCRIPTOR.fields}
        fields = body | {"lastEventAt": datetime.fromisoformat(body["lastEventAt"])}
        snapshot = self._classes.Snapshot(**{names[name]: value for name, value in fields.items()})
        topic = TOPIC_OF_BOOK[book]
        return Entry(topic, body["id"].encode(), self._writers[book](snapshot, _context(topic)), [])

    def reject(self, record: Entry, why: Rejected, tries: int) -> None:
        return None


def _context(topic: str) -> Any:
    from confluent_kafka.serialization import MessageField, SerializationContext

    return SerializationContext(topic, MessageField.VALUE)


CONTRACTS = {"cloudevents": CloudEvents, "nested": Nested, "protobuf": Protobuf}
