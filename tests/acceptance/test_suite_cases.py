from contextlib import closing, contextmanager, nullcontext

import pytest
from confluent_kafka import Consumer

from acceptance import test_ac9_downstream as ac9
from acceptance.checker.verdict import worst
from acceptance.harness import case_runner as case_running
from acceptance.harness import suite
from acceptance.harness.case_runner import STUCK_CASES_IN_A_ROW, CaseRunner
from acceptance.harness.criteria import CRITERIA, choose_criteria
from acceptance.harness.running import Subject
from acceptance.harness.suite import run_suite
from acceptance.mutants import find
from simulator.core.errors import UserError
from simulator.core.handbooks import OUT_KIND, SOURCE_KIND, SOURCE_TOPIC
from simulator.core.history import Seen
from simulator.core.messages import Message
from simulator.core.waiting import wait_for
from simulator.live import LiveRigs
from simulator.target import TargetLimit, load_target
from simulator.target.reference import REFERENCE_FILE
from simulator.virtual import VirtualRigs
from tests.kafka_alone import kafka_alone

VIRTUAL = Subject("virtual")
ONE_EVENT = "steps: [currency: {id: euro, code: EUR}]"
# With Kafka alone on a shared sync nothing is freed, and there are about 40 such codes.
MOST_COUNTRY_CODES = 20


def judge_suite(subject, seed=0, criteria=()):
    return {
        criterion: worst(run.judgement.verdict for run in runs)
        for criterion, runs in run_suite(subject, seed, criteria).items()
    }


@pytest.fixture(scope="module")
def runs():
    return run_suite(VIRTUAL, seed=1)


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


def test_with_no_group_named_ac9_says_so(runs):
    notes = [each.title for run in runs["AC9"] for each in run.judgement.findings]
    assert ["not checked" in note for note in notes] == [True]


def test_with_kafka_alone_what_cannot_be_seen_is_inconclusive(monkeypatch):
    monkeypatch.setattr(suite, "open_rigs", lambda *_, **__: nullcontext(kafka_alone()))
    assert judge_suite(VIRTUAL) == dict.fromkeys(CRITERIA, "inconclusive") | {"AC5": "pass"}


@pytest.mark.parametrize("name", ["stale-republished", "no-dedup"])
def test_with_kafka_alone_what_shows_there_still_fails(monkeypatch, name):
    mutant = find(name)
    monkeypatch.setattr(suite, "open_rigs", lambda *_, **__: nullcontext(kafka_alone(mutant.parts)))
    assert judge_suite(VIRTUAL, criteria=[mutant.breaks]) == {mutant.breaks: "fail"}


def test_criteria_are_read_as_people_type_them():
    assert choose_criteria(["ac7,", "2", "Ac-5,AC2"]) == ["AC2", "AC5", "AC7"]
    with pytest.raises(UserError, match="'AC10' is not a criterion"):
        choose_criteria(["AC10"])


@pytest.mark.parametrize("error", [KeyError("a bug"), UserError("no server"), KeyboardInterrupt()])
def test_an_error_in_a_case_reaches_the_caller(monkeypatch, error):
    calls = []

    def broken(*arguments, **keywords):
        calls.append(arguments)
        raise error

    monkeypatch.setattr(case_running, "run_and_judge", broken)
    with pytest.raises(type(error)):
        judge_suite(VIRTUAL)
    assert len(calls) == 1


def test_a_case_with_no_free_code_is_inconclusive(monkeypatch):
    def exhausted(*arguments, **keywords):
        raise TargetLimit("no country Alpha2 is free")

    monkeypatch.setattr(case_running, "run_and_judge", exhausted)
    judgement = CaseRunner(VirtualRigs(), 0).run_case("AC1", ONE_EVENT).judgement
    assert (judgement.verdict, judgement.findings[0].check) == ("inconclusive", "not-run")
    assert "no country Alpha2 is free" in judgement.findings[0].title


def test_a_sync_that_is_always_stuck_is_not_waited_for_in_every_case():
    class StuckRigs:
        stack = "local"

        @contextmanager
        def rig(self, **choices):
            with VirtualRigs().rig(**choices) as rig:
                rig.settle = lambda drain: Seen(stuck="no offset was committed")
                yield rig

    case_runner = CaseRunner(StuckRigs(), 0)
    verdicts = [
        case_runner.run_case("AC1", ONE_EVENT).judgement.verdict for _ in range(STUCK_CASES_IN_A_ROW + 2)
    ]
    assert verdicts == ["fail"] * STUCK_CASES_IN_A_ROW + ["inconclusive"] * 2


@pytest.mark.servers
def test_a_downstream_group_that_holds_a_talent_partition_fails_ac9(stack, tmp_path):
    file = tmp_path / "target.toml"
    file.write_text(REFERENCE_FILE.read_text() + '\n[topics]\ndownstream_groups = ["chessboard"]\n')
    with LiveRigs(stack, load_target(file)) as rigs:
        with rigs.rig(seed=0, fresh=False) as rig:
            target = rig.target
        case_runner = CaseRunner(rigs, 0)
        settings = {"group.id": target.downstream_groups[0], "group.protocol": "consumer"}
        with closing(Consumer(target.kafka | settings)) as consumer:
            for topic in ("pin.handbook.cities.v1", SOURCE_TOPIC["city"]):
                real = target.topic(topic)
                consumer.subscribe([real])

                def holds_it(real=real):
                    consumer.poll(0.05)
                    return real in {partition.topic for partition in consumer.assignment()}

                wait_for(holds_it, "the downstream's partitions", 60)
                ac9.test_no_downstream_reads_talent(lambda scenario: case_runner.run_case("AC9", scenario))

    allowed, forbidden = (run.judgement for run in case_runner.runs["AC9"])
    assert (allowed.verdict, allowed.findings) == ("pass", [])
    assert forbidden.verdict == "fail"
    assert "chessboard reads Talent" in forbidden.findings[0].title
