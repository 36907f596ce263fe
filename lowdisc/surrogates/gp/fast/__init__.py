"""The fast family: a shift-invariant kernel on a lattice or a net, solved in O(n log n)."""
