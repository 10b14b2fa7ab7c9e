"""A failure names its cause, and a label says what was seen."""

import pytest

from acceptance.checker import judge
from acceptance.engine.running import Subject, open_worlds, run_and_judge
from acceptance.signoff.evidence import times_tested
from scenarios.loading import parse_scenario
from simulator.core.actions import Fault
from simulator.core.history import Injected
from tests.acceptance.histories import Tape


def run(*lines, mutant=None):
    script = parse_scenario("steps:\n" + "".join(f"  - {line}\n" for line in lines), "s.yaml")
    with open_worlds(Subject("virtual", mutant=mutant)) as worlds:
        return run_and_judge(worlds, script)


@pytest.mark.parametrize(
    ("faults", "named"),
    [
        ([Fault("crash", 1, "polled")], "crash of instance 1"),
        ([Fault("kill", 2), Fault("compact"), Fault("start", 2)], "kill of instance 2"),
        (
            [Fault("stop-kafka", 1), Fault("start-kafka", 1), Fault("add-instance", 1)],
            "stop-kafka or add-instance",
        ),
        (
            [Fault("crash", number) for number in range(5)],
            "crash of instance 0 or crash of instance 1 or crash of instance 2 or 2 more",
        ),
    ],
)
def test_a_loss_in_a_fault_names_the_fault_and_its_instance(faults, named):
    tape = Tape()
    tape.round(Injected(Fault("restart"), 0))
    never = Injected(Fault("hang"), 0, "not here")
    tape.round(tape.country("no", "Norway", 10), never, *(Injected(fault, 0) for fault in faults))
    assert tape.judge().findings[0].title == f"a message about country no was lost in a fault: {named}"


def test_a_loss_names_a_fault_that_lasts_from_an_earlier_round():
    tape = Tape()
    tape.round(Injected(Fault("hang", 1), 0))
    tape.round(tape.country("no", "Norway", 10))
    assert tape.judge().findings[0].title.endswith("in a fault: hang of instance 1")


@pytest.mark.parametrize(
    ("bounds", "said"),
    [
        ("exactly: 3", "exactly 3"),
        ("exactly: 1", "exactly 1"),
        ("at_least: 3", "at least 3"),
        ("at_most: 1", "at most 1"),
        ("at_least: 3, at_most: 4", "from 3 to 4"),
    ],
)
def test_an_unmet_count_is_told_as_it_was_asked(bounds, said):
    invalid = ("country: {id: a, alpha2: TOOLONG}", "country: {id: b, alpha2: TOOLONG}")
    (wrong,) = run(*invalid, f"expect: {{metric: dlq, {bounds}}}").findings[0].differences
    assert (wrong.expected, wrong.found) == (said, "2")


@pytest.mark.parametrize(("mutant", "label"), [(None, "auto-restored"), ("no-restore", "updated")])
def test_only_a_message_that_restored_its_record_is_labelled_so(mutant, label):
    ran = run(
        "country: {id: a, alpha2: AA}", "archive: {country: a}", "country: {id: a, name: B}", mutant=mutant
    )
    assert [each.outcome for each in ran.judgement.judged_inputs] == ["created", label]
    assert times_tested(ran, own=False)["A3"] == 1


@pytest.mark.parametrize(("published", "label"), [(True, "updated"), (False, "auto-restored")])
def test_the_label_follows_the_row_where_the_event_differs_or_is_missing(published, label):
    history = run(
        "country: {id: a, alpha2: AA}", "archive: {country: a}", "country: {id: a, name: B}"
    ).history
    seen = history.rounds[2].seen
    if published:
        seen.rows = [(kind, id, row | {"IsArchived": True}) for kind, id, row in seen.rows]
    else:
        seen.published = []
    judgement = judge(history)
    assert (judgement.verdict, judgement.judged_inputs[-1].outcome) == ("fail", label)
