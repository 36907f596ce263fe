"""A file of named inputs, in TOML or JSON. It may hold other settings too, as a campaign's does."""

import tomllib
from os import PathLike
from pathlib import Path
from typing import Any

from lowdisc.common.validation import parse
from lowdisc.errors import InvalidRequest
from lowdisc.formats.text import decode, parse_json
from lowdisc.points.inputs import Inputs


def read_settings(file: str | PathLike[str]) -> dict[str, Any]:
    """All the fields of the file, unchecked. A JSON list alone is taken for `inputs`."""
    path = Path(file)
    try:
        text = decode(path.read_bytes())
        is_json = path.suffix.lower() == ".json" or text.lstrip().startswith("{")
        found = parse_json(text) if is_json else tomllib.loads(text)
    except OSError as error:
        raise InvalidRequest(f"{path}: {error.strerror}") from None
    except (InvalidRequest, tomllib.TOMLDecodeError) as error:
        raise InvalidRequest(f"{path}: {error}") from None
    return found if isinstance(found, dict) else {"inputs": found}


def read_inputs(file: str | PathLike[str]) -> Inputs:
    """Read named inputs, and their correlation, from a TOML or JSON file.

    Args:
        file: Its path. It has `inputs`, as a list or by name, and perhaps `correlation`.

    Returns:
        The checked inputs. `Design(**dict(inputs), …)` and `fit(…, **dict(inputs))` take them.

    Example:
        >>> import pathlib, tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     path = pathlib.Path(folder, "inputs.toml")
        ...     _ = path.write_text("[inputs.gap]\\nlower = 0\\nupper = 4\\n")
        ...     read_inputs(path).names
        ['gap']
    """
    fields = read_settings(file)
    # Other settings are passed over, but a misspelt `correlation` must not be.
    ours = {name: value for name, value in fields.items() if name == "inputs" or "cor" in name.lower()[:3]}
    try:
        return parse(Inputs, ours)
    except InvalidRequest as error:
        raise type(error)(f"{file}: {error}") from None
