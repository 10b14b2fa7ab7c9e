"""A CSV export of one of the replica's tables. Each row is read, or refused with its line."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

from scenarios.dumps.capture import Dump, ReplicaRow
from scenarios.dumps.text import Block, lines_of
from simulator.core.durations import date_ticks
from simulator.core.envelope import ticks_of
from simulator.core.errors import InputError
from simulator.core.handbooks import FIELDS, HANDBOOKS, KINDS, PLURAL, REQUIRED, Field, Handbooks, Kind
from simulator.core.history import Payload
from simulator.core.ticks import format_ticks

# Other names that a column may have, the surest first.
_ALIASES = {
    "Id": ("externalid", "talentid", "id"),
    "CountryId": ("countryexternalid", "countryid", "country"),
    "RegionId": ("regionexternalid", "regionid", "region"),
    "LastEventAt": ("lasteventat", "lasteventticks"),
    "IsArchived": ("isarchived", "archived", "isdeleted", "deleted"),
    "ArchivedAt": ("archivedat", "deletedat", "archivedon", "deletedon"),
    "Numeric": ("numeric", "numericcode"),
}
_COLUMNS = {name: _ALIASES.get(name, (name.lower(),)) for name in chain(_ALIASES, *FIELDS.values())}
_IDS = "Id", "CountryId", "RegionId"
_NULLS = {"", "null", "[null]", "<null>", "(null)", "{null}", "\\n"}
_FLAGS = dict.fromkeys(("t", "true", "1", "y", "yes", "истина"), True)
_FLAGS |= dict.fromkeys(("f", "false", "0", "n", "no", "ложь", ""), False)
_NO_ROW = re.compile(r"[-+\s]*|\(\d+ \w+\)")  # an empty one, and psql's rule and row count
_ROUNDED = re.compile(r"\d[.,]\d+E\+\d+")
_GROUPED = re.compile(r"[1-9]\d{0,2}([,.' \u00a0\u202f])\d{3}(\1\d{3})*")
_NEVER = re.compile(r"-infinity|0001-01-0[12].*|0?1[./]0?1[./]0001\b.*|0", re.IGNORECASE)
_TITLE_LINES, _ROWS_A_PIECE = 20, 2000
_DOTNET_EPOCH = 621_355_968_000_000_000


def _squeezed(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()


def _is_null(cell: str) -> bool:
    return cell.strip().lower() in _NULLS


def find_header(text: str) -> tuple[int, str] | None:
    """The number of lines above the header, and the delimiter."""
    for above, line in enumerate(text[:20_000].split("\n")[:_TITLE_LINES]):
        for delimiter in ",;\t|":
            names = set(map(_squeezed, line.split(delimiter)))
            known = {field for field, aliases in _COLUMNS.items() if names.intersection(aliases)}
            if len(known) > 1 and known & {"Id", "Name"} and "{" not in line:
                return above, delimiter
    return None


def read_table(
    blocks: Iterable[Block], dump: Dump, above: int, delimiter: str, handbooks: Handbooks
) -> Iterator[None]:
    lines = _lines(blocks, dump.file, above, delimiter)
    _, header = next(lines)
    head = list(islice(lines, _ROWS_A_PIECE))
    columns = {
        field: header.index(alias)
        for field, aliases in _COLUMNS.items()
        for alias in reversed(aliases)
        if alias in header
    }
    if missing := [name for name in ("Id", "Name") if name not in columns]:
        problem = f"this table has no column {missing[0].lower()}: add it, or rename the one that holds it"
        raise InputError(problem, dump.file, above + 1)
    kind = dump.holds = _kind(dump.file, columns, [cells for _, cells in head], above + 1)
    columns |= {
        name: header.index(_squeezed(name)) for name in handbooks.own[kind] if _squeezed(name) in header
    }
    given = {*columns, *["IsArchived"] * ("ArchivedAt" in columns)}
    dump.lacks = [name for name in handbooks.outgoing[kind] if name not in given]
    dump.remarks.append(f"read as the replica's {PLURAL[kind]}")
    dump.remarks += [f"has no column {', '.join(dump.lacks)}"] * bool(dump.lacks)
    own_key = header.index("id") if "id" in header else columns["Id"]
    # A tool may group the digits of a number.
    numbers = [
        at
        for at in {own_key, *(columns[name] for name in _IDS if name in columns)}
        if all(
            _is_null(it[at]) or it[at].strip().isdecimal() or _GROUPED.fullmatch(it[at].strip())
            for _, it in head
        )
    ]
    seen: dict[str, int] = {}
    for count, (line, cells) in enumerate(chain(head, lines), 1):
        for at in numbers:
            if grouped := _GROUPED.fullmatch(cells[at].strip()):
                cells[at] = grouped[0].replace(grouped[1], "")
        record = _record(kind, {field: cells[at] for field, at in columns.items()}, dump.file, line)
        own = {
            name: _own_value(field, cells[columns[name]], dump.file, line)
            for name, field in handbooks.own[kind].items()
            if name in columns
        }
        record = handbooks.plain(kind, record | own)
        if record["Id"] not in seen:
            dump.rows.append(ReplicaRow(kind, 0, record))
        if seen.setdefault(record["Id"], digest := hash(tuple(record.values()))) != digest:
            raise InputError("an earlier row has this id, and other values", dump.file, line, "Id")
        if kind in ("country", "region"):
            dump.talent_ids[cells[own_key].strip()] = record["Id"]
        if count % _ROWS_A_PIECE == 0:
            yield


def _lines(
    blocks: Iterable[Block], file: Path, above: int, delimiter: str
) -> Iterator[tuple[int, list[str]]]:
    """The header, squeezed, and then the rows."""
    reader = csv.reader(islice(lines_of(blocks), above, None), delimiter=delimiter, skipinitialspace=True)
    try:
        header = list(map(_squeezed, next(reader)))
        yield above + 1, header
        width = max(at for at, name in enumerate(header) if name) + 1
        for cells in reader:
            line, joined = above + reader.line_num, "".join(cells)
            if "\0" in joined:
                raise InputError("this row holds a NUL, which no table does: export it again", file, line)
            if _NO_ROW.fullmatch(joined) or (
                _squeezed(cells[0]) == header[0] and list(map(_squeezed, cells)) == header
            ):
                continue
            if len(cells) < width or any(cell.strip() for cell in cells[len(header) :]):
                raise InputError(f"this row has {len(cells)} cells, but the header has {width}", file, line)
            yield line, cells
    except csv.Error as error:
        raise InputError(f"this is not CSV: {error}", file, above + reader.line_num) from None


def _kind(file: Path, columns: dict[str, int], rows: list[list[str]], line: int) -> Kind:
    fields = columns.keys() - {"Id", "IsArchived", "ArchivedAt", "LastEventAt"}
    fit = [kind for kind in KINDS if {*REQUIRED[kind][1:]} <= fields <= {*FIELDS[kind]} and len(fields) > 1]
    named = [kind for kind in KINDS if kind in file.name.lower() or PLURAL[kind] in file.name.lower()]
    if len(named) == 1 and {*REQUIRED[named[0]][1:]} <= fields and (len(fit) != 1 or fit == named):
        return named[0]
    if fit == ["country", "language"] and rows:
        codes = "".join(cells[columns["Alpha2"]] for cells in rows if not _is_null(cells[columns["Alpha2"]]))
        fit = ["country"] if codes.isupper() else ["language"] if codes.islower() else fit
    if len(fit) == 1:
        return fit[0]
    if fit:
        either = " or ".join(PLURAL[kind] for kind in fit)
        raise InputError(f"this table could hold {either}: put the one it is in the file's name", file, line)
    wanted = "; ".join(f"{PLURAL[kind]}: {', '.join(FIELDS[kind])}" for kind in named or KINDS)
    raise InputError(f"this is not a dump, nor a table with a handbook's columns ({wanted})", file, line)


def _record(kind: Kind, cells: dict[str, str], file: Path, line: int) -> Payload:
    given = {field: None if _is_null(cell) else cell.strip() for field, cell in cells.items()}
    given["Name"] = cells["Name"].strip() or None  # a place may well be called Null
    record: Payload = {field: given.get(field) for field in ("Id", *FIELDS[kind])}
    for name in (*REQUIRED[kind], *["CountryId"] * (kind == "region")):
        if record[name] is None:
            raise InputError("is empty", file, line, name)
    for name in _IDS:
        if _ROUNDED.fullmatch(record.get(name) or ""):
            raise InputError(f"a spreadsheet has rounded {record[name]}: export again", file, line, name)
    for field in HANDBOOKS[kind]:
        if field.length and (code := record[field.name]):
            digits = field.shape == "digits"
            code = re.sub(r"[.,]0+$", "", code).zfill(field.length) if digits else code
            if not re.fullmatch(f"{'[0-9]' if digits else '[A-Za-z]'}{{{field.length}}}", code):
                raise InputError(f"{cells[field.name]!r} is not such a code", file, line, field.name)
            record[field.name] = code.lower() if field.shape == "lower" else code.upper()
    if (archived := _FLAGS.get((given.get("IsArchived") or "").lower())) is None:
        raise InputError(f"{cells['IsArchived']!r} is neither true nor false", file, line, "IsArchived")
    if "IsArchived" not in cells and (when := given.get("ArchivedAt")):
        archived = not _NEVER.fullmatch(when)
    try:
        at = format_ticks(_ticks(given.get("LastEventAt") or "0"))
    except (ValueError, OverflowError) as error:
        raise InputError(str(error), file, line, "LastEventAt") from None
    return record | {"IsArchived": archived, "LastEventAt": at}


def _own_value(field: Field, cell: str, file: Path, line: int) -> object:
    """A team's own field, as a tool of any locale spells it."""
    if _is_null(cell := cell.strip()):
        return None
    if field.shape == "text":
        return cell
    if field.shape == "boolean":
        if cell.lower() not in _FLAGS:
            raise InputError(f"{cell!r} is neither true nor false", file, line, field.name)
        return _FLAGS[cell.lower()]
    grouped = _GROUPED.fullmatch(cell.removeprefix("-"))
    if grouped and field.shape == "integer" and not cell.endswith(".000"):
        return cell.replace(grouped[1], "")
    # The comma of 1,204 may part thousands or decimals.
    number = field.plain(cell if grouped else cell.replace(",", "."))
    if isinstance(number, str):
        problem = f"{cell!r} is not a plain number: export it with a decimal point, and no groups of digits"
        raise InputError(problem, file, line, field.name)
    return number


def _ticks(text: str) -> int:
    """0 for never. The reference keeps ticks since 1970, and .NET since the year 1."""
    if _NEVER.fullmatch(text):
        return 0
    if text.isdecimal() and len(text) in (17, 18):
        return int(text) - _DOTNET_EPOCH * (int(text) >= _DOTNET_EPOCH)
    if _GROUPED.fullmatch(text) and len(digits := re.sub(r"\D", "", text)) in (17, 18):
        return _ticks(digits)
    if (ticks := ticks_of(text) or ticks_of(re.sub(r" (?=[-+]\d)", "", text))) is not None:
        return ticks
    if not re.search(r"\d{4}", text) or re.fullmatch(r"\d+[.,]\d+(E\+\d+)?", text):
        raise ValueError(f"{text!r} is not a date and time; if a spreadsheet has changed it, export again")
    return date_ticks(text)


class ForeignKeys:
    """One may hold the other table's own key. The whole column does, or none of it."""

    def __init__(self, dumps: Sequence[Dump]) -> None:
        self._columns: list[tuple[Dump, str, dict[str, str]]] = []
        for kind, field in (("country", "CountryId"), ("region", "RegionId")):
            ids = {own: id for dump in dumps if dump.holds == kind for own, id in dump.talent_ids.items()}
            known = set(ids.values())
            for dump in (dump for dump in dumps if dump.holds):
                keys = [row.record.get(field) for row in dump.rows]
                if sum(key in ids for key in keys) > sum(key in known for key in keys):
                    self._columns.append((dump, field, ids))

    def point_at_talent_ids(self, dump: Dump) -> None:
        for _, field, ids in (column for column in self._columns if column[0] is dump):
            for row in dump.rows:
                row.record[field] = ids.get(row.record[field], row.record[field])
