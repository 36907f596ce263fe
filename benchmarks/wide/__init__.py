"""Every feature through every interface, beside its peers: `python -m benchmarks.wide [WORD …]`.

Words select the cases that have them all in "PART: NAME". Each module here with a list `CASES` is a part.
docs/benchmarks.md lists the peers, and explains the columns.
"""
