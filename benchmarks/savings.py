"""What each policy saves on five corpora, and how good the forecast is on the same runs.

    python -m benchmarks.savings --data DIR [--tuning] [--seeds 10] [--policies A,B] [CORPUS...]

A pool is a whole training set, and the budget is two hours. With ``--tuning``, development data
stands in for the test set. Choose defaults there. A rerun resumes from benchmarks/runs.
"""

from __future__ import annotations

import argparse
import gc
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from benchmarks import corpora, yardstick
from benchmarks.trials import arguments, mean_and_margin, print_header, print_row, times
from partialab.cli.terminal import TerminalProgress
from partialab.model.encoding.features import features_of
from partialab.model.encoding.registry import open_encoder
from partialab.model.settings import INT8, Settings
from partialab.sampling.costs import costs_named
from partialab.sampling.forecast import forecast
from partialab.simulation.fitted_saving import FittedSaving, fitted_saving, geometric_mean
from partialab.simulation.grid import simulate_task
from partialab.simulation.replay import EncodedText
from partialab.simulation.runs import Run, round_budgets
from partialab.simulation.task import Task

BUDGET = 7200
_HOUR = 3600
_SHOWN_ROUNDS = (0, 2, 5)


def run(name: str, options: argparse.Namespace) -> dict[str, Any]:
    """The result of one corpus. Nothing is held out, as in a project that has a test split."""
    corpus, source = corpora.load(name, options.data, tuning=options.tuning), corpora.SOURCES[name]
    done = simulate_task(
        Task.of(corpus.train, corpus.test),
        corpora.RUNS / ("tuning" if options.tuning else "savings") / name,
        name=name,
        policies=options.policies.split(","),
        questions=options.questions and options.questions.split(","),
        costs=[source.costs],
        budget=BUDGET,
        seeds=options.seeds,
        holdout_share=0,
        jobs=options.jobs,
        encoder=source.encoder + INT8,
        cache=corpora.CACHE,
        progress=TerminalProgress(),
    )
    return dict(done.summary["results"][source.costs])


def first_rounds(name: str, task: Task, count: int) -> tuple[EncodedText, Run]:
    """The features and the settings with which to replay the default policy's first rounds."""
    source, sentences = corpora.SOURCES[name], task.sentences
    features = features_of(sentences, open_encoder(source.encoder + INT8), cache=corpora.CACHE)
    costs, budgets = costs_named(source.costs), round_budgets(BUDGET)[:count]
    run = Run("coverage", costs, 0, budgets, Settings(), holdout_share=0)
    return EncodedText(dict(zip(sentences, features, strict=True))), run


def saving(result: Mapping[str, Any], policy: str) -> FittedSaving:
    scores = {name: found["f1_by_seed"] for name, found in result["policies"].items()}
    return fitted_saving(result["budgets"], scores["random"], scores[policy])


def print_results(results: Mapping[str, Any], *, tuning: bool) -> None:
    """A row for each corpus and policy, and then the geometric means."""
    print_header("Corpus", "Policy", "Saving", "F1 at 7.5 min", "30 min", "2 h", "Share of cost")
    for name, result in results.items():
        for policy, found in result["policies"].items():
            by_round = np.array(found["f1_by_seed"]).T
            spent = sum(map(Counter, found["spent"]), Counter())
            shares = {kind: cost / spent.total() for kind, cost in spent.most_common()}
            print_row(
                name,
                policy,
                1 if policy == "random" else times(saving(result, policy)),
                *(mean_and_margin(by_round[at]) for at in _SHOWN_ROUNDS),
                ", ".join(f"{kind} {share:.0%}" for kind, share in shares.items() if share > 0.005),
            )
    means = {
        policy: geometric_mean([saving(result, policy) for result in results.values()])
        for policy in next(iter(results.values()))["policies"]
    }
    first, *others = means
    for policy, mean in means.items():
        print(f"Geometric mean of {policy}: {times(mean)}")
        if not tuning:
            released = (
                yardstick.saving(name, each["budgets"], each["policies"][policy]["f1_by_seed"])
                for name, each in results.items()
            )
            print(f"  against release 0.1.0's random: {times(geometric_mean([*released]))}")
    for policy in others[:-1]:
        print(f"{first} over {policy}: {times(means[first].over(means[policy]))}")


def backtest(result: Mapping[str, Any]) -> Iterator[tuple[float, float]]:
    """From each round of each run, the forecast and the real gain of the following hour.

    Like a project's report, the forecast sees four points: now, and a half, a quarter and an
    eighth of the cost so far, where the run has them.
    """
    budgets = np.array(result["budgets"])
    for found in result["policies"].values():
        for scores in found["f1_by_seed"]:
            for now, score in list(zip(budgets, scores, strict=True))[2:]:
                if now + _HOUR <= budgets[-1]:
                    costs = [
                        now * part for part in (0.125, 0.25, 0.5, 1) if now * part >= budgets[0]
                    ]
                    law = forecast(costs, np.interp(costs, budgets, scores).tolist())
                    yield law.gain(_HOUR), float(np.interp(now + _HOUR, budgets, scores)) - score


def main() -> None:
    parser = arguments(__doc__, seeds=10)
    parser.add_argument("--tuning", action="store_true")
    parser.add_argument("--policies", default="coverage,mnlp")
    parser.add_argument("--questions")
    parser.add_argument("--jobs", type=int)
    parser.add_argument("names", nargs="*", metavar="CORPUS", help=", ".join(corpora.FIVE))
    options = parser.parse_args()
    gc.set_threshold(100_000)  # as the command line does
    results = {name: run(name, options) for name in options.names or corpora.FIVE}
    print_results(results, tuning=options.tuning)
    expected, real = 100 * np.array([p for each in results.values() for p in backtest(each)]).T
    print(
        f"Forecast of the next hour, {len(real)} cases: mean gain {real.mean():.1f} points, "
        f"mean absolute error {np.abs(expected - real).mean():.1f}, "
        f"bias {(expected - real).mean():+.1f}, "
        f"90% within {np.quantile(np.abs(expected - real), 0.9):.1f}; "
        f"forecasting no gain errs by {np.abs(real).mean():.1f}"
    )


if __name__ == "__main__":
    main()
