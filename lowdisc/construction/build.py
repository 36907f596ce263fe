"""`construct` and `evaluate`: the library's calls to build a generator and to compute its error."""

from collections.abc import Mapping, Sequence
from typing import Any

from lowdisc.common.validation import SomeModel, parse
from lowdisc.construction.evaluation import run_evaluation
from lowdisc.construction.plan import plan_construction, plan_evaluation
from lowdisc.construction.reordering import construct_by_importance
from lowdisc.construction.searches import run_construction
from lowdisc.errors import InvalidRequest
from lowdisc.generators import (
    BUILT_IN_NAMES,
    AnyGenerator,
    DigitalNet,
    Lattice,
    PolynomialLattice,
    builtin,
    find_generator,
)
from lowdisc.model import NO_CHECKPOINTS, Checkpoints, Device, Model, Progress, no_progress
from lowdisc.spaces.figures import Figure
from lowdisc.spaces.projections import RuleWeights
from lowdisc.spaces.requests import ConstructedKind, EvaluateRequest, GeneratorRequest, SearchName
from lowdisc.spaces.results import Evaluation
from lowdisc.spaces.setting import Criterion, Space
from lowdisc.spaces.weights import Learned, PowerLaw, Product

ALGORITHM_VERSION = 1
"""Raised when a fix changes results, so that stored ones are not reused."""

_WARM_WEIGHTS = Product(gamma=PowerLaw(decay=2))


def given_fields(model: type[Model], arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Those of a call's arguments that are fields of `model`, and were given."""
    return {name: arguments[name] for name in model.model_fields if arguments[name] is not None}


def as_request(model: type[SomeModel], request: SomeModel | None, given: dict[str, Any]) -> SomeModel:
    found = request if isinstance(request, model) and not given else parse(model, dict(request or ()) | given)
    if isinstance(weights := getattr(found, "weights", None), Learned):
        weights.known_gamma()  # It refuses an id.
    return found


def as_generator(generator: AnyGenerator | str) -> AnyGenerator:
    found = find_generator(generator) if isinstance(generator, str) else generator
    if not isinstance(found, AnyGenerator):
        raise InvalidRequest("generator: give a built-in name, or what construct or read_generator returns")
    return found


def construct(
    request: GeneratorRequest | None = None,
    base: AnyGenerator | None = None,
    progress: Progress = no_progress,
    checkpoints: Checkpoints = NO_CHECKPOINTS,
    *,
    n: int | None = None,
    dimension: int | None = None,
    weights: RuleWeights | Mapping[str, Any] | None = None,
    kind: ConstructedKind | None = None,
    space: Space | None = None,
    alpha: int | None = None,
    criterion: Criterion | Figure | None = None,
    anchor: float | None = None,
    n_min: int | None = None,
    interlacing: int | None = None,
    modulus: int | None = None,
    extend: AnyGenerator | str | None = None,
    distinct: bool | None = None,
    search: SearchName | None = None,
    tries: int | None = None,
    seed: int | None = None,
    orders: Sequence[int] | None = None,
    device: Device | None = None,
) -> Lattice | PolynomialLattice | DigitalNet:
    """Construct a lattice, a polynomial lattice rule or Sobol' points, component by component (CBC).

    Each component minimises the worst-case error, given the ones before it. Of candidates that tie to a
    relative 1e-9 the smallest is taken, so every device gives the same generator. Give `n`, `dimension`
    and `weights`, or a request.

    Args:
        request: The keywords below as one object. Keywords that are also given replace its fields.
        base: The generator that the request's `extend` names.
        progress: Called often with the fraction done. It cancels the work by raising.
        checkpoints: Where a long search keeps its state, so that it can resume.
        n: The number of points, from 2 to 2^31. A net needs a power of 2.
        dimension: The number of variables, up to 100,000.
        weights: How much each group of variables matters, such as
            `{"type": "product", "gamma": {"decay": 2}}` for γ_j = j^−2. The types are `product`,
            `order_dependent`, `pod`, `spod`, `projections`, and `regularity`, which derives them from a
            random field. `{"type": "learned", "surrogate": model}` takes them from a fitted `gp`, whose
            inputs may come in any order; a lattice's `alpha` is then 2 by default.
        space: For lattices `korobov` (the default), `sobolev` or `lognormal`. For polynomial lattices
            `sobolev`, or `walsh` if interlaced.
        alpha: The smoothness, from 1 (the default) to 4. The error falls nearly like n^−alpha.
        criterion: `integration` (the default); `approximation` in the Korobov space; `t_value` for a net;
            or `spectral` for a lattice. The last two need no weights.
        anchor: Take the Sobolev space that is anchored at this value of every coordinate, from 0 to 1.
        kind: `lattice` (the default), `polynomial_lattice`, or `sobol`, which gives a `DigitalNet`.
        n_min: Makes a lattice embedded: good at every power of 2 from here to `n`.
        interlacing: The order of a polynomial lattice rule, from 1 (the default) to 4.
        modulus: A polynomial lattice's irreducible polynomial of degree log2(n), as its value at x = 2.
            By default the smallest.
        extend: A generator, or a built-in one's name, whose components are kept.
        distinct: Take no component twice while others remain. By default only for the goal `dnn`, and for
            `projections` weights.
        search: `cbc` (the default), or `korobov` for the best vector of the form (1, a, a², …).
        tries: How many random candidates a component gets where there is no fast search: for `sobol`,
            `t_value` and `spectral`. By default 100. For `korobov`, how many multipliers; by default all.
        seed: Decides those candidates. By default 0.
        orders: For `t_value` and `spectral`: the sizes of the projections that count. By default 2 and 3.
        device: `auto` (the default), `cpu` or `gpu`.

    Returns:
        The generator, with its vector `z` or its `matrices`,
        its `criterion_value` (right to 6 digits, however small) and
        its `error_bound`. `Design` and `points` take it.

    Raises:
        InvalidRequest: If the fields do not fit together, or the work does not fit in memory.

    Example:
        >>> rule = construct(n=1024, dimension=4, weights={"type": "product", "gamma": {"decay": 2}})
        >>> rule.z
        (1, 275, 167, 403)
    """
    given = given_fields(GeneratorRequest, locals())
    if isinstance(extend, AnyGenerator):
        base = given.pop("extend")
    request = as_request(GeneratorRequest, request, given)
    if base is None and request.extend in BUILT_IN_NAMES:
        base = builtin(request.extend)
    if isinstance(request.weights, Learned) and request.sorts_inputs:
        return construct_by_importance(request, request.weights, base, progress, checkpoints)
    return run_construction(request, plan_construction(request, base), base, progress, checkpoints)


def evaluate(
    generator: AnyGenerator | str,
    request: EvaluateRequest | None = None,
    progress: Progress = no_progress,
    *,
    weights: RuleWeights | Mapping[str, Any] | None = None,
    space: Space | None = None,
    alpha: int | None = None,
    criterion: Criterion | Figure | None = None,
    anchor: float | None = None,
    n: int | None = None,
    dimension: int | None = None,
    interlacing: int | None = None,
    orders: Sequence[int] | None = None,
    worst: int | None = None,
    device: Device | None = None,
) -> Evaluation:
    """Measure the quality of a lattice or a digital net: its worst-case error, t-value or spectral test.

    Args:
        generator: A lattice or a digital net in any prime base, or the name of a built-in one.
        request: The keywords below as one object. Keywords that are also given replace its fields.
        progress: Called often with the fraction done. It cancels the work by raising.
        weights: How much each group of variables matters, as for `construct`. Only `t_value` and
            `spectral` do without.
        space: For lattices `korobov` (the default), `sobolev` or `lognormal`. For nets `sobolev`, or
            `walsh` if interlaced.
        alpha: The smoothness, from 1 (the default) to 4. The error falls nearly like n^−alpha.
        criterion: `integration` (the default); `approximation` in the Korobov space; `t_value` for a net;
            or `spectral` for a lattice.
        anchor: Take the Sobolev space that is anchored at this value of every coordinate, from 0 to 1.
        n: By default the generator's. A lattice also takes any divisor of it, and a `DigitalNet` any
            smaller power of 2.
        dimension: How many of the first coordinates count. By default all.
        interlacing: Evaluate the points that a net has in a design with this interlacing.
        orders: The sizes of the projections to look at, up to 8. `t_value` and `spectral` take pairs and
            triples by default. With `orders` or `weights`, `t_value` is the worst projection's, and not
            the whole net's.
        worst: How many of the worst projections to name. By default 10.
        device: `auto` (the default), `cpu` or `gpu`.

    Returns:
        The `criterion_value`, right to 6 digits, and the same after each coordinate; the `error_bound`;
        the `worst_projections`; and the `repeated_components`.

    Example:
        >>> weights = {"type": "product", "gamma": {"decay": 2}}
        >>> round(evaluate("lattice", n=1024, dimension=4, weights=weights).error_bound, 4)
        0.0473
        >>> evaluate("sobol", n=1024, dimension=4, criterion="t_value").criterion_by_dimension
        (0.0, 0.0, 1.0, 2.0)
    """
    request = as_request(EvaluateRequest, request, given_fields(EvaluateRequest, locals()))
    return run_evaluation(plan_evaluation(request, as_generator(generator)), progress)


def warm_floats(device: Device) -> None:
    """Load the kernels of a plain search in float64, compiling those that the cache lacks."""
    construct(n=61, dimension=3, weights=_WARM_WEIGHTS, device=device)


def warm(device: Device) -> None:
    """Load every kernel of fast CBC, in the same way."""
    warm_floats(device)
    construct(n=60, dimension=2, weights=_WARM_WEIGHTS, device=device)
    construct(n=2048, n_min=1024, dimension=2, alpha=4, weights=_WARM_WEIGHTS, device=device)
