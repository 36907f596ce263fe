"""A register machine that runs a criterion's programs at every point, with a bound on its error.

A smooth space's criterion is far below the rounding error of its terms. So the same programs run in
float64 (`floats`) and, where that cannot decide, in fixed point of any length (`fixed_point`).

To score all candidates, `scoring` sums the correlations of a group's levels, which `correlation` and
`folding` compute. `verdicts` says when float64 has settled a step.
"""
