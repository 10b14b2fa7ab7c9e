from acceptance.search.shrink import shrink, size_of
from acceptance.search.slices import Piece, slices
from scenarios.script import Burst, Script, Wait
from simulator.core.actions import Action, Fault
from simulator.core.handbooks import SOURCE_TOPIC
from simulator.core.messages import Message
from simulator.talent import event


def country(id, code):
    return event("country", {"Id": id, "Name": id, "Alpha2": code}, f"{id}-{code}", 1)


def city(id, country, region):
    return event("city", {"Id": id, "CountryId": country, "Region": {"Id": region}}, id, 1)


A, B, C, D = (country(id, id * 2) for id in "abcd")


def test_steps_bursts_and_instances_that_do_not_matter_go():
    def shows(script):
        parts = [part for step in script.steps for part in getattr(step, "steps", [step])]
        return B in parts and D in parts

    script = Script("x", (A, Burst((B, Fault("crash", 2, "polled"), C, D)), Wait(5)), instances=3)
    assert shrink(script, shows) == Script("x", (B, D))


def test_hypothesis_finds_what_deleting_cannot():
    """No step can be deleted from the long script, but a crash at another point needs only one message."""
    long = Script("x", (A, B, Fault("crash", after="polled")))
    short = (Burst((B, Fault("crash", after="published"))),)

    def shows(script):
        return script.steps in (long.steps, short)

    assert shrink(long, shows).steps == short


def test_with_no_time_left_the_script_comes_back_whole():
    script = Script("x", (A, B, C))
    assert shrink(script, lambda _: True, seconds=-1) == script


def test_slices_widen_through_regions_countries_and_codes_but_not_down_to_cities():
    mine, neighbour, stranger = city("mine", "a", "r"), city("neighbour", "b", "r"), city("other", "a", "s")
    rival, archive = country("rival", " AA "), Action("archive", "region", "r")
    junk = Message(SOURCE_TOPIC["city"], b"mine", b"[" * 100_000)
    steps = [A, B, C, Wait(1), stranger, Wait(2), neighbour, rival, archive, mine, junk]
    found = [[piece.step for piece in cut] for cut in slices([*map(Piece, steps)], ("city", "mine"))]
    assert found[::2] == [
        [mine, junk],
        [A, neighbour, archive, mine, junk],
        [A, B, neighbour, rival, archive, mine, junk],
    ]
    assert found[1] == [Wait(3), mine, junk]


def test_unrelated_messages_are_never_run_again():
    noise = [city(f"city-{number}", "a", f"region-{number}") for number in range(5000)]
    rival, tried = country("rival", "AA"), []

    def shows(script):
        tried.append(size_of(script))
        return A in script.steps and rival in script.steps

    shrunk = shrink(Script("x", (A, *noise, rival, *noise)), shows, record=("country", "rival"))
    assert shrunk.steps == (A, rival)
    assert max(tried) == 2
