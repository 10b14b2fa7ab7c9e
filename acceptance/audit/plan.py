"""An audit's answer: each cause with its repair, in the order to make them, and a row for each wrong record."""

import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec import Struct

from acceptance.audit.findings import Audit, Tally
from acceptance.audit.problems import KINDS, Divergence, Key, Way
from acceptance.audit.sight import FOREVER
from acceptance.audit.telling import field_lines
from acceptance.audit.wording import dated
from simulator.core.handbooks import PLURAL, Kind

_IDS_A_COMMAND = 200
_NEW = "again, with a new MessageId and a new CreatedAt"
_ADVICE: dict[Way, str] = {
    "restart": "Find what holds the sync up, and let it catch up: nothing is lost while Talent's topic keeps the "
    "messages. In dumps, check first that the outgoing topic was not dumped earlier than Talent's.",
    "overwrite": f"Rebuild each from its message. On a sync that has no such command, have Talent send them {_NEW}.",
    "replay": f"Run their dead letters through the rules again, or have Talent send them {_NEW}.",
    "archive": "If Talent has the record, correct it there. Otherwise archive it.",
    "resend": f"Have Talent send the records named {_NEW}.",
    "republish": f"Publish the handbook again. On a sync that has no such command, have Talent send them {_NEW}.",
}
# A record is mended before those that need it, and published again only when its row is right.
_WAYS = list(_ADVICE)
_HANDBOOKS: list[Kind] = ["country", "currency", "language", "city", "region"]


class Record(Struct, frozen=True):
    type: Kind
    id: str


class Repair(Struct):
    advice: str
    commands: list[str]  # the reference's
    resend: list[Record]  # those that no command mends


class Cause(Struct):
    cause: str
    problem: str
    rule: str
    times: int
    records: int  # that are wrong now
    first: str | None
    last: str | None
    example: str
    repair: Repair | None
    allowed: str | None = None  # why a correct sync may do this


class Wrong(Struct):
    type: Kind
    id: str
    problem: str
    since: str | None
    repair: str
    name: str | None
    cause: int  # its number, from 1
    detail: str


class Plan(Struct):
    causes: list[Cause]
    wrong: list[Wrong]
    put_right: list[Cause]  # bugs that leave no record wrong now
    allowed: list[Cause]


def plan(audit: Audit) -> Plan:
    members: defaultdict[tuple[object, ...], list[Divergence]] = defaultdict(list)
    for found in audit.wrong:
        members[found.cause].append(found)
    made = Plan([], [], [], [])
    for key in sorted(members, key=lambda key: (_turn(audit.causes[key].example), -len(members[key]))):
        own = sorted(members[key], key=lambda found: (bool(found.root), found.time, found.record))
        made.causes.append(_cause(audit, audit.causes[key], own))
        made.wrong += [_wrong(audit, found, len(made.causes)) for found in own]
    for key, tally in sorted(audit.causes.items(), key=lambda item: -item[1].times):
        if key not in members:
            (made.put_right if tally.example.severity == "fail" else made.allowed).append(
                _cause(audit, tally, [])
            )
    return made


def _turn(found: Divergence) -> tuple[int, ...]:
    way = KINDS[found.kind].way
    return way != "restart", way == "republish", _HANDBOOKS.index(found.record[0]), _WAYS.index(way)


def _cause(audit: Audit, tally: Tally, wrong: list[Divergence]) -> Cause:
    found, sort = tally.example, KINDS[tally.example.kind]
    names = ", ".join(name for name, _ in tally.fields.most_common())
    code = (found.code or "a failure").removeprefix("HANDBOOK_SYNC_")
    said = {"type": found.record[0], "fields": names, "in_fields": names and f" in {names}", "code": code}
    text = "a null keeps the old {fields}" if found.check == "null-not-applied" else sort.cause
    return Cause(
        cause=text.format(detail=found.detail, **said),
        problem=sort.problem,
        rule=found.rule,
        times=tally.times,
        records=len(wrong),
        first=dated(tally.first % FOREVER),
        last=dated(tally.last),
        example=f"{audit.ties.label(*found.record, found.name)}: {_detail(audit, found)}",
        repair=repair_of(wrong) if wrong else None,
        allowed=found.allowed or None,
    )


def _detail(audit: Audit, found: Divergence) -> str:
    fields = "; ".join(
        f"{it.field} should be {it.expected}, not {it.found}" for it in field_lines(audit, found)
    )
    return f"{fields}. {found.why}" if fields else found.why


def _wrong(audit: Audit, found: Divergence, cause: int) -> Wrong:
    way, (kind, id) = _way(found), _mended(found)
    repair = {"restart": "let the sync catch up", "resend": f"resend {kind} {id}"}.get(way)
    repair = repair or " && ".join(_commands(way, [found]))
    return Wrong(
        *found.record,
        KINDS[found.kind].problem,
        dated(found.time),
        repair,
        found.name,
        cause,
        _detail(audit, found),
    )


def _way(found: Divergence) -> Way:
    way = KINDS[found.kind].way
    if found.is_spurious:
        return "archive"
    return "resend" if way == "overwrite" and found.overwrite is None else way


def _mended(found: Divergence) -> Key:
    return found.through if found.through and _way(found) == "resend" else found.record


def repair_of(wrong: Sequence[Divergence]) -> Repair:
    by_way: defaultdict[Way, list[Divergence]] = defaultdict(list)
    for found in wrong:
        by_way[_way(found)].append(found)
    resend = dict.fromkeys(Record(*_mended(found)) for found in by_way.get("resend", ()))
    commands = [command for way, own in by_way.items() for command in _commands(way, own)]
    return Repair(" ".join(_ADVICE[way] for way in by_way), commands, list(resend))


def _commands(way: Way, wrong: list[Divergence]) -> Iterator[str]:
    for kind in (kind for kind in _HANDBOOKS if any(found.record[0] == kind for found in wrong)):
        own = [found for found in wrong if found.record[0] == kind]
        overwrite = ["replay", "overwrite", "--yes", f"--type={kind}"]
        if way == "republish":
            yield f"handbook-sync republish {PLURAL[kind]}"
        elif way == "replay":
            yield from _for_each(["dlq", "replay", f"--type={kind}"], "--id=", own)
        elif way == "overwrite":
            yield from _for_each(overwrite, "--id=", [found for found in own if not found.overwrite])
            for found in (found for found in own if found.overwrite):
                yield from _for_each([*overwrite, f"--message-id={found.overwrite}"], "--id=", [found])
        # An overwrite restores an archived record.
        yield from _for_each(
            ["archive", kind, "--"],
            "",
            [it for it in own if way == "archive" or (way == "overwrite" and it.archived)],
        )


def _for_each(words: list[str], flag: str, wrong: list[Divergence]) -> Iterator[str]:
    for start in range(0, len(wrong), _IDS_A_COMMAND):
        ids = (flag + found.record[1] for found in wrong[start : start + _IDS_A_COMMAND])
        yield shlex.join(["handbook-sync", *words, *ids])
