"""The samplers of the kinds of generator, and their compiled loops. Importing one loads Numba."""
