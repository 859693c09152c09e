"""The architectures under the default preset, and two of them as the paper trains them.

python -m benchmarks.architectures --data DIR [fast] [paper] [vectors]
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import corpora
from benchmarks.plots import Panel, plot
from benchmarks.trials import (
    VECTORS,
    Trial,
    arguments,
    mean_and_margin,
    print_header,
    print_row,
    with_interval,
)
from partialab.labels.sentence import Sentence
from partialab.model.encoding.encoder import Encoder
from partialab.model.encoding.features import features_of
from partialab.model.encoding.vocabulary import read_vectors
from partialab.model.settings import ARCHITECTURES, DEFAULT_ENCODER, INT8, Settings

_VARIANTS: dict[str, dict[str, Any]] = {
    **{name: {"architecture": name} for name in ARCHITECTURES},
    "tig, no CRF": {"architecture": "tig", "crf": False},
}
_SIZES = (100, 600)


def fast(data: Path, seeds: int) -> None:
    """Development F1 on SemEval-16 English, span and polarity. A seed also draws the sentences."""
    corpus = corpora.load("semeval", data, tuning=True)
    print_header("Architecture", *(f"{size} sentences" for size in _SIZES))
    for name, changes in _VARIANTS.items():
        cells = []
        for size in _SIZES:
            trials = (
                Trial(
                    corpora.shuffled(corpus.train, seed)[:size],
                    {"dev": corpus.test},
                    Settings(seed=seed, **changes),
                )
                for seed in range(seeds)
            )
            cells.append(mean_and_margin([each.result()["dev"]["f1"] for each in trials]))
        print_row(name, *cells)


def paper(data: Path, seeds: int) -> None:
    """Test F1 on Mitchell English, fold 1, with one seed and the paper's stopping rule."""
    corpus = corpora.mitchell("en", data, [1])
    dev, train = corpus.train[: len(corpus.train) // 10], corpus.train[len(corpus.train) // 10 :]
    print_header("Architecture", "Epochs", "F1", "Boundaries only")
    curves = {}
    for name in ("crf", "tig"):
        settings = Settings.of("paper", architecture=name)
        trial = Trial(train, {"test": corpus.test}, settings, dev=dev, vectors=data / VECTORS)
        found = trial.result()
        curves[name], scores = found["curve"], found["test"]
        print_row(name, len(curves[name]), with_interval(scores), _boundaries(scores))
    epochs = min(map(len, curves.values()))
    shown = {name: [curve[:epochs]] for name, curve in curves.items()}
    panel = Panel("--preset paper", "Epoch", range(1, epochs + 1), shown)
    plot("convergence-paper", [panel], "Development F1")


def vectors(data: Path, seeds: int) -> None:
    """The same `crf` for 30 epochs, with a vector for every word, made by the default encoder."""
    corpus = corpora.mitchell("en", data, [1])
    dev, train = corpus.train[: len(corpus.train) // 10], corpus.train[len(corpus.train) // 10 :]
    known = read_vectors(data / VECTORS, ())
    marked = [
        word.lower() in known
        for each in corpus.test
        for span in each.annotations[0].spans
        for word in each.text[span.start : span.end].split()
    ]
    print(f"GloVe's table has {np.mean(marked):.0%} of the words in the test set's spans.")
    words = sorted({w for each in (*corpus.train, *corpus.test) for w in each.text.lower().split()})
    alone = [Sentence(word, ((0, len(word)),)) for word in words]
    table = np.concatenate(features_of(alone, Encoder(DEFAULT_ENCODER + INT8)), dtype=np.float32)
    table -= table.mean(axis=0)
    table = table @ np.linalg.eigh(table.T @ table)[1][:, -100:]
    table *= np.std([*known.values()]) / table.std()
    path = corpora.RUNS / "vectors.txt"
    lines = (f"{w} {' '.join(map(str, row))}\n" for w, row in zip(words, table, strict=True))
    path.write_text("".join(lines), encoding="utf-8")
    settings = Settings.of("paper", architecture="crf", epochs=30)
    found = Trial(train, {"test": corpus.test, "train": train}, settings, dev=dev, vectors=path)
    print_header("Scored on", "F1", "Boundaries only")
    for name in found.tests:
        scores = found.result()[name]
        print_row(name, with_interval(scores), _boundaries(scores))


def _boundaries(scores: dict[str, Any]) -> str:
    return f"{100 * scores['segmentation_f1']:.1f}"


if __name__ == "__main__":
    parts = {part.__name__: part for part in (fast, paper, vectors)}
    parser = arguments(__doc__, seeds=3)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; default: all")
    options = parser.parse_args()
    for part in options.parts or parts:
        parts[part](options.data, options.seeds)
