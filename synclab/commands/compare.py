"""`synclab compare`"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from acceptance.compare.outputs import SIDES, compare_outputs, fitted_to_both, play_to, seeded_script
from acceptance.compare.saved import IsAComparison, SavedRun, read_run
from acceptance.engine.running import Subject, target_of
from scenarios.dumps import Reader, capture_script
from scenarios.dumps.dumps import every_piece
from simulator.core.errors import UserError
from simulator.core.text import encodable
from synclab.commands import flags
from synclab.commands.console import again, announce_seed, finish, say
from synclab.commands.dumps import replayable
from synclab.render.compared import report_comparison
from synclab.render.folder import Conclusion, open_folder, spare
from synclab.render.side_by_side import report_outputs

_EVENTS = 200


def command(
    context: typer.Context,
    files: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[RUN|DUMP]...",
            help="Runs' folders or their result.json, oldest first. With --target or --mutant, topic dumps.",
        ),
    ] = None,
    target: Annotated[
        list[Path] | None,
        typer.Option(help="Give two syncs' target files, or one to set it beside the reference."),
    ] = None,
    mutant: Annotated[
        list[str] | None, typer.Option(help="A planted bug or a legal variant, as one of the two.")
    ] = None,
    events: Annotated[
        int | None,
        typer.Option(min=1, max=1_000_000, help=f"How many messages, with no dump.  [default: {_EVENTS}]"),
    ] = None,
    profile: Annotated[
        flags.ProfileName | None,
        typer.Option(case_sensitive=False, help="Their fault rates.  [default: hostile]"),
    ] = None,
    topic: flags.Topic = None,
    format: flags.Format = None,
    encoding: flags.Encoding = None,
    contract: flags.Contract = None,
    stack: flags.Stack = None,
    seed: flags.Seed = None,
    out: flags.Out = None,
    as_json: flags.Json = False,
) -> None:
    """Show what changed between saved runs, or where two syncs differ on the same traffic."""
    files = files or []
    if toml := next((file for file in files if file.suffix.lower() == ".toml"), None):
        raise UserError(f"give a target file as --target {toml}")
    of_a_seed, of_dumps = ("events", "profile"), ("topic", "format", "encoding", "contract")
    if not (target or mutant):
        _refuse(
            context,
            (*of_a_seed, *of_dumps, "stack", "seed"),
            "saved runs are only read; name a --target to run",
        )
        finish(_saved_runs(files, out, again(context)), as_json)
    _refuse(
        context,
        of_a_seed if files else of_dumps,
        "the dumps are the traffic" if files else "no dump is named",
    )
    subjects = _subjects(stack, target or (), mutant or ())
    syncs = list(map(target_of, subjects))
    if files:
        spoken = contract or (target[0] if target else None)
        reader = Reader(files, topic=topic, format=format, encoding=encoding, target=spoken)
        script = capture_script(
            replayable(reader, every_piece(reader)), seed=seed or 0, virtual=stack == "virtual"
        )
    else:
        actions = [it for it in ("archive", "restore") if all(it in sync.actions for sync in syncs if sync)]
        script = seeded_script(announce_seed(seed), profile or "hostile", events or _EVENTS, actions)
    script = fitted_to_both(script, syncs)
    folder, runs = open_folder(out, inputs=files), []
    logs = [folder.logs / f"servers-{number}" for number in (1, 2)]
    for side, subject, sync, log in zip(SIDES, subjects, syncs, logs, strict=True):
        say(f"Playing {len(script.messages):,} messages to {side} ...")
        runs.append(play_to(subject, sync, script, log))
    repeat = again(context, seed=script.seed)
    finish(report_outputs(compare_outputs(runs[0], runs[1], syncs), subjects, logs, folder, repeat), as_json)


def _refuse(context: typer.Context, names: Sequence[str], why: str) -> None:
    if given := [f"--{name}" for name in names if context.params[name] not in (None, (), [])]:
        raise UserError(f"{' and '.join(given)} cannot apply: {why}")


def _subjects(stack: str | None, targets: Sequence[Path], mutants: Sequence[str]) -> list[Subject]:
    named = [*(Subject(stack, target=it) for it in targets), *(Subject(stack, mutant=it) for it in mutants)]
    if len(named) > len(SIDES):
        raise UserError(f"two syncs are compared, and {len(named)} are named")
    return [Subject(stack), *named][-2:]


def _saved_runs(paths: Sequence[Path], out: Path | None, command: str) -> Conclusion:
    runs = _named(list(_read(paths)))
    if len(runs) < 2:
        raise UserError("give two saved runs or more, oldest first; or two syncs, each as --target FILE")
    spare((run.file for run in runs), out)
    return report_comparison(runs, open_folder(out), command)


def _read(paths: Sequence[Path]) -> Iterator[SavedRun]:
    for path in paths:
        try:
            yield read_run(path, str((path.parent if path.name == "result.json" else path).absolute()))
        except IsAComparison:
            say(f"note: {path} is itself a comparison, and is left out")


def _named(runs: Sequence[SavedRun]) -> list[SavedRun]:
    """By the shortest end of its path that tells each from the others."""
    paths = [Path(run.name).parts for run in runs]
    names: list[str] = []
    for path in paths:
        ends = (path[-size:] for size in range(1, len(path) + 1))
        end = next(it for it in ends if not any(other != path and other[-len(it) :] == it for other in paths))
        name = encodable(str(Path(*end)))
        names.append(f"{name} ({len(names) + 1})" if name in names else name)
    return [replace(run, name=name) for run, name in zip(runs, names, strict=True)]
