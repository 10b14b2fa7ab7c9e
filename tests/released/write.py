"""Has the released commit write `files/`. typed.yaml, running.toml and surface.json are kept by hand.

It needs pg_dump.
git worktree add ../released c30948c && PYTHONPATH=../released python tests/released/write.py
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import psycopg
from confluent_kafka import Producer
from surface import FILES, synclab

from acceptance.example import TARGET_FILE
from simulator.stacks import open_stack
from simulator.stacks.processes import Owner, listening
from simulator.waiting import wait_for

TOPIC = "talent.microservices.handbook.{}.v2"
EVENTS = [
    ("countries", {"Id": "norway", "Name": "Norway", "Alpha2": "NO", "Numeric": "578"}),
    (
        "cities",
        {"Id": "oslo", "Name": "Oslo", "CountryId": "norway", "Region": {"Id": "east", "Name": "Øst"}},
    ),
    ("currencies", {"Id": "krone", "Name": "Krone", "Code": "NOK"}),
    ("languages", {"Id": "nynorsk", "Name": "Nynorsk", "Alpha2": "nn"}),
    ("countries", {"Id": "twin", "Name": "Twin", "Alpha2": "NO"}),
    ("countries", {"Id": "nameless"}),
    ("cities", {"Id": "lima", "Name": "Lima", "CountryId": "peru"}),
]


def printed(*words):
    return subprocess.run([sys.executable, "-m", *words], capture_output=True, text=True).stdout


def write_without_servers():
    shutil.copy(TARGET_FILE, "target.toml")
    synclab("run", "typed.yaml", "--stack", "virtual", "--out", "passed")
    synclab(
        "run", "stale-event", "--stack", "virtual", "--mutant", "guards-on-broker-time", "--out", "failed"
    )
    synclab("run", "typed.yaml", "--stack", "virtual", "--mutant", "codes-not-cased", "--out", "written")
    shutil.copy("passed/history.json", "history.json")
    shutil.copy("failed/history.json", "failed-history.json")
    shutil.copy(next(Path("written/again").iterdir()), "written.yaml")


def write_on_servers(stack, share, owner):
    port, servers = owner.port(), stack.kafka.bootstrap_servers
    os.environ.update(HANDBOOK_SYNC_DATABASE_URL=share.database_url, HANDBOOK_SYNC_BOOTSTRAP_SERVERS=servers)
    stack.kafka.create_topics({TOPIC.format(name) for name, _ in EVENTS})
    argv = [
        sys.executable,
        "-m",
        "reference_sync",
        "run",
        "--migrate",
        f"--http-port={port}",
        "--retry-base=3600",
    ]
    service = owner.child("sync", argv, Path("sync.log"))
    service.start()
    service.wait_until(lambda: listening(port))
    producer = Producer({"bootstrap.servers": servers, "partitioner": "murmur2_random"})
    with psycopg.connect(share.database_url, autocommit=True) as database:
        done = "SELECT 1 WHERE (SELECT count(*) FROM journal) >= %s AND NOT EXISTS (SELECT FROM outbox)"
        for number, (name, payload) in enumerate(EVENTS, 1):
            envelope = {
                "MessageId": f"old-{number}",
                "CreatedAt": "2026-03-01T10:00:05Z",
                "ContractVersion": 2,
            }
            producer.produce(TOPIC.format(name), json.dumps(envelope | {"Payload": payload}), payload["Id"])
            producer.flush(60)
            wait_for(lambda number=number: database.execute(done, [number]).fetchone(), "the journal", 90)
    printed("synclab", "capture", "--to", "capture.jsonl")
    service.end()
    # With the service stopped, this event stays in the outbox.
    printed("reference_sync", "archive", "currency", "krone")
    options = ["--column-inserts", "--no-owner", "--no-privileges"]
    dump = subprocess.check_output(["pg_dump", *options, share.database_url], text=True)
    # Without the comments, and the commands that only psql knows.
    Path("database.sql").write_text(re.sub(r"^(--.*|\\.*)?\n", "", dump, flags=re.MULTILINE))


def main():
    shutil.copy(FILES / "typed.yaml", ".")
    write_without_servers()
    with open_stack("local", private=True) as stack, stack.share() as share, Owner() as owner:
        write_on_servers(stack, share, owner)
    printed("synclab", "load", "--rate", "20", "--duration", "2s", "--seed", "1", "--out", "load")
    shutil.copy("load/result.json", "load-result.json")
    kept = ["target.toml", "history.json", "failed-history.json", "written.yaml", "capture.jsonl"]
    for name in [*kept, "database.sql", "load-result.json"]:
        shutil.copy(name, FILES)


with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    main()
