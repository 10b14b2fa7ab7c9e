"""A small production, written message by message. Times are minutes."""

import json
from collections import Counter
from pathlib import Path

from simulator.core.handbooks import DEAD_LETTER_TOPIC, FIELDS, OUT_TOPIC, SOURCE_TOPIC
from simulator.core.kcat import kcat_line
from simulator.core.messages import Message
from simulator.core.ticks import ORIGIN_SECONDS, format_ticks


def ms(minute):
    return round((ORIGIN_SECONDS + minute * 60) * 1000)


def at(minute):
    return minute if isinstance(minute, str) else format_ticks(ms(minute) * 10_000)


class Log:
    def __init__(self, first_offset=0, markers=False):
        self.messages, self.rows = [], {}
        self._first, self._markers, self._offsets = first_offset, markers, Counter()

    def add(self, topic, id, value, time, headers=(), partition=0):
        offset = self._offsets[topic, partition]
        self._offsets[topic, partition] += 1 + (self._markers and topic.startswith("pin."))
        value = json.dumps(value).encode() if isinstance(value, dict) else value
        self.messages.append(
            Message(topic, str(id).encode(), value, headers, partition, self._first + offset, time)
        )
        return self.messages[-1]

    def send(self, kind, id, minute, name=None, *, created=None, mark=None, partition=0, **fields):
        body = {
            "MessageId": mark or f"m{len(self.messages)}",
            "CreatedAt": at(minute if created is None else created),
        }
        body |= {"ContractVersion": 2, "Payload": {"Id": id, "Name": name or str(id), **fields}}
        return self.add(SOURCE_TOPIC[kind], id, body, ms(minute), partition=partition)

    def publish(self, kind, id, minute, name=None, *, created=None, partition=0, **fields):
        record = self.store(kind, id, minute if created is None else created, name, **fields)
        body = {"MessageId": f"e{len(self.messages)}", "Payload": record}
        return self.add(OUT_TOPIC[kind], id, body, ms(minute) + 200, partition=partition)

    def store(self, kind, id, created, name=None, **fields):
        record = {"Id": id, **dict.fromkeys(FIELDS[kind]), "Name": name or str(id), "IsArchived": False}
        self.rows[kind, id] = record | fields | {"LastEventAt": at(created)}
        return self.rows[kind, id]

    def apply(self, kind, id, minute, name=None, *, mark=None, **fields):
        self.send(kind, id, minute, name, mark=mark, **fields)
        return self.publish(kind, id, minute, name, **fields)

    def reject(self, message, code, *, value=True, spelled=str, words="no"):
        reason = {
            "ErrorCode": spelled(code),
            "ErrorMessage": spelled(words),
            "SourceTopic": spelled(message.topic),
        }
        reason |= {"SourcePartition": message.partition, "SourceOffset": message.offset, "Attempts": 6}
        headers = tuple((name, str(text).encode()) for name, text in reason.items())
        value = message.value if value else None
        return self.add(DEAD_LETTER_TOPIC, message.key.decode(), value, message.timestamp + 40_000, headers)

    def later(self, minute=600):
        """Something unrelated, which shows that time has passed."""
        self.apply("language", f"l{minute}", minute, Alpha3=f"q{chr(97 + minute % 26)}a")
        return self

    def save(self, name="dump.jsonl"):
        Path(name).write_bytes(b"".join(map(kcat_line, self.messages)))
        return name
