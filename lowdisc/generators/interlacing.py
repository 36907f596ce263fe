"""Digit interlacing, which makes a higher-order net from a net with more coordinates (Dick, 2008)."""

from functools import cache
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from lowdisc.backend import Array


@cache
def _spreading(factor: int) -> list[tuple[np.uint64, np.uint64]]:
    """The (shift, mask) steps that move digit t to place t·`factor`, by one bit of t at a time."""
    digits = range(-(-64 // factor))
    steps = []
    moved = 0
    for bit in reversed(range(digits[-1].bit_length() + 1)):
        places = ((t >> bit << bit) * factor + t % (1 << bit) for t in digits)
        steps.append((np.uint64(moved), np.uint64(sum(1 << 63 - place for place in places))))
        moved = (factor - 1) << bit >> 1
    return steps


def interlace(words: "Array", factor: int) -> "Array":
    """Merge each `factor` neighbours on the last axis into one word, taking their digits in turn."""
    if factor == 1:
        return words
    spread = words.copy()
    for shift, mask in _spreading(factor):
        spread |= spread >> shift
        spread &= mask
    merged = spread[..., ::factor].copy()
    for place in range(1, factor):
        merged |= spread[..., place::factor] >> np.uint64(place)
    return merged
