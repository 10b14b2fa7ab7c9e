"""A run's folder, and its one writer. Only the logs are written by others: by the processes that make them."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from acceptance.checker.verdict import Verdict
from simulator.core.errors import UserError
from synclab.render.own_files import SERVER_LOGS, OwnFiles

MARKDOWN = "report.md"
RESULT, PAGE, JUNIT, HISTORY = "result.json", "report.html", "junit.xml", "history.json"


class Conclusion(NamedTuple):
    """How a command ends: its verdict, with keys for a pipeline and text for a person."""

    verdict: Verdict
    keys: dict[str, Any]
    text: str

    def json(self) -> bytes:
        return msgspec.json.encode({"verdict": self.verdict, **self.keys})


@dataclass(frozen=True)
class RunFolder:
    """What would replace a file that synclab did not write gets a number in its name instead."""

    path: Path

    @cached_property
    def _own(self) -> OwnFiles:
        return OwnFiles(self.path)

    @cached_property
    def logs(self) -> Path:
        def is_free(folder: Path) -> bool:
            logs = (log for name in SERVER_LOGS for log in folder.glob(name))
            return not folder.is_file() and all(map(self._own.owns, logs))

        folder = next(filter(is_free, self._numbered("logs")))
        for name in SERVER_LOGS:
            self._own.claim(folder / name)
        return folder

    def log(self, name: str) -> Path:
        """For another process to write."""
        self._own.claim(file := self._free(name))
        return file

    def put(self, name: str, content: bytes | Iterable[bytes]) -> Path:
        """The file appears whole or not at all."""
        file = self._free(name)
        file.parent.mkdir(parents=True, exist_ok=True)
        draft = file.with_name(f".synclab-draft-{os.getpid()}")
        try:
            with draft.open("wb") as written:
                written.writelines([content] if isinstance(content, bytes) else content)
            self._own.add(file, draft)
            draft.replace(file)
        finally:
            draft.unlink(missing_ok=True)
        return file

    def conclude(self, conclusion: Conclusion, *, page: str = "", junit: bytes = b"") -> Conclusion:
        for name, content in {PAGE: page.encode(), JUNIT: junit, RESULT: conclusion.json()}.items():
            if content:
                self.put(name, content)
        self._own.settle_claims()
        return conclusion

    def clear(self, inputs: Iterable[Path]) -> None:
        """Removes what an earlier run wrote, which a pipeline would take for this one's, except the `inputs`."""
        for file in (self.path / name for name in (RESULT, PAGE, JUNIT)):  # pipelines read these by name
            if not self._is_free(file):
                raise UserError(
                    f"{file} is not as synclab wrote it, and is left alone: move it, or choose another folder"
                )
        kept = {os.path.realpath(path) for path in inputs}

        def is_input(file: Path) -> bool:
            # A folder of scenarios stands for those in it.
            given_as = (file, file.parent, self.path) if file.suffix == ".yaml" else (file,)
            return not kept.isdisjoint(map(os.path.realpath, given_as))

        self._own.remove([file for file in self._own.all() if not is_input(file)])

    def _is_free(self, file: Path) -> bool:
        return not os.path.lexists(file) or self._own.owns(file)

    def _free(self, name: str) -> Path:
        return next(filter(self._is_free, self._numbered(name)))

    def _numbered(self, name: str) -> Iterator[Path]:
        yield (path := self.path / name)
        yield from (path.with_stem(f"{path.stem}-{number}") for number in count(2))


def spare(runs: Iterable[Path | None], out: Path | None) -> None:
    """Refuses an `out` that holds a run to compare with, given as its folder or its result."""
    if out and any(run and run.resolve() in (out.resolve(), (out / RESULT).resolve()) for run in runs):
        raise UserError(f"--out {out} would replace the baseline: choose another folder")


def open_folder(out: Path | None, *, inputs: Iterable[Path] = (), keep_verdict: bool = False) -> RunFolder:
    """`out`, cleared at once in case this run breaks off; else a new folder in runs/. Check all flags first."""
    if out is not None:
        out.mkdir(parents=True, exist_ok=True)
        folder = RunFolder(out)
        if not keep_verdict:
            folder.clear(inputs)
        return folder
    stamp = datetime.now().strftime("%Y-%m-%dT%H%M%S")
    for attempt in count(1):
        path = Path("runs", stamp if attempt == 1 else f"{stamp}-{attempt}")
        try:
            path.mkdir(parents=True)
            break
        except FileExistsError:
            continue
    return RunFolder(path)
