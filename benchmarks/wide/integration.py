"""Integrals beside QMCPy's matching rule, distributions beside SciPy's root finder, and studies.

Each run takes the next seed. To a tolerance, both sides get the same one and 95% confidence, and the
note shows the median error that each reached. The floor is a user's function on points that exist.
"""

import statistics
from collections.abc import Callable
from functools import cache, partial
from itertools import count
from typing import Any

import numpy as np
import skfem
from scipy import sparse, stats
from scipy.linalg import solveh_banded
from scipy.optimize.elementwise import find_root
from scipy.special import ndtr, ndtri
from skfem.models.poisson import laplace, unit_load

import lowdisc
from benchmarks.inputs import BOREHOLE, borehole
from benchmarks.smooth_and_rough import HELD_OUT
from benchmarks.wide.bench import Bench
from benchmarks.wide.case import Case, Seconds, Work
from benchmarks.wide.measure import median_seconds
from benchmarks.wide.twins import on_service
from lowdisc.integration.integrate import integrate
from lowdisc.integration.preintegration import distribution
from lowdisc.points.generate import points
from lowdisc.problems.models import Algebraic, AnyProblem, Asian, Elliptic, Keister
from lowdisc.studies.requests import StudyRequest
from lowdisc.studies.study import run

Function = Callable[[Any], Any]
AFFINE = Algebraic(model="affine")


def _keister(y: Any) -> Any:
    return np.pi ** (y.shape[-1] / 2) * np.cos(np.sqrt((y**2).sum(axis=-1) / 2))


@cache
def _elliptic(problem: Elliptic, s: int) -> Function:
    """Assembled once by scikit-fem. A call solves all its systems as one banded matrix."""
    ticks = np.linspace(0, 1, problem.cells + 1)
    mesh = skfem.MeshLine(ticks) if problem.space_dimension == 1 else skfem.MeshTri.init_tensor(ticks, ticks)
    basis = skfem.Basis(mesh, mesh.elem())
    inner = basis.complement_dofs(basis.get_dofs())
    number, load = np.full(basis.N, -1), unit_load.assemble(basis)[inner]
    number[inner] = np.arange(len(inner))
    local, corners = laplace.elemental(basis).tolocal(), number[basis.element_dofs.T]
    i, j, e = np.broadcast_arrays(corners[..., None], corners[:, None], np.arange(len(local))[:, None, None])
    kept = (i >= j) & (j >= 0) & (abs(local) > 1e-9)
    bands = (i - j)[kept].max() + 1
    entries = (local[kept], (e[kept], (j * bands + i - j)[kept]))
    assembly = sparse.csr_array(entries, (len(local), len(inner) * bands))
    centroids = mesh.p[:, mesh.t].mean(axis=1)[:, None]
    modes = problem.terms(s)[:, None] * np.sin(np.pi * np.arange(1, s + 1)[:, None] * centroids).prod(axis=0)

    def solve(u: Any) -> Any:
        y = u.reshape(-1, s)
        a = np.exp(ndtri(y) @ modes) if problem.model == "lognormal" else 1 + (y - 0.5) @ modes
        matrix = (a @ assembly).reshape(-1, bands).T
        found = solveh_banded(matrix, np.tile(load, len(y)), True, True, True, False).reshape(
            *u.shape[:-1], -1
        )
        return found if problem.outputs else found @ load

    return solve


def _in_numpy(problem: AnyProblem, s: int) -> Function:
    """The problem on the unit cube, as a user would write it."""
    if isinstance(problem, Elliptic):
        return _elliptic(problem, s)
    if not isinstance(problem, Algebraic):
        return lambda u: _keister(ndtri(u))
    terms = problem.terms(s)
    return lambda u: 1 / (1 + (np.sin(2 * np.pi * u) if problem.model == "periodic" else u - 0.5) @ terms)


def _qmcpy_integrand(problem: AnyProblem, sampler: Any) -> Any:
    import qmcpy

    if isinstance(problem, Keister):
        return qmcpy.Keister(sampler)
    if isinstance(problem, Asian):
        terms = (problem.volatility, problem.spot, problem.strike, problem.rate, problem.maturity)
        return qmcpy.FinancialOption(sampler, "ASIAN", "CALL", *terms, asian_mean_quadrature_rule="RIGHT")
    return qmcpy.CustomFun(qmcpy.Uniform(sampler), _in_numpy(problem, sampler.d))


def _sampler(generator: str, s: int, replications: int | None, seed: int) -> Any:
    import qmcpy

    kind = {"sobol": qmcpy.DigitalNetB2, "lattice": qmcpy.Lattice, "iid": qmcpy.IIDStdUniform}[generator]
    return kind(s, replications, seed)


def _qmcpy_rule(problem: AnyProblem, fields: dict[str, Any], generator: str, seed: int) -> float:
    import qmcpy

    bayesian, s = "method" in fields, fields["dimension"]
    integrand = _qmcpy_integrand(problem, _sampler(generator, s, None if bayesian else 16, seed))
    rule = qmcpy.CubQMCBayesNetG if bayesian else qmcpy.CubQMCRepStudentT
    if bayesian and generator == "lattice":
        rule = partial(qmcpy.CubQMCBayesLatticeG, ptransform="none" if problem.law == "periodic" else "C1sin")
    return float(np.squeeze(rule(integrand, abs_tol=fields["abs_tol"], alpha=0.05).integrate()[0]))


def _to_tolerance(
    problem: AnyProblem, fields: dict[str, Any], theirs: str, function: Function | None, bench: Bench, s: int
) -> Work:
    fields = fields | {"dimension": s}
    body = fields | {"values": {"problem": problem.model_dump()}, "device": bench.device}
    results: list[Any] = []
    estimates: list[float] = []

    def floor() -> Seconds:
        x = points("sobol", n=1 << 15, dimension=s, seed=0, measure=fields.get("measure", "uniform"))
        needed = statistics.median(result.evaluations for result in results)
        return Seconds(median_seconds(partial(function, x)) * needed / len(x))

    def note(_: object) -> str:
        found = {"error": [result.estimate for result in results], "QMCPy's": estimates}
        errors = {name: np.abs(np.subtract(values, problem.exact(s))) for name, values in found.items()}
        values = (
            f"{statistics.median_low(result.evaluations for result in results):,} values; " if results else ""
        )
        return values + "; ".join(
            f"{name} {np.median(error):.0e}" for name, error in errors.items() if len(error)
        )

    seeds = count()
    return Work(
        lambda: results.append(
            integrate(function or problem, seed=len(results), device=bench.device, **fields)
        ),
        None if function else lambda: bench.job("integrals", body | {"seed": next(seeds)}),
        None if function else lambda: bench.client.integrate(problem, recompute=True, **fields),
        peers={"QMCPy": lambda: estimates.append(_qmcpy_rule(problem, fields, theirs, len(estimates)))},
        floor=floor if function else None,
        note=note,
    )


def rule(
    name: str, problem: AnyProblem, s: int, tolerance: float, theirs: str = "sobol", **fields: Any
) -> Case:
    work = partial(_to_tolerance, problem, fields, theirs, fields.pop("function", None))
    fields["abs_tol"] = tolerance
    return Case(f"{name}, s = {s}, to {tolerance:.0e}".replace("e-0", "e-"), work, s)


def _student(values: Any) -> Any:
    means = values.mean(axis=1)
    return stats.t.interval(0.95, len(means) - 1, means.mean(axis=0), stats.sem(means))


def _on_design(integrand: Any, fields: dict[str, Any], bench: Bench, n: int) -> Work:
    design = {"generator": "sobol", "n": n, "seed": 1, "replications": 16} | fields
    s, library = design["dimension"], partial(integrate, integrand, design=design, device=bench.device)

    def peer() -> Any:
        sampler = _sampler(design["generator"], s, design["replications"], 1)
        if isinstance(integrand, Keister | Asian):
            return _student(_qmcpy_integrand(integrand, sampler).f(sampler(n)))
        return _student((integrand if callable(integrand) else _in_numpy(integrand, s))(sampler(n)))

    if callable(integrand):
        x = points(**design | {"replications": None})
        floor = lambda: Seconds(design["replications"] * median_seconds(partial(integrand, x)))  # noqa: E731
        return Work(library, peers={"QMCPy": peer}, floor=floor)
    body = {"design": design, "values": {"problem": integrand.model_dump()}, "device": bench.device}
    name = "QMCPy and SciPy" if isinstance(integrand, Elliptic) else "QMCPy"
    return Work(library, partial(bench.job, "integrals", body), peers={name: peer})


def fixed(name: str, integrand: Any, n: int, s: int, other: int | None = None, **design: Any) -> Case:
    shape = f"{design.get('replications', 16)} × {n} points"
    return Case(
        f"{name}, s = {s}, {shape}", partial(_on_design, integrand, design | {"dimension": s}), n, other
    )


def _values(outputs: int, bench: Bench, n: int) -> Work:
    values = np.random.default_rng(1).random((16, n, outputs))
    design = {"generator": "sobol", "n": n, "dimension": 100, "seed": 1, "replications": 16}
    return Work(
        partial(integrate, values, design=design, device=bench.device),
        client=lambda: bench.client.integrate(values, design=design, recompute=True),
        floor=partial(_student, values),
    )


def _scipy_distribution(function: Function, t: Any, n: int, s: int) -> Any:
    """Preintegration over the first of s normal variables, with the slopes from central differences."""
    y = ndtri(_sampler("sobol", s, 16, 1)(n)).reshape(-1, s)

    def g(v: Any, rows: Any, level: Any) -> Any:
        at = y[rows.astype(int)]
        at[:, 0] = v
        return function(at) - level

    pairs = [array.ravel() for array in np.broadcast_arrays(np.arange(len(y))[:, None], t)]
    roots = find_root(g, (-8.5, 8.5), args=pairs, tolerances={"xatol": 1e-13}).x
    slopes = (g(roots + 1e-5, *pairs) - g(roots - 1e-5, *pairs)) / 2e-5
    return [terms.reshape(16, n, -1).mean(axis=1) for terms in (ndtr(roots), stats.norm.pdf(roots) / slopes)]


def _distribution(built_in: bool, bench: Bench, n: int) -> Work:
    s, t, problem = 12, np.linspace(80, 130, 21), Asian(output="average", construction="steps")
    drifts = (problem.rate - problem.volatility**2 / 2) * np.arange(1, s + 1) / s
    path = np.triu(np.ones((s, s))) * problem.volatility / s**0.5

    def average(y: Any) -> Any:
        return np.exp(y @ path) @ (problem.spot * np.exp(drifts) / s)

    design = {
        "generator": "sobol",
        "n": n,
        "dimension": s,
        "seed": 1,
        "replications": 16,
        "measure": "normal",
    }
    body = {"problem": problem.model_dump(), "design": design, "t": t.tolist(), "device": bench.device}
    return Work(
        partial(distribution, problem if built_in else average, t, device=bench.device, **design),
        partial(bench.job, "distributions", body) if built_in else None,
        peers={"SciPy": partial(_scipy_distribution, average, t, n, s)},
    )


def _study(problem: AnyProblem, methods: list[str], bench: Bench, n: int) -> Work:
    """Each run has a new seed, since the service keeps the cells."""
    body = {"problem": problem.model_dump(), "dimension": 23, "n": {"from": 64, "to": n}, "methods": methods}
    body["device"], seeds = bench.device, count()
    return Work(lambda: run(StudyRequest(**body)), lambda: bench.job("studies", body | {"seed": next(seeds)}))


def _expensive(name: str, _bench: Bench, inverse_tolerance: int) -> Work:
    """Its point is the count of evaluations, which `benchmarks.evaluations` compares. This is their price."""
    case, found = HELD_OUT[name], []
    options = {"dimension": case.dimension, "measure": case.measure, "rel_tol": 1 / inverse_tolerance}
    return Work(
        lambda: found.append(integrate(case.function, expensive=True, **options)),
        note=lambda _: f"{found[0].evaluations:,} values",
    )


def _expensive_problem(bench: Bench, inverse_tolerance: int) -> Work:
    fields = {"dimension": 11, "rel_tol": 1 / inverse_tolerance, "expensive": True}
    body = fields | {"values": {"problem": {"name": "elliptic"}}}
    client = partial(lowdisc.Client.integrate, values=Elliptic(), **fields)
    return Work(
        partial(integrate, Elliptic(), **fields),
        *on_service(bench, "integrals", "integrate", body.copy, client),
    )


def _combined(_bench: Bench, inverse_tolerance: int) -> Work:
    def outputs(x: Any) -> Any:
        return np.column_stack([flow := borehole(x), flow * x[:, 0], x[:, 0]])

    options = {"inputs": BOREHOLE, "ratios": [[1, 0]], "control_means": [BOREHOLE["well_radius"]["mean"]]}
    return Work(partial(integrate, outputs, rel_tol=1 / inverse_tolerance, **options))


def _moments(x: Any) -> Any:
    return np.exp(x[..., :1] * np.linspace(-1, 1, 301))


BAYESIAN = {"method": "bayesian"}
ON_SOBOL = {"generator": "sobol"}
IN_NUMPY = {"function": _in_numpy(Keister(), 3)}
CASES = [
    rule("Tiny: Keister", Keister(), 3, 1e-2),
    rule("Keister", Keister(), 3, 1e-5),
    rule("Keister on Sobol' points", Keister(), 3, 1e-5, **ON_SOBOL),
    rule("Keister", Keister(), 7, 1e-2),
    rule("A NumPy function of the cube", Keister(), 3, 1e-5, **IN_NUMPY),
    rule("A NumPy function of the cube, on Sobol' points", Keister(), 3, 1e-5, **ON_SOBOL, **IN_NUMPY),
    rule(
        "A NumPy function of normal variables, on Sobol' points",
        *(Keister(), 3, 1e-5),
        **ON_SOBOL | {"function": _keister, "measure": "normal"},
    ),
    rule("Periodic model", Algebraic(), 50, 1e-6, "lattice"),
    rule("Affine model", AFFINE, 50, 1e-8),
    rule("Affine model", AFFINE, 2003, 1e-6),
    rule("Bayesian lattice, Keister", Keister(), 3, 1e-3, "lattice", **BAYESIAN),
    rule("Bayesian lattice, Keister", Keister(), 3, 1e-5, "lattice", **BAYESIAN),
    rule("Bayesian lattice, periodic model", Algebraic(), 20, 1e-5, "lattice", **BAYESIAN),
    rule("Bayesian net, Keister", Keister(), 6, 1e-2, **BAYESIAN),
    Case("Named inputs, a ratio and a control variate, s = 8, to 1e-5", _combined, 10**5, 10**4),
    Case("`expensive`: oscillator, s = 5, to 3e-5", partial(_expensive, "oscillator"), 33_333, quick=100),
    Case("`expensive`: cusp, s = 6, to 1e-4", partial(_expensive, "cusp"), 10**4, quick=0),
    Case("`expensive`: elliptic, s = 11, to 1e-7", _expensive_problem, 10**7, quick=100),
    fixed("Keister", Keister(), 32, 7, replications=2000),
    fixed("Keister, `iid`", Keister(), 30011, 1, 300007, generator="iid"),
    fixed("Asian call", Asian(), 2048, 52, 256),
    fixed("Asian call", Asian(), 256, 365),
    fixed("Elliptic, 100 cells", Elliptic(cells=100), 2048, 37, 256),
    fixed("Elliptic, 23 × 23 cells", Elliptic(space_dimension=2, cells=23), 64, 37, 8),
    fixed(
        "Lognormal solution at 501 nodes", Elliptic(model="lognormal", cells=500, output="solution"), 256, 37
    ),
    fixed("A NumPy function that costs little", lambda x: x[..., 0] * x[..., -1], 2**16, 7, 2**13),
    fixed("A NumPy function with 301 outputs", _moments, 1024, 3),
    Case("Given values, 16 × 2^16", partial(_values, 1), 2**16, 2**13),
    Case("Given values, 16 × 2^8 × 1001 outputs", partial(_values, 1001), 2**8),
    Case("Distribution of an Asian average, 21 thresholds", partial(_distribution, True), 256, 32),
    Case("Distribution of the same as a NumPy function", partial(_distribution, False), 256),
    Case(
        "Study of 3 rules on the periodic model",
        partial(_study, Algebraic(), ["monte_carlo", "lattice", "sobol"]),
        2**14,
        2**11,
    ),
    Case(
        "Study of 2 rules on the elliptic problem",
        partial(_study, Elliptic(), ["polynomial_lattice", "bayesian"]),
        2**10,
    ),
]
