"""The service's answers: the library's results, with what the store adds.

The API describes itself by these models, and the client reads its answers into them.
"""

from datetime import datetime
from functools import cache
from typing import Any, Literal, Self, cast, get_args

from pydantic import ConfigDict, Field, ValidationError

from lowdisc.generators import KINDS, DigitalNet, Iid, Lattice, PolynomialLattice, PrimeNet
from lowdisc.integration.results import Distribution, Integral, Step
from lowdisc.model import Model
from lowdisc.spaces.results import Evaluation, Ranking
from lowdisc.studies.results import Study
from lowdisc.summaries.results import Summary
from lowdisc.validation.results import Validation


class Answer(Model):
    """Further fields, such as those of a later release, are attributes too."""

    model_config = ConfigDict(extra="allow")

    id: str

    @classmethod
    def read(cls, fields: Any) -> Self:
        return cls.model_validate(fields, extra="allow")


class Job(Answer):
    """Work that the service has been asked for, as it stood when it was read."""

    kind: str
    description: str = ""
    """What it works on, in one line for people."""
    state: Literal["queued", "running", "succeeded", "failed", "cancelled"]
    stage: str | None = None
    """What it is doing, in a few words for people. Null once it has ended."""
    progress: float
    device: Literal["cpu", "gpu"] | None
    """Null until a worker takes the job."""
    seconds: float
    """How long it has computed, summed over its parts if it has any."""
    estimated_seconds: float | None = None
    """How long it should compute in all, as judged when it was accepted."""
    open_ended: bool = False
    """Whether it runs until a tolerance is met, so that the estimate is only a guess."""
    attempts: int
    """Above 1 if a worker died under it."""
    created_at: datetime
    owners: list[str]
    """The keys that asked for it."""
    result: dict[str, Any] | None
    """The resource, as its own GET returns it; in a list, only its `id`. Null again if it is deleted.

    A job that the time limit has stopped may have here what it had found.
    """
    error: str | None
    error_type: str | None = None
    """The error's stable code, as `urn:lowdisc:CODE`."""
    names: list[str] = Field(default_factory=list)
    """The names that a construction's result is to get."""

    @property
    def ended(self) -> bool:
        return self.state not in ("queued", "running")


class Stored(Answer):
    names: list[str]
    created_at: datetime | None = None
    """Absent for what is built in."""
    owners: list[str] | None = None
    """The keys that asked for it. Absent if it was made without one."""
    expires_at: datetime | None = None
    """Only for what can expire, and null while something stored depends on it."""


class Catalogued(Stored):
    origin: Literal["constructed", "imported", "built_in"]


class StoredLattice(Lattice, Catalogued):
    pass


class StoredPolynomialLattice(PolynomialLattice, Catalogued):
    pass


class StoredDigitalNet(DigitalNet, Catalogued):
    pass


class StoredPrimeNet(PrimeNet, Catalogued):
    pass


class StoredIid(Iid, Catalogued):
    n_min: None = None


class StoredEvaluation(Evaluation, Stored):
    generator: str
    """An id always means the same points, so this stays true if the generator is deleted."""


class StoredRanking(Ranking, Stored):
    pass


class StoredIntegral(Integral, Stored):
    request: dict[str, Any]
    steps: tuple[Step, ...] = ()
    """Its convergence: the stopping rule's earlier steps, or the results of the values' first rows."""


class StoredDistribution(Distribution, Stored):
    request: dict[str, Any]


class StoredSummary(Summary, Stored):
    request: dict[str, Any]


class StoredValidation(Validation, Stored):
    surrogate: str
    request: dict[str, Any]


class StoredStudy(Study, Stored):
    request: dict[str, Any]
    problem: str
    plot: str
    """The path of the SVG."""


StoredGenerator = StoredLattice | StoredPolynomialLattice | StoredDigitalNet | StoredPrimeNet | StoredIid

_GENERATORS = {cls.model_fields["kind"].default: cls for cls in get_args(StoredGenerator)}


@cache
def _stored_class(kind: str) -> type[StoredGenerator]:
    """A kind that has no class above gets one, so a new kind needs no change here."""
    cls = _GENERATORS.get(kind) or type(f"Stored{KINDS[kind].__name__}", (KINDS[kind], Catalogued), {})
    return cast(type[StoredGenerator], cls)


def as_generator(fields: dict[str, Any]) -> StoredGenerator:
    kind = _stored_class(fields["kind"])
    try:
        return kind.read(fields)
    except ValidationError:
        # Another release made it, from a request that this one would refuse.
        return kind.read(fields | {"request": None})
