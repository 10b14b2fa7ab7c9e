import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from scenarios import library
from scenarios.loading import load_scenario, parse_scenario
from scenarios.script import Burst, ReplayDeadLetters, Script, Subscription, Wait
from scenarios.writing import dump_scenario
from simulator.core.actions import Action, Fault
from simulator.core.expectations import ExpectNoTalentReaders
from simulator.core.handbooks import CONTACTS_TOPIC, ISO_CONFLICT, PARTITIONS, SOURCE_TOPIC
from simulator.core.messages import Message, partition_for
from simulator.talent import DENSE, Traffic
from tests.bundled import NAMES


def meaning(step):
    """All that a sync can tell: neither JSON's spacing and order, nor who chose the partition."""
    if isinstance(step, Burst):
        return [meaning(part) for part in step.steps]
    if not isinstance(step, Message):
        return replace(step, line=None) if hasattr(step, "line") else step
    try:
        pairs = json.loads(
            step.value.decode(), object_pairs_hook=lambda pairs: {"": sorted(pairs, key=lambda pair: pair[0])}
        )
        value = repr(pairs)
    except (AttributeError, ValueError):
        value = step.value
    by_key = step.partition == -1 and step.key is not None
    partition = partition_for(step.key, PARTITIONS) if by_key else step.partition
    return step.topic, step.key, value, step.headers, partition, step.timestamp


def assert_round_trip(script):
    again = parse_scenario(dump_scenario(script), "again.yaml")
    assert replace(again, steps=(), verbatim=()) == replace(script, steps=(), verbatim=())
    assert list(map(meaning, again.steps)) == list(map(meaning, script.steps))


AWKWARD = [
    "",
    " ",
    "null",
    "~",
    "NO",
    "036",
    "5",
    "true",
    "1e3",
    "<<",
    "a: b",
    "#",
    "\x85",
    "\u2028",
    "\ufeff",
    "\0",
]
texts = st.sampled_from(AWKWARD) | st.text(max_size=8)
values = st.recursive(
    texts | st.none() | st.booleans() | st.integers() | st.floats() | st.just("\ud800"),
    lambda parts: st.lists(parts, max_size=2) | st.dictionaries(texts, parts, max_size=2),
    max_leaves=3,
)
mostly_text = st.one_of(texts, texts, texts, values)
times = st.sampled_from(
    [
        "2026-03-01T10:00:05Z",
        "2026-03-01T10:00:05.0Z",
        "2026-03-01T09:00:00.0000001Z",
        "2026-03-01 10:00:05",
        "10s",
    ]
)
payloads = st.fixed_dictionaries(
    {"Id": mostly_text},
    optional={
        **dict.fromkeys(("Name", "Alpha2", "Numeric", "CountryId", "Code"), mostly_text),
        "Region": st.fixed_dictionaries({}, optional={"Id": mostly_text, "Name": mostly_text}) | values,
        "Other": values,
    },
)
envelopes = st.fixed_dictionaries(
    {"Payload": payloads},
    optional={
        "MessageId": mostly_text | st.just("msg-1"),
        "CreatedAt": times | mostly_text,
        "ContractVersion": st.sampled_from([2, 2, 3, None, 2.0, "2", True]),
    },
)
some_bytes = st.none() | texts.map(str.encode) | st.binary(max_size=4)
as_json = envelopes.map(lambda envelope: json.dumps(envelope).encode())
messages = st.builds(
    Message,
    topic=st.sampled_from([*SOURCE_TOPIC.values(), CONTACTS_TOPIC]),
    key=some_bytes,
    value=st.one_of(as_json, as_json, as_json, some_bytes),
    headers=st.lists(st.tuples(texts, some_bytes), max_size=2).map(tuple),
    partition=st.integers(-1, 2),
    offset=st.just(-1),
    timestamp=st.none() | st.integers(0, 2**41),
)


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.lists(messages, max_size=3))
def test_any_messages_come_back(sent):
    assert_round_trip(Script("any", tuple(sent)))


def test_a_key_given_twice_is_kept_raw():
    value = b'{"Payload": {"Id": "a", "Id": "b"}}'
    script = Script("twice", (Message(SOURCE_TOPIC["city"], b"a", value),))
    assert parse_scenario(dump_scenario(script), "s").steps == script.steps


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[pytest.mark.long] * name.startswith(("soak-overlap", "large-")))
        for name in NAMES
        if name not in ("soak", "hung-instance")
    ],
)
def test_the_library_comes_back(name):
    assert_round_trip(load_scenario(library.path(name)))


def test_steps_that_the_library_lacks_come_back():
    steps = (
        Action("overwrite", "city", "null", "036"),
        Fault("freeze", 2, "polled"),
        Wait(0.0000001),
        Wait(0),
        Wait(10 * 365 * 86400),
        Burst(()),
        ReplayDeadLetters("city"),
        ReplayDeadLetters(id="a", code=ISO_CONFLICT),
        Subscription("none", "register"),
        ExpectNoTalentReaders(rule="R8", ruling=True),
    )
    assert_round_trip(Script("null", steps, seed=2**63, instances=3, covers=("AC1",), description="a\nb"))


def test_hostile_traffic_comes_back_mostly_as_events():
    script = Script("hostile", tuple(Traffic(1, "hostile", size=DENSE).take(1000)))
    assert_round_trip(script)
    assert dump_scenario(script).count("- raw:") < 50


def test_a_written_scenario_reads_as_it_was_typed():
    text = (
        "version: 2\nname: typed\nseed: 7\nsteps:\n"
        "- country: {id: norway, name: Norway, alpha2: NO, at: 5s}\n"
        "- fault: {do: crash, after: committed}\n"
        "- expect: {country: norway, outcome: created, rule: R8}\n"
    )
    assert dump_scenario(parse_scenario(text, "s")) == text
