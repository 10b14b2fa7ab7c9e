"""Three brokers. The whole sign-off shows that the reference passes on them."""

from concurrent.futures import Future
from contextlib import closing
from types import SimpleNamespace

import pytest

from acceptance.engine.running import Subject
from acceptance.signoff.parts import cases_of, sign_off
from acceptance.signoff.settings import read_plan
from simulator.core.actions import Fault
from simulator.core.history import Injected
from simulator.faults.real import possible
from simulator.live.topics import Topics
from simulator.stacks.processes import LOOPBACK, Owner
from simulator.target import ProbeError, Site, reference_target
from tests.acceptance.histories import Tape, row_of


@pytest.mark.servers
@pytest.mark.long
@pytest.mark.parametrize(
    ("mutant", "checks", "words"),
    [
        ("acks-1", {"stored-not-published", "lost"}, "acks=all"),
        ("one-replica", {"topic-not-replicated"}, "has 1 of 3 replicas"),
    ],
)
def test_a_sync_that_one_broker_would_pass_fails(mutant, checks, words):
    plan = read_plan(subject := Subject("local", mutant=mutant), (), alerts=False)
    cases = [case for case in cases_of("durability", plan, 1) if case.file.stem == "lost-leader"]
    [run] = sign_off(subject, plan, cases).runs
    assert (run.verdict, {finding.check for finding in run.findings}) == ("fail", checks)
    assert all(words in "".join(finding.evidence) for finding in run.findings)


@pytest.mark.parametrize("faults", [("hold-followers", "kill-leader"), ("kill-leader",), ("hold-followers",)])
def test_acks_are_blamed_only_where_a_held_leader_died(faults):
    tape = Tape()
    tape.apply(tape.country("se", "Sweden", 5))
    sent = tape.country("no", "Norway", 10)
    tape.round(*(Injected(Fault(name), 0) for name in faults), sent, rows=[row_of(tape.out(sent))])
    [finding] = tape.judge().findings
    assert (finding.check, "acks=all" in finding.evidence[-1]) == ("stored-not-published", len(faults) == 2)


def test_a_world_with_three_brokers_is_not_set_up_for_the_faults_of_one():
    names = ("kill-leader", "stop-kafka", "slow-kafka", "slow-postgres", "crash")
    faults = [Fault(name) for name in names]
    assert possible(faults, reference_target(), "local") == [faults[0], *faults[3:]]
    assert possible(faults[1:], reference_target(), "cluster") == faults[1:]


def test_an_end_that_a_former_leader_gave_is_not_taken_for_an_empty_partition(monkeypatch):
    ends = iter((-1, 7, -1, -1))

    def list_offsets(asked, **_):
        (answer := Future()).set_result(SimpleNamespace(offset=next(ends)))
        return dict.fromkeys(asked, answer)

    monkeypatch.setattr(Topics, "_new_admin", lambda _: SimpleNamespace(list_offsets=list_offsets, poll=int))
    with Owner() as owner:
        target = reference_target().at(Site(f"{LOOPBACK}:{owner.port()}", ""))
        with closing(Topics(target)) as topics:
            topics.partitions["out"] = 1
            assert topics.ends(["out"]) == {("out", 0): 7}
            with pytest.raises(ProbeError, match="Leader not available"):
                topics.ends(["out"])
