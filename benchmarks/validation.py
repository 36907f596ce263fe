"""Whether `validate` tells the truth about fits from poor to good: `python -m benchmarks.validation`."""

import argparse
from collections import Counter
from collections.abc import Callable
from time import process_time
from typing import Any

import numpy as np

import lowdisc
from lowdisc.common.arrays import Floats

_A = np.array([0, 1, 4.5, 9, 99])
_PARTS = 1 / (3 * (1 + _A) ** 2)


def ishigami(unit: Floats) -> Floats:
    a, b, c = (np.pi * (2 * unit - 1)).T
    return np.sin(a) * (1 + 0.1 * c**4) + 7 * np.sin(b) ** 2


def sobol_g(unit: Floats) -> Floats:
    return ((abs(4 * unit - 2) + _A) / (1 + _A)).prod(axis=1)


TOTALS = {
    ishigami: np.array([0.5576, 0.4424, 0.2437]),
    sobol_g: _PARTS / (1 + _PARTS) * (1 + _PARTS).prod() / ((1 + _PARTS).prod() - 1),
}
"""The true total Sobol' indices."""


def trial(function: Callable[[Floats], Floats], n: int, seed: int) -> dict[str, Any]:
    truth = TOTALS[function]
    x, new = np.split(np.random.default_rng(seed).random((n + 4096, len(truth))), [n])
    began = process_time()
    model = lowdisc.fit(
        function(x), x=x, inputs={f"x{j}": {"lower": 0, "upper": 1} for j in range(len(truth))}
    )
    fitted = process_time()
    (found,) = lowdisc.validate(model).outputs
    cost = (process_time() - fitted) / (fitted - began)

    def covered(indices: Any) -> float:
        lower, upper = np.transpose(indices["total_interval"])
        return float(np.mean((lower <= truth + 1e-4) & (truth - 1e-4 <= upper)))

    true = max(0, 1 - np.mean((model.predict(new).mean - function(new)) ** 2) / function(new).var())
    shares = [true, found.explained, covered(model.result.sensitivity), covered(found.sensitivity)]
    return {
        "shares": shares,
        "grade": found.grade,
        "flattered": found.grade == "good" and true < 0.9,
        "cost": cost,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=4)
    seeds = range(parser.parse_args().seeds)
    print(
        "| function | runs | explained, truly | by `validate` | grades | `good` below 90% "
        "| the fit's intervals cover | those of `validate` | time over the fit's |"
    )
    print("|---|--:|--:|--:|---|--:|--:|--:|--:|")
    for function in TOTALS:
        for n in (16, 32, 96):
            trials = [trial(function, n, seed) for seed in seeds]
            true, explained, own, widened = (
                f"{one:.0%}" for one in np.mean([t["shares"] for t in trials], axis=0)
            )
            grades = ", ".join(
                f"{count} {grade}" for grade, count in Counter(t["grade"] for t in trials).items()
            )
            flattered, cost = sum(t["flattered"] for t in trials), np.median([t["cost"] for t in trials])
            cells = [function.__name__, n, true, explained, grades, flattered, own, widened, f"{cost:.1f}"]
            print("| " + " | ".join(map(str, cells)) + " |", flush=True)


if __name__ == "__main__":
    main()
