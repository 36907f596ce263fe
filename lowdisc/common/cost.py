"""Estimates of time and memory, made before the work starts.

Their constants are fitted to what `benchmarks/proofs/estimates.py` measures.
"""

from dataclasses import dataclass, replace

NANOSECOND = 1e-9

_UNITS = (("years", 365.25 * 86400), ("days", 86400), ("hours", 3600), ("minutes", 60))


@dataclass(frozen=True)
class Cost:
    """An estimate of some work. The sum of two is that of doing both, with the memory of both held."""

    size: int = 0
    """The elements of its main arrays, which decide whether a GPU is faster."""
    seconds: float = 0.0
    """About how long one core takes."""
    memory: int = 0
    """A bound on the bytes in use at once."""
    thread_memory: int = 0
    """The bytes that each of the CPU's threads takes beside those."""
    threads: int = 1
    """The most threads that can take them at once."""

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(
            max(self.size, other.size),
            self.seconds + other.seconds,
            self.memory + other.memory,
            self.thread_memory + other.thread_memory,
            max(self.threads, other.threads),
        )

    def then(self, other: "Cost") -> "Cost":
        """Of this work and then the other, with the memory freed in between."""
        return replace(
            self + other,
            memory=max(self.memory, other.memory),
            thread_memory=max(self.thread_memory, other.thread_memory),
        )

    def repeated(self, times: float) -> "Cost":
        """Of doing this work so many times, one after another."""
        return replace(self, seconds=times * self.seconds)


def format_seconds(seconds: float) -> str:
    """In the largest unit of which it has at least two, and to three digits.

    >>> [format_seconds(one) for one in (0.0123, 90, 86400, 4e9, 1e11)]
    ['0.0123 s', '90 s', '24 hours', '127 years', '3,170 years']
    """
    unit, length = next((pair for pair in _UNITS if seconds >= 2 * pair[1]), ("s", 1))
    return f"{float(f'{seconds / length:.3g}'):,g} {unit}"
