"""Outgoing events, read and sorted by record."""

from typing import Any

from acceptance.checker.inference.facts import Facts
from acceptance.checker.inference.leftovers import OddOutput, Unreadable
from acceptance.checker.records import Output, State
from acceptance.checker.timeline import barrier
from simulator.core.envelope import read_envelope
from simulator.core.handbooks import DEFAULT_HANDBOOKS, KINDS, OUT_KIND, OUTGOING_FIELDS, Handbooks, Kind
from simulator.core.history import Payload
from simulator.core.messages import Message
from simulator.core.ticks import parse_ticks

ENVELOPE = {kind: {"EventType": f"{kind}-upserted", "ContractVersion": 1} for kind in KINDS}
PAYLOAD_KEYS = {kind: set(OUTGOING_FIELDS[kind]) for kind in KINDS}


def read_state(kind: Kind, payload: Payload, handbooks: Handbooks = DEFAULT_HANDBOOKS) -> State:
    """Raises ValueError if the payload is no snapshot."""
    try:
        ticks = parse_ticks(payload["LastEventAt"])
        values = tuple(map(handbooks.plain(kind, payload).get, handbooks.stored[kind]))
        state = State(values, ticks, payload.get("IsArchived") is True)
        hash(state)
    except (KeyError, TypeError, ValueError):
        raise ValueError("it has no readable LastEventAt, or a field that is not plain text") from None
    return state


def read_output(kind: Kind, message: Message, handbooks: Handbooks) -> tuple[dict[str, Any], str, State]:
    """The body, the record's id and its state. Raises ValueError."""
    body, payload = read_envelope(message.value)
    if type(payload.get("Id")) is not str:
        raise ValueError("it is not a JSON object with a Payload and its Id")
    return body, payload["Id"], read_state(kind, payload, handbooks)


def gather_outputs(facts: Facts) -> None:
    known: dict[tuple[Kind, str, str], set[State]] = {}  # by MessageId
    for index, round in enumerate(facts.rounds):
        seen = barrier(index)
        for message in round.seen.published:
            kind = OUT_KIND.get(message.topic)
            if kind is None:
                continue
            try:
                body, id, state = read_output(kind, message, facts.handbooks)
            except ValueError as error:
                record = facts.record(kind, (message.key or b"").decode(errors="replace"))
                record.untraceable = True
                facts.unreadable.append(Unreadable(record, message, seen, str(error)))
                continue
            record, output = facts.record(kind, id), Output(message, state, seen)
            last, record.last_output = record.last_output, output
            if message.key != id.encode():
                facts.odd_outputs.append(OddOutput("other-key", record, output))
                record.untraceable = True
            elif last is not None and last.message.partition != message.partition:
                facts.odd_outputs.append(OddOutput("other-partition", record, output, last))
                record.untraceable = True
            # Without a MessageId a repeat cannot be told from a restore, so it is kept for now.
            message_id = body.get("MessageId")
            states = known.setdefault((kind, id, str(message_id)), set()) if message_id else set()
            if state in states:
                continue
            if states:
                facts.odd_outputs.append(OddOutput("known-message-id", record, output))
            states.add(state)
            record.outputs.append(output)
            if not _in_default_shape(kind, body):
                facts.odd_outputs.append(OddOutput("other-shape", record, output, body=body))


def _in_default_shape(kind: Kind, body: dict[str, Any]) -> bool:
    full = body["Payload"].keys() >= PAYLOAD_KEYS[kind] and type(body["Payload"]["IsArchived"]) is bool
    named = bool(body.get("MessageId") and body.get("CreatedAt"))
    return full and named and body.items() >= ENVELOPE[kind].items()
