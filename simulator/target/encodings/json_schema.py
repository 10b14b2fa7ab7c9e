"""JSON in Confluent's frame, held to its schema."""

import json
from typing import Any

from confluent_kafka.schema_registry import Schema, topic_subject_name_strategy
from confluent_kafka.schema_registry.json_schema import JSONDeserializer
from jsonschema.exceptions import best_match
from jsonschema.protocols import Validator
from jsonschema.validators import validator_for
from referencing import Registry as References
from referencing.jsonschema import DRAFT7

from simulator.core.envelope import read_json
from simulator.core.handbooks import Kind
from simulator.core.messages import Message
from simulator.target.contract.contract import Side
from simulator.target.documents import dig, write_json
from simulator.target.encodings.registry import Registry, frame
from simulator.target.target import Target


class JsonSchema:
    keeps_unknown_fields = True

    def __init__(self, target: Target, side: Side) -> None:
        self._registry = Registry(target, side, "JSON")
        self._writers: dict[str, tuple[int, Validator]] = {}
        self._deserializer = JSONDeserializer(
            None,
            schema_registry_client=self._registry.client,
            conf={"subject.name.strategy": topic_subject_name_strategy},
            json_decode=read_json,
        )

    def write(self, kind: Kind, topic: str, body: Any, *, valid: bool) -> bytes:
        if topic not in self._writers:
            given = self._registry.file_schema(kind)
            title = dig(self._validator(given).schema, "title") if given else None
            schema_id, schema = self._registry.version(
                kind, self._registry.subject(kind, topic, title), given
            )
            self._writers[topic] = schema_id, self._validator(schema)
        schema_id, validator = self._writers[topic]
        if error := best_match(validator.iter_errors(body)):
            raise ValueError(
                f"{'.'.join(map(str, error.absolute_path)) or 'the value'}: {error.message[:200]}"
            )
        return frame(schema_id) + write_json(body)

    def read(self, kind: Kind, message: Message) -> Any:
        return self._registry.deserialize(self._deserializer, message)

    def _validator(self, schema: Schema) -> Validator:
        imports = list(self._registry.imports(schema))
        try:
            resources = [(name, DRAFT7.create_resource(json.loads(text))) for name, text in imports]
            document = json.loads(schema.schema_str or "")
            sort = validator_for(document)
            sort.check_schema(document)
            return sort(document, registry=References().with_resources(resources))
        except Exception as error:  # JSON's, or one of jsonschema's own
            raise self._registry.unreadable(error) from None
