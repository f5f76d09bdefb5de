"""Intervals and stability for rows that lack a cell."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import expit, logit, ndtri
from scipy.stats import beta
from support import close, mixed, patients

import bayesclf as bc

DRAWS = {"method": "laplace", "draws": 500, "chains": 2, "random_state": 0}
X, Y = patients(600)
X = X[["race", "age", "dose"]]
HOLES = X.mask(np.random.default_rng(1).random(X.shape) < 0.15)
NEW = pd.DataFrame(
    {
        "race": ["white", "white", None, None],
        "age": [50, np.nan, 50, np.nan],
        "dose": [1.5, 1.5, 1.5, np.nan],
    }
)


def widths(fitted, rows):
    ends = fitted.predict_interval(rows).isel({"class": 1})
    return (ends["upper"] - ends["lower"]).to_numpy()


@pytest.fixture(scope="module")
def imputing():
    return bc.LogisticRegression(missing="impute", **DRAWS).fit(X, Y)


@pytest.mark.parametrize(
    ("classifier", "training"),
    [
        (bc.LogisticRegression(missing="impute", **DRAWS), X),
        (bc.LogisticRegression(missing="indicator", **DRAWS), HOLES),
        (bc.LogisticRegression(formula="race * age + log(dose)", missing="impute", **DRAWS), X),
        (bc.AdditiveClassifier(interactions=0, **DRAWS), HOLES),
    ],
)
def test_an_imputed_row_is_less_certain_than_a_complete_one(classifier, training):
    fitted = classifier.fit(training, Y)
    complete, no_age, no_race, empty = widths(fitted, NEW)
    assert complete < no_race < no_age < empty
    assert fitted.decide(NEW, uncertainty=True)["stability"][3] < 0.9
    assert fitted.predict_entropy(NEW)["epistemic"].argmax() == 3
    close(fitted.predict_draws(NEW).mean(("chain", "draw")), fitted.predict_proba(NEW), 1e-7)


def test_the_draws_are_those_of_the_coefficients_times_the_cells_that_might_be():
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.normal(size=2000), rng.random(2000) < 0.3])
    y = rng.random(2000) < expit(x @ [1.0, 2.0] - 1)
    fitted = bc.LogisticRegression(missing="impute", **DRAWS).fit(x, y)
    rows = np.array([[np.nan, 0], [0, np.nan]])
    log_odds = logit(fitted.predict_draws(rows).to_numpy()[..., 1].reshape(-1, 2))
    first, second = fitted.coef_[0]
    close(np.ptp(np.quantile(log_odds[:, 0], [0.05, 0.95])), 2 * ndtri(0.95) * first, 0.15)
    is_high = log_odds[:, 1] > log_odds[:, 1].min() + second / 2
    close(is_high.mean(), x[:, 1].mean(), 0.011)
    close(log_odds[is_high, 1].mean() - log_odds[~is_high, 1].mean(), second, 0.03)
    close(fitted.predict_draws(sparse.csr_array(rows)), fitted.predict_draws(rows))


def test_complete_rows_keep_the_draws_of_the_parameters_alone(imputing):
    posterior = imputing.idata_["posterior"]
    log_odds = posterior["intercept"] + posterior["coef"].to_numpy() @ [0, 1, 50, 1.5]
    close(imputing.predict_draws(NEW)[:, :, 0, 1], expit(log_odds), 1e-12)


def test_a_row_has_the_same_draws_in_any_company(imputing):
    together = imputing.predict_draws(pd.concat([HOLES, NEW])).to_numpy()[:, :, -4:]
    for row in range(4):
        close(imputing.predict_draws(NEW[row : row + 1])[:, :, 0], together[:, :, row], 1e-7)


def test_the_unknown_cells_of_different_rows_do_not_move_together(imputing):
    with pytest.warns(bc.BayesclfWarning, match="is empty in all"):
        draws = imputing.predict_draws(X[:100].assign(age=np.nan))[..., 1]
    assert draws.mean("row").std() < draws.std(("chain", "draw")).mean() / 4


def test_an_unseen_level_is_as_unknown_as_an_empty_cell(imputing):
    with pytest.warns(bc.BayesclfWarning, match="not seen"):
        close(widths(imputing, NEW[:1].assign(race="other")), widths(imputing, NEW[2:3]))


@pytest.mark.parametrize(
    "classifier",
    [
        bc.OrdinalRegression(list("pqr"), missing="impute", **DRAWS),
        bc.OneVsRest(bc.LogisticRegression(missing="impute", **DRAWS)),
    ],
)
def test_more_classes_keep_their_mean_under_another_prevalence(classifier):
    frame, y = mixed(rows=200)
    fitted, rows, shares = (
        classifier.fit(frame, y),
        mixed(rows=200, missing=0.4)[0][:8],
        [0.1, 0.2, 0.7],
    )
    mean = fitted.predict_draws(rows, shares).mean(("chain", "draw"))
    close(mean, fitted.predict_proba(rows, shares), 0.01)


def test_recalibration_keeps_the_doubt_to_the_rows_that_lack_cells(imputing):
    frame, y = patients(seed=2)
    frame = frame[[*X]].assign(age=frame.age.mask(frame.sex == "M"))
    filled = frame.fillna({"age": X.age.mean()})
    fitted = imputing.recalibrate(frame, y)
    close(widths(fitted, NEW), widths(imputing.recalibrate(filled, y), NEW), 1e-6)
    assert widths(fitted, NEW)[3] > 2 * widths(fitted, NEW)[0]


@pytest.mark.parametrize("make", [bc.LDA, bc.NaiveBayes])
def test_a_generative_model_gives_an_empty_row_the_interval_of_the_class_proportions(make):
    fitted = make(method="exact", random_state=0).fit(X, Y)
    ends = fitted.predict_interval(NEW).isel({"row": 3, "class": 1})
    proportion = beta(1 + (Y == "yes").sum(), 1 + (Y == "no").sum())
    close([ends["lower"], ends["upper"]], proportion.interval(0.9), 0.003)
