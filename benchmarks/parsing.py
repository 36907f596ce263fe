"""The time and memory of reading a JSON or text file of values, in its common and its densest forms.

python -m benchmarks.parsing [MIB [FORM …]]
"""

import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from lowdisc.errors import InvalidRequest
from lowdisc.formats.value_files import read_values

_X = b"0.12345678901234567"
# Each is what opens the file, what is repeated, and what closes it.
FORMS = {
    "JSON rows": (b"[", b"[%b,%b,%b]," % (_X, _X, _X), b"[1,2,3]]"),
    "JSON records": (b"[", b'{"run":7,"gap":%b,"flow":%b},' % (_X, _X), b'{"run":1,"gap":2,"flow":3}]'),
    "JSON `0.1,`": (b"[ ", b"0.1, ", b"1]"),
    "JSON `[0.125],`": (b"[", b"[0.125],", b"[1]]"),
    'JSON `{"a":0},`': (b"[", b'{"a":0},', b'{"a":1}]'),
    "JSON `[],` (refused)": (b"[[1],", b"[],[],[]   ,", b"[1]]"),
    "CSV": (b"a,b,c\n", b"%b,%b,%b\n" % (_X, _X, _X), b""),
    "CSV with words": (b"a,b,c\n", b"%b,%b,ok\n" % (_X, _X), b""),
    "CSV `0.1` a line": (b"y\n", b"0.1\n", b""),
    "CSV of one line": (b"", b"0.1,", b"1"),
    "CSV of letters (refused)": (b"", b"a,b\n", b""),
}


def _measure(form: str, size: int) -> tuple[float, float]:
    """CPU seconds, and the bytes that the peak lies above the file's own."""
    opening, repeated, closing = FORMS[form]
    content = b"".join([opening, *[repeated * 1000] * (size // len(repeated) // 1000), closing])
    read_values(b"1\n2\n")
    before, began = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.process_time()
    try:
        read_values(content)
    except InvalidRequest:
        if "refused" not in form:
            raise
    grown = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before
    return time.process_time() - began, grown * (1 if sys.platform == "darwin" else 1024)


def main(mebibytes: int, forms: list[str]) -> None:
    print(f"| {mebibytes} MiB of | seconds | MiB of memory |\n|---|--:|--:|")
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for form in forms:
            seconds, memory = pool.submit(_measure, form, mebibytes << 20).result()
            print(f"| {form} | {seconds:.2f} | {memory / 2**20:.0f} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 30, sys.argv[2:] or list(FORMS))
