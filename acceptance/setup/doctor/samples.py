"""What a sync that the harness has started is sent, so that each setting has something to show."""

from contextlib import suppress
from typing import NamedTuple

from simulator.core.actions import Action
from simulator.core.errors import SetupError
from simulator.core.handbooks import (
    DEAD_LETTER_TOPIC,
    DEFAULT_HANDBOOKS,
    ISO_CONFLICT,
    OUT_TOPIC,
    Handbooks,
    Kind,
    Metric,
)
from simulator.core.history import Payload
from simulator.core.messages import Message
from simulator.core.ticks import ORIGIN_TICKS, TICKS_PER_SECOND
from simulator.core.waiting import MissedDeadline, wait_for
from simulator.live import LiveRig
from simulator.talent.encoding import event
from simulator.target.contract.filling import values_of

_NORWAY, _OSLO, _VIKEN, _KRONE, _NORSK, _RIVAL, _THULE, _NOWHERE = (
    f"d0c70000-0000-4000-8000-00000000000{n}" for n in range(8)
)
_CURRENCY = {"Id": _KRONE, "Name": "Krone", "Code": "NOK", "Numeric": "578", "Symbol": "kr"}
_LANGUAGE = {"Id": _NORSK, "Name": "Norsk", "Alpha2": "no", "Alpha3": "nor"}
_RECORDS: list[tuple[Kind, Payload]] = [
    ("country", {"Id": _NORWAY, "Name": "Norway", "Alpha2": "NO", "Alpha3": "NOR", "Numeric": "578"}),
    ("currency", _CURRENCY),
    ("language", _LANGUAGE),
    (
        "city",
        {
            "Id": _OSLO,
            "Name": "Oslo",
            "CountryId": _NORWAY,
            "Region": {"Id": _VIKEN, "Name": "Viken"},
            "TimeZone": "Europe/Oslo",
        },
    ),
    ("country", {"Id": _RIVAL, "Name": "Another Norway", "Alpha2": "NO"}),  # for a dead letter
]
ARCHIVE, RESTORE = (Action(name, "currency", _KRONE) for name in ("archive", "restore"))
ANSWER_SECONDS = 10
_HOUR = 3600 * TICKS_PER_SECOND


def _event(kind: Kind, payload: Payload, number: int, hours: int = 0, version: int = 2) -> Message:
    message_id = f"d0c70000-0000-4000-8000-0000000001{number:02d}"
    return event(kind, payload, message_id, ORIGIN_TICKS + hours * _HOUR, version=version)


def _with_own(kind: Kind, record: Payload, handbooks: Handbooks) -> Payload:
    """Neighbours get different values where they can, so that two swapped columns show."""
    record = dict(record)
    for number, field in enumerate(it for it in handbooks.own[kind].values() if not it.unique):
        values = [value for value in values_of(field) if value] or values_of(field)
        record[field.name] = values[number % len(values)]
    return record | (
        {"Region": _with_own("region", record["Region"], handbooks)} if "Region" in record else {}
    )


def sample_messages(handbooks: Handbooks = DEFAULT_HANDBOOKS) -> list[Message]:
    return [
        _event(kind, _with_own(kind, it, handbooks), number) for number, (kind, it) in enumerate(_RECORDS)
    ]


def send_records(rig: LiveRig) -> str:
    published: list[Message] = []
    for message in sample_messages(rig.target.contract.handbooks):
        rig.send([message])
        seen = rig.settle(drain=False)
        if seen.stuck:
            raise SetupError(seen.stuck)
        published += seen.published

    def silent() -> set[str]:
        published.extend(rig.settle(drain=False).published)
        unused = set() if rig.target.contract.has_regions else {OUT_TOPIC["region"]}
        return {*OUT_TOPIC.values(), DEAD_LETTER_TOPIC} - {message.topic for message in published} - unused

    def letters() -> list[Message]:
        return [message for message in published if message.topic == DEAD_LETTER_TOPIC]

    with suppress(MissedDeadline):
        wait_for(
            lambda: not silent() or len(letters()) > 1, "answers", min(ANSWER_SECONDS, rig.target.deadline)
        )
    if len(letters()) > 1:
        raise SetupError(
            f"valid records were dead-lettered: {letters()[0].header('ErrorMessage') or 'see its log'}"
        )
    if topics := silent():
        letters_at = rig.target.letter_topics[:1] or ["sql.dead_letters"]
        names = ", ".join(
            sorted(letters_at[0] if t == DEAD_LETTER_TOPIC else rig.target.topic(t) for t in topics)
        )
        raise SetupError(f"sample records brought nothing on {names}: see [topics], [format] and [messages]")
    if (code := letters()[0].header("ErrorCode")) not in (None, ISO_CONFLICT):
        raise SetupError(
            f"a clash of codes was dead-lettered as {code!r:.80}: see dead_letters.codes.iso_conflict"
        )
    return "sample records of each handbook were published, and a clash was dead-lettered"


class ExpectedEffects(NamedTuple):
    counters: dict[Metric, str]  # each that should now grow, with what for
    city: str  # the sync's id for the one that is left waiting


def provoke(rig: LiveRig, *, can_archive: bool) -> ExpectedEffects:
    """A city is left waiting, so this comes last."""
    causes: dict[Metric, str] = {
        "dlq": "a dead letter",
        "stale_events": "a stale event",
        "retries": "a waiting city",
    }
    messages = [_event("language", _LANGUAGE, 10, hours=-1)]
    if "language" not in rig.target.contract.unversioned:
        causes["contract_mismatch"] = "an event of version 3"
        messages.append(_event("language", _LANGUAGE, 11, hours=1, version=3))
    if can_archive and rig.act(ARCHIVE).result == "done":
        causes["auto_restores"] = "an event over an archived record"
        messages.append(_event("currency", _CURRENCY, 12, hours=1))
    rig.send([*messages, _event("city", {"Id": _THULE, "Name": "Thule", "CountryId": _NOWHERE}, 13)])
    return ExpectedEffects(causes, rig.wire.namespace.id(_THULE))
