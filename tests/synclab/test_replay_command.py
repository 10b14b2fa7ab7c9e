"""Inputs of kinds that have broken other syncs, and what `replay` says of production."""

import json
from itertools import count

import pytest
from msgspec.structs import replace
from typer.testing import CliRunner

from acceptance.engine.running import Subject, open_worlds, run_and_judge
from scenarios.dumps import capture_script, read_captures
from scenarios.dumps.capture import ReplicaRow
from scenarios.dumps.saving import save_capture
from scenarios.loading import parse_scenario
from scenarios.script import Script
from scenarios.writing import dump_scenario
from simulator.core.actions import Action, Fault
from simulator.core.handbooks import (
    COUNTRY_NOT_FOUND,
    DEAD_LETTER_TOPIC,
    INVALID_EVENT,
    ISO_CONFLICT,
    OUT_TOPIC,
    SOURCE_TOPIC,
)
from simulator.core.kcat import kcat_line
from simulator.core.messages import Message
from simulator.talent import DENSE, Traffic
from synclab.cli import build_app

T = 1_772_362_800_000
numbers = count(1)


def event(id, name, at="01", kind="country", message_id=None, **fields):
    envelope = {
        "MessageId": f"m{next(numbers)}" if message_id is None else message_id,
        "CreatedAt": f"2026-03-01T10:00:{at}Z",
        "ContractVersion": 2,
        "Payload": {"Id": id, "Name": name, **fields},
    }
    return Message(SOURCE_TOPIC[kind], id.encode(), json.dumps(envelope).encode())


def logged(messages, gap=1):
    return [replace(m, partition=0, offset=n, timestamp=T + n * gap) for n, m in enumerate(messages)]


# The messages; then each record's fields that matter, the dead letters, and how many events are published.
CASES = {
    "nul": (
        [event("fj", "Fi\0ji", Alpha2="FJ"), event("to", "Tonga", Alpha2="TO")],
        {"to": {"Name": "Tonga"}},
        [("fj", INVALID_EVENT)],
        1,
    ),
    "one key thrice": (
        [event("sz", name, at, Alpha2="SZ") for name, at in (("Old", "01"), ("New", "03"), ("Late", "02"))],
        {"sz": {"Name": "New"}},
        [],
        2,
    ),
    "empty message id": (
        [event("ke", "Kenya", message_id="", Alpha2="KE"), event("ml", "Mali", message_id="", Alpha2="ML")],
        {},
        [("ke", INVALID_EVENT), ("ml", INVALID_EVENT)],
        0,
    ),
    "within a microsecond": (
        [
            event("mm", name, f"00.123456{tick}", Alpha2="MM")
            for name, tick in (("Burma", 2), ("Myanmar", 7), ("Tie", 7))
        ],
        {"mm": {"Name": "Myanmar", "LastEventAt": "2026-03-01T10:00:00.1234567Z"}},
        [],
        2,
    ),
    "tombstone": (
        [
            event("ge", "საქართველო", Alpha2="GE"),
            Message(SOURCE_TOPIC["country"], b"ge", None),
            event("am", "Հայաստան", Alpha2="AM"),
        ],
        {"ge": {"Name": "საქართველო", "IsArchived": False}, "am": {"Alpha2": "AM"}},
        [("ge", INVALID_EVENT)],
        2,
    ),
    "codes like values": (
        [
            event("n1", "Namibia", Alpha2="na"),
            event("n2", "Norway", Alpha2="NO", Numeric="010"),
            event("n3", "Southern Min", kind="language", Alpha3="NaN"),
        ],
        {"n1": {"Alpha2": "NA"}, "n2": {"Alpha2": "NO", "Numeric": "010"}, "n3": {"Alpha3": "nan"}},
        [],
        3,
    ),
    "iso swap": (
        [
            event("p", "P", Alpha2="QP"),
            event("q", "Q", Alpha2="QQ"),
            event("p", "P again", "02", Alpha2="QQ"),
            event("q", "Q again", "02", Alpha2="QP"),
        ],
        {"p": {"Name": "P"}, "q": {"Name": "Q"}},
        [("p", ISO_CONFLICT), ("q", ISO_CONFLICT)],
        2,
    ),
}


@pytest.fixture
def dump(tmp_path):
    def dump(messages):
        file = tmp_path / f"dump{next(numbers)}.jsonl"
        file.write_bytes(b"".join(map(kcat_line, messages)))
        return file

    return dump


@pytest.fixture
def replay(tmp_path):
    def replay(*words, code=0, as_json=True):
        arguments = ["replay", *map(str, words), "--out", str(tmp_path / "run"), *["--json"] * as_json]
        result = CliRunner().invoke(build_app(arguments), arguments, catch_exceptions=False)
        assert result.exit_code == code, result.output
        return json.loads(result.stdout) if as_json else result.stdout

    return replay


@pytest.fixture
def worlds():
    with open_worlds(Subject("virtual")) as opened:
        yield opened


def records(result):
    return {row["Id"]: row for rows in result["replica"].values() for row in rows}


def assert_result(result, rows, dead_letters, published):
    found = records(result)
    assert result["verdict"] == "pass"
    assert found.keys() == rows.keys()
    assert {id: {name: found[id][name] for name in rows[id]} for id in rows} == rows
    assert sorted((letter["key"], letter["code"]) for letter in result["dead_letters"]) == sorted(
        dead_letters
    )
    assert len(result["published"]) == published


@pytest.mark.parametrize("burst", [[], ["--burst"]], ids=["singly", "burst"])
@pytest.mark.parametrize("case", CASES)
def test_each_kind_of_input_gives_its_result(replay, dump, case, burst):
    messages, *expected = CASES[case]
    assert_result(replay(dump(logged(messages)), *burst), *expected)


@pytest.mark.servers
def test_every_kind_gives_its_result_on_real_servers(replay, dump):
    messages, rows, dead_letters, published = zip(*CASES.values(), strict=True)
    result = replay(dump(logged([m for case in messages for m in case])), "--stack", "local")
    every_row = {id: row for case in rows for id, row in case.items()}
    assert_result(result, every_row, [letter for case in dead_letters for letter in case], sum(published))
    assert result["stack"] == "local"


def test_a_tie_within_a_microsecond_is_stale_after_a_restart_too(worlds):
    first, second, tie = CASES["within a microsecond"][0]
    run = run_and_judge(worlds, Script("restart", (first, second, Fault("restart"), tie)))
    assert [judged.outcome for judged in run.judgement.judged_inputs] == [
        "created",
        "updated",
        "skipped-stale",
    ]
    assert run.judgement.verdict == "pass"


def test_codes_that_look_like_values_survive_a_scenario_file(worlds, dump):
    script = capture_script(read_captures([dump(logged(CASES["codes like values"][0]))]))
    again = run_and_judge(worlds, parse_scenario(dump_scenario(script), "codes.yaml"))
    assert again.judgement.replica == run_and_judge(worlds, script).judgement.replica
    assert again.judgement.replica["country"]["n2"]["Numeric"] == "010"


@pytest.mark.parametrize("virtual", [True, False])
@pytest.mark.parametrize(("gap", "code"), [(5_000, None), (600_000, COUNTRY_NOT_FOUND)])
def test_a_city_waits_for_its_country_only_as_long_as_it_did_in_production(worlds, dump, virtual, gap, code):
    messages = [event("suva", "Suva", kind="city", CountryId="fj"), event("fj", "Fiji", Alpha2="FJ")]
    run = run_and_judge(worlds, capture_script(read_captures([dump(logged(messages, gap))]), virtual=virtual))
    assert run.judgement.judged_inputs[0].code == code
    assert run.history.rounds[-1].ended < 60 or virtual


def test_a_planted_bug_fails_and_the_same_dump_gives_the_same_history(replay, dump, tmp_path):
    file = dump(logged(CASES["within a microsecond"][0]))
    first = replay(file)
    assert first == replay(file) == json.loads((tmp_path / "run" / "result.json").read_bytes())
    assert replay(file, "--mutant", "tie-applies", code=1)["verdict"] == "fail"


def state_of(run, ts=T):
    return [
        ReplicaRow(kind, ts, row) for kind, rows in run.judgement.replica.items() for row in rows.values()
    ]


@pytest.mark.parametrize("seed", range(8))
def test_a_captured_state_is_rebuilt_and_left_out_of_what_is_published(worlds, replay, tmp_path, seed):
    traffic = Traffic(seed, "hostile", size=DENSE, rates={"archive": 0.1})
    state = state_of(run_and_judge(worlds, Script("production", tuple(traffic.take(150)))))
    assert any(row.record["IsArchived"] for row in state)
    file = tmp_path / "state.jsonl"
    save_capture(
        [*state, *logged([event("new", "New", kind="language", Alpha3="qqq")])], file, overwrite=False
    )
    result = replay(file)
    rebuilt = records(result)
    assert [event["key"] for event in result["published"]] == [rebuilt.pop("new")["Id"]]
    assert rebuilt == {row.record["Id"]: row.record for row in state}
    assert result["notes"] == []


def test_a_state_holds_an_archived_twin_and_says_which_region_it_cannot_rebuild(replay, tmp_path):
    def row(kind, id, at, archived=False, **fields):
        record = {
            "Id": id,
            "Name": id,
            "IsArchived": archived,
            "LastEventAt": f"2026-03-01T10:00:{at}.0000000Z",
        }
        return ReplicaRow(kind, T, record | fields)

    state = [
        row("country", "live", "02", Alpha2="QM"),
        row("country", "ghost", "01", archived=True, Alpha2="QM"),
        row("city", "town", "20", CountryId="live"),
        row("region", "left", "10", archived=True, CountryId="ghost"),
        row("region", "unreachable", "30", CountryId="live"),
    ]
    save_capture(state, tmp_path / "state.jsonl", overwrite=False)
    result = replay(tmp_path / "state.jsonl")
    rebuilt = records(result)
    assert all(rebuilt[row.record["Id"]].items() >= row.record.items() for row in state[:-1])
    assert "unreachable" not in rebuilt
    assert "1 region of the state, such as unreachable" in result["notes"][0]


def production(mutant, messages):
    """A dump of every topic of a sync that was sent these messages."""
    with open_worlds(Subject("virtual", mutant=mutant)) as worlds:
        rounds = run_and_judge(worlds, Script("production", tuple(messages))).history.rounds
    topics = [message for round_ in rounds for message in (*round_.done, *round_.seen.published)]
    messages = [message for message in topics if isinstance(message, Message)]
    return [replace(message, timestamp=T + number) for number, message in enumerate(messages)]


@pytest.mark.parametrize("seed", range(4))
def test_a_right_production_shows_no_difference_whatever_was_compacted_away(replay, dump, seed):
    traffic = Traffic(seed, "hostile", size=DENSE, rates={"archive": 0, "restore": 0})
    topics = production(None, traffic.take(200))
    last = {(m.topic, m.key): m for m in topics}
    compacted = [m for m in topics if m.topic not in OUT_TOPIC.values() or last[m.topic, m.key] is m]
    for kept in (topics, compacted):
        compared = replay(dump(kept))["production"]
        assert compared["all"] == []
        assert compared["compared"] > 10


@pytest.mark.parametrize("seed", range(4))
def test_a_right_production_with_a_busy_administrator_shows_no_difference(replay, dump, seed):
    traffic = Traffic(seed, "hostile", size=DENSE, rates={"archive": 0.15, "restore": 0.05})
    assert replay(dump(production(None, traffic.take(300))))["production"]["all"] == []


def test_archives_and_restores_that_the_outgoing_events_show_are_replayed(replay, dump):
    steps = [
        event("old", "Ghost", Alpha2="QQ"),
        Action("archive", "country", "old"),
        event("new", "Successor", Alpha2="QQ"),
        event("back", "Back", Alpha2="QB"),
        Action("archive", "country", "back"),
        Action("restore", "country", "back"),
        event("rival", "Rival", Alpha2="QB"),
    ]
    topics = production(None, steps)
    first_archive = next(m for m in topics if b'"IsArchived":true' in m.value and m.key == b"back")
    sent_again = replace(first_archive, offset=99, timestamp=topics[-1].timestamp)
    for kept in (topics, [*topics, sent_again]):
        result = replay(dump(kept))
        assert result["production"]["all"] == []
        assert {id: row["IsArchived"] for id, row in records(result).items()} == {
            "old": True,
            "new": False,
            "back": False,
        }
        assert result["notes"] == ["replayed 3 actions of the administrator, as the outgoing events show"]


def test_where_production_first_differs_is_shown_and_fails_the_replay(replay, dump):
    file = dump(production("tie-applies", CASES["within a microsecond"][0]))
    for flags in ([], ["--burst"]):
        result = replay(file, *flags, code=1)
        assert (result["verdict"], result["production"]["all"][0]["rule"]) == ("fail", "R4")
        assert (result["scenarios"][0]["verdict"], "first" in result["production"]) == ("pass", False)
    text = replay(file, as_json=False, code=1)
    assert (
        text.splitlines()[-2] == "FAIL: production breaks the rules 1 time, which leaves 1 record wrong now"
    )
    assert 'Production applied a stale message about country mm ("Myanmar") (rule R4)' in text
    assert "@2  by the rules: skipped-stale" in text


def swapped(messages, old, new):
    def swap(message):
        headers = tuple((name, value.replace(old, new)) for name, value in message.headers)
        return replace(message, value=message.value.replace(old, new), headers=headers)

    return [m if m.topic in SOURCE_TOPIC.values() else swap(m) for m in messages]


def without_first(messages, topic):
    first = next(m for m in messages if m.topic == topic)
    return [m for m in messages if m is not first]


@pytest.mark.parametrize(
    ("tamper", "title"),
    [
        (lambda log: swapped(log, b'"QQ"', b'"qq"'), "other values for country q"),
        (lambda log: swapped(log, b"ISO_CONFLICT", b"GEO_MISMATCH"), "as HANDBOOK_SYNC_GEO_MISMATCH"),
        (lambda log: swapped(log, b"North", b"South"), "other values for region r"),
        (lambda log: swapped(log, b'"QQ","Alpha3":null', b'"QQ","Alpha3":[]'), "not a record's snapshot"),
        (lambda log: without_first(log, OUT_TOPIC["country"]), "no event for country p"),
        (lambda log: without_first(log, DEAD_LETTER_TOPIC), "no dead letter for country p"),
    ],
)
def test_each_way_in_which_production_can_differ(replay, dump, tamper, title):
    city = event("c", "C", kind="city", CountryId="p", Region={"Id": "r", "Name": "North"})
    log = production(None, [*(replace(m, partition=0) for m in CASES["iso swap"][0]), city])
    assert title in replay(dump(tamper(log)), code=1)["production"]["all"][0]["title"]


def test_an_older_event_after_a_newer_one_is_a_difference_but_one_sent_again_is_not(replay, dump):
    log = production(None, CASES["one key thrice"][0])
    older = next(m for m in log if m.topic == OUT_TOPIC["country"])
    late = replace(older, offset=99, timestamp=T + 99)
    assert replay(dump([*log, late]))["production"]["all"] == []
    log.remove(older)
    assert "older state of country sz" in replay(dump([*log, late]), code=1)["production"]["all"][0]["title"]


def test_a_target_file_gives_a_dump_its_topic_names_and_field_names(dump, tmp_path):
    target = tmp_path / "theirs.toml"
    target.write_text(
        'version = 1\n[kafka]\n"bootstrap.servers" = "127.0.0.1:1"\n'
        '[topics.incoming]\ncountry = "lands"\n[format.fields]\nAlpha2 = "iso2"\n'
    )
    theirs, ours = (
        replace(event("fj", "Fiji", iso2="FJ"), topic="prod.lands"),
        event("fj", "Fiji", Alpha2="FJ"),
    )
    for message, notes in ((theirs, 0), (ours, 1)):
        capture = read_captures([dump([message])], target=target)
        assert [(m.topic, json.loads(m.value)["Payload"]["Alpha2"]) for m in capture.messages] == [
            (ours.topic, "FJ")
        ]
        assert len(capture.notes) == notes


def test_a_dump_in_an_unknown_wire_format_gets_a_note(dump):
    foreign = Message(SOURCE_TOPIC["country"], b"fj", b'{"id": "fj"}')
    assert "--contract" in read_captures([dump(logged([foreign, foreign]))]).notes[0]


def test_a_city_whose_country_is_older_than_the_capture_is_not_a_difference(replay, dump):
    messages = [event("fj", "Fiji", Alpha2="FJ"), event("suva", "Suva", kind="city", CountryId="fj")]
    assert replay(dump(production(None, messages)[2:]))["production"]["differences"] == 0
    log = production("orphan-applied", [event("to", "Tonga", Alpha2="TO"), messages[1]])
    assert replay(dump(log), code=1)["production"]["all"][0]["rule"] == "R5"
