"""Integrals and distributions, with error bars.

`integrate.integrate` and `preintegration.distribution` are the calls. `stopping.StoppingRule` is the state of
an integration to a tolerance, which the library, the client and the service all drive.

Values pass from `evaluation` through `accumulator` to a `summary`. `estimator` keeps that, `conclusion`
takes a Student or `bayesian` interval from it, also of the `combinations` that control variates and ratios
are, and `safeguards` widens it for `jumps` and `tails`.

`requests`, `keywords` and `results` load no Numba.
"""
