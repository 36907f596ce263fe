"""Progress of work whose length is not known beforehand."""

from lowdisc.model import Progress


def ticks(progress: Progress, begin: float, end: float) -> Progress:
    """Each call, whatever its argument, covers a little more of the way from `begin` to `end`."""
    left = end - begin

    def tick(_: float) -> None:
        nonlocal left
        left *= 0.97
        progress(end - left)

    return tick
