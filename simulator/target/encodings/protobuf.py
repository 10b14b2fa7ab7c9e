"""Protobuf, plain or in Confluent's frame. The compiler is the one that the package grpcio-tools brings."""

import subprocess
import sys
from base64 import b64decode
from contextlib import suppress
from importlib import import_module
from io import BytesIO
from pathlib import Path
from pkgutil import walk_packages
from tempfile import TemporaryDirectory
from typing import Any

from confluent_kafka.schema_registry import Schema, confluent
from fastavro import schemaless_reader, schemaless_writer
from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass

from simulator.core.handbooks import Kind
from simulator.core.messages import Message
from simulator.core.words import fold
from simulator.target.contract.contract import Side
from simulator.target.contract.nodes import names_in
from simulator.target.encodings.protobuf_fields import from_json, to_json
from simulator.target.encodings.registry import Registry, frame, framed
from simulator.target.errors import ProbeError
from simulator.target.names import Names, layout_of
from simulator.target.target import Target

_COMPILE_SECONDS = 60
_ROOT = "synclab-root.proto"


class Protobuf:
    keeps_unknown_fields = False

    def __init__(self, target: Target, side: Side) -> None:
        self._files, self._records = target.schema_files(side), target.record_names(side)
        self._registry = Registry(target, side, "PROTOBUF") if target.is_framed(side) else None
        self._spare = Names(layout_of(target.settings.format, side)).theirs["ContractVersion"]
        self._names = {kind: names_in(one.value) for kind, one in getattr(target.contract, side).items()}
        self._compiled: dict[object, Any] = {}
        self._writers: dict[str, tuple[bytes, Any]] = {}

    def write(self, kind: Kind, topic: str, body: Any, *, valid: bool) -> bytes:
        if topic not in self._writers:
            self._writers[topic] = self._writer(kind, topic)
        prefix, descriptor = self._writers[topic]
        return prefix + bytes(from_json(body, descriptor, self._spare, valid=valid).SerializeToString())

    def read(self, kind: Kind, message: Message) -> Any:
        value = BytesIO(framed(message) if self._registry else message.value or b"")
        if self._registry is None:
            descriptor = self._chosen(kind, self._from_file(kind))
        elif schema := self._registry.schema_of(value):
            descriptor = _indexed(self._from_registry(self._registry, schema), value)
        else:
            return None
        with suppress(DecodeError):
            return descriptor and to_json(
                GetMessageClass(descriptor).FromString(value.read()), self._names[kind]
            )
        return None

    def _writer(self, kind: Kind, topic: str) -> tuple[bytes, Any]:
        own = self._chosen(kind, self._from_file(kind)) if kind in self._files else None
        if (registry := self._registry) is None:
            return b"", own
        subject = registry.subject(kind, topic, own and own.full_name)
        schema_id, schema = registry.version(kind, subject, registry.file_schema(kind))
        descriptor = own or self._chosen(kind, self._from_registry(registry, schema))
        return frame(schema_id) + _index_of(descriptor), descriptor

    def _chosen(self, kind: Kind, file: Any) -> Any:
        """The message that `records` names; else the one that is named like the handbook, or the only one."""
        messages = {one.full_name: one for one in _messages_in(file.message_types_by_name.values())}
        if wanted := self._records.get(kind):
            found = [one for name, one in messages.items() if f".{name}".endswith(f".{wanted}")]
        else:
            top = list(file.message_types_by_name.values())
            found = top if len(top) == 1 else [one for one in top if kind in fold(one.name)]
        if len(found) != 1:
            raise ProbeError(f"format.records.{kind} must name one of these messages: {', '.join(messages)}")
        return found[0]

    def _from_file(self, kind: Kind) -> Any:
        if (file := self._files.get(kind)) is None:
            raise ProbeError(f"format.outgoing.schemas.{kind} is missing: there is no registry to ask for it")
        if file not in self._compiled:
            self._compiled[file] = _compile(file.name, [file.parent], [])
        return self._compiled[file]

    def _from_registry(self, registry: Registry, schema: Schema) -> Any:
        key = schema.schema_str, tuple((one.subject, one.version) for one in schema.references or ())
        if key not in self._compiled:
            self._compiled[key] = _compile_texts({**dict(registry.imports(schema)), _ROOT: key[0] or ""})
        return self._compiled[key]


def _compile_texts(texts: dict[str, str]) -> Any:
    """Java's clients register a file's text, and the others its descriptor in Base64."""
    with TemporaryDirectory() as name:
        folder, described = Path(name).resolve(), []
        for file, text in texts.items():
            try:
                described.append(FileDescriptorProto.FromString(b64decode(text, validate=True)))
                described[-1].name = file
            except (ValueError, DecodeError):
                if not (path := (folder / file).resolve()).is_relative_to(folder):
                    raise ProbeError(
                        f"a schema in the registry imports {file}, which is outside it"
                    ) from None
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(text, encoding="utf-8")
        return _compile(_ROOT, [folder], described)


def _compile(name: str, folders: list[Path], described: list[FileDescriptorProto]) -> Any:
    from google.type import date_pb2

    # A registry has these built in, beside Protobuf's own types such as Timestamp: `google/type/` and `confluent/`.
    described = list({file.name: file for file in (*_confluent_files(), *described)}.values())
    folders = [*folders, Path(date_pb2.__file__).parents[2]]
    with TemporaryDirectory() as work:
        given, made = Path(work, "given"), Path(work, "made")
        given.write_bytes(FileDescriptorSet(file=described).SerializeToString())
        command = [sys.executable, "-m", "grpc_tools.protoc", *(f"-I{folder}" for folder in folders)]
        command += [f"--descriptor_set_in={given}", "--include_imports", f"--descriptor_set_out={made}", name]
        ended = subprocess.run(command, cwd=work, capture_output=True, text=True, timeout=_COMPILE_SECONDS)
        if ended.returncode:
            raise ProbeError(f"format.schemas: cannot read a schema: {ended.stderr.strip()[-500:]}")
        pool = DescriptorPool()
        for file in FileDescriptorSet.FromString(made.read_bytes()).file:
            pool.Add(file)
    return pool.FindFileByName(name)


def _confluent_files() -> list[FileDescriptorProto]:
    names = (one.name for one in walk_packages(confluent.__path__, f"{confluent.__name__}."))
    modules = (import_module(name) for name in names if name.endswith("_pb2"))
    return [FileDescriptorProto.FromString(module.DESCRIPTOR.serialized_pb) for module in modules]


def _messages_in(messages: Any) -> list[Any]:
    return [each for one in messages for each in (one, *_messages_in(one.nested_types))]


# The frame goes on with the message's place in its file: a count, then an index at each depth. All are
# zigzag varints, as Avro's longs are. A count of 0 stands for the first message.
def _index_of(descriptor: Any) -> bytes:
    indexes: list[int] = []
    while descriptor:
        parent = descriptor.containing_type
        siblings = parent.nested_types if parent else descriptor.file.message_types_by_name.values()
        indexes.insert(0, [one.name for one in siblings].index(descriptor.name))
        descriptor = parent
    written = BytesIO()
    for number in [0] if indexes == [0] else [len(indexes), *indexes]:
        schemaless_writer(written, "long", number)
    return written.getvalue()


def _indexed(file: Any, value: BytesIO) -> Any:
    def number() -> Any:
        return schemaless_reader(value, "long", None)

    descriptor, siblings = None, list(file.message_types_by_name.values())
    try:
        for index in [number() for _ in range(number())] or [0]:
            descriptor = siblings[index]
            siblings = list(descriptor.nested_types)
    except (EOFError, IndexError, OverflowError):
        return None
    return descriptor
