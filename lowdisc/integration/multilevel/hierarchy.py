"""The levels' points and costs, which follow from the options alone."""

from typing import Any, cast

import numpy as np

from lowdisc.backend import get_backend
from lowdisc.common.validation import parse
from lowdisc.errors import InvalidRequest
from lowdisc.generators import find_generator
from lowdisc.integration.multilevel.requests import LevelOptions
from lowdisc.integration.options import FEWEST_POINTS
from lowdisc.model import Device
from lowdisc.points.design import Design
from lowdisc.points.point_set import PointSet


def _leading(design: Design, dimension: int) -> dict[str, Any]:
    """The fields that give the distribution of a design's first `dimension` variables."""
    fields: dict[str, Any] = {"dimension": dimension}
    if dimension == design.dimension:
        return fields
    for name in ("lower", "upper", "inputs"):
        if (entries := getattr(design, name)) is not None:
            fields[name] = entries[:dimension]
    if design.correlation is not None:
        fields["correlation"] = [row[:dimension] for row in design.correlation[:dimension]]
    return fields


class Hierarchy:
    """The designs of all levels. Each has a seed of its own, so the levels are independent.

    Args:
        options: As the user gave them.
        measure: The fields of a `Design` that give the variables' distribution.
        device: Where the points are made.
    """

    def __init__(self, options: LevelOptions, measure: dict[str, Any], device: Device) -> None:
        self.generator = generator = find_generator(options.generator)
        self.options = options = options.settled(generator.dimension)
        self.dimensions, self.costs = cast(tuple[int, ...], options.dimension), cast(Any, options.cost)
        self.last, self._device = len(self.dimensions) - 1, device
        self.most_n = 1 << min(options.max_n, generator.n).bit_length() - 1
        if generator.doubles_from is None or max(generator.doubles_from, FEWEST_POINTS) > self.most_n:
            raise InvalidRequest(
                f"generator: n must be able to double up to max_n, and reach {FEWEST_POINTS}; take sobol, or "
                "construct a lattice with a small n_min"
            )
        self._least_n = max(generator.doubles_from, options.min_n)
        if measure.get("measure") == "brownian" and len(set(self.dimensions)) > 1 and not options.coupled:
            raise InvalidRequest(
                "measure: the first columns of a Brownian path are no coarser path; say coupled, and let the "
                "function return the values of the path and of every second date"
            )
        seeds = np.random.SeedSequence(options.seed).generate_state(self.last + 1, np.uint64).tolist()
        shared = {"generator": options.generator, "replications": options.replications, **measure}
        shared |= {"transform": "tent"} if generator.prefers_periodic else {}
        # Under a linear scramble the errors have heavy tails, which a few replications underrate.
        shared |= {"randomize": "owen"} if "owen" in generator.randomizations else {}
        finest = parse(Design, shared | {"dimension": self.dimensions[-1], "seed": 0, "n": self.most_n})
        self.designs = [
            parse(Design, shared | _leading(finest, dimension) | {"seed": seed, "n": self.most_n})
            for dimension, seed in zip(self.dimensions, seeds, strict=True)
        ]
        for design in reversed(self.designs):  # An error then names the finest level's dimension.
            design.resolve(generator)
        self.points(0, 0, self.first_n(0))  # It checks the measure.

    def first_n(self, level: int) -> int:
        """The coarse levels start with more points, from which rare events and slow tails show."""
        wanted = max(self._least_n, FEWEST_POINTS >> 2 * level)
        return min(1 << (wanted - 1).bit_length(), self.most_n)

    def points(self, level: int, start: int, n: int) -> PointSet:
        """The rows from `start` to n of each replication."""
        design = self.designs[level].model_copy(update={"n": n, "start": start})
        size = (n - start) * self.options.replications * self.dimensions[level]
        return PointSet(self.generator, design, get_backend(self._device, size))

    def cost(self, level: int, count: int, paired: bool) -> float:
        """Of so many points in each replication, which are `paired` if they give corrections."""
        coarse = self.costs[level - 1] if paired and not self.options.coupled else 0
        return float(count * self.options.replications * (self.costs[level] + coarse))
