"""Plausible wrong syncs that the harness must fail, and correct ones that it must pass."""

from difflib import get_close_matches
from importlib import import_module
from pkgutil import iter_modules

from acceptance.mutants.catalogue import DECLARED, Mutant
from simulator.core.errors import UserError

__all__ = ["MUTANTS", "VARIANTS", "Mutant", "find"]

for _file in (name for _, name, _ in iter_modules(__path__) if name not in ("__main__", "matrix")):
    import_module(f"{__name__}.{_file}")
MUTANTS = sorted((each for each in DECLARED.values() if each.breaks), key=lambda each: str(each.breaks))
VARIANTS = [each for each in DECLARED.values() if not each.breaks]


def find(name: str) -> Mutant:
    """A mutant or a variant."""
    spelled = name.strip().lower().replace("_", "-")
    if spelled not in DECLARED:
        near = "".join(f" Did you mean {each}?" for each in get_close_matches(spelled, DECLARED, n=1))
        raise UserError(f"there is no mutant {name!r}.{near} `synclab mutants --list` names them all.")
    return DECLARED[spelled]
