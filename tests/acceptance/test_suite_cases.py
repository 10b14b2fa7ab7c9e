from contextlib import closing, nullcontext

import pytest
from confluent_kafka import Consumer
from msgspec.json import decode

from acceptance.checker import judge
from acceptance.checker.verdict import worst
from acceptance.engine import criteria, schemas
from acceptance.engine.criteria import CRITERIA, cases_of, choose_criteria, run_criteria, waived
from acceptance.engine.jobs import run_cases
from acceptance.engine.running import Subject
from acceptance.mutants import find
from simulator.core.errors import UserError
from simulator.core.handbooks import OUT_KIND, SOURCE_KIND, SOURCE_TOPIC
from simulator.core.history import History
from simulator.core.messages import Message
from simulator.core.waiting import wait_for
from simulator.live import LiveWorlds
from simulator.target import load_target
from simulator.target.reference import REFERENCE_FILE
from simulator.virtual import VirtualWorlds
from tests.kafka_alone import kafka_alone

VIRTUAL = Subject("virtual")
# With Kafka alone on a shared sync nothing is freed, and there are about 40 such codes.
MOST_COUNTRY_CODES = 20


def judge_suite(subject, seed=0, chosen=()):
    return {
        criterion: worst(run.judgement.verdict for run in runs)
        for criterion, runs in run_criteria(subject, seed, chosen).items()
    }


@pytest.fixture(scope="module")
def runs():
    return run_criteria(VIRTUAL, seed=1)


def test_the_reference_passes_again_and_again():
    for seed in (2, 3):
        assert judge_suite(VIRTUAL, seed) == dict.fromkeys(CRITERIA, "pass")


def test_each_criterion_has_several_cases_and_covers_its_handbooks(runs):
    for criterion, own in runs.items():
        rounds = [round_ for run in own for round_ in run.history.rounds]
        sent = {SOURCE_KIND[m.topic] for round_ in rounds for m in round_.done if isinstance(m, Message)}
        published = {OUT_KIND.get(m.topic) for round_ in rounds for m in round_.seen.published}
        wanted = {"country", "city"} if criterion in ("AC4", "AC5") else set(SOURCE_TOPIC)
        assert len(own) >= 2
        assert wanted <= sent & published, criterion


def test_the_suite_is_frugal_with_country_codes(runs):
    countries = [run.judgement.replica["country"] for own in runs.values() for run in own]
    assert sum(map(len, countries)) <= MOST_COUNTRY_CODES


def test_with_no_group_named_ac9_is_inconclusive_unless_it_is_waived(tmp_path):
    runs = run_cases(cases_of(["AC9"]), VirtualWorlds(blind={"groups": "topics.downstream_groups"}))
    assert [run.status for run in runs] == ["inconclusive", "pass", "pass"]
    assert "give topics.downstream_groups, or waive AC9" in runs[0].findings[0].title
    (file := tmp_path / "target.toml").write_text(REFERENCE_FILE.read_text() + '[signoff.waive]\nac9 = "why"')
    assert [waived(run, load_target(file)).status for run in runs] == ["waived", "pass", "pass"]


def test_a_history_that_is_judged_again_keeps_its_schemas_failures(monkeypatch):
    monkeypatch.setattr(schemas, "event_problems", lambda *_: [("Payload.Name: too long", True)])
    for run in run_criteria(VIRTUAL, 1, ["AC9"])["AC9"]:
        again = judge(decode(run.history.encode(), type=History))
        assert (again.verdict, again.findings) == ("fail", run.findings)


def test_with_kafka_alone_what_cannot_be_seen_is_inconclusive(monkeypatch):
    monkeypatch.setattr(criteria, "open_worlds", lambda *_, **__: nullcontext(kafka_alone()))
    assert judge_suite(VIRTUAL) == dict.fromkeys(CRITERIA, "inconclusive") | {"AC5": "pass"}


@pytest.mark.parametrize("name", ["stale-republished", "no-dedup"])
def test_with_kafka_alone_what_shows_there_still_fails(monkeypatch, name):
    mutant = find(name)
    monkeypatch.setattr(criteria, "open_worlds", lambda *_, **__: nullcontext(kafka_alone(mutant.parts)))
    assert judge_suite(VIRTUAL, chosen=[mutant.breaks]) == {mutant.breaks: "fail"}


def test_criteria_are_read_as_people_type_them():
    assert choose_criteria(["ac7,", "2", "Ac-5,AC2"]) == ["AC2", "AC5", "AC7"]
    with pytest.raises(UserError, match="'AC10' is not a criterion"):
        choose_criteria(["AC10"])


@pytest.mark.servers
def test_a_downstream_group_that_holds_a_talent_partition_fails_ac9(stack, tmp_path):
    file = tmp_path / "target.toml"
    file.write_text(REFERENCE_FILE.read_text() + '\n[topics]\ndownstream_groups = ["chessboard"]\n')
    with LiveWorlds(stack, load_target(file)) as worlds:
        with worlds.rig(seed=0, fresh=False) as rig:
            target = rig.target
        cases = cases_of(["AC9"])[:1]
        runs = run_cases(cases, worlds)
        settings = {"group.id": target.downstream_groups[0], "group.protocol": "consumer"}
        with closing(Consumer(target.kafka | settings)) as consumer:
            for topic in ("pin.handbook.cities.v1", SOURCE_TOPIC["city"]):
                real = target.topic(topic)
                consumer.subscribe([real])

                def holds_it(real=real):
                    consumer.poll(0.05)
                    return real in {partition.topic for partition in consumer.assignment()}

                wait_for(holds_it, "the downstream's partitions", 60)
                runs += run_cases(cases, worlds)

    absent, allowed, forbidden = (run.judgement for run in runs)
    assert (absent.verdict, "chessboard has no member" in absent.findings[0].title) == ("inconclusive", True)
    assert (allowed.verdict, allowed.findings) == ("pass", [])
    assert forbidden.verdict == "fail"
    assert "chessboard reads Talent" in forbidden.findings[0].title
