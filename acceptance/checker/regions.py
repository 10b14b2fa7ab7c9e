"""R7 and R9: regions, which come only inside cities and change more often than they are published."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import accumulate, islice, pairwise

from acceptance.checker.case import Case
from acceptance.checker.outputs import read_state
from acceptance.checker.region_parts import created_at
from acceptance.checker.timeline import (
    APPLIED,
    STALE,
    Delivery,
    Record,
    Span,
    Version,
    barrier,
    before,
    round_of,
)
from acceptance.checker.verdict import Difference
from acceptance.checker.wording import quoted
from simulator.core.ticks import format_ticks

_NEIGHBOURS = 4  # enough to name the outcome of a part that changes nothing either way


class RegionCheck:
    def __init__(self, case: Case, region: Record) -> None:
        self.case, self.region = case, region
        self.parts = sorted(region.deliveries, key=created_at)

    def run(self) -> None:
        self._check_country()
        if self.region.broken or self.region.overwritten:
            return
        self._check_published()
        for part in self.region.deliveries:
            if part.outcome not in APPLIED:
                self._check_unpublished(part)
        if "replica" not in self.case.setup.blind:
            self._check_watermark()

    def _check_country(self) -> None:
        region = self.region
        if not region.versions or region.broken:
            return
        first = region.versions[0]
        country = first.state.values[1]
        moved = next((version for version in region.versions if version.state.values[1] != country), None)
        stray = next(
            (part for part in region.deliveries if part.event.values[1] != country and part.sure), None
        )
        culprit = moved or stray
        if culprit:
            other = moved.state.values[1] if moved else stray and stray.event.values[1]
            title = (
                f"{region} changed its country"
                if moved
                else f"a city of another country was applied in {region}"
            )
            wrong = (Difference("CountryId", quoted(country), quoted(other)),)
            if stray and not moved:
                stray.outcome = "updated"
            self.case.findings.add(
                "geo-mismatch-applied",
                "R7",
                title,
                culprit.lo,
                region,
                [first, culprit],
                "should be a conflict",
                wrong,
            )
            region.broken = True

    def _check_published(self) -> None:
        region, add = self.region, self.case.findings.add
        if len(region.versions) < 2:
            return
        # For each part in order of time, the earliest moment by which it or a newer one was applied.
        settled = list(accumulate(self.parts[::-1], _sooner))[::-1]
        in_lane: dict[object, Delivery] = {}
        overtaken: dict[int, Delivery] = {}
        for part in region.deliveries:
            newest = in_lane.get(part.lane)
            if newest and created_at(newest) >= created_at(part):
                overtaken[id(part)] = newest
            elif part.prompt and part.lane is not None:
                in_lane[part.lane] = part
        for last, version in pairwise(region.versions):
            cause = version.cause
            if cause is None:
                continue
            if last.state.values == version.state.values and not last.state.archived and not region.blurred:
                title = f"{region} was published though nothing in it changed"
                add(
                    "region-republished",
                    "R9",
                    title,
                    version.lo,
                    region,
                    [last, version],
                    "should publish no region",
                )
            rivals = (
                settled[bisect_left(self.parts, created_at(cause), key=created_at)],
                overtaken.get(id(cause)),
            )
            newer = next((r for r in rivals if r and r is not cause and r.sure and before(r, version)), None)
            if newer and newer.outcome not in APPLIED:
                title = f"an older city renamed {region}"
                wrong = (Difference("Name", quoted(last.state.values[0]), quoted(version.state.values[0])),)
                ruling = 0 < created_at(newer) - created_at(cause) < self.case.precision
                add(
                    "region-rolled-back",
                    "R9",
                    title,
                    version.lo,
                    region,
                    [last, newer, version],
                    "its region is stale",
                    wrong,
                    ruling=ruling,
                )

    def _check_unpublished(self, part: Delivery) -> None:
        """It must have changed nothing, or been stale."""
        versions, ticks = self.region.versions, created_at(part)
        position = bisect_right(versions, ticks, key=_version_ticks)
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
            self._report_unpublished(part, standing)

    def _may_be_active(self, standing: Version, part: Delivery) -> bool:
        return not standing.state.archived or not before(standing, part) or self.region.blurred

    def _as_new(self, part: Delivery, ticks: int) -> Iterator[Delivery]:
        """The other parts at least that new: from both ends, as a frozen region's culprit is the newest."""
        first = bisect_left(self.parts, ticks, key=created_at)
        for step in range(len(self.parts) - first):
            other = self.parts[-1 - step // 2] if step % 2 else self.parts[first + step // 2]
            if other is not part:
                yield other

    def _may_be_stale(self, part: Delivery, ticks: int) -> bool:
        # Two that tie cannot excuse each other: one of them must have had its way.
        return any(
            not before(part, other) and (created_at(other) != created_at(part) or self._had_its_way(other))
            for other in self._as_new(part, ticks)
        )

    def _had_its_way(self, part: Delivery) -> bool:
        position = bisect_right(self.region.versions, created_at(part), key=_version_ticks)
        return position > 0 and self.region.versions[position - 1].state.values == part.event.values

    def _stale_city(self, ticks: int, span: Span) -> bool:
        """Whether a sync that derives regions from stale cities may have had a part that new."""
        return any(
            c.outcome in STALE and created_at(c) >= ticks and not before(span, c)
            for c in self.region.mentions
        )

    def _report_unpublished(self, part: Delivery, standing: Version | None) -> None:
        region, ticks = self.region, created_at(part)
        archived = (
            standing is not None and standing.state.archived and standing.state.values == part.event.values
        )
        ruling = standing is not None or bool(region.versions)
        ruling &= self._may_be_stale(part, ticks - self.case.precision + 1) or self._stale_city(ticks, part)
        verb = "restore" if archived else "rename" if standing else "create"
        wrong = (
            Difference("Name", quoted(part.event.values[0]), quoted(standing and standing.state.values[0])),
        )
        title = f"a city did not {verb} {region}, or that was not published"
        rule = "R10" if self.case.barriers.shaken(part.lo, part.hi) else "R9"
        part.outcome = "updated"
        self.case.findings.add(
            "region-unpublished",
            rule,
            title,
            part.lo,
            region,
            [standing, part],
            "",
            () if archived else wrong,
            ruling=ruling,
            missing=True,
        )

    def _check_watermark(self) -> None:
        region, barriers = self.region, self.case.barriers
        rows = dict(region.rows)
        due: dict[int, Delivery] = {}
        for part in self.parts:
            if part.sure:
                due[round_of(part.hi)] = part
        sent = {created_at(part): part.lo for part in reversed(region.deliveries)}
        newest: Delivery | None = None
        found: int | None = None
        for index in sorted(rows.keys() | due.keys()):
            if index > barriers.last_look:
                return
            if row := rows.get(index):
                found = read_state("region", row).ticks
            if index in due and (newest is None or created_at(due[index]) > created_at(newest)):
                newest = due[index]
            if found is None or newest is None or found == created_at(newest):
                continue
            moment = barrier(index)
            if found < created_at(newest) or sent.get(found, moment + 1) > moment:
                self._report_watermark(newest, found, moment)
                return

    def _report_watermark(self, newest: Delivery, found: int, moment: int) -> None:
        precision, behind = self.case.precision, created_at(newest) - found
        mentioned = any(
            abs(created_at(c) - found) < precision and c.lo < moment for c in self.region.mentions
        )
        ruling = abs(behind) < precision or (behind < 0 and (mentioned or bool(self.region.deeds)))
        title = f"the LastEventAt of {self.region} is not that of its newest applied city"
        wrong = (Difference("LastEventAt", format_ticks(created_at(newest)), format_ticks(found)),)
        self.case.findings.add(
            "region-watermark",
            "R9",
            title,
            moment,
            self.region,
            [newest],
            "",
            wrong,
            ruling=ruling,
            missing=behind < 0,
        )


def _sooner(one: Delivery, other: Delivery) -> Delivery:
    return other if other.hi < one.hi else one


def _version_ticks(version: Version) -> int:
    return version.state.ticks
