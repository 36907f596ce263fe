"""Randomised Sobol' points for named inputs, beside QMCPy and OpenTURNS.

Every call makes its own distributions and generator. A process keeps the tables of slow quantiles, but here
they are made anew each time.
"""

import json
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import stats

import lowdisc
from benchmarks.inputs import BOREHOLE
from benchmarks.wide.bench import Bench
from benchmarks.wide.case import Case, Work
from lowdisc.points.marginals import marginal_of

Fields = dict[str, Any]

CLOSED: list[Fields] = [
    {"distribution": "triangular", "lower": 0, "mode": 1, "upper": 4},
    {"distribution": "weibull", "shape": 1.7, "scale": 3},
    {"distribution": "gumbel", "location": 1013, "scale": 558},
    {"distribution": "exponential", "scale": 2},
    {"distribution": "loguniform", "lower": 0.01, "upper": 10},
]
SLOW: list[Fields] = [
    {"distribution": "beta", "alpha": 2, "beta": 5},
    {"distribution": "gamma", "shape": 3, "scale": 2},
    {"distribution": "student", "df": 4},
    {"distribution": "normal", "mean": 30, "sd": 8, "lower": 15},
]
INPUTS: dict[str, tuple[list[Fields], float]] = {
    "8 uniform": ([{"lower": j, "upper": 9} for j in range(8)], 0),
    "The borehole's 8": (list(BOREHOLE.values()), 0),
    "The same, all correlated": (list(BOREHOLE.values()), 0.3),
    "Triangular, Weibull, Gumbel, exponential, log-uniform": (CLOSED, 0),
    "Beta, gamma, Student, truncated normal": (SLOW, 0),
}


def _scipy(one: Fields) -> Any:
    p, lower, width = one.get, one.get("lower", 0), one.get("upper", 0) - one.get("lower", 0)
    makers: dict[str, Callable[[], Any]] = {
        "uniform": lambda: stats.uniform(lower, width),
        "loguniform": lambda: stats.loguniform(lower, p("upper")),
        "normal": lambda: (
            stats.truncnorm((lower - one["mean"]) / one["sd"], np.inf, p("mean"), p("sd"))
            if "lower" in one
            else stats.norm(p("mean"), p("sd"))
        ),
        "lognormal": lambda: stats.lognorm(p("log_sd"), scale=np.exp(one["log_mean"])),
        "triangular": lambda: stats.triang((one["mode"] - lower) / width, lower, width),
        "weibull": lambda: stats.weibull_min(p("shape"), scale=p("scale")),
        "gumbel": lambda: stats.gumbel_r(p("location"), p("scale")),
        "exponential": lambda: stats.expon(scale=p("scale")),
        "beta": lambda: stats.beta(p("alpha"), p("beta")),
        "gamma": lambda: stats.gamma(p("shape"), scale=p("scale")),
        "student": lambda: stats.t(p("df")),
    }
    return makers[p("distribution", "uniform")]()


def _qmcpy(inputs: list[Fields], spearman: Any, n: int) -> Any:
    import qmcpy

    net, marginals = qmcpy.DigitalNetB2(len(inputs), seed=1), [_scipy(one) for one in inputs]
    if spearman is None:
        return qmcpy.SciPyWrapper(net, marginals)(n)
    pearson = 2 * np.sin(np.pi / 6 * spearman)
    np.fill_diagonal(pearson, 1)
    return qmcpy.GaussianCopula(net, marginals, pearson)(n)


def _openturns(inputs: list[Fields], spearman: Any, n: int) -> Any:
    import openturns as ot

    def marginal(one: Fields) -> Any:
        p = one.get
        makers: dict[str, Callable[[], Any]] = {
            "uniform": lambda: ot.Uniform(p("lower"), p("upper")),
            "loguniform": lambda: ot.LogUniform(np.log(one["lower"]), np.log(one["upper"])),
            "normal": lambda: (
                ot.TruncatedNormal(p("mean"), p("sd"), p("lower"), one["mean"] + 9 * one["sd"])
                if "lower" in one
                else ot.Normal(p("mean"), p("sd"))
            ),
            "lognormal": lambda: ot.LogNormal(p("log_mean"), p("log_sd")),
            "triangular": lambda: ot.Triangular(p("lower"), p("mode"), p("upper")),
            "weibull": lambda: ot.WeibullMin(p("scale"), p("shape")),
            "gumbel": lambda: ot.Gumbel(p("scale"), p("location")),
            "exponential": lambda: ot.Exponential(1 / one["scale"]),
            "beta": lambda: ot.Beta(p("alpha"), p("beta"), 0, 1),
            "gamma": lambda: ot.Gamma(p("shape"), 1 / one["scale"]),
            "student": lambda: ot.Student(p("df")),
        }
        return makers[p("distribution", "uniform")]()

    copula = ot.IndependentCopula(len(inputs))
    if spearman is not None:
        matrix = ot.CorrelationMatrix(spearman.tolist())
        copula = ot.NormalCopula(ot.NormalCopula.GetCorrelationFromSpearmanCorrelation(matrix))
    joint = ot.JointDistribution([marginal(one) for one in inputs], copula)
    experiment = ot.LowDiscrepancyExperiment(ot.SobolSequence(), joint, n)
    experiment.setRandomize(True)
    return experiment.generate()


def _points(inputs: list[Fields], rho: float, bench: Bench, n: int) -> Work:
    spearman = rho + (1 - rho) * np.eye(len(inputs)) if rho else None
    design = {"n": n, "seed": 1, "inputs": {f"x{j}": one for j, one in enumerate(inputs)}}
    design |= {"correlation": spearman.tolist()} if rho else {}

    def library() -> Any:
        marginal_of.cache_clear()
        return lowdisc.Design(generator="sobol", **design).points(device=bench.device)

    def command() -> None:
        file = {name: design[name] for name in design.keys() & {"inputs", "correlation"}}
        (bench.folder / "inputs.json").write_text(json.dumps(file))
        bench.command("points", "sobol", "-n", n, "--seed", 1, "--inputs", "inputs.json", "-o", "x.npy")

    return Work(
        library,
        partial(bench.http, "points", design | {"generator": "sobol", "format": "npy"}),
        lambda: bench.client.points("sobol", **design),
        command if rho else None,
        {
            "QMCPy": partial(_qmcpy, inputs, spearman, n),
            "OpenTURNS": partial(_openturns, inputs, spearman, n),
        },
    )


CASES = [
    Case(f"{name}, n = 2^{power}", partial(_points, *setting), 2**power, other)
    for name, setting in INPUTS.items()
    for power, other in ((8, None), (16, 2**13))
]
