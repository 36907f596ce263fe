"""Named inputs in an ONNX graph: from the user's units to the coordinates in which a surrogate works.

ONNX has no distribution functions, so a normal score is a piecewise polynomial in the family's variable t.
"""

from typing import TYPE_CHECKING

import numpy as np
from onnx import TensorProto

from lowdisc.common.arrays import Floats
from lowdisc.observations.domain import InputDomain
from lowdisc.points.families import Normal, Triangular
from lowdisc.points.marginals import Continuous, Discrete, Marginal
from lowdisc.points.scales import Scales
from lowdisc.points.score_table import REACH, interpolation

if TYPE_CHECKING:
    from lowdisc.surrogates.common.onnx_graph import Graph, Tensor

_PIECES = 256
_SMALLEST = 1e-300


def _place(value: "Tensor", edges: Floats) -> "Tensor":
    """How many of the rising `edges` lie below each value, by bisection."""
    graph, steps = value.graph, len(edges).bit_length()
    padded = graph.constant(np.pad(edges, (0, (1 << steps) - len(edges)), constant_values=np.inf))
    place = graph.integers([0])
    for step in (1 << k for k in reversed(range(steps))):
        above = graph.apply("Greater", value, graph.apply("Gather", padded, place + graph.integers(step - 1)))
        place = place + graph.apply("Cast", above, to=TensorProto.INT64) * graph.integers(step)
    return place


def _link(one: Continuous, x: "Tensor") -> "Tensor":
    """The family's t at x."""
    graph, family = x.graph, one.family
    s = (x.clip(*one.reach) - family.location) / family.scale

    def log(value: "Tensor") -> "Tensor":
        return graph.apply("Log", value.clip(_SMALLEST, np.inf))

    if family.link == "sinh":
        return graph.apply("Sign", s) * log(abs(s) + graph.apply("Sqrt", s * s + 1))
    return s if family.link == "identity" else log(s) if family.link == "exp" else log(s) - log(1 - s)


def _score(one: Marginal, x: "Tensor") -> "Tensor":
    """`one.score`, for x with one axis."""
    graph = x.graph
    if isinstance(one, Discrete):
        edges = np.append(one.values[1:] + one.values[:-1], np.inf) / 2
        return graph.apply("Gather", one.score(one.values), _place(x, edges))
    family, t = one.family, _link(one, x)
    if isinstance(family, Normal) and not one.truncated:
        return t / family.spread
    knots = one.link_at(np.linspace(-REACH, REACH, _PIECES + 1))
    if isinstance(family, Triangular):  # Its kink.
        knots = np.append(knots, np.clip(family.mode, knots[0], knots[-1]))
    knots, (nodes, to_series, to_powers) = np.unique(knots), interpolation()
    halves = np.diff(knots) / 2
    middles = knots[:-1] + halves
    table = one.score(family.from_link(middles[:, None] + halves[:, None] * nodes)) @ to_series @ to_powers
    place = _place(t, knots[1:-1])
    s = ((t - graph.apply("Gather", middles, place)) / graph.apply("Gather", halves, place)).clip(-1, 1)
    z = graph.apply("Gather", table[:, -1], place)
    for coefficients in table.T[-2::-1]:
        z = z * s + graph.apply("Gather", coefficients, place)
    return z


def _side_by_side(columns: list["Tensor"]) -> "Tensor":
    return columns[0].graph.apply("Concat", *(one.reshape(-1, 1) for one in columns), axis=1)


def _scaled_column(graph: "Graph", scales: Scales, j: int) -> "Tensor":
    one, x = scales.marginals[j], graph.x.take(j, axis=1)
    v = _score(one, x) if j in scales.scored else x.clip(one.lower, one.upper)
    if j in scales.logarithmic:
        v = graph.apply("Log", v.clip(one.reach[0], np.inf))
    return (v - float(scales.centres[j])) / float(scales.widths[j])


def scaled(graph: "Graph", scales: Scales) -> "Tensor":
    """`scales(graph.x)`. The graph checks no range: outside its support, an input is moved to the edge."""
    columns = [_scaled_column(graph, scales, j) for j in range(len(scales.marginals))]
    return _side_by_side(columns).clip(-REACH, REACH)


def cube_variables(graph: "Graph", domain: InputDomain) -> "Tensor":
    """For each coordinate u of the unit cube, 2u − 1 or Φ⁻¹(u), as `domain.cube_measure` says."""
    joint, columns = domain.joint, []
    for j, one in enumerate(joint.marginals):
        if not one.is_flat or j in joint.correlated:
            columns.append(_score(one, graph.x.take(j, axis=1)))
        elif one.input.distribution in ("uniform", "loguniform"):
            columns.append(_scaled_column(graph, domain.scales, j))
        else:
            columns.append(graph.normal_probability(_score(one, graph.x.take(j, axis=1))) * 2 - 1)
    variables = _side_by_side(columns)
    if joint.correlated:
        whitening = np.eye(domain.dimension)
        whitening[np.ix_(joint.correlated, joint.correlated)] = joint.whitening
        variables = variables @ whitening
    return variables.clip(-REACH, REACH)
