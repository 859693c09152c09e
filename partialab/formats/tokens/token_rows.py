"""Sentences from rows of tokens and tags, for CoNLL files and for tables."""

import hashlib
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice

from partialab.errors import DataError
from partialab.formats.native.parser import tokens_of
from partialab.formats.records.objects import PREDICTED_NOTE
from partialab.formats.source import HAS_NUL, Source
from partialab.formats.tables.delimited import Row
from partialab.formats.tokens import columns
from partialab.formats.tokens.columns import MISC, Columns
from partialab.formats.tokens.schemes import BadTag, Scheme, joined, parse_tag, runs
from partialab.labels.annotation import Annotation, Span
from partialab.labels.schema import Label, make_label
from partialab.labels.sentence import Record, quoted
from partialab.labels.tokens import Tokens

DOCSTART = "-DOCSTART-"
COMMENT = re.compile(r"#+ +\S")
PREDICTED = "# predicted = true"

Rows = Callable[[], Iterable[Row]]
"""Returns the rows from the start of the file. A row without cells ends a sentence."""

_SAMPLE = 5_000
_GLUED = "SpaceAfter=No"
_POLARITIES = {"POS": "positive", "NEG": "negative", "NEU": "neutral"}


def records(source: Source, rows: Rows, header: list[str] | None) -> Iterator[Record | DataError]:
    """A record for each sentence."""
    first = [row.cells for row in islice(filter(is_token, rows()), _SAMPLE)]
    layout = columns.choose(first, header, source)
    characters = are_characters([row[layout.token] for row in first if len(row) == layout.width])
    digests: dict[int, hashlib.blake2b] = {}
    labelled = not source.options.ignore_labels

    def sequences() -> Iterator[list[str]]:
        for document, _, block in _sentences(rows(), layout):
            whole = [row for row in block if len(row.cells) == layout.width]
            words = " ".join(row.cells[layout.token] for row in whole) + "\n"
            digests.setdefault(document, hashlib.blake2b(digest_size=16)).update(words.encode())
            yield from _layers(whole, layout) if labelled else ()

    scheme = Scheme.of(sequences(), source)
    fingerprints = _fingerprints(digests) if any(digests) else {}
    name = source.path.name.removesuffix(".gz") if source.path else source.name
    name = name.encode(errors="replace").decode()
    for document, comments, block in _sentences(rows(), layout):
        if comments:
            source.notes["comment lines left out"] += len(comments)
        try:
            text, tokens = _text(block, layout, comments, characters, source)
            if len(tokens) < len(block):
                block = [row for row in block if row.cells[layout.token].strip()]
            annotations = _annotations(block, tokens, layout, scheme, source) if labelled else ()
        except BadTag as error:
            yield source.error(block[error.index].line, str(error))
            continue
        if not block:
            continue
        if PREDICTED in comments and not source.options.keep_predicted:
            source.notes[PREDICTED_NOTE] += 1
            annotations = ()
        own = None if characters else tokens
        record = Record(text, annotations, tokens=own, line=block[0].line)
        if fingerprints:
            number, fingerprint = fingerprints[document]
            record = replace(record, document=f"{name}#{number}", fingerprint=fingerprint)
        yield record


def are_characters(words: Sequence[str]) -> bool:
    """Whether a file's tokens are single characters, with blank ones or in an East Asian script."""
    single = [word for word in words if len(word) <= 1]
    asian = sum(word >= "\u0e00" and word.isalpha() for word in single) * 2 > len(words)
    return len(single) > 0.9 * len(words) and (asian or not all(map(str.strip, single)))


def text_of(
    words: list[str], texts: Sequence[object], characters: bool, source: Source
) -> tuple[str, Tokens]:
    """The first of ``texts`` that the words spell, or else the words joined, and their offsets."""
    if blanks := len(words) - len(filled := [*filter(None, map(str.strip, words))]):
        source.notes["blank tokens left out"] += blanks
    spelled = characters and "".join(word.strip() or " " for word in words).strip()
    for text in (*texts, spelled):
        if isinstance(text, str) and (tokens := tokens_of(list(filled), text)):
            return text, tokens
    return joined(filled)


def _fingerprints(digests: dict[int, hashlib.blake2b]) -> dict[int, tuple[int, str]]:
    """The number of each document, and a fingerprint that does not depend on the file's name."""
    repeats: Counter[str] = Counter()
    found = {}
    for number, (document, digest) in enumerate(digests.items(), 1):
        repeats[content := digest.hexdigest()] += 1
        found[document] = number, f"{content}-{repeats[content]}"
    return found


def is_token(row: Row) -> bool:
    """Whether a row is surely a token, before the columns are known."""
    if not row.cells or _starts_document(row):
        return False
    return row.cells[0][:1] != "#" or bool(parse_tag(row.cells[-1]) and "=" not in row.cells)


def _starts_document(row: Row) -> bool:
    is_new = row.may_be_comment and " ".join(row.cells).split()[1:2] == ["newdoc"]
    return is_new or row.cells[0].upper() == DOCSTART


def _is_comment(row: Row, layout: Columns) -> bool:
    """Whether a line that starts with ``#`` is a comment, and not a token with its tag."""
    if len(row.cells) != layout.width or COMMENT.match(row.cells[0]) or "=" in row.cells[1:-1]:
        return True
    tag = row.cells[layout.tags[0]] if layout.tags else "O"
    if parse_tag(tag) or tag in layout.seen or (len(tag) == 1 and not tag.isdigit()):
        return layout.universal
    return row.may_be_comment or (columns.share_of_tags([*layout.seen]) == 1 and not tag.isupper())


def _sentences(rows: Iterable[Row], layout: Columns) -> Iterator[tuple[int, list[str], list[Row]]]:
    """For each sentence: how many documents have started, its comments, and its rows."""
    document, named = 0, None
    comments: list[str] = []
    block: list[Row] = []
    for row in chain(rows, [Row(0, [DOCSTART])]):
        mark = row.cells[0][:1] if row.cells else ""
        starts = mark in ("#", "-") and _starts_document(row)
        ends = starts or (not row.cells and layout.sentence is None)
        name = layout.sentence is not None and "".join(row.cells[layout.sentence :][:1])
        if name and name != named:
            ends, named = True, name
        if ends and block:
            yield document, comments, _as_written(block, layout) if layout.universal else block
            comments, block = [], []
        if starts or not row.cells:
            document += starts
        elif mark == "#" and (row.may_be_comment or not block) and _is_comment(row, layout):
            comments.append(" ".join(row.cells).strip())
        else:
            block.append(row)


def _as_written(rows: list[Row], layout: Columns) -> list[Row]:
    """CoNLL-U without empty nodes. A multiword token is split only if its words spell it."""
    if any(len(row.cells) != layout.width for row in rows):
        return rows
    found: list[Row] = []
    for row in (rest := (row for row in rows if "." not in row.cells[0])):
        words = [row]
        if extent := re.fullmatch(r"(\d{1,9})-(\d{1,9})", row.cells[0]):
            words = list(islice(rest, max(0, int(extent[2]) - int(extent[1]) + 1)))
            tagged = [w for w in (row, *words) if {*chain(*_layers([w], layout))} - {"O", "_", ""}]
            if row in tagged or "".join(word.cells[1] for word in words) != row.cells[1]:
                words = [*tagged, *words, row][:1]
                words[0].cells[1] = row.cells[1]
            for word in words if _GLUED in row.cells[MISC] else words[:-1]:
                word.cells[MISC] += f"|{_GLUED}"
        found += words
    return found


def _layers(rows: list[Row], layout: Columns) -> list[list[str]]:
    if layout.key is None:
        return [[row.cells[index] for row in rows] for index in layout.tags]
    items = (columns.items_of(row.cells[MISC]) for row in rows)
    tags = ["|".join(value for key, value in each if key == layout.key) for each in items]
    # In a file that writes O, a sentence without any tag was not annotated.
    return [[tag or "O" for tag in tags] if any(tags) or "O" not in layout.seen else tags]


def _text(
    rows: list[Row], layout: Columns, comments: list[str], characters: bool, source: Source
) -> tuple[str, Tokens]:
    for index, row in enumerate(rows):
        if problem := _problem(row.cells, layout):
            raise BadTag(index, problem)
    words, texts = [row.cells[layout.token] for row in rows], []
    if len(words) > 1 and not any(map(str.strip, words)):
        raise BadTag(0, "every token of the sentence is blank; fill them in, or use --text-column")
    if layout.universal:
        texts = [re.sub("^# ?text ?= ?", "", comment) for comment in comments]
        spaced = (row.cells[layout.token] + " " * (_GLUED not in row.cells[MISC]) for row in rows)
        texts.append("".join(spaced).strip())
    return text_of(words, texts, characters, source)


def _annotations(
    rows: list[Row], tokens: Tokens, layout: Columns, scheme: Scheme, source: Source
) -> tuple[Annotation, ...]:
    if not layout.opinions:
        return scheme.annotations(_layers(rows, layout), tokens, source)
    found = runs([_opinion(row.cells) for row in rows])
    spans = tuple(Span(tokens[a][0], tokens[b - 1][1], label) for a, b, label in found)
    return (Annotation("type", spans),)


def _problem(cells: list[str], layout: Columns) -> str | None:
    if len(cells) != layout.width:
        return (
            f"{quoted(' '.join(cells))} has {len(cells)} column(s) where the rest of the "
            f"file has {layout.width}; put one token and its tag on each line, with tabs between"
        )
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
