"""The textbook results, against values worked by hand or by SciPy."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from support import ENGINES, G_AT_2, GX, GY, LX, LY, blobs, close, column, mixed, refused, table

import bayesclf as bc
from bayesclf import decision

both_engines = pytest.mark.parametrize("engine", ENGINES)


def test_bayes_theorem_from_supplied_densities():
    # 0.1 * 2/3 against 0.4 * 1/3
    close(decision.bayes_rule([0.1, 0.4], [2 / 3, 1 / 3]), [[1 / 3, 2 / 3]])
    # 0.9 * 0.2 against 0.3 * 0.8
    posterior = decision.bayes_rule({"ill": 0.9, "well": 0.3}, {"well": 0.8, "ill": 0.2})
    close(posterior["ill"], 3 / 7)


def test_the_zero_one_rule_errs_with_one_minus_the_largest_probability():
    decided = bc.decide([[0.2, 0.5, 0.3], [0.7, 0.1, 0.2]], classes=["a", "b", "c"])
    assert decided["action"].tolist() == ["b", "a"]
    close(decided["risk"], [0.5, 0.3])


def test_minimum_risk_and_its_zero_one_case():
    p = np.random.default_rng(0).dirichlet(np.ones(3), 50)
    assert bc.decide(p, 1 - np.eye(3))["action"].tolist() == p.argmax(axis=1).tolist()
    loss = bc.LossMatrix([[0, 5], [1, 0]], ["clear", "treat"], ["No", "Yes"])
    close(decision.conditional_risk([0.8, 0.2], loss), [[1.0, 0.8]])
    assert bc.decide([[0.8, 0.2], [0.9, 0.1]], loss)["action"].tolist() == ["treat", "clear"]


def test_the_largest_discriminant_is_the_decision():
    p = np.random.default_rng(1).dirichlet(np.ones(2), 50)
    loss = bc.LossMatrix([[0, 5], [1, 0], [0.4, 0.4]], ["clear", "treat", "refer"])
    close(decision.discriminants(p), p)
    scores = decision.discriminants(p, loss)
    close(scores, -np.column_stack([5 * p[:, 1], p[:, 0], np.full(50, 0.4)]))
    assert scores.idxmax(axis=1).tolist() == bc.decide(p, loss)["action"].tolist()


@both_engines
@pytest.mark.parametrize("features", [["glu"], ["glu", "bmi"]])
def test_gaussian_bayes_on_diabetes(features, engine):
    X, y = table("pima_train")
    fitted = bc.QDA(method="mle", engine=engine).fit(X[features], y)
    joint = []
    for label, rows in X[features].groupby(y):
        estimate = fitted.params_.sel({"class": label})
        close(estimate["class_prior"], len(rows) / 200)
        close(estimate["mean"], rows.mean(), 1e-7)
        np.testing.assert_allclose(estimate["covariance"], rows.cov(ddof=0), rtol=1e-8)
        density = stats.multivariate_normal(rows.mean(), rows.cov(ddof=0)).pdf(X[features])
        joint.append(density * len(rows) / 200)
    close(fitted.predict_proba(X[features])[:, 1], joint[1] / sum(joint), 1e-8)
    close(fitted.score_samples(X[features]), np.log(sum(joint)), 1e-7)


def test_the_quadratic_boundary_by_hand():
    # N(4, 4) against N(1, 1): -(x - 4)^2 / 8 - ln 2 + (x - 1)^2 / 2
    boundary = bc.QDA(method="mle").fit(column(0, 2, 2, 6), GY).boundary()
    close(boundary.quadratic, [[3 / 8]])
    close(boundary.linear, [0.0])
    close(boundary.constant, -1.5 - np.log(2))


@pytest.mark.parametrize("kind", [bc.QDA, bc.LDA, bc.LogisticRegression])
def test_the_boundary_gives_the_log_odds_in_the_users_units(kind):
    X, y = mixed()
    fitted = kind().fit(X, y)
    boundary = fitted.boundary("r", "p")
    x = pd.get_dummies(X, prefix_sep="=")[boundary.linear.index].to_numpy(float)
    odds = ((x @ boundary.quadratic.to_numpy() + boundary.linear.to_numpy()) * x).sum(axis=1)
    log_p = fitted.predict_log_proba(X)
    close(odds + boundary.constant, log_p[:, 2] - log_p[:, 0])
    assert boundary.quadratic.to_numpy().any() == (kind is bc.QDA)
    with refused("two of", "'p'"):
        fitted.boundary()


@both_engines
def test_the_pooled_covariance_divides_by_n(engine):
    fitted = bc.LDA(method="mle", engine=engine).fit(column(0, 2, 2, 6), GY)
    close(fitted.params_["covariance"], [[(2 + 8) / 4]], 1e-8)


def test_lda_is_a_logistic_model():
    X, y = table("pima_train")
    fitted = bc.LDA(method="mle").fit(X, y)
    m2, m1 = X.groupby(y).mean().to_numpy()
    inverse = np.linalg.inv((X - X.groupby(y).transform("mean")).cov(ddof=0))
    w = inverse @ (m1 - m2)
    w0 = -m1 @ inverse @ m1 / 2 + m2 @ inverse @ m2 / 2 + np.log(68 / 132)
    close(fitted.coef_, [w])
    close(fitted.intercept_, [w0])
    close(fitted.predict_proba(X)[:, 1], special.expit(X @ w + w0))


@pytest.mark.parametrize("kind", [bc.LDA, bc.LogisticRegression])
def test_several_classes_give_a_softmax(kind):
    X, y = table("iris")
    fitted = kind().fit(X, y)
    assert (fitted.coef_.shape, fitted.intercept_.shape) == ((3, 4), (3,))
    close(fitted.coef_.sum(axis=0), 0.0)
    scores = X.to_numpy() @ fitted.coef_.T + fitted.intercept_
    close(fitted.predict_proba(X), special.softmax(scores, axis=1))


@both_engines
def test_naive_bayes_multiplies_its_families(engine):
    X = pd.DataFrame(
        {
            "size": [0, 2, 0, 2, 3, 5, 3, 5],
            "flag": [1, 1, 1, 0, 1, 0, 0, 0],
            "kind": list("uuvwuvvw"),
        }
    )
    fitted = bc.NaiveBayes({"flag": "bernoulli"}, method="mle", engine=engine)
    fitted.fit(X, list("aaaabbbb"))
    odds = G_AT_2 / (1 - G_AT_2) * (3 / 1) * (2 / 1)
    row = pd.DataFrame({"size": [2], "flag": [1], "kind": ["u"]})
    close(fitted.predict_proba(row)[0, 0], odds / (1 + odds), 1e-8)


@both_engines
def test_the_heart_disease_table(engine):
    X, y = table("heart_disease")
    patient = pd.DataFrame({"diabetes": ["yes"], "smokes": ["yes"]})
    fitted = bc.NaiveBayes(method="mle", engine=engine).fit(X, y)
    close(fitted.params_["class_prior"], [0.7, 0.3])
    given = fitted.params_["level_probability"].sel(level=["diabetes=yes", "smokes=yes"])
    close(given, [[2 / 7, 2 / 7], [1 / 3, 2 / 3]])
    close(np.exp(fitted.score_samples(patient)), 1 / 15 + 2 / 35)
    close(fitted.predict_proba(patient)[0, 1], 7 / 13)
    assert fitted.predict(patient).tolist() == ["yes"]

    smoothed = bc.NaiveBayes(smoothing=1, engine=engine).fit(X, y)
    ill, well = 0.3 * 2 / 5 * 3 / 5, 0.7 * 3 / 9 * 3 / 9
    close(smoothed.predict_proba(patient)[0, 1], ill / (ill + well))
    assert smoothed.predict(patient).tolist() == ["no"]


@both_engines
def test_logistic_regression_by_hand(engine):
    fitted = bc.LogisticRegression(method="mle", engine=engine).fit(LX, LY)
    close(fitted.coef_, [[np.log(9)]])
    close(fitted.intercept_, [-np.log(3)])
    close(fitted.predict_proba([[0], [1]])[:, 1], [0.25, 0.75])


def test_a_row_on_the_boundary_goes_to_class_one():
    fitted = bc.LogisticRegression(method="mle").fit(LX, LY)
    rows = [[0.5 - 1e-9], [0.5], [0.5 + 1e-9]]
    assert fitted.predict(rows).tolist() == fitted.decide(rows)["action"].tolist() == [0, 1, 1]
    assert bc.LDA().fit(GX, GY).predict([[2.5]]).tolist() == ["b"]


def test_the_logistic_loss_and_its_gradient():
    loss, gradient = bc.cross_entropy([0, 0], LX, LY)
    close(loss, 8 * np.log(2))
    close(gradient, [0, -1])
    loss, gradient = bc.cross_entropy([-np.log(3), np.log(9)], LX, LY, mean=True)
    close(loss, stats.entropy([0.25, 0.75]))
    close(gradient, 0.0)
    for a, b in np.random.default_rng(0).normal(0, 3, (20, 2, 2)):
        ends = bc.cross_entropy(a, LX, LY)[0] + bc.cross_entropy(b, LX, LY)[0]
        assert bc.cross_entropy((a + b) / 2, LX, LY)[0] <= ends / 2


def test_the_logistic_standard_error_from_the_curvature():
    best = np.array([-np.log(3), np.log(9)])
    hessian = [bc.cross_entropy(best + h, LX, LY)[1] / 1e-7 for h in 1e-7 * np.eye(2)]
    close(np.sqrt(np.linalg.inv(hessian)[1, 1]), 1.633, 5e-4)


@both_engines
def test_softmax_regression_reproduces_the_shares_in_each_group(engine):
    x, y = column(*[0] * 4, *[1] * 6), list("aabc") + list("abbccc")
    fitted = bc.LogisticRegression(method="mle", engine=engine).fit(x, y)
    close(fitted.predict_proba([[0], [1]]), [[1 / 2, 1 / 4, 1 / 4], [1 / 6, 2 / 6, 3 / 6]])
    close(bc.cross_entropy(np.column_stack([fitted.intercept_, fitted.coef_]), x, y)[1], 0.0, 1e-8)
    # At zero every p is 1/3: the classes have 3, 3, 4 of ten rows, and 1, 2, 3 of the six at x = 1.
    loss, gradient = bc.cross_entropy(np.zeros((3, 2)), x, y)
    close(loss, 10 * np.log(3))
    close(gradient, [[1 / 3, 1], [1 / 3, 0], [-2 / 3, -1]])


@pytest.mark.parametrize("kind", [bc.LogisticRegression, bc.QDA, bc.NaiveBayes])
def test_one_vs_rest_is_its_binary_classifiers(kind):
    X, y = blobs(3, 2)
    fitted = bc.OneVsRest(kind()).fit(X, y)
    raw = np.column_stack([kind().fit(X, y == k).predict_proba(X)[:, 1] for k in range(3)])
    close(fitted.raw_scores(X), raw)
    assert np.abs(raw.sum(axis=1) - 1).max() > 0.01
    close(fitted.predict_proba(X), raw / raw.sum(axis=1, keepdims=True))
    assert (fitted.predict(X) == raw.argmax(axis=1)).all()
