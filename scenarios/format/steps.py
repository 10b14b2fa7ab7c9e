"""Turn the steps of a file, as the grammar read them, into the steps of a script."""

from collections.abc import Iterable, Iterator
from random import Random
from typing import Any

from scenarios.format import limits
from scenarios.format.chaos import Chaos, episodes, paced
from scenarios.format.message_builder import MessageBuilder
from scenarios.format.nodes import Mistake
from scenarios.format.shapes import Fields
from scenarios.format.values import INCOMING, OUTGOING
from scenarios.script import Burst, Drain, ReplayDeadLetters, Step, Subscription, Wait
from simulator.core.actions import Action, Fault
from simulator.core.expectations import (
    ExpectAction,
    Expectation,
    ExpectCandidates,
    ExpectMetric,
    ExpectNoTalentReaders,
    ExpectRecord,
    ExpectSubscriber,
)
from simulator.core.handbooks import OUT_TOPIC, SOURCE_TOPIC
from simulator.core.messages import Message
from simulator.core.ticks import format_ticks, parse_ticks
from simulator.core.words import suggestion
from simulator.faults.errors import ERRORS
from simulator.faults.kinds import AIMED

# A longer re-emission goes as one burst, since a barrier for each record would be slow on real servers.
_MOST_REEMITTED_SINGLY = 20


def _check_traffic(written: list[Fields], events: int) -> None:
    """Refuse too much before any of it is generated."""
    faults = 0
    for outer in written:
        for fields in outer.get("burst", [outer]):
            if traffic := fields.get("traffic"):
                events += traffic["events"]
                faults += len(_chaos(traffic))
                if events > limits.MESSAGES:
                    raise traffic.mistake(f"a scenario holds at most {limits.MESSAGES:,} messages", "events")
                if faults > limits.ALL_RANDOM_FAULTS:
                    raise traffic.mistake(
                        f"a scenario holds at most {limits.ALL_RANDOM_FAULTS:,} random faults", "faults"
                    )


def _chaos(traffic: Fields) -> list[Chaos]:
    return [
        Chaos(spec, key != "faults") for key in ("faults", "optional_faults") for spec in traffic.get(key, ())
    ]


class StepBuilder:
    def __init__(self, seed: int, instances: int, messages: int) -> None:
        """`messages` are those of the file's earlier examples, which count towards its limit."""
        self.messages = messages
        self.mistakes: list[Mistake] = []
        self.verbatim: list[Message] = []
        self.failing: list[Fields] = []  # the expectations that are marked `fails`
        self._message_builder = MessageBuilder(seed)
        self._random = Random(f"{seed}/faults")
        self._instances = instances
        self._subscribers: set[str] = set()

    def build(self, written: list[Fields]) -> tuple[Step, ...]:
        """Goes on after a mistake, but raises at a limit."""
        _check_traffic(written, self.messages)
        return tuple(self._each(written))

    def _each(self, written: list[Fields]) -> Iterator[Step]:
        for fields in written:
            try:
                yield from self._one(fields)
            except Mistake as wrong:
                if self.messages > limits.MESSAGES or self._message_builder.bytes_sent > limits.MESSAGE_BYTES:
                    raise
                self.mistakes.append(wrong)

    def _one(self, fields: Fields) -> list[Step]:
        ((name, body),) = fields.items()
        if name == "burst":
            parts = tuple(unbundled(self._each(body)))
            if sum(isinstance(part, Fault) and part.watches for part in parts) > 1:
                raise fields.mistake("a burst can aim only one fault", name)
            return [Burst(parts)]
        steps = list(self._steps(name, body))
        self.messages += sum(isinstance(part, Message) for part in unbundled(steps))
        if self.messages > limits.MESSAGES:
            raise fields.mistake(f"a scenario holds at most {limits.MESSAGES:,} messages", name)
        return steps

    def _steps(self, name: Any, body: Any) -> Iterator[Step]:
        match name:
            case _ if name in SOURCE_TOPIC:
                yield self._message_builder.event(name, body)
            case "raw":
                yield (raw := self._message_builder.raw(body))
                self.verbatim += [] if raw.value is None else [raw]  # a tombstone is only its id
            case "tombstone":
                kind, fields = body
                yield Message(SOURCE_TOPIC[kind], fields[kind].encode(), None)
            case "delete":
                self._message_builder.delete(*body)
            case "traffic":
                yield from self._traffic(body)
            case "archive" | "restore" | "overwrite":
                kind, fields = body
                yield Action(name, kind, fields[kind], fields.get("message_id"))
            case "race":
                kind, fields = body
                event = self._message_builder.event(kind, fields[kind])
                yield Burst((event, Action(fields["admin"], kind, fields[kind]["id"])))
            case "resync":
                yield from self._resync(body)
            case "fault":
                yield from _fault(body)
            case "wait":
                yield Wait(body)
            case "drain":
                yield Drain()
            case "replay":
                yield _replay(body)
            case "subscriber":
                yield _subscription(body, self._subscribers)
            case "expect":
                yield _expectation(*body)
                self.failing += [body[1]] if body[1].get("fails") else []

    def _traffic(self, fields: Fields) -> Iterable[Burst]:
        items, seconds = self._message_builder.traffic(fields), fields.get("over", 0)
        if faults := _chaos(fields):
            return episodes(items, seconds, faults, fields.get("overlap", 1), self._instances, self._random)
        return [Burst(tuple(paced(items, seconds)))]

    def _resync(self, fields: Fields) -> Iterator[Step]:
        whole = fields["do"] == "full"
        stages = ["open", fields.get("by", "reemit"), "close", "reconcile"] if whole else [fields["do"]]
        _only_with(fields, ["by"], whole, "`do: full`")
        _only_with(fields, ["created_at", "message_ids", "only"], "reemit" in stages, "a re-emission")
        for stage in stages:
            if stage != "reemit":
                name: Any = stage if stage == "reconcile" else f"resync-{stage}"
                yield Action(name)
                continue
            messages = self._message_builder.reemit(
                new_times=fields.get("created_at", True),
                new_ids=fields.get("message_ids", True),
                kinds=fields.get("only"),
            )
            yield from messages if len(messages) <= _MOST_REEMITTED_SINGLY else [Burst(tuple(messages))]


def unbundled(steps: Iterable[Step]) -> Iterator[Message | Action | Fault | Wait]:
    for step in steps:
        if isinstance(step, Burst):
            yield from step.steps
        elif isinstance(step, Message | Action | Fault | Wait):
            yield step


def _only_with(fields: Fields, keys: Iterable[str], allowed: bool, what: str) -> None:
    for key in keys:
        if key in fields and not allowed:
            raise fields.mistake(f"goes only with {what}", key)


def _fault(fields: Fields) -> Iterator[Step]:
    spec, given = fields["do"], {key: value for key, value in fields.items() if key != "do"}
    _only_with(fields, ["at"], spec.name in AIMED, f"one of {', '.join(AIMED)}")
    _only_with(fields, ["error"], spec.name == "refuse", "refuse")
    if spec.name in AIMED and not given.get("at", "").strip():
        raise fields.mistake(f"say where, as in `{{do: {spec.name}, at: commit of *cities*}}`")
    if spec.name == "refuse" and "error" not in given:
        raise fields.mistake(f"say with which `error`: {', '.join(ERRORS)}")
    yield (fault := Fault(spec.name, rate=spec.rate, **given))
    if spec.seconds is not None and (cure := fault.cure()):
        yield from (Wait(spec.seconds), cure)


def _replay(fields: Fields) -> ReplayDeadLetters:
    for kind in INCOMING:
        if kind in fields:
            _only_with(fields, fields.keys() - {kind, "code"}, False, "a step that names no other record")
            return ReplayDeadLetters(kind, fields[kind], fields.get("code"))
    return ReplayDeadLetters(fields.get("handbook"), fields.get("id"), fields.get("code"))


def _subscription(fields: Fields, known: set[str]) -> Subscription:
    """Adds the name that it registers to `known`."""
    name = fields["name"]
    if fields["do"] in ("register", "replace"):
        known.add(name)
    elif name not in known:
        hint = suggestion(name, sorted(known)) or "add one with `do: register`"
        raise fields.mistake(f"no earlier step registers {name!r}; {hint}", "name", about=name)
    subscribes = fields["do"] in ("register", "replace", "edit")
    _only_with(fields, ["to", "every"], subscribes, "register, replace or edit")
    _only_with(fields, ["after"], fields["do"] in ("fail", "crash"), "fail or crash")
    topics = tuple(fields.get("to", OUT_TOPIC.values() if subscribes else ()))
    return Subscription(name, fields["do"], topics, fields.get("every"), fields.get("after", 0))


def _with_bounds(parts: dict[str, Any], fields: Fields) -> dict[str, Any]:
    bounds = parts.keys() & {"at_least", "at_most", "exactly"}
    if not bounds or ("exactly" in bounds and len(bounds) > 1):
        raise fields.mistake("give either `exactly`, or `at_least` or `at_most` or both")
    if "exactly" in parts:
        parts["at_least"] = parts["at_most"] = parts.pop("exactly")
    if parts.setdefault("at_least", 0) > parts.get("at_most", parts["at_least"]):
        raise fields.mistake("`at_least` is above `at_most`")
    return parts


def _expectation(form: Any, fields: Fields) -> Expectation:
    subject = fields[form]
    parts = {key: value for key, value in fields.items() if key not in (form, "fails")}
    checks = [key for key, value in parts.items() if key not in ("rule", "ruling") and value != {}]
    parts["line"] = fields.line
    match form:
        case "metric":
            return ExpectMetric(subject, **_with_bounds(parts, fields))
        case "candidates":
            return ExpectCandidates(tuple((kind, record[kind]) for kind, record in subject), **parts)
        case "action":
            return ExpectAction(subject, **parts)
        case "talent_readers":
            return ExpectNoTalentReaders(**parts)
    if not checks:
        example = "state: active" if form == "subscriber" else "exists: true"
        raise fields.mistake(f"expects nothing; add a check such as `{example}`")
    if form == "subscriber":
        return ExpectSubscriber(subject, **parts)
    if "fields" in parts:
        parts["fields"] = {
            OUTGOING[form][word]: format_ticks(parse_ticks(value)) if word == "at" else value
            for word, value in parts["fields"].items()
        }
    if extra := parts.pop("extra", None):
        parts["fields"] = parts.get("fields", {}) | dict(extra)
    return ExpectRecord(form, subject, **parts)
