"""A package's public names, each imported when it is first used."""

import sys
from collections.abc import Callable, Mapping
from importlib import import_module
from importlib.util import find_spec
from typing import Any


def lazy_names(package: str, modules: Mapping[str, str]) -> Callable[[str], Any]:
    """The `__getattr__` of a package, given the module in it that defines each name.

    It finds submodules too.
    """

    def find(name: str) -> Any:
        if name in modules:
            return getattr(import_module(f"{package}.{modules[name]}"), name)
        if name.isidentifier() and not name.startswith("_") and find_spec(f"{package}.{name}"):
            return import_module(f"{package}.{name}")
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return find


def public_names(package: str) -> Callable[[], list[str]]:
    """The `__dir__` of a package: its `__all__`, which includes what is not imported yet."""
    return lambda: sorted(sys.modules[package].__all__)
