"""Construct a generator, or evaluate one."""

from math import inf
from typing import Any

import numpy as np

from lowdisc.backend import Backend
from lowdisc.common import gf2
from lowdisc.common.integers import totient
from lowdisc.common.validation import SomeModel, parse
from lowdisc.construction.bounds import theoretical_bound
from lowdisc.construction.demand import Demand, demand, evaluation_demand
from lowdisc.construction.embedded import embed
from lowdisc.construction.groups import Group, IntegerGroup, PolynomialGroup
from lowdisc.construction.work import Run, Work
from lowdisc.errors import InvalidRequest
from lowdisc.generators import Generator, Lattice, PolynomialLattice
from lowdisc.model import NO_CHECKPOINTS, Checkpoints, Device, Model, Progress, no_progress
from lowdisc.spaces.requests import EvaluateRequest, Evaluation, GeneratorRequest
from lowdisc.spaces.setting import Setting
from lowdisc.spaces.weights import PowerLaw, Product

ALGORITHM_VERSION = 1
"""Raised when a fix changes results, so that stored ones are not reused."""

_SMALLEST = 1e-290


def _stated(model: type[SomeModel], request: SomeModel | None, given: dict[str, Any]) -> SomeModel:
    return request if isinstance(request, model) and not given else parse(model, dict(request or ()) | given)


def _modulus(generator: Generator | None) -> int | None:
    return generator.modulus if isinstance(generator, PolynomialLattice) else None


def _group(backend: Backend, n: int, modulus: int | None) -> Group:
    return PolynomialGroup(backend, modulus) if modulus else IntegerGroup(backend, n)


def _criterion_fields(setting: Setting, run: Run) -> dict[str, Any]:
    totals = [
        float(np.ravel(tally.totals)[-1])
        for tally in run.tallies[setting.interlacing - 1 :: setting.interlacing]
    ]
    if totals[-1] < _SMALLEST and not setting.weights.vanish():
        raise InvalidRequest(
            f"weights: the criterion is below {_SMALLEST:g}, too small to report; scale them up"
        )
    return {
        "criterion_value": totals[-1],
        "criterion_by_dimension": totals,
        "error_bound": setting.error_bound(totals[-1]),
    }


def _guarantee(request: GeneratorRequest, needs: Demand) -> float:
    """The bound for plain CBC, on the candidates that `distinct` leaves."""
    taken = request.avoids_repeats * (needs.recurrence.length - 1)
    candidates = totient(request.n) - 2 * taken if request.kind == "lattice" else (request.n - 1 - taken) / 2
    if needs.setting.criterion != "integration" or candidates <= 0:
        return inf
    return theoretical_bound(needs.setting, needs.recurrence.omega, candidates)


def construct(
    request: GeneratorRequest | None = None,
    base: Generator | None = None,
    progress: Progress = no_progress,
    checkpoints: Checkpoints = NO_CHECKPOINTS,
    **given: Any,
) -> Lattice | PolynomialLattice:
    """The generator whose every component minimises the criterion, given the ones before it.

    It takes a request, or its fields. The components of `base`, or of a generator given as `extend`,
    come first. Of candidates that tie to a relative 1e-9 the smallest is taken, so every device gives the
    same generator. The criterion is right to 6 digits, however small it is.
    """
    if isinstance(given.get("extend"), Model):
        base = given.pop("extend")
    request = _stated(GeneratorRequest, request, given)
    needs = demand(request, base)
    setting, kept, n = needs.setting, needs.components, request.n
    work = Work(needs, request.device, progress, checkpoints)
    fields: dict[str, Any] = {"n": n, "dimension": request.dimension, "request": request}
    if request.kind == "polynomial_lattice":
        modulus = _modulus(base) or request.modulus or gf2.smallest_irreducible(n.bit_length() - 1)
        fields |= {"modulus": modulus, "interlacing": setting.interlacing}
    bound = _guarantee(request, needs)
    if request.n_min is None:
        group = _group(work.backend, n, fields.get("modulus"))
        run = work.complete(work.run("plain", kept), group, distinct=request.avoids_repeats)
    else:
        run, losses = embed(work, request.n_min, n, kept, request.avoids_repeats)
        fields |= {"n_min": request.n_min, "loss_by_level": losses}
        bound *= max(losses[n], 1) ** 2
    fields |= _criterion_fields(setting, run)
    # Nothing is guaranteed for components that were chosen otherwise.
    if bound < inf and (base is None or fields["criterion_value"] <= bound):
        fields["theoretical_bound"] = bound
    return (Lattice if request.kind == "lattice" else PolynomialLattice)(z=tuple(run.components), **fields)


def evaluate(
    generator: Generator,
    request: EvaluateRequest | None = None,
    progress: Progress = no_progress,
    **given: Any,
) -> Evaluation:
    """The criterion of a lattice or a polynomial lattice, to 6 digits, for a request or its fields."""
    request = _stated(EvaluateRequest, request, given)
    needs = evaluation_demand(request, generator)
    work, setting, n = Work(needs, request.device, progress, NO_CHECKPOINTS), needs.setting, needs.size
    run = work.complete(Run(needs.components), _group(work.backend, n, _modulus(generator)))
    return Evaluation(n=n, dimension=setting.dimension, request=request, **_criterion_fields(setting, run))


def warm(device: Device) -> None:
    """Load every kernel, compiling it if the cache lacks it."""
    fields: dict[str, Any] = {"dimension": 2, "weights": Product(gamma=PowerLaw(decay=2)), "device": device}
    construct(n=1 << 17, **fields)
    construct(n=4, n_min=2, alpha=4, **fields)
