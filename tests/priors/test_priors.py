"""Each prior against published values, SciPy or a hand calculation."""

import json
import pickle

import experiments
import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats
from sklearn.base import clone
from sklearn.metrics import log_loss
from sklearn.preprocessing import PolynomialFeatures
from support import (
    ENGINES,
    GENERATIVE,
    GX,
    GY,
    blobs,
    close,
    column,
    mixed,
    model_and_rows,
    refused,
    table,
)

import bayesclf as bc
from bayesclf import priors as P

CONJUGATE = P.NormalInverseWishart(
    mean={"height": 1},
    covariance=pd.DataFrame([[4, 0.1], [0.1, 1]], ["height", "weight"], ["height", "weight"]),
    class_prior=P.Dirichlet({"p": 2, "q": 3}),
)
FITS = [
    bc.LogisticRegression(prior=P.Normal(coef={"height": (0.1, 1)}, intercept=(0, 2))),
    bc.LogisticRegression(prior=P.StudentT(df=1)),
    bc.LogisticRegression(prior=P.Jeffreys()),
    bc.QDA(prior=CONJUGATE, method="exact", random_state=0),
    bc.LDA(prior=P.Dirichlet(5)),
    bc.QDA(prior=P.NormalInverseWishart(correlation=1), method="exact", random_state=0),
    bc.LogisticRegression(prior=P.Laplace(scale=0.2)),
    *(kind(prior="auto") for kind in GENERATIVE),
]


@pytest.mark.parametrize(
    "prior", [*(fit.prior for fit in FITS[:7]), P.Horseshoe(effects=3)], ids=repr
)
def test_a_prior_prints_as_its_call_and_survives_json(prior):
    assert eval(repr(prior), vars(P).copy()) == prior
    assert P.from_dict(json.loads(json.dumps(prior.to_dict()))) == prior
    assert pickle.loads(pickle.dumps(prior)) == prior


@pytest.mark.parametrize("classifier", FITS, ids=repr)
def test_a_saved_fit_keeps_its_prior(classifier, tmp_path):
    X, y = mixed(2)
    fitted = clone(classifier).fit(X, y)
    fitted.save(tmp_path / "model.nc")
    loaded = bc.load(tmp_path / "model.nc")
    assert (loaded.prior, loaded.prior_) == (fitted.prior, fitted.prior_)
    assert loaded.prior_summary() == fitted.prior_summary()
    close(loaded.predict_proba(X), fitted.predict_proba(X), 1e-12)
    assert len(bc.compare({"loaded": loaded}, X, y, folds=3)) == 1


@pytest.mark.parametrize("engine", ENGINES)
def test_jeffreys_solves_firths_adjusted_score_equation_under_separation(engine):
    X, y = table("pima_train")
    X, y = (
        X[:60].assign(marker=(y[:60] == "Yes") & (X["age"][:60] > 35)),
        (y[:60] == "Yes").to_numpy(),
    )
    with refused("separation"):
        bc.LogisticRegression(method="mle").fit(X, y)
    p = bc.LogisticRegression(prior=P.Jeffreys(), engine=engine).fit(X, y).predict_proba(X)[:, 1]
    phi = np.insert(stats.zscore(X.to_numpy(float)), 0, 1, axis=1)
    leverage = np.square(np.linalg.qr(phi * np.sqrt(p * (1 - p))[:, None])[0]).sum(axis=1)
    close(phi.T @ (y - p + leverage * (0.5 - p)), 0.0, 1e-7)


@pytest.mark.parametrize("counts", [[[4, 0], [0, 3]], [[5, 0, 1], [0, 2, 0]], [[1, 0], [0, 1]]])
def test_firth_adds_a_half_to_each_cell_of_a_table(counts):
    level, y = np.indices(np.shape(counts)).reshape(2, -1)
    fitted = bc.LogisticRegression(prior=P.Jeffreys()).fit(level[:, None], y, np.ravel(counts))
    cells = np.add(counts, 0.5)
    close(fitted.predict_proba(column(0, 1)), cells / cells.sum(axis=1, keepdims=True), 1e-8)


def test_named_coefficients_are_in_the_users_units():
    X, y = table("pima_train")
    X, positive = X[["glu", "age"]], (y == "Yes").to_numpy()
    means, sds = np.array([-4, 0.01, 0.05]), np.array([1, 0.002, 0.01])
    prior = P.Normal(coef={"glu": (0.01, 0.002), "age": (0.05, 0.01)}, intercept=(-4, 1))
    phi = np.insert(X.to_numpy(float), 0, 1, axis=1)

    def gradient(w):
        return phi.T @ (positive - special.expit(phi @ w)) - (w - means) / sds**2

    fitted = bc.LogisticRegression(prior=prior).fit(X, y)
    close(
        [*fitted.intercept_, *fitted.coef_[0]], optimize.fsolve(gradient, means, xtol=1e-12), 1e-8
    )


def prior_draws(prior, X, y, name="coef"):
    fitted = bc.LogisticRegression(prior=prior, method="laplace", random_state=0).fit(X, y)
    return fitted.to_arviz(X, y, "prior", random_state=0)["prior"][name].stack(
        each=["chain", "draw"]
    )


def test_a_named_level_has_exactly_its_prior():
    draws = prior_draws(P.Normal(coef={"colour=red": (2, 0.3)}), *mixed(2))
    assert stats.kstest(draws.sel(feature="colour=red"), stats.norm(2, 0.3).cdf).pvalue > 0.01


def test_student_t_is_that_of_any_two_classes_log_odds():
    X, y = mixed(3)
    coef = prior_draws(P.StudentT(df=2, scale=0.7), X, y).sel(feature="height").to_numpy()
    expected = stats.t(2, scale=0.7 / X["height"].std(ddof=0))
    assert stats.kstest(coef[2] - coef[0], expected.cdf).pvalue > 0.01


def test_the_student_t_mode_is_scipys():
    X, y = blobs(2, 2)
    z = (X - X.mean(axis=0)) / X.std(axis=0)

    def loss(w):
        prior = stats.norm.logpdf(w[0], 0, 5) + stats.t.logpdf(w[1:], 3, scale=0.3).sum()
        return -prior - special.log_expit((2 * y - 1) * (w[0] + z @ w[1:])).sum()

    fitted = bc.LogisticRegression(prior=P.StudentT(scale=0.3)).fit(X, y)
    close(fitted.coef_[0] * X.std(axis=0), optimize.minimize(loss, np.zeros(3)).x[1:], 1e-5)


@pytest.mark.parametrize(
    "classifier",
    [*(bc.LogisticRegression(prior=p) for p in (P.StudentT(scale=0.3), P.Jeffreys())), *FITS[-4:]],
    ids=repr,
)
def test_names_order_and_units_change_no_prediction(classifier):
    X, y = mixed()
    other = X.replace({"colour": {"blue": "zinc"}}).assign(height=1e6 - X["height"] * 1e3)
    expected = clone(classifier).fit(X, y).predict_proba(X)
    found = clone(classifier).fit(other[::-1], np.where(y == "p", "z", y)[::-1])
    close(found.predict_proba(other)[:, [2, 0, 1]], expected, 1e-7)


def test_an_explicit_conjugate_prior_gives_the_textbook_posterior():
    X, y = blobs(2, 2, rows=14)
    m0, guess, kappa, n0, alpha = np.array([1.0, -2]), np.array([[4, 1], [1, 2.0]]), 3, 5, [9, 2]
    prior = P.NormalInverseWishart(
        mean=m0,
        covariance=guess,
        mean_rows=kappa,
        covariance_rows=n0,
        class_prior=P.Dirichlet({0: 9, 1: 2}),
    )
    joint = []
    for k in (0, 1):
        own, n = X[y == k], 7
        gap = own.mean(axis=0) - m0
        scatter = (
            n0 * guess + n * np.cov(own.T, ddof=0) + kappa * n / (kappa + n) * np.outer(gap, gap)
        )
        df = n0 + n + 1
        shape = scatter * (kappa + n + 1) / ((kappa + n) * df)
        density = stats.multivariate_t(m0 + n / (kappa + n) * gap, shape, df)
        joint.append((alpha[k] + n) / 25 * density.pdf(X))
    fitted = bc.QDA(method="exact", prior=prior, random_state=0).fit(X, y)
    close(fitted.score_samples(X), np.log(np.sum(joint, axis=0)))
    close(fitted.predict_proba(X), (joint / np.sum(joint, axis=0)).T)
    close(fitted.predict_draws(X).mean(("chain", "draw")), fitted.predict_proba(X), 0.02)


@pytest.mark.parametrize("kind", [*GENERATIVE, bc.RobustDiscriminant])
def test_the_mode_of_the_class_shares_adds_alpha_less_one(kind):
    fitted = kind(prior=P.Dirichlet({"a": 9, "b": 1})).fit(GX, GY)
    close(fitted.params_["class_prior"], [10 / 12, 2 / 12])
    close(fitted.predict_proba(column(np.nan)), [[10 / 12, 2 / 12]])


@pytest.mark.parametrize(
    ("shape", "limit"), [("correlation", bc.LDA), ("own_variance", bc.NaiveBayes)]
)
def test_a_strong_prior_turns_qda_into(shape, limit):
    X, y = blobs(3, 3, rows=3_000)
    X[y == 0] *= 1.5
    fitted = bc.QDA(prior=P.NormalInverseWishart(covariance_rows=1e9, **{shape: 1})).fit(X, y)
    close(fitted.predict_proba(X), limit(method="mle").fit(X, y).predict_proba(X), 0.01)


@pytest.mark.parametrize("method", ["map", "exact"])
@pytest.mark.parametrize("truth", [bc.LDA, bc.NaiveBayes, bc.QDA])
def test_auto_comes_near_whichever_model_is_true(truth, method):
    rng, rows = np.random.default_rng(0), 200
    y = np.arange(rows + 5_000) % 2
    mixing = np.eye(12) + 0.35 * rng.normal(size=(2, 12, 12))
    mixing = {
        bc.LDA: mixing[[0, 0]],
        bc.QDA: mixing[0] + [[[0]], [[0.25]]] * mixing[1].T,
        bc.NaiveBayes: np.eye(12) * np.exp(0.25 * rng.normal(size=(2, 12, 1))),
    }[truth]
    X = np.einsum("ri,rij->rj", rng.normal(size=(len(y), 12)) + 0.45 * y[:, None], mixing[y])

    def loss(classifier):
        return log_loss(y[rows:], classifier.fit(X[:rows], y[:rows]).predict_proba(X[rows:]))

    plain = {kind: loss(kind(method=method)) for kind in GENERATIVE}
    found = loss(bc.QDA(prior="auto", method=method))
    assert found < plain[truth] + 0.04
    assert found < min(value for kind, value in plain.items() if kind is not truth)


@pytest.mark.parametrize("kind", GENERATIVE)
def test_autos_score_at_the_mode_is_that_of_refits(kind):
    X, y = mixed(rows=30)
    classifier = kind()
    model, rows = model_and_rows(classifier, X, y)
    found = model.plug_in(rows).log_predictive(rows.x, np.eye(3)[rows.y])
    for row in range(5):
        rest = rows.subset(np.arange(30) != row)
        mode = {name: values[None] for name, values in model.mode(rest).items()}
        mode["class_prior"] = (rest.class_sizes[None] + 1) / 32
        relative, offset = model.scorer(mode)(rows.x[[row]])
        close(found[row], relative[0, 0] + offset)


def test_what_auto_chose_can_be_given_and_saved(tmp_path):
    X, y = mixed()
    naive = bc.NaiveBayes(prior="auto").fit(X, y)
    again = bc.NaiveBayes(prior=naive.prior_, smoothing=naive.smoothing_).fit(X, y)
    close(again.predict_proba(X), naive.predict_proba(X))
    X, y = table("iris")
    wrapped = bc.OneVsRest(bc.LDA(prior="auto", method="exact")).fit(X, y)
    assert len({member.prior_ for member in wrapped.estimators_}) > 1
    wrapped.save(tmp_path / "model.nc")
    close(bc.load(tmp_path / "model.nc").predict_proba(X), wrapped.predict_proba(X))


def test_prior_sensitivity_varies_each_kind():
    X, y = mixed(2)
    for classifier in (FITS[0], FITS[1], FITS[3], FITS[4]):
        assert clone(classifier).fit(X, y).prior_sensitivity(X, y)["max_change"].min() > 0
    with refused("no strength"):
        clone(FITS[2]).fit(X, y).prior_sensitivity(X, y)


@pytest.mark.parametrize(
    ("make", "phrase"),
    [
        (lambda: bc.LogisticRegression(prior=P.Normal(coef={"heigth": (0, 1)})), "mean 'height'"),
        (lambda: bc.LogisticRegression(prior=P.Normal(coef={"height": (1, 1)})), "two classes"),
        (lambda: P.Normal(coef={"height": 1}), "(mean, sd)"),
        (lambda: P.Normal(intercept=(0, 0)), "above 0"),
        (lambda: P.StudentT(df=0), "df=0"),
        (lambda: P.Laplace(scale=0), "scale=0"),
        (lambda: bc.LogisticRegression(prior=P.Horseshoe()), 'method="mcmc"'),
        (lambda: bc.LogisticRegression(prior=P.Horseshoe(effects=4), method="mcmc"), "among 4"),
        (lambda: bc.LogisticRegression(prior="strong"), "'weak'"),
        (lambda: bc.QDA(prior="auto", method="mle"), "ignore the prior"),
        (lambda: bc.QDA(prior=P.Jeffreys()), "NormalInverseWishart"),
        (lambda: bc.QDA(prior=P.Dirichlet({"p": 1, "q": 1})), "leaves out class 'r'"),
        (lambda: bc.QDA(prior=P.Dirichlet(dict.fromkeys("pqrs", 1))), "class 's'"),
        (lambda: P.Dirichlet([1, 2]), "alpha"),
        (lambda: bc.QDA(prior=P.NormalInverseWishart(mean=[0, 1])), "4 columns"),
        (lambda: bc.QDA(prior=P.NormalInverseWishart(mean={"colour": 1})), "'colour'"),
        (lambda: bc.NaiveBayes(prior=P.NormalInverseWishart(correlation=1)), "no correlations"),
        (lambda: P.from_dict({"kind": "normal", "size": 1}), "no stored prior"),
    ],
)
def test_a_wrong_prior_is_refused(make, phrase):
    with refused(phrase):
        make().fit(*mixed())


@pytest.mark.parametrize("matrix", [[[1, 2], [2, 1]], [[1, 0.5], [0, 1]], [[1, 0], 1]])
def test_a_covariance_must_be_one(matrix):
    with refused("no covariance matrix"):
        bc.QDA(prior=P.NormalInverseWishart(covariance=matrix)).fit(*blobs(2, 2))


@pytest.mark.parametrize("degree", [4, 5])
def test_firths_fit_is_the_same_on_raw_and_on_centred_powers(degree):
    X, y = table("pima_train")
    x, fits = X[["glu", "age"]], []
    for columns in (x, (x - x.mean()) / x.std()):
        phi = PolynomialFeatures(degree, include_bias=False).fit_transform(columns)
        fits.append(
            bc.LogisticRegression(prior=bc.priors.Jeffreys()).fit(phi, y).predict_proba(phi)
        )
    close(*fits, 1e-6)


def test_a_columns_first_level_has_no_coefficient_to_name():
    with refused("first level"):
        bc.LogisticRegression(prior=bc.priors.Normal(coef={"owner=no": (0, 1)})).fit(*mixed())


def test_jeffreys_refuses_dependent_columns():
    X, y = mixed()
    with refused("Jeffreys", "'height', 'twice'"):
        bc.LogisticRegression(prior=P.Jeffreys()).fit(X.assign(twice=2 * X["height"]), y)


@pytest.mark.nuts
@pytest.mark.experiment
@pytest.mark.extra_slow
def test_the_horseshoe_beats_the_normal_prior_with_five_effects_among_a_hundred():
    found = experiments.few_effects(0)
    assert found["ok"].all()
    assert found["log loss"].nsmallest(2).diff().iloc[1] > 0.05
    assert found["log loss"].idxmin() == "horseshoe"


def test_the_horseshoes_prior_draws_are_those_of_its_pymc_model():
    import pymc as pm

    classifier = bc.LogisticRegression(prior=P.Horseshoe(global_scale=0.3), method="mcmc")
    model, rows = model_and_rows(classifier, *mixed(2))
    theirs = pm.draw(model.build(rows)["weights"], 2_000, random_seed=0, mode="FAST_COMPILE")
    ours = model.draw_prior(rows, np.random.default_rng(0), 2_000)["weights"]
    assert stats.ks_2samp(theirs[:, 0, 3], ours[:, 0, 3]).pvalue > 0.01
