"""Whether a log, in any format, tells each valid message's outcome with its ids and times."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from acceptance.checker.records import APPLIED
from simulator.core.findings import Finding
from simulator.core.ticks import TICKS_PER_SECOND

# The use case's word for each outcome, and what people write in its place.
_WORDS = {
    "created": "creat|insert|appl",
    "updated": "updat|appl",
    "auto-restored": "restor",
    "skipped-duplicate": "duplicat",
    "skipped-stale": "stale",
    "conflict": "conflict|dead.?letter|dl[qt]",
    "dead-lettered": "dead.?letter|dl[qt]",
}
# An indented line, or a closing bracket, goes on with the entry above it.
_ENTRY = re.compile(r"\n(?![ \t}\]])")
_COLOURS = re.compile(r"(?:\x1b(?:\[[0-9;:?]*[A-Za-z]|\(B))+")
# As JSON, C, syslog and URLs write a character, escaped once or more.
_ESCAPE = re.compile(
    r"(?:\\+u00|\\+x|%(?:25)*)(?P<hex>[0-9a-fA-F]{2})"
    r"|(?:\\+|#)(?P<octal>[01][0-7]{2})"
    r"|\\+(?P<letter>u[0-9a-fA-F]{4}|[abefnrtv])"
)
_UNPRINTABLE = re.compile(r"[\0-\x08\x0b-\x1f\x7f-\x9f]")
_LABEL = re.compile(r"created.?at|application", re.IGNORECASE)
_CLOCK = re.compile(r"\d[:.](\d\d)[:.](\d\d)(?!\d)")
_TELLING = {"outcome", "id", "CreatedAt"}  # by which an entry with no MessageId is still a message's
_DOTNET_EPOCH_SECONDS = 62_135_596_800
_ZONE_MINUTES = 15  # every time zone is a multiple of this


class Handled(NamedTuple):
    """A message with its outcome, under the ids that the sync was given."""

    shown: str  # such as "country norway"
    message_id: str
    id: str
    type_words: tuple[str, ...]
    outcome: str
    created_at: int
    last_event_at: int | None  # the replica's, when the message came


def log_findings(log: str, messages: Sequence[Handled], log_lack: str = "") -> list[Finding]:
    """One for each thing that is lacking, with the first message that lacks it.

    `log_lack` says why the log may not be every instance's. A message with no entry at all is then not judged.
    """
    written, lacking = _ENTRY.split(_without_colours(log)), dict[str, list[tuple[Handled, str]]]()
    # What looks like an escape may be none, as in `PIN\b2e0`, so an entry is read both ways.
    decoded = (_without_colours(_ESCAPE.sub(_character, entry)) for entry in written)
    entries = list(dict.fromkeys([*written, *decoded]))
    unseen: list[tuple[Handled, str]] = []
    nameless = [
        entry for entry in entries if log_lack and not any(_has_id(entry, m.message_id) for m in messages)
    ]
    for message in messages:
        about = [entry for entry in entries if _has_id(entry, message.message_id)]
        if (
            log_lack
            and not about
            and all(_TELLING.intersection(_lacks(entry, message)) for entry in nameless)
        ):
            unseen.append((message, ""))
            continue
        # An entry that tells the outcome is the one meant, however much else it lacks.
        lacks = [(list(_lacks(entry, message)), entry) for entry in about] or [(["MessageId"], "")]
        missing, nearest = min(lacks, key=lambda each: ("outcome" in each[0], len(each[0])))
        for what in missing[:1] if "outcome" in missing else missing:
            lacking.setdefault(what, []).append((message, _UNPRINTABLE.sub(" ", nearest)))
    findings = [_finding(what, found, len(messages)) for what, found in lacking.items()]
    if unseen:
        title = f"{_finding('outcome', unseen, len(messages)).title}; but {log_lack}"
        findings.append(Finding("inconclusive", "not-checked", "logs", title))
    return findings


def _without_colours(text: str) -> str:
    """A colour parts two words, but indents no line."""
    return _COLOURS.sub(lambda found: "" if text[found.start() - 1 : found.start()] in "\n" else " ", text)


def _character(escape: re.Match[str]) -> str:
    if escape["letter"]:
        return "\x1b" if escape["letter"] == "e" else " "
    return chr(int(escape["hex"], 16) if escape["hex"] else int(escape["octal"], 8))


def _finding(what: str, found: list[tuple[Handled, str]], total: int) -> Finding:
    message, nearest = found[0]
    outcomes = ", ".join(dict.fromkeys(each.outcome for each, _ in found))
    title = f"the log does not give the {what} of {len(found)} of {total} messages ({outcomes})"
    evidence = (
        f"{message.shown} was {message.outcome}, with MessageId {message.message_id}",
        f"The nearest entry: {nearest[:400]}" if nearest else "If it logs elsewhere, give logs.command.",
    )
    return Finding("fail", "log-incomplete", "logs", title, evidence)


def _lacks(entry: str, message: Handled) -> Iterator[str]:
    words = _LABEL.sub("", entry)
    if not re.search(_WORDS[message.outcome], words, re.IGNORECASE):
        yield "outcome"
    if not any(word.lower() in words.lower() for word in message.type_words):
        yield "type"
    if not _has_id(entry, message.id):
        yield "id"
    created = _times_shown(entry, message.created_at)
    if not created:
        yield "CreatedAt"
    before = message.last_event_at is not None and _times_shown(entry, message.last_event_at)
    # Of an applied message, LastEventAt may be given as it was, or as it has become.
    after = created > 1 or (
        message.last_event_at is None and re.search("last.?event.?at", entry, re.IGNORECASE)
    )
    if not before and (message.outcome == "skipped-stale" or (message.outcome in APPLIED and not after)):
        yield "LastEventAt"


def _has_id(entry: str, id: str) -> bool:
    return bool(
        re.search(rf"(?<![0-9a-z]){re.escape(id).replace('-', '-?')}(?![0-9a-z])", entry, re.IGNORECASE)
    )


def _times_shown(entry: str, ticks: int) -> int:
    """As a clock in any zone and with any date, or as a count of seconds or less since either epoch."""
    seconds = ticks // TICKS_PER_SECOND
    clocks = (int(minute) % _ZONE_MINUTES * 60 + int(second) for minute, second in _CLOCK.findall(entry))
    counts = re.findall(rf"(?<!\d)(?:{seconds}|{seconds + _DOTNET_EPOCH_SECONDS})", entry)
    return len(counts) + sum(clock == seconds % (_ZONE_MINUTES * 60) for clock in clocks)
