"""How well summaries cover, and how many runs a small probability takes, beside QMCPy's `PFGPCI`.

    python -m benchmarks.summaries [coverage] [placement] [--seeds 1] [--peer-runs 0]

With `--peer-runs 128`, `PFGPCI` gets up to so many runs. It needs QMCPy and GPyTorch, and takes minutes.
"""

import argparse
import warnings
from collections.abc import Iterator
from functools import cache
from time import process_time
from typing import Any, NamedTuple

import numpy as np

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

    @property
    def is_done(self) -> bool:
        return max(self.upper - self.estimate, self.estimate - self.lower) < TOLERANCE * self.estimate


def first_runs(state: LimitState) -> int:
    return max(16, 1 << (4 * state.dimension - 1).bit_length())


def our_steps(state: LimitState, seed: int) -> list[Step]:
    threshold, steps = reference(state)[2][-1], list[Step]()
    model = lowdisc.fit(state, design=design_of(state, first_runs(state), seed))
    while True:
        found = lowdisc.summarize(model, quantiles=[], thresholds=[threshold], bins=1, seed=seed).exceedance[
            0
        ]
        steps.append(Step(model.runs, found.estimate / GOAL, found.lower / GOAL, found.upper / GOAL))
        if steps[-1].is_done or model.runs >= MOST_RUNS:
            return steps
        model = model.extend(state, x=place_runs(model, threshold, BATCH, seed=seed))


def peer_steps(state: LimitState, seed: int, most_runs: int) -> list[Step]:
    """With our first runs' number and confidence, and a new fit for each batch. Its defaults otherwise."""
    import gpytorch  # type: ignore[import-not-found]
    import qmcpy  # type: ignore[import-not-found]
    import torch  # type: ignore[import-not-found]

    def on_cube(unit: Floats) -> Floats:
        return state.on_cube(unit.reshape(-1, state.dimension)).reshape(unit.shape[:-1])

    torch.set_num_threads(1)
    noise = gpytorch.constraints.Interval(1e-12, 1e-8)
    rule = qmcpy.PFGPCI(
        qmcpy.CustomFun(qmcpy.Uniform(qmcpy.DigitalNetB2(state.dimension, seed=seed)), on_cube),
        failure_threshold=reference(state)[2][-1],
        failure_above_threshold=True,
        abs_tol=TOLERANCE * GOAL,
        alpha=0.05,
        n_init=first_runs(state),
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
    return [Step(*row) for row in zip(*columns, strict=True)]


def _row(state: LimitState, method: str, trials: list[list[Step]], seconds: float) -> str:
    def accurate(steps: list[Step]) -> float:
        """The runs from which on the estimate is within the tolerance."""
        wrong = [step.runs for step in steps if abs(step.estimate - 1) > TOLERANCE]
        return next((step.runs for step in steps if step.runs > max(wrong, default=0)), np.inf)

    most = max(steps[-1].runs for steps in trials)
    done = [steps[-1].runs if steps[-1].is_done else np.inf for steps in trials]
    medians = np.median(done), np.median([accurate(steps) for steps in trials])
    runs = " | ".join(f"{one:.0f}" if one < np.inf else f"over {most}" for one in medians)
    last = "{:.2f} ({:.2f} to {:.2f})".format(*np.median([steps[-1][1:] for steps in trials], axis=0))
    hits = [step.lower <= 1 <= step.upper for steps in trials for step in steps]
    covered = f"{sum(hits)} of {len(hits)}"
    return f"| {state.name} | {method} | {runs} | {last} | {covered} | {seconds / len(trials):.0f} |"


def placement(seeds: range, peer_runs: int) -> Iterator[str]:
    yield "| function | method | runs to ±10% | to an error of 10% | last P ÷ 1e-4 | cover | seconds |"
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
