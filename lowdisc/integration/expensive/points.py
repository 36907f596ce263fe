"""Choosing the points for a function, by trying a few rules on its surrogate."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from lowdisc.construction.build import construct
from lowdisc.generators import AnyGenerator, DigitalNet, Lattice, builtin
from lowdisc.generators.registry import name_of
from lowdisc.integration.estimation.estimator import Estimator
from lowdisc.integration.estimation.stage import Stage
from lowdisc.integration.estimation.surrogate_control import errors_by_size
from lowdisc.integration.options import FEWEST_POINTS, SMOOTH_DIMENSION, Accuracy, Periodization, Tolerance
from lowdisc.model import Progress
from lowdisc.spaces.requests import MAX_POINTS
from lowdisc.spaces.weights import Learned
from lowdisc.surrogates.model.keywords import Function

# The search for a lattice goes up to an n between these, and the trials likewise.
_SEARCHED, _TRIED = (1 << 13, 1 << 18), (1 << 9, 1 << 12)


def _power_of_2(size: float, limits: tuple[int, int]) -> int:
    return 1 << (int(np.clip(size, *limits)) - 1).bit_length()


def learned_lattice(weights: Learned, expected: float, n: int, progress: Progress) -> Lattice:
    """Searched for the sizes up to a few times those `expected`. Its higher bits, up to `n`, are random."""
    dimension, searched = len(weights.known_gamma()), min(n, _power_of_2(2 * expected, _SEARCHED))
    rule = construct(
        n=searched, n_min=FEWEST_POINTS, dimension=dimension, weights=weights, device="cpu", progress=progress
    )
    assert isinstance(rule, Lattice)
    z = rule.z + searched * np.random.default_rng(0).integers(n // searched, size=dimension)
    return Lattice(n=n, n_min=FEWEST_POINTS, dimension=dimension, z=tuple(z.tolist()))


def _sorted_sobol(weights: Learned, n: int) -> DigitalNet:
    """Sobol' points whose first coordinates, which are the best, go to the inputs that matter most."""
    sobol = builtin("sobol")
    places = np.argsort(np.argsort(np.negative(weights.known_gamma()), kind="stable"))
    assert isinstance(sobol, DigitalNet)
    matrices = tuple(sobol.matrices[place][: n.bit_length() - 1] for place in places)
    return DigitalNet(n=n, n_min=1, dimension=len(places), bits=sobol.bits, matrices=matrices)


def _periodizations(options: Tolerance, generator: AnyGenerator) -> Iterator[Periodization]:
    if options.periodization != "auto":
        yield options.periodization
        return
    yield "none"
    if generator.prefers_periodic:
        yield "tent"
        if (options.dimension or 0) <= SMOOTH_DIMENSION:
            yield "c1sin"


def best_points(
    like: Stage,
    options: Tolerance,
    surrogate: Function,
    weights: Learned,
    expected: float,
    progress: Progress,
) -> Stage:
    """An empty stage with the generator and the periodisation that integrate the surrogate best.

    Args:
        like: It gives the rest of the design, and any generator that the user has named.
        options: What they leave open is chosen.
        surrogate: Its mean.
        weights: Learned from it.
        expected: About the n that the tolerance would need without it.
        progress: Called only so that it can cancel.
    """
    names, n = [like.design.generator], min(MAX_POINTS, max(options.max_n or 0, 1 << 20))
    if options.generator is None:
        names = [name_of(learned_lattice(weights, expected, n, progress))]
        if options.periodization in ("auto", "none"):
            names.append(name_of(_sorted_sobol(weights, n)))
    stages = [replace(like, design=like.design.model_copy(update={"generator": name}), n=0) for name in names]
    stages = [
        replace(stage, estimator=Estimator(Accuracy(), periodization))
        for stage in stages
        for periodization in _periodizations(options, stage.generator)
    ]

    def log_error(stage: Stage) -> float:
        """One size's error can be small by luck, so the last three count."""
        size = max(min(_power_of_2(expected, _TRIED), stage.generator.n), stage.generator.doubles_from or 1)
        summary = stage.grown(surrogate, stage.points(size), progress).estimator.summary
        return float(np.log(errors_by_size(summary)[-3:] + np.finfo(float).tiny).mean())

    return stages[0] if len(stages) == 1 else min(stages, key=log_error)
