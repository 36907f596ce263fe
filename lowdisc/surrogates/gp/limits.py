"""Limits that every family of Gaussian process shares."""

from lowdisc.errors import PastLimit

MAX_COVARIANCE_NUMBERS = 1 << 26
"""Of points × nodes, and of points² × outputs."""


def check_covariance(points: int, nodes: int, outputs: int) -> None:
    """Refuse the covariance of too many `points`, for a model whose kernel rows have `nodes` entries."""
    most = int(min(MAX_COVARIANCE_NUMBERS / nodes, (MAX_COVARIANCE_NUMBERS / outputs) ** 0.5))
    if points > most:
        raise PastLimit(f"x: this surrogate gives the covariance of up to {most} points, not {points}")
