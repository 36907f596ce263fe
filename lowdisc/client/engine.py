"""The SciPy engine whose points come from a service."""

from typing import TYPE_CHECKING, Any

from lowdisc.generators import BUILT_IN_NAMES
from lowdisc.points import engine

if TYPE_CHECKING:
    from lowdisc.client.client import Client


class Engine(engine.Engine):
    def __init__(self, client: "Client", generator: str, **design: Any) -> None:
        rule = generator if generator in BUILT_IN_NAMES else client.generator(generator)
        super().__init__(rule, source=client.points, **design)
