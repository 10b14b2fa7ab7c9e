"""Tries each connection and mapping of a target file.

A running sync is only read. One that the harness starts is also sent a few records, and its actions are run.
"""

from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial

from msgspec import structs

from acceptance.setup.doctor.checks import Checks, Untried
from acceptance.setup.doctor.messages import Samples
from acceptance.setup.doctor.samples import ARCHIVE, RESTORE, provoke, sample_messages, send_records
from acceptance.setup.doctor.views import (
    check_calls,
    check_for_signoff,
    check_metrics,
    check_sql,
    check_waiting,
)
from simulator.core.actions import Action
from simulator.core.errors import SetupError, UserError
from simulator.core.handbooks import OUT_TOPIC
from simulator.live import LiveRig, open_live_worlds
from simulator.live.compaction import uncompacted
from simulator.live.topics import Topics
from simulator.target import Codec, ProbeError, Probes, Target
from simulator.target.names import layout_of
from simulator.target.settings import Sql

_ACTIONS = (ARCHIVE, RESTORE, Action("resync-open"), Action("resync-close"), Action("reconcile"))


def diagnose(target: Target, stack: str | None = None) -> Checks:
    checks = Checks(target)
    if target.starts:
        _started(checks, stack)
    elif stack:
        raise UserError(f"{target.file} names a running sync, which needs no --stack")
    else:
        _running(checks)
    check_for_signoff(checks)
    return checks


def _running(checks: Checks) -> None:
    target = checks.target
    checks.attempt("allow_writes", lambda: _consent(target))
    with ExitStack() as opened:
        topics: list[Topics] = []

        def connect() -> str:
            topics.append(opened.enter_context(closing(Topics(target))))
            topics[0].find(topics[0].incoming + topics[0].outgoing)
            return f"connected to {topics[0].settings.get('bootstrap.servers')}"

        if checks.attempt("kafka", connect):
            checks.attempt("topics.group", partial(_group, topics[0], target.group))
            _check_messages(checks, topics[0])
            checks.attempt("compaction", partial(_compaction, topics[0], target))
    with Probes(target) as probes:
        check_sql(checks, probes)
        check_waiting(checks, probes)
        check_metrics(checks, probes, None)
        check_calls(checks, None)


def _started(checks: Checks, stack: str | None) -> None:
    # Started without them, so that a wrong query or URL is reported with the rest and not in their place.
    given = checks.target.settings
    letters_alone = Sql(url=given.sql.url, dead_letters=given.sql.dead_letters)
    bare = replace(checks.target, settings=structs.replace(given, sql=letters_alone, metrics=None))
    with open_live_worlds(stack, bare) as worlds, ExitStack() as opened:
        try:
            rig = opened.enter_context(worlds.rig(seed=0))
        except UserError as error:
            checks.add("start", "wrong", str(error))
            return
        checks.target = replace(checks.target, site=rig.target.site)
        checks.add("start", "ok", f"started on {worlds.stack}, and joined the group {rig.target.group}")
        answers = checks.attempt("format", partial(send_records, rig))
        _check_messages(checks, rig.sync.topics)
        checks.add(
            "compaction", "untried", "the harness made the topics; `synclab signoff` lets the sync make them"
        )
        port = next(iter(rig.ports), None)
        with Probes(checks.target) as probes:
            check_sql(checks, probes)
            for action in _ACTIONS if answers else ():
                if action.name in checks.target.actions:
                    checks.attempt(f"actions.{action.name}", partial(_act, rig, action))
            provoked = provoke(rig, can_archive=checks.is_ok("actions.archive")) if answers else None
            check_waiting(checks, probes, provoked)
            check_metrics(checks, probes, port, provoked)
            check_calls(checks, port)


def _consent(target: Target) -> str:
    if not target.settings.allow_writes:
        raise SetupError("a run writes test records to this sync; set it to true if that is allowed")
    return "runs may write test records (the doctor writes nothing)"


def _group(topics: Topics, group: str) -> str:
    members = topics.members(group)
    if not members:
        raise SetupError(f"{group} has no member: the sync is not running, or its group has another name")
    held = {topic for member in members for topic, _ in member}
    if unread := [topic for topic in topics.incoming if topic not in held]:
        raise SetupError(f"{group} holds no partition of {', '.join(unread)}")
    return f"{group} reads all four topics; members: {len(members)}"


def _compaction(topics: Topics, target: Target) -> str:
    names = [name for name in map(target.topic, OUT_TOPIC.values()) if name in topics.partitions]
    if not names:
        raise Untried("the broker has none of the outgoing topics")
    try:
        wrong = uncompacted(topics, names)
    except ProbeError as error:
        raise Untried(str(error)) from None
    if wrong:
        raise SetupError(
            f"{'; '.join(wrong)}: set cleanup.policy=compact, or records that do not change expire"
        )
    return f"compacted outgoing topics: {len(names)}"


def _check_messages(checks: Checks, topics: Topics) -> None:
    target = checks.target
    encodings = {layout_of(target.settings.format, side).encoding for side in ("incoming", "outgoing")}
    setting = "format.registry" if target.registry else "format.schemas"
    if encodings == {"json"} or checks.attempt(setting, partial(_schemas, target)):
        try:
            Samples(checks, topics, Codec(target)).check()
        except UserError as error:
            checks.add("topics", "wrong", str(error))
    _check_downstream(checks, topics)


def _check_downstream(checks: Checks, topics: Topics) -> None:
    setting, groups = "topics.downstream_groups", checks.target.downstream_groups
    try:
        idle = [group for group in groups if not topics.members(group)]
    except UserError as error:
        checks.add(setting, "wrong", str(error))
        return
    if groups and not idle:
        checks.add(setting, "ok", "each has a member")
    else:
        lack = f"{', '.join(idle)} has no member" if idle else "name your running downstream's group"
        checks.add(
            setting, "unset", f"{lack}; AC9 cannot pass without one, unless signoff.waive.AC9 says why"
        )


def _schemas(target: Target) -> str:
    list(Codec(target).spoken(sample_messages(target.contract.handbooks)))
    return "each incoming schema carries a sample record"


def _act(rig: LiveRig, action: Action) -> str:
    acted = rig.act(action)
    if acted.result != "done":
        raise SetupError(f"{acted.result}: {acted.detail}")
    return "ran"
