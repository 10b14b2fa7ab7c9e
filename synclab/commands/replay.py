"""`synclab replay`"""

from typing import Annotated

import typer

from acceptance.harness.running import Subject
from acceptance.incidents.replaying import replay
from synclab.commands.common import (
    JsonFlag,
    MutantFlag,
    OutFlag,
    SeedFlag,
    StackFlag,
    TargetFlag,
    announce_seed,
    finish,
    run_folder,
)
from synclab.commands.dumps import DumpFiles, EncodingFlag, FormatFlag, TopicFlag, read_dumps
from synclab.reports import report_runs
from synclab.reports.replayed import replay_keys, replay_text


def command(
    files: DumpFiles,
    topic: TopicFlag = None,
    format: FormatFlag = None,
    encoding: EncodingFlag = None,
    burst: Annotated[bool, typer.Option("--burst", help="Send all at once, not one at a time.")] = False,
    stack: StackFlag = None,
    target: TargetFlag = None,
    mutant: MutantFlag = None,
    seed: SeedFlag = None,
    out: OutFlag = None,
    as_json: JsonFlag = False,
) -> None:
    """Replay topic dumps on a sync, by default on `virtual`. A rightly rejected message is a pass."""
    capture = read_dumps(files, topic, format, encoding, target)
    subject = Subject(str(stack) if stack else None if target else "virtual", target, mutant)
    seed = announce_seed(seed or 0)
    folder = run_folder(out)
    run, production = replay(capture, subject, seed=seed, burst=burst, logs=folder / "logs")

    reading = [*(("--topic", name) for name in topic or ()), ("--format", format), ("--encoding", encoding)]
    again = ["synclab", "replay", *map(str, files), *(["--burst"] if burst else [])]
    again += [str(word) for flag in reading if flag[1] for word in flag]
    written = report_runs(
        [run],
        folder,
        subject,
        seed,
        [*again, *subject.flags(), "--seed", str(seed)],
        prelude_rounds=len(capture.prelude),
        more_keys=replay_keys(capture, run, production),
    )
    text = f"{replay_text(capture, run, production)}\n\n{written.text}"
    finish(written.verdict, written.result, text, as_json=as_json)
