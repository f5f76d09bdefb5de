import experiments
import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from support import DATA, G_AT_2, GX, GY, blobs, close, column, mixed, refused

import bayesclf as bc


def test_one_feature_has_scipys_estimates():
    rng, y = np.random.default_rng(0), np.arange(200) % 2
    x = rng.standard_t(3, 200) * (1 + y) + y
    params = bc.RobustDiscriminant(method="mle", df=3).fit(x[:, None], y).params_
    for k in (0, 1):
        found = params["location"][k].item(), params["scale_matrix"][k].item() ** 0.5

        def loss(at, own=x[y == k]):
            return -stats.t.logpdf(own, 3, at[0], np.exp(at[1])).sum()

        location, log_scale = optimize.minimize(loss, [0.0, 0.0]).x
        close(found, [location, np.exp(log_scale)], 1e-5)


@pytest.mark.parametrize("shared", [False, True])
def test_densities_are_scipys_with_missing_cells_integrated_out(shared):
    X, y = blobs(3, 3)
    fitted = bc.RobustDiscriminant(shared=shared).fit(X, y)
    at = fitted.params_
    for kept in ([0, 1, 2], [0, 2]):
        rows = np.where(np.isin([0, 1, 2], kept), X, np.nan)
        expected = sum(
            own["class_prior"].item()
            * stats.multivariate_t(
                own["location"][kept], own["scale_matrix"][kept, kept], own["df"].item()
            ).pdf(X[:, kept])
            for own in (at.isel({"class": k}) for k in range(3))
        )
        close(fitted.score_samples(rows), np.log(expected))


@pytest.mark.parametrize("size", [1e3, 1e9, 1e100])
@pytest.mark.filterwarnings("ignore:Some rows are far outside")
def test_no_outlier_is_large_enough_to_sway_it(size):
    X, y = blobs(2, 2, rows=400)
    spoilt = np.vstack([X, [[size, -size]]]), np.append(y, 0)
    clean, found = (bc.RobustDiscriminant(df=4).fit(*rows) for rows in ((X, y), spoilt))
    close(found.predict_proba(X), clean.predict_proba(X), 0.03)
    assert np.isfinite(found.predict_log_proba([[1e300, 0]])).all()


def test_it_learns_the_tails_and_simulates_them():
    rng, y = np.random.default_rng(0), np.arange(4_000) % 2
    fitted = bc.RobustDiscriminant().fit((rng.standard_t(3, 4_000) + y)[:, None], y)
    assert fitted.params_["df"] == pytest.approx(3, abs=0.4)
    x, labels = fitted.simulate(4_000, random_state=0)
    assert stats.kstest(x["x0"] - labels, stats.t(3).cdf).pvalue > 0.01
    assert bc.RobustDiscriminant().fit(*blobs(2, 3, rows=4_000)).params_["df"] > 30


def test_weights_count_rows_and_units_do_not_matter():
    X, y = mixed(missing=0.1)
    weights, other = np.arange(90) % 3 + 1, X.assign(height=5 - 1e4 * X["height"])
    repeated = bc.RobustDiscriminant().fit(X.loc[X.index.repeat(weights)], y.repeat(weights))
    weighted = bc.RobustDiscriminant().fit(other, y, weights)
    close(weighted.predict_proba(other), repeated.predict_proba(X), 1e-7)


def test_a_class_that_shrinks_onto_ties_has_no_estimate():
    x, y = column(*[0] * 18, 1, 2, *range(20)), np.arange(40) // 20
    with refused("no unique maximum-likelihood", "'0'"):
        bc.RobustDiscriminant(method="mle").fit(x, y)
    assert bc.RobustDiscriminant().fit(x, y).predict(column(0, 10)).tolist() == [0, 1]
    with refused("'laplace'"):
        bc.RobustDiscriminant(method="exact").fit(x, y)


@pytest.mark.parametrize("rare", ["yes", 1.0])
def test_a_level_that_is_taken_for_outliers_is_named(rare):
    rng, y = np.random.default_rng(0), np.arange(400) % 2
    flag = np.where(np.arange(400) < 20, rare, type(rare)(0))
    X = pd.DataFrame({"even": np.resize([*"aabbcc"], 400), "flag": flag, "x": rng.normal(y)})
    with pytest.warns(bc.BayesclfWarning, match="whole level of column 'flag' for outliers"):
        bc.RobustDiscriminant().fit(X, y)
    # True outliers beside common levels are no cause.
    X.loc[:19, "x"] = rng.normal(0, 100, 20)
    assert bc.RobustDiscriminant().fit(X.drop(columns="flag"), y).params_["df"] < 4


def test_the_command_line_fits_it(command, tmp_path):
    flags = ["--target", "species", "--model", "robust", "--out", tmp_path / "model.nc"]
    assert command("fit", DATA / "penguins.csv", *flags)[0] == 0
    assert command("predict", tmp_path / "model.nc", DATA / "penguins.csv")[1].count("\n") == 345


@pytest.mark.nuts
@pytest.mark.extra_slow
def test_it_beats_qda_under_gross_outliers_by_either_posterior():
    nuts, laplace = (experiments.outliers(0, method) for method in ("mcmc", "laplace"))
    assert nuts["ok"].all()
    assert laplace["ok"].all()
    assert nuts["log loss"]["robust"] < nuts["log loss"]["QDA"] - 0.1
    close(laplace["log loss"], nuts["log loss"], 0.002)


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize("weight", [1e12, 1e100])
def test_huge_weights_on_light_tails_give_the_normal_estimates(weight, shared):
    fitted = bc.RobustDiscriminant(shared=shared).fit(GX, GY, sample_weight=np.full(4, weight))
    close(fitted.predict_proba([[2.0]])[0, 0], G_AT_2, 1e-5)


@pytest.mark.parametrize("weight", [1e12, 1e20])
@pytest.mark.parametrize("columns", [1, 2, 3])
def test_one_huge_weight_draws_its_class_to_that_row(columns, weight):
    X, y = blobs(2, columns)
    weights = np.append(weight, np.ones(len(y) - 1))
    fitted = bc.RobustDiscriminant().fit(X, y, sample_weight=weights)
    close(fitted.params_["location"][y[0]], X[0], 1e-8)
    close(fitted.params_["class_prior"][y[0]], 1, 1e-10)
    assert fitted.predict(X[:1]) == y[0]
    # The height of a Student-t density at its centre rises with df only in one dimension.
    assert fitted.params_["df"] > 1e4 if columns == 1 else fitted.params_["df"] < 1.1


def test_one_huge_weight_has_the_df_at_which_scipys_posterior_peaks():
    weights = np.array([1e12, 1, 1, 1])
    params = bc.RobustDiscriminant().fit(GX, GY, sample_weight=weights).params_
    locations = params["location"].values.ravel().repeat(2)
    scales = params["scale_matrix"].values.ravel().repeat(2) ** 0.5

    def log_posterior(df):
        likelihood = weights @ stats.t.logpdf(GX[:, 0], df, locations, scales)
        return likelihood + stats.gamma.logpdf(df - 1, 2, scale=10)

    below, at, above = map(log_posterior, params["df"].item() * np.array([0.95, 1, 1.05]))
    assert at > max(below, above)
