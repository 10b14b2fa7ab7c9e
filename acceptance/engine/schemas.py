"""The published JSON Schemas of the outgoing events, and a history checked against them."""

import json
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from jsonschema import Draft202012Validator

from acceptance.checker.catalogue import CHECKS
from simulator.core.findings import Finding
from simulator.core.handbooks import OUT_KIND, PLURAL, Kind
from simulator.core.history import History
from simulator.core.messages import Message

SCHEMA_CHECK = "event-schema"
_SCHEMAS = Path(__file__).parents[1] / "schemas"


def schema_findings(history: History) -> list[Finding]:
    """One finding for each distinct problem, at the first event that has it."""
    found: dict[tuple[Kind, str], Finding] = {}
    for number, round_ in enumerate(history.rounds):
        for event in round_.seen.published:
            if not (kind := OUT_KIND.get(event.topic)):
                continue
            key = (event.key or b"").decode(errors="replace")
            for problem, binding in event_problems(kind, event):
                severity = CHECKS[SCHEMA_CHECK].severity(history.setup, excused=not binding)
                title = f"an event of {kind} {key} does not fit {kind}-upserted.v1.json"
                evidence = f"{PLURAL[kind]}[{event.partition}]@{event.offset}  {problem}"
                finding = Finding(
                    severity, SCHEMA_CHECK, "R8", title, (evidence,), record=(kind, key), round=number
                )
                found.setdefault((kind, problem), finding)
    return list(found.values())


def event_problems(kind: Kind, event: Message) -> Iterator[tuple[str, bool]]:
    """Each with whether it is binding: the snapshot is, while the envelope around it is a † default."""
    try:
        body = json.loads(event.value or b"")
    except (ValueError, RecursionError):
        yield "the value is not JSON", True
        return
    has_payload = isinstance(body, dict) and "Payload" in body
    for error in _validator(kind).iter_errors(body):
        where = ".".join(map(str, error.path)) or "the event"
        yield f"{where}: {error.message}", where.startswith("Payload") or not has_payload


@cache
def _validator(kind: Kind) -> Draft202012Validator:
    return Draft202012Validator(json.loads((_SCHEMAS / f"{kind}-upserted.v1.json").read_bytes()))
