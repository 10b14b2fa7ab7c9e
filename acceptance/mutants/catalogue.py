"""How a planted bug or a legal variant is declared: a named subclass of one part of the reference."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from reference_sync.batch import Batch
from reference_sync.incoming import Reader
from reference_sync.operations import Operations
from reference_sync.parts import Parts
from reference_sync.postgres.failover import Failover
from reference_sync.relay import Relay
from reference_sync.rules import Rules
from reference_sync.service import Service
from reference_sync.writer import Writer

T = TypeVar("T", bound=type)


@dataclass(frozen=True)
class Mutant:
    name: str
    description: str
    breaks: str | None  # a criterion or a rule; None for a legal variant
    strict: bool  # it differs only on a † ruling, so it is judged as the reference is
    parts: Parts

    @property
    def program(self) -> list[str]:
        """Stands for `handbook-sync` in a command."""
        return [sys.executable, "-m", "acceptance.mutants", self.name]


DECLARED: dict[str, Mutant] = {}


def _parts(overrides: tuple[type, ...]) -> Parts:
    def chosen(standard: T) -> T:
        return next((each for each in overrides if issubclass(each, standard)), standard)  # type: ignore[return-value]

    class AssembledWriter(chosen(Writer)):  # type: ignore[misc]
        reader_type, rules_type, batch_type = chosen(Reader), chosen(Rules), chosen(Batch)

    return Parts(AssembledWriter, chosen(Service), chosen(Relay), chosen(Operations), chosen(Failover))


def _declare(name: str, breaks: str | None, strict: bool, also: tuple[type, ...]) -> Callable[[T], T]:
    def declare(override: T) -> T:
        description = " ".join(str(override.__doc__).split())
        DECLARED[name] = Mutant(name, description, breaks, strict, _parts((override, *also)))
        return override

    return declare


def mutant(name: str, *, breaks: str, ruling: bool = False, also: tuple[type, ...] = ()) -> Callable[[T], T]:
    """The class's docstring says what is wrong. `also` holds further overrides that the bug needs."""
    return _declare(name, breaks, ruling, also)


def variant(name: str) -> Callable[[T], T]:
    return _declare(name, None, False, ())
