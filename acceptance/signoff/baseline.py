"""A sign-off beside an earlier one: what is newly failing, fixed or slower."""

from pathlib import Path

import msgspec
from msgspec import Struct

from acceptance.engine.lag import COMPARED, allowed_lag
from simulator.core.errors import InputError

FORMAT_VERSION = 1
_LARGEST_FILE = 50_000_000
# A part counts as slower once it takes this share longer, plus these seconds. That changes no verdict.
_PART = (0.5, 10)


class _Row(Struct):
    id: str
    verdict: str


class _Named(Struct):
    name: str


class _Part(Struct):
    name: str
    verdict: str
    seconds: float
    cases: list[_Named] = []


class Summary(Struct):
    """The keys of a sign-off's result.json that are compared."""

    verdict: str
    sync: str
    requirements: list[_Row]
    parts: list[_Part]
    version: int = FORMAT_VERSION
    sync_version: str = ""
    date: str = ""
    lag_ms: dict[str, float] = {}

    def lag_of(self, case: str) -> dict[str, float] | str:
        """Of the load case with that name, which says its rate and duration; or why there is none to go by."""
        load = next((part for part in self.parts if part.name == "load" and part.cases), None)
        if not load or load.verdict == "inconclusive" or not self.lag_ms:
            return "it has no load run that was timed as asked"
        ran = load.cases[0].name.partition(", lag ")[0]
        return self.lag_ms if ran == case else f"it ran {ran}"


class BaselineComparison(Struct):
    of: str
    newly_failing: list[str]
    fixed: list[str]
    no_longer_judged: list[str]
    slower: list[str]
    warnings: list[str]


def read_baseline(path: Path) -> Summary:
    """`path` is a result file, or the run's folder that holds it."""
    file = path / "result.json" if path.is_dir() else path
    if file.stat().st_size > _LARGEST_FILE:
        raise InputError("this is too large to be a result of `synclab signoff`", file)
    try:
        summary = msgspec.json.decode(file.read_text(encoding="utf-8-sig"), type=Summary)
    except (ValueError, RecursionError) as error:
        raise InputError(f"this is not a result of `synclab signoff`: {error}", file) from None
    if summary.version != FORMAT_VERSION:
        raise InputError(f"this release reads {FORMAT_VERSION}, not {summary.version}", file, field="version")
    return summary


def compare(before: Summary, now: Summary) -> BaselineComparison:
    was = {row.id: row.verdict for row in before.requirements}
    moves = [(row.id, was.get(row.id), row.verdict) for row in now.requirements]
    took = {part.name: part.seconds for part in before.parts if part.verdict == "pass"}
    share, noise = _PART
    figures = [
        (f"lag {name}", lag, earlier, "ms", allowed_lag(earlier))
        for name, lag in now.lag_ms.items()
        if name in COMPARED and (earlier := before.lag_ms.get(name)) is not None
    ]
    figures += [
        (part.name, part.seconds, took[part.name], "s", took[part.name] * (1 + share) + noise)
        for part in now.parts
        if part.verdict == "pass" and part.name in took
    ]
    warnings = {
        f"the baseline is of another sync, {before.sync}": before.sync != now.sync,
        f"the baseline's own verdict was {before.verdict}": before.verdict != "pass",
        "the baseline ran other parts": [part.name for part in before.parts]
        != [part.name for part in now.parts],
    }
    return BaselineComparison(
        " ".join(filter(None, (before.sync, before.sync_version, before.date and f"of {before.date}"))),
        [id for id, old, new in moves if new == "fail" != old],
        [id for id, old, new in moves if (old, new) == ("fail", "pass")],
        [id for id, old, new in moves if old in ("pass", "fail") and new in ("inconclusive", "waived")],
        [
            f"{name}: {new:,.0f} {unit}, was {old:,.0f} {unit}"
            for name, new, old, unit, allowed in figures
            if new > allowed
        ],
        [warning for warning, holds in warnings.items() if holds],
    )
