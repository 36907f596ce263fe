"""Named inputs: the speed of their points beside QMCPy and OpenTURNS, and the borehole's surrogate.

    python -m benchmarks.inputs [points] [borehole] [--seeds 5]

Times are CPU time, the least of three calls after a first, and each call makes its own distributions and
generator. With LOWDISC_THREADS=1 and OPENTURNS_NUM_THREADS=1, every side has one thread.
"""

import argparse
import time
import warnings
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

import numpy as np
from scipy import stats

import lowdisc
from lowdisc.points.marginals import marginal_of

Fields = dict[str, Any]

BOREHOLE: dict[str, Fields] = {
    "well_radius": {"distribution": "normal", "mean": 0.1, "sd": 0.0161812},
    "influence": {"distribution": "lognormal", "log_mean": 7.71, "log_sd": 1.0056},
    "upper_transmissivity": {"lower": 63070, "upper": 115600},
    "upper_head": {"lower": 990, "upper": 1110},
    "lower_transmissivity": {"lower": 63.1, "upper": 116},
    "lower_head": {"lower": 700, "upper": 820},
    "length": {"lower": 1120, "upper": 1680},
    "conductivity": {"lower": 9855, "upper": 12045},
}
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
CASES: dict[str, tuple[list[Fields], float]] = {
    "8 uniform": ([{"lower": j, "upper": 9} for j in range(8)], 0),
    "the borehole's 8": (list(BOREHOLE.values()), 0),
    "the same, all correlated": (list(BOREHOLE.values()), 0.3),
    "triangular, Weibull, Gumbel, exponential, log-uniform": (CLOSED, 0),
    "beta, gamma, Student, truncated normal": (SLOW, 0),
}


def borehole(x: Any) -> Any:
    rw, r, tu, hu, tl, hl, length, kw = x.T
    log = np.log(r / rw)
    return 2 * np.pi * tu * (hu - hl) / (log * (1 + 2 * length * tu / (log * rw**2 * kw) + tu / tl))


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


def _ours(inputs: list[Fields], spearman: Any, n: int) -> Any:
    marginal_of.cache_clear()  # So that the quantiles' tables are timed too.
    named = {f"x{j}": one for j, one in enumerate(inputs)}
    return lowdisc.Design(generator="sobol", n=n, seed=1, inputs=named, correlation=spearman).points()


def _milliseconds(make: Callable[..., Any], *arguments: Any) -> float:
    times = []
    while len(times) < 4 and sum(times[1:]) < 1:
        begun = time.process_time()
        make(*arguments)
        times.append(time.process_time() - begun)
    return 1000 * min(times[1:])


def points() -> None:
    peers = {
        name: make for name, make in (("QMCPy", _qmcpy), ("OpenTURNS", _openturns)) if find_spec(name.lower())
    }
    print("| inputs | n | Lowdisc, ms |", *(f"{name}, ms |" for name in peers), "faster peer / Lowdisc |")
    print("|---" * (4 + len(peers)) + "|")
    for label, (inputs, rho) in CASES.items():
        spearman = rho + (1 - rho) * np.eye(len(inputs)) if rho else None
        for power in (8, 12, 16):
            ours, *theirs = (
                _milliseconds(make, inputs, spearman, 1 << power) for make in (_ours, *peers.values())
            )
            cells = (f"{one:.3g} |" for one in (ours, *theirs))
            print(f"| {label} | 2^{power} |", *cells, f"{min(theirs, default=np.nan) / ours:.1f} |")


def surrogates(seeds: int) -> None:
    """The tail is the 1% of new points with the largest flows."""
    x = lowdisc.Design(generator="sobol", n=1 << 13, seed=10**6, inputs=BOREHOLE).points()
    y = borehole(x)
    tail = y > np.quantile(y, 0.99)
    mean = lowdisc.integrate(borehole, inputs=BOREHOLE, abs_tol=1e-5, max_n=1 << 16).estimate
    print("| runs | error / sd | estimated / true error | coverage | in the tail | of the mean |")
    print("|---" * 6 + "|")
    for n in (32, 64, 128):
        rows = []
        for seed in range(seeds):
            model = lowdisc.fit(borehole, n=n, inputs=BOREHOLE, seed=seed)
            found, result = model.predict(x, variance=True), model.result
            error, inside = np.sqrt(np.mean((found.mean - y) ** 2)), (found.lower <= y) & (y <= found.upper)
            holds = result.integral.lower <= mean <= result.integral.upper
            rows.append(
                [error / y.std(), result.estimated_error / error, inside.mean(), inside[tail].mean(), holds]
            )
        (error, ratio), (whole, upper, holds) = np.median(rows, axis=0)[:2], np.mean(rows, axis=0)[2:]
        print(
            f"| {n} | {error:.1e} | {ratio:.2f} | {whole:.0%} | {upper:.0%} |",
            f"{holds * seeds:.0f} of {seeds} |",
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["points", "borehole"])
    parser.add_argument("--seeds", type=int, default=5)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    if "points" in arguments.parts:
        points()
    if "borehole" in arguments.parts:
        surrogates(arguments.seeds)


if __name__ == "__main__":
    main()
