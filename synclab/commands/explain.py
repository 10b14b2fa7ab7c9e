"""`synclab explain`."""

from typing import Annotated

import typer

from acceptance.incidents.explain import explain
from synclab.commands.common import JsonFlag, TargetFlag, finish
from synclab.commands.dumps import DumpFiles, EncodingFlag, FormatFlag, TopicFlag, read_dumps
from synclab.reports.story import story_text


def command(
    files: DumpFiles,
    id: Annotated[str, typer.Option("--id", help="A record's id, or a MessageId.")],
    topic: TopicFlag = None,
    format: FormatFlag = None,
    encoding: EncodingFlag = None,
    target: TargetFlag = None,
    as_json: JsonFlag = False,
) -> None:
    """Tell a record's story from a dump: each message, its outcome, the rule, and the way out.

    It follows the rules alone and runs no sync. --target only says how the dump is encoded.
    """
    capture = read_dumps(files, topic, format, encoding, target)
    stories = explain(capture, id)
    text = "\n\n".join(story_text(story, id) for story in stories)
    finish("pass", {"records": stories, "notes": capture.notes}, text, as_json=as_json)
