"""What ties records together, and so whether the rules could reject a message: codes, countries and regions."""

from dataclasses import dataclass
from functools import partial

from acceptance.audit.codes import Codes, Holding
from acceptance.audit.facts import Sent
from acceptance.audit.problems import Divergence
from acceptance.audit.regions import Regions
from acceptance.audit.sight import FOREVER, RACE_MS, Sight
from acceptance.audit.trace import Trace, Version
from acceptance.checker.inputs import Values
from acceptance.checker.wording import quoted
from simulator.core.handbooks import CODED, COUNTRY_NOT_FOUND, GEO_MISMATCH, ISO_CONFLICT, Kind
from simulator.core.ticks import TICKS_PER_MILLISECOND


@dataclass(slots=True)
class Country:
    trace: Trace | None = None
    came: int = FOREVER  # it cannot have existed before
    since: int = FOREVER  # it surely did by then
    was_archived: bool = False
    sent: int = 0  # the message that first shows as applied


_UNKNOWN = Country()


@dataclass(slots=True)
class Grounds:
    """On which the rules could reject a message."""

    possible: set[str]
    known: str = ""  # the error code for which the other record was seen
    why: str = ""
    holders: tuple[Holding, ...] = ()


class Ties:
    def __init__(self, sights: dict[Kind, Sight], regions: Regions) -> None:
        self._sight, self._regions = sights["country"], regions
        self.codes = {kind: Codes(sights[kind], partial(self.label, kind)) for kind in CODED}
        self.countries: dict[str, Country] = {}
        self.publishes_actions = self._sight.terms.setup.strict
        self._in_use: dict[str, int] = {}  # when a city of each country is first known to have applied
        self._names: dict[tuple[Kind, str], str] = {}

    def name(self, kind: Kind, id: object) -> str | None:
        return self._regions.name(str(id)) if kind == "region" else self._names.get((kind, str(id)))

    def label(self, kind: Kind, id: object, name: str | None = None) -> str:
        """Such as: country 91aa… ("Norway")."""
        name = name or self.name(kind, id)
        return f"{kind} {id or '(no id)'}" + (f" ({quoted(name)})" if name else "")

    def country(self, id: str) -> Country:
        return self.countries.get(id, _UNKNOWN)

    def existed_by(self, id: str) -> int:
        return min(self.country(id).since, self._in_use.get(id, FOREVER))

    def learn(self, trace: Trace) -> None:
        """Of a record that has codes."""
        kind, valid = trace.sight.kind, [it for it in trace.sent if not it.problem]
        shown = [*(it.shown for it in trace.versions), *([trace.row] if trace.row else ())]
        if not (shown or valid):
            return
        self._names[kind, trace.id] = str((shown or valid)[-1].values[0])
        was_archived = any(event.archived for event in trace.events)
        self.publishes_actions |= was_archived
        self.codes[kind].learn(trace)
        if kind == "country":
            since = shown[0].time if shown else FOREVER
            causes = (it for it in valid if shown or it not in trace.lettered)
            came = min([since, *(min(it.time, it.ticks // TICKS_PER_MILLISECOND) for it in causes)])
            came *= bool(trace.sight.inputs.whole and valid)
            sent = next((it.cause.time for it in trace.versions[:1] if it.cause), 0)
            self.countries[trace.id] = Country(trace, came, since, was_archived or trace.is_archived, sent)

    def judge_city(self, trace: Trace) -> None:
        """R5 and R7, for each place that it was in."""
        country = region = None
        for version in trace.versions:
            values = version.shown.values
            if values[1] == country and values[2] == region and not trace.shows(version):
                continue
            country, region, time = values[1], values[2], version.time
            # A row does not tell when its message applied: it may have waited for its country.
            in_use = max(time, self.country(country).sent) if version.shown.is_row else time
            if in_use < self._in_use.get(country, FOREVER):
                self._in_use[country] = in_use
            if version.fault:
                continue
            if self.country(country).came > version.shown.time + RACE_MS and self._would_show_country(time):
                self._orphan(trace, version)
            elif self._regions.home(region) not in (None, country):
                why, stands = self._other_country(values), trace.shows(version) and not trace.is_archived
                found = trace.differ(
                    "conflict-applied", "geo-mismatch-applied", version.cause, version.shown, why
                )
                version.fault, found.stands = found, stands
                found.detail = "a city is applied with a region of another country"

    def _would_show_country(self, time: int) -> bool:
        table, inputs = self._sight.table, self._sight.inputs
        by_table = table and time + self._sight.terms.lag <= table.time
        return by_table or (inputs.whole and not inputs.unbroken_since and time < inputs.until)

    def _orphan(self, trace: Trace, version: Version) -> None:
        id = version.shown.values[1]
        why = f"Its {self.label('country', id)} was not in the replica, so it had to wait."
        found = version.fault = trace.differ(
            "orphan-applied", "orphan-applied", version.cause, version.shown, why
        )
        found.stands = trace.shows(version) and not trace.is_archived and self.country(id).came == FOREVER
        found.through = "country", id

    def _other_country(self, values: Values) -> str:
        home = self.label("country", self._regions.home(values[2]))
        return (
            f"It puts {self.label('region', values[2])} in {self.label('country', values[1])}, but that region "
            f"belongs to {home}, and a region's country never changes."
        )

    def grounds(self, trace: Trace, message: Sent, start: int, end: int) -> Grounds:
        """If it was handled between those times."""
        if trace.sight.kind == "city":
            return self._for_city(message, start)
        codes = self.codes[trace.sight.kind]
        rivals = tuple(codes.rivals(trace, message.values, start, end))
        if holder := next((it for it in rivals if it.version), None):
            return Grounds({ISO_CONFLICT}, ISO_CONFLICT, codes.told(holder), rivals)
        return Grounds({ISO_CONFLICT} if rivals or codes.may_be_held_unseen(start) else set(), holders=rivals)

    def _for_city(self, message: Sent, start: int) -> Grounds:
        id, grounds = message.values[1], Grounds(set())
        home = self._regions.home(message.values[2]) if message.region else id
        if home != id and (home or not self._regions.knows_every_home):
            grounds = (
                Grounds({GEO_MISMATCH}, GEO_MISMATCH, self._other_country(message.values))
                if home
                else Grounds({GEO_MISMATCH})
            )
        if self.existed_by(id) + RACE_MS > start:
            grounds.possible.add(COUNTRY_NOT_FOUND)
            if self.country(id).since == FOREVER and self._sight.knows_every_record:
                grounds.known, grounds.why = (
                    COUNTRY_NOT_FOUND,
                    f"Its {self.label('country', id)} is not in the replica.",
                )
        return grounds

    def root_of(self, message: Sent, code: str | None, grounds: Grounds, time: int) -> Divergence | None:
        """Another record's bug, without which the message would not have been rejected then."""
        if (
            code == COUNTRY_NOT_FOUND
            and (country := self.country(message.values[1])).trace
            and country.since > time
        ):
            return next(
                (it for it in _unheeded(country.trace) if it.message and it.message.time < message.time), None
            )
        roots = [self._wrongly_held(holding, message) for holding in grounds.holders if code == ISO_CONFLICT]
        return roots[0] if roots and all(roots) else None

    def _wrongly_held(self, holding: Holding, message: Sent) -> Divergence | None:
        """A wrong state took the code, or a message that would have let go of it had no effect."""
        fault, codes = holding.version.fault if holding.version else None, self.codes[holding.code[0]]
        if fault and any(holding.code[1:] == (name, value) for name, _, value in fault.fields):
            return fault
        for found in _unheeded(holding.trace):
            right = found.right if found.stands else None
            if right and right.time + RACE_MS < message.time and holding.code not in codes.of(right.values):
                return found
        return None


def _unheeded(trace: Trace) -> list[Divergence]:
    found = (it for it in trace.found if it.kind in ("no-event", "wrongly-rejected"))
    return [it for it in found if it.severity == "fail" and not it.doubt]
