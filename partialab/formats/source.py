"""An input as numbered lines of text, whatever its encoding and line ends."""

from __future__ import annotations

import codecs
import io
import re
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import BinaryIO, TextIO

from partialab.errors import DataError

_CHUNK = 1 << 20
_HEAD_BYTES = 4096
_HEAD_LINES = 300
# UTF-32 comes first because its little-endian mark begins with that of UTF-16.
_MARKS = (
    ((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE), "utf-32"),
    ((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE), "utf-16"),
    ((codecs.BOM_UTF8,), "utf-8-sig"),
)
_SIGNATURES = {
    b"\x1f\x8b": "a gzip archive; unpack it first",
    b"PK\x03\x04": "a zip archive or an Office file; unpack it, or save it as text",
    b"%PDF-": "a PDF; save its text with one sentence a line",
}
_DECLARED = re.compile(rb"<\?xml[^>]*encoding=[\"']((?:iso-8859|windows)-\d+)", re.IGNORECASE)
_UTF8_SEQUENCE = re.compile(rb"[\xc2-\xdf][\x80-\xbf]|[\xe0-\xf4][\x80-\xbf]{2,3}")
_HIGH_BYTE = re.compile(rb"[\x80-\xff]")
# Western words never hold this many accented letters in a row; Cyrillic, Greek or Chinese do.
_OTHER_SCRIPT = re.compile(rb"[\xc0-\xff]{5}")


class Source:
    """Text that can be read from the top any number of times, one pass at a time."""

    def __init__(self, name: str, stream: TextIO, *, path: Path | None = None) -> None:
        self.name = name
        self.path = path
        self.suffix = path.suffix.lower() if path else ""
        self._stream = stream

    def lines(self) -> Iterator[tuple[int, str]]:
        """Each line without its end, numbered from 1. Only CR, LF and CRLF end a line."""
        self._stream.seek(0)
        for number, line in enumerate(self._stream, 1):
            # Files that were joined end to end have a byte order mark at each seam.
            yield number, line.removesuffix("\n").removeprefix("\ufeff")

    @cached_property
    def head(self) -> list[str]:
        """The first lines, from the first that is not blank: enough to tell the format."""
        lines = (line for _, line in self.lines())
        first = next((line for line in lines if line.strip()), None)
        return [] if first is None else [first, *islice(lines, _HEAD_LINES)]

    def error(self, line: int | None, cause: str) -> DataError:
        """An error that names this input."""
        return DataError(self.name, line, cause)


@contextmanager
def opened(path: str | Path, notes: Counter[str]) -> Iterator[Source]:
    """Open a file, or standard input for ``-``, having checked that all of it decodes."""
    file = None if str(path) == "-" else Path(path)
    name = "standard input" if file is None else str(path)
    if file is not None and file.is_dir():
        raise DataError(name, None, "this is a folder; name the files in it")
    with ExitStack() as stack:
        try:
            raw: BinaryIO = stack.enter_context(file.open("rb")) if file else sys.stdin.buffer
            if file is None or not raw.seekable():
                # The encoding and a tag scheme belong to the whole input, so it is read twice.
                pipe, raw = raw, stack.enter_context(tempfile.TemporaryFile())
                shutil.copyfileobj(pipe, raw)
            encoding = _encoding(raw, name, notes)
        except FileNotFoundError:
            raise DataError(name, None, "no such file; check the path") from None
        except OSError as error:
            raise DataError(name, None, f"cannot be read: {error.strerror or error}") from None
        yield Source(name, stack.enter_context(io.TextIOWrapper(raw, encoding)), path=file)


def _encoding(raw: BinaryIO, name: str, notes: Counter[str]) -> str:
    raw.seek(0)
    head = raw.read(_HEAD_BYTES)
    for signature, what in _SIGNATURES.items():
        if head.startswith(signature):
            raise DataError(name, None, f"this is {what}")
    marked = next((encoding for marks, encoding in _MARKS if head.startswith(marks)), None)
    encoding = marked or _unmarked_utf16(head) or "utf-8"
    if encoding == "utf-8" and b"\0" in head:
        raise DataError(name, None, "this is a binary file (it holds NUL); save it as UTF-8 text")
    line = _undecodable_line(raw, encoding)
    if line is None:
        return encoding
    if encoding == "utf-8":
        declared = _DECLARED.match(head)
        if declared and _decodes(raw, declared[1].decode()):
            return declared[1].decode()
        if _looks_western(raw) and _decodes(raw, "cp1252"):
            notes["files read as Windows-1252 because they are not UTF-8"] += 1
            return "cp1252"
    expected = encoding.removesuffix("-sig").upper()
    raise DataError(name, line, f"this line is not valid {expected}; save the file as UTF-8")


def _unmarked_utf16(head: bytes) -> str | None:
    """UTF-16 gives itself away by a zero in every other byte of its ASCII characters."""
    even, odd = head[::2].count(0), head[1::2].count(0)
    if max(even, odd) * 5 < len(head) or min(even, odd) * 10 >= max(even, odd):
        return None
    return "utf-16-le" if odd > even else "utf-16-be"


def _chunks(raw: BinaryIO) -> Iterator[bytes]:
    raw.seek(0)
    return iter(partial(raw.read, _CHUNK), b"")


def _decodes(raw: BinaryIO, encoding: str) -> bool:
    try:
        return _undecodable_line(raw, encoding) is None
    except LookupError:
        return False


def _undecodable_line(raw: BinaryIO, encoding: str) -> int | None:
    decoder = codecs.getincrementaldecoder(encoding)()
    line = 1
    try:
        for chunk in _chunks(raw):
            line += decoder.decode(chunk).count("\n")
        decoder.decode(b"", final=True)
    except UnicodeDecodeError as error:
        return line + error.object[: error.start].count(b"\n")
    return None


def _looks_western(raw: BinaryIO) -> bool:
    """Whether bytes that are not UTF-8 are neither damaged UTF-8 nor another script."""
    high = sequences = 0
    for chunk in _chunks(raw):
        if _OTHER_SCRIPT.search(chunk):
            return False
        high += len(_HIGH_BYTE.findall(chunk))
        sequences += len(_UTF8_SEQUENCE.findall(chunk))
    return sequences * 20 < high
