"""Custom models that are only PyMC: their scores, their modes, and their way back to PyMC."""

import pickle
from functools import cache

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from scipy import optimize, special, stats
from support import ROOT, blobs, close, from_the_guide, refused, table

import bayesclf as bc
from bayesclf._inference.graph.numpy_backend import to_numpy

pytestmark = pytest.mark.slow

X, Y = blobs(2, 3)
Z = (X - X.mean(axis=0)) / X.std(axis=0)


def quickly():
    return {"progressbar": False, "compile_kwargs": {"mode": "FAST_COMPILE"}}


def classifier(build, method="map", **members):
    members["build"] = lambda self, x, y, classes: build(x, y)
    model = type(build.__name__, (bc.CustomModel,), members)()
    return bc.CustomClassifier(model, method=method, draws=300, random_state=0, progress=False)


def observe(log_odds, y):
    pm.Bernoulli("y", logit_p=log_odds, observed=y)


def slopes():
    return pm.Normal("w", dims="input")


def logistic_mode(log_odds, prior=lambda w: w @ w / 2):
    def loss(w):
        return prior(w) - special.log_expit((2 * Y - 1) * log_odds(w)).sum()

    return optimize.minimize(loss, np.full(3, 0.1), tol=1e-9).x


def test_the_guides_probit_is_short_and_needs_no_numpy_scores(tmp_path):
    block = (ROOT / "docs/how-to/custom-model.md").read_text().split("```")[1]
    assert len(block.splitlines()[1:]) <= 12
    X, y = table("pima_train")
    short, long = (
        bc.CustomClassifier(from_the_guide("Probit", number)(), method="laplace", random_state=0)
        for number in (0, 1)
    )
    close(short.fit(X, y).predict_proba(X), long.fit(X, y).predict_proba(X), 1e-6)
    close(bc.compare({"short": short, "long": long}, X, y)["elpd_diff"], 0, 1e-3)
    short.save(tmp_path / "model.nc")
    close(bc.load(tmp_path / "model.nc").predict_proba(X[:1]), long.predict_proba(X[:1]), 1e-6)


class Named(bc.CustomModel):
    def build(self, x, y, classes):
        weights = pm.Normal("weights", 0, 2.5 / np.sqrt(2), dims=("input", "class"))
        scores = pm.Normal("bias", 0, 5 / np.sqrt(2), dims="class") + x @ weights
        pm.Deterministic("log_scores", scores, dims=("row", "class"))
        pm.Categorical("y", logit_p=scores, observed=y)


def test_named_scores_predict_and_are_not_stored():
    X, y = blobs(3, 2)
    fitted = pickle.loads(pickle.dumps(bc.CustomClassifier(Named()).fit(X, y)))
    close(fitted.predict_proba(X), bc.LogisticRegression().fit(X, y).predict_proba(X), 1e-6)
    assert {*fitted.idata_["posterior"].data_vars} == {"bias", "weights"}


def centred(x, y):
    z = slopes()
    observe(pm.Deterministic("log_scores", x @ (z - z.mean())), y)


def random_walk(x, y):
    observe(x @ pm.GaussianRandomWalk("w", init_dist=pm.Normal.dist(), dims="input"), y)


def branch(x, y):
    w = slopes()
    observe(pytensor.ifelse(w.sum() > -99, 2 * x @ w, x @ w), y)


def loop(x, y):
    start, options = pt.zeros(()), {"return_updates": False}
    observe(x @ pytensor.scan(lambda step, last: last + step, slopes(), start, **options), y)


def needs_arrays(x, y):
    observe(np.column_stack([np.ones(len(x)), x[:, 1:]]) @ slopes(), y == 1)


@pytest.mark.parametrize(
    ("build", "log_odds", "prior"),
    [
        (centred, lambda w: Z @ (w - w.mean()), np.asarray),
        (random_walk, lambda w: Z @ w, lambda w: np.diff(w, prepend=0)),
        (branch, lambda w: 2 * Z @ w, np.asarray),
        (loop, lambda w: Z @ w.cumsum(), np.asarray),
        (needs_arrays, lambda w: w[0] + Z[:, 1:] @ w[1:], np.asarray),
    ],
)
def test_ordinary_pymc_gives_scipys_mode(build, log_odds, prior):
    w = logistic_mode(log_odds, lambda w: np.square(prior(w)).sum() / 2)
    fitted = classifier(build).fit(X, Y)
    close(fitted.params_["w"], w, 1e-5)
    close(fitted.predict_proba(X[:7])[:, 1], special.expit(log_odds(w))[:7], 1e-5)
    if build is needs_arrays:
        with pytest.raises(bc.BayesclfError, match=r"no len\(\).*pymc_model on the new rows"):
            fitted.model_data(X)


def test_a_branch_that_is_not_taken_does_not_run():
    matrix = pt.matrix()
    guarded = pytensor.ifelse(matrix[0, 0] > 0, pt.linalg.cholesky(matrix), -matrix)
    close(to_numpy([matrix], [guarded])(-np.eye(2))[0], np.eye(2))


@pytest.mark.parametrize(
    "make",
    [lambda: classifier(centred), lambda: bc.LogisticRegression(engine="pymc")],
    ids=["custom", "built in"],
)
def test_single_precision_in_the_users_flags_changes_nothing(make):
    with pytensor.config.change_flags(floatX="float32"):
        found = make().fit(X, Y).predict_proba(X)
    close(found, make().fit(X, Y).predict_proba(X), 1e-12)


@pytest.mark.parametrize(
    ("log_odds", "phrase"),
    [
        (lambda x, y: (x - x.mean(axis=0)) @ slopes(), "other rows"),
        (lambda x, y: (x > np.median(x, axis=0)) @ slopes(), "other rows"),
        (lambda x, y: x @ slopes() + y, "does not match"),
        (lambda x, y: x @ slopes() + 0 * pm.Potential("p", x @ pm.Normal("v", shape=3)), "'p'"),
    ],
)
def test_scores_that_a_new_row_could_not_have_are_refused(log_odds, phrase):
    with refused(phrase):
        classifier(lambda x, y: observe(log_odds(x, y), y)).fit(X, Y)


def bounded(link):
    def build(x, y):
        pm.Bernoulli("y", p=link(pm.Normal("b") + x @ slopes()), observed=y)

    return build


def test_the_optimiser_backs_away_from_impossible_points():
    rate, rng = 0.25, np.random.default_rng(0)
    x = rng.uniform(-1, 1, (400, 2))
    y = rng.random(400) < 0.5 + x @ [0.3, 0.1]
    phi = np.column_stack([np.ones(400), (x - x.mean(axis=0)) / x.std(axis=0)])

    def loss(w):
        p = 0.5 + rate * phi @ w
        return w @ w / 2 - stats.bernoulli.logpmf(y, p).sum() if abs(p - 0.5).max() < 0.5 else 1e9

    w = optimize.minimize(loss, np.zeros(3), method="Nelder-Mead", tol=1e-9).x
    fitted = classifier(bounded(lambda score: 0.5 + rate * score)).fit(x, y)
    close(fitted.predict_proba(x)[:, 1], 0.5 + rate * phi @ w, 1e-6)
    with pytest.warns(bc.BayesclfWarning, match="far outside"), refused("allows no class"):
        fitted.predict([[50, 50]])


def test_an_edge_and_an_impossible_start_are_named():
    with pytest.raises(bc.BayesclfError, match="edge of the values"):
        classifier(bounded(pm.math.exp)).fit(X[:, :1], X[:, 0] > np.median(X[:, 0]))
    with refused("variable 'y' no finite log density", "initval"):
        classifier(bounded(lambda score: 2 + score**2)).fit(X, Y)


@pytest.mark.nuts
@pytest.mark.filterwarnings("ignore::bayesclf.BayesclfWarning")  # of divergences at the edge
def test_no_draw_has_a_probability_above_one():
    x = Z[:, :1]
    brief = {"chains": 1, "draws": 100, "sample_kwargs": {"tune": 50, "max_treedepth": 3}}
    fitted = classifier(bounded(pm.math.exp), "mcmc").set_params(**brief).fit(x, x[:, 0] > 0)
    draws = fitted.idata_["posterior"]
    assert (draws["b"].values[..., None] + draws["w"].values @ x.T).max() <= 0


def corners(seed):
    rng = np.random.default_rng(seed)
    signs = rng.choice([-1, 1], size=(200, 2))
    return 10 * signs + rng.normal(0, 3.5, (200, 2)), signs.prod(axis=1)


@cache
def mixture():
    return bc.CustomClassifier(from_the_guide("Mixture")()).fit(*corners(0))


def test_the_mixture_leaves_its_saddle_and_swapped_labels_get_no_warning():
    assert mixture().score(*corners(1)) >= 0.98


def test_a_generative_model_scores_rows_and_flags_novel_ones():
    (train, _), (new, _), found = corners(0), corners(1), mixture().params_
    centres = found["centres"].values * train.std(axis=0) + train.mean(axis=0)
    each = stats.norm.pdf(new[:, None, None], centres, found["sd"].item() * train.std(axis=0))
    shares = found["class_prior"].values[:, None] * found["shares"].values
    density = (each.prod(axis=-1) * shares).sum(axis=(1, 2))
    close(mixture().score_samples(new), np.log(density), 1e-6)

    # Far from the other clusters, the p-value is that of the distance to the nearest.
    point = centres[0, 0] + 2 * np.sign(centres[0, 0]) * [1, 0] * found["sd"].item() * train.std(0)
    flagged = mixture().novelty([point, [0, 0]])
    close(flagged["p_value"][0], stats.chi2.sf(4, 2), 0.03)
    assert flagged["novel"].tolist() == [False, True]
    with refused("missing"):
        mixture().score_samples([[np.nan, 0]])


def test_only_a_generative_model_has_a_density():
    assert not hasattr(classifier(centred), "score_samples")
    with pytest.raises(bc.BayesclfError, match="generative = True"):
        classifier(centred).novelty(X)


def test_rows_are_not_simulated_from_made_up_columns():
    def chain(x, y):
        pm.Categorical("y", pm.Dirichlet("class_prior", np.ones(2)), observed=y)
        pm.Normal("first", pm.Normal("mu", dims="class")[y], observed=x[:, 0])
        pm.Normal("second", x[:, 0], observed=x[:, 1])

    with refused("depends on the observed x", "reference"):
        classifier(chain, generative=True).fit(X[:, :2], Y).novelty(X[:, :2])


def test_modes_that_predict_differently_get_a_warning_and_the_higher_is_kept():
    def two_modes(x, y):
        # The search from the start finds the lower, since the data favour a positive slope.
        w = pm.NormalMixture("w", [0.5, 0.5], [-1, 1], 0.1, initval=-1.0)
        observe(w * x[:, 0], y)

    with pytest.warns(bc.BayesclfWarning, match="several modes"):
        fitted = classifier(two_modes).fit(Z, Z[:, 0] + Z[:, 1] > 0)
    assert fitted.params_["w"] > 0.9


def clashing(x, y):
    observe(pm.Normal("intercept") + x @ pm.Normal("coef", dims="input"), y)


def own_containers(x, y):
    pm.modelcontext(None).add_coord("mg/dl", range(x.shape[1]))
    w = pm.Normal("w", 0, pm.Data("scale", 2.0), dims="mg/dl")
    observe(pm.Data("basis", np.sin(x)) @ w, y)


def prior_from_the_rows(x, y):
    w = pm.Normal("w", 0, 1 + x.max(axis=0), shape=x.shape[1])
    observe(sum(w[j] * x[:, j] for j in range(x.shape[1])), y)


def check_round_trip(fitted, X, y):
    """Any variable that came from the prior, or in other units, would change the probabilities."""
    with pytensor.config.change_flags(cxx="", mode="FAST_COMPILE"):
        model = fitted.pymc_model(X, y)
        pm.set_data(fitted.model_data(X[:5], y[:5]), model=model)
        logp = pm.compute_log_likelihood(
            fitted.idata_, model=model, extend_inferencedata=False, **quickly()
        )
        pm.set_data(fitted.model_data(X[:5]), model=model)
        names = [*(own.name for own in model.observed_RVs), "class_probability"]
        drawn = pm.sample_posterior_predictive(fitted.idata_, model, var_names=names, **quickly())
    expected = fitted.predict_proba(X[:5])
    close(drawn["posterior_predictive"]["class_probability"][0, 0], expected)
    return logp, drawn["posterior_predictive"], np.log(expected)


@pytest.mark.parametrize(
    ("build", "linear"),
    [(clashing, ("intercept", "coef")), (own_containers, None), (prior_from_the_rows, None)],
)
def test_the_round_trip_through_pymc(build, linear, tmp_path):
    fitted = classifier(build, linear=linear).fit(X, Y)
    fitted.save(tmp_path / "model.nc")
    logp, drawn, expected = check_round_trip(fitted, X, Y)
    close(logp["y"][0, 0], expected[np.arange(5), Y[:5]])
    assert drawn["y"].shape == (1, 1, 5)
    close(fitted.with_posterior(fitted.idata_).predict_log_proba(X[:5]), expected)
    if build is clashing:
        found = fitted.idata_["posterior"]
        close(found["coef"], found["standardised_coef"] / X.std(axis=0))
    if build is own_containers:
        assert bc.load(tmp_path / "model.nc").params_["w"].dims == ("mg/dl",)


def test_simulated_features_go_with_simulated_classes():
    X, y = corners(0)
    with pytensor.config.change_flags(cxx="", mode="FAST_COMPILE"):
        model = mixture().pymc_model(X, y)
        pm.set_data(mixture().model_data(X[:150]), model=model)
        drawn = pm.sample_posterior_predictive(mixture().idata_, model, random_seed=0, **quickly())
    x, y = (drawn["posterior_predictive"][name].values[0, 0] for name in ("x", "y"))
    assert np.mean((x.prod(axis=1) > 0) == y) > 0.95


def test_containers_that_would_give_another_model_are_not_used():
    def masked(x, y):
        # On a tensor, y == 1 is simply False.
        log_odds = x @ slopes()
        pm.Bernoulli("y", logit_p=log_odds * (2 * (y == 1) - 1), observed=1 + 0 * y)

    fitted = classifier(masked).fit(X, Y)
    close(fitted.params_["w"], logistic_mode(lambda w: Z @ w), 1e-5)
    with pytest.raises(bc.BayesclfError, match="other values"):
        fitted.model_data(X)


def test_one_vs_rest_needs_no_numpy_scores():
    X, y = blobs(3, 2)
    fitted = bc.OneVsRest(classifier(centred)).fit(X, y, np.arange(60) % 2 + 1)
    with pytensor.config.change_flags(cxx="", mode="FAST_COMPILE"):
        model = fitted.pymc_model(X, y, np.arange(60) % 2 + 1)
        pm.set_data(fitted.model_data(X[:4]), model=model)
        name = "2::class_probability"
        with pytest.warns(UserWarning, match="Potentials"):
            drawn = pm.sample_posterior_predictive(
                fitted.idata_, model, var_names=[name], **quickly()
            )
    close(drawn["posterior_predictive"][name][0, 0, :, 1], fitted.raw_scores(X[:4])[:, 2])
