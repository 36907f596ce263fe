"""How well a surrogate predicts runs that it was not given.

`held_out` finds such runs and predicts them, `expected` estimates the error elsewhere, and `validate` judges
each output. `spread` checks the runs against the inputs' distribution, and `failures` whether the failed ones
cluster. `requests` and `results` load no Numba.
"""
