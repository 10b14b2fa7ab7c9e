"""What a sync on `virtual` leaves in its topics and tables, the views that people have of that, and their audit."""

import csv
from contextlib import contextmanager
from pathlib import Path
from random import Random

from msgspec.structs import replace

from acceptance.audit.judge import judge, with_blind_spots
from acceptance.audit.sources import read_dumps
from acceptance.engine.running import Subject, open_worlds
from acceptance.incidents.excerpts import Dumps
from acceptance.incidents.week import topics_of
from scenarios.dumps import Reader
from scenarios.runner import record
from scenarios.script import Burst, Drain, Script, Wait
from simulator.core.handbooks import DEAD_LETTER_TOPIC, OUT_KIND, OUTGOING_FIELDS, PLURAL
from simulator.core.kcat import kcat_line
from simulator.talent import DENSE, Traffic


def hostile(seed, burst=1, events=300):
    traffic, random = list(Traffic(seed, "hostile", size=DENSE, plain_ids=True).take(events)), Random(seed)
    steps = []
    for start in range(0, len(traffic), burst):
        steps += [Burst(tuple(traffic[start : start + burst])), Wait(random.choice([0.002, 1, 20, 100]))]
    return Script("production", (*steps, Drain()), seed, min(burst, 2))


def played(sync, script):
    """Every topic, and the replica at the end."""
    with (
        open_worlds(Subject("virtual", mutant=sync)) as worlds,
        worlds.rig(seed=script.seed, instances=script.instances) as rig,
    ):
        history = record(script, rig)
    rows = {(kind, id): row for each in history.rounds for kind, id, row in each.seen.rows}
    return topics_of(history), {key: row for key, row in rows.items() if row}


def compacted(log):
    last = {(m.topic, m.key): m for m in log}
    return [m for m in log if m.topic not in OUT_KIND or last[m.topic, m.key] is m]


def views(log):
    middle = log[len(log) // 2].timestamp
    half = [m for m in log if m.timestamp >= middle]
    return {
        "whole": log,
        "compacted": compacted(log),
        "second half": half,
        "no countries": [m for m in half if "countries" not in m.topic],
        "retention": [
            m for m in compacted(log) if not m.topic.startswith("talent.") or m.timestamp >= middle
        ],
        "no dead letters": [m for m in log if m.topic != DEAD_LETTER_TOPIC],
        "no events": [m for m in log if m.topic not in OUT_KIND],
        "dead letters": [m for m in log if m.topic == DEAD_LETTER_TOPIC],
        "markers": [replace(m, offset=2 * m.offset) if m.topic in OUT_KIND else m for m in log],
        "first half": [m for m in log if m.timestamp < middle],
    }


def save(folder, log, rows=None):
    """A dump, and a CSV export of each table."""
    files = [Path(folder, "dump.jsonl")]
    files[0].write_bytes(b"".join(map(kcat_line, log)))
    for kind in dict.fromkeys(kind for kind, _ in rows or ()):
        files.append(Path(folder, f"{PLURAL[kind]}.csv"))
        with files[-1].open("w", newline="", encoding="utf-8") as file:
            table = csv.DictWriter(file, OUTGOING_FIELDS[kind])
            table.writeheader()
            table.writerows(row for (its, _), row in rows.items() if its == kind)
    return files


@contextmanager
def opened(files, *, lag=900, in_turn=True):
    reader = Reader(files)
    options = {"lag": lag * 1000, "in_turn": in_turn, "tables_are_now": not in_turn, "keeps_messages": True}
    pieces = list(reader)
    journal = [piece._replace(messages=[], rows=[]) for piece in pieces if piece.journal]
    with read_dumps(reader, pieces, **options) as sources:
        yield Dumps(reader, sources, journal), judge(sources, lambda _: True)


def audited(files, lag=900):
    with opened(files, lag=lag, in_turn=False) as (_, audit):
        return with_blind_spots(audit)
