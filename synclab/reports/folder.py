"""A run's folder, and its one writer. Only the logs are written by others: by the processes that make them."""

from dataclasses import dataclass
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from acceptance.checker.verdict import Verdict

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

    def put(self, name: str, content: bytes) -> Path:
        file = self.path / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)
        return file

    def conclude(self, conclusion: Conclusion, *, page: str = "", junit: bytes = b"") -> Conclusion:
        for name, content in {PAGE: page.encode(), JUNIT: junit, RESULT: conclusion.json()}.items():
            if content:
                self.put(name, content)
        return conclusion


def open_folder(out: Path | None, *, keep_verdict: bool = False) -> RunFolder:
    """An earlier verdict goes at once: if this run breaks off, a pipeline would take it for this one's."""
    if out is not None:
        out.mkdir(parents=True, exist_ok=True)
        for name in () if keep_verdict else (PAGE, JUNIT, RESULT):
            (out / name).unlink(missing_ok=True)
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
