"""How often the held-out score's 95% interval covers a model's true F1.

A model is trained on 400 sentences, and tags the corpus's other documents. Its F1 on all of them is
the truth. Each trial draws a pool from those documents, reserves a sample of it as a project does,
and scores the first sentences that would be asked.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks import corpora
from benchmarks.trials import arguments, print_header, print_row
from partialab.labels.metrics import Comparison, compared, gold_of, score
from partialab.labels.sentence import Sentence
from partialab.model.device import resolve_device
from partialab.model.settings import INT8, Settings
from partialab.model.training.data import TrainingData
from partialab.model.training.trainer import train_tagger
from partialab.project.loop import holdout

CORPORA = ("bc5cdr", "wikigold", "semeval", "dutch")
_TRAINED, _MOST_TAGGED = 400, 6000
# This copy of the corpus does not mark its abstracts, which have nine sentences on average.
_RUN = 9


def tagged_documents(name: str, data: Path) -> list[list[Comparison]]:
    """Gold and predicted spans, for the documents that the model was not trained on."""
    corpus, grouped = corpora.load(name, data), defaultdict(list)
    for index, record in enumerate(corpus.train):
        grouped[record.document or index // _RUN].append(replace(record, tokens=None))
    documents, trained = corpora.shuffled([*grouped.values()]), []
    while len(trained) < _TRAINED:
        trained += [Sentence.of(each.text, each.annotations) for each in documents.pop()]
    tagger = train_tagger(
        TrainingData(corpus.schema, trained),
        Settings(),
        device=resolve_device(),
        encoder=corpora.SOURCES[name].encoder + INT8,
        cache=corpora.CACHE,
    )
    found: list[list[Comparison]] = []
    while documents and sum(map(len, found)) < _MOST_TAGGED:
        gold = gold_of(documents.pop(), corpus.schema)
        guesses = tagger.tag([each.sentence for each in gold], cache=corpora.CACHE)
        found.append(compared(gold, (each.spans for each in guesses), corpus.schema.names))
    return found


def trial(
    documents: Sequence[list[Comparison]], size: int, asked: int, rng: np.random.Generator
) -> tuple[float, float, int]:
    """The interval and the number of documents, in a pool of ``size`` documents."""
    pool, ids = [], []
    for number, index in enumerate(rng.integers(len(documents), size=size)):
        ids.append(range(len(pool), len(pool) + len(documents[index])))
        pool += [(number, each) for each in documents[index]]
    order = holdout.sample(holdout.units_of(ids, len(pool)), len(pool), rng)
    scores = score(replace(pool[at][1], group=pool[at][0]) for at in order[:asked])
    return *scores.interval(), scores.documents


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    options = parser.parse_args()
    sizes = (20, 60, 200)
    print_header("Corpus", "True F1", "Documents in the pool", *(f"{n} sentences" for n in sizes))
    for name in CORPORA:
        documents = tagged_documents(name, options.data)
        truth = score(each for document in documents for each in document).f1
        for size in (50, 500):
            rng, cells = np.random.default_rng(0), []
            for asked in sizes:
                trials = [trial(documents, size, asked, rng) for _ in range(options.trials)]
                low, high, count = np.array(trials).T
                covered = np.mean((low <= truth) & (truth <= high))
                cells.append(f"{covered:.1%}, ±{50 * np.mean(high - low):.0f}, {count.mean():.0f}")
            print_row(name, f"{100 * truth:.1f}", size, *cells)


if __name__ == "__main__":
    main()
