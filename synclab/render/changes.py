"""A run beside the one before it, in words and in JSON: for `compare`, and for a report with a `--baseline`."""

from collections.abc import Mapping, Sequence
from typing import Any

from acceptance.compare.changes import Changes, FigureChange, Flips, changes_of
from acceptance.compare.figures import PART_TIME
from acceptance.compare.saved import SavedRun, as_saved
from synclab.render.text import clipped
from synclab.render.tree import Code, Panel

_LISTED, _IN_A_HEADLINE = 6, 2


def figure_text(change: FigureChange) -> str:
    """Such as "136 ms, was 100 ms"."""
    text = change.measure.text
    if change.value is None:
        return change.why
    was = "" if change.before is None else f", was {text(change.before)}"
    return text(change.value) + was + (change.why and f"; {change.why}")


def flip_lists(flips: Flips) -> dict[str, list[str]]:
    lists = flips._asdict()
    return {name.replace("_", " "): names for name, names in lists.items() if name != "verdict" and names}


def headlines(changes: Changes) -> list[str]:
    """The worst first."""
    flips, noun = (
        (changes.requirements, "requirement") if changes.run.requirements else (changes.cases, "case")
    )
    noun = "gate" if changes.run.kind.startswith("load") else noun
    counts = {name: _named(found, noun) for name, found in flip_lists(flips).items()}
    if changes.cases.newly_failing and not flips.newly_failing:
        counts["newly failing"] = _named(changes.cases.newly_failing, "case")

    def flipped(name: str) -> list[str]:
        return [f"{counts[name]} {name}"] if name in counts else []

    def moved(move: str, words: str) -> list[str]:
        found = [it.name for it in changes.figures if it.move == move and it.measure.binding]
        # One alone is named in full, since the p99 beside it may have gone the other way.
        names = dict.fromkeys(name.split()[0] for name in found) if found[1:] else found
        return [f"{name} {words}" for name in names]

    slower = any(it.move == "worse" and not it.measure.binding for it in changes.figures)
    return [
        *flipped("newly failing"),
        *moved("worse", "worse"),
        *flipped("no longer judged"),
        *(
            [f"no {noun} judged in both"]
            if flips.verdict == "inconclusive" and not flips.no_longer_judged
            else []
        ),
        *moved("unsure", "perhaps worse"),
        *moved("apart", "not comparable"),
        *flipped("still failing"),
        *flipped("fixed"),
        *flipped("newly passing"),
        *moved("better", "better"),
        *(["took longer"] if slower else []),
    ]


def _named(names: Sequence[str], noun: str) -> str:
    if noun != "case" and len(names) <= _IN_A_HEADLINE:
        return ", ".join(names)
    return f"{len(names)} {noun}{'s' * (len(names) != 1)}"


def few(names: Sequence[str]) -> str:
    return ", ".join(names[:_LISTED]) + (f" and {len(names) - _LISTED} more" if names[_LISTED:] else "")


def change_keys(changes: Changes) -> dict[str, Any]:
    def lists(flips: Flips) -> dict[str, list[str]]:
        return {name: found for name, found in flips._asdict().items() if name != "verdict"}

    return {
        **lists(changes.requirements),
        "slower": [f"{it.name}: {figure_text(it)}" for it in changes.figures if it.move == "worse"],
        "warnings": warnings_of(changes),
        "cases": lists(changes.cases),
        "figures": [
            {key: getattr(it, key) for key in ("name", "move", "value", "before", "since", "why")}
            | {"unit": it.measure.unit}
            for it in changes.figures
        ],
    }


def warnings_of(changes: Changes) -> list[str]:
    """Each reason once, with the figures that it keeps from being compared."""
    reasons: dict[str, list[str]] = {warning: [] for warning in changes.warnings}
    for it in changes.figures:
        if it.move == "apart" and (it.measure.binding or it.value is not None):
            reasons.setdefault(it.why, []).append(
                "a part's time" if it.measure is PART_TIME else it.name.split()[0]
            )
    return [
        why + f", so {' or '.join(dict.fromkeys(names))} is not compared" * bool(names)
        for why, names in reasons.items()
    ]


def beside_baseline(baseline: SavedRun, keys: Mapping[str, Any]) -> tuple[dict[str, Any], Panel]:
    """The key `baseline` for a result with these keys, and what its report says."""
    changes = changes_of(as_saved(keys, "this run", baseline.kind), [baseline])
    of = (baseline.conditions.get("sync"), baseline.version, baseline.date and f"of {baseline.date}")
    own = {"of": " ".join(filter(None, of)) or baseline.name, **change_keys(changes)}
    lists = {**flip_lists(changes.requirements), "slower": own["slower"]}
    lists["perhaps slower"] = [
        f"{it.name}: {figure_text(it)}" for it in changes.figures if it.move == "unsure"
    ]
    lists |= {f"cases {name}": found for name, found in flip_lists(changes.cases).items()}
    lines = [f"{name.capitalize()}: {'; '.join(found)}" for name, found in lists.items() if found]
    lines = [*(f"Warning: {it}" for it in own["warnings"]), *(lines or ["Nothing got worse"])]
    return own, Panel(f"Beside {own['of']}", [Code([clipped(line, 4000) for line in lines])])
