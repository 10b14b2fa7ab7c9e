"""R1: another ContractVersion is processed all the same."""

from collections.abc import Iterator

from acceptance.checker.findings import Draft, at_losses
from acceptance.checker.inference.facts import Facts


def check(facts: Facts) -> Iterator[Draft]:
    yield from at_losses(facts, "contract", "dropped-for-contract", "was dropped for its ContractVersion")
