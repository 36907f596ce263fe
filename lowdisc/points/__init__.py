"""Point sets: a generator's points, randomised and mapped to a distribution.

`design.Design` describes a point set, and `generate.points` makes one as an array. `point_set.PointSet`
and `batches` make it piece by piece. This file imports none of them, so reading a design loads no Numba.
"""
