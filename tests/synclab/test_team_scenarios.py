"""Many scenarios: choosing among them, known failures, examples, and checking them all at once."""

import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

EURO = "steps:\n  - currency: {id: euro, name: Euro, code: EUR}\n"
WRONG = EURO + "  - expect: {currency: euro, fields: {name: Evro}}\n"
RUN = "run cases --stack virtual --out out"


@pytest.fixture
def cases(tmp_path):
    def write(**texts):
        (tmp_path / "cases").mkdir(exist_ok=True)
        for name, text in texts.items():
            (tmp_path / "cases" / f"{name}.yaml").write_text(text)

    return write


@pytest.mark.parametrize(
    ("flags", "chosen"),
    [
        ("", "abc"),
        ("--tag SMOKE", "ab"),
        ("--tag slow --tag nightly", "bc"),
        ("--tag slow,nightly", "bc"),
        ("--tag smoke --skip-tag slow", "a"),
        ("--covers ac4", "bc"),
        ("--covers AC4 --tag smoke", "b"),
        ("--name Late-City", "c"),
        ("--name b.yaml", "b"),
    ],
)
def test_scenarios_are_chosen_alike_to_run_and_to_list(cli, cases, flags, chosen):
    cases(
        a=f"name: a\ntags: smoke\n{EURO}",
        b=f"name: b\ntags: [smoke, slow]\ncovers: AC4\n{EURO}",
        c=f"name: c, a late city\ntags: [nightly]\ncovers: [R5, AC4]\n{EURO}",
    )
    assert [each["name"][0] for each in cli(f"{RUN} --json {flags}").result["scenarios"]] == list(chosen)
    listed = cli(f"run --list cases {flags}").out.splitlines()
    assert [line.split()[0] for line in listed] == [f"cases/{name}.yaml" for name in chosen]


def test_a_choice_of_nothing_is_no_pass(cli, cases):
    cases(a=f"tags: smoke\n{EURO}")
    done = cli(f"{RUN} --tag smok")
    assert (done.code, done.err) == (2, "error: no scenario is chosen, of 1; their tags: smoke\n")


def test_a_known_failure_does_not_block_and_every_report_says_that_it_was_expected(cli, cases):
    cases(good=EURO, known=f"known_failure: PIN-12\n{WRONG}")
    done = cli(RUN)
    assert done.code == 0
    assert "expected failure  known  (PIN-12)" in done.out
    assert "PASS: 1/2 scenarios pass, 1 failed as expected" in done.out
    good, known = json.loads(Path("out/result.json").read_bytes())["scenarios"]
    assert (good["failed_as_expected"], known["failed_as_expected"]) == (False, True)
    assert (known["known_failure"], known["findings"][0]["check"]) == ("PIN-12", "expectation")
    junit = ElementTree.parse("out/junit.xml").getroot()
    assert (junit.get("failures"), junit.get("skipped")) == ("0", "1")
    assert junit.find(".//skipped").get("message") == "expected failure: PIN-12"
    assert all(words in Path("out/report.html").read_text() for words in (">expected failure<", "PIN-12"))


def test_a_known_failure_fails_once_it_passes(cli, cases):
    cases(mended=f"known_failure: PIN-12\n{EURO}")
    done = cli(RUN)
    assert (done.code, "it passes now: remove `known_failure: PIN-12`" in done.out) == (1, True)
    (case,) = json.loads(Path("out/result.json").read_bytes())["scenarios"]
    assert (case["verdict"], case["findings"][0]["check"]) == ("fail", "known-failure-passes")


def test_a_known_failure_that_was_not_put_to_the_test_is_inconclusive(cli, cases):
    cases(silent="known_failure: PIN-12\nsteps: [wait: 1s]")
    assert cli(RUN).code == 3


def test_each_example_is_a_scenario_of_its_own(cli, cases):
    cases(
        table="""\
known_failure: <ticket>
examples:
  - {handbook: country, field: alpha2, code: no, stored: NO, ticket: null}
  - {handbook: currency, field: code, code: nok, stored: nok, ticket: PIN-7}
steps:
  - <handbook>: {id: a, name: "<Handbook> <code>", <field>: <code>}
  - expect: {<handbook>: a, fields: {<field>: <stored>}}
"""
    )
    result = cli(f"{RUN} --json").result
    assert [(each["name"], each["verdict"], each["failed_as_expected"]) for each in result["scenarios"]] == [
        ("table [country, alpha2, no, NO]", "pass", False),
        ("table [currency, code, nok, nok, PIN-7]", "pass", True),
    ]
    assert [event["value"]["Payload"]["Name"] for event in result["published"]] == [
        "country no",
        "currency nok",
    ]
    assert "one scenario is needed here" in cli("shrink cases/table.yaml").err


@pytest.mark.parametrize(("code", "verdict"), [("EUR", "pass"), ("E", "fail")])
def test_no_dead_letter_can_be_expected(cli, cases, code, verdict):
    cases(a=EURO.replace("EUR", code) + "  - expect: {currency: euro, dead_letter: none}\n")
    assert cli(f"{RUN} --json").result["verdict"] == verdict
    assert all("dead_letter: none" in saved.read_text() for saved in Path("out").glob("again/*"))


def test_check_and_run_tell_every_mistake_of_every_file_at_once(cli, cases):
    cases(
        a="""\
instances: 9
steps:
  - country: {id: no, alpah2: NO, at: soon}
  - country: {id: no}
  - city: {id: oslo}
  - expect: {city: oslo, outcome: wating, outcome: created}
  - burst: [contry: {id: x}, wait: never]
  - subscriber: {name: nobody, do: crash}
""",
        b=EURO + "  - expect: {currency: eruo, exists: false}\n  - delete: {currency: lira}\n",
        c=EURO,
    )
    done = cli("check cases absent.yaml --json")
    assert done.code == 2
    assert [(Path(each["file"]).stem, each["line"], each["field"]) for each in done.result["errors"]] == [
        ("absent", None, ""),
        ("a", 1, "instances"),
        ("a", 3, "country.alpah2"),
        ("a", 3, "country.at"),
        ("a", 5, "city.country"),
        ("a", 6, "expect.outcome"),
        ("a", 6, "outcome"),
        ("a", 7, "burst"),
        ("a", 7, "wait"),
        ("a", 8, "subscriber.name"),
        ("b", 4, "delete.currency"),
    ]
    assert [each["line"] for each in done.result["warnings"]] == [3]
    assert sorted(cli(RUN).err.splitlines()) == sorted(cli("check cases").out.splitlines()[:-1])


@pytest.mark.parametrize(
    ("steps", "warning"),
    [
        (["expect: {currency: EURO, published: 0}"], "no step sends currency 'EURO'; did you mean `euro`?"),
        (["archive: {country: euro}"], "archive.country: no step sends country 'euro'"),
        (["city: {id: dc, country: us, name: Washington, Region}"], "city.Region: has no value; quote text"),
        (["currency: {id: euro, symbol: }", "expect: {currency: euro, fields: {numeric: }}"], "has no value"),
    ],
)
def test_a_likely_slip_is_told_as_one_and_fails_no_sync(cli, cases, steps, warning):
    cases(a=EURO + "".join(f"  - {step}\n" for step in steps))
    ran, checked = cli(f"{RUN} --json"), cli("check cases")
    assert (ran.code, checked.code, cli("check cases --strict").code) == (0, 0, 2)
    for told in (ran.err, checked.out, ran.result["warnings"][0]):
        assert "cases/a.yaml:3: " in told
        assert warning in told
