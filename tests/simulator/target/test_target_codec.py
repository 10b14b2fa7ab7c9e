import json
from base64 import b64encode

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from acceptance.example import TARGET_FILE
from simulator.core.handbooks import DEAD_LETTER_TOPIC, ISO_CONFLICT, OUT_TOPIC, SOURCE_TOPIC
from simulator.core.messages import Message
from simulator.target import Codec, Namespace, RunNamespace, Site, Wire, load_target

AT = "2026-03-01T10:00:00.7213317Z"
COUNTRIES = SOURCE_TOPIC["country"]
CAMEL = 'format = {casing = "camelCase", fields.Name = "title"}\n'
HEADERS = 'format = {casing = "snake_case", envelope = "headers"}\n'


def country(envelope=(), **fields):
    payload = {"Id": "no", "Name": "Norge", "Alpha2": "NO"} | fields
    document = {"MessageId": "m1", "CreatedAt": AT, "ContractVersion": 2, "Payload": payload} | dict(envelope)
    return Message(COUNTRIES, b"no", json.dumps(document).encode())


def payload_of(message):
    return json.loads(message.value)["Payload"]


def test_the_default_format_is_left_alone(running):
    codec = Codec(running())
    sent, event = country(), Message(OUT_TOPIC["city"], b"k", b"{ garbage")
    assert codec.encode(sent) is sent
    assert codec.decode(event) is event


def test_fields_are_renamed_at_every_depth_and_back(running):
    codec = Codec(running(CAMEL + 'topics.incoming.city = "towns"'))
    document = {
        "MessageId": "m",
        "Payload": {"Id": 1, "Name": "Осло", "Region": {"Id": "r", "Name": "V"}, "X": 1},
    }
    sent = codec.encode(Message(SOURCE_TOPIC["city"], b"1", json.dumps(document).encode()))
    assert sent.topic == "towns"
    assert json.loads(sent.value) == {
        "messageId": "m",
        "payload": {"id": 1, "title": "Осло", "region": {"id": "r", "title": "V"}, "X": 1},
    }
    assert json.loads(codec.decode(sent).value) == document


def test_the_envelope_moves_to_headers_and_back(running):
    codec = Codec(running(HEADERS))
    sent = codec.encode(replace(country(), headers=(("trace", b"1"),)))
    assert json.loads(sent.value) == {"id": "no", "name": "Norge", "alpha2": "NO"}
    assert dict(sent.headers) == {
        "trace": b"1",
        "message_id": b"m1",
        "created_at": AT.encode(),
        "contract_version": b"2",
    }
    back = codec.decode(sent)
    assert (json.loads(back.value), back.headers) == (json.loads(country().value), (("trace", b"1"),))


@pytest.mark.parametrize(
    "value", [None, b"", b"{not json", b"[1]", b"\xff\xfe", b"[" * 100_000, b'{"Payload": NaN}']
)
@pytest.mark.parametrize("layout", [CAMEL, HEADERS], ids=["body", "headers"])
def test_what_is_not_an_object_is_sent_as_it_is(running, layout, value):
    message = Message(COUNTRIES, b"no", value)
    assert Codec(running(layout)).encode(message) == message


def test_renaming_mends_nothing(running):
    document = {
        "MessageId": True,
        "CreatedAt": 5,
        "ContractVersion": "2",
        "Payload": {"name": "x", "Id": "\ud800"},
    }
    sent = Codec(running(HEADERS)).encode(Message(COUNTRIES, None, json.dumps(document).encode()))
    assert sent.headers == ()
    assert json.loads(sent.value) == {"name (unmapped)": "x", "id": "\ud800"}


def test_a_missing_or_misspelled_flag_stays_missing(running):
    value = json.dumps({"payload": {"id": "no", "IsArchived": False}}).encode()
    event = Codec(running(CAMEL)).decode(Message(OUT_TOPIC["country"], b"wrong", value))
    assert "IsArchived" not in payload_of(event)
    assert event.key == b"wrong"


def test_each_direction_can_have_its_own_format(running):
    codec = Codec(running('format = {outgoing.casing = "camelCase", event_types.city = "CityChanged"}'))
    sent = country()
    assert codec.encode(sent) is sent
    event = codec.decode(Message(OUT_TOPIC["city"], b"k", b'{"eventType": "CityChanged"}'))
    assert json.loads(event.value) == {"EventType": "city-upserted"}


JUNK = st.recursive(
    st.none() | st.booleans() | st.integers() | st.sampled_from(["no", "", "NO", "\0"]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(
            st.sampled_from(["Payload", "payload", "Id", "id", "Region", "alpha2", "Value"]), inner
        )
    ),
    max_leaves=6,
)


@pytest.mark.parametrize(
    "layout", [CAMEL, HEADERS + 'dead_letters.layout = "json-base64"'], ids=["body", "headers"]
)
def test_garbage_never_raises_in_either_direction(running, layout):
    wire = Wire(Codec(running(layout)), RunNamespace(set()))
    key = wire.encode(country()).key

    @settings(max_examples=120, derandomize=True, deadline=None, database=None)
    @given(JUNK.map(lambda junk: json.dumps(junk).encode()) | st.binary(max_size=9))
    def check(value):
        assert wire.encode(Message(SOURCE_TOPIC["city"], b"no", value)).key == key
        for topic in (OUT_TOPIC["country"], DEAD_LETTER_TOPIC):
            back = wire.decode(Message(topic, key, value))
            assert topic == DEAD_LETTER_TOPIC or back.key == b"no"

    check()


def deliver(wire, message, offset=7):
    delivered = replace(wire.encode(message), partition=1, offset=offset)
    return wire.sent(message, delivered), delivered


def example_letter(delivered, offset=7, **changes):
    reason = {
        "x-reason": "code-taken",
        "x-topic": delivered.topic,
        "x-partition": "1",
        "x-offset": str(offset),
    }
    headers = delivered.headers + tuple((name, text.encode()) for name, text in reason.items())
    return replace(Message("p.pin.handbook.rejects", delivered.key, delivered.value, headers), **changes)


@pytest.fixture
def example_wire():
    return Wire(Codec(load_target(TARGET_FILE).at(Site("b", "d", "p."))), RunNamespace(set()))


def test_a_dead_letter_maps_back_to_the_original(example_wire):
    recorded, delivered = deliver(example_wire, country())
    letter = example_wire.decode(example_letter(delivered))
    assert (letter.topic, letter.key, letter.value) == (DEAD_LETTER_TOPIC, b"no", recorded.value)
    assert dict(letter.headers) == {
        "ErrorCode": ISO_CONFLICT.encode(),
        "SourceTopic": COUNTRIES.encode(),
        "SourcePartition": b"1",
        "SourceOffset": b"7",
    }


def test_a_dead_letter_that_lost_a_part_is_not_mended(example_wire):
    recorded, delivered = deliver(example_wire, country())
    assert example_wire.decode(example_letter(delivered, value=b"{}")).value == b"{}"
    assert example_wire.decode(example_letter(delivered, key=None)).key is None
    assert example_wire.decode(example_letter(replace(delivered, headers=()))).value != recorded.value


def test_the_same_garbage_from_someone_else_is_ignored(example_wire):
    _, delivered = deliver(example_wire, Message(COUNTRIES, None, b"junk"))
    assert example_wire.decode(example_letter(delivered)).value == b"junk"
    assert example_wire.decode(example_letter(delivered, offset=3)) is None


@pytest.mark.parametrize(
    ("layout", "wrap"),
    [("json", json.loads), ("json", bytes.decode), ("json-base64", lambda v: b64encode(v).decode())],
)
def test_a_wrapped_dead_letter_without_a_position(running, layout, wrap):
    target = running(f"""{CAMEL}
        [dead_letters]
        layout = "{layout}"
        [dead_letters.fields]
        ErrorCode = "error.code"
        Value = "original"
        SourceTopic = ""
        SourcePartition = ""
        SourceOffset = ""
    """)
    wire = Wire(Codec(target), Namespace())
    recorded, delivered = deliver(wire, country())
    body = json.dumps({"error": {"code": ISO_CONFLICT}, "original": wrap(delivered.value)}).encode()
    letter = wire.decode(Message(DEAD_LETTER_TOPIC, b"no", body))
    assert (letter.value, letter.header("ErrorCode"), letter.header("SourceOffset")) == (
        recorded.value,
        ISO_CONFLICT,
        None,
    )
