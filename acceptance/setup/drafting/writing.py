"""The draft's text. What was not seen is a stub: a setting with `#` and no space before it."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from acceptance.setup.drafting.columns import KEY, TIMESTAMP, Place, words_of
from acceptance.setup.drafting.completing import is_default_value
from acceptance.setup.drafting.constants import may_copy
from acceptance.setup.drafting.findings import ContractFindings, DirectionFindings
from acceptance.setup.drafting.letters import Letters
from acceptance.setup.drafting.own_slots import DraftedSlot
from acceptance.setup.drafting.sketch import TemplateLine
from acceptance.setup.drafting.sources import MessageSource
from acceptance.setup.drafting.toml import MARK, comment, inline_table, setting, table, value_setting
from simulator.core.handbooks import DEAD_LETTER_TOPIC, GROUP, OUT_TOPIC, SOURCE_TOPIC
from simulator.target import templates
from simulator.target.contract.contract import Side

_STUBS = dict(
    re.findall(
        r"^== (\w+)\n(.*?)\n(?=^==|\Z)", Path(__file__).with_name("stubs.txt").read_text(), re.S | re.M
    )
)
_DEFAULT_TOPICS = {"incoming": SOURCE_TOPIC, "outgoing": OUT_TOPIC}
_REASONS = ("invalid_event", "country_not_found", "iso_conflict", "geo_mismatch")


def draft_text(found: ContractFindings, source: MessageSource, absent: Sequence[str] = ()) -> str:
    lines = [_STUBS["head"]]
    if source.kafka:
        lines += table("kafka", _without_secrets("KAFKA", source.kafka))
    else:
        lines += ["", _STUBS["start"], "", _STUBS["kafka"]]
    lines += _topics(found, source.groups)
    if source.registry:
        lines += table("format.registry", _without_secrets("REGISTRY", source.registry))
    elif any(half.encoding != "json" for half in found.halves.values()):
        lines += ["", _STUBS["registry"]]
    unseen = (
        f"absent = {json.dumps(absent)}{MARK}not seen, so not judged; give a slot to any that Talent sends"
    )
    ids = [setting(key, line) for key, line in found.ids.items()]
    lines += table("messages", ids + [unseen] * bool(absent))
    lines += table("messages.slots", list(map(_slot, found.slots)))
    for side, half in found.halves.items():
        lines += _templates(side, half) if half.sketches else ["", _STUBS[side]]
    lines += _letters(found.letters) if found.letters else ["", _STUBS["dead_letters"]]
    views = (
        _STUBS["views"].replace("#[sql]\n", f"#[sql]\n{_STUBS['database']}\n")
        if source.kafka
        else _STUBS["views"]
    )
    for slot in (slot for slot in found.slots if "type" in slot.keys):
        column = words_of(slot.name).replace(" ", "_")
        views = re.sub(rf"(#replica\.{slot.kind} = .*)(, is_archived)", rf"\1, {column}\2", views)
    if source.kafka:
        views = views.replace("http://127.0.0.1:{port}", "https://sync.example")
    return "\n".join([*lines, "", views, ""])


def _slot(slot: DraftedSlot) -> str:
    line = f"{slot.kind}.{slot.name} = {inline_table(slot.keys)}"
    return f"#{line}  # {slot.guess}" if slot.is_stub else line + MARK + slot.guess


def _without_secrets(owner: str, settings: dict[str, str]) -> list[str]:
    """A variable stays one, and a secret that was typed in becomes one."""
    lines = []
    for key, text in settings.items():
        typed = templates.REFERENCE.sub("", text)
        is_address = key in ("bootstrap.servers", "url") and "@" not in typed
        if typed and (templates.secrets_in({key: typed}) or not (is_address or may_copy(typed))):
            text = f"${{{owner}_{re.sub(r'[^A-Z0-9]+', '_', key.upper())}}}"
        lines.append(setting(key, TemplateLine(text)))
    return lines


def _topics(found: ContractFindings, groups: list[str]) -> list[str]:
    others = f", as does {', '.join(groups[1:])}" if groups[1:] else ""
    lines = ["", "[topics]"]
    lines += [
        setting("group", TemplateLine(groups[0], f"it reads Talent's topics{others}"))
        if groups
        else f'#group = "{GROUP}"'
    ]
    letters = found.letter_topics
    if isinstance(letters, dict):
        lines += table("topics.dead_letters", [setting(kind, line) for kind, line in letters.items()])
    else:
        lines += [setting("dead_letters", letters) if letters else f'#dead_letters = "{DEAD_LETTER_TOPIC}"']
    for side, half in found.halves.items():
        named = [
            setting(kind, half.topics[kind]) if kind in half.topics else f'#{kind} = "{default}"'
            for kind, default in _DEFAULT_TOPICS[side].items()
        ]
        lines += table(f"topics.{side}", named)
    return lines


def _templates(side: Side, half: DirectionFindings) -> list[str]:
    """What all handbooks have alike is said once."""
    # The handbooks that were seen come first, so that a shared line has their guess.
    own = {
        kind: dict(one.lines)
        for kind, one in sorted(half.sketches.items(), key=lambda pair: not pair[1].values)
    }
    first = next(iter(own.values()))
    shared: dict[Place, TemplateLine] = {}
    for place, line in first.items():
        if place[0] != "value" and all(
            place in one and one[place].value == line.value for one in own.values()
        ):
            alike = [lines.pop(place) for lines in own.values() if lines is not first]
            is_sure = (
                not line.slot
                and len(alike) > 0
                and sum(bool(one.values) for one in half.sketches.values()) > 1
            )
            shared[place] = (
                line._replace(guess="") if is_sure and line.guess.startswith("seen once") else line
            )
    for place in shared:
        del first[place]
    values = {kind: _value_of(lines) for kind, lines in own.items()}
    usual, count = Counter(values.values()).most_common(1)[0]
    for kind, lines in own.items() if count > 1 else ():
        if values[kind] == usual:
            value = {place: lines.pop(place) for place in list(lines) if place[0] == "value"}
            shared = value | shared if _value_of(shared) != usual else shared
    has_payload = any(line.slot == "Payload" for one in half.sketches.values() for line in one.lines.values())
    if is_default_value(shared, side, half.casing):
        shared = {place: line for place, line in shared.items() if place[0] != "value"}
        shared = {} if [line[:2] for line in shared.values()] == [("<Id>", "")] else shared
    layout = [setting("encoding", TemplateLine(half.encoding))] * (half.encoding != "json")
    layout += [setting("casing", TemplateLine(half.casing))] * (has_payload and half.casing != "PascalCase")
    tables: dict[str, dict[Place, TemplateLine]] = {f"messages.{side}": shared}
    tables |= {f"messages.{side}.{kind}": own[kind] for kind in half.sketches}
    text = [row for name, lines in tables.items() for row in _template(name, lines)]
    return table(f"format.{side}", layout) + (text or ["", f"# The {side} messages need no template."])


def _value_of(lines: dict[Place, TemplateLine]) -> str:
    return repr(
        sorted((repr(place), repr(line.value)) for place, line in lines.items() if place[0] == "value")
    )


def _template(name: str, lines: dict[Place, TemplateLine]) -> list[str]:
    own = [setting(str(place[0]), lines[place]) for place in (KEY, TIMESTAMP) if place in lines]
    headers = [f"headers.{setting(str(at[1]), line)}" for at, line in lines.items() if at[0] == "headers"]
    return table(name, own + headers + value_setting(lines))


def _letters(letters: Letters) -> list[str]:
    lines = table("dead_letters", [setting("layout", TemplateLine(letters.layout))] * bool(letters.layout))
    lines += _template("messages.dead_letters", letters.lines)
    codes = [
        setting(reason, letters.codes[reason])
        if reason in letters.codes
        else f'#{reason} = "HANDBOOK_SYNC_{reason.upper()}"'
        for reason in _REASONS
    ]
    if letters.unknown_codes:
        codes.insert(0, comment(f"# Also seen, but for which reason? {', '.join(letters.unknown_codes[:8])}"))
    return lines + table("dead_letters.codes", codes)
