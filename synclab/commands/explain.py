"""`synclab explain`."""

from typing import Annotated

import typer

from acceptance.incidents.explain import explain
from acceptance.incidents.lookup import find_records
from acceptance.incidents.production import compare_with_production
from simulator.core.errors import UserError
from synclab.commands import flags
from synclab.commands.console import again, finish
from synclab.commands.dumps import open_incident
from synclab.render.folder import open_folder
from synclab.render.story import story_ticket


def command(
    context: typer.Context,
    files: flags.Dumps,
    id: Annotated[str | None, typer.Option("--id", help="A record's id, its start, or a MessageId.")] = None,
    name: Annotated[
        str | None, typer.Option(help="A record's name in any letter case, or an ISO code.")
    ] = None,
    topic: flags.Topic = None,
    format: flags.Format = None,
    encoding: flags.Encoding = None,
    contract: flags.Contract = None,
    out: flags.TicketOut = None,
    as_json: flags.Json = False,
) -> None:
    """Tell a record's story from a dump: where production broke the rules, each message, and the way out.

    It follows the rules alone and runs no sync. --contract says how the dump is encoded. A run's history.json
    is read as a dump, with its sync as production.
    """
    if (id is None) == (name is None):
        raise UserError("say which record, with either --id or --name")
    wanted, incident = id or name or "", open_incident(context)
    keys = find_records(incident, wanted, by_name=id is None)
    matches, stories = explain(incident, compare_with_production(incident), keys)
    ticket = story_ticket(incident, matches, stories, wanted, again(context))
    result = {"records": stories, "matches": matches, "notes": incident.capture.notes}
    finish(ticket.conclude(result, open_folder(out, inputs=files) if out else None), as_json)
