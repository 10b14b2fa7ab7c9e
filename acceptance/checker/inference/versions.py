"""Each version of a record beside the one before it: their order, their times, and what they settle."""

from bisect import bisect_left, bisect_right
from itertools import pairwise
from typing import Literal

from acceptance.checker.inference.facts import Facts
from acceptance.checker.inference.leftovers import Disorder, Gap, GapCause
from acceptance.checker.records import OperatorAction, RecordFacts, State, Version
from acceptance.checker.timeline import before, by_hi, by_lo, round_of
from acceptance.checker.wording import differences


def narrow_spans(record: RecordFacts) -> None:
    """Versions follow one another, so each bounds the times of its neighbours."""
    versions = record.versions
    if len(versions) > 1:
        for earlier, later in pairwise(versions):
            if later.lo < earlier.lo:
                later.lo = earlier.lo
        for later, earlier in pairwise(reversed(versions)):
            if earlier.hi > later.hi:
                earlier.hi = later.hi


def find_disorder(facts: Facts, record: RecordFacts) -> None:
    """Needs the spans as the causes gave them, before they are narrowed."""
    for last, version in pairwise(record.versions):
        cause = version.cause
        if cause is None or version.action or record.untraceable or cause.event.ticks is None:
            continue
        if cause.event.ticks < last.state.ticks and _published_out_of_order(record, last, version):
            facts.disorder.append(Disorder("published-late", record, last, version, version.lo))
            record.untraceable = True
        elif cause.event.ticks <= last.state.ticks:
            facts.disorder.append(Disorder("not-newer", record, last, version, version.lo))
            record.overwritten = True
        elif last.cause and before(version, last):
            in_fault = facts.barriers.had_fault(version.lo, version.hi)
            facts.disorder.append(Disorder("out-of-turn", record, last, version, last.lo, in_fault))


def _published_out_of_order(record: RecordFacts, last: Version, version: Version) -> bool:
    if before(version, last) or before(last, version):
        return before(version, last)
    row = next((row for index, row in record.rows if index >= round_of(version.hi)), None)
    return row == record.payload(last.state)


def add_unpublished_actions(facts: Facts, record: RecordFacts) -> None:
    """An archive that was not published still happened, so it becomes a version here."""
    for action in record.actions:
        if action.used or record.untraceable:
            continue
        if action.result == "error":
            record.archive_unknown |= not facts.setup.strict and action.name != "overwrite"
        elif action.result == "done" and action.name != "overwrite":
            _add_version(facts, record, action, archived=action.name == "archive")
        elif action.result == "done":
            action.unpublished = record.kind != "region" and facts.barriers.alone(action.lo)


def _add_version(facts: Facts, record: RecordFacts, action: OperatorAction, *, archived: bool) -> None:
    possible, versions = record.during(action), record.versions
    if not possible or any(version.state.archived == archived for version in possible):
        record.archive_unknown |= len(possible) > 1 and not facts.setup.strict
        return
    action.unpublished = True
    earliest = max(bisect_left(versions, action.lo, key=by_hi), 1)
    position = bisect_right(versions, action.lo, key=by_lo)
    if earliest < position:
        record.archive_unknown = True
        row = next((row for index, row in reversed(record.rows) if index <= round_of(action.lo)), None)
        if row is None or row["IsArchived"] != archived:
            position = earliest
    last = versions[position - 1]
    lo = max(min(action.lo, versions[position].lo) if position < len(versions) else action.lo, last.lo)
    state = last.state.with_archived(archived)
    versions.insert(position, Version(lo, max(action.lo, last.hi), state=state, output=None, action=action))


def applied_as(last: Version | None, state: State) -> Literal["created", "updated", "auto-restored"]:
    """What a message was seen to do, which may not be what it should have done."""
    if last is None:
        return "created"
    return "auto-restored" if last.state.archived and not state.archived else "updated"


def settle_applied(facts: Facts, record: RecordFacts) -> None:
    last: Version | None = None
    for version in record.versions:
        cause, was_archived = version.cause, last is not None and last.state.archived
        if cause and not version.action:
            cause.outcome = applied_as(last, version.state)
            cause.rule, cause.effect = "R8", version.lo
        if not version.action and (cause is None or (version.state.archived and not was_archived)):
            add_uncaused(facts, record, last, version)
        last = version


def add_uncaused(facts: Facts, record: RecordFacts, last: Version | None, version: Version) -> None:
    """A state that no message and no action gave the record."""
    moment, state = version.hi, version.state
    latest = next((delivery for delivery in reversed(record.messages) if delivery.lo < moment), None)
    archives = (action for action in record.actions if action.name == "archive" and not action.used)
    cause: GapCause = "no-cause"
    if state.archived and any(version.lo < action.lo < moment for action in archives):
        cause = "archived-in-unknown-state"
    elif state.archived and not (last and last.state.archived):
        cause = "archived"
    elif last and last.state.archived and last.state.values == state.values:
        cause = "restored"
    elif last and latest and latest.ticks <= last.state.ticks:
        cause = "after-stale"
    witnesses = [last, None if latest in (version.cause, last and last.cause) else latest, version]
    wrong = differences(record.payload(last.state), record.payload(state)) if last else ()
    facts.gaps[cause].append(Gap(record, moment, witnesses, wrong))
    record.untraceable = True
