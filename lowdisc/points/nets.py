"""Names that live in `lowdisc.generators`."""

from typing import Any

from lowdisc.generators.binary_net import BinaryNet
from lowdisc.generators.interlacing import interlace
from lowdisc.generators.sampling.nets import NetPoints

__all__ = ["NetPoints", "interlace", "net_columns"]


def net_columns(generator: BinaryNet, used: int, n: int) -> Any:
    return generator.columns(used, n)
