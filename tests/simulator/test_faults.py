import pytest
from msgspec.structs import replace

from acceptance.checker import judge
from acceptance.checker.inference.barriers import BarrierProofs
from acceptance.checker.timeline import barrier
from acceptance.engine.running import run_and_judge
from load.driver.faults import read_faults
from scenarios.loading import parse_scenario
from scenarios.runner import record
from scenarios.script import Script, Wait
from simulator.core.actions import Fault
from simulator.core.errors import InputError
from simulator.core.history import Injected
from simulator.faults import real
from simulator.faults.in_force import InForce
from simulator.faults.kinds import FAULTS, HEALED_BY, FaultKind
from simulator.live import LiveWorlds
from simulator.target import Target, load_target, reference_target
from simulator.virtual import world as virtual
from simulator.virtual.rig import VirtualRig, VirtualWorlds

PERU = "country: {id: peru, alpha2: PE}"


def steps(line):
    return parse_scenario(f"steps:\n  - {line}\n", "s.yaml").steps


def with_fault(name):
    return Script(name, (*steps(PERU), Fault(name)))


def test_every_declared_fault_has_its_start_and_its_cure():
    assert real.CAUSES.keys() == FAULTS.keys()
    idle = real.Cause(print).cure
    assert {name for name, how in real.CAUSES.items() if how.cure is not idle} == HEALED_BY.keys()
    assert {name: len(steps) for name, steps in virtual.CAUSES.items()} == {
        name: 2 if kind.cure else 1 for name, kind in FAULTS.items() if "virtual" in kind.stacks
    }


@pytest.mark.parametrize(
    ("instances", "done", "due", "outage"),
    [
        (2, "kill:3 stop-kafka:1 stop-postgres:0", "start-postgres:0 start-kafka:0 start:1", True),
        (2, "freeze:0 kill:0 freeze:0", "start:0", True),
        (2, "freeze:0 crash:2 slow-kafka:1 speed-up-kafka:0", "", False),
        (2, "hang:0 slow-kafka:0", "speed-up-kafka:0 resume:0", False),
        (2, "hang:0 hang:1", "resume:0 resume:1", True),
        (1, "add-instance:0 kill:1 remove-instance:0 remove-instance:0", "", False),
        (0, "freeze:3 kill:3 crash:3", "start:3 thaw:3", True),
        (0, "stop-kafka:1 stop-kafka:2 start-kafka:1", "start-kafka:2", True),
    ],
)
def test_faults_are_in_force_until_cured_or_their_process_ends(instances, done, due, outage):
    in_force = InForce(instances)
    for name, number in (word.split(":") for word in done.split()):
        in_force.note(Fault(name, int(number)))
    assert " ".join(f"{cure.name}:{cure.instance}" for cure in in_force.cures()) == due
    assert in_force.outage == outage


@pytest.mark.parametrize("name", [name for name, kind in FAULTS.items() if "virtual" in kind.stacks])
def test_virtual_causes_each_fault_that_it_is_declared_to(name):
    assert run_and_judge(VirtualWorlds(), with_fault(name)).judgement.verdict == "pass"


@pytest.mark.parametrize("stacks", [("local",), ("local", "virtual")])
def test_a_fault_that_the_stack_lacks_is_inconclusive_whatever_is_declared(stacks, monkeypatch):
    monkeypatch.setitem(FAULTS, "flood", FaultKind("instance", stacks=stacks))
    judgement = run_and_judge(VirtualWorlds(), with_fault("flood")).judgement
    assert judgement.verdict == "inconclusive"
    assert "flood could not be caused" in judgement.findings[0].title


@pytest.mark.servers
def test_a_fault_that_real_servers_lack_is_inconclusive(live_worlds, monkeypatch):
    monkeypatch.setitem(FAULTS, "flood", FaultKind("instance"))
    run = run_and_judge(live_worlds, with_fault("flood"), fresh=False)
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


def scenario(*lines, instances=1):
    return parse_scenario(
        f"instances: {instances}\nsteps:\n" + "".join(f"  - {line}\n" for line in lines), "s"
    )


@pytest.mark.parametrize(("typed", "rate"), [("50kB/s", 50_000), ("1.5 MB/s", 1_500_000), ("2048B/s", 2048)])
def test_a_slow_link_takes_a_rate(typed, rate):
    slow = Fault("slow-kafka", rate=rate)
    assert steps(f"fault: Slow-Kafka TO {typed}") == (slow,)
    assert read_faults([f"slow-kafka at 1s for 1s to {typed}"], 9)[0] == (1, slow)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("fault: slow-kafka to 50kb/s", "capital B"),
        ("fault: slow-kafka to 0kB/s", "from 1kB/s"),
        ("fault: freeze to 5kB/s", "only a slow link"),
        ("traffic: {events: 9, faults: {thaw: 1}}", "traffic.faults.thaw: use one of: crash"),
        ("traffic: {events: 9, faults: {kill: 1, Kill: 2}}", "given twice"),
        ("traffic: {events: 9, optional_faults: {kill: 201}}", "from 0 to 200"),
    ],
)
def test_a_wrong_rate_or_random_fault_is_explained(line, words):
    with pytest.raises(InputError, match=words):
        steps(line)


@pytest.mark.parametrize("seed", range(5))
def test_faults_overlap_and_each_lasts_its_time(seed):
    traffic = (
        "{events: 300, over: 6s, overlap: 3, faults: {freeze: 1, stop-kafka: 1, stop-postgres for 40s: 1}}"
    )
    script = parse_scenario(f"steps:\n  - traffic: {traffic}", "s", seed)
    run = run_and_judge(VirtualWorlds(), script)
    at = {done.fault.name: done.at for done in run.history.rounds[0].done if isinstance(done, Injected)}
    lasting = ("freeze", "stop-kafka", "stop-postgres")
    assert max(at[name] for name in lasting) < min(at[HEALED_BY[name]] for name in lasting)
    assert 39.9 < at["start-postgres"] - at["stop-postgres"] < 47  # aiming the next two may take 3 s each
    assert run.judgement.verdict == "pass"


class Obliging(VirtualRig):
    """Takes any fault, and does nothing."""

    def inject(self, fault):
        return Injected(fault, self.now())


@pytest.mark.parametrize(
    ("fault", "instances", "goes_on"),
    [("slow-kafka", 1, True), ("hang", 2, True), ("hang", 1, False), ("black-hole-kafka", 2, False)],
)
def test_barriers_are_reached_only_under_faults_that_leave_the_sync_able_to_work(fault, instances, goes_on):
    script = scenario(f"fault: {fault}", PERU, PERU, "archive: {country: peru}", instances=instances)
    rounds = run_and_judge(VirtualWorlds(rig_type=Obliging), script).history.rounds
    cured = next(
        number
        for number, each in enumerate(rounds)
        for done in each.done
        if isinstance(done, Injected) and done.fault.name == HEALED_BY[fault]
    )
    assert cured == (4 if goes_on else 0)


def test_every_round_on_a_slow_link_counts_as_an_outage():
    script = scenario(PERU, "fault: slow-postgres", PERU, "fault: speed-up-postgres", PERU)
    barriers = BarrierProofs(run_and_judge(VirtualWorlds(rig_type=Obliging), script).history)
    assert [barriers.outage(barrier(n), barrier(n)) for n in range(5)] == [False, True, True, True, False]


@pytest.mark.servers
def test_a_sync_is_spared_optional_faults_that_it_did_not_ask_for_and_gets_no_needless_link(stack):
    target = reference_target()
    start = replace(target.settings.start, optional_faults=[])
    script = scenario(PERU, "fault: {do: standby-postgres for 0s, optional: true}")
    with (
        LiveWorlds(stack, Target(target.file, replace(target.settings, start=start))) as worlds,
        worlds.rig(seed=0, faults=script.faults) as rig,
    ):
        assert rig.sync.linked_target.site == rig.target.site
        judgement = judge(record(script, rig))
    assert (judgement.verdict, [each.check for each in judgement.findings]) == ("pass", ["fault-left-out"])


@pytest.mark.servers
def test_link_faults_reach_the_sync_and_not_the_harness(live_worlds):
    holes = [Fault("black-hole-postgres"), Fault("black-hole-kafka")]
    with live_worlds.rig(seed=0, faults=holes) as rig:
        for number, hole in enumerate(holes):
            assert not rig.inject(hole).unavailable
            rig.send(steps(f"country: {{id: c{number}, alpha2: X{'AB'[number]}, message_id: m{number}}}"))
            rig.pass_time(1)
            assert (rig.backlog(), rig.probes.unfinished()) == (1, 0)
            rig.inject(hole.cure())
            assert len(rig.settle(drain=True).published) == 1
