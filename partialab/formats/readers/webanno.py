"""WebAnno TSV 3, which INCEpTION exports: a row for each token, and a column for each feature."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby

from partialab.errors import DataError
from partialab.formats.native.parser import tokens_of
from partialab.formats.readers import doccano
from partialab.formats.records import objects
from partialab.formats.source import Source
from partialab.formats.tables import fields
from partialab.labels.annotation import Span
from partialab.labels.schema import UNNAMED, make_label
from partialab.labels.sentence import Record
from partialab.labels.tokens import Tokens

_ESCAPE = re.compile(r"\\(->|[][\\|_;*tnrfb])")
_CONTROLS = dict(zip("tnrfb", "\t\n\r\f\b", strict=True))
_STACKED = re.compile(r"((?:\\.|[^|])+?)(?:\[(\d+)\])?(?:\||$)")
_LINKS = re.compile(r"T_(CH|RL)=|\|(ROLE_|.*\.)")
_NOT_TYPES = re.compile(r"\.api\.(lexmorph|segmentation|syntax)\.|\|identifier$")


def recognises(source: Source) -> bool:
    """Whether a line at the top names the format."""
    return any(line.startswith("#FORMAT=WebAnno TSV 3") for line in source.head[:3])


def read(source: Source) -> Iterator[Record | DataError]:
    """A record for each sentence. A document without any span may not have been annotated."""
    layers = [] if source.options.ignore_labels else _layers(source)
    for filled, block in groupby(source.lines(), key=lambda each: bool(each[1].strip())):
        lines = {number: line.rstrip("\t") for number, line in block if filled}
        text = "\n".join(_unescaped(line[6:]) for line in lines.values() if line[:6] == "#Text=")
        rows = {number: line.split("\t") for number, line in lines.items() if line[0] != "#"}
        try:
            if rows:
                tokens, spans = _sentence(text, [*rows.values()], layers)
                said = doccano.complete(spans) if layers else doccano.unless_empty((), source)
                yield Record(text, said, tokens=tokens, line=min(rows))
        except (IndexError, ValueError):
            cause = "the rows of this sentence do not match its #Text= line or the WebAnno header"
            yield source.error(min(rows), f"{cause}; export the document again")


def _layers(source: Source) -> list[dict[str, int]]:
    """For each layer that is read and has spans, the column of each of its facets."""
    declared = [line.strip().rstrip("|").split("|") for line in source.head if line[:3] == "#T_"]
    columns = dict(enumerate(((a, b) for a, *rest in declared for b in rest or [""]), 3))
    names = {i: f"{a.rpartition('.')[2]}.{b}".strip(".") for i, (a, b) in columns.items()}
    rows = (line.split("\t") for _, line in source.lines() if line[:1] != "#")
    cells = {(i, c) for row in rows for i, c in enumerate(map(str.strip, row[3:]), 3) if c != "_"}
    used = {(i, name != "*") for i, cell in cells for name, _ in _STACKED.findall(cell)}
    # A feature without values counts only if it is all that shows the spans of its layer.
    typed = [i for i in columns if (i, True) in used]
    best = {columns[i][0]: i for i in [*(i for i in columns if (i, False) in used), *typed]}
    filled = {i: "|".join(columns[i]) for i in sorted({*typed, *best.values()})}
    spans = [i for i in filled if not _LINKS.search(filled[i])]
    stated = objects.label_keys(source, ["1", "2", "3", *names.values()])
    usual = [i for i in spans if not _NOT_TYPES.search(filled[i])]
    chosen = [i for i in spans if names[i] in stated] if stated else usual
    if len(chosen) > 1 and not stated:
        cause = f"the WebAnno features {fields.listed(names[i] for i in chosen)} all have spans"
        raise source.error(None, f"{cause}; choose one or several with --label-column")
    for index in filled.keys() - chosen:
        advice = " (see --label-column)" if index in spans else ""
        source.notes[f"files whose WebAnno feature {names[index]!r} is not read{advice}"] += 1
    layers = [[*same] for _, same in groupby(chosen, key=lambda i: columns[i][0])]
    return [{columns[i][1] if each[1:] else UNNAMED: i for i in each} for each in layers]


def _sentence(
    text: str, rows: list[list[str]], layers: list[dict[str, int]]
) -> tuple[Tokens, tuple[Span, ...]]:
    tokens = tokens_of([_unescaped(row[2]) for row in rows if "." not in row[0]], text) or ()
    places: dict[object, list[int]] = defaultdict(list)
    types: dict[object, dict[str, str]] = defaultdict(dict)
    count = origin = 0
    for line, row in enumerate(rows):
        offsets = [int(each) for each in row[1].split("-")]
        if is_whole := "." not in row[0]:
            count, origin = count + 1, offsets[0]
        start, end = tokens[count - 1]
        if not is_whole:  # a part of the token above, whose offsets count UTF-16 units
            units = text[start:end].encode("utf-16-le")
            before = (units[: 2 * (offset - origin)].decode("utf-16-le") for offset in offsets)
            start, end = (start + len(each) for each in before)
        for number, layer in enumerate(layers if start < end else ()):
            for facet, index in layer.items():
                values = _STACKED.findall(row[index].strip().removeprefix("_"))
                for stacked, (name, key) in enumerate(values):
                    places[span := (number, key or (line, stacked))] += start, end
                    types[span] |= {} if name == "*" else {facet: _unescaped(name)}
    return tokens, tuple(Span(min(p), max(p), make_label(types[k])) for k, p in places.items())


def _unescaped(cell: str) -> str:
    return _ESCAPE.sub(lambda match: _CONTROLS.get(match[1], match[1]), cell)
