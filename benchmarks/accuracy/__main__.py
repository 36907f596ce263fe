"""python -m benchmarks.accuracy errors | coverage | speed | growth

`errors` and `speed` need scikit-learn and OpenTURNS. Each prints a Markdown table.
"""

import argparse

from benchmarks.accuracy import coverage, errors, speed

TABLES = {"errors": errors.table, "coverage": coverage.table, "speed": speed.table, "growth": speed.growth}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("table", choices=TABLES)
for row in TABLES[parser.parse_args().table]():
    print("|", " | ".join(row), "|", flush=True)
