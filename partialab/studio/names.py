"""How facets and types are named inside Label Studio.

Every name follows from the user's own name and never from its position, so an answer means the
same under any later schema.
"""

from __future__ import annotations

import re
from urllib.parse import quote

KEY = "partialab_key"
"""The field of a task's data that says which question it asks. Task ids get reused."""

MODEL_VERSION = "partialab"
"""The labelling stream shows only predictions of the project's one version."""

TEXT = "text"
"""The tag that shows the sentence."""

ASIDES = ("about", "before", "after", "note")
"""The fields of a task's data with its ``meta``, its neighbours and a word to the reviewer."""

SPAN = "span"
"""The control for a span without a type, and its only value."""

HIGHLIGHT = "highlight"
"""The control for the locked region that shows a focus question's word, and its only value."""

# `stored_value` writes a percent sign only before two hex digits, so no type can equal these.
NONE = "%none"
UNSURE = "%unsure"

# Label Studio fills in `$word` from the task, and XML drops or alters control characters.
_UNSAFE = re.compile(r"[%$\x00-\x1f\x7f-\x9f\u2060\ufffe\uffff]|^\s|\s\Z")


def control_name(facet: str) -> str:
    """The name of the control that asks for a facet. The server uses it as a regular expression."""
    return "facet_" + re.sub(r"[^A-Za-z0-9]", lambda match: f"_{ord(match[0]):x}_", facet)


def stored_value(name: str) -> str:
    """What an answer holds for a type: its name, with anything unsafe percent-encoded."""
    return _UNSAFE.sub(lambda match: quote(match[0]), name)


def shown_value(name: str) -> str:
    """A name as the annotator reads it. An invisible joiner keeps ``$word`` from being filled."""
    return re.sub(r"[\x00-\x1f\ufffe\uffff]", " ", name).replace("$", "$\u2060")
