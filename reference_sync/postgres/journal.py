"""Reading the journal: every message as it was received, and what became of it."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, fields
from datetime import datetime

from sqlalchemy import ColumnElement, Engine, column, func, select, table, update

from reference_sync.contract import Kind
from reference_sync.model import REJECTED, Raw
from reference_sync.pace import MOST_BYTES
from reference_sync.postgres.database import begin
from reference_sync.postgres.rows import RAW_COLUMNS, row_raw

_PAGE = 2000


@dataclass(frozen=True)
class Selection:
    """Which messages a command is about. Times are the broker's, in milliseconds."""

    kind: Kind | None = None
    ids: Collection[str] = ()
    message_id: str | None = None
    since: int | None = None
    until: int | None = None


@dataclass(frozen=True)
class Journalled:
    id: int
    received_at: datetime
    external_id: str | None
    message_id: str | None
    outcome: str
    error_code: str | None
    error_text: str | None
    replayed_at: datetime | None
    raw: Raw

    @property
    def size(self) -> int:
        return self.raw.size


_DETAILS = [field.name for field in fields(Journalled)][:-1]
_READ = [*_DETAILS, "entity_type", *(name.strip('"') for name in RAW_COLUMNS)]
_journal = table("journal", *map(column, (*_READ, "error_kind")))


class Journal:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def messages(self, selection: Selection, *conditions: ColumnElement[bool]) -> Iterator[Journalled]:
        """In commit order, up to the present end: what a replay adds meanwhile is not read again."""
        columns = _journal.c
        chosen = [columns.topic.is_not(None), *conditions]
        if selection.kind:
            chosen.append(columns.entity_type == selection.kind)
        if selection.ids:
            chosen.append(columns.external_id.in_(selection.ids))
        if selection.message_id:
            chosen.append(columns.message_id == selection.message_id)
        if selection.since is not None:
            chosen.append(columns.broker_time >= selection.since)
        if selection.until is not None:
            chosen.append(columns.broker_time <= selection.until)
        with begin(self._engine) as connection:
            end = connection.scalar(select(func.coalesce(func.max(columns.id), 0)))
        size = sum(func.coalesce(func.length(columns[part]), 0) for part in ("key", "value", "headers"))
        before = func.sum(size).over(order_by=columns.id, rows=(None, 0)) - size
        query = select(*(columns[name] for name in _READ), before.label("before"))
        query = query.where(columns.id <= end, *chosen).order_by(columns.id).limit(_PAGE)
        after = 0
        while True:
            page = query.where(columns.id > after).subquery()
            with begin(self._engine) as connection:
                rows = connection.execute(
                    select(page).where(page.c.before < MOST_BYTES).order_by(page.c.id)
                ).all()
            if not rows:
                return
            for row in rows:
                details = row[: len(_DETAILS)]
                yield Journalled(*details, raw=row_raw(row.entity_type, row[len(_DETAILS) + 1 : -1]))  # type: ignore[misc]
            after = rows[-1].id

    def dead_letters(
        self,
        selection: Selection,
        *,
        numbers: Collection[int] = (),
        code: str | None = None,
        error_kind: str | None = None,
        replayed_too: bool = False,
    ) -> Iterator[Journalled]:
        columns = _journal.c
        conditions: list[ColumnElement[bool]] = [columns.outcome.in_(REJECTED)]
        if numbers:
            conditions.append(columns.id.in_(numbers))
        if code:
            conditions.append(columns.error_code == code)
        if error_kind:
            conditions.append(columns.error_kind == error_kind)
        if not replayed_too:
            conditions.append(columns.replayed_at.is_(None))
        return self.messages(selection, *conditions)

    def close_letters(self, numbers: Collection[int]) -> None:
        with begin(self._engine) as connection:
            connection.execute(
                update(_journal).where(_journal.c.id.in_(numbers)).values(replayed_at=func.now())
            )
