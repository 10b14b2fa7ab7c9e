"""All that the messages tell of a contract."""

from dataclasses import dataclass, field

from acceptance.setup.drafting.clues import OtherTopics
from acceptance.setup.drafting.columns import KEY, Sample
from acceptance.setup.drafting.completing import Casing, casing_of, complete, drawn_after, reworded, shorten
from acceptance.setup.drafting.forms import is_uuid
from acceptance.setup.drafting.letters import Letters, sketch_letters
from acceptance.setup.drafting.own_slots import DraftedSlot, draft_slots
from acceptance.setup.drafting.sketch import Sketch, TemplateLine, sketch, slot_line
from acceptance.setup.drafting.sources import MessageSource
from acceptance.setup.drafting.topics import ROLES, Feed, kind_in
from simulator.core.envelope import read_json, ticks_of
from simulator.core.handbooks import DEAD_LETTER_TOPIC, KINDS, SOURCE_TOPIC, Kind
from simulator.target.contract.contract import Side

SIDES: dict[Side, tuple[Kind, ...]] = {"incoming": tuple(SOURCE_TOPIC), "outgoing": KINDS}
_SPELLINGS_OF_IDS = {"integer": (":number>", ":int32>", ":int64>"), "uuid": ("id-bytes>",)}


@dataclass
class DirectionFindings:
    """One direction."""

    topics: dict[Kind, TemplateLine] = field(default_factory=dict)
    sketches: dict[Kind, Sketch] = field(default_factory=dict)  # of all handbooks, or of none
    casing: Casing = "PascalCase"
    encoding: str = "json"


@dataclass
class ContractFindings:
    halves: dict[Side, DirectionFindings]
    ids: dict[str, TemplateLine]  # the styles of `ids` and `message_ids`
    letters: Letters | None
    letter_topics: TemplateLine | dict[Kind, TemplateLine] | None
    missing: list[str]  # needed, and not found
    slots: list[DraftedSlot]


def find(source: MessageSource) -> ContractFindings:
    rejected = [feed for feed in source.feeds if feed.role == "dead_letters"]
    samples = [one for feed in rejected for one in feed.samples]
    letters = sketch_letters(samples) if samples else None
    feeds = source.feeds + (_sources_of(letters, source) if letters else [])
    seen, halves, missing = OtherTopics(), {}, list[str]()
    for side in SIDES:
        halves[side] = _half(side, feeds, seen, missing)
    incoming = halves["incoming"]
    slots = draft_slots(incoming.sketches, halves["outgoing"].sketches)
    return ContractFindings(
        halves, _id_styles(incoming), letters, _letter_topics(rejected, incoming), missing, slots
    )


def _sources_of(letters: Letters, source: MessageSource) -> list[Feed]:
    """Where a topic of Talent's is not there, the messages that dead letters keep stand for it."""
    feeds: dict[str, Feed] = {}
    taken = {feed.role for feed in source.feeds}
    for message in letters.originals:
        kind = kind_in(message.topic)
        if kind in SOURCE_TOPIC and ("incoming", kind) not in taken:
            new = Feed(message.topic, message.topic, [], ("incoming", kind), "a dead letter names it")
            feeds.setdefault(kind, new).samples.append(Sample(message, read_json(message.value)))
    if feeds:
        source.notes.append(
            f"only dead letters show Talent's messages of a {' or '.join(feeds)}: they may be broken"
        )
    return list(feeds.values())


def _half(side: Side, feeds: list[Feed], seen: OtherTopics, missing: list[str]) -> DirectionFindings:
    half = DirectionFindings()
    for kind in SIDES[side]:
        own = [feed for feed in feeds if feed.role == (side, kind)]
        for feed in own:
            if feed.topic:
                half.topics[kind] = TemplateLine(feed.topic, feed.guess)
        if samples := [one for feed in own for one in feed.readable]:
            found = half.sketches[kind] = sketch(samples, side, kind, seen)
            half.encoding = own[0].encoding
            missing += [f"{name} in the {side} {kind}" for name in found.missing]
            _remember(found, seen)
    if shown := dict(half.sketches):
        half.casing = casing_of(shown.values())
        for kind in SIDES[side]:
            if kind in shown:
                shown[kind].lines = {KEY: slot_line("Id")} | shown[kind].lines
                complete(shown[kind], half.casing)
        model = shown.get("city") if side == "outgoing" else None
        model = model or next(iter(shown.values()))
        half.sketches = {
            kind: shown.get(kind) or drawn_after(model, kind, half.casing) for kind in SIDES[side]
        }
        for one in half.sketches.values():
            shorten(one, half.casing)
    _name_other_topics(half, side)
    return half


def _remember(found: Sketch, seen: OtherTopics) -> None:
    seen.ids.setdefault(found.kind, set()).update(filter(None, found.values.get("Id", ())))
    seen.ids.setdefault("region", set()).update(filter(None, found.values.get("Region.Id", ())))
    if found.side == "incoming":
        seen.times.update(filter(None, map(ticks_of, found.values.get("CreatedAt", ()))))


def _name_other_topics(half: DirectionFindings, side: Side) -> None:
    named = dict(half.topics)
    for kind in SIDES[side]:
        for other, line in named.items() if kind not in named else ():
            if (name := reworded(line.value, other, kind)) != line.value:
                half.topics[kind] = TemplateLine(
                    name, "" if name in ROLES else f"not seen, so named after the {other}'s"
                )
    half.topics = {kind: half.topics[kind] for kind in SIDES[side] if kind in half.topics}


def _id_styles(incoming: DirectionFindings) -> dict[str, TemplateLine]:
    styles = {}
    for key, names in (("ids", ("Id", "CountryId", "Region.Id")), ("message_ids", ("MessageId",))):
        sketches = incoming.sketches.values()
        ids = [id for one in sketches for name in names for id in one.values.get(name, ()) if id]
        slots = [line.value for one in sketches for line in one.lines.values() if line.slot in names]
        said = [
            style for style, ends in _SPELLINGS_OF_IDS.items() if any(one.endswith(ends) for one in slots)
        ]
        shapes = {"integer": sum(id.isdigit() for id in ids), "uuid": sum(map(is_uuid, ids))}
        usual = next((style for style, count in shapes.items() if count >= 0.8 * len(ids)), "text")
        if ids:
            styles[key] = TemplateLine(said[0]) if said else TemplateLine(usual, "by those that were seen")
    return styles


def _letter_topics(
    feeds: list[Feed], incoming: DirectionFindings
) -> TemplateLine | dict[Kind, TemplateLine] | None:
    named = sorted((feed for feed in feeds if feed.topic), key=lambda feed: -len(feed.samples))
    for feed in named:
        for line in incoming.topics.values():
            if line.value in feed.topic:
                return TemplateLine(
                    feed.topic.replace(line.value, "{topic}"), "one for each of Talent's topics"
                )
    by_kind = {kind: feed for feed in named if (kind := kind_in(feed.topic)) in SOURCE_TOPIC}
    if by_kind:
        kind, model = next(iter(by_kind.items()))
        return {
            each: TemplateLine(by_kind[each].topic, by_kind[each].guess)
            if each in by_kind
            else TemplateLine(reworded(model.topic, kind, each), f"not seen, so named after the {kind}'s")
            for each in SOURCE_TOPIC
        }
    if not named:
        return None
    others = ", ".join(feed.topic for feed in named[1:])
    guess = f"it could also be {others}" if others else named[0].guess
    return TemplateLine(named[0].topic, "" if named[0].topic == DEAD_LETTER_TOPIC else guess)
