"""The service's answers: the library's results, with what the store adds to them."""

from typing import Any, Literal, Self

from pydantic import ConfigDict, ValidationError

from lowdisc.client.jobs import UNFINISHED
from lowdisc.construction.requests import Evaluation
from lowdisc.generators import DigitalNet, Lattice, PolynomialLattice
from lowdisc.integration.results import Distribution, Integral
from lowdisc.model import Model
from lowdisc.points.builtin import Iid
from lowdisc.studies.results import Study


class Stored(Model):
    """Further fields, such as `created_at` and those of a later release, are attributes too."""

    model_config = ConfigDict(extra="allow")

    id: str

    @classmethod
    def read(cls, fields: Any) -> Self:
        return cls.model_validate(fields, extra="allow")


class Job(Stored):
    kind: str
    state: Literal["queued", "running", "succeeded", "failed", "cancelled"]
    progress: float
    result: dict[str, Any] | None
    error: str | None

    @property
    def ended(self) -> bool:
        return self.state not in UNFINISHED


class StoredLattice(Lattice, Stored):
    pass


class StoredPolynomialLattice(PolynomialLattice, Stored):
    pass


class StoredDigitalNet(DigitalNet, Stored):
    pass


class StoredIid(Iid, Stored):
    pass


class StoredEvaluation(Evaluation, Stored):
    pass


class StoredIntegral(Integral, Stored):
    pass


class StoredDistribution(Distribution, Stored):
    pass


class StoredStudy(Study, Stored):
    pass


StoredGenerator = StoredLattice | StoredPolynomialLattice | StoredDigitalNet | StoredIid

_GENERATORS: dict[str, type[StoredGenerator]] = {
    "lattice": StoredLattice,
    "polynomial_lattice": StoredPolynomialLattice,
    "digital_net": StoredDigitalNet,
    "iid": StoredIid,
}


def as_generator(fields: dict[str, Any]) -> StoredGenerator:
    kind = _GENERATORS[fields["kind"]]
    try:
        return kind.read(fields)
    except ValidationError:
        # Another release made it, from a request that this one would refuse.
        return kind.read(fields | {"request": None})
