"""Progress bars, on standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_FORMAT = "{desc} {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
_DELAY = 0.3


@contextmanager
def bar(label: str, shown: bool | None) -> Iterator[Callable[[float], None]]:
    """A bar that appears once the work has taken a moment. `None` shows it only on a terminal."""
    if not (sys.stderr is not None and sys.stderr.isatty() if shown is None else shown):
        yield lambda fraction: None
        return
    from tqdm import tqdm

    with tqdm(desc=label, total=1.0, bar_format=_FORMAT, delay=_DELAY, leave=False, miniters=0) as drawn:
        yield lambda fraction: drawn.update(min(fraction, 1.0) - drawn.n)
