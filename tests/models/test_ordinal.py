"""The cumulative logit's numbers. Its references from R are among those of formulas."""

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats
from scipy.special import expit
from support import close, column, mixed, refused

import bayesclf as bc


def simulated(rows=400, cutpoints=(-1.0, 0.3, 1.5), seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"x": rng.normal(size=rows), "site": rng.choice(list("abcdefgh"), rows)})
    latent = X["x"] + X["site"].map(dict(zip("abcdefgh", rng.normal(size=8), strict=True)))
    return X, np.searchsorted(cutpoints, latent + rng.logistic(size=rows))


X, Y = simulated()


def by_hand(cutpoints, linear):
    return np.diff(expit(cutpoints - linear), prepend=0, append=1)


def test_probabilities_follow_the_cutpoints_and_keep_their_digits_far_out():
    fitted = bc.OrdinalRegression().fit(X[["x"]], Y)
    cutpoints, slope = fitted.params_["cutpoints"].to_numpy(), fitted.params_["coef"].item()
    close(fitted.predict_proba(X[["x"]]), by_hand(cutpoints, slope * X[["x"]].to_numpy()))
    with pytest.warns(bc.BayesclfWarning, match="training"):
        log_p = fitted.predict_log_proba({"x": 1e4})[0]
    odds = np.diff(np.exp(cutpoints), prepend=0)
    close(log_p, [*(np.log(odds) - 1e4 * slope), 0], 1e-8)


def test_two_classes_are_logistic_regression_and_reversing_the_order_flips_the_signs():
    frame, y = mixed(2)
    logistic = bc.LogisticRegression().fit(frame, y)
    for order, sign in ((["p", "q"], 1), (["q", "p"], -1)):
        fitted = bc.OrdinalRegression(order).fit(frame, y)
        close(fitted.predict_proba(frame), logistic.predict_proba(frame), 1e-7)
        close(fitted.coef_, sign * logistic.coef_, 1e-6)


def test_a_new_group_is_integrated_out():
    fitted = bc.OrdinalRegression(formula="x + (1 | site)").fit(X, Y)
    cutpoints, slope = fitted.params_["cutpoints"].to_numpy(), fitted.params_["coef"].item()
    sd = float(fitted.prior_summary().split("site_sd = ")[1])
    with pytest.warns(bc.BayesclfWarning, match="population of groups"):
        found = fitted.predict_proba({"x": 0.5, "site": "new"})[0]
    linear = stats.norm(0.5 * slope, sd)
    expected = integrate.quad_vec(lambda z: by_hand(cutpoints, z) * linear.pdf(z), -20, 20)[0]
    close(found, expected, 1e-4)


def test_only_separation_in_the_classes_own_order_leaves_no_estimate():
    x, mle = column(1, 2, 3, 4, 5, 6), bc.OrdinalRegression(method="mle")
    for y in ([0, 0, 1, 1, 2, 2], [2, 2, 1, 1, 0, 0]):
        with refused("separation of the ordered classes", "'x0'"):
            mle.fit(x, y)
    with refused("separation"):
        mle.fit(column(1, 2, 2, 4, 5, 6), [0, 0, 1, 1, 2, 2])
    # Softmax regression has no estimate for either of these.
    for y in ([0, 0, 2, 2, 1, 1], [0, 0, 1, 2, 1, 2]):
        assert np.isfinite(mle.fit(x, y).summary()["sd"]).all()
    with refused("linear dependence"):
        mle.fit(np.hstack([x, 2 * x]), [0, 1, 2, 0, 1, 2])


def test_laplace_keeps_the_cutpoints_in_order_around_a_class_of_one_row():
    y = np.where(Y > 1, 2, 0)
    y[0] = 1
    fitted = bc.OrdinalRegression(method="laplace", random_state=0).fit(X[["x"]], y)
    gaps = fitted.idata_["posterior"]["cutpoints"].diff("cutpoint")
    assert (gaps > 0).all()
    # One event under a nearly flat prior leaves a gamma posterior of shape 2.
    close(gaps.std() / gaps.mean(), 2**-0.5, 0.07)


def test_partitions_give_the_same_estimate_and_errors():
    dd = pytest.importorskip("dask.dataframe")
    parts = dd.from_pandas(X.assign(y=Y), npartitions=3)
    mle = bc.OrdinalRegression(method="mle")
    expected = mle.fit(X, Y).summary()[["mean", "sd"]]
    close(mle.fit(parts[["x", "site"]], parts["y"]).summary()[["mean", "sd"]], expected, 1e-7)


@pytest.mark.nuts
def test_nuts_and_laplace_agree():
    settings = {"draws": 500, "chains": 2, "random_state": 0, "progress": False}
    nuts, laplace = (
        bc.OrdinalRegression(method=method, **settings).fit(X[["x"]], Y).summary()
        for method in ("mcmc", "laplace")
    )
    close(nuts[["mean", "sd"]], laplace[["mean", "sd"]], 0.02)
