"""What a network does between its training points, where the user has no values.

The witness's error h is known, and so is its distance d from the final network at fresh points. The final
network's error then lies between |d − h| and d + h.
"""

from typing import NamedTuple

from lowdisc.backend import Backend
from lowdisc.points.builtin import builtin
from lowdisc.points.design import ResolvedDesign
from lowdisc.points.generate import PointSet
from lowdisc.surrogates.dnn.network import Network, rms
from lowdisc.surrogates.dnn.training import Trained
from lowdisc.surrogates.dnn.validation import FEWEST_POINTS, fresh

_PROBES, _NUMBERS = 2048, 1 << 21
# The witness is better for certain if d > 2h. It is taken, with a margin, if d is also this share of the
# values' spread: below that, h may merely reflect what the design cannot see.
_WORSE, _FAR = 2.5, 0.05
# An error is worth a sentence if it is so many times the training error, and this share of the spread.
_SURPRISING, _NOTABLE = 10, 0.01


class Verdict(NamedTuple):
    network: Network
    error: float | None
    """An estimate of its error at new points."""
    withdrawn: float = 0
    """If the network is the witness, its distance from the final one."""


def judge(trained: Trained, design: ResolvedDesign, backend: Backend, spread: float, free: bool) -> Verdict:
    """The final network or, if one is `free` to miss the tolerance, a witness that is clearly better."""
    if trained.witness is None:
        return Verdict(trained.network, None)
    (witness, error), sizes = trained.witness, trained.network.sizes
    count = max(FEWEST_POINTS, min(_PROBES, _NUMBERS // (sizes[0] + sizes[-1])))
    x = PointSet(builtin("iid"), fresh(design, count)).array()
    distance = rms(trained.network(x, backend) - witness(x, backend))
    if free and distance > max(_WORSE * error, _FAR * spread):
        return Verdict(witness, error, distance)
    return Verdict(trained.network, max(error, distance))


def advice(verdict: Verdict, training_error: float, error: float | None, spread: float) -> list[str]:
    """For a network with this measured or estimated `error` at new points."""

    def size(number: float) -> str:
        return f"{number / spread:.0%} of the values' standard deviation" if spread else f"{number:.2g}"

    if verdict.withdrawn:
        finding = (
            f"This network was fitted to a part of the points. Fitting all of them closely moved it by "
            f"{size(verdict.withdrawn)} between the points, far more than it errs at the others."
        )
    elif error is not None and error > max(_SURPRISING * training_error, _NOTABLE * spread):
        finding = f"Between the points the error may be {size(error)}, far above the training error."
    else:
        return []
    return [
        f"{finding} The values may be noisy, singular or too few. For noise, set tolerance to its size; for "
        "a function of normal variables, use measure=normal; otherwise take more points, or a gp."
    ]
