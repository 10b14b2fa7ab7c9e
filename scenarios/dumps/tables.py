"""A CSV export of one of the replica's tables, as the state that a replay starts from."""

import csv
import re
from collections.abc import Sequence
from datetime import UTC, datetime
from io import StringIO
from itertools import islice
from pathlib import Path

from scenarios.dumps.capture import Dump, ReplicaRow
from simulator.core.durations import date_ticks
from simulator.core.envelope import ticks_of
from simulator.core.errors import InputError
from simulator.core.handbooks import FIELDS, HANDBOOKS, ISO_FIELDS, KINDS, PLURAL, REQUIRED, Kind
from simulator.core.history import Payload
from simulator.core.ticks import TICKS_PER_MILLISECOND, format_ticks

# Other names that a column may have, the surest first.
_ALIASES = {
    "Id": ("externalid", "talentid", "id"),
    "CountryId": ("countryexternalid", "countryid", "country"),
    "RegionId": ("regionexternalid", "regionid", "region"),
    "LastEventAt": ("lasteventat", "lasteventticks"),
    "IsArchived": ("isarchived", "archived"),
    "Numeric": ("numeric", "numericcode"),
}
_NULLS = ("", "NULL", "null", "[NULL]", "[null]", "<null>", "\\N")
_FLAGS = dict.fromkeys(("t", "true", "1", "y", "yes", "истина"), True)
_FLAGS |= dict.fromkeys(("f", "false", "0", "n", "no", "ложь", ""), False)
_TITLE_LINES = 20
_DOTNET_EPOCH = 621_355_968_000_000_000
_DAY_MS = 86_400_000


def _squeezed(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()


def find_header(text: str) -> tuple[int, str] | None:
    """The number of lines above the header, and the delimiter."""
    for above, line in enumerate(text[:20_000].split("\n")[:_TITLE_LINES]):
        for delimiter in ",;\t|":
            names = set(map(_squeezed, line.split(delimiter)))
            if "name" in names and names & set(_ALIASES["Id"]) and "{" not in line:
                return above, delimiter
    return None


def read_table(text: str, dump: Dump, above: int, delimiter: str) -> None:
    header, lines = _lines(text, dump.file, above, delimiter)
    columns = {
        field: header.index(alias)
        for field in (
            "Id",
            "IsArchived",
            "LastEventAt",
            *(name for names in FIELDS.values() for name in names),
        )
        for alias in reversed(_ALIASES.get(field, (field.lower(),)))
        if alias in header
    }
    kind = _kind(dump.file, columns, [cells for _, cells in lines], above + 1)
    seen: dict[str, Payload] = {}
    for line, cells in lines:
        record = _record(kind, {field: cells[at] for field, at in columns.items()}, dump.file, line)
        if seen.setdefault(record["Id"], record) != record:
            raise InputError("an earlier row has this id, and other values", dump.file, line, "Id")
        if "id" in header:
            dump.talent_ids[cells[header.index("id")].strip()] = record["Id"]
    dump.table = [ReplicaRow(kind, 0, record) for record in seen.values()]
    dump.remarks.append(f"read as the replica's {PLURAL[kind]} before the first message")
    assumed = {"IsArchived": "every record counts as active", "LastEventAt": "every message counts as newer"}
    assumed |= dict.fromkeys(FIELDS[kind], "it counts as null")
    dump.remarks += [
        f"has no column {field}, so {so}" for field, so in assumed.items() if field not in columns
    ]


def _lines(
    text: str, file: Path, above: int, delimiter: str
) -> tuple[list[str], list[tuple[int, list[str]]]]:
    reader = csv.reader(islice(StringIO(text), above, None), delimiter=delimiter, skipinitialspace=True)
    try:
        header = list(map(_squeezed, next(reader)))
        rows = [(above + reader.line_num, cells) for cells in reader]
    except csv.Error as error:
        raise InputError(f"this is not CSV: {error}", file, above + reader.line_num) from None
    width = max(at for at, name in enumerate(header) if name) + 1
    lines = []
    for line, cells in rows:
        # Empty rows, a repeated header, and psql's rule and row count.
        if re.fullmatch(r"[-+\s]*|\(\d+ \w+\)", "".join(cells)) or list(map(_squeezed, cells)) == header:
            continue
        if len(cells) < width or any(cell.strip() for cell in cells[len(header) :]):
            raise InputError(f"this row has {len(cells)} cells, but the header has {width}", file, line)
        lines.append((line, cells))
    return header, lines


def _kind(file: Path, columns: dict[str, int], rows: list[list[str]], line: int) -> Kind:
    fields = columns.keys() - {"Id", "IsArchived", "LastEventAt"}
    fit = [kind for kind in KINDS if {*REQUIRED[kind][1:]} <= fields <= {*FIELDS[kind]} and len(fields) > 1]
    named = [kind for kind in KINDS if kind in file.name.lower() or PLURAL[kind] in file.name.lower()]
    if len(named) == 1 and {*REQUIRED[named[0]][1:]} <= fields and (len(fit) != 1 or fit == named):
        return named[0]
    if fit == ["country", "language"] and rows:
        codes = "".join(cells[columns["Alpha2"]] for cells in rows if cells[columns["Alpha2"]] not in _NULLS)
        fit = ["country"] if codes.isupper() else ["language"] if codes.islower() else fit
    if len(fit) == 1:
        return fit[0]
    if fit:
        either = " or ".join(PLURAL[kind] for kind in fit)
        raise InputError(f"this table could hold {either}: put the one it is in the file's name", file, line)
    wanted = "; ".join(f"{PLURAL[kind]}: {', '.join(FIELDS[kind])}" for kind in named or KINDS)
    raise InputError(f"this is not a dump, nor a table with a handbook's columns ({wanted})", file, line)


def _record(kind: Kind, cells: dict[str, str], file: Path, line: int) -> Payload:
    given = {field: None if cell.strip() in _NULLS else cell.strip() for field, cell in cells.items()}
    given["Name"] = cells["Name"].strip() or None  # a place may well be called Null
    record: Payload = {field: given.get(field) for field in ("Id", *FIELDS[kind])}
    for name in (*REQUIRED[kind], *["CountryId"] * (kind == "region")):
        if record[name] is None:
            raise InputError("is empty", file, line, name)
    for name in ("Id", "CountryId", "RegionId"):
        if re.fullmatch(r"\d[.,]\d+E\+\d+", record.get(name) or ""):
            raise InputError(f"a spreadsheet has rounded {record[name]}: export again", file, line, name)
    for field in HANDBOOKS[kind]:
        if field.name in ISO_FIELDS[kind] and (code := record[field.name]):
            digits = field.shape == "digits"
            code = re.sub(r"[.,]0+$", "", code).zfill(field.length) if digits else code
            if not re.fullmatch(f"{'[0-9]' if digits else '[A-Za-z]'}{{{field.length}}}", code):
                raise InputError(f"{cells[field.name]!r} is not such a code", file, line, field.name)
            record[field.name] = code.lower() if field.shape == "lower" else code.upper()
    if (archived := _FLAGS.get((given.get("IsArchived") or "").lower())) is None:
        raise InputError(f"{cells['IsArchived']!r} is neither true nor false", file, line, "IsArchived")
    try:
        at = format_ticks(_ticks(cells["LastEventAt"].strip()) if "LastEventAt" in cells else 0)
    except (ValueError, OverflowError) as error:
        raise InputError(str(error), file, line, "LastEventAt") from None
    return record | {"IsArchived": archived, "LastEventAt": at}


def _ticks(text: str) -> int:
    """The reference keeps ticks since 1970, and .NET since the year 1."""
    if re.fullmatch(r"\d{17,18}", text):
        return int(text) - _DOTNET_EPOCH * (int(text) >= _DOTNET_EPOCH)
    if (ticks := ticks_of(re.sub(r" (?=[-+]\d)", "", text))) is not None:
        return ticks
    if not re.search(r"\d{4}", text) or re.fullmatch(r"\d+[.,]\d+(E\+\d+)?", text):
        raise ValueError(f"{text!r} is not a date and time; if a spreadsheet has changed it, export again")
    return date_ticks(text)


def _point_at_talent_ids(rows: list[ReplicaRow], field: str, tables: list[Dump]) -> None:
    """A foreign key may hold the other table's own key. The whole column does, or none of it."""
    ids = {own: talent for table in tables for own, talent in table.talent_ids.items()}
    known = set(ids.values())
    for kind in ("city", "region"):
        records = [row.record for row in rows if row.state == kind and row.record.get(field)]
        if sum(record[field] in ids for record in records) > sum(
            record[field] in known for record in records
        ):
            for record in records:
                record[field] = ids.get(record[field], record[field])


def table_rows(
    dumps: Sequence[Dump], captured: list[ReplicaRow], last_message: int | None
) -> list[ReplicaRow]:
    """An export does not say when it was made: at the earliest, when its newest record changed."""
    rows = [row for dump in dumps for row in dump.table]
    for kind, field in (("country", "CountryId"), ("region", "RegionId")):
        _point_at_talent_ids(
            rows, field, [dump for dump in dumps if dump.table and dump.table[0].state == kind]
        )
    limit = (last_message or datetime.now(UTC).timestamp() * 1000) + _DAY_MS  # a frozen record tells nothing
    times = ((ticks_of(row.record["LastEventAt"]) or 0) // TICKS_PER_MILLISECOND for row in rows)
    ts = captured[0].ts if captured else max((time for time in times if time <= limit), default=0)
    merged = {
        (row.state, row.record["Id"]): ReplicaRow(row.state, ts, row.record) for row in (*rows, *captured)
    }
    return list(merged.values())
