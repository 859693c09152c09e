"""How often an audit's interval and `--min-precision` hold, and how many guesses they keep.

    python -m benchmarks.auditing [--data DIR] [--trials 1000]

A trial audits a random part of a pool, and is judged on the guesses that were not audited. The
made-up pools have sentences in which everything is wrong, whatever the scores. With --data, the
guesses of a fast model of 1,000 labels for the rest of each corpus are audited too.
"""

import argparse
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from partialab.labels.quality import Audit, Checked


class Trial(NamedTuple):
    holds: bool
    """Whether the guesses that are kept, if any, have the precision that was asked for."""

    covers: bool
    covers_recall: bool
    kept: float


def made_up(rng: np.random.Generator, sentences: int, *, bad_sentences: float) -> list[Checked]:
    sizes = rng.poisson(rng.gamma(2, 1, sentences))
    scores = (1 / (1 + np.exp(-rng.normal(3, 2, sizes.sum())))).round(3)
    sound = np.repeat(rng.random(sentences) >= bad_sentences, sizes)
    right = (rng.random(len(scores)) < scores) & sound
    guesses = iter(zip(scores.tolist(), right.tolist(), strict=True))
    return [Checked([next(guesses) for _ in range(size)], size) for size in sizes]


def trial(rng: np.random.Generator, pool: Sequence[Checked], size: int, bound: float) -> Trial:
    order = rng.permutation(len(pool)).tolist()
    audit, rest = Audit([pool[at] for at in order[:size]], len(pool) - size), order[size:]
    scores, right = np.array([guess for at in rest for guess in pool[at].guesses]).T
    kept = scores >= (threshold := audit.threshold(bound))
    truths = right.mean(), right.sum() / sum(pool[at].gold for at in rest)
    covers, covers_recall = (
        found is None or found.low <= truth <= found.high
        for found, truth in zip((audit.precision(), audit.recall()), truths, strict=True)
    )
    holds = threshold == math.inf or not kept.any() or right[kept].mean() >= bound
    return Trial(bool(holds), bool(covers), bool(covers_recall), float(kept.mean()))


def pools(data: Path | None, rng: np.random.Generator) -> Iterator[tuple[str, list[Checked]]]:
    yield "Made up, 1,000 sentences", made_up(rng, 1000, bad_sentences=0)
    yield "Made up, 5,000, a twentieth all wrong", made_up(rng, 5000, bad_sentences=0.05)
    if data:
        from benchmarks import calibration, corpora

        for name in corpora.FIVE:
            task = calibration.task_of(name, data)
            gold = corpora.shuffled(task.pool_gold)
            tagger = calibration.trained(name, task, gold, 1000, seed=0)
            yield name, calibration.checked(tagger, gold[1000:4000])


def main() -> None:
    from benchmarks.trials import print_header, print_row

    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path)
    parser.add_argument("--trials", type=int, default=1000)
    options, rng = parser.parse_args(), np.random.default_rng(0)
    bounds = (0.8, 0.95)
    headings = (f"{bound}: {what}" for bound in bounds for what in ("holds", "keeps"))
    print_header("Pool", "Audited", "Precision covered", "Recall covered", *headings)
    for name, pool in pools(options.data, rng):
        for size in (100, 400):
            means = [
                np.mean([trial(rng, pool, size, bound) for _ in range(options.trials)], axis=0)
                for bound in bounds
            ]
            cells = [*np.mean(means, axis=0)[1:3], *(each[at] for each in means for at in (0, 3))]
            print_row(name, size, *(f"{cell:.1%}" for cell in cells))


if __name__ == "__main__":
    main()
