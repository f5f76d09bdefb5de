"""Standard errors after "mle", against R's glm and numerical Hessians of SciPy's likelihoods."""

import pickle
import warnings

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from scipy import sparse, special, stats
from support import ALL, ENGINES, GENERATIVE, LX, LY, blobs, close, mixed, refused, table

import bayesclf as bc
from bayesclf._io import model_file

WEIGHTS = np.random.default_rng(0).integers(1, 4, 90)
# R 4.2.2: glm(type ~ ., family=binomial, data=pima_train), with the intercept last
GLM = [
    *(0.064694166469151, 0.0067873017184594, 0.01854074562673, 0.022499546657441),
    *(0.042826899078393, 0.66551400546453, 0.022090982532479, 1.7703867378727),
]


def errors(make, *data, **settings):
    return make(method="mle", **settings).fit(*data).summary()["sd"]


def same(actual, expected, tolerance=1e-7):
    np.testing.assert_allclose(actual, expected, rtol=tolerance, equal_nan=False)


def numerical_errors(log_likelihood, mode, estimates):
    """By the delta method, from central differences in the free parameters."""
    steps = np.diag(2e-4 * np.maximum(np.abs(mode), 0.1))

    def slopes(function, at):
        return np.array([(function(at + h) - function(at - h)) / (2 * h.sum()) for h in steps])

    covariance = np.linalg.inv(-slopes(lambda at: slopes(log_likelihood, at), mode))
    jacobian = slopes(estimates, mode)
    return np.sqrt(np.diag(jacobian.T @ covariance @ jacobian))


def glm_errors(fitted, X):
    """The textbook formula for two classes, by QR as in R."""
    phi = np.column_stack([X, np.ones(len(X))])
    sd = np.sqrt(fitted.predict_proba(X).prod(axis=1))
    return np.linalg.norm(np.linalg.inv(np.linalg.qr(phi * sd[:, None], mode="r")), axis=1)


@pytest.mark.parametrize(
    "settings",
    [*({"method": "mle", "engine": engine} for engine in ENGINES), {"prior": "flat"}],
    ids=str,
)
def test_errors_and_intervals_are_those_of_rs_glm(settings):
    summary = bc.LogisticRegression(**settings).fit(*table("pima_train")).summary(0.95)
    same(summary["sd"], GLM)
    same(summary["upper"] - summary["mean"], 1.959963985 * np.array(GLM))
    same(summary["mean"] - summary["lower"], 1.959963985 * np.array(GLM))
    assert summary.iloc[:, 4:].isna().all(axis=None)


@pytest.mark.parametrize("classes", [2, 3])
def test_softmax_with_categories_weights_and_a_constant(classes):
    X, y = mixed(classes)
    fitted = bc.LogisticRegression(method="mle").fit(X.assign(one=1), y, WEIGHTS)
    dummies = pd.get_dummies(X, prefix_sep="=")[fitted.params_["feature"][:-1].to_numpy()]
    phi, codes = dummies.assign(one=1).to_numpy(float), np.unique(y, return_inverse=True)[1]

    def by_class(free):
        return np.vstack([np.zeros(6), free.reshape(-1, 6)])

    def log_likelihood(free):
        return WEIGHTS @ special.log_softmax(phi @ by_class(free).T, axis=1)[np.arange(90), codes]

    def estimates(free):
        own = by_class(free)[1:] if classes == 2 else by_class(free) - by_class(free).mean(axis=0)
        return np.append(own[:, :-1], own[:, -1])

    mode = np.column_stack([fitted.coef_[:, :-1], fitted.intercept_])
    mode = mode if classes == 2 else mode[1:] - mode[0]
    same(fitted.summary()["sd"], numerical_errors(log_likelihood, mode.ravel(), estimates), 1e-3)


@pytest.mark.parametrize("kind", ["plain", "rare", "outlier", "few rows and an outlier"])
def test_logistic_errors_rest_on_all_the_rows(kind):
    rng, rows = np.random.default_rng(0), 200 if kind.startswith("few") else 20_000
    X = rng.normal(size=(rows, 3))
    y = rng.logistic(size=rows) < X[:, 0]
    if kind == "rare":
        X[:, 2] = np.arange(rows) < 12
    if kind.endswith("outlier"):
        X[y.argmax(), 0] = 1e9
    fitted = bc.LogisticRegression(method="mle").fit(X, y)
    same(fitted.summary()["sd"], glm_errors(fitted, X), 1e-5)
    close(X[:, 1:].T @ (y - fitted.predict_proba(X)[:, 1]) / rows, 0.0, 1e-10)


@pytest.mark.parametrize(("kind", "classes"), [(bc.QDA, 2), (bc.LDA, 2), (bc.LDA, 3)])
def test_normal_classes(kind, classes):
    X, y = blobs(classes, 2, rows=90)
    X = stats.zscore(X) * [1, 3] + [2, -1]
    X[:4] = np.nan  # such rows tell only of the class prior
    fitted = kind(method="mle").fit(X, y, WEIGHTS)
    upper, found = np.triu_indices(2), fitted.params_

    def unpack(free):
        shares, means, entries = np.split(free, [classes - 1, 3 * classes - 1])
        matrices = entries.reshape(-1, 3)[:, [[0, 1], [1, 2]]]
        return np.append(shares, 1 - shares.sum()), means.reshape(-1, 2), matrices

    def log_likelihood(free):
        prior, means, matrices = unpack(free)
        total = WEIGHTS @ np.log(prior[y])
        for k in range(classes):
            own, matrix = (y == k) & ~np.isnan(X[:, 0]), matrices[k % len(matrices)]
            total += WEIGHTS[own] @ stats.multivariate_normal.logpdf(X[own], means[k], matrix)
        return total

    def estimates(free):
        prior, means, matrices = unpack(free)
        parts = [prior, means, matrices[:, *upper]]
        if kind is bc.LDA:
            slopes = means @ np.linalg.inv(matrices[0])
            for own in (slopes, np.log(prior) - (slopes * means).sum(axis=1) / 2):
                parts.append(own[1] - own[0] if classes == 2 else own - own.mean(axis=0))
        return np.concatenate(parts, axis=None)

    mode = [found["class_prior"][:-1], found["mean"], found["covariance"].to_numpy()[..., *upper]]
    expected = numerical_errors(log_likelihood, np.concatenate(mode, axis=None), estimates)
    same(fitted.summary()["sd"], expected, 1e-4)


def test_every_family_of_naive_bayes_with_missing_cells():
    rng, y = np.random.default_rng(0), np.arange(90) % 2
    X = np.column_stack([rng.normal(3, 2, 90), rng.integers([2, 3], size=(90, 2))])
    X = np.column_stack([X, rng.poisson([2, 1, 3], (90, 3))])
    X[:, :4][rng.random((90, 4)) < 0.1] = np.nan
    names = ["gaussian", "bernoulli", "categorical", "poisson", "multinomial", "multinomial"]
    fitted = bc.NaiveBayes(dict(enumerate(names)), method="mle").fit(X, y, WEIGHTS)

    def estimates(free):
        """In the order of the summary."""
        mean, variance, one, first, second, share, rate = free[1:].reshape(7, 2)
        levels, shares = np.transpose([first, second, 1 - first - second]), np.c_[share, 1 - share]
        return [np.array([free[0], 1 - free[0]]), mean, variance, one, levels, shares, rate]

    def log_likelihood(free):
        prior, mean, variance, one, levels, shares, rate = (own[y] for own in estimates(free))
        terms = [
            np.log(prior),
            stats.norm.logpdf(X[:, 0], mean, np.sqrt(variance)),
            stats.bernoulli.logpmf(X[:, 1], one),
            (np.log(levels) * (X[:, [2]] == [0, 1, 2])).sum(axis=1),
            stats.poisson.logpmf(X[:, 3], rate),
            stats.binom.logpmf(X[:, 4], X[:, 4] + X[:, 5], shares[:, 0]),
        ]
        return np.nansum(terms, axis=0) @ WEIGHTS

    prior, *others = (values.to_numpy() for values in fitted.params_.values())
    free = [own.T[: max(1, own.shape[1] - 1)] for own in others]
    mode = np.concatenate([prior[0], *free], axis=None)
    expected = numerical_errors(log_likelihood, mode, lambda v: np.concatenate(estimates(v), None))
    same(fitted.summary()["sd"], expected, 1e-4)


@pytest.mark.parametrize("make", ALL)
def test_a_weight_counts_as_copies_and_errors_are_stored(make, tmp_path):
    X, y = mixed()
    copies = np.arange(90).repeat(WEIGHTS)
    fitted = make(method="mle").fit(X.assign(one=1.0), y, WEIGHTS)
    same(fitted.summary()["sd"], errors(make, X.iloc[copies], y[copies]))
    fitted.save(tmp_path / "model.nc")
    for other in (bc.load(tmp_path / "model.nc"), pickle.loads(pickle.dumps(fitted))):
        assert other.summary().equals(fitted.summary())


def test_one_vs_rest_has_each_members_errors():
    X, y = mixed()
    wrapped = bc.OneVsRest(bc.LDA(method="mle")).fit(X, y).summary()["sd"]
    for label in "pqr":
        own = errors(bc.LDA, X, y == label)
        same(wrapped[f"coef[{label}, height]"], own["coef[height]"])
        same(wrapped[f"mean[{label}, one, weight]"], own["mean[True, weight]"])


@pytest.mark.parametrize("kind", [*GENERATIVE, bc.LogisticRegression])
def test_rows_in_parts_or_sparse_give_the_same_errors(kind):
    X, y = blobs(3, 2, rows=90)
    expected = errors(kind, X, y)
    same(errors(kind, da.from_array(X, (40, -1)), da.from_array(y, 40)), expected, 1e-6)
    if kind is bc.LogisticRegression:
        same(errors(kind, sparse.csr_array(X), y), expected)
    else:
        added = kind(method="mle").fit(X[:50], y[:50]).partial_fit(X[50:], y[50:])
        same(added.summary()["sd"], expected)


@pytest.mark.parametrize("kind", [bc.LDA, bc.LogisticRegression])
def test_errors_follow_the_units(kind):
    X, y = blobs(2, 1)
    plain = errors(kind, X, y)
    same(errors(kind, X * 1e-200, y)["coef[x0]"], plain["coef[x0]"] * 1e200)
    # Far from the rows, the intercept's doubt is all the slope's.
    same(errors(kind, X + 1e10, y)["intercept"], plain["coef[x0]"] * 1e10, 1e-4)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("kind", [bc.LDA, bc.LogisticRegression])
def test_without_features_the_intercept_is_a_log_odds_of_counts(kind):
    with pytest.warns(bc.BayesclfWarning, match="No features"):
        found = errors(kind, np.ones((7, 1)), LY[1:])
    same(found["intercept"], np.sqrt(1 / 3 + 1 / 4))


def test_a_large_softmax_model_forms_no_hessian_for_them():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(7_000, 60)), rng.integers(10, size=7_000)
    assert errors(bc.LogisticRegression, X, y).isna().all()


def test_a_file_with_impossible_errors_is_refused(tmp_path):
    bc.LogisticRegression(method="mle").fit(LX, LY).save(path := tmp_path / "model.nc")
    archive = model_file.read(path)[0]
    for values, phrase in ((np.array([-1.0]), "0 or more"), (np.ones(2), "shape")):
        archive.arrays["m0_information_coef"] = values
        model_file.write(path, archive, {})
        with refused("m0_information_coef", phrase):
            bc.load(path)
    # Earlier releases stored none.
    del archive.arrays["m0_information_coef"], archive.arrays["m0_information_intercept"]
    model_file.write(path, archive, {})
    assert bc.load(path).summary()["sd"].isna().all()


def test_a_copy_with_another_posterior_does_not_inherit_them():
    fitted = bc.LogisticRegression(method="mle").fit(LX, LY)
    trace = bc.LogisticRegression(prior=bc.priors.Normal(scale=0.1)).fit(LX, LY).idata_
    with warnings.catch_warnings(action="ignore", category=bc.BayesclfWarning):  # of one draw
        assert fitted.with_posterior(trace).summary()["sd"].isna().all()
    assert fitted.summary()["sd"].notna().all()


def test_the_jupyter_card_shows_them():
    card = bc.LogisticRegression(method="mle").fit(LX, LY)._repr_html_()
    assert "standard error" in card
    assert f"{np.sqrt(8 / 3):.5g}" in card
    assert "standard error" not in bc.LogisticRegression().fit(LX, LY)._repr_html_()


def test_estimates_without_a_standard_error_have_nan():
    X, y = mixed(missing=0.1)
    gappy = errors(bc.LDA, X, y)
    assert (gappy.notna() == gappy.index.str.startswith("class_prior")).all()
    counts = np.array([[0, 1], [0, 0], [1, 1], [2, 1]]), [0, 0, 1, 1]
    for family, cells in (("poisson", counts[0]), ("bernoulli", counts[0] > 0)):
        found = bc.NaiveBayes(family, method="mle").fit(cells, counts[1]).summary()
        boundary = (found["mean"] == 0) | ((found["mean"] == 1) & (family == "bernoulli"))
        assert boundary.any()
        assert (found["sd"].isna() == boundary).all()
    assert errors(bc.NaiveBayes, *counts, families="poisson", smoothing=1)[2:].isna().all()
    assert errors(bc.RobustDiscriminant, *blobs(2, 2)).isna().all()


@pytest.mark.parametrize("make", ALL)
def test_a_fit_under_a_prior_has_none_even_after_one_that_had(make):
    fitted = make(method="mle").fit(LX, LY)
    name = next(name for name in fitted.get_params() if name.endswith("method"))
    summary = fitted.set_params(**{name: "map"}).fit(LX, LY).summary()
    assert summary.drop(columns="mean").isna().all(axis=None)
