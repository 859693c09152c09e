"""Labelling every occurrence of a term at once."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from sqlalchemy import Connection

from partialab.labels.amending import amended, is_in_longer_span, stated
from partialab.labels.annotation import Stretch
from partialab.labels.schema import Label, Schema, label_name
from partialab.labels.search import Pattern, Usage, usages
from partialab.labels.settle import in_conflict, settle
from partialab.project.data.finding import Hit, has_type, hits_of, usages_in
from partialab.project.results import Result
from partialab.project.workspace import Workspace
from partialab.store import corpus, label_types, queues, search
from partialab.store.relabels import ANNOTATOR, Edit, store_relabel

_EXAMPLES = 3
_SPELLINGS = 10


@dataclass(frozen=True)
class Example:
    """A place in a ``sentence``, and how it was labelled ``before``."""

    sentence: str
    start: int
    end: int
    before: str


@dataclass(frozen=True)
class Relabelled(Result):
    """How many occurrences were ``changed``, or would be, and what they were ``before``."""

    label: str
    changed: int
    before: dict[str, int]
    unchanged: int
    """Those that already had the label."""

    in_longer_spans: int
    protected: int
    """Those in dev, test, held-out or audited sentences. Like the last, they are left alone."""

    spellings: dict[str, int]
    examples: list[Example]
    dry_run: bool
    import_id: int | None = None
    """The number to give to ``undo``."""


@dataclass(frozen=True)
class Relabel:
    """What to look for, and its new ``label``, which is None for no span."""

    text: str
    pattern: Pattern
    label: str | None
    only_type: str | None = None
    all_splits: bool = False
    labelled_only: bool = False


def relabel(space: Workspace, request: Relabel, *, dry_run: bool) -> Relabelled:
    """Change the labels that disagree, and label the occurrences that have none."""
    with space.database.transaction(write=not dry_run) as connection:
        schema = space.schema(connection)
        label = None if request.label is None else _label(request.label, schema)
        wanted = schema.label(request.only_type) if request.only_type is not None else None
        hits, _ = hits_of(connection, request.pattern, schema)
        protected = set() if request.all_splits else search.measuring(connection)
        copies = dict.fromkeys(hits, 1) | search.copies(connection)
        before, left, spellings = Counter[str](), Counter[str](), Counter[str]()
        examples, edits = list[Example](), defaultdict[int, list[Edit]](list)
        beneath = _beneath_audits(connection, hits, schema)

        def places_in(hit: Hit, guarded: bool) -> Iterator[tuple[Stretch, Usage, str | None]]:
            for place, usage in zip(hit.places, usages_in(hit, hit.labels, schema), strict=True):
                if has_type(usage, wanted) and (
                    usage.kind != "unknown" or not request.labelled_only
                ):
                    yield place, usage, _reason_to_leave(hit, place, usage, label, guarded)

        for key, hit in hits.items():
            places = []
            guarded = key in protected or (key in beneath and not request.all_splits)
            for place, usage, reason in places_in(hit, guarded):
                if reason:
                    left[reason] += copies[key]
                    continue
                places.append(place)
                before[usage.name] += copies[key]
                spellings[hit.text[slice(*place)]] += copies[key]
                if sum(each.before == usage.name for each in examples) < _EXAMPLES:
                    examples.append(Example(hit.text, *place, usage.name))
            edits[key] += _edits(hit, places, label, schema)
        # To a model, an audited sentence must look like any other, or it could not stand for them.
        for key, hit in beneath.items():
            places = [place for place, _, reason in places_in(hit, key in protected) if not reason]
            edits[key] += [e for e in _edits(hit, places, label, schema) if e not in edits[key]]
        name, number = "no span" if label is None else label_name(label), None
        if before and not dry_run:
            label_types.add_types(connection, schema)
            space.note_guidelines(connection)
            number = store_relabel(connection, f"{request.text!r} as {name}", edits)
    counts = left["unchanged"], left["longer"], left["protected"]
    was, spelled = dict(before.most_common()), dict(spellings.most_common(_SPELLINGS))
    return Relabelled(name, before.total(), was, *counts, spelled, examples, dry_run, number)


def _beneath_audits(
    connection: Connection, hits: Mapping[int, Hit], schema: Schema
) -> dict[int, Hit]:
    """The audited sentences among the hits, with the labels that they would have otherwise."""
    answered = {q.sentence_id for q in queues.audits(connection) if q.state == "answered"}
    ids, late = answered & hits.keys(), label_types.LateTypes(connection, schema)
    labels = corpus.labels_of(connection, ids, late, audits=False)
    return {key: hits[key]._replace(labels=labels.get(key, ())) for key in ids}


def _label(typed: str, schema: Schema) -> Label:
    return () if typed == label_name(()) and not schema.facets else schema.label(typed)


def _reason_to_leave(
    hit: Hit, place: Stretch, usage: Usage, label: Label | None, protected: bool
) -> str | None:
    if _says(usage, label):
        return "unchanged"
    crosses_seam = usage.kind != "no span" and any(
        (each.continued and not place[0]) or (each.continues and place[1] == len(hit.text))
        for each in hit.labels
    )
    if crosses_seam or is_in_longer_span(place, [each.annotation for each in hit.labels]):
        return "longer"
    return "protected" if protected else None


def _says(usage: Usage, label: Label | None) -> bool:
    if label is None:
        return usage.kind == "no span"
    return usage.kind == "span" and has_type(usage, label)


def _edits(hit: Hit, places: Sequence[Stretch], label: Label | None, schema: Schema) -> list[Edit]:
    """A sentence label cannot be changed in one place, so it goes if it no longer fits."""
    if not places:
        return []
    marks = [each for each in hit.labels if each.annotation.kind != "sentence"]
    edits = [Edit(each, amended(each.annotation, places, label)) for each in marks]
    said = [edit.new for edit in edits if edit.new]
    settled = settle(hit.text, said, schema)
    bounded = [each for each in said if each.kind != "type" or label is None]
    now = usages(places, bounded, settled if bounded else None)
    if open_places := [p for p, usage in zip(places, now, strict=True) if not _says(usage, label)]:
        said.append(replace(stated(open_places, label), annotator=ANNOTATOR))
        edits.append(Edit(None, said[-1]))
    edits += [
        Edit(each, None)
        for each in hit.labels
        if each not in marks and in_conflict(hit.text, [each.annotation, *said], schema)
    ]
    return [edit for edit in edits if not (edit.old and edit.new == edit.old.annotation)]
