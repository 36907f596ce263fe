"""Writes reference.md from the docstrings of the public API: python docs/make_reference.py"""

import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from textwrap import dedent, fill
from typing import Any

from pydantic import BaseModel

import lowdisc

PAGE = Path(__file__).with_name("reference.md")
SECTIONS = {
    "Points": ["Design", "Input", "Inputs", "read_inputs", "Engine"],
    "Surrogates": ["fit", "load", "BaseSurrogate", "Surrogate", "FitResult", "Prediction"],
    "Validation": ["validate", "Validation"],
    "Campaigns": ["Campaign", "BaseCampaign", "Goal", "Run", "Status", "Report"],
    "Summaries": ["summarize", "Summary"],
    "Integrals": ["integrate", "Integral", "StoppingRule", "distribution", "Distribution"],
    "Multilevel QMC and random fields": [
        "multilevel",
        "Multilevel",
        "MultilevelRule",
        "random_field",
        "RandomField",
    ],
    "Studies": ["study", "Study"],
    "Generators": [
        *("construct", "evaluate", "Evaluation", "rank", "Ranking"),
        *("Lattice", "PolynomialLattice", "DigitalNet"),
        *("PrimeNet", "read_generator", "write_lddata"),
    ],
    "The service": ["Client", "RemoteSurrogate", "RemoteCampaign", "Job"],
}
"""Requests and errors find their sections by themselves."""

_INTRODUCTION = """# Python reference

All that `import lowdisc` offers. `help(lowdisc.fit)` shows the same text, with the types. A keyword that
is `None` counts as left out. `python docs/make_reference.py` writes this page from the docstrings, whose
examples the tests run.
"""
_HEADING = re.compile(r"^(Args|Attributes|Returns|Raises|Examples?):\n", re.MULTILINE)
_WITH_METHODS = {
    "MultilevelRule": ["ask", "tell", "run", "save", "load"],
    "RandomField": None,
    "Design": ["points"],
    "BaseSurrogate": None,
    "BaseCampaign": None,
    "StoppingRule": None,
    "Client": None,
}
"""The classes whose methods are described: those named, or all."""


def _table(heading: str, rows: list[tuple[str, str]]) -> str:
    lines = (f"| `{name}` | {' '.join(text.split()).replace('|', '&#124;')} |" for name, text in rows)
    return "\n".join([f"| {heading} | meaning |", "|---|---|", *lines])


def _markdown(docstring: str) -> Iterator[str]:
    """The paragraphs of a docstring in Google's style."""
    text, *parts = _HEADING.split(docstring)
    text, prompt, example = text.partition(">>>")
    yield text.strip()
    parts += ["Example", prompt + example] if prompt else []
    for heading, body in zip(parts[::2], map(dedent, parts[1::2]), strict=True):
        if heading.startswith("Example"):
            yield f"```python norun\n{body.strip()}\n```"
        elif heading in ("Args", "Attributes"):
            rows = re.findall(r"^(\S[^:\n]*): (.*(?:\n .*)*)", body, re.MULTILINE)
            yield _table("argument" if heading == "Args" else "attribute", rows)
        else:
            yield f"{heading}: {body.strip()}"


def _signature(name: str, call: Any) -> str:
    def shown(one: inspect.Parameter) -> inspect.Parameter:
        simple = one.default is one.empty or isinstance(one.default, str | int | float | None)
        return one.replace(annotation=one.empty, default=one.default if simple else None)

    parameters = [shown(one) for one in inspect.signature(call).parameters.values() if one.name != "self"]
    return f"```text\n{fill(name + str(inspect.Signature(parameters)), 110, subsequent_indent='    ')}\n```"


def _methods(cls: type) -> Iterator[tuple[str, Any]]:
    owners = (owner for owner in cls.__mro__ if owner.__module__.startswith("lowdisc."))
    names = _WITH_METHODS[cls.__name__] or dict.fromkeys(name for owner in owners for name in vars(owner))
    return ((name, getattr(cls, name)) for name in names if name[0] != "_" and callable(getattr(cls, name)))


def _entry(name: str, thing: Any, level: str = "###") -> Iterator[str]:
    yield f"{level} `{name}`"
    docstring = inspect.getdoc(thing) or ""
    if not inspect.isclass(thing):
        yield _signature(name, thing)
    yield from _markdown(docstring)
    if (
        inspect.isclass(thing)
        and issubclass(thing, BaseModel)
        and not re.search("Args:|Attributes:", docstring)
    ):
        fields = {key: field.description for key, field in thing.model_fields.items()}
        plain = [f"`{key}`" for key in fields if not fields[key]]
        yield f"Its fields are {', '.join(plain)}, and these." if plain else ""
        yield _table("field", [(key, text) for key, text in fields.items() if text])
    if name in _WITH_METHODS:
        for key, method in _methods(thing):
            yield from _entry(f"{name}.{key}", method, "####")


def _summary(name: str) -> str:
    return (inspect.getdoc(getattr(lowdisc, name)) or "").partition("\n\n")[0]


def page() -> str:
    paragraphs = [_INTRODUCTION.strip()]
    for title, names in SECTIONS.items():
        paragraphs.append(f"## {title}")
        paragraphs += (text for name in names for text in _entry(name, getattr(lowdisc, name)))
    classes = [name for name in lowdisc.__all__ if inspect.isclass(getattr(lowdisc, name))]
    errors = [name for name in classes if issubclass(getattr(lowdisc, name), Exception)]
    requests = [name for name in classes if name.endswith("Request") and name not in errors]
    paragraphs += [
        "## Requests",
        "Each is the body of an HTTP request as a frozen model, whose fields are the keywords of its call.",
        _table("class", [(name, _summary(name)) for name in requests]),
        "## Errors",
        _table(
            "exception",
            [(f"{name}({getattr(lowdisc, name).__base__.__name__})", _summary(name)) for name in errors],
        ),
    ]
    return "\n\n".join(filter(None, paragraphs)) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page())
