"""Avro, JSON Schema and Protobuf against the real registry. Their bytes are read by the libraries' own code."""

import json
from base64 import b64encode
from importlib import import_module
from io import BytesIO
from uuid import UUID, uuid4

import pytest
from confluent_kafka.schema_registry import Schema, topic_subject_name_strategy
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer, ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from fastavro import schemaless_reader
from msgspec.structs import replace

from simulator.core.errors import InputError
from simulator.core.handbooks import OUT_TOPIC, SOURCE_TOPIC
from simulator.core.messages import Message
from simulator.target import Codec, Namespace, ProbeError, Site, TargetLimit, Wire, load_target

AT = "2026-03-01T10:00:00.7213317Z"
NORWAY = "6f1c0b5e-6c59-4c2a-9d3e-0a1b2c3d4e5f"
DRAFT = {"$schema": "http://json-schema.org/draft-07/schema#"}
BY_TOPIC = {"subject.name.strategy": topic_subject_name_strategy}
servers = pytest.mark.servers


def country(envelope=(), **fields):
    payload = {"Id": "no", "Name": "Norge", "Alpha2": "NO"} | fields
    document = {"MessageId": "m1", "CreatedAt": AT, "ContractVersion": 2, "Payload": payload} | dict(envelope)
    return Message(SOURCE_TOPIC["country"], str(payload["Id"]).encode(), json.dumps(document).encode())


def record(name, /, **types):
    return {"type": "record", "name": name, "fields": [{"name": k, "type": v} for k, v in types.items()]}


def event_schema(created_at="string", name="Event", **fields):
    types = {"Id": "string", "Name": "string", "Alpha2": "string", "Numeric": ["null", "string"]} | fields
    payload = record("Country", **types)
    return record(name, MessageId="string", CreatedAt=created_at, ContractVersion="int", Payload=payload)


@pytest.fixture
def codec_for(running, registry):
    """Registers the schema, if there is one, for a topic of countries that no other test uses."""

    def make(encoding, schema=None, more="", subject="{topic}-value"):
        topic = f"countries-{uuid4()}"
        if schema:
            text = schema if isinstance(schema, str) else json.dumps(schema)
            schema_type = {"json-schema": "JSON"}.get(encoding, encoding.upper())
            registry.register_schema(subject.format(topic=topic), Schema(text, schema_type))
        lines = [f'topics.incoming.country = "{topic}"', f'format.encoding = "{encoding}"']
        return Codec(running("\n".join([*lines, 'format.registry.url = "${SCHEMA_REGISTRY_URL}"', more])))

    return make


@servers
def test_avro_carries_what_means_the_same(codec_for):
    codec = codec_for("avro", event_schema())
    sent = codec.encode(country({"ContractVersion": None}, Id=12, Numeric=8, Population=5))
    assert json.loads(codec.decode(sent).value) == {
        "MessageId": "m1",
        "CreatedAt": AT,
        "ContractVersion": 0,
        "Payload": {"Id": "12", "Name": "Norge", "Alpha2": "NO", "Numeric": "8"},
    }


@servers
def test_avro_timestamps_and_numbers(codec_for):
    micros = {"type": "long", "logicalType": "timestamp-micros"}
    codec = codec_for("avro", event_schema(micros, Numeric=["null", "int"]))
    back = json.loads(codec.decode(codec.encode(country(Numeric="036"))).value)
    assert (back["CreatedAt"], back["Payload"]["Numeric"]) == ("2026-03-01T10:00:00.7213310Z", 36)
    assert not codec.encode(country({"CreatedAt": 5})).value.startswith(b"\0")


@servers
def test_avro_carries_an_own_decimal_and_refuses_to_put_its_default_for_a_null(codec_for):
    decimal = {"type": "bytes", "logicalType": "decimal", "precision": 5, "scale": 2}
    schema = event_schema(Vat=["null", decimal], Rank="int")
    schema["fields"][-1]["type"]["fields"][-1]["default"] = 0
    codec = codec_for(
        "avro", schema, 'messages.slots.country = {Vat.type = "decimal", Rank.type = "integer"}'
    )
    back = json.loads(codec.decode(codec.encode(country(Vat=7.5, Rank=0))).value)["Payload"]
    assert (back["Vat"], back["Rank"]) == ("7.50", 0)
    with pytest.raises(TargetLimit, match="no null for Rank"):
        codec.encode(country(Rank=None))


@servers
def test_avro_with_a_plain_long_a_fixed_id_and_the_record_s_own_subject(codec_for):
    name, fixed = f"talent.C{uuid4().hex}", {"type": "fixed", "name": "Guid", "size": 16}
    schema = record(name, id=fixed, at="long", name="string", two="string", three=["null", "string"])
    more = f"""format.subjects = "RecordNameStrategy"
        format.records.country = "{name}"
        [messages.incoming.country]
        headers.id = "<MessageId>"
        value = '''{{"id": "<Id>", "at": "<CreatedAt:unix-ms>", "name": "<Name>", "two": "<Alpha2>",
                    "three": {{"string": "<Alpha3>"}}}}'''"""
    codec = codec_for("avro", schema, more, subject=name)
    sent = codec.encode(country(Id=NORWAY, Alpha3="NOR"))
    assert schemaless_reader(BytesIO(sent.value[5:]), schema) == {
        "id": UUID(NORWAY).bytes,
        "at": 1772359200721,
        "name": "Norge",
        "two": "NO",
        "three": "NOR",
    }
    back = json.loads(codec.decode(sent).value)
    assert (back["CreatedAt"], back["Payload"]["Id"]) == ("2026-03-01T10:00:00.7210000Z", NORWAY)


@servers
@pytest.mark.parametrize(
    ("schema", "words"),
    [
        (event_schema(Alpha2="boolean"), 'Payload.Alpha2 is of type boolean, not "NO"'),
        (event_schema("long"), "CreatedAt is of type long, .* such as :unix-ms"),
        (event_schema(Capital="string"), "Payload.Capital is of type string, not null"),
        (event_schema(), "Country has no field Alpha3"),
    ],
    ids=["type", "time", "lacking", "unknown"],
)
def test_avro_names_the_field_that_failed(codec_for, schema, words):
    with pytest.raises(TargetLimit, match=words):
        codec_for("avro", schema).encode(country(Alpha3="NOR" if "Alpha3" in words else None))


@servers
@pytest.mark.parametrize("name", [5, None, "\ud800", ["x"]], ids=["number", "null", "surrogate", "list"])
def test_what_avro_cannot_carry_or_would_mend_is_broken_on_the_wire_and_in_the_history(codec_for, name):
    schema = event_schema()
    schema["fields"][-1]["type"]["fields"][1]["default"] = "Unnamed"
    wire, message = Wire(codec_for("avro", schema), Namespace()), country(Name=name)
    delivered = wire.encode(message)
    assert (
        delivered.value == wire.sent(message, delivered).value == b"refused by the schema: " + message.value
    )


@servers
def test_a_valid_message_that_the_schema_refuses_is_not_blamed_on_the_sync(codec_for):
    short = {"additionalProperties": {"type": "string", "maxLength": 5}}
    codec = codec_for("json-schema", DRAFT | {"properties": {"Payload": short}})
    assert json.loads(codec.encode(country(Extra="kept")).value[5:])["Payload"]["Extra"] == "kept"
    assert "Extra" not in json.loads(codec.encode(country(Extra=1)).value[5:])["Payload"]
    with pytest.raises(TargetLimit, match=r"cannot carry a country .* Payload\.Name"):
        codec.encode(country(Name="Kingdom of Norway"))


@servers
@pytest.mark.parametrize(("encoding", "schema"), [("avro", event_schema()), ("protobuf", None)])
def test_an_event_that_is_not_framed_is_unreadable(codec_for, encoding, schema):
    codec = codec_for(encoding, schema or PROTO, "" if schema else TEMPLATE)
    known = codec.encode(country(Id="7")).value[:5]
    for value in (b'{"Payload": {}}', known + b"\xff", known + b"\2\x7e", b"\0\x7f\0\0\x09x", b"\0"):
        assert codec.decode(Message(OUT_TOPIC["country"], b"k", value)).value == b"unreadable: " + value


def test_a_registry_that_refuses_us_is_not_blamed_on_the_sync(running, serve):
    url = serve(lambda *_: (401, {"error_code": 40101, "message": "Unauthorized"}))
    codec = Codec(running(f'format = {{encoding = "avro", registry.url = "{url}"}}'))
    with pytest.raises(ProbeError, match="Unauthorized"):
        codec.decode(Message(OUT_TOPIC["country"], b"k", b"\0\0\0\0\1x"))


@servers
def test_no_schema_is_registered_for_a_running_sync(codec_for, registry, tmp_path):
    with pytest.raises(ProbeError, match=r"no subject .* format\.schemas\.country"):
        codec_for("avro").encode(country())
    (tmp_path / "c.avsc").write_text(json.dumps(event_schema()))
    codec = codec_for("avro", more='format.schemas.country = "c.avsc"')
    with pytest.raises(ProbeError, match="never changed"):
        codec.encode(country())
    assert f"{codec.target.topic(SOURCE_TOPIC['country'])}-value" not in registry.get_subjects()


def test_a_started_sync_registers_nothing_in_another_s_registry_without_consent(serve, tmp_path):
    paths = []

    def respond(method, path, *_):
        paths.append(path)
        return (200, {"id": 7}) if "/versions" in path else (404, {"error_code": 40401, "message": "none"})

    (tmp_path / "c.avsc").write_text(json.dumps(event_schema()))
    format = f'format = {{encoding = "avro", schemas.country = "c.avsc", registry.url = "{serve(respond)}"}}'

    def encode(consent):
        (file := tmp_path / "t.toml").write_text(
            f'version = 1\n{consent}\nstart.command = ["sync"]\n{format}'
        )
        return Codec(load_target(file).at(Site("", ""))).encode(country())

    with pytest.raises(ProbeError, match="allow_writes"):
        encode("")
    assert not any("/versions" in path for path in paths)
    assert encode("allow_writes = true").value.startswith(b"\0\0\0\0\7")


PROTO = """
syntax = "proto3";
package tried;
import "google/protobuf/timestamp.proto";
import "google/protobuf/wrappers.proto";
message Other { string text = 1; }
message CountryEvent {
  string message_id = 1;
  int64 sent_ms = 2;
  int32 id = 3;
  string name = 4;
  repeated string codes = 5;
  google.protobuf.Int32Value number = 6;
}
message Outer {
  message Snapshot {
    int64 id = 1;
    string name = 2;
    string alpha2 = 3;
    string alpha3 = 4;
    bool is_archived = 5;
    google.protobuf.Timestamp last_event_at = 6;
  }
}
"""
TEMPLATE = """
[messages.incoming.country]
value = '''{"message_id": "<MessageId>", "sentMs": "<CreatedAt:unix-ms>", "id": "<Id:number>", "name": "<Name>",
            "codes": ["<Alpha3>", "<Alpha2>"], "number": "<Numeric:number>"}'''
[messages.outgoing.country]
value = '''{"id": "<Id>", "name": "<Name>", "alpha2": "<Alpha2>", "alpha3": "<Alpha3>",
            "is_archived": "<IsArchived>", "lastEventAt": "<LastEventAt>"}'''
"""
SNAPSHOT = {
    "Id": "7",
    "Name": "Norge",
    "Alpha2": "NO",
    "Alpha3": None,
    "IsArchived": False,
    "LastEventAt": AT,
}


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    """Generated, as a sync would have them."""
    folder = tmp_path_factory.mktemp("proto")
    (folder / "tried.proto").write_text(PROTO)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        return import_module("grpc").protos("tried.proto")


def snapshot(classes):
    at = {"seconds": 1772359200, "nanos": 721331700}
    return classes.Outer.Snapshot(id=7, name="Norge", alpha2="NO", last_event_at=at)


def payload_of(codec, value):
    return json.loads(codec.decode(Message(OUT_TOPIC["country"], b"7", value)).value)["Payload"]


@pytest.fixture
def plain(running, tmp_path):
    def make(template=TEMPLATE, proto=PROTO):
        (tmp_path / "t.proto").write_text(proto)
        files = ", ".join(f'{kind} = "t.proto"' for kind in SOURCE_TOPIC)
        text = f"""format.encoding = "protobuf"
            format.schemas = {{{files}}}
            format.outgoing.schemas = {{{files}, region = "t.proto"}}
            format.outgoing.records.country = "Outer.Snapshot"\n"""
        return Codec(running(text + template))

    return make


def test_plain_protobuf(plain, classes):
    codec = plain()
    sent = codec.encode(country(Id="7", Numeric="036"))
    assert classes.CountryEvent.FromString(sent.value) == classes.CountryEvent(
        message_id="m1", sent_ms=1772359200721, id=7, name="Norge", codes=["", "NO"], number={"value": 36}
    )
    back = json.loads(codec.decode(sent).value)["Payload"]
    assert back == {"Id": "7", "Name": "Norge", "Alpha3": None, "Alpha2": "NO", "Numeric": "036"}
    assert payload_of(codec, snapshot(classes).SerializeToString()) == SNAPSHOT | {"Numeric": None}
    # Left out, the time would be read as 1970.
    assert codec.encode(country({"CreatedAt": None}, Id="7")).value.startswith(b"refused")


def test_mistakes_around_a_proto_file_are_named(plain, running):
    with pytest.raises(TargetLimit, match='no field named "title"'):
        plain(TEMPLATE.replace('"name"', '"title"')).encode(country(Id="7"))
    with pytest.raises(ProbeError, match=r"t\.proto:6:.*Expected"):
        plain(proto=PROTO.replace("text = 1;", "text = ;")).encode(country(Id="7"))
    with pytest.raises(ProbeError, match=r"format\.records\.country must name one of .*tried\.Other"):
        plain(proto=PROTO.replace("CountryEvent", "Changed")).encode(country(Id="7"))
    with pytest.raises(InputError, match=r"format\.schemas\.country: missing"):
        running('format.encoding = "protobuf"')


@servers
@pytest.mark.parametrize("as_text", [True, False], ids=["as-java-registers", "as-others-register"])
def test_framed_protobuf_with_the_registry_s_schema(codec_for, registry, classes, as_text):
    schema = PROTO if as_text else b64encode(classes.DESCRIPTOR.serialized_pb).decode()
    codec = codec_for("protobuf", schema, TEMPLATE)
    sent = codec.encode(country(Id="7"))
    context = SerializationContext(sent.topic, MessageField.VALUE)
    assert sent.value[5:7] == b"\2\2"  # the second message of its file
    assert ProtobufDeserializer(classes.CountryEvent, BY_TOPIC)(sent.value, context).name == "Norge"
    assert json.loads(codec.decode(replace(sent, key=None)).value)["Payload"]["Id"] == "7"
    write = ProtobufSerializer(classes.Outer.Snapshot, registry, BY_TOPIC)
    published = write(snapshot(classes), SerializationContext(f"out-{uuid4()}", MessageField.VALUE))
    assert payload_of(codec, published) == SNAPSHOT | {"Numeric": None}


@pytest.mark.parametrize(
    ("file", "field"),
    [
        ("confluent/meta.proto", 'string text = 1 [(confluent.field_meta) = {doc: "Any"}];'),
        ("confluent/type/decimal.proto", "confluent.type.Decimal text = 1;"),
        ("google/type/money.proto", "google.type.Money text = 1;"),
    ],
)
def test_a_schema_may_import_what_a_registry_has_built_in(plain, file, field):
    proto = PROTO.replace("message Other { string text = 1; }", f'import "{file}"; message O {{ {field} }}')
    codec = plain(proto=proto)
    assert json.loads(codec.decode(codec.encode(country(Id="7"))).value)["Payload"]["Name"] == "Norge"


GUID = UUID(NORWAY)
IDS = {"guid": b"\1" + GUID.bytes, "number": b"\0\0\0\0\5"}


@pytest.fixture
def with_one_schema(running, serve):
    """Against a registry that knows GUIDs, as Confluent's does from version 8."""

    def make(encoding, text, more=""):
        found = {"schema": text, "schemaType": encoding.upper().removesuffix("-SCHEMA")}
        found |= {"id": 5, "guid": NORWAY, "subject": "any", "version": 1}
        paths = (f"/schemas/guids/{GUID}", "/schemas/ids/5", "/subjects/")
        missing = 404, {"error_code": 40403, "message": "Schema not found"}
        url = serve(lambda _, path, *__: (200, found) if path.startswith(paths) else missing)
        return Codec(running(f'format = {{encoding = "{encoding}", registry.url = "{url}"}}\n{more}'))

    return make


@pytest.mark.parametrize("id", IDS.values(), ids=IDS)
@pytest.mark.parametrize("encoding", ["avro", "json-schema", "protobuf"])
def test_a_schema_s_id_may_be_in_a_header(with_one_schema, encoding, id):
    avro = event_schema()
    avro["fields"].insert(0, {"name": "Trace", "type": ["null", "string"]})  # so the value begins with a zero
    with_meta = PROTO.replace("message Other", 'import "confluent/meta.proto"; message Other')
    text = {"avro": json.dumps(avro), "json-schema": json.dumps(DRAFT), "protobuf": with_meta}[encoding]
    codec = with_one_schema(encoding, text, TEMPLATE * (encoding == "protobuf"))
    sent = codec.encode(country(Id="7"))
    start = 7 if encoding == "protobuf" else 5  # its frame goes on with the message's place in the file
    header = "__value_schema_id", id + sent.value[5:start]
    read = codec.decode(replace(sent, value=sent.value[start:], headers=(header,)))
    assert json.loads(read.value)["Payload"]["Name"] == "Norge"
    # Sent again it has a frame, and a reader that found the header too would take that for the value.
    assert codec.encode(read).headers == ()


def test_a_registry_that_is_asked_for_a_header_s_schema_and_refuses_is_not_blamed_on_the_sync(running, serve):
    url = serve(lambda *_: (401, {"error_code": 40101, "message": "Unauthorized"}))
    codec = Codec(running(f'format = {{encoding = "avro", registry.url = "{url}"}}'))
    with pytest.raises(ProbeError, match="Unauthorized"):
        codec.decode(Message(OUT_TOPIC["country"], b"k", b"x", (("__value_schema_id", IDS["guid"]),)))
