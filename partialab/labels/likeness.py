"""Recognising the same sentence with other spacing, letter case or tokenisation."""

import hashlib
import unicodedata

import regex

# How tokenisers in the style of the Penn Treebank, and word processors, rewrite punctuation.
_PLAIN = {
    **dict.fromkeys(("``", "''", "\u201c", "\u201d", "\u201e"), '"'),
    **dict.fromkeys(("`", "\u2018", "\u2019"), "'"),
    **{"-lrb-": "(", "-rrb-": ")", "-lsb-": "[", "-rsb-": "]", "-lcb-": "{", "-rcb-": "}"},
    # The two Turkish letters i, and the selector that asks for an emoji.
    **{"i\u0307": "i", "\u0131": "i", "\ufe0f": ""},
}
_REWRITTEN = regex.compile("|".join([*map(regex.escape, _PLAIN), r"\p{Cf}"]))


def likeness(text: str) -> int:
    """A signed 64-bit hash that such copies share. It is stored, so this must never change."""
    folded = "".join(unicodedata.normalize("NFKC", text).casefold().split())
    plain = _REWRITTEN.sub(lambda match: _PLAIN.get(match[0], ""), folded)
    return int.from_bytes(hashlib.blake2b(plain.encode(), digest_size=8).digest(), signed=True)
