"""`synclab capture`"""

from collections.abc import Callable
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path
from typing import Annotated, TypeVar

import typer

from reference_sync.times import parse_moment
from scenarios.dumps.capturing import CaptureFilter, capture_journal, capture_state, capture_topics
from scenarios.dumps.headers import HeaderFilter
from scenarios.dumps.ranges import parse_offsets
from scenarios.dumps.saving import save_capture
from scenarios.dumps.source import find_source
from scenarios.dumps.topics import named_topic
from simulator.core.errors import UserError
from synclab.commands import flags
from synclab.commands.console import finish, say
from synclab.render.folder import Conclusion

T = TypeVar("T")


def command(
    to: Annotated[Path, typer.Option(metavar="FILE", help="The capture to write; packed if it ends in .gz.")],
    since: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="Such as '2026-03-01 10:00' (UTC), or 2h for 2 hours ago."),
    ] = None,
    until: Annotated[str | None, typer.Option(metavar="TIME", help="The first moment to leave out.")] = None,
    topic: Annotated[
        list[str] | None, typer.Option(help="Only this topic, handbook or dlq; may be repeated.")
    ] = None,
    partition: Annotated[
        list[int] | None, typer.Option(min=0, help="Only this one; may be repeated.")
    ] = None,
    offsets: Annotated[
        str | None, typer.Option(metavar="FIRST-LAST", help="In each partition: 100-200, 100- or 100.")
    ] = None,
    state: Annotated[bool, typer.Option("--state", help="Add the replica as it stands now.")] = False,
    journal: Annotated[
        bool, typer.Option("--journal", help="Read the reference's journal instead of the topics.")
    ] = False,
    target: flags.Target = None,
    broker: Annotated[str | None, typer.Option(metavar="HOST:PORT", help="The Kafka to read.")] = None,
    database_url: Annotated[
        str | None, typer.Option(metavar="URL", help="For --state and --journal.")
    ] = None,
    topic_prefix: Annotated[str | None, typer.Option(help="Goes before each topic's name.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
    as_json: flags.Json = False,
) -> None:
    """Copy a sync's source, outgoing and dead-letter topics to a file, joining no group and moving no offset.

    With no --target, --broker or --database-url it reads the servers that the HANDBOOK_SYNC_ variables name,
    or else the stack of `synclab up`.
    """
    if journal and (offsets or partition):
        raise UserError("--journal is read by time: use --since and --until, not --offsets or --partition")
    now = datetime.now(UTC)
    start = _flag("--since", since, lambda text: parse_moment(text, now))
    end = _flag("--until", until, lambda text: parse_moment(text, now))
    if start is not None and end is not None and end <= start:
        raise UserError(f"--until {until} is not after --since {since}")
    first, last = _flag("--offsets", offsets, parse_offsets) or (0, None)

    source = find_source(
        target, broker, database_url, topic_prefix, kafka=not journal, database=state or journal
    )
    renamed = {theirs: ours for ours, theirs in source.topics.items()}
    topics = [named_topic(name, renamed) for name in topic or ()]
    selection = CaptureFilter(topics, start, end, partition or (), first, last)
    place = "the journal" if journal else source.redact(source.kafka.get("bootstrap.servers", "Kafka"))
    say(f"Reading {place} from {_moment(start, 'the start')} until {_moment(end, 'now')}")

    notes: list[str] = []
    headers = HeaderFilter(source)
    messages = (
        map(headers.entry, capture_journal(source, selection))
        if journal
        else map(headers.message, capture_topics(source, selection, notes))
    )
    counts = save_capture(chain(capture_state(source) if state else (), messages), to, overwrite=force)
    if headers.left_out:
        names = ", ".join(sorted(headers.left_out))
        notes.append(f"left out the values of headers that the contract does not read: {names}")
    for note in notes:
        say(f"note: {note}")
    text = "\n".join([f"Wrote {to}", *(f"  {count:>9,}  {name}" for name, count in counts.items())])
    finish(Conclusion("pass", {"file": str(to), "counts": counts, "notes": notes}, text), as_json)


def _flag(name: str, text: str | None, parse: Callable[[str], T]) -> T | None:
    try:
        return None if text is None else parse(text)
    except ValueError as error:
        raise UserError(f"{name}: {error}") from None


def _moment(milliseconds: int | None, otherwise: str) -> str:
    if milliseconds is None:
        return otherwise
    return f"{datetime.fromtimestamp(max(milliseconds, 0) / 1000, UTC):%Y-%m-%d %H:%M:%S} UTC"
