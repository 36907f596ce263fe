"""A surrogate's error for a given number of runs, beside scikit-learn's and OpenTURNS', and its intervals.

python -m benchmarks.accuracy errors | coverage | speed | growth
"""
