"""A target's names for the fields of a message."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Literal

from simulator.core.handbooks import ENVELOPE, INCOMING_FIELDS, OUTGOING_FIELDS, PLURAL, Kind
from simulator.core.words import fold
from simulator.target.settings import FIELD_NAMES, Format, Layout

DEFAULT_LAYOUT = Layout(encoding="json", envelope="body", casing="PascalCase")


def kind_named(name: object, given: dict[Kind, str]) -> Kind | None:
    for kind, plural in PLURAL.items():
        if fold(str(name)) in (kind, plural, fold(given.get(kind, kind))):
            return kind
    return None


def layout_of(both: Format, direction: Literal["incoming", "outgoing"]) -> Layout:
    own = both.incoming if direction == "incoming" else both.outgoing
    return Layout(
        encoding=own.encoding or both.encoding or DEFAULT_LAYOUT.encoding,
        envelope=own.envelope or both.envelope or DEFAULT_LAYOUT.envelope,
        casing=own.casing or both.casing or DEFAULT_LAYOUT.casing,
        fields=both.fields | own.fields,
        schemas=(both.schemas if direction == "incoming" else {}) | own.schemas,
        records=(both.records if direction == "incoming" else {}) | own.records,
    )


def _cased(name: str, casing: str | None) -> str:
    if casing == "camelCase":
        return name[0].lower() + name[1:]
    if casing in ("snake_case", "kebab-case"):
        return re.sub(r"(?<=.)(?=[A-Z])", "_" if casing == "snake_case" else "-", name).lower()
    return name


class Names:
    def __init__(self, layout: Layout, own: Iterable[str] = ()) -> None:
        self.theirs: dict[str, str] = {
            name: layout.fields.get(name) or _cased(name, layout.casing) for name in (*FIELD_NAMES, *own)
        }

    def clash(self) -> str | None:
        for fields in ((*ENVELOPE, "Payload"), *INCOMING_FIELDS.values(), *OUTGOING_FIELDS.values()):
            name, count = Counter(self.theirs[field] for field in fields).most_common(1)[0]
            if count > 1:
                return name
        return None
