"""Where production's captured outputs first differ from what the rules give for the same inputs.

A capture is a window on compacted topics, so this is lenient where the checker is not: versions may be
missing in between, and outputs whose input lies outside the capture are only counted. Not all of the
administrator's actions are known, so `IsArchived` is not compared.
"""

from collections import defaultdict
from dataclasses import dataclass, field

from acceptance.checker.records import APPLIED
from acceptance.checker.verdict import Difference, Finding, JudgedInput
from acceptance.checker.wording import clock, differences, place
from acceptance.harness.running import Run
from scenarios.captures import Capture
from simulator.core.envelope import read_envelope, read_payload, ticks_of
from simulator.core.handbooks import (
    COUNTRY_NOT_FOUND,
    DEAD_LETTER_TOPIC,
    FIELDS,
    OUT_KIND,
    OUT_TOPIC,
    SOURCE_TOPIC,
    Kind,
)
from simulator.core.history import Payload
from simulator.core.messages import Message
from simulator.core.ticks import TICKS_PER_MILLISECOND

# An output that is owed for this long is missing, not late.
_GRACE_MS = 60_000

# A record's version, by the microsecond, which is all that another sync need keep.
_Version = tuple[Kind, str, int]


@dataclass
class Comparison:
    compared: int = 0
    outside: int = 0  # outputs of inputs that the capture does not hold
    pending: int = 0  # outputs that production may have published after the capture ended
    differences: list[Finding] = field(default_factory=list)  # in the order of their inputs


def own_inputs(capture: Capture, run: Run) -> list[JudgedInput]:
    """What became of each of the capture's messages, without those of the prelude."""
    return [judged for judged in run.judgement.judged_inputs if judged.round >= len(capture.prelude)]


def compare_with_production(capture: Capture, expected: Run) -> Comparison:
    """`expected` is the capture replayed one message at a time on a sync that follows the rules."""
    return _Comparer(capture, expected).compare()


class _Comparer:
    def __init__(self, capture: Capture, expected: Run) -> None:
        self._outputs, self._inputs = capture.outputs, capture.messages
        self._result = Comparison()
        self._found: dict[int, Finding] = {}
        self._answered: set[int] = set()  # inputs for which production published something
        self._newest: dict[tuple[Kind, str], tuple[int, int]] = {}  # its time, and its input
        self._final_regions = expected.judgement.replica.get("region", {})

        # Inputs are known by their index. Production met those older than the state in another state.
        since = capture.state[0].ts if capture.state else 0
        # With neither a state nor the log's beginning, production may have had a country that the replay lacks.
        partial = not capture.state and not _from_the_beginning(capture.messages)
        self._judged: dict[int, JudgedInput] = {
            index: judged
            for index, judged in enumerate(own_inputs(capture, expected))
            if (self._inputs[index].timestamp or since) >= since
            and not (partial and judged.code == COUNTRY_NOT_FOUND)
        }
        self._by_version: defaultdict[_Version, list[int]] = defaultdict(list)
        self._by_bytes: defaultdict[bytes | None, list[int]] = defaultdict(list)
        for index, judged in self._judged.items():
            value = self._inputs[index].value
            self._by_bytes[value].append(index)
            if (
                judged.kind
                and judged.id
                and (time := _microsecond(read_envelope(value)[0].get("CreatedAt"))) is not None
            ):
                self._by_version[judged.kind, judged.id, time].append(index)
        self._expected: defaultdict[_Version, list[Payload]] = defaultdict(list)
        for round_ in expected.history.rounds:
            for message in round_.seen.published:
                if event := _event(message):
                    self._expected[event[0]].append(event[1])

    def compare(self) -> Comparison:
        sent: set[str] = set()
        regions: dict[str, tuple[Message, Payload]] = {}
        for output in self._outputs:
            event = _event(output)
            if output.topic == DEAD_LETTER_TOPIC:
                self._dead_letter(output)
            elif event is None:
                self._differ(-1, "R8", "published something that is not a record's snapshot", output)
            elif event[0][0] == "region":
                regions[event[0][1]] = output, event[1]
            elif (identity := f"{event[0]} {read_envelope(output.value)[0].get('MessageId')}") not in sent:
                sent.add(identity)  # R10 lets an event be sent again
                self._event(output, *event)
        self._regions(regions)
        self._missing()
        self._result.differences = [self._found[index] for index in sorted(self._found)]
        return self._result

    def _event(self, output: Message, version: _Version, payload: Payload) -> None:
        kind, id, time = version
        causes = self._by_version.get(version)
        before = self._newest.get((kind, id))
        self._newest[kind, id] = max(before or (time, -1), (time, causes[0] if causes else -1))
        if not causes:
            self._result.outside += 1
            return
        self._result.compared += 1
        self._answered.update(causes)
        wrong = [_differences(kind, right, payload) for right in self._expected.get(version, ())]
        # Several inputs may tie; the name tells which one production took.
        named = [index for index in causes if self._payload(index).get("Name") == payload.get("Name")]
        if not wrong or (all(wrong) and named and all(self._judged[i].outcome not in APPLIED for i in named)):
            cause = (named or causes)[0]
            self._differ(cause, self._judged[cause].rule, f"applied a message about {kind} {id}", output)
        elif all(wrong):
            self._differ(causes[0], "R8", f"published other values for {kind} {id}", output, wrong[-1])
        elif before and before[0] > time and all(cause < before[1] for cause in causes):
            self._differ(causes[0], "R10", f"published an older state of {kind} {id} after a newer", output)

    def _dead_letter(self, output: Message) -> None:
        same_value = self._by_bytes.get(output.value, ())
        causes = [index for index in same_value if self._inputs[index].key in (output.key, None)]
        if not causes:
            self._result.outside += 1
            return
        self._result.compared += 1
        self._answered.update(causes)
        code = output.header("ErrorCode")
        codes = {self._judged[index].code for index in causes} - {None}
        if not codes or (code and code not in codes):
            title = f"dead-lettered a message as {code}" if code else "dead-lettered a message"
            self._differ(causes[0], self._judged[causes[0]].rule, title, output)

    def _regions(self, last_events: dict[str, tuple[Message, Payload]]) -> None:
        """Cities on several partitions race for a region, so only where it ends is compared."""
        carriers = {}
        for index, judged in self._judged.items():
            if judged.kind == "city" and judged.outcome in APPLIED:
                region = self._payload(index).get("Region")
                carriers[str(region and region["Id"])] = index
        for id, (output, payload) in last_events.items():
            right = self._final_regions.get(id)
            time = _microsecond(payload["LastEventAt"]) or 0
            if id not in carriers or not right or time > (_microsecond(right["LastEventAt"]) or 0):
                self._result.outside += 1
            elif not (wrong := _differences("region", right, payload)):
                self._result.compared += 1
            elif carriers[id] in self._answered:
                self._result.compared += 1
                self._differ(carriers[id], "R9", f"left region {id} with other values", output, wrong)
            else:
                self._result.pending += 1

    def _missing(self) -> None:
        topics = {output.topic for output in self._outputs}
        ended = max(output.timestamp or 0 for output in self._outputs)
        reached = {(self._inputs[i].topic, self._inputs[i].partition): i for i in sorted(self._answered)}
        owed = [
            index for index, judged in self._judged.items() if judged.code and DEAD_LETTER_TOPIC in topics
        ]
        for (kind, id, time), causes in self._by_version.items():
            if OUT_TOPIC[kind] in topics and self._newest.get((kind, id), (time - 1,))[0] < time:
                owed += [index for index in causes if self._judged[index].outcome in APPLIED]
        for index in set(owed) - self._answered:
            message, judged = self._inputs[index], self._judged[index]
            # A city may still be waiting while its partition moves on.
            passed = judged.kind != "city" and reached.get((message.topic, message.partition), -1) > index
            if passed or (message.timestamp or ended) + _GRACE_MS < ended:
                what = "dead letter" if judged.code else "event"
                self._differ(index, judged.rule, f"published no {what} for {judged.kind} {judged.id}", None)
            else:
                self._result.pending += 1

    def _payload(self, index: int) -> Payload:
        return read_payload(self._inputs[index].value)

    def _differ(
        self, index: int, rule: str, did: str, output: Message | None, fields: tuple[Difference, ...] = ()
    ) -> None:
        evidence, record = [], None
        if judged := self._judged.get(index):
            outcome = f"{judged.outcome}, {judged.code}" if judged.code else judged.outcome
            evidence.append(f"in   {_place(self._inputs[index])}  by the rules: {outcome}")
            record = (judged.kind, judged.id) if judged.kind and judged.id else None
        if output:
            evidence.append(f"out  {_place(output)}")
        finding = Finding("note", "production", rule, f"production {did}", tuple(evidence), fields, record)
        self._found.setdefault(index, finding)


def _from_the_beginning(inputs: list[Message]) -> bool:
    first = {m.partition: m.offset for m in reversed(inputs) if m.topic == SOURCE_TOPIC["country"]}
    return bool(first) and not any(first.values())


def _microsecond(text: object) -> int | None:
    return None if (ticks := ticks_of(text)) is None else ticks // 10


def _event(message: Message) -> tuple[_Version, Payload] | None:
    payload = read_payload(message.value)
    if message.topic not in OUT_KIND or "Id" not in payload:
        return None
    time = _microsecond(payload.get("LastEventAt"))
    return None if time is None else ((OUT_KIND[message.topic], str(payload["Id"]), time), payload)


def _differences(kind: Kind, right: Payload, found: Payload) -> tuple[Difference, ...]:
    return differences({name: right.get(name) for name in FIELDS[kind]}, found)


def _place(message: Message) -> str:
    ticks = None if message.timestamp is None else message.timestamp * TICKS_PER_MILLISECOND
    return f"{clock(ticks, dated=True)}  {place(message)}"
