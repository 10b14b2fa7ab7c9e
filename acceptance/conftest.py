"""The criteria under pytest: its options, and the `check` fixture that each criterion's file calls."""

import secrets
import shlex
import traceback
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import pytest
from msgspec import structs

from acceptance.engine.case import Case
from acceptance.engine.criteria import waived
from acceptance.engine.jobs import Engine
from acceptance.engine.remarks import remark_lines
from acceptance.engine.running import Run, Subject, open_worlds, target_of
from simulator.core.errors import UserError

_RUNS = pytest.StashKey[list[Run]]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("synclab")
    stacks = ("local", "cluster", "docker", "embedded", "virtual")
    group.addoption("--stack", type=str.lower, choices=stacks, help="Where to run.")
    group.addoption("--target", type=Path, help="A target file that describes the sync; else the reference.")
    group.addoption("--mutant", help="Run a planted bug or a legal variant from `synclab mutants`.")
    group.addoption("--seed", type=int, default=secrets.randbelow(1_000_000), help="Repeat an earlier run.")


def pytest_make_parametrize_id(val: object) -> str | None:
    return val.script.name if isinstance(val, Case) else None


def pytest_report_header(config: pytest.Config) -> str:
    return f"Seed: {config.option.seed}"


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter, config: pytest.Config) -> None:
    runs = config.stash.get(_RUNS, [])
    for note in remark_lines((run.part, it) for run in runs for it in run.findings if it.severity == "note"):
        terminalreporter.write_line(note)


@pytest.fixture(scope="session")
def play(
    pytestconfig: pytest.Config, tmp_path_factory: pytest.TempPathFactory
) -> Iterator[Callable[[Case], Run]]:
    subject, runs = _subject(pytestconfig), pytestconfig.stash.setdefault(_RUNS, [])
    with ExitStack() as opened:
        try:
            target = target_of(subject, quick_retries=True)
            engine = Engine(
                opened.enter_context(open_worlds(subject, tmp_path_factory.mktemp("logs"), target=target))
            )
        except UserError as error:
            pytest.exit(f"error: {error}", returncode=2)

        def play_case(case: Case) -> Run:
            script = structs.replace(case.script, seed=pytestconfig.option.seed)
            runs.extend(waived(run, target) for run in engine.play(replace(case, script=script)))
            return runs[-1]

        yield play_case
    counted: dict[str, bool] = defaultdict(bool)
    for run in runs:
        counted[run.part] |= run.counts
    if untested := [criterion for criterion, any_case in counted.items() if not any_case]:
        pytest.fail(f"{', '.join(untested)} inconclusive: every case was skipped", pytrace=False)


@pytest.fixture
def check(pytestconfig: pytest.Config, play: Callable[[Case], Run]) -> Callable[[Case], None]:
    """Runs a case, and fails the test unless it passes."""

    def require_pass(case: Case) -> None:
        try:
            run = play(case)
        except UserError as error:
            pytest.exit(f"error: {error}", returncode=2)
        except Exception:  # a failed test would say that the sync is wrong
            pytest.exit(
                f"synclab crashed, which says nothing of the sync\n{traceback.format_exc()}", returncode=2
            )
        if not run.counts:
            pytest.skip(f"{run.status}: {run.waiver or run.not_applicable}")
        # An inconclusive case fails too, because a skipped one would look green.
        if run.verdict != "pass":
            lines = [
                line for it in run.findings if it.severity == run.verdict for line in it.lines(case.part)
            ]
            again = [
                "synclab",
                "accept",
                case.part,
                *_subject(pytestconfig).flags(),
                "--seed",
                str(run.script.seed),
            ]
            pytest.fail("\n".join([*lines, f"  Again: {shlex.join(again)}"]), pytrace=False)

    return require_pass


def _subject(config: pytest.Config) -> Subject:
    return Subject(config.option.stack, config.option.target, config.option.mutant)
