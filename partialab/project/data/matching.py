"""Matching the records of a file to the documents that a project has: by id, else by text."""

import json
import re
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import islice, takewhile
from operator import eq
from typing import Any

from sqlalchemy import Connection

from partialab.formats.source import BadRecord
from partialab.labels import documents
from partialab.labels.annotation import Stretch
from partialab.labels.schema import Schema
from partialab.labels.sentence import Part, Record, quoted
from partialab.store.lookup import Lookup, Stored
from partialab.store.records import count_with_spans, record_ids, sentences_of

_SEPARATE = "or use --separate if the file has ids of its own"
_OTHER_SPLIT = "new records whose id names another text in another split"
_SHARED_ID = "records whose id an earlier record of their file has too, with another text"
# Of the stored copies of one text, only this many are compared with a record. A text with more is
# loaded once, and not for each chunk.
_COPIES = 50


@dataclass(frozen=True)
class Match:
    """The stored document that a record is, or is part of. ``shift`` converts its offsets."""

    stored: Stored
    shift: int
    ranges: Sequence[Stretch]
    """The stored sentences that the record covers."""

    def pieces(self, record: Record) -> list[Record]:
        """The record's labels, divided among the stored sentences."""
        if len(self.ranges) > 1 and documents.has_sentence_label(record):
            raise BadRecord(
                f"the label is for the whole text, which the project has as {len(self.ranges)} "
                "sentences; give spans or a row for each sentence, or use --separate"
            )
        shift, stored = self.shift, self.stored.record
        parts = tuple(
            part._replace(
                start=part.start + shift,
                end=part.end + shift,
                annotations=part.annotations
                and tuple(documents.moved(each, shift) for each in part.annotations),
            )
            for part in record.parts
        )
        if [(part.start, part.end) for part in parts] != list(self.ranges):
            parts = tuple(Part(*each, edited=bool(record.edited)) for each in self.ranges)
        annotations = tuple(documents.moved(each, shift) for each in record.annotations)
        return documents.split(
            replace(stored, annotations=annotations, parts=parts, edited=record.edited)
        )


class Matcher:
    """Matches the files of one import. A file's records never match each other."""

    def __init__(
        self, connection: Connection, import_id: int, notes: Counter[str], *, separate: bool
    ) -> None:
        self._connection, self._import, self._notes = connection, import_id, notes
        self._separate = separate
        self._taken_before: set[int] = set()
        self._taken: set[int] = set()

    def start_file(self) -> None:
        """Let the next records match whatever is stored now."""
        self._lookup = Lookup(self._connection)
        self._taken_before |= self._taken
        self._taken = set()
        self._by_text: dict[str, _Copies] = {}
        self._claimed: dict[object, int] = {}

    def match(self, records: Sequence[Record]) -> Sequence[Match | BadRecord | None]:
        """What each record attaches to, or why it cannot. None for a new document."""
        if not self._lookup.last:
            return [None] * len(records)
        self._load(records)
        found: list[Match | BadRecord | None] = []
        for record in records:
            try:
                match = self._by_own_id(record) or self._by_own_text(record)
                if match is None:
                    self._check_name(record)
            except BadRecord as error:
                found.append(error)
                continue
            found.append(match)
            if match:
                self._taken.add(match.stored.id)
        return found

    def claim_id(self, record: Record, *, unique: bool) -> None:
        """Check that no other text of this file has the record's id."""
        if record.id is None or record.offset is not None or self._separate:
            return
        key, text = hash((str(record.id), _name(record), record.split)), hash(record.text.strip())
        if self._claimed.setdefault(key, text) != text:
            if unique:
                cause = "an earlier record of the file has this id with another text"
                raise BadRecord(f"{cause}; fix the id, or use --separate if they may share it")
            self._notes[_SHARED_ID] += 1

    def _load(self, records: Sequence[Record]) -> None:
        ids = [record.id for record in records if record.id is not None]
        self._by_id: dict[str, list[Stored]] = defaultdict(list)
        for each in self._lookup.with_ids(ids):
            self._by_id[str(each.record.id)].append(each)
        self._by_name: dict[str | None, list[Stored]] = defaultdict(list)
        names = (r.document for r in records if r.document and r.id is None and not r.tokens)
        for each in self._lookup.with_names(names):
            self._by_name[each.record.document].append(each)
        self._by_text = {text: each for text, each in self._by_text.items() if each.are_many}
        unnamed = {record.text.strip() for record in records if record.id is None}
        named = {r.text.strip() for r in records if str(r.id) not in self._by_id} - unnamed
        for texts, other_ids in ((unnamed, True), (named, False)):
            texts = texts - self._by_text.keys()
            for each in self._lookup.with_texts(texts, other_ids=other_ids):
                self._by_text.setdefault(each.record.text.strip(), _Copies()).add(each)
        # A format such as CoNLL holds a document's sentences without its id or its whole text.
        loose = (r.text for r in records if r.tokens and r.id is None and not r.metadata)
        self._by_sentence = self._lookup.with_sentences(loose)

    def _by_own_id(self, record: Record) -> Match | None:
        if record.id is None:
            return None
        named = [each for each in self._by_id[str(record.id)] if _may_be(record, each.record)]
        found = [match for each in named if (match := _placed(record, each))]
        if found:
            split = record.split or "pool"
            return min(
                found, key=lambda m: (m.stored.record.split != split, m.stored.id in self._taken)
            )
        # Several rows of a file may share an id, as the sentences of one review do.
        if self._separate or any(each.id in self._taken for each in named):
            return None
        for each in named:
            stored = each.record
            if record.offset != stored.offset and None not in (record.offset, stored.offset):
                continue
            # Two splits may each number their records from 0.
            if stored.split == (record.split or "pool") or _resembles(record.text, stored.text):
                raise BadRecord(_other_text(record.text, each))
        self._notes[_OTHER_SPLIT] += bool(named)
        return None

    def _check_name(self, record: Record) -> None:
        """Refuse another text for a document that has no id but a name, such as a ``doc_id``."""
        named = self._by_name.get(record.document or "", ())
        if len(named) != 1 or self._separate or (record.id, record.offset) != (None, None):
            return
        (stored,) = named
        whole = len(stored.places) > 1 and not record.tokens and stored.id not in self._taken
        if whole and stored.record.split == (record.split or "pool"):
            raise BadRecord(_other_text(record.text, stored))

    def _by_own_text(self, record: Record) -> Match | None:
        def is_free(stored: Stored) -> bool:
            if stored.id in self._taken:
                return False
            # Two files of bare lines that are imported together each keep their copy of a line.
            bare = record.id is stored.record.id is None and not record.annotations
            return not bare or not (
                stored.import_id == self._import or stored.id in self._taken_before
            )

        copies = self._by_text.get(record.text.strip())
        if copies and (stored := copies.find(record, is_free)):
            return _placed(record, stored)
        stored = self._by_sentence.get(record.text) if record.id is None else None
        if stored and record.tokens and stored.record.split == (record.split or "pool"):
            text = stored.record.text
            place = next(each for each in stored.places if text[slice(*each)] == record.text)
            return Match(stored, place[0], [place])
        return None


class _Copies:
    """The stored documents that have one text, oldest first."""

    def __init__(self) -> None:
        self._all: deque[Stored] = deque()
        self._alike: dict[str, deque[Stored]] = defaultdict(deque)
        self.are_many = False

    def add(self, stored: Stored) -> None:
        self._all.append(stored)
        self._alike[_traits(stored.record)].append(stored)
        self.are_many = len(self._all) > _COPIES

    def find(self, record: Record, is_free: Callable[[Stored], bool]) -> Stored | None:
        """The first that is exactly this record, or else the first that could be."""
        for copies in (self._alike.get(_traits(record), deque()), self._all):
            while copies and not is_free(copies[0]):
                copies.popleft()
            for stored in filter(is_free, islice(copies, _COPIES)):
                if _is_copy(record, stored):
                    return stored
        return None


class StoredDocuments:
    """The project's documents, for a reader of labels that come without their text."""

    def __init__(self, connection: Connection, schema: Schema, split: str | None = None) -> None:
        self._connection, self.schema, self._split = connection, schema, split or "pool"
        self._lookup = Lookup(connection)
        self._named = lru_cache(maxsize=1024)(self._load)

    def texts(self, name: str | int) -> list[str]:
        found = self._named(str(name).strip())
        found = [each for each in found if each.record.split == self._split] or found
        return list(dict.fromkeys(each.record.text for each in found))

    def labelled(self, name: str | int | None, row: int | None) -> Iterator[list[Record]]:
        numbered = [] if row is None else self._rows[row : row + 1]
        named = [] if name is None else [each.id for each in self._named(str(name).strip())]
        return (sentences_of(self._connection, self.schema, key) for key in (*numbered, *named))

    def count_with_spans(self) -> int:
        return count_with_spans(self._connection)

    @cached_property
    def _rows(self) -> list[int]:
        return record_ids(self._connection)

    def _load(self, name: str) -> list[Stored]:
        found = self._lookup.with_ids([name]) or self._lookup.with_names([name])
        if found or not (digits := re.fullmatch(r"([0-9]+)(\.0)?", name)):
            return found
        # A spreadsheet or pandas may have read the id as a number.
        return self._lookup.with_ids("0" * zeros + digits[1] for zeros in range(12))


def new_values(record: Record, stored: Record) -> tuple[dict[str, Any], dict[str, Any]]:
    """What a record adds to its stored document, and where it differs from it, for ``amend``."""
    added, changed, held = {}, {}, stored.metadata
    if record.id is not None and stored.id is None and str(record.id) != stored.document:
        added["id"] = record.id
    for column, values in (("extra", record.extra), ("meta", record.meta)):
        for key, value in values.items() if isinstance(values, dict) else ():
            if key in ("tokens", "document", "split") or value is None:
                continue
            if held.get(key) is None:
                added[f"{column if isinstance(stored.meta, dict | None) else 'extra'}.{key}"] = (
                    value
                )
            elif str(held[key]) != str(value):
                changed[f"{'extra' if key in stored.extra else 'meta'}.{key}"] = value
    return added, changed


def _placed(record: Record, stored: Stored) -> Match | None:
    """Where a record's text is in a document: all of it, or whole sentences at a stated offset."""
    text, whole = record.text.strip(), stored.record.text
    indent = len(record.text) - len(record.text.lstrip())
    if text == whole.strip():
        return Match(stored, len(whole) - len(whole.lstrip()) - indent, list(stored.places))
    if record.offset is None:
        places: Iterable[int] = (start for start, _ in stored.places)
    else:
        places = [record.offset - (stored.record.offset or 0) + indent]
    for start in places:
        if whole.startswith(text, start):
            ranges = [each for each in stored.places if start <= each[0] < start + len(text)]
            exact = ranges and (ranges[0][0], ranges[-1][1]) == (start, start + len(text))
            # With no offset, several sentences are more likely a document that was cut short.
            if exact and (record.offset is not None or len(ranges) == 1):
                return Match(stored, start - indent, ranges)
    return None


def _name(record: Record) -> str | None:
    """Its ``document``, unless that name was made up."""
    return None if documents.is_default_name(record.document) else record.document


def _may_be(record: Record, stored: Record) -> bool:
    """Whether their splits and their documents' names allow them to be the same."""
    if (record.split == "transfer") != (stored.split == "transfer"):
        return False
    return _name(stored) is None or _name(record) in (None, stored.document)


def _is_copy(record: Record, stored: Stored) -> bool:
    """Whether a stored document with the same text is this record, and not another like it."""
    other = stored.record
    # A sentence may well be in two splits by chance, but hardly a whole document.
    if other.split != (record.split or "pool") and len(stored.places) == 1:
        return False
    if not _may_be(record, other) or record.offset not in (None, other.offset):
        return False
    if _name(record) not in (None, other.document, str(other.id)):
        return False
    if other.id is None:
        return not new_values(record, other)[1]
    # A spreadsheet or pandas may have dropped the zeros from an id.
    return record.id is None or str(record.id) == str(other.id).lstrip("0")


def _resembles(text: str, other: str) -> bool:
    """Whether two texts start or end with the same 60 characters."""
    text, other = text.strip(), other.strip()
    return len(text) > 60 and (text[:60] == other[:60] or text[-60:] == other[-60:])


def _traits(record: Record) -> str:
    traits = [record.text, record.split or "pool", record.id, _name(record), record.offset]
    return json.dumps([*traits, record.metadata], sort_keys=True)


def _other_text(text: str, stored: Stored) -> str:
    new, old = text.strip(), stored.record.text.strip()
    same = takewhile(bool, map(eq, new, old))
    at = max(0, sum(same) - 10)
    return (
        f"the project already has this id with another text, from import {stored.import_id}: it "
        f"has {quoted(old[at:], 40)} where this has {quoted(new[at:], 40)}; fix the text or the "
        f"id, {_SEPARATE}"
    )
