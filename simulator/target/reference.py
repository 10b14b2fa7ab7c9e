"""The bundled target file of the reference sync."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from simulator.target.loading import load_target
from simulator.target.settings import Settings
from simulator.target.target import Target

REFERENCE_FILE = Path(__file__).with_name("reference.toml")
# The group of the downstream that synclab runs beside the reference, for AC9 to look at.
DOWNSTREAM = "{prefix}synclab-chessboard"
_PROGRAM = ["{python}", "-m", "reference_sync"]
_QUICK_RETRY_BASE = 0.25


def _changed(table: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """None takes a key out, which leaves its default."""
    nested = {key: _changed(table[key], new) for key, new in changes.items() if isinstance(new, dict)}
    return {key: value for key, value in {**table, **changes, **nested}.items() if value is not None}


def reference_target(
    *,
    program: Sequence[str] | None = None,
    name: str = "reference",
    strict: bool = True,
    quick_retries: bool = False,
    changes: Mapping[str, Any] | None = None,
) -> Target:
    """`program` stands for `handbook-sync` in every command. `changes` are laid over the file."""
    target = load_target(REFERENCE_FILE)
    settings = target.settings
    if changes:
        settings = msgspec.convert(_changed(msgspec.to_builtins(settings), changes), Settings)
    settings = replace(settings, topics=replace(settings.topics, downstream_groups=[DOWNSTREAM]))
    start = settings.start
    assert start is not None

    def swapped(command: list[str] | None) -> list[str]:
        return [*(program or _PROGRAM), *(command or ())[len(_PROGRAM) :]]

    if quick_retries:
        soonest, latest = target.retry_seconds
        settings = replace(settings, retry_budget=(soonest * _QUICK_RETRY_BASE, latest * _QUICK_RETRY_BASE))
        start = replace(start, env=start.env | {"HANDBOOK_SYNC_RETRY_BASE": str(_QUICK_RETRY_BASE)})
    actions = {key: replace(call, command=swapped(call.command)) for key, call in settings.actions.items()}
    start = replace(start, command=swapped(start.command))
    return Target(target.file, replace(settings, name=name, strict=strict, start=start, actions=actions))
