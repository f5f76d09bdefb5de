"""Seconds for the whole Pima report, from the command's start, with a cold and a warm cache."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

DATA = Path(__file__).parent.parent / "data"


def seconds(method: str, folder: str) -> float:
    files = ["--test", DATA / "pima_test.csv", "--loss", DATA / "pima_loss.csv"]
    command = [sys.executable, "-m", "bayesclf", "report", DATA / "pima_train.csv", *files]
    command += ["--target", "type", "--method", method, "--out", f"{folder}/report.html"]
    caches = {"PYTENSOR_FLAGS": f"base_compiledir={folder}", "NUMBA_CACHE_DIR": folder}
    start = time.perf_counter()
    subprocess.run(command, env=os.environ | caches, check=True, capture_output=True)
    return time.perf_counter() - start


if __name__ == "__main__":
    for method in ("auto", "mcmc"):
        with tempfile.TemporaryDirectory() as folder:
            cold, warm = seconds(method, folder), seconds(method, folder)
        print(f"{method}: cold {cold:.0f} s, warm {warm:.0f} s", flush=True)
