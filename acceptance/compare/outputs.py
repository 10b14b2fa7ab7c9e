"""The same traffic, played to two syncs: on which records their outputs differ, and whether the rules allow it.

Neither sync is the standard. The checker judges each alone, and a difference is whatever its findings on that record
make it: a broken rule, a ruling of the sync's own, or a choice that no rule settles.
"""

import json
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby, zip_longest
from pathlib import Path
from typing import NamedTuple

from msgspec import structs

from acceptance.checker.catalogue import CHECKS
from acceptance.checker.inference.near_matches import is_rounding
from acceptance.checker.verdict import Cause, Verdict, worst
from acceptance.engine.case import Case
from acceptance.engine.fitting import fit_script
from acceptance.engine.jobs import run_cases
from acceptance.engine.published import published_in
from acceptance.engine.running import Run, Subject, open_worlds
from scenarios.script import Script
from simulator.core.envelope import read_envelope, ticks_of
from simulator.core.handbooks import KINDS, OUT_KIND, OUTGOING_FIELDS, Handbooks, Kind
from simulator.core.history import Payload
from simulator.core.ticks import format_ticks
from simulator.talent import DENSE, Traffic
from simulator.target import Codec, Target

SIDES = ("A", "B")
# Its id is None for the messages of a handbook that name no record.
_Record = tuple[Kind, str | None]
_State = dict[str, str]  # each field as JSON


class Disagreement(NamedTuple):
    what: str  # such as "event 3: Name"
    first: str
    second: str


@dataclass(frozen=True)
class RecordDifference:
    kind: Kind
    id: str | None
    disagreements: list[Disagreement]
    verdict: Verdict  # a pass is an allowed one
    why: str
    check: str = ""


@dataclass(frozen=True)
class OutputComparison:
    runs: tuple[Run, Run]
    records: int = 0
    differences: list[RecordDifference] = field(default_factory=list)
    unseen: list[str] = field(default_factory=list)  # what could not be compared

    @property
    def verdict(self) -> Verdict:
        return worst(["pass" if self.records else "inconclusive", *(run.verdict for run in self.runs)])


def seeded_script(seed: int, profile: str, events: int, actions: Container[str]) -> Script:
    """One message at a time, so that no race can part the two."""
    rates = {name: 0.0 for name in ("archive", "restore") if name not in actions}
    traffic = Traffic(seed, profile, rates=rates, size=DENSE, plain_ids=True)
    return Script(f"{profile} traffic of seed {seed}", tuple(traffic.take(events)), seed)


def fitted_to_both(script: Script, targets: Iterable[Target | None]) -> Script:
    """Or the one whose contract has fewer fields, or coarser times, would get other traffic."""
    for target in filter(None, targets):
        script, _ = fit_script(script, Codec(target))
    return structs.replace(script, verbatim=tuple(script.messages)) if script.verbatim else script


def play_to(subject: Subject, target: Target | None, script: Script, logs: Path) -> Run:
    with open_worlds(subject, logs, target=target) as worlds:
        (run,) = run_cases([Case(script)], worlds)
    return run


def compare_outputs(
    first: Run, second: Run, targets: Sequence[Target | None] = (None, None)
) -> OutputComparison:
    runs = first, second
    if idle := [
        f"{side} was {run.findings[0].title}" for side, run in _sides(runs) if not run.history.rounds
    ]:
        return OutputComparison(runs, unseen=idle)
    own = list(map(_fields, runs, targets))
    fields = {kind: [name for name in own[0][kind] if name in own[1][kind]] for kind in KINDS}
    unseen = [
        f"{kind}.{name} is not in both contracts"
        for kind in KINDS
        for name in dict.fromkeys([*OUTGOING_FIELDS[kind], *own[0][kind], *own[1][kind]])
        if name not in fields[kind]
    ]
    blind = [side for side, run in _sides(runs) if "replica" in run.history.setup.blind]
    unseen += [f"the replica of {side} cannot be seen" for side in blind]
    one, other = (_outputs(run, fields, rows=not blind) for run in runs)
    records = list(one | other)
    if unlike := sum(one[it].inputs != other[it].inputs for it in records if it in one and it in other):
        unseen.append(
            f"{unlike:,} records got other messages in A than in B: their contracts cannot spell the same"
        )
    differences = [
        _rated(record, found, runs)
        for record in records
        if (found := list(_disagreements(one.get(record, _Output()), other.get(record, _Output()))))
    ]
    order = ("fail", "inconclusive", "pass")
    return OutputComparison(
        runs, len(records), sorted(differences, key=lambda it: order.index(it.verdict)), unseen
    )


def _fields(run: Run, target: Target | None) -> dict[Kind, list[str]]:
    outgoing = Handbooks(run.history.setup.fields).outgoing
    absent = {kind: target.contract.unjudged(kind) if target else () for kind in KINDS}
    return {kind: [name for name in outgoing[kind] if name not in absent[kind]] for kind in KINDS}


def _sides(runs: Sequence[Run]) -> Iterator[tuple[str, Run]]:
    return zip(SIDES, runs, strict=True)


@dataclass
class _Output:
    inputs: list[object] = field(default_factory=list)  # each message's time and payload
    events: list[_State] = field(default_factory=list)
    letters: dict[int, str] = field(default_factory=dict)  # the code, by the number of the message
    row: _State | None = None


def _outputs(run: Run, fields: dict[Kind, list[str]], *, rows: bool) -> dict[_Record, _Output]:
    found: dict[_Record, _Output] = {}
    plain = Handbooks(run.history.setup.fields).plain
    for number, judged in enumerate(run.judgement.judged_inputs, 1):
        if judged.kind:
            output = found.setdefault((judged.kind, judged.id), _Output())
            body, payload = read_envelope(judged.message.value)
            output.inputs.append((ticks_of(body.get("CreatedAt")), payload))
            if judged.code or judged.outcome in ("conflict", "dead-lettered"):
                output.letters[number] = judged.code or "no code"
    sent: set[bytes | None] = set()
    for message in published_in(run.history.rounds):
        # The same event may be sent again, at any time.
        if (kind := OUT_KIND.get(message.topic)) and message.value not in sent:
            body, payload = read_envelope(message.value)
            sent.update([message.value] if body.get("MessageId") else ())
            id = str(payload.get("Id") or (message.key or b"").decode(errors="replace"))
            found.setdefault((kind, id), _Output()).events.append(_state(plain(kind, payload), fields[kind]))
    for kind, own in run.judgement.replica.items() if rows else ():
        for id, row in own.items():
            found.setdefault((kind, id), _Output()).row = _state(plain(kind, row), fields[kind])
    return found


def _state(payload: Payload, fields: Sequence[str]) -> _State:
    """A field that is left out is null, and a time has one spelling."""
    values = {name: payload.get(name) for name in fields}
    if (ticks := ticks_of(values.get("LastEventAt"))) is not None:
        values["LastEventAt"] = format_ticks(ticks)
    return {name: json.dumps(value, ensure_ascii=False) for name, value in values.items()}


def _disagreements(one: _Output, other: _Output) -> Iterator[Disagreement]:
    """Of the events only the first that differs, since the rest are then out of step."""
    events = [[state for state, _ in groupby(output.events)] for output in (one, other)]
    pairs = enumerate(zip_longest(*events), 1)
    if parted := next(((number, pair) for number, pair in pairs if pair[0] != pair[1]), None):
        yield from _between(f"event {parted[0]}", *parted[1])
    if len(one.events) != len(other.events):
        yield Disagreement("events in all", str(len(one.events)), str(len(other.events)))
    for number in sorted(one.letters.keys() | other.letters.keys()):
        first, second = (output.letters.get(number, "none") for output in (one, other))
        if first != second:
            yield Disagreement(f"dead letter of message {number}", first, second)
    if one.row != other.row:
        yield from _between("replica", one.row, other.row)


def _between(what: str, one: _State | None, other: _State | None) -> Iterator[Disagreement]:
    if one and other:
        yield from (
            Disagreement(f"{what}: {name}", one[name], other[name])
            for name in one
            if one[name] != other[name]
        )
    else:
        yield Disagreement(
            what, *(f"{it['Name']} at {it['LastEventAt']}" if it else "none" for it in (one, other))
        )


def _rated(record: _Record, found: list[Disagreement], runs: Sequence[Run]) -> RecordDifference:
    kind, id = record
    own = (kind, id) if id else None
    causes = [
        (cause.severity, cause.changes != "last digits", side, cause.check)
        for side, run in _sides(runs)
        for about in {own, None}  # a ruling on a dead letter may name no record
        for cause in run.judgement.by_record.get(about, ())
        if (_can_explain(cause, found, about == own) if cause.severity == "note" else about == own)
    ]
    if causes:
        severity, _, side, name = min(causes)  # the worst, and of rulings the one that fits most closely
        check = CHECKS[name]
        how = {"fail": "breaks", "inconclusive": "may break", "note": "has its own ruling on"}[severity]
        why = f"{side} {how} {check.rule or 'a rule'}: {check.finds}"
        return RecordDifference(kind, id, found, "pass" if severity == "note" else severity, why, name)
    if unsound := [side for side, run in _sides(runs) if run.verdict != "pass"]:
        why = (
            f"This record breaks no rule, but may follow from what kept {' and '.join(unsound)} from passing."
        )
        return RecordDifference(kind, id, found, "inconclusive", why)
    why = "Both keep the rules. It follows from another record, a retry's timing, a contract, or a choice left open."
    return RecordDifference(kind, id, found, "pass", why)


def _can_explain(ruling: Cause, found: Sequence[Disagreement], on_the_record: bool) -> bool:
    """By what the catalogue says that it changes."""
    match ruling.changes:
        case None | "checkpoint":
            return False
        case "letter" | "rejection":
            return (any if on_the_record else all)(it.what.startswith("dead letter") for it in found)
        case "last digits":
            return all(map(_is_rounded, found))
    return on_the_record


def _is_rounded(disagreement: Disagreement) -> bool:
    one, other = (ticks_of(text.strip('"')) for text in disagreement[1:])
    return one is not None and other is not None and (is_rounding(one, other) or is_rounding(other, one))
