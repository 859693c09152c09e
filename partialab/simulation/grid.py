"""A whole simulation: every policy under every cost model with every seed, and its report."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from partialab import executors, outputs
from partialab.atomic import new_file
from partialab.errors import PartialabError, UsageError
from partialab.formats.options import Reading
from partialab.labels.tokenizers import DEFAULT_TOKENIZER, tokenizing
from partialab.model.encoding.registry import open_encoder
from partialab.model.settings import DEFAULT_ENCODER, Settings
from partialab.progress import SILENT, Progress
from partialab.project.config import Config
from partialab.sampling.costs import Costs, costs_named, parse_budget
from partialab.sampling.planning import check_goal, policy_kinds
from partialab.simulation.files import read_task
from partialab.simulation.runs import Run, load_points, round_budgets, save_points, source_digest
from partialab.simulation.summary import machine_facts, summarise, write_table
from partialab.simulation.task import Task
from partialab.units import duration

if TYPE_CHECKING:
    from pandas import DataFrame

DEFAULT_POLICIES = ("coverage", "coverage-full", "mnlp", "random")
_FILES = {"report": "report.html", "results": "results.csv", "summary": "summary.json"}


@dataclass(frozen=True)
class Simulated:
    """The folder of results, and the contents of its summary.json."""

    folder: Path
    summary: dict[str, Any]

    @property
    def saving(self) -> dict[str, dict[str, float]]:
        """By cost model and policy: how many times less it spends than ``random``."""
        return dict(self.summary["saving"])

    @property
    def fitted_saving(self) -> dict[str, dict[str, dict[str, Any]]]:
        """The same from whole curves, which is steadier: ``value``, and 95% ``low`` and ``high``.

        The last two are None for a single seed.
        """
        return dict(self.summary["fitted_saving"])

    @property
    def report(self) -> Path:
        return self.folder / "report.html"

    def as_dict(self) -> dict[str, Any]:
        """The savings and the files' paths as JSON values."""
        paths = {key: str(self.folder / name) for key, name in _FILES.items()}
        return {"fitted_saving": self.fitted_saving, "saving": self.saving, **paths}

    def to_frame(self) -> DataFrame:
        """results.csv: a row for each round of each run."""
        import pandas

        names = {"costs": str, "policy": str}
        return pandas.read_csv(self.folder / "results.csv", dtype=names, keep_default_na=False)


def simulate(
    gold: str | Path | DataFrame,
    test: str | Path | DataFrame | None,
    output: str | Path,
    *,
    facets: Sequence[str] | None = None,
    tokenizer: str = DEFAULT_TOKENIZER,
    machine: str | Path | DataFrame | None = None,
    examples: str | Path | DataFrame | None = None,
    progress: Progress = SILENT,
    **options: Any,
) -> Simulated:
    """Replay the loop on the ``gold`` file, score on ``test``, and write a report to ``output``.

    ``machine`` has recorded labels for the gold sentences, and ``examples`` the labels by people
    that its prompt used. The other options are those of :func:`simulate_task`, and of
    :class:`Reading` for every file.
    """
    given = (gold, test, machine, examples)
    _check_output(Path(output), [each for each in given if isinstance(each, str | Path)])
    if test is None and options.get("goal") != "labels":
        raise UsageError("The model needs a test file. Add --test FILE, or use --goal labels.")
    if examples is not None and machine is None:
        raise UsageError("--examples are those of a machine's prompt, so they need --machine FILE.")
    reading = {key.name: options.pop(key.name) for key in fields(Reading) if key.name in options}
    with tokenizing(tokenizer):
        task = read_task(*given, facets=facets, progress=progress, **reading)
    options.setdefault("name", Path(gold).name if isinstance(gold, str | Path) else "the corpus")
    return simulate_task(task, output, progress=progress, **options)


def simulate_task(
    task: Task,
    output: str | Path,
    *,
    name: str = "the corpus",
    policies: Sequence[str] = DEFAULT_POLICIES,
    costs: Sequence[str | Costs] = ("default",),
    questions: Sequence[str] | None = None,
    budget: str | float = "30%",
    seeds: int = 3,
    noise: float = 0.0,
    holdout_share: float = Config.holdout_share,
    jobs: int | None = None,
    executor: str | None = None,
    encoder: str = DEFAULT_ENCODER,
    settings: Settings | None = None,
    device: str = "auto",
    cache: str | Path | None = None,
    goal: str = "model",
    progress: Progress = SILENT,
) -> Simulated:
    """Do the runs that ``output`` does not hold yet, then write the table, summary and report.

    ``random`` always runs, since savings are measured against it. ``questions`` limits the kinds
    that a mixing policy may ask. ``noise`` is the share of spans that the annotator gets wrong.
    ``holdout_share`` is as in partialab.toml; 0 simulates a project that has a test split.
    ``executor`` does the runs, ``jobs`` at a time. The text is always encoded in this process.
    With the ``goal`` ``labels``, the pool's own labels are scored instead of the test set.
    """
    if seeds < 1 or (jobs is not None and jobs < 1) or not 0 <= noise <= 1 or not costs:
        raise UsageError("Give at least one seed, job and cost preset, and noise from 0 to 1.")
    if not 0 <= holdout_share < 1:
        raise UsageError(f"Invalid holdout_share {holdout_share}. It must be from 0 to under 1.")
    check_goal(goal)
    executors.check(executor, jobs)
    _check_output(Path(output), [])
    models = {m.name: m for m in (costs_named(c) if isinstance(c, str) else c for c in costs)}
    wholes = {key: task.whole_cost(model) for key, model in models.items()}
    runs = []
    for key, model in models.items():
        total, charged = parse_budget(budget, whole=wholes[key]), task.examples_cost(model)
        if total <= charged:
            raise UsageError(f"The examples alone take {duration(charged)}. Raise --budget.")
        # Shares of a time that outlasts the pool would leave the last rounds nothing to ask.
        whole = wholes[key] if "%" in str(budget) or total > wholes[key] else None
        budgets = tuple(end for end in round_budgets(total, whole) if end > charged)
        base = Run("", model, 0, budgets, settings or Settings(), noise, None, holdout_share, goal)
        compared = []
        for policy in dict.fromkeys([*policies, "random"]):
            kinds = policy_kinds(policy, questions if len(policy_kinds(policy)) > 1 else None)
            compared.append(replace(base, policy=policy, questions=kinds))
        if task.votes:
            compared += [
                replace(compared[0], alone="people"),
                replace(compared[0], alone="machine"),
            ]
        runs += [replace(run, seed=seed) for run in compared for seed in range(seeds)]

    from partialab.model.device import resolve_device
    from partialab.model.encoding.features import features_of
    from partialab.reports.pages import simulation_page
    from partialab.simulation.replay import EncodedText, prepare

    folder = Path(output).absolute()
    inputs = f"{source_digest()} {task.digest} {encoder} {open_encoder(encoder).revision}"
    paths = [folder / "runs" / f"{run.key(inputs)}.json" for run in runs]
    missing = {p: run for p, run in zip(paths, runs, strict=True) if load_points(p) is None}
    if len(missing) < len(set(paths)):
        progress.note(f"Resuming: {len(set(paths)) - len(missing)} runs are already done.")
    (folder / "runs").mkdir(parents=True, exist_ok=True)
    if missing:
        remote = executor not in (None, "local") and device != "cpu"
        sentences = task.sentences
        features = features_of(
            sentences,
            # A cluster may have the GPU that this machine lacks.
            open_encoder(encoder, device=resolve_device("auto" if remote else device)),
            cache=Path(cache or folder / ".cache"),
            progress=progress,
        )
        text = EncodedText(dict(zip(sentences, features, strict=True)))
        device = executors.worker_device(device, executor)
        job = executors.Job(partial(prepare, task, text, device), device=device)
        path_of = {id(run): path for path, run in missing.items()}
        with (
            executors.start(job, executor, jobs) as workers,
            progress.task("Simulating", len(missing)) as advance,
        ):
            for run, points in executors.as_finished(workers, missing.values()):
                save_points(path_of[id(run)], points)  # at once, so that a rerun can resume
                advance(1)

    finished = [(run, load_points(path) or []) for run, path in zip(runs, paths, strict=True)]
    if not all(points for _, points in finished):
        raise PartialabError(
            f"Finished runs were deleted from {folder / 'runs'}. Run the command again."
        )
    facts = {"corpus": name, "sentences": len(task.pool), "test_sentences": len(task.test)}
    terms = {"facets": task.schema.as_dict(), "encoder": encoder, "seeds": seeds, "noise": noise}
    terms |= {"holdout_share": holdout_share, "goal": goal, "machine": machine_facts(task)}
    summary = {**facts, **terms, **summarise(finished, wholes)}
    with new_file(folder / "results.csv") as stream:
        write_table(finished, wholes, stream)
    with new_file(folder / "summary.json") as stream:
        json.dump(summary, stream, indent=1, ensure_ascii=False)
    with new_file(folder / "report.html") as stream:
        stream.write(simulation_page(summary))
    return Simulated(folder, summary)


def _check_output(folder: Path, inputs: Sequence[str | Path]) -> None:
    outputs.check_folder(folder)
    outputs.check_folder(folder / "runs")
    for name in _FILES.values():
        outputs.check_file(folder / name, inputs=inputs)
