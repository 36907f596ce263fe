"""Counting what code asks of the stand-in. A GPU's time for small steps is in these, not in arithmetic."""

import sys
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass, field

_ACTIVE = []


@dataclass
class Counts:
    launches: int = 0
    """Of our kernels."""
    transforms: int = 0
    operations: int = 0
    """Of CuPy's on arrays. Views and `empty` are free."""
    synchronisations: int = 0
    uploads: int = 0
    places: Counter = field(default_factory=Counter)
    """All of these, by kind and by line of the library."""

    @property
    def calls(self):
        return self.launches + self.transforms + self.operations


@contextmanager
def counting():
    """Yields the `Counts` of what runs inside."""
    _ACTIVE.append(counts := Counts())
    try:
        yield counts
    finally:
        _ACTIVE.pop()


def count(kind):
    for counts in _ACTIVE:
        setattr(counts, kind, getattr(counts, kind) + 1)
        counts.places[kind, _caller()] += 1


def _caller():
    frame = sys._getframe()
    while frame := frame.f_back:
        module = frame.f_globals.get("__name__", "")
        if module.startswith("lowdisc.") and module != "lowdisc.backend.gpu":
            return f"{module}:{frame.f_lineno}"
    return "outside the library"
