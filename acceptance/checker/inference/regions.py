"""What became of the region parts that published nothing: a region changes more often than it is published."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import islice

from acceptance.checker.inference.facts import Facts
from acceptance.checker.inference.leftovers import Gap, GapCause, UnpublishedPart
from acceptance.checker.records import APPLIED, STALE, Delivery, RecordFacts, Version
from acceptance.checker.timeline import Span, before, by_ticks
from acceptance.checker.wording import quoted
from simulator.core.findings import Difference

_NEIGHBOURS = 4  # enough to name the outcome of a part that changes nothing either way


class RegionParts:
    def __init__(self, facts: Facts, region: RecordFacts) -> None:
        self.facts, self.region = facts, region
        self.parts = sorted(region.deliveries, key=by_ticks)

    def settle(self) -> None:
        if self.region.versions and not self.region.untraceable:
            self._find_second_country()
        if not self.region.untraceable and not self.region.overwritten:
            for part in self.region.deliveries:
                if part.outcome not in APPLIED:
                    self._settle_unpublished(part)

    def _find_second_country(self) -> None:
        region, first = self.region, self.region.versions[0]
        country = first.state.values[1]
        cause: GapCause
        culprit: Version | Delivery | None
        if culprit := next((each for each in region.versions if each.state.values[1] != country), None):
            cause, other = "region-moved", culprit.state.values[1]
        elif culprit := next((p for p in region.deliveries if p.event.values[1] != country and p.sure), None):
            cause, other, culprit.outcome = "foreign-city", culprit.event.values[1], "updated"
        else:
            return
        wrong = (Difference("CountryId", quoted(country), quoted(other)),)
        self.facts.gaps[cause].append(Gap(region, culprit.lo, [first, culprit], wrong))
        region.untraceable = True

    def _settle_unpublished(self, part: Delivery) -> None:
        """It must have changed nothing, or been stale."""
        versions, ticks = self.region.versions, part.ticks
        position = bisect_right(versions, ticks, key=by_ticks)
        while position and before(part, versions[position - 1]):
            position -= 1
        standing = versions[position - 1] if position else None
        part.rule, part.effect = "R9", part.lo
        if standing and standing.state.values == part.event.values and self._may_be_active(standing, part):
            earlier = islice(self._as_new(part, ticks), _NEIGHBOURS)
            stale = ticks <= standing.state.ticks or any(before(other, part) for other in earlier)
            part.outcome = "skipped-stale" if stale else "updated"
        elif self._may_be_stale(part, ticks):
            part.outcome = "skipped-stale"
        elif part.sure:
            nearly_stale = self._may_be_stale(part, ticks - self.facts.precision + 1)
            excused = bool(versions) and (nearly_stale or self._stale_city(ticks, part))
            self.facts.unpublished_parts.append(UnpublishedPart(self.region, part, standing, excused))
            part.outcome = "updated"

    def _may_be_active(self, standing: Version, part: Delivery) -> bool:
        return not standing.state.archived or not before(standing, part) or self.region.archive_unknown

    def _as_new(self, part: Delivery, ticks: int) -> Iterator[Delivery]:
        """The other parts at least that new: from both ends, as a frozen region's culprit is the newest."""
        first = bisect_left(self.parts, ticks, key=by_ticks)
        for step in range(len(self.parts) - first):
            other = self.parts[-1 - step // 2] if step % 2 else self.parts[first + step // 2]
            if other is not part:
                yield other

    def _may_be_stale(self, part: Delivery, ticks: int) -> bool:
        # Two that tie cannot excuse each other: one of them must have had its way.
        return any(
            not before(part, other) and (other.ticks != part.ticks or self._had_its_way(other))
            for other in self._as_new(part, ticks)
        )

    def _had_its_way(self, part: Delivery) -> bool:
        position = bisect_right(self.region.versions, part.ticks, key=by_ticks)
        return position > 0 and self.region.versions[position - 1].state.values == part.event.values

    def _stale_city(self, ticks: int, span: Span) -> bool:
        """Whether a sync that derives regions from stale cities may have had a part that new."""
        return any(
            c.outcome in STALE and c.ticks >= ticks and not before(span, c) for c in self.region.mentions
        )
