"""What a format must offer to be read or written."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, Protocol

from partialab.errors import DataError
from partialab.formats.source import Source
from partialab.labels.schema import Schema
from partialab.labels.sentence import Record


class Reader(Protocol):
    """A format that can be read. A module with these two functions is one.

    With ``binary = True`` it is asked before the input is decoded, and reads ``open_bytes()``.
    """

    def recognises(self, source: Source) -> bool:
        """Whether the input's start is unmistakably in this format."""

    def read(self, source: Source) -> Iterator[Record | DataError]:
        """The records, with an error in the place of each bad one. A bad file raises."""


class Writer(Protocol):
    """A format that can be written.

    The stream takes text, or bytes if it has ``binary = True``. ``suffix`` may claim file names.
    """

    def write(self, records: Iterable[Record], stream: Any, schema: Schema) -> Counter[str]:
        """Write the records, and count what the format could not hold."""
