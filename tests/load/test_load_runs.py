"""Real locust on real servers. A busy machine may make a run inconclusive, but never changes its accounts."""

import json
import signal
import subprocess
import sys
from contextlib import nullcontext
from unittest.mock import Mock

import msgspec
import psutil
import psycopg
import pytest
from typer.testing import CliRunner

from acceptance.checker import judge
from acceptance.engine.running import Subject
from acceptance.mutants import find
from load.bench.measurement import fresh_target
from load.driver.case import load_case
from load.driver.faults import read_faults
from load.driver.histogram import Percentiles
from load.driver.result import GateResult, Result
from load.driver.shards import Shards
from load.driver.swarm import LOCUSTFILE
from load.driver.trial import Trial, _let_catch_up, _settle, open_servers, run_trial
from load.driver.watching import lag_metric, sync_lag
from load.worker.ledger import appended
from load.worker.link import Order, link_to
from load.worker.plan import LoadShape, Plan
from load.worker.share import Worker
from simulator.core.actions import Fault
from simulator.core.errors import InputError
from simulator.core.handbooks import DEAD_LETTER_TOPIC, OUT_TOPIC, SOURCE_TOPIC
from simulator.core.history import History
from simulator.core.messages import Message
from simulator.core.waiting import wait_for
from simulator.live import LiveWorlds
from simulator.stacks.processes import Owner
from simulator.target import Namespace, reference_target
from simulator.virtual import VirtualWorlds
from synclab.cli import build_app


def verdicts(result):
    return {check.name: check.verdict for check in result.checks}


def synclab(folder, *words):
    command = [sys.executable, "-m", "synclab", *words]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=600)


@pytest.mark.servers
def test_two_workers_account_for_every_event_and_a_freeze_shows(live_worlds, tmp_path):
    plan = Plan(100, 3, profile="clean", seed=5)
    trial = Trial(plan, workers=2, faults=read_faults(["freeze at 0.5s for 2s"], 3))
    result = run_trial(
        live_worlds, trial, tmp_path / "locust.log", print, (tmp_path / "history.json").write_bytes
    )
    assert (result.scheduled, result.sent, result.outcomes["applied"], result.untimed) == (300, 300, 300, 0)
    assert verdicts(result)["correctness"] == verdicts(result)["loss"] == "pass"
    assert [injected.fault.name for injected in result.faults] == ["freeze", "thaw"]
    assert result.lag_ms.max > 500
    assert result.sync_lag_ms.count == 300
    in_locust = next(line for line in (tmp_path / "locust.log").read_text().splitlines() if "cities" in line)
    assert in_locust.split()[:3] == ["LAG", "cities", str(result.lag_ms_by_handbook["city"].count)]


@pytest.mark.servers
def test_a_sync_that_drops_one_city_in_ten_thousand_fails(stack, tmp_path, monkeypatch):
    """However long it retries. It says that it has no lag metric, so none is read."""
    monkeypatch.setattr("load.worker.link.EVENTS_A_SHARD", 3000)
    changes = {"retry_budget": ["1s", "10m"], "metrics": {"names": {"lag_seconds": ""}}}
    target = reference_target(program=find("drops-rare-city").program, strict=False, changes=changes)
    with LiveWorlds(stack, target) as worlds:
        result = run_trial(
            worlds,
            Trial(Plan(10_200, 1, shape=LoadShape.initial_import)),
            tmp_path / "locust.log",
            print,
            (tmp_path / "history.json").write_bytes,
        )
    assert (result.verdict, result.sent, result.lost, result.sync_lag_ms) == ("fail", 10_200, 1, None)
    kept = msgspec.json.decode((tmp_path / "history.json").read_bytes(), type=History)
    assert (len(kept.rounds[0].done), judge(kept).findings) == (10_200 / 4, result.findings)


@pytest.mark.servers
@pytest.mark.parametrize("sync", [pytest.param(None, marks=pytest.mark.long), "letters-without-offsets"])
def test_hostile_traffic_is_judged_in_shards_with_no_false_alarm(stack, tmp_path, monkeypatch, sync):
    monkeypatch.setattr("load.worker.link.EVENTS_A_SHARD", 500)
    said, trial = [], Trial(Plan(1500, 2, profile="hostile", seed=3), workers=2)
    with open_servers(Subject(mutant=sync)) as worlds:
        result = run_trial(worlds, trial, tmp_path / "locust.log", said.append, print)
    assert [finding.title for finding in result.findings if finding.severity != "note"] == []
    assert (sum(result.outcomes.values()), result.outcomes["unknown"], result.lost) == (3000, 0, 0)
    assert result.outcomes["dead-lettered"] > 100 and "Judging shard 6 of 6 ..." in said


@pytest.mark.servers
def test_events_that_are_compacted_away_before_the_judging_are_not_lost(live_worlds, tmp_path, monkeypatch):
    take_inputs = Shards.take_inputs

    def compact_first(shards, note):
        def kept():
            return sum(
                1
                for one in appended(shards._ledger.page(0, "outputs"), Message)
                if "regions" not in one.topic
            )

        wait_for(lambda: kept() == 600, "the observer to have seen every event", 60)
        assert not shards._rig.inject(Fault("compact")).unavailable
        take_inputs(shards, note)

    monkeypatch.setattr(Shards, "take_inputs", compact_first)
    result = run_trial(
        live_worlds, Trial(Plan(600, 1, profile="clean")), tmp_path / "locust.log", print, print
    )
    assert (result.outcomes["applied"], verdicts(result)["correctness"]) == (600, "pass")


@pytest.mark.servers
def test_a_worker_joins_from_elsewhere_and_ctrl_c_judges_what_was_sent(stack, tmp_path):
    with Owner() as owner:
        address, load = f"127.0.0.1:{owner.port()}", [sys.executable, "-m", "synclab", "load"]
        flags = ["--listen", address, "--rate=100", "--duration=20h", "--warm-up=0s", "--profile=clean"]
        flags += ["--fault=crash at 30m", "--out=run"]
        leader = owner.child("load", [*load, *flags], tmp_path / "leader.log", cwd=tmp_path)
        worker = owner.child("worker", [*load, "--join", address], tmp_path / "worker.log")
        leader.start()
        leader.wait_until(lambda: "Waiting for 1 of" in leader.tail())
        worker.start()
        leader.wait_until(lambda: "Sending" in leader.tail())
        leader.signal(signal.SIGINT)
        wait_for(lambda: not leader.pid and not worker.pid, "both to end", 300)
        assert (leader.exit_code, worker.exit_code) == (3, 0), leader.tail()
    result = msgspec.json.decode((tmp_path / "run/result.json").read_bytes(), type=Result)
    assert 0 < result.sent == result.outcomes["applied"] < result.scheduled
    assert (verdicts(result)["correctness"], verdicts(result)["duration"]) == ("pass", "inconclusive")
    assert result.sync_usage.peak_rss_mb > 10 and "cores" in result.machine


@pytest.mark.servers
def test_a_worker_gives_up_on_an_impossible_rate(stack):
    with fresh_target(stack) as target:
        plan = Plan(1e9, 3600)
        worker = Worker(Order(plan, link_to(target, Namespace(), plan, 1)), (0, 1), print)
        worker.run_alone(linger=0)
    assert worker.troubles == ["the generator fell too far behind its schedule and gave up"]


def describe_running(target, file, consent):
    archive = ["{python}", "-m", "reference_sync", "archive", f"--database-url={target.database_url}"]
    settings = {
        "version": 1,
        "allow_writes": consent,
        'kafka."bootstrap.servers"': target.kafka["bootstrap.servers"],
        "topics.group": target.group,
        "topics.dead_letters": target.topic(DEAD_LETTER_TOPIC),
        **{f"topics.incoming.{kind}": target.topic(name) for kind, name in SOURCE_TOPIC.items()},
        **{f"topics.outgoing.{kind}": target.topic(name) for kind, name in OUT_TOPIC.items()},
        "actions.archive.command": [*archive, "{type}", "--", "{ids}"],
    }
    file.write_text("".join(f"{key} = {json.dumps(value)}\n" for key, value in settings.items()))
    return file


@pytest.mark.servers
def test_a_running_sync_needs_consent_and_can_be_judged_by_kafka_alone(live_worlds, tmp_path, monkeypatch):
    monkeypatch.setattr("load.worker.link.EVENTS_A_SHARD", 20)
    with live_worlds.rig(seed=0, fresh=False) as theirs:
        refusing = Subject(target=describe_running(theirs.target, tmp_path / "no.toml", False))
        with pytest.raises(InputError, match="allow_writes"), open_servers(refusing):
            pass
        with open_servers(
            Subject(target=describe_running(theirs.target, tmp_path / "yes.toml", True))
        ) as worlds:
            result = run_trial(
                worlds,
                Trial(Plan(100, 0.5, profile="clean"), workers=2),
                tmp_path / "locust.log",
                print,
                (tmp_path / "history.json").write_bytes,
            )
    assert (result.outcomes["applied"], result.untimed, verdicts(result)["correctness"]) == (50, 0, "pass")
    assert result.troubles == []


@pytest.mark.servers
def test_plain_locust_with_workers_shares_a_running_sync_and_tidies_up(live_worlds, tmp_path):
    with live_worlds.rig(seed=0) as theirs, Owner() as owner:
        port = str(owner.port())
        command = [sys.executable, "-m", "locust", "-f", LOCUSTFILE, "--headless", "--processes", "2"]
        command += ["--master-bind-port", port, "--master-port", port, "--json-file", "stats"]
        command += ["--target", describe_running(theirs.target, tmp_path / "yes.toml", True)]
        command += ["--rate=100", "--duration=1s", "--warm-up=0s", "--linger=2m", "--profile=clean"]
        owner.child("locust", command, tmp_path / "locust.log", cwd=tmp_path).finish(300)

        stats = json.loads((tmp_path / "stats.json").read_text())
        assert sum(entry["num_requests"] for entry in stats if entry["name"] != "regions") == 100
        with psycopg.connect(theirs.target.database_url) as database:
            for table in ("countries", "cities"):
                assert database.execute(f"SELECT bool_and(is_archived) FROM {table}").fetchone() == (True,)


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["load", "--stack", "embedded"], "use local or docker"),
        (["bench", "--stack", "virtual"], "use local or docker"),
        (["load", "--join", "somewhere"], "HOST:PORT"),
        (["load", "--min-capacity", "500"], "--find-capacity"),
    ],
)
def test_flags_that_cannot_work_are_refused(tmp_path, words, complaint):
    run = synclab(tmp_path, *words)
    assert (run.returncode, complaint in run.stderr, list(tmp_path.iterdir())) == (2, True, [])


@pytest.mark.parametrize("baseline", ["good", "good/result.json"])
def test_a_run_does_not_replace_its_own_baseline(tmp_path, baseline):
    (tmp_path / "good").mkdir()
    (tmp_path / "good/result.json").write_text("kept")
    run = synclab(tmp_path, "load", "--baseline", baseline, "--out", "./good")
    assert (run.returncode, "would replace the baseline" in run.stderr) == (2, True)
    assert (tmp_path / "good/result.json").read_text() == "kept"


def test_the_syncs_own_lag_is_the_growth_of_the_histogram_that_its_target_names():
    def samples(*values):
        names = ("_count", "_sum", "_bucket le=0.1", "_bucket le=10.0", "_bucket le=+Inf")
        page = {f"delay{name}": value for name, value in zip(names, values, strict=True)}
        page |= {"delay_of_another_bucket le=0.001": 1000 * values[0]}
        target = reference_target(changes={"metrics": {"names": {"lag_seconds": "delay"}}})
        return lag_metric(Mock(ports=[1], target=target, **{"probes.exposed.return_value": page}))

    lag = sync_lag(samples(50, 500, 0, 50, 50), samples(150, 550, 60, 148, 150))
    assert (lag.count, lag.mean, lag.p50, lag.p99) == (100, 500, 100, None)
    assert sync_lag({}, {}) is None


@pytest.mark.parametrize(
    ("flags", "limits"),
    [
        ([], {"p99": 3000}),  # as the reference is signed off
        (["--target=plain.toml"], {"p99": 5000}),
        (["--max-lag=p50=1m"], {"p50": 60_000}),
        (["--target=slow.toml"], {"p95": 9000}),
        # The fault's 4 s, and the reference's session of 10 s.
        (["--fault=freeze at 1s for 4s"], {"p99": 17_000}),
    ],
)
def test_lag_is_gated_as_in_a_sign_off_unless_told_otherwise(tmp_path, monkeypatch, flags, limits):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "plain.toml").write_text(plain := 'version = 1\nstart.command = ["sync"]\n')
    (tmp_path / "slow.toml").write_text(plain + 'signoff.max_lag = "p95=9s"')
    monkeypatch.setattr("synclab.commands.load.open_servers", lambda *_: nullcontext())
    monkeypatch.setattr("synclab.commands.load.run_trial", run := Mock(side_effect=InterruptedError))
    CliRunner().invoke(build_app(["load"]), ["load", *flags])
    assert run.call_args.args[1].gates.lag_ms == limits


def test_a_sign_off_s_load_part_keeps_each_gate_that_was_missed(monkeypatch, tmp_path):
    checks = [GateResult("loss", "pass", "0 lost"), GateResult("lag p99", "fail", "900 ms, 250 ms allowed")]
    result = Result(plan=Plan(9, 1), scheduled=9, sent=9, lost=0, lag_ms=Percentiles(), checks=checks)
    monkeypatch.setattr("load.driver.case.run_trial", lambda *_: result)
    case = load_case(Trial(result.plan), tmp_path / "locust.log", print)
    ((finding,),) = (run.findings for run in case.play(case, VirtualWorlds()))
    assert (finding.check, finding.severity, finding.title) == (
        "load-gate",
        "fail",
        "lag p99: 900 ms, 250 ms allowed",
    )


def test_the_longest_retries_are_waited_out_so_that_no_lost_city_counts_as_waiting():
    rig = Mock(**{"setup.retry_seconds": (600, 3600), "now.return_value": 0, "fence.return_value": None})
    (round,) = _settle(rig, Mock(), Mock(faults=[], **{"now.return_value": 0}), 1).rounds
    assert (rig.settle.call_args.kwargs, round.drained) == ({"drain": True}, True)


def test_a_long_drain_says_how_much_is_left(capsys):
    rig = Mock(
        target=Mock(deadline=5), **{"sync.trouble.return_value": "", "probes.unfinished.return_value": 0}
    )
    rig.backlog.side_effect = [3000, 2000, 1000, 0]
    rig.now.side_effect = lambda: 20 * rig.pass_time.call_count
    _let_catch_up(rig)
    assert capsys.readouterr().err == "Still draining: 2,000 events are left.\n"


@pytest.mark.servers
def test_the_judge_shares_memory_with_no_worker_and_few_dead_letters(live_worlds, tmp_path, monkeypatch):
    read, found = Shards.read, []

    def look_first(shards, shard, outline):
        children = [" ".join(child.cmdline()) for child in psutil.Process().children()]
        letters = [one for one in outline.rounds[0].seen.published if one.topic == DEAD_LETTER_TOPIC]
        found.append((sum("locustfile" in child for child in children), len(letters)))
        return read(shards, shard, outline)

    monkeypatch.setattr(Shards, "read", look_first)
    trial = Trial(Plan(1500, 2, profile="hostile", seed=3))
    result = run_trial(live_worlds, trial, tmp_path / "locust.log", print, print)
    workers, letters = found[0]
    assert (workers, verdicts(result)["correctness"]) == (0, "pass")
    assert 0 < letters < result.outcomes["dead-lettered"] * 0.8
