"""Nothing is lost: a message that left no event and no dead letter must be stale or a duplicate."""

from bisect import bisect_left

from acceptance.checker.case import Case
from acceptance.checker.cities import check_arrival_order, country_of
from acceptance.checker.letters import rejection
from acceptance.checker.marks import possible_marker, sure_marker
from acceptance.checker.rejections import RULE_OF, Rejections
from acceptance.checker.timeline import (
    APPLIED,
    NEVER,
    Delivery,
    Output,
    Record,
    Span,
    Version,
    before,
    by_lo,
    round_of,
)
from acceptance.checker.wording import place
from simulator.core.handbooks import COUNTRY_NOT_FOUND, KINDS


def excuse_skips(case: Case) -> list[Delivery]:
    """Settles the stale messages and the duplicates, and returns the silent ones that are neither."""
    silent = [delivery for delivery in case.deliveries if delivery.outcome == "unknown"]
    nearly_stale = []
    for delivery in silent:
        event = delivery.event
        if event.problem or event.ticks is None or event.id is None:
            continue
        record = case.records[event.kind][event.id]
        newer = record.as_new_as(event.ticks, delivery)
        if newer is not None and not before(delivery, newer):
            delivery.outcome = "skipped-stale" if before(newer, delivery) else "superseded"
            # One whose delivery is not certain may never have been marked.
            delivery.sure = delivery.hi != NEVER
            if not delivery.prompt:
                check_arrival_order(case, record, delivery, newer)
        elif newer := _newer_by_ruling(case, record, delivery):
            delivery.outcome, delivery.sure = "superseded", False
            nearly_stale.append((record, delivery, newer))
        else:
            continue
        delivery.rule, delivery.effect = "R4", max(delivery.lo, newer.lo)
    for delivery in silent:
        if len(case.namesakes(delivery)) > 1:
            _excuse_duplicate(case, delivery)
    for record, delivery, newer in nearly_stale:
        if delivery.outcome == "superseded":
            _report_nearly_stale(case, record, delivery, newer)
    return [delivery for delivery in silent if delivery.outcome == "unknown"]


def _newer_by_ruling(case: Case, record: Record, delivery: Delivery) -> Version | None:
    """A version that makes it stale to a sync with a coarser clock, or one that retries out of turn."""
    if case.setup.strict:
        return None
    newer = record.as_new_as((delivery.event.ticks or 0) - case.precision + 1, delivery)
    if newer is None or newer.lo > delivery.hi:
        return None
    retried = any(delivery.lo < deed.lo < delivery.hi for deed in record.deeds)
    retried = retried or case.barriers.outage(delivery.lo, delivery.hi)
    return newer if retried or not before(delivery, newer) else None


def _report_nearly_stale(case: Case, record: Record, delivery: Delivery, newer: Version) -> None:
    if before(delivery, newer):
        check, why = "overtaken", "after a later message of its partition overtook it"
    else:
        check, why = "time-rounded", "being newer by less than the sync can tell"
    title = f"a message about {record} was skipped as stale, {why}"
    case.findings.add(check, "R4", title, delivery.lo, record, [newer, delivery], ruling=True)


def _excuse_duplicate(case: Case, delivery: Delivery) -> None:
    sure = sure_marker(case, delivery)
    marker = sure or possible_marker(case, delivery)
    unseen = marker is None and _may_be_marked_unseen(case, delivery)
    delivery.sure = sure is not None or (delivery.sure and marker is None and not unseen)
    if marker and (
        sure or delivery.outcome == "unknown" or marker.outcome in APPLIED or marker.lo < delivery.lo
    ):
        delivery.outcome, delivery.rule = "skipped-duplicate", "R2"
        delivery.effect = max(delivery.lo, marker.effect)
    elif unseen and delivery.outcome == "unknown":
        delivery.outcome, delivery.rule, delivery.effect = "skipped-duplicate", "R2", delivery.lo


def _may_be_marked_unseen(case: Case, delivery: Delivery) -> bool:
    """A rejected namesake is marked if it is delivered again when stale, or is forced by an overwrite."""
    for other in case.namesakes(delivery):
        record, ticks = case.record_of(other), other.event.ticks
        if other is delivery or record is None or ticks is None or before(delivery, other):
            continue
        again = other.letters and (not other.sure or case.barriers.may_repeat(other))
        newer = record.as_new_as(ticks, Span(other.lo, delivery.hi))
        if (again or record.overwritten) and newer and newer.lo <= delivery.hi:
            return True
    return False


def check_lost(case: Case, unexcused: list[Delivery], rejections: Rejections) -> None:
    for delivery in unexcused:
        record = case.record_of(delivery)
        if record and record.broken:
            continue
        reasons = rejections.reasons(delivery, delivery)
        if delivery.hi == NEVER:
            stuck = case.rounds[-1].seen.stuck and not delivery.reread
            delivery.outcome, delivery.rule = (
                ("lost", "R10") if stuck and delivery.prompt else ("waiting", "R5")
            )
            delivery.effect, delivery.sure = NEVER, False
        elif reasons and _shares_a_letter(case, delivery):
            delivery.outcome = "conflict" if rejection(reasons[0]) else "dead-lettered"
            delivery.rule, delivery.sure = RULE_OF[reasons[0]], False
            delivery.effect = delivery.hi if reasons[0] == COUNTRY_NOT_FOUND else delivery.lo
        elif delivery.event.problem:
            delivery.outcome, delivery.rule = "lost" if case.setup.strict else "unknown", "R3"
            title = (
                f"invalid {place(delivery.message)} was dropped with no dead letter: {delivery.event.problem}"
            )
            case.findings.add(
                "invalid-dropped", "R3", title, delivery.lo, record, [delivery], ruling=True, missing=True
            )
        elif record:
            _report_lost(case, record, delivery, reasons)


def _shares_a_letter(case: Case, delivery: Delivery) -> bool:
    """A dead letter that names no offset, or one that was read again, may stand for several deliveries."""
    return any(
        other.letters and (delivery.reread or (not delivery.sure and other.letters[-1].seen > delivery.lo))
        for other in case.namesakes(delivery)
    ) or (delivery.reread and bool(delivery.event.problem))


def _report_lost(case: Case, record: Record, delivery: Delivery, reasons: list[str]) -> None:
    barriers, event = case.barriers, delivery.event
    current = next(
        (version for version in reversed(record.during(delivery)) if before(version, delivery)), None
    )
    namesake = next(
        (
            other
            for kind in KINDS
            for other in case.by_message_id.get((kind, event.message_id), ())
            if other.lo < delivery.lo and other.outcome != "lost"
        ),
        None,
    )
    position = bisect_left(record.deliveries, delivery.lo, key=by_lo)
    newer = (
        d
        for d in record.deliveries[max(position - 20, 0) : position]
        if (d.event.ticks or 0) >= (event.ticks or 0)
    )
    country = country_of(case, delivery) if event.kind == "city" else None
    witness: Delivery | None = None
    if barriers.shaken(delivery.lo, delivery.hi):
        check, rule, what = "lost", "R10", "was lost in a fault"
    elif namesake:
        check, rule, what, witness = (
            "taken-for-duplicate",
            "R2",
            "was skipped, but its MessageId was not marked",
            namesake,
        )
    elif reasons and not (reasons == [COUNTRY_NOT_FOUND] and country and country.versions):
        check, rule, what = "no-dead-letter", RULE_OF[reasons[0]], "was neither applied nor dead-lettered"
    elif reasons and barriers.alone(delivery.lo):
        check, rule, what = "never-retried", "R5", "was not applied when its country came"
    elif current and current.state.archived:
        check, rule, what = "not-restored", "R8", "did not restore it"
    elif event.contract != 2 and barriers.alone(delivery.lo):
        check, rule, what = "dropped-for-contract", "R1", "was dropped for its ContractVersion"
    elif (witness := next((d for d in newer if d.outcome != "lost"), None)) or (
        current and barriers.alone(delivery.lo)
    ):
        check, rule, what = "fresh-skipped", "R4", "was skipped, though it is newer than the replica"
    else:
        check, rule, what = "lost", "R10", "left no event and no dead letter"
    delivery.outcome, delivery.rule = "lost", rule
    remark = "should be rejected" if check == "no-dead-letter" else "should be applied"
    title = f"a message about {record} {what}"
    case.findings.add(
        check,
        rule,
        title,
        delivery.lo,
        record,
        [current, witness, delivery],
        remark,
        ruling=event.irregular or case.far_ahead(delivery) or _gave_way(record, delivery),
        missing=True,
    )


def _gave_way(record: Record, city: Delivery) -> bool:
    """Another sync may keep only the newest of a city's waiting versions, and dead-letter that one alone."""
    return not city.prompt and any(
        other.letters
        and not other.prompt
        and (other.event.ticks or 0) >= (city.event.ticks or 0)
        and other.lo <= city.hi
        and city.lo <= other.letters[-1].seen
        for other in record.deliveries
    )


def check_republished(case: Case) -> None:
    """An old state under a new MessageId: a skipped message's doing, or a relay that renames its repeats."""
    blamed = [(record, output, _skipped_before(case, record, output)) for record, output in case.republished]
    renames = any(culprit is None for _, _, culprit in blamed)
    for record, output, culprit in blamed:
        if culprit is None or renames or _after_a_fault(case, record, output):
            title = f"an event of {record} was sent again under another MessageId"
            case.findings.add("repeat-renamed", "R10", title, output.seen, None, [output], ruling=True)
        else:
            duplicate = culprit.outcome == "skipped-duplicate"
            check, rule = ("duplicate-published", "R2") if duplicate else ("stale-published", "R4")
            title = f"a {'duplicate' if duplicate else 'stale'} message published {record} again"
            # In the burst that also caused the event, it may as well be a renamed repeat.
            ruling = round_of(culprit.lo) == round_of(_original(record, output).lo)
            case.findings.add(
                check, rule, title, culprit.lo, record, [culprit, output], "should not be", ruling=ruling
            )
            record.broken |= case.setup.strict or not ruling


def _original(record: Record, repeat: Output) -> Version:
    return next(version for version in record.versions if version.state == repeat.state)


def _after_a_fault(case: Case, record: Record, repeat: Output) -> bool:
    """Whether a fault came while the event may have been in the outbox."""
    original = _original(record, repeat)
    flushed = case.barriers.flushed[case.barriers.index(original.hi)]
    return case.barriers.shaken(original.lo, min(flushed, repeat.seen))


def _skipped_before(case: Case, record: Record, output: Output) -> Delivery | None:
    deliveries = record.mentions or record.deliveries
    original = _original(record, output)
    for position in range(bisect_left(deliveries, output.seen, key=by_lo) - 1, -1, -1):
        delivery = deliveries[position]
        if delivery.flush < output.seen and delivery.hi < output.seen and delivery.prompt:
            break
        skipped = delivery.outcome in ("skipped-stale", "skipped-duplicate", "superseded")
        if (skipped or (record.kind == "region" and delivery.lo > original.lo)) and not before(
            delivery, original
        ):
            return delivery
    return None
