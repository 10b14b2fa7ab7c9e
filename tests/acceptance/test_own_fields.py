"""A contract's own slots, and ours that it requires: what is sent, and how it is judged."""

import json
from itertools import pairwise

import pytest
from msgspec.structs import replace

from acceptance.checker import judge
from acceptance.engine.fitting import fit_script
from acceptance.example import TARGET_FILE
from acceptance.setup.doctor.mapping import Mapping
from load.worker.link import fitting
from scenarios import library
from scenarios.loading import load_scenario, parse_scenario
from scenarios.runner import record
from scenarios.writing import dump_scenario
from simulator.core.envelope import read_envelope, read_payload
from simulator.core.errors import InputError, SetupError
from simulator.core.handbooks import OUT_KIND, SOURCE_KIND
from simulator.core.history import decode_history
from simulator.core.ticks import ORIGIN_TICKS
from simulator.talent.encoding import event
from simulator.target import Codec, RunNamespace, load_contract
from simulator.virtual import VirtualWorlds

OWN = load_contract(TARGET_FILE.with_name("own-fields.toml"))
HANDBOOKS = OWN.contract.handbooks
TEN_EVENTS = load_scenario(library.path("ac1-country-and-city"))
ABSENT = "(absent)"


def script_of(*steps):
    return parse_scenario("steps:\n" + "".join(f"  - {step}\n" for step in steps), "scenario")


def fitted(script):
    script, reason = fit_script(script, Codec(OWN))
    assert not reason
    return script


def payloads(script, kind):
    if kind == "region":
        return [city["Region"] for city in payloads(script, "city") if "Region" in city]
    return [read_payload(one.value) for one in script.messages if SOURCE_KIND[one.topic] == kind]


def judged(script, keep=lambda name, new, old: new):
    """The reference's run, with each own field added to its events and rows as `keep` has it. It is saved first."""
    with VirtualWorlds().rig(seed=0) as rig:
        history = record(script := fitted(script), rig)
    kept, old = {}, {}
    for message in script.messages:
        body, payload = read_envelope(message.value)
        for kind, sent in ((SOURCE_KIND[message.topic], payload), ("region", payload.get("Region"))):
            if sent:
                before = old.get((kind, sent["Id"]), {})
                own = {name: keep(name, sent.get(name), before.get(name)) for name in HANDBOOKS.own[kind]}
                kept[kind, sent["Id"], body["CreatedAt"][:19]] = old[kind, sent["Id"]] = own

    def whole(kind, row):
        return row | kept[kind, row["Id"], row["LastEventAt"][:19]]

    for seen in (round.seen for round in history.rounds):
        seen.rows = [(kind, id, HANDBOOKS.plain(kind, whole(kind, row))) for kind, id, row in seen.rows]
        for at, message in enumerate(seen.published):
            if kind := OUT_KIND.get(message.topic):
                body, payload = read_envelope(message.value)
                seen.published[at] = replace(
                    message, value=json.dumps(body | {"Payload": whole(kind, payload)}).encode()
                )
    history.setup = replace(history.setup, strict=False, fields=HANDBOOKS.declared)
    return judge(decode_history(history.encode().decode(), "history.json"))


@pytest.mark.parametrize(
    ("kind", "name", "zero"),
    [
        ("country", "NativeTitle", ""),
        ("city", "Latitude", 0),
        ("city", "IsCapital", False),
        ("currency", "MinorUnits", 0),
        ("region", "Kind", None),
    ],
)
def test_the_bundled_case_takes_each_field_from_a_value_to_null_zero_and_absence(kind, name, zero):
    sent = [payload.get(name, ABSENT) for payload in payloads(fitted(TEN_EVENTS), kind)]
    after_a_value = [new for old, new in pairwise(sent) if old and old != ABSENT]
    assert {repr(None), repr(zero), repr(ABSENT)} <= set(map(repr, after_a_value))


@pytest.mark.parametrize(
    "keep",
    [
        lambda name, new, old: new,
        lambda name, new, old: None if new == "" else new,
        lambda name, new, old: f"{new:.2f}" if name == "Latitude" and new is not None else new,
        lambda name, new, old: f"{new or ''} " if name == "NativeTitle" else new,
    ],
    ids=["as sent", "empty as null", "a decimal as text", "padded text"],
)
def test_a_right_sync_passes(keep):
    assert judged(TEN_EVENTS, keep).findings == []


@pytest.mark.parametrize(
    ("field", "bug", "check"),
    [
        ("NativeTitle", lambda new, old: old if new is None else new, "null-not-applied"),
        ("Kind", lambda new, old: new or old, "null-not-applied"),
        ("MinorUnits", lambda new, old: new or None, "wrong-field"),
        ("MinorUnits", lambda new, old: new or 0, "null-not-applied"),
        ("IsCapital", lambda new, old: new or None, "wrong-field"),
        ("Latitude", lambda new, old: new and int(new), "wrong-field"),
    ],
)
def test_a_bug_in_an_own_field_fails_and_is_named(field, bug, check):
    judgement = judged(TEN_EVENTS, lambda name, new, old: bug(new, old) if name == field else new)
    assert judgement.verdict == "fail"
    assert {(it.check, wrong.field) for it in judgement.findings for wrong in it.differences} == {
        (check, field)
    }


def test_two_holders_of_an_own_code_fail():
    findings = judged(load_scenario(library.path("ac7-own-codes"))).findings
    assert any(it.check == "code-shared" and "OlympicCode" in it.title for it in findings)


@pytest.mark.parametrize(
    ("expected", "checks"),
    [("minor_units: 0", []), ("MinorUnits: null", ["expectation"]), ("MinorUnit: 0", ["field-left-out"])],
)
def test_a_scenario_sets_and_expects_an_own_field(expected, checks):
    script = script_of(
        "currency: {id: yen, code: JPY, extra: {minor_units: 0}}",
        f"expect: {{currency: yen, extra: {{{expected}}}}}",
    )
    again = parse_scenario(dump_scenario(script), "again")
    assert again.steps[-1].fields == script.steps[-1].fields
    assert [it.check for it in judged(script).findings] == checks


def test_a_field_that_a_scenario_sets_is_not_filled_in_elsewhere():
    later = ["currency: {id: yen}"] * 3
    script = fitted(script_of("currency: {id: yen, code: JPY, extra: {MinorUnits: 2}}", *later))
    assert [it.get("MinorUnits") for it in payloads(script, "currency")] == [2, None, None, None]


def test_a_required_code_is_made_up_unless_its_lack_is_the_point():
    script = fitted(
        script_of(
            "country: {id: a, alpha2: AA, alpha3: null}",
            "expect: {country: a, exists: true, fields: {alpha3: null}}",
            "country: {id: b, alpha2: BB}",
            "country: {id: c, alpha2: CC}",
            "expect: {country: c, dead_letter: invalid-event}",
        )
    )
    a, b, c = (it.get("Alpha3") for it in payloads(script, "country"))
    assert (len(a), len(b), a == b, c, script.steps[1].fields) == (3, 3, False, None, None)


def test_load_sends_own_fields_and_a_records_real_code():
    norway = event(
        "country", {"Id": "x", "Name": "Norway", "Alpha2": "NO", "Alpha3": None}, "m", ORIGIN_TICKS
    )
    one, other = (read_payload(fitting(OWN, (worker, 2))(norway).value) for worker in (0, 1))
    assert (one, one["Alpha3"], len(one["OlympicCode"])) == (other, "NOR", 3)


def test_an_own_code_that_a_shared_sync_holds_is_swapped_and_read_back():
    run = RunNamespace({("country", "OlympicCode", "NOR")}, OWN.contract, any_code=True)
    sent = read_payload(run.outward(event("country", {"Id": "x", "OlympicCode": "NOR"}, "m", 0)).value)
    assert sent["OlympicCode"] != "NOR"
    assert run.own_record("country", sent)["OlympicCode"] == "NOR"


def contract(tmp_path, text):
    (tmp_path / "t.toml").write_text(f"version = 1\n{text}")
    return load_contract(tmp_path / "t.toml")


CURRENCY = """messages.incoming.currency.value = '''{"m": "<MessageId>", "t": "<CreatedAt>",
"id": "<Id>", "name": "<Name>", "code": "<Code>", "units": "<Units:text>", "live": "<Live:number>"}'''
"""


def test_a_template_spells_own_slots_and_keeps_an_absent_one_absent(tmp_path):
    slots = 'messages.slots.currency = {Units.type = "decimal", Live.type = "boolean"}\n'
    codec = Codec(contract(tmp_path, slots + CURRENCY))
    for own, wire in (
        ({"Units": 0, "Live": False}, {"units": "0", "live": 0}),
        ({"Units": None}, {"units": None}),
    ):
        payload = {"Id": "x", "Name": "Yen", "Code": "JPY"} | own
        written = codec.encode(event("currency", payload, "m", ORIGIN_TICKS))
        assert repr(dict(list(json.loads(written.value).items())[5:])) == repr(wire)
        assert read_payload(codec.decode(written).value) == payload


def test_protobuf_cannot_tell_zero_from_null(tmp_path):
    slots = 'messages.slots.currency = {A.type = "integer", B = {type = "integer", zero_is_null = false}}'
    own = contract(tmp_path, f'format.outgoing.encoding = "protobuf"\n{slots}').contract.handbooks
    assert own.plain("currency", {"A": 0, "B": 0}) == {"A": None, "B": 0}


@pytest.mark.parametrize(
    ("slot", "said"),
    [
        ('country.X = "text"', "country.X: expected a table"),
        ("country.Alfa3 = {required = true}", "did you mean `Alpha3`"),
        ('country.Alpha3 = {type = "text"}', "take only `required = true`"),
        ('country.X = {type = "date"}', "X.type: unknown value"),
        ('country.X = {type = "integer", values = ["1"]}', "X.values: each must be of the type integer"),
        ('country.X = {type = "integer", values = [[1]]}', "X.values: expected"),
        ('country.IsArchived = {type = "boolean"}', "is none of"),
        ('city.X = {type = "text", unique = true}', "X.unique: R6 is about"),
        ('currency.X = {type = "text", unique = true, length = 2}', "X.length: must be 3 or more"),
        ('currency = {Units.type = "integer", Live.type = "boolean", X.type = "text"}', "has no slot <X>"),
    ],
)
def test_a_wrong_slot_is_told_with_its_line(tmp_path, slot, said):
    with pytest.raises(InputError, match=r"t\.toml:3: messages\.slots") as raised:
        contract(
            tmp_path, f"[messages.slots]\n{slot}\n[messages.incoming.currency]\n" + CURRENCY.split(".", 3)[3]
        )
    assert said in str(raised.value)


@pytest.mark.parametrize(
    ("kind", "fields", "said"),
    [
        (
            "currency",
            {"Code": "JPY", "MinorUnits": "two"},
            "MinorUnits is 'two', which is not of the type integer",
        ),
        ("country", {"Alpha2": "NO"}, "Alpha3 is required, but empty"),
    ],
)
def test_the_doctor_finds_a_slot_that_talents_messages_belie(kind, fields, said):
    codec = Codec(OWN)
    message = codec.encode(event(kind, {"Id": "x", "Name": "X"} | fields, "m", ORIGIN_TICKS))
    with pytest.raises(SetupError, match=said):
        Mapping(codec).tried_on([message])
