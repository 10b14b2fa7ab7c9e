"""Dead letters as libraries and teams write them, brought to the default layout."""

import json
import struct
from base64 import b64encode

import pytest
from msgspec.structs import replace

from simulator.core.handbooks import DEAD_LETTER_TOPIC, ISO_CONFLICT, SOURCE_TOPIC
from simulator.core.messages import Message
from simulator.core.ticks import ORIGIN_TICKS
from simulator.talent import event
from simulator.target import Codec, Namespace, Wire

COUNTRIES = SOURCE_TOPIC["country"]
SPRING = "dead_letters.layout = 'spring'\nmessages = { ids = 'integer', incoming.key = '<Id:int64>' }"


@pytest.fixture
def wire(running):
    def make(text):
        target = running(text)
        return Wire(Codec(target), Namespace(target.contract))

    return make


def deliver(wire, offset=7, message_id="m1", headers=()):
    message = event("country", {"Id": "no", "Name": "Norge", "Alpha2": "NO"}, message_id, ORIGIN_TICKS)
    message = replace(message, headers=headers)
    delivered = replace(wire.encode(message), partition=1, offset=offset)
    return wire.sent(message, delivered), delivered


def spring(prefix="kafka_dlt-", topic=COUNTRIES, offset=7):
    return (
        (f"{prefix}original-topic", topic.encode()),
        (f"{prefix}original-partition", struct.pack(">i", 1)),
        (f"{prefix}original-offset", struct.pack(">q", offset)),
        (f"{prefix}exception-message", f"Listener failed; {ISO_CONFLICT}: NO is taken".encode()),
        (f"{prefix}exception-stacktrace", b"at ..."),
    )


def reason(letter):
    return [letter.header(name) for name in ("ErrorCode", "SourceTopic", "SourcePartition", "SourceOffset")]


@pytest.mark.parametrize(
    "headers",
    [spring(), spring("kafka_"), spring() + spring(topic=f"{COUNTRIES}-retry-0", offset=0)],
    ids=["plain", "retry-topics", "two-hops"],
)
def test_spring(wire, headers):
    wire = wire(SPRING)
    recorded, delivered = deliver(wire)
    written_again = json.dumps(json.loads(delivered.value) | {"Trace": None}, indent=1).encode()
    attempts = ("retry_topic-attempts", struct.pack(">i", 4))
    letter = wire.decode(Message(f"{COUNTRIES}-dlt", delivered.key, written_again, (*headers, attempts)))
    assert (letter.topic, letter.key, letter.value) == (DEAD_LETTER_TOPIC, b"no", recorded.value)
    assert (reason(letter), letter.header("Attempts")) == ([ISO_CONFLICT, COUNTRIES, "1", "7"], "4")
    assert len(letter.headers) == 6


def test_a_replayed_letter_s_old_reason_does_not_pile_up(wire):
    wire = wire(SPRING)
    _, delivered = deliver(wire, 9, headers=(("SourceOffset", b"7"), ("ErrorCode", b"old")))
    letter = wire.decode(
        replace(delivered, topic=f"{COUNTRIES}-dlt", headers=delivered.headers + spring(offset=9))
    )
    assert (reason(letter), len(letter.headers)) == ([ISO_CONFLICT, COUNTRIES, "1", "9"], 5)


def test_connect_with_a_code_of_the_sync_s_own_inside_other_text(wire):
    wire = wire(
        "dead_letters = { layout = 'connect', codes = { iso_conflict = 'TAKEN', invalid_event = 'BAD' } }"
    )
    _, delivered = deliver(wire)
    parts = {
        "topic": COUNTRIES,
        "partition": "1",
        "offset": "7",
        "exception.message": "BADGE failed (TAKEN): BAD",
    }
    headers = tuple((f"__connect.errors.{name}", text.encode()) for name, text in parts.items())
    letter = wire.decode(replace(delivered, topic=DEAD_LETTER_TOPIC, headers=headers))
    assert reason(letter) == [ISO_CONFLICT, COUNTRIES, "1", "7"]


@pytest.mark.parametrize("offset", [None, b"", b"seven", struct.pack(">q", 7)])
def test_an_offset_that_is_absent_or_unreadable_is_none_and_is_not_made_up(wire, offset):
    wire = wire("dead_letters.fields.SourceOffset = 'at'\nmessages.ids = 'uuid'")
    deliver(wire, 6, "m0")
    recorded, delivered = deliver(wire)
    deliver(wire, 8, "m2")
    headers = (
        ("ErrorCode", b"X"),
        ("SourceTopic", COUNTRIES.encode()),
        ("SourcePartition", b"1"),
        ("at", offset),
    )
    letter = wire.decode(replace(delivered, topic=DEAD_LETTER_TOPIC, headers=headers))
    assert (reason(letter), letter.key, letter.value) == (["X", COUNTRIES, "1", None], b"no", recorded.value)


def test_the_same_holds_in_the_default_layout(wire):
    letter = Message(DEAD_LETTER_TOPIC, b"no", b"{}", (("SourceOffset", struct.pack(">q", 7)),))
    assert wire("").decode(letter).headers == ()


def test_by_example_with_a_topic_for_each_source(wire):
    wire = wire("""
        topics.dead_letters = { country = "bad-countries", city = "bad-places", currency = "bad", language = "bad" }
        [messages.dead_letters]
        headers.at = "<SourcePartition>@<SourceOffset>"
        value = '{"error": {"text": "<ErrorCode>"}, "original": "<Value:base64>"}'
    """)
    assert wire.codec.target.letter_topics == ["bad-countries", "bad-places", "bad"]
    recorded, delivered = deliver(wire)
    wrapper = {"error": {"text": f"{ISO_CONFLICT}: NO"}, "original": b64encode(delivered.value).decode()}
    letter = wire.decode(Message("bad-countries", b"no", json.dumps(wrapper).encode(), (("at", b"1@7"),)))
    assert (reason(letter), letter.value) == ([ISO_CONFLICT, COUNTRIES, "1", "7"], recorded.value)
    assert wire.codec.dead_letters.lacks == {"ErrorMessage", "SourceTopic", "Attempts", "Key"}


def test_a_row_is_matched_by_what_it_has_and_never_by_a_guess(wire):
    wire = wire("sql = { url = 'postgresql://', dead_letters = 'SELECT' }")
    (first, _), _ = deliver(wire), deliver(wire, 8, "m2")

    def letter(**row):
        return wire.own_letter(wire.codec.dead_letters.from_row(row | {"ErrorCode": "X"}, 0), wrapped=True)

    assert (letter(MessageId="m1").key, letter(MessageId="m1").value) == (b"no", first.value)
    assert letter(Value=first.value).key == b"no"
    assert letter(SourceTopic="countries", SourcePartition="1", SourceOffset="7").value == first.value
    assert (letter(Id="no").value, letter(Id="no").header("ValueOmitted")) == (None, "true")
    assert wire.codec.target.letter_topics == []
    keyless = replace(event("country", {"Id": "se"}, "m3", ORIGIN_TICKS), key=None, partition=0, offset=1)
    wire.sent(keyless, keyless)
    for found in letter(Id="se"), letter(Id="", Value=keyless.value):
        assert (found.key, found.value) == (None, keyless.value)
