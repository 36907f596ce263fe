"""Neural networks trained on lattice points (Keller, Kuo, Nuyens and Sloan, 2025).

Only `epochs` and what it calls import JAX, and only a training run imports `epochs`.
"""
