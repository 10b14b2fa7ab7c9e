"""A dump's bytes as text, and a message's text as bytes again."""

import codecs
import gzip
import re
import zlib
from pathlib import Path

from simulator.core.errors import InputError, UserError

MAX_BYTES = 1 << 30
_TOO_LARGE = "is larger than 1 GiB unpacked, the limit for a dump: capture a narrower range"
_FRAME = re.compile(r'(?<![^\t\n])\x00\x00.{2,3}?(?=\{\s*")', re.DOTALL)


def read_text(file: Path, encoding: str | None) -> str:
    """With Unix line ends and no BOM on top. Half a character at the very end belongs to a cut-off line."""
    data = _read_bytes(file)
    try:
        "".encode(encoding or "utf-8")
    except (LookupError, UnicodeError):
        raise UserError(f"--encoding {encoding}: no such encoding; try utf-16 or cp1251") from None
    # Tools print a binary message as it is. Only the user can tell that from a dump in another encoding.
    keep_bytes = encoding is not None and codecs.lookup(encoding).name.startswith("utf-8")
    decoder = codecs.getincrementaldecoder(encoding or "utf-8")("surrogateescape" if keep_bytes else "strict")
    try:
        text = decoder.decode(data)
    except UnicodeError as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise InputError(
            f"this is not {encoding or 'UTF-8'} text: name the dump's encoding with --encoding, such as "
            "utf-16 or cp1251 (--encoding utf-8 keeps the bytes of a message that is itself not UTF-8)",
            file,
            line,
        ) from None
    # A schema's id in a raw value may be the byte of a line end or a tab, and says nothing here.
    text = _FRAME.sub("\0\0\0\0\1", text) if "\0" in text else text
    return text.replace("\r\n", "\n").replace("\r", "\n").removeprefix("\ufeff")


def _read_bytes(file: Path) -> bytearray:
    try:
        if file.stat().st_size > MAX_BYTES:
            raise InputError(_TOO_LARGE, file)
        with file.open("rb") as stream:
            packed = stream.peek(2).startswith(b"\x1f\x8b")
            source, data = gzip.GzipFile(fileobj=stream) if packed else stream, bytearray()
            # One read of the limit would reserve that much, however small the file is.
            while len(data) <= MAX_BYTES and (piece := source.read(1 << 20)):
                data += piece
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise InputError("the gzip file is cut off or damaged; zcat gets out what is left", file) from None
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}", file) from None
    if len(data) > MAX_BYTES:
        raise InputError(_TOO_LARGE, file)
    return data


def to_bytes(text: str | None) -> bytes | None:
    """Text that was not UTF-8 on the topic is not UTF-8 again."""
    if text is None:
        return None
    try:
        return text.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        return text.encode(errors="surrogatepass")
