"""The flags that choose handbooks, records and messages."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from datetime import UTC, datetime

from reference_sync.contract import PLURAL, Kind
from reference_sync.model import Reading
from reference_sync.postgres.journal import Selection
from reference_sync.times import parse_moment


def handbook(text: str) -> Kind:
    for kind, plural in PLURAL.items():
        if text.lower() in (kind, plural):
            return kind
    raise ArgumentTypeError(f"{text!r} is not one of {', '.join(PLURAL)}")


def _milliseconds(text: str) -> int:
    try:
        return parse_moment(text, datetime.now(UTC))
    except ValueError as error:
        raise ArgumentTypeError(str(error)) from None


def add_filters(parser: ArgumentParser, *, record_required: bool = False) -> None:
    parser.add_argument("--type", type=handbook, required=record_required, help="a handbook")
    parser.add_argument(
        "--id", action="append", default=[], required=record_required, help="a record; may be repeated"
    )
    parser.add_argument("--message-id", help="one MessageId")
    for flag in ("--since", "--until"):
        parser.add_argument(flag, type=_milliseconds, metavar="TIME", help="the broker's: 1h, or a UTC time")


def selection_of(arguments: Namespace) -> Selection:
    return Selection(arguments.type, arguments.id, arguments.message_id, arguments.since, arguments.until)


def selects(selection: Selection, reading: Reading) -> bool:
    """For messages from a topic; the journal does the same in SQL."""
    sent = reading.raw.broker_time or 0
    return (
        selection.kind in (None, reading.raw.kind)
        and (not selection.ids or reading.id in selection.ids)
        and selection.message_id in (None, reading.message_id)
        and (selection.since is None or sent >= selection.since)
        and (selection.until is None or sent <= selection.until)
    )
