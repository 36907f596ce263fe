"""How well summaries cover, and how many runs a small probability takes, beside QMCPy's `PFGPCI`.

    python -m benchmarks.summaries [coverage] [placement] [--seeds 1] [--peer-runs 0]

With `--peer-runs 128`, `PFGPCI` gets up to so many runs. It needs QMCPy and GPyTorch up to 1.15.1,
and takes minutes.
"""

import argparse
import warnings
from collections.abc import Iterator
from functools import cache
from time import process_time
from typing import Any, NamedTuple

import numpy as np
from scipy.special import log_ndtr

import lowdisc
from benchmarks.reliability import LIMIT_STATES, LimitState
from lowdisc.common.arrays import Floats
from lowdisc.generators import builtin
from lowdisc.points.point_set import PointSet
from lowdisc.summaries.placement import place_runs
from lowdisc.summaries.results import Interval

GOAL, TOLERANCE, BATCH, MOST_RUNS = 1e-4, 0.1, 8, 160
TAILS = (0.5, 1e-2, 1e-3, GOAL)
_REFERENCE_POINTS = 1 << 24


def design_of(state: LimitState, n: int, seed: int) -> lowdisc.Design:
    measure: Any = "normal" if state.normal else "uniform"
    return lowdisc.Design(generator="sobol", n=n, dimension=state.dimension, seed=seed, measure=measure)


@cache
def reference(state: LimitState) -> tuple[float, float, Floats]:
    """The mean, the sd and the levels that are exceeded with the probabilities `TAILS`, by brute force."""
    blocks = PointSet(builtin("sobol"), design_of(state, _REFERENCE_POINTS, 1000)).blocks()
    values = np.concatenate([state(block.reshape(-1, state.dimension)) for block in blocks])
    return values.mean(), values.std(), np.quantile(values, 1 - np.array(TAILS))


def coverage(seeds: range) -> Iterator[str]:
    yield "| function | runs | intervals that cover | P = 1e-3: median interval ÷ P | by counting | seconds |"
    yield "|---|---|---|---|---|---|"
    for state in LIMIT_STATES:
        (mean, sd, levels), runs = reference(state), 64 if state.dimension < 6 else 128
        hits, ends, counted, seconds = list[bool](), [], [], 0.0
        for seed in seeds:
            design = design_of(state, runs, seed)
            model = lowdisc.fit(state, design=design)
            began = process_time()
            found = lowdisc.summarize(model, quantiles=1 - np.array(TAILS), thresholds=levels, seed=seed)
            seconds += (process_time() - began) / len(seeds)
            figures: list[Interval] = [found.mean, found.sd, *found.quantiles, *found.exceedance]
            truths = [mean, sd, *levels, *TAILS]
            hits += [one.lower <= truth <= one.upper for one, truth in zip(figures, truths, strict=True)]
            ends.append([found.exceedance[2].lower, found.exceedance[2].upper])
            plain = lowdisc.summarize(
                state(design.points()), design=design, thresholds=levels, method="empirical"
            )
            counted.append([plain.exceedance[2].lower, plain.exceedance[2].upper])
        ranges = ("{:.2g} to {:.3g}".format(*np.median(one, axis=0) / TAILS[2]) for one in (ends, counted))
        yield f"| {state.name} | {runs} | {sum(hits)} of {len(hits)} | {' | '.join(ranges)} | {seconds:.1f} |"


class Step(NamedTuple):
    """The probability after so many runs, as multiples of the true one."""

    runs: int
    estimate: float
    lower: float
    upper: float
    is_done: bool
    """Whether the interval says that the tolerance is met."""


def first_runs(state: LimitState) -> int:
    return max(16, 1 << (4 * state.dimension - 1).bit_length())


def our_steps(state: LimitState, seed: int) -> list[Step]:
    threshold, steps = reference(state)[2][-1], list[Step]()
    model = lowdisc.fit(state, design=design_of(state, first_runs(state), seed))
    while True:
        found = lowdisc.summarize(model, quantiles=[], thresholds=[threshold], bins=1, seed=seed).exceedance[
            0
        ]
        done = max(found.upper - found.estimate, found.estimate - found.lower) < TOLERANCE * found.estimate
        steps.append(Step(model.runs, found.estimate / GOAL, found.lower / GOAL, found.upper / GOAL, done))
        if steps[-1].is_done or model.runs >= MOST_RUNS:
            return steps
        model = model.extend(state, x=place_runs(model, threshold, BATCH, seed=seed))


def peer_steps(state: LimitState, seed: int, most_runs: int) -> list[Step]:
    """With our confidence, batches of 16 and a new fit for each. Its defaults otherwise: 64 first runs.

    It mostly stops at once, sure of a wrong answer, so it is made to go on. Its own rejection sampler would
    then take for ever, so each batch is drawn from the same density by resampling 2^19 points.
    """
    import gpytorch  # type: ignore[import-not-found]
    import qmcpy  # type: ignore[import-not-found]
    import torch  # type: ignore[import-not-found]

    def on_cube(unit: Floats) -> Floats:
        return state.on_cube(unit.reshape(-1, state.dimension)).reshape(unit.shape[:-1])

    class Resampling:
        def suggest(self, n: int, d: int, gp: Any, rng: np.random.Generator, **_: Any) -> Floats:
            mean, sd = gp.predict(unit := rng.random((1 << 19, d)))
            return unit[np.argsort(log_ndtr(-abs(mean) / sd) + rng.gumbel(size=len(unit)))[-n:]]

    torch.set_num_threads(1)
    noise = gpytorch.constraints.Interval(1e-12, 1e-8)
    rule = qmcpy.PFGPCI(
        qmcpy.CustomFun(qmcpy.Uniform(qmcpy.DigitalNetB2(state.dimension, seed=seed)), on_cube),
        failure_threshold=reference(state)[2][-1],
        failure_above_threshold=True,
        abs_tol=-1,
        batch_sampler=Resampling(),
        alpha=0.05,
        n_batch=2 * BATCH,
        n_limit=most_runs,
        n_ref_approx=0,
        # The defaults again: they are objects that would keep an earlier function's hyperparameters.
        gpytorch_prior_cov=gpytorch.kernels.ScaleKernel(gpytorch.kernels.MaternKernel(nu=2.5)),
        gpytorch_likelihood=gpytorch.likelihoods.GaussianLikelihood(noise_constraint=noise),
    )
    with warnings.catch_warnings(action="ignore"):
        data = rule.integrate(seed=seed, refit=True)[1]
    columns = data.n_sum, data.solutions / GOAL, data.ci_low / GOAL, data.ci_high / GOAL
    return [Step(*row) for row in zip(*columns, data.error_bounds <= TOLERANCE * GOAL, strict=True)]


def _row(state: LimitState, method: str, trials: list[list[Step]], seconds: float) -> str:
    def accurate(steps: list[Step]) -> float:
        """The runs from which on the estimate is within the tolerance."""
        wrong = [step.runs for step in steps if abs(step.estimate - 1) > TOLERANCE]
        return next((step.runs for step in steps if step.runs > max(wrong, default=0)), np.inf)

    most = max(steps[-1].runs for steps in trials)
    stops = [next((step for step in steps if step.is_done), steps[-1]) for steps in trials]
    done = [step.runs if step.is_done else np.inf for step in stops]
    medians = np.median(done), np.median([accurate(steps) for steps in trials])
    runs = " | ".join(f"{one:.0f}" if one < np.inf else f"over {most}" for one in medians)
    last = "{:.2f} ({:.2f} to {:.2f})".format(*np.median([step[1:4] for step in stops], axis=0))
    hits = [step.lower <= 1 <= step.upper for steps in trials for step in steps]
    covered = f"{sum(hits)} of {len(hits)}"
    return f"| {state.name} | {method} | {runs} | {last} | {covered} | {seconds / len(trials):.0f} |"


def placement(seeds: range, peer_runs: int) -> Iterator[str]:
    yield "| function | method | says ±10% at | is within 10% from | P ÷ 1e-4 then | cover | seconds |"
    yield "|---|---|---|---|---|---|---|"
    for state in LIMIT_STATES[:-1]:
        reference(state)
        began = process_time()
        yield _row(state, "Lowdisc", [our_steps(state, seed) for seed in seeds], process_time() - began)
        if peer_runs:
            began = process_time()
            yield _row(state, "PFGPCI", [peer_steps(state, seeds[0], peer_runs)], process_time() - began)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["coverage", "placement"])
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--peer-runs", type=int, default=0)
    arguments = parser.parse_args()
    seeds = range(11, 11 + arguments.seeds)
    tables = {"coverage": coverage(seeds), "placement": placement(seeds, arguments.peer_runs)}
    for part in arguments.parts:
        for line in tables[part]:
            print(line, flush=True)
        print()


if __name__ == "__main__":
    main()
