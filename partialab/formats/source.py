"""An input as numbered lines of text, whatever its compression, encoding and line endings."""

from __future__ import annotations

import codecs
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
from typing import Any, BinaryIO, Protocol, TextIO, TypeVar

from partialab.errors import DataError
from partialab.formats import parquet
from partialab.formats.inputs import Frame, Input, error_in, name_of
from partialab.formats.limits import ENCODING_SAMPLE, MAX_RECORD, TOO_COMPRESSED, max_unpacked
from partialab.formats.notes import TextNote
from partialab.formats.options import Reading
from partialab.formats.tables import workbook
from partialab.labels.schema import Schema
from partialab.labels.sentence import Record

_T = TypeVar("_T")

_CHUNK = 1 << 20
_HEAD_CHARACTERS = 1 << 18
_HEAD_LINES = 300
_LINE_END = re.compile(r"\r\n?|\n")
_GZIP, _ZIP, _ZLIB, _PARQUET = b"\x1f\x8b", b"PK\x03\x04", b"\x78\x9c", b"PAR1\x15"
_SIGNATURES = {
    b"%PDF-": "a PDF; save its text with one sentence per line",
    b"\xd0\xcf\x11\xe0": "an old or encrypted Office file; save it as xlsx or CSV",
    _ZLIB: "compressed like a spaCy DocBin; to read one, install the plugin partialab-spacy, "
    "with `pip install plugins/partialab-spacy` in a checkout of partialab",
    b"SQLite format 3\0": "a database; export its text as JSON Lines or CSV",
    b"\xfd7zXZ": "an xz archive; unpack it first",
}
_NAME_ENCODING = "save it as UTF-8 text, or name its encoding with --encoding"
HAS_NUL = "the line contains a NUL character; remove it"


class BadRecord(Exception):
    """Why a record is invalid, and how to fix it. The reader adds the file and the line."""


class Documents(Protocol):
    """A project's documents by id, for labels that come without their text."""

    schema: Schema

    def texts(self, name: str | int) -> list[str]:
        """The distinct texts that have this id."""

    def labelled(self, name: str | int | None, row: int | None) -> Iterator[list[Record]]:
        """The sentences of the document in this ``row`` of an export, then of each with this id."""

    def count_with_spans(self) -> int:
        """How many documents have a labelled span."""


class Source:
    """An input that can be read from its start any number of times, as text or as bytes.

    ``path`` is the user's file, if there is one. ``notes`` counts what was repaired or left out,
    by its description. The whole text is checked to be decodable before any of it is returned.
    """

    def __init__(
        self, origin: Input, content: Path | bytes, options: Reading, notes: Counter[str]
    ) -> None:
        path = None if isinstance(origin, Frame) or str(origin) == "-" else Path(origin)
        self.name, self.path, self.options, self.notes = name_of(origin), path, options, notes
        self.suffix = Path(path.name.lower().removesuffix(".gz")).suffix if path else ""
        self._origin, self._content = origin, content
        self._results: dict[object, Any] = {}
        self.stored: Documents | None = None
        self.lenient = False
        """Whether a misplaced span only makes its label incomplete, as suits a machine's answer."""

        self.missing_quote: str | None = None
        """The first quoted span that is not in its text."""

        self.start = _start(content)
        """The first few bytes, after any gzip decompression."""

        self.is_sheet = self.start.startswith(_ZIP)
        """Whether the input is a workbook, whose text is one sheet as CSV."""

    def open_bytes(self) -> BinaryIO:
        """Open the bytes, after any gzip decompression."""
        return _open(self._content)

    def open(self) -> TextIO:
        """Open the text, with its line endings unchanged."""
        content, encoding = self._text
        return io.TextIOWrapper(_open(content), encoding, newline="")

    @property
    def size(self) -> int:
        """The size of the text in bytes."""
        with _open(self._text[0]) as raw:
            return raw.seek(0, io.SEEK_END)

    def lines(self, *, keep_ends: bool = False) -> Iterator[tuple[int, str]]:
        """Each line, numbered from 1. Only CR, LF and CRLF end a line."""
        ends = "" if keep_ends else "\r\n"
        with self.open() as stream:
            for number, line in enumerate(iter(partial(stream.readline, MAX_RECORD + 1), ""), 1):
                if len(line) > MAX_RECORD:
                    raise self.too_long(number, "line")
                # Concatenated files each begin with a byte order mark. But a caller that keeps
                # the line endings joins lines again, so there it may be part of a text.
                mark = "" if keep_ends and number > 1 else "\ufeff"
                yield number, line.rstrip(ends).removeprefix(mark)

    def text(self) -> str:
        """The whole input as one document."""
        with self.open() as stream:
            text = stream.read(MAX_RECORD + 1)
        if len(text) > MAX_RECORD:
            raise self.too_long(None, "document")
        return text.removeprefix("\ufeff")

    @cached_property
    def head(self) -> list[str]:
        """The first lines, without leading blank ones. They are enough to detect the format."""
        with self.open() as stream:
            chunks = iter(partial(stream.read, _HEAD_CHARACTERS), "")
            text = next((chunk for chunk in chunks if chunk.strip().strip("\ufeff")), "")
        lines = [line.removeprefix("\ufeff") for line in _LINE_END.split(text)]
        first = next((index for index, line in enumerate(lines) if line.strip()), len(lines))
        return lines[first : first + _HEAD_LINES]

    def once(self, find: Callable[[Source], _T]) -> _T:
        """The result of ``find(self)``, which is computed once however many readers ask for it."""
        if find not in self._results:
            self._results[find] = find(self)
        result: _T = self._results[find]
        return result

    def text_of(self, name: str | int | None) -> str:
        """The text of the project's document with this id."""
        if name is None or self.stored is None:
            lacking = "no text" if name is not None else "neither a text nor an id"
            raise BadRecord(f"the record has {lacking}; add one, or name it with --text-column")
        texts = self.stored.texts(name)
        if len(texts) == 1:
            return texts[0]
        if texts:
            raise BadRecord(f"the project has {len(texts)} texts with this id; give the text too")
        raise BadRecord(
            f"the record has no text, and the project has no id {str(name)[:40]!r}; import the "
            "documents first, naming their ids with --id-column, or use --text-column"
        )

    def without_notes(self) -> Source:
        """The same input for a first pass, whose notes the second pass would repeat."""
        quiet = copy.copy(self)
        quiet.notes = Counter()
        return quiet

    def error(self, line: int | None, cause: str) -> DataError:
        """An error that names this input."""
        return error_in(self._origin, line, cause)

    def too_long(self, line: int | None, what: str) -> DataError:
        """The error for a line, record or document that exceeds the size limit."""
        cause = f"the {what} is longer than the limit of {MAX_RECORD:,} characters; split it"
        return self.error(line, cause)

    @cached_property
    def _text(self) -> tuple[Path | bytes, str]:
        """Where the text is, and its encoding."""
        for signature, what in _SIGNATURES.items():
            if self.start.startswith(signature):
                raise self.error(None, f"this is {what}")
        with _os_errors(self.name), self.open_bytes() as raw:
            if self.is_sheet:
                return workbook.as_csv(raw, self.name, self.options, self.notes), "utf-8"
            if self.start.startswith(_PARQUET):
                return parquet.as_json_lines(raw, self.name, self.options), "utf-8"
            encoding = self.options.encoding or self._detect_encoding(raw)
            self._check_decodable(raw, encoding)
        return self._content, encoding

    def _detect_encoding(self, raw: BinaryIO) -> str:
        import chardet

        # UTF-7 and HZ are written in ASCII, so ordinary text can be mistaken for them.
        encoding = chardet.detect(
            raw.read(ENCODING_SAMPLE + 1),
            max_bytes=ENCODING_SAMPLE,
            compat_names=False,
            exclude_encodings=("utf-7", "hz"),
        )["encoding"]
        if encoding is None:
            raise self.error(None, f"this looks like a binary file; {_NAME_ENCODING}")
        if not encoding.startswith(("ascii", "utf-")):
            self.notes[TextNote(f"files not in UTF-8, read as {encoding} (see --encoding)")] += 1
        return "utf-8" if encoding == "ascii" else encoding

    def _check_decodable(self, raw: BinaryIO, encoding: str) -> None:
        raw.seek(0)
        line = 1
        try:
            for text in codecs.iterdecode(iter(partial(raw.read, _CHUNK), b""), encoding):
                line += text.count("\n")
        except UnicodeError as error:
            if isinstance(error, UnicodeDecodeError):
                line += error.object[: error.start].count(b"\n")
            name = encoding.removesuffix("-sig").upper()
            raise self.error(line, f"the file is not valid {name}; {_NAME_ENCODING}") from None


@contextmanager
def opened(origin: Input, options: Reading, notes: Counter[str]) -> Iterator[Source]:
    """Open a file, a frame, or standard input for ``-``."""
    name = name_of(origin)
    with ExitStack() as stack:

        def scratch() -> Path:
            return Path(stack.enter_context(tempfile.TemporaryDirectory())) / "input"

        with _os_errors(name):
            content = origin.content if isinstance(origin, Frame) else Path(origin)
            if isinstance(content, Path) and (str(origin) == "-" or not content.is_file()):
                content = _copy_pipe(str(origin), scratch())
            if isinstance(content, Path) and _start(content).startswith(_GZIP):
                content = _decompress(content, scratch(), name)
            source = Source(origin, content, options, notes)
        yield source


@contextmanager
def _os_errors(name: str) -> Iterator[None]:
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


def _copy_pipe(pipe: str, target: Path) -> Path:
    """Save a pipe to a file, because the encoding and the tagging scheme depend on all of it."""
    with ExitStack() as stack:
        raw = sys.stdin.buffer if pipe == "-" else stack.enter_context(Path(pipe).open("rb"))
        shutil.copyfileobj(raw, stack.enter_context(target.open("wb")))
    return target


def _decompress(compressed: Path, target: Path, name: str) -> Path:
    limit = max_unpacked(compressed.stat().st_size)
    try:
        with gzip.open(compressed) as raw, target.open("wb") as written:
            while written.write(raw.read(_CHUNK)):
                if written.tell() > limit:
                    raise DataError(name, None, f"{TOO_COMPRESSED}; if you trust it, unpack it")
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise DataError(name, None, "the gzip file is corrupt or cut off; copy it again") from None
    return target
