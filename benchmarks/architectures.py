"""The four architectures and the ablation without a CRF, under the default and paper presets.

python -m benchmarks.architectures --data DIR [fast] [paper]
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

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
from partialab.model.settings import ARCHITECTURES, Settings

_VARIANTS: dict[str, dict[str, Any]] = {
    **{name: {"architecture": name} for name in ARCHITECTURES},
    "tig, no CRF": {"architecture": "tig", "crf": False},
}
_SIZES = (100, 600)
_PAPER_EPOCHS = 6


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
    """Test F1 on Mitchell English, fold 1, with one seed."""
    corpus = corpora.mitchell("en", data, [1])
    tenth = len(corpus.train) // 10
    print_header("Architecture", "F1")
    curves = {}
    for name, changes in _VARIANTS.items():
        found = Trial(
            corpus.train[tenth:],
            {"test": corpus.test},
            Settings.of("paper", epochs=_PAPER_EPOCHS, **changes),
            dev=corpus.train[:tenth],
            vectors=data / VECTORS,
        ).result()
        curves[name] = [found["curve"]]
        print_row(name, with_interval(found["test"]))
    epochs = range(1, _PAPER_EPOCHS + 1)
    plot("convergence-paper", [Panel("--preset paper", "Epoch", epochs, curves)], "Development F1")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (fast, paper)}
    parser = arguments(__doc__, seeds=3)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; default: all")
    options = parser.parse_args()
    for part in options.parts or parts:
        parts[part](options.data, options.seeds)
