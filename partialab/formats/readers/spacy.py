"""spaCy's JSON: training pairs, ``Doc.to_json``, and the paragraphs of version 2."""

from collections.abc import Iterator
from typing import Any

from partialab.errors import DataError
from partialab.formats.native.parser import tokens_of
from partialab.formats.readers.doccano import complete, spacy_lists, span_keys
from partialab.formats.records import objects, offsets
from partialab.formats.records.objects import Object
from partialab.formats.source import BadRecord, Source
from partialab.formats.tokens.schemes import UNKNOWN, Scheme, joined
from partialab.labels.annotation import Annotation
from partialab.labels.sentence import Record

_BILUO = Scheme("full")
_OWN_KEYS = {"paragraphs", "ents"}
_NOT_META = ("text", "raw", "id", "spans", "tokens", "words", "spaces", "sents", "sentences")
_SEVERAL = "records with several groups of spans, read together (choose with --label-column GROUP)"


def recognises(source: Source) -> bool:
    """Whether most of the first records have one of spaCy's shapes."""
    sample = [value for value in source.once(objects.sample) if value is not None]
    # Doc.to_json leaves out the entities and the spans of a text that has no annotation.
    sample = [v for v in sample if type(v) is not dict or v.keys() - {"text", "tokens", "sents"}]
    return not objects.is_table(source) and sum(map(_is_spacy, sample)) * 2 > len(sample)


def read(source: Source) -> Iterator[Record | DataError]:
    """A record for each text, or for each sentence of a paragraph."""

    def records(value: Any, line: int) -> list[Record]:
        if value is None:  # some annotation tools write null for a skipped text
            return []
        if isinstance(value, list):
            if [type(part) for part in value] != [str, dict]:
                raise objects.wrong("a pair", 'a text and {"entities": [...]}', value)
            value = {**value[1], "text": value[0]}
        data = objects.as_object(value)
        if "paragraphs" in data:
            return list(_sentences(data, line, source))
        return [_text(data, objects.text_of(data, "text"), line, source)]

    return objects.records(source, records)


def _is_spacy(value: object) -> bool:
    if isinstance(value, list):
        return [type(part) for part in value] == [str, dict]
    if not isinstance(value, dict) or "kind" in value:
        return False
    groups = value["spans"] if isinstance(value.get("spans"), dict) else {}
    return bool(value.keys() & _OWN_KEYS or "sc" in groups or span_keys([groups], [*groups]))


def _text(data: Object, text: str, line: int, source: Source) -> Record:
    lists, wanted = spacy_lists(data, alone=False), source.options.label_columns
    chosen = {key: each for key, each in {**data, **lists}.items() if key in (wanted or lists)}
    labels = () if objects.skips_labels(data, source) else _annotations(chosen, data, text, source)
    meta = objects.others({**data, **lists}, *chosen, *_NOT_META)
    return Record(text, labels, id=objects.id_of(data, "id"), meta=meta, line=line)


def _annotations(lists: Object, data: Object, text: str, source: Source) -> tuple[Annotation, ...]:
    items = [item for key in lists for item in objects.list_of(lists, key)]
    if items and all(isinstance(item, str | None) for item in items):
        tokens = tokens_of(objects.list_of(data, "words") or text.split(), text) or ()
        if len(tokens) != len(items):
            raise BadRecord('the tags do not match the words; list a token for each under "words"')
        return _BILUO.annotations([[(tag or UNKNOWN).strip() for tag in items]], tokens, source)
    if sum(map(bool, lists.values())) > 1:
        source.notes[_SEVERAL] += 1
    marks = offsets.marks_of(items, source, text)
    return complete(tuple(dict.fromkeys(offsets.placed(marks, text, source)))) if lists else ()


def _sentences(data: Object, line: int, source: Source) -> Iterator[Record]:
    key = objects.id_of(data, "id")
    for item in objects.list_of(data, "paragraphs"):
        paragraph = objects.as_object(item, "a paragraph")
        sentences = [_tokens(each) for each in objects.list_of(paragraph, "sentences")]
        # The offsets do not say which tokens are missing their tag.
        missing = any(tag == "-" for pairs in sentences for _, tag in pairs)
        if paragraph.get("raw") and ((paragraph.get("entities") and not missing) or not sentences):
            yield _text(paragraph, objects.text_of(paragraph, "raw"), line, source)
            continue
        for pairs in filter(None, sentences):
            text, tokens = joined([word for word, _ in pairs])
            annotations = _BILUO.annotations([[tag for _, tag in pairs]], tokens, source)
            document = None if key is None else str(key)
            yield Record(text, annotations, document=document, tokens=tokens, line=line)


def _tokens(sentence: object) -> list[tuple[str, str]]:
    """Each word that is not blank, with its tag."""
    pairs = []
    for item in objects.list_of(objects.as_object(sentence, "a sentence"), "tokens"):
        word, tag = map(objects.as_object(item, "a token").get, ("orth", "ner"))
        if not isinstance(word, str) or not isinstance(tag, str | None):
            raise BadRecord('a token needs a string under "orth", and its tag under "ner"; fix it')
        pairs.append((word.strip(), (tag or UNKNOWN).strip()))
    return [pair for pair in pairs if pair[0]]
