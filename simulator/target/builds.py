"""Two builds of one sync, each with its own target file: the one to upgrade from, and the one under test."""

from dataclasses import replace

from msgspec import structs

from simulator.core.errors import InputError
from simulator.target.settings import Sql
from simulator.target.target import Site, Target, seconds

_VIEWS = ("replica", "checkpoints", "waiting", "unfinished")
_LIMITS = ("deadline", "commit_interval", "session_timeout")


def _outside(build: Target) -> dict[str, object]:
    """What Talent and downstream see of it, by the setting that says so."""
    placed, settings = build.at(Site("", "", prefix="prefix.")), build.settings
    return {
        "start": (build.isolated, build.wants_sasl, build.wants_registry),
        "topics": (placed.topics, placed.letter_topics, placed.group),
        "format": settings.format,
        "messages": settings.messages,
        "dead_letters": settings.dead_letters,
    }


def with_old_build(new: Target, old: Target) -> Target:
    """Raises InputError unless one history can be kept of both."""
    for build in (old, new):
        if not build.starts:
            raise InputError("missing: synclab must start both builds itself", build.file, field="start")
    for key, ours in _outside(new).items():
        if _outside(old)[key] != ours:
            what = "{prefix}, `sasl` and `registry`" if key == "start" else "topics, group and messages"
            problem = f"differs from {new.file}, and the two builds of an upgrade must have the same {what}"
            raise InputError(problem, old.file, field=key)
    return replace(new, old=old)


def as_one_sync(old: Target, new: Target) -> tuple[Target, Target]:
    """Each keeps its commands and queries. Both are held only to what both promise, and show what both show."""
    both = old.settings, new.settings
    budgets = (*old.retry_seconds, *new.retry_seconds)
    shared = {
        **{key: max(seconds(getattr(each, key)) for each in both) for key in _LIMITS},
        "retry_budget": (min(budgets), max(budgets)) if all(each.retry_budget for each in both) else None,
        "strict": old.strict and new.strict,
        "time_precision": "1ms" if any(each.time_precision == "1ms" for each in both) else "1us",
        **({} if all(each.metrics for each in both) else {"metrics": None}),
    }
    unseen = {key: getattr(Sql(), key) for key in _VIEWS if not all(getattr(each.sql, key) for each in both)}

    def narrowed(build: Target, name: str) -> Target:
        sql = structs.replace(build.settings.sql, **unseen)
        return replace(build, settings=structs.replace(build.settings, name=name, sql=sql, **shared))

    return narrowed(old, f"{old.name} (the old build)"), narrowed(new, new.name)
