"""Codes for a run on a shared sync: free ones, written the way the scenario wrote its own."""

import re
from collections.abc import Iterable
from functools import cache
from itertools import product
from random import SystemRandom
from string import ascii_uppercase, digits
from typing import Any, NamedTuple, Self

from simulator.core.envelope import read_payload
from simulator.core.handbooks import DEFAULT_HANDBOOKS, HANDBOOKS, OUT_KIND, PLURAL, Field, Handbooks, Kind
from simulator.core.history import Payload
from simulator.core.messages import Message
from simulator.target.documents import is_integer
from simulator.target.errors import TargetLimit

# Handbook, field, and the code in upper case or as three digits.
HeldCodes = set[tuple[Kind, str, str]]

_OWN_LENGTH = 8  # where a contract gives none
_FIELD = {(kind, field.name): field for kind, fields in HANDBOOKS.items() for field in fields}


def own_code(field: Field, number: int) -> str | int:
    """The nth value of a unique slot of the team's own: capital letters, or a number above zero."""
    length = field.longest or _OWN_LENGTH
    if field.shape == "integer":
        return 1 + number % int(10 ** min(length, _OWN_LENGTH) - 1)
    return "".join(ascii_uppercase[number // 26**place % 26] for place in reversed(range(length)))


def _canonical(kind: Kind, name: str, value: object) -> str | None:
    """None for what is not shaped like such a code."""
    if (kind, name) not in _FIELD:  # the team's own, which has no shape
        return str(value).strip().upper() if value and (is_integer(value) or isinstance(value, str)) else None
    text = str(value) if is_integer(value) else value.strip() if isinstance(value, str) else ""
    field = _FIELD[kind, name]
    shape = "[0-9]{1,%d}" if field.shape == "digits" else "[A-Za-z]{%d}"
    return text.upper().zfill(field.length) if re.fullmatch(shape % field.length, text) else None


def _written_like(model: Any, code: str) -> Any:
    """`code` with the type, case, spaces and leading zeros of `model`."""
    if is_integer(model):
        return int(code)
    core = model.strip()
    if core.isdigit():
        return model.replace(core, str(int(code)).zfill(len(core) if len(core) == 3 or core[0] == "0" else 0))
    letters = (new.lower() if old.islower() else new for old, new in zip(core, code, strict=True))
    return model.replace(core, "".join(letters))


@cache
def _well_shaped(field: Field) -> list[str]:
    codes = map("".join, product(digits if field.shape == "digits" else ascii_uppercase, repeat=field.length))
    return [code for code in codes if code.strip("0")]


@cache
def _user_assigned(kind: Kind, field: str) -> list[str]:
    import pycountry

    listed: Any = getattr(pycountry, PLURAL[kind])
    attribute = {"Alpha2": "alpha_2", "Numeric": "numeric"}.get(field, "alpha_3")
    real = {getattr(entry, attribute, "").upper() for entry in listed}
    pattern = re.compile(_FIELD[kind, field].unassigned)
    return [
        code for code in _well_shaped(_FIELD[kind, field]) if pattern.fullmatch(code) and code not in real
    ]


def codes_of(records: Iterable[tuple[Kind, Payload]], handbooks: Handbooks) -> HeldCodes:
    return {
        (kind, field, code)
        for kind, record in records
        if record.get("IsArchived") is not True
        for field in handbooks.codes[kind]
        if (code := _canonical(kind, field, record.get(field)))
    }


def codes_held_by(events: Iterable[Message], handbooks: Handbooks = DEFAULT_HANDBOOKS) -> HeldCodes:
    """The codes of active records, from decoded outgoing topics read from their start."""
    latest = {(OUT_KIND[event.topic], event.key): event.value for event in events if event.topic in OUT_KIND}
    return codes_of(
        ((kind, read_payload(value, lenient=True)) for (kind, _), value in latest.items()), handbooks
    )


class ChosenCodes(NamedTuple):
    held: HeldCodes
    any_code: bool
    real: list[tuple[Kind, str, str, str]]  # handbook, field, the scenario's code and the one sent for it


class Codes:
    def __init__(self, held: HeldCodes, handbooks: Handbooks, *, any_code: bool) -> None:
        self._taken, self._own_fields = set(held), handbooks.own
        self._any_code = any_code
        self._real: dict[tuple[Kind, str, str], str] = {}
        self._own: dict[tuple[Kind, str, str], str] = {}

    def chosen(self) -> ChosenCodes:
        return ChosenCodes(
            set(self._taken), self._any_code, [(*own, real) for own, real in self._real.items()]
        )

    @classmethod
    def resumed(cls, chosen: ChosenCodes, handbooks: Handbooks) -> Self:
        codes = cls(chosen.held, handbooks, any_code=chosen.any_code)
        for kind, field, own, real in chosen.real:
            codes._real[kind, field, own], codes._own[kind, field, real] = real, own
        return codes

    def outward(self, kind: Kind, field: str, value: Any) -> Any:
        if not (code := _canonical(kind, field, value)):
            return value
        if (kind, field, code) not in self._real:
            real = self._real[kind, field, code] = self._choose(kind, field, code)
            self._own[kind, field, real] = code
            self._taken.add((kind, field, real))
        return self._written(kind, field, value, self._real[kind, field, code])

    def inward(self, kind: Kind, field: str, value: Any) -> Any:
        code = self._own.get((kind, field, _canonical(kind, field, value) or ""))
        return value if code is None else self._written(kind, field, value, code)

    def _written(self, kind: Kind, field: str, model: Any, code: str) -> Any:
        if field in self._own_fields[kind]:
            return self._own_fields[kind][field].plain(code) if is_integer(model) else code
        return _written_like(model, code)

    def _pool(self, kind: Kind, field: str) -> list[str]:
        if own := self._own_fields[kind].get(field):
            start = SystemRandom().getrandbits(64)
            return [str(own_code(own, start + n)) for n in range(len(self._taken) + 1)]
        return _well_shaped(_FIELD[kind, field]) if self._any_code else _user_assigned(kind, field)

    def _choose(self, kind: Kind, field: str, code: str) -> str:
        if self._any_code and (kind, field, code) not in self._taken:
            return code
        pool = self._pool(kind, field)
        free = [candidate for candidate in pool if (kind, field, candidate) not in self._taken]
        if not free:
            own = sum(taken[:2] == (kind, field) for taken in self._own)
            raise TargetLimit(
                f"no {kind} {field} is free for test records: of the {len(pool)} that a run may use, "
                f"this run has taken {own}, and active records hold the rest. Send fewer different codes, or "
                "archive the records of earlier runs (with actions.archive each run does so itself)"
            )
        # A number as short as the scenario's still shows whether the sync pads it.
        alike = [candidate for candidate in free if len(candidate.lstrip("0")) == len(code.lstrip("0"))]
        # At random, so that two runs at once seldom want the same code.
        return SystemRandom().choice(alike or free)
