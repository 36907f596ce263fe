"""Fifteen functions, with the ranges of Surjanovic and Bingham's library. We tuned on them."""

from dataclasses import replace

import numpy as np
from numpy import cos, exp, log, pi, sin, sqrt

from benchmarks.accuracy.case import Case, collector, cube
from lowdisc.common.arrays import Floats as F

STANDARD: list[Case] = []
on = collector(STANDARD)

_DIFFICULTY = np.array([5, 4, 3, 2, 1]) / 15
_CENTRE = np.array([[0.31], [0.62], [0.47], [0.73], [0.55]])


@on(
    (0.05, 0.15),
    (100, 5e4),
    (63070, 115600),
    (990, 1110),
    (63.1, 116),
    (700, 820),
    (1120, 1680),
    (9855, 12045),
)
def borehole(well: F, reach: F, t_up: F, h_up: F, t_low: F, h_low: F, length: F, conductivity: F) -> F:
    resistance = log(reach / well) * (1 / t_up + 1 / t_low) + 2 * length / (well**2 * conductivity)
    return 2 * pi * (h_up - h_low) / resistance


@on(
    (150, 200),
    (220, 300),
    (6, 10),
    (-10, 10),
    (16, 45),
    (0.5, 1),
    (0.08, 0.18),
    (2.5, 6),
    (1700, 2500),
    (0.025, 0.08),
)
def wing(
    area: F, fuel: F, aspect: F, sweep: F, pressure: F, taper: F, thickness: F, load: F, weight: F, paint: F
) -> F:
    shape = aspect**0.6 * taper**0.04 / (cos(sweep * pi / 180) ** 0.9 * (100 * thickness) ** 0.3)
    return (
        area * paint + 0.036 * shape * area**0.758 * fuel**0.0035 * pressure**0.006 * (load * weight) ** 0.49
    )


@on((30, 60), (0.005, 0.02), (0.002, 0.01), (1000, 5000), (9e4, 11e4), (290, 296), (340, 360))
def piston(mass: F, area: F, filled: F, spring: F, pressure: F, ambient: F, filling: F) -> F:
    gas = pressure * filled * ambient / filling
    force = pressure * area + 19.62 * mass - spring * filled / area
    volume = area * (sqrt(force**2 + 4 * spring * gas) - force) / (2 * spring)
    return 2 * pi * sqrt(mass / (spring + gas * (area / volume) ** 2))


@on((50, 150), (25, 70), (0.5, 3), (1.2, 2.5), (0.25, 1.2), (50, 300))
def otl(base_1: F, base_2: F, feedback: F, collector_1: F, collector_2: F, gain: F) -> F:
    share = feedback / (feedback + gain * (collector_2 + 9))
    return 11.35 * share + (1 - share) * (
        0.74 + 12 * base_2 / (base_1 + base_2) + 0.74 * feedback / collector_1
    )


@on(*cube(3, -pi, pi))
def ishigami(a: F, b: F, c: F) -> F:
    return sin(a) + 7 * sin(b) ** 2 + 0.1 * c**4 * sin(a)


@on(*cube(5))
def friedman(a: F, b: F, c: F, d: F, e: F) -> F:
    return 5 * (2 * sin(pi * a * b) + (2 * c - 1) ** 2 + 2 * d + e)


@on(*cube(2, 0, 9))
def franke(a: F, b: F) -> F:
    bumps = ((0.75, 2, 2, 4), (0.5, 7, 3, 4), (-0.2, 4, 7, 1))
    slope = 0.75 * exp(-(((a + 1) / 7) ** 2) - 0.1 * (b + 1))
    return slope + sum(height * exp(-((a - p) ** 2 + (b - q) ** 2) / width) for height, p, q, width in bumps)


@on(*cube(20, -0.5, 0.5))
def welch(*x: F) -> F:
    slopes = np.array([0, 5, 8, 0, 100, -3, 3, 0, -9, -1, -7, 0, 0, -4, 6, 0, -1, -3, -500, 0]) / 100
    return slopes @ x + 5 * (x[11] / (1 + x[0]) + (x[3] - x[19]) ** 2 + 8 * x[18] ** 3) + (x[12] / 2) ** 2


@on(*cube(4, 0, 2 * pi), *cube(4))
def robot(*x: F) -> F:
    angles, lengths = np.cumsum(x[:4], axis=0), np.array(x[4:])
    return np.hypot((lengths * cos(angles)).sum(axis=0), (lengths * sin(angles)).sum(axis=0))


@on(*cube(8, -2, 2))
def sobol_g(*x: F) -> F:
    return np.prod(
        [(abs(y) + a) / (1 + a) for y, a in zip(x, (0, 1, 4.5, 9, 99, 99, 99, 99), strict=True)], axis=0
    )


@on(*cube(5))
def genz_oscillatory(*x: F) -> F:
    return cos(0.62 * pi + 9 * _DIFFICULTY @ x)


@on(*cube(5))
def genz_gaussian(*x: F) -> F:
    return exp(-((7.03 * _DIFFICULTY) ** 2) @ (x - _CENTRE) ** 2)


@on(*cube(5))
def genz_kink(*x: F) -> F:
    return exp(-6 * _DIFFICULTY @ abs(x - _CENTRE))


@on(*cube(5))
def genz_jump(*x: F) -> F:
    return np.where((x[0] < 0.61) & (x[1] < 0.72), exp(4.3 * _DIFFICULTY @ x), 0)


STANDARD.append(replace(borehole, name="noisy_borehole", noise=0.05))
