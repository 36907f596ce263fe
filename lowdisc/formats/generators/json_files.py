"""Reader of generators in JSON: the defining integers, alone or within Lowdisc's own export."""

from typing import Any

from lowdisc.common.validation import parse
from lowdisc.errors import InvalidRequest, PastLimit
from lowdisc.formats.generators import checks
from lowdisc.formats.generators.headers import contradicted_n
from lowdisc.formats.generators.misreading import refuse_misread
from lowdisc.formats.generators.odd_bases import refuse_crowded
from lowdisc.formats.generators.rows import MAX_EXACT_FLOAT, MAX_NUMBERS
from lowdisc.formats.text import parse_json
from lowdisc.generators import STORED_KINDS, Generator, PrimeNet

_MAX_CONTAINERS = 1_000_000
_EXAMPLE = 'a lattice is written {"n": 13, "z": [1, 5]}'
_FIELDS = {kind: cls.model_fields for kind, cls in STORED_KINDS.items()}


def read_json(text: str, n: int | None) -> Generator:
    """The generator of the defining integers. What else the document claims is not taken over."""
    document = _parse(text)
    net = "prime_net" if "base" in document else "digital_net"
    implied = net if "matrices" in document else "lattice"
    kind = document.get("kind", "polynomial_lattice" if "modulus" in document else implied)
    if not isinstance(kind, str) or kind not in _FIELDS:
        raise InvalidRequest(f"kind: must be one of {', '.join(_FIELDS)}")
    # The catalogue's resource has an id, and further fields that do not define the points.
    known = {field for fields in _FIELDS.values() for field in fields} if "id" in document else document
    for field, value in document.items():
        if field in known and field not in _FIELDS[kind] and value is not None:
            raise InvalidRequest(f"{field[:40]!r} is no field of a {kind}; remove it, or correct its name")
    generator = _build(kind, document, n)
    for field in ("n", "dimension"):
        if field in document and _integer(document[field], field) != getattr(generator, field):
            raise InvalidRequest(
                f"{field}: the other fields give {getattr(generator, field)}; correct it, or leave it out"
            )
    if n not in (None, generator.n):
        raise InvalidRequest(f"n: {contradicted_n(generator.n, n)}")
    return generator


def _build(kind: str, document: dict[str, Any], n: int | None) -> Generator:
    components = "matrices" if "matrices" in _FIELDS[kind] else "z"

    def fault(place: str | int, problem: str) -> InvalidRequest:
        return InvalidRequest(f"{place if isinstance(place, str) else f'{components}[{place}]'}: {problem}")

    if kind == "digital_net":
        rows = _list(document.get("matrices"), "matrices")
        matrices = [_integers(row, f"matrices[{j}]") for j, row in enumerate(rows)]
        net = checks.digital_net(matrices, _integer(document.get("bits"), "bits"), fault)
        refuse_misread(net, fault)
        return net
    if kind == "lattice":
        return checks.lattice(_integers(document.get("z"), "z"), _integer(document.get("n", n), "n"), fault)
    if kind == "polynomial_lattice":
        z, modulus = _integers(document.get("z"), "z"), _integer(document.get("modulus"), "modulus")
        interlacing = _integer(document.get("interlacing", 1), "interlacing")
        return checks.polynomial_lattice(z, modulus, interlacing, fault)
    cls = STORED_KINDS[kind]
    rule = parse(cls, {field: document[field] for field in cls.point_fields & document.keys()})
    return refuse_crowded(rule, fault) if isinstance(rule, PrimeNet) else rule


def _parse(text: str) -> dict[str, Any]:
    if text.count(",") > MAX_NUMBERS or sum(map(text.count, "[{:")) > _MAX_CONTAINERS:
        raise PastLimit(
            f"JSON may hold at most {MAX_NUMBERS} values and {_MAX_CONTAINERS} lists and fields; "
            "keep fewer dimensions"
        )
    try:
        document = parse_json(text)
    except InvalidRequest as error:
        raise InvalidRequest(f"{error}; {_EXAMPLE}") from None
    return document if isinstance(document, dict) else {"z": document}


def _list(value: Any, field: str) -> list[Any]:
    if not isinstance(value, list) or not value:
        raise InvalidRequest(f"{field}: give a list that is not empty; {_EXAMPLE}")
    return value


def _integers(value: Any, field: str) -> list[int]:
    items = _list(value, field)
    if set(map(type, items)) == {int} and min(items) >= 0 and max(items) < 1 << 64:
        return items
    return [_integer(item, field, j) for j, item in enumerate(items)]


def _integer(value: Any, field: str, index: int | None = None) -> int:
    if type(value) is int and 0 <= value < 1 << 64:
        return value
    if type(value) is float and value.is_integer() and 0 <= value < MAX_EXACT_FLOAT:
        return int(value)
    place = field if index is None else f"{field}[{index}]"
    raise InvalidRequest(f"{place}: give an integer from 0 to 2^64 − 1, in plain digits and without quotes")
