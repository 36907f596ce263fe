"""Further functions, of other kinds. The defaults were tuned on these too."""

from itertools import pairwise

import numpy as np
from numpy import cos, exp, log, pi, sin, sqrt
from scipy.special import ndtri

from benchmarks.accuracy.case import Case, collector, cube
from lowdisc.common.arrays import Floats as F

FURTHER: list[Case] = []
on = collector(FURTHER)


@on((-5, 10), (0, 15))
def branin(a: F, b: F) -> F:
    return (b - 5.1 * (a / (2 * pi)) ** 2 + 5 * a / pi - 6) ** 2 + (10 - 1.25 / pi) * cos(a) + 10


@on(*cube(3))
def hartmann(*x: F) -> F:
    widths = np.array([[3, 10, 30], [0.1, 10, 35], [3, 10, 30], [0.1, 10, 35]])
    centres = np.array([[3689, 1170, 2673], [4699, 4387, 7470], [1091, 8732, 5547], [381, 5743, 8828]]) / 1e4
    return -np.array([1, 1.2, 3, 3.2]) @ exp(-(widths[..., None] * (x - centres[..., None]) ** 2).sum(axis=1))


@on(*cube(2, 1e-9, 1))
def currin(a: F, b: F) -> F:
    return (1 - exp(-0.5 / b)) * np.polyval([2300, 1900, 2092, 60], a) / np.polyval([100, 500, 4, 20], a)


@on(*cube(8))
def dette(*x: F) -> F:
    curved = 4 * (x[0] - 2 + 8 * x[1] * (1 - x[1])) ** 2 + (3 - 4 * x[1]) ** 2
    tail = np.arange(4, 9) @ log(1 + np.cumsum(x[2:], axis=0)[1:])
    return curved + 16 * sqrt(x[2] + 1) * (2 * x[2] - 1) ** 2 + tail


@on((500, 3000), (15, 58), (49, 51), (54, 56), (7, 9), (55, 56), (4990, 5010), (295, 305))
def flood(flow: F, friction: F, down: F, up: F, dyke: F, bank: F, length: F, width: F) -> F:
    return down - dyke - bank + (flow / (width * friction * sqrt((up - down) / length))) ** 0.6


@on((0.8, 1.2), (0.7, 1.3), (0.07, 0.13), (0.35, 0.65), (0.4, 1.6), (0.4, 1.6))
def oscillator(mass: F, first: F, second: F, limit: F, force: F, duration: F) -> F:
    return 3 * limit - abs(2 * force / (first + second) * sin(sqrt((first + second) / mass) * duration / 2))


@on(*cube(6, -2, 2))
def rosenbrock(*x: F) -> F:
    return sum(100 * (b - a * a) ** 2 + (1 - a) ** 2 for a, b in pairwise(x))


@on(*cube(4, -3, 3))
def ackley(*x: F) -> F:
    return -20 * exp(-0.2 * sqrt(np.mean(np.square(x), axis=0))) - exp(cos(2 * pi * np.array(x)).mean(axis=0))


@on(*cube(6))
def product_peak(*x: F) -> F:
    return np.prod([1 / (1 + (4 / (1 + j / 2) * (y - 0.2 - j / 9)) ** 2) for j, y in enumerate(x)], axis=0)


@on(*cube(30, -0.5, 0.5))
def affine(*x: F) -> F:
    return 1 / (1 + np.arange(1, 31) ** -1.5 * 0.7 @ x)


@on(*cube(10))
def periodic(*x: F) -> F:
    return 1 / (1 + 0.5 * np.arange(1, 11) ** -2.0 @ sin(2 * pi * np.array(x)))


@on(*cube(8))
def equal_g(*x: F) -> F:
    return ((abs(4 * np.array(x) - 2) + 1) / 2).prod(axis=0)


@on(*cube(6, 1e-4, 1 - 1e-4))
def option(*x: F) -> F:
    return np.maximum(exp(0.12 * np.cumsum(ndtri(x), axis=0)).mean(axis=0) - 1, 0)


@on(*cube(4))
def front(a: F, b: F, c: F, d: F) -> F:
    return np.tanh(9 * (a + 0.4 * b * b - 0.6)) + 0.5 * c * d


@on(*cube(12), noise=0.15)
def noisy_sparse(*x: F) -> F:
    return sin(4 * x[2]) + x[5] * x[7] + 0.4 * exp(x[10])


@on((0.1, 0.4), (0.6, 1.4), (0.8, 1.2), (1, 2))
def resonance(damping: F, frequency: F, natural: F, force: F) -> F:
    return force / np.hypot(natural**2 - frequency**2, 2 * damping * natural * frequency)
