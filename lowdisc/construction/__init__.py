"""Weights, error criteria and the component-by-component (CBC) search.

`requests` and `weights` describe the work, and load quickly. `build` does it.
"""
