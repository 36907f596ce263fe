"""Generators in the store: their ids, their names, and a cache of the parsed ones."""

from math import inf
from threading import Lock
from typing import Any

from cachetools import LRUCache, cached
from pydantic import TypeAdapter
from pydantic_core import from_json

from lowdisc.common import budget
from lowdisc.errors import Conflict, InvalidRequest, NameTaken, NotFound
from lowdisc.generators import BUILT_IN_NAMES, STORED_KINDS, AnyGenerator, Generator, builtin
from lowdisc.generators.rule import Rule
from lowdisc_workers.store import names
from lowdisc_workers.store.drafts import DOCUMENT, Draft, Manifest, Ref, digest
from lowdisc_workers.store.names import Name
from lowdisc_workers.store.resources import Store

GENERATORS = "generators"

_SUMMARY_FIELDS = {"kind", "n", "n_min", "dimension", "interlacing", "criterion_value", "error_bound"}
_CACHED_NUMBERS = 1 << 21
_NEVER_GIVEN = ("lattice", "sobol", "iid")
"""An older store may have given any other built-in name to a generator, whose URLs keep their points."""

_ADAPTER: TypeAdapter[Generator] = TypeAdapter(Generator)


def _fields(generator: Generator, include: set[str]) -> dict[str, Any]:
    fields = generator.model_dump(mode="json", include=include, exclude_none=True)
    return fields | {"n_min": fields.get("n_min")}


def imported(generator: Generator) -> Draft:
    """The draft of an imported generator, without what its file claims about its origin."""
    points = generator.model_dump(mode="json", include=set(generator.point_fields), exclude_none=True)
    return _draft(_ADAPTER.validate_python(points), "imported", None, ())


def constructed(generator: Generator, key: str, dependencies: tuple[Ref, ...]) -> Draft:
    """The draft of a constructed generator. Its id also covers `key`, the hash of the job's cache key."""
    return _draft(generator, "constructed", key, dependencies)


def _draft(generator: Generator, origin: str, key: str | None, dependencies: tuple[Ref, ...]) -> Draft:
    ref = Ref(GENERATORS, digest([_fields(generator, set(generator.point_fields)), key]))
    document = generator.model_dump_json(exclude_none=True).encode()
    return Draft(
        ref, _fields(generator, _SUMMARY_FIELDS) | {"origin": origin}, {DOCUMENT: document}, dependencies
    )


def stored_refs(*ids: str | None) -> tuple[Ref, ...]:
    """References to these generators, leaving out None and the built-in ones."""
    return tuple(Ref(GENERATORS, id_) for id_ in ids if id_ is not None and id_ not in BUILT_IN_NAMES)


def resolve(store: Store, id_or_name: str) -> str:
    """The id for an id, a short id or a name, even of a deleted generator. A built-in one's is its name."""
    if id_or_name in _NEVER_GIVEN:
        return id_or_name
    if id_ := names.whole_id(store.redis, GENERATORS, id_or_name):
        return id_
    if id_or_name in BUILT_IN_NAMES:
        return id_or_name
    raise NotFound(
        f"generator: there is none with the id or name {id_or_name[:100]!r}; "
        f"GET /v1/generators lists them, and {', '.join(BUILT_IN_NAMES)} are built in"
    )


def serves(summary: dict[str, Any], n: int) -> bool:
    """Whether the stored generator with this summary has a rule of n points."""
    least = 1 if summary["kind"] == "prime_net" else summary["n_min"] or summary["n"]
    return bool(least <= n and summary["n"] % n == 0)


def _weight(generator: Generator) -> int:
    """About how many numbers it holds in the cache."""
    return 100 + generator.number_count + 3 * generator.dimension


@cached(LRUCache(_CACHED_NUMBERS, _weight), key=lambda _, manifest: manifest.upload, lock=Lock())
def _parse(store: Store, manifest: Manifest) -> Generator:
    # About a tenth of what it takes, since many calls share it.
    budget.spend(manifest.sizes[DOCUMENT] * 4e-9 + manifest.summary.get("dimension", 0) * 3e-7)
    with budget.within(inf):
        document = from_json(store.read(manifest))
        return STORED_KINDS[document["kind"]].from_stored(document)


def load(store: Store, id_or_name: str) -> AnyGenerator:
    """The generator. Its manifest is read every time, so a deleted one is gone at once."""
    id_ = resolve(store, id_or_name)
    return builtin(id_) if id_ in BUILT_IN_NAMES else _parse(store, store.manifest(Ref(GENERATORS, id_)))


def load_rule(store: Store, id_or_name: str) -> Generator:
    """As `load`, for uses that need a vector or matrices."""
    generator = load(store, id_or_name)
    if not isinstance(generator, Rule):
        raise InvalidRequest(f"generator: {generator.kind} has no vector or matrices; it only serves points")
    return generator


def checked_name(name: str) -> Name:
    """A name that a generator may have, unless another has it."""
    if name in (*BUILT_IN_NAMES, "import"):
        raise NameTaken(f"the name {name} is reserved; choose another")
    return names.checked_name(GENERATORS, name)


def add_name(store: Store, id_or_name: str, name: str) -> None:
    checked_name(name)
    id_ = resolve(store, id_or_name)
    for ref in stored_refs(id_):
        store.manifest(ref)
    store.add_name(Ref(GENERATORS, id_), name)


def delete(store: Store, id_or_name: str) -> None:
    id_ = resolve(store, id_or_name)
    if id_ in BUILT_IN_NAMES:
        raise Conflict(f"{id_} is built in, and cannot be deleted")
    store.delete(Ref(GENERATORS, id_))
