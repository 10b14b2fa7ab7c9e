import json
import os
import subprocess
import sys
import tracemalloc
from collections import Counter, deque
from itertools import count, islice
from uuid import UUID

import pytest

from simulator.core.actions import Action
from simulator.core.handbooks import CONTACTS_TOPIC, ISO_FIELDS, SOURCE_KIND
from simulator.core.messages import Message
from simulator.core.ticks import ORIGIN_TICKS, TICKS_PER_SECOND, parse_ticks
from simulator.talent import DENSE, FAULTS, Size, Talent, TalentTables, Traffic, dotnet_time, message_ids


def bodies(items):
    return [json.loads(item.value) | {"kind": SOURCE_KIND[item.topic]} for item in items]


def codes_of(body):
    fields = ISO_FIELDS[body["kind"]]
    return {(body["kind"], field, code) for field in fields if (code := body["Payload"].get(field))}


def symptoms(items):
    """What is wrong with a stream, told from the wire alone."""
    found = Counter()
    first, times, holders, homes, newest, last = {}, {}, {}, {}, 0, None
    orphans = Counter()
    for item in items:
        if isinstance(item, Action):
            found[item.name] += 1
            continue
        if item.topic == CONTACTS_TOPIC:
            found["contacts"] += 1
            continue
        try:
            (body,) = bodies([item])
            kind, payload, ticks = body["kind"], body["Payload"], parse_ticks(body["CreatedAt"])
            id, message_id, name = payload["Id"], body["MessageId"], payload["Name"] + ""
        except (ValueError, TypeError, KeyError):
            found["broken"] += 1
            continue
        if (
            (earlier := first.setdefault(message_id, item)) is not item
            or item is last
            or ticks == times.get(id)
        ):
            again = "duplicate" if item is last else "changed-duplicate" if earlier != item else "tied-clock"
            found["shared-message-id" if earlier.topic != item.topic else again] += 1
        elif ticks < newest:
            found["late"] += 1
        found["future-clock"] += ticks > ORIGIN_TICKS + 86400 * TICKS_PER_SECOND
        found["overtaken"] += ticks < times.get(id, 0)
        times[id], newest, last = ticks, max(ticks, newest), item
        found["contract-version"] += body["ContractVersion"] != 2
        found["drifted-fields"] += "TraceId" in body
        found["untidy-values"] += name != name.strip()
        found["null-key"] += item.key is None
        found["constant-key"] += item.key == b"cities"
        found["wrong-key"] += item.key not in (None, id.encode())
        found["code-taken"] += any(holders.setdefault(code, id) != id for code in codes_of(body))
        found["early-city"] += orphans.pop(id, 0)
        if kind == "city" and (country := payload.get("CountryId")) not in times:
            orphans[country] += 1
        if region := payload.get("Region"):
            found["region-move"] += homes.setdefault(region.get("Id"), country) != country
    found["missing-country"] = orphans.total()
    return +found


@pytest.mark.parametrize(
    ("ticks", "offset", "text"),
    [
        (7213317, 0, "2026-03-01T10:00:00.7213317Z"),
        (5000000, 0, "2026-03-01T10:00:00.5Z"),
        (100000000, 0, "2026-03-01T10:00:10Z"),
        (1, 330, "2026-03-01T15:30:00.0000001+05:30"),
        (0, -210, "2026-03-01T06:30:00-03:30"),
    ],
)
def test_times_are_written_as_dotnet_writes_them(ticks, offset, text):
    assert dotnet_time(ORIGIN_TICKS + ticks, offset) == text
    assert parse_ticks(text) == ORIGIN_TICKS + ticks


@pytest.mark.parametrize("options", [{}, {"size": DENSE}, {"growth": 0.6}, {"clock": lambda: ORIGIN_TICKS}])
def test_clean_traffic_has_nothing_wrong_with_it(options):
    assert symptoms(Traffic(3, "clean", **options).take(3000)) == {}


SHOWS_AS = {
    "reorder": "overtaken",
    "late-duplicate": "late",
    "skewed-clock": "late",
    "iso-clash": "code-taken",
    "recreation": "code-taken",
    "random-key": "wrong-key",
}


@pytest.mark.parametrize("fault", sorted(set(FAULTS) - {"lost", "deletion"}))
def test_a_fault_shows_on_the_wire_and_is_counted(fault):
    rates = {fault: 0.1} | ({"archive": 0.1} if fault == "restore" else {})
    traffic = Traffic(1, "clean", rates=rates, size=DENSE)
    assert symptoms(traffic.take(600))[SHOWS_AS.get(fault, fault)] > 0
    assert set(traffic.injected) == set(rates)


def test_a_lost_message_leaves_a_gap_and_comes_at_its_rate():
    traffic = Traffic(1, "clean", rates={"lost": 0.2}, plain_ids=True)
    changes = int(bodies(traffic.take(4000))[-1]["MessageId"][1:])
    assert changes - 4000 == traffic.injected["lost"] == pytest.approx(0.2 * changes, rel=0.1)


def test_a_deleted_record_is_missing_from_the_next_full_pass():
    traffic = Traffic(1, "clean", rates={"deletion": 0.05}, size=DENSE)
    sent = {message.key for message in traffic.take(500)}
    still_there = {message.key for message in traffic.talent.reemit()}
    assert still_there < sent
    assert 0 < len(sent - still_there) <= traffic.injected["deletion"]


@pytest.mark.parametrize("messages", [1, 2, 7, 300])
def test_take_is_exact_even_with_every_fault_at_every_change(messages):
    traffic = Traffic(messages, rates=dict.fromkeys(FAULTS, 1) | {"lost": 0.5}, size=DENSE)
    assert sum(isinstance(item, Message) for item in traffic.take(messages)) == messages


def test_take_sends_what_is_held_back_before_it_ends():
    traffic = Traffic(1, "clean", rates={"late-duplicate": 1})
    copies = Counter(traffic.take(40))
    assert list(copies.values()) == [2] * 20


def test_the_same_seed_gives_the_same_bytes_in_another_process():
    code = (
        "from simulator.talent import *; from hashlib import sha256\n"
        "for seed in 5, 6: print(sha256(repr([*Traffic(seed, 'hostile').take(3000)]).encode()).hexdigest())"
    )
    one, other = (
        subprocess.check_output([sys.executable, "-c", code], env=os.environ | {"PYTHONHASHSEED": salt})
        for salt in ("1", "2")
    )
    assert one == other
    assert len(set(one.split())) == 2


def test_shards_share_no_id_message_id_or_code():
    def used(shard):
        sent = bodies(Traffic(1, "clean", rates={"early-city": 0.1}, shard=(shard, 3), growth=0.3).take(1500))
        return {word for body in sent for word in (body["MessageId"], body["Payload"]["Id"], *codes_of(body))}

    shards = [used(shard) for shard in range(3)]
    assert len(set().union(*shards)) == sum(map(len, shards))


def test_records_are_skewed_named_in_several_scripts_and_have_uuids():
    sent = bodies(Traffic(1, "clean").take(5000))
    cities = Counter(body["Payload"]["Id"] for body in sent if body["kind"] == "city")
    assert max(cities.values()) > 50 > 2 * sorted(cities.values())[len(cities) // 2]
    assert len({ord(body["Payload"]["Name"][0]) >> 8 for body in sent}) > 5
    assert all(UUID(id).version == 4 for id in cities)
    assert {body["CreatedAt"][-1] for body in sent} == {"Z", "0"}


def test_an_import_sends_each_record_once_and_again_under_new_message_ids():
    table = TalentTables(1, Size(cities=500))
    first, again = (list(table.initial_import(emission=emission)) for emission in (0, 1))
    assert set(symptoms(first)) <= {"late"}  # each handbook's times begin at the origin
    assert len({message.key for message in first}) == len(first) == 600
    assert len({body["MessageId"] for body in bodies(first + again)}) == 1200
    assert [body | {"MessageId": 0} for body in bodies(first)] == [
        b | {"MessageId": 0} for b in bodies(again)
    ]


@pytest.mark.parametrize(
    "stream",
    [
        lambda: TalentTables(1, Size(cities=10**9)).initial_import(count(ORIGIN_TICKS).__next__),
        lambda: Traffic(1, "hostile", size=DENSE, growth=0.5),
    ],
)
def test_memory_does_not_grow_with_the_stream(stream):
    items = stream()
    tracemalloc.start()
    try:
        deque(islice(items, 20_000), maxlen=0)
        kept, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert kept < 1_000_000  # the records of so many messages would take ten times that


def test_talent_reemits_its_newest_versions_countries_first():
    talent = Talent()
    talent.say("city", {"Id": "a", "Region": {"Id": "r", "Name": "Old"}}, "m1", 10)
    talent.say("city", {"Id": "b", "Region": {"Id": "r", "Name": "New"}}, "m2", 20)
    newest = talent.say("country", {"Id": "no", "Name": "Norge"}, "m3", 30)
    talent.say("country", {"Id": "no", "Name": "Norway"}, "m4", 5)
    talent.say("currency", {"Id": "gone"}, "m5", 40)
    assert [talent.delete("currency", "gone"), talent.delete("currency", "gone")] == [True, False]

    original = list(talent.reemit())
    assert original[0] == newest
    assert [body["MessageId"] for body in bodies(original)] == ["m3", "m1", "m2"]

    fresh = bodies(talent.reemit(clock=count(100).__next__, message_ids=message_ids(1), kinds=["city"]))
    assert [parse_ticks(body["CreatedAt"]) for body in fresh] == [100, 101]
    assert [body["Payload"]["Region"]["Name"] for body in fresh] == ["New", "New"]
    assert not {body["MessageId"] for body in fresh} & {"m1", "m2"}


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"profile": "hostle"}, "did you mean `hostile`"),
        ({"rates": {"duplicates": 0.1}}, "did you mean `duplicate`"),
        ({"rates": {"broken": 5}}, "from 0 to 1"),
        ({"rates": {"broken": float("nan")}}, "from 0 to 1"),
        ({"rates": {"lost": 1}}, "from 0 to 0.9"),
        ({"shard": (2, 2)}, "no shard 2 of 2"),
    ],
)
def test_wrong_options_are_refused(options, words):
    with pytest.raises(ValueError, match=words):
        Traffic(1, **options)
