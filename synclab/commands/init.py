"""`synclab init`"""

import os
import shlex
from pathlib import Path
from typing import Annotated

import typer

from acceptance.setup.drafting import TargetDraft, draft
from acceptance.setup.drafting.sources import MessageSource, read_broker, read_dumps
from scenarios.format.grammar import schema_text
from simulator.core.errors import UserError
from simulator.target import load_target
from synclab.commands import flags
from synclab.commands.console import finish, keep_earlier, say
from synclab.render.folder import Conclusion

_SCHEMA = "scenario.schema.json"
_UNSEEN = {"incoming": "Talent's messages", "outgoing": "the sync's events", "dead_letters": "dead letters"}


def command(
    files: Annotated[
        list[Path] | None, typer.Argument(metavar="[DUMP...]", help="Any that `replay` reads.")
    ] = None,
    to: Annotated[Path, typer.Option(metavar="FILE", help="The draft; it must be new.")] = Path(
        "target.toml"
    ),
    broker: Annotated[str | None, typer.Option(metavar="HOST:PORT", help="Read this Kafka's topics.")] = None,
    target: Annotated[
        Path | None,
        typer.Option(help="Read the Kafka and the registry that this file names, as with a password."),
    ] = None,
    registry: Annotated[str | None, typer.Option(metavar="URL", help="For Avro and Protobuf.")] = None,
    topic: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[ROLE=]NAME",
            help="A topic that was not found, as in incoming.city=NAME, outgoing.region=NAME or "
            "dead_letters=NAME; or that of a dump which names none. May be repeated.",
        ),
    ] = None,
    topic_prefix: Annotated[str, typer.Option(help="Only topics that begin so.")] = "",
    format: flags.Format = None,
    encoding: flags.Encoding = None,
    as_json: flags.Json = False,
) -> None:
    """Draft a target file from dumps or from running topics, and write the editor's schema for scenarios.

    It only reads Kafka. With no messages to go by, the draft is all stubs. It exits with 3 if the draft does
    not fit the messages as it stands.
    """
    if os.path.lexists(to):
        raise UserError(f"{to} exists, and is left as it is: give --to another name")
    if broker and (files or target):
        raise UserError("give --broker alone, without dumps or --target")
    source = _source(MessageSource(topic or (), topic_prefix), broker, target, registry)
    if files:
        read_dumps(source, files, format, encoding)
    elif source.kafka:
        read_broker(source)
    made = draft(source)
    for note in source.notes:
        say(f"note: {source.target().redact(note)}")
    if files and not source.feeds:
        raise UserError(
            f"found no message in {', '.join(map(str, files))}" + " under that prefix" * bool(topic_prefix)
        )
    if (files or source.kafka) and not any(feed.role for feed in source.feeds):
        raise UserError("no topic looks like a handbook's: name one, as in --topic incoming.country=NAME")

    to.parent.mkdir(parents=True, exist_ok=True)
    with to.open("x", encoding="utf-8") as file:
        file.write(made.text)
    schema = _write_schema(to.with_name(_SCHEMA))
    steps = _next_steps(made, to, files or [], is_running=bool(source.kafka))
    keys = {"file": str(to), "schema": str(schema), "topics": made.topics, "guesses": made.guesses}
    keys |= {"problems": made.problems, "unseen": made.unseen, "notes": source.notes, "next": steps}
    finish(
        Conclusion("inconclusive" if made.problems else "pass", keys, _text(made, to, schema, steps)), as_json
    )


def _source(
    source: MessageSource, broker: str | None, target: Path | None, registry: str | None
) -> MessageSource:
    if target:
        given = load_target(target)
        if given.starts:
            raise UserError(f"{target} names no running Kafka: give a dump, or --broker")
        source.kafka, source.registry = given.settings.kafka, given.settings.format.registry
    source.kafka = {"bootstrap.servers": broker} if broker else source.kafka
    source.registry = source.registry | {"url": registry} if registry else source.registry
    return source


def _write_schema(file: Path) -> Path:
    text = f"{schema_text()}\n".encode()
    if not (file.is_file() and file.read_bytes() == text):
        keep_earlier(file)
        file.write_bytes(text)
    return file


def _next_steps(made: TargetDraft, to: Path, dumps: list[Path], *, is_running: bool) -> list[str]:
    name = shlex.quote(str(to))
    steps = [f"Check the lines of {name} that are marked `guess` ({len(made.guesses)})."] * bool(made.guesses)
    if dumps:
        nameless = " --topic HANDBOOK" * any(found.topic in (d.name for d in dumps) for found in made.topics)
        steps += [
            f"See the dump read through it: synclab replay {shlex.join(map(str, dumps))} --contract {name}{nameless}"
        ]
    if made.unseen:
        steps += [
            f"Fill in what was not seen, or draft again with it: {', '.join(map(_UNSEEN.__getitem__, made.unseen))}."
        ]
    reach = "Set allow_writes if runs may write there" if is_running else "Fill in [start] or [kafka]"
    return [
        *steps,
        f"{reach}, then [sql], [metrics] and [actions] as far as you can.",
        f"Try each setting: synclab doctor --target {name}",
        f"Judge the sync by the whole use case: synclab signoff --target {name}",
    ]


def _text(made: TargetDraft, to: Path, schema: Path, steps: list[str]) -> str:
    width = max((len(found.topic) for found in made.topics), default=0)
    lines = [f"Wrote {schema}. For completion in an editor, begin a scenario beside it with"]
    lines += [f"  # yaml-language-server: $schema={_SCHEMA}", f"Wrote {to}"]
    lines += [f"  {found.setting:25} {found.topic:{width}}  {found.detail}" for found in made.topics]
    if made.problems:
        lines += ["", "It needs mending first:", *(f"  {problem}" for problem in made.problems)]
    return "\n".join([*lines, "", "Next:", *(f"  {number}. {step}" for number, step in enumerate(steps, 1))])
