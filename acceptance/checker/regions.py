"""R7 and R9: regions, which come only inside cities and change more often than they are published."""

from bisect import bisect_left, bisect_right
from itertools import accumulate

from acceptance.checker.case import Case
from acceptance.checker.outputs import read_state
from acceptance.checker.timeline import (
    APPLIED,
    Deed,
    Delivery,
    Record,
    Span,
    Version,
    barrier,
    before,
    by_lo,
    round_of,
)
from acceptance.checker.wording import quoted
from acceptance.verdict import Difference
from simulator.ticks import format_ticks

_STALE = ("skipped-stale", "superseded")


def _ticks(part: Delivery) -> int:
    return part.event.ticks or 0


def _part(city: Delivery, span: Span, *, sure: bool) -> Delivery | None:
    region = city.event.region
    if region is None or region.id is None:
        return None
    return Delivery(
        span.lo,
        span.hi,
        span.lane,
        span.order,
        span.prompt,
        message=city.message,
        event=region,
        flush=city.flush,
        sure=sure,
    )


def derive_parts(case: Case) -> None:
    """Give each region the parts that applied cities brought. Cities come first."""
    regions = case.records["region"]
    for city in case.records["city"].values():
        for version in city.versions:
            if version.cause and (
                part := _part(version.cause, version, sure=not version.cause.event.problem)
            ):
                regions[part.event.id or ""].deliveries.append(part)
        if city.broken or city.deeds:
            _pass_on(case, city)
    for region in regions.values():
        _adopt_strays(case, region)
        region.deliveries.sort(key=by_lo)


def _pass_on(case: Case, city: Record) -> None:
    """Whatever clouds a city's past clouds its regions' too."""
    overwrites = [deed for deed in city.deeds if deed.acted.action.name == "overwrite" and city.overwritten]
    for id in dict.fromkeys(
        d.event.region.id for d in city.deliveries if d.event.region and d.event.region.id
    ):
        region = case.records["region"][id]
        region.broken |= city.broken
        if overwrites:
            region.overwritten = True
            region.deeds += [Deed(deed.lo, deed.hi, acted=deed.acted) for deed in overwrites]
            region.deeds.sort(key=by_lo)


def _adopt_strays(case: Case, region: Record) -> None:
    """Events that a city brought though it did not apply."""
    if region.overwritten or region.broken:
        return
    known = {_ticks(part) // case.precision for part in region.deliveries}
    for output in region.outputs:
        unit = output.state.ticks // case.precision
        if unit in known or unit - 1 in known:
            continue
        cities = [
            c
            for c in region.mentions
            if c.lo < output.seen and abs(_ticks(c) - output.state.ticks) < case.precision
        ]
        city = next((city for city in cities if city.outcome in _STALE), cities[0] if cities else None)
        if city is None or (part := _part(city, city, sure=False)) is None:
            continue
        known.add(unit)
        region.deliveries.append(part)
        stale = city.outcome in _STALE
        rule = (
            "R4" if stale else "R2" if city.outcome == "skipped-duplicate" else "R7" if city.prompt else "R5"
        )
        title = f"{region} was changed by a city that did not apply"
        ruling = stale or bool(city.event.problem)
        case.findings.add(
            "region-from-skipped-city",
            rule,
            title,
            city.lo,
            region,
            [city, output],
            ruling=ruling,
            missing=True,
        )


class RegionCheck:
    def __init__(self, case: Case, region: Record) -> None:
        self.case, self.region = case, region
        self.parts = sorted(region.deliveries, key=_ticks)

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
            if newest and _ticks(newest) >= _ticks(part):
                overtaken[id(part)] = newest
            elif part.prompt and part.lane is not None:
                in_lane[part.lane] = part
        for last, version in zip(region.versions, region.versions[1:], strict=False):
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
            rivals = settled[bisect_left(self.parts, _ticks(cause), key=_ticks)], overtaken.get(id(cause))
            newer = next((r for r in rivals if r and r is not cause and r.sure and before(r, version)), None)
            if newer and newer.outcome not in APPLIED:
                title = f"an older city renamed {region}"
                wrong = (Difference("Name", quoted(last.state.values[0]), quoted(version.state.values[0])),)
                ruling = 0 < _ticks(newer) - _ticks(cause) < self.case.precision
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
        region, ticks = self.region, _ticks(part)
        position = bisect_right(region.versions, ticks, key=_version_ticks)
        while position and before(part, region.versions[position - 1]):
            position -= 1
        standing = region.versions[position - 1] if position else None
        unchanged = False
        # An archive and a restore share their time with the version before them.
        for version in region.versions[max(position - 4, 0) : position] if region.deeds else [standing]:
            if version and standing and version.state.values == standing.state.values == part.event.values:
                unchanged |= (
                    not before(part, version)
                    and (version is standing or not before(standing, part))
                    and not version.state.archived
                )
        part.rule, part.effect = "R9", part.lo
        if unchanged and standing:
            stale = ticks <= standing.state.ticks or self._newer(part, ticks, surely=True, limit=4)
            part.outcome = "skipped-stale" if stale else "updated"
        elif self._newer(part, ticks):
            part.outcome = "skipped-stale"
        elif part.sure:
            self._report_unpublished(part, standing)

    def _newer(self, part: Delivery, ticks: int, *, surely: bool = False, limit: int | None = None) -> bool:
        """Whether a part at least that new may have come, or surely came, before this one."""
        parts = self.parts
        first = bisect_left(parts, ticks, key=_ticks)
        count = len(parts) - first if limit is None else min(limit, len(parts) - first)
        # From both ends, as a frozen region's culprit is the newest of all.
        for step in range(count):
            other = parts[first + step // 2] if step % 2 == 0 else parts[-1 - step // 2]
            if other is not part and (before(other, part) if surely else not before(part, other)):
                # Two that tie cannot both be excused by the other.
                if surely or _ticks(other) != _ticks(part) or other.outcome in APPLIED or self._fits(other):
                    return True
        return False

    def _fits(self, part: Delivery) -> bool:
        position = bisect_right(self.region.versions, _ticks(part), key=_version_ticks)
        return any(
            v.state.values == part.event.values for v in self.region.versions[max(position - 1, 0) : position]
        )

    def _stale_city(self, ticks: int, span: Span) -> bool:
        """Whether a sync that derives regions from stale cities may have had a part that new."""
        return any(
            c.outcome in _STALE and _ticks(c) >= ticks and not before(span, c) for c in self.region.mentions
        )

    def _report_unpublished(self, part: Delivery, standing: Version | None) -> None:
        region, ticks = self.region, _ticks(part)
        archived = (
            standing is not None and standing.state.archived and standing.state.values == part.event.values
        )
        ruling = standing is not None or bool(region.versions)
        ruling &= (
            archived or self._newer(part, ticks - self.case.precision + 1) or self._stale_city(ticks, part)
        )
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
        sent = {_ticks(part): part.lo for part in reversed(region.deliveries)}
        newest: Delivery | None = None
        found: int | None = None
        for index in sorted(rows.keys() | due.keys()):
            if index > barriers.last_look:
                return
            if row := rows.get(index):
                found = read_state("region", row).ticks
            if index in due and (newest is None or _ticks(due[index]) > _ticks(newest)):
                newest = due[index]
            if found is None or newest is None or found == _ticks(newest):
                continue
            moment = barrier(index)
            if found < _ticks(newest) or sent.get(found, moment + 1) > moment:
                self._report_watermark(newest, found, moment)
                return

    def _report_watermark(self, newest: Delivery, found: int, moment: int) -> None:
        precision, behind = self.case.precision, _ticks(newest) - found
        mentioned = any(abs(_ticks(c) - found) < precision and c.lo < moment for c in self.region.mentions)
        ruling = abs(behind) < precision or (behind < 0 and (mentioned or bool(self.region.deeds)))
        title = f"the LastEventAt of {self.region} is not that of its newest applied city"
        wrong = (Difference("LastEventAt", format_ticks(_ticks(newest)), format_ticks(found)),)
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
