"""Tries a target's SQL, metrics and calls."""

import shutil
import socket
from collections.abc import Callable, Sized
from difflib import get_close_matches
from functools import partial
from typing import get_args
from urllib.parse import urlsplit

from acceptance.doctor.checks import Checks
from simulator.core.actions import ActionName
from simulator.core.errors import SetupError
from simulator.core.handbooks import Kind, Metric
from simulator.core.ticks import parse_ticks
from simulator.target import Probes, Target
from simulator.target.settings import Call

_CONNECT_SECONDS = 3


def check_sql(checks: Checks, probes: Probes) -> None:
    sql = checks.target.settings.sql
    trials: dict[str, Callable[[], str]] = {
        f"sql.replica.{kind}": partial(_replica, probes, kind) for kind in sql.replica
    }
    if not sql.replica:
        checks.add("sql.replica", "unset", "the replica is known only from outgoing events")
    for name, trial, without in (
        ("checkpoints", lambda: _rows(probes.checkpoints()), "checkpoints are not seen"),
        ("waiting", lambda: _rows(probes.waiting()), "a waiting city is judged by what comes out"),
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
    if trials and checks.attempt("sql.url", lambda: f"PostgreSQL {probes.database_version()}, read-only"):
        for setting, trial in trials.items():
            checks.attempt(setting, trial)


def _rows(rows: Sized | None) -> str:
    return f"rows: {len(rows or ())}"


def _replica(probes: Probes, kind: Kind) -> str:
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
    return _rows(rows)


def check_metrics(checks: Checks, probes: Probes, port: int | None) -> None:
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
    others = exposed.keys() - {name.removesuffix("_total") for name in names.values()}
    for metric in get_args(Metric):
        setting, name = f"metrics.names.{metric}", names.get(metric)
        if name is None:
            checks.add(setting, "unset", "the file says that the sync has no such counter")
        elif name.removesuffix("_total") in exposed:
            checks.add(setting, "ok", name)
        else:
            near = get_close_matches(name, others, n=1, cutoff=0.7)
            hint = f"; did you mean {near[0]}?" if near else ", which is right only if it has never grown"
            checks.add(setting, "untried", f"{name} is not on the page{hint}")


def check_calls(checks: Checks, port: int | None) -> None:
    """Those that were not run are only looked for."""
    target = checks.target
    calls = {f"actions.{name}": target.settings.actions.get(name) for name in get_args(ActionName)}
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


def _look_for(target: Target, call: Call, port: int | None) -> str:
    values = dict.fromkeys(("type", "id", "ids", "message_id", "instance"), "0") | {"port": str(port)}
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
