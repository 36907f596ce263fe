"""Surrogates for given weights: the kernel interpolant and the Fourier series."""
