"""Talent's side of a scenario: it turns events, traffic, deletions and re-emissions into messages."""

from collections.abc import Collection
from typing import Any

import msgspec

from scenarios.format import limits
from scenarios.format.shapes import Fields
from scenarios.format.values import ENVELOPE, INCOMING, NEEDED, YEAR_TICKS, as_bytes
from simulator.core.actions import Action
from simulator.core.handbooks import SOURCE_TOPIC, Kind
from simulator.core.messages import Message
from simulator.core.ticks import ORIGIN_TICKS, TICKS_PER_MILLISECOND, TICKS_PER_SECOND, parse_ticks
from simulator.core.words import suggestion
from simulator.talent import Size, Talent, Traffic, dotnet_time, message_ids

CONTRACT_VERSION = 2
LAST_TIMESTAMP = 253_402_300_799_999


def default_message_id(number: int) -> str:
    """For the file's nth event."""
    return f"msg-{number}"


class MessageBuilder:
    def __init__(self, seed: int) -> None:
        self._seed = seed
        self._talent = Talent()
        self._newest = ORIGIN_TICKS
        self._events = self.bytes_sent = 0
        self._last_given: dict[tuple[Kind, str], dict[str, str]] = {}
        self._streams: dict[str, Traffic] = {}
        self._next_message_id = message_ids(seed, "scenario")

    def event(self, kind: Kind, fields: Fields) -> Message:
        self._events += 1
        if "at" in fields and "created_at" in fields:
            raise fields.mistake("give `at` or `created_at`, not both", "created_at")
        if fields.get("timestamp", 0) > LAST_TIMESTAMP:
            raise fields.mistake(
                "is past the year 9999; give milliseconds since 1970, not microseconds", "timestamp"
            )
        absent = fields.get("absent", ())
        payload = self._payload(kind, fields, absent)
        created_at = fields.get("at") or fields.get(
            "created_at", dotnet_time(self._newest + TICKS_PER_SECOND)
        )
        parts = {
            "message_id": fields.get("message_id", default_message_id(self._events)),
            "created_at": created_at,
            "contract_version": fields.get("contract_version", CONTRACT_VERSION),
        }
        envelope = {ENVELOPE[word]: part for word, part in parts.items() if word not in absent}
        self._remember(kind, payload, envelope)
        key = as_bytes(fields, "key") if "key" in fields else fields["id"].encode()
        return self._message(
            SOURCE_TOPIC[kind], key, msgspec.json.encode(envelope | {"Payload": payload}), fields
        )

    def raw(self, fields: Fields) -> Message:
        if not fields.keys() & {"value", "value_base64"}:
            raise fields.mistake("is missing; write `value: null` for a tombstone", "value")
        return self._message(fields["topic"], as_bytes(fields, "key"), as_bytes(fields, "value"), fields)

    def delete(self, kind: Kind, fields: Fields) -> None:
        if not self._talent.delete(kind, fields[kind]):
            hint = suggestion(fields[kind], (id for held, id in self._talent.records if held == kind))
            raise fields.mistake(
                f"Talent holds no {kind} {fields[kind]!r} here" + (hint and f"; {hint}"), kind, fields[kind]
            )

    def reemit(self, *, new_times: bool, new_ids: bool, kinds: Collection[Kind] | None) -> list[Message]:
        self._newest += TICKS_PER_SECOND
        clock, ids = self._tick if new_times else None, self._next_message_id if new_ids else None
        return list(self._talent.reemit(clock=clock, message_ids=ids, kinds=kinds))

    def traffic(self, fields: Fields) -> list[Message | Action]:
        """A step with the settings of an earlier one goes on where that stopped."""
        profile, rates = fields.get("profile", "realistic"), fields.get("rates", {})
        size, growth = fields.get("world", Size()), fields.get("new_cities", 0)
        settings = repr((profile, sorted(rates.items()), size, growth))
        if settings not in self._streams:
            try:
                stream = Traffic(
                    self._seed, profile, rates=rates, size=size, growth=growth, talent=self._talent
                )
            except ValueError as error:
                raise fields.mistake(str(error), "rates") from None
            stream.next_message_id = self._next_message_id
            self._streams[settings] = stream
        stream = self._streams[settings]
        stream.now = self._newest
        items = list(stream.take(fields["events"]))
        self._newest = stream.now
        return items

    def _tick(self) -> int:
        self._newest += TICKS_PER_MILLISECOND
        return self._newest

    def _payload(self, kind: Kind, fields: Fields, absent: Collection[str]) -> dict[str, Any]:
        id, needed = fields["id"], NEEDED[kind]
        for word in absent:
            if word in fields and word != "id":
                raise fields.mistake(f"`{word}` is both given and absent", "absent")
        last = self._last_given.setdefault((kind, id), {"name": id})
        given: dict[str, Any] = {"name": last["name"]}
        given |= {word: fields[word] for word in INCOMING[kind] if word in fields}
        if not any(word in fields or word in absent for word in needed):
            if not last.keys() & needed:
                problem = f"is missing; to send the event without it, write `absent: [{needed[0]}]`"
                raise fields.mistake(problem, needed[0], about=id)
            given |= {word: last[word] for word in needed if word in last}
        last |= {word: given[word] for word in ("name", *needed) if given.get(word)}
        if region := given.get("region"):
            last = self._last_given.setdefault(("region", region["id"]), {"name": region["id"]})
            given["region"] = {"Id": region["id"], "Name": region.get("name", last["name"])}
            last["name"] = region.get("name") or last["name"]
        given["id"] = id
        words = {"id": "Id"} | INCOMING[kind]
        payload = {name: given[word] for word, name in words.items() if word in given and word not in absent}
        return payload | dict(fields.get("extra", {}))

    def _remember(self, kind: Kind, payload: dict[str, Any], envelope: dict[str, Any]) -> None:
        try:
            ticks = parse_ticks(envelope.get("CreatedAt") or "")
        except ValueError:
            return
        # A clock that is wrong by half a year or more must not drag the later events along.
        if ticks < self._newest + YEAR_TICKS // 2:
            self._newest = max(self._newest, ticks)
        if payload.get("Id") and envelope.get("MessageId"):
            self._talent.say(kind, payload, envelope["MessageId"], ticks)

    def _message(self, topic: str, key: bytes | None, value: bytes | None, fields: Fields) -> Message:
        self.bytes_sent += len(value or b"")
        if self.bytes_sent > limits.MESSAGE_BYTES:
            raise fields.mistake(f"the messages come to more than {limits.MESSAGE_BYTES:,} bytes")
        return Message(
            topic,
            key,
            value,
            fields.get("headers", ()),
            fields.get("partition", -1),
            timestamp=fields.get("timestamp"),
        )
