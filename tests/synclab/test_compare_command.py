"""`synclab compare` on saved runs."""

import json
import re
import shutil
from pathlib import Path

import pytest

from tests.released.surface import FILES

VERDICTS = {".": "pass", "x": "fail", "?": "inconclusive", "w": "waived"}
LOAD = "100 events a second for 20 s, lag p99 9.0 ms, 5,000.0 ms allowed"


def save(name, result):
    Path(name).mkdir(parents=True)
    Path(name, "result.json").write_text(json.dumps(result))
    return name


def sign_off(name, marks="..", lag=100, cases=("a stale event",), flows=20, parts=("flows", "load"), **keys):
    """As the first release wrote it. The marks are those of A1, whose cases these are, and A2."""
    first, second = (VERDICTS[mark] for mark in marks)
    own = {
        "flows": [(case, first.replace("waived", "inconclusive")) for case in cases],
        "load": [(LOAD, "pass")],
    }
    result = {
        "verdict": "fail" if "x" in marks else "pass",
        "version": 1,
        "sync": "pin",
        "stack": "local",
        "machine": "2 cores",
        "complete": len(parts) > 1,
        "parts": [
            {
                "name": part,
                "verdict": "pass",
                "seconds": flows,
                "cases": [{"name": case, "verdict": verdict} for case, verdict in own[part]],
            }
            for part in parts
        ],
        "requirements": [
            {"id": "A1", "verdict": first, "evidence": "<b>rolled back</b>"},
            {"id": "A2", "verdict": second},
            {"id": "load", "verdict": "pass" if "load" in parts else "inconclusive"},
        ],
        "lag_ms": dict.fromkeys(("p50", "p95", "p99"), lag) if "load" in parts else {},
    }
    return save(name, result | keys)


def last_changes(cli, *names):
    done = cli(f"compare --json {' '.join(names)}")
    return done.code, done.result["runs"][-1]["changes"]


@pytest.mark.parametrize(
    ("marks", "code", "expected"),
    [
        (".. ..", 0, {}),
        (".. x.", 1, {"newly_failing": ["A1"]}),
        ("?. x.", 1, {"newly_failing": ["A1"]}),
        ("x. .x", 1, {"newly_failing": ["A2"], "fixed": ["A1"]}),
        ("x. x.", 0, {"still_failing": ["A1"]}),
        ("x. ?. x.", 0, {"still_failing": ["A1"]}),
        (".. x. ..", 0, {"fixed": ["A1"]}),
        ("?. ..", 0, {"newly_passing": ["A1"]}),
        ("x. ?. ..", 0, {"fixed": ["A1"]}),
        ("x. ?.", 3, {"no_longer_judged": ["A1"]}),
        (".. w.", 0, {"no_longer_judged": ["A1"]}),
    ],
)
def test_the_verdict_is_about_what_changed_in_the_last_run(cli, marks, code, expected):
    found, changes = last_changes(cli, *(sign_off(f"r{at}", it) for at, it in enumerate(marks.split())))
    lists = ("newly_failing", "still_failing", "fixed", "newly_passing", "no_longer_judged")
    assert (found, {name: changes[name] for name in lists if changes[name]}) == (code, expected)


def test_worse_lag_fails_and_a_longer_time_does_not(cli):
    code, changes = last_changes(cli, sign_off("old"), sign_off("late", lag=136))
    assert (code, changes["slower"][-1]) == (1, "lag p99: 136 ms, was 100 ms")
    code, changes = last_changes(cli, "old", sign_off("long", flows=41))
    assert (code, "time of flows: 41 s, was 20 s" in changes["slower"]) == (0, True)


def test_the_sum_of_cases_that_overlap_is_not_held_to_cases_that_ran_in_turn(cli):
    code, changes = last_changes(cli, sign_off("old"), sign_off("new", flows=60, seconds=30))
    assert (code, changes["slower"]) == (0, [])
    assert "so a part's time is not compared" in changes["warnings"][0]


@pytest.mark.parametrize(
    ("other", "code", "said"),
    [
        ({"machine": "64 cores", "lag": 900}, 3, "another machine, 2 cores (now: 64 cores), so lag or time"),
        ({"stack": "docker", "lag": 900}, 3, "another stack, local"),
        (
            {"load": {"plan": {"rate": 200, "duration": 20}, "lag_ms": {"p99": 900}}},
            3,
            "another rate, 100 events/s",
        ),
        ({"sync": "other"}, 0, "another sync, pin"),
        ({"machine": ""}, 0, "new does not say on which machine"),
        ({"parts": ("flows",)}, 3, "new ran without load"),
        ({"cases": ("a stale event, twice",)}, 0, 'it may have become "a stale event, twice"'),
        ({"date": "2026-03-01 12:00 +0300"}, 0, "old was run after new"),
    ],
)
def test_what_is_not_alike_is_said_in_every_format(cli, other, code, said):
    sign_off("old", date="2026-03-01 10:00 +0000"), sign_off("new", **other)
    done = cli("compare old new --out out")
    warnings = json.loads(Path("out/result.json").read_text())["runs"][1]["changes"]["warnings"]
    page = Path("out/report.html").read_text().replace("&#34;", '"')
    assert (done.code, [said in text for text in (done.out, "".join(warnings), page)]) == (code, [True] * 3)


def test_a_case_that_failed_and_was_then_renamed_is_not_fixed(cli):
    for name, case, verdict in (("old", "euro", "fail"), ("new", "the euro", "pass")):
        cases = [{"name": case, "verdict": verdict}, {"name": "same", "verdict": "pass"}]
        save(name, {"verdict": verdict, "scenarios": cases})
    code, changes = last_changes(cli, "old", "new")
    assert (code, changes["cases"]["fixed"], changes["cases"]["no_longer_judged"]) == (3, [], ["euro"])


def test_runs_that_share_nothing_do_not_pass(cli):
    for name in ("old", "new"):
        save(name, {"verdict": "inconclusive", "scenarios": [{"name": "euro", "verdict": "inconclusive"}]})
    assert cli("compare old new").code == 3
    done = cli(f"compare old {sign_off('other')}")
    assert (done.code, "other is the only sign-off" in done.out) == (3, True)


def test_each_kind_is_held_to_its_own_and_the_releases_runs_are_read(cli):
    Path("good.yaml").write_text("steps: [{currency: {id: euro, name: Euro, code: EUR}}]")
    Path("wrong.yaml").write_text(Path("good.yaml").read_text())
    assert cli("run good.yaml wrong.yaml --stack virtual --out today").code == 0
    late = json.loads(shutil.copy(FILES / "load-result.json", Path("load.json")).read_text())
    late["lag_ms"]["p50"], late["curve"] = 1200, []
    done = cli(f"compare {FILES}/run load.json {save('late', late)} today --json")
    runs = done.result["runs"]
    assert [(run["name"], run["kind"]) for run in runs] == [
        ("run", "run"),
        ("load.json", "load"),
        ("late", "load"),
        ("today", "run"),
    ]
    assert (done.code, runs[2]["changes"]["slower"]) == (1, ["lag p50: 1,200 ms, was 637 ms"])
    assert (runs[3]["changes"]["cases"]["fixed"], runs[0]["figures"]) == (["wrong"], {"time": 0.002})


def test_a_bug_shows_in_the_criterion_and_the_case_that_it_fails(cli):
    for name, flags in (("good", ""), ("bad", "--mutant stale-events-unseen")):
        cli(f"accept AC8 --stack virtual --seed 1 --out {name} {flags}")
    code, changes = last_changes(cli, "good", "bad/result.json")
    assert (code, changes["newly_failing"], len(changes["cases"]["newly_failing"])) == (1, ["AC8"], 1)


def test_ten_runs_are_drawn_with_what_flips(cli):
    marks = [f"{mark}." for mark in "..x.x....x"]
    names = [
        sign_off(f"{at}/out", it, 100 + at % 2, machine=f"{2 + (at == 4)} cores")
        for at, it in enumerate(marks)
    ]
    done = cli(f"compare {' '.join(names)} --out out")
    page = Path("out/report.html").read_text()
    assert (done.code, "FAIL: 9/out: A1 newly failing" in done.out) == (1, True)
    assert re.search("a stale event +" + " +".join("✓✓✗✓✗✓✓✓✓✗") + " +flipped 5 times", done.out)
    lines = [len(points.split()) for points in re.findall(r'<polyline class="in[ "].*?points="(.*?)"', page)]
    assert lines == [9, 1], "the run on another machine is not on the line"
    assert "&lt;b&gt;rolled back" in page and "<b>rolled" not in page


def test_a_pattern_may_find_an_earlier_comparison(cli):
    line = f"compare {sign_off('old')} {sign_off('new')}"
    assert cli(f"{line} --out out").code == 0
    done = cli(f"{line} out --out out")
    assert (done.code, "out is itself a comparison" in done.err) == (0, True)


@pytest.mark.parametrize(
    ("line", "content", "said"),
    [
        ("old", "", "two saved runs or more"),
        ("old absent", "", "absent: No such file"),
        ("old old --out old", "", "would replace"),
        ("old old --seed 1", "", "--seed cannot apply"),
        ("old.toml new.toml", "", "--target old.toml"),
        ("old x.json", "[]", "x.json: this is not a result"),
        ("old x.json", '{"verdict": "pass", "mutants": []}', "x.json: this is not a result"),
        ("old x.json", '{"version": 2}', "x.json: version: this release reads 1, not 2"),
        ("old x.json", '{"plan": {"rate": -1, "duration": 1}}', "$.plan.rate"),
    ],
)
def test_wrong_input_is_told(cli, line, content, said):
    sign_off("old"), Path("x.json").write_text(content)
    done = cli(f"compare {line}")
    assert (done.code, said in done.err, "Traceback" in done.err, Path("runs").exists()) == (
        2,
        True,
        False,
        False,
    )
