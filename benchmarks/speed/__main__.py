"""Speed and memory beside peers, as the tables of docs/performance.md.

`make benchmark` runs all of it. Name parts to run only those.
"""

import argparse
import os
import platform
import sys
from functools import partial
from importlib.metadata import version

import additive
import against_samplers
import fits
import growth
import reading
import scoring
import starting


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bambi", default=sys.executable, help="a Python with Bambi and nutpie")
    parser.add_argument("--earlier", help="a checkout of an earlier release, to time beside this")
    parser.add_argument("parts", nargs="*")
    given = parser.parse_args()
    parts = {
        "fits": fits.beside_sklearn,
        "slow-fits": partial(fits.beside_earlier, given.earlier),
        "passes": fits.dask_passes,
        "additive": additive.large_tables,
        "posteriors": partial(against_samplers.effective_draws, given.bambi),
        "districts": partial(against_samplers.by_district, given.bambi),
        "rare": partial(against_samplers.one_positive_row, given.earlier),
        "rows": growth.point_fits,
        "nuts": growth.generative_nuts,
        "intervals": growth.intervals,
        "scoring": scoring.many_rows,
        "one-row": scoring.one_row,
        "draws": partial(scoring.posteriors, given.earlier),
        "streaming": growth.streaming,
        "reading": partial(reading.million_rows, given.earlier),
        "starting": starting.commands,
        "compiling": partial(starting.compiling, given.earlier),
    }
    if unknown := set(given.parts) - set(parts):
        parser.error(f"There is no part {min(unknown)!r}. Choose from {', '.join(parts)}.")
    packages = ", ".join(f"{name} {version(name)}" for name in ("numpy", "scikit-learn", "pymc"))
    print(f"{os.cpu_count()} cores, Python {platform.python_version()}, {packages}")
    for name in given.parts or parts:
        print(f"\n## {name}\n")
        parts[name]()


if __name__ == "__main__":
    main()
