"""The tokenizer registry, and the choice of the active tokenizer.

The store, the model and the writers all derive tokens from text, and they must agree. So the choice
is a context, like that of ``decimal``, which a project or a tagger enters.
"""

import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Protocol

from partialab.errors import UsageError
from partialab.labels.annotation import Stretch
from partialab.labels.particles import parse_particles, split_particles
from partialab.labels.tokens import Tokens, tokenize
from partialab.plugins import Registry

DEFAULT_TOKENIZER = "default"

_WORD = re.compile(r"\S+")
_ACTIVE = ContextVar("tokenizer", default=DEFAULT_TOKENIZER)


class Tokenizer(Protocol):
    """Returns the offsets of a text's tokens, in order. Only whitespace may be left out.

    ``argument`` is what follows the colon in ``NAME:ARGUMENT``, such as a language.
    """

    def __call__(self, text: str, argument: str, /) -> Iterable[Stretch]: ...


TOKENIZERS: Registry[Tokenizer] = Registry("tokenizer")


def default(text: str, argument: str) -> Tokens:
    """Split text into words, numbers, URLs and punctuation, and any particles off the words."""
    return split_particles(text, tokenize(text), parse_particles(argument))


def whitespace(text: str, argument: str) -> Tokens:
    """Split at whitespace, for text that is already tokenised."""
    if argument:
        raise UsageError(f"This tokenizer takes no argument. Remove ':{argument}' from its name.")
    return tuple(match.span() for match in _WORD.finditer(text))


def particles_of(tokenizer: str) -> list[str]:
    """The particles that a tokenizer's name lists. Only the default one has any."""
    name, _, listed = tokenizer.partition(":")
    return listed.split() if name == DEFAULT_TOKENIZER else []


def with_particles(tokenizer: str, particles: Collection[str]) -> str:
    """The name of the default tokenizer with further particles. Any other stays as it is."""
    if not particles or tokenizer.partition(":")[0] != DEFAULT_TOKENIZER:
        return tokenizer
    return f"{DEFAULT_TOKENIZER}:{' '.join(sorted({*particles_of(tokenizer), *particles}))}"


@contextmanager
def tokenizing(tokenizer: str) -> Iterator[None]:
    """Use ``NAME`` or ``NAME:ARGUMENT`` inside this block. It is loaded when first needed."""
    before = _ACTIVE.set(tokenizer)
    try:
        yield
    finally:
        _ACTIVE.reset(before)


def in_force() -> str:
    """The name of the active tokenizer, which :func:`tokens_of` uses."""
    return _ACTIVE.get()


def check_tokenizer(tokenizer: str) -> None:
    """Load and try a tokenizer, so that any error is raised now instead of at its first use."""
    with tokenizing(tokenizer):
        tokens_of("A test.")


def tokens_of(text: str) -> Tokens:
    """Tokenise ``text`` with the active tokenizer, and strip whitespace from the tokens."""
    tokenizer = _ACTIVE.get()
    if tokenizer == DEFAULT_TOKENIZER:  # it needs no checks, and runs millions of times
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
