"""The experiment of Keller, Kuo, Nuyens and Sloan, as studies: `python -m benchmarks.networks_experiment`.

It draws the plots of docs/networks.md and prints their numbers. Every measurement is added to the file
`--keep` as it ends, so a run that is stopped, or repeated with larger sizes, goes on where it was.
"""

import argparse
import json
from pathlib import Path
from typing import Any

from lowdisc.studies.cells import measure
from lowdisc.studies.plot import plot
from lowdisc.studies.requests import Cell, StudyRequest
from lowdisc.studies.results import Measurement
from lowdisc.studies.study import assemble

SHALLOW, DEEP = {"depth": 3, "width": 32}, {"depth": 12, "width": 30}
ACTIVATIONS: dict[str, dict[str, Any]] = {
    "sigmoid": {},
    "tanh": {"activation": "tanh"},
    "swish": {"activation": "swish"},
    "swish, c = 5": {"activation": "swish", "swish_c": 5},
    "relu": {"activation": "relu"},
}
REGULARIZATIONS = ("standard", "tailored")
POINTS = {"iid": "iid", "lattice": "lattice", "tailored lattice": None}
SOLUTION_POINTS = 1024


def network(label: str, generator: str | None = "lattice", **settings: Any) -> dict[str, Any]:
    return {"method": "dnn", "label": label, "generator": generator, "settings": settings}


def comparison(shape: dict[str, int]) -> list[dict[str, Any]]:
    """The recipe on both kinds of points, then the default optimiser and the kernel methods."""
    recipe = [
        network(f"adam, {kind}, {generator}", generator, optimizer="adam", regularization=kind, **shape)
        for kind in REGULARIZATIONS
        for generator in ("iid", "lattice")
    ]
    fast = [network(f"auto to 1e-6, {name}", POINTS[name], tolerance=1e-6, **shape) for name in POINTS]
    return [*recipe, *fast, {"method": "kernel"}, {"method": "gp"}]


def studies(most: int) -> dict[str, tuple[str, StudyRequest]]:
    """By the name of its plot, each study's title and request."""

    def study(methods: list[dict[str, Any]], **fields: Any) -> StudyRequest:
        common = {"problem": {"name": "algebraic"}, "dimension": 50, "n": {"from": 32, "to": most}}
        return StudyRequest.model_validate(common | {"methods": methods} | fields)

    activations = [
        network(f"{name}, {kind}", optimizer="adam", regularization=kind, **SHALLOW, **settings)
        for kind in REGULARIZATIONS
        for name, settings in ACTIVATIONS.items()
    ]
    solution = study(
        [network(name, POINTS[name], tolerance=1e-7, max_epochs=30) for name in POINTS],
        problem={"name": "elliptic", "output": "solution", "decay": 2},
        dimension=20,
        n={"from": 32, "to": min(most, SOLUTION_POINTS)},
    )
    return {
        "shallow": ("3 layers, 3,777 parameters", study(comparison(SHALLOW))),
        "deep": ("12 layers, 11,791 parameters", study(comparison(DEEP))),
        "activations": ("Activations: 3 layers, adam, lattice", study(activations)),
        "solution": ("The elliptic problem's solution at 33 nodes, 20 variables", solution),
    }


def measured(cell: Cell, keep: Path) -> Measurement:
    key = cell.cache_key()
    key["method"]["label"] = None
    for line in keep.read_text().splitlines() if keep.exists() else ():
        known, found = json.loads(line)
        if known == key:
            return Measurement.model_validate(found)
    found = measure(cell)
    with keep.open("a") as file:
        print(json.dumps([key, found.model_dump()]), file=file)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("plots", nargs="*", help="of shallow, deep, activations and solution; by default all")
    parser.add_argument("--n", type=int, default=4096, help="the most points for any method")
    parser.add_argument("--keep", type=Path, default=Path("build/networks.jsonl"))
    parser.add_argument("--into", type=Path, default=Path("docs/plots"))
    options = parser.parse_args()
    for folder in options.keep.parent, options.into:
        folder.mkdir(parents=True, exist_ok=True)
    every = studies(options.n)
    for name in options.plots or every:
        title, request = every[name]
        curves = assemble(request, [measured(cell, options.keep) for cell in request.all_cells()]).curves
        (options.into / f"networks-{name}.svg").write_bytes(plot(curves, title))
        sizes = request.sizes()["n"]
        print(f"| {title}: E_G at n = | {' | '.join(map(str, sizes))} |\n{'|---' * (len(sizes) + 1)}|")
        for curve in curves:
            errors = [f"{error:.1e}" for error in curve.error] + [""] * (len(sizes) - len(curve.x))
            print(f"| {curve.label} | {' | '.join(errors)} |")
        print(flush=True)


if __name__ == "__main__":
    main()
