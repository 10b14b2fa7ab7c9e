"""A replica's state as events and actions, which bring any sync to it without touching its database."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import product
from string import ascii_uppercase
from typing import Any
from uuid import NAMESPACE_URL, uuid5

from scenarios.dumps.capture import Capture, counted
from scenarios.script import Burst, Step
from simulator.core.actions import Action
from simulator.core.envelope import read_payload
from simulator.core.handbooks import CODED, FIELDS, KINDS, SOURCE_TOPIC, Kind
from simulator.core.history import Payload
from simulator.core.messages import Message
from simulator.core.ticks import format_ticks, parse_ticks
from simulator.talent import event


def add_prelude(capture: Capture) -> None:
    """What its steps cannot bring about is noted."""
    records: dict[Kind, list[Payload]] = {kind: [] for kind in KINDS}
    for row in capture.state:
        records[row.state].append(row.record)
    notes = capture.notes
    stood = capture.state[0].ts if capture.state else 0
    if early := sum(isinstance(step, Message) and (time or stood) < stood for time, step in capture.timeline):
        notes.append(
            f"the replica's state is newer than {counted(early, 'message')}: "
            "those that production applied are stale in this replay"
        )
    if made_up := _add_parents(records, capture.messages):
        notes.append(
            f"the state lacks {counted(len(made_up), 'record')} that its rows point at, such as {made_up[0]}: "
            "the replay makes them up"
        )

    steps: list[Step] = []
    active = []
    for kind in CODED:
        for record in records[kind]:
            message = _event(kind, record, {name: record[name] for name in FIELDS[kind]})
            if record["IsArchived"]:
                # Archived at once, since a later record may hold the same codes.
                steps += [message, Action("archive", kind, record["Id"])]
            else:
                active.append(message)

    regions, cities = {region["Id"]: region for region in records["region"]}, records["city"]
    visits, inexact = _visits(regions.values(), cities)
    city_events = [_city_event(city, regions.get(city["RegionId"])) for city in [*visits, *cities]]
    steps += [Burst(tuple(events)) for events in (active, city_events) if events]

    made = {city["RegionId"] for city in [*visits, *cities]}
    steps += [Action("archive", "region", id) for id, r in regions.items() if r["IsArchived"] and id in made]
    steps += [Action("archive", "city", city["Id"]) for city in cities if city["IsArchived"]]

    if inexact:
        notes.append(
            f"no event can rebuild {counted(len(inexact), 'region')} of the state, such as {inexact[0]}: "
            "each takes the LastEventAt of its newest city, or is left out if it has none"
        )
    capture.prelude = steps


def _add_parents(records: dict[Kind, list[Payload]], messages: list[Message]) -> list[str]:
    """Stand-ins, as a city cannot be sent without its country and its region. Returns their labels."""
    known = {(kind, record["Id"]) for kind in KINDS for record in records[kind]}
    sent = (read_payload(message.value) for message in messages if message.topic == SOURCE_TOPIC["country"])
    taken = {str(country.get("Alpha2")).strip().upper() for country in (*records["country"], *sent)}
    free = (
        code for pair in product(reversed(ascii_uppercase), repeat=2) if (code := "".join(pair)) not in taken
    )
    made_up: list[str] = []
    pointers: dict[Kind, str] = {"country": "CountryId", "region": "RegionId"}
    for child in sorted((*records["region"], *records["city"]), key=_ticks, reverse=True):
        for kind, id in ((kind, child.get(field)) for kind, field in pointers.items()):
            if id and (kind, id) not in known:
                known.add((kind, id))
                own = (
                    {"Alpha2": next(free, None), "LastEventAt": format_ticks(0)} if kind == "country" else {}
                )
                fields = {name: child.get(name) for name in (*FIELDS[kind], "LastEventAt")}
                records[kind].append(fields | {"Id": id, "Name": id, "IsArchived": False} | own)
                made_up.append(f"{kind} {id}")
    return made_up


def _ticks(record: Payload) -> int:
    return parse_ticks(record["LastEventAt"])


def _visits(regions: Iterable[Payload], cities: list[Payload]) -> tuple[list[Payload], list[str]]:
    """Earlier versions of cities, oldest first, for regions that are newer than all their cities.

    A region comes only inside a city, so some newer city passes through it on the way to its own state.
    Also returns the ids of regions whose time cannot be had.
    """
    newest_first = sorted(cities, key=_ticks, reverse=True)
    in_country = defaultdict(list)
    newest_in_region: dict[str | None, int] = {}
    for city in newest_first:
        in_country[city["CountryId"]].append(city)
        newest_in_region.setdefault(city["RegionId"], _ticks(city))

    visits, inexact = [], []
    visited: set[tuple[str, int]] = set()
    for region in sorted(regions, key=_ticks):
        time = _ticks(region)
        newest = newest_in_region.get(region["Id"], time - 1)
        if newest == time:
            continue
        visitor = newest < time and (
            _free_city(in_country[region["CountryId"]], time, visited)
            or _free_city(newest_first, time, visited)
        )
        if visitor:
            visited.add((visitor["Id"], time))
            moved = {name: region[name] for name in ("CountryId", "LastEventAt")}
            visits.append(visitor | moved | {"RegionId": region["Id"]})
        else:
            inexact.append(region["Id"])
    return visits, inexact


def _free_city(newest_first: list[Payload], time: int, visited: set[tuple[str, int]]) -> Payload | None:
    city = next((city for city in newest_first if (city["Id"], time) not in visited), None)
    return city if city and _ticks(city) > time else None


def _city_event(city: Payload, region: Payload | None) -> Message:
    fields = {name: city[name] for name in FIELDS["city"] if name != "RegionId"}
    return _event("city", city, fields | {"Region": region and {"Id": region["Id"], "Name": region["Name"]}})


def _event(kind: Kind, record: Payload, fields: dict[str, Any]) -> Message:
    message_id = uuid5(NAMESPACE_URL, f"synclab:state/{kind}/{record['Id']}/{record['LastEventAt']}")
    return event(kind, {"Id": record["Id"], **fields}, str(message_id), _ticks(record))
