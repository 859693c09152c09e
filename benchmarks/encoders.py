"""Multilingual encoders on small development sets, and how fast each encodes.

python -m benchmarks.encoders --data DIR
"""

from __future__ import annotations

import time

from benchmarks import corpora
from benchmarks.trials import Trial, arguments, mean_and_margin, print_header, print_row
from partialab.labels.sentence import Sentence
from partialab.model.encoding.encoder import Encoder
from partialab.model.settings import DEFAULT_ENCODER, Settings

CANDIDATES = (
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "distilbert/distilbert-base-multilingual-cased",
    "google-bert/bert-base-multilingual-cased",
    "FacebookAI/xlm-roberta-base",
    DEFAULT_ENCODER,
)


def main() -> None:
    options = arguments(__doc__, seeds=2).parse_args()
    reviews = corpora.semeval("es", options.data, ("polarity",)).train
    news = corpora.conll("nl", options.data, "testa")
    tasks = [(reviews[:400], reviews[-400:]), (news.train[:600], corpora.shuffled(news.test)[:500])]
    print_header("Encoder", "SemEval-16 Spanish", "CoNLL-2002 Dutch", "Sentences a CPU second")
    for name in CANDIDATES:
        cells = []
        for train, dev in tasks:
            trials = (
                Trial(train, {"dev": dev}, Settings(seed=s), name) for s in range(options.seeds)
            )
            cells.append(
                mean_and_margin([each.result()["dev"]["f1"] for each in trials]).split()[0]
            )
        encoder, sample = Encoder(name), [Sentence.of(each.text) for each in reviews[:100]]
        encoder.encode(sample[:1])
        began = time.process_time()
        encoder.encode(sample)
        print_row(f"`{name}`", *cells, round(len(sample) / (time.process_time() - began)))


if __name__ == "__main__":
    main()
