"""A trained tagger in a spaCy pipeline: ``nlp.add_pipe("partialab", config={"model": DIR})``."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from spacy.language import Language
from spacy.tokens import Doc, Span, SpanGroup
from spacy.util import minibatch

from partialab.errors import UsageError
from partialab_spacy import UNTYPED

if TYPE_CHECKING:
    from partialab.model.tagger import Tagger


class Component:
    """Sets ``doc.spans[spans_key]`` with its ``scores``, and ``doc.ents`` unless told not to.

    Entities of earlier components stay. A span that overlaps one is only in the group.
    """

    def __init__(
        self, model: str, device: str, spans_key: str, set_ents: bool, sentences: str | None = None
    ) -> None:
        self._sentences = sentences
        self._model = Path(model).absolute() if model else None
        self._device, self._spans_key, self._set_ents = device, spans_key, set_ents

    @cached_property
    def tagger(self) -> Tagger:
        """Loaded on first use: a saved pipeline's config names a folder that may be long gone."""
        from partialab.model.tagger import Tagger

        if self._model is None:
            raise UsageError('Name a saved model: config={"model": "models/latest"}.')
        return Tagger.load(self._model, device=self._device, sentences=self._sentences)

    def __call__(self, doc: Doc) -> Doc:
        return next(self.pipe([doc]))

    def pipe(self, docs: Iterable[Doc], *, batch_size: int = 256) -> Iterator[Doc]:
        """Tag the sentences of many Docs at a time."""
        from partialab.labels.schema import label_name

        for batch in minibatch(docs, batch_size):  # type: ignore[no-untyped-call]
            parts = [_sentences(doc, self.tagger.sentences) for doc in batch]
            guesses = iter(self.tagger.predict([text for each in parts for _, text in each]))
            for doc, sentences in zip(batch, parts, strict=True):
                found = [(start, span) for start, _ in sentences for span in next(guesses).spans]
                spans = [
                    doc.char_span(
                        start + span.start,
                        start + span.end,
                        label_name(span.label) if span.label else UNTYPED,
                        alignment_mode="expand",
                    )
                    for start, span in found
                ]
                self._annotate(doc, spans, [span.score for _, span in found])
                yield doc

    def _annotate(self, doc: Doc, spans: list[Span], scores: list[float | None]) -> None:
        doc.spans[self._spans_key] = SpanGroup(doc, spans=spans, attrs={"scores": scores})
        if self._set_ents:
            entities = list(doc.ents)
            taken = {token.i for entity in entities for token in entity}
            for span in spans:
                if taken.isdisjoint(held := range(span.start, span.end)):
                    entities.append(span)
                    taken.update(held)
            doc.set_ents(entities)

    def to_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> None:
        """Save the model, with its encoder, in the pipeline's folder."""
        self.tagger.save(path)

    def from_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> Component:
        """Take the model that :meth:`to_disk` saved, in place of the configured one."""
        self._model = Path(path).absolute()
        vars(self).pop("tagger", None)
        return self


def _sentences(doc: Doc, rule: str | None) -> list[tuple[int, str]]:
    """The start and text of each part to tag. A tagger that has a ``rule`` splits texts itself."""
    from partialab.labels import segmenter

    if rule in ("split", "keep"):
        return [(0, doc.text)]
    if doc.has_annotation("SENT_START"):
        return [(sentence.start_char, sentence.text) for sentence in doc.sents]
    text = doc.text
    return [(start, text[start:end]) for start, end in segmenter.ranges(text, "long")]


@Language.factory(
    "partialab",
    assigns=["doc.ents", "doc.spans"],
    default_config={
        "model": "",
        "device": "auto",
        "spans_key": "partialab",
        "set_ents": True,
        "sentences": None,
    },
)
def make_component(
    nlp: Language,
    name: str,
    model: str,
    device: str,
    spans_key: str,
    set_ents: bool,
    sentences: str | None = None,
) -> Component:
    """spaCy finds this through its own entry point."""
    return Component(model, device, spans_key, set_ents, sentences)
