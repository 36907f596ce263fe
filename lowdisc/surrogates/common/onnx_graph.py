"""A builder of ONNX models that map points `x` (count, dimension) to values `y` (count, outputs).

All is in float64, so that the file predicts what the surrogate does. ONNX Runtime has these operators in
float64: Abs, Add, Cast, Ceil, Clip, Concat, Cos, CumSum, Div, Einsum, Exp, Floor, Gather, Gemm, Log, Max,
Min, Mod, Mul, Neg, Pow, the reductions, Relu, Round, Sigmoid, Sign, Sin, Sqrt, Sub, Tanh, Where, and those
that compare or reshape. It lacks Erf, Softplus, Tan, Sinh, Cosh and the inverse trigonometric functions.

>>> graph = Graph(dimension=2)
>>> file = graph.serialize(graph.apply("Exp", graph.x) @ np.ones((2, 1)) + 1, outputs=1)
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper
from scipy.special import erfcx, ndtri

from lowdisc.common.arrays import Floats
from lowdisc.errors import InvalidRequest
from lowdisc.observations.domain import EDGE, Domain, InputDomain
from lowdisc.points.scales import Scales
from lowdisc.surrogates.common import onnx_inputs

# Those of ONNX 1.13. They are fixed, since a newer `onnx` would choose ones that older runtimes refuse.
_OPSET, _IR_VERSION = 18, 8
# A protocol buffer holds less than 2 GiB.
_MAX_BYTES = 2000 << 20
_LARGEST_NORMAL = -float(ndtri(EDGE))
_APPROXIMATION_DEGREE = 30


def _arithmetic(operator: str, reflected: bool = False) -> Callable[["Tensor", Any], "Tensor"]:
    def method(self: "Tensor", other: Any) -> "Tensor":
        return self.graph.apply(operator, *((other, self) if reflected else (self, other)))

    return method


@dataclass(frozen=True)
class Tensor:
    """A value in a graph. `+ - * /` broadcast as NumPy's do, and `@` multiplies two matrices."""

    graph: "Graph"
    name: str

    __array_ufunc__ = None  # So that `array * tensor` is left to the tensor.
    __add__, __radd__ = _arithmetic("Add"), _arithmetic("Add", reflected=True)
    __sub__, __rsub__ = _arithmetic("Sub"), _arithmetic("Sub", reflected=True)
    __mul__, __rmul__ = _arithmetic("Mul"), _arithmetic("Mul", reflected=True)
    __truediv__, __rtruediv__ = _arithmetic("Div"), _arithmetic("Div", reflected=True)
    # Not MatMul, into which ONNX Runtime merges a neighbouring scalar factor as a float32.
    __matmul__, __rmatmul__ = _arithmetic("Gemm"), _arithmetic("Gemm", reflected=True)

    def __neg__(self) -> "Tensor":
        return self.graph.apply("Neg", self)

    def __abs__(self) -> "Tensor":
        return self.graph.apply("Abs", self)

    def clip(self, low: float, high: float) -> "Tensor":
        return self.graph.apply("Clip", self, low, high)

    def reshape(self, *shape: int) -> "Tensor":
        """As NumPy's, but a 0 keeps that axis's length."""
        return self.graph.apply("Reshape", self, self.graph.integers(shape))

    def take(self, indices: Any, axis: int) -> "Tensor":
        return self.graph.apply("Gather", self, self.graph.integers(indices), axis=axis)

    def sum(self, axis: int) -> "Tensor":
        return self.graph.apply("ReduceSum", self, self.graph.integers([axis]), keepdims=0)

    def prod(self, axis: int) -> "Tensor":
        return self.graph.apply("ReduceProd", self, self.graph.integers([axis]), keepdims=0)


class Graph:
    """A model under construction, whose input is `x`."""

    def __init__(self, dimension: int) -> None:
        self.x, self._dimension = Tensor(self, "x"), dimension
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []
        self._names = (f"t{i}" for i in count())
        self._bytes = 0

    def constant(self, value: Any, dtype: type = np.float64) -> Tensor:
        array: Any = np.asarray(value, dtype)
        self._bytes += array.nbytes
        if self._bytes > _MAX_BYTES:
            raise InvalidRequest("format: this surrogate exceeds the 2 GiB of an ONNX file; take npz")
        self._constants.append(numpy_helper.from_array(array, name := next(self._names)))
        return Tensor(self, name)

    def integers(self, value: Any) -> Tensor:
        return self.constant(value, np.int64)

    def apply(self, operator: str, *arguments: Any, **attributes: Any) -> Tensor:
        """The result of an ONNX operator. An argument that is no `Tensor` becomes a float64 constant."""
        names = [(one if isinstance(one, Tensor) else self.constant(one)).name for one in arguments]
        self._nodes.append(helper.make_node(operator, names, [name := next(self._names)], **attributes))
        return Tensor(self, name)

    def each_row(self, matrix: Tensor, function: Callable[[Tensor], Tensor]) -> Tensor:
        """The stacked results of `function` on each row, so that memory does not grow with the rows."""
        outer, self._nodes = self._nodes, []
        row = Tensor(self, next(self._names))
        ends = [_declare(row.name, None)], [_declare(function(row).name, None)]
        body, self._nodes = helper.make_graph(self._nodes, "row", *ends), outer
        return self.apply("Scan", matrix, body=body, num_scan_inputs=1)

    def standard(self, domain: Domain) -> Tensor:
        """`x` as the variables of the measure's orthogonal polynomials: independent standard normal ones,
        or else the box mapped to [−1, 1]."""
        if isinstance(domain, InputDomain):
            return onnx_inputs.cube_variables(self, domain)
        if domain.measure == "uniform":
            return 2 * self.unit(domain) - 1
        if domain.measure == "chebyshev":
            return self.x.clip(-1, 1)
        normal = self.x
        if domain.measure != "normal":
            # A Brownian path is linear in the normal numbers. Small steps keep these from saturating.
            step = 2.0**-3 / np.sqrt(domain.dimension)
            normal = normal @ (ndtri(domain.to_unit(step * np.eye(domain.dimension))) / step)
        return normal.clip(-_LARGEST_NORMAL, _LARGEST_NORMAL)

    def scaled(self, scales: Scales) -> Tensor:
        """`scales(x)`, for named inputs."""
        return onnx_inputs.scaled(self, scales)

    def unit(self, domain: Domain) -> Tensor:
        """`domain.to_unit(x)`. The graph checks no range: outside a design's, `x` is moved to its edge."""
        if isinstance(domain, InputDomain):
            y = self.standard(domain)
            flat = np.broadcast_to(np.array(domain.cube_measure) == "uniform", domain.dimension)
            either: Tensor = (y + 1) * (flat / 2) + self.normal_probability(y) * ~flat
            return either.clip(0, 1)
        if domain.measure == "uniform":
            unit = (self.x - domain.lower) / (domain.upper - domain.lower)
            return unit if domain.design is None else unit.clip(0, 1)
        variable = self.standard(domain)
        if domain.measure != "chebyshev":
            return self.normal_probability(variable)
        sine = self.apply("Sqrt", (1 - abs(variable)) / 2)
        return self._from_tail(variable, self._approximate(np.arcsin, sine, 0, np.sqrt(0.5)) * (2 / np.pi))

    def normal_probability(self, z: Tensor) -> Tensor:
        """Φ(z)."""
        size = abs(z).clip(0, _LARGEST_NORMAL)
        scaled = self._approximate(
            lambda t: erfcx((4 / t - 4) / np.sqrt(2)) / 2, 4 / (4 + size), 4 / (4 + _LARGEST_NORMAL), 1
        )
        return self._from_tail(z, scaled * self.apply("Exp", size * size * -0.5))

    def _from_tail(self, variable: Tensor, tail: Tensor) -> Tensor:
        """A symmetric distribution function, from the probability beyond the variable's size."""
        return (0.5 + self.apply("Sign", variable) * (0.5 - tail)).clip(0, 1)

    def _approximate(
        self, function: Callable[[Floats], Floats], value: Tensor, low: float, high: float
    ) -> Tensor:
        """An analytic function on [low, high], as its Chebyshev interpolant by Clenshaw's recurrence."""
        series = np.polynomial.Chebyshev.interpolate(function, _APPROXIMATION_DEGREE, [low, high]).coef
        twice = (value - (low + high) / 2) * (4 / (high - low))
        current, previous = self.constant(series[-1]), self.constant(0)
        for coefficient in series[-2:0:-1]:
            current, previous = twice * current - previous + coefficient, current
        return twice * current * 0.5 - previous + float(series[0])

    def serialize(self, y: Tensor, outputs: int) -> bytes:
        """The file of the model whose result is `y`, of shape (count, outputs)."""
        nodes = [*self._nodes, helper.make_node("Identity", [y.name], ["y"])]
        ends = [_declare("x", ["count", self._dimension])], [_declare("y", ["count", outputs])]
        model = helper.make_model(
            helper.make_graph(nodes, "surrogate", *ends, self._constants),
            producer_name="lowdisc",
            opset_imports=[helper.make_opsetid("", _OPSET)],
            ir_version=_IR_VERSION,
        )
        return bytes(model.SerializeToString())


def _declare(name: str, shape: list[str | int] | None) -> Any:
    return helper.make_tensor_value_info(name, TensorProto.DOUBLE, shape)
