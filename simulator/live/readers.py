"""Who reads Talent's topics, of the downstream groups that a target names."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

from confluent_kafka import Consumer

from simulator.core.handbooks import CONTACTS_TOPIC, OUT_TOPIC
from simulator.core.history import Readers
from simulator.core.waiting import wait_for
from simulator.live.sync import LiveSync
from simulator.live.topics import place_name
from simulator.target import ProbeError
from simulator.target.reference import DOWNSTREAM


def talent_readers(sync: LiveSync) -> Readers | None:
    talent = {*sync.topics.incoming, sync.target.topic(CONTACTS_TOPIC)}

    def held_by(group: str) -> list[str] | None:
        members = sync.topics.members(group)
        places = (place for member in members for place in member if place[0] in talent)
        return sorted(map(place_name, places)) if members else None

    with suppress(ProbeError), _downstream_of_the_reference(sync):
        return {group: held_by(group) for group in sync.target.downstream_groups}
    return None


@contextmanager
def _downstream_of_the_reference(sync: LiveSync) -> Iterator[None]:
    target = sync.target
    if not sync.stack or DOWNSTREAM not in target.settings.topics.downstream_groups:
        yield
        return
    with closing(Consumer(sync.topics.settings | {"group.id": target.fill(DOWNSTREAM)})) as consumer:
        consumer.subscribe([target.topic(name) for name in OUT_TOPIC.values()])
        wait_for(lambda: (consumer.poll(0), consumer.assignment())[1], "a downstream to join", 120)
        yield
