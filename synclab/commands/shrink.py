"""`synclab shrink`"""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from msgspec.structs import replace

from acceptance.audit.judge import judge
from acceptance.audit.store import SENT
from acceptance.audit.telling import production_finding, title_of
from acceptance.engine.running import Subject, open_worlds, run_and_judge
from acceptance.incidents.lookup import find_records
from acceptance.incidents.regression import choose_bug, regression
from acceptance.search.goals import SECONDS, as_saved, shrink_dead_letter, shrink_failure
from acceptance.search.shrink import size_of
from scenarios import library
from scenarios.dumps import capture_script
from scenarios.dumps.dumps import every_piece
from scenarios.dumps.state import one_spelling
from scenarios.format.values import ERROR_CODES
from scenarios.loading import load_scenario
from simulator.core.errors import UserError
from synclab.commands import flags
from synclab.commands.console import announce_notes, finish, keep_earlier, say
from synclab.commands.dumps import open_dumps, open_reader, replayable
from synclab.render.folder import Conclusion, open_folder
from synclab.render.shrunk import save_shrunk


def command(
    context: typer.Context,
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="One scenario, or topic dumps.")],
    id: Annotated[
        str | None, typer.Option("--id", help="Keep this record's dead letter, or its bug.")
    ] = None,
    production: Annotated[
        bool,
        typer.Option(
            "--production", help="Keep where production broke the rules, and expect the right result."
        ),
    ] = False,
    code: Annotated[
        str | None, typer.Option(help=f"Keep a dead letter with this code: {', '.join(ERROR_CODES)}.")
    ] = None,
    to: Annotated[Path | None, typer.Option(help="The scenario to write; else in the run's folder.")] = None,
    duration: Annotated[
        float,
        typer.Option(parser=flags.positive_seconds, metavar="TIME", help="Stop shrinking after this long."),
    ] = f"{SECONDS}s",  # type: ignore[assignment]  # typer hands the default to the parser
    lag: flags.Lag = flags.USUAL_LAG,
    topic: flags.Topic = None,
    format: flags.Format = None,
    encoding: flags.Encoding = None,
    stack: flags.Stack = None,
    target: flags.Target = None,
    contract: flags.Contract = None,
    mutant: flags.Mutant = None,
    seed: flags.Seed = None,
    out: flags.Out = None,
    as_json: flags.Json = False,
) -> None:
    """Cut a scenario or a dump down to the few messages that still fail, or still give a dead letter."""
    subject = flags.read_subject(stack or (None if target else "virtual"), target, mutant)
    code = code and _error_code(code)
    keeps_dead_letter = bool(id or code)
    if to and to.exists() and any(file.exists() and to.samefile(file) for file in files):
        raise UserError(f"--to {to} would overwrite the input: choose another file")
    if production:
        if code or _scenario(files):
            raise UserError("--production takes dumps with production's outputs, and no scenario or --code")
        finish(_keep_production_bug(context, id, to, out, subject), as_json)
    if scenario := _scenario(files):
        script, notes = load_scenario(scenario, seed), []
    else:
        capture = replayable(reader := open_reader(context), every_piece(reader))
        script = capture_script(capture, seed=seed or 0, virtual=subject.stack == "virtual")
        notes = capture.notes
    say(f"Seed: {script.seed}")
    folder = open_folder(out, keep_verdict=True) if subject.stack != "virtual" or out or not to else None
    file = to or Path(folder.path if folder else "", "shrunk.yaml")
    file.parent.mkdir(parents=True, exist_ok=True)

    script = replace(script, covers=(), description="", tags=(), known_failure="")
    say(f"Shrinking {size_of(script):,} messages, faults and actions")
    with open_worlds(subject, folder.logs if folder else None) as worlds:
        if keeps_dead_letter:
            shrunk = shrink_dead_letter(worlds, script, id, code, duration)
        else:
            shrunk = shrink_failure(worlds, run_and_judge(worlds, script), duration)
    keep_earlier(file)
    result, text = save_shrunk(script, shrunk, file, subject)
    # On real servers a race may not fall the same way twice.
    kept = keeps_dead_letter or shrunk.judgement.verdict == "fail"
    finish(Conclusion("pass" if kept else "inconclusive", result | {"notes": notes}, text), as_json)


def _keep_production_bug(
    context: typer.Context, id: str | None, to: Path | None, out: Path | None, subject: Subject
) -> Conclusion:
    dumps = open_dumps(context)
    keys = None if id is None else find_records(dumps.sources, id)
    audit = judge(
        dumps.sources, lambda found: keys is None or (found.record[0], one_spelling(found.record[1])) in keys
    )
    bug = choose_bug(audit, keys)
    incident = dumps.about([bug.record], audit)
    announce_notes(incident.capture.notes)
    with open_worlds(Subject("virtual")) as worlds:
        kept = as_saved(partial(run_and_judge, worlds), regression(incident, bug, title_of(audit, bug)))
    file = to or open_folder(out, keep_verdict=True).path / "shrunk.yaml"
    keep_earlier(file)
    sent = sum(count for (_, role), count in dumps.sources.store.counts.items() if role == SENT)
    result, text = save_shrunk(kept.script, kept, file, subject, before=sent)
    others = {it.kind for it in audit.differences if it.is_bug and it.shows_in_a_scenario} - {bug.kind}
    if others and not id:
        text += (
            f"\nProduction has bugs of other kinds too ({', '.join(sorted(others))}): choose one with --id."
        )
    result |= {"production": production_finding(audit, bug), "notes": incident.capture.notes}
    # The reference must pass it, or it does not expect the right result.
    return Conclusion("pass" if kept.judgement.verdict == "pass" else "inconclusive", result, text)


def _scenario(files: list[Path]) -> Path | None:
    found = [file for file in files if file.suffix.lower() in (".yaml", ".yml")]
    found += [bundled for file in files if not file.exists() and (bundled := library.path(str(file)))]
    if found and len(files) > 1:
        raise UserError("give one scenario, or any number of dumps")
    return found[0] if found else None


def _error_code(word: str) -> str:
    short = word.strip().lower().replace("_", "-").removeprefix("handbook-sync-")
    if short not in ERROR_CODES:
        raise UserError(f"--code {word}: choose from {', '.join(ERROR_CODES)}")
    return ERROR_CODES[short]
