"""The options that `construct`, `evaluate` and `rank` share: a size, weights and a criterion."""

from typing import Annotated, Any

from lowdisc.common.keywords import stated
from lowdisc.errors import InvalidRequest
from lowdisc_app.cli.groups import counted, is_file, option, parse_json
from lowdisc_app.cli.running import Group, read


def _weights(
    weights: str | None, decay: float | None, scale: float | None, model: str | None, goal: str | None
) -> dict[str, Any] | None:
    sequence, regularity = stated(decay=decay, scale=scale), stated(model=model, goal=goal)
    if weights is not None and (sequence or regularity):
        raise InvalidRequest("--weights: it stands in place of --decay, --scale, --model and --goal")
    if weights is not None:
        return parse_json(weights, "--weights")  # type: ignore[no-any-return]
    if regularity:
        return {"type": "regularity", **regularity, **stated(b=sequence or None)}
    return {"type": "product", "gamma": sequence} if sequence else None


def _learned(surrogate: str) -> dict[str, Any]:
    """A surrogate in a file is read here, and an id is left to the service."""
    if not is_file(surrogate):
        return {"type": "learned", "surrogate": surrogate}
    from lowdisc.surrogates.loading import load

    return load(read(surrogate)).learned_weights().model_dump(mode="json", exclude_none=True)


def _criterion(
    n: Annotated[int | None, counted("The number of points, such as 65536 or 2^16.", "-n", "--n")] = None,
    dimension: Annotated[int | None, counted("The number of inputs.", "--dimension", "-d")] = None,
    decay: Annotated[float | None, option("Product weights, or with --model b_j: scale · j^-decay.")] = None,
    scale: Annotated[float | None, option("By default 1.")] = None,
    model: Annotated[str | None, option("Weights from theory: affine, periodic or lognormal.")] = None,
    goal: Annotated[str | None, option("With --model: integration, approximation or dnn.")] = None,
    surrogate: Annotated[str | None, option("Weights learned from this gp's file or id.")] = None,
    weights: Annotated[str | None, option("Any other weights.", metavar="JSON")] = None,
    space: Annotated[str | None, option("korobov or sobolev.")] = None,
    anchor: Annotated[float | None, option("Take the Sobolev space anchored here, from 0 to 1.")] = None,
    alpha: Annotated[int | None, option("The smoothness, from 1 to 4.")] = None,
    criterion: Annotated[str | None, option("integration, approximation, t_value or spectral.")] = None,
    orders: Annotated[str | None, option("The sizes of the projections that count, such as 2,3.")] = None,
    interlacing: Annotated[int | None, option("The order of a net.")] = None,
) -> dict[str, Any]:
    fields = stated(n=n, dimension=dimension, weights=_weights(weights, decay, scale, model, goal))
    if surrogate is not None:
        if "weights" in fields:
            raise InvalidRequest("--surrogate: it gives the weights; leave out the others")
        fields["weights"] = _learned(surrogate)
    fields |= stated(space=space, anchor=anchor, alpha=alpha, criterion=criterion, interlacing=interlacing)
    return fields | stated(orders=None if orders is None else orders.split(","))


CriterionFields = Annotated[dict[str, Any], Group(_criterion)]


def require_weights(body: dict[str, Any]) -> dict[str, Any]:
    """The request, unless it lacks the weights that its criterion needs."""
    if "weights" not in body and body.get("criterion") not in ("t_value", "spectral"):
        raise InvalidRequest(
            "weights: give --decay, such as --decay 2, or --weights; only the criteria t_value and spectral "
            "need none"
        )
    return body
