"""Prometheus's promtool. conda-forge's Prometheus lacks it, so it comes from the system's own packages."""

import shutil
import subprocess
from pathlib import Path

from simulator.core.errors import SetupError
from simulator.stacks.cache import built_once, cache_folder, say

_PACKAGES = ("promtool", "prometheus")  # older releases of Debian and Ubuntu have only the second
_SECONDS = 600


def promtool() -> str:
    return shutil.which("promtool") or str(built_once(cache_folder() / "promtool", _unpack) / "promtool")


def _unpack(folder: Path) -> None:
    """Needs no root, and starts no server, as installing the package would."""
    way_out = "put promtool on PATH (it comes with Prometheus, as in `brew install prometheus`)"
    if not shutil.which("apt-get"):
        raise SetupError(f"the alerts cannot be judged: {way_out}")
    say(f"Unpacking promtool from the system's packages into {folder} (once) ...")
    work = folder / "work"
    (work / "partial").mkdir(parents=True)
    apt = ["apt-get", "-qq", f"-oDir::State::Lists={work}", f"-oDir::Cache={work}", "-oDebug::NoLocking=1"]

    def run(*words: str | Path) -> subprocess.CompletedProcess[str]:
        return subprocess.run(words, cwd=work, capture_output=True, text=True, timeout=_SECONDS)

    said = run(*apt, "update").stderr
    for package in _PACKAGES:
        said += run(*apt, "download", package).stderr
        for file in work.glob("*.deb"):
            run("dpkg", "--extract", file, "files")
            (work / "files/usr/bin/promtool").rename(folder / "promtool")
            shutil.rmtree(work)
            return
    raise SetupError(f"cannot fetch promtool: {said.strip()[-300:]}; {way_out}")
