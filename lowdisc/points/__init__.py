"""Point sets: lattices, digital nets and independent points, randomised and mapped to a measure.

`design.Design` describes a point set and `generate.points` makes it. This package imports neither,
so that reading a design or a generator does not load Numba.
"""
