"""A replica's state as events and actions, which bring any sync to it without touching its database."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any
from uuid import NAMESPACE_URL, uuid5

from scenarios.dumps.capture import ReplicaRow, counted
from scenarios.script import Burst, Step
from simulator.core.actions import Action
from simulator.core.handbooks import CODED, FIELDS, KINDS, Kind
from simulator.core.history import Payload
from simulator.core.messages import Message
from simulator.core.ticks import parse_ticks
from simulator.talent import event


def prelude(state: list[ReplicaRow], notes: list[str]) -> list[Step]:
    """The steps; what they cannot bring about is noted."""
    records: dict[Kind, list[Payload]] = {kind: [] for kind in KINDS}
    for row in state:
        records[row.state].append(row.record)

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

    countries = {country["Id"] for country in records["country"]}
    regions = {region["Id"]: region for region in records["region"] if region["CountryId"] in countries}
    cities = [city for city in records["city"] if city["CountryId"] in countries]
    visits, inexact = _visits(regions.values(), cities)
    city_events = [_city_event(city, regions.get(city["RegionId"])) for city in [*visits, *cities]]
    steps += [Burst(tuple(events)) for events in (active, city_events) if events]

    made = {city["RegionId"] for city in [*visits, *cities]}
    steps += [Action("archive", "region", id) for id, r in regions.items() if r["IsArchived"] and id in made]
    steps += [Action("archive", "city", city["Id"]) for city in cities if city["IsArchived"]]

    if orphans := len(records["city"]) + len(records["region"]) - len(cities) - len(regions):
        notes.append(
            f"the state lacks the country of {counted(orphans, 'record')}, which the replay leaves out"
        )
    if inexact:
        notes.append(
            f"no event can rebuild {counted(len(inexact), 'region')} of the state, such as {inexact[0]}: "
            "each takes the LastEventAt of its newest city, or is left out if it has none"
        )
    return steps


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
