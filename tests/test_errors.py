"""The codes of errors are a public interface."""

import re
from pathlib import Path

from lowdisc import errors


def test_the_documented_codes_are_the_classes_own():
    page = (Path(__file__).parents[1] / "docs" / "service.md").read_text()
    documented = {
        name: code for code, name in re.findall(r"(?m)^\| `([a-z_]+)` \| `([A-Z]\w+)`.*\|.*\|.*\|.*\|$", page)
    }
    classes = [
        kind for kind in vars(errors).values() if isinstance(kind, type) and issubclass(kind, Exception)
    ]
    assert {kind.__name__: kind.code for kind in classes} == documented
    assert [errors.error_class(errors.problem_type(kind.code)) for kind in classes] == classes
