"""Text with highlighted spans, for a notebook or a terminal."""

from __future__ import annotations

import zlib
from collections.abc import Iterable, Iterator
from html import escape
from typing import TYPE_CHECKING

from partialab.labels.annotation import Span
from partialab.labels.schema import label_name
from partialab.units import plain

if TYPE_CHECKING:
    from rich.text import Text

# Pale backgrounds under black text are readable in both light and dark themes.
_COLOURS = ("#afd7ff", "#ffd787", "#d7afff", "#87d7d7", "#ffafd7", "#d7d787", "#ffaf87", "#afafff")
_EXPECTED = {"positive": "#afd7af", "negative": "#ffafaf", "neutral": "#d0d0d0"}


def as_html(text: str, spans: Iterable[Span]) -> str:
    """An HTML block in which each span shows its type, and its score on hover."""
    parts = []
    for piece, span in _pieces(text, spans):
        if span is None:
            parts.append(escape(piece))
            continue
        score = "" if span.score is None else f' title="score {span.score:.2f}"'
        parts.append(
            f'<mark{score} style="background:{_colour(span)};color:#000;padding:.1em .3em;'
            f'border-radius:.3em">{escape(piece)} <bdi style="font-size:.75em;font-weight:bold">'
            f"{escape(label_name(span.label))}</bdi></mark>"
        )
    # The two classes stop MathJax from reading "$5 or $6" as a formula.
    return (
        '<div dir="auto" class="tex2jax_ignore mathjax_ignore" '
        f'style="line-height:2;white-space:pre-wrap">{"".join(parts)}</div>'
    )


def as_rich(text: str, spans: Iterable[Span]) -> Text:
    """Coloured text for Rich. The brackets keep the spans visible where there is no colour."""
    from rich.text import Text

    shown = Text()
    for piece, span in _pieces(text, spans):
        if span is None:
            shown.append(plain(piece))
        else:
            marked = f"[{piece} | {label_name(span.label)}]"
            shown.append(plain(marked), f"#000000 on {_colour(span)}")
    return shown


def _pieces(text: str, spans: Iterable[Span]) -> Iterator[tuple[str, Span | None]]:
    """Split the text at span boundaries. A span that overlaps an earlier one is skipped."""
    done = 0
    for span in sorted(spans, key=lambda each: each.start):
        if span.start >= done:
            yield text[done : span.start], None
            yield text[span.start : span.end], span
            done = span.end
    yield text[done:], None


def _colour(span: Span) -> str:
    """A type has the same colour in every sentence and every run."""
    usual = (_EXPECTED.get(name.lower()) for _, name in span.label)
    other = _COLOURS[zlib.crc32(label_name(span.label).encode()) % len(_COLOURS)]
    return next(filter(None, usual), other)
