"""The tagger on SemEval-16 English: its F1, what partial labels add, and its speed.

    python -m benchmarks.tagging --data DIR [full] [partial] [speed] [finetune] [best]

Everything goes through a project, as a user's commands do.
"""

from __future__ import annotations

import argparse
import shutil
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch

from benchmarks import corpora
from benchmarks.finetuning import fine_tune
from benchmarks.trials import mean_and_margin, print_header, print_row, with_interval
from partialab import Project, formats
from partialab.labels.annotation import Kind
from partialab.labels.metrics import Scores
from partialab.labels.sentence import Record
from partialab.model.settings import DEFAULT_ENCODER

SEEDS = range(3)


@contextmanager
def project_of(corpus: corpora.Corpus, train: Sequence[Record]) -> Iterator[Project]:
    """A temporary project with these training records, the test set and a warm cache."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        project = Project.create(folder, encoder=DEFAULT_ENCODER)
        for split, records in (("pool", train), ("test", corpus.test)):
            with (folder / "data.jsonl").open("w", encoding="utf-8") as stream:
                formats.write(records, stream, schema=corpus.schema)
            project.import_files(folder / "data.jsonl", split=split)
        corpora.CACHE.mkdir(parents=True, exist_ok=True)
        shutil.rmtree(folder / ".cache", ignore_errors=True)
        (folder / ".cache").symlink_to(corpora.CACHE.resolve())
        yield project


def full(data: Path) -> None:
    corpus = corpora.load("semeval", data)
    with project_of(corpus, corpus.train) as project:
        scores = []
        for seed in SEEDS:
            project.train(seed=seed)
            scores.append(project.evaluate().f1)
    print(f"All labels: F1 {mean_and_margin(scores)}; by seed {np.round(scores, 4)}")


def partial(data: Path) -> None:
    corpus = corpora.load("semeval", data)
    rests: dict[str, Kind | None] = {
        "unlabelled": None,
        "segmentation": "segmentation",
        "type": "type",
    }
    scores: dict[str, list[float]] = {name: [] for name in ("absent", *rests)}
    for seed in SEEDS:
        records = corpora.shuffled(corpus.train, seed)
        some, others = records[: len(records) // 5], records[len(records) // 5 :]
        for name, found in scores.items():
            rest = corpora.as_kind(others, rests[name]) if name in rests else []
            with project_of(corpus, some + rest) as project:
                project.train(seed=seed)
                found.append(project.evaluate().f1)
    for name, found in scores.items():
        gain = mean_and_margin(np.subtract(found, scores["absent"]).tolist())
        print(f"20% in full, the rest {name}: F1 {mean_and_margin(found)}, gain {gain}")


def _row(learner: str, seconds: float, scores: Scores) -> None:
    print_row(learner, f"{seconds:.1f} s", with_interval(scores.as_dict()))


def speed(data: Path) -> None:
    from benchmarks.spacy_ner import train_spacy

    corpus = corpora.load("semeval", data)
    print_header("Learner", f"Training on {torch.get_num_threads()} threads", "F1")
    with project_of(corpus, corpus.train) as project:
        project.train()
        began = time.perf_counter()
        trained = project.train()
        _row("partialab, with cached features", time.perf_counter() - began, trained.scores)
    _row("The same encoder fine-tuned, 5 epochs", *fine_tune(corpus, DEFAULT_ENCODER, epochs=5))
    _row("spaCy's NER from nothing, 20 epochs", *train_spacy(corpus, epochs=20))


def finetune(data: Path) -> None:
    corpus = corpora.load("semeval", data)
    with project_of(corpus, corpus.train) as project:
        trained = project.train(preset="finetune")
    _row("partialab, `--preset finetune`", trained.seconds, trained.scores)


def best(data: Path) -> None:
    """The time for 1,000 labels, on MAMS, which has the longest sentences."""
    corpus = corpora.load("mams", data, tuning=True)
    with project_of(corpus, corpora.shuffled(corpus.train)[:1000]) as project:
        trained = project.train(preset="best")
    _row("partialab, `--preset best`", trained.seconds, trained.scores)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (full, partial, speed, finetune, best)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; default: all")
    arguments = parser.parse_args()
    for part in arguments.parts or parts:
        parts[part](arguments.data)
