"""From the decay b_j of a random field to the weights and the space that theory prescribes.

Each choice minimises the product of the CBC bound and a bound on the function's norm;
docs/choosing-a-rule.md gives the formulas and the papers.
"""

from dataclasses import dataclass
from math import comb, e, factorial, floor, inf, pi, sqrt
from typing import Any, Literal

import numpy as np
import scipy
from pydantic import Field

from lowdisc.common.arrays import Floats
from lowdisc.errors import InvalidRequest
from lowdisc.model import Model
from lowdisc.spaces import lognormal
from lowdisc.spaces.setting import Choices, Criterion, Space
from lowdisc.spaces.weights import (
    ExplicitWeights,
    Factorials,
    Pod,
    PowerLaw,
    Product,
    Regularity,
    Spod,
    log,
    log_sequence,
)

MAX_ALPHA = 4
# How far a rate stays below the limit of its space, at which the constant of the bound is infinite.
_DELTA = 0.05
# About the b_j at which a lognormal term weighs most.
_STRONG = 0.3


class Prescription(Model):
    """Explicit weights for a `regularity` description, and what is proven for them."""

    weights: ExplicitWeights
    space: Space
    alpha: int
    criterion: Criterion
    interlacing: int | None = None
    p: float
    """The summability exponent that was used."""
    lambda_: float = Field(serialization_alias="lambda")
    """The exponent of the CBC bound that the weights are fitted to."""
    rate: float | None
    """The goal's error is O(n^−rate), whatever the dimension. Absent where nothing is proven."""
    criterion_bounds: Literal["error", "squared_error", "fourth_power_of_error"]
    a: tuple[float, ...] | None = None
    """The lognormal space weights derivatives by exp(−2 a_j |y|)."""
    notes: tuple[str, ...]

    model_config = Model.model_config | {"serialize_by_alias": True}


@dataclass
class _Derivation:
    """The working state of `prescribe`: its inputs, the exponent p as adjusted so far, and the notes."""

    given: Regularity
    choices: Choices
    log_b: Floats
    p: float
    notes: list[str]

    def limit_rate(self, highest: float, lost: float, what: str) -> None:
        """Raise p, which keeps Σ b_j^p finite, until the rate 1/p − `lost` is below `highest`."""
        if 1 / self.p - lost >= highest:
            self.p = 1 / (highest - _DELTA + lost)
            self.notes.append(f"p was raised to {self.p:.4g}, to suit {what}.")

    def given_lambda(self, alpha: int) -> float | None:
        """The λ that the user gave, if the bound of a space of this smoothness has it."""
        lam = self.given.lambda_
        if lam is not None and 2 * alpha * lam <= 1:
            raise InvalidRequest(f"weights.lambda must exceed {1 / (2 * alpha):.4g} where alpha = {alpha}")
        return lam

    def order(self, power: float) -> Factorials:
        # A network's loss is a square, which turns |ν|! into (|ν| + 1)!.
        return Factorials(factorial_power=power, offset=int(self.given.goal == "dnn"))


def _exponent(given: Regularity, notes: list[str]) -> float:
    """The summability exponent p as given, or a little above 1/θ where b_j decays like j^−θ."""
    if isinstance(given.b, PowerLaw):
        decay = given.b.decay
        if given.p is not None and given.p * decay <= 1:
            notes.append("Σ b_j^p diverges for this p, so the constant of the rate grows with the dimension.")
    if given.p is not None:
        return max(given.p, 0.01)  # Any smaller one is raised anyway.
    if not isinstance(given.b, PowerLaw):
        terms = sorted(filter(None, given.b), reverse=True)
        if len(terms) < 2:
            raise InvalidRequest("weights.b has too few non-zero terms to show a decay; give weights.p")
        decay = -float(np.polyfit(log(np.arange(1, len(terms) + 1)), log(terms), 1)[0])
    if decay <= 1 + 1e-9:
        raise InvalidRequest(
            f"weights.b decays like j^{round(-decay, 6) + 0:.3g}, and the theory needs a decay above 1; "
            "give weights.p to go on without its guarantee"
        )
    p = 1.05 / decay if decay > 1.1 else (1 + 1 / decay) / 2
    notes.append(f"b_j decays like j^-{decay:.4g}, which gives p = {p:.4g}.")
    return p


def _values(logs: Floats) -> Any:
    if 700 < abs(logs.max()) < np.inf:
        raise InvalidRequest(
            "weights.b is so large or so small that its weights leave float64's range; rescale it"
        )
    return np.exp(logs).tolist()


def _stirling(n: int) -> Floats:
    """S(n, 1), …, S(n, n): the Stirling numbers of the second kind."""
    return np.array(
        [sum((-1) ** i * comb(m, i) * (m - i) ** n for i in range(m)) / factorial(m) for m in range(1, n + 1)]
    )


def _lognormal_terms(log_b: Floats, lam: float) -> tuple[Floats, Floats]:
    """a_j and log γ_j, as published."""
    b, eta = np.exp(log_b), (2 * lam - 1) / (4 * lam)
    a = (b + np.sqrt(b**2 + 2 * eta)) / 2
    # a − b = η/(2a), without the cancellation.
    norm = log(2 * log(2) ** 2 * eta / (2 * a)) + 2 * b**2 + scipy.special.log_ndtr(2 * b)
    return a, (2 * log_b - norm - lognormal.log_rho(a, lam)) / (1 + lam)


def _lognormal(derivation: _Derivation, lam: float) -> tuple[Floats, dict[str, Any]]:
    """log γ_j, and the fields of the space.

    The published γ_j falls like exp(−b_j²/η), so CBC would ignore the largest terms of a strong field.
    Raising finitely many weights keeps the proven rate.
    """
    log_b, fields = derivation.log_b, dict[str, Any](space="lognormal")
    if log_b.max() > log(2):
        log_b, fields["rate"] = np.minimum(log_b, log(_STRONG)), None
        derivation.notes.append(
            f"With b_j above 2 the proof's kernel cannot rank rules. Terms count as {_STRONG} at most, "
            "and no rate is proven."
        )
    a, log_gamma = _lognormal_terms(log_b, lam)
    if log_b.max() > 0:
        strong = log_b > log(_STRONG)
        a_limit, log_limit = _lognormal_terms(log([_STRONG]), lam)
        least = log_limit + log(lognormal.peaks(a_limit) / lognormal.peaks(a[strong]))
        log_gamma[strong] = np.maximum(log_gamma[strong], least)
        derivation.notes.append(f"Terms above {_STRONG} weigh at least as much as one of that size.")
    return log_gamma, fields | {"a": a.tolist()}


def _first_order(derivation: _Derivation) -> dict[str, Any]:
    """The affine and lognormal models with a randomly shifted rule: POD weights."""
    lam = derivation.given_lambda(1) or (
        derivation.p / (2 - derivation.p) if derivation.p > 2 / 3 else 1 / (2 - 2 * _DELTA)
    )
    polynomial = derivation.choices.kind == "polynomial_lattice"
    if derivation.given.model == "lognormal":
        log_gamma, own = _lognormal(derivation, lam)
    else:
        rho = 3**-lam / (4**lam - 2) if polynomial else 2 * scipy.special.zeta(2 * lam) / (2 * pi**2) ** lam
        log_gamma, own = (
            (2 * derivation.log_b - log(rho)) / (1 + lam),
            {"interlacing": 1} if polynomial else {},
        )
    weights = Pod(gamma=_values(log_gamma), order=derivation.order(2 / (1 + lam)))
    return {"space": "sobolev", "alpha": 1, "lambda_": lam, "rate": 1 / (2 * lam), "weights": weights} | own


def _interlaced(derivation: _Derivation) -> dict[str, Any]:
    """The affine model with an interlaced polynomial lattice rule: SPOD weights.

    A Walsh coefficient whose index has ν digits (or more, if ν = α) is at most 2^(−μ − ν) times the
    ν-th derivative (Yoshiki, 2017), and interlacing takes at most (α − 1) + … + (α − ν) off its μ. The
    usual constant, 2^(α(α−1)/2) for every ν, gives weights so heavy that CBC repeats its components.
    """
    alpha = (
        derivation.choices.interlacing
        or derivation.choices.alpha
        or min(floor(1 / derivation.p) + 1, MAX_ALPHA)
    )
    derivation.limit_rate(alpha, 0, f"an interlacing of {alpha}")
    nu = np.arange(1, alpha + 1)
    gamma = np.outer(derivation.log_b, nu) + log(2) * (np.cumsum(alpha - nu) - nu)
    weights = Spod(gamma=_values(gamma), order=derivation.order(1))
    fields = {"space": "walsh", "alpha": alpha, "interlacing": alpha, "criterion_bounds": "error"}
    return fields | {"weights": weights, "lambda_": derivation.p, "rate": 1 / derivation.p}


def _periodic_supremum(derivation: _Derivation) -> dict[str, Any]:
    """The periodic model under a supremum norm on the Fourier coefficients: SPOD weights."""
    alpha = derivation.choices.alpha or min(floor(1 / derivation.p) // 2 + 1, MAX_ALPHA)
    derivation.limit_rate(2 * alpha, 0, f"alpha = {alpha}")
    gamma = np.outer(derivation.log_b, np.arange(1, 2 * alpha + 1)) + log(_stirling(2 * alpha))
    weights = Spod(gamma=_values(gamma), order=derivation.order(1))
    fields = {"space": "korobov", "alpha": alpha, "criterion_bounds": "error"}
    return fields | {"weights": weights, "lambda_": derivation.p, "rate": 1 / derivation.p}


def _periodic(derivation: _Derivation) -> dict[str, Any]:
    """The periodic model in a Korobov space: SPOD weights, or their serendipitous product form."""
    if lam := derivation.given.lambda_:
        alpha, rate = derivation.choices.alpha or min(floor(1 / (2 * lam)) + 1, MAX_ALPHA), 1 / (2 * lam)
        derivation.given_lambda(alpha)
    else:
        alpha = derivation.choices.alpha or min(floor(1 / derivation.p + 0.5), MAX_ALPHA)
        derivation.limit_rate(alpha, 0.5, f"alpha = {alpha}")
        lam, rate = derivation.p / (2 - derivation.p), 1 / derivation.p - 0.5
    rho = 2 * scipy.special.zeta(2 * alpha * lam)
    fields: dict[str, Any] = {"space": "korobov", "alpha": alpha, "lambda_": lam, "rate": rate}
    if derivation.given.goal == "approximation":
        rho *= e ** (1 / e)
        fields |= {
            "rate": rate / 2,
            "criterion": "approximation",
            "criterion_bounds": "fourth_power_of_error",
        }
    kappa = 2 / (1 + lam)
    gamma = kappa * (np.outer(derivation.log_b, np.arange(1, alpha + 1)) + log(_stirling(alpha) / sqrt(rho)))
    if derivation.given.serendipitous:
        derivation.notes.append(f"The rate {rate / 2:.4g} is proven for the SPOD weights, not for these.")
        return fields | {"weights": Product(gamma=_values(np.logaddexp.reduce(gamma, axis=1))), "rate": None}
    return fields | {"weights": Spod(gamma=_values(gamma), order=derivation.order(kappa))}


def _refuse_without_theory(given: Regularity, choices: Choices) -> None:
    if given.model != "periodic" and given.goal == "approximation":
        raise InvalidRequest("weights.goal: approximation needs the periodic model")
    if given.model == "lognormal" and given.goal == "dnn":
        raise InvalidRequest("weights.goal: dnn needs the affine or the periodic model")
    if given.serendipitous and given.goal != "approximation":
        raise InvalidRequest("weights.serendipitous needs the periodic model with the goal approximation")
    if given.norm == "supremum" and (given.model != "periodic" or given.goal == "approximation"):
        raise InvalidRequest("weights.norm: supremum needs the periodic model, for integration or dnn")
    if choices.kind == "polynomial_lattice" and given.model != "affine":
        raise InvalidRequest(f"kind: the {given.model} model needs a lattice, not a polynomial_lattice")


def prescribe(given: Regularity, choices: Choices, dimension: int) -> Prescription:
    """The weights for `given`, and the space, alpha and criterion that `choices` leaves open."""
    _refuse_without_theory(given, choices)
    log_b = log_sequence(given.b, dimension, "b")
    notes: list[str] = []
    try:
        p = _exponent(given, notes)
    except InvalidRequest:
        if given.lambda_ is None:
            raise
        p = inf  # A given λ needs no p.
    derivation = _Derivation(given, choices, log_b, p, notes)
    if given.model == "periodic":
        fields = _periodic_supremum(derivation) if given.norm == "supremum" else _periodic(derivation)
    elif (
        choices.kind == "polynomial_lattice"
        and choices.space != "sobolev"
        and 1 not in (choices.interlacing, choices.alpha)
    ):
        fields = _interlaced(derivation)
    else:
        fields = _first_order(derivation)
    fields = {"criterion": "integration", "criterion_bounds": "squared_error"} | fields
    if given.lambda_ is not None:
        if fields["criterion_bounds"] == "error":
            raise InvalidRequest(
                "weights.lambda: interlaced and `supremum` weights have none; give weights.p"
            )
        needed = 2 * given.lambda_ / (1 + given.lambda_)
        if p > needed * (1 + 1e-12):
            notes.append(f"No rate is proven: this λ needs Σ b_j^p < ∞ for p = {needed:.4g}.")
            fields["rate"], derivation.p = None, needed
    if given.goal == "dnn" and fields["rate"] is not None:
        notes.append(
            f"The loss is integrated at the rate {fields['rate']:.4g}; its square root at half of it."
        )
        fields["rate"] /= 2

    wanted = {"space": choices.space, "alpha": choices.alpha, "criterion": choices.criterion}
    if (
        choices.space is None
        and choices.kind == "lattice"
        and (choices.criterion == "approximation" or (choices.alpha or 1) > 1)
    ):
        wanted["space"] = "korobov"
    if choices.alpha is None and choices.space == "sobolev":
        wanted["alpha"] = 1
    for name, chosen in wanted.items():
        if chosen not in (None, fields[name]):
            notes.append(f"The theory takes {name} = {fields[name]}; no rate is proven for {chosen}.")
            fields |= {name: chosen, "rate": None}
    if fields["criterion"] == "approximation":
        fields["criterion_bounds"] = "fourth_power_of_error"
    elif fields["criterion_bounds"] != "error":
        fields["criterion_bounds"] = "squared_error"
    if fields["space"] != "lognormal":
        fields["a"] = None
    return Prescription(**fields, p=derivation.p, notes=tuple(notes))
