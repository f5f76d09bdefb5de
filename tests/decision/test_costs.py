"""Realised costs, reject curves, losses by row and Bayes risks, against hand calculations."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import GX, GY, close, refused, table

import bayesclf as bc
from bayesclf.decision import bayes_risk, conditional_risk, realised_cost, reject_curve

BAD = np.array([0.1, 0.3, 0.3, 0.6, 0.05])
P = pd.DataFrame({"good": 1 - BAD, "bad": BAD}, index=[*"abcde"])
Y = ["good", "bad", "good", "bad", "bad"]
NAMES = {"actions": ["lend", "refuse"], "classes": ["good", "bad"]}
LOSS = bc.LossMatrix([[0, 5], [1, 0]], **NAMES)


def test_realised_cost_by_hand():
    costs = realised_cost(P, Y, LOSS)
    incurred = {
        "minimum risk": [0, 0, 1, 0, 5],
        "zero-one": [0, 5, 0, 0, 5],
        "always refuse": [1, 0, 1, 0, 0],
        "always lend": [0, 5, 0, 5, 5],
    }
    assert costs.index.tolist() == list(incurred)
    each = np.array([*incurred.values()])
    close(costs[["cost", "se"]].T, [each.mean(axis=1), stats.sem(each, axis=1)])
    saved = each[2] - each
    close(costs[["saving", "saving_se"]].T, [saved.mean(axis=1), stats.sem(saved, axis=1)])
    close(costs.loc["minimum risk", "expected"], (0.5 + 0.7 + 0.7 + 0.4 + 0.25) / 5)


def test_the_reject_curve_by_hand():
    curve = reject_curve(P, Y)
    close(curve["threshold"], [0.4, 0.3, 0.1, 0.05])
    close(curve["rejected"], [0, 0.2, 0.6, 0.8])
    close(curve["cost"], [2 / 5, 2 / 4, 1 / 2, 1])
    close(curve["se"][1], stats.sem([0, 1, 0, 1]))
    close(curve["expected"][2], 0.075)
    with_reject = bc.LossMatrix([[0, 1], [1, 0], [0.31, 0.31]], ["g", "b", "r"], ["good", "bad"])
    close((bc.decide(P, with_reject)["action"] == "r").mean(), curve["rejected"][1])


@pytest.mark.parametrize("function", [realised_cost, reject_curve])
def test_weights_are_repeats_and_labels_are_checked(function):
    rows = [0, 0, 1, 3, 3, 3, 4]
    weighted = function(P, Y, LOSS, sample_weight=[2, 1, 0, 3, 1])
    pd.testing.assert_frame_equal(weighted, function(P.iloc[rows], np.take(Y, rows), LOSS))
    pd.testing.assert_frame_equal(
        function(P[["bad", "good"]].to_numpy(), Y), function(P[["bad", "good"]], Y)
    )
    with refused("'fair'", "row 'e'"):
        function(P, [*Y[:4], "fair"])
    with refused("not all numbers"):
        function([[0.9, 0.1], [0.2]], [0, 1])
    with refused("5 rows"):
        function(P, Y[:4])


def test_minimum_risk_pays_on_the_pima_test_rows():
    fitted = bc.LDA(method="exact").fit(*table("pima_train"))
    X, y = table("pima_test")
    costs = fitted.realised_cost(X, y, [[0, 5], [1, 0]])
    treated = fitted.predict_proba(X)[:, 1] >= 1 / 6
    close(costs["cost"].iloc[0], np.where(treated, y == "No", 5 * (y == "Yes")).mean())
    assert costs["cost"].idxmin() == "minimum risk"
    close(fitted.reject_curve(X, y)["cost"][0], 1 - fitted.score(X, y))


def test_losses_can_differ_by_row():
    amount = pd.Series([100, 2, 1, 1, 10], P.index)
    loss = bc.LossMatrix([[0, amount], [1, 0]], **NAMES)
    close(conditional_risk(P, loss), np.column_stack([BAD * amount, 1 - BAD]))
    assert bc.decide(P, loss)["action"].tolist() == ["refuse", "lend", "lend", "refuse", "lend"]
    close(realised_cost(P, Y, loss)["cost"].iloc[0], (1 + 2 + 10) / 5)
    assert loss.to_frame().loc[("e", "lend"), "bad"] == 10
    stacked = bc.LossMatrix(loss.values[..., ::-1], NAMES["actions"], ["bad", "good"])
    pd.testing.assert_frame_equal(bc.decide(P, stacked), bc.decide(P, loss))


def test_losses_by_row_reach_the_uncertainty_of_each_row():
    X, y = table("pima_train")
    fitted = bc.LDA(method="exact", random_state=0).fit(X, y)
    together = fitted.decide(X, [[0, X["age"] / 10], [1, 0]], uncertainty=True)
    for row in (0, 199):
        alone = fitted.decide(X[row : row + 1], [[0, X["age"][row] / 10], [1, 0]], uncertainty=True)
        pd.testing.assert_frame_equal(together[row : row + 1], alone)


def test_losses_for_other_rows_are_refused():
    amount = pd.Series([1.0, 2, 3, 4, 5], P.index)
    with refused("for 4 rows", "there are 5"):
        bc.decide(P, bc.LossMatrix([[0, amount[:4]], [1, 0]], **NAMES))
    with refused("different indexes"):
        bc.decide(P, bc.LossMatrix([[0, amount[::-1]], [1, 0]], **NAMES))
    with refused("differ in index"):
        bc.LossMatrix([[0, amount], [amount[::-1], 0]])
    with refused("equally long"):
        bc.LossMatrix([[0, np.ones(5)], [np.ones(1), 0]])
    with refused("missing", "row 'c'"):
        bc.LossMatrix([[0, amount.mask(amount == 3)], [1, 0]])
    with refused("differ by row"):
        bayes_risk([stats.norm(), stats.norm(1)], [0.5, 0.5], [[0, amount], [1, 0]])


@pytest.mark.parametrize("unit", [1, 1e-8, 1e8])
def test_the_bayes_error_of_two_normals(unit):
    found = bayes_risk([stats.norm(0, unit), stats.norm(3 * unit, unit)], [0.5, 0.5])
    close(found.value, stats.norm.cdf(-1.5), 1e-7)


def test_the_bayes_risk_has_its_threshold_and_no_rule_does_better():
    good, bad = stats.norm(0, 1), stats.norm(2, 1)
    cuts = np.append(1 + np.log(0.8 / (5 * 0.2)) / 2, np.linspace(-2, 4, 50))
    risks = 0.8 * good.sf(cuts) + 5 * 0.2 * bad.cdf(cuts)
    found = bayes_risk({"bad": bad, "good": good}, {"good": 0.8, "bad": 0.2}, LOSS)
    close(float(found), risks[0], 1e-7)
    assert found.value < risks[1:].min()


def test_counts_heavy_tails_and_several_features():
    counts = [stats.poisson(2), stats.poisson(5)]
    by_hand = np.minimum(0.3 * counts[0].pmf(range(99)), 0.7 * counts[1].pmf(range(99))).sum()
    close(bayes_risk(counts, [0.3, 0.7]).value, by_hand, 1e-12)
    close(bayes_risk([stats.cauchy(-1), stats.cauchy(1)], [0.5, 0.5]).value, 0.25, 1e-7)
    covariance, gap = np.array([[2, 1], [1, 3]]), np.array([2, -1])
    found = bayes_risk(
        [stats.multivariate_normal(m, covariance) for m in (0 * gap, gap)], [0.5] * 2
    )
    distance = np.sqrt(gap @ np.linalg.solve(covariance, gap))
    close(found.value, stats.norm.cdf(-distance / 2), 4 * found.se)
    assert found.se < 3e-4


@pytest.mark.parametrize("kind", [bc.QDA, bc.LDA, bc.NaiveBayes])
def test_the_bayes_risk_of_fitted_densities(kind):
    fitted, loss = kind(method="mle").fit(GX, GY), [[0, 5], [1, 0]]
    found = fitted.bayes_risk()
    close(found.value, stats.norm.cdf(-1.5), 4 * found.se)
    found = fitted.bayes_risk(loss, {"a": 0.9, "b": 0.1})
    known = bayes_risk([stats.norm(1), stats.norm(4)], [0.9, 0.1], loss)
    close(found.value, known.value, 4 * found.se)


def test_the_bayes_risk_of_a_text_column_is_that_of_its_dummy():
    y = np.arange(1000) % 2
    dummy = y ^ (np.arange(1000) % 10 < 2)
    found = bc.LDA(method="mle").fit(np.array([*"uv"])[dummy, None], y).bayes_risk()
    close(found.value, stats.norm.cdf(-0.6 / 0.4 / 2), 4 * found.se)


@pytest.mark.parametrize(
    ("densities", "cause"),
    [
        ([stats.norm()], "two classes"),
        ([np.exp, np.exp], "frozen SciPy"),
        ([stats.norm(0, -1), stats.norm()], "NaN"),
        ([stats.multivariate_normal([0, 0]), stats.norm()], "number of features"),
        ([stats.poisson(3), stats.norm(3)], "one kind"),
        ([stats.norm()] * 3, "one share for each"),
    ],
)
def test_bad_densities_are_refused(densities, cause):
    with refused(cause):
        bayes_risk(densities, [0.5, 0.5])


def test_rows_that_share_a_constant_loss_are_rejected_together():
    p = np.linspace(0.1, 0.55, 200)
    loss = bc.LossMatrix([[0, 5], [1, 0], [0.4, 0.4]], ["clear", "treat", "refer"], [0, 1])
    curve = bc.decision.reject_curve(np.column_stack([1 - p, p]), np.arange(200) % 2, loss)
    close(curve[["threshold", "rejected", "cost"]], [[0.4, 0, 0.4]])
