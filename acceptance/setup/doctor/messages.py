"""Tries the topic names and the mapping of fields on the messages that are there."""

from difflib import get_close_matches
from functools import partial

from acceptance.setup.doctor.checks import Checks
from acceptance.setup.doctor.mapping import Mapping, require
from simulator.core.handbooks import OUT_TOPIC, SOURCE_TOPIC, Kind
from simulator.core.messages import Message
from simulator.live.topics import Topics
from simulator.target import Codec

_NEWEST = 30  # of each partition


class Samples:
    def __init__(self, checks: Checks, topics: Topics, codec: Codec) -> None:
        self._checks, self._topics, self._mapping = checks, topics, Mapping(codec)
        self._existing = list(topics.admin.list_topics(timeout=10).topics)

    def check(self) -> None:
        left_out = self._mapping.codec.contract.left_out
        if reasons := dict.fromkeys(why for each in left_out.values() for why in each):
            self._checks.add("messages", "wrong", "; ".join(reasons))
        unsent: set[str] = set()
        for side, topics in (("incoming", SOURCE_TOPIC), ("outgoing", OUT_TOPIC)):
            for kind, topic in topics.items():
                if messages := self._sample(f"topics.{side}.{kind}", self._checks.target.topic(topic)):
                    self._checks.attempt(f"topics.{side}.{kind}", partial(self._tried, side, kind, messages))
                    unsent |= self._mapping.unsent_headers(kind, messages) if side == "incoming" else set()
        if unsent:
            names_of_all = ", ".join(sorted(unsent))
            detail = f"Talent always sends {names_of_all}, and a run will not: a library may need them"
            self._checks.add("messages.incoming.headers", "unset", detail)
        names = self._checks.target.letter_topics
        # Of several, those that have had no dead letter yet say nothing.
        used = [name for name in names if name in self._existing and self._newest(name)] or names[:1]
        if letters := [letter for name in used for letter in self._sample("topics.dead_letters", name)]:
            self._checks.attempt("topics.dead_letters", partial(self._mapping.tried_on, letters))

    def _tried(self, side: str, kind: Kind, messages: list[Message]) -> str:
        detail = self._mapping.tried_on(messages)
        agreement, codec = self._checks.agreement, self._mapping.codec
        agreement.note(map(codec.decode, messages))
        if side == "outgoing":
            require(agreement.events(kind, codec.contract.unjudged(kind)))
        return detail

    def _newest(self, name: str) -> list[Message]:
        ends = self._topics.ends([name])
        start = {place: max(0, end - _NEWEST) for place, end in ends.items()}
        return self._topics.read(start, ends)

    def _sample(self, setting: str, name: str) -> list[Message]:
        if name not in self._existing:
            # A sync may create its dead-letter topic when it first needs it.
            near = get_close_matches(name, self._existing, n=1, cutoff=0.8)
            hint = f"; did you mean {near[0]}?" if near else ""
            excused = setting == "topics.dead_letters" and not near
            self._checks.add(
                setting, "untried" if excused else "wrong", f"the broker has no topic {name}{hint}"
            )
            return []
        messages = self._newest(name)
        if not messages:
            self._checks.add(setting, "untried", f"{name} exists, but has no message to try the mapping on")
        return messages
