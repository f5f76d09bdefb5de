"""The shortcuts for a few rows, and for many rows of numbers, give what the plain way does."""

import copy
import pickle
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import softmax
from support import blobs, close, mixed, refused

import bayesclf as bc
from bayesclf._data.source import as_source
from bayesclf._inference.predictive import prepared
from bayesclf._inference.predictive.probabilities import class_probabilities, log_scores

FRAME, LABELS = mixed(rows=200)
DRAWS = {"draws": 200, "chains": 2, "random_state": 0}


def outcome(call, X):
    """The result or the error's message, and the warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = call(X)
        except bc.BayesclfError as error:
            result = str(error)
    return result, [str(each.message) for each in caught]


def check_against_plain(fitted, X):
    def plain(X):
        fit, source = fitted._current_fit(), as_source(X)
        scores = log_scores(fit, source)
        return class_probabilities(scores, fit.class_proportions, source.index, log=True)

    expected, expected_warnings = outcome(plain, X)
    (log_p, given), (p, _) = outcome(fitted.predict_log_proba, X), outcome(fitted.predict_proba, X)
    assert given == expected_warnings
    if isinstance(expected, str):
        assert log_p == p == expected
    else:
        np.testing.assert_allclose(log_p, expected, rtol=1e-11, atol=1e-12)
        close(p, np.exp(expected), 1e-12)
        assert p.flags.c_contiguous


@pytest.mark.parametrize(
    "classifier",
    [
        bc.LogisticRegression(),
        bc.LogisticRegression(method="laplace", missing="impute", **DRAWS),
        bc.LogisticRegression(formula="colour * weight + log(height)"),
        bc.LogisticRegression(formula="s(height) + (1 | colour)"),
        bc.OrdinalRegression(list("pqr")),
        bc.LDA(),
        bc.QDA(),
        bc.QDA(method="exact"),
        bc.NaiveBayes(),
    ],
)
def test_a_few_rows_in_any_form(classifier, monkeypatch):
    frame = FRAME.assign(height=FRAME.height - FRAME.height.min() + 1, weight=FRAME.weight + 500)
    fitted, row = classifier.fit(frame, LABELS), frame.iloc[0].to_dict()
    usual = [frame[:1], frame[5:40], frame.iloc[:3, ::-1].assign(more=1), row, [row, row]]
    usual += [frame[:2].to_numpy(), [[*row.values()]], frame[:4].astype({"colour": "category"})]
    cells = [None, np.nan, np.inf, 1e9, 1e300, -1.0, "7", "new", " ", True]
    odd = [row | {name: cell} for name in ("height", "colour") for cell in cells]
    odd += [row | {"more": [1, 2]}, frame[:0], frame[:1].drop(columns="height"), [[1, 2]]]
    odd += [frame[:3].assign(weight=1.0), frame.iloc[:1, [0, 1, 1, 2, 3]], {}, []]
    for X in usual + odd:
        check_against_plain(fitted, X)
    monkeypatch.delattr(prepared, "as_source")  # so that only the shortcut can serve
    for X in usual:
        fitted.predict_proba(X)


@pytest.mark.parametrize(
    ("make", "classes"), [(bc.LogisticRegression, 2), (bc.LDA, 3), (bc.LDA, 6)]
)
@pytest.mark.parametrize("offset", [0, 1e9])
def test_many_rows_of_numbers(make, classes, offset):
    X, y = blobs(classes, 30, 18_000)
    X += offset
    fitted = make().fit(X[:2000], y[:2000])
    for table in (X, X[:500], pd.DataFrame(X), X[:500] / 1e3, X[:500, 1:], X[:500].astype(int)):
        check_against_plain(fitted, table)
    far = X[:, 3].max() + 8 * np.ptp(X[:, 3])
    for row, cell in [(-1, np.nan), (9, -np.inf), (9, far), (-1, far), (9000, 1e300)]:
        changed = X.copy()
        changed[row, 3] = cell
        check_against_plain(fitted, changed)
    check_against_plain(fitted, np.asfortranarray(changed))


def test_a_large_offset_costs_no_digits():
    X, y = blobs(3, 3, 3000)
    X = np.round(X * 1024) / 1024
    fitted = bc.LogisticRegression().fit(X + 2.0**30, y)
    near_zero = bc.LogisticRegression().fit(X, y)
    expected = softmax(X @ near_zero.coef_.T + near_zero.intercept_, axis=1)
    close(fitted.predict_proba(X + 2.0**30), expected, 1e-8)
    close(fitted.predict_proba(X[:1] + 2.0**30), expected[:1], 1e-8)


def test_a_large_whole_number_is_not_rounded_to_a_level():
    X = pd.DataFrame({"id": [2**53, 7] * 20, "x": np.arange(40.0) % 7})
    fitted = bc.LogisticRegression(formula="C(id) + x").fit(X, [0, 1, 1, 1, 0] * 8)
    check_against_plain(fitted, X[:1].assign(id=2**53 + 1))


def test_sparse_counts_with_unused_words():
    rng = np.random.default_rng(0)
    X, y = rng.poisson(1.0, (3000, 40)).astype(float), np.arange(3000) % 3
    fitted = bc.NaiveBayes("multinomial").fit(X * (np.arange(40) > 2), y)
    theta, shares = (
        fitted.params_[name].values for name in ("multinomial_probability", "class_prior")
    )
    expected = softmax(X[:, 3:] @ np.log(theta).T + np.log(shares), axis=1)
    close(fitted.predict_proba(sparse.csr_array(X)), expected, 1e-12)


@pytest.mark.parametrize("family", ["bernoulli", "multinomial", "poisson"])
@pytest.mark.parametrize("index_type", [np.int32, np.int64])
def test_blocks_of_sparse_rows_score_as_dense_ones_and_stay_unchanged(family, index_type):
    rng = np.random.default_rng(0)
    X, y = rng.binomial(1, 0.4, (20_000, 30)).astype(float), np.arange(20_000) % 3
    fitted = bc.NaiveBayes(family).fit(X, y)
    X[::997, 4] = np.nan
    cells = sparse.csr_array(X)
    cells.indices, cells.indptr = cells.indices.astype(index_type), cells.indptr.astype(index_type)
    close(fitted.predict_proba(cells), fitted.predict_proba(X), 1e-12)
    np.testing.assert_array_equal(cells.toarray(), X)


def test_what_is_prepared_follows_the_classifier():
    X, y = blobs(2, 2, 200)
    fitted = bc.LDA().fit(X[:100], y[:100])
    size, before = len(pickle.dumps(fitted)), fitted.predict_proba(X)
    assert len(pickle.dumps(fitted)) == size
    copies = [copy.copy(fitted), copy.deepcopy(fitted)]
    assert pickle.loads(pickle.dumps(fitted._cache)).get("prepared") is None
    close(
        fitted.partial_fit(X[100:], y[100:]).predict_proba(X), bc.LDA().fit(X, y).predict_proba(X)
    )
    for other in copies:
        close(other.predict_proba(X), before, 0)
    with ThreadPoolExecutor(4) as pool:
        close(np.vstack([*pool.map(copy.deepcopy(copies[0]).predict_proba, X[:, None])]), before)


def test_labels_and_missing_may_change_after_a_prediction():
    X, y = blobs(2, 2)
    fitted = bc.LogisticRegression().fit(X, y)
    first = fitted.decide(X[:1])
    with refused("missing value"):
        fitted.predict_proba([[np.nan, 1.0]])
    fitted.set_params(missing="impute").classes_ = np.array(["no", "yes"])
    close(fitted.predict_proba([[np.nan, 1.0]]), fitted.predict_proba([[X[:, 0].mean(), 1.0]]))
    second = fitted.decide(X[:1])
    assert second["action"][0] == ["no", "yes"][first["action"][0]]
    assert [*second] == ["action", "risk", "p_no", "p_yes"]


@pytest.mark.parametrize("labels", [["a", "b"], [3, 5], [False, True], [1.0, 2.0]])
@pytest.mark.parametrize("actions", [None, ["x", "y", "z"], [3, "5", "refer"]])
def test_a_classifier_decides_as_the_function_does(labels, actions):
    X, y = blobs(2, 2)
    X = pd.DataFrame(X, index=np.arange(60) * 2)
    fitted = bc.LDA().fit(X, np.array(labels)[y])
    loss = actions and bc.LossMatrix([[0, 2], [1, 0], [0.4, 0.4]], actions, labels)
    for rows in (X[:1], X, X[:0]):
        p = pd.DataFrame(fitted.predict_proba(rows), rows.index, labels)
        ours = fitted.decide(rows, loss)
        pd.testing.assert_frame_equal(ours, bc.decide(p, loss))
        assert ours["action"].dtype == pd.Index(actions or labels).dtype
        ours.columns.name, ours["more"], ours.iloc[:, 1] = "changed", 1, 0.0
        assert fitted.decide(rows, loss).columns.name is None
