"""The additive classifier, on tables whose truth is known."""

import additive_simulations
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import log_loss
from support import close, mixed, refused, table

import bayesclf as bc
from bayesclf._data import sample
from bayesclf._estimators.access import fit_of
from bayesclf._models.logistic.additive import columns


def truth(X):
    return np.sin(2 * X["a"]) + np.log(X["skewed"]) / 2 + X["b"] * (X["shop"] == "east") * 2


def simulated(rows, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(rows, 3)), columns=["a", "b", "noise"])
    X["skewed"] = rng.lognormal(0, 2, rows)
    X["shop"] = rng.choice(["east", "north", "west"], rows)
    return X, truth(X) + rng.logistic(size=rows) > 0


X, Y = simulated(2_000)
NEW, NEW_Y = simulated(5_000, seed=1)


@pytest.fixture(scope="module")
def fitted():
    return bc.AdditiveClassifier().fit(X, Y)


def test_it_finds_the_curves_and_the_one_pair(fitted):
    assert fitted.interactions_ == [("b", "shop")]
    loss = log_loss(NEW_Y, fitted.predict_proba(NEW))
    assert loss < 1.03 * log_loss(NEW_Y, expit(truth(NEW)))
    boosting = HistGradientBoostingClassifier(early_stopping=True, random_state=0)
    typed = [frame.astype({"shop": "category"}) for frame in (X, NEW)]
    assert loss < log_loss(NEW_Y, boosting.fit(typed[0], Y).predict_proba(typed[1]))


def test_the_summary_gives_the_sd_of_each_terms_part_of_the_log_odds(fitted):
    summary = fitted.summary()["mean"]
    assert [*summary.index] == ["intercept", *(f"term_sd[{name}]" for name in [*X, "b:shop"])]
    only_a_varies = X.iloc[np.zeros(len(X), int)].assign(a=X["a"].to_numpy())
    close(summary["term_sd[a]"], fitted.decision_function(only_a_varies).std())
    close(summary["intercept"], fitted.decision_function(X).mean())
    assert summary["term_sd[noise]"] < 0.1


@pytest.mark.filterwarnings("ignore::bayesclf.BayesclfWarning")
def test_curves_are_level_beyond_the_training_range(fitted):
    numbers = ["a", "b", "noise", "skewed"]
    for end, far in ((X[numbers].max(), 1e300), (X[numbers].min(), -1e300)):
        at_the_end = fitted.predict_proba(X[:3].assign(**end))
        close(fitted.predict_proba(X[:3].assign(**dict.fromkeys(numbers, far))), at_the_end)


def test_units_names_and_the_order_of_rows_change_nothing(fitted):
    def changed(frame):
        shops = frame["shop"].map({"east": "z", "north": "y", "west": "x"})
        return frame.assign(a=1e9 - frame["a"] * 1e6, skewed=frame["skewed"] * 1e-200, shop=shops)

    other = bc.AdditiveClassifier().fit(changed(X)[::-1], Y[::-1])
    # Turning a column round can move a knot to the next value.
    close(other.predict_proba(changed(X)), fitted.predict_proba(X), 2e-3)


def test_an_empty_cell_has_its_own_effect_only_if_training_had_any(fitted):
    rng = np.random.default_rng(2)
    is_empty = rng.random(len(X)) < np.where(Y, 0.3, 0.05)
    other = bc.AdditiveClassifier().fit(X.assign(noise=X["noise"].mask(is_empty)), Y)
    gaps = other.decision_function(
        X.assign(noise=X["noise"].mask(is_empty))
    ) - other.decision_function(X)
    close(gaps[is_empty].mean(), np.log(0.3 / 0.05) - np.log(0.7 / 0.95), 0.3)
    with pytest.warns(bc.BayesclfWarning, match="'a'"):
        average = fitted.decision_function(X.assign(a=np.nan))
    close(average.mean(), fitted.decision_function(X).mean())


def test_many_levels_are_pooled_and_a_new_one_is_the_population():
    rng = np.random.default_rng(0)
    effects, level = rng.normal(0, 1, 200), rng.integers(200, size=4_000)
    frame = pd.DataFrame({"town": [f"town {number:03}" for number in level]})
    y = effects[level] + rng.logistic(size=4_000) > 0
    fitted = bc.AdditiveClassifier().fit(frame, y)
    multilevel = bc.MultilevelLogisticRegression("town").fit(frame, y)
    # Their priors on the spread differ. Without pooling, some effects would be infinite.
    close(fitted.params_["town_effect"], multilevel.params_["group_effect"], 0.1)
    assert [*fitted.summary().index] == ["intercept", "term_sd[town]"]
    with pytest.warns(bc.BayesclfWarning, match="population of groups"):
        close(fitted.predict_proba({"town": "new"}), 0.5, 0.05)


def test_interactions_by_number_and_by_name():
    def pairs(interactions):
        return bc.AdditiveClassifier(interactions=interactions).fit(X[:600], Y[:600]).interactions_

    assert pairs(0) == pairs([]) == []
    assert (len(pairs(2)), pairs(2)[0], len(pairs(99))) == (2, ("b", "shop"), 10)
    assert pairs([("noise", "a"), (0, 2), ["a", "shop"]]) == [("noise", "a"), ("a", "shop")]
    for wrong in (-1, True, 1.5, "all", ("a", "b"), [("a", "b", "shop")]):
        with refused("interactions must be"):
            pairs(wrong)
    with refused("'shoe'", "'shop'"):
        pairs([("a", "shoe")])
    with refused("with itself"):
        pairs([("a", 0)])
    with pytest.warns(bc.BayesclfWarning, match="pair of .* is left out"):
        bc.AdditiveClassifier(interactions=[("a", "one")]).fit(X.assign(one=1), Y)


def test_columns_may_have_any_names(tmp_path):
    frame, y = mixed()
    names = ["term", "mg/dl", "mg:dl", "y"]
    named = bc.AdditiveClassifier(interactions=1).fit(frame.set_axis(names, axis=1), y)
    named.save(tmp_path / "model.nc")
    expected = bc.AdditiveClassifier(interactions=1).fit(frame, y).predict_proba(frame)
    close(bc.load(tmp_path / "model.nc").predict_proba(frame.set_axis(names, axis=1)), expected)
    free = [variable.name for variable in named.pymc_model(frame.to_numpy(), y).free_RVs]
    stems = ["term_2", "mg_dl", "mg_by_dl", "y"]
    assert free[:5] == ["bias", *(f"{stem}_standardised" for stem in stems)]


@pytest.mark.parametrize("shape", [(300, 5, 2), (2_000, 10, 2), (1_000, 10, 3)])
def test_pure_noise_gives_the_class_proportions_and_no_pair(shape):
    ratios, pairs = np.transpose([additive_simulations.noise(*shape, seed) for seed in range(3)])
    assert ratios.max() < 1.01
    assert not pairs.any()


@pytest.mark.experiment
@pytest.mark.filterwarnings("ignore::bayesclf.BayesclfWarning")
def test_intervals_cover_simulated_curves():
    curves = additive_simulations.CURVES
    shares = [additive_simulations.coverage(c, 500, s, 300) for c in curves for s in range(5)]
    assert 0.85 <= np.mean(shares) <= 0.95


def test_a_large_table_is_searched_on_a_sample_and_fitted_whole(monkeypatch):
    dd = pytest.importorskip("dask.dataframe")
    monkeypatch.setattr(columns, "SAMPLE_ROWS", 3_000)
    monkeypatch.setattr(columns, "_LEAST_SAMPLE_ROWS", 3_000)
    frame, _ = simulated(12_000)
    y = truth(frame) + np.random.default_rng(3).logistic(size=len(frame)) > 3
    whole = bc.AdditiveClassifier().fit(frame, y)
    assert whole.interactions_ == [("b", "shop")]
    # The sample has too many of the rare class, which must leave no trace.
    close(whole.predict_proba(frame)[:, 1].mean(), y.mean(), 1e-4)
    parts = dd.from_pandas(frame.assign(y=y), npartitions=3)
    spread = bc.AdditiveClassifier().fit(parts.drop(columns="y"), parts["y"])
    close(spread.predict_proba(frame), whole.predict_proba(frame), 1e-5)


def test_the_sample_keeps_rare_classes_and_splits_copies_of_a_row():
    frame, y = pd.DataFrame({"x": np.arange(20_000) % 2}), np.arange(20_000) < 100
    classifier = bc.AdditiveClassifier()
    taken = sample.sample_of(
        classifier._read(frame, y, None, classifier._checked_settings()), 2_100
    )
    assert taken.rows.y.sum() == 100
    close(len(taken.rows.y), 2_100, 150)
    close(taken.shares @ taken.table, 0.5, 0.04)


def test_a_posterior_is_compared_by_folds_that_choose_their_own_terms():
    frame, y = table("pima_train")
    settings = {"method": "laplace", "draws": 250, "random_state": 0}
    fitted = bc.AdditiveClassifier(**settings).fit(frame[["glu", "age"]], y)
    found = bc.out_of_sample(fitted, frame[["glu", "age"]], y, folds=3)
    assert found.attrs["validation"] == "3-fold cross-validation"
    with refused("not the rows"):
        bc.out_of_sample(fitted, frame[["glu", "age"]][1:], y[1:], folds=3)


def test_members_of_one_vs_rest_may_choose_different_pairs():
    y = np.where(X["noise"] > 0.8, "c", np.where(Y, "a", "b"))
    fitted = bc.OneVsRest(bc.AdditiveClassifier()).fit(X, y)
    sizes = fitted.params_["term_sd"].sel(term="b:shop")
    assert sizes.sel({"class": "a"}) > 0.3
    assert sizes.sel({"class": "c"}) == 0


@pytest.mark.nuts
def test_nuts_and_laplace_agree():
    frame, y = table("pima_train")
    settings = {"draws": 1000, "chains": 2, "random_state": 0, "progress": False}
    nuts, laplace = (
        bc.AdditiveClassifier(method=method, **settings).fit(frame[["glu", "age"]], y)
        for method in ("mcmc", "laplace")
    )
    assert fit_of(nuts).posterior.method == "mcmc"
    close(nuts.summary()[["mean", "sd"]], laplace.summary()[["mean", "sd"]], 0.04)
