"""`lattice2` beside tailored and published lattices: `python -m benchmarks.builtin_lattice LATTICE_FILE …`

The first table has the largest error at α = 2 over a tailored rule's, for n = 2^5, …, 2^20 and three decays.
In the second, a cell is the geometric mean of our worst-case error over theirs, and how many of its cases
we win. The cases are n = 2^10, 2^12, …, 2^20, in 10, 100 and 1000 dimensions, as far as the file goes.
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np

from lowdisc.common.arrays import Floats
from lowdisc.construction.build import construct, evaluate
from lowdisc.formats.generator_files import read_generator
from lowdisc.generators import builtin
from lowdisc.spaces.requests import EvaluateRequest

LEVELS, DIMENSIONS = range(10, 21, 2), np.array([10, 100, 1000])


def product(scale: float, decay: float) -> dict[str, Any]:
    return {"type": "product", "gamma": {"scale": scale, "decay": decay}}


FAMILIES: dict[str, dict[str, Any]] = {
    "Sobolev, γ_j = j^-2": {"space": "sobolev", "weights": product(1, 2)},
    "Sobolev, γ_j = j^-1/2": {"space": "sobolev", "weights": product(1, 0.5)},
    "Sobolev, γ_j = 0.9^j": {
        "space": "sobolev",
        "weights": {"type": "product", "gamma": (0.9 ** np.arange(1, 1001)).tolist()},
    },
    "Sobolev, γ_j = 0.05": {"space": "sobolev", "weights": product(0.05, 0)},
    "Sobolev, order 2": {"space": "sobolev", "weights": {"type": "order_dependent", "order": [1, 1]}},
    "Sobolev, order 3": {"space": "sobolev", "weights": {"type": "order_dependent", "order": [1, 1, 1]}},
    "affine model, b_j = j^-2 / 2": {
        "weights": {"type": "regularity", "model": "affine", "b": {"scale": 0.5, "decay": 2}}
    },
    "Korobov, γ_j = j^-2": {"weights": product(1, 2)},
    "Korobov, α = 2, γ_j = j^-4": {"alpha": 2, "weights": product(1, 4)},
}


def errors(generator: Any, family: dict[str, Any]) -> Floats:
    """Of shape (levels, dimensions)."""
    dimensions = DIMENSIONS[generator.dimension >= DIMENSIONS]
    requests = (EvaluateRequest(n=1 << m, dimension=int(dimensions[-1]), **family) for m in LEVELS)
    return np.sqrt([np.take(evaluate(generator, r).criterion_by_dimension, dimensions - 1) for r in requests])


def losses(names: list[str], levels: range = range(5, 21)) -> Floats:
    """At α = 2, each one's error over a tailored rule's. Of shape (names, decays, levels, dimensions)."""
    found = np.empty((len(names), 3, len(levels), 10))
    for i, k in np.ndindex(3, len(levels)):
        fields: dict[str, Any] = {"n": 1 << levels[k], "dimension": 10, "alpha": 2}
        fields["weights"] = product(1, 3 + i)
        tailored = np.array(construct(**fields).criterion_by_dimension)
        found[:, i, k] = [
            np.array(evaluate(name, **fields).criterion_by_dimension) / tailored for name in names
        ]
    return np.sqrt(found)


def main(files: list[str]) -> None:
    print(f"| dimension | {' | '.join(map(str, range(2, 11)))} |\n|---|{'--:|' * 9}")
    for name, found in zip(names := ["lattice2", "lattice"], losses(names), strict=True):
        print(f"| `{name}` | {' | '.join(f'{loss:.1f}' for loss in found.max(axis=(0, 1))[1:])} |")
    print()
    others = {Path(file).stem: read_generator(Path(file).read_bytes()) for file in files}
    print(f"| weights | {' | '.join(others)} |\n|---|{'---|' * len(others)}")
    for name, family in FAMILIES.items():
        ours, cells = errors(builtin("lattice2"), family), []
        for generator in others.values():
            theirs = errors(generator, family)
            ratios = ours[:, : theirs.shape[1]] / theirs
            cells.append(f"{np.exp(np.log(ratios).mean()):.2f} ({(ratios < 1).sum()} of {ratios.size})")
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
