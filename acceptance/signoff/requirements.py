"""The requirements of use case UC-HND-002, in its own terms, and which of them a finding speaks against."""

from typing import Literal, NamedTuple, get_args

from acceptance.checker.catalogue import CHECKS
from acceptance.engine.criteria import CRITERIA
from simulator.core.findings import Finding
from simulator.core.words import fold

Part = Literal["criteria", "flows", "observability", "durability", "concurrency", "search", "upgrade", "load"]
USUAL_PARTS: tuple[Part, ...] = tuple(
    part for part in get_args(Part) if part != "upgrade"
)  # with no old build
LAG = "handbook_sync_lag_seconds"


class Requirement(NamedTuple):
    id: str
    group: str
    title: str
    counted: str  # what puts it to the test once, in the plural
    part: Part = "flows"  # that must do so
    fails_with: tuple[str, ...] = ()  # it says the same as these, or more
    if_untested: str = ""  # what to do then


_MAIN, _OTHER, _ALWAYS, _ERRORS = "Main flow", "Alternative flows", "Invariants", "Error table"

# fmt: off
_TABLE = (
    Requirement("step-1", _MAIN, "An event of each handbook is received, with its envelope", "messages"),
    Requirement("step-2", _MAIN, "A repeated MessageId is skipped", "repeats"),
    Requirement("step-3", _MAIN, "Input is checked and normalised", "messages to case, cut or refuse"),
    Requirement("step-4", _MAIN, "Events are ordered by CreatedAt", "messages about a known record", "flows", ("A1",)),
    Requirement("step-5", _MAIN, "The domain guards decide", "guarded messages", "flows", ("A2", "A3", "A4", "A5")),
    Requirement("step-6", _MAIN, "The replica is overwritten, and a city derives its region", "applied messages"),
    Requirement("step-7", _MAIN, "Each change is published as a full snapshot", "outgoing events"),
    Requirement("step-8", _MAIN, "All is saved together, and only then acknowledged", "crashes and holds",
                "durability"),
    Requirement("A1", _OTHER, "A stale event changes nothing but liveness", "stale messages"),
    Requirement("A2", _OTHER, "A city waits for its country", "cities that waited and then applied"),
    Requirement("A3", _OTHER, "An event restores an archived record", "restores"),
    Requirement("A4", _OTHER, "An ISO conflict is dead-lettered, and can be replayed", "conflicts"),
    Requirement("A5", _OTHER, "A region's change of country is dead-lettered", "conflicts"),
    Requirement("A6", _OTHER, "A resync names deleted records, and deletes nothing", "reports"),
    Requirement("INV-HND-2", _ALWAYS, "Active records never share an ISO code", "races", "concurrency"),
    Requirement("INV-HND-3", _ALWAYS, "A region never changes its country", "races", "concurrency"),
    Requirement("error-country-not-found", _ERRORS, "A missing country: retries, then a dead letter", "dead letters",
                "flows", ("A2",)),
    Requirement("error-iso-conflict", _ERRORS, "A taken ISO code: a dead letter and Conflict", "dead letters",
                "flows", ("A4",)),
    Requirement("error-geo-mismatch", _ERRORS, "A region in another country: a dead letter and Conflict",
                "dead letters", "flows", ("A5",)),
    Requirement("error-infrastructure", _ERRORS, "PostgreSQL or Kafka is away: endless backoff, and no loss",
                "outages and errors", "durability"),
    Requirement("error-admin-race", _ERRORS, "A race with an administrator: the event is not lost", "races"),
    Requirement("error-contract-version", _ERRORS, "Another ContractVersion: a warning, and on it goes", "messages"),
    *(Requirement(id, "Acceptance criteria", it.title, "cases", "criteria") for id, it in CRITERIA.items()),
    Requirement("logs", "Logs", "Each outcome is logged with its ids and times", "outcomes", "observability"),
    *(Requirement(id, "Metrics", title, "events", "observability") for id, title in {
        LAG: "Lag is measured from CreatedAt",
        "handbook_sync_stale_events_total": "Stale events are counted",
        "handbook_sync_dlq_total": "Dead letters are counted",
        "handbook_sync_auto_restores_total": "Restores are counted",
        "handbook_sync_contract_mismatch_total": "Other contract versions are counted",
        "handbook_sync_retries_total": "Retries are counted",
    }.items()),
    *(Requirement(id, "Alerts", title, "causes", "observability") for id, title in {
        "alert-dead-letter": "Any dead letter raises an alert",
        "alert-conflict": "Any Conflict raises an alert",
        "alert-lag": "Lag over 15 minutes raises an alert",
        "alert-contract": "Another contract version raises an alert",
    }.items()),
    Requirement("upgrade", "Upgrade", "Stop, migrate and start keeps all that was stored",
                "messages about the old build's records", "upgrade"),
    Requirement("upgrade-waiting", "Upgrade", "A city that waited is still released",
                "cities that waited through an upgrade and then applied", "upgrade",
                if_untested="give both builds retries that outlast a stop and a start"),
    Requirement("upgrade-outbox", "Upgrade", "An unsent event still reaches downstream",
                "events that the old build left unsent", "upgrade",
                if_untested="count the outbox in sql.unfinished of both files, or waive this if there is none"),
    Requirement("upgrade-rolling", "Upgrade", "Both builds can work at once",
                "messages on topics that the builds shared", "upgrade",
                if_untested="waive this if one instance always reads a whole topic"),
    Requirement("rollback", "Upgrade", "Going back to the old build loses nothing", "rollbacks", "upgrade"),
    Requirement("load", "Load", "Changes reach downstream in time at the agreed rate", "events", "load"),
)
_OF_RULE = {
    "R1": "error-contract-version", "R2": "step-2", "R3": "step-3", "R4": "A1", "R5": "A2", "R6": "A4", "R7": "A5",
    "R8": "step-6", "R9": "step-7", "R10": "step-8", "R11": "error-infrastructure", "R12": "A3", "R13": "A6",
}
# fmt: on
REQUIREMENTS = {requirement.id: requirement for requirement in _TABLE}
_BY_WORD = {fold(id): id for id in REQUIREMENTS}
_OF_WORD = _BY_WORD | {fold(rule): id for rule, id in _OF_RULE.items()}


def named(word: str) -> str | None:
    """The requirement of that id, however it is typed."""
    return _BY_WORD.get(fold(word))


def meant(word: str) -> str | None:
    """The requirement of that id, or the one that that rule serves."""
    return _OF_WORD.get(fold(word))


def of_finding(finding: Finding) -> str:
    """What has no rule, such as a sync that shows no sign of life, speaks against the first step."""
    check = CHECKS.get(finding.check)
    own = check.requirement if check and check.rule == finding.rule else ""
    return named(own) or meant(finding.rule) or "step-1"
