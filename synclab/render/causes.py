"""Dead letters by their root cause, for the terminal and a ticket."""

from collections.abc import Sequence
from typing import Any

import msgspec

from acceptance.audit.findings import Audit
from acceptance.audit.plan import plan
from acceptance.incidents.triage import Group
from scenarios.dumps.capture import counted
from synclab.render.charts import Chart
from synclab.render.story import remedy_blocks
from synclab.render.text import clipped
from synclab.render.ticket import Ticket
from synclab.render.tree import Block, Grid, Panel

_LISTED, _TOLD = 50, 12


def group_keys(group: Group) -> dict[str, Any]:
    return {name: value for name, value in msgspec.structs.asdict(group).items() if name != "times"}


def causes_ticket(audit: Audit, groups: Sequence[Group], notes: list[str], command: str) -> Ticket:
    total, blocks = sum(group.count for group in groups), list[Block]()
    if groups:
        rows = [
            (f"{at}.", f"{group.count:,}", _short(group.code), clipped(group.cause, 200))
            for at, group in enumerate(groups[:_LISTED], 1)
        ]
        lanes = {f"{at}. {group.cause}": ("fail", group.times) for at, group in enumerate(groups[:_TOLD], 1)}
        more = [f"... {len(groups) - _LISTED:,} more; --json lists them all"] if groups[_LISTED:] else []
        blocks.append(Panel("Causes", [Grid(("", "Count", "Code", "Cause"), rows), *more, Chart(lanes)]))
    advised: dict[tuple[str, tuple[str, ...]], int] = {}
    for at, group in enumerate(groups[:_TOLD], 1):
        first = advised.setdefault((group.way_out.advice, group.way_out.commands), at)
        blocks.append(_group(at, group, first))
    if audit.bugs:
        made = plan(audit)
        bugs = [
            (f"{it.times:,}", f"{it.records:,}", clipped(it.cause), clipped(it.example, 100))
            for it in (*made.causes, *made.put_right)
        ]
        table = Grid(("Times", "Wrong now", "Cause", "For example"), bugs[:_LISTED])
        hint = "synclab audit lists the records that are wrong now, and synclab explain tells one record's story."
        blocks.append(Panel("Production also breaks the rules", [table, hint]))
    summary = (
        f"{counted(total, 'dead letter')} with {counted(len(groups), 'cause')}"
        if groups
        else "No dead letters"
    )
    badge, tone = ("production bug", "fail") if audit.bugs else ("triage", "note")
    return Ticket("Dead letters by cause", summary, badge, tone, blocks, audit.sources.name, notes, command)


def _short(code: str | None) -> str:
    return clipped((code or "(no code)").removeprefix("HANDBOOK_SYNC_"), 60)


def _group(number: int, group: Group, advised_at: int) -> Panel:
    example = group.example
    about = f"{counted(group.count, 'dead letter')} about {counted(group.records, 'record')}"
    span = (
        ""
        if not group.first
        else f", at {group.first}"
        if group.first == group.last
        else f", from {group.first} to {group.last}"
    )
    mended = f" A later version has since applied for {group.mended:,} of them." if group.mended else ""
    record = (
        f"{example.type} {example.id}" + (f' ("{example.name}")' if example.name else "")
        if example.id
        else ""
    )
    said = [example.reason] if example.reason else []
    if example.production_says and example.production_says[:80].rstrip(".") not in example.reason:
        said.append(f"Production says: {example.production_says}")
    shown = Panel(clipped(f"Example: {example.source}  {record}"), list(map(clipped, said)), "note")
    way_out = remedy_blocks(group.way_out) if advised_at == number else [f"As for cause {advised_at}."]
    title = clipped(f"{number}. {group.cause}")
    return Panel(title, [f"{about}{span}.{mended}", shown, Panel("Way out:", way_out, "pass")])
