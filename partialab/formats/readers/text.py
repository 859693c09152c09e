"""Plain text, with one sentence per line."""

import re
from collections import Counter
from collections.abc import Iterator

from partialab.formats.notes import TextNote
from partialab.formats.source import Source
from partialab.labels.sentence import Record, quoted

# A Portuguese sentence may start with "O ", so a space does not count as a separator there.
_TAGGED_ROW = re.compile(
    r"""(^|[,;|\t])"?(O|[BI]-\w++)"?($|[,;|\t])"""
    r"""|^\S++( ++\S++){0,3} ++(O|[BI]-\w++)( ++\S++){0,3}$"""
)
_TREE = re.compile(r"\(\S*+ \(.*\)\)$")
_HTML = (
    "a|abbr|b|big|blockquote|body|button|center|cite|code|d[dlt]|del|div|em|font|h[1-6r]|head|html"
    "|i|ins|kbd|label|li|mark|option|p|pre|q|s|script|small|span|strike|strong|style|su[bp]|t[dhrt]"
    "|title|u"
)
_TYPE = r"(PER|PERSON|LOC|LOCATION|ORG|ORGANI[SZ]ATION|GPE|MISC)"
_MARKUP = re.compile(
    rf"""
      <(?!(?i:{_HTML})[\s>])(?P<name>\w++)[^<>]{{0,200}}>[^<>]{{1,200}}</(?P=name)>
    | <START:\w+> | <[^<>:]{{1,80}}:[A-Z]{{2,}}> | \{{\{{\w+:[^{{}}]{{1,80}}\}}\}}
    | \[[^][]{{1,80}}\](\([A-Za-z_-]+\)|\{{"entity"|[_/]?[A-Z]{{3,}}\b)
    | \[({_TYPE}:?|[a-z_]+\ :)\ [^][]{{1,80}}\] | \[[^][]{{1,80}}[ |\#]{_TYPE}\*?\]
    | (?<!\S)[^\s/:]{{1,80}}[/|:_]([BI]-[A-Za-z]\w+|{_TYPE})(?![\w/-]) | \b[BI]-{_TYPE}\b
    | (?<!\S)([^\s/:]{{0,80}}[a-z][/|:_][A-Z][A-Z$]{{0,4}}\ ){{3}}
    | \#{{4}}(\[|[^\s\#]{{1,80}}=) | \$T\$
    """,
    re.VERBOSE,
)


def recognises(source: Source) -> bool:
    """Always false. Nothing marks a file as plain text, so it is used if no other format fits."""
    return False


def read(source: Source) -> Iterator[Record]:
    """An unlabelled record for each line that is not blank."""
    if source.options.format is None:
        note_markup(source)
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
    elif len(marked := _markup(lines)) * 2 >= len(lines):
        what = f"has inline markup such as {marked[0]}; convert it to JSON Lines or CoNLL columns"
    elif all(_TREE.match(line) for line in lines):
        what = "looks like bracketed trees; convert it to native JSON Lines or CoNLL columns"
    else:
        return None
    return f"the file {what}, or use --format text if each line is a sentence"


def note_markup(source: Source) -> None:
    """Say so if the text has labels written into it, which are read as part of the text."""
    if marked := _markup(source.head):
        note = f"files with inline markup such as {marked[0]}, read as text and not as labels"
        source.notes[TextNote(note)] += 1


def _markup(lines: list[str]) -> list[str]:
    """An example from each line that has inline labels."""
    return [quoted(found[0]) for found in map(_MARKUP.search, lines) if found]


def has_tags(lines: list[str]) -> bool:
    """Whether several lines, and more than half of them, have a cell such as ``O`` or ``B-PER``."""
    count = sum(bool(_TAGGED_ROW.search(line)) for line in lines if line.strip())
    return count > 1 and count * 2 > sum(bool(line.strip()) for line in lines)
