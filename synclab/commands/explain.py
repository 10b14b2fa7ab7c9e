"""`synclab explain`."""

from typing import Annotated

import typer

from acceptance.audit.judge import judge
from acceptance.incidents.explain import explain
from acceptance.incidents.lookup import find_records
from scenarios.dumps.state import one_spelling
from simulator.core.errors import UserError
from synclab.commands import flags
from synclab.commands.console import again, announce_notes, finish
from synclab.commands.dumps import open_dumps
from synclab.render.folder import open_folder
from synclab.render.story import story_ticket


def command(
    context: typer.Context,
    files: flags.Dumps,
    id: Annotated[
        list[str] | None,
        typer.Option("--id", help="A record's id, its start, or a MessageId; may be repeated."),
    ] = None,
    name: Annotated[
        list[str] | None,
        typer.Option(help="A record's name in any letter case, or an ISO code; may be repeated."),
    ] = None,
    lag: flags.Lag = flags.USUAL_LAG,
    topic: flags.Topic = None,
    format: flags.Format = None,
    encoding: flags.Encoding = None,
    contract: flags.Contract = None,
    out: flags.TicketOut = None,
    as_json: flags.Json = False,
) -> None:
    """Tell a record's story from a dump: where production broke the rules, each message, and the way out.

    It follows the rules alone and runs no sync. --contract says how the dump is encoded. A run's history.json
    is read as a dump, with its sync as production. It exits with 1 if production broke the rules for the record.
    """
    if not (id or name):
        raise UserError("say which record, with --id or --name")
    dumps = open_dumps(context)
    wanted = [*((text, False) for text in id or ()), *((text, True) for text in name or ())]
    keys = dict.fromkeys(
        key for text, by_name in wanted for key in find_records(dumps.sources, text, by_name=by_name)
    )
    audit = judge(dumps.sources, lambda found: (found.record[0], one_spelling(found.record[1])) in keys)
    incident = dumps.about(keys, audit)
    announce_notes(incident.capture.notes)
    matches, stories = explain(incident, audit, list(keys))
    ticket = story_ticket(incident, matches, stories, [text for text, _ in wanted], again(context))
    result = {"records": stories, "matches": matches, "notes": incident.capture.notes}
    finish(ticket.conclude(result, open_folder(out, inputs=files) if out else None), as_json)
