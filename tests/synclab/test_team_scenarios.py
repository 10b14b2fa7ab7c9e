"""Many scenarios: choosing among them, known failures, examples, and checking them all at once."""

import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

from scenarios.loading import load_scenario
from scenarios.writing import dump_scenario

EURO = "steps:\n  - currency: {id: euro, name: Euro, code: EUR}\n"
WRONG = EURO + "  - expect: {currency: euro, fields: {name: Evro}}\n"
KNOWN = WRONG.replace("Evro}", "Evro}, fails: true")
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
    cases(good=EURO, known=f"known_failure: PIN-12\n{KNOWN}")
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


STALE = EURO + "  - currency: {id: euro, name: Old, at: -5s}\n"
BUG = "--mutant guards-on-broker-time"


@pytest.mark.parametrize(
    ("text", "flags", "to_type"),
    [
        (WRONG, "", "add `fails: true` to the `expect` on line 4"),
        (STALE, BUG, "write `fails: [stale-applied]` beside `known_failure`"),
        (f"fails: lost\n{STALE}", BUG, "write `fails: [stale-applied]`"),
        (KNOWN + STALE.removeprefix(EURO), BUG, "write `fails: [stale-applied]`"),
        # More than a report shows of one check.
        (KNOWN + KNOWN.removeprefix(EURO) * 3 + WRONG.removeprefix(EURO), "", "the `expect` on line 8"),
    ],
)
def test_a_failure_that_a_known_failure_does_not_name_fails(cli, cases, text, flags, to_type):
    cases(known=f"known_failure: PIN-12\n{text}")
    done = cli(f"{RUN} {flags} --json")
    (case,) = done.result["scenarios"]
    assert (done.code, case["failed_as_expected"]) == (1, False)
    assert to_type in case["findings"][0]["title"]


def test_a_known_failure_names_checks_and_expectations_and_is_saved_with_them(cli, cases):
    expect = "  - expect: {currency: euro, fields: {name: Euro}, fails: true}\n"
    cases(known=f"# moves the lines\n\n\nknown_failure: PIN-12\nfails: [Stale_Applied]\n{STALE}{expect}")
    assert cli(f"{RUN} {BUG}").code == 0
    saved = dump_scenario(load_scenario(Path("cases/known.yaml")))
    cases(known=saved)
    assert cli(f"{RUN} {BUG} --json").result["scenarios"][0]["failed_as_expected"]
    assert cli(f"shrink cases/known.yaml {BUG} --to small.yaml").code == 0
    assert "fail" not in Path("small.yaml").read_text()


def test_a_known_failure_does_not_hide_what_was_not_put_to_the_test(cli, cases):
    cases(known=f"known_failure: PIN-12\n{KNOWN}  - fault: slow-kafka\n")
    assert cli(RUN).code == 3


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
  - expect: {<handbook>: a, fields: {<field>: <stored>}, fails: true}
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
    assert "dead_letter: none" in dump_scenario(load_scenario(Path("cases/a.yaml")))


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
        ("b", 3, "expect.currency"),
        ("b", 4, "delete.currency"),
    ]
    assert sorted(cli(RUN).err.splitlines()) == sorted(cli("check cases").out.splitlines()[:-1])


@pytest.mark.parametrize(
    ("step", "told", "also_in_version_1"),
    [
        (
            "expect: {currency: EURO, published: 0}",
            "no step sends currency 'EURO'; did you mean `euro`?",
            True,
        ),
        ("expect: {currency: lira, exists: false}", "no step sends currency 'lira'", False),
        ("archive: {country: euro}", "archive.country: no step sends country 'euro'", False),
        ("replay: {handbook: currencies, id: eur}", "did you mean `euro`?", True),
        ("replay: {id: eur}", "did you mean `euro`?", True),
        ("city: {id: dc, country: us, name: Washington, Region}", "quote text that holds a comma", True),
        ("city: {id: dc, name: Ва́шингтон, Region , country: us}", "quote text that holds a comma", True),
        ("currency: {id: euro, name: Е́вро, symbol: }", "currency.symbol: has no value", False),
        ("expect: {currency: euro, fields: {numeric: }}", "has no value", False),
    ],
)
def test_a_suspected_mistake_is_refused(cli, cases, step, told, also_in_version_1):
    cases(a=f"{EURO}  - {step}\n")
    ran, checked = cli(RUN), cli("check cases")
    assert (ran.code, checked.code) == (2, 2)
    for said in (ran.err, checked.out):
        assert "cases/a.yaml:3: " in said
        assert told in said
    cases(a=f"{EURO}  - {step}\nversion: 1")
    assert cli("check cases").code == 2 * also_in_version_1


def test_an_id_that_nothing_sends_can_be_meant_and_is_saved_so(cli, cases):
    cases(a=f"unsent: [eur]\n{EURO}  - archive: {{currency: eur}}\n  - expect: {{action: refused}}\n")
    assert cli(RUN).code == 0
    assert "unsent: [eur]" in dump_scenario(load_scenario(Path("cases/a.yaml")))


@pytest.mark.parametrize(
    ("text", "told"),
    [
        (KNOWN, "a.yaml:3: expect.fails: goes only with `known_failure`"),
        (f"fails: lost\n{EURO}", "a.yaml:1: fails: goes only with `known_failure`"),
        (
            f"fails: expectation\nknown_failure: PIN-1\n{WRONG}",
            "add `fails: true` to each `expect` that fails",
        ),
    ],
)
def test_fails_is_refused_where_it_would_mean_nothing_or_too_much(cli, cases, text, told):
    cases(a=text)
    done = cli(RUN)
    assert (done.code, told in done.err) == (2, True)


@pytest.mark.parametrize(("name", "code"), [("standby", 0), ("stanby", 2)])
def test_check_refuses_a_waiver_that_a_sign_off_would(cli, name, code):
    Path("t.toml").write_text(f"version = 1\nstart.command = ['x']\nsignoff.waive.{name} = 'We have none'")
    done = cli("check t.toml")
    assert (done.code, "signoff.waive" in done.out + done.err) == (code, bool(code))
