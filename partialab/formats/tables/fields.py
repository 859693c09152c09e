"""Finding the columns of a table, or the keys of an object, by their usual names."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache

from partialab.formats.options import Reading

TEXT = re.compile(
    r"(\w+_)?(text|sentence|review|tweet|comment|content|body|message|utterance)s?"
    r"|texte|texto|tekst|testo|satz|zin|frase"
)
# These hold the text only if no other column does.
_RARER_TEXT = re.compile(r"abstract|article|paragraph|passage")
TOKEN = re.compile(r"(token|word)s?|form")
TAG = re.compile(r"(\w+_)?(tags?|labels?|ner|ne|type|entity|bio|iob2?|b?iobes|biluo|bilou)")
SENTENCE = re.compile(r"(sentence|sent)(_?(id|idx|index|no|nr|num|number))?")
ID = re.compile(r"(sentence|sent|text|review|tweet|comment|record|row)_?id")
DOCUMENT = re.compile(r"doc(ument)?(_?(id|name))?")
OTHER_ID = re.compile(r"\w+_id|pmid|pmcid|g?uu?id")
CLASSES = re.compile(r"(\w+_)?(labels?|tags?|type|class|category|sentiment|polarity)|entity_group")
GUESSES = re.compile(r"(pred|predicted|model|llm)(_\w+)?|(\w+_)?(prediction|suggestion)s?")
SPANS = re.compile(r"spans|entities|ents")
START = re.compile(r"((span|char)_)?(start|begin|from)(_(offset|char|index))?")
END = re.compile(r"((span|char)_)?(end|to)(_(offset|char|index))?")
TERM = re.compile(r"(aspect_)?term|aspect|target|entity|mention|span(_text)?|quote|phrase")

_LONGEST = 200


@lru_cache(maxsize=4096)
def plain(name: str) -> str:
    """A name without its case and punctuation: ``Review Text`` and ``reviewText`` are the same."""
    name = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", unicodedata.normalize("NFKC", name))
    return re.sub(r"[\W_]+", "_", name.casefold()).strip("_")


def named(names: Sequence[str], wanted: str) -> str | None:
    """Find ``wanted`` in ``names``: exactly, by its :func:`plain` form, or as a number from 1."""
    if wanted in names:
        return wanted
    alike = (name for name in names if plain(name) and plain(name) == plain(wanted))
    numbered = wanted.isascii() and wanted.isdigit() and 0 < int(wanted[:9]) <= len(names)
    return next(alike, names[int(wanted) - 1] if numbered else None)


def matching(names: Iterable[str], pattern: re.Pattern[str]) -> list[str]:
    """The names whose :func:`plain` form matches ``pattern``."""
    return [name for name in names if len(name) <= _LONGEST and pattern.fullmatch(plain(name))]


def first(names: Iterable[str], pattern: re.Pattern[str]) -> str | None:
    """The first of the :func:`matching` names."""
    return next(iter(matching(names, pattern)), None)


def text_names(names: Sequence[str]) -> list[str]:
    """The names that could be that of the text."""
    return matching(names, TEXT) or matching(names, _RARER_TEXT)


def id_names(names: Sequence[str], options: Reading) -> list[str]:
    """The names of the ids by which a record might refer to a project's document, best first."""
    if options.id_column:
        return [*filter(None, [named(names, options.id_column)])]
    likely = [*matching(names, ID), *matching(names, DOCUMENT), *matching(names, OTHER_ID)]
    return [*dict.fromkeys(filter(None, [named(names, "id"), *likely]))]


def are_of_labels(names: Sequence[str], options: Reading) -> bool:
    """Whether these are the names of an id and of labels, which need no text beside them."""
    labels = any(matching(names, pattern) for pattern in (CLASSES, SPANS, START, TERM))
    stated = any(name in names for name in (*options.label_columns, "annotations", "kind"))
    return (labels or stated) and bool(id_names(names, options))


def is_heading(cell: str, options: Reading) -> bool:
    """Whether a cell could be the heading of a column of texts or tokens."""
    if len(cell) > _LONGEST:
        return False
    name, wanted = plain(cell), options.text_column
    if wanted and not wanted.isdigit() and name == plain(wanted):
        return True
    return any(pattern.fullmatch(name) for pattern in (TEXT, _RARER_TEXT, TOKEN))


def listed(names: Iterable[str]) -> str:
    """The names as a quoted list for a message."""
    shown = [repr(name[:30]) for name in names]
    return ", ".join(shown[:20]) + (" and more" if len(shown) > 20 else "")
