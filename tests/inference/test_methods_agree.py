"""Different methods must find one posterior, and simulation must find it calibrated."""

import arviz as az
import calibration
import numpy as np
import pytest
from sklearn.datasets import load_digits
from sklearn.metrics import log_loss
from support import LX, LY, blobs, close, column, mixed, model_and_rows, one_vs_rest, table
from test_exact import FAMILIES, GAPPY

import bayesclf as bc

nuts = pytest.mark.nuts
STRONG = bc.priors.NormalInverseWishart(covariance_rows=6, mean_rows=1)


def assert_same_posterior(first, second):
    """Compare each parameter's quartiles, in their Monte Carlo errors."""
    ess = 1 / sum(
        1 / fitted.summary()[["ess_bulk", "ess_tail"]].min().min() for fitted in (first, second)
    )
    for name, draws in first.idata_["posterior"].data_vars.items():
        for level in (0.05, 0.25, 0.5, 0.75, 0.95):
            below = second.idata_["posterior"][name] < draws.quantile(level, ("chain", "draw"))
            close(below.mean(("chain", "draw")), level, 4 * np.sqrt(level * (1 - level) / ess))


@nuts
@pytest.mark.filterwarnings("ignore:The draws of")
@pytest.mark.parametrize(
    ("classifier", "X"),
    [
        (bc.QDA(), blobs(2, 2, 12)[0]),
        (bc.LDA(), blobs(2, 2, 12)[0]),
        (bc.NaiveBayes(FAMILIES), GAPPY[:12]),
    ],
    ids=["QDA", "LDA", "every family"],
)
def test_exact_and_mcmc_agree_on_twelve_rows(classifier, X):
    y = np.arange(12) % 2
    exact = type(classifier)(**classifier.get_params() | {"method": "exact", "random_state": 0})
    sampled = classifier.set_params(method="mcmc", chains=2, random_state=0).fit(X, y)
    assert_same_posterior(exact.fit(X, y), sampled)
    close(sampled.predict_proba(X), exact.predict_proba(X), 0.03)


@nuts
def test_laplace_and_mcmc_agree_on_pima():
    X, y = table("pima_train")
    quick = bc.LogisticRegression(method="laplace", random_state=0).fit(X, y)
    sampled = bc.LogisticRegression(method="mcmc", random_state=0).fit(X, y)
    assert_same_posterior(quick, sampled)
    close(quick.predict_proba(X), sampled.predict_proba(X), 0.015)
    assert sampled.diagnose().bfmi == pytest.approx(
        az.bfmi(sampled.idata_["sample_stats"]["energy"].values).min()
    )


@pytest.mark.parametrize("kind", [bc.QDA, bc.LDA, bc.NaiveBayes])
def test_laplace_on_the_pymc_model_agrees_with_exact(kind):
    X, y = blobs(2, 2, 40)
    settings = {"prior": STRONG, "chains": 2, "random_state": 0}
    quick, exact = (kind(method=method, **settings).fit(X, y) for method in ("laplace", "exact"))
    assert_same_posterior(quick, exact)


def test_laplace_integrates_out_missing_cells():
    X, y = mixed(2, rows=300, missing=0.1)
    X = X[["height", "weight"]]
    quick = bc.LDA(method="laplace", chains=1, random_state=0).fit(X, y)
    close(quick.predict_proba(X), bc.LDA().fit(X, y).predict_proba(X), 0.02)


@pytest.mark.parametrize("engine", ["auto", "pymc"])
def test_laplace_corrects_the_skew_of_eight_rows(engine):
    bias, slope = np.meshgrid(*[np.linspace(-15, 15, 601)] * 2)
    low, high = 1 / (1 + np.exp(slope - bias)), 1 / (1 + np.exp(-slope - bias))
    mass = low * (1 - low) ** 3 * high**3 * (1 - high)
    fitted = bc.LogisticRegression(method="laplace", prior="flat", engine=engine, random_state=0)
    fitted.fit(LX + 1e9, LY)
    # The mode is ln 9 = 2.2 and the mean 3, which the normal alone would miss.
    close(fitted.coef_, 2 * np.average(slope, weights=mass), 0.15)
    close(fitted.predict_proba(column(1e9 + 1))[0, 1], 0.75, 0.015)


def test_the_curvature_gives_the_textbook_standard_error():
    classifier = bc.LogisticRegression(method="mle")
    model, rows = model_and_rows(classifier, LX, LY)
    close(2 * np.sqrt(np.linalg.inv(model.laplace_target(rows).curvature)[1, 1]), 1.633, 1e-3)


def test_a_poor_approximation_warns_and_its_draws_do_not_pass_for_independent():
    X, y = blobs(3, 60, 45)
    with pytest.warns(bc.BayesclfWarning, match='Pareto k is .* method="mcmc"'):
        fitted = bc.LogisticRegression(method="laplace", random_state=0).fit(X, y)
    verdict, summary = fitted.diagnose(), fitted.summary()
    assert not verdict.ok
    assert verdict.pareto_k > 0.7
    draws = fitted.idata_["posterior"]["intercept"].values[..., 0]
    distinct = len(np.unique(draws))
    assert summary["ess_bulk"].max() <= verdict.ess_bulk <= distinct < 2000
    assert summary["r_hat"].isna().all()
    assert az.ess(draws) < distinct


@pytest.mark.filterwarnings("ignore:Some rows are far outside")
def test_even_a_hopeless_approximation_predicts_from_many_draws():
    X, y = load_digits(return_X_y=True)
    with pytest.warns(bc.BayesclfWarning, match="Pareto k"):
        fitted = bc.LogisticRegression(method="laplace", chains=1, random_state=0).fit(
            X[:300], y[:300]
        )
    assert fitted.diagnose().ess_bulk < 20
    point = bc.LogisticRegression().fit(X[:300], y[:300])
    ours, its = (log_loss(y[300:], each.predict_proba(X[300:])) for each in (fitted, point))
    assert ours < 1.2 * its


@pytest.mark.parametrize("make", [bc.LogisticRegression, one_vs_rest])
def test_the_effective_size_predicts_the_scatter_between_seeds(make):
    X, y = blobs(3, 2, 40)
    tables = [make(method="laplace", random_state=seed).fit(X, y).summary() for seed in range(12)]
    scatter = np.std([summary["mean"] for summary in tables], axis=0, ddof=1)
    assert 0.6 < np.sqrt(np.mean((scatter / tables[0]["mcse_mean"]) ** 2)) < 1.4


# The robust model's Laplace draws take seconds for each of the 200 fits.
@pytest.mark.parametrize("model", [model for model in calibration.MODELS if model != "Robust"])
@pytest.mark.experiment
def test_calibration_passes_and_catches_a_wrong_posterior(model):
    method = "exact" if model in calibration.CONJUGATE_MODELS else "laplace"
    ranks, coverage = calibration.replicate(model, method, 100)
    assert calibration.uniformity(ranks) > calibration.LEAST_P
    assert abs(coverage - 0.9) <= 3 * np.sqrt(0.9 * 0.1 / 100)
    wrong, _ = calibration.replicate(model, method, 100, counted=2.0)
    assert calibration.uniformity(wrong) < calibration.LEAST_P


@pytest.mark.parametrize(("unit", "origin"), [(1, 2000), (1, 1e9), (1e-8, 0)])
def test_units_do_not_move_laplace(unit, origin):
    plain, moved = (
        bc.LogisticRegression(method="laplace", random_state=0).fit(x, LY).predict_proba(x)
        for x in (LX, LX * unit + origin)
    )
    close(plain, moved)
