"""A dump's bytes as text, a block at a time, and a message's text as bytes again."""

import codecs
import gzip
import re
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple, TypeVar

from scenarios.dumps.capture import Dump
from simulator.core.errors import InputError, UserError

T = TypeVar("T")
BLOCK_BYTES = 1 << 18
_FRAME = re.compile(r'(?<![^\t\n])\x00\x00.{2,3}?(?=\{\s*")', re.DOTALL)


class Block(NamedTuple):
    """Whole lines of a dump."""

    dump: Dump
    data: bytes  # as UTF-8
    line: int  # the number of the first
    lines: int
    errors: str

    def text(self) -> str:
        """With Unix line ends and no BOM. Half a character at the very end belongs to a cut-off line."""
        try:
            text = codecs.getincrementaldecoder("utf-8")(self.errors).decode(self.data)
        except UnicodeDecodeError as error:
            raise _not_text(
                self.dump.file, "UTF-8", self.line + self.data.count(b"\n", 0, error.start)
            ) from None
        # A schema's id in a raw value may be the byte of a line end or a tab, and says nothing here.
        text = _FRAME.sub("\0\0\0\0\1", text) if "\0" in text else text
        text = text.replace("\r\n", "\n").replace("\r", "\n")
        # Files that were joined with `cat` have a BOM each. So has each value of some producers.
        self.dump.boms += text.count("\n\ufeff") + (self.line > 1 and text.startswith("\ufeff"))
        return text.removeprefix("\ufeff").replace("\n\ufeff", "\n")


def read_blocks(dump: Dump, encoding: str | None) -> Iterator[Block]:
    try:
        "".encode(encoding or "utf-8")
    except (LookupError, UnicodeError):
        raise UserError(f"--encoding {encoding}: no such encoding; try utf-16 or cp1251") from None
    # Tools print a binary message as it is. Only the user can tell that from a dump in another encoding.
    keeps_bytes = encoding is not None and codecs.lookup(encoding).name.startswith("utf-8")
    parts = _transcoded(dump, encoding) if encoding and not keeps_bytes else _read_bytes(dump)
    line, begun = 1, list[bytes]()
    for data, is_last in with_last(parts):
        end = len(data) if is_last else data.rfind(b"\n") + 1
        while not is_last and 0 in data[max(end - 5, 0) : end]:  # no line end, but a byte of a schema's id
            end = data.rfind(b"\n", 0, end - 1) + 1
        if end or is_last:
            whole, begun = b"".join([*begun, memoryview(data)[:end]]), []
            yield Block(
                dump, whole, line, lines := whole.count(b"\n"), "surrogateescape" if keeps_bytes else "strict"
            )
            line += lines
        begun.append(data[end:])


def _transcoded(dump: Dump, encoding: str) -> Iterator[bytes]:
    decoder, line = codecs.getincrementaldecoder(encoding)(), 1
    for data in _read_bytes(dump):
        try:
            yield decoder.decode(data).encode()
        except UnicodeError as error:
            raise _not_text(
                dump.file, encoding, line + data.count(b"\n", 0, getattr(error, "start", 0))
            ) from None
        line += data.count(b"\n")


def _not_text(file: Path, encoding: str, line: int) -> InputError:
    problem = (
        f"this is not {encoding} text: name the dump's encoding with --encoding, such as "
        "utf-16 or cp1251 (--encoding utf-8 keeps the bytes of a message that is itself not UTF-8)"
    )
    return InputError(problem, file, line)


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


def lines_of(blocks: Iterable[Block]) -> Iterator[str]:
    """With their ends. Only a line feed is one."""
    for block in blocks:
        *whole, rest = block.text().split("\n")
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
