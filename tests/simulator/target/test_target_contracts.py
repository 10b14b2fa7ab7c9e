"""The example on real servers in other contracts, whole and with a planted bug. `make contracts` judges in full."""

import re
import shlex

import pytest

from acceptance.example import TARGET_FILE
from tests.simulator.target.whole_runs import IN_FULL, criteria, verdicts

pytestmark = [pytest.mark.servers, pytest.mark.usefixtures("on_the_session_s_servers")]
CONTRACTS = ["cloudevents", "nested", "protobuf"]


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


@pytest.mark.parametrize("contract", CONTRACTS)
def test_the_example_passes_in(synclab, contract):
    result = synclab("accept", TARGET_FILE.with_name(f"{contract}.toml"), *criteria("AC5"))
    assert set(verdicts(result).values()) == {"pass"}


@pytest.mark.parametrize("contract", CONTRACTS if IN_FULL else CONTRACTS[:1])
def test_a_planted_bug_fails_in(synclab, example, contract):
    edit(example / "rules.py", 'old and entry["changed_at"] <= old["changed_at"]', "False")
    edit(example / "target.toml", '"acceptance.example"]', f'"{example.name}"]\nfolder = ".."')
    result = synclab("accept", example / f"{contract}.toml", "AC2")
    assert verdicts(result) == {"AC2": "fail"}
    assert "an older event rolled" in result.shown
    if contract == "cloudevents":  # it takes only GUIDs, which its file does not say
        failed = next(case for case in result.criteria[0]["cases"] if case["verdict"] == "fail")
        scenario = shlex.split(re.split(" --stack | --target ", failed["again"])[0])[2:]
        [again] = synclab("run", example / "cloudevents.toml", *scenario).scenarios
        assert again["findings"][0] == failed["findings"][0]


def test_a_scenario_that_the_contract_has_no_room_for_counts_for_nothing(synclab, tmp_path):
    for name, field in (("codes", "alpha3: NOR"), ("names", "name: Norway")):
        (tmp_path / f"{name}.yaml").write_text(f"""
            steps:
              - country: {{id: norway, name: Norway, alpha2: NO, alpha3: NOR}}
              - expect: {{country: norway, fields: {{{field}}}}}
        """)
    files = [str(tmp_path / name) for name in ("codes.yaml", "names.yaml")]
    result = synclab("run", TARGET_FILE.with_name("nested.toml"), *files)
    assert result.verdict == "pass"
    assert [each["not_applicable"] for each in result.scenarios] == [
        "the contract has no Alpha3 for a country",
        None,
    ]
    assert ' type="not-applicable">' in result.shown


def test_the_doctor_sees_settings_that_run_but_tell_of_something_else(synclab, example):
    edit(example / "target.toml", "zone AS time_zone", "title AS time_zone")
    edit(example / "target.toml", 'FROM parked"', 'FROM parked WHERE tries < 0"')
    edit(example / "target.toml", "[start]", 'deadline = "3s"\n[start]')
    edit(example / "target.toml", "[metrics]", '[metrics]\nrules = "alrets.yml"')
    edit(example / "target.toml", "example_stale_total", "example_odd_version_total")
    checks = synclab("doctor", example / "cloudevents.toml").checks
    wrong = {check["setting"]: check["detail"] for check in checks if check["state"] == "wrong"}
    assert set(wrong) == {"sql.replica.city", "sql.waiting", "metrics.rules", "metrics.names.stale_events"}
    assert "TimeZone is 'Oslo', but its event has 'Europe/Oslo'" in wrong["sql.replica.city"]
