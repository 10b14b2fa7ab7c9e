"""What Kafka's console consumer prints: labelled parts, headers, key and value, with tabs and no escapes.

Every part but the value is optional. Headers and key have no label, so the whole file tells which are there.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Literal, NamedTuple

import msgspec

from scenarios.dumps.capture import Dump, DumpFormat
from scenarios.dumps.json_dumps import skip_line
from scenarios.dumps.text import Block, lines_of, to_bytes, with_last
from simulator.core.errors import InputError
from simulator.core.messages import Headers, Message

_LABELS = re.compile(
    r"(?:(?:(?:CreateTime|LogAppendTime):(-?\d{1,14})|NO_TIMESTAMP)\t)?"
    r"(?:Partition:(\d{1,9})\t)?(?:Offset:(\d{1,18})\t)?(?:Delivery:\w+\t)?(?:Epoch:\w+\t)?(.*)",
    re.DOTALL,
)
_LABEL = re.compile(r"(CreateTime|LogAppendTime|Partition|Offset):", re.IGNORECASE)
_LOG = re.compile(
    r"\[?\d{4}-\d\d-\d\d[ T]\d\d:|%[ \d]|[#$] |SLF4J|log4j|(WARN(ING)?|INFO|ERROR|Warning)\b|\tat "
    r"|(\^C)?Processed a total of |(org\.apache|java)\.[\w.]+(Exception|Error)|Picked up |Option --"
    r"|Caused by: |The consumer rebalance protocol"
)
_VALUE_GOES_ON = re.compile(r'[ \t"\]}]')
_NEXT_HEADER = re.compile(r",(?=[\w.-]{1,200}:)")
# A JSON object, perhaps behind a BOM or a Schema Registry frame.
_OBJECT = re.compile(r"(?:\ufeff|\x00{4}\x01)?\{")
_AFTER_TAB = re.compile(r"\t" + _OBJECT.pattern)
_ANY_LABEL = r"(?:CreateTime|LogAppendTime|Partition|Offset):-?\d+|NO_TIMESTAMP|NO_HEADERS"
_KEY_BEFORE_VALUE = re.compile(r'[^{]*?(?P<key>\w(?:[\w.-]*\w)?)(?P<sign>[^\w{"]{1,5})(?P<value>\{".*)')
_LINES_A_PIECE = 5000

Column = Literal["headers", "key"]


class _ConsoleLine(NamedTuple):
    number: int
    labels: tuple[str | None, ...] | None  # timestamp, partition and offset; None if it has no label at all
    rest: str
    ended: bool  # by a line feed


def read_console_dump(blocks: Iterable[Block], dump: Dump, format: DumpFormat | None) -> Iterator[None]:
    dump.decoded = "as text"
    lines = _join_headers(_join_values(_with_tabs(lines_of(blocks), dump)))
    head = list(islice(lines, _LINES_A_PIECE))
    columns = _columns(head, dump, format)
    labelled, last = any(line.labels for line in head), None
    for count, (line, is_last) in enumerate(with_last(chain(head, lines)), 1):
        *before, value = line.rest.split("\t", len(columns))
        fits = len(before) == len(columns) and bool(line.labels) == labelled
        if not line.labels and not _AFTER_TAB.search(line.rest) and _LOG.match(line.rest):
            dump.skip(line.number)
        elif is_last and not line.ended and not (fits and _is_json(to_bytes(value))):
            dump.cut_at = line.number
        elif '"{""' in line.rest:
            raise InputError(
                "a spreadsheet has quoted this value: use the original dump", dump.file, line.number
            )
        elif _LABEL.match(line.rest) or (line.labels and not fits) or _value_column(value):
            raise InputError("this line has other columns than the rest of the dump", dump.file, line.number)
        elif fits and (labelled or format or _is_surely_a_message(line, columns, value, dump)):
            dump.messages.append(last := _message(line, dict(zip(columns, before, strict=True)), value))
        else:
            skip_line(line.rest, dump, line.number)
        if count % _LINES_A_PIECE == 0:
            yield
    if last and last.value and not dump.cut_at:
        dump.maybe_cut = last.value.startswith(b"{") and not _is_json(last.value)


def _with_tabs(lines: Iterator[str], dump: Dump) -> Iterator[str]:
    """`key.separator`, or kcat's `-K`, may put other signs between the parts. The ids in the values show that."""
    head = list(islice(lines, _LINES_A_PIECE))
    found = [_KEY_BEFORE_VALUE.match(line) for line in head if '{"' in line and not _AFTER_TAB.search(line)]
    signs = Counter(
        it["sign"] for it in found if it and re.search(rf'[":\s]{re.escape(it["key"])}[",\s}}]', it["value"])
    )
    sign = max(signs, key=signs.__getitem__, default="")
    if 2 * signs[sign] <= sum('{"' in line for line in head):
        return chain(head, lines)
    dump.remarks.append(f"read {sign!r} as what parts a key from its value")
    label = re.compile(rf"({_ANY_LABEL}){re.escape(sign)}")

    def with_tabs(line: str) -> str:
        labels = ""
        while it := label.match(line):
            labels, line = f"{labels}{it[1]}\t", line[it.end() :]
        before, parted, value = line.partition(sign + "{")
        if not parted:
            return line if not labels and _LOG.match(line) else labels + "\t".join(line.rsplit(sign, 1))
        if f'"{before}"' not in value and ":" in (headers := before.rpartition(sign)[0]):
            before = f"{headers}\t{before[len(headers) + len(sign) :]}"
        return f"{labels}{before}\t{{{value}"

    return map(with_tabs, chain(head, lines))


def _join_values(lines: Iterable[str]) -> Iterator[_ConsoleLine]:
    """A JSON value that was printed over several lines is one line again."""
    first, parts = 0, list[str]()
    unfinished: bool | None = False  # None until a following line makes it worth finding out
    line = ""
    for number, line in enumerate(lines, 1):
        if unfinished is not False and _VALUE_GOES_ON.match(line):
            if unfinished is None:
                _, brace, value = parts[0].partition("{")
                unfinished = bool(brace) and not value.rstrip().endswith("}")
            if unfinished:
                parts.append(line.removesuffix("\n"))
                unfinished = not line.startswith("}")
                continue
        if line.strip():
            yield from [_labelled(first, parts, ended=True)] if parts else ()
            first, parts, unfinished = number, [line.removesuffix("\n")], None
    yield from [_labelled(first, parts, ended=line.endswith("\n"))] if parts else ()


def _labelled(number: int, parts: list[str], *, ended: bool) -> _ConsoleLine:
    found = _LABELS.match("\n".join(parts))
    assert found
    return _ConsoleLine(number, found.groups()[:3] if found.start(4) else None, found[4], ended)


def _join_headers(lines: Iterable[_ConsoleLine]) -> Iterator[_ConsoleLine]:
    """A header may hold line breaks and tabs: a stack trace, or a binary number. Only labels show that."""
    begun: list[_ConsoleLine] = []  # a labelled line whose value has not come yet, and those after it
    for line in lines:
        found = _AFTER_TAB.search(f"\t{line.rest}" if line.labels else line.rest)
        if line.labels:
            yield from begun
            begun = [] if found or ":" not in line.rest else [line]
            yield from () if begun else [line]
        elif begun and (found or line.rest.endswith("\tnull")):
            before, value = (
                (line.rest[: found.start()], line.rest[found.start() :])
                if found
                else (line.rest[:-5], "\tnull")
            )
            last, tab, key = before.rpartition("\t") if "\t" in before else (before, "", "")
            headers = "\n".join([*(part.rest for part in begun), last]).replace("\t", " ")
            yield begun[0]._replace(rest=headers + tab + key + value, ended=line.ended)
            begun = []
        elif begun:
            begun.append(line)
        else:
            yield line
    yield from begun


def _value_column(rest: str) -> int | None:
    """How many columns stand before a JSON object, if there is one. A key may be JSON too."""
    columns = rest.split("\t")
    for at, column in enumerate(columns):
        if _OBJECT.match(column) and not ("".join(columns[at + 1 :]).strip() and _is_json(to_bytes(column))):
            return at
    return None


def _columns(lines: list[_ConsoleLine], dump: Dump, format: DumpFormat | None) -> tuple[Column, ...]:
    if format is DumpFormat.console_key:
        return ("key",)
    if format is DumpFormat.console_headers:
        return ("headers",)
    widths = Counter(width for line in lines if (width := _value_column(line.rest)) is not None)
    widths = widths or Counter(line.rest.count("\t") for line in lines if not _LOG.match(line.rest))
    width = max(widths, key=widths.__getitem__, default=0)
    if width != 1:
        return ("headers", "key") if width else ()
    candidates = [
        line for line in lines if _AFTER_TAB.search(line.rest) or (line.labels and "\t" in line.rest)
    ]
    for line in candidates:
        first, _, value = line.rest.partition("\t")
        if first == "NO_HEADERS":
            return ("headers",)
        if ":" not in first or first.startswith(("{", '"')) or f'"{first}"' in value:
            return ("key",)
    raise InputError(
        "the column before the value could be the key or the headers: "
        "say which with --format console-key or --format console-headers",
        dump.file,
        (candidates or lines)[0].number,
    )


def _is_surely_a_message(line: _ConsoleLine, columns: tuple[Column, ...], value: str, dump: Dump) -> bool:
    """With no labels, text that is not JSON may be a title, a log line, or a bad message."""
    has_begun = dump.messages or dump.taken
    if _OBJECT.match(value) or value.strip() == "null" or (columns and has_begun):
        return True
    if not has_begun:
        return False
    raise InputError(
        "this line could be a message or a log line: remove it, or keep it with --format console",
        dump.file,
        line.number,
    )


def _is_json(value: bytes | None) -> bool:
    try:
        msgspec.json.decode(value or b"", type=msgspec.Raw)
    except (ValueError, RecursionError):
        return False
    return True


def _message(line: _ConsoleLine, columns: dict[Column, str], value: str) -> Message:
    stamp, partition, offset = (int(label or -1) for label in line.labels or (None, None, None))
    key, headers = _nullable(columns.get("key", "null")), _headers(columns.get("headers", "NO_HEADERS"))
    return Message("", key, _nullable(value), headers, partition, offset, None if stamp < 0 else stamp)


def _nullable(text: str) -> bytes | None:
    return None if text.strip() == "null" else to_bytes(text)


def _headers(text: str) -> Headers:
    if text == "NO_HEADERS":
        return ()
    pairs = (header.partition(":") for header in _NEXT_HEADER.split(text))
    return tuple((name, _nullable(value)) for name, _, value in pairs)
