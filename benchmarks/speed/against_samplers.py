"""Effective draws each second, over the whole fit, beside Bambi and hand-written PyMC."""

import json
import sys
from pathlib import Path

import numpy as np
from measuring import MB, header, output, row

# The priors differ, so posteriors are equal if means and spreads agree to this many deviations.
AGREEMENT = 0.25
LIKE_MODELS = 0.5  # the same, where one curve is penalised and the other is not
IRIS_MEANS = slice(12)  # LKJ and Wishart priors differ too much on the covariances of 50 rows
# The coefficients of livch. That of urban feels the correlation by district, which Bambi lacks.
CHILDREN = slice(1, 4)


def sampled(name, repeats, python=sys.executable, **environment):
    printed = output(python, Path(__file__).with_name("samplers.py"), name, repeats, **environment)
    return {key: np.array(value) for key, value in json.loads(printed.splitlines()[-1]).items()}


def rate(found):
    seconds, ess = found["runs"].T
    return np.median(ess / seconds)


def show(name, found, peer, checked=slice(None), agreement=AGREEMENT):
    gaps = [abs(found[key][checked] - peer[key][checked]) for key in ("mean", "sd")]
    gap = np.max(gaps / peer["sd"][checked])
    if gap > agreement:
        raise SystemExit(f"{name} is {gap:.2f} standard deviations from its peer.")
    seconds, ess = np.median(found["runs"], axis=0)
    ratio = "" if found is peer else rate(found) / rate(peer)
    row(name, seconds, ess, rate(found), ratio, found["peak"] / MB)


def show_header():
    header("Fit", "Seconds", "Least bulk ESS", "ESS a second", "Times the peer's", "Process MB")


def effective_draws(bambi_python):
    show_header()
    peer = sampled("bambi", 1, bambi_python)
    show("Bambi with nutpie", peer, peer)
    show("Logistic `mcmc`", sampled("mcmc", 3), peer)
    show("Logistic `laplace`", sampled("laplace", 9), peer)
    peer = sampled("lkj", 1)
    show("PyMC with LKJ priors", peer, peer)
    show("QDA `exact`", sampled("exact", 9), peer, IRIS_MEANS)


def by_district(bambi_python):
    show_header()
    peer = sampled("bambi by district", 1, bambi_python)
    show("Bambi with nutpie", peer, peer)
    show("`mcmc`", sampled("mcmc by district", 2), peer, CHILDREN, LIKE_MODELS)
    show("`laplace`", sampled("laplace by district", 7), peer, CHILDREN, LIKE_MODELS)


def one_positive_row(earlier):
    show_header()
    found = peer = sampled("rare", 3)
    if earlier:
        peer = sampled("rare", 3, PYTHONPATH=earlier)
        show("The earlier release", peer, peer)
    show("Logistic `laplace`", found, peer)
