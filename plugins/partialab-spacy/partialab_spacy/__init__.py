"""spaCy for partialab, and partialab for spaCy.

partialab loads a plugin's reader to detect any file's format, so spaCy is imported only on use.
"""

USER_DATA = "partialab"
"""The key of ``Doc.user_data`` that holds a record's id, meta and the like."""

UNTYPED = "span"
"""The label of a span in a project without types, since spaCy drops an entity that has none."""
