"""Integrals and distributions, with error bars.

`integrate.integrate` and `preintegration.distribution` are the calls. `stopping.StoppingRule` is the state of
an integration to a tolerance, which the library, the client and the service all drive.

In `estimation/`, values pass from `evaluation` through `accumulator` to the `statistics/` that `estimator`
keeps. `conclusion` takes a Student or `bayesian` interval from those, also of the `combinations` that control
variates and ratios are, and `statistics.safeguards` widens it for jumps and tails.

`options`, `requests`, `keywords` and `results` load no Numba.
"""
