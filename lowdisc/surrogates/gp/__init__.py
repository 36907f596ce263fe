"""Gaussian processes. Each family is a kernel and a solver."""
