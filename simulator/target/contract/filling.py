"""What is sent in a team's own fields. It follows from the message alone, so a repeat gets the same values."""

from collections.abc import Container
from string import ascii_uppercase
from typing import Any
from zlib import crc32

from simulator.core.envelope import Json
from simulator.core.handbooks import HANDBOOKS, Field, Handbooks, Kind, Scalar
from simulator.target.codes import own_code

# Small and short, so that any likely column or validator takes them. A float holds the decimals exactly.
_USUAL: dict[str, tuple[Scalar, ...]] = {
    "text": ("Fjord", "Өзен", "l'Île", "Berg 2", ""),
    "integer": (2, 3, 1, 4, 0),
    "decimal": (1.5, 0.25, 7.75, 3.5, 0),
    "boolean": (True, False),
}
# A record moves one place on with each second, or any other power of ten, since those are all 1 modulo nine.
_TURNS = ("one", "null", "zero", "null", "other", "absent", "one", "other", "zero")


def main_code(kind: Kind, payload: Json) -> str | None:
    """A code that the record must have. Others are derived from it, so that only the same records clash."""
    for field in reversed(HANDBOOKS[kind]):
        code = given.strip().upper() if isinstance(given := payload.get(field.name), str) else ""
        if field.need != "optional" and 0 < len(code) == field.length and code.isascii() and code.isalpha():
            return code
    return None


def code_for(field: Field, main: str) -> str | int:
    number = sum(ascii_uppercase.index(letter) * 26**place for place, letter in enumerate(reversed(main)))
    return own_code(field, number + 26**3 * (len(main) == 2))


def filled(handbooks: Handbooks, kind: Kind, record: Json, moment: int, but_for: Container[str]) -> Json:
    """With a value, a null or nothing in each own field that it does not give."""
    name = str(record.get("Name")).strip()[:40].encode(errors="replace")
    # A region is published only when it is renamed, so its fields change with its name alone.
    turn = int.from_bytes(name) + (0 if kind == "region" else moment)
    added: Json = {}
    for field in handbooks.own[kind].values():
        if field.name in record or field.name in but_for:
            continue
        if field.unique:
            main = main_code(kind, record)
            added |= {field.name: code_for(field, main)} if main else {}
        else:
            added |= _turn(field, turn, crc32(f"{record.get('Id')} {field.name}".encode(errors="replace")))
    return record | added


def values_of(field: Field) -> tuple[Scalar, ...]:
    return field.values or tuple(
        value[: field.longest or None].strip() if isinstance(value, str) else value
        for value in _USUAL[field.shape]
    )


def _turn(field: Field, turn: int, salt: int) -> Json:
    values = values_of(field)
    full = [value for value in values if value] or values
    one, other = full[salt % len(full)], full[(salt + 1) % len(full)]
    required = field.need == "required"
    zero = next((value for value in values if not value and not (required and value == "")), one)
    choices: dict[str, Any] = {"one": one, "other": other, "zero": zero}
    choices |= {"null": other, "absent": one} if required else {"null": None}
    now = _TURNS[(turn + salt // len(full)) % len(_TURNS)]
    return {field.name: choices[now]} if now in choices else {}
