"""Construct a generator, or evaluate one."""

from collections.abc import Sequence
from math import inf
from typing import Any

import numpy as np

from lowdisc.backend import Backend, get_backend
from lowdisc.construction import embedded, gf2
from lowdisc.construction.bounds import theoretical_bound
from lowdisc.construction.demand import checked_criterion, kept_components, memory
from lowdisc.construction.groups import Group, IntegerGroup, PolynomialGroup
from lowdisc.construction.integers import totient
from lowdisc.construction.recurrence import Recurrence
from lowdisc.construction.requests import EvaluateRequest, Evaluation, GeneratorRequest
from lowdisc.construction.search import FINEST, SIX_DIGITS, CoarseObjective, Record, Search
from lowdisc.construction.setting import Setting
from lowdisc.construction.weights import PowerLaw, Product
from lowdisc.errors import InvalidRequest
from lowdisc.generators import Generator, Lattice, PolynomialLattice
from lowdisc.model import Device, Progress, no_progress

ALGORITHM_VERSION = 1
"""Raised when a fix changes results, so that stored ones are not reused."""

_SMALLEST = 1e-290
# An embedded search compares ratios of criteria, so it needs more digits of them than a report does.
_EMBEDDED_TOLERANCE = 1e-9
# A step of any size costs as much as this many points.
_STEP_COST = 1 << 16


class _Work:
    """The searches of one request, and their progress."""

    def __init__(self, setting: Setting, n: int, device: Device, searching: bool, progress: Progress) -> None:
        self.setting, self.recurrence = setting, checked_criterion(setting)
        self.backend: Backend = get_backend(device, n)
        needed, available = memory(setting, self.recurrence, n, searching), self.backend.total_memory()
        if needed > available:
            raise InvalidRequest(
                f"this needs about {needed / 2**30:.1f} GiB, and the {self.backend.name} has "
                f"{available / 2**30:.1f} GiB; take a smaller n"
            )
        self._progress = progress
        self._steps = setting.dimension * setting.interlacing
        self._done = 0.0

    def plan(self, sizes: Sequence[int]) -> None:
        """Share what is left of the progress among searches of these sizes."""
        self._rate = (1 - self._done) / (self._steps * sum(n + _STEP_COST for n in sizes))

    def run(
        self, group: Group, kept: Sequence[int], plain: Sequence[Record] = (), **options: Any
    ) -> tuple[list[int], list[Record]]:
        """CBC from the `kept` components; embedded if it has the records of `plain` searches to match."""
        search = Search(group, self.recurrence, lambda: self._progress(min(self._done, 1)), **options)
        records = []
        for index in range(self._steps):
            if index < len(kept):
                search.add(kept[index])
            elif plain:
                objective = embedded.objective(search, search.next_step(), plain[index])
                search.add(objective=objective.certain() if options["tolerance"] == FINEST else objective)
            else:
                search.add()
            records.append(search.record)
            self._done += self._rate * (group.n + _STEP_COST)
        return search.components, records

    def criterion_fields(self, records: Sequence[Record]) -> dict[str, Any]:
        step = self.setting.interlacing
        totals = [float(record.totals[-1]) for record in records[step - 1 :: step]]
        if totals[-1] < _SMALLEST and not self.setting.weights.vanish():
            raise InvalidRequest(f"weights: the criterion is below {_SMALLEST:g}; scale the weights up")
        self._progress(1)
        return {
            "criterion_value": totals[-1],
            "criterion_by_dimension": totals,
            "error_bound": self.setting.error_bound(totals[-1]),
        }


def _embedded(
    work: _Work, request: GeneratorRequest, n_min: int, kept: Sequence[int], tolerance: float
) -> tuple[list[int], list[Record], dict[int, float]]:
    levels = range(n_min.bit_length() - 1, request.n.bit_length())
    sizes = [1 << level for level in levels]
    work.plan([*sizes, request.n])
    runs = [work.run(IntegerGroup(work.backend, n), [1], tolerance=tolerance)[1] for n in sizes]
    plain = [Record(*map(np.concatenate, zip(*step, strict=True))) for step in zip(*runs, strict=True)]
    group = IntegerGroup(work.backend, request.n)
    z, records = work.run(group, kept, plain, levels=levels, tolerance=tolerance, distinct=request.distinct)
    ours, best = records[-1].totals, plain[-1].totals
    losses = np.sqrt(np.divide(ours, best, out=np.ones(len(sizes)), where=best > 0))
    return z, records, dict(zip(sizes, losses.tolist(), strict=True))


def _guarantee(request: GeneratorRequest, setting: Setting, recurrence: Recurrence, loss: float) -> float:
    """The bound for plain CBC, widened for what `distinct` and an embedding give up."""
    lattice = request.kind == "lattice"
    candidates = totient(request.n) if lattice else request.n - 1
    if request.distinct:
        candidates -= (1 + lattice) * (request.dimension * setting.interlacing - 1)
    if setting.criterion != "integration" or candidates < 1:
        return inf
    return (
        theoretical_bound(setting, recurrence.omega, candidates if lattice else candidates / 2)
        * max(loss, 1) ** 2
    )


def construct(
    request: GeneratorRequest, base: Generator | None = None, progress: Progress = no_progress
) -> Lattice | PolynomialLattice:
    """The generator whose every component minimises the criterion, given the ones before it.

    With `base`, the generator that `request.extend` names, its components come first. Of candidates
    that tie to a relative 1e-9 the smallest is taken, so every device gives the same generator. The
    criterion is right to 6 digits, however small it is.
    """
    setting, kept = request.setting(), kept_components(request, base)
    work = _Work(setting, request.n, request.device, True, progress)
    fields: dict[str, Any] = {"n": request.n, "dimension": request.dimension, "request": request}
    losses = None
    if request.n_min is not None:
        try:
            z, records, losses = _embedded(work, request, request.n_min, kept, _EMBEDDED_TOLERANCE)
        except CoarseObjective:
            z, records, losses = _embedded(work, request, request.n_min, kept, FINEST)
        fields |= {"n_min": request.n_min, "loss_by_level": losses}
    else:
        group: Group
        if request.kind == "lattice":
            group = IntegerGroup(work.backend, request.n)
        else:
            modulus = base.modulus if isinstance(base, PolynomialLattice) else request.modulus
            group = PolynomialGroup(
                work.backend, modulus or gf2.smallest_irreducible(request.n.bit_length() - 1)
            )
            fields |= {"modulus": group.modulus, "interlacing": setting.interlacing}
        work.plan([request.n])
        z, records = work.run(group, kept, tolerance=SIX_DIGITS, distinct=request.distinct)
    fields |= work.criterion_fields(records)
    bound = _guarantee(request, setting, work.recurrence, losses[request.n] if losses else 1)
    # Nothing is guaranteed for components that were chosen otherwise.
    if bound < inf and (base is None or fields["criterion_value"] <= bound):
        fields["theoretical_bound"] = bound
    return (Lattice if request.kind == "lattice" else PolynomialLattice)(z=tuple(z), **fields)


def evaluate(generator: Generator, request: EvaluateRequest, progress: Progress = no_progress) -> Evaluation:
    """The criterion of `generator`, right to 6 digits."""
    setting, n = request.setting(generator), request.n or generator.n
    work = _Work(setting, n, request.device, False, progress)
    work.plan([n])
    if isinstance(generator, PolynomialLattice):
        _, records = work.run(PolynomialGroup(work.backend, generator.modulus), generator.z)
    elif isinstance(generator, Lattice):
        _, records = work.run(IntegerGroup(work.backend, n), [z % n for z in generator.z])
    return Evaluation(n=n, dimension=setting.dimension, request=request, **work.criterion_fields(records))


def warm(device: Device) -> None:
    """Load every kernel, compiling it if the cache lacks it."""
    weights = Product(gamma=PowerLaw(decay=2))
    construct(GeneratorRequest(n=1 << 15, dimension=2, alpha=2, weights=weights, device=device))
