"""The checker and the reference read Talent's messages with parsers that share no code, and must agree."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from acceptance.checker.inputs import read_event
from acceptance.engine.running import Subject, open_worlds, run_and_judge
from reference_sync.incoming import Reader
from reference_sync.model import Raw
from scenarios.script import Script
from simulator.core.handbooks import FIELDS, HANDBOOKS, SOURCE_TOPIC
from simulator.core.messages import Message

ABSENT = object()
GOOD = {"name": "Oslo", "text": "kr", "id": "norway", "digits": "578", "region": {"Id": "r", "Name": "Viken"}}
ODD = st.one_of(
    st.sampled_from([ABSENT, None, True, False, 0, 8, -1, 1000, 10**30, 2.0, 1.5, [], ["a"], {}, {"Id": 1}]),
    st.sampled_from(["", " ", "-", "0", "{}", "08", "٣", "ß", "ǆa", "no", "NOR", "a\0", "\ud83d", "\x1f"]),
    st.text("0-{} ", max_size=5),
    st.text("aZ9 \t\n\xa0\u2028İ", max_size=4),
    st.builds(
        lambda size, end: "x" * size + end,
        st.sampled_from([198, 199, 200, 255, 256]),
        st.text("y \0", max_size=3),
    ),
    st.text(max_size=3),
)
TIMES = st.tuples(
    st.sampled_from(["", "", " ", "\n"]),
    st.sampled_from(["2026-03-01", "20260301", "0001-01-01", "0002-01-01", "9999-12-31", "2026-02-30"]),
    st.sampled_from(["T10:00:00", " 10:00:00", "t23:59:60", "T10:00", "T10", "T100000", "T00:00:00", ""]),
    st.sampled_from(["", "", ".1", ",5", ".123456789", ".1234567891", "."]),
    st.sampled_from(["Z", "Z", "z", "", "+03:00", "-0330", "+03", " Z", "+01:00[Europe/Oslo]"]),
    st.sampled_from(["", "", " ", "\t"]),
).map("".join)


def a_good_body(kind):
    payload = {"Id": "7"} | {
        field.name: GOOD.get(field.shape, "nor"[: field.length]) for field in HANDBOOKS[kind]
    }
    body = {"MessageId": "m", "CreatedAt": "2026-03-01T10:00:00Z", "ContractVersion": 2, "Payload": payload}
    return json.loads(json.dumps(body))


@st.composite
def messages(draw):
    """A valid message with a few of its parts, or its bytes, made odd."""
    kind = draw(st.sampled_from(list(SOURCE_TOPIC)))
    body = a_good_body(kind)
    nodes = [body, body["Payload"], body["Payload"].get("Region", {})]
    places = [(node, name) for node in nodes for name in (*node, "Unknown")]
    for node, name in draw(st.lists(st.sampled_from(places), min_size=1, max_size=2)):
        node[name] = draw(TIMES | ODD if name == "CreatedAt" else ODD)
        if node[name] is ABSENT:
            del node[name]
    value = json.dumps(body).encode()
    others = [
        None,
        value[:-1],
        b"\xef\xbb\xbf" + value,
        value.replace(b"2,", b"NaN,"),
        value.replace(b"m", b"\xff"),
    ]
    value = draw(st.sampled_from([value] * 40 + others))
    return kind, Message(SOURCE_TOPIC[kind], draw(st.sampled_from([b"7", None] * 5 + [b"", b"\xff"])), value)


def assert_same_reading(kind, message):
    ours, theirs = read_event(kind, message), Reader().read(Raw(kind, key=message.key, value=message.value))
    assert bool(ours.problem) == bool(theirs.problem), (ours.problem, theirs.problem)
    if theirs.message_id:  # R2 skips a repeat even if the rest is invalid
        assert ours.message_id == theirs.message_id
    if event := theirs.event:
        assert (ours.id, ours.ticks) == (event.id, event.at)
        assert dict(zip(FIELDS[kind], ours.values, strict=True)) == event.fields
        assert (ours.region and ours.region.values[0]) == event.region_name
        assert (ours.contract != 2) == theirs.other_contract
    return ours


@settings(max_examples=1000, derandomize=True, deadline=None, database=None)
@given(messages())
def test_both_parsers_read_any_message_alike(drawn):
    assert_same_reading(*drawn)


@pytest.mark.parametrize(
    ("field", "value", "valid"),
    [
        ("MessageId", "{00000000-0000-0000-0000-000000000000}", False),
        ("MessageId", "0-", False),
        ("MessageId", 0, False),
        ("MessageId", "-", True),
        ("MessageId", "{}", True),
        ("CreatedAt", " 2026-03-01T10:00:00Z\n", True),
        ("CreatedAt", "2026-03-01T10:00:00 ", True),
        ("CreatedAt", " ", False),
    ],
)
def test_odd_envelopes_are_read_as_r3_says_and_the_reference_passes(field, value, valid):
    body = a_good_body("country") | {field: value}
    message = Message(SOURCE_TOPIC["country"], b"7", json.dumps(body).encode())
    assert (not assert_same_reading("country", message).problem) == valid
    with open_worlds(Subject("virtual")) as worlds:
        assert run_and_judge(worlds, Script("odd", (message,))).judgement.verdict == "pass"
