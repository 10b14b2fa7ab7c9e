"""The pytest plugin's child. It answers each line `[number, request, arguments]` with `[number, answer]`."""

import json
import os
import re
import shlex
import sys
import traceback
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

import typer

from acceptance.harness.running import Subject, open_rigs, run_and_judge
from acceptance.harness.selection import files_of
from scenarios.loading import read_file, read_text
from simulator.core.errors import UserError, refuse
from simulator.core.rig import RigFactory
from simulator.core.text import printable
from synclab.commands import flags
from synclab.reports.folder import RunFolder, open_folder
from synclab.reports.runs import report_runs
from synclab.reports.text import plain

Json = dict[str, Any]


def command(
    folder: Annotated[Path, typer.Option()], stack: flags.Stack = None, target: flags.Target = None
) -> None:
    # Whatever else writes to standard output must not get among the answers.
    with os.fdopen(os.dup(1), "w") as answers, ExitStack() as opened:
        os.dup2(2, 1)
        session = _Session(Subject(stack, target), RunFolder(folder), opened)
        for number, request, arguments in map(json.loads, sys.stdin):
            try:
                answer = getattr(session, request)(**arguments)
            except (UserError, OSError) as error:
                answer = {"error": printable(str(error))}
            except Exception:
                answer = {
                    "error": f"synclab crashed, which says nothing of the sync\n{traceback.format_exc()}"
                }
            print(json.dumps([number, answer]), file=answers, flush=True)


class _Session:
    def __init__(self, subject: Subject, folder: RunFolder, opened: ExitStack) -> None:
        self._subject, self._folder, self._opened = subject, folder, opened
        self._rigs: RigFactory | UserError | None = None
        self._stems: Counter[str] = Counter()

    def find(self, folders: list[str]) -> Json:
        return {"files": [str(file) for folder in folders for file in files_of(folder)]}

    def read(self, file: str) -> Json:
        read = read_file(Path(file))
        listed = [
            {"name": plain(each.name), "tags": each.tags, "covers": each.covers} for each in read.scripts
        ]
        return {"scenarios": listed, "mistakes": len(read.mistakes)}

    def start(self) -> Json:
        self._started()
        return {}

    def run(self, test: str, file: str = "", row: int = 0, text: str = "") -> Json:
        """One example of a file, or all of a text."""
        read = read_file(Path(file)) if file else read_text(text, "scenario")
        refuse(read.mistakes)
        stem = "-".join(re.findall("[a-z0-9]+", test.lower()))[-80:]
        self._stems[stem] += 1
        folder = open_folder(self._folder.path / f"{stem}-{self._stems[stem]}")
        runs = [
            run_and_judge(self._started(), each) for each in ([read.scripts[row]] if file else read.scripts)
        ]
        source = file or str(folder.put("again/as-given.yaml", text.encode()))
        again = shlex.join(["synclab", "run", source, *self._subject.flags()])
        conclusion = report_runs(runs, folder, self._subject, runs[0].script.seed, again)
        result = json.loads(conclusion.json())
        return {"result": result, "text": conclusion.text}

    def _started(self) -> RigFactory:
        """Servers that could not be had are not tried again for each test."""
        if self._rigs is None:
            try:
                self._rigs = self._opened.enter_context(open_rigs(self._subject, self._folder.logs))
            except UserError as error:
                self._rigs = error
        if isinstance(self._rigs, UserError):
            raise self._rigs
        return self._rigs
