"""Runs the cases, and prints one Markdown table."""

import argparse
import importlib
import pkgutil
import warnings
from collections.abc import Iterator
from math import log10

from benchmarks import wide
from benchmarks.wide.bench import Bench
from benchmarks.wide.case import INTERFACES, Call, Case
from benchmarks.wide.measure import median_seconds, peak_bytes

HEADER = (
    "| case | library | HTTP | client | command | fastest peer | peer / library, HTTP | over the floor "
    "| MiB | at 10× | note |\n|---|--:|--:|--:|--:|---|--:|--:|--:|--:|---|"
)
# In this order, and then any others.
_PARTS = ("construction", "points", "surrogates", "networks", "integration")


def cases() -> Iterator[tuple[str, Case]]:
    found = [module.name for module in pkgutil.iter_modules(wide.__path__) if module.name != "__main__"]
    for part in sorted(found, key=lambda name: (*_PARTS, name).index(name)):
        for case in getattr(importlib.import_module(f"{wide.__name__}.{part}"), "CASES", ()):
            yield part, case


def _rounded(value: float) -> str:
    return f"{float(f'{value:.2g}'):,g}"


def _time(seconds: float) -> str:
    return f"{_rounded(1000 * seconds)} ms" if seconds < 0.995 else f"{_rounded(seconds)} s"


def row(bench: Bench, case: Case, interfaces: tuple[str, ...], with_peers: bool) -> list[str]:
    """The cells after the name. The floor and the growth are those of the first interface."""
    work = case.work(bench, case.size)

    def timed(interface: str, call: Call) -> float:
        if interface == "http":
            bench.reconnect()
        return median_seconds(call)

    ours = {name: timed(name, call) for name in interfaces if (call := getattr(work, name))}
    if not ours:
        return []
    first = next(iter(ours))
    peers = {name: median_seconds(call) for name, call in work.peers.items() if with_peers}
    cells = [_time(ours[name]) if name in ours else "" for name in INTERFACES]
    if peers:
        seconds, fastest = min((seconds, name) for name, seconds in peers.items())
        ratios = (f"{_rounded(seconds / ours[name])}×" for name in INTERFACES[:2] if name in ours)
        cells += [f"{fastest} {_time(seconds)}", ", ".join(ratios)]
    else:
        cells += ["", ""]
    cells.append(_rounded(ours[first] / median_seconds(work.floor)) if work.floor else "")
    cells.append(f"{peak_bytes(work.library) / 2**20:,.0f}" if work.library and first == "library" else "")
    note = work.note(ours | peers) if work.note else ""
    del work
    growth = ""
    if case.other:
        other = timed(first, getattr(case.work(bench, case.other), first))
        growth = _rounded((other / ours[first]) ** (1 / log10(case.other / case.size)))
    return [*cells, growth, note]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.wide", description=wide.__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument("--library", action="store_true", help="time no other interface")
    parser.add_argument("--devices", nargs="+", default=["cpu"], help="of cpu, gpu and auto; a row for each")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    interfaces, last = INTERFACES[:1] if options.library else INTERFACES, None
    print(HEADER)
    with Bench() as bench:
        for part, case in cases():
            if not all(word in f"{part}: {case.name}" for word in options.words):
                continue
            if part != last:
                print(f"| **{(last := part).capitalize()}** {'| ' * 10}|")
            for bench.device in options.devices:
                name = case.name if options.devices == ["cpu"] else f"{case.name}; {bench.device}"
                if cells := row(bench, case, interfaces, not options.no_peers):
                    print(f"| {' | '.join([name, *cells])} |", flush=True)


if __name__ == "__main__":
    main()
