"""The same bodies as Avro or framed JSON Schema, when EXAMPLE_ENCODING asks for it."""

import json
import os
from functools import cache
from typing import Any

from confluent_kafka.schema_registry import SchemaRegistryClient, topic_subject_name_strategy
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.error import SchemaRegistryError
from confluent_kafka.schema_registry.json_schema import JSONDeserializer, JSONSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

from .messages import COLUMNS, ENCODING, TOPIC_OF_BOOK, Entry, Rejected

_REGISTRY = SchemaRegistryClient({"url": os.environ["EXAMPLE_REGISTRY_URL"]})
_BY_TOPIC = {"subject.name.strategy": topic_subject_name_strategy}
_READER: Any = (
    AvroDeserializer(_REGISTRY, conf=_BY_TOPIC)
    if ENCODING == "avro"
    else JSONDeserializer(None, schema_registry_client=_REGISTRY, conf=_BY_TOPIC)
)


@cache
def _writer(book: str) -> Any:
    always = {"id": "string", "name": "string", "isArchived": "boolean", "lastEventAt": "string"}
    if ENCODING != "avro":
        schema = {
            "$schema": "http://json-schema.org/draft-07/schema#",
            "title": book,
            "type": "object",
            "required": list(always),
        }
        return JSONSerializer(json.dumps(schema), _REGISTRY, conf=_BY_TOPIC)
    fields: list[dict[str, Any]] = [{"name": name, "type": kind} for name, kind in always.items()]
    fields += [{"name": name, "type": ["null", "string"], "default": None} for name in COLUMNS[book]]
    return AvroSerializer(
        _REGISTRY, json.dumps({"type": "record", "name": book, "fields": fields}), conf=_BY_TOPIC
    )


def frame(book: str, body: dict[str, Any]) -> bytes:
    return bytes(_writer(book)(body, SerializationContext(TOPIC_OF_BOOK[book], MessageField.VALUE)))


def unframe(record: Entry) -> Any:
    value = record.value or b""
    try:
        if value.startswith(b"\0"):
            # If the registry is down this raises, and the message is read again later.
            _REGISTRY.get_schema(int.from_bytes(value[1:5]))
    except SchemaRegistryError as error:
        if error.http_status_code != 404:
            raise
    try:
        return _READER(value, SerializationContext(record.topic, MessageField.VALUE))
    except Exception:
        raise Rejected("invalid", f"the value is not framed {ENCODING}") from None
