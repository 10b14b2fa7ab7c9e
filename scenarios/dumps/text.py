"""A dump's bytes as text, a block at a time, and a message's text as bytes again."""

import codecs
import gzip
import re
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeVar

from scenarios.dumps.capture import Dump
from simulator.core.errors import InputError, UserError

T = TypeVar("T")
BLOCK_BYTES = 1 << 20
_FRAME = re.compile(r'(?<![^\t\n])\x00\x00.{2,3}?(?=\{\s*")', re.DOTALL)


def read_blocks(dump: Dump, encoding: str | None) -> Iterator[str]:
    """Whole lines with Unix ends, and no BOM on top. Half a character at the very end belongs to a cut-off line."""
    try:
        "".encode(encoding or "utf-8")
    except (LookupError, UnicodeError):
        raise UserError(f"--encoding {encoding}: no such encoding; try utf-16 or cp1251") from None
    # Tools print a binary message as it is. Only the user can tell that from a dump in another encoding.
    keep_bytes = encoding is not None and codecs.lookup(encoding).name.startswith("utf-8")
    decoder = codecs.getincrementaldecoder(encoding or "utf-8")("surrogateescape" if keep_bytes else "strict")
    lines, begun = 0, list[str]()
    for data, is_last in with_last(_read_bytes(dump)):
        try:
            text = decoder.decode(data)
        except UnicodeError as error:
            raise _not_text(
                dump.file, encoding, lines + data.count(b"\n", 0, getattr(error, "start", 0))
            ) from None
        text = text if lines or begun else text.removeprefix("\ufeff")
        lines += data.count(b"\n")
        end = len(text) if is_last else text.rfind("\n") + 1
        while not is_last and "\0" in text[max(end - 5, 0) : end]:  # no line end, but a byte of a schema's id
            end = text.rfind("\n", 0, end - 1) + 1
        if end or is_last:
            yield _tidied("".join([*begun, text[:end]]))
            begun = []
        begun.append(text[end:])


def _not_text(file: Path, encoding: str | None, lines_before: int) -> InputError:
    problem = (
        f"this is not {encoding or 'UTF-8'} text: name the dump's encoding with --encoding, such as "
        "utf-16 or cp1251 (--encoding utf-8 keeps the bytes of a message that is itself not UTF-8)"
    )
    return InputError(problem, file, lines_before + 1)


def _tidied(text: str) -> str:
    # A schema's id in a raw value may be the byte of a line end or a tab, and says nothing here.
    text = _FRAME.sub("\0\0\0\0\1", text) if "\0" in text else text
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def _read_bytes(dump: Dump) -> Iterator[bytes]:
    try:
        with dump.file.open("rb") as stream:
            source = gzip.GzipFile(fileobj=stream) if stream.peek(2).startswith(b"\x1f\x8b") else stream
            while data := source.read(BLOCK_BYTES):
                dump.size += len(data)
                dump.position = stream.tell() if stream.seekable() else 0
                yield data
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise InputError(
            "the gzip file is cut off or damaged; zcat gets out what is left", dump.file
        ) from None
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}", dump.file) from None


def with_last(parts: Iterable[T]) -> Iterator[tuple[T, bool]]:
    """Each, and whether it is the last."""
    held: list[T] = []
    for part in parts:
        if held:
            yield held.pop(), False
        held.append(part)
    yield from ((part, True) for part in held)


def lines_of(blocks: Iterable[str]) -> Iterator[str]:
    """With their ends. Only a line feed is one."""
    for block in blocks:
        *whole, rest = block.split("\n")
        yield from (line + "\n" for line in whole)
        yield from [rest] if rest else ()


def to_bytes(text: str | None) -> bytes | None:
    """Text that was not UTF-8 on the topic is not UTF-8 again."""
    if text is None:
        return None
    try:
        return text.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        return text.encode(errors="surrogatepass")
