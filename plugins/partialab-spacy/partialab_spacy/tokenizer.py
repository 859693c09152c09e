"""spaCy's tokenizers, as ``spacy:LANGUAGE``."""

from __future__ import annotations

from functools import cache
from typing import Any

from partialab.errors import UsageError, cause_of


def tokenize(text: str, language: str) -> list[tuple[int, int]]:
    """Tokenise with a language's rules, or with the multilingual rules if none is named."""
    return [(token.idx, token.idx + len(token)) for token in _tokenizer(language or "xx")(text)]


@cache
def _tokenizer(language: str) -> Any:
    import spacy

    try:
        if not language.isalpha():
            raise ImportError("not a language code")
        return spacy.blank(language).tokenizer
    except (ImportError, AttributeError) as error:
        cause = cause_of(error)
        raise UsageError(
            f"spaCy has no tokenizer for {language!r} ({cause}). Name a language, as in spacy:en."
        ) from error
