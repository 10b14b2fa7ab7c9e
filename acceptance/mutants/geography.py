"""Bugs in waiting for a country and in deriving regions: AC4 and AC5."""

from msgspec.structs import replace

from acceptance.mutants.catalogue import mutant
from reference_sync.batch import Batch
from reference_sync.contract import COUNTRY_NOT_FOUND
from reference_sync.incoming import Reader
from reference_sync.model import Event, Known, Raw, Reading, Record, Rejection
from reference_sync.rules import Decision, Rules
from reference_sync.service import POLL_SECONDS, Service, Steps


@mutant("orphan-dead-lettered-at-once", breaks="AC4")
class OrphanDeadLetteredAtOnce(Rules):
    """A city without its country is never retried."""

    def __init__(self, retries: int, now: float) -> None:
        super().__init__(0, now)


@mutant("orphan-starves-countries", breaks="AC4")
class OrphanStarvesCountries(Service):
    """The one consuming thread retries a city in place, so the country that it waits for is never read."""

    def turn(self) -> Steps:
        if self.writer.store.next_due() is None:
            self.consumer.resume()
            yield from super().turn()
        else:
            self.consumer.give_back(self.consumer.poll(1, POLL_SECONDS))
            yield from self.retry_waiting()
            yield self.clock() + POLL_SECONDS


@mutant("orphan-dropped", breaks="AC4")
class OrphanDropped(Batch):
    """A city without its country is counted as a retry, and then forgotten."""

    def wait(self, city: Event, raw: Raw) -> None:
        super().wait(city, raw)
        self.changes.waiting.pop()


@mutant("orphan-applied", breaks="AC4")
class OrphanApplied(Rules):
    """A city is stored whether or not its country exists."""

    def missing_country(self, city: Event, known: Known) -> Rejection | None:
        return None


@mutant("only-new-cities-wait", breaks="AC4")
class OnlyNewCitiesWait(Rules):
    """A city that exists can move to a country that does not."""

    def missing_country(self, city: Event, known: Known) -> Rejection | None:
        return None if city.id in known.records["city"] else super().missing_country(city, known)


@mutant("retry-skips-stale-guard", breaks="AC4")
class RetrySkipsStaleGuard(Rules):
    """A retry goes straight to applying, and can roll back a newer version."""

    def decide(self, reading: Reading, known: Known) -> Decision:
        self.retrying = reading.raw.attempt > 1
        return super().decide(reading, known)

    def is_stale(self, event: Event, current: Record, known: Known) -> bool:
        return not self.retrying and super().is_stale(event, current, known)


@mutant("archived-country-missing", breaks="R5", ruling=True)
class ArchivedCountryMissing(Rules):
    """A city of an archived country waits as if it had none."""

    def missing_country(self, city: Event, known: Known) -> Rejection | None:
        country = known.records["country"].get(str(city.fields["CountryId"]))
        if country is not None and country.archived:
            return Rejection(COUNTRY_NOT_FOUND, "CountryId: the country is archived")
        return super().missing_country(city, known)


@mutant("region-always-published", breaks="AC5")
class RegionAlwaysPublished(Rules):
    """Every newer city publishes its region again."""

    def region_changed(self, current: Record | None, fresh: Record) -> bool:
        return True


@mutant("region-watermark-left-behind", breaks="AC5")
class RegionWatermarkLeftBehind(Rules):
    """An unchanged region is not written, so an older name can still win."""

    def fresh_region(self, city: Event, current: Record | None) -> Record | None:
        fresh = super().fresh_region(city, current)
        return fresh if fresh is not None and self.region_changed(current, fresh) else None


@mutant("region-without-guard", breaks="AC5")
class RegionWithoutGuard(Rules):
    """Any city that applies overwrites its region, however old it is."""

    def fresh_region(self, city: Event, current: Record | None) -> Record | None:
        return super().fresh_region(city, None)


@mutant("region-rename-ignores-case", breaks="AC5")
class RegionRenameIgnoresCase(Rules):
    """A new name that differs only in letter case is stored, but not published."""

    def region_changed(self, current: Record | None, fresh: Record) -> bool:
        if current is None or current.archived:
            return True
        return str(current.fields["Name"]).lower() != str(fresh.fields["Name"]).lower()


@mutant("region-name-not-cut", breaks="AC5")
class RegionNameNotCut(Reader):
    """Only a record's own name is cut."""

    def name(self, value: object, field: str, reading: Reading) -> str:
        cut = super().name(value, field, reading)
        return cut if field == "Name" else str(value).strip()


@mutant("city-name-cut-by-bytes", breaks="AC1")
class CityNameCutByBytes(Reader):
    """A city's name is cut at 200 bytes, and every other at 200 letters."""

    def name(self, value: object, field: str, reading: Reading) -> str:
        cut = super().name(value, field, reading)
        of_a_city = (reading.raw.kind, field) == ("city", "Name")
        return cut.encode()[:200].decode(errors="ignore").rstrip() if of_a_city else cut


@mutant("region-never-renamed", breaks="AC5")
class RegionNeverRenamed(Rules):
    """A region keeps the name that it was created with."""

    def fresh_region(self, city: Event, current: Record | None) -> Record | None:
        fresh = super().fresh_region(city, current)
        return replace(fresh, fields=current.fields) if fresh and current else fresh
