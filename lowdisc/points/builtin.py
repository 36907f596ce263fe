"""Names that live in `lowdisc.generators`."""

from lowdisc.generators import BUILT_IN_NAMES as NAMES
from lowdisc.generators import INDEX_BITS, Iid
from lowdisc.generators import find_generator as builtin

__all__ = ["INDEX_BITS", "NAMES", "Iid", "builtin"]
