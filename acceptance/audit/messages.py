"""Each message needs a state, a dead letter, or a rule that skips it. Those that lack one are set aside here."""

from bisect import bisect_left

from acceptance.audit.facts import Letter, Sent
from acceptance.audit.sight import GRACE_MS
from acceptance.audit.trace import NO_ANSWER, NO_MESSAGE, Trace, Version, came_after, is_odd, is_prompt
from acceptance.audit.versions import stale_reason
from acceptance.checker.timeline import by_ticks, far_ahead
from simulator.core.handbooks import INVALID_EVENT
from simulator.core.ticks import TICKS_PER_MILLISECOND

_OWED_KEPT = 3  # of the oldest, and as many of the newest
SharedIds = dict[str | None, str]  # MessageIds that came with several records, each with the first of those


def place_letters(trace: Trace) -> None:
    by_place = {(it.partition, it.offset): it for it in trace.sent if it.offset >= 0}
    by_mark: dict[str | None, list[Sent]] = {}
    for message in trace.sent:
        by_mark.setdefault(message.message_id, []).append(message)
    for letter in sorted(trace.letters, key=lambda letter: letter.time):
        about = letter.about
        own = by_place.get((about.partition, about.offset))
        if own and (not letter.has_value or (own.message_id, own.ticks) == (about.message_id, about.ticks)):
            copies = [own]
        elif letter.has_value:
            copies = [it for it in by_mark.get(about.message_id, ()) if it.ticks == about.ticks]
            copies = [it for it in copies if it.values == about.values] or copies
        else:
            # One that names a place is about no other, even if that place was not read.
            unplaced = trace.sent if about.offset < 0 or not by_place else []
            copies = by_mark.get(about.message_id, []) if about.message_id else unplaced
            copies = [it for it in copies if it not in trace.applied]
            copies = [it for it in copies if it.problem and letter.code == INVALID_EVENT] or copies
        fresh = [it for it in copies if it not in trace.lettered]
        trace.lettered.update(dict.fromkeys(fresh, letter))
        # One that names only its record may be about any of its messages, so it excuses them and is not judged.
        if not letter.has_value and len({(it.ticks, it.values) for it in copies}) != 1:
            trace.outside += 1
            trace.rejected |= bool(fresh) and fresh[-1] is trace.sent[-1]
        elif fresh or not copies:
            _rejected(trace, copies or [about], letter)


def _rejected(trace: Trace, copies: list[Sent], letter: Letter) -> None:
    trace.compared += 1
    sight, version = trace.sight, trace.applied.get(copies[0])
    message = next((it for it in copies if it.problem or it.oddities), copies[0])
    letter.is_placed = len(copies) == 1 and message is not letter.about
    if message.problem and letter.code in (INVALID_EVENT, None):
        trace.rejected |= bool(trace.sent) and message is trace.sent[-1]
    elif not (
        version and sight.letters.may_hold_aborted and 0 <= version.time - letter.time < sight.terms.lag
    ):
        trace.rejections[message] = letter


def sort_messages(trace: Trace, shared: SharedIds) -> None:
    sight, applied, lettered = trace.sight, trace.applied, trace.lettered
    now = [it for it in (trace.top, trace.current, trace.stored) if it]
    if now and not (now[0].cause or now[0].fault):
        trace.hidden = NO_MESSAGE
    if len(applied) == len(trace.sent) and not trace.rejections:
        return
    shown = (*now, *(it.shown for it in now), *([trace.row] if trace.row else ()))
    trace.reach = reach = max(map(by_ticks, shown), default=0)
    # Compaction may have taken the events of messages up to here.
    unseen = (
        reach
        if not (trace.events and trace.versions)
        else 0
        if sight.shows_every_event
        else trace.versions[0].ticks
    )
    highest = max((it.ticks for it in trace.versions if not it.cause), default=0)
    marks = {message.message_id: version for message, version in applied.items()}
    seen: set[str | None] = set()
    last: Version | None = None
    for message in trace.sent:
        ticks, mark = message.ticks, message.message_id
        if version := applied.get(message):
            highest, last = max(highest, ticks, version.shown.ticks), version
        elif message in lettered:
            if last and message in trace.rejections:
                _if_stale(trace, message, last)
            continue
        elif message.problem:
            if not (mark in seen or mark in marks or mark in shared) and sight.shows_letters(message.time):
                why = f"It is invalid: {message.problem}."
                trace.differ("no-dead-letter", "invalid-dropped", message, None, why).owe(message.time)
            continue
        elif mark in seen or shared.get(mark, trace.id) != trace.id:
            pass
        elif mark in marks:
            if ticks > highest and _may_have_applied(trace, message, marks[mark]):
                trace.repeats.append((message, marks[mark]))
        elif ticks > reach and not _may_tie(trace, ticks, now):
            trace.owed.append(message)
        elif ticks >= highest + sight.terms.step:
            if ticks > unseen:
                _if_passed_over(trace, message)
            highest = ticks
        seen.add(mark)
    if trace.owed:
        _keep_visible(trace)


def _if_stale(trace: Trace, message: Sent, last: Version) -> None:
    """A city may have waited, and a rejected message may have been sent again, so those prove no order."""
    cause, letter = last.cause, trace.rejections[message]
    is_in_turn = cause and cause.partition == message.partition >= 0 and cause not in trace.lettered
    is_sound = letter.is_placed and trace.sight.kind != "city" and not (last.fault or last.is_frozen)
    if (
        is_in_turn
        and is_sound
        and not message.problem
        and message.ticks <= last.ticks
        and last.time <= letter.time
    ):
        why, excused = (
            stale_reason(trace, message, last.ticks, cause),
            letter.code == INVALID_EVENT and is_odd(message),
        )
        trace.differ(
            "wrongly-rejected", "stale-rejected", message, trace.rejections.pop(message), why, excused=excused
        )


def _may_tie(trace: Trace, ticks: int, now: list[Version]) -> bool:
    terms, table, stored = trace.sight.terms, trace.sight.table, trace.stored
    unit = table.unit if table and stored and stored.shown.is_row and not stored.cause else 0
    return ticks - trace.reach < terms.step or any(
        terms.is_time_of(ticks, it.shown.ticks, unit) for it in now
    )


def _may_have_applied(trace: Trace, message: Sent, repeat: Version) -> bool:
    """Before the repeat did, in an event that is gone."""
    sight, cause = trace.sight, repeat.cause
    is_hidden = repeat is trace.versions[0] and not sight.shows_every_event and sight.inputs.whole
    if not (is_hidden and cause and cause.ticks != message.ticks):
        return False
    return message.partition == cause.partition and came_after(cause, message)


def _if_passed_over(trace: Trace, message: Sent) -> None:
    """A batch may skip a version. It did not if the next came much later, and was answered at once."""
    at = bisect_left(trace.versions, message.ticks - trace.sight.terms.step, key=by_ticks)
    for following in trace.versions[at : at + 1]:
        cause, event = following.cause, following.shown
        if cause and cause.partition == message.partition and cause.time - message.time > GRACE_MS:
            is_sure = is_prompt(event, cause) and not (event.is_row or following.is_frozen)
            trace.skipped += [(message, following)] * is_sure


def _keep_visible(trace: Trace) -> None:
    """Only the messages whose answer would show."""
    owed, table, outputs = trace.owed, trace.sight.table, trace.sight.outputs
    if trace.events:
        # An overwrite sets aside what froze the record.
        last = trace.events[-1]
        owed = [
            it
            for it in owed
            if it.time > last.time or not (last.forced or far_ahead(it.ticks, it.time / 1000))
        ]
    visible = [
        it for it in owed if trace.events or (table and it.time < table.time) or outputs.shows(it.time)
    ]
    if not (trace.events or table or outputs.whole):  # a state from before the dump may have made it stale
        visible = [it for it in visible if it.ticks // TICKS_PER_MILLISECOND >= outputs.since + GRACE_MS]
    if len(visible) < len(owed):
        trace.hidden = NO_ANSWER
    trace.unanswered = len(visible)
    trace.owed = visible[:_OWED_KEPT] + visible[_OWED_KEPT:][-_OWED_KEPT:]
