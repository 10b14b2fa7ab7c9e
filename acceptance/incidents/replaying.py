"""Replay a capture on a sync, and hold what production published against the rules."""

from pathlib import Path

from acceptance.harness.running import Run, Subject, open_rigs, run_and_judge
from acceptance.incidents.production import Comparison, compare_with_production
from scenarios.captures import Capture, capture_script

_BY_THE_RULES = Subject("virtual")


def replay(
    capture: Capture, subject: Subject, *, seed: int, burst: bool = False, logs: Path | None = None
) -> tuple[Run, Comparison | None]:
    """The run, and the comparison if the capture holds production's outputs."""
    script = capture_script(capture, seed=seed, burst=burst, virtual=subject.stack == "virtual")
    # A journal has each city where it was decided, so none needs the full budget to wait for its country.
    with open_rigs(subject, logs, quick_retries=capture.from_journal and not burst) as rigs:
        run = run_and_judge(rigs, script)
    if not capture.outputs:
        return run, None
    expected = run if subject == _BY_THE_RULES and not burst else None
    if expected is None:
        with open_rigs(_BY_THE_RULES) as rigs:
            expected = run_and_judge(rigs, capture_script(capture, seed=seed))
    # The checker's pass is what makes that run stand for the rules.
    return run, compare_with_production(capture, expected) if expected.judgement.verdict == "pass" else None
