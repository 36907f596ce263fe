"""`gather`: from a request's `Sample` to `Observations`, with the generators and files that it names."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from math import prod
from typing import Any, Protocol, cast

import numpy as np

from lowdisc.backend import Backend
from lowdisc.common.arrays import Floats
from lowdisc.errors import NotFound
from lowdisc.generators import AnyGenerator, find_generator
from lowdisc.model import Model, Progress, no_progress
from lowdisc.observations.arranging import any_points, arrange_on_design, arrange_scattered, noise_of
from lowdisc.observations.named_columns import by_name, with_named_points
from lowdisc.observations.observations import Observations
from lowdisc.observations.upload import Upload
from lowdisc.observations.values import Given, ProblemValues, Sample
from lowdisc.points.inputs import Inputs
from lowdisc.points.point_set import PointSet
from lowdisc.problems.evaluate import evaluate


class Source(Protocol):
    """Where the generators and arrays that a request names are found."""

    def generator(self, id_: str) -> AnyGenerator: ...

    def array(self, id_: str) -> Upload: ...


@dataclass(frozen=True)
class Local:
    """A `Source` without the service: the built-in generators, and what is given here."""

    generators: Mapping[str, AnyGenerator] = field(default_factory=dict)
    arrays: Mapping[str, Upload] = field(default_factory=dict)

    def generator(self, id_: str) -> AnyGenerator:
        return self.generators.get(id_) or find_generator(id_)

    def array(self, id_: str) -> Upload:
        if id_ not in self.arrays:
            raise NotFound(f"array: {id_!r} is known only to a service; pass the numbers themselves")
        return self.arrays[id_]


def localize(fields: dict[str, Any]) -> tuple[dict[str, Any], Local]:
    """The fields with a name in place of each generator and file among them, and where to find those."""
    generators: dict[str, AnyGenerator] = {}
    arrays: dict[str, Upload] = {}

    def named(key: str, value: Any) -> Any:
        name = f"given-{len(generators) + len(arrays)}"
        if key == "generator" and isinstance(value, Model):
            generators[name] = cast(AnyGenerator, value)
            return name
        if isinstance(value, Upload):
            name = next((known for known, upload in arrays.items() if upload is value), name)
            arrays[name] = value
            return name if key == "array" else {"array": name}
        if key == "fidelities" and isinstance(value, list):
            return [named("", one) for one in value]
        return {k: named(k, v) for k, v in value.items()} if isinstance(value, dict) else value

    return named("", fields), Local(generators, arrays)


def read_points(
    given: Given, dimension: int, source: Source, name: str = "x", *, inputs: Inputs | None = None
) -> Floats:
    """Any points, of shape (count, dimension), without the run numbers and text that a file may have.

    A file's columns are found by the names of the `inputs`, if its headers have them.
    """
    files = cache(source.array)
    return any_points(by_name(given, inputs, files, name), files, name, dimension)


def gather_on(
    points: PointSet, sample: Sample, source: Source, prefix: str = "", *, failed_runs: bool = False
) -> Observations:
    """As `gather`, for values that the user gave on a design whose `points` are at hand."""

    @cache
    def on_host() -> Floats:
        x = np.asarray(points.backend.to_host(points.array()), np.float64)
        return x.reshape(-1, points.design.dimension)

    files = cache(source.array)
    sample = with_named_points(sample, files, prefix)
    arranged = arrange_on_design(sample, points.design.shape, on_host, files, prefix, failed_runs)
    return Observations.on_design(points, *arranged)


def gather(
    sample: Sample,
    source: Source,
    backend: Backend,
    progress: Progress = no_progress,
    prefix: str = "",
    *,
    failed_runs: bool = False,
) -> Observations:
    """Check a sample, and make arrays of its points, values and noise.

    Args:
        sample: The runs, as a request states them.
        source: Where its generator and its files are found.
        backend: The device on which the observations will be used.
        progress: Of evaluating a built-in problem.
        prefix: The sample's place in the request, such as "validation.", for messages.
        failed_runs: Whether a value may be missing. If not, the first such row is named in an error.

    >>> from lowdisc.backend import get_backend
    >>> sample = Sample(x=[[0.1], [0.5], [0.9]], values=[1.0, None, 3.0])
    >>> gather(sample, Local(), get_backend(), failed_runs=True).failed.tolist()
    [False, True, False]
    """
    if sample.design is None:
        files = cache(source.array)
        sample = with_named_points(sample, files, prefix)
        x, (values, noise, columns, gradients) = arrange_scattered(sample, files, prefix, failed_runs)
        data = Observations.scattered(x, values, backend, noise, columns, sample.input_set)
        return replace(data, gradients=gradients)
    points = PointSet(source.generator(sample.design.generator), sample.design, backend)
    if not isinstance(sample.values, ProblemValues):
        return gather_on(points, sample, source, prefix, failed_runs=failed_runs)
    leading = points.design.shape[:-1]
    values = backend.to_host(evaluate(sample.values.problem, points, progress)).reshape(prod(leading), -1)
    return Observations.on_design(points, values, noise_of(sample, values, leading, source.array, prefix))
