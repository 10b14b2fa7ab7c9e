"""Drafts a target file from messages.

`sources` reads them and `topics` tells which topic is which. A topic's messages are laid out as `columns`; `clues`
rates each column for each field, `forms` finds its spelling, and `sketch` pairs them off. `completing` adds what
was not seen, `own_slots` finds the team's own fields, and `writing` makes the text.
Nothing here parses a message in a way of its own that a run relies on:
the draft is loaded like any target file, and the doctor's trials are run on the same messages.
"""

from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec import Struct, structs

from acceptance.setup.doctor.mapping import Mapping
from acceptance.setup.drafting.findings import find
from acceptance.setup.drafting.sources import MessageSource
from acceptance.setup.drafting.toml import MARK
from acceptance.setup.drafting.topics import ROLES, Feed
from acceptance.setup.drafting.writing import draft_text
from simulator.core.errors import InputError, UserError
from simulator.target import Codec, load_contract

_DEFAULT_NAME = {role: topic for topic, role in ROLES.items()}


class DraftedTopic(Struct, frozen=True):
    setting: str
    topic: str  # or the file, if that names none
    messages: int
    detail: str  # how the draft reads them


class Guess(Struct, frozen=True):
    line: int
    text: str
    why: str


@dataclass
class TargetDraft:
    text: str
    topics: list[DraftedTopic]
    problems: list[str]  # that must be mended before it is of use
    unseen: list[str]

    @property
    def guesses(self) -> list[Guess]:
        parts = ((number, *line.rpartition(MARK)) for number, line in enumerate(self.text.split("\n"), 1))
        return [Guess(number, text.strip(), why) for number, text, mark, why in parts if mark]


def draft(source: MessageSource) -> TargetDraft:
    found = find(source)
    unseen: list[str] = [side for side, half in found.halves.items() if not half.sketches]
    unseen += [] if found.letters else ["dead_letters"]
    made = TargetDraft(draft_text(found, source), [], [f"found no {what}" for what in found.missing], unseen)
    try:
        mapping = _mapping(draft_text(found, _unaddressed(source)), source)
    except InputError as error:
        made.problems.append(f"{error.field}: {error.problem}")
        return made
    made.text = draft_text(found, source, mapping.codec.contract.unsent)
    for role in _DEFAULT_NAME:
        for feed in source.feeds:
            if feed.role == role:
                made.topics.append(_tried(feed, mapping, made.problems))
    return made


def _unaddressed(source: MessageSource) -> MessageSource:
    """The variables that stand for its secrets are not set yet."""
    return replace(source, registry={"url": "-"} if source.registry else {})


def _mapping(text: str, source: MessageSource) -> Mapping:
    with TemporaryDirectory() as folder:
        (file := Path(folder, "draft.toml")).write_text(text, encoding="utf-8")
        target = load_contract(file)
    format = structs.replace(target.settings.format, registry=source.registry)
    return Mapping(Codec(replace(target, settings=structs.replace(target.settings, format=format))))


def _tried(feed: Feed, mapping: Mapping, problems: list[str]) -> DraftedTopic:
    assert feed.role
    target, is_letters = mapping.codec.target, feed.role == "dead_letters"
    setting = "topics." + ("dead_letters" if is_letters else ".".join(feed.role))
    topic = feed.topic or (target.letter_topics[0] if is_letters else target.topic(_DEFAULT_NAME[feed.role]))
    messages = [structs.replace(one.message, topic=topic) for one in feed.samples]
    try:
        detail = mapping.tried_on(messages) if messages and topic in target.default_topics else "not tried"
    except UserError as error:
        detail = "does not fit"
        problems.append(f"{feed.label}: {error}")
    return DraftedTopic(setting, feed.label, len(messages), detail)
