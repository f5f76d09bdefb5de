"""The Laplace prior: the lasso against scikit-learn and its optimality conditions, and draws."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from scipy import optimize, sparse, special, stats
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import PolynomialFeatures
from support import LX, LY, blobs, close, mixed, model_and_rows, refused, table

import bayesclf as bc
from bayesclf.priors import Laplace

WEIGHTS = np.random.default_rng(0).integers(1, 4, 90)


def lasso(scale, **settings):
    return bc.LogisticRegression(prior=Laplace(scale=scale), **settings)


def check_optimal(fitted, X, y):
    """A kept column pulls exactly as hard as its penalty, and a dropped one less. Gives which."""
    residual = (np.asarray(y)[:, None] == fitted.classes_) - fitted.predict_proba(X)
    coef, start, kept = fitted.coef_, 0, []
    for _, cells in pd.DataFrame(X).items():
        numeric = pd.api.types.is_numeric_dtype(cells)
        z = cells.to_numpy()[:, None] if numeric else pd.get_dummies(cells).to_numpy(float)
        width = max(1, z.shape[1] - 1)
        z = (z - z.mean(axis=0)) / np.sqrt(z.var(axis=0).sum() / width)
        rate = np.sqrt(width * (len(fitted.classes_) - 1)) / fitted.prior.scale
        pull = np.linalg.norm(z.T @ residual) / np.sqrt(2) / rate
        kept.append(coef[:, start : start + width].any())
        assert pull == pytest.approx(1, abs=1e-6) if kept[-1] else pull < 1 + 1e-6
        start += width
    return np.array(kept)


@pytest.mark.filterwarnings("ignore:'C' was deprecated")
@pytest.mark.parametrize("scale", [0.03, 0.2, 5.0])
def test_the_mode_is_scikit_learns_lasso(scale):
    X, y = table("pima_train")
    weights = np.resize(WEIGHTS, len(y))
    mean = np.average(X, axis=0, weights=weights)
    sd = np.sqrt(np.average((X - mean) ** 2, axis=0, weights=weights))
    # scikit-learn 1.8 dropped `penalty`.
    newer = LogisticRegression().l1_ratio is not None
    l1 = {"l1_ratio": 1} if newer else {"penalty": "l1"}
    theirs = LogisticRegression(C=scale, solver="saga", tol=1e-12, max_iter=10_000, **l1)
    theirs.set_params(random_state=0).fit((X - mean) / sd, y, weights)
    ours = bc.LogisticRegression(prior=Laplace(scale=scale, intercept_scale=1e6)).fit(X, y, weights)
    close(ours.coef_ * sd, theirs.coef_, 1e-7)
    assert np.array_equal(ours.coef_ == 0, theirs.coef_ == 0)
    close(ours.predict_proba(X), theirs.predict_proba((X - mean) / sd), 1e-7)


@pytest.mark.parametrize("classes", [2, 3])
def test_a_column_is_kept_or_dropped_whole(classes):
    X, y = mixed(classes)
    kept = [check_optimal(lasso(scale).fit(X, y), X, y).sum() for scale in (0.01, 0.2, 50)]
    assert 0 == kept[0] < kept[1] < kept[2] == 4


@pytest.mark.parametrize("classes", [2, 4])
def test_a_table_wider_than_any_hessian(classes):
    X = np.random.default_rng(0).normal(size=(40, 5_200))
    y = X[:, :classes].argmax(axis=1)
    fitted = lasso(1).fit(X, y)
    dropped = ~fitted.coef_.any(axis=0)
    residual = np.eye(classes)[y] - fitted.predict_proba(X)
    pull = np.linalg.norm(stats.zscore(X).T @ residual, axis=1) / np.sqrt(2 * (classes - 1))
    close(pull[~dropped], 1.0, 1e-6)
    assert dropped.sum() > 5_000
    assert pull[dropped].max() < 1


@pytest.mark.parametrize("kind", ["powers", "duplicates", "outlier", "separated"])
def test_hard_columns(kind):
    X, y = table("pima_train")
    X = {
        "powers": PolynomialFeatures(5, include_bias=False).fit_transform(X[["glu", "age"]]),
        "duplicates": np.hstack([X, 3.0 * X]),
        "outlier": X.assign(glu=X["glu"].where(X.index > 0, 1e9)),
        "separated": X.assign(marker=1.0 * (y == "Yes")),
    }[kind]
    check_optimal(lasso(300).fit(X, y), X, y)


def test_weights_count_as_copies_and_a_constant_column_is_left_out():
    X, y = mixed()
    copies = np.arange(90).repeat(WEIGHTS)
    weighted = lasso(0.1).fit(X.assign(one=1.0), y, WEIGHTS)
    close(weighted.coef_[:, :-1], lasso(0.1).fit(X.iloc[copies], y[copies]).coef_)
    with pytest.warns(bc.BayesclfWarning, match="No features"):
        assert not lasso(0.1).fit(np.ones((90, 1)), y).coef_.any()


@pytest.mark.parametrize("classes", [2, 3])
def test_sparse_and_dask_input_give_the_dense_answer(classes):
    X, y = blobs(classes, 12, rows=90)
    X[np.random.default_rng(0).random(X.shape) < 0.7] = 0
    expected = lasso(0.2).fit(X, y).coef_
    assert 0 < np.count_nonzero(expected) < expected.size
    for data in (sparse.csr_array(X), y), (da.from_array(X, (40, -1)), da.from_array(y, 40)):
        np.testing.assert_allclose(lasso(0.2).fit(*data).coef_, expected, rtol=1e-6)


def test_many_levels_which_are_held_sparse():
    rng = np.random.default_rng(0)
    shop, noise = rng.integers(60, size=(2, 1_500))
    X = pd.DataFrame({"shop": shop, "noise": noise}, dtype="category").assign(
        x=rng.normal(size=1_500)
    )
    y = rng.logistic(size=1_500) < X["x"] + rng.normal(size=60)[shop]
    assert check_optimal(lasso(0.04).fit(X, y), X, y).tolist() == [True, False, True]


def test_one_vs_rest_is_a_lasso_for_each_class():
    X, y = table("iris")
    wrapped = bc.OneVsRest(lasso(0.1)).fit(X, y)
    assert "Laplace(0, 0.1 / sd)" in wrapped.prior_summary()
    for label, coef in zip(wrapped.classes_, wrapped.params_["coef"].to_numpy(), strict=True):
        close(coef, lasso(0.1).fit(X, y == label).coef_[0])


def test_prior_sensitivity_halves_and_doubles_the_scales():
    X, y = mixed()
    fitted = lasso(0.2).fit(X, y)
    stronger = bc.LogisticRegression(prior=Laplace(scale=0.1, intercept_scale=2.5)).fit(X, y)
    change = np.abs(stronger.predict_proba(X) - fitted.predict_proba(X)).max()
    close(fitted.prior_sensitivity(X, y).loc["stronger", "max_change"], change)


def test_the_multilevel_mode_is_scipys_and_its_sd_the_likeliest():
    rng = np.random.default_rng(0)
    group, z = rng.integers(6, size=150), stats.zscore(rng.normal(size=(150, 3)))
    y = rng.logistic(size=150) < z[:, 0] + 1.5 * rng.normal(size=6)[group]
    X = pd.DataFrame(z, columns=["a", "b", "c"]).assign(group=group)
    phi = np.column_stack([z, -z, np.ones(150), np.eye(6)[group]])

    def mode(sd):
        """With each weight as the difference of two that are not negative."""
        rates, precisions = (
            np.repeat([1 / 0.15, 0], [6, 7]),
            np.repeat([0, 0.04, sd**-2], [6, 1, 6]),
        )

        def loss(w):
            value = -special.log_expit((2 * y - 1) * (phi @ w)).sum()
            slope = phi.T @ (special.expit(phi @ w) - y) + rates + precisions * w
            return value + rates @ w + precisions @ w**2 / 2, slope

        bounds = [(0, None)] * 6 + [(None, None)] * 7
        found = optimize.minimize(loss, np.zeros(13), jac=True, bounds=bounds, tol=1e-14)
        spread = stats.logistic.pdf(phi @ found.x)
        hessian = ((phi.T * spread) @ phi + np.diag(precisions))[6:, 6:]
        margin = -found.fun - np.linalg.slogdet(hessian)[1] / 2 - 5 * np.log(sd) - sd**2 / 2
        return found.x[:3] - found.x[3:6], margin

    fitted = bc.MultilevelLogisticRegression("group", prior=Laplace(scale=0.15)).fit(X, y)
    coef, margin = mode(fitted.group_sd_)
    close(fitted.coef_[0], coef, 1e-6)
    assert np.count_nonzero(fitted.coef_) == np.count_nonzero(coef) < 3
    assert margin > max(mode(fitted.group_sd_ * factor)[1] for factor in (0.99, 1.01))


def test_the_prior_draws_of_one_coefficient_are_laplace():
    X, y = mixed(2)
    model, rows = model_and_rows(lasso(0.7), X, y)
    draws = model.draw_prior(rows, np.random.default_rng(0), 4_000)
    height = model.estimates(draws, np)["coef"][1][:, 2]
    assert stats.kstest(height, stats.laplace(0, 0.7 / X["height"].std(ddof=0)).cdf).pvalue > 0.01
    assert "coef" in lasso(0.7).fit(X, y).to_arviz(X, y, "prior")["prior"]


def test_pymcs_density_and_both_kinds_of_draws_are_the_group_lassos():
    import pymc as pm

    model, rows = model_and_rows(lasso(0.7), *mixed(3))
    weights = model.build(rows)["weights"]
    theirs = pm.draw(weights, 1_000, random_seed=0, mode="FAST_COMPILE")
    ours = model.draw_prior(rows, np.random.default_rng(0), 1_000)["weights"]
    expected = 0.0
    for at in ([0], [1], [2, 3], [4]):  # height, weight, colour and owner
        # Under a density of exp(-rate length) in m dimensions, the length is Gamma(m, rate).
        m = 2 * len(at)
        length = stats.gamma(m, scale=0.7 / np.sqrt(m))
        for draws in (theirs, ours):
            assert stats.kstest(np.linalg.norm(draws[..., at], axis=(1, 2)), length.cdf)[1] > 0.005
        radius = np.linalg.norm(ours[0][:, at])
        sphere = 2 * np.pi ** (m / 2) / special.gamma(m / 2) * radius ** (m - 1)
        expected += length.logpdf(radius) - np.log(sphere)
    close(pm.logp(weights, ours[0]).eval(mode="FAST_COMPILE"), expected)


@pytest.mark.nuts
def test_mcmc_gives_the_posterior_of_a_quadrature():
    bias, slope = np.meshgrid(np.linspace(-5, 5, 201), np.linspace(-5, 5, 401))
    scores = bias[..., None] + slope[..., None] * stats.zscore(LX[:, 0])
    density = special.expit((2 * LY - 1) * scores).prod(axis=-1) * stats.norm.pdf(bias, 0, 5)
    density *= stats.laplace.pdf(slope, 0, 0.3)
    coef = slope / LX.std()
    mean = np.average(coef, weights=density)
    sd = np.sqrt(np.average((coef - mean) ** 2, weights=density))
    fitted = lasso(0.3, method="mcmc", random_state=0).fit(LX, LY)
    close(fitted.summary().iloc[0][["mean", "sd"]], [mean, sd], 0.1 * sd)


@pytest.mark.parametrize("settings", [{"method": "laplace"}, {"engine": "pymc"}], ids=str)
def test_what_needs_a_smooth_density_is_refused(settings):
    multilevel = bc.MultilevelLogisticRegression("colour", prior=Laplace(), **settings)
    for classifier in (lasso(1, **settings), multilevel):
        with refused("kink at zero", 'method="mcmc"'):
            classifier.fit(*mixed())
