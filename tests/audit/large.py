"""A large production with each problem planted, written straight to files, since no sync runs as cheaply."""

import json
from collections import Counter
from contextlib import ExitStack
from itertools import product
from pathlib import Path
from random import Random
from string import ascii_uppercase

from simulator.core.handbooks import (
    DEAD_LETTER_TOPIC,
    INVALID_EVENT,
    ISO_CONFLICT,
    OUT_TOPIC,
    OUTGOING_FIELDS,
    PLURAL,
    SOURCE_TOPIC,
)
from simulator.core.messages import partition_for
from simulator.core.ticks import ORIGIN_SECONDS, format_ticks
from simulator.talent.encoding import uuids

WEEK_MS, HOUR_MS = 7 * 86_400_000, 3_600_000
CODES = ["".join(pair) for pair in product(ascii_uppercase, repeat=2)]
NAMES = "Казань", "Tornio", "São Tomé", "Ålesund", "İzmir", "Plzeň", "Almaty"


def fields(**named):
    """As they stand in a JSON string within JSON."""
    return json.dumps(json.dumps(named, ensure_ascii=False, separators=(",", ":"))[1:-1], ensure_ascii=False)[
        1:-1
    ]


class Production:
    """A week of it. Both sides of each change are written here, so a fault is a side left out."""

    def __init__(self, dump, cities, messages):
        self._write, self._offsets, self._partitions = dump.write, Counter(), {}
        self._random, self._message_id, self._sent = Random(0), uuids(0, "message"), 0
        self._gap = 2 * WEEK_MS / messages
        self.now = ORIGIN_SECONDS * 1000.0
        self.messages = 0
        self.rows, self.planted = {kind: {} for kind in PLURAL}, {}
        self.countries = [uuids(0, "country")(number) for number in range(min(200, cities // 10))]
        self.regions = list(map(uuids(0, "region"), range(max(cities // 50, len(self.countries)))))
        self.cities = list(map(uuids(0, "city"), range(cities)))

    def _line(self, topic, id, value, late=0, headers=""):
        if (partition := self._partitions.get(id)) is None:
            partition = self._partitions[id] = partition_for(id.encode(), 3)
        offset = self._offsets[topic, partition]
        self._offsets[topic, partition], self.messages = offset + 1, self.messages + 1
        self._write(
            f'{{"topic":"{topic}","partition":{partition},"offset":{offset},"tstype":"create",'
            f'"ts":{int(self.now) + late},"broker":1,{headers}"key":"{id}","payload":"{value}"}}\n'
        )
        return partition, offset

    def _envelope(self, at, rest, payload, message_id=None):
        self._sent += 1
        return (
            f'{{\\"MessageId\\":\\"{message_id or self._message_id(self._sent)}\\",\\"CreatedAt\\":\\"{at}\\",'
            f'\\"ContractVersion\\":{rest},\\"Payload\\":{{{payload}}}}}'
        )

    def tick(self, older=0):
        self.now += self._gap
        return format_ticks(int((self.now - older) * 10_000) - 30_000)

    def send(self, kind, id, payload, at, message_id=None):
        self.value = self._envelope(at, 2, f'\\"Id\\":\\"{id}\\",{payload}', message_id)
        self.place = self._line(SOURCE_TOPIC[kind], id, self.value)

    def publish(self, kind, id, payload, at):
        payload = f'\\"Id\\":\\"{id}\\",{payload},\\"IsArchived\\":false,\\"LastEventAt\\":\\"{at}\\"'
        value = self._envelope(at, f'1,\\"EventType\\":\\"{kind}-upserted\\"', payload)
        self._line(OUT_TOPIC[kind], id, value, late=40)

    def reject(self, kind, id, code):
        reason = {"ErrorCode": code, "ErrorMessage": "no", "SourceTopic": SOURCE_TOPIC[kind], "Attempts": 1}
        reason |= dict(zip(("SourcePartition", "SourceOffset"), self.place, strict=True))
        headers = json.dumps([str(part) for pair in reason.items() for part in pair])
        self._line(DEAD_LETTER_TOPIC, id, self.value, late=40, headers=f'"headers":{headers},')

    def change(self, kind, id, sent, kept=None, *, older=0, stored=True, published=True, message_id=None):
        self.send(kind, id, sent, at := self.tick(older), message_id)
        if published:
            self.publish(kind, id, kept or sent, at)
        if stored:
            self.rows[kind][id] = kept or sent, at
        return at

    def city(self, number, name=None, *, zone='\\"Europe/Oslo\\"', kept_zone=None, country=None, **how):
        place = number % len(self.regions)
        region, home = self.regions[place], self.countries[place % len(self.countries)]
        name = name or f"{NAMES[self._sent % len(NAMES)]} {number}"
        own = f'\\"Name\\":\\"{name}\\",\\"CountryId\\":\\"{country or home}\\"'
        sent = f'{own},\\"Region\\":{{\\"Id\\":\\"{region}\\",\\"Name\\":\\"Region {place}\\"}},\\"TimeZone\\":{zone}'
        kept = f'{own},\\"RegionId\\":\\"{region}\\",\\"TimeZone\\":{kept_zone or zone}'
        at = self.change("city", self.cities[number], sent, kept, **how)
        if how.get("stored", True) and not how.get("older"):
            if region not in self.rows["region"]:
                self.publish("region", region, part := fields(Name=f"Region {place}", CountryId=home), at)
                self.rows["region"][region] = part, at
            self.rows["region"][region] = self.rows["region"][region][0], at

    def traffic(self, first):
        """A change of a city from that number on. Some are sent twice, stale or invalid, as in any week."""
        number, chance = self._random.randrange(first, len(self.cities)), self._random.random()
        if chance < 0.01:
            self.city(number, older=WEEK_MS * 2, stored=False, published=False)
        elif chance < 0.011:
            self.send("city", self.cities[number], fields(Name=""), self.tick())
            self.reject("city", self.cities[number], INVALID_EVENT)
        else:
            self.city(number)
        if chance > 0.99:
            self._line(SOURCE_TOPIC["city"], self.cities[number], self.value)

    def plant(self):
        """Returns how many of the first cities it used."""
        cities, rows, unheeded = self.cities, self.rows["city"], {"stored": False, "published": False}
        faults = [
            ("lost-message", lambda at: self.city(at, "Lost", **unheeded)),
            ("stale-applied", lambda at: self.city(at, "Stale", older=WEEK_MS * 2)),
            (
                "duplicate-applied",
                lambda at: [self.city(at, it, message_id="twice") for it in ("One", "Two")],
            ),
            ("never-published", lambda at: self.city(at, "Unpublished", published=False)),
            ("row-behind", lambda at: self.city(at, "Rolled back", stored=False)),
            ("missing-row", lambda at: rows.pop(cities[at])),
            ("row-without-message", lambda at: self._edit(cities[at])),
            ("broken-invariant", lambda at: self.city(at, country=self.countries[at + 1])),
            ("invalid-applied", self._invalid),
            ("event-without-message", self._uncaused),
            ("old-event-last", self._old_event_last),
            ("unreadable-event", lambda at: self._line(OUT_TOPIC["city"], cities[at], "{}")),
            *[("wrong-value", lambda at: self.city(at, zone="null", kept_zone='\\"Europe/Oslo\\"'))] * 3,
            (None, lambda at: [self.city(at, "Stale", older=WEEK_MS * 2), self.city(at, "Put right")]),
        ]
        gap, self._gap = self._gap, min(self._gap, 60_000)
        for number, (problem, plant) in enumerate(faults):
            plant(number)
            self.planted |= {f"city {cities[number]}": problem} if problem else {}
        self._gap = gap
        self.rows["language"]["by-hand"] = fields(Name="Klingon", Alpha2=None, Alpha3="tlh"), self.tick()
        self.change("currency", "twin", fields(Name="Twin", Code="AAX", Numeric=None, Symbol=None))
        self.change("currency", "refused", fields(Name="Refused", Code="ZZX"), **unheeded)
        self.reject("currency", "refused", ISO_CONFLICT)
        self.planted |= {
            "language by-hand": "row-without-message",
            "currency twin": "broken-invariant",
            "currency refused": "wrongly-rejected",
        }
        return len(faults)

    def _invalid(self, number):
        self.change("city", id := self.cities[number], fields(Name=""), self.rows["city"][id][0])

    def _uncaused(self, number):
        payload, _ = self.rows["city"][id := self.cities[number]]
        self.rows["city"][id] = payload.replace("Europe/Oslo", "Europe/Unsent"), self.tick()
        self.publish("city", id, *self.rows["city"][id])

    def _old_event_last(self, number):
        old = self.rows["city"][self.cities[number]]
        self.city(number, "Overtaken")
        self.publish("city", self.cities[number], *old)

    def _edit(self, id):
        payload, at = self.rows["city"][id]
        self.rows["city"][id] = payload.replace("Europe/Oslo", "Europe/Edited"), at

    def run(self, messages, planted):
        for id, code in zip(self.countries, CODES, strict=False):
            self.change("country", id, fields(Name=f"Country {code}", Alpha2=code, Alpha3=None, Numeric=None))
        for code in CODES[:10]:
            self.change("currency", code, fields(Name=code, Code=f"{code}X", Numeric=None, Symbol="¤"))
            self.change("language", code, fields(Name=code, Alpha2=code.lower(), Alpha3=None))
        for number in range(len(self.cities)):
            self.city(number)
        first = self.plant() if planted else 0
        while self.messages < messages - 30:
            self.traffic(first)
        self._gap = HOUR_MS / 10
        for id in [id for id in self.countries if self._partitions[id] == 1][: 2 * planted]:
            self.change(
                "country",
                id,
                fields(Name="Stalled", Alpha2=CODES[self.countries.index(id)]),
                stored=False,
                published=False,
            )
            self.planted[f"country {id}"] = "stalled"
        for code in CODES[:5]:
            self.change("language", code, fields(Name="Renamed", Alpha2=code.lower(), Alpha3=None))
            self.traffic(first)
        self._gap = 1000
        self.city(first, "In flight", stored=False, published=False)
        self.city(first + 1, "Not yet published", published=False)


def write_production(folder, cities, messages, *, planted=True):
    """Returns the files, and the problem of each record that is wrong."""
    files = [Path(folder, name) for name in ("dump.jsonl", *(f"{plural}.csv" for plural in PLURAL.values()))]
    with ExitStack() as opened:
        dump, *tables = (opened.enter_context(file.open("w", encoding="utf-8")) for file in files)
        production = Production(dump, cities, messages)
        production.run(messages, planted)
        for table, (kind, rows) in zip(tables, production.rows.items(), strict=True):
            table.write(",".join(OUTGOING_FIELDS[kind]) + "\n")
            for id, (payload, at) in rows.items():
                values = json.loads("{" + payload.replace('\\"', '"') + "}").values()
                table.write(",".join([id, *(value or "" for value in values), "f", at]) + "\n")
    return files, production.planted
