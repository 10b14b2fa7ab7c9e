"""A sync is not failed for what the harness could not see, or for a limit that nobody set."""

import pytest

from acceptance.engine.jobs import Engine
from simulator.core.expectations import ExpectMetric, ExpectRecord
from simulator.core.handbooks import COUNTRY_NOT_FOUND
from simulator.target import ProbeError
from simulator.virtual import VirtualWorlds
from tests.acceptance.histories import KAFKA_ALONE, Tape
from tests.acceptance.test_engine import ONE_EVENT


def judged(tape):
    judgement = tape.judge()
    return judgement.verdict, "retry_budget" in judgement.findings[0].title


BUDGETS = pytest.mark.parametrize(("assumed", "result"), [(True, "inconclusive"), (False, "fail")])


@BUDGETS
def test_a_city_that_is_seen_waiting_for_minutes(assumed, result):
    tape = Tape()
    tape.budget_assumed = assumed
    tape.round(oslo := tape.city("oslo", 10), waiting=["oslo"])
    tape.round(seconds=280, waiting=["oslo"])
    tape.round(out=[tape.letter(oslo, COUNTRY_NOT_FOUND)], drained=True)
    assert judged(tape) == (result, assumed)


@BUDGETS
@pytest.mark.parametrize("country_comes", [False, True])
def test_a_city_that_may_wait_unseen(assumed, result, country_comes):
    tape = Tape(KAFKA_ALONE)
    tape.budget_assumed = assumed
    tape.apply(tape.country("se", "Sweden", 5))
    tape.round(tape.city("oslo", 10))
    if country_comes:
        tape.apply(tape.country("no", "Norway", 20))
    outcome = "created" if country_comes else "dead-lettered"
    tape.round(seconds=70, drained=True, expect=[ExpectRecord(kind="city", id="oslo", outcome=outcome)])
    assert judged(tape) == (result, assumed)


def test_a_last_look_that_broke_halfway_blames_nobody():
    tape = Tape()
    tape.apply(
        tape.country("no", "Norway", 10), metrics={"dlq": 0}, expect=[ExpectMetric(metric="dlq", at_least=1)]
    )
    sent = [
        tape.country("no", "Norge", 20),
        tape.country("se", "Sweden", 20),
        tape.country("fi", "Finland", 20),
    ]
    tape.round(*sent, out=[tape.out(one) for one in sent[:2]], rows=[], stuck="no SQL", blameless="unseen")
    tape.rounds[-1].seen.flushed = False
    assert tape.judge().verdict == "inconclusive", tape.judge().findings


def test_a_probe_that_is_lost_between_cases_leaves_the_rest_inconclusive():
    class Attached(VirtualWorlds):
        stack, answers = "target", True

        def rig(self, **choices):
            if not self.answers:
                raise ProbeError("sql.url: connection refused")
            return super().rig(**choices)

    engine, case = Engine(worlds := Attached()), ONE_EVENT
    assert engine.play(case)[0].verdict == "pass"
    worlds.answers = False
    (run,) = engine.play(case)
    assert (run.verdict, "connection refused" in run.findings[0].title) == ("inconclusive", True)
    with pytest.raises(ProbeError):  # from the start, it is a mistake of the set-up
        Engine(worlds).play(case)
