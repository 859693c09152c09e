"""BERT and RoBERTa on a CPU, as a graph of ONNX Runtime's fused operators.

The graph is made from the weights in a fraction of a second, so nothing is exported or stored.
In single precision its results equal those of transformers, apart from rounding.
"""

from __future__ import annotations

import json
import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Self

import numpy as np
import safetensors.torch
import torch
from numpy.typing import NDArray
from torch import Tensor

from partialab.model.encoding.word_pieces import (
    PIECES_PER_BATCH,
    Window,
    WindowSplitter,
    feature_layers,
    joined,
)
from partialab.progress import logger

_FAMILIES = ("bert", "roberta", "xlm-roberta", "camembert")
_SUPPORTED_CONFIG = {
    "hidden_act": "gelu",
    "position_embedding_type": "absolute",
    "is_decoder": False,
}
_TINY = np.array(1e-12, np.float32)
_Floats = NDArray[np.float32]


class FusedTransformer:
    """Does what :class:`Transformer` does, on as many threads as torch uses.

    A batch holds windows of exactly one length and runs on one thread. So nothing is padded, and
    a sentence's states depend neither on its batch nor on the number of threads.
    """

    def __init__(
        self, tokenizer: Any, config: Mapping[str, Any], weights: Mapping[str, Tensor]
    ) -> None:
        self._config, self._weights = config, weights
        self._splitter = WindowSplitter(tokenizer, config["max_position_embeddings"])
        # Weights that are mapped into memory would keep Windows from replacing their file.
        self._words, self._positions, self._types = (
            weights[f"embeddings.{kind}_embeddings.weight"].to(torch.float32, copy=True).numpy()
            for kind in ("word", "position", "token_type")
        )
        self._epsilon = float(config["layer_norm_eps"])
        # RoBERTa's position ids start after the id of the padding token.
        self._padding = None if config["model_type"] == "bert" else config["pad_token_id"]
        graph = Graph()
        norm = self._pair("embeddings.LayerNorm")
        states = [graph.apply("LayerNormalization", graph.INPUT, *norm, epsilon=self._epsilon)]
        for layer in range(config["num_hidden_layers"]):
            states.append(self._layer(graph, states[-1], f"encoder.layer.{layer}"))
        read = (states[at] for at in feature_layers(len(states)))
        self._session = graph.session(graph.apply("Concat", *read, axis=2))
        self._weights = {}  # the session has its own copy

    @classmethod
    def of(cls, tokenizer: Any, config_file: Path, weights_file: Path) -> Self | None:
        """Build the graph. Returns None if the model is unsupported or ONNX Runtime fails."""
        try:
            config = json.loads(config_file.read_text(encoding="utf-8"))
            supported = all(
                config.get(key, value) == value for key, value in _SUPPORTED_CONFIG.items()
            )
            if config["model_type"] not in _FAMILIES or not supported:
                return None
            stored = safetensors.torch.load_file(weights_file)
            transformer = cls(
                tokenizer, config, {_normalised_name(name): each for name, each in stored.items()}
            )
            transformer([[0]])
        # ONNX Runtime's errors have no base class. If the files are bad, transformers reports it.
        except Exception as error:
            logger.info("ONNX Runtime cannot run %s: %r", weights_file, error)
            return None
        return transformer

    def __call__(self, sentences: Sequence[list[int]]) -> list[Tensor]:
        """``[pieces, 3 hidden]`` for each sentence's piece ids."""
        windows = self._splitter.windows(sentences)
        batches = list(_batches(windows))
        inputs = ([windows[at].ids for at in batch] for batch in batches)
        states: dict[int, Tensor] = {}
        with ThreadPoolExecutor(torch.get_num_threads()) as threads:
            for batch, rows in zip(batches, threads.map(self._states, inputs), strict=True):
                states.update(zip(batch, torch.from_numpy(rows), strict=True))
        return joined(windows, states, len(sentences), torch.zeros(0, 3 * self._words.shape[1]))

    def _product(self, graph: Graph, rows: str, weight: _Floats) -> str:
        """``rows`` times the transpose of a linear layer's ``weight``."""
        return graph.apply("MatMul", rows, weight.T)

    def _normalised(
        self, graph: Graph, rows: str, residual: str, bias: _Floats, norm: Sequence[_Floats]
    ) -> str:
        """The layer norm of ``rows + residual + bias``. The fused operator is slower than three."""
        total = graph.apply("Add", graph.apply("Add", rows, residual), bias)
        return graph.apply("LayerNormalization", total, *norm, epsilon=self._epsilon)

    def _layer(self, graph: Graph, states: str, layer: str) -> str:
        def added(rows: str, residual: str, part: str) -> str:
            weight, bias = self._pair(f"{part}.dense")
            norm = self._pair(f"{part}.LayerNorm")
            return self._normalised(graph, self._product(graph, rows, weight), residual, bias, norm)

        pairs = [self._pair(f"{layer}.attention.self.{n}") for n in ("query", "key", "value")]
        weight, bias = (np.concatenate(each) for each in zip(*pairs, strict=True))
        roles = graph.apply_many(3, "Split", self._product(graph, states, weight), axis=2)
        heads = self._config["num_attention_heads"]
        attended = graph.apply("MultiHeadAttention", *roles, bias, domain=FUSED, num_heads=heads)
        states = added(attended, states, f"{layer}.attention.output")
        weight, bias = self._pair(f"{layer}.intermediate.dense")
        wide = graph.apply("BiasGelu", self._product(graph, states, weight), bias, domain=FUSED)
        return added(wide, states, f"{layer}.output")

    def _pair(self, module: str) -> list[_Floats]:
        return [self._weights[f"{module}.{name}"].float().numpy() for name in ("weight", "bias")]

    def _states(self, windows: list[list[int]]) -> _Floats:
        """``[windows, pieces, 3 hidden]``."""
        ids = np.array(windows)
        places = np.arange(ids.shape[1])
        if self._padding is not None:
            real = ids != self._padding
            places = real.cumsum(axis=1) * real + self._padding
        embedded = self._words[ids] + self._types[0] + self._positions[places]
        states: _Floats = self._session.run(None, {Graph.INPUT: embedded})[0]
        return states


class QuantisedTransformer(FusedTransformer):
    """The same graph with int8 linear layers. It is faster, and its states differ slightly.

    Each word piece has its own scale. Standard dynamic quantisation has one scale per batch, which
    is less accurate and makes a sentence's states depend on the rest of its batch.
    """

    def _product(self, graph: Graph, rows: str, weight: _Floats) -> str:
        # Weights get seven bits: with eight, a sum of two products could overflow under AVX2.
        steps = np.maximum(np.abs(weight).max(axis=1), _TINY) / 63
        highest, lowest = (graph.apply(f"Reduce{end}", rows, axes=[-1]) for end in ("Max", "Min"))
        size = graph.apply("Max", highest, graph.apply("Neg", lowest), _TINY)
        step, zero = np.array(1 / 127, np.float32), np.array(128, np.uint8)
        small = graph.apply("QuantizeLinear", graph.apply("Div", rows, size), step, zero)
        inputs = small, np.rint(weight.T / steps).astype(np.int8), step, steps, zero
        return graph.apply("Mul", graph.apply("MatMulIntegerToFloat", *inputs, domain=FUSED), size)

    def _normalised(
        self, graph: Graph, rows: str, residual: str, bias: _Floats, norm: Sequence[_Floats]
    ) -> str:
        # Quantising amplifies any change in rounding, enough to alter a saved model's predictions.
        inputs: Any = (rows, residual, *norm, bias)
        return graph.apply("SkipLayerNormalization", *inputs, domain=FUSED, epsilon=self._epsilon)


def _batches(windows: Sequence[Window]) -> Iterator[list[int]]:
    by_length: dict[int, list[int]] = defaultdict(list)
    for at, window in enumerate(windows):
        by_length[len(window.ids)].append(at)
    for length, indices in sorted(by_length.items(), reverse=True):
        count = -(-len(indices) // max(1, PIECES_PER_BATCH // length))
        yield from (indices[start::count] for start in range(count))


def _normalised_name(name: str) -> str:
    """A weight's name without the base model's prefix, and with legacy spellings replaced."""
    name = name.removeprefix("bert.").removeprefix("roberta.")
    return name.replace("Norm.gamma", "Norm.weight").replace("Norm.beta", "Norm.bias")


FUSED = "com.microsoft"
"""The domain of ONNX Runtime's own operators."""


class Graph:
    """An ONNX graph with one input, built an operator at a time. Values are referred to by name."""

    INPUT = "input"

    def __init__(self) -> None:
        self._nodes: list[tuple[str, list[str], list[str], dict[str, Any]]] = []
        self._constants: dict[str, NDArray[Any]] = {}

    def apply(self, operator: str, *inputs: str | NDArray[Any], **attributes: Any) -> str:
        """The result of an operator on values and constants."""
        return self.apply_many(1, operator, *inputs, **attributes)[0]

    def apply_many(
        self, count: int, operator: str, *inputs: str | NDArray[Any], **attributes: Any
    ) -> list[str]:
        """The ``count`` results of an operator."""
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        results = [f"value{len(self._nodes)}.{at}" for at in range(count)]
        self._nodes.append((operator, names, results, attributes))
        return results

    def session(self, output: str) -> Any:
        """A session that computes ``output`` on the calling thread alone."""
        # Unless it is told before it loads, ONNX Runtime reports its use to Microsoft.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnx
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        helper, floats = onnx.helper, onnx.TensorProto.FLOAT
        # The weights are passed separately: inside the graph, they would be copied twice more.
        placeholders = [
            onnx.TensorProto(
                name=name,
                data_type=helper.np_dtype_to_tensor_dtype(value.dtype),
                dims=value.shape,
                data_location=onnx.TensorProto.EXTERNAL,
                external_data=[onnx.StringStringEntryProto(key="location", value=name)],
            )
            for name, value in self._constants.items()
        ]
        graph = helper.make_graph(
            [helper.make_node(*node[:3], **node[3]) for node in self._nodes],
            "encoder",
            [helper.make_tensor_value_info(self.INPUT, floats, ["windows", "pieces", "hidden"])],
            [helper.make_tensor_value_info(output, floats, None)],
            placeholders,
        )
        versions = [helper.make_opsetid("", 17), helper.make_opsetid(FUSED, 1)]
        model = helper.make_model(graph, ir_version=8, opset_imports=versions)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        # Otherwise a memory plan would be kept for every batch shape.
        options.enable_mem_pattern = False
        values = [onnxruntime.OrtValue.ortvalue_from_numpy(v) for v in self._constants.values()]
        options.add_external_initializers(list(self._constants), values)
        return onnxruntime.InferenceSession(
            model.SerializeToString(), options, providers=["CPUExecutionProvider"]
        )

    def _constant(self, value: NDArray[Any]) -> str:
        name = f"constant{len(self._constants)}"
        self._constants[name] = np.asarray(value, order="C")
        return name
