"""The quick reader of plain cities gives what the checker's parser gives."""

import json

from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import astuple, replace

from acceptance.audit.facts import FactReader
from acceptance.audit.plain import plain_message
from simulator.core.handbooks import DEFAULT_HANDBOOKS, OUT_TOPIC, SOURCE_TOPIC
from simulator.core.messages import Message
from simulator.talent import DENSE, Traffic

READER = FactReader("city", DEFAULT_HANDBOOKS, [])
UUID = "3F2B8C1E-7A4D-4E0B-9C55-1D2E3F4A5B6C"
ODD = [
    "",
    " ",
    " a",
    "a\u00a0",
    "a  b",
    "a\0",
    "\ud800",
    "é" * 200,
    "é" * 201,
    "0-0",
    "{0}",
    UUID,
    None,
    7,
    True,
    [],
]
ODD += [
    "0001-01-01T00:00:00Z",
    "2026-03-01 10:00:00Z",
    "2026-03-01T10:00:00",
    "2026-03-01T10:00:00+03",
    "2026-02-30T10:00:00Z",
]
TIME = "2026-03-01T10:00:00.1234567+03:00"


def changed(body, changes):
    for path, value in changes.items():
        node, (*parents, name) = body, path.split(".")
        for parent in parents:
            node = node[parent] if isinstance(node.get(parent), dict) else {}
        node[name] = value
    return json.dumps(body).encode()


def same(quick, slow):
    return (quick[0], astuple(quick[1])) == (slow[0], astuple(slow[1]))


NAMES = (
    "Id",
    "Name",
    "CountryId",
    "Region",
    "Region.Id",
    "Region.Name",
    "RegionId",
    "TimeZone",
    "LastEventAt",
    "IsArchived",
)
PATHS = ["MessageId", "CreatedAt", "ContractVersion", "Unknown", *(f"Payload.{name}" for name in NAMES)]


@settings(derandomize=True, max_examples=400, deadline=None, database=None)
@given(st.dictionaries(st.sampled_from(PATHS), st.sampled_from(ODD), max_size=2))
def test_with_any_field_odd(changes):
    city = {"Id": "c", "Name": "Old Town", "CountryId": "k", "TimeZone": "Asia/Oral"}
    body = {"MessageId": "m", "CreatedAt": TIME, "Payload": city | {"Region": {"Id": "r", "Name": "West"}}}
    key = str(changes.get("Payload.Id", "c")).encode(errors="replace")
    message = Message(SOURCE_TOPIC["city"], key, changed(body, changes), (), 0, 0, 1)
    assert same(READER.sent(message), READER.parsed(message))
    body = {"MessageId": "e", "Payload": city | {"RegionId": "r", "IsArchived": False, "LastEventAt": TIME}}
    event = Message(OUT_TOPIC["city"], key, changed(body, changes), (), 0, 0, 1)
    assert same(READER.published(event), READER.parsed_event(event))


def test_with_hostile_traffic_and_it_reads_clean_traffic_itself():
    def cities(profile):
        steps = Traffic(0, profile, size=DENSE).take(1000)
        return [replace(it, timestamp=1) for it in steps if getattr(it, "topic", "") == SOURCE_TOPIC["city"]]

    assert all(same(READER.sent(message), READER.parsed(message)) for message in cities("hostile"))
    assert all(plain_message(message.key, message.value) for message in cities("clean"))
