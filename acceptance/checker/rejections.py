"""Each dead letter needs a reason that may have held at the time (R3, R5, R6, R7, R11)."""

from acceptance.checker.case import Case
from acceptance.checker.cities import LATENESS_SECONDS, country_of, may_be_archived
from acceptance.checker.codes import Holders, codes_of
from acceptance.checker.findings import Witness
from acceptance.checker.letters import Claim
from acceptance.checker.marks import sure_marker
from acceptance.checker.timeline import APPLIED, Delivery, Letter, Span, Version, before, round_of
from acceptance.checker.verdict import Difference
from acceptance.checker.wording import place, quoted
from simulator.core.handbooks import COUNTRY_NOT_FOUND, GEO_MISMATCH, INVALID_EVENT, ISO_CONFLICT

RULE_OF = {INVALID_EVENT: "R3", COUNTRY_NOT_FOUND: "R5", ISO_CONFLICT: "R6", GEO_MISMATCH: "R7"}
_UNREAD_SECONDS = 3  # a busy sync may take less than this to reach a country


class Rejections:
    def __init__(self, case: Case, holders: Holders) -> None:
        self.case, self.holders = case, holders

    def reasons(self, delivery: Delivery, span: Span) -> list[str]:
        """The codes that the rules may have given it during the span."""
        case, event = self.case, delivery.event
        record = case.record_of(delivery)
        found = [INVALID_EVENT] if event.problem else []
        if record is None or event.incomplete or (event.problem and case.setup.strict):
            return found
        if event.kind != "city":
            if event.kind in self.holders.unknown or any(self.holders.rivals(record, event.values, span)):
                found.append(ISO_CONFLICT)
            return found
        region = case.records["region"].get(event.values[2])
        first = region.versions[0] if region and region.versions else None
        if (region and region.broken) or (
            first and first.state.values[1] != event.values[1] and not before(span, first)
        ):
            found.append(GEO_MISMATCH)
        if not delivery.prompt:
            found.append(COUNTRY_NOT_FOUND)
        return found

    def check(self, claims: list[Claim]) -> None:
        judged: set[tuple[int, str | None]] = set()
        for letter, subjects in claims:
            delivery = next(d for d in subjects if any(letter is own for own in d.letters))
            if delivery.outcome not in APPLIED:
                delivery.rule = RULE_OF.get(letter.code or "", "R3")
                delivery.effect = letter.seen if letter.code == COUNTRY_NOT_FOUND else delivery.lo
            if (id(delivery), letter.code) in judged:
                continue
            judged.add((id(delivery), letter.code))
            others = (other for other in subjects if other is not delivery)
            objection = self._objection(delivery, letter)
            if objection and all(self._objection(other, letter) for other in others):
                self._report(delivery, letter, objection)

    def _objection(self, delivery: Delivery, letter: Letter) -> "_Objection | None":
        case, event = self.case, delivery.event
        span: Span = delivery
        if not delivery.prompt or not delivery.letters or letter is not delivery.letters[0]:
            span = Span(delivery.lo, letter.seen, delivery.lane, delivery.order, prompt=False)
        if marker := sure_marker(case, delivery):
            ruling = bool(event.problem) or marker.outcome not in APPLIED
            return "duplicate-rejected", "R2", "it repeats a MessageId", marker, ruling
        if event.problem and letter.code == INVALID_EVENT:
            return None
        record = case.record_of(delivery)
        if record and not event.problem and event.ticks is not None and not record.overwritten:
            newer = record.as_new_as(event.ticks, span)
            if newer and newer.cause is not delivery and before(newer, span):
                ruling = (
                    letter.code == GEO_MISMATCH
                    or event.irregular
                    or newer.state.ticks - event.ticks in range(1, 10)
                )
                return "stale-rejected", "R4", "it is stale", newer, ruling
        reasons = self.reasons(delivery, span)
        if letter.code in reasons:
            return self._gave_up_early(delivery, letter) if letter.code == COUNTRY_NOT_FOUND else None
        if not reasons and case.far_ahead(delivery):
            return "future-rejected", "R4", "a time far in the future should apply", None, True
        if letter.code == INVALID_EVENT and event.irregular:
            return "valid-rejected", "R3", "it is valid once normalised", None, True
        if reasons and (event.problem or letter.code not in RULE_OF):
            return "other-error-code", RULE_OF[reasons[0]], f"its code should be {reasons[0]}", None, True
        return self._baseless(delivery, letter)

    def _baseless(self, delivery: Delivery, letter: Letter) -> "_Objection":
        case, event = self.case, delivery.event
        if letter.code == ISO_CONFLICT:
            tenures = (
                t for code in codes_of(event.kind, event.values) for t in self.holders.tenures.get(code, ())
            )
            former = next(
                (tenure.end for tenure in tenures if tenure.end and tenure.end.lo < letter.seen), None
            )
            return "baseless-conflict", "R6", "no other active record held its codes", former, False
        if letter.code == GEO_MISMATCH:
            record = case.record_of(delivery)
            moved = record and any(v.state.values[1] != event.values[1] for v in record.during(delivery))
            return "baseless-conflict", "R7", "its region belongs to no other country", None, bool(moved)
        if (
            letter.code == COUNTRY_NOT_FOUND
            and event.kind == "city"
            and (country := country_of(case, delivery))
        ):
            return "country-existed", "R5", "its country existed", next(iter(country.versions), None), False
        if case.barriers.outage(delivery.lo, letter.seen):
            return "rejected-in-outage", "R11", "an outage is no reason to reject a message", None, False
        rule = "R1" if event.contract != 2 else "R3" if delivery.prompt else "R5"
        return "valid-rejected", rule, "it is valid", None, False

    def _gave_up_early(self, city: Delivery, letter: Letter) -> "_Objection | None":
        barriers, budget = self.case.barriers, self.case.setup.retry_seconds[0]
        deadline = barriers.earliest(city.lo) + budget
        if barriers.latest(letter.seen) < deadline - 0.01:
            waited = barriers.latest(letter.seen) - barriers.earliest(city.lo)
            return (
                "gave-up-early",
                "R5",
                f"it had waited {waited:.1f} s of at least {budget:g} s",
                None,
                False,
            )
        country = country_of(self.case, city)
        if country is None or not country.versions:
            return None
        first = country.versions[0]
        in_time = barriers.latest(first.hi) < deadline - 0.01 and round_of(first.hi) <= barriers.last
        # A sync that lets a waiting city hold up the country topic reaches the country only afterwards.
        starved = (
            first.sure
            and barriers.alone(first.lo)
            and not barriers.shaken(city.lo, letter.seen)
            and (
                barriers.earliest(first.lo) + LATENESS_SECONDS < deadline
                or self._there_for_most_of_the_wait(city, first, letter)
            )
        )
        if in_time or starved:
            return "country-existed", "R5", "its country came in time", first, may_be_archived(country, city)
        return None

    def _there_for_most_of_the_wait(self, city: Delivery, country: Version, letter: Letter) -> bool:
        """This needs no declared budget. Two clocks must agree: rounds may end late, and the sync's may be off."""
        barriers = self.case.barriers
        stamps = (
            city.message.timestamp,
            country.cause and country.cause.message.timestamp,
            letter.message.timestamp,
        )
        by_broker = [stamp / 1000 for stamp in stamps if isinstance(stamp, int)]
        by_rounds = [barriers.earliest(city.lo), barriers.earliest(country.lo), barriers.latest(letter.seen)]
        return len(by_broker) == len(stamps) and all(
            gave_up - came >= max(_UNREAD_SECONDS, (gave_up - began) / 2)
            for began, came, gave_up in (by_broker, by_rounds)
        )

    def _report(self, delivery: Delivery, letter: Letter, objection: "_Objection") -> None:
        check, rule, why, witness, ruling = objection
        record = self.case.record_of(delivery)
        title = f"{record or place(delivery.message)} was dead-lettered, but {why}"
        said = letter.message.header("ErrorMessage")
        self.case.findings.add(
            check,
            rule,
            title,
            delivery.lo,
            record,
            [witness, delivery, said and f"The sync said: {said[:200]}"],
            "",
            () if check == "other-error-code" else (Difference("dead letter", "none", quoted(letter.code)),),
            ruling=ruling,
            missing=check == "baseless-conflict",
        )


# The check, the rule, why the dead letter is wrong, what shows it, and whether only a † ruling says so.
_Objection = tuple[str, str, str, Witness | None, bool]
