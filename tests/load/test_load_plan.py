import json
import re
import tracemalloc
from collections import Counter
from contextlib import closing
from itertools import cycle, islice
from types import SimpleNamespace

import pytest

from load.driver.faults import read_faults
from load.worker.ahead import Supply, made_ahead
from load.worker.events import Events
from load.worker.link import fitting, link_to
from load.worker.plan import LoadShape, Plan
from simulator.core.actions import Fault
from simulator.core.errors import UserError
from simulator.core.messages import Message
from simulator.core.ticks import ORIGIN_SECONDS, ORIGIN_TICKS, TICKS_PER_SECOND, parse_ticks
from simulator.talent import Size, event
from simulator.target import Namespace, reference_target


def per_second(plan):
    counts = Counter(int(due + 1e-9) for due, _ in plan.arrivals())
    return [counts[second] for second in range(int(plan.duration))]


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        (LoadShape.steady, [100] * 10),
        (LoadShape.initial_import, [100] * 10),
        (LoadShape.ramp, [5, 15, 25, 35, 45, 55, 65, 75, 85, 95]),
        (LoadShape.spike, [100] * 5 + [500] + [100] * 4),
        (LoadShape.resync_storm, [100] * 5 + [500] + [100] * 4),
    ],
)
def test_each_shape_has_its_rate_in_each_second(shape, expected):
    plan = Plan(100, 10, shape=shape)
    assert per_second(plan) == expected
    assert plan.scheduled() == sum(expected)
    assert [round(plan.due_before(s + 1) - plan.due_before(s)) for s in range(10)] == expected


@pytest.mark.parametrize("shape", LoadShape)
def test_workers_share_the_schedule_exactly(shape):
    plan = Plan(33.3, 7, shape=shape)
    parts = [list(plan.arrivals((number, 3))) for number in range(3)]
    assert all(part == sorted(part) for part in parts)
    assert sorted(arrival for part in parts for arrival in part) == list(plan.arrivals())


@pytest.mark.parametrize(
    ("plan", "words"),
    [
        (Plan(0, 10), "--rate"),
        (Plan(float("nan"), 10), "--rate"),
        (Plan(float("inf"), 10), "--rate"),
        (Plan(10, 0), "--duration"),
        (Plan(10, 5, warm_up=5), "--warm-up"),
        (Plan(0.1, 5, warm_up=1), "no event"),
    ],
)
def test_a_plan_that_cannot_be_measured_is_refused(plan, words):
    with pytest.raises(UserError, match=words):
        plan.check()


def test_an_impossible_rate_is_tried_and_its_schedule_takes_no_memory():
    plan = Plan(1e9, 30)
    plan.check()
    assert next(plan.arrivals()) == (0, "changes")


def bodies(plan):
    events = Events(plan, Size(), (0, 1)).from_epoch(ORIGIN_TICKS)
    return [(due, message.topic.split(".")[-2], json.loads(message.value)) for due, message in events]


def test_clean_traffic_is_stamped_when_due_and_mostly_cities_sent_once():
    sent = bodies(Plan(1000, 3, profile="clean"))
    stamps = [(parse_ticks(body["CreatedAt"]) - ORIGIN_TICKS) / TICKS_PER_SECOND for _, _, body in sent]
    assert stamps[100:] == pytest.approx([due for due, _, _ in sent[100:]], abs=1e-4)
    assert stamps[0] == 0
    copies = Counter(body["Payload"]["Id"] for _, handbook, body in sent if handbook == "cities")
    assert sum(count == 1 for count in copies.values()) > len(sent) / 2


START = ORIGIN_SECONDS + 365 * 86_400 + 14 * 3600 - 2  # just before midnight, and as far on as a future clock


def supplied(plan, start=START, **options):
    with closing(Supply(Events(plan, Size(), (0, 1)), **options)) as supply:
        return [event for some in supply.from_second(start) for event in some]


@pytest.mark.parametrize("ahead", [True, False])
@pytest.mark.parametrize("shape", [LoadShape.resync_storm, LoadShape.initial_import])
def test_events_that_are_made_ahead_are_those_that_the_seed_gives_at_the_start(shape, ahead):
    plan = Plan(777, 5, shape=shape, profile="hostile", seed=3)
    expected = Events(plan, Size(), (0, 1)).from_epoch(START * TICKS_PER_SECOND)
    for found, (due, message) in zip(supplied(plan, ahead=ahead), expected, strict=True):
        if not re.search(
            rb'"CreatedAt":"[^"]{0,18}$', message.value or b""
        ):  # unless it was cut within its time
            assert found == (due, message)


def test_a_clock_that_counts_minutes_moves_by_whole_minutes():
    ((_, first),) = supplied(Plan(1, 1, profile="clean"), ORIGIN_SECONDS + 119, ahead=True, clock_seconds=60)
    assert json.loads(first.value)["CreatedAt"] == "2026-03-01T13:01:00+03:00"


def test_events_that_are_made_ahead_wait_on_disk():
    sample = Message("topic", b"key", bytes(1000))
    events = SimpleNamespace(from_epoch=lambda _: ((0.0, sample) for _ in range(30_000)))
    tracemalloc.start()
    with closing(Supply(events, ahead=True)) as supply:
        count = sum(map(len, supply.from_second(START)))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (count, peak < 6e6, supply.making_seconds > 0) == (30_000, True, True)
    assert [made_ahead(Plan(3200, seconds), 1) for seconds in (1250, 86_400)] == [4_000_000, 0]


def test_the_shards_of_a_long_run_share_no_record_no_message_id_and_no_code():
    plan = Plan(1000, 4000, profile="clean")
    link = link_to(reference_target(), Namespace(), plan, 2)
    owners = {}
    for worker in range(2):
        events = Events(plan, link.size, (worker, 2), None, link.shards).from_epoch(ORIGIN_TICKS)
        for (_, message), shard in zip(islice(events, 10_000), cycle(range(worker, link.shards, 2))):
            body = json.loads(message.value)
            payload = body["Payload"]
            names = [
                body["MessageId"],
                payload["Id"],
                payload.get("CountryId"),
                (payload.get("Region") or {}).get("Id"),
            ]
            names += [
                (message.topic, field, code)
                for field in ("Alpha2", "Alpha3", "Code", "Numeric")
                if (code := payload.get(field))
            ]
            assert {owners.setdefault(name, shard) for name in names if name} == {shard}
    assert set(owners.values()) == set(range(80))


def test_a_language_that_needs_a_stand_in_code_gets_its_own():
    target = reference_target()
    target.contract.lacks["language"] = ("Alpha3",)
    german = event(
        "language", {"Id": "x", "Name": "German", "Alpha2": None, "Alpha3": "deu"}, "m", ORIGIN_TICKS
    )
    assert json.loads(fitting(target, (0, 2))(german).value)["Payload"]["Alpha2"] == "de"


def test_an_import_sends_each_record_once_and_countries_first():
    sent = bodies(Plan(500, 1, shape=LoadShape.initial_import))
    assert len({body["Payload"]["Id"] for _, _, body in sent}) == 500
    assert (sent[0][1], sent[-1][1]) == ("countries", "cities")


def test_a_storm_sends_known_records_again_under_new_message_ids():
    calm, stormy = (
        bodies(Plan(500, 2, shape=s, profile="clean")) for s in (LoadShape.steady, LoadShape.resync_storm)
    )
    assert len({body["MessageId"] for _, _, body in stormy}) == len(calm) + 400
    assert len({body["Payload"]["Id"] for _, _, body in stormy}) <= len(calm) + 5 - 100


def test_a_lasting_fault_brings_its_own_end():
    assert read_faults(["Stop_Kafka for 2s at 1s"], 30) == [
        (1, Fault("stop-kafka")),
        (3, Fault("start-kafka")),
    ]
    assert read_faults(["Freeze  at 10 s for 5s", "crash at 12"], 30) == [
        (10, Fault("freeze")),
        (12, Fault("crash")),
        (15, Fault("thaw")),
    ]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("freeze", "write it like"),
        ("melt at 1s", "unknown fault 'melt'; use one of: crash"),
        ("thaw at 1s", "no cure"),
        ("freeze at 1s at 2s for 1s", "once each"),
        ("freeze at 1s", "how long"),
        ("crash at 1s for 2s", "leave out"),
        ("freeze at soon for 2s", "not a duration"),
        ("freeze at 28s for 5s", "over within"),
    ],
)
def test_a_wrong_fault_is_explained(text, words):
    with pytest.raises(UserError, match=words):
        read_faults([text], 30)
