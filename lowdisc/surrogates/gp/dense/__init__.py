"""The dense families, for any points: a `Kernel`, polynomial or stationary, and a Cholesky solver."""
