"""replay network, schema and overwrite: recent messages come from the topics, older ones from the journal."""

import sys
import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from reference_sync.commands.choosing import add_filters, selection_of, selects
from reference_sync.commands.context import Context, add_command, add_family
from reference_sync.commands.dead_letters import (
    add_dry_run,
    finish_replay,
    place,
    replay_letters,
    replay_messages,
)
from reference_sync.commands.output import plain
from reference_sync.contract import SOURCE_TOPIC, time_text
from reference_sync.kafka.cluster import PassiveReader
from reference_sync.model import Place, Raw, Reading
from reference_sync.operations import Declined
from reference_sync.policy import DAY
from reference_sync.ports import OperatorError
from reference_sync.postgres.journal import Selection


def _from_topics(
    context: Context,
    passive_reader: PassiveReader,
    ranges: dict[Place, tuple[int, int]],
    selection: Selection,
) -> Iterator[Raw]:
    kinds, reader = context.cluster.sources, context.writer.reader
    ranges = {place: span for place, span in ranges.items() if selection.kind in (None, kinds[place[0]])}
    return (
        raw for raw in passive_reader.read(ranges, selection.since) if selects(selection, reader.read(raw))
    )


def _identity(raw: Raw) -> tuple[object, ...]:
    """The time tells apart two messages at one offset, should a topic have been made again."""
    return raw.place, raw.offset, raw.broker_time


def network(context: Context) -> int:
    """Fetch again what an outage missed.

    That is each message that the group has passed but the journal lacks, as after moving offsets by hand,
    and each city whose retries ran out. Without --since it looks back as far as the journal does.
    """
    selection = selection_of(context.arguments)
    if selection.since is None:  # else all that was pruned from the journal would look missed
        selection = replace(selection, since=int((time.time() - context.arguments.journal_days * DAY) * 1000))
    handled = {_identity(entry.raw) for entry in context.journal.messages(selection)}
    with context.cluster.passive_reader() as passive_reader:
        held = passive_reader.ranges()
        passed = {place: (held[place][0], offset) for place, offset in passive_reader.committed(held).items()}
        missed = (
            raw
            for raw in _from_topics(context, passive_reader, passed, selection)
            if _identity(raw) not in handled
        )
        outcomes = replay_messages(context, missed, "ReplayNetwork")
    letters = context.journal.dead_letters(selection_of(context.arguments), error_kind="Network")
    return finish_replay(context, outcomes + replay_letters(context, letters))


def schema(context: Context) -> int:
    """Run invalid and conflicting messages again, after a fix to the service or the data."""
    letters = context.journal.dead_letters(selection_of(context.arguments), error_kind="Schema")
    return finish_replay(context, replay_letters(context, letters))


def _messages(context: Context, selection: Selection) -> list[Raw]:
    messages = [entry.raw for entry in context.journal.messages(selection)]
    with context.cluster.passive_reader() as passive_reader:
        messages += _from_topics(context, passive_reader, passive_reader.ranges(), selection)
    return messages


def _choose(context: Context, selection: Selection, messages: list[Raw]) -> list[Reading]:
    selected = [raw for raw in messages if selects(selection, context.writer.reader.read(raw))]
    return [
        context.operations.choose_overwrite(context.arguments.type, record_id, selected)
        for record_id in dict.fromkeys(context.arguments.id)
    ]


def overwrite(context: Context) -> None:
    """Rebuild records past the duplicate and stale guards, and republish them.

    Each gets its newest valid message that is not stamped far in the future, so this repairs a record that
    a future timestamp froze.
    """
    arguments, selection = context.arguments, selection_of(context.arguments)
    if arguments.type not in SOURCE_TOPIC:
        raise OperatorError("a region has no messages of its own: overwrite one of its cities")
    of_the_records = Selection(selection.kind, selection.ids)
    messages = _messages(context, of_the_records)
    chosen = _choose(context, selection, messages)
    for reading in chosen:
        assert reading.event is not None
        becomes = f"{reading.event.fields}, LastEventAt {time_text(reading.event.at)}"
        print(plain(f"{arguments.type} {reading.id} becomes {becomes}, from {place(reading.raw)}"))
    for region in context.operations.overwrite(chosen, messages, dry_run=True).records["region"].values():
        becomes = f"{region.fields}, LastEventAt {time_text(region.at)}"
        print(
            plain(f"region {region.id} becomes {becomes}; if another city has a newer name, overwrite it too")
        )
    if not (arguments.dry_run or arguments.yes):
        if not _confirmed():
            raise Declined("nothing was overwritten: answer yes, or pass --yes")
        messages = _messages(context, of_the_records)
        if _choose(context, selection, messages) != chosen:
            raise Declined("a newer message came meanwhile, so nothing was overwritten: run this again")
    if not arguments.dry_run:
        context.operations.overwrite(chosen, messages)
    print(f"{'Would overwrite' if arguments.dry_run else 'Overwrote'} {len(chosen)}")


def _confirmed() -> bool:
    print("Overwrite and republish? [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def register(commands: Any) -> None:
    family = add_family(commands, "replay", "Run past messages again.")
    for run in (network, schema, overwrite):
        parser = add_command(family, run.__name__, run, kafka=run is not schema)
        add_filters(parser, record_required=run is overwrite)
        add_dry_run(parser)
        if run is overwrite:
            parser.add_argument("--yes", action="store_true", help="do not ask")
