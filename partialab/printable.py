"""Making users' text safe to print in a terminal."""

from __future__ import annotations

import re

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def plain(value: object) -> str:
    """``value`` as text, with control characters escaped."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], str(value))
