"""Replay a capture on a sync."""

import time
from pathlib import Path

from acceptance.checker import judge
from acceptance.checker.verdict import JudgedInput
from acceptance.harness.running import Run, Subject, open_rigs, run_and_judge
from scenarios.captures import Capture, capture_script
from scenarios.runner import record


def replay(
    capture: Capture, subject: Subject, *, seed: int, burst: bool = False, logs: Path | None = None
) -> Run:
    script = capture_script(capture, seed=seed, burst=burst, virtual=subject.stack == "virtual")
    # A journal has each city where it was decided, so none needs the full budget to wait for its country.
    with open_rigs(subject, logs, quick_retries=capture.from_journal and not burst) as rigs:
        if subject.stack != "virtual":
            return run_and_judge(rigs, script)
        began = time.monotonic()
        with rigs.rig(seed=seed) as rig:
            history = record(script, rig)
    # Only now, so that the checker gets the memory of the virtual servers.
    return Run(script, history, judge(history), time.monotonic() - began)


def own_inputs(capture: Capture, run: Run) -> list[JudgedInput]:
    """What became of each of the capture's messages, without those of the prelude."""
    return [judged for judged in run.judgement.judged_inputs if judged.round >= len(capture.prelude)]
