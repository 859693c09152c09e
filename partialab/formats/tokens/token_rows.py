"""Sentences from rows of tokens and tags, for CoNLL files and for tables."""

import hashlib
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import islice

from partialab.errors import DataError
from partialab.formats.native.parser import PREDICTED_NOTE
from partialab.formats.source import HAS_NUL, Source
from partialab.formats.tables.delimited import Row
from partialab.formats.tokens import columns
from partialab.formats.tokens.columns import Columns
from partialab.formats.tokens.schemes import BadTag, Scheme, joined, parse_tag, runs
from partialab.labels.annotation import Annotation, Span
from partialab.labels.schema import Label, make_label
from partialab.labels.sentence import Record, quoted

DOCSTART = "-DOCSTART-"
COMMENT = re.compile(r"#+ +\S")
PREDICTED = "# predicted = true"

Rows = Callable[[], Iterable[Row]]
"""Returns the rows from the start of the file. A row without cells ends a sentence."""

_SAMPLE = 5_000
_POLARITIES = {"POS": "positive", "NEG": "negative", "NEU": "neutral"}


def records(source: Source, rows: Rows, header: list[str] | None) -> Iterator[Record | DataError]:
    """A record for each sentence, whose text is its tokens joined by single spaces."""
    first = islice((row for row in rows() if _is_token(row)), _SAMPLE)
    layout = columns.choose([row.cells for row in first], header, source)
    digests: dict[int, hashlib.blake2b] = {}

    def sequences() -> Iterator[list[str]]:
        for document, _, block in _sentences(rows(), layout):
            whole = [row for row in block if len(row.cells) == layout.width]
            words = " ".join(row.cells[layout.token] for row in whole) + "\n"
            digests.setdefault(document, hashlib.blake2b(digest_size=16)).update(words.encode())
            yield from _layers(whole, layout)

    scheme = Scheme.of(sequences(), source)
    fingerprints = _fingerprints(digests) if any(digests) else {}
    name = source.path.name.removesuffix(".gz") if source.path else source.name
    name = name.encode(errors="replace").decode()
    for document, comments, block in _sentences(rows(), layout):
        if comments:
            source.notes["comment lines left out"] += len(comments)
        if not block:
            continue
        try:
            record = _record(block, layout, scheme, source)
        except BadTag as error:
            yield source.error(block[error.index].line, str(error))
            continue
        if PREDICTED in comments and not source.options.keep_predicted:
            source.notes[PREDICTED_NOTE] += 1
            record = replace(record, annotations=())
        if fingerprints:
            number, fingerprint = fingerprints[document]
            record = replace(record, document=f"{name}#{number}", fingerprint=fingerprint)
        yield record


def _fingerprints(digests: dict[int, hashlib.blake2b]) -> dict[int, tuple[int, str]]:
    """The number of each document, and a fingerprint that does not depend on the file's name."""
    repeats: Counter[str] = Counter()
    found = {}
    for number, (document, digest) in enumerate(digests.items(), 1):
        repeats[content := digest.hexdigest()] += 1
        found[document] = number, f"{content}-{repeats[content]}"
    return found


def _is_token(row: Row) -> bool:
    if not row.cells or _starts_document(row):
        return False
    return not row.may_be_comment or parse_tag(row.cells[-1]) is not None


def _starts_document(row: Row) -> bool:
    return row.cells[0].upper() == DOCSTART


def _is_comment(row: Row, layout: Columns) -> bool:
    """A line such as ``# id = 3`` above a sentence, but not the token ``#`` with its tag."""
    if not row.may_be_comment:
        return False
    if "=" in row.cells[1:-1] or len(row.cells) != layout.width or not row.cells[-1]:
        return True
    tag = row.cells[layout.tags[0]] if layout.tags else "O"
    return parse_tag(tag) is None and len(tag) > 1


def _sentences(rows: Iterable[Row], layout: Columns) -> Iterator[tuple[int, list[str], list[Row]]]:
    """For each sentence: how many documents have started, its comments, and its rows."""
    document, named = 0, None
    comments: list[str] = []
    block: list[Row] = []
    for row in rows:
        starts = bool(row.cells) and _starts_document(row)
        ends = starts or (not row.cells and layout.sentence is None)
        name = layout.sentence is not None and "".join(row.cells[layout.sentence :][:1])
        if name and name != named:
            ends, named = True, name
        if ends and block:
            yield document, comments, block
            comments, block = [], []
        if starts or not row.cells:
            document += starts
        elif not block and _is_comment(row, layout):
            comments.append(" ".join(row.cells).strip())
        elif not (layout.universal and not row.cells[0].isdigit() and len(row.cells) == 10):
            block.append(row)  # but not CoNLL-U's ranges and empty nodes
    if block:
        yield document, comments, block


def _layers(rows: list[Row], layout: Columns) -> list[list[str]]:
    layers = [[row.cells[index] for row in rows] for index in layout.tags]
    if layout.universal and layout.tags == (9,):
        found = map(columns.FEATURE.search, layers[0])
        return [[match[1] if match else "O" for match in found]]
    return layers


def _record(rows: list[Row], layout: Columns, scheme: Scheme, source: Source) -> Record:
    for index, row in enumerate(rows):
        if problem := _problem(row.cells, layout):
            raise BadTag(index, problem)
    text, tokens = joined([row.cells[layout.token] for row in rows])
    if layout.opinions:
        found = runs([_opinion(row.cells) for row in rows])
        spans = tuple(Span(tokens[a][0], tokens[b - 1][1], label) for a, b, label in found)
        annotations: tuple[Annotation, ...] = (Annotation("type", spans),)
    else:
        annotations = scheme.annotations(_layers(rows, layout), tokens, source)
    return Record(text, annotations, tokens=tokens, line=rows[0].line)


def _problem(cells: list[str], layout: Columns) -> str | None:
    if len(cells) != layout.width:
        return (
            f"{quoted(' '.join(cells))} has {len(cells)} column(s) where the rest of the "
            f"file has {layout.width}; put one token and its tag on each line"
        )
    if not cells[layout.token].strip():
        return "the token is empty or only whitespace; fill it in, or remove the line"
    line = "".join(cells)
    if "\0" in line:
        return HAS_NUL
    if "\n" in line or "\r" in line:
        return 'a cell spans several lines; write a token that is a quote as """"'
    return None


def _opinion(cells: list[str]) -> Label:
    """A label with the facets and names of SemEval's XML, so that the two can be used together."""
    if cells[1] in ("O", "o"):
        return ()
    name = cells[1].removeprefix("T-") or cells[1]
    category = {} if cells[2] == "NIL" else {"category": cells[2]}
    return make_label({"polarity": _POLARITIES.get(name, name), **category})
