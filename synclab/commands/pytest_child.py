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

from acceptance.engine.case import Case
from acceptance.engine.jobs import run_cases
from acceptance.engine.running import Subject, open_worlds
from acceptance.engine.selection import files_of
from scenarios.loading import read_file, read_text
from simulator.core.errors import UserError, refuse
from simulator.core.rig import Worlds
from simulator.core.text import printable
from synclab.commands import flags
from synclab.render.folder import RunFolder, open_folder
from synclab.render.runs import report_runs
from synclab.render.text import plain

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
        self._worlds: Worlds | UserError | None = None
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
        cases = [Case(read.scripts[row], file=Path(file))] if file else list(map(Case, read.scripts))
        runs = run_cases(cases, self._started())
        source = file or str(folder.put("again/as-given.yaml", text.encode()))
        again = shlex.join(["synclab", "run", source, *self._subject.flags()])
        conclusion = report_runs(runs, folder, self._subject, runs[0].script.seed, again, self._folder.logs)
        result = json.loads(conclusion.json())
        return {"result": result, "text": conclusion.text}

    def _started(self) -> Worlds:
        """Servers that could not be had are not tried again for each test."""
        if self._worlds is None:
            try:
                self._worlds = self._opened.enter_context(open_worlds(self._subject, self._folder.logs))
            except UserError as error:
                self._worlds = error
        if isinstance(self._worlds, UserError):
            raise self._worlds
        return self._worlds
