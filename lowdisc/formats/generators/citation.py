"""What an exported file says of its origin, so that it can be cited and constructed again."""

import json
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

from lowdisc.generators import Generator


def citation(generator: Generator, id: str | None, names: Sequence[str]) -> list[str]:
    """Comment lines of the form `# key: value`. Each value is JSON in ASCII, so no text can end its line."""
    facts: dict[str, Any] = {"lowdisc version": version("lowdisc"), "id": id, "names": list(names) or None}
    if (request := generator.request) and request.figure:
        facts["criterion"] = request.figure
    elif request:
        setting = request.setting()
        facts |= {"criterion": setting.criterion, "space": setting.space, "alpha": setting.alpha}
    facts |= {"criterion value": generator.criterion_value, "error bound": generator.error_bound}
    if request:
        fields = request.model_dump(mode="json", exclude_none=True)
        facts |= {"weights": fields.pop("weights", None), "rest of the request": fields}
    return [f"# {key}: {json.dumps(value)}" for key, value in facts.items() if value is not None]
