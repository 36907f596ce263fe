"""`Client.multilevel`, `Client.random_field` and `Client.study`. Functions are run on this machine."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from os import PathLike
from typing import TYPE_CHECKING, Any, Unpack

from numpy.typing import ArrayLike

from lowdisc.client.answers import Stored, StoredStudy
from lowdisc.client.bars import bar
from lowdisc.client.samples import given
from lowdisc.client.session import plain
from lowdisc.common.keywords import spell_out, stated
from lowdisc.errors import NotFound
from lowdisc.fields.field import FieldReport, RandomField
from lowdisc.fields.requests import FieldKeywords, FieldOptions
from lowdisc.generators import BUILT_IN_NAMES, AnyGenerator
from lowdisc.integration.multilevel.requests import LevelFunction, MultilevelKeywords
from lowdisc.integration.multilevel.results import Multilevel
from lowdisc.model import Request
from lowdisc.observations.upload import Upload
from lowdisc.problems.models import AnyProblem
from lowdisc.studies.keywords import StudyKeywords
from lowdisc.studies.results import Study

if TYPE_CHECKING:
    from lowdisc.client.client import Client

_ProblemLike = AnyProblem | Mapping[str, Any]


class StoredMultilevel(Multilevel, Stored):
    request: dict[str, Any]


class StoredField(FieldReport, Stored):
    arrays: dict[str, str]
    """The ids of stored arrays: `modes` (modes × points), `centres` and `coefficients`; or `spectrum`."""
    request: dict[str, Any]


@dataclass(frozen=True)
class _Catalogue:
    """A `Source` of the service's generators."""

    client: "Client"

    def generator(self, id_: str) -> AnyGenerator:
        return self.client.rule(id_)

    def array(self, id_: str) -> Upload:
        raise NotFound(f"array: a study reads no arrays, such as {id_!r}")


def _body(name: str, subject: Any, keywords: Mapping[str, Any]) -> dict[str, Any]:
    return (plain(subject) if isinstance(subject, Request) else stated(**{name: subject})) | stated(
        **keywords
    )


@spell_out
def multilevel(
    self: "Client",
    model: LevelFunction | _ProblemLike,
    *,
    recompute: bool = False,
    **keywords: Unpack[MultilevelKeywords],
) -> Multilevel:
    """The expected value of a model in the limit of ever finer meshes, as `lowdisc.multilevel` gives it.

    The service computes a built-in problem, and stores the result under its `id`. A function is run on this
    machine, and its result is not stored.

    Args:
        generator: Also the id or name of one that the service has.
        recompute: Compute even if the result is stored.
    """
    if not callable(model):
        body = _body("problem", model, keywords)
        return StoredMultilevel.read(self.run("multilevel", recompute=recompute, **body))
    from lowdisc.integration.multilevel import estimate  # It loads Numba.

    if isinstance(name := keywords.get("generator"), str):
        keywords["generator"] = self.generator(name) if name not in BUILT_IN_NAMES else name
    with bar("evaluating", self.transport.progress) as progress:
        return estimate.multilevel(model, progress=progress, **keywords)


@spell_out
def random_field(
    self: "Client",
    points: ArrayLike | str | PathLike[str] | None = None,
    *,
    recompute: bool = False,
    **keywords: Unpack[FieldKeywords],
) -> RandomField:
    """A random field, as `lowdisc.random_field` gives it. The service finds and stores its modes.

    Args:
        recompute: Compute even if the result is stored.
    """
    body = _body("points", points, keywords)
    for name in body.keys() & {"points", "weights"}:
        body[name] = given(self, body[name])
    return _fetched(self, self.run("fields", recompute=recompute, **body))


def field(self: "Client", id: str) -> RandomField:
    """A random field that was made before, by its id."""
    return _fetched(self, self.get("fields", id))


def _fetched(client: "Client", document: dict[str, Any]) -> RandomField:
    stored = StoredField.read(document)
    options = FieldOptions.model_validate(stored.request, extra="ignore")
    found = RandomField.from_arrays(
        options, stored, {name: client.array(id_) for name, id_ in stored.arrays.items()}
    )
    found.id = stored.id
    return found


@spell_out
def study(
    self: "Client",
    problem: Callable[..., Any] | _ProblemLike | Request | None = None,
    *,
    recompute: bool = False,
    **keywords: Unpack[StudyKeywords],
) -> Study:
    """The errors and rates of several methods, as `lowdisc.study` gives them.

    The service computes a built-in problem or a whole request, and stores the study under its `id`. A
    function is run on this machine, with the service's generators, and its study is not stored.

    Args:
        recompute: Compute even if the result is stored.
    """
    if not callable(problem):
        body = _body("problem", problem, keywords)
        call = "studies/multilevel" if "tolerances" in body else "studies"
        return StoredStudy.read(self.run(call, recompute=recompute, **body))
    from lowdisc.studies.compare import study_function  # It loads Numba.

    own = stated(**keywords) | stated(methods=plain(keywords.get("methods")))
    with bar("evaluating", self.transport.progress) as progress:
        return study_function(problem, own, _Catalogue(self), progress)
