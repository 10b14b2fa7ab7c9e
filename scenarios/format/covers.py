"""What a scenario's `covers` may name: the rules, and the requirements of a sign-off."""

from collections.abc import Iterable, Iterator

from scenarios.format.nodes import Mistake
from scenarios.format.suspected_mistakes import suspected_mistake
from simulator.core.words import fold, suggestion

_NUMBERED = {"AC": 9, "A": 6, "R": 13, "step-": 8}
_ERRORS = (
    "country-not-found",
    "iso-conflict",
    "geo-mismatch",
    "infrastructure",
    "admin-race",
    "contract-version",
)
_COUNTERS = "stale_events", "dlq", "auto_restores", "contract_mismatch", "retries"
COVERABLE = (
    *(f"{prefix}{number + 1}" for prefix, count in _NUMBERED.items() for number in range(count)),
    *(f"error-{name}" for name in _ERRORS),
    *(f"handbook_sync_{name}_total" for name in _COUNTERS),
    *(f"alert-{name}" for name in ("dead-letter", "conflict", "lag", "contract")),
    *("INV-HND-2", "INV-HND-3", "handbook_sync_lag_seconds", "logs", "load"),
    *("upgrade", "upgrade-waiting", "upgrade-outbox", "upgrade-rolling", "rollback"),
)


def unknown_covers(words: Iterable[str], line: int | None) -> Iterator[Mistake]:
    """A mistyped one leaves its scenario out of `--covers`, and out of its row in a sign-off."""
    for word in words:
        if fold(word) not in map(fold, COVERABLE):
            problem = f"{word[:60]!r} is no criterion, rule or requirement"
            hint = suggestion(word, COVERABLE)
            yield suspected_mistake(problem if hint else f"{problem}; put it in `tags`", hint, line, "covers")
