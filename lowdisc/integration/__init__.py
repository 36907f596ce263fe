"""Integrals and distributions, with error bars.

`integrate.integrate` and `preintegration.distribution` are the calls. `stopping.StoppingRule` is the state of
an integration to a tolerance, which the library, the client and the service all drive.

Values pass from `evaluation` through `accumulator` to a `summary`. `estimator` takes a Student or `bayesian`
interval from that, and `safeguards` widens it for `jumps` and `tails`.

`requests`, `keywords` and `results` load no Numba.
"""
