"""Intervals, draws and entropies of single rows, and how firm their decisions are."""

import arviz as az
import numpy as np
import pandas as pd
import pytest
from scipy import integrate, sparse, special, stats
from support import GX, GY, blobs, close, column, one_vs_rest, refused, table

import bayesclf as bc

LOSS = bc.LossMatrix([[0, 5], [1, 0], [0.4, 0.4]], ["clear", "treat", "refer"], ["No", "Yes"])
POSTERIORS = {
    "QDA": bc.QDA(method="exact", random_state=0),
    "naive Bayes": bc.NaiveBayes(method="exact", random_state=0),
    "softmax": bc.LogisticRegression(method="laplace", random_state=0),
    "one-vs-rest": one_vs_rest(method="laplace", random_state=0),
    "one-vs-rest LDA": bc.OneVsRest(bc.LDA(method="exact", random_state=0)),
}


@pytest.fixture(scope="module")
def beta():
    """A constant feature leaves p(Yes) ~ Beta(3, 7)."""
    fitted = bc.NaiveBayes(method="exact", draws=25_000, random_state=0)
    with pytest.warns(bc.BayesclfWarning, match="No features are left"):
        fitted.fit([[1]] * 8, ["Yes"] * 2 + ["No"] * 6)
    return fitted, stats.beta(3, 7)


def test_the_interval_and_entropy_of_a_beta_posterior(beta):
    fitted, p = beta
    interval = fitted.predict_interval([[1]], 0.8).sel({"row": 0, "class": "Yes"})
    close([interval["lower"], interval["upper"]], p.interval(0.8), 0.003)
    close(interval["mean"], 0.3)
    entropy = fitted.predict_entropy([[1]]).iloc[0]
    close(entropy["total"], stats.bernoulli(0.3).entropy())
    close(entropy["aleatoric"], p.expect(lambda q: special.entr(q) + special.entr(1 - q)), 0.001)
    close(entropy["aleatoric"] + entropy["epistemic"], entropy["total"])


def test_the_firmness_of_a_decision_under_a_beta_posterior(beta):
    fitted, p = beta
    row = fitted.decide([[1]], LOSS, uncertainty=True).iloc[0]
    assert row["action"] == "refer"
    close(row["stability"], p.cdf(0.6) - p.cdf(0.08), 0.003)
    informed = integrate.quad(lambda q: min(5 * q, 1 - q, 0.4) * p.pdf(q), 0, 1, points=[0.08, 0.6])
    close(row["evpi_parameters"], 0.4 - informed[0], 3e-4)
    close(row["evpi_class"], 0.4)
    close([row["lower_risk_clear"], row["upper_risk_clear"]], 5 * p.ppf([0.05, 0.95]), 0.015)
    close([row["lower_risk"], row["upper_risk"]], 0.4)


def test_a_given_prevalence_is_certain(beta):
    interval = beta[0].predict_interval([[1]], prevalence={"No": 0.9, "Yes": 0.1})
    for name in ("mean", "lower", "upper"):
        close(interval[name], [[0.9, 0.1]])


@pytest.mark.parametrize("prevalence", [None, [0.2, 0.1, 0.3, 0.4]])
@pytest.mark.parametrize("prior", ["weak", "flat"])
@pytest.mark.parametrize("kind", [bc.QDA, bc.LDA])
def test_exact_draws_given_a_row_are_the_weighted_ones(kind, prior, prevalence):
    X, y = blobs(4, 3, 28)
    fitted = kind(method="exact", prior=prior, draws=10_000, random_state=0).fit(X, y)
    names = ("mean", "covariance", "class_prior")
    mean, full, shares = (fitted.idata_["posterior"][name].values for name in names)
    for seen in ([0, 1, 2], [0, 2], [1]):
        covariance = full.reshape(40_000, -1, 3, 3)[:, :, seen][..., seen]
        residual = (X[0] - mean.reshape(-1, 4, 3))[..., seen, None]
        distance = (residual * np.linalg.solve(covariance, residual)).sum(axis=(2, 3))
        joint = np.exp(-distance / 2) / np.sqrt(np.linalg.det(covariance))
        joint *= prevalence or shares.reshape(-1, 4)
        weights = joint.sum(axis=1)
        row = np.where(np.isin(range(3), seen), X[:1], np.nan)
        ours = fitted.predict_draws(row, prevalence).values.reshape(-1, 4)
        for level in (0.05, 0.3, 0.7, 0.95):
            below = joint / weights[:, None] < np.quantile(ours, level, axis=0)
            close(np.average(below, axis=0, weights=weights), level, 0.02)


@pytest.mark.parametrize("prevalence", [None, [0.2, 0.8]])
def test_long_documents_get_exact_draws(prevalence):
    fitted = bc.NaiveBayes("multinomial", method="exact", random_state=0)
    fitted.fit([[30, 10], [20, 20]], ["a", "b"])
    draws = fitted.predict_draws(sparse.csr_array([[1250, 750], [1, 1]]), prevalence)
    close(
        draws.mean(("chain", "draw")), fitted.predict_proba([[1250, 750], [1, 1]], prevalence), 0.01
    )
    # Brute force, with so many draws that enough of them explain the long row.
    rng = np.random.default_rng(0)
    words = rng.beta([32, 22], [12, 22], (400_000, 2))
    joint = stats.binom.pmf(1250, 2000, words) * (prevalence or rng.dirichlet([2, 2], 400_000))
    for level in (0.1, 0.5, 0.9):
        odds = np.quantile(draws.values[..., 0, 0] / draws.values[..., 0, 1], level)
        below = joint[:, 0] < odds * joint[:, 1]
        close(np.average(below, weights=joint.sum(axis=1)), level, 0.03)


@pytest.mark.parametrize("kind", [bc.QDA, bc.LDA, bc.NaiveBayes])
@pytest.mark.filterwarnings("ignore:Some rows are far outside")
def test_exact_draws_hold_for_wide_data_and_far_rows(kind):
    X, y = blobs(3, 40, 60)
    fitted = kind(method="exact", random_state=0).fit(X[:50], y[:50])
    new = np.vstack([X[50:], X[0] * [[10], [1e6], [1e18], [1e90]], np.full(40, np.nan)])
    close(fitted.predict_draws(new).mean(("chain", "draw")), fitted.predict_proba(new), 0.025)


@pytest.mark.parametrize("kind", [bc.QDA, bc.NaiveBayes])
def test_generative_draws_are_weighted_by_the_density_of_the_row(kind):
    x, y = column(0, 1, 2.5, 3, 4, 5, 6, 9), [0] * 3 + [1] * 5
    fitted = kind(method="exact", draws=10_000, random_state=0).fit(x, y)
    draws = {name: v.values.reshape(-1, 2) for name, v in fitted.idata_["posterior"].items()}
    sd = np.sqrt(draws["covariance" if kind is bc.QDA else "variance"])
    joint = draws["class_prior"] * stats.norm.pdf(-3, draws["mean"], sd)
    p, density = joint[:, 0] / joint.sum(axis=1), joint.sum(axis=1)
    weighted = np.quantile(p, [0.25, 0.75], weights=density, method="inverted_cdf")
    assert np.abs(weighted - np.quantile(p, [0.25, 0.75])).max() > 0.1
    interval = fitted.predict_interval([[-3]], 0.5)
    # Naive Bayes resamples these very draws, while QDA makes independent ones.
    error = 0.005 if kind is bc.NaiveBayes else 0.02
    close([interval[end][0, 0] for end in ("lower", "upper")], weighted, error)
    stability = fitted.decide([[-3]], uncertainty=True)["stability"]
    close(stability, np.average(p > 0.5, weights=density), error)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("name", POSTERIORS)
def test_draws_intervals_and_decisions_tell_one_story(name, classes):
    X, y = blobs(classes, 2, 120)
    fitted = POSTERIORS[name].fit(X, y)
    new = pd.DataFrame(X[:6], index=[*"uvwxyz"])
    for prevalence in (None, np.arange(1, classes + 1) / sum(range(classes + 1))):
        draws = fitted.predict_draws(new, prevalence)
        assert draws.dims == ("chain", "draw", "row", "class")
        assert draws["row"].values.tolist() == [*"uvwxyz"]
        close(draws.sum("class"), 1)
        close(draws.mean(("chain", "draw")), fitted.predict_proba(new, prevalence), 0.012)
        interval = fitted.predict_interval(new, 0.8, prevalence)
        close(interval["mean"], fitted.predict_proba(new, prevalence))
        close([interval["lower"], interval["upper"]], draws.quantile([0.1, 0.9], ("chain", "draw")))
        ours = fitted.decide(new, None, prevalence, uncertainty=True)
        plain = fitted.decide(new, None, prevalence)
        pd.testing.assert_frame_equal(ours[plain.columns], plain)
        same = draws.argmax("class") == ours["action"].to_numpy()
        close(ours["stability"], same.mean(("chain", "draw")))
    alone = fitted.predict_interval(new[3:4], 0.8, prevalence)
    close(alone["upper"], interval["upper"][3:4])
    assert len(az.summary(draws.to_dataset())) == 6 * classes
    assert fitted.predict_interval(new[:0]).sizes["row"] == 0


def test_more_rows_remove_ignorance_but_not_noise():
    X, y = blobs(2, 2, 4000)
    few, many = (
        bc.LDA(method="exact", random_state=0).fit(X[:rows], y[:rows]).predict_entropy(X[-50:])
        for rows in (100, 3000)
    )
    assert 10 < few["epistemic"].mean() / many["epistemic"].mean() < 90
    close(few["aleatoric"].mean(), many["aleatoric"].mean(), 0.1)


def test_anybodys_draws_get_the_same_treatment():
    yes = np.array([0.02, 0.3, 0.5, 0.9])
    draws = np.stack([1 - yes, yes], axis=-1)[:, None]
    row = bc.decide(draws, LOSS, uncertainty=True, prob=0.5).iloc[0]
    assert (row["action"], row["stability"]) == ("refer", 0.5)
    close(row["evpi_parameters"], (0.3 + 0.3) / 4)
    close([row["lower_p_Yes"], row["upper_p_Yes"]], np.quantile(yes, [0.25, 0.75]))
    with refused("needs draws"):
        bc.decide([[0.5, 0.5]], uncertainty=True)
    with refused("do not sum to 1"):
        bc.decide([[[0.2, 0.2]], [[0.8, 0.8]]], uncertainty=True)


def test_labelled_draws_are_matched_by_class():
    X, y = table("pima_train")
    draws = bc.LDA(method="exact", random_state=0).fit(X, y).predict_draws(X[:5])
    turned = draws.sel({"class": ["Yes", "No"]}).transpose("class", "row", "draw", "chain")
    first, second = (
        bc.decide(each, LOSS, classes=["No", "Yes"], uncertainty=True) for each in (draws, turned)
    )
    pd.testing.assert_frame_equal(first, second)


@pytest.mark.parametrize("method", ["predict_interval", "predict_entropy", "predict_draws"])
@pytest.mark.filterwarnings("ignore:Some rows are far outside")
def test_false_certainty_is_never_silent(method):
    with pytest.warns(bc.BayesclfWarning, match="point estimate"):
        getattr(bc.QDA().fit(GX, GY), method)([[2]])
    fitted = bc.LDA(method="laplace", chains=1, random_state=0).fit(*blobs(2, 1, 200))
    with pytest.warns(bc.BayesclfWarning, match="rows 1, 2 rests on only a few draws"):
        result = getattr(fitted, method)(column(blobs(2, 1, 200)[0].mean(), 1e4, 1e200))
    assert np.isfinite(result["upper"] if method == "predict_interval" else result).all(axis=None)


@pytest.mark.parametrize("prob", [0, 1, 90, "0.9", np.nan])
def test_bad_masses_are_refused(prob):
    with refused("between 0 and 1"):
        bc.QDA(method="exact").fit(GX, GY).predict_interval(GX, prob)
