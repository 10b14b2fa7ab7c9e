"""A difference between production and the rules, and what it led to."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field

from acceptance.checker.inference.codes import codes_of
from acceptance.checker.model import Decision
from acceptance.incidents.allowances import claims_of, held_by
from acceptance.incidents.outputs import Key, ProductionEvent
from simulator.core.findings import Difference
from simulator.core.handbooks import COUNTRY_NOT_FOUND, GEO_MISMATCH, ISO_CONFLICT
from simulator.core.messages import Message

# Each kind: how a report heads it, and what production did, about {record}.
KINDS = {
    "stale-applied": ("Applied a stale message", "applied a stale message about {record}"),
    "duplicate-applied": ("Applied a duplicate", "applied a duplicate message about {record}"),
    "invalid-applied": ("Applied an invalid message", "applied an invalid message about {record}"),
    "orphan-applied": ("Applied a city without its country", "applied {record} without its country"),
    "conflict-applied": ("Applied a message in conflict", "applied a conflicting message about {record}"),
    "other-values": ("Published other values", "published other values for {record}"),
    "other-time": (
        "Published another LastEventAt",
        "published a LastEventAt for {record} that no message has",
    ),
    "out-of-order": ("Published out of order", "published an older state of {record} after a newer"),
    "region-left": ("Left a region with other values", "left {record} with other values"),
    "wrongly-rejected": ("Dead-lettered a good message", "dead-lettered a message about {record} as {code}"),
    "other-code": ("Dead-lettered for another cause", "dead-lettered a message about {record} as {code}"),
    "no-event": ("Published no event", "published no event for {record}"),
    "no-dead-letter": ("Published no dead letter", "published no dead letter for {record}"),
    "not-a-snapshot": (
        "Published something unreadable",
        "published something that is not a record's snapshot",
    ),
}


@dataclass(eq=False)
class Divergence:
    kind: str
    decision: Decision | None  # what the rules made of the input
    output: Message | None  # what production published instead
    rule: str
    allowed: str = ""  # why a correct sync may do this
    fields: tuple[Difference, ...] = ()
    on_its_own: bool = False  # no earlier difference could explain it
    root: "Divergence | None" = None  # the earlier one that does
    led_to: list["Divergence"] = field(default_factory=list)
    mended_by: ProductionEvent | None = None  # the record's next event that the rules agree with

    @property
    def record(self) -> Key | None:
        return (self.decision.kind, self.decision.id) if self.decision and self.decision.id else None

    @property
    def code(self) -> str | None:
        return self.output.header("ErrorCode") if self.output else None

    @property
    def is_bug(self) -> bool:
        return not (self.allowed or self.root)


@dataclass
class Comparison:
    compared: int = 0
    events_compared: int = 0  # of those, the ones that are not dead letters
    outside: int = 0  # outputs of inputs that the capture does not hold
    pending: int = 0  # outputs that production may have published after the capture ended
    differences: list[Divergence] = field(default_factory=list)  # in the order of their inputs

    @property
    def bugs(self) -> list[Divergence]:
        return [difference for difference in self.differences if difference.is_bug]


def link(
    decisions: list[Decision], found: dict[int, Divergence], agreed: dict[int, ProductionEvent]
) -> list[Divergence]:
    """Once the two states part, later differences about the same record, code or region follow from that.

    `found` and `agreed` go by the identity of a decision.
    """
    parted: dict[Hashable, Divergence] = {}
    owned: defaultdict[Hashable, set[tuple[object, ...]]] = defaultdict(set)
    unmended: defaultdict[Hashable, list[Divergence]] = defaultdict(list)
    ordered = []
    for decision in (each for whole in decisions for each in (whole, whole.region) if each):
        record = decision.kind, decision.id
        if difference := found.get(id(decision)):
            ordered.append(difference)
            earlier = next((parted[it] for it in _rests_on(difference, decision) if it in parted), None)
            if earlier and not difference.on_its_own:
                difference.root = earlier
                earlier.led_to.append(difference)
            for token in _disturbs(difference, decision):
                parted[token] = difference.root or difference
                owned[("name", token[1]) if token[0] == "name" else record].add(token)
            unmended[record].append(difference)
        elif event := agreed.get(id(decision)):
            for token in owned.pop(("name", decision.id) if decision.kind == "region" else record, ()):
                if token[0] != "region":  # a region's country is for ever
                    parted.pop(token, None)
            for difference in unmended.pop(record, ()):
                difference.mended_by = event
    return ordered


def _rests_on(difference: Divergence, decision: Decision) -> list[Hashable]:
    if decision.kind == "region":
        return [("name", decision.id)]
    tokens: list[Hashable] = [(decision.kind, decision.id), ("mark", decision.kind, _message_id(decision))]
    codes = {decision.code, difference.code}
    if codes & {ISO_CONFLICT, GEO_MISMATCH}:
        tokens += sorted(claims_of(decision), key=str)
    if COUNTRY_NOT_FOUND in codes and decision.kind == "city" and decision.event and decision.event.values:
        tokens.append(("country", decision.event.values[1]))
    return tokens


def _disturbs(difference: Divergence, decision: Decision) -> list[tuple[object, ...]]:
    event = decision.event
    if difference.kind in ("no-dead-letter", "other-code", "out-of-order"):
        return []
    if decision.kind == "region":
        return [("name", decision.id)]
    tokens = [(decision.kind, decision.id), ("mark", decision.kind, _message_id(decision))]
    tokens += [token for token in held_by(decision.before) if isinstance(token, tuple)]
    if event and event.values:
        tokens += codes_of(event.kind, event.values)
    if event and event.region:
        # Only a message that would make the region, or move it, can change where it is.
        settled = decision.region and decision.region.before
        tokens += [("name", event.region.id), *([] if settled else [("region", event.region.id)])]
    return tokens


def _message_id(decision: Decision) -> object:
    return decision.event.message_id if decision.event and decision.event.message_id else id(decision)
