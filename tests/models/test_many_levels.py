"""Text of many levels: a useless column must do no harm, and a useful one must still help."""

from dataclasses import dataclass, replace

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from many_levels import harm, shops
from scipy import optimize, special
from support import close, model_and_rows, refused

import bayesclf as bc
from bayesclf._data.design.term import FixedEffect
from bayesclf._inference.fitting import rows_under
from bayesclf._models.logistic import model as logistic
from bayesclf._models.logistic.scales.sparse_evidence import learn_scales

POOLING = {
    "logistic": bc.LogisticRegression(),
    "one-vs-rest": bc.OneVsRest(bc.LogisticRegression()),
    "naive Bayes": bc.NaiveBayes(),
    "exact naive Bayes": bc.NaiveBayes(method="exact"),
}


@pytest.mark.parametrize("name", POOLING)
@pytest.mark.parametrize(("rows", "levels", "classes"), [(1_000, 300, 2), (300, 25, 3)])
def test_a_useless_column_shrinks_away(name, rows, levels, classes):
    assert harm(POOLING[name], shops(rows, levels, classes=classes)) < 0.02


@pytest.mark.parametrize("name", POOLING)
@pytest.mark.parametrize(("rows", "levels", "classes"), [(2_000, 300, 2), (300, 25, 3)])
def test_a_useful_column_still_helps(name, rows, levels, classes):
    assert harm(POOLING[name], shops(rows, levels, 2.0, classes)) < -0.08


def test_a_posterior_pools_too():
    classifier = bc.LogisticRegression(method="laplace", draws=250, random_state=0)
    assert harm(classifier, shops(300, 110)) < 0.02


@pytest.mark.parametrize(
    "classifier",
    [bc.LDA(), bc.QDA(), bc.QDA(method="exact"), bc.RobustDiscriminant(), bc.OneVsRest(bc.LDA())],
    ids=repr,
)
def test_normal_classes_leave_it_out(classifier):
    with pytest.warns(bc.BayesclfWarning, match="'shop' is left out.* 2\\d\\d levels"):
        assert abs(harm(classifier, shops(1_000, 300))) < 1e-12


@pytest.mark.filterwarnings("ignore:Column 'shop' is left out", "ignore:Levels not seen")
def test_cross_validation_judges_the_column_again_in_each_fold():
    X, y, *_ = shops(400, 80)
    models = [bc.LogisticRegression(), bc.QDA(), bc.LDA(), bc.NaiveBayes(), POOLING["one-vs-rest"]]
    for model in models:
        with_shop, without = (
            -bc.out_of_sample(model.fit(own, y), own, y)["elpd"].mean() for own in (X, X[["x"]])
        )
        assert with_shop < without + 0.02


def test_weights_that_may_not_be_counts_are_pointed_out():
    X, y, *_ = shops(400, 80)
    weights = np.where(y == 1, 4.0, 1.0)
    with pytest.warns(bc.BayesclfWarning, match="true counts.*'shop'"):
        bc.LogisticRegression().fit(X, y, weights)
    fitted = bc.LogisticRegression().fit(X, y, weights / 4)
    assert np.ptp(fitted.coef_[0, 1:]) < 1


def test_lda_keeps_a_column_that_is_harmless_or_telling():
    assert 0 < harm(bc.LDA(), shops(2_000, 20)) < 0.02
    assert harm(bc.LDA(), shops(400, 20, 2.0)) < -0.08


def test_the_rows_in_parts_are_judged_as_all_at_once(tmp_path):
    X, y, *_ = shops(600, 40, 2.0, classes=3)
    frame = dd.from_pandas(X.assign(y=y), npartitions=3)
    for make in (bc.LogisticRegression, bc.NaiveBayes, bc.LDA):
        in_parts = make().fit(frame[["x", "shop"]], frame["y"])
        close(in_parts.predict_proba(X), make().fit(X, y).predict_proba(X), 1e-6)
    with pytest.warns(bc.BayesclfWarning, match="left out"):
        fitted = bc.QDA().partial_fit(X[:300], y[:300]).partial_fit(X[300:], y[300:])
    close(fitted.predict_proba(X), bc.QDA().fit(X[["x"]], y).predict_proba(X))
    with pytest.warns(bc.BayesclfWarning, match="left out"):
        bc.QDA().fit(X[:300], y[:300]).save(tmp_path / "model.nc")
    with pytest.warns(bc.BayesclfWarning, match="stays ignored"):
        resumed = bc.load(tmp_path / "model.nc").partial_fit(X[300:], y[300:])
    close(resumed.predict_proba(X), fitted.predict_proba(X))


def test_groups_take_no_credit_from_a_column_nor_it_from_them():
    X, y, *_ = shops(600, 8, 1.5)
    X = X.assign(agent=X["shop"] + np.random.default_rng(1).choice(list("abc"), len(X)))
    fitted = bc.MultilevelLogisticRegression("shop").fit(X, y)
    without = bc.MultilevelLogisticRegression("shop").fit(X[["x", "shop"]], y)
    assert fitted.group_sd_ == pytest.approx(without.group_sd_, rel=0.05)
    assert abs(fitted.predict_proba(X) - without.predict_proba(X)).mean() < 0.02


def test_ten_levels_and_given_priors_keep_their_fixed_scale():
    X, y, *_ = shops(400, 10)
    given = bc.LogisticRegression(prior=bc.priors.Normal())
    close(bc.LogisticRegression().fit(X, y).coef_, given.fit(X, y).coef_, 0)
    add_one = bc.NaiveBayes(smoothing=1)
    close(bc.NaiveBayes().fit(X, y).predict_proba(X), add_one.fit(X, y).predict_proba(X), 0)
    X, y, *_ = shops(400, 11)
    assert "due to shop ~ Normal(0, 0." in bc.LogisticRegression().fit(X, y).prior_summary()
    assert "learnt" not in given.fit(X, y).prior_summary() + add_one.fit(X, y).prior_summary()
    for keeping in (bc.QDA(prior=bc.priors.NormalInverseWishart()), bc.LDA(method="mle")):
        assert keeping.fit(X, y).params_.sizes["feature"] == 11


def likeliest_total(fixed, pooled, y):
    """By brute force, for two classes: where the slope of Laplace's evidence is zero.

    As in MacKay's updates, the curvature of the likelihood is held at its value at the mode.
    """
    phi, width = np.column_stack([fixed, pooled]), pooled.shape[1]

    def slope(log_total):
        own = np.full(width, np.exp(log_total) / np.sqrt(width))
        precision = np.concatenate([[5.0], [2.5] * (fixed.shape[1] - 1), own]) ** -2
        w = np.zeros(len(precision))
        for _ in range(25):
            p = special.expit(phi @ w)
            curvature = phi.T * (p * (1 - p)) @ phi
            w += np.linalg.solve(curvature + np.diag(precision), phi.T @ (y - p) - precision * w)

        def log_posterior(at):
            others = np.append(precision[:-width], np.full(width, width * np.exp(-2 * at)))
            occam = np.log(others).sum() - np.linalg.slogdet(curvature + np.diag(others))[1]
            return (occam - others @ w**2) / 2 + at - np.exp(2 * at) / 2.5**2 / 2

        return log_posterior(log_total + 1e-5) - log_posterior(log_total - 1e-5)

    return np.exp(optimize.brentq(slope, -5, 2))


@pytest.mark.parametrize("spread", [0.0, 1.5])
@pytest.mark.parametrize(("levels", "tolerance"), [(20, 0.01), (120, 0.02)])
def test_the_learnt_scale_is_the_likeliest(levels, tolerance, spread):
    X, y, *_ = shops(1_000, levels, spread)
    model, _ = model_and_rows(bc.LogisticRegression(), X, y)
    assert model.design.sparse_levels == (levels > 100)
    dummies = pd.get_dummies(X["shop"]).to_numpy(float)
    pooled = np.linalg.svd(dummies - dummies.mean(axis=0), full_matrices=False)
    # Any orthonormal basis of the centred dummies will do, scaled to a mean variance of 1.
    pooled = (pooled.U * pooled.S)[:, :-1]
    pooled /= np.sqrt(pooled.var(axis=0).mean())
    fixed = np.column_stack([np.ones(len(y)), (X["x"] - X["x"].mean()) / X["x"].std(ddof=0)])
    found = model.learnt_scales[-1] * np.sqrt(levels - 1)
    assert found == pytest.approx(likeliest_total(fixed, pooled, y), rel=tolerance)


@dataclass(frozen=True)
class Waves(FixedEffect):
    width, features = 6, tuple("abcdef")

    def encoder(self, ranges):
        return lambda block: np.sin(block[:, self.columns] * np.arange(2, 8))

    def coefficients(self, slopes):
        return slopes


@pytest.mark.parametrize("sparse_levels", [False, True])
def test_any_term_can_have_its_scale_learnt(sparse_levels):
    X, y, *_ = shops(600, 12)
    classifier = bc.LogisticRegression(prior=bc.priors.Normal())
    training = classifier._read(X, y, None, classifier._checked_settings())
    design = model_and_rows(classifier, X, y)[0].design
    curve = Waves(design.schema, np.array([0]), np.zeros(6))
    design = replace(design, terms=(*design.terms, curve), sparse_levels=sparse_levels)
    rows, at = rows_under(design, training), slice(design.width - curve.width, design.width)
    learnt = learn_scales(design, rows, bc.priors.Normal(), [at])
    assert not learnt[: at.start].any()
    fixed = np.insert(rows.x[:, : at.start], 0, 1.0, axis=1)
    expected = likeliest_total(fixed, rows.x[:, at], y)
    assert learnt[-1] * np.sqrt(curve.width) == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize("classes", [2, 4])
def test_sparse_dummies_give_the_answer_of_dense_ones(classes, monkeypatch):
    X, y, *_ = shops(500, 110, 1.0, classes)
    rng = np.random.default_rng(0)
    X = X.assign(agent=rng.choice(list("abcdefghijklm"), 500), colour=rng.choice(["r", "g"], 500))
    X, weights = X.mask(rng.random(X.shape) < 0.1), rng.uniform(0.5, 3, 500)
    X["x"] += 1e9
    make = bc.LogisticRegression(prior=bc.priors.Normal(), missing="impute").fit
    fitted = make(X, y, weights)
    found = fitted.coef_, fitted.predict_proba(X)
    monkeypatch.setattr(logistic, "_DENSE_PARAMETERS", np.inf)
    fitted = make(X, y, weights)
    close(found[0], fitted.coef_, 1e-6)
    close(found[1], fitted.predict_proba(X), 1e-7)


@pytest.mark.parametrize("make", [bc.LogisticRegression, bc.NaiveBayes])
@pytest.mark.parametrize("levels", [15, 120])
def test_pooling_is_part_of_the_model(make, levels, tmp_path):
    X, y, *_ = shops(400, levels, 1.0)
    fitted = make().fit(X, y)
    p = fitted.predict_proba(X)
    close(make(engine="pymc").fit(X, y).predict_proba(X), p, 1e-6)
    renamed = X.assign(shop=X["shop"].str[::-1])
    close(make().fit(renamed, 1 - y).predict_proba(renamed)[:, ::-1], p, 1e-6)
    twice = make().fit(pd.concat([X, X[:100]]), np.append(y, y[:100]))
    weighted = make().fit(X, y, np.repeat([2, 1], [100, 300]))
    close(weighted.predict_proba(X), twice.predict_proba(X), 1e-6)
    fitted.save(tmp_path / "model.nc")
    loaded = bc.load(tmp_path / "model.nc")
    close(loaded.predict_proba(X), p, 0)
    assert loaded.prior_summary() == fitted.prior_summary()
    pd.testing.assert_frame_equal(loaded.prior_sensitivity(X, y), fitted.prior_sensitivity(X, y))


def test_naive_bayes_keeps_the_frequencies_of_a_silenced_column():
    rng = np.random.default_rng(0)
    shares = np.arange(1, 21) / 210
    X = pd.DataFrame({"shop": rng.choice(list("abcdefghijklmnopqrst"), 20_000, p=shares)})
    found = bc.NaiveBayes().fit(X, rng.random(20_000) < 0.1).params_["level_probability"]
    close(found, [shares, shares], 0.01)


def test_more_levels_than_a_dense_table_could_hold():
    X, y, *_ = shops(30_000, 6_000, 1.0)
    assert bc.LogisticRegression().fit(X, y).coef_.shape == (1, X["shop"].nunique())
    with refused("dummy features"):
        bc.LogisticRegression(method="mle").fit(X, y)
