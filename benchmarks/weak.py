"""The three weak-supervision experiments of Zhang & Goldwasser 2019, masked against lattice.

    python -m benchmarks.weak --data DIR

The network is a narrow ``tig`` on the frozen encoder. Self-training is off, so that a partial
label acts through the loss alone. Folds 1 to 3 of Mitchell English are tested together.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks import corpora
from benchmarks.corpora import as_kind, shuffled
from benchmarks.plots import Panel, plot
from benchmarks.trials import Trial, arguments
from partialab.labels.annotation import Kind
from partialab.labels.sentence import Record
from partialab.model.settings import LOSSES, Settings

_SETTINGS = Settings(
    architecture="tig", width=64, dropout=0.1, token_dropout=0.1, max_steps=400, self_training=False
)
_EPOCHS = 6
_ALONE = "full labels only"
Mix = Callable[[list[Record], int], tuple[list[Record], list[Record]]]
"""From shuffled records and a percentage: the fully labelled ones, and the partly labelled."""


def thirds(records: list[Record], percent: int) -> tuple[list[Record], list[Record]]:
    third = len(records) // 3
    partial = as_kind(records[:third], "segmentation") + as_kind(records[third : 2 * third], "type")
    return records[2 * third :][: third * percent // 100], partial


def fifth_and(kind: Kind) -> Mix:
    def mix(records: list[Record], percent: int) -> tuple[list[Record], list[Record]]:
        fifth = len(records) // 5
        return records[:fifth], as_kind(records[fifth:][: len(records) * percent // 100], kind)

    return mix


def by_loss(
    corpus: corpora.Corpus, mix: Mix, percents: Sequence[int], seeds: int
) -> dict[str, list[list[float]]]:
    def f1(line: str, seed: int, percent: int) -> float:
        full, partial = mix(shuffled(corpus.train, seed), percent)
        partial = [] if line == _ALONE else partial
        # On full labels the two losses are the same.
        settings = replace(_SETTINGS, seed=seed, loss=line if partial else "lattice")
        return float(Trial(full + partial, {"test": corpus.test}, settings).result()["test"]["f1"])

    return {
        line: [[f1(line, seed, percent) for percent in percents] for seed in range(seeds)]
        for line in (*LOSSES, _ALONE)
    }


def transfer(data: Path, tweets: list[Record], seeds: int) -> Panel:
    reviews, percents = corpora.load("semeval-two-facets", data), (0, 30, 100)
    polarity = [
        replace(
            each,
            annotations=tuple(
                label.relabelled(lambda old: (("polarity", old[0][1]),))
                for label in each.annotations
            ),
        )
        for each in as_kind(tweets, "type")
    ]
    table = [
        [
            Trial(
                shuffled(reviews.train, seed)[: len(reviews.train) // 5],
                {"test": reviews.test},
                replace(_SETTINGS, seed=seed, max_steps=200),
                transfer=shuffled(polarity, seed)[: len(polarity) * percent // 100],
            ).result()["test"]["f1"]
            for percent in percents
        ]
        for seed in range(seeds)
    ]
    title = "(c) 20% of SemEval-16, and tweets for polarity"
    return Panel(title, "% of the tweets", percents, {"either loss": table})


def convergence(corpus: corpora.Corpus, seeds: int) -> Panel:
    tenth = len(corpus.train) // 10
    lines = {}
    for loss in LOSSES:
        mixes = (thirds(shuffled(corpus.train[tenth:], seed), 10) for seed in range(seeds))
        lines[loss] = [
            Trial(
                full + partial,
                {},
                replace(_SETTINGS, seed=seed, loss=loss, epochs=_EPOCHS),
                dev=corpus.train[:tenth],
            ).result()["curve"]
            for seed, (full, partial) in enumerate(mixes)
        ]
    return Panel("(a) at 10%, by epoch", "Epoch", range(1, _EPOCHS + 1), lines)


def main() -> None:
    options = arguments(__doc__, seeds=2).parse_args()
    tweets, seeds = corpora.mitchell("en", options.data, [1, 2, 3]), options.seeds
    experiments = (
        (
            "(a) A third segmentation, a third type",
            "% of the last third in full",
            thirds,
            (10, 40, 100),
        ),
        ("(b) 20% full, and segmentation", "% more", fifth_and("segmentation"), (0, 30, 80)),
        ("(b) 20% full, and type", "% more", fifth_and("type"), (0, 30, 80)),
    )
    panels = [
        Panel(title, x_label, percents, by_loss(tweets, mix, percents, seeds))
        for title, x_label, mix, percents in experiments
    ]
    panels += [
        transfer(options.data, tweets.train + tweets.test, seeds),
        convergence(tweets, seeds),
    ]
    plot("weak-supervision", panels[:-1], "Test F1")
    plot("convergence-losses", panels[-1:], "Development F1")
    for panel in panels:
        means = {
            name: np.round(100 * np.mean(t, axis=0), 1).tolist() for name, t in panel.lines.items()
        }
        print(panel.title, list(panel.places), means)


if __name__ == "__main__":
    main()
