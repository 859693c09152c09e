"""Lists of tokens with a list of their tags, as in Hugging Face datasets."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from partialab.errors import DataError
from partialab.formats.native.parser import PREDICTED_NOTE, parse_record, tokens_of
from partialab.formats.records import json_values, objects
from partialab.formats.records.objects import Object
from partialab.formats.source import BadRecord, Source
from partialab.formats.tables import fields
from partialab.formats.tokens import columns
from partialab.formats.tokens.schemes import NUMBERED, UNKNOWN, Scheme, joined
from partialab.labels.sentence import Record

_TAGS = re.compile(r"(\w+_)?(tags?|labels?|ner|bio|iob)(_\w+)?")
_ENTITIES = re.compile(r"ner(_tags?|_labels?)?")
_SYNTAX = re.compile(r"([ux]?pos|chunk|dep)_\w+")
_IGNORED = -100
"""The number that training code gives a token whose tag is not known."""

_NATIVE_KEYS = ("document", "offset", "split", "meta")


def recognises(source: Source) -> bool:
    """Whether the records list their tokens, and either tag them or have no other text."""
    sample, names = source.once(_sample), objects.keys(source)
    key = _tokens_key(source)
    if key is None or any("kind" in data or "spans" in data for data in sample):
        return False
    return bool(_tag_lists(sample, names, key)) or not fields.matching(names, fields.TEXT)


def read(source: Source) -> Iterator[Record | DataError]:
    """A record for each list of tokens. Its text is the record's own, or the tokens joined."""
    names, in_table = objects.keys(source), objects.is_table(source)
    key = _tokens_key(source) or objects.text_key(source, names, "tokens")
    id_key, tag_keys = objects.id_key(source, names), _tag_keys(source, key)

    untokenised = source.once(_untokenised_keys)

    def sequences() -> Iterator[list[str]]:
        for _, value, _ in objects.items(source):
            with suppress(BadRecord):
                if isinstance(value, dict):
                    data = _with_lists(value, untokenised)
                    yield from (_tags(data, name, source) for name in tag_keys)

    scheme = Scheme.of(sequences(), source)

    def record(value: Any, line: int) -> Record:
        data = objects.as_object(value)
        words, layers = _words_and_tags(_with_lists(data, untokenised), key, tag_keys, source)
        text, tokens = joined(words)
        given = data.get(key if untokenised else "text")
        if isinstance(given, str) and (found := tokens_of(list(words), given)):
            text, tokens = given, found
        if data.get("predicted") is True and not source.options.keep_predicted:
            source.notes[PREDICTED_NOTE] += 1
            layers = []
        native = {} if in_table else {name: data[name] for name in _NATIVE_KEYS if name in data}
        if isinstance(data.get("meta_json"), str):
            native["meta"] = json_values.decode(data["meta_json"])
        used = [key, id_key, *tag_keys, *native, "predicted", "text" if given == text else None]
        used += ["meta_json", objects.held_out_key(data)]
        record = parse_record({"text": text, **native}, line, source)
        rest = objects.others({**data, "meta": None}, *used)
        return replace(
            record,
            annotations=scheme.annotations(layers, tokens, source),
            id=objects.id_of(data, id_key, in_table=in_table),
            meta=objects.others({**rest, "meta": record.meta}) if rest else record.meta,
            tokens=tokens,
        )

    return objects.records(source, record)


def _untokenised_keys(source: Source) -> list[str]:
    """The keys of the text and the tags, if records have no tokens but one tag for each word."""
    sample, names = objects.sampled_objects(source), objects.keys(source)
    wanted = source.options.text_column
    text = (
        fields.named(names, wanted)
        if wanted
        else min(fields.matching(names, fields.TEXT), default=None)
    )
    if text is None or fields.matching(names, fields.TOKEN):
        return []
    for name in fields.matching(names, _TAGS):
        rows = [_with_lists(data, [text, name]) for data in sample if type(data.get(text)) is str]
        lists = [row[name] for row in rows if isinstance(row[name], list) and len(row[name]) > 1]
        cells = [str(tag) for tags in lists for tag in tags]
        if len(lists) * 2 > len(sample) and "O" in cells and columns.share_of_tags(cells) > 0.9:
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
    return [
        _with_lists(data, source.once(_untokenised_keys))
        for data in objects.sampled_objects(source)
    ]


def _tokens_key(source: Source) -> str | None:
    names, wanted = objects.keys(source), source.options.text_column
    likely = [*fields.matching(names, fields.TOKEN), *fields.matching(names, fields.TEXT)]
    for name in [fields.named(names, wanted)] if wanted else likely:
        for data in source.once(_sample):
            value = data.get(name or "")
            if isinstance(value, list) and value and isinstance(value[0], str):
                return name
    return None


def _tag_lists(sample: list[Object], names: list[str], tokens: str) -> list[str]:
    """The keys of lists that are mostly as long as the tokens, and that look like tags."""
    found = []
    for name in names:
        pairs = [(d.get(tokens), d[name]) for d in sample if isinstance(d.get(name), list)]
        even = sum(isinstance(words, list) and len(words) == len(tags) for words, tags in pairs)
        cells = [str(tag) for _, tags in pairs for tag in tags]
        tagged = columns.share_of_tags(cells) > 0.5
        named = _TAGS.fullmatch(fields.plain(name)) and even * 2 > len(pairs)
        if name != tokens and cells and (tagged or named):
            found.append(name)
    return found


def _tag_keys(source: Source, tokens: str) -> list[str]:
    sample, names = source.once(_sample), objects.keys(source)
    found = objects.label_keys(source, names)
    if not found:
        lists = _tag_lists(sample, names, tokens)
        found = [name for name in lists if name not in fields.matching(lists, _SYNTAX)] or lists
        found = fields.matching(found, _ENTITIES) or found
    cells = [
        [tag for data in sample if isinstance(data.get(name), list) for tag in data[name]]
        for name in found
    ]
    numbered = any(type(tag) is int and tag != _IGNORED for tags in cells for tag in tags)
    if numbered and not source.options.tag_names and source.options.default_label is None:
        raise source.error(None, NUMBERED)
    if source.options.label_columns:
        return found
    spelled = [[str(tag) for tag in tags] for tags in cells]
    return [found[i] for i in columns.layers(list(range(len(found))), spelled, found, source)]


def _tags(data: Object, key: str, source: Source) -> list[str]:
    names, tags = source.options.tag_names, []
    for tag in objects.list_of(data, key):
        if tag is None or tag in (_IGNORED, "-"):
            tag = UNKNOWN
        elif type(tag) is int and names:
            if not 0 <= tag < len(names):
                raise BadRecord(f"the tag {tag} has no name; --tag-names lists only {len(names)}")
            tag = names[tag]
        elif type(tag) not in (str, int):
            raise objects.wrong("a tag", "a name or a number", tag)
        tags.append(str(tag).strip())
    return tags


def _words_and_tags(
    data: Object, key: str, tag_keys: list[str], source: Source
) -> tuple[list[str], list[list[str]]]:
    words = objects.list_of(data, key)
    if not all(isinstance(word, str) for word in words):
        raise objects.wrong(f'"{key}"', "a list of strings", words)
    layers = {name: _tags(data, name, source) for name in tag_keys if data.get(name)}
    for name, tags in layers.items():
        if len(tags) != len(words):
            raise BadRecord(
                f'"{key}" and "{name}" have different lengths, {len(words)} and {len(tags)}; '
                "give each token one tag"
            )
    kept = [index for index, word in enumerate(words) if word.strip()]
    if len(kept) < len(words):
        source.notes["blank tokens left out"] += len(words) - len(kept)
    return [words[i].strip() for i in kept], [[tags[i] for i in kept] for tags in layers.values()]
