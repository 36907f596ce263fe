"""The default `gp`, on functions that it was not tuned to, beside scikit-learn's.

The peer is one Matérn fit with its default search, which gives no integral and no Sobol' indices. Both get
the same runs. An error is the RMS at 2,000 new points, over the function's standard deviation.
"""

from collections.abc import Mapping
from functools import cache, partial
from typing import Any

import numpy as np

import lowdisc
from benchmarks.accuracy import held_out
from benchmarks.accuracy.peers import scikit_learn, scikit_learn_model
from benchmarks.accuracy.standard import sobol_g
from benchmarks.accuracy.trial import Trial
from benchmarks.wide.bench import Bench
from benchmarks.wide.case import Case, Work
from benchmarks.wide.fitted import solution
from benchmarks.wide.twins import on_service, stored

# Beyond so many runs, scikit-learn takes minutes and a fit is long enough to need no other interface.
_FEW_RUNS = 1024


def _fit(function: Any, design: str, options: dict[str, Any], bench: Bench, n: int) -> Work:
    trial, models = Trial(function, design, n), {}
    options = options | {"device": bench.device}
    values, x = stored(bench, trial.values), stored(bench, trial.x)

    def library() -> None:
        models["ours"] = trial.fit(**options)

    def body() -> dict[str, Any]:
        where = {"design": trial.points.model_dump(exclude_unset=True)} if trial.points else {"x": x()}
        return {"method": "gp", "values": values(), **where, **options}

    def peer() -> None:
        models["theirs"] = scikit_learn(2.5, trial.x, trial.values, careful=False)

    def note(_: Mapping[str, float]) -> str:
        ours = models["ours"]
        text = f"{ours.result.family}; error {trial.error(lambda x: ours.predict(x).mean):.1e}"
        return text + (f", scikit-learn {trial.error(models['theirs']):.1e}" if "theirs" in models else "")

    if n > _FEW_RUNS:
        return Work(library, note=note)
    client = partial(lowdisc.Client.fit, values=trial.values, **trial.where, **options)
    return Work(
        library, *on_service(bench, "surrogates", "fit", body, client), {"scikit-learn": peer}, note=note
    )


def fit(name: str, function: Any, n: int, other: int = 0, design: str = "sobol", **options: Any) -> Case:
    """Without options it differs from the tiny case only in its data, so the quick check leaves it out."""
    work = partial(_fit, function, design, options)
    return Case(f"{name}, s = {function.dimension}, n = {n}", work, n, other, quick=161 if options else 0)


def _outputs(bench: Bench, outputs: int) -> Work:
    return Work(partial(lowdisc.fit, partial(solution, outputs), n=200, dimension=5, device=bench.device))


@cache
def _trial(n: int) -> tuple[Trial, lowdisc.Surrogate]:
    return (trial := Trial(held_out.steel_column, "sobol", n)), trial.fit()


def _predict(count: int, variance: bool, bench: Bench, n: int) -> Work:
    (trial, model), x = _trial(n), np.random.default_rng(1).random((count, held_out.steel_column.dimension))
    remote = cache(lambda: bench.client.fit(trial.values, **trial.where))
    # Its hyperparameters do not matter to the time of a prediction.
    theirs = cache(lambda: scikit_learn_model(2.5, trial.x, trial.values, None))

    def command() -> None:
        np.save(bench.folder / "x.npy", x)
        bench.command("predict", remote().id, "x.npy", *["--variance"] * variance)

    return Work(
        partial(model.predict, x, variance=variance),
        lambda: bench.http(f"surrogates/{remote().id}/predict", {"x": x.tolist(), "variance": variance}),
        lambda: remote().predict(x, variance=variance),
        command,
        {"scikit-learn": lambda: theirs().predict(x, return_std=variance)},
        note=lambda _: f"{len(model.result.kernels)} averaged",
        store=remote,
    )


SCATTERED = "Latin hypercube"
CASES = [
    Case("Tiny: Lim, s = 2, n = 32", partial(_fit, held_out.lim, "sobol", {}), 32, 256),
    fit("Epidemic", held_out.epidemic, 90, 900, SCATTERED),
    fit("Oakley", held_out.oakley, 350, 0, SCATTERED),
    fit("Levy, `polynomial`", held_out.levy, 350, 0, SCATTERED, family="polynomial"),
    fit("Noisy bump, `stationary`", held_out.noisy_bump, 350, 0, SCATTERED, family="stationary"),
    fit("Steel column", held_out.steel_column, 1024, 128),
    fit("Four branches", held_out.four_branches, 4096, 512),
    fit("Phase angle", held_out.phase_angle, 20_000, 0, SCATTERED),
    fit("Sobol's g", sobol_g, 65_536, 8192),
    Case("A field of 3,001 outputs, s = 5, n = 200", _outputs, 3001, 301, quick=0),
    Case("Steel column, n = 1024: mean at 1", partial(_predict, 1, False), 1024, quick=256),
    Case("Steel column, n = 1024: mean at 4,096", partial(_predict, 4096, False), 1024, 256),
    Case("Steel column, n = 1024: variance at 1,024", partial(_predict, 1024, True), 1024, 256),
]
