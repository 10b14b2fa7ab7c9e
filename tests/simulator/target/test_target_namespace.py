import json
import re
from uuid import UUID

import pytest

from simulator.core.handbooks import OUT_TOPIC, SOURCE_TOPIC
from simulator.core.messages import Message
from simulator.target import Namespace, RunNamespace, TargetLimit, codes_held_by


def message(topic, key, message_id="m1", **payload):
    return Message(topic, key, json.dumps({"MessageId": message_id, "Payload": payload}).encode())


def send(namespace, kind="country", key=b"no", **fields):
    sent = namespace.outward(message(SOURCE_TOPIC[kind], key, **fields))
    document = json.loads(sent.value)
    return document["Payload"] | {"MessageId": document["MessageId"], "key": sent.key}


def test_a_fresh_sync_gets_the_message_itself():
    sent = message(SOURCE_TOPIC["country"], b"no", Id="no")
    assert Namespace().outward(sent) is sent


def test_ids_are_uuids_that_agree_within_a_run_and_differ_between_runs():
    run = RunNamespace(set())
    country = send(run, Id="no")
    city = send(run, "city", b"7", Id=7, CountryId="no", Region={"Id": "viken"})
    assert country["key"].decode() == country["Id"] == city["CountryId"]
    assert city["key"].decode() == city["Id"]
    assert {UUID(real).version for real in (city["Id"], city["Region"]["Id"], city["MessageId"])} == {4}
    assert send(RunNamespace(set()), Id="no")["Id"] != country["Id"]
    assert send(run, key=b"other", Id="no")["key"] != country["key"]


@pytest.mark.parametrize("bad", ["", "  ", "a\0b", "\ud800", "x" * 257, None, True, 1.5, []], ids=ascii)
def test_an_invalid_id_stays_invalid(bad):
    sent = send(RunNamespace(set()), key=None, Id=bad, message_id=bad)
    assert (sent["Id"], sent["MessageId"], sent["key"]) == (bad, bad, None)


def test_an_all_zero_message_id_stays_zero():
    assert send(RunNamespace(set()), message_id=str(UUID(int=0)))["MessageId"] == str(UUID(int=0))


def test_codes_are_user_assigned_and_written_like_the_scenario_s():
    run = RunNamespace(set())
    first = send(run, Alpha2="NO", Alpha3="NOR", Numeric="578")
    assert re.fullmatch("AA|Q[M-Z]|X[A-Z]|ZZ", first["Alpha2"])
    assert re.fullmatch("9..", first["Numeric"])
    again = send(run, Alpha2=" no\t", Alpha3="Nor", Numeric=578)
    assert again["Alpha2"] == f" {first['Alpha2'].lower()}\t"
    assert (again["Alpha3"], again["Numeric"]) == (first["Alpha3"].title(), int(first["Numeric"]))
    assert re.fullmatch("q[a-t][a-z]", send(run, "language", Alpha3="nor")["Alpha3"])


@pytest.mark.parametrize("bad", ["N", "N0", "ЯЯ", "", None, 12, "NOR"])
def test_a_badly_shaped_code_is_kept(bad):
    assert send(RunNamespace(set()), Alpha2=bad)["Alpha2"] == bad


def test_on_our_own_stack_a_code_is_replaced_only_if_held_and_still_needs_padding():
    run = RunNamespace({("currency", "Numeric", "036")}, any_code=True)
    sent = send(run, "currency", Code="AUD", Numeric="36")
    assert sent["Code"] == "AUD"
    assert len(sent["Numeric"]) == 2 and sent["Numeric"] != "36"
    assert run.own_record("currency", {"Numeric": "0" + sent["Numeric"]}) == {"Numeric": "036"}
    assert run.own_record("currency", {"Numeric": sent["Numeric"]}) == {"Numeric": "36"}


def test_held_codes_are_avoided_and_running_out_says_so():
    run = RunNamespace({("country", "Alpha2", "XA")})
    given = {send(run, Alpha2=first + second)["Alpha2"] for first in "BCDE" for second in "ABCDEFGHIJ"}
    assert len(given) == 40 and not given & {"XA", "XK"}
    with pytest.raises(TargetLimit, match=r"no country Alpha2 is free.* 41 .*this run has taken 40"):
        send(run, Alpha2="NO")


def test_only_the_last_event_of_an_active_record_holds_codes():
    topic = OUT_TOPIC["country"]
    events = [
        message(topic, b"a", Alpha2="XA"),
        message(topic, b"a", Alpha2="XB", Numeric="901"),
        message(topic, b"b", Alpha2="XC", IsArchived=True),
        Message(topic, b"c", b"junk"),
    ]
    assert codes_held_by(events) == {("country", "Alpha2", "XB"), ("country", "Numeric", "901")}


def test_events_come_back_with_the_sync_s_mistakes_and_without_other_people_s():
    run, topic = RunNamespace(set()), OUT_TOPIC["country"]
    sent = send(run, Id="no", Alpha2="no")
    uncased = run.own_event(message(topic, sent["key"], Id=sent["Id"], Alpha2=sent["Alpha2"]))
    assert (uncased.key, json.loads(uncased.value)["Payload"]) == (b"no", {"Id": "no", "Alpha2": "no"})
    assert run.own_event(message(topic, b"by-name", Id=sent["Id"])).key == b"by-name"
    assert run.own_event(Message(topic, sent["key"], None)) == Message(topic, b"no", None)
    assert run.own_event(message(topic, b"no", Id="no")) is None
