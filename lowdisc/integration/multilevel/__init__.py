"""Multilevel quasi-Monte Carlo: E[Q] = E[Q_0] + Σ E[Q_l − Q_{l−1}], with few points on the fine levels.

`requests` and `results` load quickly. `level` keeps one level's statistics, `bias` judges what lies beyond
the finest, `assessment` joins them into an interval, and `planning` chooses the next points. `rule` is the
ask-and-tell state, `problems` has the built-in hierarchies, and `estimate` the public call.
"""
