"""The error criteria that CBC minimises, apart from n, the precision and the device.

A criterion is a `Recurrence` over the coordinates, built on a space's one-dimensional kernel, an `Omega`.
"""
