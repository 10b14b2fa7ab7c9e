"""Talent's tables before any change. A record is derived from its index, so any size takes no memory."""

from collections.abc import Callable, Collection, Iterator
from itertools import count

from msgspec import Struct

from simulator.core.handbooks import KINDS, Kind
from simulator.core.messages import Message
from simulator.core.ticks import ORIGIN_TICKS
from simulator.talent.catalogue import CatalogueEntry, catalogue
from simulator.talent.encoding import Body, Clock, event, message_ids, uuids
from simulator.talent.truth import PASS_ORDER

_REGIONS_A_COUNTRY = 1000  # more than ISO 3166-2 gives any country
_TICKS_BETWEEN_IMPORTED = 1237


class Size(Struct, frozen=True, kw_only=True):
    """At most this many; the ISO lists, divided among the shards, may hold fewer."""

    countries: int = 40
    spare_countries: int = 100  # kept back, so that a city can come before its country
    regions: int = 8  # of each country
    cities: int = 20_000
    currencies: int = 30
    languages: int = 30


USUAL = Size()
# So few records that faults keep meeting each other.
DENSE = Size(countries=3, spare_countries=6, regions=2, cities=9, currencies=2, languages=2)


class Home(Struct, frozen=True):
    """A country as its cities need it."""

    id: str
    entry: CatalogueEntry
    regions: list[Body | None]  # the last is None: some cities have no region


class TalentTables:
    def __init__(
        self, seed: int, size: Size = USUAL, shard: tuple[int, int] = (0, 1), *, plain_ids: bool = False
    ) -> None:
        """Shard `(i, n)` shares no id and no ISO code with the other n - 1."""
        number, shards = shard
        most = min(map(len, catalogue().values()))
        if not 0 <= number < shards <= most:
            raise ValueError(f"there is no shard {number} of {shards}: the ISO lists allow 1 to {most}")
        if min(size.countries, size.cities, size.currencies, size.languages) < 1:
            raise ValueError("each handbook needs at least one record")
        self.seed, self.size, self.label = seed, size, f"{number}/{shards}"
        prefix = f"{number}-" if shards > 1 else ""
        self.id: dict[Kind, Callable[[int], str]] = {
            kind: f"{prefix}{kind}-{{}}".format if plain_ids else uuids(seed, f"{kind}/{self.label}")
            for kind in KINDS
        }
        wanted: dict[Kind, int] = {
            "country": size.countries + size.spare_countries,
            "currency": size.currencies,
            "language": size.languages,
        }
        self.entries: dict[Kind, list[CatalogueEntry]] = {}
        for kind, entries in catalogue().items():
            own = entries[number::shards]
            first = seed * 7919 % len(own)
            self.entries[kind] = (own[first:] + own[:first])[: wanted[kind]]
        self.count: dict[Kind, int] = {kind: len(entries) for kind, entries in self.entries.items()}
        self.count["country"] = min(self.count["country"], size.countries)
        self.count["city"] = size.cities
        self._homes: dict[int, Home] = {}

    def home(self, country: int) -> Home:
        if country not in self._homes:
            entry = self.entries["country"][country]
            regions: list[Body | None] = [
                {"Id": self.id["region"](country * _REGIONS_A_COUNTRY + index), "Name": names[0]}
                for index, names in enumerate(entry.regions[: self.size.regions])
            ]
            self._homes[country] = Home(self.id["country"](country), entry, [*regions, None])
        return self._homes[country]

    def payload(self, kind: Kind, index: int) -> Body:
        if kind == "city":
            rank, country = divmod(index, self.count["country"])
            return self.city(self.id["city"](index), self.home(country), rank, rank)
        entry = self.entries[kind][index]
        return {"Id": self.id[kind](index), "Name": entry.names[0], **entry.fields}

    @staticmethod
    def city(id: str, home: Home, name: int, region: int) -> Body:
        names = home.entry.cities
        return {
            "Id": id,
            "Name": names[name % len(names)],
            "CountryId": home.id,
            "Region": home.regions[region % len(home.regions)],
            "TimeZone": home.entry.time_zone,
        }

    def initial_import(
        self, clock: Clock | None = None, *, kinds: Collection[Kind] | None = None, emission: int = 0
    ) -> Iterator[Message]:
        """Every record once. Each `emission` has its own MessageIds, but the same times if no clock."""
        for kind in PASS_ORDER:
            if kinds is None or kind in kinds:
                next_id = message_ids(self.seed, f"import/{emission}/{kind}/{self.label}")
                now = clock or count(ORIGIN_TICKS, _TICKS_BETWEEN_IMPORTED).__next__
                for index in range(self.count[kind]):
                    yield event(kind, self.payload(kind, index), next_id(), now())
