"""A network as an ONNX model, from points `x` (count, dimension) to values `y` (count, outputs)."""

from itertools import count
from math import pi
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

from lowdisc.surrogates.dnn.network import Network

# Old enough for any runtime in use. They are fixed, since a newer `onnx` would choose newer ones.
_OPSET, _IR_VERSION = 17, 8


def to_onnx(network: Network) -> bytes:
    """The model in float64, so that it predicts what the service does."""
    nodes: list[NodeProto] = []
    constants: list[TensorProto] = []
    names = (f"t{i}" for i in count())

    def constant(value: Any) -> str:
        constants.append(numpy_helper.from_array(np.asarray(value, np.float64), next(names)))
        return str(constants[-1].name)

    def apply(operator: str, *arguments: str, **attributes: Any) -> str:
        nodes.append(helper.make_node(operator, arguments, [name := next(names)], **attributes))
        return name

    def activate(value: str) -> str:
        name = network.activation.name
        if name != "swish":
            return apply(name.capitalize(), value)
        return apply("Mul", value, apply("Sigmoid", apply("Mul", value, constant(network.activation.c))))

    inputs, sizes = network.inputs, network.sizes
    value = apply("Div", apply("Sub", "x", constant(inputs.origin)), constant(inputs.span))
    if inputs.periodic:
        value = apply("Sin", apply("Mul", value, constant(2 * pi)))
    for i, (matrix, bias) in enumerate(network.layers):
        value = apply("Gemm", activate(value) if i else value, constant(matrix), constant(bias), transB=1)
    nodes[-1].output[0] = "y"
    x, y = (
        helper.make_tensor_value_info(n, TensorProto.DOUBLE, ["count", size])
        for n, size in (("x", sizes[0]), ("y", sizes[-1]))
    )
    model = helper.make_model(
        helper.make_graph(nodes, "surrogate", [x], [y], constants),
        producer_name="lowdisc",
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
    )
    return bytes(model.SerializeToString())
