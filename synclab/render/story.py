"""A record's story, for the terminal and a ticket."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence

from acceptance.checker.records import APPLIED
from acceptance.incidents.explain import Match, Story, StoryEntry
from acceptance.incidents.incident import Incident
from acceptance.incidents.remedies import Remedy
from scenarios.dumps.capture import counted
from simulator.core.envelope import ticks_of
from simulator.core.history import Payload
from simulator.core.ticks import TICKS_PER_MILLISECOND
from synclab.render.charts import Chart
from synclab.render.differences import by_kind, group_blocks
from synclab.render.text import clipped
from synclab.render.ticket import Ticket
from synclab.render.tree import Block, Code, Grid, Panel

# A busy record's story keeps its start, its end and what went wrong; --json has all of it.
FIRST, LAST, WRONG = 3, 12, 10
_TOLD, _LISTED = 3, 30


def story_ticket(
    incident: Incident,
    matches: Sequence[Match],
    stories: Sequence[Story],
    wanted: Sequence[str],
    command: str,
) -> Ticket:
    several = len(matches) > 1
    is_few = len(matches) <= _TOLD * len(wanted)
    told = stories if is_few else [it for it in stories[: _TOLD * len(wanted)] if it.production_differs]
    blocks: list[Block] = [_matches(matches, is_few)] if several else []
    for story in told:
        parts = list(_story(incident, story, wanted))
        blocks += [Panel(_headline(incident, story), parts)] if several else parts
    summary = (
        f"{len(matches):,} records match {' or '.join(map(repr, wanted))}"
        if several
        else _headline(incident, stories[0])
    )
    wrong = any(each.bug for story in stories for each in story.production)
    badge, tone = ("production bug", "fail") if wrong else ("explained", "note")
    return Ticket(
        "Explanation", summary, badge, tone, blocks, incident.capture.name, incident.capture.notes, command
    )


def _matches(matches: Sequence[Match], all_told: bool) -> Panel:
    rows = [
        (it.type, it.id, clipped(it.name or "", 60), it.country or "", "differs" * it.production_differs)
        for it in matches[:_LISTED]
    ]
    more = [f"... {len(matches) - _LISTED:,} more; --json lists them all"] if matches[_LISTED:] else []
    advice = [] if all_told else ["Name one with --id; the start of an id is enough."]
    return Panel("Matches", [Grid(("Type", "Id", "Name", "Country", "Production"), rows), *more, *advice])


def _headline(incident: Incident, story: Story) -> str:
    label = incident.label(story.type, story.id)
    if bug := next((told for told in story.production if told.bug), None):
        own = bug.differences if bug.record == (story.type, story.id) else ()
        fields = "; ".join(f"{it.field} should be {it.expected}, not {it.found}" for it in own)
        return clipped(f"P{bug.title[1:]}" + (f": {fields}" if fields else ""))
    if story.record is None:
        return f"{label} is not in the replica"
    return f"{label} ends as {_fields(incident, story.record)}"


def _fields(incident: Incident, record: Payload) -> str:
    return ", ".join(
        f"{name} {incident.shown(name, value)}" for name, value in record.items() if name != "Id"
    )


def _story(incident: Incident, story: Story, wanted: Sequence[str]) -> Iterator[Block]:
    if story.production:
        blocks = [block for group in by_kind(story.production) for block in group_blocks(group, WRONG)]
        ours, theirs = story.record or {}, story.published or {}
        rows = [
            (name, *(incident.shown(name, side.get(name)) if side else "(none)" for side in (ours, theirs)))
            for name in ours or theirs
            if name != "Id"
        ]
        yield Panel("Where production and the rules part", blocks)
        if rows:
            yield Panel("How it ends", [Grid(("Field", "By the rules", "Production's last event"), rows)])
    if story.messages:
        yield Panel("Its messages, by the rules", [_chart(story.messages), *_entries(story.messages, wanted)])
    if story.way_out:
        yield Panel("Way out:", [block for remedy in story.way_out for block in remedy_blocks(remedy)])


def remedy_blocks(remedy: Remedy) -> list[Block]:
    return [remedy.advice, *([Code(remedy.commands)] if remedy.commands else [])]


def _tone(entry: StoryEntry) -> str:
    return (
        "fail"
        if entry.production
        else "inconclusive"
        if entry.code
        else "pass"
        if entry.outcome in APPLIED
        else "note"
    )


def _chart(entries: Sequence[StoryEntry]) -> Chart:
    lanes: dict[str, tuple[str, list[int]]] = {}
    for entry in entries:
        if ticks := ticks_of(entry.time):
            label = "production differs" if entry.production else entry.outcome
            lanes.setdefault(label, (_tone(entry), []))[1].append(ticks // TICKS_PER_MILLISECOND)
    return Chart(lanes)


def _entries(entries: Sequence[StoryEntry], wanted: Sequence[str]) -> Iterator[Block]:
    """Messages that met the same end for the same reason are told once."""
    alike: defaultdict[Hashable, list[StoryEntry]] = defaultdict(list)
    changes = 0
    for index, entry in enumerate(entries):
        changes += entry.outcome in APPLIED
        skipped = entry.outcome.startswith("skipped")
        alone = entry.production or entry.message_id in wanted or not (entry.code or skipped)
        alike[index if alone else (entry.outcome, changes if skipped else entry.reasons[0])].append(entry)
    groups = list(alike.values())
    places = range(len(groups))
    wrong = [at for at in places if groups[at][0].production][:WRONG] + [
        at for at in places if groups[at][0].code
    ][-WRONG:]
    asked = [at for at in places if groups[at][0].message_id in wanted][:LAST]
    previous = -1
    for at in sorted({*places[:FIRST], *places[-LAST:], *wrong, *asked}):
        if at > previous + 1:
            yield f"... {sum(map(len, groups[previous + 1 : at])):,} more; --json lists them all"
        yield _entry(groups[at])
        previous = at


def _entry(alike: list[StoryEntry]) -> Panel:
    entry, last = alike[0], alike[-1]
    result = f"{entry.outcome} (rule {entry.rule}{f', {entry.code}' if entry.code else ''})"
    heading = "  ".join(filter(None, (entry.time or entry.created_at, entry.source, entry.summary, result)))
    blocks = [*entry.reasons, *([f"But {entry.production}."] if entry.production else [])]
    if alike[1:]:
        until = f"{last.time or ''} {last.source}".strip()
        blocks.append(f"The same befell {counted(len(alike) - 1, 'more message')}, the last at {until}.")
    return Panel(heading, blocks, _tone(entry))
