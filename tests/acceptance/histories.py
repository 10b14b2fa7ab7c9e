"""Histories written by hand: each test says what was sent, and what the sync did about it."""

import json
from collections import Counter
from itertools import count

from msgspec import structs

from acceptance.checker import judge
from simulator.core.actions import Action, Fault
from simulator.core.handbooks import DEAD_LETTER_TOPIC, FIELDS, OUT_KIND, OUT_TOPIC, SOURCE_KIND, SOURCE_TOPIC
from simulator.core.history import Acted, Checkpoint, History, Injected, Round, Seen, Setup
from simulator.core.messages import Message
from simulator.core.ticks import ORIGIN_SECONDS, ORIGIN_TICKS, TICKS_PER_SECOND, format_ticks

KAFKA_ALONE = {view: f"set [{view}]" for view in ("replica", "checkpoints", "waiting", "outbox", "metrics")}
CRASH = Injected(Fault("crash"), 0)


def time(seconds):
    return format_ticks(ORIGIN_TICKS + round(seconds * TICKS_PER_SECOND))


def acted(name, kind=None, id=None, result="done", **more):
    return Acted(Action(name, kind, id), 0, result, **more)


def payload_of(output):
    return json.loads(output.value)["Payload"]


def row_of(output):
    kind, payload = OUT_KIND[output.topic], payload_of(output)
    return kind, payload["Id"], {**dict.fromkeys(FIELDS[kind]), "IsArchived": False, **payload}


def checkpoint(message, status="Synced", at=None):
    body = json.loads(message.value)
    found = Checkpoint(status, body["MessageId"], body["CreatedAt"] if at is None else time(at))
    return SOURCE_KIND[message.topic], body["Payload"]["Id"], found


class Tape:
    """The replica follows the outgoing events, and checkpoints are unseen, unless a round says otherwise."""

    def __init__(self, blind=None):
        self.blind = {"checkpoints": "set [checkpoints]"} if blind is None else blind
        self.stack, self.retry_seconds, self.budget_assumed = "virtual", (31, 39), False
        self.rounds, self.now = [], 0.0
        self._offsets, self._numbers = Counter(), count(1)

    def raw(self, topic, key, value, partition=0, headers=()):
        self._offsets[topic, partition] += 1
        return Message(topic, key, value, headers, partition, self._offsets[topic, partition] - 1)

    def event(self, kind, at, payload, mid=None, partition=0, **envelope):
        body = {"MessageId": mid or f"m{next(self._numbers)}", "CreatedAt": time(at), "ContractVersion": 2}
        value = json.dumps({**body, "Payload": payload, **envelope}).encode()
        return self.raw(SOURCE_TOPIC[kind], payload["Id"].encode(), value, partition)

    def country(self, id, name, at, code=None, alpha3=None, **more):
        payload = {"Id": id, "Name": name, "Alpha2": code or id.upper(), "Alpha3": alpha3}
        return self.event("country", at, payload, **more)

    def city(self, id, at, country="no", region=None, name="City", **more):
        region = region and {"Id": region[0], "Name": region[1]}
        return self.event(
            "city", at, {"Id": id, "Name": name, "CountryId": country, "Region": region}, **more
        )

    def publish(self, kind, payload, omit=(), partition=0):
        payload = {name: value for name, value in payload.items() if name not in omit}
        body = {"MessageId": f"out{next(self._numbers)}", "CreatedAt": time(0), "ContractVersion": 1}
        value = json.dumps({**body, "EventType": f"{kind}-upserted", "Payload": payload}).encode()
        return self.raw(OUT_TOPIC[kind], payload["Id"].encode(), value, partition)

    def out(self, message, omit=(), partition=0, **changes):
        """The snapshot that applying the message gives."""
        kind, body = SOURCE_KIND[message.topic], json.loads(message.value)
        given = {**body["Payload"], "RegionId": (body["Payload"].get("Region") or {}).get("Id")}
        payload = {name: given.get(name) for name in ("Id", *FIELDS[kind])}
        payload |= {"IsArchived": False, "LastEventAt": body["CreatedAt"], **changes}
        return self.publish(kind, payload, omit, partition)

    def region(self, city, **changes):
        body = json.loads(city.value)
        payload = {**body["Payload"]["Region"], "CountryId": body["Payload"]["CountryId"]}
        return self.publish(
            "region", payload | {"IsArchived": False, "LastEventAt": body["CreatedAt"], **changes}
        )

    def letter(self, message, code, **changes):
        source = {
            "SourceTopic": message.topic,
            "SourcePartition": message.partition,
            "SourceOffset": message.offset,
        }
        headers = {"ErrorCode": code, "ErrorMessage": "why", **source, "Attempts": 1}
        headers = tuple((name, str(value).encode()) for name, value in headers.items())
        return structs.replace(self.raw(DEAD_LETTER_TOPIC, message.key, message.value, 0, headers), **changes)

    def round(self, *done, out=(), rows=None, seconds=0.01, drained=False, expect=(), more=None, **seen):
        if rows is None:
            events = [m for m in out if m.topic in OUT_KIND and m.value and "replica" not in self.blind]
            rows = list({row_of(message)[:2]: row_of(message) for message in events}.values())
        seen = Seen(list(out), rows, flushed="outbox" not in self.blind, **seen)
        end = self.now + seconds
        self.rounds.append(
            Round(self.now, end, list(done), seen, drained, expectations=list(expect), **more or {})
        )
        self.now = end

    def apply(self, message, *also, **more):
        self.round(message, out=[self.out(message), *also], **more)
        return message

    def judge(self, strict=False):
        setup = Setup("by hand", self.stack, strict, self.retry_seconds, self.blind, ORIGIN_SECONDS)
        setup = structs.replace(setup, budget_assumed=self.budget_assumed)
        end = Round(self.now, self.now, [], Seen(flushed="outbox" not in self.blind), drained=True)
        return judge(History("test", 0, setup, self.rounds + [end] * (not self.rounds[-1].seen.stuck)))

    def found(self, strict=False, severity="fail"):
        findings = self.judge(strict).findings
        return {(finding.check, finding.rule) for finding in findings if finding.severity == severity}

    def passes(self):
        assert self.judge(strict=True).findings == []
        assert self.judge().findings == []

    def fails(self, check, rule):
        """Even where † rulings do not bind, and before anything that follows from it."""
        judgement = self.judge()
        assert judgement.verdict == "fail"
        assert (judgement.findings[0].check, judgement.findings[0].rule) == (check, rule), judgement.findings

    def differs_on_a_ruling(self, check):
        assert self.judge().verdict == "pass", self.judge().findings
        assert check in {name for name, _ in self.found(severity="note")}
        assert check in {name for name, _ in self.found(strict=True)}
