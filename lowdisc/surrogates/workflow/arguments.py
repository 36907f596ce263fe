"""From the arguments of `fit` and `extend` to the fields of a request, for the library and the client.

A user's function is called here, once all has been checked that can be without its values.
This loads no Numba.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Protocol

import numpy as np

from lowdisc.common.arrays import Floats
from lowdisc.common.keywords import stated
from lowdisc.common.validation import parse
from lowdisc.errors import InvalidRequest
from lowdisc.generators import AnyGenerator
from lowdisc.generators.registry import name_of
from lowdisc.model import Model, Request
from lowdisc.observations.batches import keeping
from lowdisc.observations.functions import refuse_points
from lowdisc.observations.gradient_functions import joined_function, split_columns
from lowdisc.observations.named_columns import in_input_order
from lowdisc.observations.values import GradientSample, Noise, Sample, as_numbers
from lowdisc.points.design import Design, ResolvedDesign
from lowdisc.points.inputs import Inputs, MayHaveInputs
from lowdisc.problems.models import AnyProblem
from lowdisc.surrogates.gp.names import with_numbered_groups
from lowdisc.surrogates.methods import request_type
from lowdisc.surrogates.model.designs import inputs_of, next_rows, with_default_generator, with_level_points
from lowdisc.surrogates.model.options import DataShape, FitOptions
from lowdisc.surrogates.model.queries import Count, check_extensible
from lowdisc.surrogates.model.results import FitResult

Fields = dict[str, Any]

_DESIGN_KEYWORDS = ("n", "dimension", "lower", "upper", "measure")

_OTHER_SAMPLES = {"validation", "fidelities"}


class Site(Protocol):
    """What differs between the library and the client."""

    def generator(self, name: str) -> AnyGenerator:
        """The generator that a design names."""

    def evaluate(
        self, function: Any, where: ResolvedDesign | Floats, batch: int | None, failed_runs: bool
    ) -> Floats:
        """A function's values, as `evaluate_in_batches` gives them."""

    def stage(self, fields: Fields) -> Fields:
        """The fields as a request holds them, with their files read or uploaded."""


class _AllButValues(Request, MayHaveInputs):
    design: Design | None = None
    noise: Noise | None = None
    validation: Sample | None = None
    count: Count | None = None
    fidelities: tuple[GradientSample, ...] | None = None


def _sample_fields(values: Any, keywords: Mapping[str, Any]) -> Fields:
    fields = stated(**keywords)
    if values is None:
        raise InvalidRequest("values: give a function, its values, a file of them, or a built-in problem")
    if isinstance(values, str) and "\n" in values:  # A file's text.
        values = values.encode()
    if (columns := fields.pop("columns", None)) is not None:
        if callable(values) or isinstance(values, list | tuple | np.ndarray | Mapping | Model):
            raise InvalidRequest("columns: they are those of a file; give its path as the values")
        values = {"array": values, "columns": [columns] if isinstance(columns, str) else columns}
    return fields | {"values": {"problem": values} if isinstance(values, AnyProblem) else values}


def _with_design(fields: Fields) -> Fields:
    """The keywords that stand for a design, as one. Only what is yet to be evaluated gets a default."""
    values, design, method = fields["values"], fields.get("design"), fields.get("method")
    to_evaluate = callable(values) or (isinstance(values, Mapping) and "problem" in values)
    # Named inputs also describe points that have no design.
    named = MayHaveInputs.model_fields if design is not None or (to_evaluate and "x" not in fields) else ()
    loose = {name: fields.pop(name) for name in (*_DESIGN_KEYWORDS, *named) if name in fields}
    if isinstance(design, Mapping) and isinstance(design.get("generator"), AnyGenerator):
        design = {**design, "generator": name_of(design["generator"])}
    if loose and design is not None:
        raise InvalidRequest(f"{', '.join(loose)}: with a design, give this as one of its fields")
    if loose and (not to_evaluate or "x" in fields):
        raise InvalidRequest(
            f"{', '.join(loose)}: only for a function whose design is to be chosen; "
            "for values that you have, give their whole design, or their points as x"
        )
    if to_evaluate and design is None and "x" not in fields:
        # A network's own seed is the same keyword.
        design = loose | stated(seed=fields.get("seed") if method == "dnn" else fields.pop("seed", None))
    return fields | stated(design=with_default_generator(design, method) if to_evaluate else design)


def _with_ordered_points(fields: Fields, inputs: Inputs | None) -> Fields:
    return fields | stated(x=in_input_order(fields.get("x"), inputs))


def _points(x: Any, dimension: int | None = None) -> Floats:
    try:
        points = as_numbers(x)
    except InvalidRequest as error:
        raise InvalidRequest(f"x: a function needs its points as an array: {error}") from None
    if points.ndim == 1:
        points = points[None] if len(points) == dimension else points[:, None]
    if points.ndim != 2 or dimension not in (None, points.shape[1]):
        raise InvalidRequest(f"x: the shape is {points.shape}, not (count, {dimension or 'dimension'})")
    return points


def _check_in_range(where: ResolvedDesign | Inputs, x: Floats) -> None:
    from lowdisc.observations.domain import Domain  # It loads Numba.

    (Domain.of_inputs(where) if isinstance(where, Inputs) else Domain.of_design(where)).check(x)


def _check_rest(site: Site, fields: Fields) -> _AllButValues:
    rest = {name: fields[name] for name in _AllButValues.model_fields if name in fields}
    return parse(_AllButValues, site.stage(rest))


def _staged_validation(site: Site, fields: Fields, batch: int | None) -> Fields:
    """A network's validation runs, whose function, if it has one, is called first."""
    if not isinstance(fields["validation"], Mapping | Model):
        raise InvalidRequest('validation: give {"design": …, "values": …}')
    other = stated(**dict(fields["validation"]))
    other = _sample_fields(other["values"], other) if "values" in other else other
    if callable(function := other.get("values")):
        if (design := _check_rest(site, stated(design=other.get("design"))).design) is None:
            raise InvalidRequest("validation.design: give the design on which to call the function")
        refuse_points(other)
        other["values"] = site.evaluate(
            function, design.resolve(site.generator(design.generator)), batch, False
        )
    return other


def _planned(site: Site, fields: Fields) -> tuple[ResolvedDesign | Floats, DataShape]:
    """Where the function is to be called, and the shape of the data that will come of it."""
    design = _check_rest(site, {name: fields[name] for name in fields.keys() - _OTHER_SAMPLES}).design
    if design is None:
        inputs = inputs_of(fields)
        x = _points(fields["x"], len(inputs.inputs) if inputs else None)
        if inputs:
            _check_in_range(inputs, x)
        return x, DataShape(len(x), x.shape[1], gradients="gradients" in fields)
    refuse_points(fields)
    generator = site.generator(design.generator)
    resolved = design.resolve(generator)
    return resolved, replace(DataShape.of_design(generator, resolved), gradients="gradients" in fields)


def _with_gradients(fields: Fields) -> Fields:
    """Without `gradients=False`. Only a function can give derivatives in the same call, or in another."""
    given = fields.get("gradients")
    if (given is True or callable(given)) and not callable(fields["values"]):
        raise InvalidRequest("gradients: the values are no function, so give these as an array or a file")
    return {name: value for name, value in fields.items() if value is not False or name != "gradients"}


@contextmanager
def _evaluated(
    site: Site, fields: Fields, where: ResolvedDesign | Floats, batch: int | None, failed_runs: bool
) -> Iterator[Fields]:
    """The fields with what their functions give. An exception within the block carries that."""
    function, gradients = fields["values"], fields.get("gradients")
    design = where if isinstance(where, ResolvedDesign) else None
    together = gradients is True or callable(gradients)
    found = site.evaluate(
        joined_function(function, gradients) if together else function, where, batch, failed_runs
    )
    with keeping(found, design):
        dimension = where.dimension if isinstance(where, ResolvedDesign) else where.shape[1]
        yield fields | (split_columns(found, dimension) if together else {"values": found})


def _levels(fields: Fields) -> list[Fields]:
    """The `fidelities`, each with the fields of a sample, though its values may still be a function."""
    levels = fields["fidelities"]
    if not isinstance(levels, list | tuple) or not all(isinstance(one, Mapping | Sample) for one in levels):
        raise InvalidRequest('fidelities: give a list with {"values": …, "design": …} for each cheaper model')
    found = []
    for i, level in enumerate(
        with_level_points(fields | {"fidelities": list(map(dict, levels))})["fidelities"]
    ):
        with _within(f"fidelities[{i}]"):
            level = _with_gradients(_with_design(_sample_fields(level.pop("values", None), level)))
            found.append(_with_ordered_points(level, inputs_of(level)))
    return found


@contextmanager
def _within(place: str) -> Iterator[None]:
    """Puts this place in the request before the field that a refusal names."""
    try:
        yield
    except InvalidRequest as error:
        error.args = (f"{place}.{error}",)
        raise


def _planned_levels(site: Site, levels: list[Fields]) -> dict[int, tuple[ResolvedDesign | Floats, DataShape]]:
    """As `_planned`, by the level's number, for those that are functions."""
    plans = {}
    for i, level in enumerate(levels):
        if callable(level["values"]):
            with _within(f"fidelities[{i}]"):
                plans[i] = _planned(site, level)
    return plans


@contextmanager
def fit_fields(site: Site, values: Any, keywords: Mapping[str, Any]) -> Iterator[Fields]:
    """The fields of a fit's request. An exception within the block carries a function's values."""
    fields: Fields = {"method": "gp"} | _with_design(_sample_fields(values, keywords))
    fields = with_numbered_groups(_with_ordered_points(_with_gradients(fields), inputs_of(fields)))
    batch, kind = fields.pop("batch", None), request_type(fields["method"])
    data = kind.model_fields.keys() - kind.options_type.model_fields.keys()
    options = parse(kind.options_type, {name: fields[name] for name in fields if name not in data})
    levels = _levels(fields) if "fidelities" in fields else []
    plans = _planned_levels(site, levels)
    own = {name: value for name, value in fields.items() if name not in _OTHER_SAMPLES}
    if callable(values):
        where, shape = _planned(site, fields)
        cheaper = tuple(plan[1] for plan in plans.values()) if len(plans) == len(levels) else ()
        options.estimate_cost(replace(shape, noisy="noise" in fields, cheaper=cheaper))
    else:  # Before a cheaper model or the validation's function is called, whose runs a refusal would lose.
        own = site.stage(own)
        if plans or "validation" in fields:
            _check_rest(site, stated(design=fields.get("design")))
    for i, (points, _) in plans.items():
        with _within(f"fidelities[{i}]"), _evaluated(site, levels[i], points, batch, True) as whole:
            levels[i] = whole
    fields |= {"fidelities": levels} if "fidelities" in fields else {}
    if "validation" in fields:
        fields["validation"] = _staged_validation(site, fields, batch)
    others = {name: fields[name] for name in fields if name in _OTHER_SAMPLES}
    if not callable(values):
        yield own | site.stage(others)
        return
    _check_rest(site, others)
    with _evaluated(site, fields, where, batch, kind.takes_failed_runs) as whole:
        yield site.stage(whole)


@contextmanager
def extension_fields(
    site: Site,
    values: Any,
    keywords: Mapping[str, Any],
    options: FitOptions,
    design: ResolvedDesign | None,
    result: FitResult,
) -> Iterator[Fields]:
    """As `fit_fields`, for an extension of the surrogate that has these options, design and result."""
    check_extensible(result)
    inputs = inputs_of(result)
    fields = _with_ordered_points(_sample_fields(values, keywords), inputs)
    batch = fields.pop("batch", None)
    if not callable(values):
        yield site.stage(fields)
        return
    if unknown := fields.keys() - {"values", "x", "noise", "count", "device"}:
        raise InvalidRequest(f"{min(unknown)}: unknown field; an extension keeps the surrogate's options")
    count = _check_rest(site, fields).count
    generator = None if design is None else site.generator(design.generator)
    shape = DataShape(result.n, result.dimension, result.outputs)
    if design is not None and generator is not None:
        shape = DataShape.of_design(generator, design, result.outputs).grown(result.get("added", 0))
    shape = replace(shape, failed=len(result.get("missing", ())), noisy="noise" in fields)
    where: ResolvedDesign | Floats
    if "x" in fields and count is None:
        where = fields["x"] = _points(fields["x"], result.dimension)
        if bounds := design or inputs:
            _check_in_range(bounds, where)
        options.estimate_cost(shape.grown(len(where)))
    else:
        refuse_points(fields)
        where = next_rows(design, generator, count)
        fields["count"] = where.count
        options.estimate_cost(shape.continued(where))
    with _evaluated(site, fields, where, batch, request_type(options.method).takes_failed_runs) as whole:
        yield site.stage(whole)
