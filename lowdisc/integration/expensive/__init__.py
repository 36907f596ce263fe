"""`expensive: true`: spending computing to save evaluations.

The stopping rule's evaluations come in stages, each on new independent replications. Between two stages the
`learner` fits a Gaussian process g to all runs so far, and `points` chooses the rule that integrates g best.
A stage then estimates E[f] = E[f − g] + E[g], where the first term takes its runs and the second many cheap
points. Since g is fixed before the stage's points are drawn, that is unbiased however poor g is.
`surrogate_control`
decides whether g helps, and keeps the safeguards in force.
"""
