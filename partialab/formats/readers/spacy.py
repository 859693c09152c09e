"""spaCy's JSON: training pairs, ``Doc.to_json``, and the paragraphs of version 2."""

from collections.abc import Iterator
from typing import Any

from partialab.errors import DataError
from partialab.formats.readers.doccano import complete
from partialab.formats.records import objects, offsets
from partialab.formats.records.objects import Object
from partialab.formats.source import BadRecord, Source
from partialab.formats.tokens.schemes import UNKNOWN, Scheme, joined
from partialab.labels.sentence import Record

_BILUO = Scheme("full")
_OWN_KEYS = {"paragraphs", "ents"}


def recognises(source: Source) -> bool:
    """Whether most of the first records have one of spaCy's shapes."""
    sample = [value for value in source.once(objects.sample) if value is not None]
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
    return isinstance(value, dict) and "kind" not in value and bool(value.keys() & _OWN_KEYS)


def _text(data: Object, text: str, line: int, source: Source) -> Record:
    groups = objects.as_object(data.get("spans") or {}, '"spans"')
    lists = [objects.list_of(data, key) for key in ("entities", "ents") if key in data]
    lists += [objects.list_of(groups, key) for key in groups]
    marks = offsets.marks_of([item for items in lists for item in items], source)
    spans = tuple(dict.fromkeys(offsets.placed(marks, text, source)))
    return Record(text, complete(spans) if lists else (), id=objects.id_of(data, "id"), line=line)


def _sentences(data: Object, line: int, source: Source) -> Iterator[Record]:
    key = objects.id_of(data, "id")
    for item in objects.list_of(data, "paragraphs"):
        paragraph = objects.as_object(item, "a paragraph")
        sentences = objects.list_of(paragraph, "sentences")
        if paragraph.get("raw") and (paragraph.get("entities") or not sentences):
            yield _text(paragraph, objects.text_of(paragraph, "raw"), line, source)
            continue
        for sentence in sentences:
            items = objects.list_of(objects.as_object(sentence, "a sentence"), "tokens")
            pairs = [_token(objects.as_object(token, "a token")) for token in items]
            if pairs := [(word, tag) for word, tag in pairs if word]:
                text, tokens = joined([word for word, _ in pairs])
                annotations = _BILUO.annotations([[tag for _, tag in pairs]], tokens, source)
                document = None if key is None else str(key)
                yield Record(text, annotations, document=document, tokens=tokens, line=line)


def _token(token: Object) -> tuple[str, str]:
    word, tag = token.get("orth"), token.get("ner")
    if not isinstance(word, str) or not isinstance(tag, str | None):
        raise BadRecord('a token needs a string under "orth", and its tag under "ner"; fix it')
    return word.strip(), UNKNOWN if tag in (None, "-") else (tag or "").strip()
