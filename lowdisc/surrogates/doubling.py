"""Which designs a surrogate can be extended from. The service and the client both ask."""

from lowdisc.errors import InvalidRequest
from lowdisc.points.design import AnyGenerator, ResolvedDesign


def check_doubling(design: ResolvedDesign, generator: AnyGenerator) -> None:
    """Refuse a design that is not the first half of a set of twice its points."""
    if design.count != design.n:
        raise InvalidRequest("design: only a whole point set can be extended, without start and count")
    if 2 * design.n > generator.n:
        raise InvalidRequest(
            f"design.generator: it has no more than {generator.n} points; fit a new surrogate on "
            "`lattice`, `sobol`, or a generator that was constructed with n_min"
        )
    if design.order == "linear":
        raise InvalidRequest(
            "design.order: in linear order the next points do not follow the first; "
            f"fit a new surrogate on n = {2 * design.n}, whose even rows are the points that you have"
        )
