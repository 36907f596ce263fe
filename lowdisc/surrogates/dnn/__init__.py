"""Fully connected neural networks as surrogates (Keller, Kuo, Nuyens and Sloan, 2025).

`surrogate` is the method: it makes a `training_set` of the runs, and `training` fits a `network` to that with
one of two optimisers. `adam` is the published recipe. The default, `stages`, takes `levenberg_marquardt` or
`lbfgs` steps on more and more of the points, after `outputs` and `importance` have scaled the data.
"""
