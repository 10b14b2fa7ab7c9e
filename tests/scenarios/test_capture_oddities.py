"""What a clock, an export or a spreadsheet did must never become a dead letter."""

import json

import pytest
from msgspec.structs import replace

from acceptance.incidents.incident import Incident
from simulator.core.errors import InputError
from simulator.core.handbooks import (
    COUNTRY_NOT_FOUND,
    DEAD_LETTER_TOPIC,
    ISO_CONFLICT,
    OUT_TOPIC,
    SOURCE_TOPIC,
)
from simulator.core.messages import Message
from simulator.core.ticks import format_ticks
from tests.scenarios.test_capture_reading import T, akhq, console, kafbat, kcat, redpanda

HOUR = 3_600_000
FRAME = b"\0\0\0\0\n"


def sent(kind, id, second, offset, stamp=None, partition=0, **fields):
    time = T + second * 1000
    body = {"MessageId": f"m-{id}-{second}", "CreatedAt": format_ticks(time * 10_000), "ContractVersion": 2}
    value = json.dumps(body | {"Payload": {"Id": id, "Name": f"N{id}", **fields}}).encode()
    return Message(
        SOURCE_TOPIC[kind], str(id).encode(), value, (), partition, offset, time if stamp is None else stamp
    )


def country(id, second, offset, **more):
    return sent("country", id, second, offset, **{"Alpha2": str(id)[:2].upper()} | more)


def city(id, second, offset, country="pe", **more):
    return sent("city", id, second, offset, CountryId=country, **more)


def rejected(capture):
    decisions = Incident(capture).model.decisions
    return {d.id: d.event.problem or d.code for d in decisions if d.code and d.outcome != "waiting"}


def noted(capture, words):
    return any(words in note for note in capture.notes)


PERU, LIMA = country("pe", 0, 0), city("lima", 5, 0)
ODD_CLOCKS = {
    "zero": ([PERU, city("lima", 5, 0, stamp=0)], "is zero"),
    "zero, and an old CreatedAt": ([PERU, city("lima", -999, 0, stamp=0)], "is zero"),
    "zero, and a late CreatedAt": ([country("pe", 999, 0, stamp=0), LIMA, city("ica", 2000, 1)], "is zero"),
    "seconds": ([PERU, city("lima", 5, 0, stamp=T // 1000 + 5)], "in seconds"),
    "microseconds": ([country("pe", 0, 0, stamp=T * 1000), LIMA], "in microseconds"),
    "nanoseconds": ([country("pe", 0, 0, stamp=T * 10**6), LIMA], "in nanoseconds"),
    "one ahead": ([country("cl", 0, 0, stamp=T + HOUR), country("pe", 1, 1), LIMA], "backwards"),
    "most ahead": (
        [country("pe", 0, 0, stamp=T + HOUR), country("cl", 1, 1, stamp=T + HOUR), country("bo", 2, 2), LIMA],
        "backwards",
    ),
    "one behind": ([PERU, LIMA, city("ica", -3600, 1)], "backwards"),
    "offsets restart": (
        [country("pe", 0, 70), country("bo", 9000, 0), country("cl", 9001, 1), LIMA],
        "restart",
    ),
}


@pytest.mark.parametrize("case", ODD_CLOCKS)
def test_a_clock_that_cannot_be_right_gets_a_note_and_no_dead_letter(read, case):
    messages, note = ODD_CLOCKS[case]
    capture = read(kcat(messages), topic=None)
    assert (rejected(capture), len(capture.messages)) == ({}, len(messages))
    assert noted(capture, note)


def test_seconds_may_have_a_fraction(read):
    line = json.loads(kcat([PERU])) | {"ts": T / 1000 + 0.25}
    assert read(json.dumps(line), topic=None).messages[0].timestamp == T + 250


@pytest.mark.parametrize(("apart", "note"), [(3 * HOUR, True), (0, False)])
def test_a_whole_topic_on_another_clock_gets_a_note(read, apart, note):
    countries = [country(id, at, at, stamp=T + at * 1000 + apart) for at, id in enumerate(("pe", "cl", "bo"))]
    cities = [city(f"c{at}", 5 + at, at) for at in range(3)]
    assert noted(read(kcat(cities + countries), topic=None), "180 min later than cities") == note


def test_a_country_is_no_later_than_productions_event_for_it(read):
    payload = {"Id": "pe", "LastEventAt": format_ticks(T * 10_000)}
    event = Message(OUT_TOPIC["country"], b"pe", json.dumps({"Payload": payload}).encode(), (), 0, 0, T + 90)
    capture = read(kcat([replace(PERU, timestamp=T + HOUR), LIMA, event]), topic=None)
    assert rejected(capture) == {}
    assert noted(capture, "later than production's event")


def test_an_odd_clock_elsewhere_hides_no_true_dead_letter(read):
    countries = [country("cl", 0, 0, stamp=T + HOUR), country("bo", 1, 1), country("pe", 600, 2)]
    assert rejected(read(kcat([*countries, LIMA]), topic=None)) == {"lima": COUNTRY_NOT_FOUND}


def test_the_dumps_of_a_topic_before_and_after_it_was_made_anew_go_in_any_order(read):
    old = [country("a", 0, 70, Alpha2="QQ"), country("b", 1, 71, Alpha2="QB")]
    new = [country("a", 900, 0, Alpha2="QA"), country("b", 901, 1, Alpha2="QQ")]
    for dumps in ((old, new), (new, old), (new[::-1], old[::-1])):
        assert read(*map(kcat, dumps), topic=None).messages == old + new


def test_a_json_key_is_told_from_the_value(read):
    message = replace(PERU, key=b'{"Id":"pe"}')
    for parts in ("tpok", "k", "tpohk"):
        problem = rejected(read(console([message], parts)))["pe"]
        assert problem == """the key differs from Id: the key is '{"Id":"pe"}', and Id is 'pe'"""


def test_a_bom_on_each_value_is_named(read):
    messages = [replace(m, value="\ufeff".encode() + m.value) for m in (PERU, country("cl", 1, 1))]
    assert noted(read(console(messages, "")), "BOM")
    for dump in (kcat(messages), console(messages), console(messages, "k")):
        assert ["BOM" in problem for problem in rejected(read(dump)).values()] == [True, True]


@pytest.mark.parametrize(
    "header", [b"\0\0\0\n", b"Boom: no\n\tat a.B.c(B.java:1)\n\tat d.E.f(E.java:2)\n", b"a\nb"]
)
@pytest.mark.parametrize("broken", [[1], [0, 1]])
def test_a_header_may_hold_line_breaks(read, header, broken):
    messages = [PERU, country("cl", 1, 1)]
    dump = console(
        [replace(m, headers=(("trace", header),) * (at in broken)) for at, m in enumerate(messages)]
    )
    assert [replace(m, headers=()) for m in read(dump).messages] == messages


def wrapped(message):
    body = json.loads(message.value)
    body["Payload"] |= {"TimeZone": {"string": "America/Lima"}}
    body["Payload"] |= {"Region": {"talent.Region": {"Id": "r", "Name": {"string": "Lima"}}}}
    return body


def test_avro_that_a_tool_has_decoded_is_unwrapped_but_the_same_bytes_on_the_topic_are_invalid(read):
    line = json.loads(kcat([LIMA])) | {
        "payload": wrapped(LIMA) | {"CreatedAt": T + 5000},
        "value_schema_id": 3,
    }
    as_text = [replace(LIMA, value=json.dumps(wrapped(LIMA)).encode())]
    for dump in (json.dumps(line), console(as_text), kafbat(as_text), akhq(as_text), redpanda(as_text)):
        capture = read(kcat([PERU]), dump, topic="cities")
        state = Incident(capture).model.records["city", "lima"].state
        assert (state.values, state.ticks) == (("Nlima", "pe", "r", "America/Lima"), (T + 5000) * 10_000)
        assert noted(capture, "Avro")
    assert "lima" in rejected(read(kcat([PERU, *as_text]), topic=None))


@pytest.mark.parametrize(
    ("export", "cut"),
    [
        (redpanda, lambda m: m["value"].update(payload="")),
        (redpanda, lambda m: m["value"].update(isPayloadTooLarge=True)),
        (redpanda, lambda m: m["value"].update(payload='{"MessageId', encoding="text")),
        (akhq, lambda m: m.update(value='{"Mess', truncated=True)),
        (akhq, lambda m: m.update(value='{"MessageId": "m...')),
    ],
)
def test_a_value_that_the_export_cut_is_left_out(read, export, cut):
    exported = json.loads(export([PERU, country("cl", 1, 1)]))
    cut(exported[1])
    capture = read(json.dumps(exported))
    assert ([m.key for m in capture.messages], capture.whole) == ([b"pe"], set())
    assert noted(capture, "left out 1 message whose value")


def test_long_ids_that_a_browser_rounded_are_taken_from_the_keys(read):
    exact, rounded = str(2**53 + 1), str(2**53)
    dumps = redpanda([country(int(exact), 0, 0, Alpha2="PE")]), redpanda([city("lima", 5, 0, int(exact))])
    dumps = [dump.replace(f": {exact}", f": {rounded}") for dump in dumps]
    capture = read(*dumps, topic=["countries", "cities"])
    assert Incident(capture).model.records["city", "lima"].state.values[1] == exact


@pytest.mark.parametrize("export", [kcat, console])
def test_framed_json_is_read_with_no_registry_and_a_stray_frame_is_named(read, export):
    messages = [PERU, country("cl", 1, 1), country("bo", 2, 2)]
    framed = [replace(m, value=FRAME + m.value) for m in messages]
    assert read(export(framed)).messages == messages
    assert "Schema Registry frame" in rejected(read(export([framed[0], *messages[1:]])))["pe"]


def test_dead_letters_alone_stand_for_their_messages(read):
    letters = [replace(m, topic=DEAD_LETTER_TOPIC) for m in (PERU, replace(LIMA, offset=1))]
    capture = read(kcat(letters), topic=None)
    assert [(m.topic, m.value) for m in capture.messages] == [(m.topic, m.value) for m in (PERU, LIMA)]
    assert capture.whole == set()


NAMIBIA = {"Id": "7", "Name": "Намибия", "Alpha2": "NA", "Alpha3": None, "Numeric": "036"}
NAMIBIA |= {"IsArchived": False, "LastEventAt": "2026-03-01T10:00:00.0000000Z"}


@pytest.mark.parametrize(
    "table",
    [
        "id,name,alpha2,alpha3,numeric,last_event_ticks,is_archived\n7,Намибия,NA,,036,17723592000000000,f\n",
        '\ufeffCountries\r\n\r\n"Id";"Name";"Alpha2";"Alpha3";"Numeric";"Last Event At";"Archived"\r\n'
        "7;Намибия;na;NULL;36;01.03.2026 10:00;FALSE\r\n;;;;;;\r\n",
        "id\texternal_id\tname\talpha2\tnumeric\tlast_event_at\n"
        "1\t7\tНамибия\tNA\t36.0\t2026-03-01 13:00:00.000 +0300\n",
        " id | name | alpha2 | numeric | last_event_at\n----+----\n"
        " 7 | Намибия | NA | 036 | 2026-03-01 10:00:00+00\n(1 row)\n",
    ],
)
def test_a_table_serves_as_the_state(read, table):
    capture = read(table, kcat([country("rival", 0, 40, Alpha2="NA")]), topic=None)
    assert [(row.state, row.record) for row in capture.state] == [("country", NAMIBIA)]
    assert rejected(capture) == {"rival": ISO_CONFLICT}


@pytest.mark.parametrize(
    ("rows", "problem"),
    [
        ("a,A,QA,1,01/02/2026 10:00,f", r":2: LastEventAt: .*could be"),
        ('a,A,QA,1,"1,77236E+16",f', ":2: LastEventAt: .*spreadsheet"),
        ("a,A,QA,1,2026-03-01,maybe", ":2: IsArchived"),
        ("a,A,Q,1,2026-03-01,f", ":2: Alpha2"),
        ("a,A,QA,1,2026-03-01,f\nb,B, C,QA,1,2026-03-01,f", ":3: this row has 7 cells"),
        ("a,A,QA,1,2026-03-01,f\na,B,QA,1,2026-03-01,f", ":3: Id"),
    ],
)
def test_a_wrong_table_is_refused_with_its_line_and_field(read, rows, problem):
    with pytest.raises(InputError, match=problem):
        read(f"id,name,alpha2,numeric,last_event_at,is_archived\n{rows}\n", topic=None)
