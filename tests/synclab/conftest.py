import io
import json
import signal
import sys
from dataclasses import dataclass

import pytest

from synclab.cli import main


@dataclass
class Done:
    code: int
    out: str
    err: str

    @property
    def result(self):
        return json.loads(self.out)


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """The whole command, run in this process and in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(line):
        out, err = io.TextIOWrapper(io.BytesIO(), write_through=True), io.StringIO()
        with monkeypatch.context() as patch, pytest.raises(SystemExit) as stop:
            patch.setattr(sys, "argv", ["synclab", *line.split()])
            patch.setattr(sys, "stdout", out)
            patch.setattr(sys, "stderr", err)
            patch.setattr(signal, "signal", lambda *_: None)
            main()
        return Done(stop.value.code or 0, out.buffer.getvalue().decode(), err.getvalue())

    return run
