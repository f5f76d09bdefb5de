"""Fit one posterior several times, and print JSON. Each runs in a process of its own.

Bambi's environment runs this too, so each fit imports what it needs.
"""

import json
import os
import resource
import sys
import time
from pathlib import Path

import arviz as az
import numpy as np
import pandas as pd
import xarray as xr
from tables import correlated_logistic

IRIS = Path(__file__).parents[2] / "data" / "iris.csv"
# Left to itself, PyMC would give the peers only half the cores.
SAMPLING = {"chains": 4, "cores": os.cpu_count(), "progressbar": False}


def logistic_table():
    X, y = correlated_logistic()
    return pd.DataFrame(X).add_prefix("x"), y


def iris_table():
    X = pd.read_csv(IRIS)
    return X, X.pop("species")


def ours(model, method, names):
    def fit(X, y, seed):
        import bayesclf as bc

        fitted = getattr(bc, model)(method=method, random_state=seed, progress=False).fit(X, y)
        posterior = fitted.idata_["posterior"]  # which makes any draws that were put off
        worth = fitted.diagnose().ess_bulk if method == "laplace" else np.inf
        return [posterior[name] for name in names], worth

    return fit


def bambi(X, y, seed):
    import bambi as bmb

    model = bmb.Model("y ~ " + " + ".join(X), X.assign(y=y), family="bernoulli")
    trace = model.fit(inference_method="nutpie", random_seed=seed, **SAMPLING)
    return [trace["posterior"][name] for name in ["Intercept", *X]], np.inf


def lkj(X, y, seed):
    """QDA with the usual priors, and PyMC's default sampler."""
    import pymc as pm

    classes, d = np.unique(y), X.shape[1]
    with pm.Model():
        means = pm.Normal("mean", X.mean().to_numpy(), 10, shape=(len(classes), d))
        for k, label in enumerate(classes):
            factor, *_ = pm.LKJCholeskyCov(f"factor{k}", n=d, eta=2, sd_dist=pm.Exponential.dist(1))
            pm.Deterministic(f"covariance{k}", factor @ factor.T)
            pm.MvNormal(f"x{k}", means[k], chol=factor, observed=X[y == label].to_numpy())
        trace = pm.sample(random_seed=seed, **SAMPLING)
    names = ["mean", *(f"covariance{k}" for k in range(len(classes)))]
    return [trace["posterior"][name] for name in names], np.inf


FITS = {
    "bambi": (bambi, logistic_table),
    "mcmc": (ours("LogisticRegression", "mcmc", ["intercept", "coef"]), logistic_table),
    "laplace": (ours("LogisticRegression", "laplace", ["intercept", "coef"]), logistic_table),
    "lkj": (lkj, iris_table),
    "exact": (ours("QDA", "exact", ["mean", "covariance"]), iris_table),
}


def main(name, repeats):
    fit, table = FITS[name]
    (X, y), runs = table(), []
    # The first run fills the caches, and is not counted.
    for seed in range(1 + int(repeats)):
        start = time.perf_counter()
        variables, worth = fit(X, y, seed)
        seconds = time.perf_counter() - start
        draws = np.concatenate([v.values.reshape(*v.shape[:2], -1) for v in variables], axis=2)
        sizes = az.ess(xr.Dataset({"entry": (("chain", "draw", "which"), draws)}), method="bulk")
        runs.append((seconds, min(worth, float(sizes["entry"].min()))))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    moments = {"mean": draws.mean(axis=(0, 1)).tolist(), "sd": draws.std(axis=(0, 1)).tolist()}
    print(json.dumps({"runs": runs[1:], "peak": peak} | moments))


if __name__ == "__main__":
    main(*sys.argv[1:])
