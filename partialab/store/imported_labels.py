"""Storing the labels of an import. One that is known adds nothing, and an edit replaces."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any, Literal, NamedTuple

from sqlalchemy import Connection, select

from partialab.labels.annotation import Annotation, Span
from partialab.labels.schema import Schema, label_name
from partialab.labels.sentence import Record
from partialab.labels.settle import in_conflict, settle
from partialab.store.corpus import SCORED, LabelRow, labels_in_force, labels_of
from partialab.store.label_types import LateTypes
from partialab.store.rows import annotation_from, annotation_values, chunks, insert_rows, select_in
from partialab.store.tables import annotation_rows, imports, occurrences, sentences

_OUTDATED = "labels left out because they were corrected after the export"
_PROTECTED = "labels left out because their text has gold labels in dev or test (see --replace)"
_SHARED = "corrected sentences that also occur elsewhere, where their labels change too"

Mode = Literal["add", "replace", "protect"]
"""What to do with a sentence's labels. ``protect`` adds to it only if it has none."""


class Attached(NamedTuple):
    """A sentence as a file has it, and the stored occurrence that it is."""

    piece: Record
    occurrence: int
    mode: Mode


@dataclass(frozen=True)
class Change:
    """A corrected sentence, with the ``id`` of its document. Offsets are into that document."""

    id: str | int | None
    text: str
    added: list[dict[str, Any]]
    removed: list[dict[str, Any]]


class ImportedLabels:
    """``added`` counts what was stored, and ``notes`` what was not."""

    def __init__(self, connection: Connection, import_id: int) -> None:
        self.added = dict.fromkeys(("annotations", "spans", "span_labels"), 0)
        self.changes: list[Change] = []
        self.notes: Counter[str] = Counter()
        self._connection, self._id = connection, import_id
        self._earlier = connection.execute(select(imports.c.id, imports.c.files)).all()
        self.same_file: set[int] = set()
        """The earlier imports of the current file."""

        self._rows: list[dict[str, Any]] = []
        self._replaced: set[int] = set()
        self._doubled: set[int] = set()

    @property
    def changed(self) -> bool:
        """Whether any label was stored or retracted."""
        return bool(self.added["annotations"] or self.changes)

    def start_file(self, path: str) -> None:
        """Name the file of the next labels, so that they can correct its earlier ones."""
        self.same_file = {row.id for row in self._earlier if path != "-" and path in row.files}
        self.same_file.discard(self._id)

    def add(self, pieces: Iterable[tuple[Record, int, int]], repeated: set[int]) -> None:
        """Store the labels of new ``(piece, occurrence, sentence)``.

        The sentences in ``repeated`` occur elsewhere too, so they may have other labels.
        """
        for piece, occurrence, sentence in pieces:
            labels = piece.annotations
            if len(labels) > 1 or (labels and sentence in repeated):
                self._doubled.add(sentence)
            for annotation in dict.fromkeys(labels) if len(labels) > 1 else labels:
                self._store(annotation, piece, occurrence, sentence)
        self._flush()

    def attach(self, pieces: Sequence[Attached], schema: Schema) -> None:
        """Store the labels of sentences that the project already has."""
        pieces = [each for each in pieces if each.piece.annotations or each.piece.edited]
        query = select(occurrences.c.id, occurrences.c.sentence_id)
        wanted = (each.occurrence for each in pieces)
        sentence_of = dict(select_in(self._connection, query, occurrences.c.id, wanted))
        ids, history = set(sentence_of.values()), defaultdict(list)
        for row in select_in(
            self._connection, select(annotation_rows), annotation_rows.c.sentence_id, ids
        ):
            history[row.sentence_id].append(row)
        current = labels_of(self._connection, history, LateTypes(self._connection, schema))
        for each in pieces:
            sentence = sentence_of[each.occurrence]
            labels = current[sentence]
            state = _State(each, sentence, labels, history[sentence], schema)
            if each.mode == "replace":
                self._replace(state)
            else:
                self._extend(state)
            self._doubled.add(sentence)
        self._flush()

    def conflicts(self, schema: Schema) -> int:
        """How many of the sentences that it labelled now have labels that contradict each other."""
        column, count = annotation_rows.c, 0
        scored, late = set(self._connection.scalars(SCORED)), LateTypes(self._connection, schema)
        own = select(sentences).distinct().join(annotation_rows).where(column.import_id == self._id)
        own = own.with_only_columns(sentences.c.id, sentences.c.text)
        for chunk in chunks(self._doubled if self.changed else ()):
            texts = dict(select_in(self._connection, own, sentences.c.id, chunk))
            for key, labels in labels_of(self._connection, texts, late).items():
                groups = defaultdict(list)
                for each in labels:  # each copy of a gold sentence is scored on its own labels
                    groups[each.occurrence if key in scored else None].append(each.annotation)
                count += any(in_conflict(texts[key], each, schema) for each in groups.values())
        return count

    def _extend(self, state: "_State") -> None:
        piece = state.piece
        for annotation in dict.fromkeys(piece.annotations):
            if state.knows(annotation):
                continue
            older = state.corrected_by(annotation, self.same_file)
            if older is None and piece.edited is False and (row := state.superseded(annotation)):
                self.notes[_OUTDATED] += row not in self._replaced
            elif older is None and state.mode == "protect" and state.shown:
                self.notes[_PROTECTED] += 1
            elif older is None or older.id in self._replaced:
                self._store(annotation, piece, state.occurrence, state.sentence)
            else:
                self._store(annotation, piece, state.occurrence, state.sentence, older.id)
                self._report(piece, [older.annotation], [annotation], state.schema)

    def _replace(self, state: "_State") -> None:
        piece, before = state.piece, [each.annotation for each in state.shown]
        new = list(dict.fromkeys(piece.annotations))
        if state.says(new):
            return
        # A type-only or sentence label is not among a document's spans, so it was not deleted.
        kept = {
            each.id
            for each in state.shown
            if piece.piece
            and each.annotation.kind in ("type", "sentence")
            and [a.kind for a in new] == ["spans"]
            and not in_conflict(piece.text, [each.annotation, *new], state.schema)
        }
        going = [key for key in self._replaceable(state) if key not in kept]
        for annotation, older in zip_longest(new, going):
            self._store(annotation, piece, state.occurrence, state.sentence, older)
        if before or piece.edited:
            self._report(piece, before, new, state.schema)
            others = select(occurrences.c.id).where(occurrences.c.sentence_id == state.sentence)
            others = others.where(
                occurrences.c.id != state.occurrence, occurrences.c.split == "pool"
            )
            self.notes[_SHARED] += self._connection.scalar(others.limit(1)) is not None

    def _replaceable(self, state: "_State") -> list[int]:
        """The rows that an occurrence shows, except the gold labels of another copy of its text.

        Rows that a review has overruled go too, or they would return when the review does.
        """
        others = {each.occurrence for each in state.shown} - {None, state.occurrence}
        query = select(occurrences.c.id).where(occurrences.c.split != "pool")
        gold = {key for (key,) in select_in(self._connection, query, occurrences.c.id, others)}
        # What this import has stored for another copy stays, and may conflict.
        rows = (e.id for e in state.shown if e.occurrence not in gold and e.import_id != self._id)
        found = [*rows, *(row.id for row in state.overruled)]
        return [key for key in found if key not in self._replaced]

    def _report(
        self, piece: Record, old: Sequence[Annotation], new: Sequence[Annotation], schema: Schema
    ) -> None:
        start = piece.piece.start if piece.piece else 0

        def spans(labels: Sequence[Annotation]) -> set[Span]:
            settled = settle(piece.text, labels, schema)
            return {span for each in ([settled] if settled else labels) for span in each.spans}

        def described(found: set[Span]) -> list[dict[str, Any]]:
            return [
                {
                    "start": start + s.start,
                    "end": start + s.end,
                    "text": piece.text[s.start : s.end],
                    "label": label_name(s.label),
                }
                for s in sorted(found, key=lambda s: (s.start, s.end, s.label))
            ]

        before, after = spans(old), spans(new)
        change = Change(piece.id, piece.text, described(after - before), described(before - after))
        self.changes.append(change)
        # The spans that stay were stored again, but are not new.
        stay = {s for s in before & after if s.start or not (piece.piece and piece.piece.continued)}
        self.added["spans"] -= len({(s.start, s.end) for s in stay})
        self.added["span_labels"] -= len(stay)

    def _store(
        self,
        annotation: Annotation | None,
        piece: Record,
        occurrence: int,
        sentence: int,
        older: int | None = None,
    ) -> None:
        """Add a row that supersedes ``older``. Without an annotation, it is a retraction."""
        row = annotation_values(annotation)
        row["sentence_id"], row["occurrence_id"], row["import_id"] = sentence, occurrence, self._id
        row["supersedes_id"] = older
        row["continued"] = True if piece.piece and piece.piece.continued else None
        row["continues"] = True if piece.piece and piece.piece.continues else None
        self._rows.append(row)
        if older:
            self._replaced.add(older)
        if annotation:
            self.added["annotations"] += 1
            spans = [(s.start, s.end) for s in annotation.spans if s.start or not row["continued"]]
            self.added["spans"] += len(set(spans))
            self.added["span_labels"] += len(spans)

    def _flush(self) -> None:
        if self._rows:
            insert_rows(self._connection, annotation_rows, self._rows)
        self._rows = []


class _State:
    """The stored labels of an attached sentence: those that are current, and all of its rows."""

    def __init__(
        self,
        attached: Attached,
        sentence: int,
        labels: Sequence[LabelRow],
        rows: Sequence[Any],
        schema: Schema,
    ) -> None:
        self.piece, self.occurrence, self.mode = attached
        self.sentence, self.schema = sentence, schema
        self.shown = labels_in_force(self.occurrence, self.piece, labels, schema)
        gone, current = {row.supersedes_id for row in rows}, {each.id for each in labels}
        stated = [row for row in rows if row.kind != "none"]
        self._superseded = [row for row in stated if row.id in gone]
        originals = {row.amends for row in rows}
        self._relabelled = [row for row in stated if row.id in originals]
        self.overruled = [row for row in stated if row.id not in gone and row.id not in current]

    def knows(self, annotation: Annotation) -> bool:
        """Whether it is stored, or is what the stored labels come to, as an export may write."""
        stored = [each.annotation for each in self.shown]
        stored += map(annotation_from, (*self.overruled, *self._relabelled))
        if _plain(annotation) in map(_plain, stored):
            return not self._adds_seam()
        return annotation == annotation.anonymous() and self.says([annotation])

    def says(self, labels: Sequence[Annotation]) -> bool:
        """Whether the current labels come to the same as these."""
        if not (labels and self.shown):
            return not (labels or self.shown)
        old, new = (
            settle(self.piece.text, each, self.schema)
            for each in ([each.annotation for each in self.shown], labels)
        )
        return bool(old and new and _plain(old) == _plain(new)) and not self._adds_seam()

    def superseded(self, annotation: Annotation) -> int | None:
        """The row of this annotation, if it has been corrected or retracted."""
        plain = _plain(annotation)
        return next((r.id for r in self._superseded if _plain(annotation_from(r)) == plain), None)

    def corrected_by(self, new: Annotation, same_file: set[int]) -> LabelRow | None:
        """The conflicting label from an older copy of this file, which ``new`` corrects."""
        for each in self.shown:
            old = each.annotation
            if (
                each.import_id in same_file
                and each.occurrence == self.occurrence
                and old not in self.piece.annotations
                and old.annotator == new.annotator
                and in_conflict(self.piece.text, [old, new], self.schema, self.piece.tokens)
            ):
                return each
        return None

    def _adds_seam(self) -> bool:
        """Whether only the file has a span that runs across one of this sentence's ends."""
        piece = self.piece.piece
        return piece is not None and (
            piece.continued > any(each.continued for each in self.shown)
            or piece.continues > any(each.continues for each in self.shown)
        )


def _plain(annotation: Annotation) -> Annotation:
    """Without what an export may add or reorder: the types added after it, and its spans' order."""
    spans = tuple(sorted(annotation.spans, key=lambda span: (span.start, span.end)))
    return replace(annotation, spans=spans, unasked=())
