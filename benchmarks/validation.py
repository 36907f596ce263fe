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


CASES = [
    (ishigami, "iid", 16, "auto"),
    (ishigami, "iid", 48, "auto"),
    (ishigami, "lattice", 32, "fast"),
    (ishigami, "sobol", 128, "fast"),
    (sobol_g, "iid", 32, "auto"),
    (sobol_g, "sobol", 128, "auto"),
]
"""The function, the generator, the runs and the family."""


def trial(
    function: Callable[[Floats], Floats], generator: str, n: int, family: Any, seed: int
) -> dict[str, Any]:
    truth = TOTALS[function]
    design = lowdisc.Design(generator=generator, n=n, dimension=len(truth), seed=seed)
    new, began = np.random.default_rng(0).random((4096, len(truth))), process_time()
    model = lowdisc.fit(function, design=design, family=family)
    fitted = process_time()
    (found,) = lowdisc.validate(model).outputs
    cost = (process_time() - fitted) / (fitted - began)

    def covered(indices: Any) -> float:
        lower, upper = np.transpose(indices["total_interval"])
        return float(np.mean((lower <= truth + 1e-4) & (truth - 1e-4 <= upper)))

    true = max(0, 1 - np.mean((model.predict(new).mean - function(new)) ** 2) / function(new).var())
    shares = [true, found.explained, covered(model.result.sensitivity), covered(found.sensitivity)]
    return {"shares": shares, "grade": found.grade, "cost": cost}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    seeds = range(1, parser.parse_args().seeds + 1)
    print(
        "| function | points | runs | family | explained, truly | at held-out runs "
        "| the fit's intervals cover | those of `validate` | grades | time over the fit's |"
    )
    print("|---|---|--:|---|--:|--:|--:|--:|---|--:|")
    for function, *case in CASES:
        trials = [trial(function, *case, seed) for seed in seeds]
        shares = [f"{share:.0%}" for share in np.mean([one["shares"] for one in trials], axis=0)]
        grades = ", ".join(f"{n} {grade}" for grade, n in Counter(one["grade"] for one in trials).items())
        cost = f"{np.median([one['cost'] for one in trials]):.1f}"
        print(
            "| " + " | ".join(map(str, [function.__name__, *case, *shares, grades, cost])) + " |", flush=True
        )


if __name__ == "__main__":
    main()
