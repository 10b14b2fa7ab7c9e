"""Everything a scenario may say. The reader and the JSON Schema for editors both come from here.

`python -m scenarios.format.grammar > scenarios/scenario.schema.json` writes the schema again.
"""

import json
from typing import get_args

from scenarios.format import limits
from scenarios.format.chaos import RANDOM_FAULTS
from scenarios.format.nodes import Mistake, Node
from scenarios.format.shapes import (
    Schema,
    Shape,
    any_spelling,
    either,
    keyword,
    list_of,
    mapping_of,
    nullable,
    number,
    one_of,
    record,
    scalar,
    step,
)
from scenarios.format.values import (
    BASE64,
    DURATION,
    ENVELOPE,
    ERROR_CODE,
    ERROR_CODES,
    FLAG,
    HEADERS,
    INCOMING,
    JSON_VALUE,
    MOMENT,
    OUTGOING,
    OWN_VALUE,
    TALENT_TOPICS,
    TEXT,
    VERSION,
)
from scenarios.script import Move
from simulator.core.actions import FaultSpec, Point, read_fault
from simulator.core.expectations import NO_DEAD_LETTER, SubscriptionState
from simulator.core.handbooks import KINDS, OUT_TOPIC, PLURAL, Kind, Metric, Outcome, Status
from simulator.faults.errors import ERRORS
from simulator.faults.kinds import FaultName
from simulator.talent import DENSE, FAULTS, PROFILES, Size

_DEFINITIONS: dict[str, Schema] = {}


def _defined(name: str, shape: Shape) -> Shape:
    """The schema holds it once, however often it is used."""
    _DEFINITIONS[name] = shape.schema
    return Shape(shape.read, {"$ref": f"#/definitions/{name}"})


def _described(description: str, shape: Shape) -> Shape:
    return Shape(shape.read, {"description": description} | shape.schema)


_OPTIONAL_TEXT = _defined("optional-text", nullable(TEXT))
_COUNT = number(int, 0, 10**9)
_RATE = number(float, 0, 1)
_TALENT_HANDBOOK = keyword({PLURAL[kind]: kind for kind in INCOMING}, {kind: kind for kind in INCOMING})
_DELIVERY = {
    "key": _OPTIONAL_TEXT,
    "partition": number(int, 0, 99_999),
    "headers": _defined("headers", HEADERS),
    "timestamp": _described("The broker's, in milliseconds since 1970", number(int, -1, 2**63 - 1)),
}


def _record_of(kinds: tuple[Kind, ...] = KINDS, **more: Shape) -> Shape:
    """Such as `{country: norway}`."""
    return one_of({kind: record({kind: TEXT, **more}, [kind]) for kind in kinds})


def _event(kind: Kind) -> Shape:
    words = INCOMING[kind]
    payload = dict.fromkeys(words, _OPTIONAL_TEXT)
    if "region" in payload:
        payload["region"] = nullable(either(TEXT, record({"id": TEXT, "name": _OPTIONAL_TEXT}, ["id"]), "id"))
    wire_names = {name: word for word, name in words.items()}
    shapes = {
        "id": TEXT,
        **payload,
        "at": _described("CreatedAt: an offset such as 10s, or a time", MOMENT),
        "created_at": _described("CreatedAt as any text, sent unchecked", _OPTIONAL_TEXT),
        "message_id": _OPTIONAL_TEXT,
        "contract_version": nullable(_COUNT),
        **_DELIVERY,
        "extra": _described("More payload fields, such as your own slots", mapping_of(JSON_VALUE)),
        "absent": _described("Fields to leave out", list_of(keyword(["id", *words, *ENVELOPE], wire_names))),
    }
    return _defined(kind, record(shapes, ["id"], wire_names))


_EVENTS: dict[str, Shape] = {kind: _event(kind) for kind in INCOMING}
_RAW = record(
    {
        "topic": keyword(TALENT_TOPICS, {topic: topic for topic in TALENT_TOPICS.values()}),
        "value": _OPTIONAL_TEXT,
        "value_base64": BASE64,
        "key_base64": BASE64,
        **_DELIVERY,
    },
    ["topic"],
)
_ADMIN = keyword(["archive", "restore"])
_FAULT_COUNT = number(int, 0, limits.RANDOM_FAULTS)
_WITH_CLAUSE = r"\s([Tt][Oo]|[Ff][Oo][Rr])\s"


def _fault(node: Node, field: str) -> FaultSpec:
    try:
        spec = read_fault(TEXT.read(node, field))
        if spec.at is not None:
            raise ValueError("leave out `at`: a scenario's fault comes at its place among the steps")
    except ValueError as error:
        raise Mistake(str(error), node.line, field) from None
    DURATION.read(Node(f"{spec.seconds or 0:f}", node.line), field)
    return spec


def _random_faults(node: Node, field: str) -> list[FaultSpec]:
    """Each as often as it is to happen."""
    counts: dict[FaultSpec, int] = {}
    for key, child in mapping_of(Shape(lambda child, _: child, {})).read(node, field).items():
        spec = _fault(Node(key, child.line), where := f"{field}.{key[:60]}")
        if spec in counts or spec.name not in RANDOM_FAULTS:
            problem = "given twice" if spec in counts else f"use one of: {', '.join(RANDOM_FAULTS)}"
            raise Mistake(problem, child.line, where)
        counts[spec] = _FAULT_COUNT.read(child, where)
    return [spec for spec, count in counts.items() for _ in range(count)]


_FAULT_SCHEMA = {"anyOf": [keyword(get_args(FaultName)).schema, {"type": "string", "pattern": _WITH_CLAUSE}]}
_SAID_FAULT = _defined("said-fault", Shape(_fault, _FAULT_SCHEMA))
_COUNTED = record(dict.fromkeys(RANDOM_FAULTS, _FAULT_COUNT)).schema
_COUNTED["patternProperties"][_WITH_CLAUSE] = _FAULT_COUNT.schema
_RANDOM_FAULTS = _defined("random-faults", Shape(_random_faults, _COUNTED))
_TRAFFIC = record(
    {
        "events": number(int, 1, limits.MESSAGES),
        "profile": keyword(list(PROFILES)),
        "rates": record({name: _described(what, _RATE) for name, what in FAULTS.items()}),
        "world": keyword({"usual": Size(), "dense": DENSE}),
        "new_cities": _described("The share of changes that add a city which never changes again", _RATE),
        "over": DURATION,
        "faults": _RANDOM_FAULTS,
        "optional_faults": _described("Left out unless the target file asks for them", _RANDOM_FAULTS),
        "overlap": _described(
            "How many faults may be in force at once", number(int, 1, limits.RANDOM_FAULTS)
        ),
    },
    ["events"],
)
_RESYNC_STAGE = keyword(["full", "open", "reemit", "reread", "close", "reconcile"])
_NEW = keyword({"new": True, "original": False})
_RESYNC = record(
    {
        "do": _RESYNC_STAGE,
        "by": keyword(["reemit", "reread"]),
        "created_at": _NEW,
        "message_ids": _NEW,
        "only": list_of(_TALENT_HANDBOOK),
    },
    ["do"],
)


_FAULT = record(
    {
        "do": _SAID_FAULT,
        "instance": number(int, 0, 99),
        "after": keyword(get_args(Point)),
        "optional": FLAG,
        "at": _described("The point on the wire that it is aimed at, such as: commit of *cities*", TEXT),
        "error": _described("Of a refusal", keyword(list(ERRORS))),
    },
    ["do"],
)

_IN_BURST: dict[str, Shape] = {
    **_EVENTS,
    "raw": _defined("raw", _RAW),
    "tombstone": _defined("talent-record", _record_of(tuple(INCOMING))),
    "delete": _defined("talent-record", _record_of(tuple(INCOMING))),
    "traffic": _defined("traffic", _TRAFFIC),
    "archive": _defined("record", _record_of()),
    "restore": _defined("record", _record_of()),
    "overwrite": _defined("overwrite", _record_of(message_id=TEXT)),
    "race": _defined(
        "race",
        one_of({kind: record({kind: _EVENTS[kind], "admin": _ADMIN}, [kind, "admin"]) for kind in INCOMING}),
    ),
    "resync": _defined("resync", either(_RESYNC_STAGE, _RESYNC, "do")),
    "fault": _defined("fault", either(_SAID_FAULT, _FAULT, "do")),
    "wait": DURATION,
}

_HANDBOOK_TOPIC = keyword({PLURAL[kind]: OUT_TOPIC[kind] for kind in KINDS}, {k: OUT_TOPIC[k] for k in KINDS})
_ANY_TOPIC = Shape(
    lambda node, field: (TEXT if "." in str(node.value) else _HANDBOOK_TOPIC).read(node, field),
    {"anyOf": [_HANDBOOK_TOPIC.schema, {"type": "string", "pattern": r"\."}]},
)
_SUBSCRIBER = record(
    {
        "name": TEXT,
        "do": keyword(get_args(Move)),
        "to": list_of(_ANY_TOPIC),
        "every": DURATION,
        "after": _COUNT,
    },
    ["name", "do"],
)
_REPLAY = record(
    {**dict.fromkeys(INCOMING, TEXT), "handbook": _TALENT_HANDBOOK, "id": TEXT, "code": ERROR_CODE}
)


def _expectation(key: str, shape: Shape, required: tuple[str, ...] = (), **more: Shape) -> Shape:
    grounds = {
        "rule": _described("The rule to cite when this is not met, such as R4", TEXT),
        "ruling": _described("Rests on a ruling of ours, so another sync is not failed for it", FLAG),
        "fails": _described("The scenario's known failure is that this is not met", FLAG),
    }
    return record({key: shape, **more, **grounds}, [key, *required])


_DEAD_LETTER = _defined(
    "dead-letter",
    keyword(ERROR_CODES | {"none": NO_DEAD_LETTER}, {code: code for code in ERROR_CODES.values()}),
)
# Only version 1 has blanks. A sync keeps no empty text, so there one can only mean null.
_EXPECTED_TEXT = Shape(
    lambda node, field: _OPTIONAL_TEXT.read(node, field) if node.value or node.quoted else None,
    _OPTIONAL_TEXT.schema,
)


def _record_expectation(kind: Kind) -> Shape:
    words = OUTGOING[kind]
    fields = dict.fromkeys(words, _EXPECTED_TEXT) | {"archived": FLAG, "at": MOMENT}
    return _expectation(
        kind,
        TEXT,
        outcome=_defined("outcome", keyword(get_args(Outcome))),
        exists=FLAG,
        fields=record(fields, also={name: word for word, name in words.items()}),
        extra=_described("Slots of your own, with the value of each", mapping_of(OWN_VALUE)),
        checkpoint=_defined("status", keyword(get_args(Status))),
        last_event_id=TEXT,
        dead_letter=_DEAD_LETTER,
        published=_COUNT,
    )


_METRIC = keyword(get_args(Metric), {f"handbook_sync_{metric}_total": metric for metric in get_args(Metric)})
_EXPECT = one_of(
    {
        **{kind: _record_expectation(kind) for kind in KINDS},
        "metric": _expectation("metric", _METRIC, at_least=_COUNT, at_most=_COUNT, exactly=_COUNT),
        "candidates": _expectation("candidates", list_of(_IN_BURST["archive"])),
        "action": _expectation("action", keyword(["done", "refused"])),
        "subscriber": _expectation(
            "subscriber",
            TEXT,
            state=keyword(get_args(SubscriptionState)),
            acknowledged=_COUNT,
            records=_COUNT,
            equals_replica=FLAG,
        ),
        "talent_readers": _expectation("talent_readers", keyword(["none"])),
    }
)
_AT_BARRIER = {
    "drain": Shape(nullable(scalar("nothing after `drain`", [""].index, {})).read, {"enum": [None, ""]}),
    "replay": either(keyword(["all"]), _REPLAY, "all"),
    "subscriber": _SUBSCRIBER,
    "expect": _EXPECT,
}
# Written out before the steps are read, so it is here only for editors and for hints. Its steps may hold <columns>.
_IN_BURST["repeat"] = _described(
    "Its `steps`, once for each value of the columns in `for`", Shape(TEXT.read, {"type": "object"})
)
_BURST = list_of(_defined("step-in-burst", step(_IN_BURST, elsewhere=[*_AT_BARRIER, "burst"])))

_VERSIONS = [str(number) for number in range(1, VERSION + 1)]
_HEAD = {
    "version": scalar(
        f"{' or '.join(_VERSIONS)}, the versions that this synclab reads",
        lambda text: _VERSIONS.index(text) + 1,
        {"enum": [*map(int, _VERSIONS), *_VERSIONS]},
    ),
    "name": TEXT,
    "description": TEXT,
    "covers": _described("Requirements and rules, such as AC4, A2 and R5", list_of(TEXT)),
    "tags": _described("For choosing it, as in `synclab run --tag smoke`", list_of(TEXT)),
    "known_failure": _described("The ticket of the bug for which it is expected to fail", _OPTIONAL_TEXT),
    "fails": _described(
        "The checks that the known failure fails, such as stale-applied", list_of(_OPTIONAL_TEXT)
    ),
    "unsent": _described("Ids that steps name on purpose, though no step sends them", list_of(TEXT)),
    "examples": _described(
        "Rows of values for each <column>; it runs once a row", Shape(TEXT.read, {"type": "array"})
    ),
    "seed": number(int, 0, 2**64 - 1),
    "instances": number(int, 1, limits.INSTANCES),
}
_STEP = _defined("step", step(_IN_BURST | {"burst": _BURST} | _AT_BARRIER, bare=["drain"]))
SCENARIO = record(_HEAD | {"steps": list_of(_STEP)}, ["steps"])


def schema_text() -> str:
    head = {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": f"synclab scenario, version {VERSION}",
    }
    # Any key or word may be a <column> there, so a file with examples is left to `synclab check`.
    with_examples = {"not": {"propertyNames": {"not": {"pattern": any_spelling(["examples"])}}}}
    return json.dumps(
        head | {"anyOf": [SCENARIO.schema, with_examples]} | {"definitions": _DEFINITIONS},
        separators=(",", ":"),
    )


if __name__ == "__main__":
    print(schema_text())
