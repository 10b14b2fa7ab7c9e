"""The administrator's archives and restores, which are on no topic of Talent's but show in the outgoing events.

Only those of records with ISO codes are taken: they free or take a code, and so decide others' outcomes.
"""

from collections.abc import Iterator
from heapq import merge
from typing import NamedTuple

from scenarios.dumps.capture import Capture, counted
from simulator.core.actions import Action
from simulator.core.envelope import read_envelope
from simulator.core.handbooks import ISO_FIELDS, OUT_KIND, SOURCE_KIND, Kind


class _Snapshot(NamedTuple):
    id: str
    last_event_at: str
    is_archived: bool


def add_archives(capture: Capture) -> None:
    """Each goes where it was published. That needs every message's time, and a journal has its own."""
    if capture.from_journal or any(time is None for time, _ in capture.timeline):
        return
    if actions := list(_actions(capture)):
        capture.timeline = list(merge(capture.timeline, actions, key=lambda timed: timed[0] or 0))
        capture.notes.append(
            f"replayed {counted(len(actions), 'action')} of the administrator, as the outgoing events show"
        )


def _actions(capture: Capture) -> Iterator[tuple[int, Action]]:
    since = capture.state[0].ts if capture.state else 0
    known = {(SOURCE_KIND[message.topic], message.key) for message in capture.messages}
    known |= {(row.state, str(row.record["Id"]).encode()) for row in capture.state}
    last = {
        (row.state, row.record["Id"]): _Snapshot(row.record["Id"], row.record["LastEventAt"], True)
        for row in capture.state
        if row.record["IsArchived"]
    }
    for time, kind, now in _snapshots(capture):
        if time < since or (kind, now.id.encode()) not in known:
            continue
        before, last[kind, now.id] = last.get((kind, now.id)), now
        if now.is_archived and now != before:
            yield time, Action("archive", kind, now.id)
        elif before and before.is_archived and now == _Snapshot(now.id, before.last_event_at, False):
            yield time, Action("restore", kind, now.id)


def _snapshots(capture: Capture) -> Iterator[tuple[int, Kind, _Snapshot]]:
    seen: set[str] = set()
    for output in capture.outputs:
        kind = OUT_KIND.get(output.topic)
        if kind is None or not ISO_FIELDS[kind] or output.timestamp is None:
            continue
        body, payload = read_envelope(output.value)
        match payload:
            case {"Id": str(id), "LastEventAt": str(at)}:
                if (message_id := str(body.get("MessageId") or "")) not in seen:  # R10 allows a repeat
                    seen |= {message_id} - {""}
                    yield output.timestamp, kind, _Snapshot(id, at, payload.get("IsArchived") is True)
