"""Reading a CSV of a million rows: beside pandas, and beside an earlier release."""

import statistics
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import MB, header, medians, output, row

import bayesclf as bc

FORMS = {"Plain": {}, "Semicolons, decimal commas": {"sep": ";", "decimal": ","}}
# It prints the bytes that a command takes at most, beyond those of the libraries.
COMMAND = """
import sys
from bayesclf._app.cli import main, work
def status(name):
    return int(open("/proc/self/status").read().split(name)[1].split()[0]) * 1024
before = status("VmRSS:")
try:
    main(sys.argv[1:])
finally:
    print(status("VmHWM:") - before)
"""


def customers(rows):
    """15 columns of six decimals, two of whole numbers and three of text."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.standard_normal((rows, 15)).round(6)).add_prefix("x")
    return frame.assign(
        age=rng.integers(18, 90, rows),
        income=rng.integers(200_000, size=rows),
        region=rng.choice(["North", "South", "East Coast", "West"], rows),
        plan=rng.choice(["basic", "plus", "family"], rows),
        left=np.where(frame["x0"] + rng.standard_normal(rows) > 0, "yes", "no"),
    )


def timed(*command, **environment):
    start = time.perf_counter()
    output(*command, **environment)
    return time.perf_counter() - start


def million_rows(earlier):
    """`earlier` is a checkout of the release to compare `predict` with, or None."""
    names = ["Form", "CSV MB", "`read_table`: seconds", "To pandas'", "`fit`: extra MB"]
    header(*names, "To the table's", "`predict`: seconds", "Times as fast as earlier")
    frame = customers(10**6)
    with tempfile.TemporaryDirectory() as folder:
        model, data, out = (Path(folder, name) for name in ("model.nc", "data.csv", "out.csv"))
        for name, form in FORMS.items():
            frame.to_csv(data, index=False, **form)
            pd.testing.assert_frame_equal(bc.read_table(data), frame)
            ours, peer = medians(partial(bc.read_table, data), partial(pd.read_csv, data, **form))
            fit = ("fit", data, "--target", "left", "--out", model)
            extra = int(output(sys.executable, "-c", COMMAND, *fit))
            # -P keeps the working folder's package from hiding the earlier one.
            python = (sys.executable, "-P", "-m", "bayesclf")
            predict = (*python, "predict", model, data, "--out", out)
            seconds, gain = statistics.median(timed(*predict) for _ in range(3)), ""
            if earlier:
                # An earlier release may not open this one's models, so it fits its own.
                frame[:50_000].to_csv(few := Path(folder, "few.csv"), index=False)
                output(*python, "fit", few, *fit[2:], PYTHONPATH=earlier)
                gain = timed(*predict, PYTHONPATH=earlier) / seconds
            share = extra / frame.memory_usage(deep=True).sum()
            row(name, data.stat().st_size / MB, ours, ours / peer, extra / MB, share, seconds, gain)
