"""Confluent's framing of Avro and JSON Schema, through confluent-kafka's own serializers."""

from collections.abc import Callable, Iterable
from typing import Any

from confluent_kafka.schema_registry import Schema, SchemaRegistryClient, topic_subject_name_strategy
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.error import SchemaRegistryError
from confluent_kafka.schema_registry.json_schema import JSONDeserializer, JSONSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

from simulator.core.envelope import read_json
from simulator.core.handbooks import Kind
from simulator.core.messages import Message
from simulator.target.documents import write_json
from simulator.target.errors import ProbeError
from simulator.target.settings import Layout
from simulator.target.target import Target

_CLIENT_DEFAULTS = {"timeout": 5, "max.retries": 1}
_BY_TOPIC = {"subject.name.strategy": topic_subject_name_strategy}
_SCHEMA_ID_BYTES = slice(1, 5)

_Serializer = Callable[[Any, SerializationContext], bytes | None]


class Framing:
    def __init__(self, target: Target, layout: Layout) -> None:
        self.is_avro = layout.encoding == "avro"
        self._target = target
        self._schema_type = "AVRO" if self.is_avro else "JSON"
        self._serializers: dict[str, _Serializer] = {}
        given = target.fill_all(target.settings.format.registry)
        settings = {
            key: int(text) if text.isdigit() and "password" not in key else text
            for key, text in given.items()
        }
        self._client = self._ask(lambda: SchemaRegistryClient(_CLIENT_DEFAULTS | settings))
        self._deserializer: Any = (
            AvroDeserializer(self._client, conf=_BY_TOPIC)
            if self.is_avro
            else JSONDeserializer(
                None, schema_registry_client=self._client, conf=_BY_TOPIC, json_decode=read_json
            )
        )

    def write(self, kind: Kind, topic: str, bodies: Iterable[Any]) -> bytes:
        """The first of these bodies that the topic's schema takes. Raises ValueError if none."""
        if topic not in self._serializers:
            self._serializers[topic] = self._serializer(self._registered(kind, topic))
        refusal = "the payload is not an object"
        for body in bodies:
            try:
                if value := self._serializers[topic](body, SerializationContext(topic, MessageField.VALUE)):
                    return value
            except SchemaRegistryError as error:
                raise ProbeError(self._target.redact(f"format.registry: {error}")) from None
            except Exception as error:  # fastavro raises whatever a wrong type happens to cause
                refusal = str(error)[:300]
        raise ValueError(refusal)

    def read(self, message: Message) -> Any:
        """None for what is not framed, or does not fit its own schema."""
        value = message.value or b""
        framed = value.startswith(b"\0") and len(value) >= _SCHEMA_ID_BYTES.stop
        # Asked first, to tell a registry that is down from a message that is wrong.
        if framed and not self._ask(lambda: self._client.get_schema(int.from_bytes(value[_SCHEMA_ID_BYTES]))):
            return None
        try:
            context = SerializationContext(message.topic, MessageField.VALUE, list(message.headers))
            return self._deserializer(value, context)
        except Exception:  # garbage breaks a decoder in any number of ways
            return None

    def _schema_for(self, kind: Kind, topic: str) -> Schema:
        """The target file's schema, else the topic's latest."""
        files: dict[Any, str] = self._target.settings.format.schemas
        if kind in files:
            text = (self._target.file.parent / files[kind]).read_text(encoding="utf-8-sig", errors="replace")
            schema = Schema(text, self._schema_type)
        elif latest := self._ask(lambda: self._client.get_latest_version(f"{topic}-value")):
            schema = latest.schema
        else:
            raise ProbeError(
                f"the registry has no subject {topic}-value: name a file in format.schemas.{kind}"
            )
        if (schema.schema_type or "AVRO") != self._schema_type:
            raise ProbeError(f"the schema of {topic} is of type {schema.schema_type}: check format.encoding")
        self._serializer(schema)
        return schema

    def _registered(self, kind: Kind, topic: str) -> Schema:
        schema, subject = self._schema_for(kind, topic), f"{topic}-value"
        if not self._ask(lambda: self._client.lookup_schema(subject, schema)):
            if not self._target.starts:
                raise ProbeError(
                    f"format.schemas.{kind} is no version of {subject}, and a running sync's subjects are "
                    "never changed: leave the setting out to use the latest version"
                )
            self._ask(lambda: self._client.register_schema(subject, schema))
        return schema

    def _serializer(self, schema: Schema) -> _Serializer:
        settings = _BY_TOPIC | {"auto.register.schemas": False}
        try:
            serializer: _Serializer = (
                AvroSerializer(self._client, schema, conf=settings)
                if self.is_avro
                else JSONSerializer(schema, self._client, conf=settings, json_encode=write_json)
            )
            return serializer
        except Exception as error:  # each schema language has errors of its own
            raise ProbeError(self._target.redact(f"format.schemas: cannot read a schema: {error}")) from None

    def _ask(self, request: Callable[[], Any]) -> Any:
        """None for what the registry does not have."""
        try:
            return request()
        except Exception as error:  # the client passes on those of its HTTP library
            if isinstance(error, SchemaRegistryError) and error.http_status_code == 404:
                return None
            raise ProbeError(self._target.redact(f"format.registry: {error}")) from None
