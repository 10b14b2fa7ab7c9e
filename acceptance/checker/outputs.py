"""Outgoing events, each on its own: full, keyed snapshots that keep their partition (R8, R10)."""

from typing import Any

import msgspec

from acceptance.checker.case import Case
from acceptance.checker.timeline import Output, Record, State, barrier
from acceptance.checker.verdict import Difference
from acceptance.checker.wording import differences, place, quoted
from simulator.core.handbooks import FIELDS, KINDS, OUT_KIND, Kind
from simulator.core.history import Payload
from simulator.core.messages import Message
from simulator.core.ticks import parse_ticks

_decode = msgspec.json.Decoder(dict[str, Any]).decode
_EVENT_TYPE = {kind: f"{kind}-upserted" for kind in KINDS}
_PAYLOAD_KEYS = {kind: {"Id", *FIELDS[kind], "IsArchived", "LastEventAt"} for kind in KINDS}


def read_state(kind: Kind, payload: Payload) -> State:
    """Raises ValueError if the payload is no snapshot."""
    try:
        ticks = parse_ticks(payload["LastEventAt"])
        state = State(tuple(map(payload.get, FIELDS[kind])), ticks, payload.get("IsArchived") is True)
        hash(state)
    except (KeyError, TypeError, ValueError):
        raise ValueError("it has no readable LastEventAt, or a field that is not plain text") from None
    return state


def read_output(kind: Kind, message: Message) -> tuple[dict[str, Any], str, State]:
    """The body, the record's id and its state. Raises ValueError."""
    body = _decode(message.value or b"")
    payload = body.get("Payload")
    if type(payload) is not dict or type(payload.get("Id")) is not str:
        raise ValueError("it has no Payload with an Id")
    return body, payload["Id"], read_state(kind, payload)


def gather_outputs(case: Case) -> None:
    known: dict[tuple[Kind, str, str], set[State]] = {}  # by MessageId
    for index, round in enumerate(case.rounds):
        seen = barrier(index)
        for message in round.seen.published:
            kind = OUT_KIND.get(message.topic)
            if kind is None:
                continue
            try:
                body, id, state = read_output(kind, message)
            except ValueError as error:
                _report_unreadable(case, kind, message, seen, error)
                continue
            record, output = case.record(kind, id), Output(message, state, seen)
            _check_key(case, record, output)
            record.last_output = output
            # Without a MessageId a repeat cannot be told from a restore, so it is kept for now.
            message_id = body.get("MessageId")
            states = known.setdefault((kind, id, str(message_id)), set()) if message_id else set()
            if state in states:
                continue
            if states:
                title = f"two states of {record} have one MessageId, so a downstream may skip the second"
                case.findings.add("message-id-reused", "R8", title, seen, None, [output], ruling=True)
            states.add(state)
            record.outputs.append(output)
            _check_shape(case, record, output, body)


def _report_unreadable(case: Case, kind: Kind, message: Message, seen: int, error: ValueError) -> None:
    record = case.record(kind, (message.key or b"").decode(errors="replace"))
    record.broken = True
    if message.value is None:
        case.findings.add(
            "tombstone", "R12", f"a tombstone was published for {record}", seen, record, [place(message)]
        )
    else:
        title = f"an outgoing event of {record} is not a snapshot"
        case.findings.add("not-a-snapshot", "R8", title, seen, record, [f"{place(message)}: {error}"])


def _check_key(case: Case, record: Record, output: Output) -> None:
    message, last = output.message, record.last_output
    if message.key != record.id.encode():
        key = message.key and message.key.decode(errors="replace")
        title = f"an event of {record} is not keyed by its id"
        wrong = (Difference("key", quoted(record.id), quoted(key)),)
        case.findings.add("wrong-key", "R10", title, output.seen, record, [output], "", wrong)
        record.broken = True
    elif last is not None and last.message.partition != message.partition:
        title = f"the events of {record} went to more than one partition, so they have no order"
        case.findings.add("key-changed-partition", "R10", title, output.seen, record, [last, output])
        record.broken = True


def _check_shape(case: Case, record: Record, output: Output, body: dict[str, Any]) -> None:
    add, kind, payload = case.findings.add, record.kind, body["Payload"]
    if type(payload.get("IsArchived")) is not bool:
        title = f"an event of {record} does not say whether it is archived"
        wrong = (Difference("IsArchived", "true or false", quoted(payload.get("IsArchived"))),)
        add("is-archived-missing", "R8", title, output.seen, record, [output], "", wrong)
    elif not payload.keys() >= _PAYLOAD_KEYS[kind]:
        title = f"an event of {record} leaves out {', '.join(sorted(_PAYLOAD_KEYS[kind] - payload.keys()))}"
        add("nulls-omitted", "R8", title, output.seen, None, [output], ruling=True)
    if body.get("EventType") != _EVENT_TYPE[kind] or body.get("ContractVersion") != 1:
        other = differences({"EventType": _EVENT_TYPE[kind], "ContractVersion": 1}, body)
        title = f"an event of {record} has another envelope"
        add("envelope", "R8", title, output.seen, None, [output], "", other, ruling=True)
    if not body.get("MessageId") or not body.get("CreatedAt"):
        title = f"an event of {record} has no MessageId or no CreatedAt"
        add("envelope", "R8", title, output.seen, None, [output], ruling=True)
