"""Where a schema comes from: a file beside the target's, or the Schema Registry."""

from collections.abc import Callable, Iterator
from io import BytesIO
from typing import Any
from uuid import UUID

from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from confluent_kafka.schema_registry.error import SchemaRegistryError
from confluent_kafka.serialization import MessageField, SerializationContext

from simulator.core.envelope import SCHEMA_ID_HEADER
from simulator.core.handbooks import Kind
from simulator.core.messages import Message
from simulator.target.contract.contract import Side
from simulator.target.errors import ProbeError
from simulator.target.target import Target

_CLIENT_DEFAULTS = {"timeout": 5, "max.retries": 1}
_SUBJECTS = {
    "TopicNameStrategy": "{topic}-value",
    "RecordNameStrategy": "{record}",
    "TopicRecordNameStrategy": "{topic}-{record}",
}


class Registry:
    def __init__(self, target: Target, side: Side, schema_type: str) -> None:
        self._target, self._type = target, schema_type
        self._files, self._records = target.schema_files(side), target.record_names(side)
        if "url" not in target.registry:
            raise ProbeError("format.registry.url is missing: this encoding needs a Schema Registry")
        settings = {
            key: int(text) if text.isdigit() and "password" not in key else text
            for key, text in target.registry.items()
        }
        self.client = self._ask(lambda: SchemaRegistryClient(_CLIENT_DEFAULTS | settings))

    def file_schema(self, kind: Kind) -> Schema | None:
        file = self._files.get(kind)
        return Schema(file.read_text(encoding="utf-8-sig", errors="replace"), self._type) if file else None

    def subject(self, kind: Kind, topic: str, record: str | None) -> str:
        """`record` is the name that the schema's file gives, if there is one."""
        pattern, record = _SUBJECTS[self._target.settings.format.subjects], record or self._records.get(kind)
        if "{record}" in pattern and not record:
            raise ProbeError(f"format.subjects needs the full name of a record: give format.records.{kind}")
        return pattern.format(topic=topic, record=record)

    def version(self, kind: Kind, subject: str, given: Schema | None) -> tuple[int, Schema]:
        """The given schema with its id, else the subject's latest."""
        if given is None:
            found = self._ask(lambda: self.client.get_latest_version(subject))
            if not found:
                raise ProbeError(
                    f"the registry has no subject {subject}: name a file in format.schemas.{kind}"
                )
            if (schema_type := found.schema.schema_type or "AVRO") != self._type:
                raise ProbeError(f"the schema of {subject} is of type {schema_type}: check format.encoding")
            return found.schema_id, found.schema
        if found := self._ask(lambda: self.client.lookup_schema(subject, given)):
            return found.schema_id, given
        if not self._target.starts:
            raise ProbeError(
                f"format.schemas.{kind} is no version of {subject}, and a running sync's subjects are "
                "never changed: leave the setting out to use the latest version"
            )
        site = self._target.site
        is_ours = site is not None and self._target.registry["url"] == site.registry_url
        if not (is_ours or self._target.settings.allow_writes):
            raise ProbeError(
                f"format.schemas.{kind} is no version of {subject}, and synclab did not start this registry: "
                "put `allow_writes = true` at the top of the file if it may be registered there"
            )
        return self._ask(lambda: self.client.register_schema(subject, given)), given

    def schema_of(self, value: BytesIO) -> Schema | None:
        """Reads the frame. None for what has none, or names a schema that the registry does not have."""
        schema: Schema | None = None
        sort = value.read(1)
        if (
            sort == b"\0"
            and len(id := value.read(4)) == 4
            and (number := int.from_bytes(id, signed=True)) > 0
        ):
            schema = self._ask(lambda: self.client.get_schema(number))
        elif sort == b"\1" and len(id := value.read(16)) == 16:
            schema = self._ask(lambda: self.client.get_schema_by_guid(str(UUID(bytes=id))))
        return schema

    def imports(self, schema: Schema) -> Iterator[tuple[str, str]]:
        """The name and text of each schema that it refers to, those that refer to no other first."""
        for reference in schema.references or ():
            found = self._ask(lambda: self.client.get_version(reference.subject, reference.version))  # noqa: B023
            if not found:
                raise ProbeError(f"the registry has no subject {reference.subject}, which a schema refers to")
            yield from self.imports(found.schema)
            yield reference.name or "", found.schema.schema_str

    def deserialize(self, deserializer: Any, message: Message) -> Any:
        """With one of confluent-kafka's own. None for what is not framed, or does not fit its own schema."""
        value = framed(message)
        # Asked first, to tell a registry that is down from a message that is wrong.
        if not self.schema_of(BytesIO(value)):
            return None
        try:
            return deserializer(value, SerializationContext(message.topic, MessageField.VALUE))
        except Exception:  # garbage breaks a decoder in any number of ways
            return None

    def unreadable(self, error: Exception) -> ProbeError:
        return ProbeError(self._target.redact(f"format.schemas: cannot read a schema: {error}"))

    def _ask(self, request: Callable[[], Any]) -> Any:
        """None for what the registry does not have."""
        try:
            return request()
        except Exception as error:  # the client passes on those of its HTTP library
            if isinstance(error, SchemaRegistryError) and error.http_status_code == 404:
                return None
            raise ProbeError(self._target.redact(f"format.registry: {error}")) from None


def frame(schema_id: int) -> bytes:
    return b"\0" + schema_id.to_bytes(4)


def framed(message: Message) -> bytes:
    """Its value behind its frame, which may have come in a header."""
    return (dict(message.headers).get(SCHEMA_ID_HEADER) or b"") + (message.value or b"")
