"""All that can be seen of a target, or done to it, apart from Kafka.

A read gives None where the target file has no setting for it, and raises ProbeError if it breaks.
"""

from collections.abc import Collection, Iterator, Sequence
from typing import Any, Self, cast, get_args

from simulator.core.actions import Action, ActionName, Fault
from simulator.core.envelope import read_json
from simulator.core.handbooks import CODED, KINDS, Kind, Metric, Status
from simulator.core.history import Acted, Checkpoint, Payload
from simulator.core.words import fold
from simulator.faults.kinds import USUAL_RATE
from simulator.target.calls import Answer, fetch, make_call
from simulator.target.codes import HeldCodes, codes_of
from simulator.target.contract.dead_letters import POSITION, REASON_HEADERS
from simulator.target.database import Database
from simulator.target.documents import dig
from simulator.target.errors import PageError, ProbeError
from simulator.target.names import kind_named
from simulator.target.namespace import Namespace
from simulator.target.scrapes import Scrape, joined, read_page
from simulator.target.settings import Call
from simulator.target.target import Target

_EVERYTHING = Namespace()
_STATUSES = {fold(status): status for status in get_args(Status)}
_LETTER_COLUMNS = ("Id", "MessageId", "Value", *REASON_HEADERS)
_METRICS_SECONDS = 5
_IDS_A_CALL = 500


class Probes:
    def __init__(self, target: Target) -> None:
        self._target = target
        self._sql = target.settings.sql
        self._database = Database(target)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._database.close()

    def database_version(self) -> int:
        return self._database.count("sql.url", "SELECT current_setting('server_version_num')::int / 10000")

    def rows(
        self, namespace: Namespace = _EVERYTHING, kinds: Collection[Kind] = KINDS
    ) -> dict[tuple[Kind, str], Payload] | None:
        if not self._sql.replica:
            return None
        shown = (kind for kind in self._sql.replica if kind in kinds)
        return {(kind, row["Id"]): row for kind in shown for row in self.rows_of(kind, namespace)}

    def rows_of(self, kind: Kind, namespace: Namespace = _EVERYTHING) -> list[Payload]:
        return list(self.each_row(kind, namespace))

    def each_row(self, kind: Kind, namespace: Namespace = _EVERYTHING) -> Iterator[Payload]:
        setting, query = f"sql.replica.{kind}", self._sql.replica[kind]
        unjudged = self._target.contract.unjudged(kind)
        handbooks = self._target.contract.handbooks
        blank = dict.fromkeys(handbooks.outgoing[kind])
        fields = [field for field in blank if field not in unjudged]
        rows = self._database.records(setting, query, fields, namespace.real_ids())
        return (namespace.own_record(kind, handbooks.plain(kind, blank | row)) for row in rows)

    def held_codes(self) -> HeldCodes | None:
        if not self._sql.replica:
            return None
        rows = ((kind, row) for kind in CODED for row in self.rows_of(kind))
        return codes_of(rows, self._target.contract.handbooks)

    def checkpoints(self, namespace: Namespace = _EVERYTHING) -> dict[tuple[Kind, str], Checkpoint] | None:
        if self._sql.checkpoints is None:
            return None
        fields = ("Type", "Id", "Status", "LastEventId", "LastEventAt")
        found = {}
        for row in self._database.records(
            "sql.checkpoints", self._sql.checkpoints, fields, namespace.real_ids()
        ):
            kind = kind_named(row["Type"], self._target.settings.format.types)
            if kind is None:
                continue  # one table may serve other syncs too
            if (status := _STATUSES.get(fold(str(row["Status"])))) is None:
                raise ProbeError(
                    f"sql.checkpoints gives the status {row['Status']!r}: "
                    f"turn it into one of {', '.join(_STATUSES.values())} with CASE, or leave such rows out"
                )
            event_id = row["LastEventId"] and (namespace.own_id(row["LastEventId"]) or row["LastEventId"])
            found[kind, namespace.own_id(row["Id"]) or row["Id"]] = Checkpoint(
                status, event_id, row["LastEventAt"]
            )
        return found

    def waiting(self, namespace: Namespace = _EVERYTHING) -> list[str] | None:
        if self._sql.waiting is None:
            return None
        rows = self._database.records("sql.waiting", self._sql.waiting, ("Id",), namespace.real_ids())
        return sorted({namespace.own_id(row["Id"]) or str(row["Id"]) for row in rows})

    def letter_parts(self) -> list[str]:
        """Those that the query for dead letters gives."""
        columns = self._database.columns("sql.dead_letters", self._sql.dead_letters or "")
        parts = [part for part in _LETTER_COLUMNS if fold(part) in columns or part == "ErrorCode"]
        if not ({"Id", "MessageId", "Value"}.intersection(parts) or set(POSITION) <= set(parts)):
            raise ProbeError("sql.dead_letters must tell the message: give a column id, message_id or value")
        return parts

    def dead_letters(self) -> list[dict[str, Any]] | None:
        if self._sql.dead_letters is None:
            return None
        return list(self._database.records("sql.dead_letters", self._sql.dead_letters, self.letter_parts()))

    def unfinished(self) -> int | None:
        if self._sql.unfinished is None:
            return None
        return self._database.count("sql.unfinished", self._sql.unfinished)

    def metric_names(self) -> dict[Metric, str]:
        given = self._target.settings.metrics.names if self._target.settings.metrics else {}
        names = {metric: given.get(metric, f"handbook_sync_{metric}_total") for metric in get_args(Metric)}
        return {metric: name for metric, name in names.items() if name}

    def _pages(self, port: int | None) -> Iterator[Scrape]:
        if (settings := self._target.settings.metrics) is not None:
            headers = self._target.fill_all(settings.headers, port=str(port))
            for url in [settings.url] if isinstance(settings.url, str) else settings.url:
                yield self._page(self._target.fill(url, port=str(port)), headers)

    def _page(self, url: str, headers: dict[str, str]) -> Scrape:
        try:
            status, page = fetch(url, headers, _METRICS_SECONDS)
            if status != 200:
                raise ProbeError(f"{url} answers with HTTP {status}")
            return read_page(page.decode(errors="replace"))
        except ProbeError as error:
            problem = str(error)
        except (ValueError, IndexError):
            problem = f"{url} is not in Prometheus's text format"
        raise PageError(self._target.redact(f"metrics.url: {problem}"))

    def scrape(self, port: int | None = None) -> Scrape | None:
        pages = list(self._pages(port))
        return joined(pages) if pages else None

    def exposed(self, port: int | None = None) -> dict[str, float] | None:
        scrape = self.scrape(port)
        return scrape and scrape.totals()

    def log(self) -> str | None:
        if (logs := self._target.settings.logs) is None:
            return None
        answer = make_call(self._target, Call(command=logs.command), {})
        if answer.result != "done":
            raise ProbeError(f"logs.command failed: {answer.detail}")
        return answer.output.decode(errors="replace")

    def metrics(self, port: int | None = None) -> list[dict[Metric, float]]:
        """Each page's totals. Many clients show no counter until it first grows, so an absent one is 0."""
        names = self.metric_names().items()
        return [
            {metric: totals.get(name.removesuffix("_total"), 0) for metric, name in names}
            for totals in map(Scrape.totals, self._pages(port))
        ]

    def act(
        self, action: Action, namespace: Namespace = _EVERYTHING, *, at: float = 0, port: int | None = None
    ) -> Acted:
        closing = self._target.closing_report if action.name == "resync-close" else None
        call = closing or self._target.settings.actions.get(action.name)
        if call is None:
            return Acted(action, at, "unavailable", f"actions.{action.name}")
        ids = [] if action.id is None else [namespace.id(action.id)]
        message_id = namespace.message_id(action.message_id) if action.message_id else ""
        answer = self._call(call, action.kind, ids, port, message_id=message_id)
        if not (closing or action.name == "reconcile") or answer.result != "done":
            return Acted(action, at, answer.result, answer.detail, may_be_broken=answer.may_be_broken)
        try:
            return Acted(action, at, "done", candidates=self._candidates(call, answer.output, namespace))
        except ProbeError as error:
            return Acted(action, at, "error", f"{error} (see actions.{action.name})")

    def act_on_all(
        self,
        name: ActionName,
        kind: Kind,
        ids: Sequence[str],
        namespace: Namespace = _EVERYTHING,
        *,
        port: int | None = None,
    ) -> bool:
        """Archive or restore many records in as few calls as the command allows; True if all were done."""
        call = self._target.settings.actions.get(name)
        if call is None:
            return False
        real = [namespace.id(own) for own in ids]
        size = _IDS_A_CALL if "{ids}" in (call.command or ()) else 1
        answers = [
            self._call(call, kind, real[start : start + size], port) for start in range(0, len(real), size)
        ]
        return all(answer.result == "done" for answer in answers)

    def fault(self, fault: Fault, *, port: int | None = None) -> str:
        """Run the file's command for a fault. Gives the reason if that could not be done."""
        call = self._target.settings.faults.get(fault.name)
        if call is None:
            return f"the target file has no faults.{fault.name}"
        answer = self._call(
            call, None, [], port, instance=str(fault.instance), rate=str(fault.rate or USUAL_RATE)
        )
        return "" if answer.result == "done" else f"faults.{fault.name} failed: {answer.detail}"

    def _call(self, call: Call, kind: Kind | None, ids: list[str], port: int | None, **values: str) -> Answer:
        self._target.require_consent()
        values |= {
            "port": str(port or 0),
            "id": "".join(ids[:1]),
            "type": self._target.type_name(kind) if kind else "",
        }
        return make_call(self._target, call, values, ids)

    def _candidates(self, call: Call, report: bytes, namespace: Namespace) -> tuple[tuple[Kind, str], ...]:
        entries = dig(read_json(report), call.candidates)
        if not isinstance(entries, list):
            raise ProbeError(f"the report is not JSON with a list at `{call.candidates}`: set `candidates`")
        found: list[tuple[Any, str | None]] = []
        for entry in entries:
            kind, real = dig(entry, call.type_field), dig(entry, call.id_field)
            if kind is None or real is None:
                raise ProbeError(
                    f"a candidate has no `{call.type_field}` or no `{call.id_field}`: set `type_field` and `id_field`"
                )
            found.append((kind_named(kind, self._target.settings.format.types), namespace.own_id(str(real))))
        return tuple((cast(Kind, kind), own) for kind, own in found if kind and own is not None)
