"""Train once and score, keeping the result so that an interrupted benchmark resumes."""

from __future__ import annotations

import argparse
import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import corpora
from partialab.atomic import new_file
from partialab.labels.levels import score_predictions
from partialab.labels.metrics import gold_of
from partialab.labels.predictions import from_spans
from partialab.labels.schema import Schema
from partialab.labels.sentence import Record, Sentence
from partialab.model.device import resolve_device
from partialab.model.settings import DEFAULT_ENCODER, Settings
from partialab.model.training.data import TrainingData
from partialab.model.training.trainer import train_tagger
from partialab.simulation.fitted_saving import FittedSaving
from partialab.simulation.savings import margin_of_mean

VECTORS = "vectors/glove.twitter.27B.25d.top12k.txt"


@dataclass(frozen=True)
class Trial:
    """One training, scored on each of ``tests`` for the types that it holds."""

    train: Sequence[Record]
    tests: Mapping[str, Sequence[Record]]
    settings: Settings = field(default_factory=Settings)
    encoder: str = DEFAULT_ENCODER
    dev: Sequence[Record] = ()
    transfer: Sequence[Record] = ()
    vectors: Path | None = None

    def result(self) -> dict[str, Any]:
        """The scores by test, and the development ``curve``. Delete runs/trials to start afresh."""
        texts = [
            [(each.text, each.annotations) for each in records]
            for records in (self.train, self.dev, self.transfer, *self.tests.values())
        ]
        facts = repr((texts, list(self.tests), self.settings, self.encoder, bool(self.vectors)))
        path = corpora.RUNS / "trials" / f"{hashlib.sha256(facts.encode()).hexdigest()[:20]}.json"
        if not path.exists():
            found = self._run()
            path.parent.mkdir(parents=True, exist_ok=True)
            with new_file(path) as stream:
                json.dump(found, stream)
        return dict(json.loads(path.read_text(encoding="utf-8")))

    def _run(self) -> dict[str, Any]:
        schema = corpora.Corpus([*self.train, *self.transfer], []).schema
        labelled, transfer = (
            [Sentence.of(each.text, each.annotations, each.tokens) for each in records]
            for records in (self.train, self.transfer)
        )
        tagger = train_tagger(
            TrainingData(schema, labelled, transfer=transfer, dev=gold_of(self.dev, schema)),
            self.settings,
            device=resolve_device(),
            encoder=self.encoder,
            vectors=self.vectors,
            cache=corpora.CACHE,
        )
        found: dict[str, Any] = {"curve": tagger.facts["curve"]}
        for name, records in self.tests.items():
            gold = gold_of(records, schema)
            guesses = tagger.tag([each.sentence for each in gold], cache=corpora.CACHE)
            by_spans = [
                replace(guess, evidence=from_spans(guess.spans, each.sentence.tokens))
                for guess, each in zip(guesses, gold, strict=True)
            ]
            # A test set with a single type is a yes-or-no task about that type.
            own = corpora.Corpus(list(records), []).schema
            types: Schema = own if len(own.pairs()) == 1 else schema
            scores, spans = (
                score_predictions(gold, each, types, schema.names) for each in (guesses, by_spans)
            )
            found[name] = {**scores.as_dict(), "span_token_f1": spans.token_f1}
        return found


def mean_and_margin(values: Sequence[float]) -> str:
    """Points of F1, with a 95% interval if there are several values."""
    margin = f" ± {100 * margin_of_mean(np.array(values)):.1f}" if len(values) > 1 else ""
    return f"{100 * np.mean(values):.1f}{margin}"


def times(saving: FittedSaving) -> str:
    """A saving with its 95% interval. ``*`` marks one that lies beyond the baseline's curve."""
    interval = f" ({saving.low:.2f} to {saving.high:.2f})" if saving.low and saving.high else ""
    return f"{saving.value:.2f}{'*' * saving.extrapolated}{interval}"


def with_interval(scores: Mapping[str, Any]) -> str:
    """One run's F1 with its bootstrap interval over the test set."""
    low, high = scores["f1_interval"]
    return f"{100 * scores['f1']:.1f} ({100 * low:.1f} to {100 * high:.1f})"


def print_row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def print_header(*cells: str) -> None:
    print_row(*cells)
    print("|---" * len(cells) + "|")


def arguments(description: str | None, *, seeds: int | None = None) -> argparse.ArgumentParser:
    """A parser with ``--data``, and ``--seeds`` if a default is given."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, required=True)
    if seeds:
        parser.add_argument("--seeds", type=int, default=seeds)
    return parser
