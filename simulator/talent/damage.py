"""What can go wrong inside one message."""

import json
from collections.abc import Callable
from random import Random

from msgspec import json as fast_json
from msgspec.structs import replace

from simulator.core.handbooks import ISO_FIELDS, REQUIRED, SOURCE_KIND, Kind
from simulator.core.messages import Message
from simulator.talent.changes import OPTIONAL_FIELDS
from simulator.talent.encoding import Body, encode

Edit = Callable[[Body, Kind, Random], None]


def edited(message: Message, edit: Edit, random: Random) -> Message:
    assert message.value is not None
    envelope = fast_json.decode(message.value)
    edit(envelope, SOURCE_KIND[message.topic], random)
    return replace(message, value=encode(envelope))


def contract_version(envelope: Body, kind: Kind, random: Random) -> None:
    envelope["ContractVersion"] = 3


def drifted_fields(envelope: Body, kind: Kind, random: Random) -> None:
    payload = envelope["Payload"]
    match random.randrange(4):
        case 0:
            envelope["TraceId"] = f"{random.getrandbits(64):016x}"
        case 1:  # fields of the outgoing format, which must not be taken over
            payload.update(IsArchived=True, LastEventAt="2099-01-01T00:00:00Z")
        case 2:
            payload["Translations"] = [{"Culture": "en", "Name": payload["Name"]}]
        case _:
            payload.pop(random.choice(OPTIONAL_FIELDS[kind]), None)


def untidy_values(envelope: Body, kind: Kind, random: Random) -> None:
    """Still valid, but only after normalising."""
    payload = envelope["Payload"]
    codes = [field for field in ISO_FIELDS[kind] if payload.get(field)]
    match random.randrange(6):
        case 0 | 1 | 2 if codes:
            payload.update({field: payload[field].swapcase() for field in codes})
        case 3 if "Numeric" in codes:
            payload["Numeric"] = int(payload["Numeric"])
        case 0 | 4:
            payload["Name"] = (payload["Name"] + " ") * (200 // len(payload["Name"]) + 1)
        case _:
            payload.update({field: f" {payload[field]} " for field in ("Name", *codes)})


def broken(message: Message, random: Random) -> Message:
    """Invalid by R3. The value stays UTF-8, which is all that a `kcat -J` line can hold."""
    assert message.value is not None
    envelope, kind = fast_json.decode(message.value), SOURCE_KIND[message.topic]
    payload = envelope["Payload"]
    match random.randrange(13):
        case 0:
            return replace(message, value=None)
        case 1:
            text = message.value.decode()
            return replace(message, value=text[: random.randrange(1, len(text))].encode())
        case 2:
            return replace(message, value=random.choice((b"[]", b"null", b"<html>502 Bad Gateway</html>")))
        case 3:
            del envelope[random.choice(("MessageId", "CreatedAt", "Payload"))]
        case 4:
            envelope["MessageId"] = "00000000-0000-0000-0000-000000000000"
        case 5:
            envelope["CreatedAt"] = random.choice(("0001-01-01T00:00:00", "01.03.2026 10:00"))
        case 6:
            del payload[random.choice(("Id", "Name", REQUIRED[kind][-1]))]
        case 7:
            payload[random.choice(("Name", REQUIRED[kind][-1]))] = random.choice(("", " ", None))
        case 8:
            payload["Name"] += "\0"
        case 9:
            payload["Name"] += "\ud83d"  # half an emoji, which only the standard encoder will write
            return replace(message, value=json.dumps(envelope).encode())
        case 10:
            payload["Name"] = {"en": payload["Name"]}
        case _ if kind == "city":
            payload["Region"] = {"Name": "Unknown"}
        case _:
            payload[ISO_FIELDS[kind][0]] = "N/A"
    return replace(message, value=encode(envelope))
