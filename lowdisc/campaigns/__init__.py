"""Campaigns: stored studies of one simulator, from its named inputs to a report.

`rules` hands out runs and takes results, over any `ledger.Ledger`: a `folder` here, or Redis in the service.
`analysis` makes the report. `programs` runs the user's simulator.
"""
