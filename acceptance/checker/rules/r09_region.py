"""R9: a region follows its newest applied city, and is published only when it changes."""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import accumulate, pairwise

from acceptance.checker.findings import Draft
from acceptance.checker.inference.facts import Facts
from acceptance.checker.inference.outputs import read_state
from acceptance.checker.records import STALE, Delivery, RecordFacts
from acceptance.checker.timeline import barrier, before, by_ticks, round_of
from acceptance.checker.wording import quoted
from simulator.core.findings import Difference
from simulator.core.ticks import format_ticks


def check(facts: Facts) -> Iterator[Draft]:
    for region, city, output in facts.stray_regions:
        stale = city.outcome in STALE
        rule = city.rule if stale or city.outcome == "skipped-duplicate" else "R7" if city.in_turn else "R5"
        title = f"{region} was changed by a city that did not apply"
        excused = stale or bool(city.event.problem)
        yield Draft("region-from-skipped-city", title, city.lo, region, [city, output], "", (), excused, rule)
    for region, part, standing, excused in facts.unpublished_parts:
        archived = standing and standing.state.archived and standing.state.values == part.event.values
        verb = "restore" if archived else "rename" if standing else "create"
        title = f"a city did not {verb} {region}, or that was not published"
        wrong = () if archived else _other_name(part.event.values[0], standing and standing.state.values[0])
        rule = "R10" if facts.barriers.had_fault(part.lo, part.hi) else "R9"
        yield Draft("region-unpublished", title, part.lo, region, [standing, part], "", wrong, excused, rule)
    for region in facts.records["region"].values():
        if not region.untraceable and not region.overwritten:
            parts = sorted(region.deliveries, key=by_ticks)
            if len(region.versions) > 1:
                yield from _published(facts, region, parts)
            if "replica" not in facts.setup.blind and (draft := _watermark(facts, region, parts)):
                yield draft


def _other_name(expected: object, found: object) -> tuple[Difference, ...]:
    return (Difference("Name", quoted(expected), quoted(found)),)


def _sooner(one: Delivery, other: Delivery) -> Delivery:
    return other if other.hi < one.hi else one


def _published(facts: Facts, region: RecordFacts, parts: list[Delivery]) -> Iterator[Draft]:
    # For each part in order of time, the earliest moment by which it or a newer one was applied.
    settled = list(accumulate(parts[::-1], _sooner))[::-1]
    published = {id(version.cause) for version in region.versions}
    in_lane: dict[object, Delivery] = {}
    overtaken: dict[int, Delivery] = {}
    for part in region.deliveries:
        newest = in_lane.get(part.lane)
        if newest and newest.ticks >= part.ticks:
            overtaken[id(part)] = newest
        elif part.in_turn and part.lane is not None:
            in_lane[part.lane] = part
    for last, version in pairwise(region.versions):
        if (cause := version.cause) is None:
            continue
        if (
            last.state.values == version.state.values
            and not last.state.archived
            and not region.archive_unknown
        ):
            title, remark = f"{region} was published though nothing in it changed", "should publish no region"
            yield Draft("region-republished", title, version.lo, region, [last, version], remark)
        rivals = settled[bisect_left(parts, cause.ticks, key=by_ticks)], overtaken.get(id(cause))
        newer = next((r for r in rivals if r and r is not cause and r.sure and before(r, version)), None)
        if newer and id(newer) not in published:
            title, shown = f"an older city renamed {region}", (last, newer, version)
            wrong = _other_name(last.state.values[0], version.state.values[0])
            remark, excused = "its region is stale", 0 < newer.ticks - cause.ticks < facts.precision
            yield Draft("region-rolled-back", title, version.lo, region, shown, remark, wrong, excused)


def _watermark(facts: Facts, region: RecordFacts, parts: list[Delivery]) -> Draft | None:
    rows, due = dict(region.rows), {round_of(part.hi): part for part in parts if part.sure}
    sent = {part.ticks: part.lo for part in reversed(region.deliveries)}
    newest: Delivery | None = None
    found: int | None = None
    for index in sorted(rows.keys() | due.keys()):
        if index > facts.barriers.last_look:
            break
        if row := rows.get(index):
            found = read_state("region", row).ticks
        if index in due and (newest is None or due[index].ticks > newest.ticks):
            newest = due[index]
        if found is None or newest is None:
            continue
        moment, behind = barrier(index), newest.ticks - found
        if behind > 0 or (behind < 0 and sent.get(found, moment + 1) > moment):
            named = any(abs(c.ticks - found) < facts.precision and c.lo < moment for c in region.mentions)
            excused = abs(behind) < facts.precision or (behind < 0 and (named or bool(region.actions)))
            excused |= newest.event.irregular_in("CreatedAt")
            title = f"the LastEventAt of {region} is not that of its newest applied city"
            wrong = (Difference("LastEventAt", format_ticks(newest.ticks), format_ticks(found)),)
            return Draft("region-watermark", title, moment, region, [newest], "", wrong, excused)
    return None
