"""The default surrogate of the borehole, with named inputs: python -m benchmarks.inputs [--seeds 5]"""

import argparse
from typing import Any

import numpy as np

import lowdisc

BOREHOLE: dict[str, dict[str, Any]] = {
    "well_radius": {"distribution": "normal", "mean": 0.1, "sd": 0.0161812},
    "influence": {"distribution": "lognormal", "log_mean": 7.71, "log_sd": 1.0056},
    "upper_transmissivity": {"lower": 63070, "upper": 115600},
    "upper_head": {"lower": 990, "upper": 1110},
    "lower_transmissivity": {"lower": 63.1, "upper": 116},
    "lower_head": {"lower": 700, "upper": 820},
    "length": {"lower": 1120, "upper": 1680},
    "conductivity": {"lower": 9855, "upper": 12045},
}


def borehole(x: Any) -> Any:
    rw, r, tu, hu, tl, hl, length, kw = x.T
    log = np.log(r / rw)
    return 2 * np.pi * tu * (hu - hl) / (log * (1 + 2 * length * tu / (log * rw**2 * kw) + tu / tl))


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


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    surrogates(parser.parse_args().seeds)
