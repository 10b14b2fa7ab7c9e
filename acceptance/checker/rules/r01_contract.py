"""R1: another ContractVersion is processed all the same. What a contract has no slot for was not put to the test."""

from collections.abc import Iterator

from acceptance.checker.findings import Draft, at_losses
from acceptance.checker.inference.facts import Facts
from acceptance.checker.records import Delivery


def check(facts: Facts) -> Iterator[Draft]:
    yield from at_losses(facts, "contract", "dropped-for-contract", "was dropped for its ContractVersion")
    if left_out := facts.setup.left_out:
        sent = {each.event.kind for each in facts.inputs if isinstance(each, Delivery)}
        for why in dict.fromkeys(why for kind in left_out if kind in sent for why in left_out[kind]):
            yield Draft("field-left-out", f"not every field is judged, as {why}", 0)
