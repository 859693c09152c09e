"""Other tools' formats, recognised so that they are refused and not misread."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping
from typing import Any

from partialab.formats.source import Source

CONVERT = "convert it to native JSON Lines or CoNLL columns"

_TABLE_SUFFIXES = (".csv", ".tsv")
_COLUMN_NAME = re.compile(
    r"(\w+[ _])?(text|sentence|review|tweet|content|comment|word|token|tag|label|id)s?( ?#)?",
    re.IGNORECASE,
)
# A line may open with "O " and be a Portuguese sentence, so a space does not count there.
_TAGGED_ROW = re.compile(
    r"""(^|[,;|\t])"?(O|[BI]-\w+)"?($|[,;|\t])|^\S+( +\S+){0,3} +(O|[BI]-\w+)( +\S+){0,3}$"""
)
_TREE = re.compile(r"\(\S* \(.*\)\)$")
_STANDOFF = re.compile(r"T\d+\t\S+ \d+ \d+")
_TAG = re.compile(r"O|[BI](-.+)?")
_TAGS_KEY = re.compile(r"(\w+_)?(tags?|labels?|ner)(_\w+)?")


def file_refusal(source: Source) -> str | None:
    """Why a file that no reader recognises should not be taken for plain text, if there is one."""
    lines = [line.strip() for line in source.head if line.strip()]
    beside = source.path.with_suffix(".ann") if source.path else None
    if _STANDOFF.match(lines[0]) or (source.suffix == ".txt" and beside and beside.is_file()):
        what = "part of a brat pair of .txt and .ann files"
    elif source.suffix in _TABLE_SUFFIXES or _is_table(lines):
        what = "a table (CSV or TSV)"
    elif all(_TREE.match(line) for line in lines):
        what = "bracketed trees"
    else:
        return None
    return (
        f"this looks like {what}, which partialab does not read; {CONVERT}, "
        "or pass --format text if each line is a sentence"
    )


def holds_tags(lines: list[str]) -> bool:
    """Whether several lines, and most of them, have a cell such as ``O`` or ``B-PER``."""
    count = sum(bool(_TAGGED_ROW.search(line)) for line in lines if line.strip())
    return count > 1 and count * 2 > sum(bool(line.strip()) for line in lines)


def _is_table(lines: list[str]) -> bool:
    tabs, count = Counter(line.count("\t") for line in lines).most_common(1)[0]
    if tabs and count > 1 and count >= 0.8 * len(lines):
        return True
    if holds_tags(lines):
        return True
    # A title may stand above the header.
    for index, line in enumerate(lines[:5]):
        below = lines[index + 1 :]
        for separator in ",;\t|":
            cells = [cell.strip('" ') for cell in line.split(separator)]
            if (
                len(cells) > 1
                and any(_COLUMN_NAME.fullmatch(cell) for cell in cells)
                and not any(len(cell.split()) > 3 or cell.endswith(tuple(".!?")) for cell in cells)
                and sum(separator in row for row in below) * 2 > len(below)
            ):
                return True
    return False


def record_refusal(data: Mapping[str, Any]) -> str | None:
    """Why a JSON object is another tool's record, whose labels would be lost or misread."""
    what = None if "kind" in data else _origin(data)
    return what and f"this looks like {what}, which partialab does not read; {CONVERT}"


def _origin(data: Mapping[str, Any]) -> str | None:
    if data.get("answer") in ("accept", "reject", "ignore") or "_task_hash" in data:
        return "a Prodigy export"
    if "text" not in data and "data" in data:
        return "a doccano export" if isinstance(data["data"], str) else "a Label Studio export"
    if "text" not in data and ("paragraphs" in data or "classes" in data):
        return "spaCy training data"
    if "spans" in data:
        return None
    tokens = data.get("tokens")
    for key, value in data.items():
        if not isinstance(value, list) or key in ("tokens", "outside", "meta"):
            continue
        if (key == "label" and not value) or (value and _has_offsets(value[0])):
            return f'a doccano, Label Studio or spaCy record, with its spans under "{key}"'
        one_each = isinstance(tokens, list) and len(tokens) == len(value)
        if key == "labels":
            tagged = one_each and any(_TAG.fullmatch(str(item)) for item in value)
        else:
            tagged = tokens is not None and bool(_TAGS_KEY.fullmatch(key))
        if tagged:
            return f'a list of tokens with their tags under "{key}"'
    return None


def _has_offsets(item: object) -> bool:
    if isinstance(item, dict):
        return any(key in item for key in ("start", "start_offset", "result"))
    return isinstance(item, list) and [type(part) for part in item] == [int, int, str]
