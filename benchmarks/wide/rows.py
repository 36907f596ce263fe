"""What is done with one case: measuring it for a row of the table, or only checking that it runs."""

from math import log10

from benchmarks.wide.bench import Bench
from benchmarks.wide.case import INTERFACES, Case, Work
from benchmarks.wide.measure import median_seconds, once, with_peak_bytes

# Work that takes so many seconds is done only once more, in the next interface.
_SLOW = 1


def _rounded(value: float) -> str:
    return f"{float(f'{value:.2g}'):,g}"


def _time(seconds: float) -> str:
    return f"{_rounded(1000 * seconds)} ms" if seconds < 0.995 else f"{_rounded(seconds)} s"


def _seconds(bench: Bench, work: Work, interface: str, slow: bool = False) -> float:
    if interface != "library" and work.store:
        work.store()
    if interface in ("http", "client"):  # It starts the service, too.
        bench.reconnect()
    return (once if slow else median_seconds)(getattr(work, interface))


def _beside(ours: dict[str, float], peers: dict[str, float]) -> list[str]:
    """The fastest peer, and its time over ours. The library's ratio is bold if it is under 2."""
    if not peers:
        return ["", ""]
    seconds, fastest = min((seconds, name) for name, seconds in peers.items())
    ratios = [f"{_rounded(seconds / ours[name])}×" for name in INTERFACES[:2] if name in ours]
    if seconds < 1.95 * ours.get("library", 0):
        ratios[0] = f"**{ratios[0]}**"
    return [f"{fastest} {_time(seconds)}", ", ".join(ratios)]


def row(bench: Bench, interfaces: tuple[str, ...], case: Case) -> list[str]:
    """The cells after the name. The floor and the growth are those of the first interface."""
    work = case.work(bench, case.size)
    if not (offered := [name for name in interfaces if getattr(work, name)]):
        return []
    first, *others = offered
    seconds, peak = with_peak_bytes(lambda: _seconds(bench, work, first))
    if first == "library" and seconds < _SLOW / 2:  # Without what the first call loaded.
        peak = with_peak_bytes(work.library)[1]
    others = others[:1] if (slow := seconds > _SLOW) else others
    ours = {first: seconds} | {name: _seconds(bench, work, name, slow) for name in others}
    peers = {name: median_seconds(call) for name, call in work.peers.items() if bench.with_peers}
    cells = [_time(ours[name]) if name in ours else "" for name in INTERFACES] + _beside(ours, peers)
    cells.append(_rounded(seconds / median_seconds(work.floor)) if work.floor else "")
    cells.append(f"{peak / 2**20:,.0f}" if first == "library" else "")
    note = work.note(ours | peers) if work.note else ""
    work = growth = ""  # The work's arrays may be large.
    if case.other:
        other = _seconds(bench, case.work(bench, case.other), first, slow)
        growth = _rounded((other / seconds) ** (1 / log10(case.other / case.size)))
    return [*cells, growth, note]


class QuickCheck:
    """Runs each case once at its least size, in its first interface.

    Cases that one function makes differ only in their data, so just the first tries the other interfaces.
    """

    def __init__(self, bench: Bench, interfaces: tuple[str, ...]) -> None:
        self._bench, self._interfaces, self._tried = bench, interfaces, set()

    def __call__(self, case: Case) -> list[str]:
        if case.quick == 0:
            return []
        work, ours = case.work(self._bench, case.quick or min(case.size, case.other or case.size)), {}
        maker = getattr(case.work, "func", case.work)
        for name in self._interfaces:
            if getattr(work, name) and (not ours or (maker, name) not in self._tried):
                self._tried.add((maker, name))
                ours[name] = _seconds(self._bench, work, name)
        if ours and work.floor:
            work.floor()
        if ours and work.note:
            work.note(ours)
        return []
