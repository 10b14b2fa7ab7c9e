"""Replay a capture on a sync, and give the verdict on that sync and on production."""

import time
from dataclasses import dataclass
from pathlib import Path

from acceptance.audit.findings import Audit
from acceptance.audit.telling import ProductionFinding
from acceptance.checker import judge
from acceptance.checker.verdict import JudgedInput, Verdict
from acceptance.engine.running import Run, Subject, open_worlds, run_and_judge
from scenarios.dumps import Capture, capture_script
from scenarios.dumps.capture import counted
from scenarios.runner import record


@dataclass(frozen=True)
class Production:
    audit: Audit | None  # None if the dumps hold nothing of production's
    differences: list[ProductionFinding]
    alone: bool  # the sync that was run does not count

    @property
    def verdict(self) -> Verdict:
        if self.audit and self.audit.bugs:
            return "fail"
        return (
            "pass" if self.audit and self.audit.states_compared and not self.audit.doubts else "inconclusive"
        )

    @property
    def decides(self) -> bool:
        """A bug of production fails any replay. That none could be looked for matters only if it is judged alone."""
        return self.alone or self.verdict == "fail"

    def verdict_with(self, run: Run) -> Verdict:
        return self.verdict if self.decides else run.verdict

    @property
    def summary(self) -> str:
        if self.audit and self.audit.bugs:
            wrong = f", which leaves {counted(len(self.audit.wrong), 'record')} wrong now"
            return f"production breaks the rules {counted(self.audit.bugs, 'time')}{wrong}"
        if self.audit and self.audit.doubts:
            return self.audit.doubts[0]
        if self.verdict == "inconclusive":
            return "none of production's outgoing events could be compared: dump those topics with Talent's"
        return "production keeps the rules, as far as the dumps show"


def replay(
    capture: Capture, subject: Subject, *, seed: int, burst: bool = False, logs: Path | None = None
) -> Run:
    script = capture_script(capture, seed=seed, burst=burst, virtual=subject.stack == "virtual")
    # A journal has each city where it was decided, so none needs the full budget to wait for its country.
    with open_worlds(subject, logs, quick_retries=capture.from_journal and not burst) as worlds:
        if subject.stack != "virtual":
            return run_and_judge(worlds, script)
        began = time.monotonic()
        with worlds.rig(seed=seed) as rig:
            history = record(script, rig)
    # Only now, so that the checker gets the memory of the virtual servers.
    return Run(script, history, judge(history), time.monotonic() - began)


def own_inputs(capture: Capture, run: Run) -> list[JudgedInput]:
    """What became of each of the capture's messages, without those of the prelude."""
    return [judged for judged in run.judgement.judged_inputs if judged.round >= len(capture.prelude)]
