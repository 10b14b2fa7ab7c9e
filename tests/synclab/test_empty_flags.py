"""A pipeline's unset variable must not make a run of the reference."""

import pytest

from acceptance.engine.running import Subject, target_of
from simulator.core.errors import UserError


@pytest.mark.parametrize(
    "line",
    [
        "accept AC3 --stack virtual --mutant=",
        "explore --runs 1 --events 5 --mutant=",
        "doctor --target=",
        "triage dump.jsonl --contract=",
    ],
)
def test_an_empty_flag_is_refused(cli, line):
    done = cli(line)
    assert (done.code, f"{line.split()[-1][:-1]} is empty" in done.err) == (2, True)


def test_pytest_acceptance_takes_no_empty_mutant_for_the_reference():
    with pytest.raises(UserError):
        target_of(Subject("virtual", None, ""))
