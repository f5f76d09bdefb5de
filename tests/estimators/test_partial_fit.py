"""Rows in parts give the fit that all of them give at once."""

import pickle

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from support import G_AT_2, GENERATIVE, GX, GY, blobs, close, column, mixed, refused

import bayesclf as bc

pytestmark = pytest.mark.slow

FAMILIES = {"flag": "bernoulli", "visits": "poisson", "cats": "multinomial", "dogs": "multinomial"}
EXPLICIT = bc.priors.NormalInverseWishart(
    mean={"height": 1.0}, covariance={"weight": 2.0}, class_prior=bc.priors.Dirichlet(4)
)


def untidy(rows=90, missing=0.0):
    X, y = mixed(rows=rows, missing=missing)
    rng = np.random.default_rng(3)
    X["year"], X["late"] = 2020, np.where(np.arange(rows) < rows // 2, 0, rng.integers(0, 3, rows))
    X["paid"], X["code"] = rng.random(rows) < 0.5, rng.choice([3, 7], rows)
    X["size"] = pd.Categorical(rng.choice(["S", "M", "L"], rows), ["S", "M", "L", "XL"])
    return X, y


def counts(rows=90):
    X, y = untidy(rows, missing=0.15)
    rng = np.random.default_rng(4)
    more = {name: rng.poisson(2, rows) for name in ("visits", "cats", "dogs")}
    X = X.assign(flag=rng.integers(0, 2, rows), **more)
    return X.assign(year=X["year"].mask(rng.random(rows) < 0.2)), y


def in_parts(classifier, X, y, parts, weights=None):
    for at in parts:
        rows = X.iloc[at] if hasattr(X, "iloc") else X[at]
        classifier.partial_fit(rows, y[at], sample_weight=None if weights is None else weights[at])
    return classifier


def assert_same(found, expected, X):
    assert found.classes_.tolist() == expected.classes_.tolist()
    close(found.predict_log_proba(X), expected.predict_log_proba(X), 1e-8)
    assert found.prior_summary() == expected.prior_summary()
    if found.method == "exact":
        assert found.log_evidence_ == pytest.approx(expected.log_evidence_, rel=1e-10)
    else:
        xr.testing.assert_allclose(found.params_, expected.params_, rtol=1e-8, atol=1e-10)


def test_the_hand_worked_case_row_by_row():
    fitted = in_parts(bc.QDA(method="mle"), GX, GY, [[0], [1], [2], [3]])
    close(fitted.predict_proba(column(2))[0, 0], G_AT_2)


@pytest.mark.parametrize("heights", [[1.5, 1.5], [1.5, 1.8]])
def test_rows_wait_until_a_column_that_the_prior_names_has_three_values(heights):
    X, y = pd.DataFrame({"height": [*heights, 1.6, 1.9, 1.7, 2.0]}), np.arange(6) % 2
    classifier = bc.NaiveBayes(prior=bc.priors.NormalInverseWishart(mean={"height": 1.7}))
    found = in_parts(clone(classifier), X, y, [[0, 1], [2, 3, 4, 5]])
    assert_same(found, clone(classifier).fit(X, y), X)
    with refused("not modelled as a normal number"):
        classifier.partial_fit(X.astype(str) + " m", y)


CASES = {
    **{
        f"{kind.__name__} {name}": (kind(**settings), untidy)
        for kind in GENERATIVE
        for name, settings in {
            "map": {},
            "mle": {"method": "mle"},
            "exact": {"method": "exact"},
            "explicit": {"prior": EXPLICIT},
        }.items()
    },
    "own shape": (
        bc.QDA(prior=bc.priors.NormalInverseWishart(correlation=1, own_variance=1)),
        untidy,
    ),
    "families": (bc.NaiveBayes(FAMILIES), counts),
    "families exact": (
        bc.NaiveBayes(FAMILIES | {"late": "categorical"}, 0.5, method="exact"),
        counts,
    ),
}


@pytest.mark.parametrize("name", CASES)
@given(seed=st.integers(0, 10_000), sort_by=st.sampled_from([None, "y", "colour", "late", "paid"]))
def test_any_parts_in_any_order_equal_one_fit(name, seed, sort_by):
    (classifier, make), rng = CASES[name], np.random.default_rng(seed)
    X, y = make()
    weights, order = rng.choice([0.5, 1, 3], len(y)), rng.permutation(len(y))
    if sort_by:  # so that classes, levels and third values come late
        order = order[np.argsort(pd.factorize(X.assign(y=y)[sort_by])[0][order], kind="stable")]
    parts = np.split(order, np.unique([1, *rng.integers(2, len(y), 3)]))
    found = in_parts(clone(classifier), X, y, parts, weights)
    assert_same(found, clone(classifier).fit(X, y, weights), X)


@pytest.mark.parametrize("name", CASES)
def test_it_goes_on_from_a_fit_a_pickle_and_a_file(name, tmp_path):
    classifier, make = CASES[name]
    X, y = make(300)
    first = clone(classifier).set_params(method=classifier.method.replace("mle", "map"))
    first.fit(X[:100], y[:100]).set_params(method=classifier.method)
    pickle.loads(pickle.dumps(first)).partial_fit(X[100:200], y[100:200]).save(tmp_path / "m.nc")
    found = bc.load(tmp_path / "m.nc").partial_fit(X[200:][X.columns[::-1]], y[200:])
    assert_same(found, clone(classifier).fit(X, y), X)
    assert_same(found.fit(X[:200], y[:200]), clone(classifier).fit(X[:200], y[:200]), X[:200])


@pytest.mark.parametrize("family", ["bernoulli", "multinomial", "poisson"])
def test_sparse_counts(family):
    rng = np.random.default_rng(0)
    X, y = rng.poisson(0.3, (80, 30)).astype(float), np.sort(rng.integers(0, 3, 80))
    X = sparse.csr_array(np.sign(X) if family == "bernoulli" else X)
    classifier = bc.NaiveBayes(family, method="exact")
    found = in_parts(clone(classifier), X, y, np.array_split(np.arange(80), 9))
    assert_same(found, classifier.fit(X, y), X)


@pytest.mark.parametrize("kind", GENERATIVE)
@pytest.mark.parametrize(("scale", "shift"), [(1e200, 0), (1e-200, 0), (1, 1e9)])
def test_no_digits_are_lost_in_any_units(kind, scale, shift):
    X, y = blobs(3, 3)
    X[:10, 0] = 0.0
    X = X * scale + shift
    found = in_parts(kind(), X, y, np.array_split(np.arange(60), 6))
    close(found.predict_proba(X), kind().fit(X, y).predict_proba(X), 1e-6 if shift else 1e-10)


@pytest.mark.parametrize("kind", [bc.LDA, bc.NaiveBayes])
def test_laplace_needs_only_the_statistics(kind):
    X, y = blobs(2, 2, rows=200)
    found = kind().partial_fit(X[:70], y[:70]).set_params(method="laplace", random_state=0)
    expected = kind(method="laplace", random_state=0).fit(X, y)
    close(found.partial_fit(X[70:], y[70:]).predict_proba(X), expected.predict_proba(X), 1e-3)


def test_rows_that_give_no_fit_yet_are_kept_and_leave_no_stale_one():
    X, y = blobs(3, 2)
    order, classifier = np.argsort(y, kind="stable"), bc.QDA(method="mle")
    for at, cause in ((order[:20], "only one class"), (order[20:41], "only one row")):
        with pytest.raises(NotFittedError, match=cause):
            classifier.partial_fit(X[at], y[at]).predict(X)
    assert_same(in_parts(classifier, X, y, [order[41:]]), bc.QDA(method="mle").fit(X, y), X)


@pytest.mark.parametrize("kind", GENERATIVE)
@pytest.mark.parametrize("method", ["map", "exact"])
def test_declared_classes_have_their_columns_from_the_start(kind, method):
    X, y = mixed()
    classifier = kind(method=method).partial_fit(X[y == "q"], y[y == "q"], classes=list("rpq"))
    p = classifier.predict_proba(X)
    assert classifier.classes_.tolist() == list("pqr")
    assert p[y == "q", 1].mean() > 0.9
    close(p[:, 0], p[:, 2])
    with refused("'r'", "classes lacks"):
        classifier.partial_fit(X, y, classes=list("pq"))
    assert_same(classifier.partial_fit(X[y != "q"], y[y != "q"]), kind(method=method).fit(X, y), X)


@pytest.mark.parametrize("kind", GENERATIVE)
def test_an_identifier_is_judged_by_all_the_rows(kind):
    X, y = mixed()
    X["id"] = [f"case {number}" for number in range(len(y))]
    with pytest.warns(bc.BayesclfWarning, match="identifier"):
        expected, first, small = (
            kind().fit(X, y),
            kind().fit(X[:40], y[:40]),
            in_parts(kind(), X, y, np.array_split(np.arange(90), 9)),
        )
    assert_same(small, expected, X)
    with pytest.warns(bc.BayesclfWarning, match="stays ignored"):
        assert_same(first.partial_fit(X[40:].drop(columns="id"), y[40:]), expected, X)


def test_declared_classes_are_remembered_and_empty_parts_add_nothing(tmp_path):
    X, y = blobs(2, 2)
    fitted = bc.QDA(method="laplace", random_state=0).partial_fit(X, y, classes=[0, 1, 2])
    expected = bc.QDA(method="exact").partial_fit(X, y, classes=[0, 1, 2]).predict_proba(X)
    close(fitted.predict_proba(X), expected, 0.03)
    fitted.partial_fit(X[:0], y[:0]).partial_fit(X, y, sample_weight=0 * y).save(tmp_path / "m.nc")
    with refused("class 3", "classes lacks"):
        bc.load(tmp_path / "m.nc").partial_fit(X[:1], [3])


def test_a_text_column_may_be_empty_at_first():
    X, y = mixed()
    X.loc[:29, "colour"] = None
    for first in (X[:30], X[:30].assign(colour=np.nan)):
        for start in (bc.NaiveBayes().fit, bc.NaiveBayes().partial_fit):
            found = start(first, y[:30]).partial_fit(X[30:], y[30:])
            assert_same(found, bc.NaiveBayes().fit(X, y), X)


@pytest.mark.parametrize(
    ("change", "phrase"),
    [
        (lambda X, y: (X.drop(columns="height"), y), "lacks column 'height'"),
        (lambda X, y: (X.assign(height="tall"), y), "numbers in some rows and text in others"),
        (lambda X, y: (X.assign(height=np.nan), y), "missing value"),
        (lambda X, y: (X.assign(height=X["height"].mask(X.index == 7)), y), "row 7"),
        (lambda X, y: (X.assign(height=np.inf), y), "infinity"),
        (lambda X, y: (X, np.arange(len(y)) % 2), "text in some rows and numbers in others"),
    ],
)
def test_a_bad_part_is_refused_and_leaves_no_trace(change, phrase):
    X, y = mixed()
    classifier = bc.LDA().partial_fit(X[:50], y[:50])
    with refused(phrase):
        classifier.partial_fit(*change(X, y))
    assert_same(classifier.partial_fit(X[50:], y[50:]), bc.LDA().fit(X, y), X)


def test_what_cannot_go_on_is_refused():
    X, y = mixed()
    with refused("auto", "prior_"):
        bc.QDA(prior="auto").partial_fit(X, y)
    with refused("engine", "partial_fit"):
        bc.QDA(engine="pymc").partial_fit(X, y)
    with refused("kept no statistics"):
        bc.QDA().fit(*mixed(missing=0.1)).partial_fit(X, y)
    with refused("families has changed"):
        bc.NaiveBayes().fit(X, y).set_params(families={"height": "gaussian"}).partial_fit(X, y)
    with refused("Bernoulli"):
        bc.NaiveBayes("bernoulli").fit(column(0, 1), [0, 1]).partial_fit(column(2, 2), [0, 1])
    assert not hasattr(bc.LogisticRegression(), "partial_fit")


def test_a_column_cannot_come_late_or_be_empty_in_a_part():
    X, y = mixed()
    with refused("column 'height', which the earlier rows lack"):
        bc.LDA().partial_fit(X.drop(columns="height"), y).partial_fit(X, y)
    with refused("In some part, column 'height' has a missing value"):
        bc.LDA().partial_fit(X, y).partial_fit(X.assign(height=np.nan), y)
