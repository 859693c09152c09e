"""Which key chooses what."""

from __future__ import annotations

from partialab.labels.questions import QueueKind
from partialab.labels.schema import Schema

NONE_KEY = "0"
UNSURE_KEY = "x"
# Rows of the keyboard, dealt out to the facets. The editor keeps `u` for itself.
_KEY_ROWS = ("123456789", "qwertyiop", "asdfghjkl", "zcvbnm")


def hotkeys(schema: Schema, index: int) -> dict[str, str]:
    """The key of each type of the facet at ``index``. Types past the last key are left out."""
    plain = "".join(_KEY_ROWS[index :: len(schema.facets)])
    keys = [*plain, *(f"shift+{key}" for key in plain)]
    return dict(zip(schema.facets[index].types, keys, strict=False))


def is_typed(kind: QueueKind, schema: Schema) -> bool:
    """Whether a screen asks for types."""
    return kind != "segmentation" and bool(schema.facets)


def is_armed(kind: QueueKind, schema: Schema) -> bool:
    """Whether a screen has only one label, so that its first span needs no key."""
    return not is_typed(kind, schema) or len(schema.pairs()) == 1
