"""Building a graph for ONNX Runtime in memory."""

from __future__ import annotations

import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

FUSED = "com.microsoft"
"""The domain of ONNX Runtime's own operators."""


class Graph:
    """An ONNX graph with one input, built an operator at a time. A value is known by its name."""

    INPUT = "input"

    def __init__(self) -> None:
        self._nodes: list[tuple[str, list[str], list[str], dict[str, Any]]] = []
        self._constants: dict[str, NDArray[Any]] = {}

    def apply(self, operator: str, *inputs: str | NDArray[Any], **attributes: Any) -> str:
        """The result of an operator on values and constants."""
        return self.several(1, operator, *inputs, **attributes)[0]

    def several(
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
        # The weights are handed over apart: inside the graph, they would be copied twice more.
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
        # A plan of memory would be kept for every shape of batch.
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
