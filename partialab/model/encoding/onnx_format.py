"""Writing a graph as the protocol buffer that ONNX Runtime reads.

The onnx package does this too, but importing it would add 0.4 s to every round. The numbers of the
fields and types are those of onnx.proto, and never change.
"""

import struct
from collections.abc import Mapping, Sequence
from typing import Any

from numpy.typing import NDArray

FUSED = "com.microsoft"
"""The domain of ONNX Runtime's own operators."""

Node = tuple[str, list[str], list[str], dict[str, Any]]
"""An operator, the names of its inputs and of its results, and its attributes and ``domain``."""

_Field = tuple[int, int | float | str | bytes]
_ELEMENT_TYPES = {"float32": 1, "uint8": 2, "int8": 3}
_IR_VERSION, _OPERATOR_SETS = 8, {"": 17, FUSED: 1}


def serialised(
    nodes: Sequence[Node], constants: Mapping[str, NDArray[Any]], source: str, result: str
) -> bytes:
    """A model that computes the floats ``result`` from the floats ``source``.

    It only declares the ``constants``. Inside the graph, their values would be copied twice more.
    """
    floats = _message((1, _message((1, _ELEMENT_TYPES["float32"]))))
    graph = _message(
        *((1, _node(node)) for node in nodes),
        (2, "encoder"),
        *((5, _external_tensor(name, value)) for name, value in constants.items()),
        (11, _message((1, source), (2, floats))),
        (12, _message((1, result), (2, floats))),
    )
    sets = ((8, _message((1, domain), (2, version))) for domain, version in _OPERATOR_SETS.items())
    return _message((1, _IR_VERSION), (7, graph), *sets)


def _node(node: Node) -> bytes:
    operator, inputs, results, attributes = node
    return _message(
        *((1, name) for name in inputs),
        *((2, name) for name in results),
        (4, operator),
        *((5, _attribute(name, value)) for name, value in attributes.items() if name != "domain"),
        (7, attributes.get("domain", "")),
    )


def _attribute(name: str, value: float | int | list[int]) -> bytes:
    """Field 20 says which of the other fields holds the value."""
    if isinstance(value, list):
        return _message((1, name), *((8, each) for each in value), (20, 7))
    if isinstance(value, float):
        return _message((1, name), (2, value), (20, 1))
    return _message((1, name), (3, value), (20, 2))


def _external_tensor(name: str, value: NDArray[Any]) -> bytes:
    return _message(
        *((1, size) for size in value.shape),
        (2, _ELEMENT_TYPES[value.dtype.name]),
        (8, name),
        (13, _message((1, "location"), (2, name))),
        (14, 1),  # the data is external
    )


def _message(*fields: _Field) -> bytes:
    """Each field's number and wire type, and then its value."""
    parts = []
    for number, value in fields:
        if isinstance(value, int):
            parts += [_varint(number << 3), _varint(value % 2**64)]
        elif isinstance(value, float):
            parts += [_varint(number << 3 | 5), struct.pack("<f", value)]
        else:
            data = value.encode() if isinstance(value, str) else value
            parts += [_varint(number << 3 | 2), _varint(len(data)), data]
    return b"".join(parts)


def _varint(number: int) -> bytes:
    """Seven bits to a byte, lowest first. The top bit says that more follow."""
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)
