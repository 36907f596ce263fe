"""Summaries of a surrogate and of values, and campaigns.

A campaign's library is a folder, whose journal goes to the disk at each change. Each call makes a new one.
"""

import json
import tempfile
from collections.abc import Callable
from functools import cache, partial
from itertools import count
from typing import Any

import numpy as np

import lowdisc
from benchmarks.inputs import BOREHOLE, borehole
from benchmarks.wide.bench import Bench
from benchmarks.wide.case import Case, Work
from benchmarks.wide.twins import on_service, stored

FIGURES = {"quantiles": [0.05, 0.5, 0.999], "thresholds": [200]}
SETTINGS = {"inputs": BOREHOLE, "outputs": ["flow"]}

_numbers = count()


def _of_surrogate(bench: Bench, n: int) -> Work:
    model = lowdisc.fit(borehole, n=n, inputs=BOREHOLE)
    remote = cache(lambda: bench.client.fit(borehole, n=n, inputs=BOREHOLE))
    return Work(
        partial(lowdisc.summarize, model, **FIGURES),
        *on_service(
            bench,
            "summaries",
            "summarize",
            lambda: FIGURES | {"surrogate": remote().id},
            lambda on, **job: on.summarize(remote(), **FIGURES, **job),
        ),
        store=remote,
    )


def _of_values(bench: Bench, n: int) -> Work:
    """The floor sorts the values."""
    design = {"generator": "sobol", "n": n, "seed": 1, "replications": 8, "inputs": BOREHOLE}
    values = borehole(lowdisc.Design(**design).points().reshape(8 * n, -1)).reshape(8, n)
    fields, array = FIGURES | {"design": design, "method": "empirical"}, stored(bench, values)
    client = partial(lowdisc.Client.summarize, source=values, **fields)
    return Work(
        partial(lowdisc.summarize, values, **fields),
        *on_service(bench, "summaries", "summarize", lambda: fields | {"values": array()}, client),
        floor=partial(np.sort, values, None),
    )


def _results(runs: list[dict[str, Any]]) -> list[dict[str, Any]]:
    flows = borehole(np.array([list(one["x"].values()) for one in runs]))
    return [{"run": one["run"], "flow": flow} for one, flow in zip(runs, flows.tolist(), strict=True)]


def _campaign(batch: int, last: Callable[[Any], Any] | None, bench: Bench, runs: int) -> Work:
    """Ask for the runs and tell their results, a batch at a time. `last` then gets the campaign."""
    batch = min(batch, runs)

    def go(campaign: lowdisc.BaseCampaign) -> None:
        for _ in range(runs // batch):
            campaign.tell(_results([{"run": one.run, "x": one.x} for one in campaign.ask(batch)]))
        if last:
            last(campaign)

    def library() -> None:
        with tempfile.TemporaryDirectory() as folder:
            go(lowdisc.Campaign(folder, **SETTINGS))

    def http() -> None:
        path = f"campaigns/{json.loads(bench.http('campaigns', SETTINGS))['id']}"
        for _ in range(runs // batch):
            given = json.loads(bench.http(f"{path}/runs", {"count": batch}))["runs"]
            bench.http(f"{path}/results", _results(given))

    return Work(
        library, None if last else http, lambda: go(bench.client.campaign(**SETTINGS, seed=next(_numbers)))
    )


def _program(bench: Bench, runs: int) -> Work:
    def command() -> None:
        file = bench.folder / f"sum{(seed := next(_numbers))}.toml"
        inputs = "[inputs]\na = { lower = 0, upper = 1 }\nb = { lower = 1, upper = 3 }"
        program = '[program]\ncommand = ["awk", "BEGIN { print {a} + {b} }"]'
        file.write_text(f'outputs = ["y"]\nruns = {runs}\njobs = 2\nseed = {seed}\n{inputs}\n{program}\n')
        bench.command("run", file.name, "--quiet")

    return Work(command=command, store=lambda: bench.url)


CASES = [
    Case("Summary of the borehole's surrogate from 64 runs", _of_surrogate, 64, 640, quick=16),
    Case("Tiny: summary of 8 × 16 values", _of_values, 16, 128),
    Case("Summary of 8 × 2^17 values", _of_values, 2**17, 2**14),
    Case("Ask and tell 100 runs, one at a time", partial(_campaign, 1, None), 100, 1000, quick=3),
    Case("Ask and tell 50,000 runs, 5,000 at a time", partial(_campaign, 5000, None), 50_000, 5000, quick=50),
    Case(
        "200 runs and their report", partial(_campaign, 200, lambda one: one.report(**FIGURES)), 200, quick=8
    ),
    Case("200 runs and a learned lattice", partial(_campaign, 200, lambda one: one.learn()), 200, quick=0),
    Case("`lowdisc run`: 200 runs of `awk`, and the report", _program, 200, quick=4),
]
