"""Keeps a team's own code off the harness's path.

`load`, `acceptance`, `scenarios` and `simulator` are namespace packages, so that they hide nobody's folder of that
name. The price is that anybody's package hides them, which only synclab's own process may undo.
"""

import os
import sys
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from pathlib import Path

_ROOT = Path(__file__).resolve().parents[1]


def prefer_own_packages() -> None:
    if (here := Path.cwd()) != _ROOT:
        sys.path[:] = [entry for entry in sys.path if Path(os.path.realpath(entry)) != here]
    for name in ("load", "acceptance", "scenarios", "simulator"):
        spec = ModuleSpec(name, None, is_package=True)
        spec.submodule_search_locations = [str(_ROOT / name)]
        sys.modules.setdefault(name, module_from_spec(spec))
