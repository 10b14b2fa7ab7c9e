"""Findings that are no failures, a line for each sort: one habit or missing setting shows in many cases."""

from collections import defaultdict
from collections.abc import Iterable

from simulator.core.findings import Finding


def remark_lines(labelled: Iterable[tuple[str, Finding]]) -> list[str]:
    """Each finding comes with the criterion or scenario it was made in."""
    alike: dict[tuple[str, str], list[tuple[str, Finding]]] = defaultdict(list)
    for label, finding in labelled:
        cause = finding.title.partition(": ")[2]
        alike[finding.check, cause or finding.rule].append((label, finding))
    lines = []
    for group in alike.values():
        labels = ", ".join(dict.fromkeys(label for label, _ in group))
        more = f", and {len(group) - 1} more like it" if len(group) > 1 else ""
        lines.append(group[0][1].lines(labels)[0] + more)
    return lines
