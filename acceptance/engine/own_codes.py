"""R6 for a contract's own unique codes, which no bundled file can name."""

from collections.abc import Iterator

from msgspec.structs import replace

from scenarios.script import Script, Step
from simulator.core.expectations import ExpectRecord
from simulator.core.handbooks import HANDBOOKS, ISO_FIELDS, Field, Kind
from simulator.core.messages import Message
from simulator.core.ticks import ORIGIN_TICKS, TICKS_PER_SECOND
from simulator.talent.encoding import event
from simulator.target.contract.contract import Contract
from simulator.target.contract.filling import code_for
from simulator.target.contract.fitting import ContractFitter

TAG = "own-codes"
_MINUTE = 60 * TICKS_PER_SECOND  # no contract's clock is coarser


def with_clashes(script: Script, contract: Contract) -> Script:
    """A script with the tag goes on to make two records clash in each such code, and in nothing else."""
    if TAG not in script.tags:
        return script
    codes = [
        (kind, field)
        for kind, own in contract.handbooks.own.items()
        for field in own.values()
        if field.unique
    ]
    steps = [step for number, (kind, field) in enumerate(codes) for step in _clash(kind, field, number)]
    fit = ContractFitter(contract, (step for step in steps if isinstance(step, Message))).fit
    return replace(
        script, steps=(*script.steps, *(fit(it) if isinstance(it, Message) else it for it in steps))
    )


def _clash(kind: Kind, field: Field, number: int) -> Iterator[Step]:
    """All of a handbook's codes are tried on the same two records."""
    main = next(one for one in HANDBOOKS[kind] if one.name == ISO_FIELDS[kind][0])
    held, free = (code_for(field, letters.ljust(main.length, "Q")) for letters in ("QV", "QW"))
    turns: list[tuple[str, object, bool]] = [
        ("QX", held, True),
        ("QY", held, False),
        ("QX", free, True),
        ("QY", held, True),
    ]
    turns += [("QX", None, True), ("QY", None, True)] if field.need == "optional" else []
    for turn, (letters, code, applies) in enumerate(turns, 10 * number):
        id = f"own-code-{kind}-{letters.lower()}"
        payload = {"Id": id, "Name": id, main.name: letters.ljust(main.length, "Q"), field.name: code}
        yield event(kind, payload, f"own-code-{turn}", ORIGIN_TICKS + turn * _MINUTE)
        if not applies:
            yield ExpectRecord(kind, id, outcome="conflict", rule="R6")
