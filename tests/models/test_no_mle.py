"""Data without a maximum-likelihood estimate is refused by name, and fitted by the default."""

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets
from support import (
    ALL,
    ENGINES,
    GENERATIVE,
    LX,
    LY,
    blobs,
    close,
    column,
    one_vs_rest,
    refused,
    table,
)

import bayesclf as bc


def frame(**columns):
    return pd.DataFrame(columns)


def check(make, X, y, *phrases):
    for engine in ENGINES:
        with refused(*phrases, "prior"):
            make(method="mle", engine=engine).fit(X, y)
    assert np.isfinite(make().fit(X, y).predict_log_proba(X)).all()


@pytest.mark.parametrize("unit", [1, 1e-9, 1e9])
def test_quasi_separation(unit):
    X = frame(dose=LX[:, 0] * unit + 7 * unit)
    check(bc.LogisticRegression, X, [0, 0, 1, 1, 1, 1, 1, 1], "quasi-complete separation", "'dose'")


@pytest.mark.parametrize("make", [bc.LogisticRegression, one_vs_rest])
def test_iris_is_separated(make):
    X, y = table("iris")
    check(make, X, y, "separation", "class 'setosa'", "petal")
    check(make, X[["sepal_length", "sepal_width"]], y, "separation", "setosa", "sepal_width")


@pytest.mark.parametrize("load", [datasets.load_wine, datasets.load_breast_cancer])
def test_separation_by_many_columns(load):
    check(bc.LogisticRegression, *load(return_X_y=True), "separation")


def test_a_marker_seen_in_one_class_only():
    """The pattern of the endometrial cancer data, among thousands of ordinary rows."""
    X, y = blobs(2, 2, rows=5000)
    marker = np.zeros(5000)
    marker[np.flatnonzero(y == 1)[:3]] = 1
    check(bc.LogisticRegression, frame(a=X[:, 0], NV=marker, b=X[:, 1]), y, "separation", "'NV'")
    marker[np.flatnonzero(y == 0)[-1]] = 1
    fitted = bc.LogisticRegression(method="mle").fit(frame(NV=marker), y)
    close(fitted.predict_proba(frame(NV=[1]))[0, 1], 0.75)


def test_a_level_seen_in_one_class_only():
    X, y = blobs(2, 1)
    site = np.array(["east", "north", "west"])[np.arange(60) % 3]
    y[site == "north"] = 1
    check(bc.LogisticRegression, frame(a=X[:, 0], site=site), y, "separation", "column 'site'")
    check(bc.QDA, frame(a=X[:, 0], site=site), y, "class '0'", "column 'site'")


def test_a_narrow_overlap_is_no_separation():
    x, y = column(-2, -1, 1e-5, 0, 1, 2), [0, 0, 0, 1, 1, 1]
    fitted = bc.LogisticRegression(method="mle").fit(x, y)
    close(bc.cross_entropy([*fitted.intercept_, *fitted.coef_[0]], x, y)[1], 0.0)


@pytest.mark.parametrize("kind", [bc.QDA, bc.NaiveBayes])
def test_a_class_of_one_row(kind):
    check(kind, frame(size=[0, 2, 3, 9]), ["a", "a", "a", "lone"], "'lone'", "'size'", "one row")


@pytest.mark.parametrize("kind", [bc.QDA, bc.NaiveBayes])
@pytest.mark.parametrize("unit", [1, 1e-9, 1e9])
def test_a_column_constant_within_one_class(kind, unit):
    X = frame(size=[0, 2, 1, 3, 5, 9], dose=np.array([1, 2, 4, 0.1, 0.1, 0.1]) * unit)
    check(kind, X, list("aaabbb"), "class 'b'", "column 'dose'")


def test_a_column_constant_within_every_class():
    check(bc.LDA, frame(size=[0, 2, 3, 5], leak=[1, 1, 7, 7]), list("aabb"), "column 'leak'")


@pytest.mark.parametrize("make", [bc.QDA, bc.LDA, bc.LogisticRegression])
def test_more_features_than_rows(make):
    check(make, *blobs(2, 30, rows=12), "class", "'x0'")


@pytest.mark.parametrize("make", [bc.QDA, bc.LDA, bc.LogisticRegression])
def test_a_duplicate_column(make):
    X, y = blobs(2, 2)
    X = frame(celsius=X[:, 0], other=X[:, 1], fahrenheit=1.8 * X[:, 0] + 32)
    check(make, X, y, "columns 'celsius', 'fahrenheit'")


@pytest.mark.parametrize("kind", GENERATIVE)
@pytest.mark.parametrize("values", [[1.0, 4, 2, 8, 3], list("uvuvv")])
def test_a_column_never_observed_in_a_class(kind, values):
    X = frame(size=[0, 2, 1, 7, 4, 3, 5, 9, 6, 1], gap=[*values, *[None] * 5])
    check(kind, X, list("aaaaabbbbb"), "class 'b'", "column 'gap'")


def test_columns_never_observed_together():
    X, y = blobs(2, 2)
    X[:30, 0] = X[30:, 1] = np.nan
    check(bc.LDA, X, y, "'x0', 'x1'")


@pytest.mark.parametrize("make", ALL)
@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.filterwarnings("ignore:No features are left")
def test_nothing_but_constants_gives_the_class_shares(make, engine):
    fitted = make(method="mle", engine=engine).fit(frame(a=[1] * 4, b=["u"] * 4), list("abbb"))
    close(fitted.predict_proba(frame(a=[5], b=["u"])), [[0.25, 0.75]])
    assert fitted.summary()["mean"].notna().all()


@pytest.mark.parametrize("make", ALL)
def test_the_default_fits_one_row_in_each_class(make):
    assert make().fit([[0, 5], [1, 3], [4, 4]], list("abc")).predict([[4, 4]]).tolist() == ["c"]


def test_a_refused_fit_keeps_the_earlier_one():
    fitted = bc.LogisticRegression(method="mle").fit(LX, LY)
    with refused("separation"):
        fitted.fit(np.eye(4)[:, :2], list("abcc"))
    close(fitted.predict_proba([[0]]), [[0.75, 0.25]])
