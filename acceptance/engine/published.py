"""What a sync published for a run's own traffic."""

from collections.abc import Iterable, Iterator

from simulator.core.envelope import read_payload
from simulator.core.history import Round
from simulator.core.messages import Message


def published_in(rounds: Iterable[Round]) -> Iterator[Message]:
    for round_ in rounds:
        yield from _without_fences(round_) if round_.fence else round_.seen.published


def _without_fences(round_: Round) -> list[Message]:
    """A fence's round also holds the run's own late outputs. Fences are known by the name they give."""
    names = {_name(sent) for sent in round_.done if isinstance(sent, Message)} - {None}
    return [message for message in round_.seen.published if _name(message) not in names]


def _name(message: Message) -> str | None:
    return name if isinstance(name := read_payload(message.value).get("Name"), str) else None
