"""Makes the built-in lattice: `python -m lowdisc.points.data.make_lattice > lattice.json`.

The shipped file must never change, since points URLs depend on it.
"""

from lowdisc.construction.build import construct
from lowdisc.spaces.requests import GeneratorRequest
from lowdisc.spaces.weights import PowerLaw, Product

REQUEST = GeneratorRequest(
    n=1 << 22,
    n_min=1 << 5,
    dimension=10_000,
    space="sobolev",
    weights=Product(gamma=PowerLaw(decay=1)),
    distinct=True,
)

if __name__ == "__main__":
    print(construct(REQUEST).model_dump_json(exclude_none=True, exclude={"criterion_by_dimension"}))
