"""How a planted bug or a legal variant is declared: a named subclass of one part of the reference."""

import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from reference_sync.batch import Batch
from reference_sync.incoming import Reader
from reference_sync.operations import Operations
from reference_sync.parts import Parts
from reference_sync.postgres.failover import Failover
from reference_sync.relay import Relay
from reference_sync.rules import Rules
from reference_sync.service import Service
from reference_sync.telemetry import Telemetry
from reference_sync.writer import Writer
from simulator.core.history import View

T = TypeVar("T", bound=type)
_QUERIES: dict[View, str] = {"waiting": "waiting", "outbox": "unfinished"}


@dataclass(frozen=True)
class Mutant:
    name: str
    description: str
    breaks: str | None  # a criterion, a rule or a requirement; None for a legal variant
    strict: bool  # it differs only on a † ruling, so it is judged as the reference is
    parts: Parts
    hides: tuple[View, ...] = ()  # its target file has no query for these
    settings: Mapping[str, Any] | None = None
    on_servers: str = ""  # it shows only on real servers, in this part or bundled case of a sign-off
    migration: str = ""  # SQL that its `migrate` command runs after the reference's
    rate: float | None = None  # that its sign-off asks for, if it is slower than the reference by design

    @property
    def needs_servers(self) -> bool:
        return self.settings is not None or bool(self.on_servers)

    @property
    def blind(self) -> dict[View, str]:
        return {view: f"sql.{_QUERIES[view]}" for view in self.hides}

    @property
    def changes(self) -> dict[str, Any]:
        """To the reference's target file."""
        slower = {"signoff": {"rate": self.rate}} if self.rate else {}
        migrates = {"start": {"migrate": [*self.program, "migrate"]}} if self.migration else {}
        return {
            "sql": {_QUERIES[view]: None for view in self.hides},
            **slower,
            **migrates,
            **(self.settings or {}),
        }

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

    return Parts(
        AssembledWriter,
        chosen(Service),
        chosen(Relay),
        chosen(Operations),
        chosen(Failover),
        chosen(Telemetry),
    )


def _declare(
    name: str, breaks: str | None, strict: bool, also: tuple[type, ...], **more: Any
) -> Callable[[T], T]:
    def declare(override: T) -> T:
        description = " ".join(str(override.__doc__).split())
        DECLARED[name] = Mutant(name, description, breaks, strict, _parts((override, *also)), **more)
        return override

    return declare


def mutant(
    name: str,
    *,
    breaks: str,
    ruling: bool = False,
    also: tuple[type, ...] = (),
    on_servers: str = "",
    settings: Mapping[str, Any] | None = None,
) -> Callable[[T], T]:
    """The class's docstring says what is wrong. `also` holds further overrides that the bug needs."""
    return _declare(name, breaks, ruling, also, on_servers=on_servers, settings=settings)


def upgrade_mutant(name: str, *, breaks: str, migration: str = "") -> Callable[[T], T]:
    """Without `--from`, its old build is the reference."""
    return _declare(name, breaks, False, (), on_servers="upgrade", migration=migration)


def variant(
    name: str,
    *,
    hides: tuple[View, ...] = (),
    settings: Mapping[str, Any] | None = None,
    rate: float | None = None,
) -> Callable[[T], T]:
    """One with `settings` needs real servers. They change the reference's target file, and None removes a key."""
    return _declare(name, None, False, (), hides=hides, settings=settings, rate=rate)
