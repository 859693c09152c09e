"""The usual alternative to a frozen encoder: fine-tune all of it under a softmax."""

from __future__ import annotations

import math
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import AutoModelForTokenClassification, AutoTokenizer

from benchmarks.corpora import Corpus
from partialab.crf import CRF
from partialab.labels.annotation import Span
from partialab.labels.lattice import lattice_of
from partialab.labels.metrics import Scores, gold_of, score_against
from partialab.labels.schema import label_name
from partialab.labels.sentence import Sentence
from partialab.labels.tags import TagSet
from partialab.model.batches import shuffled_batches
from partialab.model.encoding.finetuning import half_precision

_BATCH = 16


def fine_tune(
    corpus: Corpus, name: str, *, epochs: int, keep: Path | None = None
) -> tuple[float, Scores]:
    """The seconds of training alone, and the test scores. The model is saved in ``keep``.

    Like ours, it has batches of similar length, and half precision on a CPU where that is faster.
    """
    torch.manual_seed(0)
    tags = TagSet(corpus.schema)
    tokenizer = AutoTokenizer.from_pretrained(name)
    # A pipeline knows only BIO tags, so E is named I, and S is named B.
    names = ["O", *(f"{place}-{label_name(label)}" for label in tags.labels for place in "BIIB")]
    model = AutoModelForTokenClassification.from_pretrained(name, id2label=dict(enumerate(names)))
    half = half_precision(model.device)

    def word_scores(batch: list[Sentence]) -> list[torch.Tensor]:
        words = [[s.text[start:end] for start, end in s.tokens] for s in batch]
        pieces: Any = tokenizer(words, is_split_into_words=True, padding=True, return_tensors="pt")
        with torch.autocast("cpu", half, enabled=bool(half)):
            logits = model(**pieces).logits.float()
        firsts = [
            [ids.index(word) if word in ids else 0 for word in range(len(words[row]))]
            for row in range(len(batch))
            for ids in [pieces.word_ids(row)]
        ]
        return [logits[row, first] for row, first in enumerate(firsts)]

    sentences = [Sentence.of(record.text, record.annotations) for record in corpus.train]
    allowed = [torch.from_numpy(lattice_of(sentence, tags).allowed) for sentence in sentences]
    batches = shuffled_batches([len(s.tokens) for s in sentences], _BATCH, np.random.default_rng(0))
    steps = epochs * math.ceil(len(sentences) / _BATCH)
    optimiser = torch.optim.AdamW(model.parameters(), fused=True)
    model.train()
    began = time.perf_counter()
    for step in range(steps):
        rate = min((step + 1) / (0.1 * steps), (1 - step / steps) / 0.9)
        optimiser.param_groups[0]["lr"] = 1e-4 * rate
        batch = next(batches)
        logs = torch.cat(word_scores([sentences[i] for i in batch])).log_softmax(dim=1)
        kept = logs.masked_fill(~torch.cat([allowed[i] for i in batch]), -torch.inf)
        optimiser.zero_grad()
        (-kept.logsumexp(dim=1).mean()).backward()
        optimiser.step()
    seconds = time.perf_counter() - began

    model.eval()
    if keep:
        model.save_pretrained(keep)
        tokenizer.save_pretrained(keep)
    gold, legal, predicted = gold_of(corpus.test, corpus.schema), CRF(tags.size, *tags.legal()), []
    with torch.no_grad():
        for item in gold:
            tokens, (scores,) = item.sentence.tokens, word_scores([item.sentence])
            path = legal.decode(scores[None], torch.tensor([len(tokens)]))[0].tolist()
            predicted.append(
                [
                    Span(tokens[a][0], tokens[b - 1][1], tags.labels[k])
                    for a, b, k in tags.chunks(path)
                ]
            )
    return seconds, score_against(gold, predicted, corpus.schema.names)
