"""An invalid message whose key is not its id: a sync may take it to be about either record."""

from acceptance.checker.inference.facts import Facts
from acceptance.checker.records import Delivery
from simulator.core.handbooks import Kind


def miskeyed(facts: Facts) -> dict[tuple[Kind, str], list[Delivery]]:
    """By the record that the key names."""
    found: dict[tuple[Kind, str], list[Delivery]] = {}
    for delivery in (each for each in facts.deliveries if each.event.problem):
        if (key := (delivery.message.key or b"").decode(errors="replace")) != delivery.event.id:
            found.setdefault((delivery.event.kind, key), []).append(delivery)
    return found
