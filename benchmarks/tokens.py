"""F1 on bare text, for a model whose training sentences came with tokens of their own.

It is trained on 400 sentences, without and with copies that have the tokenizer's tokens.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from benchmarks import corpora
from benchmarks.trials import arguments, mean_and_margin, print_header, print_row
from partialab.labels.metrics import gold_of, score_against
from partialab.labels.sentence import Sentence
from partialab.model.device import resolve_device
from partialab.model.settings import INT8, Settings
from partialab.model.training.data import TrainingData, retokenised
from partialab.model.training.trainer import train_tagger


def main() -> None:
    options = arguments(__doc__, seeds=10).parse_args()
    print_header("Corpus", "The corpus's tokens", "Bare text", "Bare text, with copies", "Gain")
    for name in ("mitchell", "dutch", "wikigold", "wnut"):
        corpus, rows = corpora.load(name, options.data, tuning=True), []
        given = gold_of(corpus.test, corpus.schema)
        bare = gold_of((replace(each, tokens=None) for each in corpus.test), corpus.schema)
        for seed in range(options.seeds):
            records = corpora.shuffled(corpus.train, seed)[:400]
            labelled = [Sentence.of(each.text, each.annotations, each.tokens) for each in records]
            alone, copied = (
                train_tagger(
                    TrainingData(corpus.schema, labelled, retokenised=copies),
                    Settings(seed=seed),
                    device=resolve_device(),
                    encoder=corpora.SOURCES[name].encoder + INT8,
                    cache=corpora.CACHE,
                )
                for copies in ([], retokenised(labelled))
            )
            rows.append([])
            for tagger, gold in ((alone, given), (alone, bare), (copied, bare)):
                found = tagger.tag([each.sentence for each in gold], cache=corpora.CACHE)
                spans = (each.spans for each in found)
                rows[-1].append(score_against(gold, spans, corpus.schema.names).f1)
        scores = np.array(rows).T
        print_row(name, *map(mean_and_margin, [*scores, scores[2] - scores[1]]))


if __name__ == "__main__":
    main()
