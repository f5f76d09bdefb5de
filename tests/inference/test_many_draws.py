"""The densities that the samplers use, on tables of several blocks, against SciPy."""

import numpy as np
import pandas as pd
import pytest
from scipy import special
from support import close, model_and_rows

import bayesclf as bc
from bayesclf._inference import laplace
from bayesclf._models.logistic import likelihood
from bayesclf._models.logistic.density import LogPosterior, class_basis
from bayesclf._models.logistic.layout import Layout

ROWS = 1_300
RNG = np.random.default_rng(0)
X = pd.DataFrame({"x": RNG.normal(size=ROWS), "z": RNG.normal(size=ROWS)})
Y = (RNG.random(ROWS) < special.expit(X["x"])).astype(int)
GROUPS = RNG.integers(40, size=ROWS)
either_weights = pytest.mark.parametrize("weights", [np.full(ROWS, 0.5), RNG.uniform(0.1, 3, ROWS)])


def vectors(size):
    """From near the mode to where single rows' probabilities underflow."""
    return np.random.default_rng(1).normal(size=(700, size)) * np.geomspace(0.1, 900, 700)[:, None]


@either_weights
def test_two_classes_under_many_draws(weights):
    rows, theta = model_and_rows(bc.LogisticRegression(), X, Y, weights)[1], vectors(3)
    density, phi = LogPosterior(rows, class_basis(2), np.zeros(3)), np.insert(rows.x, 0, 1, axis=1)
    expected = special.log_expit(theta @ phi.T * (2 * rows.y - 1)) @ weights
    np.testing.assert_allclose(density(theta), expected, rtol=1e-12)
    p = special.expit(theta @ phi.T)
    gradient, curvature = density.averages(theta)
    close(gradient, (rows.y - p.mean(axis=0)) * weights @ phi)
    close(curvature, phi.T * ((p * (1 - p)).mean(axis=0) * weights) @ phi)


@either_weights
def test_groups_and_an_offset_under_many_draws(weights, monkeypatch):
    monkeypatch.setattr(likelihood, "_BLOCK_NUMBERS", 0)
    classifier = bc.LogisticRegression(formula="x + offset(z) + (1 | g)")
    model, rows = model_and_rows(classifier, X.assign(g=GROUPS), Y, weights)
    layout, theta = Layout(model.design, model.link), vectors(42)
    assert len(likelihood.blocks_of(layout, rows)) > 1
    linear = theta[:, :1] + theta[:, 1:2] * rows.x[:, 0] + theta[:, 2 + GROUPS] + X["z"].to_numpy()
    expected = special.log_expit(linear * (2 * rows.y - 1)) @ weights
    np.testing.assert_allclose(likelihood.log_likelihood(layout, rows, theta), expected, rtol=1e-12)

    sds = np.array([5, 2.5, *[layout.terms[0].sd] * 40])
    errors = (rows.y - special.expit(linear[100])) * weights
    slopes = [errors.sum(), errors @ rows.x[:, 0], *np.bincount(GROUPS, errors)]
    logp, gradient = model.fast_density(rows)(theta[100])
    assert logp == pytest.approx(expected[100] - np.square(theta[100] / sds).sum() / 2, rel=1e-12)
    np.testing.assert_allclose(gradient, slopes - theta[100] / sds**2, rtol=1e-9)


def test_pilots_save_proposals_and_give_the_same_posterior():
    model, rows = model_and_rows(bc.LogisticRegression(), X, np.arange(ROWS) == 0)
    target, counts = model.laplace_target(rows), []

    def counted(proposals):
        counts[-1] += len(proposals)
        return target.log_density(proposals)

    found = []
    for with_pilot in (True, False):
        counts.append(0)
        own = target._replace(log_density=counted)
        posterior = laplace.resample(own, (4, 1000), 0, with_pilot=with_pilot)
        assert posterior.statistics["ess"].min() > 1_500
        found.append(np.column_stack([posterior.pooled["bias"], posterior.pooled["weights"][:, 0]]))
    assert counts[0] < counts[1]
    # The posterior's sds are 1 to 2, so the Monte Carlo error of each gap is at most 0.06.
    close(*(draws.mean(axis=0) for draws in found), 0.2)
    close(*(draws.std(axis=0) for draws in found), 0.2)
