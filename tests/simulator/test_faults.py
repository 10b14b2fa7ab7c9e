from typing import get_args

import pytest

from acceptance.harness.running import run_and_judge
from load.driver.faults import read_faults
from scenarios.loading import parse_scenario
from scenarios.script import Script, Wait
from simulator.core import actions
from simulator.core.actions import FAULTS, HEALED_BY, Fault, FaultKind, FaultName
from simulator.core.errors import InputError
from simulator.target import load_target
from simulator.virtual import VirtualRigs


def steps(line):
    return parse_scenario(f"steps:\n  - {line}\n", "s.yaml").steps


def with_fault(name):
    return Script(name, (*steps("country: {id: peru, alpha2: PE}"), Fault(name)))


def test_every_name_is_a_declared_fault_or_the_cure_of_one():
    assert sorted(get_args(FaultName)) == sorted([*FAULTS, *HEALED_BY.values()])


@pytest.mark.parametrize("name", [name for name, kind in FAULTS.items() if "virtual" in kind.stacks])
def test_virtual_causes_each_fault_that_it_is_declared_to(name):
    assert run_and_judge(VirtualRigs(), with_fault(name)).judgement.verdict == "pass"


@pytest.mark.parametrize("stacks", [("local",), ("local", "virtual")])
def test_a_fault_that_the_stack_lacks_is_inconclusive_whatever_is_declared(stacks, monkeypatch):
    monkeypatch.setitem(actions._KINDS, "flood", FaultKind("instance", stacks=stacks))
    judgement = run_and_judge(VirtualRigs(), with_fault("flood")).judgement
    assert judgement.verdict == "inconclusive"
    assert "flood could not be caused" in judgement.findings[0].title


@pytest.mark.servers
def test_a_fault_that_real_servers_lack_is_inconclusive(live_rigs, monkeypatch):
    monkeypatch.setitem(actions._KINDS, "flood", FaultKind("instance"))
    run = run_and_judge(live_rigs, with_fault("flood"), fresh=False)
    assert run.judgement.verdict == "inconclusive"


@pytest.mark.parametrize("typed", ["stop-kafka", "Stop_Kafka", "StopKafka", "stop kafka"])
def test_a_fault_is_spelled_alike_everywhere(typed, tmp_path):
    stop, start = Fault("stop-kafka"), Fault("start-kafka")
    assert steps(f"fault: {typed}") == (stop,)
    assert steps(f"fault: {typed} for 1m 2s") == (stop, Wait(62), start)
    assert stop.name in repr(steps(f"traffic: {{events: 9, faults: {{{typed}: 1}}}}"))
    assert read_faults([f"{typed} at 0 for 1m 2s"], 62) == [(0, stop), (62, start)]
    file = tmp_path / "target.toml"
    file.write_text(f"version = 1\nstart.command = ['sync']\nfaults.'{typed}'.command = ['stop']\n")
    assert list(load_target(file).settings.faults) == [stop.name]


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        ("freze", "did you mean `freeze`"),
        ("crash for 2s", "crash does not last"),
        ("freeze at 2s", "leave out `at`"),
        ("freeze for ever", "not a duration"),
        ("freeze for 11y", "ten years"),
        ("[freeze]", "found a list"),
    ],
)
def test_a_wrong_fault_in_a_scenario_is_explained(typed, words):
    with pytest.raises(InputError, match=f"s.yaml:2: fault: .*{words}"):
        steps(f"fault: {typed}")
