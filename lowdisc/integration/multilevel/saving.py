"""The format in which a `MultilevelRule` is saved: named NumPy arrays, with nothing pickled.

`header` is the UTF-8 JSON of `MultilevelHeader`. `3.values.NAME` and `3.corrections.NAME` are the fields of
level 3's two summaries, as in `lowdisc.integration.saved_state`.
"""

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
from pydantic_core import from_json

from lowdisc.errors import InvalidRequest
from lowdisc.generators import BUILT_IN_NAMES, STORED_KINDS, Generator
from lowdisc.integration.multilevel.level import Level
from lowdisc.integration.multilevel.state import MultilevelState
from lowdisc.integration.saved_state import carrying
from lowdisc.model import Model
from lowdisc.points.design import MEASURE_FIELDS

VERSION = 1
"""Raise it when an earlier release could not go on from a saved state, and keep reading the earlier ones."""
NOT_A_STATE = (
    "this is not a saved multilevel rule, or it is damaged; give a file that MultilevelRule.save wrote"
)


class MultilevelHeader(Model):
    """All of a saved state but its arrays."""

    format: Literal["lowdisc multilevel rule"]
    version: int
    options: dict[str, Any]
    """The keywords of `MultilevelRule`, with every default settled."""
    generator: Generator | None
    """Unless it is built in."""
    sizes: tuple[tuple[int, int], ...]
    """Each level's `n` and `paired_n`."""
    base: int
    wanted: dict[int, int]

    def keywords(self) -> dict[str, Any]:
        if self.generator is None:
            return self.options
        return self.options | {"generator": carrying(self.options["generator"], self.generator)}

    def levels(self, arrays: Mapping[str, Any], empty: Level) -> tuple[Level, ...]:
        try:
            levels = tuple(empty.restored(arrays, f"{number}.") for number in range(len(self.sizes)))
        except (KeyError, TypeError, IndexError):
            raise InvalidRequest(NOT_A_STATE) from None
        if tuple((level.n, level.paired_n) for level in levels) != self.sizes:
            raise InvalidRequest(NOT_A_STATE)
        return levels


def pack(state: MultilevelState, known_constant: bool) -> dict[str, Any]:
    hierarchy, rule = state.hierarchy, None
    if hierarchy.options.generator not in BUILT_IN_NAMES:
        generator = hierarchy.generator
        rule = STORED_KINDS[generator.kind](**generator.model_dump(include=set(generator.point_fields)))
    measure = hierarchy.designs[-1].model_dump(include=set(MEASURE_FIELDS))
    header = MultilevelHeader(
        format="lowdisc multilevel rule",
        version=VERSION,
        options=hierarchy.options.model_dump() | measure | {"known_constant": known_constant},
        generator=rule,
        sizes=tuple((level.n, level.paired_n) for level in state.levels),
        base=state.base,
        wanted=state.wanted,
    )
    arrays = {"header": np.frombuffer(header.model_dump_json().encode(), np.uint8)}
    for number, level in enumerate(state.levels):
        arrays |= level.to_arrays(f"{number}.")
    return arrays


def header_of(arrays: Mapping[str, Any]) -> MultilevelHeader:
    """The header of what `pack` gave. Raises `InvalidRequest` for anything else, or a later version."""
    try:
        fields = from_json(arrays["header"].tobytes())
        if fields["format"] != "lowdisc multilevel rule" or fields["version"] <= VERSION:
            return MultilevelHeader.model_validate(fields)
    except (KeyError, TypeError, ValueError):
        raise InvalidRequest(NOT_A_STATE) from None
    raise InvalidRequest(f"the rule was saved in version {fields['version']} of its format; upgrade Lowdisc")
