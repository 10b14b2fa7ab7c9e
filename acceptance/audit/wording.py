"""Times and places, as an audit tells them."""

from acceptance.audit.facts import Fact, Letter, Sent
from acceptance.checker.wording import clock
from simulator.core.handbooks import PLURAL, Kind
from simulator.core.ticks import TICKS_PER_SECOND


def when(ticks: int | None) -> str:
    return clock(ticks, dated=True)


def dated(milliseconds: int | None) -> str | None:
    """A broker's time, to the second."""
    return when(milliseconds // 1000 * TICKS_PER_SECOND) if milliseconds else None


def where(kind: Kind, fact: Fact) -> str:
    topic = (
        PLURAL[kind]
        if isinstance(fact, Sent)
        else "dead-letters"
        if isinstance(fact, Letter)
        else f"pin.{PLURAL[kind]}"
    )
    return f"{topic}[{fact.partition}]@{fact.offset}"
