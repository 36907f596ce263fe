"""A function's runs: how a request states them, and the checked arrays that they become.

`samples.gather` turns a `values.Sample` into `observations.Observations`. On the way, `arranging` checks
the shapes and orders the rows. For a file (an `upload.Upload`), `columns` gives each column its role, with
the help of `run_numbers`, `point_columns` and `foreign_points`, and `matching` pairs rows with points.
"""
