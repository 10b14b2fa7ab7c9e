"""A file a rule. Its `check` reads the facts and yields drafts of findings, whatever else has run."""

from importlib import import_module
from pkgutil import iter_modules

# Within a round findings are shown in this order, so what mostly follows from something else comes last.
_NUMBERED = [name for _, name, _ in iter_modules(__path__) if name[1].isdigit()]
RULES = [
    import_module(f"{__name__}.{name}").check
    for name in ("releases", *_NUMBERED, "dead_letters", "checkpoints")
]
