"""Telling the encoding of a file from its bytes."""

from __future__ import annotations

import codecs
import re
from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import BinaryIO

import regex

from partialab.errors import DataError
from partialab.formats.notes import TextNote

_CHUNK = 1 << 20
_HEAD = 4096
_SAMPLE = 200_000
# UTF-32 comes first because its little-endian mark begins with that of UTF-16.
_MARKS = (
    ((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE), "utf-32"),
    ((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE), "utf-16"),
    ((codecs.BOM_UTF8,), "utf-8-sig"),
)
_DECLARED = re.compile(rb"<\?xml[^>]*encoding=[\"']([\w-]+)", re.IGNORECASE)
_UTF8_SEQUENCE = re.compile(rb"[\xc2-\xdf][\x80-\xbf]|[\xe0-\xf4][\x80-\xbf]{2,3}")
_HIGH_BYTE = re.compile(rb"[\x80-\xff]")
# The encodings in which Windows and Excel save Western text, and their names for people.
_WESTERN = {"cp1252": "Windows-1252", "mac_roman": "Mac Roman", "gb18030": "GB18030"}
# What Western words do not hold, but other text does when it is read in the wrong encoding.
_GARBLED = regex.compile(
    r"""
      [\p{L}--\p{ASCII}]{4}
    | [\p{L}--[\p{Latin}\p{Greek}\xb5]] | [\p{Co}\x80-\x9f\xa4\xa6\xa8\xaf\xb8\u02c6\u02dc\u0192]
    | \p{Ll}[\p{Lu}--\p{ASCII}]
    | \p{L}[[\p{S}\p{No}\p{Ps}\xa1\xa7\xb6\xbf\u2020\u2021\u2030]--[\p{ASCII}\xb4]]\p{L}
    """,
    regex.VERBOSE | regex.VERSION1,
)


def encoding_of(raw: BinaryIO, name: str, stated: str | None, notes: Counter[str]) -> str:
    """An encoding in which all of ``raw`` decodes. A guess is counted in ``notes``."""
    raw.seek(0)
    head = raw.read(_HEAD)
    marked = next((encoding for marks, encoding in _MARKS if head.startswith(marks)), None)
    encoding = marked or stated or _unmarked_utf16(head) or "utf-8"
    if encoding == "utf-8" and head.count(0) * 50 > len(head):
        raise DataError(name, None, "this is a binary file (it holds NUL); save it as UTF-8 text")
    line = _undecodable_line(raw, encoding)
    if line is None:
        return encoding
    advice = "save the file as UTF-8, or name its encoding with --encoding"
    if encoding == "utf-8" and not stated:
        declared = _DECLARED.match(head)
        if declared and _decodes(raw, declared[1].decode()):
            return declared[1].decode()
        sample = _lines_beyond_ascii(raw)
        # Many well-formed sequences mean damaged UTF-8, not another encoding.
        if len(_UTF8_SEQUENCE.findall(sample)) * 4 < len(_HIGH_BYTE.findall(sample)):
            for western, known_as in _WESTERN.items():
                if _reads_as_western(sample, western) and _decodes(raw, western):
                    notes[TextNote(f"files read as {known_as} (see --encoding)")] += 1
                    return western
            advice += _suggestion(sample)
    expected = encoding.removesuffix("-sig").upper()
    raise DataError(name, line, f"this line is not valid {expected}; {advice}")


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
        "a".encode(encoding)  # refuses codecs that are not for text
        return _undecodable_line(raw, encoding) is None
    except (LookupError, ValueError):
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
    except UnicodeError:
        return line
    return None


def _lines_beyond_ascii(raw: BinaryIO) -> bytes:
    sample = bytearray()
    for chunk in _chunks(raw):
        sample += b"".join(line for line in chunk.splitlines(keepends=True) if not line.isascii())
        if len(sample) > _SAMPLE:
            break
    return bytes(sample[:_SAMPLE])


def _reads_as_western(sample: bytes, encoding: str) -> bool:
    text = sample.decode(encoding, errors="replace")
    unusual = sum(not character.isascii() for character in text)
    # Only Windows-1252 is likely enough to be believed on a few odd characters, or in bulk.
    if encoding != "cp1252":
        return not _GARBLED.search(text) and unusual * 5 < len(text)
    return len(_GARBLED.findall(text)) * 25 < unusual


def _suggestion(sample: bytes) -> str:
    import charset_normalizer

    guess = charset_normalizer.from_bytes(sample).best()
    return f" (perhaps {guess.encoding})" if guess else ""
