"""A request that is a job, in every interface."""

import json
from collections.abc import Callable
from functools import cache
from typing import Any

from benchmarks.wide.bench import Bench
from benchmarks.wide.case import Call


def on_service(
    bench: Bench, path: str, command: str, body: Callable[[], dict[str, Any]], client: Callable[..., Any]
) -> tuple[Call, Call, Call]:
    """A `Work`'s `http`, `client` and `command`, each of which computes afresh.

    `body` is called each time, so it may store what the request refers to. `client` gets a `lowdisc.Client`
    and `recompute`.
    """
    return (
        lambda: bench.job(path, body()),
        lambda: client(bench.client, recompute=True),
        lambda: bench.command(*command.split(), "--request", json.dumps(body()), "--recompute"),
    )


def stored(bench: Bench, array: Any) -> Callable[[], dict[str, str]]:
    """What stands for the array in a body. It is uploaded when first wanted."""
    return cache(lambda: {"array": bench.client.upload(array)})
