"""`synclab triage`."""

import typer

from acceptance.incidents.production import compare_with_production
from acceptance.incidents.triage import triage
from synclab.commands import flags
from synclab.commands.console import again, finish, say
from synclab.commands.dumps import open_incident
from synclab.render.causes import causes_ticket, group_keys
from synclab.render.folder import open_folder


def command(
    context: typer.Context,
    files: flags.Dumps,
    topic: flags.Topic = None,
    format: flags.Format = None,
    encoding: flags.Encoding = None,
    contract: flags.Contract = None,
    out: flags.TicketOut = None,
    as_json: flags.Json = False,
) -> None:
    """Group dead letters by their root cause, each with an example and the way out.

    The dead letters alone will do. Dumps of the other topics, or tables as CSV, name the other record.
    """
    incident = open_incident(context)
    comparison = compare_with_production(incident)
    groups, notes = triage(incident, comparison)
    for note in notes:
        say(f"note: {note}")
    notes = incident.capture.notes + notes
    ticket = causes_ticket(incident, comparison, groups, notes, again(context))
    total = sum(group.count for group in groups)
    result = {"groups": list(map(group_keys, groups)), "dead_letters": total, "notes": notes}
    finish(ticket.conclude(result, open_folder(out, inputs=files) if out else None), as_json)
