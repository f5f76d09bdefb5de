"""Effective draws each second, over the whole fit, beside Bambi and hand-written PyMC."""

import json
import sys
from pathlib import Path

import numpy as np
from measuring import MB, header, output, row

# The priors differ, so posteriors are equal if means and spreads agree to this many deviations.
AGREEMENT = 0.25
IRIS_MEANS = slice(12)  # LKJ and Wishart priors differ too much on the covariances of 50 rows


def sampled(name, repeats, python=sys.executable):
    printed = output(python, Path(__file__).with_name("samplers.py"), name, repeats)
    return {key: np.array(value) for key, value in json.loads(printed.splitlines()[-1]).items()}


def rate(found):
    seconds, ess = found["runs"].T
    return np.median(ess / seconds)


def show(name, found, peer, checked=slice(None)):
    gap = max((abs(found[key] - peer[key]) / peer["sd"])[checked].max() for key in ("mean", "sd"))
    if gap > AGREEMENT:
        raise SystemExit(f"{name} is {gap:.2f} standard deviations from its peer.")
    seconds, ess = np.median(found["runs"], axis=0)
    ratio = "" if found is peer else rate(found) / rate(peer)
    row(name, seconds, ess, rate(found), ratio, found["peak"] / MB)


def effective_draws(bambi_python):
    header("Fit", "Seconds", "Least bulk ESS", "ESS a second", "Times the peer's", "Process MB")
    peer = sampled("bambi", 3, bambi_python)
    show("Bambi with nutpie", peer, peer)
    show("Logistic `mcmc`", sampled("mcmc", 5), peer)
    show("Logistic `laplace`", sampled("laplace", 9), peer)
    peer = sampled("lkj", 3)
    show("PyMC with LKJ priors", peer, peer)
    show("QDA `exact`", sampled("exact", 9), peer, IRIS_MEANS)
