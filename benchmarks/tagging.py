"""The tagger on SemEval-16 English: its F1, what partial labels add, and its speed.

    python -m benchmarks.tagging --data DIR [full] [partial] [speed] [architectures]

Everything but ``architectures`` goes through a project, as a user's commands do.
"""

from __future__ import annotations

import argparse
import random
import shutil
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from benchmarks import corpora
from benchmarks.finetuning import fine_tune
from partialab import Project, formats
from partialab.labels.annotation import Kind, weakened
from partialab.labels.gold import gold_of, score_against
from partialab.labels.sentence import Record, Sentence
from partialab.model.encoder import Encoder
from partialab.model.features import features_of
from partialab.model.settings import ARCHITECTURES, DEFAULT_ENCODER, Settings
from partialab.model.tagger import Tagger
from partialab.model.training import fit
from partialab.simulation.saving import margin_of_mean

SEEDS = range(3)


def mean_and_margin(values: Sequence[float]) -> str:
    """Points of F1 with a 95% interval over seeds."""
    return f"{100 * np.mean(values):.1f} ± {100 * margin_of_mean(np.array(values)):.1f}"


@contextmanager
def project_of(corpus: corpora.Corpus, train: Sequence[Record]) -> Iterator[Project]:
    """A temporary project with these training records, the test set and a warm cache."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        project = Project.create(folder)
        for split, records in (("pool", train), ("test", corpus.test)):
            with (folder / "data.jsonl").open("w", encoding="utf-8") as stream:
                formats.write(records, stream, schema=corpus.schema)
            project.import_files(folder / "data.jsonl", split=split)
        if corpora.CACHE.is_dir():
            shutil.copytree(corpora.CACHE, folder / ".cache", dirs_exist_ok=True)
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
        records = random.Random(seed).sample(corpus.train, len(corpus.train))
        some, others = records[: len(records) // 5], records[len(records) // 5 :]
        for name, found in scores.items():
            rest = [_as_kind(record, rests[name]) for record in others if name in rests]
            with project_of(corpus, some + rest) as project:
                project.train(seed=seed)
                found.append(project.evaluate().f1)
    for name, found in scores.items():
        gain = mean_and_margin(np.subtract(found, scores["absent"]).tolist())
        print(f"20% in full, the rest {name}: F1 {mean_and_margin(found)}, gain {gain}")


def _as_kind(record: Record, kind: Kind | None) -> Record:
    kept = (weakened(annotation, kind) for annotation in record.annotations) if kind else ()
    return replace(record, annotations=tuple(filter(None, kept)))


def speed(data: Path) -> None:
    corpus = corpora.load("semeval", data)
    with project_of(corpus, corpus.train) as project:
        project.train()
        began = time.perf_counter()
        project.train()
        ours = time.perf_counter() - began
    theirs, f1 = fine_tune(corpus, DEFAULT_ENCODER, epochs=5)
    print(f"Retraining and scoring: {ours:.1f} s on {torch.get_num_threads()} threads")
    print(
        f"Fine-tuning for five epochs: {theirs:.0f} s, F1 {100 * f1:.1f}; ratio {theirs / ours:.1f}"
    )


def architectures(data: Path) -> None:
    """Development F1 on the tuning split, without self-training."""
    corpus = corpora.load("semeval", data, tuning=True)
    encoder, gold = Encoder(DEFAULT_ENCODER), gold_of(corpus.test, corpus.schema)
    for architecture in ARCHITECTURES:
        cells = []
        for size in (50, 300, len(corpus.train)):
            scores = []
            for seed in SEEDS:
                chosen = random.Random(seed).sample(corpus.train, size)
                sentences = [Sentence.of(r.text, r.annotations, r.tokens) for r in chosen]
                features = features_of(sentences, encoder, cache=corpora.CACHE)
                settings = Settings(architecture=architecture, seed=seed, self_training=False)
                cpu = torch.device("cpu")
                fitted = fit(corpus.schema, sentences, features, settings=settings, device=cpu)
                found = Tagger(encoder, fitted).tag([g.sentence for g in gold], cache=corpora.CACHE)
                scores.append(score_against(gold, (p.spans for p in found), corpus.schema.names).f1)
            cells.append(f"{size} sentences: {mean_and_margin(scores)}")
        print(f"{architecture}: {'; '.join(cells)}", flush=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (full, partial, speed, architectures)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; default: all")
    arguments = parser.parse_args()
    for part in arguments.parts or parts:
        parts[part](arguments.data)
