"""Native records: JSON objects, one per line or in a list."""

import re
from collections.abc import Iterator
from typing import Any

from partialab.errors import DataError
from partialab.formats.native.parser import parse_record
from partialab.formats.readers import prodigy
from partialab.formats.records import json_values, objects
from partialab.formats.records.offsets import has_offsets
from partialab.formats.source import BadRecord, Source
from partialab.labels.sentence import Record

_TAG = re.compile(r"O|[BI](-.+)?")


def recognises(source: Source) -> bool:
    """Whether this is JSON. The readers of other tools' JSON are tried first."""
    return json_values.holds_json(source)


def read(source: Source) -> Iterator[Record | DataError]:
    """A record for each object."""
    if objects.is_table(source):
        raise source.error(None, "this is a table, not JSON; omit --format")
    names = objects.keys(source)
    renames = {objects.text_key(source, names): "text"}
    if source.options.id_column is not None or source.once(objects.id_in_place_of_text):
        renames[objects.id_key(source, names) or "id"] = "id"
    renames |= dict.fromkeys(objects.label_keys(source, names)[:1], "labels")
    renames = {old: new for old, new in renames.items() if old != new}
    only_strings = all(isinstance(value, str) for value in source.once(objects.sample))
    native = "kind" in names or "spans" in names

    def record(data: Any, line: int) -> Record:
        if only_strings and isinstance(data, str):
            return Record(data, line=line)
        if not isinstance(data, dict):
            raise BadRecord('each record must be an object, such as {"text": "The soup is hot."}')
        if "kind" not in data and (tool := _other_tool(data)):
            cause = (
                f"this record looks like {tool}'s, not a native one; put such records in a "
                f"separate file, and use --format {tool.lower().replace(' ', '-')}"
            )
            # Skipping another tool's labelled records would leave only its empty ones.
            raise BadRecord(cause) if native else source.error(line, cause)
        data = dict(objects.with_text(data, source)) if "text" not in data else data
        return parse_record(_renamed(data, renames) if renames else data, line, source)

    return objects.records(source, record)


def _renamed(data: dict[str, Any], renames: dict[str, str]) -> dict[str, Any]:
    """Rename keys. One that would be overwritten is kept, for example as ``original_text``."""
    names = {**{new: f"original_{new}" for new in renames.values()}, **renames}
    data = {names.get(key, key): value for key, value in data.items()}
    if "labels" in renames.values() and isinstance(data.get("labels"), str):
        data["labels"] = [data["labels"]]
    return data


def _other_tool(data: dict[str, Any]) -> str | None:
    """The tool whose labels would be lost if ``data`` were read as a native record."""
    if prodigy.is_example(data):
        return "Prodigy"
    if "text" not in data and "data" in data:
        return "doccano" if isinstance(data["data"], str) else "Label Studio"
    if "spans" in data:
        return None
    tokens = data.get("tokens")
    for key, value in data.items():
        if not isinstance(value, list) or key in ("tokens", "outside", "meta", "sentences"):
            continue
        if value and has_offsets(value[0]):
            return "doccano"
        one_each = isinstance(tokens, list) and len(tokens) == len(value)
        if one_each and any(_TAG.fullmatch(str(item)) for item in value):
            return "Hugging Face"
    return None
