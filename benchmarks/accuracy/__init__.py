"""A surrogate's error for a given number of runs, beside scikit-learn's and OpenTURNS', and its intervals."""
