"""The user's cache, and installing into it from conda-forge."""

import asyncio
import os
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

import platformdirs
from filelock import FileLock, Timeout

from simulator.core.errors import SetupError


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def cache_folder() -> Path:
    chosen = os.environ.get("SYNCLAB_CACHE")
    return Path(chosen).expanduser().absolute() if chosen else platformdirs.user_cache_path("synclab")


def built_once(folder: Path, build: Callable[[Path], None]) -> Path:
    """A folder counts only once its marker exists, so a build that was cut short is done again.

    It is built in place because conda's programs have their own path written into them.
    """
    marker = folder / ".complete"
    if marker.exists():
        return folder
    lock = FileLock(folder.with_name(f"{folder.name}.lock"))
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire(timeout=5)
        except Timeout:
            say(f"Waiting for another run to finish {folder} ...")
            lock.acquire()
        if not marker.exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            build(folder)
            marker.touch()
    except OSError as error:
        raise SetupError(f"cannot write {folder}: {error.strerror}; SYNCLAB_CACHE moves the cache") from None
    finally:
        lock.release()
    return folder


def conda_package(name: str, version: str, cache: Path, *, alone: bool = False) -> Path:
    """The prefix that holds the package and, unless `alone` is set, all that it needs."""

    async def solve_and_install(prefix: Path) -> None:
        from rattler import Gateway, VirtualPackage, install, solve

        downloads = prefix / ".downloads"
        records = await solve(
            ["conda-forge"],
            [f"{name} {version}.*"],
            gateway=Gateway(cache_dir=downloads / "index"),
            virtual_packages=VirtualPackage.detect(),
        )
        records = [record for record in records if not alone or record.name.normalized == name]
        await install(records, prefix, cache_dir=downloads / "packages", show_progress=sys.stderr.isatty())
        shutil.rmtree(downloads)

    def build(prefix: Path) -> None:
        say(f"Installing {name} {version} from conda-forge into {prefix} (once) ...")
        try:
            asyncio.run(solve_and_install(prefix))
        except Exception as error:  # rattler's errors share no base class
            raise SetupError(f"cannot install {name} from conda-forge: {error}") from None

    return built_once(cache / f"{name}-{version}", build)
