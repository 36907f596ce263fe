"""The distribution of a simulator's outputs: mean, sd, quantiles, exceedance probabilities, histogram.

`summarize` takes a surrogate (`of_surrogate`) or values (`of_values`). A surrogate is evaluated on a weighted
sample that reaches far into the tails (`sampling`), and its own error enters through `exceedance`.
`placement` chooses the runs that decide a probability. `requests` and `results` load no Numba.
"""
