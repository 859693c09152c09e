"""Learned costs against real Label Studio timings.

    python -m benchmarks.timings --data DIR

Costs are learned from some tasks, idle ones included, and predict the other tasks that took under
60 s. The baseline is the median of the same training timings, with or without those over 60 s.
"""

from __future__ import annotations

import argparse
import json
from pathlib import Path

import numpy as np

from partialab.labels.tokens import tokenize
from partialab.sampling.costs import PRESETS, Work
from partialab.sampling.timing import Timing, learn_costs
from partialab.simulation.savings import margin_of_mean

_SPLITS = 20


def read_timings(path: Path) -> list[Timing]:
    """Each answer of a Label Studio JSON export, as a full question."""
    timings = []
    for task in json.loads(path.read_text(encoding="utf-8")):
        for answer in task["annotations"]:
            regions = [entry for entry in answer["result"] if "start" in entry["value"]]
            marks = len({entry["id"] for entry in regions})
            work = Work(len(tokenize(task["data"]["text"])), marks, len(answer["result"]))
            timings.append(Timing("full", work, answer["lead_time"]))
    return timings


def trial(train: list[Timing], test: list[Timing]) -> list[float]:
    """Mean absolute errors of the learned costs and the medians, and the total's relative error."""
    test = [timing for timing in test if timing.seconds and timing.seconds < 60]
    actual = np.array([timing.seconds for timing in test])
    price = learn_costs(PRESETS["default"], train).prices["full"]
    learned = np.array([price.seconds(timing.work) for timing in test])
    seen = np.array([timing.seconds for timing in train if timing.seconds])
    guesses = (learned, np.median(seen), np.median(seen[seen < 60]))
    return [*(np.abs(actual - guess).mean() for guess in guesses), learned.sum() / actual.sum() - 1]


def main(data: Path) -> None:
    timings = read_timings(data / "userfiles" / "labelstudio_absa_de.json")
    half = len(timings) // 2
    for size in (20, half):
        orders = (np.random.default_rng(seed).permutation(len(timings)) for seed in range(_SPLITS))
        shuffled = ([timings[index] for index in order] for order in orders)
        table = np.array([trial(each[:size], each[half:]) for each in shuffled])
        mean, margin = table.mean(axis=0), margin_of_mean(table)
        print(
            f"{size} timings, {_SPLITS} random splits: error {mean[0]:.2f} ± {margin[0]:.2f} s; "
            f"median {mean[1]:.2f} s, trimmed median {mean[2]:.2f} s; better than both in "
            f"{(table[:, 0] < table[:, 1:3].min(axis=1)).sum()} splits; total {mean[3]:+.1%}, "
            f"at worst {np.abs(table[:, 3]).max():.1%} off"
        )
    ours, median, trimmed, total = trial(timings[:half], timings[half:])
    print(
        f"First half predicting the second: error {ours:.2f} s; median {median:.2f} s, "
        f"trimmed median {trimmed:.2f} s; total {total:+.1%}"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    main(parser.parse_args().data)
