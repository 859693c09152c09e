"""An input as numbered lines of text, whatever its packing, encoding and line ends."""

from __future__ import annotations

import copy
import gzip
import io
import re
import shutil
import sys
import tempfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, TextIO, TypeVar

from partialab.errors import DataError
from partialab.formats.encodings import encoding_of
from partialab.formats.inputs import Frame, Input, error_in, name_of
from partialab.formats.limits import FREE_UNPACKED, MAX_PACKING, MAX_RECORD
from partialab.formats.options import Reading
from partialab.formats.tables import workbook

_T = TypeVar("_T")

_HEAD_CHARACTERS = 1 << 18
_HEAD_LINES = 300
_LINE_END = re.compile(r"\r\n?|\n")
_GZIP, _ZIP, _ZLIB = b"\x1f\x8b", b"PK\x03\x04", b"\x78\x9c"
_SIGNATURES = {
    b"%PDF-": "a PDF; save its text with one sentence a line",
    b"\xd0\xcf\x11\xe0": "an old or encrypted Office file; save it as xlsx or CSV",
    b"PAR1\x15": "a Parquet file; save it as JSON Lines or CSV",
    b"SQLite format 3\0": "a database; export its text as JSON Lines or CSV",
    b"\xfd7zXZ": "an xz archive; unpack it first",
}


class BadRecord(Exception):
    """The cause of a record's refusal and the way out. The reader adds the file and the line."""


class _Text(NamedTuple):
    content: Path | bytes
    encoding: str
    is_sheet: bool


class Source:
    """An input that can be read from the top any number of times, as text or as bytes.

    ``path`` is the file as the user has it, if there is one. ``notes`` counts what was repaired
    or left out, by a plain phrase. All of the text is checked to decode before any is given.
    """

    def __init__(
        self, origin: Input, content: Path | bytes, options: Reading, notes: Counter[str]
    ) -> None:
        path = None if isinstance(origin, Frame) or str(origin) == "-" else Path(origin)
        self.name, self.path, self.options, self.notes = name_of(origin), path, options, notes
        self.suffix = Path(path.name.lower().removesuffix(".gz")).suffix if path else ""
        self._origin, self._content = origin, content
        self._known: dict[object, Any] = {}

    @cached_property
    def start(self) -> bytes:
        """The first few bytes, after any gzip is undone."""
        return _start(self._content)

    def open_bytes(self) -> BinaryIO:
        """The bytes from their start, after any gzip is undone."""
        return _open(self._content)

    @property
    def is_sheet(self) -> bool:
        """Whether the text is a workbook's sheet, as CSV."""
        return self._text.is_sheet

    @property
    def size(self) -> int:
        """The bytes of the text."""
        with _open(self._text.content) as raw:
            return raw.seek(0, io.SEEK_END)

    @cached_property
    def _text(self) -> _Text:
        for signature, what in _SIGNATURES.items():
            if self.start.startswith(signature):
                raise self.error(None, f"this is {what}")
        if self.suffix == ".spacy" and self.start.startswith(_ZLIB):
            raise self.error(None, "this is a spaCy DocBin, which partialab-spacy reads as docbin")
        with _readable(self.name), self.open_bytes() as raw:
            if self.start.startswith(_ZIP):
                sheet = workbook.as_csv(raw, self.name, self.options, self.notes)
                return _Text(sheet, "utf-8", True)
            encoding = encoding_of(raw, self.name, self.options.encoding, self.notes)
            return _Text(self._content, encoding, False)

    def open(self) -> TextIO:
        """The text from its start, with its line ends as they are."""
        return io.TextIOWrapper(_open(self._text.content), self._text.encoding, newline="")

    def lines(self, *, keep_ends: bool = False) -> Iterator[tuple[int, str]]:
        """Each line, numbered from 1. Only CR, LF and CRLF end a line."""
        ends = "" if keep_ends else "\r\n"
        with self.open() as stream:
            for number, line in enumerate(iter(partial(stream.readline, MAX_RECORD + 1), ""), 1):
                if len(line) > MAX_RECORD:
                    raise self.too_long(number, "line")
                # Files that were joined end to end have a byte order mark at each seam.
                yield number, line.rstrip(ends).removeprefix("\ufeff")

    def text(self) -> str:
        """All of the input as one document."""
        with self.open() as stream:
            text = stream.read(MAX_RECORD + 1)
        if len(text) > MAX_RECORD:
            raise self.too_long(None, "document")
        return text

    @cached_property
    def head(self) -> list[str]:
        """The first lines, from the first that is not blank: enough to tell the format."""
        with self.open() as stream:
            chunks = iter(partial(stream.read, _HEAD_CHARACTERS), "")
            text = next((chunk for chunk in chunks if chunk.strip().strip("\ufeff")), "")
        lines = [line.removeprefix("\ufeff") for line in _LINE_END.split(text)]
        first = next((index for index, line in enumerate(lines) if line.strip()), len(lines))
        return lines[first : first + _HEAD_LINES]

    def once(self, find: Callable[[Source], _T]) -> _T:
        """What ``find`` says of this input, worked out once however many readers ask."""
        if find not in self._known:
            self._known[find] = find(self)
        found: _T = self._known[find]
        return found

    def without_notes(self) -> Source:
        """The same input for a first pass, whose notes the second would repeat."""
        twin = copy.copy(self)
        twin.notes = Counter()
        return twin

    def error(self, line: int | None, cause: str) -> DataError:
        """An error that names this input."""
        return error_in(self._origin, line, cause)

    def too_long(self, line: int | None, what: str) -> DataError:
        """The error for anything past the limit on a record's size."""
        cause = f"the {what} is longer than the limit of {MAX_RECORD:,} characters; split it"
        return self.error(line, cause)


@contextmanager
def opened(path: Input, options: Reading, notes: Counter[str]) -> Iterator[Source]:
    """Open a file, a frame, or standard input for ``-``."""
    if isinstance(path, Frame):
        yield Source(path, path.content, options, notes)
        return
    file = None if str(path) == "-" else Path(path)
    name = name_of(path)
    with ExitStack() as stack:

        def scratch() -> Path:
            return Path(stack.enter_context(tempfile.TemporaryDirectory())) / "input"

        with _readable(name):
            content = file if file and file.is_file() else _copied(file, scratch())
            if _start(content).startswith(_GZIP):
                content = _unpacked(content, scratch(), name)
        yield Source(path, content, options, notes)


@contextmanager
def _readable(name: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise DataError(name, None, "no such file; check the path") from None
    except OSError as error:
        raise DataError(name, None, f"cannot be read: {error.strerror or error}") from None


def _open(content: Path | bytes) -> BinaryIO:
    return io.BytesIO(content) if isinstance(content, bytes) else content.open("rb")


def _start(content: Path | bytes) -> bytes:
    with _open(content) as raw:
        return raw.read(16)


def _copied(pipe: Path | None, target: Path) -> Path:
    """The encoding and a tag scheme belong to the whole input, so a pipe is read to its end."""
    with ExitStack() as stack:
        raw = stack.enter_context(pipe.open("rb")) if pipe else sys.stdin.buffer
        shutil.copyfileobj(raw, stack.enter_context(target.open("wb")))
    return target


def _unpacked(packed: Path, target: Path, name: str) -> Path:
    room = max(FREE_UNPACKED, MAX_PACKING * packed.stat().st_size)
    try:
        with gzip.open(packed) as raw, target.open("wb") as written:
            while chunk := raw.read(1 << 20):
                room -= written.write(chunk)
                if room < 0:
                    cause = f"it unpacks to more than the limit of {MAX_PACKING} times its size"
                    raise DataError(name, None, f"{cause}; if that is right, unpack it first")
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise DataError(name, None, "the gzip file is damaged or cut off; copy it again") from None
    return target
