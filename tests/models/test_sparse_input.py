"""Logistic regression on a SciPy sparse matrix is that on the same table made dense."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from support import GX, GY, close, refused

import bayesclf as bc


def mostly_zeros(classes=2, rows=200):
    """With columns that are constant, full and far from zero, tiny, huge and partly missing."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 9)) * (rng.random((rows, 9)) < 0.3)
    y = (np.outer(X[:, 0] + X[:, 5], range(classes)) + rng.gumbel(size=(rows, classes))).argmax(1)
    X[:, 1], X[:, 2], X[:, 3] = 0.0, 7.0, 1e9 + rng.normal(size=rows)
    X[:, 4] *= 1e-250
    X[:, 5] *= 1e250
    X[:5, 3] = X[3:9, 6] = np.nan
    return X, y, rng.uniform(0.5, 2, rows)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"method": "mle"},
        {"prior": bc.priors.StudentT()},
        {"prior": bc.priors.Jeffreys()},
        {"engine": "pymc"},
        {"method": "laplace", "random_state": 0},
    ],
    ids=str,
)
def test_sparse_input_gives_the_dense_answer(classes, settings):
    X, y, weights = mostly_zeros(classes)
    make = bc.LogisticRegression(missing="impute", **settings).fit
    expected = make(X, y, weights).predict_proba(X)
    fitted = make(sparse.csc_matrix(X), y, weights)
    close(fitted.predict_proba(sparse.csr_array(X)), expected, 1e-6)
    close(fitted.predict_proba(X), expected, 1e-6)


def test_a_posterior_scores_and_compares_sparse_rows(tmp_path):
    X, y, _ = mostly_zeros()
    bc.LogisticRegression(missing="impute", method="laplace", random_state=0).fit(X, y).save(
        tmp_path / "model.nc"
    )
    fitted, S = bc.load(tmp_path / "model.nc"), sparse.csr_array(X)
    close(fitted.predict_draws(S), fitted.predict_draws(X))
    close(bc.compare({"a": fitted}, S, y)["elpd"], bc.compare({"a": fitted}, X, y)["elpd"], 1e-6)


def test_missing_cells_are_refused_as_in_a_dense_table():
    X, y, _ = mostly_zeros()
    with refused("'x3' (rows 0, 1, 2, 3, 4)", 'missing="impute"'):
        bc.LogisticRegression().fit(sparse.csr_array(X), y)
    fitted = bc.LogisticRegression().fit(sparse.csr_array(X[9:]), y[9:])
    with refused("'x3' (rows 0, 1, 2, 3, 4)", 'missing="impute"'):
        fitted.predict(sparse.csr_array(X))


def test_a_one_hot_pipeline_stays_sparse():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"shop": rng.permutation(np.arange(30_000) % 2_000)})
    y = rng.random(30_000) < 0.2 + 0.6 * (X["shop"] % 2)
    pipeline = make_pipeline(OneHotEncoder(), bc.LogisticRegression())
    tracemalloc.start()
    p = pipeline.fit(X, y).predict_proba(X)[:, 1]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30_000 * 2_000 * 8 / 10
    # The prior is all but flat on a dummy, so each shop has about its own share.
    close(p, y.groupby(X["shop"]).transform("mean"), 0.001)


def test_rare_dummies_are_pointed_out():
    X, y = np.eye(30).repeat(4, axis=0), np.arange(120) % 2
    for table in (X, sparse.csr_array(X)):
        with pytest.warns(bc.BayesclfWarning, match="24 more are each 1 in under 10 rows"):
            bc.LogisticRegression().fit(table, y)
    close(bc.LogisticRegression(prior=bc.priors.Normal(scale=0.1)).fit(X, y).predict_proba(X), 0.5)


def test_rounding_is_no_signal():
    noise = np.nextafter(np.float32(0.3), np.float32([0.3, 0.3, 1, 1]))
    X = sparse.csr_array(np.column_stack([GX, noise]).astype(np.float32))
    found = bc.LogisticRegression().fit(X, GY).predict_proba([[2, 0.3]])
    close(found, bc.LogisticRegression().fit(GX, GY).predict_proba([[2]]), 1e-7)


def test_coefficients_are_plotted_by_the_deviations_of_sparse_columns():
    X, y, _ = mostly_zeros()
    fitted = bc.LogisticRegression(missing="impute").fit(X := X[:, [0, 6, 7]], y)
    axes = [bc.plots.forest(fitted, scale_by=own).axes for own in (X, sparse.csr_array(X))]
    close(*(np.ravel(own)[0].lines[0].get_xdata() for own in axes))
