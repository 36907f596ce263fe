"""Constructing lattices and polynomial lattice rules by the fast component-by-component (CBC) search.

From the top down, each part importing only those below it:

    build         `construct` and `evaluate`
    plan, memory  a request's checks and its memory, before any work
    search/       the CBC loop, its tie rule, embedded lattices, progress and checkpoints
    arithmetic/   a register machine that scores all candidates, in float64 or in fixed point
    criteria/     the worst-case errors to minimise, each as a short program for every component
    groups        the order of the points in which all candidates are scored by one FFT
    program       the instructions that the criteria write and the machines run

Requests and weights are in `lowdisc.spaces`, which loads no Numba.
"""
