"""Has the released commit write `files/`. Only typed.yaml and running.toml are not its work. It needs pg_dump.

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
from urllib.request import urlopen

import psycopg
from confluent_kafka import Producer
from surface import BUG, FILES, JSON_COMMANDS, answer, flags, help_text, key_paths, metric_names, synclab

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


def commands_below(command):
    listing = help_text(command).partition("Commands:" if command == "synclab" else "  COMMAND\n")[2]
    names = re.findall(r"^ {2,4}([a-z]+)\b", listing, re.MULTILINE)
    return [command, *(found for name in names for found in commands_below(f"{command} {name}"))]


def write_without_servers():
    shutil.copy(TARGET_FILE, "target.toml")
    synclab("run", "typed.yaml", "--stack", "virtual", "--out", "passed")
    synclab("run", "stale-event", "--stack", "virtual", *BUG.split(), "--out", "failed")
    synclab("run", "typed.yaml", "--stack", "virtual", "--mutant", "codes-not-cased", "--out", "written")
    shutil.copy("passed/history.json", "history.json")
    shutil.copy("failed/history.json", "failed-history.json")
    shutil.copy(next(Path("written/again").iterdir()), "written.yaml")
    return json.loads(Path("passed/result.json").read_bytes())["replica"]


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
    metrics = metric_names(urlopen(f"http://127.0.0.1:{port}/metrics").read().decode())
    printed("synclab", "capture", "--to", "capture.jsonl")
    service.end()
    # With the service stopped, this event stays in the outbox.
    printed("reference_sync", "archive", "currency", "krone")
    options = ["--column-inserts", "--no-owner", "--no-privileges"]
    dump = subprocess.check_output(["pg_dump", *options, share.database_url], text=True)
    # Without the comments, and the commands that only psql knows.
    Path("database.sql").write_text(re.sub(r"^(--.*|\\.*)?\n", "", dump, flags=re.MULTILINE))
    asked = ["reference_sync status --json", "reference_sync dlq list --format json"]
    asked += [
        "synclab capture --journal --to journal.jsonl --json",
        "synclab doctor --target running.toml --json",
    ]
    return metrics, {each: sorted(key_paths(json.loads(printed(*each.split())))) for each in asked}


def main():
    for typed in ("typed.yaml", "running.toml"):
        shutil.copy(FILES / typed, ".")
    replica = write_without_servers()
    with open_stack("local", private=True) as stack, stack.share() as share, Owner() as owner:
        metrics, server_keys = write_on_servers(stack, share, owner)
    printed("synclab", "load", "--rate", "20", "--duration", "2s", "--seed", "1", "--out", "load")
    shutil.copy("load/result.json", "load-result.json")
    kept = ["target.toml", "history.json", "failed-history.json", "written.yaml", "capture.jsonl"]
    for name in [*kept, "database.sql", "load-result.json"]:
        shutil.copy(name, FILES)
    commands = {each: flags(each) for top in ("synclab", "handbook-sync") for each in commands_below(top)}
    commands["pytest acceptance"] = sorted(set(flags("pytest acceptance")) - set(flags("pytest")))
    for name in [name for name in os.environ if name.startswith("HANDBOOK_SYNC_")]:
        del os.environ[name]
    matrix = printed("synclab", "mutants", "guards-on-broker-time", "separate-example", "--json")
    surface = {
        "flags": commands,
        "answers": {command: answer(command) for command in JSON_COMMANDS},
        "keys of the matrix": sorted(key_paths(json.loads(matrix))),
        "keys on servers": server_keys,
        "metrics": metrics,
        "replica of typed.yaml": replica,
    }
    (FILES / "surface.json").write_text(json.dumps(surface, ensure_ascii=False) + "\n", encoding="utf-8")


with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    main()
