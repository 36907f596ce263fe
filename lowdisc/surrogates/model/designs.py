"""The designs that a fit chooses itself: the default one, and the continuation of a given one.

Also where a fit's named inputs stand: in its design, or beside its points.
"""

from collections.abc import Mapping
from typing import Any

from lowdisc.common.validation import parse
from lowdisc.errors import InvalidRequest
from lowdisc.generators import AnyGenerator
from lowdisc.points.design import Design, ResolvedDesign
from lowdisc.points.inputs import Inputs, MayHaveInputs


def inputs_of(fields: Mapping[str, Any]) -> Inputs | None:
    """Those of a fit whose fields are not yet checked: its design's, or its own."""
    holder = fields.get("design") or fields
    if isinstance(holder, Design):
        return holder.input_set
    if not isinstance(holder, Mapping):
        return None
    return parse(MayHaveInputs, {name: holder.get(name) for name in MayHaveInputs.model_fields}).input_set


def _power_of_2_from(n: int) -> int:
    return 1 << (n - 1).bit_length()


def with_default_generator(design: Any, method: Any) -> Any:
    """A design's fields, completed if they name no generator: the first n scrambled Sobol' points.

    The seed is 0 unless it is given. `kernel` and `trig` get the built-in lattice, which has their weights.
    """
    if not isinstance(design, Mapping) or design.get("generator") is not None:
        return design
    fields = {name: value for name, value in design.items() if value is not None}
    if lacking := [
        name for name in ("n", "inputs" if "inputs" in fields else "dimension") if name not in fields
    ]:
        raise InvalidRequest(f"{' and '.join(lacking)}: required, unless a design names its generator")
    n = fields["n"]
    if hasattr(n, "__index__") and n > 0 and not fields.keys() & {"start", "count"}:
        fields |= {"n": _power_of_2_from(int(n)), "count": n}
    seed = {} if "shift" in fields else {"seed": 0}
    return {"generator": "lattice2" if method in ("kernel", "trig") else "sobol", **seed, **fields}


def next_rows(
    design: ResolvedDesign | None, generator: AnyGenerator | None, count: int | None
) -> ResolvedDesign:
    """The `count` rows that follow a design's in its sequence. By default as many as it has."""
    if design is None or generator is None:
        raise InvalidRequest("x: this surrogate has no design to continue; give the new runs' points as x")
    start, count = design.start + design.count, count or design.count
    n = design.n
    if start + count > n:
        n = generator.size_for(start + count)
        if n > generator.n or generator.doubles_from is None:
            reason = f"it has no more than {generator.n} points" if n > generator.n else generator.why_fixed
            raise InvalidRequest(
                f"design.generator: {reason}; give other points as x, or "
                "fit a new surrogate on `lattice2`, `sobol`, or a generator that was constructed with n_min"
            )
        if design.order == "linear":
            raise InvalidRequest(
                "design.order: in linear order the next points do not follow the first; give other points "
                f"as x, or fit a new surrogate on n = {2 * design.n}, whose even rows are your points"
            )
    return design.model_copy(update={"n": n, "start": start, "count": count}).resolve(generator)


def joined(design: ResolvedDesign, following: ResolvedDesign) -> ResolvedDesign:
    """The design of both, where the second is what `next_rows` gives."""
    return following.model_copy(update={"start": design.start, "count": design.count + following.count})


def with_level_points(fields: dict[str, Any]) -> dict[str, Any]:
    """A fit's fields, where each of its `fidelities` says which points it has.

    A level with `n` has so many points of the fit's own design, so that the two are nested. One with
    neither that nor a design has the fit's named inputs.
    """
    if not isinstance(levels := fields.get("fidelities"), list | tuple):
        return fields
    return fields | {
        "fidelities": [
            _with_points(one, fields, f"fidelities[{i}]") if isinstance(one, Mapping) else one
            for i, one in enumerate(levels)
        ]
    }


def _with_points(given: Mapping[str, Any], fields: Mapping[str, Any], place: str) -> dict[str, Any]:
    level = {name: value for name, value in given.items() if value is not None}
    if "n" not in level:
        inputs = None if level.keys() & {"design", "inputs"} else inputs_of(fields)
        return level | dict(inputs or {})
    n, design = level.pop("n"), fields.get("design")
    if "design" in level or not isinstance(design, Mapping | Design):
        raise InvalidRequest(
            f"{place}.n: it stands for so many points of the fit's own design; give that design, and no "
            "other here, or leave n out"
        )
    if not hasattr(n, "__index__") or n < 1:
        raise InvalidRequest(f"{place}.n: must be a whole number of runs, not {str(n)[:40]}")
    own = {name: value for name, value in dict(design).items() if value is not None and name != "start"}
    return level | {"design": own | {"n": _power_of_2_from(int(n)), "count": int(n)}}
