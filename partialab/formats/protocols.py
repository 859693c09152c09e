"""The interfaces of readers and writers."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, Protocol

from partialab.errors import DataError
from partialab.formats.source import Source
from partialab.labels.schema import Schema
from partialab.labels.sentence import Record


class Reader(Protocol):
    """A format that can be read. A module with these two functions qualifies.

    A reader with ``binary = True`` is tried before decoding, and uses ``source.open_bytes()``.
    """

    def recognises(self, source: Source) -> bool:
        """Whether the start of the input is unmistakably in this format."""

    def read(self, source: Source) -> Iterator[Record | DataError]:
        """Yield each record, or an error for an invalid one. Raise if the whole file is invalid."""


class Writer(Protocol):
    """A format that can be written.

    The stream takes text, or bytes if the writer has ``binary = True``. A writer with a ``suffix``
    is chosen for file names that end in it. It is given sentences, and has ``joins = True`` if it
    writes each document as one record.
    """

    def write(self, records: Iterable[Record], stream: Any, schema: Schema) -> Counter[str]:
        """Write the records, and count what the format could not hold."""
