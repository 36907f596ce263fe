"""Constructing generators, chiefly by the fast component-by-component (CBC) search, and measuring them.

From the top down, each part importing only those below it:

    ranking       `rank`
    build         `construct` and `evaluate`
    searches      a planned construction, by the search that it names
    evaluation    a planned evaluation
    plan, memory  a request's checks and its memory, before any work
    subject       the part of a generator that is evaluated
    search/       the CBC loop, its tie rule, embedded lattices, Korobov rules, random candidates, checkpoints
    quality/      t-values, the spectral test, and the worst projections
    arithmetic/   a register machine that scores all candidates, in float64 or in fixed point
    criteria/     the worst-case errors to minimise, each as a short program for every component
    groups        the order of the points in which all candidates are scored by one FFT
    program       the instructions that the criteria write and the machines run

Requests and weights are in `lowdisc.spaces`, which loads no Numba.
"""
