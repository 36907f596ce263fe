"""The jobs on which `estimates` measures. Each has the level from which it runs."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from lowdisc.campaigns import rules
from lowdisc.campaigns.settings import CampaignSettings, LearnRequest, ReportRequest, RunsRequest
from lowdisc.fields.requests import FieldRequest
from lowdisc.integration.multilevel.requests import MultilevelRequest
from lowdisc.integration.requests import DistributionRequest, IntegralRequest
from lowdisc.observations.upload import Upload
from lowdisc.spaces.requests import EvaluateRequest, GeneratorRequest, RankRequest
from lowdisc.studies.cost_requests import CostStudyRequest
from lowdisc.studies.requests import StudyRequest
from lowdisc.summaries.requests import SummaryRequest
from lowdisc.surrogates.methods import METHODS
from lowdisc.surrogates.model.queries import BulkRequest
from lowdisc.validation.requests import ValidationRequest
from lowdisc_workers import kinds
from lowdisc_workers.jobs.records import Order, Record
from lowdisc_workers.store import arrays, campaigns
from lowdisc_workers.store.resources import Store

Run = Callable[[Order], Record]
Fields = dict[str, Any]

_PRODUCT = {"type": "product", "gamma": {"decay": 2}}
_POD = {"type": "regularity", "model": "affine", "b": {"scale": 0.5, "decay": 2.5}}
_SPOD = _POD | {"model": "periodic"}

_ORDERS: dict[str, Callable[[Store, Fields], Order]] = {
    "generator": lambda store, body: kinds.generators.order_construction(store, GeneratorRequest(**body)),
    "evaluation": lambda store, body: kinds.generators.order_evaluation(
        store, body.pop("of"), EvaluateRequest(**body)
    ),
    "ranking": lambda store, body: kinds.generators.order_ranking(store, RankRequest(**body)),
    "surrogate": lambda store, body: kinds.surrogates.order_fit(
        store, METHODS[body.get("method", "gp")](**body)
    ),
    "prediction": lambda store, body: kinds.predictions.order_prediction(store, BulkRequest(**body)),
    "integral": lambda store, body: kinds.integrals.order_integral(store, IntegralRequest(**body)),
    "distribution": lambda store, body: kinds.integrals.order_distribution(
        store, DistributionRequest(**body)
    ),
    "summary": lambda store, body: kinds.summaries.order_summary(store, SummaryRequest(**body)),
    "multilevel": lambda store, body: kinds.multilevel.order_multilevel(store, MultilevelRequest(**body)),
    "cost_study": lambda _, body: kinds.multilevel.order_cost_study(CostStudyRequest(**body)),
    "study": lambda store, body: kinds.studies.order_study(store, StudyRequest(**body)),
    "validation": lambda store, body: kinds.validations.order_validation(store, ValidationRequest(**body)),
    "field": lambda store, body: kinds.fields.order_field(store, FieldRequest(**body)),
    "report": lambda store, body: kinds.campaigns.order_report(
        store, _campaign(store, **body).ref.id, ReportRequest()
    ),
    "stage": lambda store, body: kinds.campaigns.order_learning(
        store, _campaign(store, **body).ref.id, LearnRequest()
    ),
    "placement": lambda store, body: kinds.campaigns.order_placement(
        ledger := _campaign(store, **body, goal={"threshold": 1.9}), rules.PlacementDue(ledger.state, 8)
    ),
}


class Case(NamedTuple):
    kind: str
    level: int
    label: str
    body: Fields

    def order(self, store: Store, run: Run) -> Order:
        """A `surrogate` in the body is first fitted, and an array uploaded."""
        body = dict(self.body)
        for name, given in self.body.items():
            if name == "surrogate":
                body[name] = run(Case("surrogate", 0, "", given).order(store, run)).key
            elif callable(given):
                store.put(draft := arrays.draft(Upload(given())))
                body[name] = {"array": draft.ref.id}
        return _ORDERS[self.kind](store, body)


def _smooth(x: Any, outputs: int = 1) -> Any:
    inner = x @ np.arange(1.0, x.shape[1] + 1) ** -2
    return np.exp(np.sin(np.outer(inner, np.linspace(1, 3, outputs))) / 1.5)


def _uniform(*shape: int) -> Any:
    return np.random.default_rng(0).random(shape)


def _campaign(store: Store, runs: int, dimension: int, **settings: Any) -> campaigns.RedisLedger:
    inputs = [{"name": f"x{j}", "distribution": "uniform", "lower": 0, "upper": 1} for j in range(dimension)]
    made = campaigns.create(store, CampaignSettings(name="proof", inputs=inputs, outputs=["y"], **settings))
    asked = rules.ask(ledger := campaigns.RedisLedger(store, made.id), RunsRequest(count=runs, place=False))
    values = _smooth(np.array([list(run.x.values()) for run in asked]))
    rules.tell(ledger, Upload(np.column_stack([[run.run for run in asked], values]), names=("run", "y")))
    return campaigns.RedisLedger(store, made.id)


def _problem(name: str = "algebraic", **fields: Any) -> Fields:
    return {"problem": {"name": name, **fields}}


def _square(cells: int, **fields: Any) -> Fields:
    return _problem("elliptic", space_dimension=2, cells=cells, **fields)


def _design(n: int, dimension: int, generator: str = "lattice2", **fields: Any) -> Fields:
    return {"design": {"generator": generator, "n": n, "dimension": dimension, "seed": 1, **fields}}


def _on(n: int, dimension: int, problem: Fields | None = None, **fields: Any) -> Fields:
    return _design(n, dimension, **fields) | {"values": problem or _problem()}


def _table(runs: int, dimension: int, outputs: int = 1) -> Fields:
    x = partial(_uniform, runs, dimension)
    return {"x": x, "values": lambda: _smooth(x(), outputs)}


def _rule(n: int, dimension: int, weights: Fields | None = _PRODUCT, **fields: Any) -> Fields:
    return {"n": n, "dimension": dimension, "weights": weights, **fields}


def _generators() -> Iterator[Case]:
    for level, label, body in (
        (0, "2^14 × 20", _rule(1 << 14, 20)),
        (1, "1,021 × 1,000", _rule(1021, 1000)),
        (1, "2^20 × 100", _rule(1 << 20, 100)),
        (1, "1,000,003 × 30", _rule(1_000_003, 30)),
        (2, "2^24 × 20", _rule(1 << 24, 20)),
        (1, "POD, 2^18 × 100", _rule(1 << 18, 100, _POD)),
        (1, "POD, 64 × 5,000", _rule(64, 5000, _POD)),
        (1, "SPOD, 2^16 × 50", _rule(1 << 16, 50, _SPOD)),
        (1, "α = 2, 2^18 × 20", _rule(1 << 18, 20, alpha=2)),
        (1, "α = 3, 2^18 × 20", _rule(1 << 18, 20, alpha=3)),
        (1, "embedded, 2^18 × 50", _rule(1 << 18, 50, n_min=256)),
        (1, "approximation, 2^16 × 50", _rule(1 << 16, 50, criterion="approximation")),
        (1, "interlaced, 2^16 × 50", _rule(1 << 16, 50, kind="polynomial_lattice", interlacing=2)),
        (1, "Sobol', 2^14 × 30", _rule(1 << 14, 30, kind="sobol")),
        (1, "Korobov, 16,381 × 20", _rule(16381, 20, search="korobov")),
        (1, "spectral, 2^16 × 20", _rule(1 << 16, 20, None, criterion="spectral")),
        (1, "t-value, 2^14 × 20", _rule(1 << 14, 20, None, criterion="t_value", kind="sobol")),
    ):
        yield Case("generator", level, label, body)
    for level, label, of, body in (
        (0, "2^14 × 20", "lattice2", _rule(1 << 14, 20)),
        (1, "2^20 × 500", "lattice2", _rule(1 << 20, 500)),
        (1, "POD, Sobol', 2^18 × 100", "sobol", _rule(1 << 18, 100, _POD | {"p": 0.9})),
        (1, "pairs, 2^16 × 100", "lattice2", _rule(1 << 16, 100, orders=[2])),
        (1, "spectral, 2^20 × 100", "lattice2", _rule(1 << 20, 100, None, criterion="spectral")),
        (1, "t-value, 2^16 × 100", "sobol", _rule(1 << 16, 100, None, criterion="t_value")),
    ):
        yield Case("evaluation", level, label, body | {"of": of})
    built_in = {"generators": ["lattice", "lattice2", "sobol"]}
    yield Case("ranking", 0, "2^10 × 10", _rule(1 << 10, 10) | built_in)
    yield Case("ranking", 1, "2^20 × 100", _rule(1 << 20, 100) | built_in)


_FAST = {"family": "fast"}
_SMALL, _DENSE, _LARGE = _on(64, 3) | _FAST, _table(512, 10), _on(1 << 14, 10) | _FAST


def _surrogates() -> Iterator[Case]:
    for level, label, body in (
        (0, "fast, elliptic on 64 × 64 cells", _on(64, 4, _square(64)) | _FAST),
        (2, "fast, elliptic on 256 × 256 cells", _on(64, 4, _square(256)) | _FAST),
        (
            2,
            "fast, elliptic on 24³ cells",
            _on(64, 4, _problem("elliptic", space_dimension=3, cells=24)) | _FAST,
        ),
        (1, "fast, 2^14 × 10", _LARGE),
        (2, "fast, 2^18 × 20", _on(1 << 18, 20) | _FAST),
        (1, "fast, 1,089 outputs", _on(1024, 10, _square(32, output="solution")) | _FAST),
        (1, "gp, 64 × 8", _table(64, 8)),
        (1, "gp, 512 × 10", _DENSE),
        (1, "gp, 256 × 5, 4 outputs", _table(256, 5, 4)),
        (2, "gp, 256 × 100", _table(256, 100)),
        (2, "gp, 4,096 × 10", _table(4096, 10)),
        (2, "gp, 20,000 × 5", _table(20_000, 5)),
        (2, "gp, 289 outputs", _on(256, 10, _square(16, output="solution"))),
        (2, "gp with gradients, 100 × 5", _table(100, 5) | {"gradients": partial(_uniform, 100, 5)}),
        (1, "kernel, 2^18 × 20", _on(1 << 18, 20) | {"method": "kernel", "weights": _PRODUCT}),
        (1, "trig, 2^16 × 20", _on(1 << 16, 20) | {"method": "trig", "weights": _PRODUCT}),
        (1, "dnn, 512 × 20", _on(512, 20) | {"method": "dnn"}),
        (2, "dnn, 8,192 × 20", _on(8192, 20) | {"method": "dnn"}),
        (
            1,
            "dnn by adam, 512 × 20",
            _on(512, 20) | {"method": "dnn", "optimizer": "adam", "max_epochs": 2000},
        ),
    ):
        yield Case("surrogate", level, label, body)
    yield Case("validation", 0, "fast, 64 × 3", {"surrogate": _SMALL} | _problem())
    yield Case("validation", 2, "gp, 512 × 10", {"surrogate": _DENSE})
    yield Case(
        "prediction",
        1,
        "variance of 16 runs, 2^21 points",
        {"surrogate": _table(16, 1), "variance": True} | _design(1 << 21, 1, "sobol"),
    )
    yield Case(
        "prediction",
        1,
        "fast with variance, 2^11 points",
        {"surrogate": _LARGE, "variance": True} | _design(1 << 11, 10, "sobol"),
    )
    yield Case("prediction", 0, "2^12 points", {"surrogate": _SMALL} | _design(1 << 12, 3, "sobol"))
    yield Case("prediction", 1, "2^22 points", {"surrogate": _SMALL} | _design(1 << 22, 3, "sobol"))
    yield Case("prediction", 1, "fast, 2^14 points", {"surrogate": _LARGE} | _design(1 << 14, 10, "sobol"))
    yield Case(
        "prediction",
        1,
        "variance, 2^16 points",
        {"surrogate": _DENSE, "variance": True} | _design(1 << 16, 10, "sobol"),
    )


def _integrals() -> Iterator[Case]:
    keister, asian = (
        {"values": _problem("keister"), "dimension": 10},
        {"values": _problem("asian"), "dimension": 64},
    )
    for level, label, body in (
        (0, "keister to 0.1", keister | {"abs_tol": 0.1}),
        (1, "keister to 0.002", keister | {"abs_tol": 0.002}),
        (1, "asian to 1e-4", asian | {"abs_tol": 1e-4}),
        (1, "elliptic to 1e-9", {"values": _square(32), "dimension": 20, "abs_tol": 1e-9}),
        (1, "bayesian, keister to 0.05", keister | {"abs_tol": 0.05, "method": "bayesian"}),
        (2, "expensive, asian to 0.003", asian | {"dimension": 8, "abs_tol": 0.003, "expensive": True}),
        (1, "2^22 × 100", _on(1 << 18, 100, replications=16)),
        (1, "4,225 outputs", _on(256, 10, _square(64, output="solution"), replications=8)),
        (1, "2^22 values", _design(1 << 18, 5, replications=16) | {"values": partial(_uniform, 16, 1 << 18)}),
        (1, "of a surrogate", {"surrogate": _DENSE}),
    ):
        yield Case("integral", level, label, body)
    for level, n in ((0, 64), (1, 1 << 13)):
        body = _problem("asian", output="average") | _design(n, 12, "sobol", replications=16)
        yield Case("distribution", level, f"asian, 16 × {n:,}", body | {"t": [90, 100, 110]})
    yield Case("distribution", 1, "of a surrogate", {"surrogate": _DENSE, "t": [1.5, 1.7]})
    for level, n in ((0, 256), (1, 1 << 16)):
        yield Case(
            "summary", level, f"counted, 16 × {n:,}", _on(n, 5, replications=16) | {"method": "empirical"}
        )
    yield Case("summary", 1, "by a fit, 128 × 5", _on(128, 5, generator="sobol"))
    yield Case("summary", 1, "of a surrogate", {"surrogate": _DENSE})
    yield Case("summary", 2, "of a fast surrogate", {"surrogate": _LARGE})
    square = _problem("elliptic", space_dimension=2) | {"dimension": 20}
    yield Case("multilevel", 0, "asian to 0.1", _problem("asian") | {"abs_tol": 0.1})
    yield Case("multilevel", 1, "asian to 0.002", _problem("asian") | {"abs_tol": 0.002})
    yield Case("multilevel", 1, "elliptic to 1e-5", square | {"abs_tol": 1e-5})
    yield Case("multilevel", 2, "elliptic to 1e-6", square | {"abs_tol": 1e-6})


def _others() -> Iterator[Case]:
    yield Case("study", 0, "keister to 128", _problem("keister") | {"dimension": 3, "n": [64, 128]})
    yield Case(
        "study", 1, "algebraic to 2^16", _problem() | {"dimension": 50, "n": {"from": 64, "to": 1 << 16}}
    )
    methods = ["bayesian", "dense_gp", "gp", "kernel"]
    yield Case(
        "study",
        1,
        "surrogates to 512",
        _problem() | {"dimension": 10, "n": [256, 512], "methods": methods, "replications": 4},
    )
    yield Case(
        "study",
        1,
        "elliptic to 32 × 32 cells",
        _square(8) | {"dimension": 10, "n": 256, "cells": [8, 16, 32]},
    )
    line = _problem("elliptic") | {"dimension": 8, "replications": 2}
    yield Case(
        "cost_study", 0, "elliptic to 1e-3", line | {"tolerances": [1e-3], "methods": ["multilevel_qmc"]}
    )
    yield Case("cost_study", 1, "elliptic to 1e-5", line | {"tolerances": [1e-4, 1e-5], "replications": 4})
    yield Case("field", 0, "100 points", {"points": partial(_uniform, 100, 2), "length": 0.3})
    yield Case("field", 1, "20,000 points", {"points": partial(_uniform, 20_000, 2), "length": 0.3})
    yield Case(
        "field",
        2,
        "20,000 points, 200 modes",
        {"points": partial(_uniform, 20_000, 2), "length": 0.05, "modes": 200},
    )
    yield Case("field", 1, "a grid of 512 × 512", {"grid": [512, 512], "length": 0.05})
    yield Case("field", 1, "a grid of 256 × 256, padded", {"grid": [256, 256], "length": 0.5})
    for kind in ("report", "placement", "stage"):
        yield Case(kind, 0, "8 × 1", {"runs": 8, "dimension": 1})
        yield Case(kind, 1, "128 × 8", {"runs": 128, "dimension": 8})
        yield Case(kind, 2, "2,048 × 8", {"runs": 2048, "dimension": 8})


def cases() -> list[Case]:
    return [*_generators(), *_surrogates(), *_integrals(), *_others()]
