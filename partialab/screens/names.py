"""How facets and types are named inside Label Studio.

Every name is derived from the user's own name and never from its position, so an answer keeps its
meaning when the schema changes.
"""

import re
from contextlib import suppress
from urllib.parse import quote, unquote

KEY = "partialab_key"
"""The field of a task's data that identifies its question. Label Studio reuses task ids."""

QUESTION = "partialab_question"
"""The field with the question's kind and highlight, so an export can be read on its own."""

MODEL_VERSION = "partialab"
"""The labelling stream only shows predictions that have the project's model version."""

TEXT = "text"
"""The tag that shows the sentence."""

SPAN = "span"
"""The control for a span without a type, and its only value."""

HIGHLIGHT = "highlight"
"""The control for the locked region that shows a focus question's word, and its only value."""

# `stored_value` only writes a percent sign before two hex digits, so no type can equal these.
NONE = "%none"
UNSURE = "%unsure"
UNKNOWN = "%unknown"
"""Unsure of one facet only or, for a term, that its type in the first facet varies."""

CLEARED = "%cleared"
"""The hidden option that a key selects on its way to its own. Undo can stop on it."""

CHOICE = "choice_"
"""Starts the name of a focus question's row of choices, as the facet's name is for its labels."""

# Label Studio replaces `$word` with task data, and XML drops or alters control characters.
_UNSAFE = re.compile(r"[%$\x00-\x1f\x7f-\x9f\u2060\ufffe\uffff]|^\s|\s\Z")


def control_name(facet: str) -> str:
    """The name of a facet's control. It is escaped, as the server uses it in a regex."""
    return "facet_" + re.sub(r"[^A-Za-z0-9]", lambda match: f"_{ord(match[0]):x}_", facet)


def facet_name(control: str) -> str | None:
    """The inverse of :func:`control_name`, or None if no facet has this control."""
    escaped = control.removeprefix("facet_")
    with suppress(ValueError):  # the number is not a Unicode character
        facet = re.sub("_([0-9a-f]{1,6})_", lambda match: chr(int(match[1], 16)), escaped)
        if facet.encode() and control_name(facet) == control:
            return facet
    return None


def shared_name(kind: str, name: str) -> str:
    """The name that a tag of one kind's screen has in the shared queue.

    Some names stay, since a program may submit results under them, and the server refuses any
    later config that lacks a name which answers have used.
    """
    return name if kind == "full" or name == HIGHLIGHT else f"partialab_{kind}_{name}"


def own_name(name: str) -> str:
    """The inverse of :func:`shared_name`. Any other name is returned as it is."""
    return re.sub("^partialab_[a-z]+_", "", name)


def stored_value(name: str) -> str:
    """The value that a result holds for a type: its name, percent-encoded where necessary."""
    return _UNSAFE.sub(lambda match: quote(match[0]), name)


def type_name(value: object) -> str | None:
    """The inverse of :func:`stored_value`, or None if no type has this value."""
    name = unquote(str(value))
    return name if name and stored_value(name) == value else None


def shown_value(name: str) -> str:
    """A name as the annotator sees it. An invisible joiner stops ``$word`` from being replaced."""
    return re.sub(r"[\x00-\x1f\ufffe\uffff]", " ", name).replace("$", "$\u2060")
