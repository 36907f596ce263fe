"""Kernels that a lattice's FFT or a net's Walsh–Hadamard transform makes diagonal."""
