"""A run's folder, and its one writer. Only the logs are written by others: by the processes that make them."""

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from acceptance.checker.verdict import Verdict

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
    path: Path

    @property
    def logs(self) -> Path:
        return self.path / "logs"

    def put(self, name: str, content: bytes | Iterable[bytes]) -> Path:
        file = self.path / name
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open("wb") as written:
            written.writelines([content] if isinstance(content, bytes) else content)
        return file

    def conclude(self, conclusion: Conclusion, *, page: str = "", junit: bytes = b"") -> Conclusion:
        for name, content in {PAGE: page.encode(), JUNIT: junit, RESULT: conclusion.json()}.items():
            if content:
                self.put(name, content)
        return conclusion


def clear_folder(out: Path, inputs: Iterable[Path] = ()) -> None:
    """Removes what an earlier run concluded, which a pipeline would take for this one's, except the `inputs`."""
    kept = {os.path.realpath(path) for path in inputs}
    for pattern in (PAGE, MARKDOWN, JUNIT, RESULT, HISTORY, "histories/*.json", "again/*.yaml"):
        for file in out.glob(pattern):
            # A folder of scenarios stands for those in it.
            given_as = (file, file.parent, out) if file.suffix == ".yaml" else (file,)
            if kept.isdisjoint(map(os.path.realpath, given_as)):
                file.unlink()
    for name in ("histories", "again"):
        with suppress(OSError):  # it is not there, or not empty
            (out / name).rmdir()


def open_folder(out: Path | None, *, inputs: Iterable[Path] = (), keep_verdict: bool = False) -> RunFolder:
    """`out`, cleared at once in case this run breaks off; else a new folder in runs/."""
    if out is not None:
        out.mkdir(parents=True, exist_ok=True)
        if not keep_verdict:
            clear_folder(out, inputs)
        return RunFolder(out)
    stamp = datetime.now().strftime("%Y-%m-%dT%H%M%S")
    for attempt in count(1):
        path = Path("runs", stamp if attempt == 1 else f"{stamp}-{attempt}")
        try:
            path.mkdir(parents=True)
            break
        except FileExistsError:
            continue
    return RunFolder(path)
