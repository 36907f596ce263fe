"""A first look at an uploaded table, from which a user chooses its columns."""

from typing import Literal

import numpy as np
from fastapi import Response

from lowdisc.common import budget
from lowdisc.errors import PastLimit
from lowdisc.model import Model
from lowdisc.observations.columns import ColumnChoice
from lowdisc.observations.upload import Upload
from lowdisc_app.api.deps import TheService
from lowdisc_app.api.routing import new_router, respond
from lowdisc_workers.store import arrays
from lowdisc_workers.store.arrays import ARRAYS
from lowdisc_workers.store.drafts import Ref

MAX_NUMBERS, MAX_COLUMNS = 1 << 21, 1024
FIRST_ROWS = 5

router = new_router("arrays")


class ColumnPreview(Model):
    name: str | None
    """Null if the file has no header."""
    kind: Literal["numbers", "flags", "run", "words", "stray", "empty"]
    """`flags` are true or false, `run` numbers the rows, and `stray` text spoils a column of numbers."""
    text: str | None
    """Its first cell that is no number."""
    text_row: int | None
    """That cell's row, from 0."""
    first: list[float | None]
    """Its first cells. A missing value or a word is null."""
    missing: int
    """How many of its cells have no finite number."""
    lower: float | None
    upper: float | None


class Preview(Model):
    rows: int
    columns: list[ColumnPreview]


def _column(table: Upload, place: int, is_run: bool) -> ColumnPreview:
    cells, text = table.rows[:, place], table.text.get(place)
    finite = cells[np.isfinite(cells)]
    kind = "words" if table.kind(place) == "labels" else table.kind(place)
    return ColumnPreview(
        name=table.names[place] if table.names else None,
        kind="run" if is_run else kind if text or len(finite) else "empty",
        text=text and text.cell[:100],
        text_row=text and text.row,
        first=[cell if np.isfinite(cell) else None for cell in cells[:FIRST_ROWS].tolist()],
        missing=len(cells) - len(finite),
        lower=finite.min() if len(finite) else None,
        upper=finite.max() if len(finite) else None,
    )


@router.get("/arrays/{id}/preview", response_model=Preview)
def preview_array(service: TheService, id: str) -> Response:
    """Each column's header, kind, range and first cells."""
    shape = service.store.manifest(Ref(ARRAYS, id)).summary["shape"]
    if np.prod(shape) > MAX_NUMBERS or (len(shape) > 1 and shape[-1] > MAX_COLUMNS):
        raise PastLimit(
            f"a preview takes up to {MAX_COLUMNS:,} columns and {MAX_NUMBERS:,} cells, and this table's "
            f"shape is {tuple(shape)}; fit it with the command line or the client"
        )
    table = arrays.load(service.store, id)
    budget.spend(table.width * 7e-5)
    runs = ColumnChoice(table, "array").runs.places
    columns = [_column(table, place, place in runs) for place in range(table.width)]
    return respond(Preview(rows=len(table.rows), columns=columns))
