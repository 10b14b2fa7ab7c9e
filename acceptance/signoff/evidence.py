"""How often a run really put each requirement to the test."""

from collections import Counter
from collections.abc import Iterator

from acceptance.checker.inference import infer
from acceptance.checker.inference.facts import Facts
from acceptance.checker.inference.waiting import country_of, first_version
from acceptance.checker.records import APPLIED, STALE, Delivery
from acceptance.checker.timeline import NEVER, barrier, round_of
from acceptance.engine.running import Run
from acceptance.engine.strikes import MADE
from acceptance.signoff.requirements import meant, named
from simulator.core.envelope import read_payload
from simulator.core.expectations import ExpectMetric
from simulator.core.handbooks import COUNTRY_NOT_FOUND, GEO_MISMATCH, ISO_CONFLICT, ISO_FIELDS
from simulator.core.history import History, Injected
from simulator.core.messages import Message
from simulator.faults.kinds import FAULTS

_OF_LETTER: dict[str | None, tuple[str, ...]] = {
    COUNTRY_NOT_FOUND: ("error-country-not-found", "step-5"),
    ISO_CONFLICT: ("error-iso-conflict", "A4", "step-5"),
    GEO_MISMATCH: ("error-geo-mismatch", "A5", "step-5"),
}
_RACED: dict[str | None, str] = {ISO_CONFLICT: "INV-HND-2", GEO_MISMATCH: "INV-HND-3"}


def times_tested(run: Run, *, own: bool) -> Counter[str]:
    """Our cases count by what they caused. A criterion's case, and a team's `own` scenario, count by their word."""
    tested, script = Counter(run.tested), run.script
    tested.update(strike.requirement for strike, result in run.strikes.items() if result in MADE)
    if run.judgement.verdict == "inconclusive" or not run.history.rounds:
        return tested
    if not run.failed_as_expected:
        raced = script.instances > 1 and any(id.startswith("INV-") for id in script.covers)
        tested += _in_history(run.history, raced=raced)
        covered = dict.fromkeys(filter(None, map(meant, script.covers)))
        tested.update([id for id in covered if not tested[id] and (own or id.startswith("AC"))])
    for expected in (each for round in run.history.rounds for each in round.expectations):
        if isinstance(expected, ExpectMetric) and (id := named(expected.rule or "")):
            tested[id] = max(tested[id], expected.at_least)
    return tested


def _in_history(history: History, *, raced: bool) -> Counter[str]:
    """`raced` says that its bursts set instances against each other. Elsewhere a conflict is seldom a race."""
    facts = infer(history)
    sent = [each for each in facts.inputs if isinstance(each, Delivery)]
    tested = Counter(id for delivery in sent for id in _by_message(facts, delivery))
    tested.update(_by_fault(facts))
    tested.update(_by_release(facts, sent))
    for _, last, version in facts.every_version():
        if last and last.state.archived and version.cause and not version.action:
            # A sync that left the record archived was put to the test too.
            tested.update(("step-5", "A3") if version.cause.outcome == "updated" else ())
    tested["step-7"] = sum(len(record.outputs) for record in facts.every_record())
    tested["A6"] = sum(action.name == "reconcile" and action.result == "done" for action in facts.actions)
    if raced:
        losers = (each for each in sent if each.letters and not facts.barriers.alone(each.lo))
        races = {(each.letters[0].code, round_of(each.lo)) for each in losers}
        tested.update(_RACED[code] for code, _ in races if code in _RACED)
    return +tested


def _by_message(facts: Facts, delivery: Delivery) -> Iterator[str]:
    event, outcome, record = delivery.event, delivery.outcome, facts.record_of(delivery)
    rivals = (action for action in (record.actions if record else ()) if action.result == "done")
    holds = {
        "step-1": True,
        "step-2": outcome == "skipped-duplicate",
        "step-3": event.problem or event.uncut_name or _is_recased(delivery),
        "step-4": outcome in STALE or outcome in ("updated", "auto-restored"),
        "step-5": outcome == "auto-restored",
        "step-6": outcome in APPLIED,
        "A1": outcome in STALE,
        "A2": outcome in APPLIED and facts.barriers.is_waiting(event.id, round_of(delivery.lo)),
        "A3": outcome == "auto-restored",
        "error-admin-race": any(round_of(action.lo) == round_of(delivery.lo) for action in rivals),
        "error-contract-version": event.contract != 2 and not event.problem,
    }
    yield from (id for id, held in holds.items() if held)
    yield from _OF_LETTER.get(delivery.letters[0].code, ()) if delivery.letters else ()


def _is_recased(delivery: Delivery) -> bool:
    sent = read_payload(delivery.message.value)
    return any(
        sent.get(name) not in (None, *delivery.event.values) for name in ISO_FIELDS[delivery.event.kind]
    )


def _by_release(facts: Facts, sent: list[Delivery]) -> Iterator[str]:
    """A step of an upgrade counts by what it had to carry over. It lasts until the barrier of its round."""
    releases = facts.barriers.releases
    for place, (began, release) in enumerate(releases):
        until = min((moment for moment, _ in releases[place + 1 :]), default=NEVER)
        before = [each for each in sent if round_of(each.lo) < round_of(began)]
        after = [each for each in sent if barrier(round_of(began)) < each.lo < until]
        yield from ("upgrade-rolling" for each in after if each.message.topic in release.shared)
        if release.step == "rollback":
            yield "rollback"
        elif release.step == "upgrade":
            stored = {(each.event.kind, each.event.id) for each in before}
            yield from ("upgrade" for each in after if (each.event.kind, each.event.id) in stored)
            yield from ["upgrade-outbox"] * release.unsent
            for city in (each for each in before if each.event.kind == "city" and each.outcome in APPLIED):
                came = first_version(country_of(facts, city))
                yield from ["upgrade-waiting"] * bool(came and came.lo > barrier(round_of(began)))


def _by_fault(facts: Facts) -> Iterator[str]:
    """A fault counts where the sync had something to lose."""
    for round in (round for round in facts.rounds if Message in map(type, round.done)):
        for name in (it.fault.name for it in round.done if type(it) is Injected and not it.unavailable):
            if name in ("kill", "crash"):
                yield "step-8"
            elif name in FAULTS and FAULTS[name].hits_server and not FAULTS[name].wire:
                yield "error-infrastructure"
