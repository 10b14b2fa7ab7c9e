"""Just enough of R3 to keep a broken message broken, and to tell it from a contract's own limits."""

import re
from collections.abc import Container

from simulator.core.envelope import Json, object_in, ticks_of
from simulator.core.handbooks import ONE_OF, REQUIRED, Handbooks, Kind
from simulator.target.documents import is_integer

# Put before a message that a contract cannot spell. The result is neither framed nor JSON.
UNCARRIED = b"refused by the schema: "
UNSTORABLE = re.compile("[\0\ud800-\udfff]")

TEXT_OR_NUMBER = ("MessageId", "Id", "CountryId", "Numeric")


def plainest(kind: Kind, document: Json, handbooks: Handbooks) -> Json:
    """The same event without unknown fields and nulls, and with text wherever a number means the same."""
    plain = _known(document, ("MessageId", "CreatedAt", "EventType", "Payload"))
    version = document.get("ContractVersion")
    # Any other version is the same mismatch (R1).
    plain["ContractVersion"] = version if is_integer(version) and version in range(2**31) else 0
    if isinstance(plain.get("Payload"), dict):
        payload = plain["Payload"] = _known(plain["Payload"], handbooks.incoming[kind], handbooks.own[kind])
        if isinstance(payload.get("Region"), dict):
            own = handbooks.own["region"]
            payload["Region"] = _known(payload["Region"], (*REQUIRED["region"], *own), own)
    return plain


def _known(node: Json, fields: tuple[str, ...], own: Container[str] = ()) -> Json:
    return {
        field: str(value) if field in TEXT_OR_NUMBER and field not in own and is_integer(value) else value
        for field, value in node.items()
        if field in fields and value is not None
    }


def looks_valid(kind: Kind, key: bytes | None, document: Json, handbooks: Handbooks) -> bool:
    plain = plainest(kind, document, handbooks)
    return (
        ticks_of(plain.get("CreatedAt")) is not None
        and _is_text(plain.get("MessageId"))
        and _is_record(kind, plain.get("Payload"), handbooks)
        and (not key or key == object_in(plain, "Payload")["Id"].encode())
    )


def _is_record(kind: Kind, record: object, handbooks: Handbooks) -> bool:
    return (
        isinstance(record, dict)
        and all(_is_text(record.get(field)) for field in REQUIRED[kind])
        and all(str(record.get(field, "")).strip() for field in handbooks.required[kind])
        and (not ONE_OF[kind] or any(_is_text(record.get(field)) for field in ONE_OF[kind]))
        and all(
            _is_record("region", value, handbooks) if field == "Region" else _is_text(value, blank=True)
            for field, value in record.items()
            if field not in handbooks.own[kind]
        )
    )


def _is_text(value: object, *, blank: bool = False) -> bool:
    return isinstance(value, str) and (blank or bool(value.strip())) and not UNSTORABLE.search(value)
