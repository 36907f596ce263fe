"""Convergence studies: the error of several methods on one problem.

`requests` and `results` load quickly. A study is a list of independent cells: `cost` checks one,
`cells` measures one, `study` runs them all and fits the rates, and `plot` draws them. `functions` puts
the user's function in a problem's place, `costs` compares multilevel methods, and `compare` is the
public call.
"""
