"""Ways to run the frozen encoder on a CPU: their speed, and what int8 does to F1.

    python -m benchmarks.encoding --data DIR [--sentences 512] [--seeds 10] [speed] [f1]

The ways take turns on the same SemEval-16 sentences, from text to features, on one thread. F1 is
that of the `fast` preset without self-training, on each corpus's development split. A seed draws
300 labelled sentences and trains on them twice: with exact features, and with quantised ones.
"""

from __future__ import annotations

import argparse
import time
import warnings
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray

from benchmarks import corpora
from benchmarks.trials import arguments, print_header, print_row
from partialab.labels.metrics import gold_of, score_against
from partialab.labels.sentence import Sentence
from partialab.model.encoding.encoder import Encoder, Features
from partialab.model.encoding.features import features_of
from partialab.model.network.inference import infer
from partialab.model.settings import DEFAULT_ENCODER, INT8, Settings
from partialab.model.training.stages import fit
from partialab.simulation.savings import margin_of_mean

_TURNS = 3
_LABELS = 300
_PLAIN_BATCH = 32


class Plain(Encoder):
    """What anyone would write: transformers on padded batches, sorted by their word pieces."""

    @cached_property
    def _runner(self) -> Callable[[Sequence[list[int]]], list[torch.Tensor]]:
        return self._read

    def _read(self, sentences: Sequence[list[int]]) -> list[torch.Tensor]:
        tokenizer, found = self.tokenizer, {}
        order = sorted(range(len(sentences)), key=lambda at: len(sentences[at]))
        for start in range(0, len(order), _PLAIN_BATCH):
            batch = order[start : start + _PLAIN_BATCH]
            ids = [[tokenizer.cls_token_id, *sentences[at], tokenizer.sep_token_id] for at in batch]
            inputs = tokenizer.pad({"input_ids": ids}, return_tensors="pt")
            layers = self.transformer.model(**inputs, output_hidden_states=True).hidden_states
            states = torch.cat([layers[len(layers) // 2], *layers[-2:]], dim=2)
            found.update(zip(batch, states[:, 1:], strict=True))
        return [found[at] for at in range(len(sentences))]


class TorchInt8(Plain):
    """The same with torch's dynamic quantisation, which is deprecated."""

    @cached_property
    def _runner(self) -> Callable[[Sequence[list[int]]], list[torch.Tensor]]:
        with warnings.catch_warnings(action="ignore"):
            torch.ao.quantization.quantize_dynamic(
                self.transformer.model, {torch.nn.Linear}, inplace=True
            )
        return self._read


WAYS = {
    "transformers, sorted by length": Plain,
    "transformers, int8": TorchInt8,
    "ONNX Runtime": Encoder,
    "ONNX Runtime, `+int8`": lambda name: Encoder(name + INT8),
}


def speed(options: argparse.Namespace) -> None:
    records = corpora.shuffled(corpora.load("semeval", options.data).train)[: options.sentences]
    sentences = [Sentence.of(record.text) for record in records]
    encoders = {name: way(options.encoder or DEFAULT_ENCODER) for name, way in WAYS.items()}
    seconds: dict[str, list[float]] = {name: [] for name in WAYS}
    features: dict[str, Features] = {}
    for turn in range(_TURNS):
        for name, encoder in encoders.items():
            if not turn:
                encoder.encode(sentences[:8])
            began = time.process_time()
            features[name] = np.vstack(encoder.encode(sentences), dtype=np.float32)
            seconds[name].append(time.process_time() - began)
    plain, exact = np.array(next(iter(seconds.values()))), next(iter(features.values()))
    print_header("Way", "Sentences a CPU second", "Ratio (range)", "Error, in standard deviations")
    for name, taken in seconds.items():
        ratios = plain / taken
        error = np.sqrt(np.mean(((features[name] - exact) / (exact.std(axis=0) + 1e-3)) ** 2))
        ratio = f"{np.median(ratios):.2f} ({ratios.min():.2f} to {ratios.max():.2f})"
        print_row(name, round(len(sentences) / np.median(taken)), ratio, f"{error:.2g}")


def _scores(name: str, options: argparse.Namespace) -> NDArray[np.float64]:
    """``[seeds, 2]``: the development F1 with the exact encoder, and with the quantised one."""
    corpus = corpora.load(name, options.data, tuning=True)
    schema, model = corpus.schema, options.encoder or corpora.SOURCES[name].encoder
    gold, scores = gold_of(corpus.test, schema), np.zeros((options.seeds, 2))
    for column, encoder in enumerate((Encoder(model), Encoder(model + INT8))):
        scored = features_of([each.sentence for each in gold], encoder, cache=corpora.CACHE)
        for seed in range(options.seeds):
            records = corpora.shuffled(corpus.train, seed)[:_LABELS]
            train = [Sentence.of(each.text, each.annotations, each.tokens) for each in records]
            network = fit(
                schema,
                train,
                features_of(train, encoder, cache=corpora.CACHE),
                settings=Settings(seed=seed, self_training=False),
                device=torch.device("cpu"),
            ).network
            beliefs = zip(gold, infer(network, scored), strict=True)
            found = (belief.spans(each.sentence.tokens, network.tags) for each, belief in beliefs)
            scores[seed, column] = score_against(gold, found, schema.names).f1
    return scores


def _print_change(name: str, scores: NDArray[np.float64]) -> None:
    points = 100 * scores
    changes = points[:, 1] - points[:, 0]
    means = (f"{each:.2f}" for each in points.mean(axis=0))
    print_row(name, len(scores), *means, f"{changes.mean():+.2f} ± {margin_of_mean(changes):.2f}")


def f1(options: argparse.Namespace) -> None:
    print_header("Corpus", "Pairs of runs", "Exact F1", "`+int8` F1", "Change")
    scores = []
    for name in options.corpora.split(","):
        scores.append(_scores(name, options))
        _print_change(name, scores[-1])
    _print_change("All", np.vstack(scores))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (speed, f1)}
    parser = arguments(__doc__, seeds=10)
    parser.add_argument("--sentences", type=int, default=512, help="how many to time")
    parser.add_argument("--corpora", default=",".join(corpora.FIVE), help="where to measure F1")
    parser.add_argument("--encoder", help="one of BERT's family; default: the corpus's")
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; default: all")
    given = parser.parse_args()
    torch.set_num_threads(1)
    for part in given.parts or parts:
        parts[part](given)
