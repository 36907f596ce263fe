"""Kernel methods on a lattice or a digital net, where an FFT or a Walsh–Hadamard transform solves them.

A `PointGroup` is the design, an `InvariantKernel` a kernel that its shifts leave unchanged, and a
`FastSolver` the linear algebra of the two. A `KernelExpansion` is the fitted function.
"""
