"""Running replays, in parallel, each exactly as it would run alone."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from partialab import executors
from partialab.model.device import resolve_device
from partialab.model.encoder import Features
from partialab.model.threads import one_thread
from partialab.progress import Progress
from partialab.simulation.replay import Encoded, Replay
from partialab.simulation.runs import Point, Run, save_points
from partialab.simulation.task import Task


@dataclass(frozen=True)
class Bench:
    """What all runs of a simulation share. A worker needs no file and no encoder besides."""

    task: Task
    features: Sequence[Features]
    """Of the pool, and then of the test set."""

    device: str

    def prepare(self, folders: Mapping[str, Path]) -> Callable[[Run], list[Point]]:
        """Gives the function that does one run."""
        size, device = len(self.task.pool), resolve_device(self.device)
        with one_thread():
            encoded = Encoded(self.features[:size], self.features[size:])

        def replay(run: Run) -> list[Point]:
            with one_thread():  # selection magnifies any difference in rounding
                return list(Replay(self.task, encoded, run, device).rounds())

        return replay


def execute(
    bench: Bench,
    runs: Mapping[Path, Run],
    *,
    executor: str | None,
    jobs: int | None,
    progress: Progress,
) -> None:
    """Do each run and save it under its path as soon as it ends."""
    paths = {id(run): path for path, run in runs.items()}
    job = executors.Job(bench.prepare, device=bench.device)
    with (
        executors.start(job, executor, jobs) as workers,
        progress.task("Simulating", len(runs)) as advance,
    ):
        for run, points in executors.as_finished(workers, runs.values()):
            save_points(paths[id(run)], points)
            advance(1)
