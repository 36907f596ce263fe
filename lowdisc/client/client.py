"""`Client`: one method for each thing that the service does."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal, Unpack, cast, overload

import numpy as np
import numpy.typing as npt

from lowdisc.client import jobs
from lowdisc.client.answers import (
    StoredDigitalNet,
    StoredDistribution,
    StoredEvaluation,
    StoredGenerator,
    StoredLattice,
    StoredPolynomialLattice,
    StoredRanking,
    StoredStudy,
    as_generator,
)
from lowdisc.client.integrals import integrate
from lowdisc.client.keywords import (
    ConstructKeywords,
    CriterionKeywords,
    DistributionKeywords,
    EvaluateKeywords,
    PointKeywords,
)
from lowdisc.client.multilevel import field, multilevel, random_field, study
from lowdisc.client.samples import RemoteSite
from lowdisc.client.session import File, Session, content, encode, id_of, plain
from lowdisc.client.summaries import summarize
from lowdisc.client.surrogate import RemoteSurrogate, job_options, stored_id
from lowdisc.client.transport import path
from lowdisc.client.validation import validate
from lowdisc.common.keywords import spell_out, stated
from lowdisc.errors import InvalidRequest
from lowdisc.generators import BUILT_IN_NAMES, AnyGenerator, Generator, builtin
from lowdisc.integration.requests import DISTRIBUTION_DESIGN, DistributionRequest
from lowdisc.model import Device, Model, Request
from lowdisc.points.design import Design
from lowdisc.points.inputs import InputsLike
from lowdisc.problems.models import AnyProblem
from lowdisc.spaces.regularity import Prescription
from lowdisc.spaces.requests import EvaluateRequest, GeneratorRequest, RankRequest
from lowdisc.studies.results import Study
from lowdisc.surrogates.model.interface import BaseSurrogate
from lowdisc.surrogates.model.keywords import FitKeywords, ValuesLike

if TYPE_CHECKING:
    from lowdisc.campaigns.settings import Goal
    from lowdisc.client.campaign import RemoteCampaign
    from lowdisc.points.engine import Engine

Known = StoredGenerator | str
"""A generator that the service has, or its id or name."""


def _fields(request: Model | None, fields: Mapping[str, Any]) -> dict[str, Any]:
    if callable(request):
        raise InvalidRequest("the service takes a built-in problem here; for your function use the library")
    return {**(plain(request) or {}), **stated(**fields)}


class Client(Session):
    """A Lowdisc service. It offers the library's calls, and stores and shares their results.

    Threads can share one. A call that starts a job waits for it, and joins an equal job or takes its stored
    result unless `recompute` is true. A stored generator or surrogate stands for its id in any argument.

    Args:
        url: By default LOWDISC_URL, or http://127.0.0.1:8000. It may have a path, behind a proxy.
        key: An API key. By default LOWDISC_KEY.
        timeout: The seconds of silence after which a call breaks off. It does not limit a job.
        retry_seconds: How long a call is tried again, where that is safe.
        progress: Whether to draw progress bars on standard error. By default only on a terminal.
        ca_file: For https, a PEM file with the certificate of the lab's own authority. By default
            LOWDISC_CA_FILE, or the public authorities.

    Example:
        >>> with Client() as client:
        ...     client.points("sobol", n=1024, dimension=8, seed=7).shape
        (1024, 8)
    """

    def health(self) -> dict[str, Any]:
        """The service's version and workers, once one is ready."""
        return dict(self.transport.json("GET", path("health")))

    @spell_out
    def points(
        self, generator: Known | Design | Mapping[str, Any], **design: Unpack[PointKeywords]
    ) -> npt.NDArray[Any]:
        """The points of a design, of shape [replications ×] count × dimension.

        Args:
            generator: A built-in name, a stored generator or its id or name, or a whole design.
            **design: The other fields of a `Design`.
        """
        whole = isinstance(generator, Design | Mapping)
        given = plain(generator if whole else {"generator": generator})
        fields = given | plain(stated(**design))
        if "inputs" not in fields:
            return self._fetch(path("points"), fields)
        body = encode(fields | {"format": "npy"})
        return self.transport.call("POST", path("points"), body=body, read=self._read_npy)

    def engine(self, generator: Known, /, *, dimension: int | None = None, **design: Any) -> "Engine":
        """The generator's sequence as a `scipy.stats.qmc.QMCEngine`. The keywords are `lowdisc.Engine`'s."""
        from lowdisc.points.engine import Engine  # scipy.stats is slow to import.

        name = id_of(generator)
        rule = name if name in BUILT_IN_NAMES else self.generator(name)
        return Engine(rule, dimension=dimension, source=self.points, **design)

    @spell_out
    def construct(
        self,
        request: GeneratorRequest | None = None,
        *,
        name: str | None = None,
        recompute: bool = False,
        **keywords: Unpack[ConstructKeywords],
    ) -> StoredLattice | StoredPolynomialLattice | StoredDigitalNet:
        """Construct a generator, and store it in the catalogue.

        Args:
            request: The keywords as one object.
            name: A name for it, which never moves to another. It is checked before the construction.
            recompute: Compute even if the result is stored.
            **keywords: As for `lowdisc.construct`. `extend` may be an id or a name.

        Example:
            >>> Client().construct(n=13, dimension=2, weights={"type": "product", "gamma": [1, 1]}).z
            (1, 5)
        """
        fields = _fields(request, {**keywords, "name": name})
        found = as_generator(self.run("generators", recompute=recompute, **fields))
        return cast(StoredLattice | StoredPolynomialLattice | StoredDigitalNet, found)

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
            if isinstance(generator, str) and generator in BUILT_IN_NAMES
            else self.generator(generator)
        )

    def import_generator(
        self, file: File | Generator, *, format: str | None = None, n: int | None = None
    ) -> StoredGenerator:
        """Store a generator file, given its path or its content, or a generator of the library's."""
        body = file.model_dump_json(exclude_none=True).encode() if isinstance(file, Model) else content(file)
        if isinstance(file, str | PathLike):
            from lowdisc.formats.generator_files import format_for

            format = format_for(str(file), format)
        parameters = plain({"format": format, "n": n})
        return as_generator(self.transport.json("POST", path("generators", "import"), parameters, body))

    def export_generator(self, generator: Known, format: Literal["lddata", "json"] = "lddata") -> str:
        """The text of a generator file."""
        return self.transport.get(path("generators", id_of(generator)), {"format": format}).decode()

    @overload
    def name(self, generator: StoredGenerator, name: str) -> StoredGenerator: ...
    @overload
    def name(self, generator: RemoteSurrogate, name: str) -> RemoteSurrogate: ...
    @overload
    def name(self, generator: str, name: str) -> StoredGenerator | RemoteSurrogate: ...
    def name(self, generator: Known | RemoteSurrogate, name: str) -> StoredGenerator | RemoteSurrogate:
        """Give a generator, or a surrogate, a name that never moves to another."""
        id_ = id_of(generator)
        collection = jobs.collection_of(self.transport, id_)
        found = self.transport.json("PUT", path(collection, id_, "names", name))
        return as_generator(found) if collection == "generators" else RemoteSurrogate(self, found)

    @spell_out
    def evaluate(
        self,
        generator: Known,
        request: EvaluateRequest | None = None,
        *,
        recompute: bool = False,
        **keywords: Unpack[EvaluateKeywords],
    ) -> StoredEvaluation:
        """A generator's worst-case error for any weights, its t-value or its spectral test.

        Args:
            generator: A built-in name, or a stored generator or its id or name.
            request: The keywords as one object.
            recompute: Compute even if the result is stored.
            **keywords: As for `lowdisc.evaluate`.
        """
        call = path("generators", id_of(generator), "evaluate").removeprefix(f"{path()}/")
        return StoredEvaluation.read(self.run(call, recompute=recompute, **_fields(request, keywords)))

    @spell_out
    def rank(
        self,
        generators: Sequence[Known] | None = None,
        request: RankRequest | None = None,
        *,
        recompute: bool = False,
        **keywords: Unpack[CriterionKeywords],
    ) -> StoredRanking:
        """Rank the catalogue's generators for given weights and n, the best first.

        Args:
            generators: Stored generators, ids or names. By default all that serve this n and dimension.
            request: The keywords as one object.
            recompute: Compute even if the result is stored.
            **keywords: As for `lowdisc.rank`.

        Example:
            >>> found = Client().rank(["sobol"], n=1024, dimension=4, criterion="t_value")
            >>> found.ranking[0].criterion_value
            2.0
        """
        listed = (
            generators if generators is None or isinstance(generators, str) else list(map(id_of, generators))
        )
        fields = _fields(request, {**keywords, "generators": listed})
        return StoredRanking.read(self.run("rankings", recompute=recompute, **fields))

    @spell_out
    def fit(
        self,
        values: ValuesLike,
        *,
        name: str | None = None,
        recompute: bool = False,
        **keywords: Unpack[FitKeywords],
    ) -> RemoteSurrogate:
        """Fit a surrogate, which the service keeps.

        Args:
            values: A function, an array, a file or a built-in problem. A function is called here.
            name: A name for it, which never moves to another.
            recompute: Compute even if the result is stored.
            **keywords: As for `lowdisc.fit`.

        Example:
            >>> model = Client().fit(lambda x: x.sum(axis=1), n=64, dimension=2)
            >>> model.predict([[0.2, 0.3]]).mean.round(2).tolist()
            [0.5]
        """
        from lowdisc.surrogates.workflow.arguments import (
            fit_fields,  # The methods' options are slow to import.
        )

        job = job_options(name, recompute)
        if isinstance(values, Request):
            return RemoteSurrogate(self, self.run("surrogates", **job, **_fields(values, keywords)))
        with fit_fields(RemoteSite(self), values, keywords) as fields:
            return RemoteSurrogate(self, self.run("surrogates", **job, **fields))

    def campaign(
        self,
        id: str | None = None,
        *,
        inputs: InputsLike | None = None,
        outputs: Sequence[str] | None = None,
        correlation: npt.ArrayLike | None = None,
        seed: int | None = None,
        goal: "Goal | Mapping[str, Any] | None" = None,
        name: str | None = None,
    ) -> "RemoteCampaign":
        """Start a campaign on the service, or open one by its id. The keywords are those of `Campaign`.

        Example:
            >>> campaign = Client().campaign(inputs={"gap": {"lower": 0, "upper": 4}}, outputs=["flow"])
            >>> [one.run for one in campaign.ask(3)], Client().campaign(campaign.id).status().pending
            ([0, 1, 2], 3)
        """
        from lowdisc.client.campaign import RemoteCampaign

        fields = stated(
            inputs=inputs, outputs=outputs, correlation=correlation, seed=seed, goal=goal, name=name
        )
        if id is None:
            body = encode(fields)
            return RemoteCampaign(
                self, self.transport.json("POST", path("campaigns"), None, body, repeatable=False)
            )
        if fields:
            raise InvalidRequest(
                f"{next(iter(fields))}: a campaign's settings never change; give only its id"
            )
        return RemoteCampaign(self, self.get("campaigns", id))

    def surrogate(self, id: str) -> RemoteSurrogate:
        """A surrogate that was fitted before, by its id or a name."""
        return RemoteSurrogate(self, self.get("surrogates", id))

    summarize = summarize
    validate = validate
    integrate = integrate

    @spell_out
    def distribution(
        self,
        problem: AnyProblem | Mapping[str, Any] | DistributionRequest | BaseSurrogate,
        t: npt.ArrayLike | None = None,
        *,
        design: Design | Mapping[str, Any] | None = None,
        device: Device | None = None,
        recompute: bool = False,
        **keywords: Unpack[DistributionKeywords],
    ) -> StoredDistribution:
        """The CDF and the PDF of a built-in problem's value. For a function, use `lowdisc.distribution`.

        Args:
            problem: A built-in problem or its fields, a stored surrogate of one output, or a whole request.
            t: The thresholds.
            design: A `Design`, or its fields.
            device: Where the service computes.
            recompute: Compute even if the result is stored.
            **keywords: The design's fields, as for `lowdisc.distribution`.
        """
        if callable(problem):
            raise InvalidRequest(
                "the service takes a built-in problem here; for your function use the library"
            )
        fields: dict[str, Any] = {"problem": problem}
        if isinstance(problem, DistributionRequest):
            fields = plain(problem)
        elif isinstance(problem, BaseSurrogate):
            fields = {"surrogate": stored_id(problem)}
        default = {} if "surrogate" in fields else DISTRIBUTION_DESIGN
        whole = (plain(design) or fields.get("design") or default) | stated(**keywords)
        fields |= stated(design=whole or None, t=None if t is None else np.ravel(t), device=device)
        return StoredDistribution.read(self.run("distributions", recompute=recompute, **fields))

    multilevel = multilevel
    random_field = random_field
    field = field
    study = study

    def plot(self, study: Study | str) -> bytes:
        """A study's curves, as SVG."""
        if not isinstance(study, StoredStudy | str):
            from lowdisc.studies.plot import plot

            return plot(study.curves, "")
        return self.transport.get(path("studies", id_of(study), "plot"))
