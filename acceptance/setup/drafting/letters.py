"""The layout of dead letters, and the sync's word for each reason."""

import re
from base64 import b64decode
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from acceptance.setup.drafting.columns import SLOT, Column, Place, Sample, columns_of, spelled, words_of
from acceptance.setup.drafting.constants import is_secret, may_copy
from acceptance.setup.drafting.forms import form_of
from acceptance.setup.drafting.sketch import TemplateLine, slot_line
from simulator.core.envelope import read_json
from simulator.core.messages import Message
from simulator.target.contract.dead_letters import REASON_HEADERS, STOCK_LAYOUTS

_FAILURE = "error|err|exception|failure|failed|fault|reject|rejection|dlq|dlt"
# In the order that they are looked for; of a part's patterns, the first that any column ends with.
_PARTS = {
    "SourceTopic": ["(source|original|origin) topic( name)?", "topic( name)?"],
    "SourcePartition": ["partition( id)?"],
    "SourceOffset": ["offset"],
    "Attempts": ["attempts?( count)?|tries|retries|(retry|delivery|try) count"],
    "ErrorCode": [
        f"({_FAILURE}|reason) code",
        "reason|cause",
        f"({_FAILURE}) (type|class|kind)",
        "^(x )?code",
    ],
    "ErrorMessage": [f"({_FAILURE}) (message|msg|text)", "details?|description", _FAILURE],
}
_ORIGINAL = re.compile(
    r"((original|raw|source|failed) )?(value|payload|body|message|event|record|data)( base 64)?|original|raw"
)
_REASONS = {
    "geo_mismatch": r"geo|region|(wrong|other) country|country (mismatch|changed?)",
    "country_not_found": r"country|orphan|parent",
    "iso_conflict": r"iso|conflict|duplicate|taken|clash|unique",
    "invalid_event": r"invalid|malformed|validation|pars(e|ing)|deseriali[sz]|bad|poison",
}
_CODE = re.compile(r"\b[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+\b|\b[A-Z]\w+(?:Exception|Error)\b")


@dataclass
class Letters:
    layout: str = ""  # a library's
    lines: dict[Place, TemplateLine] = field(default_factory=dict)  # else, unless they are as ours
    codes: dict[str, TemplateLine] = field(default_factory=dict)
    unknown_codes: list[str] = field(default_factory=list)
    originals: list[Message] = field(default_factory=list)  # each under its source topic, if it names one


def stock_layout(messages: list[Message]) -> str:
    names = {name for message in messages for name, _ in message.headers}
    return next((layout for layout, stock in STOCK_LAYOUTS.items() if names & dict(stock.headers).keys()), "")


def tell_a_failure(samples: list[Sample]) -> bool:
    columns = columns_of(samples)
    return any(column.named(_FAILURE) and len(column.given) == len(samples) for column in columns)


def sketch_letters(samples: list[Sample]) -> Letters:
    letters = Letters(stock_layout([sample.message for sample in samples]))
    columns = [column for column in columns_of(samples, _holds_the_original) if not is_secret(column)]
    headers = [column for column in columns if column.place[0] == "headers"]
    in_value = [column for column in columns if column.in_value]
    parts = _parts(headers)
    wrapped = _parts(in_value)
    if not letters.layout and len(wrapped) > len(parts) and wrapped.keys() & {"ErrorCode", "ErrorMessage"}:
        parts |= wrapped | _wrapped(in_value, set(wrapped.values()))
    if "ErrorCode" not in parts and "ErrorMessage" in parts:
        parts["ErrorCode"] = parts.pop("ErrorMessage")  # a code is also found inside text
    is_ours = {name: column.place for name, column in parts.items()} == {
        name: ("headers", name) for name in REASON_HEADERS
    }
    forms = {name: _form(name, column) for name, column in parts.items()}
    if not (letters.layout or (is_ours and set(forms.values()) == {SLOT})):
        for name, column in parts.items():
            guess = "" if column.words.endswith(words_of(name)) else f"taken for {name} by its name"
            letters.lines[column.place] = slot_line(name, forms[name], guess)
    told = [column for column in headers if column.named("exception (message|cause fqcn|class name)")]
    _name_codes(letters, told if letters.layout else [parts["ErrorCode"]] if "ErrorCode" in parts else [])
    letters.originals = _originals(samples, parts, forms)
    return letters


def _holds_the_original(place: Place) -> bool:
    return len(place) == 2 and bool(_ORIGINAL.fullmatch(words_of(place[1])))


def _parts(columns: list[Column]) -> dict[str, Column]:
    parts: dict[str, Column] = {}
    for name, patterns in _PARTS.items():
        fitting = (one for words in patterns for one in columns if one.given and one.named(f"(?:{words})$"))
        if column := next((one for one in fitting if one not in parts.values()), None):
            parts[name] = column
    return parts


def _wrapped(columns: list[Column], taken: set[Column]) -> dict[str, Column]:
    free = [column for column in columns if column not in taken]
    values = [one for one in free if _holds_the_original(one.place) and one.given]
    values.sort(key=lambda one: not (one.mostly(_is_document) or one.mostly(_is_base64)))
    keys = [one for one in free if one.named("key( base 64)?$")]
    return {name: found[0] for name, found in (("Key", keys), ("Value", values)) if found}


def _is_document(value: Any) -> bool:
    return isinstance(value, dict) or str(value).startswith("{")


def _is_base64(value: Any) -> bool:
    try:
        return b64decode(value, validate=True).decode().isprintable()
    except (ValueError, TypeError):
        return False


def _form(name: str, column: Column) -> str:
    if name in ("Key", "Value"):
        return spelled("base64") if column.mostly(_is_base64) else SLOT
    return form_of(column, "count") if name in REASON_HEADERS[3:] else SLOT


def _name_codes(letters: Letters, columns: list[Column]) -> None:
    texts = [text for column in columns for text in column.given if isinstance(text, str | int)]
    found = [
        code
        for text in map(str, texts)
        for code in ([text] if re.fullmatch(r"[\w-]{1,60}", text) else _CODE.findall(text[:2000]))
        if may_copy(code)
    ]
    # A library's own exceptions come last, as they stand around the sync's code.
    for code in sorted(dict.fromkeys(found), key=lambda code: code.endswith(("Exception", "Error"))):
        reason = next(
            (name for name, words in _REASONS.items() if re.search(rf"\b({words})", words_of(code))), ""
        )
        if reason and reason not in letters.codes:
            letters.codes[reason] = TemplateLine(code, "by its words")
        elif not code.endswith("Exception"):
            letters.unknown_codes.append(code)
    letters.codes = {
        reason: line
        for reason, line in letters.codes.items()
        if line.value != f"HANDBOOK_SYNC_{reason.upper()}"
    }


def _originals(samples: list[Sample], parts: dict[str, Column], forms: dict[str, str]) -> list[Message]:
    added = {column.place[1] for column in parts.values() if not column.in_value}
    prefixes = tuple(prefix for stock in STOCK_LAYOUTS.values() for prefix in stock.prefixes)
    read = {
        name: parts[name].read(forms[name], "text" if name == "SourceTopic" else "bytes")
        for name in parts.keys() & {"SourceTopic", "Key", "Value"}
    }
    originals = []
    for row, (letter, _) in enumerate(samples):
        own = {name: values[row] for name, values in read.items()}
        headers = tuple(h for h in letter.headers if h[0] not in added and not h[0].startswith(prefixes))
        key, value = own.get("Key", letter.key), own.get("Value", letter.value)
        is_wrapper = "Value" not in own and any(column.in_value for column in parts.values())
        value = None if is_wrapper or read_json(value) is None else value
        originals.append(
            replace(letter, topic=own.get("SourceTopic") or "", key=key, value=value, headers=headers)
        )
    return originals
