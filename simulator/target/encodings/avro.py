"""Avro in Confluent's frame. The schema says how each value is held: a time as a long, an id as 16 bytes."""

import json
import re
from decimal import Decimal
from io import BytesIO
from typing import Any
from uuid import UUID

from confluent_kafka.schema_registry import Schema, topic_subject_name_strategy
from confluent_kafka.schema_registry.avro import AvroDeserializer
from fastavro import parse_schema, schemaless_writer
from fastavro.validation import validate

from simulator.core.envelope import ticks_of
from simulator.core.handbooks import Kind
from simulator.core.messages import Message
from simulator.target.contract.contract import Side
from simulator.target.encodings.registry import Registry, frame
from simulator.target.names import Names, layout_of
from simulator.target.target import Target

_NANOSECONDS = {"millis": 1_000_000, "micros": 1000, "nanos": 1}


class Avro:
    keeps_unknown_fields = False

    def __init__(self, target: Target, side: Side) -> None:
        self._registry = Registry(target, side, "AVRO")
        # The shorthand always has a version, which a schema need not.
        self._spare = Names(layout_of(target.settings.format, side)).theirs["ContractVersion"]
        self._writers: dict[str, tuple[int, _Schema]] = {}
        self._deserializer = AvroDeserializer(
            self._registry.client, conf={"subject.name.strategy": topic_subject_name_strategy}
        )

    def write(self, kind: Kind, topic: str, body: Any, *, valid: bool) -> bytes:
        if topic not in self._writers:
            given = self._registry.file_schema(kind)
            subject = self._registry.subject(kind, topic, self._parsed(given).name if given else None)
            schema_id, schema = self._registry.version(kind, subject, given)
            self._writers[topic] = schema_id, self._parsed(schema)
        schema_id, parsed = self._writers[topic]
        return frame(schema_id) + parsed.write(body)

    def read(self, kind: Kind, message: Message) -> Any:
        return self._registry.deserialize(self._deserializer, message)

    def _parsed(self, schema: Schema) -> "_Schema":
        texts = [*dict(self._registry.imports(schema)).values(), schema.schema_str or ""]
        try:
            return _Schema(texts, self._spare)
        except Exception as error:  # fastavro raises whatever a wrong schema happens to cause
            raise self._registry.unreadable(error) from None


class _Schema:
    def __init__(self, texts: list[str], spare: str) -> None:
        self._named: dict[str, Any] = {}
        self._spare = spare
        for text in texts:
            self._root: Any = parse_schema(json.loads(text), self._named)
        self.name: str | None = self._root.get("name") if isinstance(self._root, dict) else None

    def write(self, body: Any) -> bytes:
        written = BytesIO()
        schemaless_writer(written, self._root, self._held(body, self._root, ""))
        return written.getvalue()

    def _held(self, value: Any, schema: Any, path: str) -> Any:
        """The value as this type holds it. Raises ValueError."""
        if isinstance(schema, list):
            return self._in_union(value, schema, path)
        schema = self._named.get(schema, {"type": schema}) if isinstance(schema, str) else schema
        if schema["type"] == "record" and isinstance(value, dict):
            return self._record(value, schema, path)
        if schema["type"] == "array" and isinstance(value, list):
            return [self._held(item, schema["items"], f"{path}[{n}]") for n, item in enumerate(value)]
        if schema["type"] == "map" and isinstance(value, dict):
            return {key: self._held(item, schema["values"], f"{path}.{key}") for key, item in value.items()}
        try:
            held = _from_text(value, schema) if isinstance(value, str) else value
            if schema.get("logicalType") == "decimal" and type(value) in (int, float):
                held = Decimal(str(value))
            if schema["type"] not in ("record", "array", "map") and validate(
                held, schema, raise_errors=False
            ):
                return held
        except ValueError:
            pass
        hint = "; give the slot a spelling, such as :unix-ms" if ticks_of(value) is not None else ""
        shown = json.dumps(value, default=str)[:60]
        raise ValueError(f"{path.lstrip('.') or 'the value'} is of type {schema['type']}, not {shown}{hint}")

    def _in_union(self, value: Any, branches: list[Any], path: str) -> Any:
        if value is None and "null" in branches:
            return None
        refusals = []
        # Text goes to a branch for text where there is one.
        for branch in sorted(branches, key=lambda branch: (branch == "null", branch != "string")):
            try:
                return self._held(value, branch, path)
            except ValueError as refusal:
                refusals.append(refusal)
        raise refusals[0]

    def _record(self, value: dict[str, Any], schema: Any, path: str) -> dict[str, Any]:
        fields = {field["name"]: field for field in schema["fields"]}
        for name in sorted(value.keys() - fields.keys() - {self._spare}):
            if value[name] is not None:
                raise ValueError(f"{schema['name']} has no field {name}; its fields are {', '.join(fields)}")
        return {
            name: self._held(value.get(name), field["type"], f"{path}.{name}")
            for name, field in fields.items()
            if value.get(name) is not None or "default" not in field or _nullable(field["type"])
        }


def _nullable(schema: Any) -> bool:
    return isinstance(schema, list) and "null" in schema


def _from_text(text: str, schema: Any) -> Any:
    text.encode()  # a lone surrogate is no text
    unit = re.fullmatch(r"(?:local-)?timestamp-(millis|micros|nanos)", schema.get("logicalType", ""))
    if unit and (ticks := ticks_of(text)) is not None:
        return ticks * 100 // _NANOSECONDS[unit[1]]
    if schema["type"] in ("int", "long") and not unit and re.fullmatch(r"\s*[0-9]{1,18}\s*", text):
        return int(text)
    if schema["type"] == "fixed" and schema["size"] == 16:
        return UUID(text).bytes
    return text.encode("latin-1") if schema["type"] in ("bytes", "fixed") else text
