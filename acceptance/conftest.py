"""The suite under pytest: its options, and the `check` fixture that each case calls."""

import secrets
import shlex
import traceback
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import pytest

from acceptance.checker.verdict import Finding
from acceptance.harness.case_runner import CaseRunner, Check
from acceptance.harness.remarks import remark_lines
from acceptance.harness.running import Subject, open_rigs
from acceptance.harness.suite import CASE_RUNNER
from simulator.core.errors import UserError

_NOTES = pytest.StashKey[list[tuple[str, Finding]]]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("synclab")
    stacks = ("local", "docker", "embedded", "virtual")
    group.addoption("--stack", type=str.lower, choices=stacks, help="Where to run.")
    group.addoption("--target", type=Path, help="A target file that describes the sync; else the reference.")
    group.addoption("--mutant", help="Run a planted bug or a legal variant from `synclab mutants`.")
    group.addoption("--seed", type=int, default=secrets.randbelow(1_000_000), help="Repeat an earlier run.")


@pytest.hookimpl(optionalhook=True)
def pytest_report_header(config: pytest.Config) -> str:
    return f"Seed: {config.option.seed}"


@pytest.hookimpl(optionalhook=True)
def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter, config: pytest.Config) -> None:
    for note in remark_lines(config.stash.get(_NOTES, [])):
        terminalreporter.write_line(note)


@pytest.fixture(scope="session")
def case_runner(
    pytestconfig: pytest.Config, tmp_path_factory: pytest.TempPathFactory
) -> Iterator[CaseRunner]:
    if CASE_RUNNER in pytestconfig.stash:
        yield pytestconfig.stash[CASE_RUNNER]
        return
    with ExitStack() as opened:
        try:
            logs = tmp_path_factory.mktemp("logs")
            rigs = opened.enter_context(open_rigs(_subject(pytestconfig), logs, quick_retries=True))
        except UserError as error:
            pytest.exit(f"error: {error}", returncode=2)
        yield CaseRunner(rigs, pytestconfig.option.seed)


@pytest.fixture
def check(request: pytest.FixtureRequest, case_runner: CaseRunner) -> Check:
    config = request.config
    criterion = request.path.stem.split("_")[1].upper()

    def keep(scenario: str, **values: str) -> None:
        case_runner.run_case(criterion, scenario, **values)

    def require_pass(scenario: str, **values: str) -> None:
        try:
            run = case_runner.run_case(criterion, scenario, **values)
        except UserError as error:
            pytest.exit(f"error: {error}", returncode=2)
        except Exception:  # a failed test would say that the sync is wrong
            pytest.exit(
                f"synclab crashed, which says nothing of the sync\n{traceback.format_exc()}", returncode=2
            )
        if run.not_applicable:
            pytest.skip(f"not applicable: {run.not_applicable}")
        judgement = run.judgement
        notes = [(criterion, each) for each in judgement.findings if each.severity == "note"]
        config.stash.setdefault(_NOTES, []).extend(notes)
        # An inconclusive case fails too, because a skipped one would look green.
        if judgement.verdict != "pass":
            reasons = [each for each in judgement.findings if each.severity == judgement.verdict]
            again = [
                "synclab",
                "accept",
                criterion,
                *_subject(config).flags(),
                "--seed",
                str(case_runner.seed),
            ]
            lines = [line for reason in reasons for line in reason.lines(criterion)]
            pytest.fail("\n".join([*lines, f"  Again: {shlex.join(again)}"]), pytrace=False)

    return keep if CASE_RUNNER in config.stash else require_pass


def _subject(config: pytest.Config) -> Subject:
    return Subject(config.option.stack, config.option.target, config.option.mutant)
