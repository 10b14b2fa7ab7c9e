"""Scenarios cut down to a contract."""

import pytest

from acceptance.engine.fitting import fit_script
from acceptance.example import TARGET_FILE
from scenarios.loading import parse_scenario
from simulator.core.envelope import read_envelope
from simulator.target import Codec, load_contract

NORWAY = "country: {id: norway, name: Norway, alpha2: NO, alpha3: NOR, at: 1s}"


def script_of(*steps):
    return parse_scenario("steps:\n" + "".join(f"  - {step}\n" for step in steps), "scenario")


def fit(contract, *steps):
    return fit_script(script_of(*steps), Codec(load_contract(TARGET_FILE.with_name(f"{contract}.toml"))))


def test_what_the_contract_lacks_is_neither_sent_nor_expected():
    script, reason = fit("nested", NORWAY, "expect: {country: norway, fields: {name: Norway, alpha3: NOR}}")
    message, expected = script.steps
    assert (reason, expected.fields) == ("", {"Name": "Norway"})
    assert "Alpha3" not in read_envelope(message.value)[1]


def test_times_keep_their_order_on_a_coarse_clock():
    at = "2026-03-01T10:00:00.000000{}Z".format
    script, reason = fit(
        "nested",
        *(f"country: {{id: norway, name: N{n}, alpha2: NO, at: '{at(n)}'}}" for n in (1, 2)),
        f"expect: {{country: norway, outcome: updated, fields: {{LastEventAt: '{at(2)}'}}}}",
    )
    times = [read_envelope(message.value)[0]["CreatedAt"] for message in script.messages]
    assert (reason, times) == ("", ["2026-03-01T10:00:00.0000000Z", "2026-03-01T10:00:00.0010000Z"])
    assert script.steps[-1].fields == {"LastEventAt": times[1]}


@pytest.mark.parametrize(
    ("contract", "steps", "reason"),
    [
        (
            "nested",
            [
                NORWAY,
                "country: {id: x, name: X, alpha2: XX, alpha3: NOR}",
                "expect: {country: x, outcome: conflict}",
            ],
            "the contract has no Alpha3 for a country",
        ),
        (
            "nested",
            [NORWAY, "expect: {country: norway, fields: {alpha3: NOR}}"],
            "the contract has no Alpha3 for a country",
        ),
        ("nested", [NORWAY, "expect: {country: norway, fields: {name: Wrong}}"], ""),
        ("target", [NORWAY, "expect: {country: norway, fields: {alpha3: NOR}}"], ""),
    ],
    ids=["it then fails by the rules", "nothing is left", "it is wrong anyway", "there is room"],
)
def test_it_is_not_applicable_only_if_the_contract_takes_its_point(contract, steps, reason):
    assert fit(contract, *steps)[1] == reason


def test_raw_steps_are_told_from_words():
    script = script_of(
        NORWAY,
        "burst: [raw: {topic: countries, key: kz, value: oops}]",
        "raw: {topic: countries, key: norway, value: null}",
    )
    assert [message.key for message in script.verbatim] == [b"kz"]
