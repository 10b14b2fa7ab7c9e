"""`synclab triage`."""

import typer

from acceptance.audit.judge import judge
from acceptance.incidents.triage import triage
from synclab.commands import flags
from synclab.commands.console import again, announce_notes, finish
from synclab.commands.dumps import open_dumps
from synclab.render.causes import causes_ticket, group_keys
from synclab.render.folder import open_folder


def command(
    context: typer.Context,
    files: flags.Dumps,
    lag: flags.Lag = flags.USUAL_LAG,
    topic: flags.Topic = None,
    format: flags.Format = None,
    encoding: flags.Encoding = None,
    contract: flags.Contract = None,
    out: flags.TicketOut = None,
    as_json: flags.Json = False,
) -> None:
    """Group dead letters by their root cause, each with an example and the way out.

    The dead letters alone will do. Dumps of the other topics, or tables as CSV, name the other record.
    It exits with 1 if the dumps show that production broke the rules.
    """
    dumps = open_dumps(context)
    audit = judge(dumps.sources, lambda found: found.kind == "wrongly-rejected")
    incident = dumps.about_dead_letters(audit)
    groups, notes = triage(incident, audit)
    announce_notes(notes := incident.capture.notes + notes)
    ticket = causes_ticket(audit, groups, notes, again(context))
    total = sum(group.count for group in groups)
    result = {"groups": list(map(group_keys, groups)), "dead_letters": total, "notes": notes}
    finish(ticket.conclude(result, open_folder(out, inputs=files) if out else None), as_json)
