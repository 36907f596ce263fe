"""What the examples share: their options, and the comparison with Monte Carlo."""

import argparse
from collections.abc import Callable
from typing import Any

import numpy as np

import lowdisc


def start(description: str | None) -> tuple[Any, bool]:
    """`lowdisc` or a client, which take the same calls, and whether to run the small version."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--url", help="a service to compute on; by default none is used")
    parser.add_argument("--small", action="store_true", help="a coarse mesh and few points")
    options = parser.parse_args()
    return lowdisc.Client(options.url) if options.url else lowdisc, options.small


def row_by_row(solve: Callable[[np.ndarray], Any]) -> Callable[[np.ndarray], np.ndarray]:
    """Lowdisc passes many points at a time, and a solver takes one."""
    return lambda points: np.array([solve(y) for y in points])


def at_random(design: dict[str, Any]) -> dict[str, Any]:
    """As many independent points, with the same distribution."""
    return design | {"generator": "iid"}


def report_gain(error: float, random_error: float) -> None:
    print(f"Gain over Monte Carlo: {random_error / error:.0f} times less error, for the same work")


def compare(api: Any, what: str, function: Callable[[np.ndarray], Any], design: dict[str, Any]) -> None:
    """Print the function's mean on the design, and on as many random points."""
    ours = api.integrate(function, design=design)
    random = api.integrate(function, design=at_random(design))
    print(f"{what}, from {ours.evaluations:,} evaluations each:")
    for label, found in (("quasi-Monte Carlo", ours), ("Monte Carlo", random)):
        print(f"  {label:18} {found.estimate:.9g} ± {found.standard_error:.2g}")
    report_gain(ours.standard_error, random.standard_error)
