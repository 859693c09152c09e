"""The store into a file, with the gaps in its labels left open or filled by the model."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, TextIO

from partialab import formats
from partialab.labels.sentence import Record
from partialab.project.workspace import Workspace
from partialab.store import corpus


def export(space: Workspace, stream: TextIO, format: str) -> dict[str, Any]:
    """Write every occurrence. Counts ``records``, and what is ``left_out``."""
    counts: Counter[str] = Counter()

    def counted(records: Iterable[Record]) -> Iterator[Record]:
        for record in records:
            counts["records"] += 1
            yield record

    with space.database.transaction() as connection:
        schema = space.schema(connection)
        records = counted(corpus.records(connection, schema))
        left_out = formats.write(records, stream, schema=schema, format=format)
    return {"records": counts["records"], "left_out": dict(left_out)}
