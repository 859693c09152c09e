"""A file of running text, which is split into sentences."""

from collections.abc import Iterator
from pathlib import Path

from partialab.formats.source import Source
from partialab.labels.sentence import Record


def recognises(source: Source) -> bool:
    """Always false. Only the user can tell running text from one sentence per line."""
    return False


def read(source: Source) -> Iterator[Record]:
    """A single record."""
    yield whole(source)


def whole(source: Source) -> Record:
    """The whole text, as a document named after its file."""
    name = Path(source.path.name.removesuffix(".gz")).stem if source.path else None
    return Record(source.text(), document=name and name.encode(errors="replace").decode(), line=1)
