"""`synclab signoff` as a user runs it: parts, requirements, waivers, baselines and reports."""

import json
import subprocess
import sys
from collections import Counter
from dataclasses import replace
from xml.etree import ElementTree

import pytest

from acceptance.checker.catalogue import CHECKS
from acceptance.engine.case import Case
from acceptance.engine.running import Subject, not_run, without_traffic
from acceptance.signoff.parts import cases_of
from acceptance.signoff.requirements import REQUIREMENTS, named
from acceptance.signoff.results import SignOff
from acceptance.signoff.settings import read_plan
from scenarios.script import Script
from simulator.core.findings import Finding
from simulator.core.history import Setup

SETUP = Setup("theirs", "local", False, (0, 60))


def signoff(out, *words):
    command = [
        sys.executable,
        "-m",
        "synclab",
        "signoff",
        "--json",
        "--seed=1",
        f"--out={out}",
        *map(str, words),
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    return done, json.loads(done.stdout or "{}")


def cli_text(*words):
    return subprocess.run([sys.executable, "-m", "synclab", *words], capture_output=True, text=True).stdout


def verdicts(entries):
    return {entry.get("id") or entry["name"]: entry["verdict"] for entry in entries}


def rows(result):
    return {row["id"]: row for row in result["requirements"]}


@pytest.fixture(scope="module")
def in_memory(tmp_path_factory):
    out = tmp_path_factory.mktemp("signoff")
    return out, *signoff(out, "--stack=virtual")


def test_what_the_virtual_stack_cannot_show_is_inconclusive_and_all_else_holds(in_memory):
    _, done, result = in_memory
    assert (done.returncode, result["complete"]) == (3, True)
    assert list(verdicts(result["parts"])) == [
        "criteria",
        "flows",
        "observability",
        "durability",
        "concurrency",
        "search",
        "load",
    ]
    alerts = {id for id in REQUIREMENTS if id.startswith("alert-")}
    unseen = {"step-8", "error-infrastructure", "logs", "handbook_sync_lag_seconds", "load", *alerts}
    assert verdicts(result["requirements"]) == {
        id: "inconclusive" if id in unseen else "pass"
        for id, it in REQUIREMENTS.items()
        if it.part != "upgrade"
    }
    assert (rows(result)["INV-HND-2"]["tested"], rows(result)["INV-HND-3"]["tested"]) == (60, 40)
    assert "] concurrency  pass" in done.stderr


def test_the_three_reports_agree(in_memory):
    out, _, result = in_memory
    junit, page = ElementTree.parse(out / "junit.xml").getroot(), (out / "report.html").read_text()
    counts = Counter(row["verdict"] for row in result["requirements"])
    assert (int(junit.get("tests")), int(junit.get("errors"))) == (counts.total(), counts["inconclusive"])
    assert json.loads((out / "result.json").read_text()) == result
    assert page.count('<tr data-verdict="pass"') == counts["pass"]
    assert all(
        fact in page for fact in (result["date"], result["machine"], result["environment"].split()[-1])
    )


def test_fail_fast_stops_and_a_baseline_shows_what_is_new(in_memory, tmp_path):
    words = "--stack=virtual", "--mutant=turkish-locale", "--only=search,Flows", "--fail-fast"
    done, result = signoff(tmp_path, *words, f"--baseline={in_memory[0]}")
    assert (done.returncode, verdicts(result["parts"]), result["complete"]) == (1, {"flows": "fail"}, False)
    assert result["parts"][0]["cases"][-1]["verdict"] == "fail"
    assert "step-3" in result["baseline"]["newly_failing"]
    assert "another sync, reference" in result["baseline"]["warnings"][0]


def test_one_part_alone_has_its_own_verdict(tmp_path):
    done, result = signoff(tmp_path, "--stack=virtual", "--only=concurrency")
    assert (done.returncode, verdicts(result["parts"])) == (0, {"concurrency": "pass"})
    assert rows(result)["AC1"]["verdict"] == "inconclusive"
    page = (tmp_path / "report.html").read_text()
    assert "not a whole sign-off" in page and "<title>incomplete:" in page
    text = cli_text("signoff", "--stack=virtual", "--only=concurrency", f"--out={tmp_path}")
    assert "INCOMPLETE: 2 of 43" in text and "PASS" not in text


@pytest.mark.parametrize(("ticket", "verdict"), [("", "fail"), ("known_failure: PIN-7", "pass")])
def test_a_teams_scenario_joins_in_through_covers(tmp_path, ticket, verdict):
    steps = "[{currency: {id: a, code: XAA}}, {expect: {currency: a, outcome: updated, rule: R6}}]"
    steps = steps.replace("R6", "R6, fails: true") if ticket else steps
    (file := tmp_path / "ours.yaml").write_text(f"name: <b>ours</b>\ncovers: [a5]\n{ticket}\nsteps: {steps}")
    _, result = signoff(tmp_path / "out", file, "--stack=virtual", "--only=flows")
    assert (result["verdict"], rows(result)["A5"]["verdict"]) == (verdict, verdict)
    assert ("PIN-7" in rows(result)["A5"]["evidence"]) == bool(ticket)
    assert "<b>ours" not in (tmp_path / "out/report.html").read_text()


@pytest.mark.parametrize(
    ("table", "words", "said"),
    [
        ("", ["--only=flow"], "did you mean `flows`"),
        ("", ["--baseline=target.toml"], "not a result of `synclab signoff`"),
        ('[signoff.waive]\nalert-lags = "why"', [], "did you mean `alert-lag`"),
        ('[metrics]\nurl = "x"\nrules = "empty.yml"', [], "empty.yml: it holds no rules"),
        ('[signoff]\nmax_lag = "soon"', [], "signoff.max_lag: 'soon'"),
    ],
)
def test_wrong_input_is_told_before_any_server_starts(tmp_path, monkeypatch, table, words, said):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "empty.yml").touch()
    (tmp_path / "target.toml").write_text(f'version = 1\n[start]\ncommand = ["false"]\n{table}')
    done, _ = signoff(tmp_path / "out", "--target=target.toml", *words)
    assert (done.returncode, said in done.stderr) == (2, True), done.stderr


def result_of(findings, tested, waivers):
    case = Case(Script("case", (), covers=("load",)), "load")
    result = SignOff(waivers, [case])
    result.add(
        case, [replace(without_traffic(case.script, SETUP, findings), part="load", tested={"load": tested})]
    )
    return result


@pytest.mark.parametrize(
    ("severity", "tested", "waived", "row", "whole"),
    [
        (None, 5, False, "pass", "pass"),
        (None, 0, False, "inconclusive", "inconclusive"),
        (None, 0, True, "waived", "pass"),
        ("inconclusive", 5, False, "inconclusive", "inconclusive"),
        ("inconclusive", 5, True, "waived", "pass"),
        ("fail", 5, True, "fail", "fail"),
    ],
)
def test_only_what_was_tested_passes_and_no_waiver_covers_a_failure(severity, tested, waived, row, whole):
    findings = [Finding(severity, "load-gate", "load", "it was slow")] if severity else []
    result = result_of(findings, tested, {"load": "OPS-1"} if waived else {})
    assert (result.rows()[-1].verdict, result.verdict) == (row, whole)
    assert ("OPS-1" in result.rows()[-1].evidence) == (row == "waived")


def test_a_failure_hides_nothing_that_the_same_case_left_unchecked():
    findings = [
        Finding("fail", "lost", "R10", "lost"),
        Finding("inconclusive", "not-checked", "load", "unseen"),
    ]
    case = Case(Script("case", ()), "load")
    result = SignOff({}, [case])
    result.add(
        case, [replace(without_traffic(case.script, SETUP, findings), part="load", tested={"load": 1})]
    )
    assert result.rows()[-1].verdict == "inconclusive"


@pytest.mark.parametrize("waived", [False, True])
def test_failovers_are_run_unless_they_are_waived_by_name(tmp_path, waived):
    waiver = '[signoff.waive]\nStandby = "we have none"' * waived
    (file := tmp_path / "target.toml").write_text(f'version = 1\n[start]\ncommand = ["false"]\n{waiver}')
    cases = {
        case.file.stem: case
        for case in cases_of("durability", read_plan(Subject(target=file), (), alerts=False), 1)
    }
    assert (cases["standby"].waiver, cases["read-only-database"].waiver) == ("we have none" * waived, "")
    result = SignOff({}, [case := cases["standby"]])
    result.add(
        case,
        [replace(not_run(case.script, SETUP, "why"), part=case.part, file=case.file, waiver=case.waiver)],
    )
    (row,) = (row for row in result.rows() if row.requirement.id == "error-infrastructure")
    assert (bool(row.reasons), "standby is waived: we have none" in row.evidence) == (not waived, waived)


def test_each_check_names_a_requirement_that_exists():
    assert {
        check.name for check in CHECKS.values() if check.requirement and not named(check.requirement)
    } == set()
