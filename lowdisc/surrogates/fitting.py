"""Fitting a surrogate of any method."""

from typing import Unpack

import numpy as np

from lowdisc.common.keywords import spell_out
from lowdisc.errors import InvalidRequest
from lowdisc.generators import DigitalNet, Lattice
from lowdisc.model import Device, Progress, no_progress
from lowdisc.surrogates.methods import parse_request
from lowdisc.surrogates.model.base import Surrogate
from lowdisc.surrogates.model.keywords import FitKeywords, ValuesLike
from lowdisc.surrogates.requests import SurrogateRequest
from lowdisc.surrogates.workflow.arguments import fit_fields
from lowdisc.surrogates.workflow.local import LocalSite
from lowdisc.surrogates.workflow.steps import fit_request


@spell_out
def fit(
    values: ValuesLike, *, progress: Progress = no_progress, **keywords: Unpack[FitKeywords]
) -> Surrogate:
    """Fit a surrogate, a cheap model of a function, to its runs.

    Give a function with `n` and `dimension` or with a `design`, or give values that you have with their
    `design` or their points `x`. All that can be is checked before a function's first call. Any later
    exception has what it returned as `values`, with their `design`.

    Args:
        values: A function of points (count, dimension) that returns (count,) or (count, outputs); an array
            of its values; the path of a file of them; or a built-in problem. NaN or None is a failed run.
        design: A `Design` or its fields. For a function it need not name a `generator`.
        n: For a function without a design, the number of runs. They are scrambled Sobol' points.
        dimension: With `n`, the number of inputs.
        lower: With `n`, the inputs' lower bounds: one number, or one for each. By default 0.
        upper: Likewise. By default 1.
        measure: With `n`, the inputs' distribution: `uniform`, `normal`, `chebyshev` or `brownian`.
        inputs: Named inputs with their distributions, as in `Design`: with `n`, or for the points `x`. A
            table's columns are then found by their names, also in the file of the values.
        correlation: Spearman's, of the `inputs`.
        seed: With `n`, that of the points. For a network, that of its first weights. By default 0.
        x: The runs' points, as an array, a file, or `{"array": file, "columns": […]}`. With a design they
            may be rounded and in any order. Without one they may be any points.
        noise: The variance of the values' noise, if it is known: one number, or one for each run.
        columns: The outputs among the columns of a file of values, by header or by number from 0.
        batch: How many points a function gets at a time. By default a 32nd of them, and at least 32.
        device: `auto`, `cpu` or `gpu`. A function always gets NumPy arrays.
        method: `gp` (the default) is a Gaussian process, `kernel` the kernel interpolant, `trig` a
            Fourier series, and `dnn` a neural network.
        gradients: For a `gp`, the derivatives at the runs, of shape (count, [outputs,] dimension), with NaN
            for any that is not known: an array or a file. With a function, another that gives them, or
            True if it returns the pair of its values and them.
        fidelities: For a `gp`, the runs of cheaper models: a dict for each, with its `values` and its
            `design` or `x`, and any `noise`, `gradients` or `columns`. `{"values": g, "n": 1024}` takes
            so many points of the fit's own design.
        family: The kernel of a `gp`: `auto` (the default), `fast`, `polynomial` or `stationary`.
        groups: Lists of inputs, by name or by number from 0, whose joint Sobol' indices a `gp` reports.
        alpha: The smoothness from 1 to 4, for the family `fast`, for `kernel` and for `trig`.
        loss: For the family `fast`: `mll` (the default) or `gcv`.
        hyperparameters: For the family `fast`: any of `gamma`, `scale`, `nugget` and `mean`, to stay fixed.
        trend: Whether a `gp` has a polynomial beside its kernel. By default where that helps.
        calibrate: Whether a `gp` widens its intervals until they cover its leave-one-out residuals.
        weights: Of `kernel` and `trig`. By default those that the generator was built for.
        terms: The number of frequencies of `trig`.
        periodic: Whether a network's first layer sees sin 2πy in place of y.
        depth: Its number of hidden layers. By default 3.
        width: Of every hidden layer, or of each. By default 32.
        activation: `sigmoid` (the default), `tanh`, `swish` or `relu`.
        swish_c: The c of x/(1 + e^−cx).
        b: The bound on each input's effect, as a list or as `{"scale", "decay"}`. By default estimated.
        constant: The C in the bound on the function's derivatives, if it is known.
        optimizer: `auto` (the default), or `adam` for the published recipe.
        regularization: `tailored` (the default), `standard` or `constrained`.
        learning_rate: For `adam`.
        l2_penalty: For `adam`.
        tailored_penalty: For `adam`.
        tailored_power: For `adam`.
        tolerance: The training error at which a network stops.
        max_epochs: The most that it is trained.
        validation: Other runs for its generalisation error, as `{"design": …, "values": …}`.
        progress: Called often with the fraction done. It cancels the work by raising.

    Returns:
        The surrogate. Its `result` has its estimated error, the function's mean and the Sobol' indices.

    Example:
        >>> import numpy as np
        >>> f = lambda x: np.exp(x[:, 0]) + x[:, 1] ** 2
        >>> model = fit(f, n=64, dimension=2)
        >>> model.predict([[0.0, 0.5]]).mean.round(2).tolist(), round(model.result.integral.mean, 2)
        ([1.25], 2.05)
        >>> x = np.random.default_rng(0).random((40, 2))
        >>> fit(np.where(np.arange(40) == 7, np.nan, f(x)), x=x).result.missing
        [7]
    """
    site = LocalSite(progress)
    if isinstance(values, SurrogateRequest):
        if keywords:
            raise InvalidRequest(f"{', '.join(keywords)}: give either a request or its fields")
        return fit_request(values, site.source, progress=progress)
    with fit_fields(site, values, keywords) as fields:
        return fit_request(parse_request(fields), site.source, progress=site.progress)


def warm(device: Device = "cpu") -> None:
    """Load every kernel of the fast methods, so that no request waits for them."""
    values = np.arange(4.0) ** 2
    lattice = {"generator": Lattice(n=4, dimension=1, z=(1,))}
    net = {"generator": DigitalNet(n=4, dimension=1, bits=2, matrices=((2, 1),))}
    for design in (lattice, net):
        model = fit(design=design, values=values, alpha=2, trend=True, device=device)
        model.predict([0.5], variance=True)
        model.gradient([0.5])
    weights = {"type": "order_dependent", "order": [1]}
    fit(method="kernel", design=net, values=values, weights=weights, device=device)
