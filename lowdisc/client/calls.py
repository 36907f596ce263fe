"""`Client`: one method for each thing that the service does."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal, cast

import numpy.typing as npt

from lowdisc.client.answers import (
    StoredDistribution,
    StoredEvaluation,
    StoredGenerator,
    StoredIntegral,
    StoredLattice,
    StoredPolynomialLattice,
    StoredStudy,
    as_generator,
)
from lowdisc.client.integrals import integrate
from lowdisc.client.samples import Values
from lowdisc.client.session import File, Session, content, encode, id_of, plain
from lowdisc.client.surrogate import RemoteSurrogate, fit
from lowdisc.client.transport import path
from lowdisc.errors import InvalidRequest
from lowdisc.generators import Generator
from lowdisc.model import Model
from lowdisc.points.builtin import NAMES, builtin
from lowdisc.points.design import AnyGenerator, Design
from lowdisc.spaces.regularity import Prescription
from lowdisc.spaces.requests import EvaluateRequest, GeneratorRequest

if TYPE_CHECKING:
    from lowdisc.client.engine import Engine
    from lowdisc.integration.requests import DistributionRequest
    from lowdisc.studies.requests import StudyRequest

Known = StoredGenerator | str
"""A generator that the service has, or its id or name."""


def _fields(request: Model | None, fields: dict[str, Any]) -> dict[str, Any]:
    if callable(request):
        raise InvalidRequest("the service takes a built-in problem here; for your function use the library")
    return {**(plain(request) or {}), **fields}


class Client(Session):
    """A Lowdisc service. Threads can share one.

    The `fields` of a method are those of its HTTP request. A method that starts a job waits for it,
    and also takes `recompute=True`.
    """

    def health(self) -> dict[str, Any]:
        """The service's version and workers, once one is ready."""
        return dict(self.transport.json("GET", path("health")))

    def points(self, generator: Known | Design | Mapping[str, Any], **design: Any) -> npt.NDArray[Any]:
        """The points of a design, of shape [replications ×] count × dimension."""
        whole = isinstance(generator, Design | Mapping)
        given = plain(generator if whole else {"generator": generator})
        return self._fetch(path("points"), given | plain(design))

    def engine(self, generator: Known, /, *, dimension: int | None = None, **design: Any) -> "Engine":
        """The generator's sequence as a `scipy.stats.qmc.QMCEngine`."""
        from lowdisc.client.engine import Engine  # scipy.stats is slow to import.

        return Engine(self, id_of(generator), dimension=dimension, **design)

    def construct(
        self, request: GeneratorRequest | None = None, /, **fields: Any
    ) -> StoredLattice | StoredPolynomialLattice:
        """Construct a generator, component by component."""
        found = as_generator(self.run("generators", **_fields(request, fields)))
        return cast(StoredLattice | StoredPolynomialLattice, found)

    def weights(self, **fields: Any) -> Prescription:
        """The explicit weights, the space and the proven rate that `regularity` weights stand for."""
        found = self.transport.json("POST", path("weights"), body=encode(fields))
        return Prescription.model_validate({"rate": None, "lambda_": found["lambda"]} | found, extra="ignore")

    def generator(self, generator: Known) -> StoredGenerator:
        """A generator, by its id or a name."""
        return as_generator(self.get("generators", generator))

    def rule(self, generator: Known) -> AnyGenerator:
        """As `generator`, but a built-in one, which is large and the same everywhere, is not fetched."""
        return (
            builtin(generator)
            if isinstance(generator, str) and generator in NAMES
            else self.generator(generator)
        )

    def import_generator(
        self, file: File | Generator, *, format: str | None = None, n: int | None = None
    ) -> StoredGenerator:
        """Store a generator file, given its path or its content, or a generator of the library's."""
        body = file.model_dump_json(exclude_none=True).encode() if isinstance(file, Model) else content(file)
        parameters = plain({"format": format, "n": n})
        return as_generator(self.transport.json("POST", path("generators", "import"), parameters, body))

    def export_generator(self, generator: Known, format: Literal["lddata", "json"] = "lddata") -> str:
        """The text of a generator file."""
        return self.transport.get(path("generators", id_of(generator)), {"format": format}).decode()

    def name(self, generator: Known, name: str) -> StoredGenerator:
        """Give a generator a name, which never moves to another."""
        return as_generator(self.transport.json("PUT", path("generators", id_of(generator), "names", name)))

    def evaluate(
        self, generator: Known, request: EvaluateRequest | None = None, /, **fields: Any
    ) -> StoredEvaluation:
        """The generator's criterion, in any space and for any weights."""
        call = path("generators", id_of(generator), "evaluate").removeprefix(f"{path()}/")
        return StoredEvaluation.read(self.run(call, **_fields(request, fields)))

    def fit(
        self,
        values: Values,
        *,
        design: Design | Mapping[str, Any],
        method: Literal["gp", "kernel", "trig", "dnn"] = "gp",
        batch: int | None = None,
        **fields: Any,
    ) -> RemoteSurrogate:
        """Fit a surrogate to a function, an array, a file or a built-in problem.

        A function is called here, on `batch` points at a time, as `f(x)` with x of shape
        (count, dimension). It returns (count,) or (count, outputs).
        """
        return fit(self, values, {"design": design, "method": method, **fields}, batch)

    def surrogate(self, id: str) -> RemoteSurrogate:
        """A surrogate that was fitted before."""
        return RemoteSurrogate(self, self.get("surrogates", id))

    def integrate(self, values: Values, *, batch: int | None = None, **fields: Any) -> StoredIntegral:
        """The expected value of what `fit` takes: on a `design`, or to `abs_tol` or `rel_tol`.

        To a tolerance, a function also takes `periodic=True`, and a design's `measure`, `lower`,
        `upper` and `construction`.
        """
        return integrate(self, values, fields, batch)

    def distribution(
        self, request: "DistributionRequest | None" = None, /, **fields: Any
    ) -> StoredDistribution:
        """The CDF and PDF of a built-in problem's value."""
        return StoredDistribution.read(self.run("distributions", **_fields(request, fields)))

    def study(self, request: "StudyRequest | None" = None, /, **fields: Any) -> StoredStudy:
        """The errors and rates of several methods on a built-in problem."""
        return StoredStudy.read(self.run("studies", **_fields(request, fields)))

    def plot(self, study: StoredStudy | str) -> bytes:
        """A study's curves, as SVG."""
        return self.transport.get(path("studies", id_of(study), "plot"))
