"""Runs the acceptance suite from Python, in a pytest session that nothing around it can configure."""

import os
from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from typing import Any
from unittest import mock

import pytest

from acceptance.harness.case_runner import CaseRunner
from acceptance.harness.criteria import CRITERIA, choose_criteria
from acceptance.harness.running import Run, Subject, open_rigs

CASE_RUNNER = pytest.StashKey[CaseRunner]()
_FOLDER = Path(__file__).parents[1]
# These would print, write files or change the state of the process.
_UNWANTED_PLUGINS = (
    "terminal",
    "capture",
    "cacheprovider",
    "faulthandler",
    "logging",
    "warnings",
    "unraisableexception",
    "threadexception",
)


def run_suite(
    subject: Subject,
    seed: int = 0,
    criteria: Iterable[str] = (),
    *,
    logs: Path | None = None,
    on_run: Callable[[str, Run], None] | None = None,
) -> dict[str, list[Run]]:
    """The runs of each chosen criterion, or of all nine."""
    chosen = choose_criteria(criteria)
    with open_rigs(subject, logs, quick_retries=True) as rigs:
        return run_criteria(CaseRunner(rigs, seed, on_run), chosen)


def run_criteria(case_runner: CaseRunner, chosen: Collection[str] = CRITERIA) -> dict[str, list[Run]]:
    files = [str(file) for criterion in chosen for file in _FOLDER.glob(f"test_{criterion.lower()}_*.py")]
    _Session(case_runner).run(files)
    return {criterion: case_runner.runs[criterion] for criterion in chosen}


class _Session:
    """A pytest plugin. The case runner keeps the verdicts, so an exception is always the harness's own."""

    def __init__(self, case_runner: CaseRunner) -> None:
        self._case_runner = case_runner
        self._error: BaseException | None = None

    def run(self, files: list[str]) -> None:
        arguments = [
            f"--config-file={os.devnull}",
            f"--rootdir={_FOLDER}",
            f"--confcutdir={_FOLDER}",
            "--disable-plugin-autoload",
            "--import-mode=importlib",
            "--assert=plain",
            "--exitfirst",
            *(f"-pno:{plugin}" for plugin in _UNWANTED_PLUGINS),
        ]
        with mock.patch.dict(os.environ, PYTEST_ADDOPTS="", PYTEST_PLUGINS=""):
            status = pytest.main([*arguments, *files], plugins=[self])
        if self._error:
            raise self._error
        if status != pytest.ExitCode.OK:
            raise RuntimeError(f"pytest could not run the acceptance suite: {status!r}")

    def pytest_configure(self, config: pytest.Config) -> None:
        config.stash[CASE_RUNNER] = self._case_runner

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[Any]) -> None:
        if call.excinfo:
            self._error = call.excinfo.value
            pytest.exit("the harness failed")

    def pytest_exception_interact(self, call: pytest.CallInfo[Any]) -> None:
        self._error = self._error or (call.excinfo.value if call.excinfo else None)

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        self._error = self._error or excinfo.value
