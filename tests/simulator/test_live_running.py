"""On a sync that someone else runs, what the harness could not see or undo is never the sync's fault."""

import sys
from contextlib import closing
from itertools import cycle

import pytest

from acceptance.checker import judge
from acceptance.signoff.observability import _Watcher
from scenarios.runner import record
from scenarios.script import Script
from simulator.core.actions import Fault, Unavailable
from simulator.core.errors import SetupError
from simulator.core.expectations import ExpectMetric
from simulator.core.history import Round, Seen
from simulator.live import open_live_worlds
from simulator.live.running import RunningSync
from simulator.target import ProbeError, Target
from simulator.target.settings import Call, Metrics, Settings
from tests.simulator.target.conftest import serve as serve
from tests.simulator.test_live_targets import NORWAY, OSLO, already_running


@pytest.fixture
def theirs(live_worlds):
    with live_worlds.rig(seed=0, fresh=False) as rig:
        yield rig


def verdict(rig, *steps):
    judgement = judge(record(Script("case", steps), rig))
    return judgement.verdict, " ".join(each.title for each in judgement.findings if each.severity != "note")


def attached(theirs, **settings):
    return open_live_worlds(None, already_running(theirs.target, actions={}, **settings))


def page(count):
    return 200, f"handbook_sync_dlq_total {count}\n"


@pytest.mark.servers
@pytest.mark.parametrize(
    ("pages", "hosts", "result", "words"),
    [
        ("/idle", "aa", "inconclusive", "metrics.url"),
        (["/idle"], "ab", "inconclusive", "metrics.url"),
        (["/idle"], "aa", "fail", "did not grow"),  # a list says that the two members are one process
        (["/idle", "/busy"], "ab", "pass", ""),
        ("/balanced", "ab", "inconclusive", "load balancer"),
    ],
)
def test_counts_are_judged_only_with_a_page_for_each_instance(
    theirs, serve, monkeypatch, pages, hosts, result, words
):
    monkeypatch.setattr("simulator.live.barriers._METRIC_SECONDS", 0)
    monkeypatch.setattr("simulator.live.topics.Topics.hosts", lambda *_: list(hosts), raising=False)
    counts, pods = {"/idle": 3, "/busy": 7}, cycle([3, 7])
    url = serve(lambda _, path, *__: page(counts.get(path) or next(pods)))
    urls = url + pages if isinstance(pages, str) else [url + path for path in pages]
    with attached(theirs, metrics=Metrics(urls)) as worlds, worlds.rig(seed=0) as rig:
        counts["/busy"] += 1
        found, said = verdict(rig, NORWAY, ExpectMetric(metric="dlq", at_least=1))
    assert (found, words in said) == (result, True), said


@pytest.mark.servers
@pytest.mark.parametrize(("hosts", "result"), [("ab", "inconclusive"), ("a", "fail")])
def test_a_sign_off_misses_no_lag_on_a_page_that_it_lacks(theirs, serve, monkeypatch, hosts, result):
    monkeypatch.setattr("simulator.live.topics.Topics.hosts", lambda *_: list(hosts))
    settings = {"metrics": Metrics(serve(lambda *_: page(0))), "deadline": "0.01s"}
    with attached(theirs, **settings) as worlds, worlds.rig(seed=0) as rig:
        watcher = _Watcher(rig, None)
        for _ in watcher.causes:
            watcher.after_round(Round(0, 0, [], Seen()))
    assert {each.severity for found in watcher.findings.values() for each in found} == {result}


@pytest.mark.servers
def test_a_probe_that_stops_answering_is_inconclusive(theirs, monkeypatch):
    def refused(*_):
        raise ProbeError("sql.url: password authentication failed")

    with attached(theirs, deadline="1s", commit_interval="0s") as worlds, worlds.rig(seed=0) as rig:
        monkeypatch.setattr(rig.probes, "rows", refused)
        found, said = verdict(rig, NORWAY)
    assert (found, "password authentication failed" in said) == ("inconclusive", True), said


@pytest.mark.servers
@pytest.mark.parametrize(("started", "result"), [(True, "fail"), (False, "inconclusive")])
def test_a_lost_page_is_the_fault_only_of_a_sync_that_the_harness_started(
    theirs, serve, monkeypatch, started, result
):
    answer = [page(0)]
    settings = {"metrics": Metrics(serve(lambda *_: answer[0])), "deadline": "1s"}
    with attached(theirs, **settings) as worlds, worlds.rig(seed=0) as rig:
        monkeypatch.setattr(type(rig.target), "starts", started)
        answer[0] = 502, ""
        found, said = verdict(rig, NORWAY)
    assert (found, "HTTP 502" in said) == (result, True), said


@pytest.mark.servers
@pytest.mark.parametrize(("budget", "result"), [({}, "inconclusive"), ({"retry_budget": (0, 0)}, "fail")])
def test_long_retries_fail_only_a_budget_that_the_file_declares(theirs, monkeypatch, budget, result):
    monkeypatch.setattr("simulator.target.Target.retry_seconds", (0, 0))
    unsaid = {"retry_budget": Settings(version=1).retry_budget}
    with attached(theirs, deadline="1s", **unsaid | budget) as worlds, worlds.rig(seed=0) as rig:
        found, said = verdict(rig, OSLO)
    assert (found, "retry_budget" in said) == (result, not budget), said


def python(code):
    return Call([sys.executable, "-c", code])


@pytest.fixture
def faulty(tmp_path):
    def sync(**faults):
        faults = {name.replace("_", "-"): call for name, call in faults.items()}
        settings = Settings(1, allow_writes=True, deadline="1s", retry_budget=(0, 0), faults=faults)
        return closing(RunningSync(Target(tmp_path / "theirs.toml", settings)))

    return sync


def test_a_cure_that_fails_is_an_error_and_the_others_still_run(faulty, tmp_path):
    cures = {"start": python("open('started', 'w')"), "start_postgres": python("exit('no such unit')")}
    with faulty(kill=python(""), stop_postgres=python(""), **cures) as sync:
        sync.inject(Fault("kill"))
        sync.inject(Fault("stop-postgres"))
        with pytest.raises(SetupError, match="start-postgres failed: no such unit"):
            sync.inject(Fault("start-postgres"))
        with pytest.raises(SetupError, match=r"start-postgres failed: no such unit.*by hand"):
            sync.heal()
    assert (tmp_path / "started").exists()


def test_a_fault_that_times_out_is_undone(faulty, tmp_path):
    faults = {"kill": python("import signal; signal.pause()"), "start": python("open('started', 'w')")}
    with faulty(**faults) as sync, pytest.raises(Unavailable, match="did not end"):
        sync.inject(Fault("kill"))
    assert (tmp_path / "started").exists()
