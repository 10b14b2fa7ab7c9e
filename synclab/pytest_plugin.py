"""Scenarios as tests in a team's own pytest. The fixture `synclab_run` is synclab's one public Python name.

Every pytest of that environment loads this file, so it imports nothing more of synclab, and does nothing unless
asked. The team's packages may hide ours there, so all the work is done by a child: see `commands/pytest_child.py`.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from textwrap import dedent
from typing import Any

import pytest

Json = dict[str, Any]


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addini("synclab_scenarios", "Folders in which each YAML file is a synclab scenario.", type="paths")
    add = parser.getgroup("synclab").addoption
    stacks = ("local", "cluster", "docker", "embedded", "virtual")
    add("--synclab-stack", type=str.lower, choices=stacks, help="Where to run scenarios.")
    add("--synclab-target", metavar="FILE", help="A target file that describes the sync; else the reference.")
    add(
        "--synclab-out", metavar="FOLDER", help="For reports and logs; else a temporary one, kept on failure."
    )


def pytest_configure(config: pytest.Config) -> None:
    if config.option.synclab_target == "":
        raise pytest.UsageError(
            "--synclab-target is empty; name a target file, or leave it out for the reference"
        )
    config.pluginmanager.register(_Applicability())
    folders = config.getini("synclab_scenarios")
    for folder in folders:
        if not folder.exists():
            raise pytest.UsageError(f"synclab_scenarios: there is no {folder}")
        config.addinivalue_line("markers", "synclab: a scenario from synclab_scenarios")
        # Naming the folder is enough, as if it were in `testpaths`.
        if config.args_source is pytest.Config.ArgsSource.TESTPATHS and not any(
            folder.resolve().is_relative_to(Path(each).resolve()) for each in config.args
        ):
            config.args.append(str(folder))


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if file_path.suffix.lower() not in (".yaml", ".yml") or not parent.config.getini("synclab_scenarios"):
        return None
    if file_path.resolve() not in _harness(parent.config).files:
        return None
    return ScenarioFile.from_parent(parent, path=file_path)


@pytest.fixture
def synclab_run(request: pytest.FixtureRequest) -> Callable[[str], Json]:
    """Runs a scenario given as YAML text. Fails the test unless it passes, and gives what `run --json` prints."""
    harness = _harness(request.config)
    harness.ask("start")
    return lambda text: harness.run(request.node, text=dedent(text))


class ScenarioFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        read = _harness(self.config).ask("read", file=str(self.path))
        if read["mistakes"]:
            # As one failing test, since an error in collecting would stop the team's other tests too.
            yield Scenario.from_parent(self, name=self.path.stem, row=0)
        # Those with arguments are not the team's labels but a plugin's, such as `skip`.
        markers = {line.partition(":")[0].strip() for line in self.config.getini("markers")}
        for row, scenario in enumerate(read["scenarios"]):
            item = Scenario.from_parent(self, name=scenario["name"], row=row)
            item.extra_keyword_matches.update(scenario["tags"], scenario["covers"])
            for tag in markers.intersection(scenario["tags"]):
                item.add_marker(tag)
            yield item


class Scenario(pytest.Item):
    def __init__(self, *, row: int, **options: Any) -> None:
        super().__init__(**options)
        self._row = row
        self.add_marker("synclab")

    def setup(self) -> None:
        _harness(self.config).ask("start")

    def runtest(self) -> None:
        _harness(self.config).run(self, file=str(self.path), row=self._row)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name


class _Applicability:
    """Fails a session in which every scenario was skipped. It goes by reports, which xdist's workers send on."""

    def __init__(self) -> None:
        self._applied: set[bool] = set()

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, Any]:
        report = yield
        if _APPLIED in item.stash:
            report.synclab_applied = item.stash[_APPLIED]
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if hasattr(report, "synclab_applied"):
            self._applied.add(report.synclab_applied)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._applied == {False} and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._applied == {False}:
            terminalreporter.write_line(
                "synclab: no scenario was applicable, so the sync was not tested", red=True
            )


class _Harness:
    """The child, of which a session has one, so that servers start once."""

    def __init__(self, config: pytest.Config) -> None:
        self._config, self._failed = config, False
        out = config.option.synclab_out
        self._out = config.invocation_params.dir / (out or tempfile.mkdtemp(prefix="synclab-"))
        flags = {
            "--stack": config.option.synclab_stack,
            "--target": config.option.synclab_target,
            "--folder": self._out / os.environ.get("PYTEST_XDIST_WORKER", ""),
        }
        self._child = subprocess.Popen(
            [
                sys.executable,
                "-P",
                "-m",
                "synclab",
                "pytest_child",
                *(f"{flag}={value}" for flag, value in flags.items() if value),
            ],
            cwd=config.invocation_params.dir,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            encoding="ascii",
        )
        self._asked = 0
        config.add_cleanup(self._close)

    @cached_property
    def files(self) -> set[Path]:
        folders = list(map(str, self._config.getini("synclab_scenarios")))
        return {Path(file).resolve() for file in self.ask("find", folders=folders)["files"]}

    def ask(self, request: str, **arguments: object) -> Json:
        assert self._child.stdin and self._child.stdout
        self._asked += 1
        with suppress(OSError):
            print(json.dumps([self._asked, request, arguments]), file=self._child.stdin, flush=True)
        answer: Json = {"error": "synclab's process has ended; its standard error says why"}
        # A test that was cut short, as by a time limit, leaves its answer unread.
        for number, given in map(json.loads, self._child.stdout):
            if number == self._asked:
                answer = given
                break
        if "error" in answer:
            self._failed = True
            pytest.fail(f"error: {answer['error']}", pytrace=False)
        return answer

    def run(self, test: pytest.Item, **source: object) -> Json:
        answer = self.ask("run", test=test.nodeid, **source)
        result: Json = answer["result"]
        reasons = [each["not_applicable"] for each in result["scenarios"]]
        test.stash[_APPLIED] = test.stash.get(_APPLIED, False) or not all(reasons)
        if all(reasons):
            pytest.skip(f"not applicable: {reasons[0]}")
        # An inconclusive scenario fails too, because a skipped one would look green.
        if result["verdict"] != "pass":
            self._failed = True
            pytest.fail(answer["text"], pytrace=False)
        if tickets := [each["known_failure"] for each in result["scenarios"] if each["failed_as_expected"]]:
            pytest.xfail(", ".join(tickets))
        return result

    def _close(self) -> None:
        """The end of its input makes it stop the servers."""
        self._child.communicate()
        if not self._failed and not self._config.option.synclab_out:
            shutil.rmtree(self._out, ignore_errors=True)


_APPLIED = pytest.StashKey[bool]()
_HARNESS = pytest.StashKey[_Harness]()


def _harness(config: pytest.Config) -> _Harness:
    if _HARNESS not in config.stash:
        config.stash[_HARNESS] = _Harness(config)
    return config.stash[_HARNESS]
