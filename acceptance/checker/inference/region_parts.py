"""The region inside each applied city, as a delivery to that region."""

from acceptance.checker.inference.facts import Facts
from acceptance.checker.inference.leftovers import NearMatch
from acceptance.checker.records import STALE, Delivery, OperatorAction, RecordFacts
from acceptance.checker.timeline import Span, by_lo


def _part(city: Delivery, span: Span, *, sure: bool) -> Delivery | None:
    region = city.event.region
    if region is None or region.id is None:
        return None
    when = span.lo, span.hi, span.lane, span.order, span.in_turn
    return Delivery(*when, message=city.message, event=region, flush=city.flush, sure=sure)


def derive_parts(facts: Facts) -> None:
    """Give each region the parts that applied cities brought. Cities come first."""
    regions = facts.records["region"]
    for city in facts.records["city"].values():
        for version in city.versions:
            cause = version.cause
            if cause and (part := _part(cause, version, sure=not cause.event.problem)):
                regions[part.event.id or ""].deliveries.append(part)
        if city.untraceable or city.actions:
            _pass_on(facts, city)
    for region in regions.values():
        _adopt_strays(facts, region)
        region.deliveries.sort(key=by_lo)


def _pass_on(facts: Facts, city: RecordFacts) -> None:
    """Whatever clouds a city's past clouds its regions' too."""
    overwrites = [action for action in city.actions if action.name == "overwrite" and city.overwritten]
    named = (delivery.event.region.id for delivery in city.deliveries if delivery.event.region)
    for id in filter(None, dict.fromkeys(named)):
        region = facts.records["region"][id]
        region.untraceable |= city.untraceable
        if overwrites:
            region.overwritten = True
            region.actions += [OperatorAction(it.lo, it.hi, acted=it.acted) for it in overwrites]
            region.actions.sort(key=by_lo)


def _adopt_strays(facts: Facts, region: RecordFacts) -> None:
    """Events that a city brought though it did not apply."""
    if region.overwritten or region.untraceable:
        return
    known = {part.ticks // facts.precision for part in region.deliveries}
    for output in region.outputs:
        unit = output.state.ticks // facts.precision
        if unit in known or unit - 1 in known:
            continue
        sent = (city for city in region.mentions if city.lo < output.seen)
        cities = [city for city in sent if abs(city.ticks - output.state.ticks) < facts.precision]
        city = next((city for city in cities if city.outcome in STALE), cities[0] if cities else None)
        if city is None or (part := _part(city, city, sure=False)) is None:
            continue
        known.add(unit)
        region.deliveries.append(part)
        facts.stray_regions.append(NearMatch(region, city, output))
