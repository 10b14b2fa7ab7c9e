"""Each stock default on real servers, in short. `make variants` gives them all the cases and scenarios."""

from contextlib import contextmanager

import pytest

from acceptance.engine.running import play_and_judge
from acceptance.mutants import find
from scenarios.loading import parse_scenario
from simulator.core.ticks import ORIGIN_TICKS
from simulator.core.waiting import wait_for
from simulator.live import LiveWorlds
from simulator.live.barriers import Barriers
from simulator.talent import event
from simulator.target import Misconfigured, reference_target

pytestmark = pytest.mark.servers

EACH_OUTCOME = """
steps:
  - country: {id: kz, name: Kazakhstan, alpha2: KZ, at: 10s}
  - expect: {country: kz, outcome: created, checkpoint: Synced}
  - country: {id: kz, name: Older, at: 5s}
  - country: {id: rival, name: Rival, alpha2: KZ}
  - expect: {country: rival, dead_letter: iso-conflict, checkpoint: Conflict}
  - city: {id: osh, name: Osh, country: kg, region: {id: south, name: South}}
  - expect: {city: osh, outcome: waiting}
  - country: {id: kg, name: Kyrgyzstan, alpha2: KG}
  - drain
  - expect: {city: osh, outcome: created}
"""


# It commits at once, and keeps its messages in memory for a while.
FORGETFUL = """
import sys, time
from dataclasses import replace
from reference_sync.cli import main
from reference_sync.parts import STANDARD
from reference_sync.service import Service

class Forgetful(Service):
    def handle(self, messages):
        self.commit_offsets()
        time.sleep(2)
        yield from super().handle(messages)

main(sys.argv[1:], replace(STANDARD, service=Forgetful))
"""


@contextmanager
def rig_of(stack, name, **changes):
    variant = find(name)
    target = reference_target(program=variant.program, strict=False, changes=variant.changes | changes)
    with LiveWorlds(stack, target) as worlds, worlds.rig(seed=0) as rig:
        yield rig


def judged(rig, scenario):
    return play_and_judge(parse_scenario(scenario, "test", 0), rig).judgement


def checks(rig, scenario):
    """Of a run that passes."""
    judgement = judged(rig, scenario)
    assert judgement.verdict == "pass", judgement.findings
    return {finding.check for finding in judgement.findings}


def test_a_sync_that_commits_rarely_is_judged_by_its_traces(stack):
    with rig_of(stack, "commits-every-minute") as rig:
        assert checks(rig, EACH_OUTCOME) == {"commits-slowly"}
        assert not any(rig.sync.topics.committed().values())


def test_a_commit_is_awaited_past_the_deadline_where_there_is_no_trace_and_before_a_fault(stack):
    scenario = """
    steps:
      - country: {id: kz, name: Kazakhstan, alpha2: KZ, message_id: one}
      - country: {id: kz, name: Again, message_id: one}
      - country: {id: rival, name: Rival, alpha2: KZ}
      - fault: restart
      - country: {id: kz, name: Qazaqstan}
      - expect: {country: kz, published: 2}
    """
    with rig_of(stack, "commits-every-5s", deadline="2s") as rig:
        assert checks(rig, scenario) == {"commits-slowly"}
        assert rig.sync.metrics()["dlq"] == 1


def test_an_inbox_is_a_note(stack):
    with rig_of(stack, "inbox") as rig:
        assert checks(rig, EACH_OUTCOME) == {"commits-early"}


def test_a_city_that_leaves_the_inbox_amid_a_look_is_seen_waiting(stack, monkeypatch):
    with rig_of(stack, "inbox") as rig:
        monkeypatch.setattr(Barriers, "flush", lambda *_, **__: wait_for(rig.probes.waiting, "the city", 30))
        rig.send([event("city", {"Id": "osh", "Name": "Osh", "CountryId": "kg"}, "one", ORIGIN_TICKS)])
        assert rig.settle(drain=False).waiting == ["osh"]


def test_an_inbox_that_was_slow_once_is_not_awaited_until_a_city_s_retries_run_out(stack):
    scenario = """
    steps:
      - city: {id: osh, name: Osh, country: kg}
      - city: {id: osh, name: Oš}
      - country: {id: kg, name: Kyrgyzstan, alpha2: KG}
      - drain
      - expect: {city: osh, fields: {name: Oš}, dead_letter: none}
    """
    with rig_of(stack, "inbox", retry_budget=["8s", "39s"]) as rig:
        rig.sync.observed.commits_early, rig.sync.observed.longest_lag = True, 25
        assert checks(rig, scenario) <= {"commits-early"}


def test_an_inbox_that_a_crash_empties_fails(stack):
    scenario = """
    steps:
      - burst:
          - country: {id: kz, name: Kazakhstan, alpha2: KZ}
          - fault: {do: crash, after: offsets-committed}
    """
    target = reference_target(
        program=["{python}", "-c", FORGETFUL],
        strict=False,
        changes=find("inbox").changes | {"deadline": "3s", "session_timeout": "0s"},
    )
    with LiveWorlds(stack, target) as worlds, worlds.rig(seed=0) as rig:
        findings = judged(rig, scenario).findings
    assert [finding.check for finding in findings if finding.severity == "fail"] == ["lost"]


def test_spring_s_retries_and_dead_letters_pass(stack):
    with rig_of(stack, "spring-defaults") as rig:
        assert checks(rig, EACH_OUTCOME) <= {"released-late"}


def test_an_offset_that_cannot_be_read_is_a_note_and_attempts_said_to_be_absent_are_none(stack):
    scenario = """
    steps:
      - country: {id: kz, name: Kazakhstan, alpha2: KZ}
      - country: {id: rival, name: Rival, alpha2: KZ, at: 5s, message_id: again}
      - country: {id: rival, name: Rival, alpha2: KZ, at: 5s, message_id: again}
      - expect: {country: rival, outcome: conflict, dead_letter: iso-conflict}
    """
    with rig_of(stack, "unreadable-offsets") as rig:
        judgement = judged(rig, scenario)
    assert judgement.verdict == "pass", judgement.findings
    titles = [finding.title for finding in judgement.findings if finding.check == "dead-letter-layout"]
    assert titles and all("SourceOffset" in title for title in titles)
    assert rig.setup.letters_lack == ("Attempts",)


def test_a_scenario_s_words_reach_a_sync_as_guids(stack):
    with rig_of(stack, "guid-ids") as rig:
        assert checks(rig, EACH_OUTCOME) <= {"commits-slowly"}


def test_a_cached_metric_is_read_again(stack):
    scenario = """
    steps:
      - country: {id: kz, name: Kazakhstan, alpha2: KZ, at: 10s}
      - country: {id: kz, name: Older, at: 5s}
      - expect: {metric: stale_events, at_least: 1}
    """
    with rig_of(stack, "cached-metrics") as rig:
        assert checks(rig, scenario) <= {"commits-slowly"}


SENT_TO_THE_DEAD = """
steps:
  - fault: kill
  - country: {id: kz, name: Kazakhstan, alpha2: KZ}
  - fault: start
  - expect: {country: kz, outcome: created}
"""


def test_a_sync_that_starts_at_the_latest_offset_misses_nothing(stack):
    with rig_of(stack, "starts-at-latest") as rig:
        assert checks(rig, SENT_TO_THE_DEAD) <= {"long-session"}


def test_a_dead_instance_s_session_is_waited_out_past_the_deadline(stack):
    env = find("long-session").changes["start"]["env"] | {"HANDBOOK_SYNC_KAFKA_SESSION_TIMEOUT_MS": "9000"}
    with rig_of(stack, "long-session", start={"env": env}, deadline="2s", commit_interval="0s") as rig:
        assert checks(rig, SENT_TO_THE_DEAD) <= {"long-session"}


def test_times_in_dotnet_s_ticks_stop_a_run_and_give_no_verdict(stack):
    query = """SELECT entity_type AS type, external_id AS id, status, last_event_id,
        last_event_ticks + 621355968000000000 AS last_event_at FROM checkpoints"""
    with (
        rig_of(stack, "cached-metrics", sql={"times": None, "checkpoints": query}) as rig,
        pytest.raises(Misconfigured, match=r'3995.*sql.times = "ticks"'),
    ):
        judged(rig, EACH_OUTCOME)
