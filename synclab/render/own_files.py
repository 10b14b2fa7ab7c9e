"""Which files in a run's folder synclab wrote, and may therefore replace or remove.

The folder's record has a JSON line `[name, SHA-256]` for each, so a file that was edited is its editor's. Logs are
written by other processes: they are claimed by a pattern beforehand, and get their lines when the run concludes.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from hashlib import file_digest
from pathlib import Path

from simulator.core.errors import InputError

RECORD = ".synclab"
SERVER_LOGS = ("kafka.log", "kafka-[23].log", "postgres.log", "sync-[0-9]*.log", "servers-[0-9]*/*.log")
_HEAD = '{"synclab_folder": 1}\n'
_CLAIMED, _GONE = "claimed", "gone"

# A folder may have no record: the first releases kept none, and an archive may leave hidden files out.
# Its files are then told by their content. A scenario in `again/` is not, as it may have been edited.
_HISTORY = rb'\A\{"name":".*?","seed":\d+,"setup":\{"sync":'
_RESULT = (
    rb'\A\{"verdict":"\w+",("stack":"\w+","(sync|seed)":|"seed":\d+,"runs":|"(records|groups)":\[.*"markdown":'
    rb'|"version":1,"(plan|date|compared|drain_vs_jdbc_sink)":)'
)
_MARKS = {
    "result.json": _RESULT,
    "report.html": rb'<body data-verdict=.{,200}<p class="muted">synclab ',
    "report.md": rb"\n#+ To see this again\n+`{3,}\nsynclab [^\n]*\n`{3,}\n\Z",
    "junit.xml": rb'\A<\?xml [^>]*>\s*<testsuites name="synclab" ',
    "history.json": _HISTORY,
    "histories/*.json": _HISTORY,
}
# By what the run's result holds.
_LOG_MARKS = {
    **{f"logs/{name}": rb'"stack":"(local|cluster|docker|embedded)"' for name in SERVER_LOGS},
    "locust.log": rb'"lag_ms":\{"',
}


class OwnFiles:
    def __init__(self, folder: Path) -> None:
        self._folder, self._record = folder, folder / RECORD
        if self._record.exists():
            self._digests = _read(self._record)
        else:
            self._digests = {self._name(file): _digest(file) for file in _marked(folder)}

    def owns(self, file: Path) -> bool:
        if file.is_symlink() or not file.is_file():
            return False
        digest = self._digests.get(self._name(file), _GONE)
        return (digest != _GONE and digest == _digest(file)) or file in self._claimed()

    def all(self) -> list[Path]:
        return list(filter(self.owns, {*map(self._folder.joinpath, self._digests), *self._claimed()}))

    def add(self, file: Path, draft: Path | None = None) -> None:
        """With the content of the `draft` that is about to become it, if there is one."""
        self._note(self._name(file), _digest(draft or file))

    def claim(self, pattern: Path) -> None:
        self._note(self._name(pattern), _CLAIMED)

    def settle_claims(self) -> None:
        logs = self._claimed()
        for pattern in self._patterns():
            self._note(pattern, _GONE)
        for log in logs:
            self.add(log)

    def remove(self, files: list[Path]) -> None:
        self.settle_claims()
        for file in files:
            file.unlink()
            del self._digests[self._name(file)]
            if file.parent != self._folder:
                with suppress(OSError):  # it is not empty
                    file.parent.rmdir()
        self._digests = {name: it for name, it in self._digests.items() if (self._folder / name).exists()}
        self._write_record()

    def _patterns(self) -> list[str]:
        return [name for name, it in self._digests.items() if it == _CLAIMED and name.endswith(".log")]

    def _claimed(self) -> list[Path]:
        return [log for pattern in self._patterns() for log in self._folder.glob(pattern) if log.is_file()]

    def _name(self, file: Path) -> str:
        return file.relative_to(self._folder).as_posix()

    def _note(self, name: str, digest: str) -> None:
        if not self._record.exists():
            self._write_record()
        self._digests[name] = digest
        with self._record.open("a", encoding="ascii") as record:
            record.write(json.dumps([name, digest]) + "\n")

    def _write_record(self) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        lines = (json.dumps(pair) + "\n" for pair in self._digests.items())
        self._record.write_text(_HEAD + "".join(lines), encoding="ascii")


def _read(record: Path) -> dict[str, str]:
    head, *lines = record.read_text(encoding="ascii", errors="replace").splitlines(keepends=True) or [_HEAD]
    if head != _HEAD:
        raise InputError(
            "this is no record of a run's files that this release reads: choose another folder", record
        )
    digests = {}
    for line in lines:
        with suppress(ValueError, TypeError):  # a line that was cut off
            name, digest = json.loads(line)
            if not Path(name).anchor and ".." not in Path(name).parts:
                digests[name] = digest
    return digests


def _marked(folder: Path) -> Iterator[Path]:
    for pattern, mark in _MARKS.items():
        yield from (file for file in folder.glob(pattern) if _holds(file, mark))
    if _holds(result := folder / "result.json", _RESULT):
        for pattern, mark in _LOG_MARKS.items():
            yield from filter(Path.is_file, folder.glob(pattern)) if _holds(result, mark) else ()


def _holds(file: Path, mark: bytes) -> bool:
    return file.is_file() and bool(re.search(mark, file.read_bytes(), re.DOTALL))


def _digest(file: Path) -> str:
    with file.open("rb") as content:
        return file_digest(content, "sha256").hexdigest()
