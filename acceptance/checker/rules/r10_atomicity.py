"""R10: nothing is lost, the replica equals what was published, and a key's last event is its latest state."""

from collections.abc import Iterator

from acceptance.checker.findings import Draft, at_gaps, at_losses
from acceptance.checker.inference.facts import Facts
from acceptance.checker.inference.standing import subscriber_gap
from acceptance.checker.timeline import barrier
from acceptance.checker.wording import differences, quoted
from simulator.core.findings import Difference
from simulator.core.history import Habit

_HABITS: dict[Habit, tuple[str, str]] = {
    "commits-early": (
        "the sync commits an offset before it has handled the message, which is right if it has stored it",
        "Only a crash shows that it has: run the scenario `crash-at-each-point`. Count the inbox in sql.unfinished.",
    ),
    "commits-slowly": (
        "the sync commits offsets only now and then: a shorter auto.commit.interval.ms would speed runs up",
        "In MassTransit that is CheckpointInterval.",
    ),
    "long-session": (
        "after a fault the sync stood still for long: a shorter session.timeout.ms would speed runs up",
        "A dead instance keeps its partitions until its session ends.",
    ),
}
_LOST_TAIL = (
    "A leader died here with writes that its followers lacked. "
    "Publish with acks=all, and count an event or a dead letter as sent only once it is acknowledged."
)


def check(facts: Facts) -> Iterator[Draft]:
    for draft in _drafts(facts):
        if draft.check in ("stored-not-published", "lost") and facts.barriers.lost_a_tail(draft.moment):
            draft.witnesses = (*draft.witnesses, _LOST_TAIL)
        yield draft


def _drafts(facts: Facts) -> Iterator[Draft]:
    yield from _in_order(facts)
    title = "{} was archived in a state that was never published"
    yield from at_gaps(facts, "archived-in-unknown-state", "stored-not-published", title)
    title = "a change of {} is in the replica but was never published"
    yield from at_gaps(facts, "row-of-fresh", "stored-not-published", title, "not published")
    title = "the replica lacks what was published for {}"
    yield from at_gaps(facts, "row-behind", "published-not-stored", title)
    title = "the replica's {} differs from its last outgoing event"
    yield from at_gaps(facts, "row-of-no-message", "replica-differs", title)
    for record, moment, shown, wrong, _ in facts.gaps["row-late"]:
        title = f"a message about {record} took effect only in a later step"
        rule = "R5" if record.kind == "city" else "R10"
        yield Draft("applied-late", title, moment, record, shown, "", wrong, rule=rule)
    yield from at_losses(facts, "fault", "lost", "was lost in a fault")
    yield from at_losses(facts, "none", "lost", "left no event and no dead letter")
    for record, output, culprit, _ in facts.repeats:
        if culprit is None:
            title = f"an event of {record} was sent again under another MessageId"
            yield Draft("repeat-renamed", title, output.seen, None, [output])
    yield from _last_events(facts)
    yield from _subscribers(facts)
    yield from _habits(facts)


def _habits(facts: Facts) -> Iterator[Draft]:
    for habit, (title, advice) in _HABITS.items():
        met = {
            index: it.seen.habits[habit] for index, it in enumerate(facts.rounds) if habit in it.seen.habits
        }
        if met:
            if habit == "commits-slowly" and (setting := facts.setup.blind.get("checkpoints")):
                advice += f" With {setting} in the target file, fewer steps would wait for a commit."
            waited = f"The run waited {sum(met.values()):.1f} s for this."
            yield Draft(habit, title, barrier(min(met)), None, [waited, advice])


def _in_order(facts: Facts) -> Iterator[Draft]:
    for cause, record, output, earlier, _ in facts.odd_outputs:
        if cause == "other-key":
            key = output.message.key and output.message.key.decode(errors="replace")
            title = f"an event of {record} is not keyed by its id"
            wrong = Difference("key", quoted(record.id), quoted(key))
            yield Draft("wrong-key", title, output.seen, record, [output], "", (wrong,))
        elif cause == "other-partition":
            title = f"the events of {record} went to more than one partition, so they have no order"
            yield Draft("key-changed-partition", title, output.seen, record, [earlier, output])
    for how, record, last, version, moment, _ in facts.disorder:
        if how == "published-late":
            title, shown = (
                f"the events of {record} were published out of order",
                (last.output, version.output),
            )
            yield Draft("published-out-of-order", title, moment, record, shown, "too late")


def _subscribers(facts: Facts) -> Iterator[Draft]:
    for index, round in enumerate(facts.rounds):
        for subscriber in round.subscribers if not round.seen.stuck else ():
            if subscriber.caught_up and (gap := subscriber_gap(facts, subscriber, index)):
                (record, wrong), moment = gap, barrier(index)
                title = f"caught-up subscriber {subscriber.name} differs from the replica on {record}"
                yield Draft("subscriber-differs", title, moment, record, record.outputs[-2:], "", wrong)


def _last_events(facts: Facts) -> Iterator[Draft]:
    """Repeats do no harm, unless one is the last thing on its key: compaction keeps that one."""
    for record in facts.every_record():
        final = record.last_output
        if final is None or not record.trusted or facts.rounds[-1].seen.stuck:
            continue
        latest = next(version for version in reversed(record.versions) if version.output)
        if final.state != latest.state:
            wrong = differences(record.payload(latest.state), record.payload(final.state))
            title = f"the last event of {record} is not its latest state"
            yield Draft("last-event-old", title, final.seen, record, [latest.output, final], "again", wrong)
