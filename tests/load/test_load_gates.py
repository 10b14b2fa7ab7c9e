import json
import re
from xml.etree import ElementTree

import msgspec
import pytest

from acceptance.checker import judge
from acceptance.compare.saved import as_saved
from load.driver import case as load_cases
from load.driver.capacity import MOST_TRIALS, find_capacity, needed_rate
from load.driver.gates import Gates, apply_gates, read_baseline, read_lag_limits
from load.driver.histogram import Percentiles
from load.driver.result import Result, Slice
from load.worker.plan import Plan
from simulator.core.actions import Fault
from simulator.core.errors import InputError, UserError
from simulator.core.findings import Finding
from simulator.core.history import History, Injected
from simulator.virtual import VirtualWorlds
from synclab.render.folder import RunFolder
from synclab.render.load import report_load

OBJECTIVE = Gates({"p99": 250})
DROPPED = Finding("fail", "lost", "R10", "city <b>x</b> was lost", record=("city", "x"))
ROLLED_BACK = Finding("fail", "stale-applied", "R4", "city y was rolled back", record=("city", "y"))


def flat(milliseconds):
    return Percentiles(1000, *[milliseconds] * 4)


def judged(gates=OBJECTIVE, rate=100, lag=50, **changes):
    fields = {
        "plan": Plan(rate, 10),
        "scheduled": 1000,
        "sent": 1000,
        "lost": 0,
        "lag_ms": flat(lag),
        **changes,
    }
    result = Result(timeline=[Slice(0, rate, rate, rate, flat(lag))], **fields)
    result.checks = apply_gates(result, gates, {DROPPED.record} if result.lost else set())
    return result


@pytest.mark.parametrize(
    ("changes", "verdict"),
    [
        ({"lag": 250}, "pass"),
        ({"lag": 251}, "fail"),
        ({"lost": 1}, "fail"),
        ({"findings": [ROLLED_BACK]}, "fail"),
        ({"findings": [Finding("note", "", "R3", "")]}, "pass"),
        ({"findings": [Finding("inconclusive", "", "R3", "")]}, "inconclusive"),
        ({"sent": 999}, "inconclusive"),
        ({"generator_delay_ms": flat(101)}, "inconclusive"),
        ({"observer_delay_ms": flat(101)}, "inconclusive"),
        ({"untimed": 11}, "inconclusive"),
        ({"troubles": ["gave up"]}, "inconclusive"),
        ({"lag_ms": Percentiles()}, "inconclusive"),
        ({"faults": [Injected(Fault("freeze"), 1, "not ours")]}, "inconclusive"),
        # Lag that the harness may have caused is not held against the sync, but a loss is.
        ({"lag": 9000, "generator_delay_ms": flat(2000)}, "inconclusive"),
        ({"lag": 300, "generator_delay_ms": flat(60)}, "inconclusive"),
        ({"lag": 400, "generator_delay_ms": flat(60)}, "fail"),
        ({"lost": 1, "generator_delay_ms": flat(2000)}, "fail"),
    ],
)
def test_verdicts(changes, verdict):
    assert judged(**changes).verdict == verdict


def test_a_backlog_released_at_once_does_not_count_against_the_observer():
    after_a_freeze = Percentiles(1000, 110, 4600, 5500, 6000)

    def verdict(gates, *observer_delay):
        return judged(
            gates, lag_ms=after_a_freeze, observer_delay_ms=Percentiles(1000, *observer_delay)
        ).verdict

    assert verdict(Gates(), 3, 85, 105, 105) == "pass"
    assert verdict(OBJECTIVE, 3, 85, 105, 105) == "fail"
    assert verdict(Gates(), 3, 85, 551, 551) == "inconclusive"
    assert verdict(Gates(), 101, 105, 105, 105) == "inconclusive"


def test_an_allowed_loss_excuses_nothing_else():
    lenient = Gates(lost=1)
    assert judged(lenient, lost=1, findings=[DROPPED]).verdict == "pass"
    assert judged(lenient, lost=2, findings=[DROPPED]).verdict == "fail"
    assert judged(lenient, lost=1, findings=[DROPPED, ROLLED_BACK]).verdict == "fail"


def test_lag_limits_as_people_type_them():
    assert read_lag_limits(["P99 = 250 ms", "max=2s"]) == {"p99": 250, "max": 2000}
    for wrong in ("250ms", "p42=1s", "p99=250", "p99=soon"):
        with pytest.raises(UserError, match="--max-lag"):
            read_lag_limits([wrong])


def save(result, folder, gates=OBJECTIVE, capacity=None):
    return report_load(result, gates, capacity, RunFolder(folder), "synclab load")


def test_a_saved_result_serves_as_a_baseline(tmp_path):
    save(judged(lag=100), tmp_path)
    gates = Gates(baseline=read_baseline(tmp_path, Plan(100, 60), {}))
    assert [judged(gates, lag=lag).verdict for lag in (135, 136)] == ["pass", "fail"]


def test_the_first_format_of_a_result_is_still_read(tmp_path):
    saved = """\ufeff{"version": 1, "plan": {"rate": 100, "duration": 10}, "scheduled": 9, "sent": 9,\r
        "lost": 0, "lag_ms": {"count": 9, "p50": 1, "p95": 2, "p99": 3, "max": 4}}"""
    (tmp_path / "old.json").write_text(saved)
    assert read_baseline(tmp_path / "old.json", Plan(100, 10), {}).figures["lag p99"].value == 3


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "not a result"),
        (b'{"verdict": "pass"}', "not a result"),
        (b"\xff\xfe{\x00", "not UTF-8"),
        (b'{"version": 2}', "version: this release reads 1, not 2"),
        (msgspec.json.encode(judged(rate=200)), "another rate, 200 events/s .now: 100"),
        (msgspec.json.encode(judged(sent=5)), "cannot serve as a baseline.*only 5 of 1,000"),
        (msgspec.json.encode(judged(machine="64 cores")), "another machine, 64 cores"),
        (msgspec.json.encode(judged(stack="docker")), "another stack, docker"),
        (msgspec.json.encode(judged(faults=[Injected(Fault("crash"), 2)])), "another set of faults, crash"),
    ],
)
def test_a_baseline_that_cannot_be_compared_is_refused(tmp_path, content, words):
    (tmp_path / "result.json").write_bytes(content)
    with pytest.raises(InputError, match=words):
        read_baseline(tmp_path, Plan(100, 10), {"stack": "local", "machine": "2 cores"})


def search(first, changes_at, needed=None):
    return find_capacity(
        lambda plan: judged(rate=plan.rate, **changes_at(plan.rate)), Plan(first, 10), needed
    )


@pytest.mark.parametrize("first", [100, 3000, 20_000])
def test_the_search_ends_within_a_tenth_of_the_capacity(first):
    found = search(first, lambda rate: {"lag": 50 if rate <= 3100 else 900})
    assert found.verdict == "pass"
    assert 3100 / 1.1 <= found.rate <= 3100
    assert found.shown.plan.rate == found.rate


def test_a_search_that_only_the_harness_limits_gives_a_lower_bound():
    found = search(100, lambda rate: {"sent": 1000 if rate <= 400 else 5})
    assert (found.verdict, found.rate) == ("inconclusive", 400)
    assert "at least" in found.summary


def test_a_search_stops_at_the_first_loss():
    found = search(100, lambda rate: {"lost": int(rate > 100)})
    assert (found.verdict, found.rate, len(found.trials)) == ("fail", None, 2)


def test_a_search_is_bounded():
    hopeless = search(100, lambda _: {"lag": 900})
    assert (hopeless.verdict, [trial.plan.rate for trial in hopeless.trials]) == ("fail", [100, 50, 25, 12])
    assert len(search(1, lambda _: {}).trials) == MOST_TRIALS


@pytest.mark.parametrize(
    ("needed", "changes_at", "verdict"),
    [
        (150, lambda rate: {"lag": 50 if rate <= 156 else 900}, "pass"),
        (157, lambda rate: {"lag": 50 if rate <= 156 else 900}, "fail"),
        (400, lambda rate: {"sent": 1000 if rate <= 400 else 5}, "pass"),
        (401, lambda rate: {"sent": 1000 if rate <= 400 else 5}, "inconclusive"),
        (100, lambda rate: {"lost": int(rate > 100)}, "fail"),
    ],
)
def test_a_search_is_held_to_the_capacity_that_is_needed(needed, changes_at, verdict):
    assert search(1000, changes_at, needed).verdict == verdict


def test_a_saved_search_serves_as_a_baseline_and_a_single_run_does_not(tmp_path):
    found = search(100, lambda rate: {"lag": 50 if rate <= 1600 else 900})
    save(found.shown, tmp_path, capacity=found)
    earlier = read_baseline(tmp_path, Plan(5, 10), {}, search_holds={"p99": 250})
    assert (needed_rate(None, earlier), needed_rate(2000, earlier), needed_rate(None, None)) == (
        1280,
        2000,
        None,
    )
    with pytest.raises(InputError, match=r"another lag limit, p99 250\.0 ms"):
        read_baseline(tmp_path, Plan(5, 10), {}, search_holds={"p99": 1000})
    hopeless = search(100, lambda _: {"lag": 900})
    for result, capacity, words in (
        (hopeless.shown, hopeless, "no capacity"),
        (judged(), None, "but of `load`"),
    ):
        save(result, tmp_path, capacity=capacity)
        with pytest.raises(InputError, match=words):
            read_baseline(tmp_path, Plan(100, 10), {}, search_holds={"p99": 250})


def test_a_run_that_was_stopped_can_fail_but_not_pass():
    assert [judged(sent=500, stopped_at=5, lag=lag).verdict for lag in (50, 900)] == ["inconclusive", "fail"]


def test_junit_has_a_case_for_each_check(tmp_path):
    save(judged(lost=1, findings=[DROPPED], untimed=11), tmp_path)
    cases = {case.get("name"): case[0] for case in ElementTree.parse(tmp_path / "junit.xml").iter("testcase")}
    tags = {name: child.tag for name, child in cases.items()}
    assert tags == {"correctness": "failure", "loss": "failure", "harness": "error", "lag p99": "error"}
    assert DROPPED.title in cases["correctness"].text


def test_the_reports_agree_and_need_nothing_from_outside(tmp_path):
    faults = [Injected(Fault("freeze"), 2), Injected(Fault("thaw"), 4)]
    result = judged(lost=1, findings=[DROPPED], faults=faults, backlog=[(0, 0), (3, 70)], curve=[(50, 5)])
    found = find_capacity(lambda _: result, result.plan)
    baseline = as_saved(msgspec.structs.asdict(judged()), "the baseline", "load")
    verdict, _, text = save(result, tmp_path, Gates({"p99": 250}, baseline=baseline), found)
    page, saved = (tmp_path / "report.html").read_text(), json.loads((tmp_path / "result.json").read_text())
    assert verdict == saved["verdict"] == "fail"
    assert 'data-verdict="fail"' in page and "FAIL:" in text
    assert {"scheduled", "sent", "lost"} <= set(saved) and {"p50", "p95", "p99", "max"} <= set(
        saved["lag_ms"]
    )
    assert page.count("<svg") == 4 and page.count(">freeze</text>") == 3
    assert "city &lt;b&gt;x&lt;/b&gt; was lost" in page
    assert not re.search(r'<script|src=|href="[^#]|url\(', page)


def signed_off(
    lag=None,
    verdict="pass",
    machine="",
    name="100 events a second for 20 s, lag p99 9 ms, 5,000.0 ms allowed",
):
    part = {"name": "load", "verdict": verdict, "seconds": 1, "cases": [{"name": name, "verdict": verdict}]}
    keys = {"verdict": verdict, "sync": "pin", "requirements": [], "parts": [part], "lag_ms": lag or {}}
    return as_saved(keys | {"machine": machine}, "the baseline", "signoff")


@pytest.mark.parametrize(
    ("baseline", "verdict", "said"),
    [
        (signed_off({"p50": 1000, "p95": 1000, "p99": 1000, "max": 1}), "pass", ""),
        (signed_off({"p50": 1000, "p95": 1000, "p99": 1}), "fail", "baseline p99"),
        (signed_off({"p99": 1000}, "inconclusive"), "inconclusive", "its load run was not as asked"),
        (
            signed_off({"p99": 1000}, name="50 events a second for 20 s"),
            "inconclusive",
            "another rate, 50 events",
        ),
        (signed_off({"p99": 1}, machine="64 cores"), "inconclusive", "another machine, 64 cores"),
        (signed_off(), "inconclusive", "the baseline has no lag p99"),
    ],
)
def test_a_sign_offs_baseline_gates_its_lag(monkeypatch, tmp_path, baseline, verdict, said):
    monkeypatch.setattr(
        load_cases, "run_trial", lambda _, trial, *__: judged(trial.gates, plan=trial.plan, machine="2 cores")
    )
    case = load_cases.load_case(load_cases.read_trial(None, 1, baseline), tmp_path, print)
    (run,) = case.play(case, VirtualWorlds())
    assert (run.verdict, said in "".join(each.title for each in run.findings)) == (verdict, True)
    assert judge(msgspec.json.decode(run.history.encode(), type=History)).verdict == verdict


def test_a_sign_off_whose_baseline_did_not_fit_serves_as_the_next_one(monkeypatch, tmp_path):
    monkeypatch.setattr(load_cases, "run_trial", lambda _, trial, *__: judged(trial.gates, plan=trial.plan))

    def sign_off(baseline):
        case = load_cases.load_case(load_cases.read_trial(None, 1, baseline), tmp_path, print)
        (run,) = case.play(case, VirtualWorlds())
        part = {
            "name": "load",
            "verdict": run.verdict,
            "cases": [{"name": run.script.name, "verdict": run.verdict}],
        }
        return as_saved({"verdict": run.verdict, "parts": [part], **run.keys}, "the baseline", "signoff")

    first = sign_off(signed_off({"p99": 1000}, name="50 events a second for 20 s"))
    assert (first.verdict, sign_off(first).verdict) == ("inconclusive", "pass")
