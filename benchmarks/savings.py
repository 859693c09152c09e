"""What each policy saves on five tasks, and how good the forecast is on the same runs.

    python -m benchmarks.savings --data DIR [--tuning] [CORPUS...]

With ``--tuning``, a quarter of the training data stands in for the test set, and only
``coverage`` and ``random`` run. Choose defaults there. A rerun resumes from benchmarks/runs.
"""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import corpora
from partialab.cli.terminal import TerminalProgress
from partialab.sampling.forecast import forecast
from partialab.simulation.grid import simulate_task
from partialab.simulation.task import Task

_HOUR = 3600


def run(name: str, data: Path, *, tuning: bool, seeds: int, jobs: int | None) -> dict[str, Any]:
    """The ``results`` of one corpus. SemEval also runs under the other cost presets."""
    corpus = corpora.load(name, data, tuning=tuning)
    policies, costs = ["coverage"], [corpora.SOURCES[name].costs]
    if not tuning:
        policies.append("mnlp")
        if name == "semeval":
            policies.append("coverage-full")
            costs += ["two-tier", "same-reading"]
    done = simulate_task(
        Task.of(corpus.train, corpus.test),
        corpora.RUNS / ("tuning" if tuning else "savings") / name,
        name=name,
        policies=policies,
        costs=costs,
        seeds=seeds,
        jobs=jobs,
        cache=corpora.CACHE,
        progress=TerminalProgress(),
    )
    return dict(done.summary["results"])


def rows(name: str, results: dict[str, Any]) -> Iterator[str]:
    """Markdown rows. Policies that ask only in full stand once, under the first cost preset."""
    for index, (costs, result) in enumerate(results.items()):
        shares = np.round(np.array(result["budgets"]) / result["whole"], 3).tolist()
        for policy, found in result["policies"].items():
            if index and policy != "coverage":
                continue
            low, high = found["saving_interval"] or (np.nan, np.nan)
            saving = f"{found['saving']:.2f}{'*' * found['extrapolated']} ({low:.2f} to {high:.2f})"
            scores = [f"{100 * found['f1'][shares.index(share)]:.1f}" for share in (0.1, 0.2, 0.3)]
            kinds = sorted({kind for spent in found["spent"] for kind in spent})
            spent = {kind: sum(each.get(kind, 0) for each in found["spent"]) for kind in kinds}
            mix = ", ".join(f"{k} {v / sum(spent.values()):.0%}" for k, v in spent.items())
            cells = [name, costs, policy, "1" if policy == "random" else saving, *scores, mix]
            yield f"| {' | '.join(cells)} |"


def backtest(results: dict[str, Any]) -> Iterator[tuple[float, float]]:
    """From each round of each run, the forecast and the real gain of the following hour.

    Like a project's report, the forecast sees four points: now, and a half, a quarter and an
    eighth of the cost so far, where the run has them.
    """
    result = next(iter(results.values()))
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
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--tuning", action="store_true")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--jobs", type=int)
    parser.add_argument("names", nargs="*", metavar="CORPUS", help=", ".join(corpora.SOURCES))
    options = parser.parse_args()
    print("| Corpus | Costs | Policy | Saving | F1 at 10% | 20% | 30% | Share of cost |")
    print("|---|---|---|---|---|---|---|---|")
    everything = {}
    for name in options.names or corpora.SOURCES:
        everything[name] = run(
            name, options.data, tuning=options.tuning, seeds=options.seeds, jobs=options.jobs
        )
        print(*rows(name, everything[name]), sep="\n", flush=True)
    firsts = [next(iter(results.values()))["policies"] for results in everything.values()]
    for policy in ("coverage", "mnlp")[: 1 if options.tuning else 2]:
        mean = np.exp(np.mean([np.log(policies[policy]["saving"]) for policies in firsts]))
        print(f"Geometric mean saving of {policy}: {mean:.2f}")
    if not (cases := [pair for each in everything.values() for pair in backtest(each)]):
        return  # no run lasts an hour past its third round
    expected, real = 100 * np.array(cases).T
    print(
        f"Forecast of the next hour, {len(real)} cases: mean gain {real.mean():.1f} points, "
        f"mean absolute error {np.abs(expected - real).mean():.1f}, "
        f"bias {(expected - real).mean():+.1f}, "
        f"90% within {np.quantile(np.abs(expected - real), 0.9):.1f}; "
        f"forecasting no gain errs by {np.abs(real).mean():.1f}"
    )


if __name__ == "__main__":
    main()
