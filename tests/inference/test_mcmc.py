"""Real runs of NUTS, against closed forms and quadrature."""

import subprocess
import sys

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import special, stats
from support import (
    ALL,
    LX,
    LY,
    blobs,
    close,
    column,
    mixed,
    model_and_rows,
    one_vs_rest,
    table,
    tolerant,
)

import bayesclf as bc
from bayesclf._estimators.access import fit_of
from bayesclf._inference.diagnostics import diagnose_draws
from bayesclf._inference.graph.density import Density

pytestmark = pytest.mark.nuts
short_chains = pytest.mark.filterwarnings("ignore:The draws of")
QUICK = {"method": "mcmc", "draws": 100, "chains": 2, "random_state": 0, "progress": False}


@pytest.mark.parametrize("make", ALL)
def test_the_defaults_converge_on_iris(make):
    fitted = make(method="mcmc", random_state=1).fit(*table("iris"))
    assert fitted.diagnose().ok
    summary = az.summary(fitted.idata_, round_to="none")
    assert summary["r_hat"].max() <= 1.01
    assert summary["ess_bulk"].min() >= 400
    assert not fitted.idata_["sample_stats"]["diverging"].any()
    posterior = fitted.idata_["posterior"]
    assert (posterior.sizes["chain"], posterior.sizes["draw"]) == (4, 1000)
    assert posterior["class"].values.tolist() == ["setosa", "versicolor", "virginica"]
    X, y = table("iris")
    assert posterior["feature"].values.tolist() == list(X)
    if "mean" in fitted.params_:
        close(fitted.params_["mean"], X.groupby(y).mean(), 0.01)
    ours = fitted.summary()
    shared = ["mean", "sd", "ess_bulk"]
    np.testing.assert_allclose(ours[shared], summary.loc[ours.index, shared].astype(float), 1e-6)
    assert fitted.score(X, y) > 0.95


@pytest.mark.parametrize(
    "kind",
    [pytest.param(bc.QDA, marks=pytest.mark.extra_slow), bc.NaiveBayes, bc.LogisticRegression],
)
def test_the_compiled_density_is_the_models(kind):
    classifier = kind()
    model, rows = model_and_rows(classifier, *table("iris"))
    density = Density.of(model, rows, shortcuts=False, jacobian=True)
    vectors = density.start + np.random.default_rng(0).normal(0, 0.3, (3, len(density.start)))
    expected = [np.append(*density(vector)) for vector in vectors]
    assert density.compile()
    np.testing.assert_allclose([np.append(*density(v)) for v in vectors], expected, 1e-9, 1e-9)
    assert density(density.start + 1e200)[0] == -np.inf


@pytest.mark.parametrize("kind", [bc.QDA, bc.NaiveBayes])
def test_generative_prediction_is_the_student_t_predictive(kind):
    x, y = np.array([0, 1, 2.5, 3, 4, 5, 6, 9]), np.array([0] * 3 + [1] * 5)
    fitted = kind(method="mcmc", draws=2000, chains=2, random_state=0).fit(x[:, None], y)
    pooled = (3 * x[:3].var() + 5 * x[3:].var()) / 8
    # At these points 3,000 exact draws have an error of at most 0.008; further left it soars.
    kappa, at = 0.01 * pooled / x.var(), np.array([-3.0, -2, 2, 5, 12])
    joint = []
    for own in (x[:3], x[3:]):
        n, shift = len(own), own - x.mean()
        centre = shift.sum() / (n + kappa)
        scatter = 2 * pooled + shift @ shift - (n + kappa) * centre**2
        scale = np.sqrt(scatter / (n + 3) * (1 + 1 / (n + kappa)))
        joint.append((n + 1) / 10 * stats.t.pdf(at, n + 3, x.mean() + centre, scale))
    exact = joint[0] / sum(joint)
    close(fitted.predict_proba(at[:, None])[:, 0], exact, 0.035)

    # The tolerance is tight enough to tell this from an average of per-draw probabilities.
    draws = fitted.idata_["posterior"]
    variance = draws["covariance" if kind is bc.QDA else "variance"].values.reshape(-1, 2, 1)
    each = stats.norm.logpdf(at, draws["mean"].values.reshape(-1, 2, 1), np.sqrt(variance))
    each += np.log(draws["class_prior"].values.reshape(-1, 2, 1))
    assert np.abs(special.softmax(each, axis=1)[:, 0].mean(axis=0) - exact).max() > 0.07


@pytest.mark.parametrize(("prior", "unit", "origin"), [("weak", 1e-8, 0), ("flat", 1, 1e9)])
def test_the_logistic_posterior_matches_quadrature(prior, unit, origin):
    fitted = bc.LogisticRegression(method="mcmc", prior=prior, random_state=0)
    fitted.fit(LX * unit + origin, LY)
    bias, slope = np.meshgrid(*[np.linspace(-15, 15, 601)] * 2)
    low, high = special.expit(bias - slope), special.expit(bias + slope)
    mass = low * (1 - low) ** 3 * high**3 * (1 - high)
    if prior == "weak":
        mass *= stats.norm.pdf(bias, 0, 5) * stats.norm.pdf(slope, 0, 2.5)
    expected = [np.average(p, weights=mass) for p in (low, high)]
    close(fitted.predict_proba(column(origin, origin + unit))[:, 1], expected, 0.015)
    close(fitted.coef_ * unit, 2 * np.average(slope, weights=mass), 0.15)


def test_a_free_sd_of_groups_matches_quadrature():
    successes, trials = np.array([2, 9, 14, 27, 18]), 30
    X = pd.DataFrame({"group": np.repeat(list("abcde"), 2)})
    weights = np.column_stack([successes, trials - successes]).ravel()
    fitted = bc.MultilevelLogisticRegression("group", **QUICK | {"draws": 1000})
    drawn = fitted.fit(X, [1, 0] * 5, weights).idata_["posterior"]["group_sd"]

    bias, sd = np.linspace(-8, 8, 81), np.linspace(0.1, 5, 50)
    log_odds = np.linspace(-10, 10, 401)
    of_groups = stats.binom.pmf(successes, trials, special.expit(log_odds)[:, None])
    population = stats.norm.pdf(log_odds, bias[:, None, None], sd[:, None])
    mass = stats.norm.pdf(bias, 0, 5) @ (population @ of_groups).prod(axis=2)
    mass *= stats.halfnorm.pdf(sd, scale=fitted.group_scale)
    mean = np.average(sd, weights=mass)
    close(drawn.mean(), mean, 0.04)
    close(drawn.std(), np.average((sd - mean) ** 2, weights=mass) ** 0.5, 0.04)


def test_the_heart_table_has_its_beta_posteriors():
    X, y = table("heart_disease")
    fitted = bc.NaiveBayes(method="mcmc", prior="flat", chains=2, random_state=0).fit(X, y)
    ill, well = 4 / 12 * 2 / 5 * 3 / 5, 8 / 12 * 3 / 9 * 3 / 9
    close(fitted.predict_proba([["yes", "yes"]])[0, 1], ill / (ill + well), 0.025)


@short_chains
@pytest.mark.parametrize("make", [bc.LDA, bc.NaiveBayes, one_vs_rest])
def test_untidy_weighted_data_samples_and_saves(make, tmp_path):
    X, y = mixed(missing=0.05)
    X, weights = X.drop(columns="colour").assign(year=2020), np.linspace(1, 3, 90)
    fitted = tolerant(make, **QUICK).fit(X, y, weights)
    close(fitted.predict_proba(X), tolerant(make).fit(X, y, weights).predict_proba(X), 0.06)
    assert fitted.summary()["r_hat"].notna().all()
    fitted.save(tmp_path / "model.nc")
    loaded = bc.load(tmp_path / "model.nc")
    assert np.array_equal(loaded.predict_proba(X), fitted.predict_proba(X))
    assert loaded.diagnose() == fitted.diagnose()


def test_the_seed_fixes_the_draws_and_short_chains_are_reported():
    def draws(seed):
        with pytest.warns(bc.BayesclfWarning, match="effective sample size"):
            fitted = bc.LogisticRegression(**QUICK | {"random_state": seed}).fit(LX, LY)
        assert not fitted.diagnose().ok
        return fitted.idata_["posterior"]["coef"].values

    assert np.array_equal(draws(3), draws(3))
    assert not np.array_equal(draws(3), draws(4))


@short_chains
def test_a_frozen_chain_divergences_and_slow_energy_fail_the_diagnosis():
    groups = fit_of(bc.LogisticRegression(**QUICK).fit(LX, LY)).groups()
    groups["posterior"]["intercept"][:] = 1.0
    groups["sample_stats"]["diverging"][0, :3] = True
    groups["sample_stats"]["energy"][1] = np.arange(100.0)
    reasons = " ".join(diagnose_draws(groups, []).reasons)
    assert "stuck in 'intercept'" in reasons
    assert "3 transitions diverged" in reasons
    assert "BFMI 0.00" in reasons


@pytest.mark.parametrize("make", ALL)
def test_the_prior_predictive_works(make):
    X, y = mixed(missing=0.05)
    with tolerant(make).pymc_model(X, y):
        simulated = pm.sample_prior_predictive(
            200, random_seed=0, compile_kwargs={"mode": "FAST_COMPILE"}
        )
    for group in ("prior", "prior_predictive"):
        assert all(np.isfinite(values).all() for values in simulated[group].data_vars.values())
    if make is bc.QDA:
        # Wishart(d + 4, I / 4) with d = 5 has mean 2.25 I.
        close(simulated["prior"]["precision"].values.mean(axis=(0, 1, 2)), 2.25 * np.eye(5), 0.3)


@pytest.mark.parametrize(
    "kind", [pytest.param(bc.QDA, marks=pytest.mark.extra_slow), bc.LogisticRegression]
)
def test_pymc_samples_the_model_itself(kind):
    X, y = blobs(2 if kind is bc.QDA else 3, 2, rows=200)
    with kind().pymc_model(X, y):
        trace = pm.sample(200, tune=200, chains=1, random_seed=0, progressbar=False)
    name = "mean" if kind is bc.QDA else "coef"
    draws = trace["posterior"][name].values[0]
    close((draws.mean(axis=0) - kind().fit(X, y).params_[name].values) / draws.std(axis=0), 0, 0.6)


SCRIPT = """
import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from sklearn.model_selection import cross_val_score
import bayesclf as bc

X, y = [[x] for x in range(12)], [0] * 6 + [1] * 6
model = bc.LogisticRegression(method="mcmc", draws=50, chains=2, random_state=0)
print(model.fit(X, y).score(X, y))
print(cross_val_score(model, X, y, cv=2, n_jobs=2, error_score="raise").size)
with ProcessPoolExecutor(1, get_context("fork")) as pool:
    print(pool.submit(model.fit, X, y).result().score(X, y))
"""


def test_sampling_in_workers_and_without_a_main_guard(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    run = subprocess.run(
        [sys.executable, tmp_path / "script.py"], capture_output=True, text=True, timeout=300
    )
    assert run.stdout.split() == ["1.0", "2", "1.0"], run.stderr
