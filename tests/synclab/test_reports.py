import json
import shlex
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest

from acceptance.checker.verdict import Judgement
from acceptance.engine.running import Run, Subject
from acceptance.engine.selection import load_history
from scenarios.loading import load_scenario
from scenarios.script import Script
from simulator.core.actions import Fault
from simulator.core.findings import Difference, Finding
from simulator.core.handbooks import DEAD_LETTER_TOPIC, OUT_TOPIC, SOURCE_TOPIC
from simulator.core.history import History, Injected, Round, Seen, Setup
from simulator.core.messages import Message
from synclab.render.folder import RunFolder
from synclab.render.runs import report_criteria, report_runs
from synclab.render.shrunk import save_shrunk
from synclab.render.timeline import moments, outages

EPOCH = 1_000
SETUP = Setup("reference", "virtual", True, (31, 39), epoch=EPOCH)
SUBJECT = Subject("virtual")
COMMAND = "synclab run x"


class Page(HTMLParser):
    def __init__(self, folder):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed((folder / "report.html").read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data

    def verdicts(self, wanted):
        return [
            attrs["data-verdict"] for tag, attrs in self.tags if tag == wanted and "data-verdict" in attrs
        ]


def message(topic, key, name="A", at=0.0, offset=0):
    value = json.dumps({"Payload": {"Id": key, "Name": name}}).encode()
    return Message(topic, key.encode(), value, (), 0, offset, round((EPOCH + at) * 1000))


def sent(key, **parts):
    return message(SOURCE_TOPIC["country"], key, **parts)


def published(key, **parts):
    return message(OUT_TOPIC["country"], key, **parts)


def run_of(verdict="pass", findings=None, rounds=None, name="a case", replica=None):
    if findings is None:
        findings = [] if verdict == "pass" else [Finding(verdict, "some-check", "R4", "it went wrong")]
    rounds = rounds or [Round(0, 1, [sent("a")], Seen([published("a")]))]
    script = Script(name, (Message(SOURCE_TOPIC["country"], b"a", b"{}"),), seed=7)
    return Run(script, History(name, 7, SETUP, rounds), Judgement(verdict, findings, [], replica or {}))


@pytest.mark.parametrize(
    ("verdicts", "overall"),
    [
        (["pass", "pass"], "pass"),
        (["pass", "inconclusive"], "inconclusive"),
        (["fail", "inconclusive", "pass"], "fail"),
    ],
)
def test_every_report_gives_the_same_verdicts(tmp_path, verdicts, overall):
    runs = {f"AC{number}": [run_of(verdict)] for number, verdict in enumerate(verdicts, 1)}
    written = report_criteria(runs, RunFolder(tmp_path), SUBJECT, 7, COMMAND)

    saved = json.loads((tmp_path / "result.json").read_bytes())
    page = Page(tmp_path)
    junit = ElementTree.parse(tmp_path / "junit.xml").getroot()
    assert [written.verdict, saved["verdict"], *page.verdicts("body")] == [overall] * 3
    assert f"{overall.upper()}: {verdicts.count('pass')}/{len(verdicts)} criteria pass" in written.text
    assert [criterion["verdict"] for criterion in saved["criteria"]] == verdicts
    assert sorted(page.verdicts("section")) == sorted(page.verdicts("details")) == sorted(verdicts)
    marks = {"pass": [], "fail": ["failure"], "inconclusive": ["error"]}
    assert [[part.tag for part in case] for case in junit.iter("testcase")] == [marks[v] for v in verdicts]
    assert int(junit.get("failures")) == verdicts.count("fail")
    assert int(junit.get("errors")) == verdicts.count("inconclusive")


def test_a_failure_has_title_evidence_difference_and_a_saved_scenario(tmp_path):
    difference = Difference("Name", '"Norge"', '"Norway"')
    finding = Finding("fail", "stale-applied", "R4", "it rolled back", ("first", "second"), (difference,))
    folder = tmp_path / "my runs"
    run = run_of("fail", [finding])
    lines = report_criteria(
        {"AC2": [run]}, RunFolder(folder), Subject("local", None, "m"), 7, COMMAND
    ).text.split("\n")

    assert lines[:5] == [
        "AC2 failed: it rolled back (rule R4)",
        "  first",
        "  second",
        '  Name: expected "Norge", found "Norway"',
        "  Case: a case",
    ]
    saved = folder / "again" / "ac2-a-case.yaml"
    flags = ["--stack", "local", "--mutant", "m", "--seed", "7"]
    assert shlex.split(lines[5]) == ["Again:", "synclab", "run", str(saved), *flags]
    assert load_scenario(saved).steps == run.script.steps


def test_cases_of_one_name_are_told_apart_in_junit(tmp_path):
    """GitLab shows only the first of a name, which may be the pass."""
    names = ["same", "same (2)", "same", "x" * 5000 + "a", "x" * 5000 + "b"]
    runs = [run_of("fail" if number == 2 else "pass", name=name) for number, name in enumerate(names)]
    report_runs(runs, RunFolder(tmp_path), SUBJECT, 7, COMMAND)
    cases = {case.get("name"): case for case in ElementTree.parse(tmp_path / "junit.xml").iter("testcase")}
    assert (list(cases)[:3], len(cases)) == (["same", "same (2)", "same (3)"], 5)
    assert cases["same (3)"].find("failure") is not None


def test_a_note_is_shown_and_fails_nothing(tmp_path):
    run = run_of("pass", [Finding("note", "ruling", "R3", "names are cut at 100")])
    written = report_runs([run], RunFolder(tmp_path), SUBJECT, 7, COMMAND)
    assert written.verdict == "pass"
    for text in (written.text, Page(tmp_path).text, (tmp_path / "junit.xml").read_text()):
        assert "names are cut at 100" in text


def test_odd_names_stay_text(tmp_path):
    name = "<script>alert(1)</script>]]>&amp;\"'{{ 7*7 }}\0\x1b[2J\u202e\uffff\n../PASS"
    odd = name + "\ud800"
    finding = Finding("fail", "some-check", "R4", odd, (odd,), (Difference(odd, odd, odd),), ("country", odd))
    garbage = Message(DEAD_LETTER_TOPIC, b"\xff", b"\xff", (("ErrorCode", name.encode()),))
    rounds = [Round(0, 1, [sent(name, name=odd)], Seen([published(name, name=odd), garbage]))]
    folder = tmp_path / "out"
    written = report_runs(
        [run_of("fail", [finding], rounds, odd)], RunFolder(folder), SUBJECT, 7, f"synclab {odd}"
    )

    spelled = "<script>alert(1)</script>]]>&amp;\"'{{ 7*7 }}\\x00\\x1b[2J\\u202e\\uffff\\n../PASS\\ud800"
    page = Page(folder)
    failure = ElementTree.parse(folder / "junit.xml").find(".//failure")
    for text in (written.text, page.text, failure.get("message"), failure.text):
        assert spelled in text
        assert not set(text) & set("\0\x1b\u202e")
    assert not [tag for tag, attrs in page.tags if tag in ("script", "link") or "src" in attrs]
    assert json.loads((folder / "result.json").read_bytes())["scenarios"][0]["name"] == name + "\\ud800"
    assert load_history(folder / "history.json").name == name + "\\ud800"
    assert list(tmp_path.iterdir()) == [folder]


def test_json_leaves_out_fences_and_keeps_late_outputs(tmp_path):
    rejected = Message(DEAD_LETTER_TOPIC, b"b", None, (("ErrorCode", b"CODE"),))
    outputs = [published("a", name="Late"), published("a", name="fence")]
    rounds = [
        Round(0, 1, [sent("a", name="Late")], Seen([rejected])),
        Round(1, 2, [sent("a", name="fence")], Seen(outputs), fence=True),
    ]
    report_runs([run_of(rounds=rounds)], RunFolder(tmp_path), SUBJECT, 7, COMMAND)
    result = json.loads((tmp_path / "result.json").read_bytes())
    value = {"Payload": {"Id": "a", "Name": "Late"}}
    assert result["published"] == [{"topic": OUT_TOPIC["country"], "key": "a", "value": value}]
    assert result["dead_letters"] == [{"key": "b", "code": "CODE"}]


def test_several_scenarios_of_one_name_follow_each_other(tmp_path):
    runs = [
        run_of(rounds=[Round(0, 1, [], Seen([published(id)]))], replica={"country": {id: {"Id": id}}})
        for id in "ba"
    ]
    result = report_runs(runs, RunFolder(tmp_path), SUBJECT, 7, COMMAND).keys
    assert result["replica"]["countries"] == [{"Id": "b"}, {"Id": "a"}]
    assert [event["key"] for event in result["published"]] == ["b", "a"]
    assert [each["history_sha256"] for each in result["scenarios"]] == [run.history.sha256() for run in runs]
    assert len(list((tmp_path / "histories").iterdir())) == 2


def test_recovery_counts_from_the_cure_and_leaves_out_idle_time():
    done = [
        Injected(Fault("stop-postgres"), 1),
        sent("a", at=2),
        Injected(Fault("start-postgres"), 5),
        Injected(Fault("crash"), 10),
        sent("b", at=20),
        Injected(Fault("freeze"), 21, unavailable="no such command"),
        Injected(Fault("cut-connections"), 25),
    ]
    seen = Seen([published("a", at=7.5), published("b", at=20.25)])
    assert outages(moments(History("x", 0, SETUP, [Round(0, 30, done, seen)]))) == [
        ("stop-postgres", 1, 5, 2.5),
        ("crash", 10, 10, 0.25),
        ("cut-connections", 25, 25, None),
    ]


def test_the_page_of_a_large_run_is_small_and_shows_the_failing_record(tmp_path):
    inputs = [sent(f"id-{n}", at=n / 1000, offset=n) for n in range(100_000)]
    finding = Finding("fail", "some-check", "R4", "wrong", ("x" * 100_000,), record=("country", "id-50000"))
    run = run_of("fail", [finding] * 5_000, [Round(0, 100, inputs, Seen())])
    written = report_runs([run], RunFolder(tmp_path), SUBJECT, 7, COMMAND)

    assert (tmp_path / "report.html").stat().st_size < 200_000
    assert (tmp_path / "junit.xml").stat().st_size < 50_000
    assert len(written.text) < 5_000
    assert "countries[0]@50000" in Page(tmp_path).text


def test_each_finding_in_json_names_its_check(tmp_path):
    run, folder = run_of("fail"), RunFolder(tmp_path)
    wanted = {"severity": "fail", "check": "some-check", "rule": "R4", "title": "it went wrong"}
    accepted = report_criteria({"AC2": [run]}, folder, SUBJECT, 7, COMMAND).keys["criteria"][0]["cases"][0]
    ran = report_runs([run], folder, SUBJECT, 7, COMMAND).keys["scenarios"][0]
    shrunk, _ = save_shrunk(run.script, run, tmp_path / "shrunk.yaml", SUBJECT)
    assert accepted["findings"] == ran["findings"] == shrunk["findings"] == [wanted]
