"""A run's history as a capture: what was sent is the dump, and what the sync published is production's output."""

import re

from scenarios.dumps.capture import Capture
from scenarios.script import Drain
from simulator.core.handbooks import KINDS, SOURCE_KIND
from simulator.core.history import Acted, History
from simulator.core.messages import Message
from simulator.core.ticks import TICKS_PER_MILLISECOND

# How one begins, with its keys as saved or sorted.
HISTORY_START = re.compile(
    r'\s*\{\s*(?:"findings"\s*:|"name"\s*:\s*"(?:[^"\\]|\\.)*"\s*,\s*"(?:seed|rounds)"\s*:)'
)


def capture_of(history: History, name: str) -> Capture:
    """A run begins with none of its records, so it tells each of them whole."""
    setup = history.setup
    capture = Capture(name, [], [], [], [], whole=frozenset(KINDS))
    if setup.compares_milliseconds:
        capture.step = TICKS_PER_MILLISECOND
    for each in history.rounds:
        for done in each.done:
            if isinstance(done, Message) and done.topic in SOURCE_KIND:
                capture.timeline.append((done.timestamp, done))
            elif isinstance(done, Acted) and done.action.kind and done.result == "done":
                capture.timeline.append((round(1000 * (setup.epoch + done.at)), done.action))
        if each.drained:
            capture.timeline.append((round(1000 * (setup.epoch + each.ended)), Drain()))
        capture.outputs += each.seen.published
    capture.notes.append(f"{name} is the history of a run, so production here is the sync {setup.sync}")
    return capture
