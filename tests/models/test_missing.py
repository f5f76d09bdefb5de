"""Missing cells, against brute force."""

import numpy as np
import pytest
from scipy import optimize, special, stats
from support import (
    ENGINES,
    G_AT_2,
    GENERATIVE,
    GX,
    GY,
    blobs,
    close,
    mixed,
    one_vs_rest,
    refused,
    table,
)

import bayesclf as bc


def with_gaps(X, share, seed=0):
    return np.where(np.random.default_rng(seed).random(X.shape) < share, np.nan, X)


def marginal_log_density(row, mean, covariance):
    seen = ~np.isnan(row)
    if not seen.any():
        return 0.0
    return stats.multivariate_normal.logpdf(row[seen], mean[seen], covariance[np.ix_(seen, seen)])


def test_naive_bayes_skips_a_cell():
    fitted = bc.NaiveBayes(method="mle").fit(np.hstack([GX, GX]), GY)
    close(fitted.predict_proba([[2, None]])[0, 0], G_AT_2)


@pytest.mark.parametrize("kind", GENERATIVE)
def test_an_empty_row_gets_the_class_prior(kind):
    X, y = table("penguins")
    close(kind().fit(X, y).predict_proba([[None] * 7]), [np.array([152, 68, 124]) / 344])


@pytest.mark.parametrize("kind", [bc.QDA, bc.LDA])
@pytest.mark.parametrize("stretch", [1, 1e5])
@pytest.mark.filterwarnings("ignore:Some rows are far outside")
def test_prediction_uses_the_marginal_density(kind, stretch):
    X, y = blobs(3, 4)
    fitted = kind().fit(X, y)
    rows, estimates = with_gaps(X, 0.4) * stretch, fitted.params_
    covariances = np.broadcast_to(estimates["covariance"], (3, 4, 4))
    pairs = list(zip(estimates["mean"].to_numpy(), covariances, strict=True))
    joint = np.array([[marginal_log_density(row, *pair) for pair in pairs] for row in rows])
    joint += np.log(estimates["class_prior"].to_numpy())
    expected = special.log_softmax(joint, axis=1)
    np.testing.assert_allclose(fitted.predict_log_proba(rows), expected, rtol=1e-6, atol=1e-9)
    density = special.logsumexp(joint, axis=1)
    np.testing.assert_allclose(fitted.score_samples(rows), density, rtol=1e-9, atol=1e-9)


def test_the_density_of_dummies_is_in_the_users_units():
    X, y = mixed(2)
    dummies = np.column_stack([X["colour"] == "green", X["colour"] == "red", X["height"]])
    by_hand = bc.LDA(method="mle").fit(dummies, y).score_samples(dummies)
    X = X[["colour", "height"]]
    close(bc.LDA(method="mle").fit(X, y).score_samples(X), by_hand)


@pytest.mark.parametrize("engine", ENGINES)
def test_monotone_gaps_have_the_closed_form_mle(engine):
    """With only the second feature missing, the MLE comes from its regression on the first."""
    X, y = blobs(2, 2, rows=80)
    X[X[:, 0] > np.quantile(X[:, 0], 0.6), 1] = np.nan
    estimates = bc.QDA(method="mle", engine=engine).fit(X, y).params_.sel({"class": 0})
    first, second = X[y == 0].T
    seen = ~np.isnan(second)
    slope, level = np.polyfit(first[seen], second[seen], 1)
    noise = np.var(second[seen] - slope * first[seen])
    covariance = first.var() * np.outer([1, slope], [1, slope]) + np.diag([0, noise])
    np.testing.assert_allclose(
        estimates["mean"], [first.mean(), level + slope * first.mean()], 1e-7
    )
    np.testing.assert_allclose(estimates["covariance"], covariance, 1e-7)


def test_em_reaches_the_maximum_of_the_marginal_likelihood():
    X, y = blobs(2, 2, rows=30, seed=3)
    X = with_gaps((X - X.mean(axis=0)) / X.std(axis=0), 0.25)

    def unpack(theta):
        root = np.array([[np.exp(theta[4]), 0], [theta[5], np.exp(theta[6])]])
        return theta[:4].reshape(2, 2), root @ root.T

    def loss(theta):
        means, covariance = unpack(theta)
        return -sum(marginal_log_density(X[i], means[k], covariance) for i, k in enumerate(y))

    means, covariance = unpack(optimize.minimize(loss, np.zeros(7), method="BFGS").x)
    estimates = bc.LDA(method="mle").fit(X, y).params_
    close(estimates["mean"], means, 1e-5)
    close(estimates["covariance"], covariance, 1e-5)


@pytest.mark.parametrize("kind", GENERATIVE)
@pytest.mark.parametrize("name", ["pima_missing", "penguins"])
def test_the_engines_agree_on_real_gaps(kind, name):
    X, y = table(name)
    close(kind(engine="pymc").fit(X, y).predict_proba(X), kind().fit(X, y).predict_proba(X), 1e-6)


@pytest.mark.parametrize("kind", [bc.QDA, bc.LDA])
@pytest.mark.slow
def test_a_nearly_empty_column(kind):
    X, y = blobs(2, 3, rows=1500)
    X[5:, 2] = np.nan
    slow = kind(engine="pymc").fit(X, y).predict_proba(X)
    close(kind().fit(X, y).predict_proba(X), slow, 1e-5)


@pytest.mark.parametrize("make", [bc.LogisticRegression, one_vs_rest])
def test_logistic_models_refuse_or_impute(make):
    X, y = table("pima_missing")
    with refused("Column 'bp'", 'missing="impute"'):
        make().fit(X, y)
    with refused("Column 'bp'", 'missing="impute"'):
        make().fit(X[:200], y[:200]).predict(X)
    filled = X.fillna(X.mean())
    imputing = make(missing="impute", method="mle").fit(X, y)
    close(
        imputing.predict_proba(X[190:]),
        make(method="mle").fit(filled, y).predict_proba(filled[190:]),
    )
