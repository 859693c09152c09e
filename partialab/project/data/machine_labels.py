"""A machine's answers in a file. Its mistakes make an answer incomplete, and never add a type."""

import shlex
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from sqlalchemy import Connection

from partialab.errors import PartialabError
from partialab.labels.annotation import Annotation, weakened
from partialab.labels.schema import UNNAMED, Label, Schema
from partialab.labels.sentence import Record
from partialab.project.data.label_checks import ImportLabels
from partialab.store import corpus, votes
from partialab.store.label_types import Pair
from partialab.store.votes import NewVote
from partialab.units import tally

Document = tuple[Record, list[Record]]
"""A record, and its sentences with their shares of its labels."""

_DEFAULT_RUN = "run-1"
_TYPES_SHOWN = 8
_FAILED = "answers with an unknown type or a misplaced span, whose unmarked words are left unknown"
_TYPES_ONLY = "answers that mark no span, and only help to type the spans of other machines"
_REPEATED = "further answers by one run about the same sentence, left out"


def known_only(annotation: Annotation, is_known: Callable[[Pair], bool]) -> Annotation:
    """The annotation itself if it has only known types, or else an incomplete one without the rest.

    A span goes if none of its types is known.
    """
    if all(map(is_known, annotation.pairs())):
        return annotation

    def known(label: Label) -> Label:
        return tuple(filter(is_known, label))

    kept = (span for span in annotation.spans if known(span.label) or not span.label)
    spans = (replace(span, label=known(span.label)) for span in kept)
    labels = tuple(filter(None, map(known, annotation.labels)))
    return replace(annotation, spans=tuple(dict.fromkeys(spans)), labels=labels, complete=False)


class MachineLabels(ImportLabels):
    """Converts answers to the project's types. Only a project that has none takes the file's."""

    def __init__(self, schema: Schema, **options: Any) -> None:
        super().__init__(schema, **{**options, "closed": False})
        self._names = {"", *(name for _, name in schema.pairs())}
        self._unknown: Counter[Pair] = Counter()
        self._other_facets: set[str] = set()

    def change(self, annotation: Annotation) -> Annotation | None:
        """The answer as it will be stored."""
        if not (facets := self._before.names):
            return super().change(annotation)
        # Relabelling would refuse a plain name that belongs to no facet.
        annotation = self.relabelling.apply(self._checked(annotation, self._has_a_facet))
        if others := {facet for facet, _ in annotation.pairs()} - set(facets):
            self._other_facets |= others
            annotation = annotation.with_facets(facets)
        return weakened(self._checked(annotation, self._known.__contains__), self._kind or "full")

    def count(self, record: Record) -> None:
        """Count a sentence that was read."""
        self.kinds[record.annotations[0].kind if record.annotations else "none"] += 1
        self.used |= dict.fromkeys(pair for each in record.annotations for pair in each.pairs())

    def warnings(self, again: str) -> Iterator[str]:
        """Warnings about the types and facets that were left out."""
        yield from super().warnings(again)
        if self._other_facets:
            names = ", ".join(sorted(self._other_facets))
            yield f"Facets that the project does not have were left out: {names}."
        if self._unknown:
            counts: Counter[str] = Counter(name for _, name in self._unknown.elements())
            more = " and more" * (len(counts) > _TYPES_SHOWN)
            yield (
                "Types that the project does not have were left out: "
                f"{tally(dict(counts.most_common(_TYPES_SHOWN)))}{more}. If one is real, "
                f"add it with `{self._adding_command()}`, or rename it with --map NEW=OLD, and "
                "import the file again."
            )

    def _adding_command(self) -> str:
        """The command that adds the commonest of the types that were left out."""
        (((facet, name), _),) = self._unknown.most_common(1)
        names = self._before.names
        where = ["--facet", facet if facet in names else "FACET"] if len(names) > 1 else []
        return shlex.join(["partialab", "types", "add", name, *where])

    def _has_a_facet(self, pair: Pair) -> bool:
        facet, name = pair
        return facet != UNNAMED or self.relabelling.renames.get(name, name) in self._names

    def _checked(self, annotation: Annotation, is_known: Callable[[Pair], bool]) -> Annotation:
        self._unknown.update(pair for pair in annotation.pairs() if not is_known(pair))
        return known_only(annotation, is_known)


class VoteImport:
    """Stores the answers of one import as votes. ``count`` is how many were new or changed."""

    def __init__(
        self, connection: Connection, name: str, import_id: int, notes: Counter[str]
    ) -> None:
        known = votes.stored_machines(connection).get(name)
        if known and known.kind != votes.FILE:
            raise PartialabError(
                f"The machine {name!r} is one that partialab runs, so it cannot take answers from "
                "a file. Give --machine another name."
            )
        self._connection, self._name, self._import, self._notes = connection, name, import_id, notes
        self._scored = set(connection.scalars(corpus.SCORED))
        self._documents: set[int] = set()
        self._answered: set[int] = set()
        self.count = self.read = 0

    def with_new_text(self, documents: Sequence[Document]) -> list[Document]:
        """The unmatched documents that are worth storing, without their labels.

        Known text is stored again only under an id of its own, and never if it is scored.
        """
        texts = {piece.text for _, pieces in documents for piece in pieces}
        ids, new = votes.sentence_ids(self._connection, texts), []
        for whole, pieces in documents:
            found = [ids.get(piece.text) for piece in pieces]
            known = all(found) and (whole.id is None or self._scored.issuperset(found))
            if not known and (key := hash((whole.id, whole.text))) not in self._documents:
                self._documents.add(key)
                new.append((whole, [replace(piece, annotations=()) for piece in pieces]))
        return new

    def add(self, documents: Sequence[Document]) -> None:
        """Store a vote for each run and sentence of documents whose text is stored."""
        texts = {piece.text for _, pieces in documents for piece in pieces}
        ids, new = votes.sentence_ids(self._connection, texts), []
        for whole, pieces in documents:
            for piece in pieces:
                # An incomplete answer leaves no share in a sentence where it has no span.
                silent = (each.with_ranges((), ()) for each in whole.annotations)
                runs = {each.annotator for each in piece.annotations}
                missing = [e for e in silent if e.annotator not in runs and not e.complete]
                for answer in (*piece.annotations, *missing):
                    vote = _vote(ids[piece.text], answer)
                    if (key := hash(vote[:2])) in self._answered:
                        self._notes[_REPEATED] += 1
                        continue
                    self._answered.add(key)
                    self._notes[_FAILED] += vote.outcome != "label"
                    self._notes[_TYPES_ONLY] += answer.kind == "sentence"
                    new.append(vote)
        if new:
            machine = votes.add_machine(self._connection, self._name, votes.FILE, {})
            self.read += len(new)
            self.count += votes.add_votes(
                self._connection, machine, new, import_id=self._import, skip_repeats=True
            )


def _vote(sentence_id: int, answer: Annotation) -> NewVote:
    """An answer has failed if it should have listed every span or type, and does not."""
    run, failed = answer.annotator or _DEFAULT_RUN, not answer.complete and answer.kind != "spans"
    if answer.kind != "sentence":
        answer = replace(answer, labels=())
    usable = not failed or answer.spans or answer.labels
    return NewVote(sentence_id, run, "invented" if failed else "label", answer if usable else None)
