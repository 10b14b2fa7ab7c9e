"""Exports that are JSON objects: a line each, spread over lines, or in an array, among log lines."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from scenarios.dumps.capture import FORMAT_VERSION, Dump, DumpFormat, JournalEntry, ReplicaRow
from scenarios.dumps.shapes import LacksValue, read_object, read_plain_lines
from scenarios.dumps.text import Block, with_last
from simulator.core.errors import InputError
from simulator.core.messages import Message

_NEXT = re.compile(
    r"""[\s,]* (?: (?P<object> (?= \{ \s* (?: ["}] | \Z ) ) )
                 | (?P<open> \[ (?= \s* (?: [{\]] | \Z ) ) )
                 | (?P<close> \] )
                 | (?P<other> [^\n]+ ) )""",
    re.VERBOSE,
)
# A line with one of these is a damaged message, which must not pass for a banner.
PART_OF_A_MESSAGE = re.compile(
    r"""["'](topic|offset|payload|value|MessageId|CreatedAt|Id|Name)\\*["']\s*:|["}]\}\s*$""", re.IGNORECASE
)
_decode = json.JSONDecoder().raw_decode


def read_json_dump(blocks: Iterable[Block], dump: Dump, format: DumpFormat | None) -> Iterator[None]:
    text, line, open_arrays = "", 1, 0
    for block, is_last in with_last(blocks):
        if format in (None, DumpFormat.kcat) and not text.strip() and (plain := read_plain_lines(block.data)):
            dump.messages += plain
            text, line = "", block.line + block.lines
            yield
            continue
        text = (text + block.text()).rstrip() if is_last else text + block.text()
        end = len(text.rstrip(", \t\n"))
        position = counted_to = 0
        while position < end and (found := _NEXT.match(text, position, end)):
            start, position = found.span(found.lastgroup or 0)
            line += text.count("\n", counted_to, start)
            counted_to = start
            if found.lastgroup == "other":
                skip_line(found["other"], dump, line)
            elif found.lastgroup != "object":
                open_arrays += 1 if found.lastgroup == "open" else -1
            elif read := _object_at(text, start, dump, line):
                _add(read[0], dump, line, format)
                position = read[1]
            elif is_last:
                dump.cut_at = line
                return
            else:
                position = start
                break
        line += text.count("\n", counted_to, position)
        text = text[position:]
        yield
    if open_arrays > 0:
        dump.cut_at = line


def _object_at(text: str, start: int, dump: Dump, line: int) -> tuple[Any, int] | None:
    """With where it ends. None if the text ends first."""
    try:
        return _decode(text, start)
    except json.JSONDecodeError as error:
        if _is_cut_off(error):
            return None
        problem = f"broken JSON ({error.msg.removesuffix(' at')}): mend or remove this message"
        at = line + text.count("\n", start, error.pos)
        raise InputError(problem, dump.file, line, f"at {at}:{error.colno}") from None
    except (RecursionError, ValueError):
        raise InputError("JSON that is too deep, or too long a number", dump.file, line) from None


def skip_line(text: str, dump: Dump, line: int) -> None:
    if PART_OF_A_MESSAGE.search(text):
        problem = "this looks like a message, but is not in the format of the rest: mend or remove the line"
        raise InputError(f"{problem}, or name the format with --format", dump.file, line)
    dump.skip(line)


def _is_cut_off(error: json.JSONDecodeError) -> bool:
    """Whether the text ran out, perhaps inside a string, an escape or a word such as `null`."""
    rest = error.doc[error.pos :]
    return error.msg.startswith("Unterminated") or re.fullmatch(r"[\\\w.+-]{0,12}", rest) is not None


def _note_decoding(fields: dict[str, Any], dump: Dump) -> None:
    """Only the text of kcat and rpk, and Redpanda's raw data, are the very bytes of the topic."""
    value = fields.get("payload", fields.get("value"))
    if "partitionID" in fields and isinstance(value, dict):
        if value.get("encoding") == "avro":
            dump.decoded = "by schema"
        elif isinstance(value.get("payload"), dict) and "rawPayload" not in value:
            dump.decoded = dump.decoded or "rounded"
    elif fields.get("value_schema_id") or fields.get("valueSchemaId"):
        dump.decoded = "by schema"
    elif isinstance(value, dict) or not ("topic" in fields or "payload" in fields):
        dump.decoded = dump.decoded or "as text"


def _add(fields: dict[str, Any], dump: Dump, line: int, format: DumpFormat | None) -> None:
    if "synclab_capture" in fields:
        if (version := fields["synclab_capture"]) != FORMAT_VERSION:
            problem = f"this synclab reads version {FORMAT_VERSION}, not {version!r}: upgrade it"
            raise InputError(problem, dump.file, line, "synclab_capture")
        dump.committed = True
        return
    try:
        read = read_object(fields, format)
    except LacksValue:
        dump.lacking += 1
        return
    except (ValueError, RecursionError) as error:
        problem, _, field = str(error).partition(" - at `$.")
        raise InputError(problem[:1].lower() + problem[1:], dump.file, line, field.rstrip("`")) from None
    if isinstance(read, Message):
        dump.messages.append(read)
        _note_decoding(fields, dump)
    elif isinstance(read, JournalEntry):
        dump.journal.append(read)
    elif isinstance(read, ReplicaRow):
        dump.rows.append(read)
    else:
        dump.skip(line)
