"""The region inside each applied city, as a delivery to that region."""

from acceptance.checker.case import Case
from acceptance.checker.timeline import STALE, Deed, Delivery, Record, Span, by_lo


def created_at(part: Delivery) -> int:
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
    known = {created_at(part) // case.precision for part in region.deliveries}
    for output in region.outputs:
        unit = output.state.ticks // case.precision
        if unit in known or unit - 1 in known:
            continue
        cities = [
            c
            for c in region.mentions
            if c.lo < output.seen and abs(created_at(c) - output.state.ticks) < case.precision
        ]
        city = next((city for city in cities if city.outcome in STALE), cities[0] if cities else None)
        if city is None or (part := _part(city, city, sure=False)) is None:
            continue
        known.add(unit)
        region.deliveries.append(part)
        stale = city.outcome in STALE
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
