"""`synclab explain`: the story, the way out, and the model behind them."""

import json
import shlex
import subprocess
import sys
from itertools import starmap
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from msgspec.structs import replace

from acceptance.engine.running import run_and_judge
from acceptance.incidents.explain import explain
from acceptance.incidents.incident import Incident
from acceptance.incidents.lookup import find_records
from scenarios.dumps.capture import Capture, JournalDecision, JournalEntry, ReplicaRow
from scenarios.dumps.saving import save_capture
from scenarios.script import Drain, Script
from simulator.core.actions import Action
from simulator.core.errors import UserError
from simulator.core.handbooks import COUNTRY_NOT_FOUND, SOURCE_TOPIC
from simulator.core.kcat import kcat_line
from simulator.core.messages import Message
from simulator.core.ticks import ORIGIN_SECONDS
from simulator.talent import DENSE, Traffic
from simulator.virtual import VirtualWorlds
from tests.acceptance.histories import Tape, time
from tests.audit.productions import opened

tape = Tape()


def timed(steps):
    """A number among the steps moves the broker's clock to that second."""
    now = 0
    for step in steps:
        if isinstance(step, int):
            now = step
        else:
            yield (ORIGIN_SECONDS + now) * 1000, step


def story(id, *steps, state=()):
    """From a journal, since that can hold actions too."""
    decided = ((JournalDecision(at, ts, "", ""), step) for at, (ts, step) in enumerate(timed(steps), 1))
    with TemporaryDirectory() as folder:
        save_capture([*state, *starmap(JournalEntry, decided)], file := Path(folder, "j"), overwrite=False)
        with opened([file]) as (dumps, audit):
            keys = find_records(dumps.sources, id)
            _, [found] = explain(dumps.about(keys, audit), audit, keys)
    return found


def outcomes(found):
    return [(entry.outcome, entry.rule) for entry in found.messages]


def followed(remedy, steps):
    """The steps, then the remedy's commands as the steps that they stand for."""
    by_message_id = {json.loads(step.value)["MessageId"]: step for step in steps}
    done = list(steps)
    for command in remedy.commands:
        match [word.partition("=")[2] or word for word in shlex.split(command)[1:]]:
            case ["archive", kind, id]:
                done.append(Action("archive", kind, id))
            case ["dlq", "replay", _, message_id]:
                done.append(by_message_id[message_id])
            case ["replay", "overwrite", kind, id]:
                done.append(Action("overwrite", kind, id))
    return done


def test_a_story_gives_each_outcome_with_the_values_compared():
    first = tape.country("no", "Norway", 10, mid="first")
    steps = first, tape.country("no", "Norge", 20), tape.country("no", "Old", 15), first
    found = story("no", *steps)
    assert outcomes(found) == [
        ("created", "R8"),
        ("updated", "R8"),
        ("skipped-stale", "R4"),
        ("skipped-duplicate", "R2"),
    ]
    assert '"Norway" became "Norge"' in found.messages[1].reasons[0]
    assert (
        "10:00:15 is older than the replica's LastEventAt 2026-03-01 10:00:20" in found.messages[2].reasons[0]
    )
    assert found.record["Name"] == "Norge"
    assert "reconcile" in " ".join(found.way_out[0].commands)
    assert story(" FIRST", *steps) == found


HOLES = {
    "iso-swap": [
        tape.country("a", "A", 1, "XA"),
        tape.country("b", "B", 1, "XB"),
        tape.country("a", "Right", 2, "XB"),
        tape.country("b", "B", 2, "XA"),
    ],
    "iso-held": [tape.country("ghost", "Gone", 1, "XA"), tape.country("a", "Right", 2, "XA")],
    "frozen": [tape.country("a", "Frozen", 10**9, "XA"), tape.country("a", "Right", 2, "XA")],
    "code-free": [
        tape.country("b", "B", 1, "XA"),
        tape.country("a", "Right", 2, "XA"),
        tape.country("b", "B", 2, "XB"),
    ],
}


@pytest.mark.parametrize("hole", HOLES)
def test_the_way_out_repairs_the_reference(hole):
    [remedy] = story("a", *HOLES[hole]).way_out
    assert remedy.problem == hole
    steps = followed(remedy, HOLES[hole])
    assert story("a", *steps).record["Name"] == "Right"
    sent = (replace(step, partition=-1) if isinstance(step, Message) else step for step in steps)
    countries = run_and_judge(VirtualWorlds(), Script(hole, tuple(sent))).judgement.replica["country"]
    assert countries["a"]["Name"] == "Right"
    assert [id for id, country in countries.items() if country["IsArchived"]] == ["ghost"] * (
        hole == "iso-held"
    )


@pytest.mark.parametrize("asked", ["oslo", "east"])
def test_the_way_out_for_a_frozen_region_keeps_the_newest_name_that_any_city_brought(asked):
    steps = [
        tape.country("no", "Norway", 0),
        tape.city("oslo", 1, region=("east", "Old")),
        tape.city("oslo", 10**9, region=("east", "Future")),
        tape.city("moss", 3, region=("east", "Newest")),
    ]
    [remedy] = story(asked, *steps).way_out
    sent = (
        replace(step, partition=-1) if isinstance(step, Message) else step for step in followed(remedy, steps)
    )
    replica = run_and_judge(VirtualWorlds(), Script("repair", tuple(sent))).judgement.replica
    assert (replica["region"]["east"]["Name"], replica["city"]["oslo"]["LastEventAt"]) == ("Newest", time(1))


def test_a_clash_shows_the_other_record_and_its_message():
    entry = story("a", *HOLES["iso-held"]).messages[0]
    assert entry.other == {"type": "country", "id": "ghost"}
    assert f"countries[0]@{HOLES['iso-held'][0].offset}" in entry.reasons[1]


@pytest.mark.parametrize(
    ("second", "last", "problem"), [(30, "created", "none"), (40, "dead-lettered", "country-late")]
)
def test_retries_follow_the_brokers_clock(second, last, problem):
    found = story("oslo", tape.city("oslo", 1), second, tape.country("no", "Norway", 1))
    assert [entry.outcome for entry in found.messages] == ["waiting", last]
    assert found.way_out[0].problem == problem


def test_a_country_that_never_comes():
    found = story("oslo", tape.city("oslo", 1))
    assert (found.messages[-1].code, found.way_out[0].problem) == (COUNTRY_NOT_FOUND, "country-missing")
    with pytest.raises(UserError, match="which city oslo waits for"):
        story("no", tape.city("oslo", 1))


def test_a_region_under_the_wrong_country():
    countries = tape.country("no", "Norway", 1), tape.country("se", "Sweden", 1)
    found = story(
        "r", *countries, tape.city("a", 1, "se", ("r", "Viken")), tape.city("b", 2, "no", ("r", "Viken"))
    )
    assert outcomes(found) == [("created", "R9"), ("conflict", "R7")]
    assert found.way_out[0].commands == ("handbook-sync archive region r",)


def test_the_captured_state_and_the_administrator_count():
    record = {"Id": "no", "Name": "Norway", "Alpha2": "NO", "IsArchived": False, "LastEventAt": time(10)}
    steps = Action("archive", "country", "no"), tape.country("no", "Old", 5), tape.country("no", "New", 20)
    found = story("no", *steps, state=[ReplicaRow("country", 0, record)])
    assert outcomes(found) == [("archived", "R12"), ("skipped-stale", "R4"), ("auto-restored", "R8")]
    assert "the captured state" in found.messages[1].reasons[0]


@pytest.mark.parametrize("seed", range(4))
def test_the_model_and_the_reference_end_alike(seed):
    steps = []
    for step in Traffic(seed, "hostile", size=DENSE, plain_ids=True).take(300):
        steps += [step, Drain()] if len(steps) % 40 == 0 else [step]
    replica = run_and_judge(VirtualWorlds(), Script("alike", tuple(steps))).judgement.replica
    model = Incident(Capture("test", list(timed(steps)), [], [], [])).model
    assert {key: held.state.payload(*key) for key, held in model.records.items()} == {
        (kind, id): row for kind, rows in replica.items() for id, row in rows.items()
    }


def test_the_command(tmp_path):
    hostile = tape.country("a", "\x1b[2J\ud800", 3, "XC")
    busy = [tape.country("a", "Old", 0, "XA") for _ in range(40)]
    tombstone = tape.raw(SOURCE_TOPIC["country"], b"a", None)
    dump = tmp_path / "dump.jsonl"
    dump.write_bytes(b"".join(map(kcat_line, [*HOLES["iso-swap"], *busy, hostile, tombstone])))

    def run(*flags):
        command = [sys.executable, "-m", "synclab", "explain", dump, *flags]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    text = run("--id", "a").stdout
    for part in "conflict (rule R6", "The same befell 39 more messages", "handbook-sync archive country b":
        assert part in text
    assert "\x1b" not in text
    [record] = json.loads(run("--id", "a", "--json").stdout)["records"]
    assert len(record["messages"]) == 44
    unknown = run("--id", "nowhere")
    assert (unknown.returncode, unknown.stdout) == (2, "")
    assert "'nowhere'" in unknown.stderr
