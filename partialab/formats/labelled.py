"""Reading a file with its label names brought into line with a task's."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from partialab.errors import DataError
from partialab.formats.inputs import Input, error_in
from partialab.formats.reading import read
from partialab.labels.annotation import Annotation
from partialab.labels.relabelling import LabelError
from partialab.labels.sentence import Record


def read_relabelled(
    path: Input,
    change: Callable[[Annotation], Annotation | None],
    *,
    on_bad: Callable[[DataError], None] | None = None,
    notes: Counter[str] | None = None,
    **options: Any,
) -> Iterator[Record]:
    """Like ``read``, with each annotation changed or dropped. A label with no place is a fault."""
    for record in read(path, on_bad=on_bad, notes=notes, **options):
        try:
            changed = tuple(filter(None, map(change, record.annotations)))
        except LabelError as error:
            fault = error_in(path, record.line, str(error))
            if on_bad is None:
                raise fault from None
            on_bad(fault)
        else:
            yield record if changed == record.annotations else replace(record, annotations=changed)
