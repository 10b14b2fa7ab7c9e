"""dlq list, show, replay and dismiss. They read the journal, which also has letters too large for the topic."""

from argparse import ArgumentTypeError
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from reference_sync.commands.choosing import add_filters, selection_of
from reference_sync.commands.context import Context, add_command, add_family
from reference_sync.commands.output import FORMATS, plain, print_json, print_rows
from reference_sync.contract import ERROR_CODES
from reference_sync.model import REJECTED, Origin, Raw, Rejection
from reference_sync.operations import Declined
from reference_sync.pace import MOST_BYTES, take
from reference_sync.postgres.journal import Journalled, Selection

_COLUMNS = ("number", "received_at", "type", "id", "code", "error")
_REPLAY_SLICE = 1000


def _code(text: str) -> str:
    for code in ERROR_CODES:
        if text.upper().replace("-", "_") in (code, code.removeprefix("HANDBOOK_SYNC_")):
            return code
    raise ArgumentTypeError(f"{text!r} is not one of {', '.join(ERROR_CODES)}")


def place(raw: Raw) -> str:
    return f"{raw.topic}[{raw.partition}]@{raw.offset}"


def _summary(letter: Journalled) -> dict[str, Any]:
    return {
        "number": letter.id,
        "received_at": letter.received_at.isoformat(timespec="seconds"),
        "type": letter.raw.kind,
        "id": letter.external_id,
        "message_id": letter.message_id,
        "code": letter.error_code,
        "error": letter.error_text,
        "source": place(letter.raw),
        "replayed": letter.replayed_at is not None,
    }


def _chosen(context: Context, *, replayed_too: bool = False) -> Iterator[Journalled]:
    arguments = context.arguments
    return context.journal.dead_letters(
        selection_of(arguments), numbers=arguments.numbers, code=arguments.code, replayed_too=replayed_too
    )


def list_letters(context: Context) -> None:
    """List dead letters that are neither replayed nor dismissed."""
    rows = list(map(_summary, _chosen(context, replayed_too=context.arguments.all)))
    if context.arguments.format == "json":
        print_json({"dead_letters": rows})
    else:
        print_rows(rows, _COLUMNS, context.arguments.format)


def show(context: Context) -> None:
    """Show one dead letter whole."""
    number = context.arguments.number
    letter = next(context.journal.dead_letters(Selection(), numbers=[number], replayed_too=True), None)
    if letter is None:
        raise Declined(f"there is no dead letter {number}: see `handbook-sync dlq list --all`")

    def readable(data: bytes | None) -> str | None:
        return None if data is None else data.decode(errors="backslashreplace")

    details = _summary(letter) | {
        "attempts": letter.raw.attempt,
        "key": readable(letter.raw.key),
        "headers": [[name, readable(value)] for name, value in letter.raw.headers],
        "value": readable(letter.raw.value),
    }
    if context.arguments.json:
        print_json(details)
        return
    for name, value in details.items():
        print(f"{name}: {plain(value)}")


def replay_letters(context: Context, letters: Iterable[Journalled]) -> Counter[str]:
    """A letter that is rejected again becomes a new one, and the old one counts as replayed."""
    outcomes: Counter[str] = Counter()
    remaining = iter(letters)
    while some := take(remaining, _REPLAY_SLICE, MOST_BYTES):
        by_origin: dict[Origin, list[Raw]] = {}
        for letter in some:
            network = Rejection(str(letter.error_code), "").kind == "Network"
            by_origin.setdefault("ReplayNetwork" if network else "ReplaySchema", []).append(letter.raw)
        for origin, messages in by_origin.items():
            outcomes += replay_messages(context, messages, origin)
    return outcomes


def replay_messages(context: Context, messages: Iterable[Raw], origin: Origin) -> Counter[str]:
    dry_run = context.arguments.dry_run
    outcomes: Counter[str] = Counter()
    for entry in context.operations.replay(messages, origin, dry_run=dry_run):
        outcomes[entry.outcome] += 1
        reading, reason = entry.reading, f" ({entry.rejection.text})" if entry.rejection else ""
        outcome = f"{'would be ' * dry_run}{entry.outcome}{reason}"
        print(plain(f"{place(reading.raw)}  {reading.raw.kind} {reading.id}: {outcome}"))
    return outcomes


def finish_replay(context: Context, outcomes: Counter[str]) -> int:
    """Prints the totals. The exit code is 1 if a message was rejected."""
    verb = "Would replay" if context.arguments.dry_run else "Replayed"
    print(
        f"{verb} {outcomes.total()}", *(f"{count} {outcome}" for outcome, count in outcomes.items()), sep=", "
    )
    return int(any(outcomes[outcome] for outcome in REJECTED))


def _require_open(context: Context) -> None:
    if numbers := context.arguments.numbers:
        still_open = {letter.id for letter in context.journal.dead_letters(Selection(), numbers=numbers)}
        if unknown := set(numbers) - still_open:
            raise Declined(f"there is no open dead letter {min(unknown)}: see `handbook-sync dlq list`")


def replay(context: Context) -> int:
    """Run dead letters through the rules again. Nothing is written to Talent's topics."""
    _require_open(context)
    return finish_replay(context, replay_letters(context, _chosen(context)))


def dismiss(context: Context) -> None:
    """Close dead letters that can never apply, so that they are pruned like other entries."""
    _require_open(context)
    context.journal.close_letters(numbers := set(context.arguments.numbers))
    print(f"Dismissed {len(numbers)}")


def add_dry_run(parser: Any) -> None:
    parser.add_argument("--dry-run", action="store_true", help="say what would happen, and change nothing")


def register(commands: Any) -> None:
    family = add_family(commands, "dlq", "Look at dead letters, and replay them.")
    listing = add_command(family, "list", list_letters)
    listing.add_argument("--all", action="store_true", help="closed ones too")
    listing.add_argument("--format", type=str.lower, choices=FORMATS, default="table")
    showing = add_command(family, "show", show)
    showing.add_argument("number", type=int, help="from `dlq list`")
    showing.add_argument("--json", action="store_true")
    add_command(family, "dismiss", dismiss).add_argument("numbers", nargs="+", type=int, metavar="number")
    replaying = add_command(family, "replay", replay)
    add_dry_run(replaying)
    for parser in (listing, replaying):
        parser.add_argument("numbers", nargs="*", type=int, metavar="number", help="only these")
        parser.add_argument("--code", type=_code, help="such as iso-conflict")
        add_filters(parser)
