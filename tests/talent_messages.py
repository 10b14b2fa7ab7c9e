"""Messages as the reference receives them."""

import json
from itertools import count

from reference_sync.contract import SOURCE_TOPIC
from reference_sync.model import Raw

_numbers = count(1)


def raw(kind, value, key=None, headers=()):
    return Raw(kind, SOURCE_TOPIC[kind], 0, next(_numbers), 0, key, value, headers)


def message(kind, payload, second=1, **envelope):
    body = {
        "MessageId": f"m{next(_numbers)}",
        "CreatedAt": f"2026-03-01T10:00:{second:02d}Z",
        "ContractVersion": 2,
        "Payload": payload,
    }
    return raw(kind, json.dumps(body | envelope).encode(), str(payload.get("Id", "")).encode())


def country(id, alpha2, second=1, name=None, **envelope):
    return message("country", {"Id": id, "Name": name or id, "Alpha2": alpha2}, second, **envelope)


def city(id, country, second=1, region=None, **envelope):
    region = region and {"Id": region[0], "Name": region[1]}
    return message("city", {"Id": id, "Name": id, "CountryId": country, "Region": region}, second, **envelope)
