"""A record's story for the terminal."""

from textwrap import wrap

from acceptance.checker.wording import quoted
from acceptance.incidents.explain import Entry, Story
from synclab.reports.text import plain

# A busy record's story keeps its start, its end and what went wrong; --json has all of it.
FIRST, LAST, REJECTED = 3, 12, 10
_WIDTH = 110


def _paragraph(text: str, indent: int) -> list[str]:
    margin = " " * indent
    return wrap(
        text,
        _WIDTH,
        initial_indent=margin,
        subsequent_indent=margin,
        break_long_words=False,
        break_on_hyphens=False,
    )


def _entry(entry: Entry) -> list[str]:
    result = f"{entry.outcome} (rule {entry.rule}{f', {entry.code}' if entry.code else ''})"
    heading = "  ".join(filter(None, (entry.created_at, entry.source, entry.summary, result)))
    return [f"  {heading}", *(line for reason in entry.reasons for line in _paragraph(reason, 6))]


def story_text(story: Story, wanted: str) -> str:
    if story.record is None:
        state = "is not in the replica"
    else:
        fields = (f"{name} {quoted(value)}" for name, value in story.record.items() if name != "Id")
        state = f"ends as {', '.join(fields)}"
    lines = [f"{story.type} {story.id or '(no id)'} {state}", ""]
    entries = story.messages
    rejected = [index for index, entry in enumerate(entries) if entry.code][-REJECTED:]
    asked = [index for index, entry in enumerate(entries) if entry.message_id == wanted][:LAST]
    shown = {*range(len(entries))[:FIRST], *range(len(entries))[-LAST:], *rejected, *asked}
    previous = -1
    for index in sorted(shown):
        if index > previous + 1:
            lines.append(f"  ... {index - previous - 1:,} more; --json lists them all")
        lines += _entry(entries[index])
        previous = index
    for remedy in story.way_out:
        lines += ["", "Way out:", *_paragraph(remedy.advice, 2), *(f"    {line}" for line in remedy.commands)]
    return "\n".join(map(plain, lines))
