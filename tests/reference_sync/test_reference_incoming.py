import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reference_sync.contract import SOURCE_TOPIC, time_text
from reference_sync.incoming import Reader
from tests.talent_messages import country, message, raw

read = Reader().read
PERU = {"Id": "pe", "Name": "Peru", "Alpha2": "PE"}


@pytest.mark.parametrize(
    ("kind", "sent", "stored"),
    [
        (
            "country",
            {"Alpha2": " no ", "Alpha3": "", "Numeric": 8},
            {"Alpha2": "NO", "Alpha3": None, "Numeric": "008"},
        ),
        ("currency", {"Code": "aud", "Numeric": "36"}, {"Code": "AUD", "Numeric": "036", "Symbol": None}),
        ("language", {"Alpha3": "NAN", "Extra": 1}, {"Alpha2": None, "Alpha3": "nan"}),
        ("city", {"CountryId": 47}, {"CountryId": "47", "RegionId": None, "TimeZone": None}),
    ],
)
def test_fields_are_normalised(kind, sent, stored):
    event = read(message(kind, {"Id": 7, "Name": " Name\t"} | sent)).event
    assert (event.id, event.fields) == ("7", {"Name": "Name"} | stored)


@pytest.mark.parametrize(
    "spelling",
    [
        "2026-03-01T10:00:00.7213317Z",
        "2026-03-01T13:00:00.7213317+03:00",
        "2026-03-01T10:00:00.721331799",
        " 2026-03-01T10:00:00.7213317\n",
    ],
)
def test_time_is_kept_to_a_tick_in_utc(spelling):
    assert time_text(read(country("pe", "PE", CreatedAt=spelling)).event.at) == "2026-03-01T10:00:00.7213317Z"


@pytest.mark.parametrize("message_id", ["-", "{}", " 0", "00-01"])
def test_a_message_id_is_unset_only_if_it_is_zeros_dashes_and_braces(message_id):
    assert read(country("pe", "PE", MessageId=message_id)).event.message_id == message_id


def test_a_long_name_is_cut_with_a_warning():
    reading = read(country("pe", "PE", name="я" * 201))
    assert reading.event.fields["Name"] == "я" * 200
    assert "cut" in reading.warnings[0]


@pytest.mark.parametrize(
    ("field", "sent"),
    [
        ("value", raw("country", None)),
        ("value", raw("country", b"{oops")),
        ("value", raw("country", b"\xff\xfe")),
        ("value", raw("country", b"[" * 100_000)),
        ("value", raw("country", b"[]")),
        ("MessageId", country("pe", "PE", MessageId="")),
        ("MessageId", country("pe", "PE", MessageId="00000000-0000-0000-0000-000000000000")),
        ("MessageId", country("pe", "PE", MessageId="{00000000-0000-0000-0000-000000000000}")),
        ("MessageId", country("pe", "PE", MessageId="0-")),
        ("MessageId", country("pe", "PE", MessageId=0)),
        ("CreatedAt", country("pe", "PE", CreatedAt="0001-01-01T00:00:00")),
        ("CreatedAt", country("pe", "PE", CreatedAt="01.03.2026")),
        ("Payload", country("pe", "PE", Payload=None)),
        ("Id", country("x" * 257, "PE")),
        ("Name", country("pe", "PE", name="Pe\0ru")),
        ("Name", country("pe", "PE", name="Pe\ud800ru")),
        ("Alpha2", country("pe", "ПЕ")),
        ("Alpha2", country("pe", False)),
        ("Numeric", message("country", PERU | {"Numeric": 1000})),
        ("Alpha2, Alpha3", message("language", {"Id": "x", "Name": "X"})),
        ("Region.Name", message("city", {"Id": "x", "Name": "X", "CountryId": "pe", "Region": {"Id": "r"}})),
        ("key", raw("country", country("pe", "PE").value, b"cl")),
    ],
)
def test_an_invalid_message_names_its_field(field, sent):
    reading = read(sent)
    assert reading.event is None
    assert reading.problem.startswith(f"{field}: ")


_ANY_TEXT = st.text(st.characters(), max_size=4)
_ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | _ANY_TEXT,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["Id", "Name"]), inner),
    max_leaves=3,
)
_FIELDS = st.sampled_from(
    ["Id", "Name", "Alpha2", "Alpha3", "Numeric", "Code", "Symbol", "Region", "TimeZone"]
)


@settings(derandomize=True, database=None, deadline=None, max_examples=200)
@given(
    st.sampled_from(list(SOURCE_TOPIC)),
    st.dictionaries(_FIELDS, _ANY_JSON, max_size=2),
    st.binary(max_size=2),
)
def test_whatever_is_read_can_be_stored(kind, damage, key):
    body = json.loads(country("pe", "PE").value)
    body["Payload"] |= {"Code": "PEN", "CountryId": "pe"} | damage
    reading = read(raw(kind, json.dumps(body).encode(), key))
    assert bool(reading.event) != bool(reading.problem)
    for text in (reading.id, reading.problem, *(reading.event.fields.values() if reading.event else ())):
        assert b"\0" not in (text or "").encode()
