"""Functions that played no part in tuning. Keep it so: whoever tunes on one moves it to `further.py`."""

import numpy as np
from numpy import cos, exp, log, pi, sin, sqrt

from benchmarks.accuracy.case import Case, collector, cube
from lowdisc.common.arrays import Floats as F

HELD_OUT: list[Case] = []
on = collector(HELD_OUT)


@on(*cube(4, 1e-6, 1))
def park(a: F, b: F, c: F, d: F) -> F:
    return (sqrt(a * a + (b + c * c) * d) - a) / 2 + (a + 3 * d) * exp(1 + sin(c))


@on(*cube(2))
def lim(a: F, b: F) -> F:
    return ((30 + 5 * a * sin(5 * a)) * (4 + exp(-5 * b)) - 100) / 6


@on((-2, 2), (-1, 1))
def camel(a: F, b: F) -> F:
    return (4 - 2.1 * a**2 + a**4 / 3) * a**2 + a * b + 4 * (b**2 - 1) * b**2


@on(*cube(6), noise=0.02)
def gramacy_lee(*x: F) -> F:
    return exp(sin((0.9 * (x[0] + 0.48)) ** 10)) + x[1] * x[2] + x[3]


@on((2.6e7, 3.2e7), (300, 700), (800, 1200), (2, 4), (2, 4))
def cantilever(modulus: F, across: F, down: F, width: F, height: F) -> F:
    return 4e6 / (modulus * width * height) * np.hypot(down / height**2, across / width**2)


@on((7, 13), (0.02, 0.12), (0.01, 3), (30.01, 30.295))
def spill(mass: F, diffusion: F, place: F, time: F) -> F:
    first = exp(-(1.5**2) / (160 * diffusion)) / sqrt(40 * diffusion)
    second = exp(-((1.5 - place) ** 2) / (4 * diffusion * (40 - time))) / sqrt(diffusion * (40 - time))
    return mass * (first + second)


@on((0, 100), (40 * pi, 560 * pi), (0, 1), (1, 11))
def phase_angle(resistance: F, frequency: F, inductance: F, capacity: F) -> F:
    return np.arctan2(frequency * inductance - 1 / (frequency * capacity), resistance)


@on((330, 470), (4, 6), (300, 700), (400, 800), (250, 350), (15, 25), (250, 350), (1.8, 2.4))
def steel_column(limit: F, dead: F, first: F, second: F, breadth: F, flange: F, height: F, modulus: F) -> F:
    load = 1e5 * dead + 1e3 * (first + second)
    euler = pi**2 * 1e5 * modulus * breadth * flange * height**2 / (2 * 7500**2)
    return limit - load / (breadth * flange) * (0.5 + 30 * euler / (height * (euler - load)))


@on(*cube(7))
def corner_peak(*x: F) -> F:
    return (1 + np.linspace(0.5, 0.1, 7) @ x) ** -8


@on(*cube(5, -5, 5))
def styblinski(*x: F) -> F:
    return sum(y**4 - 16 * y**2 + 5 * y for y in x) / 2


@on(*cube(4, -6, 6))
def levy(*x: F) -> F:
    w = (np.array(x) + 3) / 4
    inner = ((w[:-1] - 1) ** 2 * (1 + 10 * sin(pi * w[:-1] + 1) ** 2)).sum(axis=0)
    return sin(pi * w[0]) ** 2 + inner + (w[-1] - 1) ** 2 * (1 + sin(2 * pi * w[-1]) ** 2)


@on(*cube(15, -2, 2))
def oakley(*x: F) -> F:
    random, y = np.random.default_rng(15), np.array(x)
    a, b, c = random.random((3, 15)) * np.linspace(0.1, 1.2, 15)
    return a @ y + b @ sin(y) + c @ cos(y) + 0.1 * (y * (random.normal(0, 0.5, (15, 15)) @ y)).sum(axis=0)


@on(*cube(12, -1, 1))
def diffusion(*x: F) -> F:
    """The middle value of −(a u′)′ = 1 with a lognormal a, by quadrature."""
    t = (np.arange(64)[:, None] + 0.5) / 64
    modes = np.arange(1, 13)
    resistance = exp(-(sin(pi * modes * t) / modes) @ x)
    flux = (t * resistance).sum(axis=0) / resistance.sum(axis=0)
    return ((flux - t) * resistance)[:32].sum(axis=0) / 64


@on((0.2, 0.6), (0.05, 0.2), (-7, -4), (0.1, 0.5), (0.5, 1))
def epidemic(contact: F, recovery: F, seeded: F, latency: F, susceptible: F) -> F:
    """The infected share on day 60 of an SEIR model, by Euler's method."""
    exposed, infected = 0 * seeded, exp(seeded)
    for _ in range(240):
        new, ill = contact * susceptible * infected / 4, latency * exposed / 4
        susceptible, exposed, infected = (
            susceptible - new,
            exposed + new - ill,
            infected * (1 - recovery / 4) + ill,
        )
    return infected


@on(*cube(2, -4, 4))
def four_branches(a: F, b: F) -> F:
    return np.minimum(3 + 0.1 * (a - b) ** 2 - abs(a + b) / sqrt(2), 7 / sqrt(2) - abs(a - b))


@on(*cube(5), noise=0.05)
def noisy_bump(*x: F) -> F:
    return exp(-12 * ((x[0] - 0.3) ** 2 + (x[1] - 0.7) ** 2)) + 0.3 * log(1 + x[2] + x[3] * x[4])
