"""The quality of a point set's projections: t-values, the spectral test, and which projections are worst."""
