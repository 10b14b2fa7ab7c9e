"""A history of many waiting cities tells only what changed, and is judged as if it listed them all."""

from msgspec.structs import replace

from acceptance.checker import judge
from acceptance.engine.selection import load_history
from scenarios.runner import record
from scenarios.script import Script, Wait
from simulator.core.expectations import ExpectRecord
from simulator.core.history import MOST_LISTED, WaitingCities
from simulator.core.ticks import ORIGIN_TICKS
from simulator.talent import event
from simulator.virtual import VirtualWorlds
from simulator.virtual.rig import VirtualRig


def cities(count):
    """Of two countries, and one city in five comes twice."""
    for number in range(count):
        id = number - (number % 5 == 4) * 2
        payload = {"Id": f"city-{id}", "Name": "City", "CountryId": ("no", "se")[id % 2]}
        yield event("city", payload, f"m{number}", ORIGIN_TICKS + number)


NORWAY = event("country", {"Id": "no", "Name": "Norway", "Alpha2": "NO"}, "m-no", ORIGIN_TICKS)


def history_of(*steps):
    with VirtualWorlds().rig(seed=0) as rig:
        return record(Script("many", steps), rig)


def listed(history):
    rounds, waiting, ids = [], WaitingCities(), set()
    for round in history.rounds:
        ids ^= waiting.changes(round.seen).keys()
        rounds.append(replace(round, seen=replace(round.seen, waiting=sorted(ids), waiting_changes=None)))
    return replace(history, rounds=rounds)


def test_four_times_the_cities_give_four_times_the_history():
    small, large = (len(history_of(*cities(count)).encode()) for count in (200, 800))
    assert large < 4.2 * small


def test_every_history_is_written_in_the_newest_version(tmp_path):
    few, many = (history_of(*cities(count)) for count in (MOST_LISTED, MOST_LISTED + 1))
    assert (few.version, many.version) == (3, 3)
    (file := tmp_path / "history.json").write_bytes(many.encode())
    assert load_history(file) == many


def test_the_changes_add_up_to_the_cities_that_wait():
    expected = [
        ExpectRecord("city", "city-0", "created"),
        ExpectRecord("city", "city-1", "waiting", exists=False),
    ]
    history = history_of(*cities(50), NORWAY, *expected)
    waiting = [set(round.seen.waiting) for round in listed(history).rounds]
    sent = {f"city-{id}": id % 2 for id in range(50) if id % 5 != 4}
    assert waiting[49:] == [set(sent), {id for id, in_sweden in sent.items() if in_sweden}, set()]
    assert judge(history).verdict == "pass"


def test_either_form_shows_a_wait_past_the_budget():
    history = history_of(*cities(40), NORWAY, Wait(25), Wait(1))
    history.setup = replace(history.setup, retry_seconds=(1, 2))
    findings = judge(history).findings
    assert {finding.check for finding in findings} == {"waited-too-long"}
    assert findings == judge(listed(history)).findings


def test_a_rig_that_lists_them_all_as_real_servers_do_gives_the_same_history():
    class Listing(VirtualRig):
        def settle(self, *, drain):
            seen = super().settle(drain=drain)
            waiting = [city.city_id for city in self.world.database.waiting.values()]
            return replace(seen, waiting=waiting, waiting_changes=None)

    steps = (*cities(50), NORWAY)
    with VirtualWorlds(rig_type=Listing).rig(seed=0) as rig:
        history = record(Script("many", steps), rig)
    assert max(len(round.seen.waiting) for round in history.rounds) == MOST_LISTED
    assert listed(history) == listed(history_of(*steps))
