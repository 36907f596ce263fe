"""Planning a construction or an evaluation: its checks and its memory, before any work is done.

The service plans a request when it arrives, and so refuses an impossible one at once.
"""

from dataclasses import replace
from math import comb, log
from typing import Any, NamedTuple, NoReturn

from lowdisc.construction.arithmetic.floats import float_bits
from lowdisc.construction.arithmetic.screen import MAX_SCRATCH
from lowdisc.construction.criteria.choice import make_criterion
from lowdisc.construction.criteria.omega import Matrices
from lowdisc.construction.criteria.recurrence import Recurrence
from lowdisc.construction.memory import peak_memory
from lowdisc.construction.search.candidates import candidate_count
from lowdisc.construction.search.embedded import SEQUENTIAL_FROM
from lowdisc.construction.subject import Subject, subject_of
from lowdisc.errors import InvalidRequest, PastLimit
from lowdisc.generators import AnyGenerator
from lowdisc.generators.rule import VectorRule
from lowdisc.spaces.figures import MAX_STEPS, Figure, ProjectionChoice, check_steps, figure_steps
from lowdisc.spaces.requests import EvaluateRequest, GeneratorRequest
from lowdisc.spaces.setting import Setting

LARGEST = 1e300
MAX_KOROBOV_WORK = 1 << 42
"""The most multipliers × points × components × rows of state."""

# A step of a search costs as much as this many points, beside its own.
_SEARCH_STEPS = 1 << 16
_BESIDE_WHOLE = 1 << 19


class Plan(NamedTuple):
    """A construction that has been checked, in the form that the search takes."""

    setting: Setting
    recurrence: Recurrence
    size: int
    """The number of points."""
    components: list[int]
    """The components that are fixed beforehand."""
    memory: int
    """About the most bytes in use at once."""
    passes: int
    """The work, as a multiple of n."""
    extends: bool


class FigurePlan(NamedTuple):
    """As `Plan`, for a construction by the t-value or the spectral test."""

    projections: ProjectionChoice
    steps: dict[int, int]
    """What a projection of each size costs."""
    size: int
    components: list[int]
    memory: int
    passes: int


def _checked_criterion(setting: Setting, matrices: Matrices | None = None) -> Recurrence:
    recurrence = make_criterion(setting, matrices)
    if recurrence.log_largest > log(LARGEST):
        raise InvalidRequest(
            f"weights: the criterion would overflow, at about 1e{recurrence.log_largest / log(10):.0f} "
            f"against a limit of {LARGEST:g}; take smaller weights, or ones that decay"
        )
    return recurrence


def _kept_components(request: GeneratorRequest, base: AnyGenerator | None) -> list[int]:
    """The components that a construction starts from."""
    if base is None:
        if request.extend is not None:
            raise InvalidRequest(f"extend: pass the generator {request.extend!r} itself as `base`")
        return [1]
    if not isinstance(base, VectorRule) or base.kind != request.kind:
        raise InvalidRequest(f"extend: that generator is a {base.kind}, not a {request.kind}")
    base.check_extension(request)
    return list(base.z)


def _unread(number: int) -> NoReturn:
    """Stands for a net's matrices, which a plan does not read."""
    raise AssertionError


def _check_work(request: GeneratorRequest, work: int, limit: int) -> None:
    if work > limit:
        given = candidate_count(request)
        tries = given * limit // work
        raise PastLimit(
            f"tries: {given} candidates take {work:.1e} steps, and the limit is {limit:.1e}; "
            + (f"give tries = {tries} or fewer" if tries else "take a smaller n or dimension")
        )


def _plan_by_figure(request: GeneratorRequest, figure: Figure, kept: list[int]) -> FigurePlan:
    choice, steps, tries = request.projections(), figure_steps(figure, request.n), candidate_count(request)
    choice.check_count()
    # A coordinate at which no projection ends is chosen by its pairs.
    pairs = 0 if 2 in choice.orders or request.search == "korobov" else comb(request.dimension, 2)
    work = tries * (choice.total(steps) + pairs * steps[2])
    _check_work(request, work, MAX_STEPS)
    memory = choice.memory + 2048 * (tries + request.dimension) + 64 * tries
    return FigurePlan(choice, steps, request.n, kept, memory, 1 + 10 * work // request.n)


def plan_construction(request: GeneratorRequest, base: AnyGenerator | None = None) -> Plan | FigurePlan:
    """The plan of a construction, or `InvalidRequest` if it cannot be done. It extends `base`, if given."""
    if base is not None:
        request.check_can_extend()
    n, kept = request.n, _kept_components(request, base)
    if request.figure:
        return _plan_by_figure(request, request.figure, kept)
    setting = request.setting()
    recurrence = _checked_criterion(setting, _unread if request.kind == "sobol" else None)
    if request.is_fast:
        # The plain searches of a small embedded rule run at once, and their sizes sum to 2n.
        searches_at_once = 2 if request.n_min is not None and n < SEQUENTIAL_FROM else 1
        memory = searches_at_once * peak_memory(setting, recurrence, n, searching=True)
        return Plan(setting, recurrence, n, kept, memory, request.dimension, base is not None)
    tries, memory = candidate_count(request), peak_memory(setting, recurrence, n, searching=False)
    registers = len(recurrence.registers(float_bits(n)))
    if request.kind == "sobol":
        work, memory = tries * recurrence.length * (n + _SEARCH_STEPS), memory + 2048 * tries
        _check_work(request, work, MAX_STEPS)
    else:
        if recurrence.omega.varies:
            raise InvalidRequest("search: korobov is not available in the lognormal space")
        lines = recurrence.length * (registers - 1) + sum(map(len, setting.listed))
        work = tries * lines * n
        _check_work(request, work, MAX_KOROBOV_WORK)
        program = 100 * lines * (3 + setting.weights.gamma.shape[1])
        memory += 8 * recurrence.tables * n + 160 * tries + program + MAX_SCRATCH
    return Plan(setting, recurrence, n, kept, memory, 1 + work // n, False)


class EvaluationPlan(NamedTuple):
    """An evaluation that has been checked."""

    request: EvaluateRequest
    subject: Subject
    memory: int
    passes: int
    """The work, as a multiple of n."""
    setting: Setting | None = None
    """This and `recurrence` are for a worst-case error."""
    recurrence: Recurrence | None = None
    whole: bool = False
    """Whether the criterion is the t-value of the whole net."""
    projections: ProjectionChoice | None = None
    steps: dict[int, int] = {}  # noqa: RUF012
    """What a projection of each size costs."""

    def cache_key(self) -> list[Any]:
        """JSON that is equal for evaluations of one generator with the same result."""
        request, subject = self.request, self.subject
        criterion = self.setting.cache_key() if self.setting else [request.figure, subject.interlacing]
        named = [self.whole, self.projections.cache_key(), request.worst] if self.projections else []
        return [subject.n, subject.dimension, criterion, *named]


def _plan_error(request: EvaluateRequest, subject: Subject) -> EvaluationPlan:
    n, dimension = subject.n, subject.dimension
    setting = request.setting_for(subject.kind, subject.interlacing, dimension)
    recurrence = _checked_criterion(setting, None if subject.vector else _unread)
    memory = peak_memory(setting, recurrence, n, searching=False)
    if request.orders is None:
        if request.worst is not None:
            raise InvalidRequest("worst: give `orders` too, such as [2], to say which projections to name")
        return EvaluationPlan(request, subject, memory, dimension, setting, recurrence)
    if setting.criterion != "integration" or setting.anchor is not None or setting.tails is not None:
        raise InvalidRequest(
            "orders: the error has a term for each projection only for integration, in the korobov, "
            "unanchored sobolev and walsh spaces"
        )
    choice = request.projections_for(subject.kind, subject.interlacing, dimension, request.orders)
    steps = {size: size * setting.interlacing * (n + _SEARCH_STEPS) for size in choice.counts()}
    check_steps(choice.total(steps), "take a smaller dimension, or the criterion t_value or spectral")
    passes = dimension + choice.total(steps) // n
    memory += choice.memory + 32 * max(steps) * n
    return EvaluationPlan(request, subject, memory, passes, setting, recurrence, False, choice, steps)


def _plan_figure(request: EvaluateRequest, figure: Figure, subject: Subject) -> EvaluationPlan:
    choice = request.projections_for(subject.kind, subject.interlacing, subject.dimension, request.orders)
    steps = figure_steps(figure, subject.n)
    whole = figure == "t_value" and request.orders is None and request.weights is None
    # Beside the whole t-value, projections are named as far as that is quick.
    while whole and choice.orders and sum(choice.counts().values()) > _BESIDE_WHOLE:
        choice = replace(choice, orders=choice.orders[:-1])
    choice.check_count()
    check_steps(choice.total(steps), "take a smaller dimension, or lower orders")
    # The whole t-value's work is not known beforehand. It is seldom above this.
    work = 10 * choice.total(steps) + whole * subject.dimension * (subject.n + _SEARCH_STEPS)
    memory = choice.memory + 8192 * (subject.dimension * (subject.interlacing or 1) + (request.worst or 0))
    named = choice if choice.counts() else None
    return EvaluationPlan(request, subject, memory, 1 + work // subject.n, None, None, whole, named, steps)


def plan_subject(request: EvaluateRequest, subject: Subject) -> EvaluationPlan:
    return _plan_figure(request, request.figure, subject) if request.figure else _plan_error(request, subject)


def plan_evaluation(request: EvaluateRequest, generator: AnyGenerator) -> EvaluationPlan:
    """The plan of an evaluation, or `InvalidRequest` if it cannot be done."""
    return plan_subject(request, subject_of(generator, request))
