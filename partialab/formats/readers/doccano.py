"""doccano's JSON Lines, and other records with a list of spans."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from partialab.errors import DataError
from partialab.formats.records import objects, offsets, quotes
from partialab.formats.records.objects import Object
from partialab.formats.source import Source
from partialab.formats.tables import fields
from partialab.labels.annotation import Annotation, Span
from partialab.labels.sentence import Record

EMPTY_NOTE = (
    "records with no span or label, left unlabelled because they may not have been annotated "
    "(if they were, use --empty-is-labelled)"
)
_USUAL = ("label", "labels", "entities", "annotations", "spans")
_QUOTED = ("entities", "ents", "spans", "mentions")
_NOT_SPANS = ("tokens", "outside", "sentences", "sents", "meta")


def recognises(source: Source) -> bool:
    """Whether the records list offsets, or have doccano's keys, and none is a native one."""
    sample = objects.sampled_objects(source)
    if objects.is_table(source) or any(map(_is_native, sample)):
        return False
    own = any(data.get("label") == [] or isinstance(data.get("data"), str) for data in sample)
    own |= any("annotation_approver" in data for data in sample)
    classified = any(data.get("label") for data in sample)
    return bool(span_keys(sample, objects.keys(source))) or (own and not classified)


def read(source: Source) -> Iterator[Record | DataError]:
    """A record for each object."""
    names, sample = objects.keys(source), objects.sampled_objects(source)
    text, key = objects.text_key(source, names, "data"), objects.id_key(source, names)
    found = span_keys(sample, names)
    usual = [name for name in found or names if fields.plain(name) in _USUAL]
    lists = objects.label_keys(source, names) or usual or found
    if len(lists) > 1 and len(found) > 1 and not source.options.label_columns:
        cause = f"the keys {fields.listed(lists)} all contain spans; choose one with --label-column"
        raise source.error(None, cause)

    def record(value: Any, line: int) -> Record:
        data = objects.with_text(objects.as_object(value), source)
        content = objects.text_of(data, text)
        if data.get("relations"):
            source.notes["records whose relations are kept as meta"] += 1
        return Record(
            content,
            annotations_under(data, lists, content, source),
            id=objects.id_of(data, key),
            meta=objects.others(data, text, key, *lists),
            line=line,
        )

    return objects.records(source, record)


def span_keys(sample: Sequence[Object], names: Sequence[str]) -> list[str]:
    """The keys under which some record has a list of spans, by their offsets or their words."""

    def has_spans(name: str, value: object) -> bool:
        return _lists_offsets(value) or bool(fields.plain(name) in _QUOTED and quotes.listed(value))

    return [
        name
        for name in names
        if name not in _NOT_SPANS and any(has_spans(name, data.get(name)) for data in sample)
    ]


def annotations_under(
    data: Object, keys: Sequence[str], text: str, source: Source
) -> tuple[Annotation, ...]:
    """The annotation of ``text`` from the lists of spans under ``keys``."""
    items, quoted = [], []
    for key in keys:
        value = objects.nested_or_plain(data.get(key))
        # Under `label`, a list of names is for the whole text.
        found = [] if fields.CLASSES.fullmatch(fields.plain(key)) else quotes.listed(value)
        quoted += found
        if not (isinstance(value, dict) and (found or not any(value.values()))):
            items += [item for item in objects.list_of(data, key) if item not in found]
    none = any(fields.plain(key) == "spans" and data.get(key) == "[]" for key in keys)
    if none and not (items or quoted):
        return complete(())
    spans = offsets.placed(offsets.marks_of(items, source), text, source)
    located, all_found = quotes.located(quotes.quotes_of(quoted, source), text, source)
    return (unless_empty if all_found else incomplete)(spans + located, source)


def unless_empty(spans: tuple[Span, ...], source: Source) -> tuple[Annotation, ...]:
    """Like :func:`complete`, but an empty list is not a label: nobody may have seen the record."""
    if spans or source.options.empty_is_labelled:
        return complete(spans)
    source.notes[EMPTY_NOTE] += 1
    return ()


def complete(spans: tuple[Span, ...]) -> tuple[Annotation, ...]:
    """The annotation that says that these are all of the spans."""
    untyped = spans and not any(span.label for span in spans)
    return (Annotation("segmentation" if untyped else "full", spans),)


def incomplete(spans: tuple[Span, ...], source: Source) -> tuple[Annotation, ...]:
    """The annotation of a list that lost some spans. A machine's is kept as a failed answer."""
    return (replace(complete(spans)[0], complete=False),) if source.lenient else partial(spans)


def partial(spans: tuple[Span, ...]) -> tuple[Annotation, ...]:
    """The annotation that says that these are some of the spans, if there are any."""
    return (Annotation("spans", spans),) if spans else ()


def _lists_offsets(value: object) -> bool:
    return isinstance(value, list) and bool(value) and offsets.has_offsets(value[0])


def _is_native(data: Object) -> bool:
    spans, listed = data.get("spans"), data.get("annotations")
    if isinstance(spans, list):
        return all((isinstance(s, dict) and "start" in s) or quotes.is_quote(s) for s in spans[:1])
    return "kind" in data or (
        isinstance(listed, list) and bool(listed) and not _lists_offsets(listed)
    )
