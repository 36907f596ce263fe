"""What cheaper models' runs and gradients save: python -m benchmarks.fidelities [--seeds N]

For the default fit: how many runs of the dear model alone give the same error, and how often intervals hold.
"""

import argparse
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import lowdisc
from benchmarks.accuracy.further import currin, hartmann
from benchmarks.accuracy.standard import borehole, ishigami, piston
from lowdisc.common.arrays import Floats

Function = Callable[[Floats], Floats]

LADDER = (16, 32, 64, 128, 256, 512)
CHEAP_RUNS = 256


def row(*cells: Any) -> str:
    return f"| {' | '.join(map(str, cells))} |"


def rms(errors: Floats) -> float:
    return float(np.sqrt(np.mean(errors**2)))


def gradient(function: Function, x: Floats) -> Floats:
    """By complex steps, which are exact."""
    return np.column_stack([function(x + 1e-30j * e).imag * 1e30 for e in np.eye(x.shape[1])])


def cheap_borehole(unit: Floats) -> Floats:
    """With other constants: 5 for 2π, and 1.5 for 1."""
    lower, upper = np.array(borehole.ranges).T
    well, reach, t_up, h_up, t_low, h_low, length, conductivity = (lower + (upper - lower) * unit).T
    logs = np.log(reach / well)
    resistance = 1.5 + 2 * length * t_up / (logs * well**2 * conductivity) + t_up / t_low
    return np.asarray(5 * t_up * (h_up - h_low) / (logs * resistance))


def blurred(function: Function, unit: Floats) -> Floats:
    """The mean over the ends of a short diagonal, as a coarse mesh might give it."""
    return (function(0.96 * unit + 0.04) + function(0.96 * unit + 1e-3)) / 2


CHEAPER: dict[str, tuple[Any, Function, int]] = {
    "other constants": (borehole, cheap_borehole, 16),
    "blurred": (currin, partial(blurred, currin), 16),
    "a smooth bias": (ishigami, lambda x: 0.7 * ishigami(x) + 3 * x[:, 0] * x[:, 1] - np.exp(x[:, 2]), 16),
    "blurred inputs": (piston, partial(blurred, piston), 32),
    "unrelated": (hartmann, lambda x: np.sin(7 * x[:, 0] + 3 * x[:, 2]), 32),
}
"""By what is wrong with it: a function, its cheap model, and the number of dear runs."""


def savings(seeds: int) -> None:
    covered = "covered: values", "integral", "indices"
    print(row("function", "runs", "with", "error", "alone", "runs for that alone", *covered))
    print("|---|--:|---|--:|--:|--:|--:|--:|--:|")
    for fault, (case, cheap, n) in CHEAPER.items():
        fit, new = (
            partial(lowdisc.fit, case, dimension=case.dimension),
            np.random.default_rng(0).random((2000, case.dimension)),
        )
        truth, exact = case(new), fit(n=1 << 15, family="fast").result
        indices = np.append(exact.sensitivity.main, exact.sensitivity.total)
        # The reference's own error, which decides for indices near 0 or 1.
        slack = np.ptp([*exact.sensitivity.main_interval, *exact.sensitivity.total_interval], axis=1)
        alone = {size: rms(fit(n=size).predict(new).mean - truth) for size in LADDER if size >= n}
        ladder = -np.log(np.minimum.accumulate(list(alone.values())))
        log_alone = np.mean(
            [np.log(rms(fit(n=n, seed=seed).predict(new).mean - truth)) for seed in range(seeds)]
        )
        for name, more in (
            (f"{CHEAP_RUNS} cheap runs: {fault}", {"fidelities": [{"values": cheap, "n": CHEAP_RUNS}]}),
            ("gradients", {"gradients": partial(gradient, case)}),
        ):
            rows = []
            for seed in range(seeds):
                model = fit(n=n, seed=seed, **more)
                found, result = model.predict(new, variance=True), model.result
                lower, upper = np.array(
                    [*result.sensitivity.main_interval, *result.sensitivity.total_interval]
                ).T
                rows.append(
                    [
                        np.log(rms(found.mean - truth)),
                        np.mean((found.lower <= truth) & (truth <= found.upper)),
                        result.integral.lower <= exact.integral.upper
                        and exact.integral.lower <= result.integral.upper,
                        np.mean((lower <= indices + slack) & (indices - slack <= upper)),
                    ]
                )
            log_error, values, integral, shares = np.mean(rows, axis=0)
            runs = f"{np.exp(np.interp(-log_error, ladder, np.log(list(alone)))):.0f}"
            errors = (f"{error / truth.std():.1e}" for error in np.exp([log_error, log_alone]))
            runs = "over " * bool(-log_error > ladder[-1]) + runs
            held = f"{values:.0%}", f"{integral * seeds:.0f} of {seeds}", f"{shares:.0%}"
            print(row(case.name, n, name, *errors, runs, *held), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=1)
    savings(parser.parse_args().seeds)
