"""The quicker ways to many rows' intervals give the quantiles of the plain draws."""

import numpy as np
import pytest
from scipy.special import softmax
from support import blobs, close, patients

import bayesclf as bc
from bayesclf._core.compiled_draws import summarise
from bayesclf._core.resampling import effective_size, resample_counts
from bayesclf.decision import _uncertainty

DRAWS = {"draws": 250, "chains": 2, "random_state": 0}


@pytest.mark.parametrize("resample", [False, True])
@pytest.mark.parametrize("size", [2, 3, 64, 333, 4000])
def test_selection_finds_what_sorting_does(size, resample):
    rng = np.random.default_rng(size)
    joint = np.exp(rng.normal(size=(3, 8, size)) * np.logspace(-9, 1.5, 8)[:, None])
    joint[:, 0] = 1.0
    joint[:, 1] = rng.integers(1, 3, (3, size))
    joint[0, 2] = 0.0
    joint[0, 3].sort()
    joint[0, 4, ::20] *= 100  # which misleads an evenly spaced sample
    counts = np.ones((8, size), dtype=int)
    if resample:
        counts = resample_counts(joint.sum(axis=0), size)
    p = (joint / joint.sum(axis=0)).transpose(1, 2, 0)
    ordered = np.sort([own.repeat(n, axis=0) for own, n in zip(p, counts, strict=True)], axis=1)
    for rank in {0, (size - 1) // 20, size // 2 - 1}:
        nearest, mean, sizes = summarise(joint, rank, resample=resample)
        expected = ordered[:, [rank, rank + 1, -rank - 2, -rank - 1]].transpose(1, 0, 2)
        np.testing.assert_allclose(nearest, expected, rtol=1e-14)
        close(mean, ordered.mean(axis=1), 1e-12)
        close(sizes, effective_size(counts))


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "classifier",
    [
        bc.QDA(method="exact", **DRAWS),
        bc.LDA(method="exact", **DRAWS),
        bc.NaiveBayes(method="exact", **DRAWS),
        bc.LogisticRegression(method="laplace", missing="impute", **DRAWS),
    ],
)
@pytest.mark.filterwarnings("ignore:Some rows are far outside", "ignore:.*only a few draws")
def test_long_work_gives_the_intervals_of_short_work(classifier, classes, monkeypatch):
    X, y = blobs(classes, 3, 150)
    fitted, prevalence = classifier.fit(X, y), np.arange(classes) / sum(range(classes))
    odd = np.vstack([X[:3], X[0] * [[8], [1e4], [1e40]], X[1] * [np.nan, 1, 1], X[2] * np.nan])
    cases = [(X[:20], None), (X[:20], prevalence), (odd[:6], None), (odd, None)]
    short = [fitted.predict_interval(rows, 0.8, shares) for rows, shares in cases]
    monkeypatch.setattr(_uncertainty, "_LONG_WORK", 0)
    for (rows, shares), expected in zip(cases, short, strict=True):
        found = fitted.predict_interval(rows, 0.8, shares)
        for name in ("mean", "lower", "upper", "ess"):
            close(found[name], expected[name], 1e-11)
        plain = np.exp(fitted._draw_source(rows, shares).draws(slice(0, len(rows))).log_p)
        close([found["lower"], found["upper"]], np.quantile(plain, [0.1, 0.9], axis=0), 1e-11)


def test_long_work_warns_once_of_far_rows(monkeypatch):
    X, y = blobs(2, 3, 150)
    fitted = bc.LogisticRegression(method="laplace", **DRAWS).fit(X, y)
    monkeypatch.setattr(_uncertainty, "_LONG_WORK", 0)
    with pytest.warns(bc.BayesclfWarning, match="far outside") as caught:
        fitted.predict_interval(X[:2] * [[1], [1e4]])
    assert len(caught) == 1


@pytest.mark.filterwarnings("ignore:Some rows are far outside")
def test_probabilities_are_the_mean_softmax_of_the_draws():
    X, y = blobs(4, 3, 200)
    fitted = bc.LogisticRegression(method="laplace", **DRAWS).fit(X, y)
    coef, intercept = (fitted.idata_["posterior"][name].values for name in ("coef", "intercept"))
    for rows in (X[:9], X[:9] * 30, X[:9] * 1e4):
        p = softmax(rows @ coef.mT + intercept[:, :, None], axis=-1)
        close(fitted.predict_draws(rows), p, 1e-9)
        close(fitted.predict_proba(rows), p.mean(axis=(0, 1)), 1e-9)


def test_the_draws_of_curves_are_those_of_the_plain_scorer():
    X, y = patients()
    fitted = bc.LogisticRegression(formula="s(age) + race", method="laplace", **DRAWS).fit(X, y)
    plain = np.exp(fitted._draw_source(X, None).draws(slice(0, 9)).log_p)
    close(fitted.predict_draws(X[:9]).values.reshape(plain.shape), plain, 1e-12)
    close(fitted.predict_proba(X[:9]), plain.mean(axis=0), 1e-12)
