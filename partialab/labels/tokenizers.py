"""Tokenizers by name, and which one is in force.

Tokens are derived wherever a text is met, from the store to the writers, and all those places
must agree. So the choice is a context, like ``decimal``'s, which a project and a tagger enter.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Protocol

from partialab.errors import UsageError
from partialab.labels.annotation import Stretch
from partialab.labels.tokens import Tokens, tokenize
from partialab.plugins import Registry

DEFAULT_TOKENIZER = "default"

_WORD = re.compile(r"\S+")
_IN_FORCE = ContextVar("tokenizer", default=DEFAULT_TOKENIZER)


class Tokenizer(Protocol):
    """Gives the offsets of a text's tokens, in order. Only whitespace may be left out.

    ``argument`` is what follows the colon in ``NAME:ARGUMENT``, such as a language.
    """

    def __call__(self, text: str, argument: str, /) -> Iterable[Stretch]: ...


TOKENIZERS: Registry[Tokenizer] = Registry("tokenizer")


def default(text: str, argument: str) -> Tokens:
    """Words, numbers, links and single marks."""
    _refuse(argument)
    return tokenize(text)


def whitespace(text: str, argument: str) -> Tokens:
    """For text that is already tokenised."""
    _refuse(argument)
    return tuple(match.span() for match in _WORD.finditer(text))


@contextmanager
def tokenizing(tokenizer: str) -> Iterator[None]:
    """Use ``NAME`` or ``NAME:ARGUMENT`` inside this block. It is loaded when first needed."""
    before = _IN_FORCE.set(tokenizer)
    try:
        yield
    finally:
        _IN_FORCE.reset(before)


def in_force() -> str:
    """The name of the tokenizer that :func:`tokens_of` uses now."""
    return _IN_FORCE.get()


def check_tokenizer(tokenizer: str) -> None:
    """Raise now what its first use would."""
    with tokenizing(tokenizer):
        tokens_of("A test.")


def tokens_of(text: str) -> Tokens:
    """The tokens of ``text`` under the tokenizer in force, with no whitespace at their ends."""
    tokenizer = _IN_FORCE.get()
    if tokenizer == DEFAULT_TOKENIZER:  # it needs no checking, and is called millions of times
        return tokenize(text)
    name, _, argument = tokenizer.partition(":")
    tokens, reached = [], 0
    for start, end in (*TOKENIZERS.named(name)(text, argument), (len(text), len(text))):
        if not reached <= start <= end <= len(text) or text[reached:start].strip():
            raise TOKENIZERS.plugins[name].failure(
                f"skips or repeats text at offset {reached} of {text[:60]!r}"
            )
        if word := text[start:end].strip():
            first = text.index(word, start)
            tokens.append((first, first + len(word)))
        reached = end
    return tuple(tokens)


def _refuse(argument: str) -> None:
    if argument:
        raise UsageError(f"This tokenizer takes no argument. Remove ':{argument}' from its name.")
