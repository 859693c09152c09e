"""Kinds of notes.

Readers and writers count what they changed or left out in a ``Counter``, whose keys are
descriptions for people. A note that the program must act on has one of these types.
"""


class TextNote(str):
    """A reader's note about which text was read, or how. It matters even if labels are ignored."""


class UnreadNote(str):
    """A reader's note about values that look like labels, and were not read."""


class Omitted(str):
    """A writer's note whose count is the number of records that it did not write."""


class Written(str):
    """A writer's count of the rows that it wrote, if those are not records. The text names one."""
