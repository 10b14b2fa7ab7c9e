"""`synclab explain`."""

from typing import Annotated

import typer

from acceptance.incidents.explain import explain
from scenarios.captures import read_captures
from synclab.commands import flags
from synclab.commands.console import announce_notes, finish
from synclab.reports.folder import Conclusion
from synclab.reports.story import story_text


def command(
    files: flags.Dumps,
    id: Annotated[str, typer.Option("--id", help="A record's id, or a MessageId.")],
    topic: flags.Topic = None,
    format: flags.Format = None,
    encoding: flags.Encoding = None,
    target: flags.Target = None,
    contract: flags.Contract = None,
    as_json: flags.Json = False,
) -> None:
    """Tell a record's story from a dump: each message, its outcome, the rule, and the way out.

    It follows the rules alone and runs no sync. --contract, or --target, says how the dump is encoded.
    """
    capture = announce_notes(
        read_captures(files, topic=topic, format=format, encoding=encoding, target=contract or target)
    )
    stories = explain(capture, id)
    text = "\n\n".join(story_text(story, id) for story in stories)
    finish(Conclusion("pass", {"records": stories, "notes": capture.notes}, text), as_json)
