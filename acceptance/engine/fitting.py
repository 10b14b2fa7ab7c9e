"""A script fitted to a sync's contract, and whether it then still tests what it says."""

from collections.abc import Iterator

from msgspec.structs import replace

from acceptance.checker import judge
from acceptance.engine.own_codes import with_clashes
from scenarios.runner import record
from scenarios.script import Burst, Script, Step
from simulator.core.actions import Action
from simulator.core.envelope import read_payload
from simulator.core.expectations import Expectation, ExpectRecord
from simulator.core.handbooks import INVALID_EVENT, ONE_OF, SOURCE_KIND, Kind
from simulator.core.messages import Message
from simulator.core.words import fold
from simulator.target import Codec
from simulator.target.contract.fitting import ContractFitter
from simulator.virtual import VirtualWorlds


def fit_script(script: Script, codec: Codec) -> tuple[Script, str]:
    """With the reason why it is not applicable, if it is not."""
    cutter, adds = _Cutter(script, codec), codec.contract.handbooks.declared
    fitted = replace(script, steps=tuple(cutter.steps())) if cutter.fitter.reasons or adds else script
    # Until a required field is filled in, its lack would hide whatever else is wrong with a message.
    if unspelled := _unspelled(fitted if adds else script, codec):
        return script, f"the contract cannot spell what is wrong with the message for {unspelled}"
    if not cutter.fitter.reasons:
        return with_clashes(fitted, codec.contract), ""
    expected, left = _expectations(script), _expectations(fitted)
    # One that the rules fail even uncut is the author's to see fail.
    if 2 * left < expected or (left and (unmet := _unmet(fitted)) and unmet > _unmet(script)):
        return script, f"the contract has {', and '.join(cutter.fitter.reasons)}"
    return with_clashes(fitted, codec.contract), ""


def _unspelled(script: Script, codec: Codec) -> str:
    """A record that something is expected of, though its message would be sent as mere noise."""
    expected = {(step.kind, step.id) for step in script.steps if isinstance(step, ExpectRecord)}
    for message in script.messages if expected else ():
        if not codec.can_spell(message):
            kind = SOURCE_KIND[message.topic]
            for id in (
                str(read_payload(message.value).get("Id")),
                (message.key or b"").decode(errors="replace"),
            ):
                if (kind, id) in expected:
                    return f"{kind} {id}"
    return ""


def _expectations(script: Script) -> int:
    return sum(isinstance(step, Expectation) for step in script.steps)


def _unmet(script: Script) -> int:
    """How many of its expectations the reference misses."""
    with VirtualWorlds().rig(seed=script.seed, instances=script.instances) as rig:
        return sum(finding.check == "expectation" for finding in judge(record(script, rig)).findings)


class _Cutter:
    def __init__(self, script: Script, codec: Codec) -> None:
        self._script, self._contract = script, codec.contract
        self.fitter = ContractFitter(codec.contract, script.messages)
        unfilled = self._unfilled()
        self._fitted = {
            message: self.fitter.fit(message, unfilled.get(message, ())) for message in script.messages
        }

    def _unfilled(self) -> dict[Message, set[str]]:
        """The fields that stay as the script has them, in each message."""
        script, handbooks, given = self._script, self._contract.handbooks, self.fitter.given
        if not handbooks.declared:
            return {}
        # A script that sets or expects an optional own field means null where it gives none, as with ours.
        expected = [
            (it.kind, name) for it in script.steps if isinstance(it, ExpectRecord) for name in it.fields or ()
        ]
        named = {(kind, fold(name)) for kind, name in (*expected, *((k, n) for k in given for n in given[k]))}
        optional = {
            kind: {name for name, it in own.items() if it.need == "optional" and (kind, fold(name)) in named}
            for kind, own in handbooks.own.items()
        }
        # A dump is replayed for what is wrong with it.
        dumped = set() if _expectations(script) else set(script.verbatim)
        unfilled: dict[Message, set[str]] = {}
        last: dict[tuple[Kind, str], Message] = {}
        for step in script.parts():
            if isinstance(step, Message) and (kind := SOURCE_KIND.get(step.topic)):
                unfilled[step] = given[kind] if step in dumped else optional[kind]
                last[kind, str(read_payload(step.value).get("Id"))] = step
            elif (
                isinstance(step, ExpectRecord)
                and step.dead_letter == INVALID_EVENT
                and (step.kind, step.id) in last
            ):
                unfilled[last[step.kind, step.id]] = set(handbooks.incoming[step.kind])
        return unfilled

    def steps(self) -> Iterator[Step]:
        for step in self._script.steps:
            if isinstance(step, Burst):
                parts = (part for part in step.steps if self._has_a_record(part))
                yield Burst(
                    tuple(self._fitted[part] if isinstance(part, Message) else part for part in parts)
                )
            elif self._has_a_record(step):
                yield from self._cut(step)

    def _has_a_record(self, step: Step) -> bool:
        is_of_a_region = isinstance(step, Action | ExpectRecord) and step.kind == "region"
        return self._contract.has_regions or not is_of_a_region

    def _cut(self, step: Step) -> Iterator[Step]:
        if isinstance(step, Message):
            yield self._fitted[step]
        elif isinstance(step, ExpectRecord) and step.fields:
            gone = self._contract.unjudged(step.kind)
            gone += ONE_OF[step.kind] if (step.kind, step.id) in self.fitter.stood_in else ()
            # What the contract requires is sent even where the script has none.
            required = self._contract.handbooks.declared.get(step.kind, ())
            names = (field.name + "Id" * (field.shape == "region") for field in required if not field.own)
            gone += [name for name in names if step.fields.get(name) is None]
            fields = {
                name: self.fitter.time(value) if name == "LastEventAt" and isinstance(value, str) else value
                for name, value in step.fields.items()
                if name not in gone
            }
            cut = replace(step, fields=fields or None)
            if cut != ExpectRecord(step.kind, step.id, line=step.line, rule=step.rule, ruling=step.ruling):
                yield cut
        else:
            yield step
