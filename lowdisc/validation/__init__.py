"""How well a surrogate predicts runs that it was not given.

`held_out` finds such runs and predicts them, `spread` checks the runs against the inputs' distribution, and
`validate` judges each output. `requests` and `results` load no Numba.
"""
