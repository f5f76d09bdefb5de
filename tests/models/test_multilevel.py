import experiments
import numpy as np
import pandas as pd
import pytest
from scipy import integrate, special, stats
from support import close, refused

import bayesclf as bc

Multilevel = bc.MultilevelLogisticRegression


def hospitals(classes=2, groups=20, rows=400, sd=1.0):
    rng = np.random.default_rng(0)
    group, x = rng.integers(groups, size=rows), rng.normal(size=rows)
    scores = np.outer(x, np.arange(classes)) + rng.normal(0, sd / 2**0.5, (groups, classes))[group]
    y = (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
    return pd.DataFrame({"hospital": group, "x": x}), y


def test_the_posterior_of_group_sd_is_that_of_quadrature():
    X, y = hospitals(groups=8, rows=160)
    ones, sizes = np.bincount(X["hospital"], y), np.bincount(X["hospital"])
    sd, bias, (z, weights) = (
        np.linspace(0, 4, 161),
        np.linspace(-4, 4, 161),
        special.roots_hermitenorm(80),
    )
    p = special.expit(bias[:, None, None] + sd[:, None] * z)[..., None]
    likelihood = (weights @ stats.binom.pmf(ones, sizes, p)).prod(axis=-1)
    density = stats.norm.pdf(bias, 0, 5) @ likelihood * stats.halfnorm.pdf(sd)
    fitted = Multilevel("hospital", method="laplace", random_state=0).fit(X[["hospital"]], y)
    assert fitted.group_sd_ == pytest.approx(
        np.trapezoid(sd * density) / np.trapezoid(density), abs=0.02
    )
    point = Multilevel("hospital").fit(X[["hospital"]], y)
    assert point.group_sd_ == pytest.approx(sd[(sd * density).argmax()], abs=0.04)


def test_a_new_or_unknown_group_is_integrated_over_the_population():
    fitted = Multilevel("hospital").fit(*hospitals(sd=2.0))
    level, effect = fitted.intercept_[0] + 2 * fitted.coef_[0, 0], stats.norm(0, fitted.group_sd_)
    expected = integrate.quad(lambda u: special.expit(level + u) * effect.pdf(u), -30, 30)[0]
    with pytest.warns(bc.BayesclfWarning, match="population of groups"):
        found = fitted.predict_proba(pd.DataFrame({"hospital": [99, None, 3], "x": 2.0}))[:, 1]
    own = special.expit(level + fitted.params_["group_effect"].sel(group="3").item())
    close(found, [expected, expected, own])
    assert abs(expected - special.expit(level)) > 0.03


def test_the_same_for_three_classes():
    fitted = Multilevel("hospital").fit(*hospitals(3, sd=2.0))
    effects = np.random.default_rng(0).normal(0, fitted.group_sd_ / 2**0.5, (2_000_000, 3))
    expected = special.softmax(fitted.intercept_ + fitted.coef_[:, 0] + effects, axis=1).mean(
        axis=0
    )
    close(fitted.predict_proba({"hospital": None, "x": 1.0})[0], expected, 1e-3)


def test_a_new_groups_interval_includes_the_spread_of_groups():
    fitted = Multilevel("hospital", method="laplace", random_state=0).fit(*hospitals(rows=4_000))
    draws, rows = fitted.idata_["posterior"], pd.DataFrame({"hospital": [None, 3], "x": 0.0})
    noise = np.random.default_rng(0).normal(size=(200, 4, 1000))
    expected = special.expit(draws["intercept"].to_numpy() + draws["group_sd"].to_numpy() * noise)
    new, known = (fitted.predict_interval(rows).isel({"row": row, "class": 1}) for row in (0, 1))
    close(new["mean"], expected.mean(), 0.002)
    close([new["lower"], new["upper"]], np.quantile(expected, [0.05, 0.95]), 0.01)
    assert known["upper"] - known["lower"] < (new["upper"] - new["lower"]) / 3


@pytest.mark.parametrize("classes", [2, 3])
def test_its_limits_are_full_pooling_and_none(classes):
    X, y = hospitals(classes, groups=4)
    full = bc.LogisticRegression().fit(X[["x"]], y).predict_proba(X)
    close(Multilevel("hospital", group_sd=1e-5).fit(X, y).predict_proba(X), full, 1e-7)
    text, wide = X.astype({"hospital": "category"}), bc.priors.Normal(scale=1e3)
    none = bc.LogisticRegression(method="mle").fit(text, y).predict_proba(text)
    close(Multilevel(0, group_sd=1e3, prior=wide).fit(X, y).predict_proba(X), none, 1e-5)


def test_weights_count_rows():
    (X, y), weights = hospitals(rows=150), np.arange(150) % 3
    repeated = Multilevel("hospital").fit(X.loc[X.index.repeat(weights)], y.repeat(weights))
    close(
        Multilevel("hospital").fit(X, y, weights).params_["group_effect"],
        repeated.params_["group_effect"],
        1e-6,
    )


@pytest.mark.parametrize("method", ["map", "laplace"])
def test_it_compares_and_checks_like_the_others(method):
    X, y = hospitals(sd=1.5)
    fitted = Multilevel("hospital", method=method, random_state=0).fit(X, y)
    assert (
        bc.compare({"plain": bc.LogisticRegression(), "groups": fitted}, X, y).index[0] == "groups"
    )
    assert fitted.prior_sensitivity(X, y)["max_change"].min() > 0
    assert "group_effect" in fitted.to_arviz(X, y, random_state=0)["prior"]


def test_the_command_line_fits_it(command, tmp_path):
    X, y = hospitals()
    X.assign(y=y).to_csv(data := tmp_path / "rows.csv", index=False)
    flags = ["--target", "y", "--model", "multilevel", "--out", tmp_path / "model.nc"]
    assert command("fit", data, *flags)[0] == 2
    assert command("fit", data, *flags, "--group", "hospital")[0] == 0
    command("predict", tmp_path / "model.nc", data, "--out", tmp_path / "out.csv")
    found = pd.read_csv(tmp_path / "out.csv").iloc[:, -2:]
    close(found, Multilevel("hospital").fit(X, y).predict_proba(X), 1e-6)


def test_refusals():
    X, y = hospitals()
    for classifier, rows, phrase in [
        (Multilevel(), X, "group="),
        (Multilevel("hospitals"), X, "mean 'hospital'"),
        (Multilevel("hospital", method="mle"), X, "'laplace'"),
        (Multilevel("hospital", missing="impute"), X.mask(X == 3), "names no group"),
    ]:
        with refused(phrase):
            classifier.fit(rows, y)


@pytest.mark.nuts
@pytest.mark.experiment
@pytest.mark.extra_slow
def test_partial_pooling_beats_none_and_full():
    found = experiments.groups(0)
    assert found["ok"].all()
    assert found["log loss"].idxmin() == "partial pooling"
    assert found["log loss"].nsmallest(2).diff().iloc[1] > 0.02
