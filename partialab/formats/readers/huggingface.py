"""Lists of tokens with their tags, as in Hugging Face datasets, or with spans that count them."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from partialab.errors import DataError
from partialab.formats.native.parser import parse_record
from partialab.formats.readers.doccano import span_keys
from partialab.formats.records import json_values, objects
from partialab.formats.records.objects import Object
from partialab.formats.records.unread import Unread
from partialab.formats.source import BadRecord, Source
from partialab.formats.tables import fields
from partialab.formats.tokens import columns, indices, token_rows
from partialab.formats.tokens.schemes import MASKS, NUMBERED, UNKNOWN, Scheme
from partialab.labels.annotation import Annotation
from partialab.labels.sentence import Record

_TAGS = re.compile(r"(\w+_)?(tags?|labels?|ner|ne|bio|iob2?|entity|entities)(_\w+)?")
_ENTITIES = re.compile(r"ner(_tags?|_labels?)?")
_NATIVE_KEYS = ("document", "offset", "split", "meta")


def recognises(source: Source) -> bool:
    """Whether the records list their tokens, and either tag them or have no other text."""
    sample, names, key = source.once(_sample), objects.keys(source), _tokens_key(source)
    if key is None or "kind" in names:
        return False
    has_text = source.once(_untokenised_keys) or fields.matching({*names} - {key}, fields.TEXT)
    if not has_text or indices.key_of(source, key):
        return True
    return bool(_tag_lists(sample, names, key)) and "spans" not in names


def read(source: Source) -> Iterator[Record | DataError]:
    """A record for each list of tokens. Its text is the record's own, or the tokens joined."""
    names, in_table = objects.keys(source), objects.is_table(source)
    key = _tokens_key(source) or objects.text_key(source, names, "tokens")
    id_key, untokenised = objects.id_key(source, names), source.once(_untokenised_keys)
    words = [str(word) for data in source.once(_sample) for word in _listed(data, key)]
    characters, tag_keys = token_rows.are_characters(words), _tag_keys(source, key)
    span_key = None if tag_keys or source.options.ignore_labels else indices.key_of(source, key)
    for name in () if tag_keys or span_key else fields.matching(names, _ENTITIES):
        if any(data.get(name) for data in source.once(_sample)):
            source.once(Unread).add(repr(name))
    inclusive = span_key is not None and indices.is_inclusive(source, key, span_key)

    def sequences() -> Iterator[list[str]]:
        for _, value, _ in objects.items(source):
            with suppress(BadRecord):
                if isinstance(value, dict):
                    data = _with_lists(value, untokenised)
                    yield from (_tags(data, name) for name in tag_keys)

    scheme = Scheme.of(sequences(), source)

    def record(value: Any, line: int) -> Record:
        data = objects.as_object(value)
        words, layers = _words_and_tags(_with_lists(data, untokenised), key, tag_keys)
        given = data.get(key if untokenised else "text")
        text, tokens = token_rows.text_of(words, [given], characters, source)
        if objects.skips_labels(data, source):
            said: tuple[Annotation, ...] = ()
        elif span_key:
            said = indices.annotations(data, span_key, words, tokens, inclusive, source)
        else:
            said = scheme.annotations(layers, tokens, source)
        native = {} if in_table else {name: data[name] for name in _NATIVE_KEYS if name in data}
        if isinstance(data.get("meta_json"), str):
            native["meta"] = json_values.decode(data["meta_json"])
        used = [key, id_key, *tag_keys, *native, "predicted", "text" if given == text else None]
        used += [span_key, "meta_json", objects.held_out_key(data)]
        record = parse_record({"text": text, **native}, line, source)
        rest = objects.others({**data, "meta": None}, *used)
        return replace(
            record,
            annotations=said,
            id=objects.id_of(data, id_key, in_table=in_table),
            meta=objects.others({**rest, "meta": record.meta}) if rest else record.meta,
            tokens=None if characters else tokens,
        )

    return objects.records(source, record)


def _untokenised_keys(source: Source) -> list[str]:
    """The keys of the text and the tags, if records have no tokens but one tag for each word."""
    sample, names = objects.sampled_objects(source), objects.keys(source)
    wanted = source.options.text_column
    likely = fields.matching(names, fields.TOKEN) or sorted(fields.matching(names, fields.TEXT))
    if (text := fields.named(names, wanted) if wanted else next(iter(likely), None)) is None:
        return []
    stated = (fields.named(names, each) for each in source.options.label_columns)
    for name in [*filter(None, stated)] or fields.matching(names, _TAGS):
        rows = [_with_lists(data, [text, name]) for data in sample if type(data.get(text)) is str]
        rows = [row for row in rows if len(_listed(row, name)) > 1]
        cells = [str(tag) for row in rows for tag in row[name]]
        even = all(len(r[name]) == len(r[text]) for r in rows) and not span_keys(sample, names)
        tagged = "O" in cells and (even or columns.share_of_tags(cells) > 0.9)
        if len(rows) * 2 > len(sample) and (tagged or (even and cells.count("0") > len(rows))):
            return [text, name]
    return []


def _with_lists(data: Object, untokenised: list[str]) -> Object:
    if not untokenised:
        return data
    text, tags = data.get(untokenised[0]), objects.nested_or_plain(data.get(untokenised[1]))
    words = text.split() if isinstance(text, str) else text
    tags = tags.replace(",", " ").split() if isinstance(tags, str) else tags
    return {**data, untokenised[0]: words, untokenised[1]: tags}


def _sample(source: Source) -> list[Object]:
    untokenised = source.once(_untokenised_keys)
    return [_with_lists(data, untokenised) for data in objects.sampled_objects(source)]


def _listed(data: Object, key: str) -> list[Any]:
    return indices.flat(data, key) if isinstance(data.get(key), list) else []


def _tokens_key(source: Source) -> str | None:
    names, wanted = objects.keys(source), source.options.text_column
    likely = [*fields.matching(names, fields.TOKEN), *fields.matching(names, fields.TEXT)]
    for name in [fields.named(names, wanted)] if wanted else likely:
        if name and any(type(w) is str for d in source.once(_sample) for w in _listed(d, name)):
            return name
    return None


def _tag_lists(sample: list[Object], names: list[str], tokens: str) -> list[str]:
    """The keys of lists that are mostly as long as the tokens, and that look like tags."""
    found = []
    for name in names:
        pairs = [(d.get(tokens), d[name]) for d in sample if isinstance(d.get(name), list)]
        even = sum(isinstance(words, list) and len(words) == len(tags) for words, tags in pairs)
        cells = [str(tag) for _, tags in pairs for tag in tags if type(tag) not in (list, dict)]
        tagged = columns.share_of_tags(cells) > 0.5
        named = _TAGS.fullmatch(fields.plain(name)) and even * 2 > len(pairs)
        if name != tokens and {*cells} - {"_"} and (tagged or named):
            found.append(name)
    return found


def _tag_keys(source: Source, tokens: str) -> list[str]:
    sample, names = source.once(_sample), objects.keys(source)
    indexed = indices.key_of(source, tokens)
    if source.options.ignore_labels or (source.options.label_columns and indexed):
        return []
    if not (found := objects.label_keys(source, names)):
        lists = objects.without_guesses(_tag_lists(sample, names, tokens), source)
        found = [name for name in lists if name not in fields.matching(lists, columns.SYNTAX)]
        found = found or ([] if indexed else lists)
        found = fields.matching(found, _ENTITIES) or found
    cells = [[tag for data in sample for tag in _listed(data, name)] for name in found]
    numbered = any(type(tag) is int and str(tag) not in MASKS for tags in cells for tag in tags)
    if numbered and not source.options.tag_names and source.options.default_label is None:
        raise source.error(None, NUMBERED)
    spelled = [[str(tag) for tag in tags] for tags in cells]
    return found if source.options.label_columns else columns.layers(found, spelled, source)


def _tags(data: Object, key: str) -> list[str]:
    tags = objects.list_of(data, key)
    if wrong := [tag for tag in tags if tag is not None and type(tag) not in (str, int)]:
        raise objects.wrong("a tag", "a name or a number", wrong[0])
    return [UNKNOWN if tag is None else str(tag).strip() for tag in tags]


def _words_and_tags(data: Object, key: str, keys: list[str]) -> tuple[list[str], list[list[str]]]:
    words = indices.flat(data, key)
    if not all(isinstance(word, str) for word in words):
        raise objects.wrong(f'"{key}"', "a list of strings", words)
    layers = {name: _tags(data, name) for name in keys if data.get(name)}
    for name, tags in layers.items():
        if len(tags) != len(words):
            cause = f'"{key}" and "{name}" have different lengths, {len(words)} and {len(tags)}'
            raise BadRecord(f"{cause}; give each token one tag")
    kept = [index for index, word in enumerate(words) if word.strip()]
    return words, [[tags[index] for index in kept] for tags in layers.values()]
