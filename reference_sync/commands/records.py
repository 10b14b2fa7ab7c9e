"""archive and restore (R12); resync and reconcile (R13)."""

import sys
import time
from typing import Any

from reference_sync.commands.choosing import handbook
from reference_sync.commands.context import Context, add_command, add_family
from reference_sync.commands.output import FORMATS, plain, print_json, print_rows
from reference_sync.contract import KINDS, PLURAL, time_text
from reference_sync.logs import log_time
from reference_sync.operations import Declined

_DRAIN_POLL_SECONDS = 0.05


def _set_archived(context: Context, archived: bool) -> None:
    kind, ids = context.arguments.type, context.arguments.ids
    changed = set(context.operations.set_archived(kind, ids, archived))
    done, unchanged = ("archived", "was already archived") if archived else ("restored", "was not archived")
    for record_id in ids:
        print(plain(f"{kind} {record_id} {done if record_id in changed else unchanged}"))


def archive(context: Context) -> None:
    """Archive records, which frees their ISO codes. The running service publishes the change."""
    _set_archived(context, True)


def restore(context: Context) -> None:
    """Restore archived records, unless an active one holds their codes."""
    _set_archived(context, False)


def republish(context: Context) -> None:
    """Publish every record again, to refill an outgoing topic. The running service sends them."""
    for kind in sorted(set(context.arguments.types), key=KINDS.index):
        print(f"{PLURAL[kind]}: {context.operations.republish(kind)} queued for publishing")


def open_resync(context: Context) -> None:
    """Open a window. Then have Talent re-emit its records, or reread the topics."""
    print(f"Resync {context.operations.open_resync().id} is open.")


def reread(context: Context) -> None:
    """Run all that Talent's topics still hold through the rules again. No offset of the group moves."""
    with context.cluster.passive_reader() as passive_reader:
        outcomes = context.operations.reread(passive_reader.read(passive_reader.ranges()))
    print(
        f"Reread {outcomes.total()} messages",
        *(f"{n} {outcome}" for outcome, n in outcomes.items()),
        sep=", ",
    )


def close_resync(context: Context) -> None:
    """Close the window, once the group has consumed all that was sent so far."""
    context.operations.open_window()
    deadline = time.monotonic() + context.arguments.timeout
    with context.cluster.passive_reader() as passive_reader:
        sent = passive_reader.ranges()
        while backlog := passive_reader.backlog(sent):
            if time.monotonic() > deadline:
                raise Declined(f"{backlog} messages are not consumed yet: is the service running?")
            time.sleep(_DRAIN_POLL_SECONDS)
    print(f"Resync {context.operations.close_resync().id} is closed. Next: handbook-sync reconcile")


def reconcile(context: Context) -> None:
    """List active records that the last resync did not see. Archives nothing."""
    report, output_format = context.operations.reconcile(), context.arguments.format
    candidates = [
        {
            "type": record.kind,
            "id": record.id,
            "name": record.fields["Name"],
            "last_event_at": time_text(record.at),
        }
        for record in report.candidates
    ]
    window = report.window
    if output_format == "json":
        closed_at = None if window.closed_at is None else log_time(window.closed_at)
        times = {"id": window.id, "opened_at": log_time(window.opened_at), "closed_at": closed_at}
        print_json(
            {
                "window": {**times, "reread": window.reread},
                "candidates": candidates,
                "warnings": report.warnings,
            }
        )
        return
    print_rows(candidates, ("type", "id", "name", "last_event_at"), output_format)
    print(f"Archive candidates after resync {window.id}: {len(candidates)}.", file=sys.stderr)
    for warning in report.warnings:
        print(f"warning: {warning}", file=sys.stderr)


def register(commands: Any) -> None:
    for name, run in (("archive", archive), ("restore", restore)):
        parser = add_command(commands, name, run)
        parser.add_argument("type", type=handbook, help="country, region, city, currency or language")
        parser.add_argument("ids", nargs="+", metavar="id")
    parser = add_command(commands, "republish", republish)
    parser.add_argument("types", nargs="+", type=handbook, metavar="type", help="a handbook")
    resync = add_family(commands, "resync", "Find records that Talent has deleted.")
    add_command(resync, "open", open_resync)
    add_command(resync, "reread", reread, kafka=True)
    parser = add_command(resync, "close", close_resync, kafka=True)
    parser.add_argument(
        "--timeout", type=float, default=60, help="seconds to wait for the group (default 60)"
    )
    parser = add_command(commands, "reconcile", reconcile)
    parser.add_argument("--format", type=str.lower, choices=FORMATS, default="table")
