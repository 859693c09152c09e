"""Finished runs as a table and as a summary of plain JSON values."""

import csv
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any, TextIO

import numpy as np

from partialab.labels.metrics import score_against
from partialab.labels.questions import QUESTION_KINDS, in_order
from partialab.project.machines.scores import majority
from partialab.sampling.costs import Costs
from partialab.simulation.fitted_saving import FittedSaving, fitted_saving
from partialab.simulation.runs import Point, Run
from partialab.simulation.savings import Floats, levels, margin_of_mean, saving, saving_interval
from partialab.simulation.task import Task

Finished = Sequence[tuple[Run, Sequence[Point]]]

_SCORES = ("f1", "precision", "recall", "segmentation_f1")


def write_table(finished: Finished, wholes: Mapping[str, float], stream: TextIO) -> None:
    """CSV with a row for each round of each run."""
    writer = csv.writer(stream, lineterminator="\n")
    asked = [kind for _, points in finished for point in points for kind in point.questions]
    kinds = in_order([*QUESTION_KINDS, *asked])
    head = ["costs", "policy", "seed", "round", "budget", "share", "cost", "seconds"]
    writer.writerow([*head, *_SCORES, *(f"{kind}_questions" for kind in kinds)])
    for run, points in finished:
        name = run.costs.name
        # A spreadsheet would run a name that starts like a formula.
        cell = name if name[:1].isalnum() else f"'{name}"
        for number, (budget, point) in enumerate(zip(run.budgets, points, strict=True), start=1):
            amounts = [budget, budget / wholes[name], point.cost, point.seconds]
            amounts += [getattr(point, score) for score in _SCORES]
            counts = [point.questions.get(kind, 0) for kind in kinds]
            writer.writerow([cell, run.name, run.seed, number, *np.round(amounts, 6), *counts])


def summarise(finished: Finished, wholes: Mapping[str, float]) -> dict[str, Any]:
    """Both savings by cost model and policy, and under ``results`` all that lies behind them.

    With a machine, the policies use its votes, and ``alone`` has people and it without the other.
    """
    grouped: dict[str, dict[str, list[Sequence[Point]]]] = {}
    alone = {run.name for run, _ in finished if run.alone}
    terms: dict[str, tuple[Costs, tuple[float, ...]]] = {}
    for run, points in finished:
        grouped.setdefault(run.costs.name, {}).setdefault(run.name, []).append(points)
        terms[run.costs.name] = run.costs, run.budgets
    results: dict[str, Any] = {}
    fitted = {}
    for name, policies in grouped.items():
        costs, budgets = terms[name]
        # 10, 20 and 30% of the whole cost, or the thirds of a budget that stops short of that.
        top = min(budgets[-1], 0.3 * wholes[name])
        marks = [top / 3, 2 * top / 3, top]
        baseline = _table(policies["random"], "f1")
        fits = {
            policy: fitted_saving(budgets, baseline, _table(runs, "f1"))
            for policy, runs in policies.items()
            if policy not in alone
        }
        fitted[name] = {policy: fit.as_dict() for policy, fit in fits.items()}
        results[name] = {
            "costs": costs.as_dict(),
            "whole": wholes[name],
            "budgets": list(budgets),
            "policies": {
                policy: _ratios(policy, fits) | _policy(policies[policy], baseline, budgets, marks)
                for policy in fits
            },
            "alone": {who: _curve(runs) for who, runs in policies.items() if who in alone},
        }
    savings = {
        name: {policy: found["saving"] for policy, found in result["policies"].items()}
        for name, result in results.items()
    }
    return {"fitted_saving": fitted, "saving": savings, "results": results}


def machine_facts(task: Task) -> dict[str, Any] | None:
    """The recorded machine, with the F1 of its runs' majority vote on the pool, if there is one."""
    if not task.votes:
        return None
    gold = [item for item in task.pool_gold if item.sentence.text in task.votes]
    voted = (majority([said.spans for _, said in task.votes[e.sentence.text]]) for e in gold)
    return {
        "runs": len({run for cast in task.votes.values() for run, _ in cast}),
        "answered": len(gold),
        "examples": len(task.examples),
        "f1": score_against(gold, voted, task.schema.names).f1,
    }


def _table(runs: Sequence[Sequence[Point]], attribute: str) -> Floats:
    return np.array([[getattr(point, attribute) for point in points] for points in runs])


def _ratios(policy: str, fits: Mapping[str, FittedSaving]) -> dict[str, Any]:
    """Under ``against``, the policy's fitted saving over each policy, ``random`` included."""
    ratios = {name: fits[policy].over(fit) for name, fit in fits.items()}
    return {
        "against": {
            name: ratio.as_dict() | {"extrapolated": ratio.extrapolated}
            for name, ratio in ratios.items()
        }
    }


def _policy(
    runs: Sequence[Sequence[Point]], baseline: Floats, budgets: Sequence[float], marks: list[float]
) -> dict[str, Any]:
    scores = _table(runs, "f1")
    found = levels(budgets, baseline, scores, marks)
    return {
        "saving": saving(found),
        "saving_interval": saving_interval(budgets, baseline, scores, marks),
        "extrapolated": any(level.how == "extrapolated" for level in found),
        "levels": [asdict(level) for level in found],
        **_curve(runs),
    }


def _curve(runs: Sequence[Sequence[Point]]) -> dict[str, Any]:
    scores, by_round = _table(runs, "f1"), list(zip(*runs, strict=True))
    return {
        "f1": scores.mean(axis=0).tolist(),
        "f1_margin": margin_of_mean(scores).tolist(),
        "f1_by_seed": scores.tolist(),
        "seconds": _table(runs, "seconds").mean(axis=0).tolist(),
        "questions": [_mean([point.questions for point in points]) for points in by_round],
        "spent": [_mean([point.spent for point in points]) for points in by_round],
        "per_type": _mean([point.per_type for point in by_round[-1]]),
    }


def _mean(tables: Sequence[Mapping[str, float]]) -> dict[str, float]:
    names = sorted({name for table in tables for name in table})
    return {name: sum(table.get(name, 0) for table in tables) / len(tables) for name in names}
