"""bayesclf.theory, against hand calculations, SciPy and brute force."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, special, stats
from sklearn.model_selection import learning_curve
from support import LX, LY, blobs, close, column, refused, table

import bayesclf as bc
from bayesclf import theory

W = np.array([-2.3, 1.4, 1.7])
NORM = np.hypot(1.4, 1.7)


def test_the_bayes_error_is_phi_of_half_the_mahalanobis_distance():
    close(theory.gaussian_bayes_error([0, 4], 4), stats.norm.cdf(-1))
    # The inverse is [[2, -1], [-1, 2]] / 3, so D^2 = (2 - 4 + 8) / 3.
    error = theory.gaussian_bayes_error([[0, 0], [1, 2]], [[2, 1], [1, 2]])
    close(error, stats.norm.cdf(-np.sqrt(2) / 2))
    close(theory.gaussian_bayes_error([1, 1], 1, [0.3, 0.7]), 0.3)


def test_no_threshold_beats_the_bayes_error():
    well, ill = stats.norm(0, 1.5), stats.norm(2, 1.5)
    error = theory.gaussian_bayes_error([0, 2], 1.5**2, [0.8, 0.2])
    (root,) = theory.gaussian_boundary([0, 2], 1.5**2, [0.8, 0.2]).roots()
    least = integrate.quad(
        lambda x: min(0.8 * well.pdf(x), 0.2 * ill.pdf(x)), -15, 15, points=[root]
    )
    close(error, least[0])
    close(theory.bayes_risk([well, ill], [0.8, 0.2]).value, error, 1e-7)
    cuts = np.linspace(-5, 8, 1301)
    by_cut = 0.8 * well.sf(cuts) + 0.2 * ill.cdf(cuts)
    assert by_cut.min() >= error
    close(cuts[by_cut.argmin()], root, 0.01)


def test_the_boundary_of_known_gaussians_is_their_log_odds():
    X, y = table("pima_train")
    X = X[["glu", "bmi"]]
    means, covariances = X.groupby(y).mean(), X[["bmi", "glu"]].groupby(y).cov(ddof=0)
    boundary = theory.gaussian_boundary(means, covariances, {"Yes": 0.34, "No": 0.66})
    no, yes = (stats.multivariate_normal(g.mean(), g.cov(ddof=0)) for _, g in X.groupby(y))
    expected = yes.logpdf(X) - no.logpdf(X) + np.log(34 / 66)
    close(boundary.log_odds(X[["bmi", "glu"]]), expected)
    close(bc.QDA(method="mle").fit(X, y).boundary().log_odds(X), expected)


def test_boundaries_in_one_feature_by_hand():
    # N(4, 4) against N(1, 1) gives 3 x^2 / 8 - 1.5 - ln 2.
    root = np.sqrt((1.5 + np.log(2)) * 8 / 3)
    close(theory.gaussian_boundary([1, 4], [1, 4]).roots(), [-root, root])
    shared = theory.gaussian_boundary([1, 4], 1)
    close([shared.quadratic.iloc[0, 0], shared.linear.iloc[0], shared.constant], [0, 3, -7.5])
    close(shared.roots(), [2.5])
    close(theory.gaussian_boundary([1, 4], [1, 1 + 1e-13]).roots()[-1], 2.5)
    assert not theory.gaussian_boundary([0, 0], [1, 2], [0.1, 0.9]).roots().size


def test_one_step_of_descent_by_hand():
    # At zero the summed gradient is (0, -1).
    descent = theory.gradient_descent(LX, LY, 0.5, 1, mean=False)
    close(descent.path, [[0, 0], [0, 0.5]])
    close(descent.losses, [8 * np.log(2), 4 * np.log(2) + 4 * np.log1p(np.exp(0.5)) - 1.5])
    assert not descent.converged


@pytest.mark.parametrize("mean", [True, False])
def test_descent_ends_at_the_logistic_mle(mean):
    descent = theory.gradient_descent(LX, LY, mean=mean, start=[3, -3])
    assert descent.converged
    close(descent.weights, [-np.log(3), np.log(9)], 1e-8)
    assert (np.diff(descent.losses) < 1e-14).all()


def test_descent_ends_at_the_softmax_mle():
    x, y = column(*[0] * 4, *[1] * 6), list("aabc") + list("abbccc")
    weights = theory.gradient_descent(x, y).weights
    p = special.softmax([[1, 0], [1, 1]] @ weights.to_numpy().T, axis=1)
    close(p, [[1 / 2, 1 / 4, 1 / 4], [1 / 6, 2 / 6, 3 / 6]], 1e-8)
    close(weights["x0"], bc.LogisticRegression(method="mle").fit(x, y).coef_[:, 0], 1e-7)


@pytest.mark.parametrize("x", [LX * 1e-12, LX + 1e6], ids=["tiny", "shifted"])
def test_a_gradient_that_units_make_small_is_not_convergence(x):
    assert not theory.gradient_descent(x, LY, steps=200).converged


def test_descent_says_when_it_cannot_arrive(monkeypatch):
    with pytest.warns(bc.BayesclfWarning, match="overshoot"):
        theory.gradient_descent(LX, LY, 50.0, 10)
    with refused("complete separation", "steps"):
        theory.gradient_descent(column(-1, 1), [0, 1])
    assert not theory.gradient_descent(column(-1, 1), [0, 1], 1e4, 5).converged
    monkeypatch.setattr("bayesclf.theory._descent._MOST_STEPS", 50)
    with pytest.warns(bc.BayesclfWarning, match="not converged in 50 steps"):
        theory.gradient_descent(LX + 2000, LY)


def test_the_geometry_of_the_weights():
    plane = theory.hyperplane(W)
    close(plane.normal, W[1:] / NORM)
    close(plane.distance, 2.3 / NORM)
    close(plane.normal @ np.subtract([2.3 / 1.4, 0], [0, 2.3 / 1.7]), 0)
    close(theory.signed_distance(W, [plane.nearest, [0, 0], [1, 1]]), [0, -2.3 / NORM, 0.8 / NORM])
    close(theory.signed_distance(W, [1, 1]), [0.8 / NORM])


def test_zeroing_negating_and_scaling_the_weights():
    plane = theory.hyperplane(W)
    assert theory.hyperplane(W * [0, 1, 1]).distance == 0
    close(theory.hyperplane(W * [-1, 1, 1]).nearest, -plane.nearest)
    close(theory.hyperplane(-W).nearest, plane.nearest)
    close(theory.hyperplane(-W).normal, -plane.normal)
    close(theory.hyperplane(1e200 * W).nearest, plane.nearest)


def test_a_classifiers_weights_meet_the_columns_by_name():
    X, y = table("pima_train")
    fitted = bc.LogisticRegression(method="mle").fit(X, y)
    backwards = X.iloc[:, ::-1]
    distance = theory.signed_distance(fitted, backwards)
    close(distance * np.linalg.norm(fitted.coef_), fitted.decision_function(X))
    close(theory.total_loss(fitted, backwards, y, "zero-one", mean=True), 1 - fitted.score(X, y))


def test_fourteen_of_the_sixteen_boolean_functions_are_separable():
    corners = np.array([*product([0, 1], repeat=2)]) * [1e-8, 1e8] + [0, 3e9]
    found = {y: theory.separability(corners, y) for y in product([0, 1], repeat=4) if len({*y}) > 1}
    assert [y for y, result in found.items() if not result] == [(0, 1, 1, 0), (1, 0, 0, 1)]
    for y, result in found.items():
        assert not result or theory.total_loss(result.weights, corners, y, "zero-one") == 0


def test_the_kinds_of_separation():
    X, y = table("iris")
    assert theory.separability(X.iloc[:, :2].assign(year=2020), y == "setosa").kind == "complete"
    assert theory.separability(X, y).kind == "quasi-complete"
    assert theory.separability(X[50:], y[50:]).kind == "none"
    assert theory.separability(LX, [0, 0, 1, 1, 1, 1, 1, 1]).kind == "quasi-complete"
    assert theory.separability(column(1, 1, 1), [0, 1, 1]).kind == "none"
    x = np.random.default_rng(0).normal(size=(3000, 3))
    result = theory.separability(x, x.argmax(axis=1))
    assert result
    assert theory.total_loss(result.weights, x, x.argmax(axis=1), "zero-one") == 0


def test_the_three_losses_by_hand():
    best = [-np.log(3), np.log(9)]
    close(theory.total_loss(best, LX, LY), 6 * np.log(4 / 3) + 2 * np.log(4))
    assert theory.total_loss(best, LX, LY, "zero-one") == 2
    close(theory.total_loss(best, LX, LY, "squared"), 6 / 16 + 2 * 9 / 16)
    # A tie goes to class 1.
    assert theory.total_loss([0, 0], column(1, 2, 3), [0, 1, 1], "zero-one") == 1
    close(theory.margin_loss([0, np.log(3), -800]), [np.log(2), np.log(4 / 3), 800])


def test_log_loss_is_convex_and_bounds_the_errors_but_squared_error_is_not_convex():
    m = np.linspace(-8, 8, 161)
    assert (np.diff(theory.margin_loss(m), 2) > 0).all()
    assert (theory.margin_loss(m) / np.log(2) >= theory.margin_loss(m, "zero-one")).all()
    assert np.diff(theory.margin_loss(m, "squared"), 2).min() < -1e-4


def test_the_loss_surface_of_one_iris_feature():
    X, y = table("iris")
    x, y = X["petal_width"], y == "virginica"
    bias, slope = np.linspace(-30, 0, 61), np.linspace(0, 20, 41)
    surface = theory.loss_surface(x, y, bias, slope)
    expected = [
        [-stats.bernoulli.logpmf(y, special.expit(b + s * x)).mean() for s in slope[:9]]
        for b in bias[-9:]
    ]
    close(surface[-9:, :9], expected)
    fitted = bc.LogisticRegression(method="mle").fit(x, y)
    assert 0 <= surface.min() - theory.total_loss(fitted, x, y, mean=True) < 1e-3


def test_parameter_counts():
    counts = theory.parameter_counts(10)
    assert counts["total"][["logistic", "lda"]].tolist() == [11, 20 + 55 + 1]
    assert counts["per_class"].iloc[3:].tolist() == [65, 20, 10, 1023]
    assert theory.parameter_counts(np.int64(100)).loc["binary table", "per_class"] == 2**100 - 1


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("logistic", bc.LogisticRegression),
        ("lda", bc.LDA),
        ("qda", bc.QDA),
        ("gaussian naive bayes", bc.NaiveBayes),
    ],
)
def test_the_counts_are_those_of_the_pymc_models(name, kind):
    start = kind().pymc_model(*blobs(3, 4)).initial_point()
    free = sum(values.size for values in start.values())
    assert theory.parameter_counts(4, 3).loc[name, "total"] == free


def test_naive_bayes_learns_sooner_but_logistic_regression_ends_better():
    rng = np.random.default_rng(0)
    y = np.arange(3000) % 2
    X = rng.normal(size=(3000, 20)) + 0.4 * y[:, None]
    X[:, :3] += rng.normal(size=(3000, 1))  # which breaks naive Bayes's independence
    naive, logistic = (
        learning_curve(kind(), X, y, train_sizes=[60, 2400], cv=5, shuffle=True, random_state=0)[2]
        for kind in (bc.NaiveBayes, bc.LogisticRegression)
    )
    assert naive[0].mean() > logistic[0].mean()
    assert naive[1].mean() < logistic[1].mean()


@pytest.mark.parametrize(
    ("call", "phrase"),
    [
        (lambda: theory.hyperplane([1, 0, 0]), "no boundary"),
        (lambda: theory.hyperplane(bc.QDA()), "no weights"),
        (lambda: theory.signed_distance([1, 2], [[1, 2]]), "bias first"),
        (lambda: theory.gaussian_boundary([[0, 0], [1, 1]], [[1, 2], [2, 1]]), "positive definite"),
        (lambda: theory.gaussian_boundary([[0, 0], [1, 1]], [[1, 0.5], [0, 1]]), "symmetric"),
        (lambda: theory.gaussian_boundary([0, 1, 2], 1), "two classes"),
        (lambda: theory.gaussian_bayes_error([0, 1], [1, 2]), "bayes_risk"),
        (lambda: theory.total_loss([0, 0], LX, LY, "hinge"), "'squared'"),
        (lambda: theory.loss_surface(*blobs(2, 2), [0], [0]), "one feature"),
        (lambda: theory.separability(pd.DataFrame({"a": ["u", "v"]}), [0, 1]), "text"),
        (lambda: theory.gradient_descent(LX, LY, -1.0), "step="),
        (lambda: theory.parameter_counts(0), "features=0"),
    ],
)
def test_bad_input_is_refused(call, phrase):
    with refused(phrase):
        call()


def test_labelled_parameters_are_matched_by_class():
    means, variances = pd.Series({"ill": 4, "well": 1}), pd.Series({"well": 1, "ill": 4})
    close(theory.gaussian_boundary(means, variances).log_odds([[0]]), 1.5 + np.log(2))
    X, y = table("pima_train")
    groups = X[["glu", "bmi"]].groupby(y)
    ahead, back = (theory.gaussian_boundary(groups.mean()[::k], groups.cov()) for k in (1, -1))
    close(back.log_odds(X), -ahead.log_odds(X))


def test_labelled_weights_are_matched_by_class_and_feature():
    X, y = table("iris")
    weights = theory.gradient_descent(X, y, steps=50).weights
    close(
        theory.total_loss(weights.iloc[::-1, ::-1], X, y), theory.total_loss(weights.values, X, y)
    )
    with refused("'virginica'"):
        theory.total_loss(bc.LDA().fit(X[50:], y[50:]), X[:100], y[:100])


def test_cross_entropy_takes_weights_by_position_if_their_labels_name_nothing():
    X = pd.DataFrame(LX, columns=["dose"])
    vector = pd.Series([0.0, 0.0], ["bias", "w1"])
    close(bc.cross_entropy(vector, X, LY)[1], [0, -1])
    matrix = pd.DataFrame({"first": vector, "second": vector}).T
    close(bc.cross_entropy(matrix, X, LY)[1], [[0, 1], [0, -1]])


def test_a_boundary_far_from_the_origin_warns_of_its_rounding():
    boundary = theory.gaussian_boundary([1e9, 1e9 + 3], [1, 4])
    for call in (boundary.roots, lambda: boundary.log_odds([[1e9]])):
        with pytest.warns(bc.BayesclfWarning, match="cancel"):
            call()
