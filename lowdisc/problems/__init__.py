"""Built-in test problems.

`models` describes them, and loads quickly. `evaluate` computes their values.
"""
