"""doccano's JSON Lines, and other records with a list of spans."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from partialab.errors import DataError
from partialab.formats.records import objects, offsets, quotes
from partialab.formats.records.objects import Object
from partialab.formats.records.offsets import are_listed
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
_SPACY = {"entities", "ents", "spans", "cats", "links", "text", "tokens", "sents"}


def recognises(source: Source) -> bool:
    """Whether the records list offsets, or have doccano's keys, and none is a native one."""
    sample = objects.sampled_objects(source)
    if objects.is_table(source) or not sample:
        return False
    stated = [name for name in objects.label_keys(source, objects.keys(source)) if name != "spans"]
    if span_keys(sample, stated, stated=True):
        return True
    if any(map(_is_native, sample)):
        return False
    own = any(data.get("label") == [] or isinstance(data.get("data"), str) for data in sample)
    own |= any("annotation_approver" in data for data in sample)
    classified = any(data.get("label") for data in sample)
    return bool(span_keys(sample, objects.keys(source))) or (own and not classified)


def read(source: Source) -> Iterator[Record | DataError]:
    """A record for each object."""
    names, sample = objects.keys(source), objects.sampled_objects(source)
    text, key = objects.text_key(source, names, "data"), objects.id_key(source, names)
    found = objects.without_guesses(span_keys(sample, names), source)
    usual = [name for name in found or names if fields.plain(name) in _USUAL]
    lists = objects.label_keys(source, names) or usual or found
    settled = source.options.label_columns or source.options.ignore_labels
    if len(lists) > 1 and len(found) > 1 and not settled:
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


def span_keys(sample: Sequence[Object], names: Sequence[str], *, stated: bool = False) -> list[str]:
    """The keys under which some record has a list of spans, by their offsets or their words.

    If the user has ``stated`` the names, words with types are spans under any of them.
    """

    def has_spans(name: str, value: object) -> bool:
        value = objects.nested_or_plain(value) if stated else value
        is_usual = fields.plain(name) in _QUOTED
        quoted = any(is_usual or (stated and type(q) is not str) for q in quotes.listed(value))
        return quoted or any(map(are_listed, [value, *spacy_lists(value).values()]))

    names = [name for name in names if name not in _NOT_SPANS]
    return [name for name in names if any(has_spans(name, data.get(name)) for data in sample)]


def spacy_lists(value: object, *, alone: bool = True) -> dict[str, Any]:
    """The entities and each group of spans in spaCy's object. If ``alone``, it has nothing else."""
    if not isinstance(value, dict) or (alone and value.keys() - _SPACY):
        return {}
    lists: dict[str, Any] = {key: value.get(key) for key in ("entities", "ents", "ner", "spans")}
    lists |= lists.pop("spans") if isinstance(lists["spans"], dict) else {}
    return {key: each for key, each in lists.items() if each is not None}


def annotations_under(
    data: Object, keys: Sequence[str], text: str, source: Source
) -> tuple[Annotation, ...]:
    """The annotation of ``text`` from the lists of spans under ``keys``."""
    if not keys or objects.skips_labels(data, source, is_row=source.once(objects.is_table)):
        return ()
    items, quoted = [], []
    none = any(fields.plain(key) == "spans" and data.get(key) == "[]" for key in keys)
    for key in keys:
        value = objects.nested_or_plain(data.get(key))
        if lists := spacy_lists(value):
            none = True  # to spaCy, an empty list says that there is no span
            value = [item for name in lists for item in objects.list_of(lists, name)]
        found = quotes.listed(value)
        if fields.CLASSES.fullmatch(fields.plain(key)):  # a list of names is for the whole text
            found = [item for item in found if not isinstance(item, str)]
        quoted += found
        if not (isinstance(value, dict) and (found or not any(value.values()))):
            items += [item for item in objects.list_of({key: value}, key) if item not in found]
    if none and not (items or quoted):
        return complete(())
    spans = offsets.placed(offsets.marks_of(items, source, text), text, source)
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


def _is_native(data: Object) -> bool:
    spans, listed = data.get("spans"), data.get("annotations")
    if isinstance(spans, list):
        return all((isinstance(s, dict) and "start" in s) or quotes.is_quote(s) for s in spans[:1])
    return "kind" in data or bool(type(listed) is list and listed and not are_listed(listed))
