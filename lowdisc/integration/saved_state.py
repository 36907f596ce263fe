"""The format in which a `StoppingRule` is saved: named NumPy arrays, with nothing pickled.

| name | content |
|---|---|
| `header` | UTF-8 JSON with `format`, `version`, and the fields of `Header` |
| the fields of `SampleStatistics` | The statistics of the values so far; absent before the first. |
| `terms` | For the Bayesian method, every value times its Jacobian |
| `x`, `values` | With `expensive`, the runs that its fits use |
| `earlier`, `gain` | With `expensive`, the evaluations before the last fit, and what that gained |
| `model.*`, `integral.*` | Its surrogate, as an export has it, and the statistics of its own values |

With `expensive`, the `SampleStatistics` is of the values since the last fit, and of their residuals.

A file is these arrays as an npz. Points are not saved, since the options give the same ones everywhere.
"""

import os
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import ValidationError
from pydantic_core import from_json

from lowdisc.errors import InvalidRequest
from lowdisc.generators import AnyGenerator, Generator
from lowdisc.generators.registry import GeneratorName
from lowdisc.integration.options import Periodization
from lowdisc.integration.results import Integral
from lowdisc.integration.statistics.sample import TAIL_SIZE, SampleStatistics
from lowdisc.model import Model

FORMAT = "lowdisc stopping rule"
VERSION = 2
"""Raise it when an earlier release could not go on from a saved state, and keep reading the earlier ones."""

_NOT_A_STATE = "this is not a saved stopping rule, or it is damaged; give a file that StoppingRule.save wrote"


class Header(Model):
    """All of a saved state but its arrays."""

    format: Literal["lowdisc stopping rule"] = "lowdisc stopping rule"
    version: int = VERSION
    options: dict[str, Any]
    """The keywords of `StoppingRule`, with every default settled, so that a later release keeps them."""
    generator: Generator | None
    """Unless it is built in."""
    history: tuple[Integral, ...]
    learned: tuple[str, Periodization] | None = None
    """With `expensive`, after the first fit: the name of the generator, and the periodisation."""

    def named(self, name: str | None) -> str | None:
        """The name of the saved generator, as text that carries it unless it is built in."""
        return name if name is None or self.generator is None else carrying(name, self.generator)


def carrying(name: str, generator: AnyGenerator) -> GeneratorName:
    """A generator's own name in a store or a saved state, as text that carries the generator."""
    carrier = GeneratorName(name)
    carrier.generator = generator
    return carrier


@contextmanager
def undamaged() -> Iterator[None]:
    """Arrays that are missing or misshapen raise `InvalidRequest`."""
    try:
        yield
    except (KeyError, TypeError):
        raise InvalidRequest(_NOT_A_STATE) from None


def pack(header: Header, arrays: Mapping[str, Any]) -> dict[str, Any]:
    return {"header": np.frombuffer(header.model_dump_json().encode(), np.uint8), **arrays}


def header_of(arrays: Mapping[str, Any]) -> Header:
    """The header of what `pack` gave. Raises `InvalidRequest` for anything else, or a later version."""
    try:
        fields = from_json(arrays["header"].tobytes())
        version = int(fields["version"]) if fields["format"] == FORMAT else 0
    except (KeyError, TypeError, ValueError):
        raise InvalidRequest(_NOT_A_STATE) from None
    if version > VERSION:
        raise InvalidRequest(
            f"the stopping rule was saved in version {version} of its format, but this release reads up to "
            f"{VERSION}; upgrade Lowdisc"
        )
    try:
        header = Header.model_validate(fields)
    except ValidationError:
        raise InvalidRequest(_NOT_A_STATE) from None
    if header.history and not _fits(arrays, header.history[-1]):
        raise InvalidRequest(_NOT_A_STATE)
    return header


def _fits(arrays: Mapping[str, Any], result: Integral) -> bool:
    """Whether these are all the arrays of the values that gave this result."""
    earlier = int(arrays.get("earlier", 0))
    if earlier == result.evaluations:  # A fit has followed it.
        return "count" not in arrays
    with undamaged():
        summary = SampleStatistics.from_arrays(arrays)
    shapes = [summary.extremes.shape, summary.ties.shape, summary.tail.shape]
    outputs = summary.outputs
    return (
        shapes == [(2, outputs), (2, outputs), (outputs, TAIL_SIZE)]
        and summary.count + earlier == result.evaluations
        and (result.method != "bayesian" or "terms" in arrays)
    )


def write(path: str | os.PathLike[str], arrays: Mapping[str, Any]) -> None:
    """Replace the file in one step, so that an interruption leaves the earlier state."""
    target = Path(path).resolve()
    partial = target.with_name(f"{target.name}.{os.getpid()}.partial")
    try:
        with partial.open("wb") as file:
            np.savez(file, allow_pickle=False, **arrays)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def read(path: str | os.PathLike[str]) -> dict[str, Any]:
    with Path(path).open("rb") as file:
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
                return {name: np.asarray(array) for name, array in arrays.items()}
        except (zipfile.BadZipFile, ValueError, EOFError):
            raise InvalidRequest(f"{path}: {_NOT_A_STATE}") from None
