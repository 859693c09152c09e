"""Native records: JSON objects, one per line or in a list."""

from collections.abc import Iterator
from typing import Any

from partialab.errors import DataError
from partialab.formats.native.parser import parse_record
from partialab.formats.readers import prodigy
from partialab.formats.readers.sentence_table import names_type
from partialab.formats.records import json_values, objects, offsets, unread
from partialab.formats.source import BadRecord, Source
from partialab.labels.sentence import Record


def recognises(source: Source) -> bool:
    """Whether this is JSON. The readers of other tools' JSON are tried first."""
    return json_values.holds_json(source)


def read(source: Source) -> Iterator[Record | DataError]:
    """A record for each object."""
    if objects.is_table(source):
        raise source.error(None, "this is a table, not JSON; omit --format")
    names = objects.keys(source)
    renames = {(text := objects.text_key(source, names)): "text"}
    if source.options.id_column is not None or source.once(objects.id_in_place_of_text):
        renames[objects.id_key(source, names) or "id"] = "id"
    for key in objects.label_keys(source, names)[:1]:
        if key not in ("spans", "annotations") and not unread.holds_spans(source, key, text):
            renames[key] = "labels"
    renames = {old: new for old, new in renames.items() if old != new}
    only_strings = all(isinstance(value, str) for value in source.once(objects.sample))
    native = "kind" in names or "spans" in names

    def record(data: Any, line: int) -> Record:
        if only_strings and isinstance(data, str):
            return Record(data, line=line)
        if not isinstance(data, dict):
            raise BadRecord('each record must be an object, such as {"text": "The soup is hot."}')
        if "kind" not in data and (tool := _other_tool(data, source)):
            name = tool.lower().replace(" ", "-")
            advice = f"put such records in a separate file, and use --format {name}"
            cause = f"this record looks like {tool}'s, not a native one; {advice}"
            # Skipping another tool's labelled records would leave only its empty ones.
            raise BadRecord(cause) if native else source.error(line, cause)
        data = dict(objects.with_text(data, source)) if "text" not in data else data
        return parse_record(_renamed(data, renames, source) if renames else data, line, source)

    return objects.records(source, record)


def _renamed(data: dict[str, Any], renames: dict[str, str], source: Source) -> dict[str, Any]:
    """Rename keys. One that would be overwritten is kept, for example as ``original_text``."""
    names = {**{new: f"original_{new}" for new in renames.values()}, **renames}
    data = {names.get(key, key): value for key, value in data.items()}
    if "labels" in renames.values() and isinstance(name := data.get("labels"), str | int):
        is_known = str(name).strip() or source.options.empty_is_labelled
        data["labels"] = [str(name)] * names_type(str(name), source) if is_known else None
    return data


def _other_tool(data: dict[str, Any], source: Source) -> str | None:
    """The tool whose labels would be lost if ``data`` were read as a native record."""
    if source.options.ignore_labels and "text" in data:
        return None
    if prodigy.is_example(data):
        return "Prodigy"
    if "text" not in data and "data" in data:
        return "doccano" if isinstance(data["data"], str) else "Label Studio"
    lists = (data.get(key) for key in ("label", "labels", "entities") if "spans" not in data)
    return "doccano" if any(map(offsets.are_listed, lists)) else None
