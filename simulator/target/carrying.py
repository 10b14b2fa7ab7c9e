"""Messages that a schema refuses: those that can be said more plainly, and those that are broken anyway."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import product
from typing import Any

from simulator.core.envelope import ticks_of
from simulator.core.handbooks import INCOMING_FIELDS, REQUIRED, Kind
from simulator.core.ticks import parse_ticks
from simulator.target.documents import is_integer

# Put before a broken message that a schema refuses. The result is neither framed nor JSON.
UNCARRIED = b"refused by the schema: "

_EPOCH = datetime.fromtimestamp(0, UTC)
_TEXT_OR_NUMBER = ("MessageId", "Id", "CountryId", "Numeric")


def spellings(kind: Kind, document: dict[str, Any], *, avro: bool) -> Iterator[dict[str, Any]]:
    """Documents that mean the same to a sync, the closest first."""
    if not avro:
        yield document
    plain = _plainest(kind, document)
    payload = plain.get("Payload")
    if not isinstance(payload, dict):
        return
    payloads = [dict.fromkeys(INCOMING_FIELDS[kind]) | payload]
    times = [plain.get("CreatedAt")]
    if not isinstance(times[0], str):
        times = [None]  # a number would pass for an Avro timestamp
    # A schema's defaults or types could mend a broken message, so only a valid one is tried against them.
    if looks_valid(kind, document):
        payloads.append(payload)
        if re.fullmatch("[0-9]{1,3}", numeric := payload.get("Numeric", "").strip()):
            payloads.append(payload | {"Numeric": int(numeric)})
        if avro:
            times.append(_EPOCH + timedelta(microseconds=parse_ticks(plain["CreatedAt"].strip()) // 10))
    for time, spelled in product(times, payloads):
        yield {"MessageId": None} | plain | {"CreatedAt": time, "Payload": spelled}


def _plainest(kind: Kind, document: dict[str, Any]) -> dict[str, Any]:
    """The same event without unknown fields, and with text wherever a number means the same."""
    plain = _known(document, ("MessageId", "CreatedAt", "Payload"))
    version = document.get("ContractVersion")
    # Any other version is the same mismatch (R1).
    plain["ContractVersion"] = version if is_integer(version) and version in range(2**31) else 0
    if isinstance(plain.get("Payload"), dict):
        payload = plain["Payload"] = _known(plain["Payload"], INCOMING_FIELDS[kind])
        if isinstance(payload.get("Region"), dict):
            payload["Region"] = _known(payload["Region"], REQUIRED["region"])
    return plain


def _known(node: dict[str, Any], fields: tuple[str, ...]) -> dict[str, Any]:
    return {
        field: str(value) if field in _TEXT_OR_NUMBER and is_integer(value) else value
        for field, value in node.items()
        if field in fields and value is not None
    }


def looks_valid(kind: Kind, document: dict[str, Any]) -> bool:
    """False only for what every sync must reject."""
    plain = _plainest(kind, document)
    if ticks_of(plain.get("CreatedAt")) is None:
        return False
    return _is_text(plain.get("MessageId")) and _is_record(kind, plain.get("Payload"))


def _is_record(kind: Kind, record: object) -> bool:
    return (
        isinstance(record, dict)
        and all(_is_text(record.get(field)) for field in REQUIRED[kind])
        and all(
            _is_record("region", value) if field == "Region" else value == "" or _is_text(value)
            for field, value in record.items()
        )
    )


def _is_text(value: object) -> bool:
    return (
        isinstance(value, str) and value != "" and not any("\ud800" <= letter <= "\udfff" for letter in value)
    )
