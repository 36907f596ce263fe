"""Every feature through every interface, beside its peers: `python -m benchmarks.wide [WORD …]`.

Words select the cases that have them all in "PART: NAME". Each module here with a list `CASES` is a part.
The peers need `pip install qmcpy==2.4 fastgps==1.1 torch==2.13.0 scikit-learn openturns`, and
`latnetbuilder` on PATH.
"""
