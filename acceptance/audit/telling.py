"""A difference between production and the rules, in plain words."""

from msgspec import Struct

from acceptance.audit.facts import Fact, Letter, Shown
from acceptance.audit.findings import Audit
from acceptance.audit.problems import KINDS, Divergence
from acceptance.audit.wording import dated, where
from acceptance.checker.wording import quoted
from simulator.core.findings import Difference, Severity
from simulator.core.handbooks import OUT_TOPIC, Kind

_CONSEQUENCES_NAMED = 3
_POINTS_AT: dict[str, Kind] = {"CountryId": "country", "RegionId": "region"}
# What the rules make of the message, where they do not apply it.
_OUTCOMES = {
    "stale-applied": "skipped-stale",
    "stale-rejected": "skipped-stale",
    "duplicate-applied": "skipped-duplicate",
    "orphan-applied": "waiting",
    "gave-up-early": "waiting",
    **dict.fromkeys(
        ("invalid-applied", "invalid-dropped", "no-dead-letter", "other-error-code"), "dead-lettered"
    ),
    **dict.fromkeys(("code-shared", "geo-mismatch-applied"), "conflict"),
}


class ProductionFinding(Struct, kw_only=True):
    """Has the keys of a finding too."""

    kind: str
    severity: Severity
    check: str = "production"
    rule: str
    title: str
    time: str | None
    evidence: list[str]
    differences: tuple[Difference, ...]
    record: tuple[Kind, str] | None
    round: None = None
    bug: bool
    allowed: str | None  # why a correct sync may do this
    follows: str | None  # the earlier difference that led to it
    downstream: list[str]


def title_of(audit: Audit, found: Divergence) -> str:
    record = audit.ties.label(*found.record, found.name)
    return "production " + KINDS[found.kind].did.format(
        record=record, code=found.code or "a failure with no code"
    )


def field_lines(audit: Audit, found: Divergence) -> tuple[Difference, ...]:
    def shown(field: str, value: object) -> str:
        name = audit.ties.name(_POINTS_AT[field], value) if field in _POINTS_AT else None
        return quoted(value) + (f" ({quoted(name)})" if name else "")

    return tuple(
        Difference(field, shown(field, ours), shown(field, theirs)) for field, ours, theirs in found.fields
    )


def production_finding(audit: Audit, found: Divergence, *, judged: bool = False) -> ProductionFinding:
    """Only where production is `judged` does its bug count as a failure."""
    kind, evidence = found.record[0], []
    if found.message:
        outcome = "dead-lettered" if found.kind == "other-code" else _OUTCOMES.get(found.check, "applied")
        evidence.append(
            f"in   {_place('city' if kind == 'region' else kind, found.message)}  by the rules: {outcome}"
        )
    if found.shown:
        words = found.shown.words if isinstance(found.shown, Letter) else ""
        evidence.append(
            f"out  {_place(kind, found.shown)}" + (f"  production says: {words}" if words else "")
        )
    return ProductionFinding(
        kind=found.kind,
        severity=found.severity if judged and not found.root else "note",
        rule=found.rule,
        title=title_of(audit, found),
        time=dated(found.time),
        evidence=[*evidence, found.why],
        differences=field_lines(audit, found),
        record=found.record,
        bug=found.is_bug,
        allowed=found.allowed or None,
        follows=title_of(audit, found.root) if found.root else None,
        downstream=_downstream(audit, found),
    )


def _place(kind: Kind, fact: Fact) -> str:
    place = "the row" if isinstance(fact, Shown) and fact.is_row else where(kind, fact)
    return f"{dated(fact.time) or '--:--:--'}  {place}"


def _downstream(audit: Audit, found: Divergence) -> list[str]:
    said, kind = [], found.record[0]
    is_published = isinstance(found.shown, Shown) and not found.shown.is_row
    if found.kind == "no-dead-letter":
        said.append("Nobody was told that the message did not apply, and it cannot be replayed.")
    elif found.kind in ("no-row", "row-behind", "row-differs"):
        said.append("The row is still wrong." if found.stands else "A later message has rewritten the row.")
    elif found.stands or found.mended_by:
        values = ", ".join(f"{each.field} {each.found}" for each in field_lines(audit, found))
        got = (
            f"got {values or 'this version'}"
            if is_published and found.kind not in ("region-left", "unpublished")
            else "missed this change"
        )
        end = "No later event puts that right."
        if found.mended_by and not found.stands:
            end = f"A later event put that right, at {_place(kind, found.mended_by)}."
        said.append(f"Subscribers of {OUT_TOPIC[kind]} {got}. {end}")
    said += [f"Because of it, {title_of(audit, later)}." for later in found.led_to[:_CONSEQUENCES_NAMED]]
    if more := len(found.led_to[_CONSEQUENCES_NAMED:]):
        said.append(f"It led to {more:,} more such differences.")
    return said
