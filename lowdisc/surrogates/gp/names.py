"""Sobol' indices by name. They are shares of independent variables, so correlated inputs count as one."""

from typing import TYPE_CHECKING, Any

from lowdisc.errors import InvalidRequest
from lowdisc.surrogates.model.designs import inputs_of

if TYPE_CHECKING:
    from lowdisc.observations.domain import Domain

Group = tuple[int, ...]

# A Brownian path's values are correlated, and its indices are those of the normal numbers that drive it.
_DRIVERS = {"pca": "component ", "bridge": "bridge step ", "steps": "increment "}


def with_numbered_groups(fields: dict[str, Any]) -> dict[str, Any]:
    """A fit's fields, with numbers for the names in `groups`. No group may split correlated inputs."""
    groups = fields.get("groups")
    if not isinstance(groups, list | tuple) or (inputs := inputs_of(fields)) is None:
        return fields
    names, numbered = inputs.names, list(groups)
    places = {name: j for j, name in enumerate(names)}
    together = {j: group for group in inputs.groups for j in group}
    for i, group in enumerate(groups):
        if not isinstance(group, list | tuple):
            continue  # The options have the complaint.
        if unknown := [one for one in group if isinstance(one, str) and one not in places]:
            raise InvalidRequest(f"groups[{i}]: no input has the name `{unknown[0][:100]}`")
        numbered[i] = [places[one] if isinstance(one, str) else one for one in group]
        members = {j for j in range(len(names)) if j in numbered[i]} if inputs.correlation else set()
        for j in members:
            if other := next((names[k] for k in together[j] if k not in members), None):
                raise InvalidRequest(f"groups[{i}]: `{names[j]}` is correlated with `{other}`; include both")
    return fields | {"groups": numbered}


def variable_names(domain: "Domain") -> list[str]:
    """The inputs' names or, where they have none, x1, x2, and so on."""
    if domain.inputs:
        return domain.inputs.names
    stem = _DRIVERS[domain.design.construction] if domain.design and domain.design.construction else "x"
    return [f"{stem}{j + 1}" for j in range(domain.dimension)]


def correlated(domain: "Domain") -> tuple[Group, ...]:
    """The groups of correlated inputs, whose indices the fit must find."""
    return tuple(group for group in domain.inputs.groups if len(group) > 1) if domain.inputs else ()


def _of_output(found: dict[str, Any], names: list[str], entries: list[Group], asked: set[Group]) -> Any:
    joint = {tuple(one["inputs"]): one for one in found["groups"]}
    alone, fields = {group[0] for group in entries if len(group) == 1}, dict[str, Any]()
    for index in ("main", "total"):
        shares = [
            (found[index][group[0]], *found[f"{index}_interval"][group[0]])
            if len(group) == 1
            else tuple(joint[group][index][end] for end in ("estimate", "lower", "upper"))
            for group in entries
        ]
        fields[index] = [share[0] for share in shares]
        fields[f"{index}_interval"] = [list(share[1:]) for share in shares]
    for name, kept in (
        ("pairs", [pair for pair in found["pairs"] if alone.issuperset(pair["inputs"])]),
        ("groups", [one for group, one in joint.items() if group in asked]),
    ):
        fields[name] = [one | {"names": [names[j] for j in one["inputs"]]} for one in kept]
    return fields


def named(sensitivity: dict[str, Any], domain: "Domain", asked: tuple[Group, ...]) -> dict[str, Any]:
    """The indices of the unit cube's coordinates, as those of the inputs and the `correlated` groups."""
    names = variable_names(domain)
    entries: list[Group] = [(j,) for j in range(domain.dimension)]
    if domain.inputs:
        entries = list(domain.inputs.groups)
    labels = {"names": [" + ".join(names[j] for j in group) for group in entries]}
    if not isinstance(sensitivity["main"][0], list):
        return labels | sensitivity | dict(_of_output(sensitivity, names, entries, set(asked)))
    each = [
        _of_output({name: part[i] for name, part in sensitivity.items()}, names, entries, set(asked))
        for i in range(len(sensitivity["main"]))
    ]
    return labels | sensitivity | {name: [one[name] for one in each] for name in each[0]}
