"""The same few records, as various teams and libraries would put them on Kafka. Written without the codec."""

import json
from base64 import b64encode
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace
from uuid import UUID

from simulator.core.handbooks import PLURAL
from simulator.core.messages import Message

RECORDS = [
    ("country", 1, {"Name": "Казахстан", "Alpha2": "KZ", "Alpha3": "KAZ", "Numeric": "398"}),
    ("country", 2, {"Name": "Albania", "Alpha2": "AL", "Alpha3": "ALB", "Numeric": "008"}),
    ("city", 3, {"Name": "Тараз", "CountryId": 1, "Region": (7, "Жамбыл"), "TimeZone": "Asia/Almaty"}),
    ("city", 4, {"Name": "Tirana", "CountryId": 2, "Region": None, "TimeZone": None}),
    ("currency", 5, {"Name": "Tenge", "Code": "KZT", "Numeric": "398", "Symbol": "₸"}),
    ("currency", 8, {"Name": "Lek", "Code": "ALL", "Numeric": "008", "Symbol": None}),
    ("language", 6, {"Name": "Kazakh", "Alpha2": "kk", "Alpha3": "kaz"}),
    ("language", 9, {"Name": "Albanian", "Alpha2": "sq", "Alpha3": "sqi"}),
]
START = datetime(2026, 3, 4, 10, tzinfo=UTC)


def uuid(number):
    return str(UUID(f"5eed{number:04x}-1234-4abc-9def-0123456789ab"))


def events(id_of):
    for number, (kind, id, fields) in enumerate(RECORDS):
        payload = {"Id": id_of(id), **fields}
        if kind == "city":
            region = fields["Region"] and {"Id": id_of(fields["Region"][0]), "Name": fields["Region"][1]}
            payload |= {"CountryId": id_of(fields["CountryId"]), "Region": region}
        at = START + timedelta(minutes=number)
        yield SimpleNamespace(
            kind=kind,
            plural=PLURAL[kind],
            payload=payload,
            id=payload["Id"],
            number=number,
            message_id=uuid(100 + number),
            at=at,
            iso=at.isoformat().replace("+00:00", "Z"),
            ms=int(at.timestamp() * 1000),
        )


def raw(value):
    if value is None or isinstance(value, bytes):
        return value
    return (value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)).encode()


def message(topic, key, value, headers=None, timestamp=None, offset=0):
    pairs = tuple((name, raw(text)) for name, text in (headers or {}).items())
    return Message(topic, raw(key), raw(value), pairs, 0, offset, timestamp)


def dump(file, messages):
    def coded(value):
        return value and b64encode(value).decode()

    lines = [
        {
            "topic": one.topic,
            "partition": 0,
            "offset": offset,
            "ts": one.timestamp,
            "key_base64": coded(one.key),
            "payload_base64": coded(one.value),
            "headers_base64": [part for name, value in one.headers for part in (name, coded(value))],
        }
        for offset, one in enumerate(messages)
    ]
    file.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return file


def renamed(payload, name_of):
    return {
        name_of(name): renamed(value, name_of) if isinstance(value, dict) else value
        for name, value in payload.items()
    }


def camel(payload):
    return renamed(payload, lambda name: name[0].lower() + name[1:])


def snake(payload):
    names = {"CountryId": "country_id", "TimeZone": "time_zone"}
    return renamed(payload, lambda name: names.get(name, name.lower()))


def columns(payload, **names):
    """As a table's row: flat, and under the table's own names."""
    row = {name: value for name, value in payload.items() if name != "Region"}
    if "Region" in payload:
        row |= {f"region_{part}": (payload["Region"] or {}).get(part.title()) for part in ("id", "name")}
    return {names.get(name, name): value for name, value in snake(row).items()}


def kafkaflow(e):
    headers = {"Message-Type": f"Hr.Contracts.{e.kind.title()}Changed, Hr.Contracts"}
    ticks = (e.ms + 62135596800000) * 10_000
    value = {"EventId": e.message_id, "OccurredOn": ticks, **e.payload}
    return message(f"Hr.{e.plural.title()}", UUID(e.id).bytes_le, value, headers, e.ms + 40)


def cap(e):
    e.message_id = str(1900000000000000000 + e.number)
    headers = {
        "cap-msg-id": e.message_id,
        "cap-corr-id": e.message_id,
        "cap-corr-seq": "0",
        "cap-msg-name": f"dictionary.{e.kind}.saved",
        "cap-senttime": e.at.strftime("%m/%d/%Y %H:%M:%S"),
        "traceparent": f"00-{e.number:032x}-{e.number:016x}-01",
    }
    return message(f"dictionary.{e.kind}.saved", e.message_id, e.payload, headers, e.ms + 40)


def debezium_outbox(e):
    value = json.dumps(json.dumps(camel(e.payload)))
    return message(f"outbox.event.{e.kind}", e.id, value, {"id": e.message_id}, e.ms)


def debezium_rows(e):
    e.message_id = str(24023128 + e.number * 96)
    source = {"version": "2.7.0.Final", "connector": "postgresql", "name": "hr", "ts_ms": e.ms, "db": "hr"}
    source |= {"schema": "public", "table": e.plural, "txId": 555, "lsn": int(e.message_id)}
    row = columns(e.payload, alpha2="iso_a2", alpha3="iso_a3", numeric="iso_num", time_zone="tz")
    change = {"before": None, "after": row, "source": source, "op": "c", "ts_ms": e.ms + 300}
    schema = {"type": "struct", "name": f"hr.public.{e.plural}.Envelope", "fields": [{"field": "after"}]}
    key = json.dumps({"id": e.id}, separators=(",", ":"))
    return message(f"hr.public.{e.plural}", key, {"schema": schema, "payload": change}, None, e.ms + 310)


def structured_cloudevents(e):
    value = {"specversion": "1.0", "id": e.message_id, "source": "/hr", "type": f"com.hr.{e.kind}.v1"}
    value |= {"subject": e.id, "time": e.iso, "data": snake(e.payload)}
    return message(f"ref-{e.plural}-events", None, value, {"content-type": "application/cloudevents+json"})


def masstransit_envelope(e):
    value = {
        "messageId": e.message_id,
        "conversationId": uuid(200 + e.number),
        "messageType": [f"urn:message:Hr:{e.kind.title()}Updated"],
        "message": camel(e.payload),
        "sentTime": e.iso,
        "host": {"machineName": "Web One", "processId": 7},
    }
    return message(f"{e.kind}-updated", f'"{e.id}"', value, None, e.ms + 5)


def flat_rows(e):
    row = columns(e.payload, id="uid", name="name_ru", alpha2="code", numeric="num_code", symbol="sign")
    row |= {"name_en": "", "created_at": "2020-01-01 00:00:00", "updated_at": f"{e.at:%Y-%m-%d %H:%M:%S}"}
    row |= {"version": e.number + 1, "is_deleted": False} | ({"phone_code": 7} if e.kind == "country" else {})
    headers = {"x-request-id": uuid(300 + e.number), "x-event-id": UUID(e.message_id).bytes}
    return message(f"mdm_{e.plural}", f"{e.kind}:{e.id}", row, headers, e.ms + 900)


def untelling_names(e):
    topic = {"country": "strany", "city": "goroda", "currency": "valyuty", "language": "yazyki"}[e.kind]
    value = {"meta": {"uuid": e.message_id, "ts": e.ms // 1000, "v": "v2"}, "body": camel(e.payload)}
    return message(f"nsi.{topic}", e.id.to_bytes(4), value, None, e.ms)


# Each with the ids that it uses.
CONTRACTS = {
    kafkaflow: uuid,
    cap: lambda number: 1_300_000_000 + number,
    debezium_outbox: uuid,
    debezium_rows: int,
    structured_cloudevents: uuid,
    masstransit_envelope: uuid,
    flat_rows: lambda number: f"r{number}",
    untelling_names: int,
}


def snapshot(e, kind=None):
    """An event of the sync's own, whose key has quotes and whose Numeric is a number."""
    row = camel(e.payload) | {"archived": False, "sourceUpdatedAt": e.ms}
    if "numeric" in row:
        row["numeric"] = int(row["numeric"])
    if "region" in row:
        row["regionId"] = (row.pop("region") or {}).get("id")
    if kind:
        row = {name: row[name] for name in ("countryId", "archived", "sourceUpdatedAt")}
        row |= camel(e.payload["Region"])
    value = {"eventId": uuid(400 + e.number), "publishedAt": e.ms + 70, "item": row}
    return message(f"catalog.{kind or e.kind}.v1", json.dumps(row["id"]), value, None, e.ms + 70)
