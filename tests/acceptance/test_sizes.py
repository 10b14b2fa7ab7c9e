"""Bugs at the edge of a page, a batch or a poll."""

import pytest
from msgspec.structs import replace

from acceptance.engine.running import Subject, open_worlds, run_and_judge
from scenarios import library
from scenarios.loading import load_scenario
from simulator.core.handbooks import COUNTRY_NOT_FOUND
from simulator.core.ticks import ORIGIN_SECONDS
from tests.acceptance.histories import Tape


@pytest.mark.parametrize(
    ("mutant", "case", "check"),
    [
        ("report-skips-at-a-page", "large-report", "candidate-missing"),
        ("releases-one-page", "large-wait", "lost"),
        ("batch-loses-at-a-chunk", "large-batch", "lost"),
        ("relay-sends-one-page", "large-batch", "stored-not-published"),
        pytest.param(
            "relay-sends-one-page",
            "large-outbox",
            "stored-not-published",
            marks=[pytest.mark.servers, pytest.mark.long],
        ),
    ],
)
def test_each_size_has_a_case_that_crosses_it(mutant, case, check):
    script = load_scenario(library.path(case))
    assert "durability" in script.tags
    with open_worlds(Subject("cluster" if "servers" in script.tags else "virtual", mutant=mutant)) as worlds:
        findings = run_and_judge(worlds, script).findings
    assert {finding.check for finding in findings if finding.severity == "fail"} == {check}


@pytest.mark.parametrize(
    ("cities", "published_at", "verdict"), [(101, 40, "pass"), (101, 3, "fail"), (2, 40, "fail")]
)
def test_a_sync_that_is_busy_with_retries_is_blamed_only_for_a_country_that_it_had(
    cities, published_at, verdict
):
    def stamped(message, seconds):
        return replace(message, timestamp=(ORIGIN_SECONDS + 1000 + seconds) * 1000)

    tape = Tape()
    early = [stamped(tape.city(f"town-{n}", 1), 0) for n in range(cities)]
    tape.round(*early, waiting=[f"town-{n}" for n in range(cities)])
    country = stamped(tape.country("no", "Norway", 2), 1)
    letters = [stamped(tape.letter(city, COUNTRY_NOT_FOUND), 35) for city in early]
    tape.round(country, out=[*letters, stamped(tape.out(country), published_at)], seconds=41)
    assert {check for check, _ in tape.found()} == ({"country-existed"} if verdict == "fail" else set())
