"""Captures and real tools' dumps of a running reference, and the walk-through of docs/incidents.md."""

import gzip
import json
import os
import re
import subprocess
import sys
from pathlib import Path
from time import time_ns

import pytest
from msgspec.structs import replace
from typer.testing import CliRunner

from scenarios.dumps import read_captures
from scenarios.dumps.headers import LEFT_OUT
from scenarios.runner import record
from scenarios.script import Burst, Drain, Script
from simulator.core.actions import Action
from simulator.core.errors import UserError
from simulator.core.handbooks import COUNTRY_NOT_FOUND, DEAD_LETTER_TOPIC, OUT_TOPIC, PLURAL, SOURCE_TOPIC
from simulator.core.messages import Message
from simulator.core.ticks import ORIGIN_TICKS
from simulator.core.waiting import wait_for
from simulator.stacks.java import kafka_command
from simulator.talent import DENSE, Traffic, event
from synclab.cli import build_app
from tests.programs import needs

pytestmark = pytest.mark.servers

COUNTRIES = SOURCE_TOPIC["country"]
PAGE = Path(__file__).parents[2] / "docs" / "incidents.md"


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def synclab(*words):
    arguments = [*map(str, words), "--json"]
    result = CliRunner().invoke(build_app(arguments), arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def capture(rig, *flags, to="capture.jsonl"):
    site = rig.target.site
    servers = "--broker", site.bootstrap_servers, "--database-url", site.database_url
    synclab("capture", "--to", to, "--force", *servers, "--topic-prefix", site.prefix, *flags)
    return read_captures([Path(to)])


def replica(rig):
    return {
        plural: sorted(rig.probes.rows_of(kind), key=lambda row: row["Id"]) for kind, plural in PLURAL.items()
    }


def country(id, name, alpha2, seconds=0):
    payload = {"Id": id, "Name": name, "Alpha2": alpha2}
    return event("country", payload, f"{id}-{seconds}", ORIGIN_TICKS + seconds * 10**7)


@pytest.fixture(scope="module")
def production(live_worlds):
    """A reference that has met odd messages, a second apart by the broker's time; and those messages."""
    city = {"Id": "kazan", "Name": "Казань", "CountryId": "ru", "Region": {"Id": "ta", "Name": "Татарстан"}}
    messages = [
        replace(country("ru", "Россия", "RU"), headers=(("trace", b"a,b"), ("none", None), ("raw", b"\xff"))),
        event("city", city, "kazan-0", ORIGIN_TICKS),
        country("ru", "Stale", "RU", -1),
        country("twin", "Clash", "RU"),
        Message(COUNTRIES, b"ru", None),
        Message(COUNTRIES, b"\xfe", b"\x00\xff not JSON"),
        replace(country("no", "Norge", "NO"), key=None),
        country("ru", "Российская Федерация", "RU", 5),
    ]
    start = time_ns() // 10**9 * 1000 - 20_000
    with live_worlds.rig(seed=1) as rig:
        sent = []
        for number, message in enumerate(messages):
            sent += rig.send([replace(message, timestamp=start + number * 1000)])
            assert not rig.settle(drain=True).stuck
        yield rig, sent


def test_a_capture_keeps_all_but_unread_headers_and_replays_as_production_ran(production):
    rig, sent = production
    captured = capture(rig, to="capture.jsonl.gz")
    hidden = (("trace", LEFT_OUT), ("none", None), ("raw", LEFT_OUT))
    assert captured.messages == [replace(sent[0], headers=hidden), *sent[1:]]
    saved = gzip.decompress(Path("capture.jsonl.gz").read_bytes())
    assert (b"a,b" in saved, b"YSxi" in saved) == (False, False)
    topics = [message.topic for message in captured.outputs]
    assert (topics.count(OUT_TOPIC["country"]), topics.count(DEAD_LETTER_TOPIC)) == (3, 3)
    result = synclab("replay", "capture.jsonl.gz")
    assert result["replica"] == replica(rig)
    assert result["production"].items() >= {"compared": 8, "differences": 0}.items()


def test_a_capture_joins_no_group_and_moves_no_offset_whatever_the_target_says(production, stack):
    rig, sent = production
    topics, idle = rig.sync.topics, f"{rig.target.site.prefix}idle"
    names = "\n".join(f'{kind} = "{rig.target.topic(topic)}"' for kind, topic in SOURCE_TOPIC.items())
    Path("theirs.toml").write_text(
        f'version = 1\n[kafka]\n"bootstrap.servers" = "{stack.kafka.bootstrap_servers}"\n'
        f'"group.id" = "{idle}"\n"enable.auto.commit" = "true"\n[topics.incoming]\n{names}\n'
    )

    def seen():
        groups = {group.group_id for group in stack.kafka.admin.list_consumer_groups().result().valid}
        ends = topics.ends([*topics.incoming, *topics.outgoing])
        return groups & {idle, "synclab"}, topics.members(rig.target.group), topics.committed(), ends

    before = seen()
    flags = [word for kind in ("countries", "cities") for word in ("--topic", kind)]
    counts = synclab("capture", "--to", "c.jsonl", "--target", "theirs.toml", *flags)["counts"]
    assert sum(counts.values()) == len(sent)
    assert seen() == before
    assert before[0] == set()


def test_a_range_of_time_or_of_offsets(production):
    rig, sent = production
    assert capture(rig, "--since", sent[2].timestamp, "--until", sent[5].timestamp).messages == sent[2:5]
    place = "--topic", "Countries", "--partition", sent[2].partition
    assert capture(rig, *place, "--offsets", sent[2].offset).messages == [sent[2]]
    for flags, problem in [
        (["--since", "2999-01-01"], "nothing in this range"),
        (["--since", "1h", "--until", "2h"], "not after"),
        (["--partition", "7"], "no partition 7"),
        (["--topic-prefix", "nowhere."], "no topic nowhere"),
    ]:
        with pytest.raises(UserError, match=problem):
            capture(rig, *flags)


def test_a_replay_starts_from_the_captured_state_on_real_servers_too(production):
    rig, sent = production
    capture(rig, "--state", "--since", sent[3].timestamp, "--until", sent[4].timestamp)
    for stack in ("virtual", "local"):
        result = synclab("replay", "capture.jsonl", "--stack", stack)
        assert result["replica"] == replica(rig)
        assert (result["published"], result["outcomes"]) == ([], {"conflict": 1})


def kcat_command(broker, topic, count, group):
    return ["kcat", "-C", "-J", "-e", "-b", broker, "-t", topic]


def console_command(broker, topic, count, group):
    return [
        *kafka_command("org.apache.kafka.tools.consumer.ConsoleConsumer", "-XX:TieredStopAtLevel=1"),
        *("--bootstrap-server", broker, "--topic", topic, "--from-beginning", f"--max-messages={count}"),
        *("--group", group),
        *(f"--property=print.{part}=true" for part in ("timestamp", "partition", "offset", "headers", "key")),
    ]


@pytest.mark.parametrize(
    ("tool", "names_topics"),
    [pytest.param(kcat_command, True, marks=needs("kcat")), (console_command, False)],
)
def test_dumps_of_the_real_tools_replay_to_the_same_replica(production, stack, tool, names_topics):
    rig, sent = production
    handbooks = ("country", "city")
    for kind in handbooks:
        topic, count = rig.target.topic(SOURCE_TOPIC[kind]), sum(m.topic == SOURCE_TOPIC[kind] for m in sent)
        command = tool(stack.kafka.bootstrap_servers, topic, count, rig.target.site.prefix + kind)
        # Standard error is kept, as in a dump copied from a terminal.
        printed = subprocess.run(command, capture_output=True, check=True, timeout=120)
        Path(kind).write_bytes(printed.stdout + printed.stderr)
    files, topics = list(map(Path, handbooks)), [] if names_topics else handbooks
    assert read_captures(files, topic=topics, encoding="utf-8", every_header=True).messages == sent
    result = synclab("replay", *files, "--encoding", "utf-8", *(f"--topic={kind}" for kind in topics))
    assert result["replica"] == replica(rig)


def test_the_journal_of_hostile_traffic_on_two_instances_rebuilds_an_equal_replica(live_worlds):
    traffic = Traffic(5, "hostile", size=DENSE, rates={"archive": 0, "restore": 0})
    orphan = event("city", {"Id": "orphan", "Name": "Orphan", "CountryId": "late"}, "orphan", ORIGIN_TICKS)
    frozen = [country("frozen", "Right", "QZ"), country("frozen", "From the future", "QZ", 10**9)]
    with live_worlds.rig(seed=5, instances=2) as rig:
        record(Script("first", (Burst((orphan, *frozen, *traffic.take(300))), Drain())), rig)
        some = {kind: rig.probes.rows_of(kind)[0]["Id"] for kind in ("region", "currency", "city")}
        actions = [Action("archive", kind, id) for kind, id in some.items()]
        actions += [Action("restore", "city", some["city"]), Action("overwrite", "country", "frozen")]
        for action in actions:
            rig.send(list(traffic.take(40)))
            assert rig.act(action).result == "done"
        rig.send([country("late", "Too late for the orphan", "QY")])
        assert not rig.settle(drain=False).stuck
        journal = capture(rig, "--journal")
        expected = replica(rig)
    assert [step.name for _, step in journal.timeline if isinstance(step, Action)][-1] == "overwrite"
    result = synclab("replay", "capture.jsonl")
    assert result["replica"] == expected
    assert {"key": "orphan", "code": COUNTRY_NOT_FOUND} in result["dead_letters"]
    assert {row["Id"]: row["Name"] for row in expected["countries"]}["frozen"] == "Right"


def test_an_overwrite_is_replayed_though_its_message_is_older_than_the_captured_journal(live_worlds):
    with live_worlds.rig(seed=1) as rig:
        record(Script("frozen", (country("pe", "Right", "PE"), country("pe", "Future", "PE", 10**9))), rig)
        since = capture(rig, "--state", "--since", "now", to="state.jsonl").state[0].ts
        assert rig.act(Action("overwrite", "country", "pe")).result == "done"
        capture(rig, "--journal", "--since", since)
        expected = replica(rig)
    assert expected["countries"][0]["Name"] == "Right"
    assert synclab("replay", "state.jsonl", "capture.jsonl")["replica"] == expected


@needs("kcat")
def test_the_walk_through_runs_and_prints_what_the_page_shows(live_worlds):
    walk = PAGE.read_text(encoding="utf-8").split("\n## ")[3]
    blocks = re.findall(r"```sh\n(.*?)```(?:\n\n```text\n(.*?)```)?", walk, re.DOTALL)
    assert len(blocks) >= 3
    with live_worlds.rig(seed=1) as rig:
        environment = os.environ | rig.target.launch(0).env
        environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{environment['PATH']}"
        for commands, shown in blocks:
            shell = ["bash", "-euc", commands]
            ran = subprocess.run(shell, env=environment, capture_output=True, text=True, timeout=120)
            assert ran.returncode == 0, ran.stdout + ran.stderr
            for line in shown.splitlines():
                pattern = ".*".join(re.escape(part) for part in " ".join(line.split()).split("…"))
                assert re.search(pattern, " ".join(ran.stdout.split())), ran.stdout
            wait_for(lambda: rig.backlog() == rig.probes.unfinished() == 0, "the sync to catch up", 60)
        archived = {row["Id"]: row["IsArchived"] for row in rig.probes.rows_of("country")}
    assert archived == {"tr-old": True, "tr-new": False, "ge": False}
