"""R8: an event overwrites and restores its record, and goes out as a full snapshot.

A field that differs from its event is told by `r03_validity`, which knows what normalising may do to it.
"""

from collections.abc import Iterator
from typing import Any

from acceptance.checker.findings import Draft, at_gaps, at_losses
from acceptance.checker.inference.facts import Facts
from acceptance.checker.inference.outputs import ENVELOPE, PAYLOAD_KEYS
from acceptance.checker.records import Output, RecordFacts
from acceptance.checker.wording import differences, place, quoted
from simulator.core.findings import Difference

_NOT_RESTORED = "a newer event did not restore archived {}"


def check(facts: Facts) -> Iterator[Draft]:
    for record, message, seen, why in facts.unreadable:
        if message.value is not None:
            title = f"an outgoing event of {record} is not a snapshot"
            yield Draft("not-a-snapshot", title, seen, record, [f"{place(message)}: {why}"])
    for cause, record, output, _, body in facts.odd_outputs:
        if cause == "known-message-id":
            title = f"two states of {record} have one MessageId, so a downstream may skip the second"
            yield Draft("message-id-reused", title, output.seen, None, [output])
        elif body:
            yield from _shape(record, output, body)
    for record, last, version in facts.every_version():
        if version.state.archived and last and last.state.archived and version.cause and not version.action:
            title, wrong = _NOT_RESTORED.format(record), (Difference("IsArchived", "false", "true"),)
            yield Draft("not-restored", title, version.lo, record, [last, version], "", wrong)
    yield from at_gaps(facts, "row-still-archived", "not-restored", _NOT_RESTORED)
    yield from at_losses(facts, "archived", "not-restored", "did not restore it")
    yield from at_gaps(facts, "no-cause", "uncaused-change", "{} took a state that no message gave it")


def _shape(record: RecordFacts, output: Output, body: dict[str, Any]) -> Iterator[Draft]:
    payload, event, seen = body["Payload"], f"an event of {record}", output.seen
    if type(payload.get("IsArchived")) is not bool:
        title = f"{event} does not say whether it is archived"
        wrong = Difference("IsArchived", "true or false", quoted(payload.get("IsArchived")))
        yield Draft("is-archived-missing", title, seen, record, [output], "", (wrong,))
    elif absent := PAYLOAD_KEYS[record.kind] - payload.keys():
        yield Draft("nulls-omitted", f"{event} leaves out {', '.join(sorted(absent))}", seen, None, [output])
    if other := differences(ENVELOPE[record.kind], body):
        yield Draft("envelope", f"{event} has another envelope", seen, None, [output], "", other)
    if not body.get("MessageId") or not body.get("CreatedAt"):
        yield Draft("envelope", f"{event} has no MessageId or no CreatedAt", seen, None, [output])
