"""Simulation, novelty, ArviZ's predictive groups and sensitivity to the prior."""

import arviz as az
import numpy as np
import pandas as pd
import pytest
from scipy import sparse, special, stats
from support import GENERATIVE, GX, GY, LX, LY, blobs, close, mixed, one_vs_rest, refused, table
from test_exact import COUNTS, FAMILIES, LABELS

import bayesclf as bc


@pytest.mark.parametrize("kind", [bc.QDA, bc.LDA])
def test_simulated_rows_have_the_fitted_moments(kind):
    X, y = table("iris")
    fitted = kind(method="mle").fit(X.assign(year=2020), y)
    rows, labels = fitted.simulate(60_001, random_state=0)
    assert (len(rows), list(rows), set(rows["year"])) == (60_001, [*X, "year"], {2020})
    again = kind(method="mle").fit(rows, labels).params_
    for name in ("class_prior", "mean", "covariance"):
        close(again[name], fitted.params_[name], 0.015)


def test_simulated_rows_carry_the_doubt_of_the_posterior():
    fitted = bc.NaiveBayes(method="exact").fit(GX, GY)
    rows, labels = fitted.simulate(4000, {"a": 1, "b": 0}, random_state=0)
    assert set(labels) == {"a"}
    kappa = 0.01 / 3.25
    scale = np.sqrt((4 + kappa * 2 / (2 + kappa) * 2.25) / 5 * (1 + 1 / (2 + kappa)))
    assert stats.kstest(rows["x0"], stats.t(5, 2.5 - 3 / (2 + kappa), scale).cdf).pvalue > 0.01


def test_every_family_simulates_itself():
    fitted = bc.NaiveBayes(FAMILIES).fit(COUNTS, LABELS)
    with refused("total="):
        fitted.simulate()
    rows, labels = fitted.simulate(60_000, total=4, random_state=0)
    assert set(rows["x1"] + rows["x2"]) == {4}
    again = bc.NaiveBayes(FAMILIES).fit(rows, labels).params_
    for name, values in fitted.params_.items():
        close(again[name], values, 0.03)


@pytest.mark.parametrize("kind", GENERATIVE)
def test_simulated_text_is_made_of_the_training_levels(kind):
    X, y = mixed()
    fitted = kind(method="exact").fit(X, y)
    rows, _ = fitted.simulate(3000, random_state=1)
    shares = [frame["colour"].value_counts(normalize=True).sort_index() for frame in (rows, X)]
    close(*shares, 0.06)
    pd.testing.assert_frame_equal(rows, fitted.simulate(3000, random_state=1)[0])


def test_novelty_p_values_are_the_normal_tails():
    fitted = bc.QDA(method="mle").fit([[-1], [1], [99], [101]], GY)
    found = fitted.novelty([[0.5], [101.5], [-2.5], [50], [np.nan]], 0.05)
    close(found["p_value"], [*2 * stats.norm.sf([0.5, 1.5, 2.5, 50]), 1], 0.02)
    assert found["novel"].tolist() == [False, False, True, True, False]
    close(found["log_density"][:4], fitted.score_samples([[0.5], [101.5], [-2.5], [50]]))


@pytest.mark.parametrize("method", ["map", "exact"])
def test_the_false_alarm_rate_holds_whatever_cells_are_missing(method):
    X, y = blobs(2, 3, 9000)
    fitted = bc.LDA(method=method).fit(1000 * X[:3000], y[:3000])
    new = 1000 * X[3000:]
    new[::2, 0] = np.nan
    novel = fitted.novelty(new, 0.1)["novel"]
    close([novel[::2].mean(), novel[1::2].mean()], 0.1, 0.025)


def test_reference_rows_keep_the_rate_when_the_model_is_wrong():
    rng = np.random.default_rng(0)
    X, y = rng.laplace(size=(30_000, 4)), np.arange(30_000) % 2
    fitted = bc.NaiveBayes().fit(X[:2000], y[:2000])
    assert fitted.novelty(X[15_000:], 0.01)["novel"].mean() > 0.025
    close(fitted.novelty(X[15_000:], 0.01, X[2000:15_000])["novel"].mean(), 0.01, 0.004)
    with refused("needs 99 reference rows"):
        fitted.novelty(X, 0.01, X[:50])


def test_unseen_levels_and_strange_counts_are_novel():
    X, y = mixed()
    with pytest.warns(bc.BayesclfWarning, match="count as novel"):
        assert bc.NaiveBayes().fit(X, y).novelty(X[:1].assign(colour="mauve"))["novel"].all()
    with pytest.warns(bc.BayesclfWarning, match="'colour', 'owner' badly"):
        bc.LDA().fit(X, y).novelty(X[:1])
    counts = np.random.default_rng(0).multinomial(20, [0.6, 0.3, 0.1], 100)
    fitted = bc.NaiveBayes("multinomial").fit(counts, np.arange(100) % 2)
    new = sparse.csr_array([[120, 60, 20], [3, 2, 0], [1, 1, 8]])
    assert fitted.novelty(new)["novel"].tolist() == [False, False, True]


def test_a_generative_log_likelihood_is_of_features_and_class():
    fitted = bc.QDA(method="exact", random_state=0).fit(10 * GX, GY)
    data = fitted.to_arviz(10 * GX, GY, random_state=0)
    draws = data["posterior"]
    mean, sd = draws["mean"].values[..., 0, 0], np.sqrt(draws["covariance"].values[..., 0, 0, 0])
    expected = np.log(draws["class_prior"].values[..., 0]) + stats.norm.logpdf(20, mean, sd)
    close(data["log_likelihood"]["x_and_y"][..., 1], expected)
    simulated = data["posterior_predictive"]
    standard = (simulated["x"].values[..., 1, 0] - mean) / sd
    assert stats.kstest(standard.ravel(), "norm").pvalue > 0.01
    close(simulated["y"].mean(("chain", "draw")), fitted.predict_proba(10 * GX)[:, 1], 0.03)
    variance = data["prior"]["covariance"].values.ravel()
    assert stats.kstest(variance, stats.invgamma(1.5, scale=100).cdf).pvalue > 0.01
    assert data["prior_predictive"]["x"].dims == ("chain", "draw", "row", "column")
    assert data["observed_data"]["y"].values.tolist() == [0, 0, 1, 1]


def test_arviz_reads_the_groups_of_a_logistic_fit():
    X, y = table("pima_train")
    fitted = bc.LogisticRegression(method="laplace", random_state=0).fit(X, y)
    data = fitted.to_arviz(X, y, random_state=0)
    theirs = az.loo(data, pointwise=True, reff=1.0)
    by_row = theirs["loo_i"] if isinstance(theirs, pd.Series) else theirs.elpd_i
    close(by_row, bc.out_of_sample(fitted, X, y)["elpd"], 1e-3)
    slope = data["prior"]["coef"].sel(feature="glu").values.ravel() * X["glu"].std(ddof=0)
    assert stats.kstest(slope, stats.norm(0, 2.5).cdf).pvalue > 0.01
    logits = (
        data["prior"]["coef"].values @ X.T.to_numpy() + data["prior"]["intercept"].values[..., None]
    )
    agreeing = data["prior_predictive"]["y"].values == (logits > 0)
    close(agreeing.mean(), special.expit(np.abs(logits)).mean(), 0.003)


def test_groups_come_on_request():
    X, y = blobs(3, 2)
    data = one_vs_rest(method="laplace", random_state=0).fit(X, y).to_arviz(X, y, "log_likelihood")
    assert data["log_likelihood"]["y"].shape == (4, 1000, 3, 60)
    assert "prior" not in data
    with pytest.raises(bc.BayesclfError, match="cannot be drawn from"):
        bc.LDA(method="mle").fit(X, y).to_arviz(X, y)
    with refused("Did you mean 'prior'"):
        bc.LDA().fit(X, y).to_arviz(X, y, ["priors"])


@pytest.mark.parametrize("method", ["map", "laplace"])
def test_sensitivity_is_what_refits_show(method):
    x, y = LX[[0, 1, 4, 5]], [0, 0, 1, 1]
    fitted = bc.LogisticRegression(method=method, random_state=0).fit(x, y)
    found = fitted.prior_sensitivity(x, y, factor=25)
    prior = bc.priors.Normal(scale=0.5, intercept_scale=1)
    tight = bc.LogisticRegression(method=method, prior=prior, random_state=0).fit(x, y)
    change = np.abs(tight.predict_proba(x) - fitted.predict_proba(x)).max()
    close(found.loc["stronger", "max_change"], change)
    assert found.loc["stronger", "sensitive"]


@pytest.mark.parametrize(
    "classifier", [bc.LDA(method="exact"), bc.NaiveBayes(), bc.OneVsRest(bc.QDA(method="exact"))]
)
def test_many_rows_make_the_prior_harmless(classifier):
    X, y = mixed(rows=3000)
    found = classifier.fit(X, y).prior_sensitivity(X, y)
    assert found.index.tolist() == ["weaker", "stronger"]
    assert not found["sensitive"].any()
    assert (found["max_change"] > 0).all()


def test_sensitivity_needs_a_prior_and_the_training_rows():
    with refused("flat"):
        bc.LogisticRegression(method="mle").fit(LX, LY).prior_sensitivity(LX, LY)
    with refused("not the rows"):
        bc.LDA(method="exact").fit(GX, GY).prior_sensitivity(GX + 1, GY)
