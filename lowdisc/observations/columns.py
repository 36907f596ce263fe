"""Which columns of a user's file are the outputs, the points, the noise and the run numbers."""

from lowdisc.model import Model


class Columns(Model):
    """What each column of a file was taken for: by its header or, without one, by its number from 0.

    A list of over 64 columns is cut short, with "…" before its last.
    """

    outputs: tuple[int | str, ...]
    x: tuple[int | str, ...] = ()
    """The points' coordinates, in their order."""
    run: tuple[int | str, ...] = ()
    """Run numbers."""
    noise: tuple[int | str, ...] = ()
    unused: tuple[int | str, ...] = ()
