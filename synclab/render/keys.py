"""The keys of `--json`, beside `verdict`. Pipelines rely on them: add, but never change or remove."""

from collections.abc import Iterator
from hashlib import sha256
from typing import Any

import msgspec

from acceptance.checker.verdict import Finding
from simulator.core.envelope import read_payload
from simulator.core.handbooks import DEAD_LETTER_TOPIC, PLURAL
from simulator.core.history import Round
from simulator.core.messages import Message
from simulator.core.text import encodable
from synclab.render.model import Case, Report

FINDINGS_A_CASE = 100


def accept_keys(report: Report) -> dict[str, Any]:
    criteria = [
        {
            "id": section.criterion,
            "verdict": section.verdict,
            "cases": [case_keys(case) for case in section.cases],
        }
        for section in report.sections
    ]
    return {**_about(report), "criteria": criteria}


def run_keys(report: Report, prelude_rounds: int) -> dict[str, Any]:
    """With several scenarios each list holds the first one's entries, then the second's, and so on."""
    cases = report.cases
    outputs = [message for case in cases for message in _outputs(case.run.history.rounds[prelude_rounds:])]
    hashes = [case.history_sha256 for case in cases]
    return {
        **_about(report),
        "replica": {
            plural: [
                row for case in cases for _, row in sorted(case.run.judgement.replica.get(kind, {}).items())
            ]
            for kind, plural in PLURAL.items()
        },
        "published": [
            {"topic": message.topic, "key": as_text(message.key), "value": _verbatim(message.value)}
            for message in outputs
            if message.topic != DEAD_LETTER_TOPIC
        ],
        "dead_letters": [
            {"key": as_text(message.key), "code": message.header("ErrorCode")}
            for message in outputs
            if message.topic == DEAD_LETTER_TOPIC
        ],
        "history_sha256": hashes[0] if len(hashes) == 1 else sha256("".join(hashes).encode()).hexdigest(),
        "scenarios": [case_keys(case) for case in cases],
    }


def as_text(raw: bytes | None) -> str | None:
    return None if raw is None else raw.decode(errors="backslashreplace")


def as_json(raw: bytes | None) -> Any:
    """The decoded value, or its text if it is not JSON."""
    try:
        return msgspec.json.decode(raw or b"")
    except (ValueError, RecursionError):
        return as_text(raw)


def _verbatim(raw: bytes | None) -> Any:
    """Written as `as_json` would be, without holding each of a long run's events decoded."""
    value = as_json(raw)
    return msgspec.Raw(raw) if raw and isinstance(value, dict) and b"\n" not in raw else value


def _about(report: Report) -> dict[str, Any]:
    return {
        "stack": encodable(report.stack),
        "sync": encodable(report.sync),
        "seed": report.seed,
        "folder": encodable(str(report.folder)),
    }


def case_keys(case: Case) -> dict[str, Any]:
    findings = case.findings("fail") + case.findings("inconclusive") + case.findings("note")
    return {
        "name": encodable(case.name),
        "verdict": case.verdict,
        "known_failure": case.run.script.known_failure or None,
        "failed_as_expected": case.run.failed_as_expected,
        "sync": encodable(case.setup.sync),
        "strict": case.setup.strict,
        "checked": not case.run.checked_nothing,
        "not_applicable": encodable(case.run.not_applicable) or None,
        "findings": [finding_keys(finding) for finding in findings[:FINDINGS_A_CASE]],
        "again": encodable(case.again),
        "history": encodable(str(case.history_file)),
        "history_sha256": case.history_sha256,
    }


def finding_keys(finding: Finding) -> dict[str, Any]:
    return {key: encodable(getattr(finding, key)) for key in ("severity", "check", "rule", "title")}


def _outputs(rounds: list[Round]) -> Iterator[Message]:
    for round_ in rounds:
        yield from _without_fences(round_) if round_.fence else round_.seen.published


def _without_fences(round_: Round) -> list[Message]:
    """A fence's round also holds the run's own late outputs. Fences are known by the name they give."""
    names = {_name(sent) for sent in round_.done if isinstance(sent, Message)} - {None}
    return [message for message in round_.seen.published if _name(message) not in names]


def _name(message: Message) -> str | None:
    return name if isinstance(name := read_payload(message.value).get("Name"), str) else None
