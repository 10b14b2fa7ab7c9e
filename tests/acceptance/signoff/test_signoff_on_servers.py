"""The parts of a sign-off that only real servers show. `synclab mutants --slow` has a mutant for each check."""

import pytest
from msgspec.json import decode

from acceptance.checker import judge
from acceptance.engine.running import Subject
from acceptance.signoff.parts import cases_of, sign_off
from acceptance.signoff.settings import SignOffPlan, read_plan
from simulator.core.history import History
from tests.simulator.test_live_targets import already_running

pytestmark = pytest.mark.servers


def rows_of(subject, plan, *parts, only=""):
    cases = [case for part in parts for case in cases_of(part, plan, 1) if only in str(case.file)]
    result = sign_off(subject, plan, cases)
    return result, {row.requirement.id: row for row in result.rows() if row.requirement.part in parts}


def test_a_log_that_lacks_one_time_fails_its_own_row_and_the_counters_hold():
    subject = Subject("local", mutant="log-without-last-event-at")
    plan = read_plan(subject, (), alerts=True)
    result, rows = rows_of(subject, plan, "observability", only="counters-and-logs")
    for run in result.runs:
        assert judge(decode(run.history.encode(), type=History)).findings == run.findings
    assert [id for id, row in rows.items() if row.reasons] == ["logs"]
    assert (rows["logs"].verdict, rows["handbook_sync_dlq_total"].verdict) == ("fail", "pass")
    assert "LastEventAt of 4 of" in rows["logs"].evidence
    assert len(rows) == 11


def test_on_a_shared_environment_a_part_that_needs_a_fault_says_what_to_add(live_worlds):
    with live_worlds.rig(seed=0, fresh=False) as theirs:
        plan = SignOffPlan(already_running(theirs.target))
        result, rows = rows_of(Subject(), plan, "durability", "concurrency")
    assert result.parts() == {"durability": "inconclusive", "concurrency": "inconclusive"}
    assert "a running sync hides its traffic" in rows["step-8"].evidence
    assert "add faults.kill, faults.start to" in str([it.finding.title for it in rows["step-8"].reasons])
    assert "add faults.read-only-postgres" in str(
        [it.finding.title for it in rows["error-infrastructure"].reasons]
    )
    assert "run 2 instances" in rows["INV-HND-2"].evidence
