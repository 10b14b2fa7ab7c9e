"""Replay a capture on a sync."""

from pathlib import Path

from acceptance.checker.verdict import JudgedInput
from acceptance.harness.running import Run, Subject, open_rigs, run_and_judge
from scenarios.captures import Capture, capture_script


def replay(
    capture: Capture, subject: Subject, *, seed: int, burst: bool = False, logs: Path | None = None
) -> Run:
    script = capture_script(capture, seed=seed, burst=burst, virtual=subject.stack == "virtual")
    # A journal has each city where it was decided, so none needs the full budget to wait for its country.
    with open_rigs(subject, logs, quick_retries=capture.from_journal and not burst) as rigs:
        return run_and_judge(rigs, script)


def own_inputs(capture: Capture, run: Run) -> list[JudgedInput]:
    """What became of each of the capture's messages, without those of the prelude."""
    return [judged for judged in run.judgement.judged_inputs if judged.round >= len(capture.prelude)]
