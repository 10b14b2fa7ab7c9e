"""Messages by example: what a template writes, what it reads, and what is said of a wrong one."""

import json
import struct
from uuid import UUID

import pytest
from msgspec.structs import replace

from simulator.core.errors import InputError
from simulator.core.handbooks import OUT_TOPIC, SOURCE_TOPIC
from simulator.core.messages import Message
from simulator.target import Codec, Namespace, RunNamespace, Wire, load_contract
from simulator.target.contract.fitting import ContractFitter

AT = "2026-03-01T10:00:00.7213317Z"
GUID = "00112233-4455-6677-8899-aabbccddeeff"
CITY = """
[messages.incoming.city]
headers = { id = "<MessageId>", kind = "Talent.City, List<<T>>" }
value = '''
{"at": "<CreatedAt>", "urn": "urn:city:<Id>", "title": {"ru": "<Name>", "en": ""}, "people": 0, "tags": {"a": []},
 "place": ["<CountryId>", "<TimeZone>"], "zone": "tz:<TimeZone>",
 "area": {"id": "<Region.Id>", "n": "<Region.Name>"}}'''
"""


def message(kind="country", envelope=(), key=None, **fields):
    needed = {"country": {"Alpha2": "NO"}, "city": {"CountryId": "no"}, "language": {}}[kind]
    payload = {"Id": "7", "Name": "Норге"} | needed | fields
    document = {"MessageId": "m1", "CreatedAt": AT, "ContractVersion": 2, "Payload": payload} | dict(envelope)
    return Message(SOURCE_TOPIC[kind], key or payload["Id"].encode(), json.dumps(document).encode())


def body(one):
    return json.loads(one.value)


@pytest.fixture
def codec(write_target):
    return lambda text: Codec(load_contract(write_target("version = 1\n" + text)))


def test_constants_are_sent_as_written_and_nulls_as_null(codec):
    sent = codec(CITY).encode(message("city"))
    assert body(sent) == {
        "at": AT,
        "urn": "urn:city:7",
        "title": {"ru": "Норге", "en": ""},
        "people": 0,
        "tags": {"a": []},
        "place": ["no", None],
        "zone": None,
        "area": None,
    }
    assert (sent.key, sent.headers) == (b"7", (("id", b"m1"), ("kind", b"Talent.City, List<T>")))
    nameless = codec(CITY).encode(message("city", {"MessageId": None}, Name=None))
    assert (body(nameless)["title"], dict(nameless.headers).keys()) == (None, {"kind"})


@pytest.mark.parametrize("region", [None, {"Id": "r", "Name": "Viken"}])
def test_a_template_reads_what_it_writes_whatever_its_constants_have_become(codec, region):
    original = message("city", Region=region, TimeZone="Europe/Oslo")
    sent = codec(CITY).encode(original)
    theirs = json.dumps(body(sent) | {"people": "many", "new": 1}).encode()
    back = codec(CITY).decode(replace(sent, value=theirs, headers=(*sent.headers, ("trace", b"1"))))
    assert (body(back), back.headers) == (body(original), (("trace", b"1"),))


def test_a_part_of_another_shape_is_not_taken_for_a_null(codec):
    sent = codec(CITY).encode(message("city"))
    back = codec(CITY).decode(replace(sent, value=json.dumps(body(sent) | {"area": 5, "urn": "7"}).encode()))
    assert body(back)["Payload"]["Id"] == {"unreadable": "7"}
    assert body(back)["Payload"]["Region"]["Id"] == {"unreadable": 5}


@pytest.mark.parametrize(
    ("spelling", "wire", "back"),
    [
        ("unix-s", 1772359200, "00.0000000"),
        ("unix-ms", 1772359200721, "00.7210000"),
        ("unix-us", 1772359200721331, "00.7213310"),
        ("unix-ns", 1772359200721331700, "00.7213317"),
        ("ticks", 639079560007213317, "00.7213317"),
        ("%m/%d/%Y %H:%M:%S", "03/01/2026 10:00:00", "00.0000000"),
        ("%Y%m%d%H%M%S.%f%z", "20260301100000.721331+0000", "00.7213310"),
    ],
)
def test_times_in_a_value_and_in_a_header(codec, spelling, wire, back):
    slot = f"<CreatedAt:{spelling}>"
    in_value = codec(f"""[messages.incoming]\nvalue = '["{slot}", "<MessageId>", "<Payload>"]'""")
    in_header = codec(
        f"""[messages.incoming]\nvalue = '["<MessageId>", "<Payload>"]'\nheaders.at = "{slot}" """
    )
    original = message(envelope={"CreatedAt": "2026-03-01T13:00:00.7213317+03:00"})
    assert body(in_value.encode(original))[0] == wire
    assert in_header.encode(original).header("at") == str(wire)
    for one in in_value, in_header:
        assert body(one.decode(one.encode(original)))["CreatedAt"] == f"2026-03-01T10:00:{back}Z"


@pytest.mark.parametrize(
    ("key", "id", "wire"),
    [
        ("<Id:json>", 'a"b', b'"a\\"b"'),
        ("city/<Id>", "7", b"city/7"),
        ('{"id":<Id:number>}', "7", b'{"id":7}'),
        ("<Id:int32>", "258", struct.pack(">i", 258)),
        ("<Id:int64>", "258", struct.pack(">q", 258)),
        ("<Id:uuid-bytes>", GUID, UUID(GUID).bytes),
        ("<Id:guid-bytes>", GUID, bytes.fromhex("33221100554477668899aabbccddeeff")),
    ],
)
def test_keys(codec, key, id, wire):
    keyed = codec(f"messages.incoming.key = '{key}'")
    sent = keyed.encode(message(Id=id))
    assert (sent.key, keyed.decode(sent).key) == (wire, id.encode())
    assert keyed.decode(replace(sent, key=b"odd")).key == b"unreadable: odd"
    assert keyed.decode(keyed.encode(replace(sent, key=id.encode(), value=None))).key == id.encode()


def test_numbers_and_text(codec):
    value = '{"m": "<MessageId>", "t": "<CreatedAt>", "n": "<Name>", "a": "<Alpha2>", "all": [%s]}'
    slots = '"<Id:number>", "<Id>", "<Numeric:number>", "<Numeric>", "<ContractVersion>", "<ContractVersion:text>"'
    one = codec(f"messages.incoming.country.value = '{value % slots}'")
    sent = one.encode(message(Numeric="036"))
    assert body(sent)["all"] == [7, "7", 36, "036", 2, "2"]
    assert body(one.decode(sent)) == body(message(Numeric="036"))
    assert one.contract.ids == "integer"


def test_a_slot_is_read_from_the_value_else_a_header_else_the_key(codec):
    twice = codec("messages.incoming.headers.id = '<MessageId>'")
    sent = twice.encode(message(key=b"other"))
    assert (body(sent)["MessageId"], sent.header("id"), twice.decode(sent).key) == ("m1", "m1", b"other")
    assert body(twice.decode(replace(sent, headers=(("id", b"m2"),))))["MessageId"] == "m1"
    assert body(twice.decode(replace(sent, value=b"{}")))["MessageId"] == "m1"
    assert "Payload" not in body(twice.decode(replace(sent, value=b"{}")))

    in_key = codec(CITY.replace("urn:city:<Id>", "none"))
    assert body(in_key.decode(in_key.encode(message("city"))))["Payload"]["Id"] == "7"
    assert not in_key.can_spell(message("city", key=b"other"))


def test_a_time_that_is_only_kafka_s_own(codec):
    one = codec("""[messages.incoming]
        timestamp = "<CreatedAt>"
        headers = { MessageId = "<MessageId>", Message-Type = "Upserted" }
        value = '"<Payload>"'""")
    sent = one.encode(message())
    assert (sent.timestamp, body(one.decode(sent))["CreatedAt"]) == (
        1772359200721,
        "2026-03-01T10:00:00.7210000Z",
    )
    # The broker would give it a time, so it goes as garbage, with the header that a library looks for.
    timeless = one.encode(message(envelope={"CreatedAt": None}))
    assert (timeless.value[:7], timeless.headers) == (b"refused", (("Message-Type", b"Upserted"),))


@pytest.mark.parametrize(
    "value", ['"<Payload:json>"', json.dumps('{"Id": "<Id>", "Name": "<Name>", "Alpha2": "<Alpha2>"}')]
)
def test_a_json_string_that_holds_json(codec, value):
    one = codec(f"format.envelope = 'headers'\nmessages.incoming.country.value = '{value}'")
    original = message(Name='The "North"')
    assert json.loads(body(one.encode(original))) == body(original)["Payload"]
    assert body(one.decode(one.encode(original))) == body(original)


def test_what_an_event_has_no_slot_for_counts_as_right_and_a_missing_flag_does_not(codec):
    one = codec("""[messages.outgoing.country]
        key = "<Id:int32>"
        value = '{"id": "<Id:number>", "n": "<Name>", "a": "<Alpha2>", "gone": "<IsArchived>","t": "<LastEventAt>"}'""")
    value = {"id": 7, "n": "Norge", "a": "NO", "gone": False, "t": AT}
    event = one.decode(Message(OUT_TOPIC["country"], b"\0\0\0\7", json.dumps(value).encode()))
    payload = {"Id": "7", "Name": "Norge", "Alpha2": "NO", "IsArchived": False, "LastEventAt": AT}
    assert (event.key, body(event)["Payload"]) == (b"7", payload | {"Alpha3": None, "Numeric": None})
    assert (body(event)["EventType"], body(event)["ContractVersion"]) == ("country-upserted", 1)
    del value["gone"]
    assert "IsArchived" not in body(one.decode(replace(event, value=json.dumps(value).encode())))["Payload"]
    assert "Alpha3" not in body(ContractFitter(one.contract).fit(message(Alpha3="NOR")))["Payload"]


def test_times_are_spread_so_that_they_keep_their_order_and_their_ties(codec):
    contract = codec(CITY.replace("<CreatedAt>", "<CreatedAt:unix-s>")).contract
    seconds = ["00.5", "00.2", "00.5", "01", "30.9"]
    sent = [message(envelope={"CreatedAt": f"2026-03-01T10:00:{second}Z"}) for second in seconds]
    fitted = map(ContractFitter(contract, sent).fit, sent)
    assert [float(body(one)["CreatedAt"][17:-1]) for one in fitted] == [1, 0, 1, 2, 30]


def test_a_language_whose_only_code_is_lacking_gets_another_that_clashes_alike(codec):
    value = '["<MessageId>", "<CreatedAt>", "<Id>", "<Name>", "<Alpha2>"]'
    fit = ContractFitter(codec(f"messages.incoming.language.value = '{value}'").contract).fit
    codes = [
        body(fit(message("language", Alpha3=code)))["Payload"]["Alpha2"] for code in ("nor", "NOR", "swe")
    ]
    assert codes[0] == codes[1] != codes[2] and len(codes[0]) == 2


def sent_ids(namespace, **fields):
    document = body(namespace.outward(message(**fields)))
    return document["Payload"]["Id"], document["MessageId"]


def test_words_become_the_contract_s_ids_and_come_back(codec):
    one = codec("messages = { ids = 'integer', message_ids = 'uuid' }")
    for namespace in Namespace(one.contract), RunNamespace(set(), one.contract):
        id, message_id = sent_ids(namespace, Id="kz")
        assert 0 < int(id) < 2**31 and UUID(message_id)
        event = Message(OUT_TOPIC["country"], id.encode(), json.dumps({"Payload": {"Id": int(id)}}).encode())
        back = Wire(one, namespace).decode(event)
        assert (back.key, body(back)["Payload"]["Id"]) == (b"kz", "kz")
    assert sent_ids(Namespace(one.contract), Id="12")[0] == "12"


def test_no_two_ids_get_one_integer_even_from_two_workers(codec):
    contract = codec("messages.ids = 'integer'").contract
    workers = [Namespace(contract, (number, 2)) for number in range(2)]
    # Among so many, some are bound to hash alike.
    given = {workers[number % 2].id(f"id-{number}") for number in range(150_000)}
    assert len(given) == 150_000


def test_with_ids_unset_only_words_become_uuids(codec):
    namespace, raw = Namespace(codec("").contract), message(Id="typed", envelope={"MessageId": "by-hand"})
    namespace.send_words_as_uuids(but_for=[raw])
    assert all(map(UUID, sent_ids(namespace, Id="kz")))
    assert [sent_ids(namespace, Id=id)[0] for id in ("12", GUID.upper(), "typed")] == [
        "12",
        GUID.upper(),
        "typed",
    ]
    assert namespace.outward(raw) == raw
    as_text = Namespace(codec("messages = { ids = 'text', message_ids = 'text' }").contract)
    as_text.send_words_as_uuids(but_for=[])
    assert sent_ids(as_text, Id="kz") == ("kz", "m1")


@pytest.mark.parametrize(
    ("old", "new", "line", "key", "words"),
    [
        ("<Name>", "<Nmae>", 5, "city.value", "unknown slot <Nmae>; did you mean `Name`?"),
        ("<Name>", "<Alpha2>", 5, "city.value", "unknown slot <Alpha2>"),
        ("<Name>", "Oslo", 5, "city.value", "a city has no slot for <Name>"),
        ("<Region.Name>", "Viken", 5, "city.value", "no slot for <Region.Name>"),
        ("<MessageId>", "1", 5, "city.value", "no slot for <MessageId>"),
        ("<MessageId>", "<MessageId:unix-ms>", 4, "city.headers.id", "no spelling of this field"),
        ("<MessageId>", "id <MessageId:int64>", 4, "city.headers.id", "cannot stand inside text"),
        ("<MessageId>", "<Payload>", 4, "city.headers.id", "must be a whole JSON value"),
        ("<CountryId>", "<CountryId:int32>", 5, "city.value", "JSON cannot hold bytes"),
        ("<CreatedAt>", "<CreatedAt:%H:%M>", 5, "city.value", "must hold the date"),
        ('"<CountryId>"', "<CountryId>", 5, "city.value", 'goes in quotes, as in "<Id:number>" (line 2 of'),
        ("headers =", "timestamp = '<Name>'\nheaders =", 4, "city.timestamp", "is not a time"),
        ("headers =", "heders =", 4, "city.heders", "did you mean `headers`?"),
        ("incoming.city", "incoming.region", 3, "region", "unknown key"),
    ],
)
def test_a_wrong_template_is_named_by_its_key_and_line(codec, old, new, line, key, words):
    with pytest.raises(InputError) as raised:
        codec(CITY.replace(old, new))
    assert (raised.value.line, raised.value.field) == (line, f"messages.incoming.{key}")
    assert words in raised.value.problem


@pytest.mark.parametrize(
    ("text", "key", "words"),
    [
        ("ids = 'uuid'\nincoming.key = '<Id:int64>'", "ids", "both integer and uuid"),
        ("outgoing.key = '<Name>'", "outgoing.key", "needs the slot <Id>"),
        (
            """outgoing.value = '["<Id>", "<Name>", "<Alpha2>"]'""",
            "outgoing.value",
            "<IsArchived>, <LastEventAt>",
        ),
        ("dead_letters.headers.why = '<Reason>'", "dead_letters.headers.why", "unknown slot"),
    ],
)
def test_other_mistakes(codec, text, key, words):
    with pytest.raises(InputError, match=words) as raised:
        codec("[messages]\n" + text)
    assert (raised.value.line, raised.value.field) == (3, f"messages.{key}")


def test_a_contract_passes_over_all_that_reaches_a_sync(codec):
    one = codec("sql.url = '${NOT_SET_ANYWHERE}'\nstart.command = []\ntopics.incoming.city = '{prefix}towns'")
    assert one.encode(message("city")).topic == "towns"
