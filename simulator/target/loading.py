"""Read a target file, and say where it is wrong. No message repeats a value that could be a secret."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import reduce
from pathlib import Path
from typing import Any

import msgspec

from simulator.core.errors import InputErrors, refuse
from simulator.core.handbooks import DEAD_LETTER_TOPIC, KINDS, SOURCE_TOPIC, Kind
from simulator.core.words import unknown
from simulator.target import templates
from simulator.target.contract.contract import Side
from simulator.target.contract.dead_letters import STOCK_LAYOUTS, LetterTemplate
from simulator.target.names import Names, layout_of
from simulator.target.pages import PAGING
from simulator.target.settings import FORMAT_VERSION, Call, Settings
from simulator.target.source import BACKSLASH_HINT, Keys, SettingMistake, Source
from simulator.target.target import Site, Target, seconds

_STACK_PLACEHOLDERS = frozenset(Site("", "").placeholders())
_RECORD_PLACEHOLDERS = {
    "archive": {"type", "id", "ids"},
    "restore": {"type", "id", "ids"},
    "overwrite": {"type", "id", "message_id"},
}
_PAGING_KEYS = (
    ("page", "first_page", "0 or 1"),
    ("cursor", "next_cursor", "where an answer has the next one"),
)
_CONTRACT_KEYS = ("version", "extends", "name", "topics", "format", "messages", "dead_letters")
_REQUIRED = (("start", "command"), ("metrics", "url"), ("logs", "command"))
_ADDRESS_KEYS = ("bootstrap.servers", "metadata.broker.list")
_PLACES = (("sql", "url"), ("metrics", "url"), ("logs", "command"), ("format", "registry", "url"))
_LOGIN = re.compile(r"sasl\.(?!mechanism)|ssl\.(key|certificate)|(basic|bearer)\.auth|.*(password|secret)")


def load_target(path: Path | str) -> Target:
    return _load(Path(path), ())


def load_contract(path: Path | str) -> Target:
    """Only how a sync's messages look, for a command that reaches no sync."""
    return _load(Path(path), _CONTRACT_KEYS)


def _load(path: Path, only: Keys) -> Target:
    sources = [Source(path, only)]
    table = sources[0].table
    if "extends" in table:
        try:
            sources.append(_base(sources[0], only))
        except SettingMistake as wrong:
            raise InputErrors([sources[0].error(each) for each in (wrong, *sources[0].mistakes)]) from None
        sources[0].mistakes += _check_environment(sources[1], table)
        table = _extended(sources[1].table, table)
    errors = [source.error(wrong) for source in sources for wrong in source.mistakes]
    required = (*_REQUIRED, *(("name_limits", kind, "length") for kind in KINDS))
    lacking = [keys for keys in required if keys[-2] in _at(table, keys[:-2]) and _at(table, keys) == {}]
    # A key that could not be read is left out of its table, and must not be called missing as well.
    misread = {wrong.keys[0] for source in sources for wrong in source.mistakes}
    mistakes = [SettingMistake(keys, "missing") for keys in lacking if keys[0] not in misread]
    usable = {key: value for key, value in table.items() if all(key != keys[0] for keys in lacking)}
    target = Target(path.absolute(), msgspec.convert({"version": FORMAT_VERSION} | usable, Settings))
    if only:
        target = target.at(Site("", ""))
    mistakes += _check(target, table, only, complete=not (errors or lacking))
    errors += [max(sources, key=lambda source: source.find(each.keys)[0]).error(each) for each in mistakes]
    once = {str(error): error for error in errors}.values()
    refuse(sorted(once, key=lambda error: (str(error.file), error.line or 0)))
    return target


def _check(target: Target, table: dict[str, Any], only: Keys, *, complete: bool) -> list[SettingMistake]:
    """What rests on a wrong key is not checked, as it would only repeat that mistake."""
    references = list(_check_references(table, target.starts or bool(only) or not complete))
    mistakes = [*references, *_check_times(target), *_check_metrics(target.settings)]
    if not references:
        mistakes += _check_names(target)
    if complete:
        mistakes += () if only else _check_servers(target)
        mistakes += _check_encodings(target, whole=not only)
        mistakes += _check_calls(target.settings, {wrong.keys[:2] for wrong in references})
    if complete and not mistakes:
        try:
            _ = target.contract, LetterTemplate(target.settings)
        except SettingMistake as wrong:
            mistakes.append(wrong)
    return mistakes


def _base(source: Source, only: Keys) -> Source:
    name = source.table["extends"]
    # In one folder, a relative path means the same in both files.
    if Path(name).name != name or not (source.path.parent / name).is_file():
        raise SettingMistake(("extends",), "must name a file in the same folder")
    base = Source(source.path.parent / name, only)
    if "extends" in base.table:
        raise SettingMistake(("extends",), f"{name} extends a file itself, which only one of the two may do")
    return base


def _check_environment(base: Source, own: dict[str, Any]) -> Iterator[SettingMistake]:
    """What reaches the base's own environment must not run on the consent that another one gave."""
    theirs, ours = (
        [table["kafka"][key] for key in _ADDRESS_KEYS if key in table.get("kafka", {})]
        for table in (base.table, own)
    )
    if not theirs or not ours or theirs == ours:
        return
    calls = [(kind, name) for kind in ("actions", "faults") for name in base.table.get(kind, {})]
    inherited = list(_inherited_logins(base.table, own, calls))
    for keys in (*_PLACES, *((*call, key) for call in calls for key in ("command", "url"))):
        given = _at(base.table, keys)
        texts = [" ".join(given)] if given and keys[-1] == "command" else given
        places = [texts] if isinstance(texts, str) else texts or ()
        if not _at(own, keys) and not all(map(templates.leads_by_variable, places)):
            inherited.append(keys)
    for keys in inherited:
        problem = (
            f"{'.'.join(keys)} of {base.path.name} is for another environment, as its Kafka differs: "
            "give it here too, or let both files extend a third that has only what they share"
        )
        yield SettingMistake(("extends",), problem)


def _inherited_logins(base: dict[str, Any], own: dict[str, Any], calls: Iterable[Keys]) -> Iterator[Keys]:
    """Any header may be one. A variable may stay only with an address that is inherited too."""
    for owner in (("kafka",), ("format", "registry"), ("metrics",), *calls):
        table = owner if owner[0] in ("kafka", "format") else (*owner, "headers")
        moved = owner == ("kafka",) or "url" in _at(own, owner)
        for key, text in _at(base, table).items():
            is_login = _LOGIN.match(key) if table == owner else key.lower() not in ("accept", "content-type")
            if is_login and key not in _at(own, table) and (moved or "${" not in text):
                yield (*table, key)


def _at(table: dict[str, Any], keys: Keys) -> Any:
    return reduce(lambda inner, key: inner.get(key, {}), keys, table)


def _extended(base: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    # Consent is for one environment, and an address means that nothing is to be started.
    dropped = {"allow_writes", "name"}
    if any(key in own.get("kafka", {}) for key in _ADDRESS_KEYS):
        dropped.add("start")
    if own.get("dead_letters", {}).get("layout") in STOCK_LAYOUTS:  # which name their headers themselves
        base = base | {"dead_letters": base.get("dead_letters", {}) | {"fields": {}}}
    return _merged({key: value for key, value in base.items() if key not in dropped}, own)


def _merged(base: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    inner = {key: _merged(base[key], own[key]) for key in own if isinstance(base.get(key), dict)}
    return base | own | inner


def _check_references(document: dict[str, Any], starts: bool) -> Iterator[SettingMistake]:
    # A template's text is sent as it is written.
    for keys, text in templates.texts({key: item for key, item in document.items() if key != "messages"}):
        keys = tuple(key for key in keys if not key.startswith("-"))
        for name in sorted(templates.unset_variables(text)):
            yield SettingMistake(keys, f"the environment variable {name} is not set")
        allowed = {"python"} | (_STACK_PLACEHOLDERS if starts else set())
        if starts and keys[0] in ("start", "metrics", "actions", "faults") and keys[1] != "folder":
            allowed.add("port")
        if keys[0] == "actions":
            allowed |= _RECORD_PLACEHOLDERS.get(keys[1], set()) | (
                PAGING if keys[1] == "reconcile" else set()
            )
        if keys[:2] == ("topics", "dead_letters"):
            allowed.add("topic")
        if "start" in document and not document["start"].get("registry") and "{registry_url}" in text:
            yield SettingMistake(keys, "{registry_url} has a value only with `registry = true` in [start]")
        if keys[0] == "faults":
            allowed |= {"instance", "rate"}
        for name in sorted(templates.placeholders(text) - allowed):
            if not starts and name in _STACK_PLACEHOLDERS | {"port"}:
                yield SettingMistake(keys, f"{{{name}}} has a value only in a file with [start]")
                continue
            problem = unknown("placeholder", f"{{{name}}}", [f"{{{each}}}" for each in sorted(allowed)])
            yield SettingMistake(keys, f"{problem} (double the braces to keep them as text)")
        if "ids" in templates.placeholders(text) & allowed and (text != "{ids}" or keys[-1] != "command"):
            yield SettingMistake(keys, "{ids} must be a whole word of a command; elsewhere use {id}")


def _check_servers(target: Target) -> Iterator[SettingMistake]:
    settings, sql = target.settings, target.settings.sql
    addresses = [key for key in _ADDRESS_KEYS if key in settings.kafka]
    if target.starts and addresses:
        problem = "a file with [start] runs on the harness's own Kafka: leave one of the two out"
        yield SettingMistake(("kafka", addresses[0]), problem)
    if not target.starts and not addresses:
        problem = "missing: give the Kafka of a running sync, or a [start] table with its command"
        yield SettingMistake(("kafka", "bootstrap.servers"), problem)
    if (
        not target.starts
        and not sql.url
        and (sql.replica or sql.checkpoints or sql.waiting or sql.unfinished or sql.dead_letters)
    ):
        yield SettingMistake(("sql", "url"), "missing: the queries need a database")
    if sql.replica and (absent := [kind for kind in KINDS if kind not in sql.replica]):
        yield SettingMistake(
            ("sql", "replica", absent[0]), "missing: give a query for all five handbooks, or for none"
        )
    folder = settings.start.folder if settings.start else "."
    if not (templates.placeholders(folder) or templates.unset_variables(folder) or target.folder.is_dir()):
        hint = "it is relative to the target file" if folder.isprintable() else BACKSLASH_HINT
        yield SettingMistake(("start", "folder"), f"there is no such folder ({hint})")


def _check_encodings(target: Target, *, whole: bool) -> Iterator[SettingMistake]:
    formats = target.settings.format
    sides: dict[Side, Iterable[Kind]] = {"incoming": SOURCE_TOPIC, "outgoing": KINDS}
    for side, kinds in sides.items():
        if whole and target.is_framed(side) and not (target.wants_registry or "url" in formats.registry):
            problem = (
                "missing: this encoding needs a Schema Registry; `registry = true` in [start] starts one"
            )
            yield SettingMistake(("format", "registry", "url"), problem)
        own, files = getattr(formats, side).schemas, target.schema_files(side)
        is_plain = str(layout_of(formats, side).encoding).startswith("protobuf") and not target.is_framed(
            side
        )
        for kind in kinds:
            keys = ("format", *([side] if kind in own or side == "outgoing" else []), "schemas", kind)
            if kind in files and not files[kind].is_file():
                name = (formats.schemas | own)[kind]
                yield SettingMistake(keys, f"there is no file {name} beside the target file")
            # A contract may be used on dumps of Talent's topics alone.
            if kind not in files and is_plain and (whole or side == "incoming"):
                yield SettingMistake(
                    keys, "missing: Protobuf without a registry needs a .proto file for each handbook"
                )


def _check_times(target: Target) -> Iterator[SettingMistake]:
    settings = target.settings
    unread = set()
    for key, duration in [
        ("deadline", settings.deadline),
        ("commit_interval", settings.commit_interval),
        ("session_timeout", settings.session_timeout),
        ("signoff.duration", settings.signoff.duration),
        ("signoff.search", settings.signoff.search),
        *(("retry_budget", d) for d in settings.retry_budget or ()),
    ]:
        try:
            seconds(duration)
        except ValueError as error:
            unread.add(key)
            yield SettingMistake(tuple(key.split(".")), str(error))
    if "deadline" not in unread and not 0 < target.deadline <= 86400:
        yield SettingMistake(("deadline",), "must be more than 0s, and a day at most")
    for key in ("commit_interval", "session_timeout"):
        if key not in unread and not 0 <= seconds(getattr(settings, key)) <= 86400:
            yield SettingMistake((key,), "must be from 0s to a day")
    if "retry_budget" not in unread and target.retry_seconds[0] > target.retry_seconds[1]:
        yield SettingMistake(("retry_budget",), "give the shortest time first, then the longest")


def _check_metrics(settings: Settings) -> Iterator[SettingMistake]:
    if (metrics := settings.metrics) is None:
        return
    if metrics.prometheus not in (None, 2, 3):
        yield SettingMistake(
            ("metrics", "prometheus"), "must be 2 or 3, the major version of your Prometheus"
        )
    for name in metrics.labels:
        if not re.fullmatch(r"(?!__|\d)\w+", name, re.ASCII):
            yield SettingMistake(
                ("metrics", "labels", name), "a label's name has letters, digits and `_` alone"
            )


def _check_names(target: Target) -> Iterator[SettingMistake]:
    placed = target.at(Site("", ""))
    names = [name for topic, name in placed.topics.items() if topic != DEAD_LETTER_TOPIC]
    for name, count in Counter(names + placed.letter_topics).items():
        if count > 1:
            yield SettingMistake(("topics",), f"two topics are both named {placed.redact(name)}")
        if not re.fullmatch(r"[\w.-]{1,249}", name, re.ASCII):
            yield SettingMistake(("topics",), f"Kafka allows no topic named {placed.redact(name)!r}")
    for side in ("incoming", "outgoing"):
        if clash := Names(layout_of(target.settings.format, side)).clash():
            yield SettingMistake(("format", "fields"), f"two fields of one object are both named {clash}")


def _check_calls(settings: Settings, told: set[Keys]) -> Iterator[SettingMistake]:
    calls: list[tuple[Keys, Call]] = [(("actions", name), call) for name, call in settings.actions.items()]
    calls += [(("faults", name), call) for name, call in settings.faults.items()]
    for keys, call in calls:
        if call.gives_report and keys != ("actions", "resync-close"):
            yield SettingMistake((*keys, "gives_report"), "this key is for actions.resync-close alone")
        if bool(call.command) == bool(call.url):
            yield SettingMistake(keys, "give either `command` or `url`")
            continue
        used = {
            name
            for _, text in templates.texts(msgspec.to_builtins(call))
            for name in templates.placeholders(text)
        }
        for name, key, meaning in _PAGING_KEYS:
            if (name in used) != (getattr(call, key) is not None) and keys not in told:
                yield SettingMistake(keys, f"{{{name}}} and `{key}`, which is {meaning}, go together")
        if keys[1] in _RECORD_PLACEHOLDERS and not used & {"id", "ids"} and keys not in told:
            yield SettingMistake(keys, "must name the record with {id}, or it could touch other people's")
