"""The algebra of many groups, and the scales that the evidence gives, against brute force."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from scipy.special import expit, log_expit
from support import close, mixed, model_and_rows

import bayesclf as bc
from bayesclf._estimators.access import fit_of


def test_eliminating_the_groups_gives_what_the_dense_matrix_does():
    formula = "s(weight) + (1 + height | colour) + (1 | owner)"
    model, rows = model_and_rows(bc.LogisticRegression(formula=formula), *mixed(3))
    solver, rng = model.solver(rows), np.random.default_rng(0)
    vector, others = (
        rng.normal(0, 0.3, solver.layout.size),
        rng.normal(size=(solver.layout.size, 2)),
    )
    curvature = solver.near(vector, [0.5, 0.7, 0.9]).curvature
    assert curvature.blocks.shape == (3, 4, 4)
    inverse = np.linalg.inv(curvature.dense())
    close(curvature.solve(vector), inverse @ vector)
    close(curvature.step(vector), inverse @ vector)
    close(curvature.variances, inverse.diagonal())
    close(curvature.log_determinant, -np.linalg.slogdet(inverse)[1])
    close(curvature.whiten(others).T @ curvature.whiten(others), others.T @ inverse @ others)
    for number in (1, 2):
        at = solver.layout.by_group(number)[1]
        close(curvature.covariances(at), inverse[at[:, :, None], at[:, None]])


def test_auto_gives_the_scales_of_highest_evidence():
    rng = np.random.default_rng(0)
    x = stats.zscore(rng.normal(size=(2_000, 3)))
    y = x @ [0.5, 0.2, 0.0] + rng.logistic(size=len(x)) > 0
    phi, signs = np.insert(x, 0, 1, axis=1), np.where(y, 1, -1)
    prior = stats.multivariate_normal(np.log([0.15] * 3), 0.55**2 * np.eye(3) + 0.6**2 + 2**2)

    def loss(log_scales):
        sds = np.append(5, np.exp(log_scales))
        found = optimize.minimize(
            lambda w: np.sum((w / sds) ** 2) / 2 - log_expit(signs * (phi @ w)).sum(), np.zeros(4)
        )
        p = expit(phi @ found.x)
        hessian = (phi * sds).T * (p * (1 - p)) @ (phi * sds) + np.eye(4)
        return found.fun + np.linalg.slogdet(hessian)[1] / 2 - prior.logpdf(log_scales)

    best = optimize.minimize(loss, np.full(3, -1.5), method="Nelder-Mead", tol=1e-2)
    learnt = fit_of(bc.LogisticRegression(prior="auto").fit(x, y)).model.learnt_scales
    assert loss(np.log(learnt)) < best.fun + 0.03


def test_auto_beats_the_weak_prior_when_most_columns_are_noise():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2_200, 40))
    y = x[:, 0] - x[:, 1] + rng.logistic(size=len(x)) > 0

    def loss(prior):
        fitted = bc.LogisticRegression(prior=prior).fit(x[:200], y[:200])
        return -fitted.predict_log_proba(x[200:])[np.arange(2_000), y[200:].astype(int)].mean()

    assert loss("auto") < 0.9 * loss("weak")


@pytest.mark.experiment
def test_thousands_of_crossed_groups_give_back_their_spreads_and_correlation():
    rng = np.random.default_rng(0)
    size, covariance = 30_000, [[0.64, -0.24], [-0.24, 0.36]]
    person, item, x = (
        rng.integers(2_000, size=size),
        rng.integers(40, size=size),
        rng.normal(size=size),
    )
    effects, hardness = rng.multivariate_normal([0, 0], covariance, 2_000), rng.normal(0, 0.5, 40)
    log_odds = effects[person, 0] + (1 + effects[person, 1]) * x + hardness[item]
    fitted = bc.LogisticRegression(formula="x + (1 + x | person) + (1 | item)")
    fitted.fit(
        pd.DataFrame({"person": person, "item": item, "x": x}), rng.random(size) < expit(log_odds)
    )
    figures = dict(
        line.split(" = ") for line in fitted.prior_summary().splitlines() if " = " in line
    )
    close(float(figures["sd of person_effect[intercept]"]), 0.8, 0.08)
    close(float(figures["sd of person_effect[x]"]), 0.6, 0.08)
    close(float(figures["correlation of intercept and x"]), -0.5, 0.12)
    close(float(figures["item_sd"]), hardness.std(), 0.05)


LEARNERS = [
    bc.AdditiveClassifier(),
    bc.LogisticRegression(prior="auto"),
    bc.LogisticRegression(formula="s(x0) + s(x1)"),
]


@pytest.mark.parametrize("classifier", LEARNERS, ids=repr)
@pytest.mark.parametrize("flagged", [30, 100])
def test_a_rare_flag_that_settles_the_class_is_not_shrunk_away(classifier, flagged):
    for seed in range(4):
        rng = np.random.default_rng(seed)
        flag = np.arange(3_000) < flagged
        x, y = np.column_stack([flag, rng.normal(size=3_000)]), flag | (rng.random(3_000) < 0.05)
        p = classifier.fit(x, y).predict_proba(x)[:, 1]
        assert p[flag].mean() > 0.9
        close(p[~flag].mean(), y[~flag].mean(), 0.005)


@pytest.mark.parametrize("classifier", LEARNERS, ids=repr)
def test_weights_that_overstate_the_rows_are_warned_of_and_counts_are_not(classifier):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(200, 2)), np.arange(200) % 2
    with pytest.warns(bc.BayesclfWarning, match="Divide the weights"):
        classifier.fit(x, y, np.full(200, 3))
    cells, labels, counts = [[0, 0], [0, 0], [1, 1], [1, 1]], [0, 1, 0, 1], [800, 200, 300, 700]
    close(classifier.fit(cells, labels, counts).predict_proba(cells[1:3])[:, 1], [0.2, 0.7], 0.01)


@pytest.mark.parametrize("levels", [5, 100])
@pytest.mark.parametrize("formula", [None, "g", "s(g)", "(1 | g)"])
def test_a_new_level_does_not_get_the_effect_of_an_empty_cell(formula, levels):
    rng = np.random.default_rng(0)
    is_empty = np.arange(3_000) < 100
    X = pd.DataFrame({"g": rng.choice([f"g{n}" for n in range(levels)], 3_000)}).mask(
        is_empty[:, None]
    )
    classifier = bc.LogisticRegression(formula=formula, missing="indicator")
    fitted = classifier if formula else bc.AdditiveClassifier()
    fitted.fit(X, is_empty | (rng.random(3_000) < 0.05))
    with pytest.warns(bc.BayesclfWarning, match="not seen in training"):
        new, empty = fitted.predict_proba(pd.DataFrame({"g": ["new", None]}))[:, 1]
    assert empty > 0.85
    # Among six groups, the empty one widens the population a great deal.
    assert new < (0.5 if formula == "(1 | g)" else 0.1)


@pytest.mark.parametrize("classifier", LEARNERS, ids=repr)
def test_many_separated_rows_give_finite_scales(classifier):
    x = np.random.default_rng(0).normal(size=(45_000, 2))
    assert classifier.fit(x, x.sum(axis=1) > 0).score(x, x.sum(axis=1) > 0) > 0.999
