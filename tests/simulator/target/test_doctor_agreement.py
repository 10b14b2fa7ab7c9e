import pytest

from acceptance.setup.doctor.agreement import Agreement
from simulator.core.handbooks import DEFAULT_HANDBOOKS, OUT_TOPIC
from simulator.core.messages import Message
from simulator.core.ticks import ORIGIN_TICKS, TICKS_PER_SECOND, format_ticks
from simulator.talent.encoding import event
from simulator.target.documents import write_json

PERU = {"Id": "peru", "Name": "Peru", "Alpha2": "PE"}


def at(seconds):
    return ORIGIN_TICKS + seconds * TICKS_PER_SECOND


@pytest.mark.parametrize(("seconds", "agrees"), [(1, True), (2, True), (3601, False)])
def test_a_row_may_be_a_message_ahead_of_its_event_but_not_in_another_zone(seconds, agrees):
    agreement = Agreement(1, DEFAULT_HANDBOOKS)
    published = write_json({"Payload": PERU | {"LastEventAt": format_ticks(at(1))}})
    agreement.note(event("country", PERU, f"m{second}", at(second)) for second in (1, 2))
    agreement.note([Message(OUT_TOPIC["country"], b"peru", published)])
    trials = agreement.rows("country", [PERU | {"LastEventAt": format_ticks(at(seconds))}])
    assert (not any(problem for _, problem in trials)) == agrees
