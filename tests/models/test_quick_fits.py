"""Each shortcut that a fit takes for some shape of table, against the plain way."""

import gc
import weakref

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from support import blobs, close, model_and_rows, tolerant

import bayesclf as bc
from bayesclf._data.lazy import LazyMatrix, column_ranges
from bayesclf._data.rows import Rows
from bayesclf._data.targets import sorted_classes
from bayesclf._models.logistic import curvature, sampled_newton
from bayesclf._models.logistic.fixed_mode import FixedEffectsSolver
from bayesclf._models.logistic.sparse_mode import SparseCurvature, SparseLogPosterior
from bayesclf._models.robust import em


@pytest.mark.parametrize("offset", [0.0, 2.0, 1e3, 1e9])
@pytest.mark.parametrize("gap", [0.0, 1e3])
@pytest.mark.parametrize("products", ["squares", "each", "pooled"])
def test_one_pass_gives_numpys_ranges_and_moments(offset, gap, products):
    rng = np.random.default_rng(0)
    x, y, weights = rng.normal(size=(30_000, 5)), np.arange(30_000) % 3, rng.random(30_000)
    y[:20_000] %= 2  # so that some blocks lack a class
    X = x + offset + gap * y[:, None]
    rows = Rows(LazyMatrix.of(X), y, weights, ("a", "b", "c"))
    assert np.array_equal(rows.scan(products)[:2], [X.min(axis=0), X.max(axis=0)])
    moments, x = rows.cache["scanned"][1], X - offset - gap * y[:, None]
    each = [(x[y == k], weights[y == k]) for k in range(3)]
    scatter = np.array([np.cov(own.T, aweights=w, ddof=0) * w.sum() for own, w in each])
    means = moments.rough - offset - gap * np.arange(3)[:, None] + moments.error
    close(means, [w @ own / w.sum() for own, w in each], 1e-12)
    close(moments.squares / 1e4, np.diagonal(scatter, axis1=1, axis2=2) / 1e4, 1e-13)
    if products != "squares":
        expected = scatter if products == "each" else scatter.sum(axis=0, keepdims=True)
        close(moments.scatter / 1e4, expected / 1e4, 1e-13)


@pytest.mark.parametrize("make", [bc.QDA, bc.LDA, bc.NaiveBayes, bc.LogisticRegression])
@pytest.mark.parametrize("column", ["plain", "constant", "huge", "tiny", "empty", "huge constant"])
def test_a_fit_in_one_pass_equals_one_class_by_class(make, column, monkeypatch):
    X, y = blobs(3, 4, rows=300)
    X[:, 1] = {
        "plain": X[:, 1],
        "constant": 0.1,
        "huge": X[:, 1] * 1e200,
        "tiny": X[:, 1] * 1e-200,
        "empty": np.nan,
        "huge constant": 1e307,
    }[column]
    found = tolerant(make).fit(X, y).predict_proba(X)
    monkeypatch.setattr("bayesclf._data.rows._FEW_CLASSES", 0)
    close(found, tolerant(make).fit(X, y).predict_proba(X), 1e-11)


@pytest.mark.parametrize("case", ["counts", "fractions", "stored zero", "full", "negative", "nan"])
def test_the_ranges_of_sparse_counts(case):
    X = np.random.default_rng(0).poisson(0.3, (40, 30)) * (0.3 if case == "fractions" else 1.0)
    X[:, 0], X[:, 1] = 0, X[:, 1] + (case == "full")
    table = sparse.csr_array(X)
    table.data[0] = {"stored zero": 0, "negative": -1, "nan": np.nan}.get(case, table.data[0])
    found = Rows(table, np.arange(40) % 2, np.ones(40), ("a", "b")).scan("squares")
    if case in ("full", "negative", "nan"):
        assert found is None
    else:
        assert np.array_equal(found, column_ranges(table.toarray()))


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int16, np.int64, np.uint64])
@pytest.mark.parametrize("labels", [[1, 0, 1], [2, 255, 2, 7], [1, 1], [0, 3, 1, 2]])
def test_small_whole_labels_are_sorted_as_by_numpy(labels, dtype):
    labels = np.array(labels, dtype)
    classes, codes = sorted_classes(labels)
    assert classes.dtype == dtype
    assert np.array_equal(classes, np.unique(labels))
    assert np.array_equal(classes[codes], labels)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("case", ["plain", "collinear", "rare level", "outlier", "wrong outlier"])
def test_secants_reach_the_mode_of_the_whole_hessian(case, classes, monkeypatch):
    X, y = blobs(classes, 6, rows=3_000)
    if case == "collinear":
        X[:, 1] = X[:, 0] + 1e-3 * X[:, 1]
    elif case == "rare level":
        X[:, 1] = np.arange(len(y)) < 9
    elif case != "plain":
        X[1, 0] = 1e10 if case == "outlier" else -1e10
    model, ends = bc.LogisticRegression(prior=bc.priors.Normal(scale=1e12)), []
    expected, by_secants = model.fit(X, y).predict_proba(X), sampled_newton._by_secants

    def watched(*arguments):
        ends.append(by_secants(*arguments))
        return ends[-1]

    monkeypatch.setattr(curvature, "_DENSE_PARAMETERS", 0)
    monkeypatch.setattr(sampled_newton, "_by_secants", watched)
    close(model.fit(X, y).predict_proba(X), expected, 1e-6)
    assert case != "plain" or ends[0][1] is not None


@pytest.mark.parametrize("classes", [2, 3])
def test_the_sparse_hessian_of_many_levels_is_the_dense_one(classes):
    rng, (X, y) = np.random.default_rng(0), blobs(classes, 2, rows=900)
    town, shop = (np.char.add("no ", rng.integers(n, size=900).astype(str)) for n in (110, 15))
    X = pd.DataFrame(X).assign(town=town, shop=np.where(np.arange(900) % 9, shop, None))
    classifier = bc.LogisticRegression(prior=bc.priors.Normal(), missing="impute")
    model, rows = model_and_rows(classifier, X, y, 0.5 + rng.random(900))
    density = FixedEffectsSolver(model.design, rows, model.coefficient_prior).density
    theta = 0.1 * rng.normal(size=(classes - 1, len(density.penalty)))
    found = SparseCurvature(SparseLogPosterior(rows, density.penalty), theta).matrix()
    close(found, density.averages(theta.reshape(1, -1))[1], 1e-9)


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize("missing", [False, True])
def test_em_in_the_span_of_few_rows_takes_the_same_rounds(shared, missing, monkeypatch):
    rng = np.random.default_rng(0)
    X, y, weights = rng.standard_t(3, (12, 25)), np.arange(12) % 3, 0.5 + rng.random(12)
    if missing:
        X[[0, 0, 5], [2, 9, 9]] = np.nan
    monkeypatch.setattr(em, "_MOST_ROUNDS", 25)
    monkeypatch.setattr(em, "_ACCEPT", np.inf)
    found = bc.RobustDiscriminant(shared=shared).fit(X, y, weights).params_
    monkeypatch.setattr(em.StudentEM, "_is_wide", False)
    for name, values in bc.RobustDiscriminant(shared=shared).fit(X, y, weights).params_.items():
        close(found[name], values, 1e-8)


def test_a_wide_fit_lets_go_of_its_rows_at_once():
    X, y = blobs(3, 320, rows=2_000)
    table = weakref.ref(X)
    gc.disable()
    try:
        fitted = bc.LogisticRegression().fit(X, y)
        del X
        assert table() is None
    finally:
        gc.enable()
    assert fitted.n_features_in_ == 320
