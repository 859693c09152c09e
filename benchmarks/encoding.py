"""Ways to run the frozen encoder on a CPU: their speed, and what int8 does to F1.

    python -m benchmarks.encoding --data DIR [--sentences 512] [--seeds 3] [speed] [f1]

The ways take turns on the same SemEval-16 sentences, from text to features, on one thread. F1 is
on the development split, with the same seeds for each way.
"""

from __future__ import annotations

import argparse
import time
import warnings
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
import torch

from benchmarks import corpora
from benchmarks.trials import arguments, mean_and_margin, print_header, print_row
from partialab.labels.metrics import gold_of, score_against
from partialab.labels.sentence import Sentence
from partialab.model.encoding.encoder import Encoder, Features
from partialab.model.encoding.features import features_of
from partialab.model.network.inference import infer
from partialab.model.settings import DEFAULT_ENCODER, INT8, Settings
from partialab.model.training.stages import fit

_TURNS = 3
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
    "ONNX Runtime (the default)": Encoder,
    "ONNX Runtime, `+int8`": lambda name: Encoder(name + INT8),
}


def speed(options: argparse.Namespace) -> None:
    records = corpora.shuffled(corpora.load("semeval", options.data).train)[: options.sentences]
    sentences = [Sentence.of(record.text) for record in records]
    encoders = {name: way(options.encoder) for name, way in WAYS.items()}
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


def f1(options: argparse.Namespace) -> None:
    corpus = corpora.load("semeval", options.data, tuning=True)
    records = corpora.shuffled(corpus.train)[: options.sentences]
    train = [Sentence.of(record.text, record.annotations) for record in records]
    gold = gold_of(corpus.test[: options.sentences], corpus.schema)
    sentences = [*train, *(each.sentence for each in gold)]
    scores: dict[str, list[float]] = {}
    print_header("Way", f"Development F1, {len(train)} sentences", "Change")
    for name in list(WAYS)[-2:]:
        features = features_of(sentences, WAYS[name](options.encoder), cache=corpora.CACHE)
        for seed in range(options.seeds):
            network = fit(
                corpus.schema,
                train,
                features[: len(train)],
                settings=Settings(seed=seed),
                device=torch.device("cpu"),
            ).network
            beliefs = zip(gold, infer(network, features[len(train) :]), strict=True)
            found = (belief.spans(each.sentence.tokens, network.tags) for each, belief in beliefs)
            scores.setdefault(name, []).append(score_against(gold, found, corpus.schema.names).f1)
        change = np.subtract(scores[name], next(iter(scores.values()))).tolist()
        print_row(name, mean_and_margin(scores[name]), mean_and_margin(change))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (speed, f1)}
    parser = arguments(__doc__, seeds=3)
    parser.add_argument("--sentences", type=int, default=512)
    parser.add_argument("--encoder", default=DEFAULT_ENCODER, help="one of BERT's family")
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; default: all")
    given = parser.parse_args()
    torch.set_num_threads(1)
    for part in given.parts or parts:
        parts[part](given)
