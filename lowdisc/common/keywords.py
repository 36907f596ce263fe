"""Keywords that are declared once, in a `TypedDict`, for calls that several classes offer."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar, get_args

Call = TypeVar("Call", bound=Callable[..., Any])


def spell_out(function: Call) -> Call:
    """Let `help` and `inspect.signature` list the keywords of `**keywords: Unpack[SomeTypedDict]`.

    Editors and type checkers read them from the annotation itself. A keyword that is None counts as left out.
    """
    signature = inspect.signature(function)
    *named, rest = signature.parameters.values()
    keywords = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        for name, annotation in get_args(rest.annotation)[0].__annotations__.items()
    ]
    vars(function)["__signature__"] = signature.replace(parameters=[*named, *keywords])
    return function


def stated(**keywords: Any) -> dict[str, Any]:
    """The keywords that are not None."""
    return {name: value for name, value in keywords.items() if value is not None}
