"""Names that live in `lowdisc.generators`."""

from lowdisc.generators.sampling.lattices import LatticePoints

__all__ = ["LatticePoints"]
