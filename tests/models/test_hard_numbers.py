"""Units, far rows and zero counts."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from support import (
    ALL,
    ENGINES,
    G_AT_2,
    GENERATIVE,
    GX,
    GY,
    LX,
    LY,
    SINGLE,
    blobs,
    close,
    column,
    table,
)

import bayesclf as bc

both_engines = pytest.mark.parametrize("engine", ENGINES)


@both_engines
@pytest.mark.parametrize("method", ["mle", "map"])
@pytest.mark.parametrize("kind", SINGLE)
def test_units_do_not_matter(kind, method, engine):
    def probabilities(x, y):
        return kind(method=method, engine=engine).fit(x, y).predict_proba(x)

    expected = probabilities(LX, LY)
    for x in (LX + 2000, LX + 1e9, LX * 1e-8):
        close(probabilities(x, LY), expected)
    X, y = blobs(2, 2)
    close(probabilities(X * [1e-8, 1e8], y), probabilities(X, y), 1e-8)


@pytest.mark.parametrize("kind", GENERATIVE)
@pytest.mark.parametrize("unit", [1, 1e-5, 1e-200, 1e200])
def test_the_four_point_example_in_any_unit(kind, unit):
    close(kind(method="mle").fit(GX * unit, GY).predict_proba([[2 * unit]])[0, 0], G_AT_2)


def test_a_wide_column_does_not_smooth_a_narrow_one():
    X = np.column_stack([GX, [-1e6, 1e6, -1e6, 1e6]])
    close(bc.NaiveBayes("gaussian", method="mle").fit(X, GY).predict_proba([[2, 0]])[0, 0], G_AT_2)
    with pytest.warns(bc.BayesclfWarning, match="gaussian"):
        close(bc.NaiveBayes(method="mle").fit(X, GY).predict_proba([[2, 0]])[0, 0], G_AT_2)


@both_engines
@pytest.mark.parametrize("order", [[0, 1], [1, 0]])
def test_a_flat_prior_gives_the_mle_of_a_covariance(engine, order):
    rows = np.array([(0, 0), (1, 2), (2, 1), (3, 4), (4, 3), (5, 5)])
    X = np.vstack([rows, rows * [2, -1] + 1])[:, order]
    fitted = bc.QDA(method="mle", engine=engine).fit(X, [0] * 6 + [1] * 6)
    close(fitted.params_["covariance"][0], np.array([[35, 31], [31, 35]]) / 12, 1e-8)


@pytest.mark.parametrize("kind", GENERATIVE)
@pytest.mark.parametrize("x", [60, 1e4, 1e18, 1e200, -1e200])
@pytest.mark.filterwarnings("ignore:Some rows are far outside")
def test_far_rows_keep_their_log_odds(kind, x):
    fitted = kind(method="mle").fit(GX, GY)
    log_p = fitted.predict_log_proba([[x]])[0]
    assert log_p[0] - log_p[1] == pytest.approx(7.5 - 3 * x, rel=1e-9)
    close(fitted.predict_proba([[x]]), [[x < 0, x > 0]])


@pytest.mark.parametrize("make", ALL)
@pytest.mark.filterwarnings("ignore:Some rows are far outside")
def test_far_rows_sum_to_one(make):
    X, y = table("iris")
    rows = np.array([[1e4, -1e4, 1e4, 0], [1e200, 1, 1, 1], [1e308, -1e308, 1e308, -1e308]])
    close(make().fit(X.to_numpy(), y).predict_proba(rows).sum(axis=1), 1.0)


@pytest.mark.filterwarnings("ignore:Some rows are far outside")
def test_softmax_is_not_clipped():
    X, y = blobs(3, 1)
    fitted = bc.LogisticRegression().fit(X, y)
    scores = 1e4 * fitted.coef_[:, 0] + fitted.intercept_
    close(fitted.predict_log_proba([[1e4]])[0], scores - scores.max(), 1e-7)


@pytest.mark.parametrize("kind", [bc.NaiveBayes, bc.LogisticRegression])
def test_five_thousand_features(kind):
    X = np.random.default_rng(0).normal(size=(40, 5000))
    fitted = kind().fit(X[:30], np.arange(30) % 2)
    assert np.isfinite(fitted.predict_log_proba(X)).all()
    close(fitted.predict_proba(X).sum(axis=1), 1.0)


def test_an_outlier_on_its_own_side_changes_nothing():
    x, y = np.vstack([LX, [[1e9]]]), [*LY, 1]
    close(bc.LogisticRegression(method="mle").fit(x, y).coef_, [[np.log(9)]], 1e-5)


@pytest.mark.parametrize("kind", GENERATIVE)
def test_a_distant_class_does_not_blur_two_near_ones(kind):
    x, y = np.vstack([GX, GX[:2] + 1e7]), [*GY, "c", "c"]
    assert kind().fit(x, y).predict_proba([[1], [4]])[[0, 1], [0, 1]].min() > 0.98


class FixedLogit(ClassifierMixin, BaseEstimator):
    """Its logit is -800 less the position of the first row of its class."""

    def fit(self, X, y):
        self.logit_ = -800.0 - np.argmax(y)
        return self

    def decision_function(self, X):
        return np.full(len(X), self.logit_)

    def predict_proba(self, X):
        return np.tile([1.0, 0.0], (len(X), 1))


def test_one_vs_rest_normalises_in_logs():
    fitted = bc.OneVsRest(FixedLogit()).fit(column(0, 1, 2), [0, 1, 2])
    close(fitted.predict_proba([[0]]), [[0.665241, 0.244728, 0.090031]], 1e-6)


@both_engines
@pytest.mark.parametrize(
    ("family", "X", "y", "row"),
    [
        ("bernoulli", column(1, 1, 1, 0), GY, [1]),
        ("multinomial", [[2, 0], [1, 1]], ["a", "b"], [1, 0]),
    ],
)
def test_zero_counts(family, X, y, row, engine):
    fitted = bc.NaiveBayes(family, method="mle", engine=engine).fit(X, y)
    close(fitted.predict_proba([row]), [[2 / 3, 1 / 3]])


@both_engines
@pytest.mark.parametrize("family", [None, "bernoulli", "poisson", "multinomial"])
def test_an_impossible_row_is_named(family, engine):
    X = pd.DataFrame({"p": [1, 1, 1, 0], "q": [0, 0, 0, 1]})
    fitted = bc.NaiveBayes(family, method="mle", engine=engine).fit(X, list("aaab"))
    rows = pd.DataFrame({"p": [1, 1], "q": [0, 1]}, index=["fine", "odd"])
    with pytest.warns(bc.BayesclfWarning, match="probability zero to row 'odd'"):
        close(fitted.predict_proba(rows), [[1, 0], [0.75, 0.25]])


@both_engines
def test_groups_of_very_different_sizes(engine):
    events, others = np.array([199, 1, 260, 14]), np.array([59395, 31, 28521, 3])
    X = [["g0"], ["g1"], ["g2"], ["g3"]]
    fitted = bc.LogisticRegression(method="mle", engine=engine)
    fitted.fit(X * 2, [1] * 4 + [0] * 4, [*events, *others])
    close(fitted.predict_proba(X)[:, 1], events / (events + others), 1e-7)
