"""From a table of results to run numbers and values. Columns are found by their headers."""

import json
from collections.abc import Mapping, Sequence
from decimal import Decimal
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from lowdisc.campaigns.settings import MAX_RUNS, CampaignSettings
from lowdisc.common.arrays import Floats
from lowdisc.errors import InvalidRequest
from lowdisc.formats.value_files import read_values
from lowdisc.observations.run_numbers import run_header
from lowdisc.observations.upload import Upload
from lowdisc.points.inputs import RUN_COLUMN

Results = str | PathLike[str] | bytes | Mapping[str, Any] | Sequence[Mapping[str, Any]]
"""A file's path or content, a record, a list of records, or columns by name."""

_FIELD = "results"
# Records may keep their numbers in an inner object, as `{"run": 0, "x": {…}, "y": {…}}`.
_INPUT_PREFIXES, _OUTPUT_PREFIXES = ("", "x.", "inputs."), ("", "y.", "outputs.", "values.")
# A point may have been through single precision.
_SINGLE = 1e-6


def _plain(value: Any) -> Any:
    if hasattr(value, "columns") and hasattr(value, "to_dict"):  # A data frame.
        return value.to_dict("records")
    if hasattr(value, "tolist"):
        return value.tolist()
    raise InvalidRequest(f"results: give a file, records or columns by name, not {type(value).__name__}")


def results_file(results: Results) -> bytes:
    """The content of a file with these results. Text of several lines is such content, and not a path."""
    if isinstance(results, bytes):
        return results
    if not isinstance(results, str | PathLike):
        return json.dumps(results, default=_plain).encode()
    try:
        return (
            results.encode() if isinstance(results, str) and "\n" in results else Path(results).read_bytes()
        )
    except OSError as error:
        raise InvalidRequest(f"cannot read {results}: {error.strerror}") from None


def read_table(content: bytes) -> Upload:
    """The table in a file of any format that `read_values` knows, or in one JSON record."""
    try:
        table = read_values(content)
    except InvalidRequest as error:
        try:
            if not content.lstrip().startswith(b"{"):
                raise
            table = read_values(b"[%b]" % content)
        except InvalidRequest:
            raise type(error)(f"{_FIELD}: {error}") from None
    if table.names is None:
        raise InvalidRequest(f"{_FIELD}: the table needs a header that names its columns, as in `run,flow`")
    return table


def _column(table: Upload, settings: CampaignSettings, name: str) -> int | None:
    """The place of an input's or an output's column, if the table has one."""
    assert table.names is not None
    for prefix in _OUTPUT_PREFIXES if name in settings.outputs else _INPUT_PREFIXES:
        # A spreadsheet's apostrophe keeps a name from being read as a formula.
        places = table.find(prefix + name) or table.find(f"'{prefix}{name}")
        if not places:
            continue
        exact = [place for place in places if table.names[place] == prefix + name]
        if len(exact) == 1:
            return exact[0]
        # Case does not count, except between two of the campaign's own names, such as `R` and `r`.
        others = {prefix + other for other in (*settings.names, *settings.outputs)} - {prefix + name}
        headers = [table.names[place].partition("(")[0].partition("[")[0].strip() for place in places]
        places = exact or [
            place for place, header in zip(places, headers, strict=True) if header not in others
        ]
        if len(places) > 1:
            raise InvalidRequest(f"{_FIELD}: columns {places[0]} and {places[1]} are both `{name}`; keep one")
        if places:
            return places[0]
    return None


def _lacking(table: Upload, name: str, remedy: str) -> InvalidRequest:
    headers = ", ".join(header[:40] for header in (table.names or ())[:20])
    return InvalidRequest(f"{_FIELD}: the table has no column `{name}`, only {headers}; {remedy}")


def _take(table: Upload, settings: CampaignSettings, names: Sequence[str], remedy: str) -> Floats:
    places = []
    for name in names:
        if (place := _column(table, settings, name)) is None:
            raise _lacking(table, name, remedy)
        if table.kind(place) not in ("numbers", "flags"):
            _, row, cell = table.text[place]
            raise InvalidRequest(
                f"{_FIELD}: {table.where(row, place)}: {cell!r} is not plainly a number; write it with a "
                "decimal point and nothing else, and leave a failed run's outputs empty"
            )
        places.append(place)
    return table.take(places, _FIELD, missing=names is settings.outputs)


def _check_one_spelling(table: Upload, settings: CampaignSettings, values: Floats) -> None:
    """Refuse an output that some records spell differently, since their runs would pass for failed ones."""
    own = {*settings.names, *settings.outputs}
    for name, absent in zip(settings.outputs, np.isnan(values).T, strict=True):
        if absent.all() or not absent.any():
            continue
        spellings = {(prefix + name).casefold() for prefix in _OUTPUT_PREFIXES}
        for place, header in enumerate(table.names or ()):
            if header.casefold() not in spellings or header in own - {name}:
                continue
            given = ~np.isnan(table.rows[:, place])
            if given.any() and absent[given].all():
                raise InvalidRequest(
                    f"{_FIELD}: {table.where(int(given.argmax()), place)} spells `{name}` otherwise than "
                    "the other rows do; give it one name throughout"
                )


def _check_keys(table: Upload, settings: CampaignSettings) -> None:
    """Refuse a JSON record that lacks an output. Its key may be misspelt, so only null means a failure."""
    if table.absent is None or table.names is None:
        return
    for name in settings.outputs:
        place = _column(table, settings, name)
        assert place is not None
        lacking = table.absent[:, place]
        if (inner := table.names[place].partition(".")[0]) in table.names and inner + "." in _OUTPUT_PREFIXES:
            whole = table.names.index(inner)  # `"y": null` stands for all its outputs.
            lacking = lacking & (table.absent[:, whole] | ~np.isnan(table.rows[:, whole]))
        if lacking.any():
            row = int(lacking.argmax())
            own = np.flatnonzero(~table.absent[row] & table.absent[~lacking].all(axis=0))
            keys = ", ".join(f"`{table.names[key][:40]}`" for key in own[:10])
            raise InvalidRequest(
                f"{_FIELD}: record {row} (counting from 0) has {keys + ' but ' if keys else ''}no "
                f"`{table.names[place]}`; give every output in every record, as null for a failed run"
            )


def _outputs(table: Upload, settings: CampaignSettings) -> Floats:
    values = _take(table, settings, settings.outputs, "give every output, empty or null for a failed run")
    _check_one_spelling(table, settings, values)
    _check_keys(table, settings)
    return values


def read_results(table: Upload, settings: CampaignSettings) -> tuple[list[int], Floats]:
    """Each row's run number, and its outputs with NaN for those that failed."""
    own = {*settings.names, *settings.outputs}
    places = table.find(RUN_COLUMN) or [
        place
        for place, header in enumerate(table.names or ())
        if run_header(header) == RUN_COLUMN and header not in own
    ]
    if not places:
        raise _lacking(table, RUN_COLUMN, "give each run's number or, for runs at points of your own, `add`")
    runs = table.rows[:, places[0]]
    if any(not np.array_equal(runs, table.rows[:, place], equal_nan=True) for place in places[1:]):
        raise InvalidRequest(f"{_FIELD}: two columns are named `{RUN_COLUMN}`, and they differ; keep one")
    bad = ~((runs >= 0) & (runs < MAX_RUNS) & (runs == runs.round())) | (table.kind(places[0]) == "flags")
    if bad.any():
        raise InvalidRequest(
            f"{_FIELD}: {table.where(int(bad.argmax()), places[0])} is not a run's number, such as 0 or 17"
        )
    return runs.astype(int).tolist(), _outputs(table, settings)


def read_added(table: Upload, settings: CampaignSettings) -> tuple[Floats, Floats]:
    """Each row's point, which the inputs' distribution must allow, and its outputs."""
    from lowdisc.observations.domain import Domain  # It loads Numba, which a client does without.

    x = _take(table, settings, settings.names, "runs of your own need every input")
    return Domain.of_inputs(settings).check(x, _FIELD), _outputs(table, settings)


def _rounds_to(true: float, given: float) -> bool:
    """Whether `given` may be `true` with fewer digits. A whole number is taken to have at least three."""
    shown = Decimal(repr(given)).normalize()
    last = min(int(shown.as_tuple().exponent), max(0, shown.adjusted() - 2))
    return bool(abs(true - given) <= 0.51 * 10.0**last)


def check_points(table: Upload, settings: CampaignSettings, runs: Sequence[int], points: Floats) -> None:
    """Refuse a table whose inputs, where it has any, are not those of its runs."""
    for name, true in zip(settings.names, points.T, strict=True):
        if (place := _column(table, settings, name)) is None or table.kind(place) not in ("numbers", "stray"):
            continue
        given = table.rows[:, place]
        for row in np.flatnonzero(abs(given - true) > _SINGLE * abs(true)).tolist():
            if not (np.isfinite(given[row]) and _rounds_to(float(true[row]), float(given[row]))):
                raise InvalidRequest(
                    f"{_FIELD}: {table.where(row, place)} is {given[row]}, but run {runs[row]} has {name} = "
                    f"{true[row]}; check that the table is this campaign's, and that its runs count from 0"
                )
