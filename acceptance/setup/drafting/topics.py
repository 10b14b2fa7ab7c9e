"""Which topic is which: by its name, and where that does not tell, by what it holds."""

import re
from dataclasses import dataclass, field
from typing import Literal

from acceptance.setup.drafting.clues import HANDBOOK_WORDS, OtherTopics
from acceptance.setup.drafting.columns import Sample, words_of
from acceptance.setup.drafting.letters import sketch_letters, stock_layout, tell_a_failure
from acceptance.setup.drafting.sketch import payload_fields, sketch
from scenarios.dumps.topics import recognise
from simulator.core.handbooks import DEAD_LETTER_TOPIC, KINDS, OUT_TOPIC, SOURCE_TOPIC, Kind
from simulator.target.contract.contract import Side

Role = tuple[Side, Kind] | Literal["dead_letters"]
ROLES: dict[str, Role] = {
    **{topic: ("incoming", kind) for kind, topic in SOURCE_TOPIC.items()},
    **{topic: ("outgoing", kind) for kind, topic in OUT_TOPIC.items()},
    DEAD_LETTER_TOPIC: "dead_letters",
}

_DEAD = "dlq|dlt|dead|deadletters?|errors?|rejects?|rejected|failed|failures|poison"
_PASSING = "retry|retries|changelog|repartition|contacts?"
_OUTWARD, _INWARD = "pin|snapshots?|replica|out|outgoing|published", "talent|in|incoming|source|upstream|cdc"
_DISTINCTIVE = 2.5  # points of a field that sets a handbook apart
_FEW = 30  # messages are enough to tell what a topic is


@dataclass(eq=False)
class Feed:
    """A topic's messages, or those of a dump that does not name its topic."""

    topic: str
    label: str  # the topic, else the file
    samples: list[Sample] = field(default_factory=list)
    role: Role | None = None
    guess: str = ""
    encoding: str = "json"

    @property
    def readable(self) -> list[Sample]:
        return [one for one in self.samples if isinstance(one.body, dict | list) or str(one.body)[:1] == "{"]


def _says(name: str, words: str) -> bool:
    return bool(re.search(rf"\b(?:{words})\b", words_of(name)))


def kind_in(name: str) -> Kind | None:
    """The last one, as in `geo.country.cities`. A region's words are common ones, so they count least."""
    words = words_of(name)
    said = [
        (kind != "region", found.end(), kind)
        for kind, pattern in HANDBOOK_WORDS.items()
        for found in re.finditer(rf"\b(?:{pattern})\b", words)
    ]
    return max(said)[2] if said else None


def may_be_ours(name: str) -> bool:
    """Of a broker's topics, only these are read."""
    return not (name.startswith("_") or _says(name, _PASSING)) and bool(kind_in(name) or _says(name, _DEAD))


def assign_roles(feeds: list[Feed], notes: list[str]) -> None:
    for feed in feeds:
        feed.role = feed.role or ROLES.get(recognise(feed.topic, {}) or "")
    unknown = [feed for feed in feeds if not feed.role and not _says(feed.label, _PASSING)]
    for feed in unknown:
        if _says(feed.label, _DEAD) or stock_layout([one.message for one in feed.samples]):
            feed.role, feed.guess = "dead_letters", "by its name or headers"
        elif not kind_in(feed.label) and tell_a_failure(feed.samples[:_FEW]):
            feed.role, feed.guess = "dead_letters", "its messages tell of failures"
    unknown = [feed for feed in unknown if not feed.role]
    named = {feed: kind_in(feed.label) for feed in unknown}
    for kinds, why in (
        (named, "by its name"),
        ({f: _kind_held(f) for f in unknown if not named[f]}, "by its fields"),
    ):
        for kind in KINDS:
            _take_sides([feed for feed, its in kinds.items() if its == kind], kind, feeds, why)
    _drop_rivals(feeds, notes)
    _drop_foreign_letters(feeds)
    if left := [feed.label for feed in feeds if not feed.role]:
        shown = ", ".join(left[:10]) + ", ..." * (len(left) > 10)
        notes.append(f"left out {shown}; if one is the sync's, say so, as in --topic incoming.city={left[0]}")


def _kind_held(feed: Feed) -> Kind | None:
    def points(kind: Kind) -> float:
        side: Side = "outgoing" if kind == "region" else "incoming"
        found = sketch(feed.readable[:_FEW], side, kind, OtherTopics())
        own = [found.points.get(name, 0) for name in payload_fields("incoming", kind)[2:]]
        fits = not set(found.missing) - {"MessageId", "CreatedAt"} and max(own) >= _DISTINCTIVE
        # Languages and countries have codes of the same shapes, but a language's are in lower case.
        codes = [str(code) for name in ("Alpha2", "Alpha3") for code in found.values.get(name, ()) if code]
        cased = any(code.islower() == (kind == "language") for code in codes)
        return fits * (sum(own) + cased + 0.1 * (kind == "region" and _says(feed.topic, _OUTWARD)))

    rated = {kind: points(kind) for kind in KINDS} if feed.readable else {}
    return max(rated, key=rated.__getitem__) if any(rated.values()) else None


def _outwardness(feed: Feed, kind: Kind) -> float:
    """Only the sync's own events tell whether a record is archived, and when its last event was."""
    points = sketch(feed.readable[:_FEW], "outgoing", kind, OtherTopics()).points if feed.readable else {}
    by_name = 3 * (_says(feed.topic, _OUTWARD) - _says(feed.topic, _INWARD))
    return (
        by_name
        + points.get("IsArchived", 0) / 2
        + (points.get("LastEventAt", 0) >= 7)
        + ("CreatedAt" in points) / 2
    )


def _take_sides(candidates: list[Feed], kind: Kind, feeds: list[Feed], why: str) -> None:
    rated = {feed: _outwardness(feed, kind) for feed in candidates}
    least = min(rated.values(), default=0)
    has_incoming = kind == "region" or any(feed.role == ("incoming", kind) for feed in feeds)
    for feed, points in rated.items():
        is_outgoing = points >= 3 or (points >= 1.5 and (has_incoming or points > least + 1))
        role: Role = ("outgoing" if is_outgoing else "incoming", kind)
        if role in ROLES.values() and not any(other.role == role for other in feeds if other not in rated):
            feed.role, feed.guess = role, why


def _drop_rivals(feeds: list[Feed], notes: list[str]) -> None:
    """Several dumps may be of one topic, but two topics cannot have one role."""
    for role in dict.fromkeys(feed.role for feed in feeds if isinstance(feed.role, tuple)):
        named = [feed for feed in feeds if feed.role == role and feed.topic]
        if len(named) > 1:
            best = max(named, key=lambda feed: (not feed.guess, len(feed.samples)))
            rivals = [feed for feed in named if feed is not best]
            best.guess = f"it could also be {', '.join(feed.topic for feed in rivals)}"
            for feed in rivals:
                feed.role = None
            notes.append(f"several topics look like {'.'.join(role)}: --topic-prefix chooses an environment")


def _drop_foreign_letters(feeds: list[Feed]) -> None:
    """A broker has the dead letters of other services too."""
    incoming = {feed.topic for feed in feeds if feed.role and feed.role[0] == "incoming"}
    letters = [feed for feed in feeds if feed.role == "dead_letters"]
    for feed in (one for one in letters if one.guess):
        sources = {one.topic for one in sketch_letters(feed.samples[:_FEW]).originals} - {""}
        if sources:
            is_ours = bool(sources & incoming) or (not any(incoming) and any(map(kind_in, sources)))
            is_ours |= any(feed.topic.startswith(topic) for topic in incoming if topic)
        else:
            is_ours = len(letters) == 1 or bool(kind_in(feed.label)) or _says(feed.label, "handbooks?|talent")
        feed.role = feed.role if is_ours else None
