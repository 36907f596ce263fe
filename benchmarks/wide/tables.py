"""The Markdown tables, and their places in the docs."""

import re
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"

TITLES = {
    "construction": "Construction",
    "searches": "Other searches, and quality",
    "points": "Points",
    "inputs": "Named inputs",
    "default_fit": "The default surrogate",
    "fidelities": "Cheaper models and gradients",
    "surrogates": "Fast surrogates",
    "networks": "Networks",
    "campaigns": "Summaries and campaigns",
    "integration": "Integration",
    "multilevel": "Multilevel estimates and random fields",
    "service": "The service",
    "start": "Starting the service",
}
"""Of the parts, in their order. Any others come last."""

HEADLINES = {
    "A lattice for 2^20 points in 100 dimensions": ("construction", "n = 2^20"),
    "The same for 2^18 points, with POD weights": ("construction", "POD, n = 2^18, Γ_ℓ = ℓ!, γ_j = 0.1 j^−3"),
    "2^20 × 64 lattice points": ("points", "Lattice, 2^20 × 64"),
    "2^20 × 64 scrambled Sobol' points": ("points", "Sobol', 2^20 × 64"),
    "The default surrogate of 1,024 runs in 8 inputs": ("default_fit", "Steel column, s = 8, n = 1024"),
    "A fast surrogate of 65,536 runs in 10 inputs": ("surrogates", "Lattice, n = 2^16, s = 10: fit"),
    "A network for the published problem": ("networks", "The published problem, n = 1024: the default"),
    "An integral in 50 dimensions, to 1e-8": ("integration", "Affine model, s = 50, to 1e-8"),
}
"""Each is a part's row."""

_COLUMNS = (
    "| case | library | HTTP | client | command | fastest peer | peer / library, HTTP | over the floor "
    "| MiB | at 10× | note |\n|---|--:|--:|--:|--:|---|--:|--:|--:|--:|---|"
)
_HEADLINE_COLUMNS = "| task | library | over HTTP | fastest peer | times as fast |\n|---|--:|--:|---|--:|\n"


def position(part: str) -> tuple[int, str]:
    return [*TITLES, part].index(part), part


def heading(part: str) -> str:
    return f"## {TITLES.get(part, part.capitalize())}\n\n{_COLUMNS}\n".rstrip()


def line(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def _cells(text: str) -> list[str]:
    return [cell.strip() for cell in text.split("|")[1:-1]]


def _rows(page: str, part: str) -> dict[str, str]:
    """By their case's name."""
    table = re.search(rf"(?m)^{re.escape(heading(part))}\n((?:\|.*\n)*)", page)
    return {_cells(text)[0]: text for text in table[1].splitlines()} if table else {}


def _headlines(page: str) -> str:
    lines = []
    for task, (part, name) in HEADLINES.items():
        if text := _rows(page, part).get(name):
            _, library, http, _, _, peer, ratios, *_ = _cells(text)
            lines.append(line(task, library, http, peer, ratios.split(", ")[0]) + "\n")
    return _HEADLINE_COLUMNS + "".join(lines)


def write(part: str, lines: list[str], names: list[str], docs: Path = DOCS) -> None:
    """Put new rows into speed.md, and renew the headlines of benchmarks.md.

    `names` are those of all the part's cases. They order the table, and rows of any others are dropped.
    """
    speed, benchmarks = docs / "speed.md", docs / "benchmarks.md"
    page = speed.read_text()
    tables = {one: _rows(page, one) for one in (*TITLES, part)}
    known = tables[part] | {_cells(text)[0]: text for text in lines}
    tables[part] = {name: known[name] for name in names if name in known}
    sections = ["\n".join([heading(one), *rows.values(), ""]) for one, rows in tables.items() if rows]
    speed.write_text(page := "\n".join([page.partition("\n## ")[0], *sections]))
    pattern = rf"{re.escape(_HEADLINE_COLUMNS)}(\|.*\n)*"
    benchmarks.write_text(re.sub(pattern, lambda _: _headlines(page), benchmarks.read_text()))
