"""What a fit reports, and what a prediction is."""

from typing import Any, ClassVar, NamedTuple, Self

from lowdisc.common.arrays import Floats

ByOutput = Any
"""A number or a list for one output. For several outputs, a list of those."""


class JsonRecord(dict[str, Any]):
    """A JSON object whose fields are also attributes: `result.loo.rmse` is `result["loo"]["rmse"]`."""

    _parts: ClassVar[dict[str, type["JsonRecord"]]] = {}

    def __init_subclass__(cls) -> None:
        declared = cls.__annotations__.items()
        cls._parts = {name: kind for name, kind in declared if JsonRecord in getattr(kind, "__mro__", ())}

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"this result has no {name!r}; it has {', '.join(self)}")
        value, kind = self[name], self._parts.get(name, JsonRecord)
        if isinstance(value, list) and value and isinstance(value[0], dict):
            return [kind(item) for item in value]
        return kind(value) if isinstance(value, dict) else value

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self]

    def copy(self) -> Self:
        return type(self)(self)


class LeaveOneOut(JsonRecord):
    """How well each run is predicted from the others.

    Attributes:
        rmse: The root mean square of the residuals.
        coverage: The share of runs that lie in their 95% intervals.
    """

    rmse: ByOutput
    coverage: ByOutput


class PosteriorIntegral(JsonRecord):
    """The function's expected value under the inputs' distribution, as the surrogate has it.

    Attributes:
        mean: The estimate.
        variance: Its posterior variance.
        lower: The lower end of its 95% interval.
        upper: The upper end.
    """

    mean: ByOutput
    variance: ByOutput
    lower: ByOutput
    upper: ByOutput


class Sensitivity(JsonRecord):
    """Sobol' indices: shares of the function's variance. Inputs are numbered from 0.

    Attributes:
        names: What each entry of the four lists belongs to. Correlated inputs share one, as `a + b`.
        main: For each input, the share that it explains alone.
        total: For each input, the share in which it has any part.
        main_interval: For each input, the 95% interval `[lower, upper]` of `main`.
        total_interval: The same for `total`.
        pairs: The largest interactions, each with `inputs`, `names`, `estimate`, `lower` and `upper`.
        groups: For each of the request's `groups`, its `inputs`, their `names`, and the intervals `main`
            and `total`.
        explained: The share of the variance that the surrogate explains.
    """

    names: list[str]
    main: ByOutput
    total: ByOutput
    main_interval: ByOutput
    total_interval: ByOutput
    pairs: ByOutput
    groups: ByOutput
    explained: ByOutput


class FitResult(JsonRecord):
    """What a fit reports. It is a `dict` of JSON, and each field is also an attribute.

    A field is there only where it applies. With several outputs, each figure is a list by output.
    A stored surrogate's result also has its `id` and `request`.

    Attributes:
        method: `gp`, `kernel`, `trig` or `dnn`.
        n: The number of runs, failed ones included. Of a replicated design, those of one replication.
        dimension: The number of inputs.
        outputs: The number of outputs.
        design: The design with its defaults written out, or None for points without one.
        inputs: The named inputs, if there are any.
        correlation: Their correlation matrix, if they have one.
        lower: Without a design or inputs, the lower corner of the points' box.
        upper: Its upper corner.
        added: How many runs `extend` has added at points that are not the design's.
        missing: The rows of the failed runs, from 0: in the design's order, and then that of the added runs.
        columns: What each column of the file of values was taken for, or None without a file.
        estimated_error: The root mean square error to expect at new points.
        advice: Sentences on how to do better, if there is a way.
        family: A Gaussian process's kind of kernel: `fast`, `polynomial`, `stationary`, one of the last
            two with `+fast`, or `constant`.
        kernels: The `family` and `weight` of each kernel that it combines, and whether that is `warped`.
        warping: The `power` and `origin` of the output's transformation, or None if there is none.
        fidelities: For each cheaper model: its `n`, the `family` and `estimated_error` of its own surrogate,
            the `weight` ρ of that in this one, and whether it is `used`, directly or through another.
        gradients: How many derivatives were `given`, and how many of them `used`.
        error_alone: With either of those two, the `estimated_error` of a fit to the values alone.
        components: How a field of many outputs was reduced to principal components.
        loo: The leave-one-out `rmse` and `coverage`.
        integral: The expected value: `mean`, `variance`, `lower` and `upper`.
        sensitivity: The Sobol' indices.
        alpha: The smoothness of a fast kernel.
        hyperparameters: The kernel's `gamma`, `scale`, `nugget` and `mean`.
        nugget_floor: The smallest nugget that rounding allows.
        nugget_at_floor: Whether the nugget is that.
        trend_terms: The number of terms of the polynomial trend.
        calibration: The factor on the posterior variance.
        log_likelihood: The values' marginal log-likelihood.
        terms: The number of frequencies that `trig` has kept.
        aliased: The number that its lattice could not tell from those.
        parameters: A network's number of weights and biases.
        periodic: Whether its first layer sees sin 2πy.
        epochs: How long it was trained.
        tolerance: The training error at which it was to stop.
        converged: Whether it got there.
        training_error: Its root mean square error at the runs.
        generalization_error: That at the `validation_points` other points, if there are any.
        validation_points: Their number.
        gap: The difference of the two errors.
        history: The `training_error` by `epoch`.
        importance: Each input's estimated effect.
        regularity: Bounds on the network's derivatives.

    Example:
        >>> import json
        >>> result = FitResult({"n": 64, "loo": {"rmse": 0.5}})
        >>> result.loo.rmse, result["n"], "integral" in result, json.dumps(result.loo)
        (0.5, 64, False, '{"rmse": 0.5}')
    """

    method: str
    n: int
    dimension: int
    outputs: int
    design: dict[str, Any] | None
    inputs: list[dict[str, Any]]
    correlation: list[list[float]]
    lower: list[float]
    upper: list[float]
    added: int
    missing: list[int]
    columns: dict[str, list[int | str]] | None
    estimated_error: ByOutput
    advice: list[str]
    family: ByOutput
    kernels: ByOutput
    warping: ByOutput
    fidelities: ByOutput
    gradients: ByOutput
    error_alone: ByOutput
    components: Any
    loo: LeaveOneOut
    integral: PosteriorIntegral
    sensitivity: Sensitivity
    alpha: ByOutput
    hyperparameters: JsonRecord
    nugget_floor: ByOutput
    nugget_at_floor: ByOutput
    trend_terms: ByOutput
    calibration: ByOutput
    log_likelihood: float
    terms: int
    aliased: int
    parameters: int
    periodic: bool
    epochs: int
    tolerance: float
    converged: bool
    training_error: float
    generalization_error: float
    validation_points: int
    gap: float
    history: list[dict[str, float]]
    importance: list[float]
    regularity: JsonRecord


class Prediction(NamedTuple):
    """A surrogate's answer. Each array has the shape (points,) for one output, else (points, outputs).

    Attributes:
        mean: The predicted values.
        variance: The variance of their error, without the noise. None unless it was asked for.
        lower: The lower ends of the intervals, likewise.
        upper: The upper ends.
    """

    mean: Floats
    variance: Floats | None = None
    lower: Floats | None = None
    upper: Floats | None = None
