"""R6: no two active records share an ISO code. A clash is dead-lettered, and changes nothing."""

from collections import deque
from collections.abc import Iterator

from acceptance.checker.findings import Draft, WrongLetter, at_losses
from acceptance.checker.inference.codes import CodeHolding, codes_of
from acceptance.checker.inference.facts import Facts
from acceptance.checker.records import Delivery, Letter
from acceptance.checker.timeline import Span, before
from acceptance.checker.wording import quoted
from simulator.core.handbooks import GEO_MISMATCH, ISO_CONFLICT

# A clash with a holder further back in one burst than this shows as a clash with a later one.
_RIVALS = 8
_REJECTING_RULE: dict[str | None, str] = {ISO_CONFLICT: "R6", GEO_MISMATCH: "R7"}


def check(facts: Facts) -> Iterator[Draft]:
    # These two hold for what R5 and R7 reject as well.
    for record, moment, shown, wrong, source in facts.gaps["row-of-rejected"]:
        title, remark = f"a rejected message changed {record}", "yet it is in the replica"
        rule = _REJECTING_RULE.get(source.letters[-1].code if source else None, "R5")
        yield Draft("rejected-applied", title, moment, record, shown, remark, wrong, rule=rule)
    what = "was neither applied nor dead-lettered"
    yield from at_losses(facts, "rejectable", "no-dead-letter", what, "should be rejected")
    yield from _unique(facts)


def _unique(facts: Facts) -> Iterator[Draft]:
    reported: set[tuple[str, str]] = set()
    for (_, field, code), tenures in facts.holders.tenures.items():
        if len(tenures) == 1:
            continue
        recent: deque[CodeHolding] = deque(maxlen=_RIVALS)
        lasting: list[CodeHolding] = []
        for tenure in tenures:
            record, start = tenure.record, tenure.start
            if record.untraceable or record.archive_unknown:
                continue
            rival = next((other for other in (*lasting, *recent) if _overlap(other, tenure)), None)
            if rival and (rival.record.id, record.id) not in reported:
                reported.add((rival.record.id, record.id))
                title = f"{record} took {field} {quoted(code)} while {rival.record} held it"
                remark = "should be refused" if start.action else "should be a conflict"
                yield Draft("code-shared", title, start.lo, record, [rival.start, start], remark)
            recent.append(tenure)
            if tenure.end is None:
                lasting = lasting or [tenure]


def _overlap(one: CodeHolding, other: CodeHolding) -> bool:
    """Whether each surely began before the other ended."""
    return (
        one.record is not other.record
        and (one.end is None or before(other.start, one.end))
        and (other.end is None or before(one.start, other.end))
    )


def no_clash(facts: Facts, delivery: Delivery, letter: Letter, span: Span) -> WrongLetter | None:
    if letter.code != ISO_CONFLICT:
        return None
    codes = codes_of(delivery.event.kind, delivery.event.values, facts.handbooks)
    ends = (tenure.end for code in codes for tenure in facts.holders.tenures.get(code, ()))
    freed = next((end for end in ends if end and end.lo < letter.seen), None)
    return WrongLetter("baseless-conflict", "no other active record held its codes", freed)
