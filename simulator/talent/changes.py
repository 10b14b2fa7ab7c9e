"""What happens to Talent's records: ordinary edits, and the ones that a sync must reject or wait with."""

from collections import deque
from random import Random

from simulator.core.actions import Action
from simulator.core.handbooks import CODED, HANDBOOKS, ISO_FIELDS, ONE_OF, Kind
from simulator.talent.encoding import Body
from simulator.talent.table import TalentTables
from simulator.talent.truth import Talent

Change = tuple[Kind, Body]
Slot = tuple[Kind, int]  # a place in a table, which a recreated record inherits

_MIX: tuple[Kind, ...] = (*CODED, *CODED, "country", *("city",) * 13)
# Of fields of which one must be sent, the last always is.
OPTIONAL_FIELDS = {
    kind: (*(field.name for field in fields if field.need == "optional"), *ONE_OF[kind][:-1])
    for kind, fields in HANDBOOKS.items()
}


class TalentChanges:
    """A method that stands for a fault gives nothing when the records so far do not allow it."""

    def __init__(self, table: TalentTables, talent: Talent, random: Random) -> None:
        self._table, self._talent, self._random = table, talent, random
        self._ids: dict[Kind, dict[int, str]] = {kind: {} for kind in _MIX}  # of the slots announced
        self._slots: dict[Kind, list[int]] = {kind: [] for kind in _MIX}  # the same slots, to draw from
        self._deleted: set[Slot] = set()
        self._regions: dict[str, Body] = {}  # those that were renamed
        self._next_spare = table.count["country"]
        # Records outside the tables are numbered past all of them.
        self._extra_id = max(table.size.cities, *map(len, table.entries.values()))
        self._ghosts: deque[tuple[Kind, str]] = deque(maxlen=8)
        self._archived: deque[tuple[Kind, str]] = deque(maxlen=8)

    def pick(self) -> Slot:
        """Low indexes are far more popular. A city gives way to its country until that is announced."""
        draw = self._random.random
        kind = _MIX[int(draw() * len(_MIX))]
        if kind != "city":
            slot = (kind, int(draw() ** 2 * self._table.count[kind]))
            if slot not in self._deleted:
                return slot
        index = int(draw() ** 3 * self._table.count["city"])
        country = index % self._table.count["country"]
        return ("city", index) if country in self._ids["country"] else ("country", country)

    def edit(self, kind: Kind, index: int) -> Body:
        """The record as the table has it the first time, and a variation of that afterwards."""
        id = self._ids[kind].get(index)
        if id is None:
            payload = self._table.payload(kind, index)
            self._ids[kind][index] = payload["Id"]
            self._slots[kind].append(index)
            return self._with_current_region(payload) if kind == "city" else payload
        draw = self._random.random
        if kind == "city":
            rank, country = divmod(index, self._table.count["country"])
            chance = draw()
            if chance < 0.03:  # a city alone may change country
                country = self._random.choice(self._slots["country"])
            elif chance < 0.15:
                self._rename_region(country, rank)
            home = self._table.home(country)
            payload = self._with_current_region(self._table.city(id, home, int(draw() * 1000), rank))
        else:
            entry = self._table.entries[kind][index]
            payload = {"Id": id, "Name": entry.names[int(draw() * len(entry.names))], **entry.fields}
        if draw() < 0.1:
            payload[self._random.choice(OPTIONAL_FIELDS[kind])] = None
        return payload

    def unannounced_countries(self) -> list[int]:
        return [index for index in range(self._table.count["country"]) if index not in self._ids["country"]]

    def new_city(self) -> Body | None:
        countries, id = self._slots["country"], self._new_id("city")
        if not countries:
            return None
        rank, country = divmod(self._extra_id, len(countries))
        return self._with_current_region(
            self._table.city(id, self._table.home(countries[country]), rank, rank)
        )

    def early_city(self) -> list[Change]:
        """One or two changes of a city, and last the country that they need."""
        country = self._next_spare
        if country == len(self._table.entries["country"]):
            return []
        self._next_spare += 1
        id, home = self._new_id("city"), self._table.home(country)
        cities: list[Change] = [
            ("city", self._table.city(id, home, name, 0)) for name in range(self._random.randint(1, 2))
        ]
        return [*cities, ("country", self._table.payload("country", country))]

    def missing_country(self) -> list[Change]:
        """A known city or a new one."""
        payload = self._table.payload("city", self._random.randrange(self._table.count["city"]))
        if ("city", payload["Id"]) not in self._talent.records:
            payload["Id"] = self._new_id("city")
        return [("city", {**payload, "CountryId": self._new_id("country"), "Region": None})]

    def iso_clash(self) -> list[Change]:
        kind = self._random.choice(CODED)
        slots = [index for index in self._slots[kind] if (kind, index) not in self._deleted]
        if len(slots) < 2:
            return []
        one, other = self._random.sample(slots, 2)
        field = self._random.choice(ISO_FIELDS[kind])
        codes = self._table.entries[kind]
        changes: list[Change] = [(kind, {**self.edit(kind, one), field: codes[other].fields[field]})]
        if self._random.random() < 0.25:
            changes.append((kind, {**self.edit(kind, other), field: codes[one].fields[field]}))
        return changes

    def region_move(self) -> list[Change]:
        if not self._slots["city"]:
            return []
        index = self._random.choice(self._slots["city"])
        payload = self.edit("city", index)
        country = self._table.home(self._random.choice(self._slots["country"])).id
        if payload["Region"] is None or country == payload["CountryId"]:
            return []
        return [("city", {**payload, "CountryId": country})]

    def recreation(self) -> list[Change]:
        """The cities of a recreated country go on naming its old id."""
        slot = self._any_slot()
        if slot is None:
            return []
        kind, index = slot
        self._bury(kind, index)
        return [(kind, self.edit(kind, index))]

    def deletion(self) -> bool:
        """A city's slot goes to a new city. ISO records stay gone, so most of them are spared."""
        slot = self._any_slot()
        if slot is None:
            return False
        kind, index = slot
        if kind != "city":
            if index % 4 != 1:
                return False
            self._deleted.add(slot)
        self._bury(kind, index)
        return True

    def archive(self) -> Action | None:
        """Mostly what Talent deleted, if there is any; else any record or region."""
        if self._ghosts and self._random.random() < 0.7:
            record = self._ghosts.popleft()
        elif (slot := self._any_slot()) is None:
            return None
        else:
            kind, index = slot
            region = self._table.payload(kind, index).get("Region")
            chooses_region = region and self._random.random() < 0.3
            record = ("region", region["Id"]) if region and chooses_region else (kind, self._ids[kind][index])
        self._archived.append(record)
        return Action("archive", *record)

    def restore(self) -> Action | None:
        return Action("restore", *self._archived.pop()) if self._archived else None

    def _any_slot(self) -> Slot | None:
        kind = self._random.choice(_MIX)
        if not self._slots[kind]:
            return None
        slot = (kind, self._random.choice(self._slots[kind]))
        return None if slot in self._deleted else slot

    def _bury(self, kind: Kind, index: int) -> None:
        id = self._ids[kind][index]
        if self._talent.delete(kind, id):
            self._ghosts.append((kind, id))
        self._ids[kind][index] = self._new_id(kind)

    def _new_id(self, kind: Kind) -> str:
        self._extra_id += 1
        return self._table.id[kind](self._extra_id)

    def _rename_region(self, country: int, rank: int) -> None:
        home = self._table.home(country)
        index = rank % len(home.regions)
        if region := home.regions[index]:
            self._regions[region["Id"]] = {**region, "Name": self._random.choice(home.entry.regions[index])}

    def _with_current_region(self, city: Body) -> Body:
        if region := city["Region"]:
            city["Region"] = self._regions.get(region["Id"], region)
        return city
