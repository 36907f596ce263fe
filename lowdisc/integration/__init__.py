"""Integrals and distributions, with error bars.

`requests` and `results` load quickly. `integrate` and `preintegration` do the work, and
`stopping.StoppingRule` lets a caller supply the values step by step.
"""
