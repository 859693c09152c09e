"""Plain text, with one sentence per line."""

import re
from collections import Counter
from collections.abc import Iterator

from partialab.formats.records.unread import markup_in
from partialab.formats.source import Source
from partialab.labels.sentence import Record

# A Portuguese sentence may start with "O ", so a space does not count as a separator there.
_TAGGED_ROW = re.compile(
    r"""(^|[,;|\t])"?(O|[BI]-\w++)"?($|[,;|\t])"""
    r"""|^\S++( ++\S++){0,3} ++(O|[BI]-\w++)( ++\S++){0,3}$"""
)
_TREE = re.compile(r"\(\S*+ \(.*\)\)$")


def recognises(source: Source) -> bool:
    """Always false. Nothing marks a file as plain text, so it is used if no other format fits."""
    return False


def read(source: Source) -> Iterator[Record]:
    """An unlabelled record for each line that is not blank."""
    return (Record(line, line=number) for number, line in source.lines() if line.strip())


def why_not_text(source: Source) -> str | None:
    """Why reading an unrecognised file as plain text would lose its labels, if it would."""
    lines = [line.strip() for line in source.head if line.strip()]
    tabs, count = Counter(line.count("\t") for line in lines).most_common(1)[0]
    if lines[0].startswith("```"):
        what = "starts with a Markdown code fence; remove the fence"
    elif tabs and count > 1 and count >= 0.8 * len(lines):
        what = "looks like a table with no header; use --format tsv and --text-column NUMBER"
        what += ", --format conll if each line is a token and its tag" * (" " not in lines[0])
    elif has_tags(lines):
        what = "has tags, but not in even columns; put one token and its tag on each line"
    elif marked := markup_in(lines, 0.5):
        what = f"has inline markup such as {marked}; convert it to JSON Lines or CoNLL columns"
    elif all(_TREE.match(line) for line in lines):
        what = "looks like bracketed trees; convert it to native JSON Lines or CoNLL columns"
    else:
        return None
    return f"the file {what}, or use --format text if each line is a sentence"


def has_tags(lines: list[str]) -> bool:
    """Whether several lines, and more than half of them, have a cell such as ``O`` or ``B-PER``."""
    count = sum(bool(_TAGGED_ROW.search(line)) for line in lines if line.strip())
    return count > 1 and count * 2 > sum(bool(line.strip()) for line in lines)
