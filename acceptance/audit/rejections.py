"""Dead letters, and messages with no answer. Whether the rules reject one depends on other records."""

from acceptance.audit.facts import Letter, Sent
from acceptance.audit.problems import Divergence
from acceptance.audit.sight import FOREVER, GRACE_MS, TIME_ZONE_MS
from acceptance.audit.ties import Grounds, Ties
from acceptance.audit.trace import NO_CAUSE, Trace, came_after, is_odd
from acceptance.audit.versions import duplicate, stale_reason
from acceptance.audit.wording import when
from acceptance.checker.inference.letters import RULE_OF
from acceptance.checker.timeline import by_ticks, far_ahead
from simulator.core.handbooks import COUNTRY_NOT_FOUND, GEO_MISMATCH, INVALID_EVENT, ISO_CONFLICT
from simulator.core.ticks import TICKS_PER_MILLISECOND

_AT_ONCE_MS = 500
_NOW = FOREVER // 2


def judge_silence(trace: Trace, ties: Ties) -> None:
    _judge_owed(trace, ties)
    for message, following in trace.skipped:
        grounds = ties.grounds(trace, message, message.time, following.time)
        is_held = any(
            it.version and it.taken < message.time and following.time < it.end for it in grounds.holders
        )
        if is_held or grounds.known == GEO_MISMATCH:
            _not_told(trace, message, grounds)
        elif not grounds.possible:
            why = f"It was newer than the replica, and no event has its CreatedAt {when(message.ticks)}."
            trace.differ(
                "no-event", "lost", message, None, why, excused=is_odd(message)
            ).mended_by = following.shown
    for message, repeat in trace.repeats:
        possible = ties.grounds(trace, message, message.time, repeat.time).possible
        is_unsure = COUNTRY_NOT_FOUND in possible or (
            possible and not trace.sight.shows_letters(message.time)
        )
        if not (repeat.fault or is_unsure or is_odd(message)):
            repeat.fault = duplicate(trace, message, message.time, repeat)
    trace.owed, trace.skipped, trace.repeats = [], [], []


def _judge_owed(trace: Trace, ties: Ties) -> None:
    lost: list[Sent] = []
    is_sure = False
    for message in trace.owed:
        grounds = ties.grounds(trace, message, message.time, message.time + trace.sight.terms.lag)
        if root := ties.root_of(message, grounds.known, grounds, message.time):
            _owe(trace, trace.differ("no-event", "lost", message, None, grounds.why), message).follow(root)
        elif grounds.known:
            trace.rejected = True
            _not_told(trace, message, grounds)
        elif message.oddities or (_is_from_the_future(trace, message) and not trace.sight.terms.setup.strict):
            _owe(
                trace,
                trace.differ("no-event", "lost", message, None, _fresh(trace, message), excused=True),
                message,
            )
        else:
            lost.append(message)
            is_sure |= not _is_in_doubt(trace, message, grounds, ties)
    if lost:
        _lost(trace, lost, ties).doubt = "" if is_sure else NO_CAUSE


def _is_from_the_future(trace: Trace, message: Sent) -> bool:
    """By any clock, and not only by that of its timestamp."""
    return far_ahead(message.ticks, min(trace.sight.end, message.time + TIME_ZONE_MS) / 1000)


def _is_in_doubt(trace: Trace, message: Sent, grounds: Grounds, ties: Ties) -> bool:
    sight, created = trace.sight, min(message.time, message.ticks // TICKS_PER_MILLISECOND)
    if trace.versions and not sight.inputs.whole and created < sight.inputs.since + GRACE_MS:
        return True  # it may repeat a MessageId from before the dump
    if sight.kind == "city" and ties.existed_by(message.values[1]) == FOREVER:
        return True  # it may still wait
    only_owed = grounds.holders and all(it.is_owed for it in grounds.holders) and sight.knows_every_record
    return bool(grounds.possible) and not only_owed and not sight.shows_letters(message.time)


def _fresh(trace: Trace, message: Sent) -> str:
    if not trace.reach:
        return "It is the record's first, and no rule rejects it."
    return f"CreatedAt {when(message.ticks)} is newer than LastEventAt {when(trace.reach)}, and no rule rejects it."


def _owe(trace: Trace, found: Divergence, message: Sent, since: int = 0) -> Divergence:
    """The record is wrong for want of that message, until its event comes or its row changes."""
    sight, since = trace.sight, since or message.time
    by_events = sight.outputs.until if trace.events or sight.outputs.shows(message.time) else 0
    found.stands, found.right = True, message
    return found.owe(since, max(by_events, sight.table.time if sight.table else 0))


def _lost(trace: Trace, lost: list[Sent], ties: Ties) -> Divergence:
    first, newest, now = lost[0], max(lost, key=by_ticks), trace.current or trace.stored
    fields = trace.changes(newest.values, now.shown.values) if now else ()
    came = ties.country(first.values[1]).came % FOREVER if trace.sight.kind == "city" else 0
    cause = now.cause if now and now is trace.versions[0] and not now.fault else None
    is_overtaken = cause and cause.partition == newest.partition and came_after(cause, newest)
    if now and cause and is_overtaken and not trace.sight.shows_every_event:
        # Its event may be gone, and the older message that came after it has applied.
        why = stale_reason(trace, cause, newest.ticks, newest)
        found = trace.differ("stale-applied", "stale-applied", cause, now.shown, why, fields)
    else:
        # A sync that keeps one waiting version of a city may have dead-lettered a newer in its place.
        excused = any(
            it.code == COUNTRY_NOT_FOUND and one.ticks > newest.ticks for one, it in trace.rejections.items()
        )
        check = "never-retried" if came > first.time else "lost"
        found = trace.differ(
            "no-event",
            check,
            first,
            None,
            _fresh(trace, first),
            fields,
            excused=excused and not trace.sight.terms.setup.strict,
        )
        found.times = trace.unanswered - len(trace.owed) + len(lost)
    return _owe(trace, found, newest, max(first.time, came))


def _not_told(trace: Trace, message: Sent, grounds: Grounds) -> None:
    """The rules reject it, so the record is right."""
    if trace.sight.shows_letters(message.time):
        allowed = "how long a city is retried is the sync's own choice" * (grounds.known == COUNTRY_NOT_FOUND)
        check = "no-dead-letter"
        found = trace.differ(
            check, check, message, None, grounds.why, allowed=allowed, excused=is_odd(message)
        )
        found.owe(message.time).detail = grounds.known


def judge_letters(trace: Trace, ties: Ties) -> None:
    sight, marks = trace.sight, {it.cause.message_id for it in trace.versions if it.cause}
    for message, letter in trace.rejections.items():
        if message.problem:
            trace.differ(
                "other-code", "other-error-code", message, letter, f"It is invalid: {message.problem}."
            )
            continue
        time = letter.time or message.time + sight.terms.lag
        grounds = ties.grounds(trace, message, min(message.time, time), time)
        is_possible = letter.code in grounds.possible or (letter.code is None and grounds.possible)
        found = (_if_needless if is_possible else _wrongly)(trace, message, letter, grounds, ties)
        is_unheeded = message.ticks > trace.reach + sight.terms.step and message.message_id not in marks
        trace.rejected |= is_unheeded
        if found and found.kind == "wrongly-rejected" and is_unheeded:
            is_visible = bool(trace.events or sight.table) or sight.outputs.shows(message.time)
            found.stands = is_visible and bool(
                found.root or not ties.grounds(trace, message, _NOW, _NOW).known
            )
            found.right = message


def _if_needless(
    trace: Trace, message: Sent, letter: Letter, grounds: Grounds, ties: Ties
) -> Divergence | None:
    """Production had the cause, but should not have."""
    if root := ties.root_of(message, letter.code, grounds, letter.time or message.time):
        check = "country-existed" if letter.code == COUNTRY_NOT_FOUND else "baseless-conflict"
        found = trace.differ(
            "wrongly-rejected", check, message, letter, grounds.why or "Its country had not applied."
        )
        return found.follow(root)
    is_first_try = letter.attempts in ("0", "1") and 0 <= letter.time - message.time < _AT_ONCE_MS
    if letter.code == COUNTRY_NOT_FOUND and letter.is_placed and is_first_try:
        why = "A city whose country is unknown waits, and is retried."
        return trace.differ("wrongly-rejected", "gave-up-early", message, letter, why)
    return None


def _wrongly(trace: Trace, message: Sent, letter: Letter, grounds: Grounds, ties: Ties) -> Divergence:
    code, is_city = letter.code, trace.sight.kind == "city"
    check, why, excused = "baseless-conflict", "No rule rejects it.", False
    if code in (INVALID_EVENT, None):
        check = "future-rejected" if is_odd(message) and not message.oddities else "valid-rejected"
        excused = bool(message.oddities)
    elif code not in RULE_OF:
        check = "other-error-code" if grounds.possible or is_odd(message) else "valid-rejected"
    elif code == COUNTRY_NOT_FOUND and is_city:
        check, excused = "country-existed", ties.country(message.values[1]).was_archived
        why = f"Its {ties.label('country', message.values[1])} was in the replica."
    elif code == ISO_CONFLICT and not is_city:
        why = "No other active record held one of its codes."
    elif code == GEO_MISMATCH and is_city:
        excused = any(version.shown.values[1] != message.values[1] for version in trace.versions)
    if grounds.known or check == "other-error-code":
        return trace.differ("other-code", check, message, letter, grounds.why or why, excused=excused)
    fields = (
        trace.changes(message.values, trace.top.shown.values)
        if trace.top and message.ticks > trace.reach
        else ()
    )
    return trace.differ("wrongly-rejected", check, message, letter, why, fields, excused=excused)
