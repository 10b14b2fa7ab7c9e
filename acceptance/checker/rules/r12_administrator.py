"""R12: only an administrator archives, the action shows, and nothing is ever deleted."""

from collections.abc import Iterator

from acceptance.checker.findings import Draft, at_gaps
from acceptance.checker.inference.facts import Facts
from acceptance.checker.records import OperatorAction, RecordFacts
from acceptance.checker.wording import place

_DOING = {"archive": "archiving", "restore": "restoring", "overwrite": "overwriting"}


def check(facts: Facts) -> Iterator[Draft]:
    for record, message, seen, _ in facts.unreadable:
        if message.value is None:
            title = f"a tombstone was published for {record}"
            yield Draft("tombstone", title, seen, record, [place(message)])
    yield from at_gaps(facts, "row-gone", "row-deleted", "{} disappeared from the replica")
    for record, moment, shown, wrong, _ in facts.gaps["archived"]:
        resync = any(action.acted.action.kind is None and action.lo < moment for action in facts.actions)
        title, rule = f"{record} was archived, but by no administrator", "R13" if resync else "R12"
        yield Draft("archived-by-sync", title, moment, record, shown, "", wrong, rule=rule)
    for record in facts.every_record():
        for action in record.actions:
            yield from _action(facts, record, action)
    for record, last, version in facts.every_version():
        by_action = version.action and not version.cause and record.kind != "region"
        if by_action and last and version.state.ticks != last.state.ticks:
            title = f"an administrator's action changed the LastEventAt of {record}"
            yield Draft("archive-moved-time", title, version.lo, record, [last, version])
    title = "an administrator's action left {} unchanged"
    yield from at_gaps(facts, "row-behind-action", "action-without-effect", title)


def _action(facts: Facts, record: RecordFacts, action: OperatorAction) -> Iterator[Draft]:
    doing = f"{_DOING.get(action.name)} {record}"
    if action.unpublished:
        yield Draft("action-unpublished", f"{doing} published nothing", action.lo, record, [action])
    elif refused_by_choice(facts, record, action):
        though = ", though no other record holds its codes" if action.name == "restore" else ""
        yield Draft("action-refused", f"{doing} was refused{though}", action.lo, record, [action])


def refused_by_choice(facts: Facts, record: RecordFacts, action: OperatorAction) -> bool:
    """An archive or a restore that the rules would have let through."""
    if action.result != "refused" or record.untraceable or not record.existed_before(action):
        return False
    if action.name == "restore" and record.kind not in facts.holders.unknown and not record.republished:
        return not any(
            any(facts.holders.rivals(record, v.state.values, action)) for v in record.during(action)
        )
    return action.name == "archive"
