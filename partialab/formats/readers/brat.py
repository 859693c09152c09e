"""brat's standoff files: a document in ``NAME.txt``, and its spans in ``NAME.ann``."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace

from partialab.errors import DataError
from partialab.formats.inputs import partner
from partialab.formats.readers import doccano, document
from partialab.formats.records import offsets
from partialab.formats.records.offsets import Mark
from partialab.formats.source import HAS_NUL, BadRecord, Source, opened
from partialab.labels.annotation import Span
from partialab.labels.schema import make_label
from partialab.labels.sentence import Record, quoted

_ENTITY = re.compile(r"(T\d+)\s+(\S+) +(\d{1,9} +\d{1,9}(?:;\d{1,9} +\d{1,9})*)(?:\s(.*))?")
_ATTRIBUTE = re.compile(r"[AM]\d+\s+(\S+) +(\S+)(?: +(\S+))?\s*")
_OTHER = re.compile(r"([RENAM]\d+|[#*]\d*)\s")


def recognises(source: Source) -> bool:
    """Whether this is an ``.ann`` file, or a text that has one."""
    if source.path and partner(source.path):
        return True
    return bool(source.head and _ENTITY.fullmatch(source.head[0]))


def read(source: Source) -> Iterator[Record | DataError]:
    """One record for the pair, whichever of its files is given."""
    if not (other := source.path and partner(source.path)):
        cause = "brat needs NAME.txt and NAME.ann in one folder; import either file, or the folder"
        raise source.error(None, cause)
    with opened(other, source.options, source.notes) as second:
        second.open().close()  # an encoding error must not be skipped as a bad record
        texts, spans = (second, source) if source.suffix == ".ann" else (source, second)
        record = document.whole(texts)
        try:
            found = doccano.unless_empty(_spans(spans, record.text), source)
        except DataError as error:
            yield error
        except BadRecord as error:
            yield spans.error(None, str(error))
        else:
            yield replace(record, annotations=found)


def _spans(source: Source, text: str) -> tuple[Span, ...]:
    marks: dict[str, list[Mark]] = {}
    attributes: dict[str, dict[str, str]] = defaultdict(dict)
    left_out: Counter[str] = Counter()
    for number, line in source.lines():
        if "\0" in line:
            raise source.error(number, HAS_NUL)
        if entity := _ENTITY.fullmatch(line.strip()):
            if entity[1] in marks:
                raise source.error(number, f"{entity[1]} is the id of two spans; renumber one")
            label = make_label(offsets.type_name(entity[2], source))
            ranges = [tuple(map(int, part.split())) for part in entity[3].split(";")]
            stated = entity[4] if len(ranges) == 1 else None
            marks[entity[1]] = [Mark(start, end, label, stated or None) for start, end in ranges]
            left_out["discontinuous spans read as one span per part"] += len(ranges) > 1
        elif (attribute := _ATTRIBUTE.fullmatch(line)) and attribute[3]:
            attributes[attribute[2]][attribute[1]] = attribute[3]
        elif _OTHER.match(line):
            left_out["relations, events, flags and notes left out"] += 1
        elif line.strip():
            cause = f"{quoted(line)} is not brat standoff; write T1, a tab, and TYPE START END"
            raise source.error(number, cause)
    wanted = {name.casefold() for name in source.options.label_columns}
    found = []
    for key, parts in marks.items():
        facets = {k: v for k, v in attributes[key].items() if k.casefold() in wanted}
        for name in attributes[key].keys() - facets.keys():
            left_out[f"attributes {name!r} left out (--label-column makes them a facet)"] += 1
        found += [m._replace(label=make_label({**dict(m.label), **facets})) for m in parts]
    source.notes.update(+left_out)
    return tuple(sorted(offsets.placed(found, text, source), key=lambda span: span.start))
