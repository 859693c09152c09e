"""Tokens are offsets derived from the text, so changing the tokenizer never breaks a label."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from itertools import pairwise

import regex

from partialab.labels.annotation import Stretch

Tokens = tuple[Stretch, ...]

# Scripts without spaces get a token per character, so that a span can start anywhere in them.
# Unicode gives the long-vowel and voicing marks of kana no script, so they are listed.
_HAN_AND_KANA = r"\p{Han}\p{Hiragana}\p{Katakana}\u3006\u30fc\uff70\uff9e\uff9f"
_UNSPACED = _HAN_AND_KANA + r"\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_CJK = _HAN_AND_KANA + r"\u3000-\u303f\uff01-\uff65"
# A soft hyphen and a word joiner are not seen, and stand inside words.
WORD_CHARACTER = rf"[[\p{{L}}\p{{N}}\p{{M}}\xad\u2060]--[{_UNSPACED}]]"
_WORD_START = rf"[[\p{{L}}\p{{N}}]--[{_UNSPACED}]]"
_WORD_REST = rf"[[\p{{L}}\p{{N}}\p{{M}}_\u200c\u200d]--[{_UNSPACED}]]*"
# As in Unicode's word boundaries, no format character but the zero-width space ends a word.
_INVISIBLE = r"[\p{Cf}--\u200b]"
_HANGUL = regex.compile(r"[\uac00-\ud7a3]")
_INSIDE_WORD = regex.compile(rf"{WORD_CHARACTER}{{2}}", regex.VERSION1)
_TOKEN = regex.compile(
    rf"""
      https?://[^\s<>"{_CJK}]*[^\s<>".,;:!?')\]{_CJK}]
    | \d+(?:[.,:]\d+)+
    | (?<=\p{{L}})['\u2019](?i:s|t|d|m|re|ve|ll)\b
    | {_WORD_START}{_WORD_REST} (?: {_INVISIBLE}++ {_WORD_START}{_WORD_REST} )*
    | \.{{2,}} | -{{2,}} | [!?]+
    | (?![\s\x1c-\x1f])\X
    """,
    regex.VERBOSE | regex.VERSION1,
)


def tokenize(text: str) -> Tokens:
    """Split ``text`` into words, numbers, URLs and punctuation. Whitespace is left out."""
    return tuple(match.span() for match in _TOKEN.finditer(text))


def cuts_word(text: str, offset: int) -> bool:
    """Whether ``offset`` lies between two letters or digits of one word."""
    pair = text[offset - 1 : offset + 1] if 0 < offset < len(text) else ""
    return pair.isalnum() if pair.isascii() else _INSIDE_WORD.match(pair) is not None


def split_at(tokens: Tokens, offsets: Iterable[int]) -> Tokens:
    """Split every token that has one of ``offsets`` strictly inside it."""
    cuts = sorted(set(offsets))
    if not cuts:
        return tokens
    pieces: list[Stretch] = []
    for start, end in tokens:
        inside = cuts[bisect_right(cuts, start) : bisect_left(cuts, end)]
        pieces.extend(pairwise([start, *inside, end]))
    return tuple(pieces)


def markable(text: str, tokens: Tokens) -> Tokens:
    """The units that an answer is widened to: tokens, but syllables in Korean.

    Nearly every Korean name has a particle attached, and its first labels must be able to say so.
    """
    return split_at(tokens, (match.start() for match in _HANGUL.finditer(text)))


def token_range(tokens: Sequence[Stretch], start: int, end: int) -> tuple[int, int]:
    """The indices of the tokens that overlap ``start:end``, end exclusive. It may be empty."""
    first = bisect_right(tokens, start, key=lambda token: token[1])
    return first, max(first, bisect_left(tokens, end, key=lambda token: token[0]))


def snap(tokens: Sequence[Stretch], start: int, end: int) -> Stretch | None:
    """Expand a range to whole tokens and trim its whitespace. None if it overlaps no token."""
    first, last = token_range(tokens, start, end)
    return (tokens[first][0], tokens[last - 1][1]) if first < last else None
