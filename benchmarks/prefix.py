"""Whether the default encoder tags better after ``query: ``, which its model card asks for.

    python -m benchmarks.prefix --data DIR [--corpora semeval ...]

Each seed draws the labelled sentences and the weights, and trains with and without the prefix.
Scores are on a quarter of the training data.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product

import numpy as np

from benchmarks import corpora
from benchmarks.trials import arguments, mean_and_margin, print_header, print_row
from partialab.labels.metrics import gold_of, score_against
from partialab.labels.sentence import Sentence
from partialab.model.device import resolve_device
from partialab.model.encoding.encoder import Encoder
from partialab.model.encoding.features import features_of
from partialab.model.network.inference import infer
from partialab.model.settings import DEFAULT_ENCODER, Settings
from partialab.model.training.stages import fit

CORPORA = ("semeval", "mitchell", "mams", "wikigold")
SIZES = (100, 800)


def prefixed(sentences: Sequence[Sentence], prefix: str) -> list[Sentence]:
    """The encoder reads the prefix, but it is no token, so it gets no features."""
    shift = len(prefix)
    return [
        Sentence(prefix + each.text, tuple((a + shift, b + shift) for a, b in each.tokens))
        for each in sentences
    ]


def scores(corpus: corpora.Corpus, prefix: str, seeds: int) -> np.ndarray:
    """``[sizes, seeds]`` of development F1."""
    device, schema, found = resolve_device(), corpus.schema, []
    encoder, dev = Encoder(DEFAULT_ENCODER, device=device), gold_of(corpus.test, schema)
    train = [Sentence.of(each.text, each.annotations, each.tokens) for each in corpus.train]
    features, dev_features = (
        features_of(prefixed(part, prefix), encoder, cache=corpora.CACHE)
        for part in (train, [each.sentence for each in dev])
    )
    for size, seed in product(SIZES, range(seeds)):
        drawn = np.random.default_rng(seed).permutation(len(train))[:size]
        sentences, rows = [train[at] for at in drawn], [features[at] for at in drawn]
        network = fit(schema, sentences, rows, settings=Settings(seed=seed), device=device).network
        beliefs = zip(dev, infer(network, dev_features), strict=True)
        spans = (belief.spans(each.sentence.tokens, network.tags) for each, belief in beliefs)
        found.append(score_against(dev, spans, schema.names).f1)
    return np.reshape(found, (len(SIZES), seeds))


def main() -> None:
    parser = arguments(__doc__, seeds=10)
    parser.add_argument("--corpora", nargs="+", default=CORPORA, choices=corpora.SOURCES)
    options, gains = parser.parse_args(), []
    print_header("Corpus", "Labels", "F1 without", "F1 with", "Gain")
    for name in options.corpora:
        corpus = corpora.load(name, options.data, tuning=True)
        plain, asked = (scores(corpus, prefix, options.seeds) for prefix in ("", "query: "))
        gains.append(asked - plain)
        for size, *rows in zip(SIZES, plain, asked, gains[-1], strict=True):
            print_row(name, size, *map(mean_and_margin, rows))
    print_row("Mean", "", "", "", mean_and_margin(np.mean(gains, axis=(0, 1))))


if __name__ == "__main__":
    main()
