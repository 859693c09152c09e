"""The records of a JSON file or the rows of a table, as objects with named values."""

import ast
import json
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

from partialab.errors import DataError
from partialab.formats.records import json_values
from partialab.formats.records.json_values import Item
from partialab.formats.source import BadRecord, Source
from partialab.formats.tables import delimited, fields
from partialab.labels.annotation import KINDS
from partialab.labels.sentence import Record

Object = Mapping[str, Any]

PREDICTED_NOTE = "records whose predicted labels were ignored (see --keep-predicted)"

_SAMPLE = 300
_WHOLE_NUMBER = re.compile(r"(0|-?[1-9][0-9]{0,14})(\.0)?")
_LOOKS_NESTED = re.compile(r"""\s*((array\()?\[\s*([-\d\[({"'\]]|array|np\.|None)|\{\s*["'])""")
# In NumPy's print: the end of an item that no comma follows, or what it puts around a value.
_NUMPY = re.compile(
    r"""('(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|[\w.\])}](?=\s))(\s*(?=[-\w.'"\[({]))?"""
    r"|\b(?:array|np\.\w+)(?=\()|,\s*(?:shape=\([^)]*\)|dtype=[^)]*)"
)
_LONGEST_LITERAL = 100_000
_BLANK: tuple[object, ...] = (None, "", [], {})


def is_table(source: Source) -> bool:
    """Whether the objects are rows, and their values therefore strings."""
    if json_values.holds_json(source):
        return False
    return source.once(delimited.layout).header is not None or delimited.is_declared(source)


def items(source: Source) -> Iterator[Item]:
    """Each record or row with its line."""
    if not is_table(source):
        yield from json_values.items(source)
        return
    table = source.once(delimited.layout)
    names = table.names
    for line, cells, _ in delimited.rows(source):
        if any(cell.strip() for cell in cells[len(names) :]):
            cause = f"the row has more cells than the table's {len(names)} columns"
            advice = f"quote any cell that contains {table.separator!r}"
            yield Item(line, BadRecord(f"{cause}; {advice}"))
        elif cells:
            yield Item(line, dict(zip(names, cells, strict=False)))


def sample(source: Source) -> list[Any]:
    """The first values, for format detection. Call it as ``source.once(sample)``."""
    if is_table(source):
        table = source.once(delimited.layout)
        rows = (zip(table.names, row, strict=False) for row in table.sample)
        return [{name: nested_or_plain(cell, cut=True) for name, cell in row} for row in rows]
    if not json_values.holds_json(source):
        return []
    found = (item.value for item in islice(json_values.items(source), _SAMPLE))
    return [value for value in found if not isinstance(value, BadRecord)]


def sampled_objects(source: Source) -> list[Object]:
    """The first values that are objects."""
    return [value for value in source.once(sample) if isinstance(value, dict)]


def keys(source: Source) -> list[str]:
    """The names of the columns, or the keys of the first objects."""
    if is_table(source):
        return source.once(delimited.layout).names
    return list(dict.fromkeys(key for data in sampled_objects(source) for key in data))


def records(
    source: Source, parse: Callable[[Any, int], Record | Iterable[Record] | None]
) -> Iterator[Record | DataError]:
    """Call ``parse`` on each value and its line, and yield an error for each invalid record."""
    for line, value, number in items(source):
        try:
            if isinstance(value, BadRecord):
                raise value
            parsed = parse(value, line)
            yield from (parsed,) if isinstance(parsed, Record) else list(parsed or ())
        except BadRecord as error:
            key = value.get("id") if isinstance(value, dict) else None
            known = type(key) in (int, str) and key != ""
            name = f" (id {str(key)[:40]})" if known else f" (record {number})" if number else ""
            yield source.error(line, f"{error}{name}")


def column(source: Source, names: Sequence[str], wanted: str, option: str) -> str:
    """The column or key that the user names as ``wanted`` in ``option``."""
    found = fields.named(names, wanted)
    if found is None:
        cause = f"there is no column or key {wanted!r}"
        raise source.error(None, f"{cause}; set {option} to one of {fields.listed(names)}")
    return found


def text_key(source: Source, names: Sequence[str], *also: str) -> str:
    """The column or key of the text. ``also`` lists a tool's own names for it."""
    if source.options.text_column is not None:
        return column(source, names, source.options.text_column, "--text-column")
    exact = (fields.named(names, name) for name in ("text", *also))
    if found := next(filter(None, exact), None):
        return found
    likely = fields.text_names(names)
    if len(likely) == 1:
        return likely[0]
    if not names or source.once(id_in_place_of_text):
        return "text"
    problem = "several columns or keys could" if likely else "no column or key seems to"
    choices = fields.listed(likely or names)
    raise source.error(None, f"{problem} hold the text; set --text-column to one of {choices}")


def with_text(data: Object, source: Source) -> Object:
    """A record, with the project's text under ``text`` if the file has no texts."""
    if (key := source.once(id_in_place_of_text)) is None:
        return data
    name = id_of(data, key, in_table=is_table(source))
    return {**data, "text": source.text_of(name)}


def id_in_place_of_text(source: Source) -> str | None:
    """The key of the id, if the records only label documents that the project has."""
    names, options = keys(source), source.options
    if options.text_column or fields.text_names(names) or not fields.are_of_labels(names, options):
        return None
    rows = sampled_objects(source)
    key, texts = known_ids(source, rows)
    # The text may be there after all, under a name that --text-column must give.
    repeated = any(t and t.strip() in row.values() for row, t in zip(rows, texts, strict=True))
    return key if any(texts) and not repeated else None


def known_ids(source: Source, rows: Sequence[Object]) -> tuple[str | None, list[str | None]]:
    """The key that best names the project's documents, and the text that it names in each row."""

    def texts(key: str) -> list[str | None]:
        found = (source.stored.texts(cell_in(r, key)) if source.stored else [] for r in rows)
        return [next(iter(each), None) for each in found]

    choices = [(key, texts(key)) for key in fields.id_names(keys(source), source.options)]
    nothing: tuple[str | None, list[str | None]] = None, [None] * len(rows)
    return max(choices, key=lambda each: sum(map(bool, each[1])), default=nothing)


def id_key(source: Source, names: Sequence[str]) -> str | None:
    """The column or key of the id, if there is one."""
    if source.options.id_column is not None:
        return column(source, names, source.options.id_column, "--id-column")
    if key := source.once(id_in_place_of_text):
        return key
    return fields.named(names, "id") or fields.first(names, fields.ID)


def label_keys(source: Source, names: Sequence[str]) -> list[str]:
    """The columns or keys that the user names with ``--label-column``."""
    return [column(source, names, each, "--label-column") for each in source.options.label_columns]


def wrong(what: str, expected: str, value: object) -> BadRecord:
    """The error for a value of the wrong type or form."""
    shown = json.dumps(value, ensure_ascii=False)
    shown = shown if len(shown) <= 60 else shown[:57] + "..."
    return BadRecord(f"{what} must be {expected}, not {shown}")


def value_of(data: Object, key: str, types: tuple[type, ...], expected: str) -> Any:
    """A value of one of ``types``, or None if it is null or missing."""
    # Exact types, since isinstance takes `true` for an integer.
    if (value := data.get(key)) is not None and type(value) not in types:
        raise wrong(f'"{key}"', expected, value)
    return value


def as_object(value: object, what: str = "a record") -> Object:
    """``value``, which must be an object."""
    if not isinstance(value, dict):
        raise wrong(what, "an object", value)
    return value


def list_of(data: Object, key: str) -> list[Any]:
    """A list, parsed from text in a table. Empty if it is null, blank or missing."""
    value = data.get(key)
    if isinstance(value, str):
        value = nested(value) if value.strip() else None
    if value is not None and not isinstance(value, list):
        raise wrong(f'"{key}"', "a list", value)
    return value or []


def text_of(data: Object, key: str) -> str:
    """The text of a record."""
    text: str | None = value_of(data, key, (str,), "a string")
    if text is None:
        cause = f'the record has no "{key}" (its keys are {fields.listed(data)})'
        raise BadRecord(f"{cause}; put the sentence there, or name its key with --text-column")
    return text


def id_of(data: Object, key: str | None, *, in_table: bool = False) -> str | int | None:
    """The id of a record. In a table, plain digits are a number, as they would be in JSON."""
    if key and type(number := data.get(key)) is float and _WHOLE_NUMBER.fullmatch(str(number)):
        return int(number)
    value: str | int | None = key and value_of(data, key, (str, int), "a string or a whole number")
    if not in_table or not isinstance(value, str):
        return value
    value = value.strip()
    return int(whole[1]) if (whole := _WHOLE_NUMBER.fullmatch(value)) else value or None


def cell_in(row: Object, name: str | None) -> str:
    """A value as a string, which is empty if the value or its name is missing."""
    value = row.get(name or "")
    return "" if value is None else str(value)


def whole_number(cell: object) -> int | None:
    """The whole number in a cell or a value, however a spreadsheet has formatted it."""
    if type(cell) is int:
        return cell
    try:
        number = float(str(cell).replace(",", "."))
    except ValueError:
        return None
    return int(number) if number.is_integer() else None


def skips_labels(data: Object, source: Source, *, is_row: bool = False) -> bool:
    """Whether a record's labels are to be left unread: they are not wanted, or are a model's."""
    guessed = is_predicted(data) or (is_row and cell_in(data, "source").strip().lower() == "model")
    if guessed := guessed and not source.options.keep_predicted:
        source.notes[PREDICTED_NOTE] += 1
    return guessed or source.options.ignore_labels


def without_guesses(names: list[str], source: Source) -> list[str]:
    """The keys of labels, less any such as ``prediction`` that the user has not asked for."""
    wanted = source.options.keep_predicted or source.options.label_columns
    guesses = [] if wanted else fields.matching(names, fields.GUESSES)
    for name in guesses:
        source.notes[f"files whose {name!r} is a model's, and not read (see --keep-predicted)"] += 1
    return [name for name in names if name not in guesses]


def is_predicted(data: Object) -> bool:
    """Whether a record or a row says that its labels are a model's."""
    mark = cell_in(data, "predicted").strip().lower()
    # In a column with gaps, pandas turns an export's `true` into 1.0.
    return mark == "true" or (mark in ("1", "1.0") and data.keys() >= {"kind", "annotations"})


def held_out_key(data: Object) -> str | None:
    """The key with which an export marks held-out text, if a record has it. It is not metadata."""
    return "held_out" if isinstance(data.get("held_out"), bool) else None


def is_export(source: Source) -> bool:
    """Whether the records state how much is labelled, as those of partialab's exports do."""
    rows = (d["data"] if type(d.get("data")) is dict else d for d in sampled_objects(source))
    return all(data.get("kind") in (*KINDS, "none") or held_out_key(data) for data in rows)


def others(data: Object, *used: str | None) -> dict[str, Any] | None:
    """The values that a reader does not use, which are kept as ``meta``. None if there are none."""
    rest = {key: value for key, value in data.items() if key not in used and value not in _BLANK}
    if is_predicted(rest):  # it is about the labels, which people may replace
        del rest["predicted"]
    own = rest.pop("meta") if isinstance(rest.get("meta"), dict) else {}
    return {**rest, **own} or None


def nested(cell: str, *, cut: bool = False) -> Any:
    """The list or object in a cell, written as JSON or as Python or NumPy prints it.

    A list that was abbreviated with ``...`` is an error, unless ``cut`` is true.
    """
    with suppress(BadRecord):
        return json_values.decode(cell)
    if len(cell) <= _LONGEST_LITERAL and _LOOKS_NESTED.match(cell):
        # NumPy prints no commas, and Python would join its strings into one.
        code = _NUMPY.sub(lambda m: (m[1] or "") + "," * (m[2] is not None), cell.strip())
        errors = (ValueError, SyntaxError, TypeError, RecursionError, MemoryError)
        with suppress(*errors), warnings.catch_warnings(action="ignore"):
            gaps: list[object] = []
            value = json_values.decode(json.dumps(ast.literal_eval(code), default=gaps.append))
            if ... in gaps and not cut:
                raise BadRecord('a list is abbreviated with "..."; save the data as JSON Lines')
            if set(gaps) <= {...}:
                return value
    raise wrong("a cell with a list", "JSON, or a list as Python prints it", cell)


def nested_or_plain(cell: Any, *, cut: bool = False) -> Any:
    """The list or object in a cell if it contains one, or else the cell."""
    if isinstance(cell, str) and cell.lstrip().startswith(("[", "{", "array([")):
        with suppress(BadRecord):
            return nested(cell, cut=cut)
    return cell
