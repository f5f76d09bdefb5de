"""Odds ratios and their intervals."""

import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import expit, ndtri, softmax
from support import FIXTURES, mixed, patients, refused

import bayesclf as bc

X, Y = patients()
THREE = X[["race", "age", "sex"]]
Z = ndtri(0.975)
WHITE = {"race": "white"}


def near(actual, expected, tolerance=1e-6):
    np.testing.assert_allclose(actual, expected, rtol=tolerance)


def wald(estimates, errors):
    return np.exp(np.column_stack([estimates, estimates - Z * errors, estimates + Z * errors]))


def by_newton(features, y, precision=0.0):
    """The table of R's glm and confint.default, or the same under a normal prior."""
    x = np.column_stack([np.ones(len(y)), *features]).astype(float)
    beta, precision = np.zeros(x.shape[1]), precision * np.eye(x.shape[1])
    for _ in range(12):
        p = expit(x @ beta)
        covariance = np.linalg.inv(x.T * (p * (1 - p)) @ x + precision)
        beta += covariance @ (x.T @ ((y == "yes") - p) - precision @ beta)
    return wald(beta, np.sqrt(covariance.diagonal()))[1:]


def hessian(function, at, step=1e-4):
    moves = step * np.eye(len(at))
    corners = [(1, 1, 1), (1, -1, -1), (-1, 1, -1), (-1, -1, 1)]
    sums = [
        [sum(sign * function(at + i * a + j * b) for i, j, sign in corners) for a in moves]
        for b in moves
    ]
    return np.array(sums) / (4 * step**2)


@pytest.fixture(scope="module")
def default():
    return bc.LogisticRegression().fit(THREE, Y)


def test_a_two_by_two_table_has_the_textbook_interval():
    frame, counts = pd.DataFrame({"smoker": ["yes", "yes", "no", "no"]}), [30, 70, 10, 90]
    fitted = bc.LogisticRegression(method="mle").fit(frame, [1, 0, 1, 0], counts)
    table = fitted.odds_ratios()
    assert ([*table.index], [*table]) == (["smoker=yes"], ["estimate", "lower", "upper"])
    near(table, wald(np.log(30 * 90 / (70 * 10)), np.sqrt(sum(1 / n for n in counts))))
    near(fitted.odds_ratios(positive=0), 1 / table[["estimate", "upper", "lower"]])
    near(fitted.odds_ratios({"smoker": "yes"}), fitted.odds_ratios(positive=0))
    errors = np.log(table["upper"] / table["estimate"]) / Z
    near(fitted.odds_ratios(prob=0.5)["upper"], table["estimate"] * np.exp(0.6744897 * errors))


@pytest.mark.parametrize("formula", [None, "race + age + sex"])
def test_a_reference_level_and_a_step_equal_a_fit_that_is_coded_so(formula):
    fitted = bc.LogisticRegression(formula=formula, method="mle").fit(THREE, Y)
    table = fitted.odds_ratios(WHITE, per={"age": 10})
    assert [*table.index] == ["race=asian", "race=black", "age", "sex=M"]
    near(table, by_newton([X.race == "asian", X.race == "black", X.age / 10, X.sex == "M"], Y))


@pytest.mark.parametrize("rows", [300, 20_000])
def test_the_default_fit_has_the_interval_of_its_posterior_curvature(rows):
    frame, y = patients(rows)
    frame = frame[["age", "dose"]]
    fitted = bc.LogisticRegression().fit(frame, y)
    sds, prior = frame.std(ddof=0), fitted.prior_
    precision = np.array([prior.intercept_scale, prior.scale, prior.scale]) ** -2
    expected = by_newton(((frame - frame.mean()) / sds).to_numpy().T, y, precision)
    near(fitted.odds_ratios(per=dict(sds)), expected, 1e-5)
    assert fitted.summary()["sd"].isna().all()


@pytest.mark.parametrize(
    "classifier",
    [
        bc.LogisticRegression(),
        bc.LogisticRegression(method="mle"),
        bc.LogisticRegression(prior=bc.priors.StudentT()),
        bc.OrdinalRegression(["no", "yes"]),
        bc.LDA(),
    ],
)
def test_intervals_survive_files_pickles_and_dask(classifier, tmp_path):
    table = classifier.fit(THREE, Y).odds_ratios(WHITE)
    assert ((table["lower"] < table["estimate"]) & (table["estimate"] < table["upper"])).all()
    classifier.save(tmp_path / "model.nc")
    for other in (bc.load(tmp_path / "model.nc"), pickle.loads(pickle.dumps(classifier))):
        pd.testing.assert_frame_equal(other.odds_ratios(WHITE), table)
    parts = dd.from_pandas(THREE.assign(y=Y), npartitions=2)
    near(classifier.fit(parts[[*THREE]], parts["y"]).odds_ratios(WHITE), table, 1e-5)


def test_sparse_input_has_the_intervals_of_dense():
    cells = sparse.random_array((300, 4), density=0.3, rng=0, format="csr")
    tables = (bc.LogisticRegression().fit(own, Y).odds_ratios() for own in (cells, cells.toarray()))
    near(*tables)


@pytest.mark.parametrize(
    "classifier", [bc.LogisticRegression(method="laplace"), bc.LDA(method="exact")]
)
def test_a_posterior_gives_the_quantiles_of_its_draws(classifier):
    fitted = classifier.set_params(draws=500, chains=2, random_state=0).fit(THREE, Y)
    coef = fitted.idata_["posterior"]["coef"]
    draws = (coef.sel(feature="race=black") - coef.sel(feature="race=white")).to_numpy()
    expected = np.exp([draws.mean(), *np.quantile(draws, [0.1, 0.9])])
    near(fitted.odds_ratios(WHITE, prob=0.8).loc["race=black"], expected)


def test_a_column_in_an_interaction_has_its_ratio_at_a_stated_value_of_the_other():
    fitted = bc.LogisticRegression(formula="age * race + log(dose)", method="mle").fit(X, Y)
    table = fitted.odds_ratios(WHITE, per={"age": 10, "log(dose)": np.log(2)})
    at = f" at age={X.age.mean():.4g}"
    names = ["age at race=white", f"race=asian{at}", f"race=black{at}"]
    assert [*table.index] == [*names, "age:race=asian", "age:race=black", "log(dose)"]
    age, asian, black = (X.age - X.age.mean()) / 10, X.race == "asian", X.race == "black"
    near(table, by_newton([age, asian, black, age * asian, age * black, np.log2(X.dose)], Y))


@pytest.mark.parametrize("method", ["map", "mle"])
def test_interactions_of_categories_agree_with_the_predictions(method):
    frame = X.assign(site=X.site.replace(dict(zip("def", "abc", strict=True))))
    formula = "race * site + age * site + age:race + site:age:race"
    fitted = bc.LogisticRegression(formula=formula, method=method).fit(frame, Y)
    table = fitted.odds_ratios({"race": "white", "site": "b"})["estimate"]

    def log_odds(race, site):
        row = frame[:1].assign(race=race, site=site, age=X.age.mean())
        return fitted.decision_function(row)[0]

    for race, site in [("asian", "c"), ("black", "a")]:
        alone = log_odds(race, "b") - log_odds("white", "b")
        near(table[f"race={race} at site=b, age={X.age.mean():.4g}"], np.exp(alone))
        ratio = np.exp(log_odds(race, site) - log_odds("white", site) - alone)
        near(table[f"race={race}:site={site} at age={X.age.mean():.4g}"], ratio)


@pytest.mark.parametrize(
    ("formula", "gaps", "why"),
    [
        ("sex + s(age)", ["s(age)"], "a curve"),
        ("sex + poly(age, 2) + offset(dose)", ["poly(age, 2)"], "a curve"),
        ("sex + dose + log(dose)", ["dose", "log(dose)"], "another term reads"),
        ("sex + race + race:age", ["race", "race:age"], "lacks a lower-order term"),
        ("sex + same", ["same"], "constant"),
    ],
)
def test_a_term_with_no_single_ratio_is_a_marked_gap(formula, gaps, why):
    fitted = bc.LogisticRegression(formula=formula).fit(X.assign(same=1.0), Y)
    with pytest.warns(bc.BayesclfWarning, match=why):
        table = fitted.odds_ratios()
    assert [*table.index] == ["sex=M", *gaps]
    assert table.isna().to_numpy().tolist() == [[False] * 3, *[[True] * 3] * len(gaps)]


def test_an_indicator_of_empty_cells_has_its_own_row():
    age = X.age.mask(X.sex == "M")
    fitted = bc.LogisticRegression(missing="indicator", method="mle").fit(age.to_frame(), Y)
    assert [*fitted.odds_ratios().index] == ["age", "missing(age)"]
    near(fitted.odds_ratios(), by_newton([age.fillna(age.mean()), age.isna()], Y))


def test_the_groups_of_a_multilevel_model_are_integrated_out():
    fitted = bc.MultilevelLogisticRegression("site", group_sd=0.7).fit(X[["age", "site"]], Y)
    age, prior = (X.age - X.age.mean()) / X.age.std(ddof=0), fitted.prior_
    precision = np.array([prior.intercept_scale, prior.scale, *[0.7] * 6]) ** -2
    expected = by_newton([age, *pd.get_dummies(X.site).to_numpy().T], Y, precision)
    near(fitted.odds_ratios(per={"age": X.age.std(ddof=0)}), expected[:1])


def test_more_classes_equal_a_softmax_with_that_class_as_its_reference():
    frame, y = mixed()
    x = (frame[["height"]] - frame.height.mean()) / frame.height.std()
    fitted = bc.LogisticRegression(method="mle").fit(x, y)
    theta = np.column_stack([fitted.intercept_, fitted.coef_])
    theta, codes = (theta[:2] - theta[2]).ravel(), np.unique(y, return_inverse=True)[1]

    def loss(theta):
        scores = np.insert(x.to_numpy(), 0, 1, axis=1) @ np.append(theta, [0, 0]).reshape(3, 2).T
        return -np.log(softmax(scores, axis=1)[np.arange(len(y)), codes]).sum()

    errors = np.sqrt(np.linalg.inv(hessian(loss, theta)).diagonal())
    near(fitted.odds_ratios(positive="q", negative="r"), wald(theta[3], errors[3]), 1e-5)
    with refused("3 classes", "positive="):
        fitted.odds_ratios()
    each = bc.OneVsRest(bc.LogisticRegression(method="mle")).fit(x, y)
    near(each.odds_ratios(positive="q"), by_newton(x.to_numpy().T, np.where(y == "q", "yes", "")))


@pytest.mark.parametrize("name", ["ordinal", "lda"])
def test_maximum_likelihood_agrees_with_the_summary(name):
    frame, y = mixed() if name == "ordinal" else (THREE, Y)
    classifier = bc.OrdinalRegression(list("qrp")) if name == "ordinal" else bc.LDA()
    fitted = classifier.set_params(method="mle").fit(frame, y)
    table = fitted.odds_ratios()
    summary = fitted.summary(0.95).loc[[f"coef[{feature}]" for feature in table.index]]
    near(table, np.exp(summary[["mean", "lower", "upper"]]))


def test_the_interval_of_lda_at_its_mode_is_that_of_its_posterior_curvature():
    x, y = X[["age"]][:30], Y[:30]
    prior = bc.priors.NormalInverseWishart(mean_rows=4.0, covariance_rows=6.0)
    fitted = bc.LDA(prior=prior).fit(x, y)
    model, mode = fitted._fit.model, fitted._fit.posterior.pooled
    z, codes = model.design.matrix(x.to_numpy())[:, 0], (y == "yes").astype(int)
    n0, kappa = model.conjugate_prior.n0, model.conjugate_prior.kappa

    def loss(theta):
        mu, tau = theta[:2], theta[2]
        squares = np.square(z - mu[codes]).sum() + kappa * mu @ mu + n0
        return (tau * squares - (len(z) + 2 + n0 - 1) * np.log(tau)) / 2

    first, second, tau = theta = np.append(mode["mu"], mode["precision"])
    gradient = np.array([-tau, tau, second - first])
    error = np.sqrt(gradient @ np.linalg.inv(hessian(loss, theta)) @ gradient)
    table = fitted.odds_ratios(per={"age": model.design.scales[0]})
    near(table, wald(tau * (second - first), error), 1e-5)


@pytest.mark.filterwarnings("ignore:Some terms have no single")  # the file has a constant column
def test_a_fit_without_a_covariance_gives_no_interval_and_says_why():
    wide = sparse.random_array((300, 600), density=0.05, rng=0, format="csr")
    for fitted, why in [
        (bc.LogisticRegression(prior=bc.priors.Laplace()).fit(THREE, Y), "lasso"),
        (bc.LogisticRegression().fit(wide, Y), "at most 500 coefficients"),
        (bc.LDA().fit(THREE.assign(age=X.age.mask(X.age > 70)), Y), "lacked some cells"),
        (bc.load(FIXTURES / "format-4-pymc6" / "firth.nc"), "older file"),
    ]:
        with pytest.warns(bc.BayesclfWarning, match=why):
            table = fitted.odds_ratios(positive=fitted.classes_[0])
        assert table["estimate"].notna().sum() >= 4
        assert table[["lower", "upper"]].isna().all(axis=None)


def test_recalibration_keeps_the_ratios_only_if_it_keeps_the_slope(default):
    frame, y = patients(seed=2)
    near(default.recalibrate(frame, y, slope=False).odds_ratios(WHITE), default.odds_ratios(WHITE))
    with pytest.raises(bc.BayesclfError, match="to the power"):
        default.recalibrate(frame, y).odds_ratios()


def test_other_models_refuse_and_say_why():
    for classifier, why in [
        (bc.QDA(), "its own covariance"),
        (bc.NaiveBayes(), "each column alone"),
        (bc.AdditiveClassifier(interactions=0), "plots.effects"),
    ]:
        with pytest.raises(bc.BayesclfError, match=why):
            classifier.fit(X[["age"]], Y).odds_ratios()


@pytest.mark.parametrize(
    ("arguments", "phrases"),
    [
        ({"reference": {"rase": "white"}}, ["'rase'", "Did you mean 'race'"]),
        ({"reference": {"race": "White"}}, ["no level 'White'", "Did you mean 'white'"]),
        ({"reference": {"age": 50}}, ["is a number"]),
        ({"reference": "white"}, ["Give a mapping"]),
        ({"per": {"Age": 10}}, ["Did you mean 'age'"]),
        ({"per": {"race": 10}}, ["not a numeric term"]),
        ({"per": {"age": 0}}, ["besides 0"]),
        ({"per": {"age": "10"}}, ["finite number"]),
        ({"prob": 95}, ["between 0 and 1"]),
        ({"positive": "maybe"}, ["not a class"]),
    ],
)
def test_bad_arguments(default, arguments, phrases):
    with refused(*phrases):
        default.odds_ratios(**arguments)
