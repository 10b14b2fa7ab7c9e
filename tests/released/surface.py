"""What a program can see of synclab, to compare with `files/surface.json`.

That file holds the release's flags, exit codes, JSON keys and metrics, but only those that its manual shows.
"""

import io
import json
import re
import subprocess
import sys
from contextlib import redirect_stdout, suppress
from pathlib import Path

from typer.testing import CliRunner

from reference_sync.cli import main as handbook_sync
from synclab.cli import build_app

FILES = Path(__file__).with_name("files")
# The keys below these are data.
_MAPS = ("reached", "versions", "counts")


def synclab(*words):
    words = list(map(str, words))
    return CliRunner().invoke(build_app(words), words, catch_exceptions=False)


def help_text(command):
    program, *words = command.split()
    if program == "synclab":
        return synclab(*words, "--help").stdout
    if program == "handbook-sync":
        with redirect_stdout(io.StringIO()) as shown, suppress(SystemExit):
            handbook_sync([*words, "--help"])
        return shown.getvalue()
    root = Path(sys.modules["synclab"].__file__).parents[1]
    argv = [sys.executable, "-m", program, *words, "--help"]
    return subprocess.run(argv, cwd=root, capture_output=True, text=True, check=True, timeout=120).stdout


def flags(command):
    """Those that begin a line of the help, so that a mention in a sentence does not count."""
    lines = re.findall(r"^  (-\S.*?)(?:  |$)", help_text(command), re.MULTILINE)
    return sorted({flag for line in lines for flag in re.findall(r"(?:^|, )(--?[\w-]+)", line)})


def key_paths(value, path=""):
    """Such as `criteria[].cases[].name`."""
    if isinstance(value, list):
        return {found for each in value for found in key_paths(each, f"{path}[]")}
    if not isinstance(value, dict) or path in _MAPS:
        return set()
    named = {f"{path}.{key}".removeprefix("."): each for key, each in value.items()}
    return {*named, *(found for name, each in named.items() for found in key_paths(each, name))}


def answer(command):
    done = synclab(*command.split(), "--json")
    return {"exit": done.exit_code, "keys": sorted(key_paths(json.loads(done.stdout)))}


def metric_names(page):
    return sorted(set(re.findall(r"^handbook_sync_\w+", page, re.MULTILINE)))
