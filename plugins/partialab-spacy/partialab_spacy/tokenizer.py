"""spaCy's tokenizers, as ``spacy:LANGUAGE``."""

from __future__ import annotations

from functools import cache
from typing import Any

from partialab.errors import UsageError


def tokenize(text: str, language: str) -> list[tuple[int, int]]:
    """Split by a language's rules, or with none by the multilingual ones."""
    return [(token.idx, token.idx + len(token)) for token in _tokenizer(language or "xx")(text)]


@cache
def _tokenizer(language: str) -> Any:
    import spacy

    try:
        if not language.isalpha():
            raise ImportError("that is no language code")
        return spacy.blank(language).tokenizer
    except (ImportError, AttributeError) as error:
        cause = str(error).strip().splitlines()[0].rstrip(".")
        raise UsageError(
            f"spaCy has no tokenizer for {language!r} ({cause}). Name a language, as in spacy:en."
        ) from error
