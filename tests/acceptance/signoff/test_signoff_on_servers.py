"""The parts of a sign-off that only real servers show. `synclab mutants --slow` has a mutant for each check."""

import pytest

from acceptance.harness.running import Subject
from acceptance.signoff.parts import PARTS, sign_off
from acceptance.signoff.settings import Wishes, read_wishes
from tests.simulator.test_live_targets import already_running

pytestmark = pytest.mark.servers


def rows_of(subject, wishes, *parts):
    result = sign_off(subject, wishes, {part: PARTS[part] for part in parts}, seed=1)
    return result, {row.requirement.id: row for row in result.rows() if row.requirement.part in parts}


def test_a_log_that_lacks_one_time_fails_its_own_row_and_the_metrics_and_alerts_hold():
    subject = Subject("local", mutant="log-without-last-event-at")
    wishes = read_wishes(subject, (), alerts=True)
    _, rows = rows_of(subject, wishes, "observability")
    assert {id: row.verdict for id, row in rows.items() if row.verdict != "pass"} == {"logs": "fail"}
    assert "LastEventAt of 4 of" in rows["logs"].evidence
    assert len(rows) == 11


def test_on_a_shared_environment_a_part_that_needs_a_fault_says_what_to_add(live_rigs):
    with live_rigs.rig(seed=0, fresh=False) as theirs:
        wishes = Wishes(already_running(theirs.target))
        result, rows = rows_of(Subject(), wishes, "durability", "concurrency")
    assert result.parts() == {"durability": "inconclusive", "concurrency": "inconclusive"}
    assert "add faults.kill, faults.start to the target file" in rows["step-8"].evidence
    assert "run 2 instances" in rows["INV-HND-2"].evidence
