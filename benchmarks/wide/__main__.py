"""Runs the cases, and prints a Markdown table for each part."""

import argparse
import importlib
import pkgutil
import sys
import traceback
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec

from benchmarks import wide
from benchmarks.wide import measure, tables
from benchmarks.wide.bench import Bench
from benchmarks.wide.case import INTERFACES, Case
from benchmarks.wide.rows import QuickCheck, row


def parts(words: list[str]) -> Iterator[tuple[str, list[Case]]]:
    """Each part that has cases with these words, and those cases."""
    names = {module.name for module in pkgutil.iter_modules(wide.__path__)} - {"__main__"}
    for part in sorted(names, key=tables.position):
        cases = getattr(importlib.import_module(f"{wide.__name__}.{part}"), "CASES", ())
        if chosen := [case for case in cases if all(word in f"{part}: {case.name}" for word in words)]:
            yield part, chosen


def _import_peers() -> None:
    """Those that are installed, so that no first call has to."""
    for name in ("qmcpy", "torch", "fastgps", "sklearn", "openturns"):
        if find_spec(name):
            importlib.import_module(name)


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.wide", description=wide.__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument("--library", action="store_true", help="time no other interface")
    parser.add_argument("--cpu-time", action="store_true", help="with --library, for a busy machine")
    parser.add_argument("--devices", nargs="+", default=["cpu"], help="of cpu, gpu and auto; a row for each")
    parser.add_argument("--write", action="store_true", help="put the rows into the docs, part by part")
    parser.add_argument("--quick", action="store_true", help="only check that the cases run, at a small size")
    return parser.parse_args()


def _run(run: Callable[[Case], list[str]], bench: Bench, cases: list[Case], devices: list[str]) -> list[str]:
    """Print and return the rows. A case that raises is reported, and added to the bench's `broken` ones."""
    lines = []
    for case in cases:
        for bench.device in devices:
            name = case.name if devices == ["cpu"] else f"{case.name}; {bench.device}"
            try:
                if cells := run(case):
                    lines.append(tables.line(name, *cells))
                    print(lines[-1], flush=True)
            except Exception:
                traceback.print_exc()
                bench.broken.append(name)
    return lines


def main() -> None:
    options = _arguments()
    warnings.simplefilter("ignore")
    measure.choose(cpu_time=options.cpu_time, once=options.quick)
    interfaces = INTERFACES[:1] if options.library else INTERFACES
    with Bench(with_peers=not (options.no_peers or options.quick)) as bench:
        if bench.with_peers:
            _import_peers()
        run = QuickCheck(bench, interfaces) if options.quick else partial(row, bench, interfaces)
        for part, cases in parts(options.words):
            print(f"{part}: {len(cases)} cases" if options.quick else f"\n{tables.heading(part)}", flush=True)
            if (lines := _run(run, bench, cases, options.devices)) and options.write:
                every = [case.name for case in sys.modules[f"{wide.__name__}.{part}"].CASES]
                tables.write(part, lines, every)
    if bench.broken:
        sys.exit("\n  ".join(["These cases are broken:", *bench.broken]))


if __name__ == "__main__":
    main()
