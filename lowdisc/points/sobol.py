"""Names that live in `lowdisc.generators`."""

from lowdisc.generators.sobol import joe_kuo, sobol_columns

__all__ = ["joe_kuo", "sobol_columns"]
