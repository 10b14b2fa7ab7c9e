"""An action that the sync refuses proves nothing about what was to follow it."""

import pytest

from simulator.core.expectations import ExpectAction, ExpectCandidates, ExpectRecord
from tests.acceptance.histories import Tape, acted

NO_CANDIDATES = ExpectCandidates(())


@pytest.fixture
def tape():
    tape = Tape()
    tape.apply(tape.country("no", "Norway", 1))
    return tape


def verdict_and_reasons(tape):
    judgement = tape.judge()
    return judgement.verdict, [it.title for it in judgement.findings if it.severity == judgement.verdict]


@pytest.mark.parametrize("name", ["archive", "overwrite"])
@pytest.mark.parametrize("archived", [True, False], ids=["unmet", "met by chance"])
def test_what_follows_a_refused_action_is_not_judged(tape, name, archived):
    tape.round(acted(name, "country", "no", "refused", detail="it has cities"))
    tape.round(expect=[ExpectRecord("country", "no", fields={"IsArchived": archived})])
    why = f"the action {name} could not be run: the sync refused it: it has cities"
    assert verdict_and_reasons(tape) == ("inconclusive", [why])


def test_a_refusal_on_which_nothing_rests_is_a_note(tape):
    tape.round(acted("archive", "country", "no", "refused"))
    tape.differs_on_a_ruling("action-refused")


def test_a_refusal_that_the_rules_call_for_hides_nothing(tape):
    unmet = ExpectRecord("country", "no", fields={"Name": "Norge"})
    tape.round(acted("archive", "country", "nowhere", "refused"), expect=[unmet])
    assert tape.judge().verdict == "fail"


def test_a_scenario_may_demand_an_action(tape):
    tape.round(acted("archive", "country", "no", "refused"), expect=[ExpectAction("done")])
    assert tape.judge().verdict == "fail"


@pytest.mark.parametrize("refused", ["resync-open", "resync-reread", "resync-close"])
def test_a_resync_that_is_refused_owes_no_report(tape, refused):
    for name in ("resync-open", "resync-reread", "resync-close"):
        tape.round(acted(name, result="refused" if name == refused else "done"))
    tape.round(acted("reconcile", result="refused"), expect=[NO_CANDIDATES])
    assert tape.judge().verdict == "inconclusive"


@pytest.mark.parametrize(("given", "verdict"), [(0, "fail"), (1, "inconclusive")])
def test_a_resync_owes_its_report_once(tape, given, verdict):
    tape.round(acted("resync-open"))
    tape.apply(tape.country("no", "Norge", 2))
    tape.round(acted("resync-close"))
    for _ in range(given):
        tape.round(acted("reconcile"), expect=[NO_CANDIDATES])
    tape.round(acted("reconcile", result="refused"), expect=[NO_CANDIDATES])
    assert tape.judge().verdict == verdict
