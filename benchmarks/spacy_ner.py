"""spaCy's default entity recogniser, trained from nothing. It needs the ``bench`` extra."""

from __future__ import annotations

import random
import time
from pathlib import Path

import spacy
from spacy.tokens import Doc
from spacy.training import Example
from spacy.util import filter_spans, fix_random_seed, minibatch

from benchmarks.corpora import Corpus
from partialab.labels.annotation import Span, first_labels
from partialab.labels.metrics import Scores, gold_of, score_against
from partialab.labels.schema import label_name

_BATCH = 32
_DROPOUT = 0.1


def train_spacy(corpus: Corpus, *, epochs: int, keep: Path | None = None) -> tuple[float, Scores]:
    """The seconds of training alone, and the test scores. The model is saved in ``keep``."""
    fix_random_seed(0)
    nlp, labels, examples = spacy.blank("en"), {}, []
    nlp.add_pipe("ner")
    for item in gold_of(corpus.train, corpus.schema):
        doc: Doc = nlp.make_doc(item.sentence.text)
        spans = list(first_labels(item.annotation.spans))
        labels |= {label_name(span.label): span.label for span in spans}
        doc.ents = filter_spans(
            doc.char_span(s.start, s.end, label_name(s.label), alignment_mode="expand")
            for s in spans
        )
        examples.append(Example(nlp.make_doc(doc.text), doc))
    began = time.perf_counter()
    optimiser = nlp.initialize(lambda: examples)
    for _ in range(epochs):
        random.shuffle(examples)
        for batch in minibatch(examples, _BATCH):
            nlp.update(batch, drop=_DROPOUT, sgd=optimiser)
    seconds = time.perf_counter() - began
    if keep:
        nlp.to_disk(keep)
    gold = gold_of(corpus.test, corpus.schema)
    found = (
        [Span(each.start_char, each.end_char, labels[each.label_]) for each in doc.ents]
        for doc in nlp.pipe(item.sentence.text for item in gold)
    )
    return seconds, score_against(gold, found, corpus.schema.names)
