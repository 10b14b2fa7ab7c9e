"""Tries a target's SQL, metrics and calls."""

import shutil
import socket
from collections.abc import Callable, Sized
from contextlib import suppress
from difflib import get_close_matches
from functools import partial
from typing import get_args
from urllib.parse import urlsplit

from acceptance.setup.doctor.checks import Checks, Untried
from acceptance.setup.doctor.mapping import require
from acceptance.setup.doctor.samples import ANSWER_SECONDS, ExpectedEffects
from simulator.core.actions import ActionName
from simulator.core.errors import SetupError
from simulator.core.handbooks import Kind, Metric
from simulator.core.ticks import parse_ticks
from simulator.core.waiting import MissedDeadline, wait_for
from simulator.target import ProbeError, Probes, Target
from simulator.target.pages import PAGING
from simulator.target.settings import Call

_CONNECT_SECONDS = 3


def check_sql(checks: Checks, probes: Probes) -> None:
    sql = checks.target.settings.sql
    trials: dict[str, Callable[[], str]] = {
        f"sql.replica.{kind}": partial(_replica, checks, probes, kind) for kind in sql.replica
    }
    if not sql.replica:
        checks.add("sql.replica", "unset", "the replica is known only from outgoing events")
    for name, trial, without in (
        ("checkpoints", partial(_checkpoints, checks, probes), "checkpoints are not seen"),
        (
            "unfinished",
            lambda: f"gives {probes.unfinished()}",
            "each run ends with a closing event on every key",
        ),
    ):
        if getattr(sql, name):
            trials[f"sql.{name}"] = trial
        else:
            checks.add(f"sql.{name}", "unset", without)
    if (trials or sql.waiting) and checks.attempt(
        "sql.url", lambda: f"PostgreSQL {probes.database_version()}, read-only"
    ):
        for setting, trial in trials.items():
            checks.attempt(setting, trial)


def check_waiting(checks: Checks, probes: Probes, provoked: ExpectedEffects | None = None) -> None:
    def trial() -> str:
        if provoked and not _soon(checks, lambda: provoked.city in (probes.waiting() or ())):
            raise SetupError(
                f"it does not give the id {provoked.city} of a city that was sent without its country"
            )
        return _rows(probes.waiting())

    if not checks.target.settings.sql.waiting:
        checks.add("sql.waiting", "unset", "a waiting city is judged by what comes out")
    elif checks.is_ok("sql.url"):
        checks.attempt("sql.waiting", trial)


def _soon(checks: Checks, condition: Callable[[], bool]) -> bool:
    with suppress(MissedDeadline):
        return wait_for(condition, "the sync", min(ANSWER_SECONDS, checks.target.deadline))
    return False


def _rows(rows: Sized | None) -> str:
    if not rows:
        raise Untried("it runs, but gives no row to try its columns on")
    return f"rows: {len(rows)}"


def _checkpoints(checks: Checks, probes: Probes) -> str:
    found = probes.checkpoints() or {}
    require(checks.agreement.checkpoints(found), "see its columns")
    return _rows(found)


def _replica(checks: Checks, probes: Probes, kind: Kind) -> str:
    rows = probes.rows_of(kind)
    for row in rows:
        if not isinstance(row["IsArchived"], bool):
            raise SetupError(f"is_archived is {row['IsArchived']!r}, not true or false")
        try:
            parse_ticks(str(row["LastEventAt"]))
        except ValueError:
            # Rows from before the sync existed may rightly have no time.
            if row["LastEventAt"] is not None:
                raise SetupError(f"last_event_at is {row['LastEventAt']!r}, which is not a time") from None
    require(checks.agreement.rows(kind, rows), "see its columns")
    return _rows(rows)


def check_metrics(
    checks: Checks, probes: Probes, port: int | None, provoked: ExpectedEffects | None = None
) -> None:
    if checks.target.settings.metrics is None:
        checks.add("metrics.url", "unset", "counters are not seen")
        return
    exposed: dict[str, float] = {}

    def read() -> str:
        exposed.update(probes.exposed(port) or {})
        return f"metrics: {len(exposed)}"

    if not checks.attempt("metrics.url", read):
        return
    names = probes.metric_names()
    causes = provoked.counters if provoked else {}

    def count(metric: Metric) -> float:
        return exposed.get(names[metric].removesuffix("_total"), 0)

    with suppress(ProbeError):
        _soon(checks, lambda: bool(read()) and all(count(metric) for metric in causes if metric in names))
    others = exposed.keys() - {name.removesuffix("_total") for name in names.values()}
    for metric in get_args(Metric):
        setting, name = f"metrics.names.{metric}", names.get(metric)
        if name is None:
            checks.add(setting, "unset", "the file says that the sync has no such counter")
        elif count(metric):
            checks.add(setting, "ok", name)
        else:
            is_there = name.removesuffix("_total") in exposed
            near = [] if is_there else get_close_matches(name, others, n=1, cutoff=0.7)
            detail = f"{name} is {'at 0' if is_there else 'not on the page'}"
            detail += f" after {causes[metric]}" if metric in causes else ""
            if near:
                detail += f"; did you mean {near[0]}?"
            elif metric not in causes:
                detail += ", which is right only if it has never grown"
            # A first retry may be further off than the doctor waits.
            is_due = metric in causes and (metric != "retries" or bool(near))
            checks.add(setting, "wrong" if is_due else "untried", detail)


def check_calls(checks: Checks, port: int | None) -> None:
    """Those that were not run are only looked for."""
    target = checks.target
    calls = {f"actions.{name}": target.settings.actions.get(name) for name in get_args(ActionName)}
    calls["actions.reconcile"] = calls["actions.reconcile"] or target.closing_report
    calls |= {f"faults.{name}": call for name, call in target.settings.faults.items()}
    tried = {check.setting for check in checks.found}
    for setting, call in calls.items():
        if call is None:
            checks.add(setting, "unset", "a scenario that needs it is inconclusive")
        elif setting not in tried:
            try:
                checks.add(setting, "untried", f"{_look_for(target, call, port)}; not run, as it would write")
            except (SetupError, OSError, ValueError) as error:
                checks.add(setting, "wrong", str(error))


def check_for_signoff(checks: Checks) -> None:
    """These take a sign-off to try, so they are only looked for."""
    target, settings = checks.target, checks.target.settings
    given = settings.metrics.rules if settings.metrics else []
    files = [
        target.file.parent / target.fill(name) for name in ([given] if isinstance(given, str) else given)
    ]

    def rules() -> str:
        if absent := [str(file) for file in files if not file.is_file()]:
            raise SetupError(f"there is no file {', '.join(absent)}")
        raise Untried("found; `synclab signoff` evaluates them")

    def log() -> str:
        assert settings.logs
        raise Untried(
            f"{_look_for(target, Call(command=settings.logs.command), None)}; `synclab signoff` runs it"
        )

    if files:
        checks.attempt("metrics.rules", rules)
    else:
        checks.add("metrics.rules", "unset", "a sign-off cannot judge the alerts")
    if settings.logs:
        checks.attempt("logs.command", log)
    elif not target.starts:
        checks.add("logs.command", "unset", "a sign-off cannot judge the logs")


def _look_for(target: Target, call: Call, port: int | None) -> str:
    values = dict.fromkeys(("type", "id", "ids", "message_id", "instance", *PAGING), "0") | {
        "port": str(port)
    }
    if call.command:
        program = target.fill(call.command[0], **values)
        if not shutil.which(target.folder / program if "/" in program else program):
            raise SetupError(f"there is no program {program}")
        return "the program exists"
    address = urlsplit(target.fill(call.url or "", **values))
    if address.scheme not in ("http", "https") or not address.hostname:
        raise SetupError("the URL must begin with http:// or https://")
    server = address.hostname, address.port or (443 if address.scheme == "https" else 80)
    try:
        socket.create_connection(server, _CONNECT_SECONDS).close()
    except OSError as error:
        raise SetupError(f"cannot connect to {server[0]}:{server[1]}: {error}") from None
    return "the server takes connections"
