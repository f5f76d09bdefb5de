"""A new kind of term needs no change to inference, prediction or storage."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from extra_terms import ColumnOffset, Curve, GroupSlope, Product, WithTerms
from scipy import integrate, optimize, special, stats
from support import close, refused

import bayesclf as bc
from bayesclf._data.design.group_intercept import GroupIntercept
from bayesclf._data.design.numbers import Numbers
from bayesclf._estimators.access import fit_of

RNG = np.random.default_rng(0)
X = pd.DataFrame({"a": RNG.normal(1, 1, 300), "b": RNG.normal(0, 2, 300)})
X["site"] = RNG.choice(list("uvwxyz"), 300)
SITE = pd.factorize(X["site"], sort=True)[0]
Y = RNG.random(300) < special.expit(X["a"] * (SITE - 2.5) / 3 + np.sin(X["b"]))
A, B, A_AND_B, SITE_AND_A = np.array([0]), np.array([1]), np.array([0, 1]), np.array([2, 0])
KNOTS = np.linspace(-4, 4, 6)


def every_kind(schema):
    return [
        GroupSlope(schema, SITE_AND_A, 1.0, np.nan, True),
        Product(schema, A_AND_B, np.array([0.3]), 2.0),
        ColumnOffset(schema, A),
        Curve(schema, B, 1.0, np.nan, True, KNOTS),
        GroupIntercept(schema, np.array([2]), 1.0, 0.5, True),
    ]


def mode_by_scipy(features, precisions, offset=0.0):
    def loss(w):
        margin = np.where(Y, 1, -1) * (features @ w + offset)
        return precisions @ w**2 / 2 - special.log_expit(margin).sum()

    return optimize.minimize(loss, np.zeros(features.shape[1]), method="BFGS", tol=1e-10).x


def test_a_product_is_the_column_of_products():
    def terms(schema):
        return [Product(schema, A_AND_B, np.array([0.3]), 2.0)]

    found = WithTerms(terms, [0, 1], "mle").fit(X, Y)
    wider = X[["a", "b"]].assign(**{"a:b": X["a"] * X["b"]})
    expected = bc.LogisticRegression(method="mle").fit(wider, Y)
    xr.testing.assert_allclose(found.params_, expected.params_)
    close(found.predict_proba(X), expected.predict_proba(wider))


def test_an_offset_has_a_coefficient_of_one():
    found = WithTerms(lambda schema: [ColumnOffset(schema, A)], [1], "mle").fit(X, Y)
    features = np.column_stack([np.ones(300), X["b"]])
    expected = mode_by_scipy(features, np.zeros(2), X["a"])
    close(np.append(found.intercept_, found.coef_), expected, 1e-5)
    close(found.decision_function(X), features @ expected + X["a"], 1e-4)


def test_random_effects_are_ridge_regression_on_their_z_matrix():
    def terms(schema):
        slope = GroupSlope(schema, SITE_AND_A, 1.0, 0.7, True)
        return [slope, Curve(schema, B, 1.0, 0.4, True, KNOTS)]

    found = WithTerms(terms).fit(X, Y)
    hats = np.column_stack([np.interp(X["b"], KNOTS, unit) for unit in np.eye(6)])
    features = np.column_stack([np.ones(300), np.eye(6)[SITE] * X[["a"]].to_numpy(), hats])
    expected = mode_by_scipy(features, np.repeat([5, 0.7, 0.4], [1, 6, 6]) ** -2.0)
    close(found.params_["slope_effect"], expected[1:7], 1e-4)
    close(found.params_["knot_effect"], expected[7:], 1e-4)
    close(found.decision_function(X), features @ expected, 1e-3)


def test_a_new_group_integrates_out_its_intercept_and_its_slope():
    def terms(schema):
        slope = GroupSlope(schema, SITE_AND_A, 1.0, 0.7, True)
        return [GroupIntercept(schema, np.array([2]), 1.0, 0.5, True), slope]

    fitted = WithTerms(terms).fit(X, Y)
    with pytest.warns(bc.BayesclfWarning, match="population of groups"):
        found = fitted.predict_proba({"a": -2.0, "b": 0.0, "site": "new"})[0, 1]
    log_odds = stats.norm(fitted.intercept_[0], np.hypot(0.5, 2 * 0.7))
    close(found, integrate.quad(lambda z: special.expit(z) * log_odds.pdf(z), -20, 20)[0], 1e-8)


def test_several_scales_are_each_the_likeliest_given_the_others():
    slope, curve, _ = fit_of(WithTerms(every_kind).fit(X, Y)).design.random_effects

    def with_one_unknown(unknown):
        def terms(schema):
            known = {"slope": slope, "knot": curve, unknown.dim: replace(unknown, sd=np.nan)}
            return [known.get(getattr(term, "dim", None), term) for term in every_kind(schema)]

        effects = fit_of(WithTerms(terms).fit(X, Y)).design.random_effects
        return next(term.sd for term in effects if term.dim == unknown.dim)

    assert [with_one_unknown(slope), with_one_unknown(curve)] == pytest.approx(
        [slope.sd, curve.sd], rel=1e-5
    )


def numbers_after_a_product(schema):
    product = Product(schema, A_AND_B, np.array([0.3]), 2.0)
    return [product, Numbers(schema, A, np.array([1.0]), np.array([3.0]))]


@pytest.mark.parametrize("method", ["map", "laplace"])
@pytest.mark.parametrize("terms", [every_kind, numbers_after_a_product])
def test_new_terms_survive_files_and_pickles(terms, method, tmp_path):
    fitted = WithTerms(terms, [1], method).fit(X, Y)
    fitted.save(tmp_path / "model.nc")
    for other in (bc.load(tmp_path / "model.nc"), pickle.loads(pickle.dumps(fitted))):
        close(other.predict_proba(X), fitted.predict_proba(X), 1e-14)
        xr.testing.assert_allclose(other.params_, fitted.params_)
        assert other.prior_summary() == fitted.prior_summary()


def test_jeffreys_prior_is_refused_where_it_would_ignore_a_term():
    with refused("Jeffreys", "offset"):
        WithTerms(every_kind, [1], prior=bc.priors.Jeffreys()).fit(X, Y)
