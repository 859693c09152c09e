"""Running replays, in parallel, each exactly as it would run alone."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import joblib
import torch
from threadpoolctl import threadpool_limits

from partialab.model.device import resolve_device
from partialab.model.encoder import Encoder, Features
from partialab.model.features import features_of
from partialab.progress import SILENT, Progress
from partialab.simulation.replay import Encoded, Replay
from partialab.simulation.runs import Run, save_points
from partialab.simulation.task import Task


@dataclass(frozen=True)
class Bench:
    """What all runs of a simulation share. It is small, because each worker is sent a copy."""

    task: Task
    encoder: str
    cache: Path
    device: str

    def features(self, progress: Progress = SILENT) -> list[Features]:
        """The features of the pool and then of the test set. Only the first call encodes."""
        sentences = [*self.task.pool, *(item.sentence for item in self.task.test)]
        encoder = Encoder(self.encoder, device=resolve_device(self.device))
        return features_of(sentences, encoder, cache=self.cache, progress=progress)


def execute(bench: Bench, runs: Mapping[Path, Run], *, jobs: int, progress: Progress) -> None:
    """Do each run and save it under its path as soon as it ends."""
    if not runs:
        return
    bench.features(progress)
    parallel = joblib.Parallel(min(jobs, len(runs)), return_as="generator_unordered", batch_size=1)
    with progress.task("Simulating", len(runs)) as advance:
        for _ in parallel(joblib.delayed(_work)(bench, run, path) for path, run in runs.items()):
            advance(1)


def _work(bench: Bench, run: Run, path: Path) -> None:
    # Sums split over threads round differently, and selection magnifies any difference.
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with threadpool_limits(1):
            features, size = bench.features(), len(bench.task.pool)
            encoded = Encoded(features[:size], features[size:])
            replay = Replay(bench.task, encoded, run, resolve_device(bench.device))
            save_points(path, list(replay.rounds()))
    finally:
        torch.set_num_threads(threads)
