"""The phrases of SemEval-2013 Task 2A: two ids, the first and last token, a polarity, the text."""

import re
from collections.abc import Iterator
from dataclasses import replace

from partialab.errors import DataError
from partialab.formats.readers.doccano import complete, partial
from partialab.formats.source import Source
from partialab.formats.tokens.schemes import joined
from partialab.labels.annotation import Span
from partialab.labels.schema import make_label
from partialab.labels.sentence import Record

_ROW = re.compile(r"(\S+)\t\S+\t([0-9]{1,6})(?:\.0)?\t([0-9]{1,6})(?:\.0)?\t(\w+)\t([^\t]+)\t*")
_POLARITIES = ("positive", "negative", "neutral", "objective", "unknwn")


def recognises(source: Source) -> bool:
    """Whether nearly all of the first lines have these six columns."""
    rows = [_ROW.fullmatch(line) for line in source.head if _is_data(line)]
    return sum(bool(row and row[4].lower() in _POLARITIES) for row in rows) > 0.8 * len(rows)


def read(source: Source) -> Iterator[Record | DataError]:
    """A record for each message, with a span for each of its rows."""
    messages: dict[tuple[str, str], Record] = {}
    skipped: set[str] = set()
    for number, line in source.lines():
        if not _is_data(line):
            continue
        row = _ROW.fullmatch(line)
        if row is None:
            skipped.add(line.split()[0])
            yield source.error(number, "the line does not have the six columns of Task 2A; fix it")
            continue
        key, first, last, text = row[1], int(row[2]), int(row[3]), row[5]
        tokens = joined(text.split(" "))[1]
        if not first <= last < len(tokens):
            cause = f"tokens {first}-{last} do not fit a text of {len(tokens)} tokens; count from 0"
            skipped.add(key)
            yield source.error(number, cause)
            continue
        record = messages.setdefault((key, text), Record(text, id=key, line=number))
        label = () if row[4] == "unknwn" else make_label({"polarity": row[4]})
        spans = [span for each in record.annotations for span in each.spans]
        spans.append(Span(tokens[first][0], tokens[last][1], label))
        messages[key, text] = replace(record, annotations=complete(tuple(spans)))
    for (key, _), record in messages.items():
        marked = partial(record.annotations[0].spans)
        yield replace(record, annotations=marked) if key in skipped else record


def _is_data(line: str) -> bool:
    return bool(line.strip()) and not line.startswith("# ")
