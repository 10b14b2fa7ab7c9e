"""`synclab audit` on running servers: faults planted in the reference are named under traffic, and the plan mends them.

`make audit-proofs` runs this with 150,000 cities.
"""

import json
import os
import re
import subprocess
import sys
import time
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from threading import Event, Thread

import psycopg
import pytest

from acceptance.audit.judge import judge, with_blind_spots
from acceptance.audit.running import read_running
from acceptance.audit.store import LETTER
from acceptance.example import TARGET_FILE
from scenarios.runner import record
from scenarios.script import Burst, Drain, Script
from simulator.core.actions import Fault
from simulator.core.handbooks import OUT_TOPIC, SOURCE_TOPIC
from simulator.core.waiting import wait_for
from simulator.live import LiveWorlds
from simulator.talent import DENSE, Traffic, event, message_ids
from simulator.target import load_target
from simulator.target.reference import REFERENCE_FILE
from tests.audit.large import CODES

pytestmark = pytest.mark.servers
IN_FULL = "AUDIT_CITIES" in os.environ
CITIES, RATE = int(os.environ.get("AUDIT_CITIES", 100)), 500
# Under traffic it has to be longer than the reference's true lag on a busy machine.
LAG = 60 if IN_FULL else 0


class Production:
    def __init__(self, rig):
        self.rig, self._next_id, self._talent = rig, message_ids(0), {}
        self.database = psycopg.connect(rig.target.site.database_url, autocommit=True)
        self.sql = self.database.execute
        site = rig.target.site
        own = REFERENCE_FILE.read_text()
        tables = own[own.index("[messages]") : own.index("[metrics]")]
        topics = [f'{kind} = "{name}"' for kind, name in self._names(rig, "talent.").items()]
        outgoing = [f'{kind} = "{name}"' for kind, name in self._names(rig, "pin.").items()]
        Path("prod.toml").write_text(
            f'version = 1\nstrict = true\n[kafka]\n"bootstrap.servers" = "{site.bootstrap_servers}"\n'
            f'[topics]\ngroup = "{rig.target.group}"\ndead_letters = "{rig.target.letter_topics[0]}"\n'
            + "\n".join(["[topics.incoming]", *topics, "[topics.outgoing]", *outgoing, ""])
            + tables.replace("[sql]\n", f'[sql]\nurl = "{site.database_url}"\n')
        )

    @staticmethod
    def _names(rig, start):
        topics = SOURCE_TOPIC if start == "talent." else OUT_TOPIC
        return {kind: rig.target.topic(topic) for kind, topic in topics.items()}

    def message(self, kind, id, *, older=0, mark=None, **fields):
        """Talent's change. One that is older, or repeats a MessageId, does not change what Talent has."""
        payload = self._talent.get((kind, id), {"Id": id, "Name": id}) | fields
        if not older:
            self._talent[kind, id] = payload
        return event(kind, payload, mark or self._next_id(), time.time_ns() // 100 - older * 10**7)

    def city(self, number, **fields):
        place = number % max(CITIES // 50, 10)
        region = {"Id": f"r{place}", "Name": f"Region {place}"}
        return self.message(
            "city", f"c{number}", **{"CountryId": f"k{place % 10}", "Region": region} | fields
        )

    def send(self, *messages):
        for start in range(0, len(messages), 10_000):
            self.rig.sync.topics.send([self.rig.wire.encode(it) for it in messages[start : start + 10_000]])

    def settle(self, *messages):
        self.send(*messages)
        wait_for(lambda: self.rig.backlog() == self.rig.probes.unfinished() == 0, "the sync to catch up", 900)

    def ignored(self, kind, message):
        mark = f"handbook-sync:{kind}:{json.loads(message.value)['MessageId']}"
        self.sql("INSERT INTO marks VALUES (%s, now())", [mark])
        return message

    def set(self, table, id, change):
        assert self.sql(f"UPDATE {table} SET {change} WHERE id = %s", [id]).rowcount == 1

    @contextmanager
    def meanwhile(self, table, id, column, value):
        (before,) = self.sql(f"SELECT {column} FROM {table} WHERE id = %s", [id]).fetchone()
        self.set(table, id, f"{column} = {value}")
        yield
        self.sql(f"UPDATE {table} SET {column} = %s WHERE id = %s", [before, id])

    def plant(self):
        """Mostly by misleading the reference through its tables."""
        self.settle(self.ignored("city", self.city(0, Name="Lost")))
        self.set("cities", "c1", "last_event_ticks = 0")
        self.settle(self.city(1, Name="Stale", older=3600))
        self.settle(self.city(2, Name="Once", mark="twice"))
        self.sql("DELETE FROM marks WHERE key LIKE '%:twice'")
        self.settle(self.city(2, Name="Twice", mark="twice"))
        self.sql("CREATE FUNCTION drop_it() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END'")
        self.sql("CREATE TRIGGER lose BEFORE INSERT ON outbox FOR EACH ROW EXECUTE FUNCTION drop_it()")
        self.settle(self.city(3, Name="Unpublished"))
        self.sql("DROP TRIGGER lose ON outbox")
        self.set("cities", "c4", "name = 'By hand'")
        self.sql("DELETE FROM cities WHERE id = 'c5'")
        with (
            self.meanwhile("cities", "c6", "name", "name"),
            self.meanwhile("cities", "c6", "last_event_ticks", 1),
        ):
            self.settle(self.city(6, Name="Rolled back"))
        with self.meanwhile("regions", "r7", "country_id", "'k8'"):
            self.settle(self.city(7, CountryId="k8"))
        with self.meanwhile("countries", "k9", "alpha2", "'QQ'"):
            self.settle(self.message("country", "refused", Alpha2="QQ"))
        self.sql("DROP INDEX currencies_active_code")
        with self.meanwhile("currencies", "kuna", "is_archived", "true"):
            self.settle(self.message("currency", "twin", Code="HRK"))
        self.sql(
            "INSERT INTO languages VALUES ('by-hand', 'Klingon', NULL, 'tlh', %s, false)",
            [time.time_ns() // 100],
        )
        self.set("regions", "r8", "name = 'By hand'")
        self.set("cities", "c9", "is_archived = true")
        return {
            "c0": "lost-message",
            "c1": "stale-applied",
            "c2": "duplicate-applied",
            "c3": "never-published",
            "c4": "row-without-message",
            "c5": "missing-row",
            "c6": "row-behind",
            "c7": "broken-invariant",
            "c9": "never-published",
            "refused": "wrongly-rejected",
            "twin": "broken-invariant",
            "by-hand": "row-without-message",
            "r8": "row-without-message",
        }

    @contextmanager
    def traffic(self):
        """Changes of the cities that nothing was planted in, on a schedule. Gives the rate that it reached."""
        stop, began, reached = Event(), time.monotonic(), []
        calm = [number for number in range(10, CITIES) if number % max(CITIES // 50, 10) != 8]

        def run():
            for sent in count(0, RATE // 10):
                if stop.wait(max(began + sent / RATE - time.monotonic(), 0)):
                    reached.append(sent / (time.monotonic() - began))
                    return
                self.send(
                    *(
                        self.city(calm[(sent + at) * 7 % len(calm)], Name=f"N{sent}")
                        for at in range(RATE // 10)
                    )
                )

        (thread := Thread(target=run)).start()
        try:
            yield reached
        finally:
            stop.set()
            thread.join()


def audit(cli, lag):
    done = cli(f"audit --target prod.toml --lag={lag}s --out=out --json")
    assert done.code in (0, 1), done.out + done.err
    result = done.result
    print(
        f"\n{result['messages']:,} messages and {result['rows']:,} rows: {result['verdict']}, {result['records']}"
    )
    return result, {it["id"]: it["problem"] for it in result["wrong"]}


def grown_old(since):
    wait_for(lambda: time.monotonic() > since + LAG, "the lag allowed to pass", LAG + 60)


@pytest.fixture
def production(live_worlds, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with live_worlds.rig(seed=1) as rig:
        production = Production(rig)
        with production.database:
            small = [production.message("country", f"k{at}", Alpha2=CODES[at]) for at in range(10)]
            small += [
                production.message("currency", "kuna", Code="HRK"),
                production.message("language", "hr", Alpha2="hr"),
            ]
            production.settle(*small)
            production.settle(*map(production.city, range(CITIES)))
            yield production


@pytest.mark.long
def test_planted_faults_are_named_and_the_plan_mends_them(production, stack, cli, monkeypatch):
    rig, planted = production.rig, production.plant()
    since, topics = time.monotonic(), rig.sync.topics
    with production.traffic() as reached:
        grown_old(since)
        result, wrong = audit(cli, LAG or 600)
    print(f"beside {reached[0]:.0f} events a second")
    # While all is young, only what is surely wrong is named.
    assert wrong.items() <= planted.items()
    assert not IN_FULL or (wrong == planted and reached[0] > 0.95 * RATE)
    production.settle()

    def state():
        groups = {group.group_id for group in stack.kafka.admin.list_consumer_groups().result().valid}
        written = production.sql("SELECT max(xmin::text::bigint), count(*) FROM checkpoints").fetchone()
        assert "synclab" not in groups
        return topics.committed(), topics.ends([*topics.incoming, *topics.outgoing]), written

    # An outbox that is never empty must not excuse the archive that was not published.
    monkeypatch.setattr("acceptance.audit.running._OUTBOX_SECONDS", (0, LAG))
    toml = Path("prod.toml")
    toml.write_text(re.sub(r"(?m)^unfinished = .*", 'unfinished = "SELECT 1"', plain := toml.read_text()))
    before = state()
    result, wrong = audit(cli, LAG)
    assert (wrong, state()) == (planted, before)
    toml.write_text(plain)

    environment = os.environ | rig.target.launch(0).env
    environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{environment['PATH']}"
    subprocess.run(["sh", "-e", "out/plan.sh"], env=environment, check=True, timeout=900)
    resend = [it for cause in result["causes"] for it in cause["repair"]["resend"]]
    production.settle(*(production.message(it["type"], it["id"]) for it in resend))
    result, wrong = audit(cli, 0)
    assert (result["verdict"], wrong, result["records"]["not_checked"]) == ("pass", {}, 0)
    assert production.sql("SELECT name FROM cities WHERE id IN ('c0', 'c4') ORDER BY id").fetchall() == [
        ("Lost",),
        ("c4",),
    ]

    assert not rig.inject(Fault("freeze")).unavailable
    production.send(*(production.city(number, Name="Stalled") for number in range(20, 50)))
    result, wrong = audit(cli, 0)
    assert (wrong, len(result["causes"])) == ({f"c{number}": "stalled" for number in range(20, 50)}, 3)
    assert not rig.inject(Fault("freeze").cure()).unavailable
    production.settle()
    assert audit(cli, 0)[0]["verdict"] == "pass"


@pytest.mark.parametrize(
    "contract", ["nested", *(pytest.param(it, marks=pytest.mark.long) for it in ("own-fields", "protobuf"))]
)
def test_another_sync_in_its_own_contract_passes_with_dead_letters_in_topics_or_rows(
    stack, tmp_path, contract
):
    quiet = dict.fromkeys(("archive", "restore", "missing-country", "early-city", "lost", "recreation"), 0)
    messages = list(Traffic(3, "hostile", size=DENSE, rates=quiet).take(150))
    # With no city, none waits out its retries.
    messages = messages if IN_FULL else [it for it in messages if it.topic != SOURCE_TOPIC["city"]]
    target = load_target(TARGET_FILE.with_name(f"{contract}.toml"))
    with LiveWorlds(stack, target, tmp_path) as worlds, worlds.rig(seed=3) as rig:
        record(Script("production", (Burst(tuple(messages)), Drain())), rig)
        with read_running(rig.target, 0, lambda *_: None) as sources:
            audit = with_blind_spots(judge(sources, lambda _: True))
    assert [(it.kind, it.record, it.why) for it in audit.differences if it.severity == "fail"] == []
    letters = sum(count for (_, role), count in audit.sources.store.counts.items() if role == LETTER)
    assert (audit.verdict, letters > 0, audit.records["right"] > 2) == ("pass", True, True)
