"""A request's budget of time, so that a service can move a costly request before it does the work.

Code that is about to do work which a short request can make large calls `spend` with an estimate. Filling
memory takes time too, so this bounds both. Outside `within`, as in the library and in jobs, it does nothing.

>>> try:
...     with within(0.01):
...         spend(0.004)
...         spend(2.0)
... except OverBudget:
...     print("do it elsewhere")
do it elsewhere
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from math import inf


class OverBudget(BaseException):
    """Nothing has changed yet, so the request can start again elsewhere. No `except Exception` catches it."""


@dataclass
class _Budget:
    seconds: float


_CURRENT: ContextVar[_Budget | None] = ContextVar("budget", default=None)


@contextmanager
def within(seconds: float) -> Iterator[None]:
    """Let the block spend so many seconds."""
    token = _CURRENT.set(_Budget(seconds))
    try:
        yield
    finally:
        _CURRENT.reset(token)


def spend(seconds: float) -> None:
    """Announce about so much work. Raises `OverBudget` if it is too much."""
    if budget := _CURRENT.get():
        if seconds > budget.seconds:
            raise OverBudget
        budget.seconds -= seconds


def settle() -> None:
    """The request is about to write, so it must not start again: let it spend whatever it needs."""
    if budget := _CURRENT.get():
        budget.seconds = inf
