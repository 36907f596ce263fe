"""What the examples share: their options, and the comparison with Monte Carlo."""

import argparse
from collections.abc import Callable
from typing import Any

import numpy as np

from lowdisc import Client


def start(description: str | None) -> tuple[Client, bool]:
    """The client, and whether to run the small version."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--url", help="the service; by default LOWDISC_URL, or http://127.0.0.1:8000")
    parser.add_argument("--small", action="store_true", help="a coarse mesh and few points")
    options = parser.parse_args()
    return Client(options.url), options.small


def row_by_row(solve: Callable[[np.ndarray], Any]) -> Callable[[np.ndarray], np.ndarray]:
    """The client passes many points at a time, and a solver takes one."""
    return lambda points: np.array([solve(y) for y in points])


def at_random(design: dict[str, Any]) -> dict[str, Any]:
    """As many independent points, with the same distribution."""
    return design | {"generator": "iid"}


def report_gain(error: float, random_error: float) -> None:
    print(f"Gain over Monte Carlo: {random_error / error:.0f} times less error, for the same work")


def compare(client: Client, what: str, function: Callable[[np.ndarray], Any], design: dict[str, Any]) -> None:
    """Print the function's mean on the design, and on as many random points."""
    ours = client.integrate(function, design=design)
    random = client.integrate(function, design=at_random(design))
    print(f"{what}, from {ours.evaluations:,} evaluations each:")
    for label, found in (("quasi-Monte Carlo", ours), ("Monte Carlo", random)):
        print(f"  {label:18} {found.estimate:.9g} ± {found.standard_error:.2g}")
    report_gain(ours.standard_error, random.standard_error)
