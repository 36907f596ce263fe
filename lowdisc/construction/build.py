"""Construct a generator, or evaluate one."""

from math import inf
from typing import Any

from lowdisc.backend import Backend
from lowdisc.construction import gf2
from lowdisc.construction.bounds import theoretical_bound
from lowdisc.construction.demand import kept_components
from lowdisc.construction.embedded import embed
from lowdisc.construction.groups import Group, IntegerGroup, PolynomialGroup
from lowdisc.construction.integers import totient
from lowdisc.construction.requests import EvaluateRequest, Evaluation, GeneratorRequest
from lowdisc.construction.setting import Setting
from lowdisc.construction.weights import PowerLaw, Product
from lowdisc.construction.work import Run, Work
from lowdisc.errors import InvalidRequest
from lowdisc.generators import Generator, Lattice, PolynomialLattice
from lowdisc.model import NO_CHECKPOINTS, Checkpoints, Device, Progress, no_progress

ALGORITHM_VERSION = 1
"""Raised when a fix changes results, so that stored ones are not reused."""

_SMALLEST = 1e-290


def _group(backend: Backend, n: int, modulus: int | None) -> Group:
    return PolynomialGroup(backend, modulus) if modulus else IntegerGroup(backend, n)


def _criterion_fields(setting: Setting, run: Run) -> dict[str, Any]:
    totals = [
        float(record.totals[-1]) for record in run.records[setting.interlacing - 1 :: setting.interlacing]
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


def _guarantee(request: GeneratorRequest, work: Work) -> float:
    """The bound for plain CBC, on the candidates that `distinct` leaves."""
    taken = request.avoids_repeats * (request.dimension * work.setting.interlacing - 1)
    candidates = totient(request.n) - 2 * taken if request.kind == "lattice" else (request.n - 1 - taken) / 2
    if work.setting.criterion != "integration" or candidates <= 0:
        return inf
    return theoretical_bound(work.setting, work.recurrence.omega, candidates)


def construct(
    request: GeneratorRequest,
    base: Generator | None = None,
    progress: Progress = no_progress,
    checkpoints: Checkpoints = NO_CHECKPOINTS,
) -> Lattice | PolynomialLattice:
    """The generator whose every component minimises the criterion, given the ones before it.

    With `base`, the generator that `request.extend` names, its components come first. Of candidates
    that tie to a relative 1e-9 the smallest is taken, so every device gives the same generator. The
    criterion is right to 6 digits, however small it is.
    """
    setting, kept, n = request.setting(), kept_components(request, base), request.n
    work = Work(setting, n, request.device, True, progress, checkpoints)
    fields: dict[str, Any] = {"n": n, "dimension": request.dimension, "request": request}
    if request.kind == "polynomial_lattice":
        modulus = getattr(base, "modulus", request.modulus) or gf2.smallest_irreducible(n.bit_length() - 1)
        fields |= {"modulus": modulus, "interlacing": setting.interlacing}
    bound = _guarantee(request, work)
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


def evaluate(generator: Generator, request: EvaluateRequest, progress: Progress = no_progress) -> Evaluation:
    """The criterion of a lattice or a polynomial lattice, right to 6 digits."""
    setting, n = request.setting(generator), request.n or generator.n
    work = Work(setting, n, request.device, False, progress, NO_CHECKPOINTS)
    components = [z % n for z in getattr(generator, "z", ())]
    run = work.complete(Run(components), _group(work.backend, n, getattr(generator, "modulus", None)))
    return Evaluation(n=n, dimension=setting.dimension, request=request, **_criterion_fields(setting, run))


def warm(device: Device) -> None:
    """Load every kernel, compiling it if the cache lacks it."""
    weights = Product(gamma=PowerLaw(decay=2))
    construct(
        GeneratorRequest(n=1 << 15, n_min=1 << 14, dimension=2, alpha=2, weights=weights, device=device)
    )
