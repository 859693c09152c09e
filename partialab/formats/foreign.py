"""What must not pass for plain text or for a native record, since its labels would be lost."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping
from typing import Any

from partialab.formats.records.offsets import has_offsets
from partialab.formats.source import Source

CONVERT = "convert it to native JSON Lines or CoNLL columns"

# A line may open with "O " and be a Portuguese sentence, so a space does not count there.
_TAGGED_ROW = re.compile(
    r"""(^|[,;|\t])"?(O|[BI]-\w++)"?($|[,;|\t])"""
    r"""|^\S++( ++\S++){0,3} ++(O|[BI]-\w++)( ++\S++){0,3}$"""
)
_ANSWERS = ("accept", "reject", "ignore")
_TREE = re.compile(r"\(\S*+ \(.*\)\)$")
_TAG = re.compile(r"O|[BI](-.+)?")


def file_refusal(source: Source) -> str | None:
    """Why a file that no reader recognises should not be taken for plain text, if there is one."""
    lines = [line.strip() for line in source.head if line.strip()]
    tabs, count = Counter(line.count("\t") for line in lines).most_common(1)[0]
    if lines[0].startswith("```"):
        what = "starts with a Markdown code fence; remove the fence"
    elif tabs and count > 1 and count >= 0.8 * len(lines):
        what = "looks like a table with no header; give --format tsv and --text-column NUMBER"
    elif holds_tags(lines):
        what = "holds tags, but not in even columns; give each line one token and its tag"
    elif all(_TREE.match(line) for line in lines):
        what = f"looks like bracketed trees, which partialab does not read; {CONVERT}"
    else:
        return None
    return f"this {what}, or give --format text if each line is a sentence"


def holds_tags(lines: list[str]) -> bool:
    """Whether several lines, and most of them, have a cell such as ``O`` or ``B-PER``."""
    count = sum(bool(_TAGGED_ROW.search(line)) for line in lines if line.strip())
    return count > 1 and count * 2 > sum(bool(line.strip()) for line in lines)


def record_refusal(data: Mapping[str, Any]) -> str | None:
    """Why an object among native records is another tool's."""
    found = None if "kind" in data else _origin(data)
    return found and (
        f"this record is not a native one, but looks like {found}'s; keep such records in a file "
        f"of their own, and give --format {found.lower().replace(' ', '-')}"
    )


def _origin(data: Mapping[str, Any]) -> str | None:
    if "_task_hash" in data or ("answer" in data and str(data["answer"]).lower() in _ANSWERS):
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
