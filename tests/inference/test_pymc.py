"""The model out to PyMC and ArviZ, and draws back. The contract test has this for every model."""

import json
import pickle
from inspect import signature

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytest
import xarray as xr
from scipy import sparse, special, stats
from support import FIXTURES, blobs, close, mixed, one_vs_rest, refused, table

import bayesclf as bc
from bayesclf._core import compat

X, Y = table("pima_train")
NEW, NEW_Y = table("pima_test")
FEW = {"draws": 300, "chains": 4, "random_state": 0}
QUIET = {"progressbar": False, "random_seed": 0}
pytestmark = pytest.mark.filterwarnings("ignore:The effect of Potentials")


@pytest.fixture(autouse=True)
def _without_compiling():
    with pytensor.config.change_flags(cxx="", mode="FAST_COMPILE"):
        yield


@pytest.fixture(scope="module")
def logistic():
    return bc.LogisticRegression(method="laplace", **FEW).fit(X, Y)


def posterior(classifier, draws=None):
    found = classifier.idata_["posterior"]
    found = found.to_dataset() if isinstance(found, xr.DataTree) else found
    return found.isel(draw=slice(draws))


def simulate(classifier, model, *names, draws=None):
    trace = posterior(classifier, draws)
    found = pm.sample_posterior_predictive(trace, model, var_names=list(names), **QUIET)
    return found["posterior_predictive"]


def test_the_posterior_predictive_is_the_posteriors_also_after_loading(logistic, tmp_path):
    logistic.save(tmp_path / "model.nc")
    loaded = bc.load(tmp_path / "model.nc")
    for trace in (loaded.idata_, az.from_netcdf(tmp_path / "model.nc")):
        drawn = pm.sample_posterior_predictive(trace, loaded.pymc_model(X, Y), **QUIET)
        y = drawn["posterior_predictive"]["y"]
        close(y.mean(), 68 / 200, 0.01)
        close(y.mean(("chain", "draw")), logistic.predict_proba(X)[:, 1], 0.06)


def test_summaries_show_only_the_users_units(logistic):
    assert {*logistic.idata_["posterior"].data_vars} == {"coef", "intercept", "bias", "weights"}
    assert {*logistic.params_.data_vars} == {"coef", "intercept"}
    assert [*logistic.summary().index] == [*(f"coef[{name}]" for name in X), "intercept"]


@pytest.mark.parametrize("rows", [1, 200, 332])
def test_new_rows_get_the_scaling_of_the_fit(logistic, rows):
    estimates = posterior(logistic, 4)
    expected = special.expit(
        estimates["intercept"].values[..., None] + estimates["coef"].values @ NEW[:rows].T.values
    )
    changed = logistic.pymc_model(X, Y)
    pm.set_data(logistic.model_data(NEW[:rows]), model=changed)
    for model in (changed, logistic.pymc_model(NEW[:rows], NEW_Y[:rows])):
        found = simulate(logistic, model, "class_probability", draws=4)["class_probability"]
        close(found.sel({"class": "Yes"}), expected)


@pytest.mark.parametrize(
    "classifier", [bc.QDA(), bc.LDA(method="mle"), bc.RobustDiscriminant(), bc.NaiveBayes()]
)
def test_a_model_can_be_built_on_one_row_with_an_empty_cell(classifier):
    x, y = blobs(3, 2)
    classifier.fit(x, y)
    row = np.array([[x[0, 0], np.nan]])
    found = simulate(classifier, classifier.pymc_model(row, y[:1]), "class_probability")
    close(found["class_probability"][0, 0], classifier.predict_proba(row))


@pytest.mark.parametrize("classifier", [bc.LogisticRegression(), bc.LDA(), one_vs_rest()])
def test_rows_without_labels_have_no_likelihood(classifier):
    x, y = blobs(3, 2)
    model = classifier.fit(x, y).pymc_model(x, y)
    pm.set_data(classifier.model_data(x[:4]), model=model)
    found = pm.compute_log_likelihood(
        classifier.idata_, model=model, extend_inferencedata=False, progressbar=False
    )
    assert all(np.isneginf(found[name]).all() for name in found if name.endswith("y"))


@pytest.mark.filterwarnings("ignore::bayesclf.BayesclfWarning")
@pytest.mark.parametrize("classes", [2, 3])
def test_a_new_group_is_integrated_out(classes):
    frame, y = mixed(classes)
    fitted = bc.MultilevelLogisticRegression("colour", group_sd=1.5).fit(frame, y)
    model, new = fitted.pymc_model(frame, y), frame[:3].assign(colour=["red", "pink", None])
    pm.set_data(fitted.model_data(new), model=model)
    found = simulate(fitted, model, "class_probability")["class_probability"]
    close(found[0, 0], fitted.predict_proba(new))


def test_new_weights_replace_the_old_even_if_all_are_one():
    x, y = blobs(2, 2)
    fitted = bc.LogisticRegression().fit(x, y)
    model, plain = fitted.pymc_model(x, y, np.arange(1, 61)), fitted.pymc_model(x[:9], y[:9])
    pm.set_data(fitted.model_data(x[:9], y[:9], np.ones(9)), model=model)
    point = {"bias": np.array([0.3]), "weights": np.array([[1.0, -2.0]])}
    close(model.compile_logp()(point), plain.compile_logp()(point))
    with refused("Give y too"):
        fitted.model_data(x, sample_weight=np.ones(60))


def test_one_vs_rest_goes_out_and_comes_back():
    x, y = blobs(3, 2)
    fitted = bc.OneVsRest(bc.LDA(method="exact", **FEW)).fit(x, y)
    model = fitted.pymc_model(x, y)
    pm.set_data(fitted.model_data(x[:4]), model=model)
    found = simulate(fitted, model, "1::log_scores", draws=4)["1::log_scores"]
    own = posterior(fitted, 4).sel({"class": 1})
    close(
        found[..., 1] - found[..., 0],
        own["intercept"].values[..., None] + own["coef"].values @ x[:4].T,
    )
    close(fitted.with_posterior(fitted.idata_).predict_proba(x), fitted.predict_proba(x), 0.01)


def test_simulated_features_go_with_the_simulated_classes():
    rng = np.random.default_rng(0)
    y = np.arange(600) % 2
    x = np.column_stack(
        [
            rng.normal(3 * y, 1 + y),
            rng.poisson(1 + 4 * y),
            rng.random(600) < 0.2 + 0.6 * y,
            rng.binomial(2, 0.3 + 0.4 * y),
            rng.binomial(3, 0.7 - 0.4 * y),
            rng.multinomial(5, np.column_stack([0.2 + 0.5 * y, 0.8 - 0.5 * y])),
        ]
    )
    kinds = ["gaussian", "poisson", "bernoulli", *["categorical"] * 2, *["multinomial"] * 2]
    fitted = bc.NaiveBayes(dict(enumerate(kinds))).fit(x, y)
    names = ["x", "x_poisson", "x_bernoulli", "x_categorical", "x_multinomial"]
    drawn = simulate(fitted, fitted.pymc_model(x, y), "y", "categorical_3_totals", *names)
    cells, classes = np.hstack([drawn[name][0, 0] for name in names]), drawn["y"][0, 0].values
    inputs = np.column_stack([fitted.model_data(x)["x_data"], x[:, 1:]])
    for k in (0, 1):
        real, simulated = inputs[y == k], cells[classes == k]
        close((simulated.mean(axis=0) - real.mean(axis=0)) / real.std(axis=0), 0, 0.25)
        close(simulated.std(axis=0) / real.std(axis=0), 1, 0.2)
        close(drawn["categorical_3_totals"][0, 0, k, 0], np.bincount(simulated[:, 3].astype(int)))


@pytest.mark.parametrize("classifier", [bc.QDA(), bc.RobustDiscriminant(shared=True, df=9)])
def test_simulated_rows_have_their_class_covariance(classifier):
    x, y = blobs(2, 2, rows=4000)
    x[y == 1] = x[y == 1] * [2, 0.5] + 1
    drawn = simulate(classifier.fit(x, y), classifier.pymc_model(x, y), "x", "y")
    at = posterior(classifier).isel(chain=0, draw=0)
    for k in (0, 1):
        rows = drawn["x"].values[drawn["y"].values == k]
        white = (rows - at["mu"][k].values) @ np.linalg.cholesky(at["precision"][-k].values)
        close(np.cov(white.T), np.eye(2) * (1 if isinstance(classifier, bc.QDA) else 9 / 7), 0.15)
        close(white.mean(axis=0), 0, 0.08)


def test_a_large_sparse_table_stays_sparse():
    x = sparse.random_array(
        (1500, 2000), density=0.002, rng=0, data_sampler=lambda size: np.ones(size)
    )
    model = bc.NaiveBayes("multinomial").pymc_model(x.tocsr(), np.arange(1500) % 2)
    (totals,) = [own for own in model.observed_RVs if own.name.endswith("_totals")]
    assert model.rvs_to_values[totals].data.sum() == x.sum()


def test_the_graph_is_labelled_and_samplers_store_no_row(logistic):
    model = logistic.pymc_model(X, Y)
    source = pm.model_to_graphviz(model).source
    for label in ("contrast (1) x input (7)", "row (200) x class (2)", "class_probability"):
        assert label in source
    assert model.coords["input"] == tuple(X)
    stored = {variable.name for variable in model.unobserved_value_vars}
    assert stored == {"bias", "weights", "coef", "intercept"}


def test_the_names_of_the_last_release_stay():
    frame, y = mixed()
    names = {*bc.NaiveBayes().pymc_model(frame, y).named_vars}
    assert names >= {"categorical_2", "categorical_2_totals", "categorical_3_totals", "x", "tau"}
    model = bc.MultilevelLogisticRegression("colour", method="mcmc").pymc_model(frame, y)
    assert [own.name for own in model.free_RVs] == ["bias", "weights", "group_sd", "partial_effect"]


@pytest.mark.filterwarnings("ignore:The draws of")
def test_older_files_go_out_or_say_what_they_lack():
    folder = FIXTURES / "format-3-pymc6"
    rows = pd.DataFrame(json.loads((folder / "expected.json").read_text())["rows"])
    y = ["low", "mid", "high", "low"]
    grouped, horseshoe = (bc.load(folder / f"{name}.nc") for name in ("multilevel", "horseshoe"))
    found = simulate(grouped, grouped.pymc_model(rows, y), "class_probability")
    close(found["class_probability"].mean(("chain", "draw")), grouped.predict_proba(rows))
    with pytest.warns(bc.BayesclfWarning, match="local_scale"):
        horseshoe.pymc_model(rows, y)
    with pytest.warns(bc.BayesclfWarning, match="no log_prior"):
        assert "prior" in horseshoe.to_arviz(rows, y)


def test_a_model_of_complete_rows_predicts_incomplete_ones_but_does_not_observe_them():
    x, y = blobs(2, 2)
    fitted, new = bc.QDA().fit(x, y), np.array([[0.5, np.nan]])
    model = fitted.pymc_model(x, y)
    pm.set_data(fitted.model_data(new, [1]), model=model)
    found = simulate(fitted, model, "class_probability", "x")
    close(found["class_probability"][0, 0], fitted.predict_proba(new))
    with pytest.raises(ValueError, match="pymc_model on these rows"):
        pm.compute_log_likelihood(fitted.idata_, model=model, extend_inferencedata=False)


def test_a_prior_of_no_width_fixes_a_coefficient():
    prior = bc.priors.Normal(coef={"glu": (0.05, 1e-7)}, scale=1e3, intercept_scale=1e3)
    found = bc.LogisticRegression(prior=prior).fit(X, Y)
    close(found.params_["coef"].sel(feature="glu"), 0.05, 1e-9)
    # The other coefficients are then at their maximum likelihood.
    residual = (Y == "Yes") - found.predict_proba(X)[:, 1]
    close(residual @ (X / X.std()).drop(columns="glu"), 0, 1e-3)


def test_an_intervention_on_the_weights_comes_back(logistic):
    model = logistic.pymc_model(X, Y)
    with pytest.warns(UserWarning, match="do_weights"):
        fixed = pm.do(model, {"weights": model["weights"][0, 1].set(0.05 * X["glu"].std(ddof=0))})
    free = posterior(logistic)[["bias", "weights"]]
    names = ["do_weights", "coef", "intercept"]
    results = pm.compute_deterministics(free, model=fixed, var_names=names, progressbar=False)
    other = logistic.with_posterior(free.merge(results))
    close(other.params_["coef"].sel(feature="glu"), 0.05)
    close(other.params_["coef"].sel(feature="bmi"), logistic.params_["coef"].sel(feature="bmi"))


def test_an_intervention_on_coef_is_refused(logistic):
    groups = {
        "posterior": posterior(logistic)[["bias", "weights"]],
        "constant_data": xr.Dataset({"coef": ("feature", np.zeros(7))}),
    }
    with refused("pm.do", "only a result"):
        logistic.with_posterior(compat.inference_data(groups))


def test_imported_draws_do_all_that_a_fit_does(logistic, tmp_path):
    point, draws = bc.LogisticRegression().fit(X, Y), posterior(logistic)[["bias", "weights"]]
    order = np.random.default_rng(0).permutation(1200)
    one_chain = {
        name: (own.dims, own.values.reshape(1200, *own.shape[2:])[None, order])
        for name, own in draws.items()
    }
    data = point.model_data(X, Y)
    groups = {
        "posterior": xr.Dataset(one_chain),
        "observed_data": xr.Dataset({"y": ("row", data["y_data"])}),
        "constant_data": xr.Dataset({"x_data": (("row", "input"), data["x_data"])}),
    }
    other = point.with_posterior(compat.inference_data(groups))
    assert point.idata_["posterior"].sizes["draw"] == 1
    other.save(tmp_path / "model.nc")
    for each in (other, bc.load(tmp_path / "model.nc"), pickle.loads(pickle.dumps(other))):
        close(each.predict_proba(NEW), logistic.predict_proba(NEW))
        close(
            each.predict_interval(NEW).to_dataarray(), logistic.predict_interval(NEW).to_dataarray()
        )
        assert "ADVI" in str(each.diagnose())
        assert "with_posterior" in each.prior_summary()
        scores = bc.compare({"ours": logistic, "theirs": each}, X, Y, max_refits=0)
        close(scores["elpd_diff"], 0, 1e-6)
    assert "stability" in other.decide(NEW, uncertainty=True)
    assert bc.plots.diagnostics(other, "trace").axes
    assert bc.plots.forest(other).collections
    plt.close("all")
    with refused("not the rows"):
        bc.compare({"theirs": other}, X.assign(glu=X["glu"][::-1].values), Y)
    with refused("with_posterior"):
        other.prior_sensitivity(X, Y)
    with pytest.warns(bc.BayesclfWarning, match="own prior"):
        other.to_arviz(X, Y, "prior")


def test_imported_draws_are_not_lost_to_more_rows():
    x, y = blobs(2, 2)
    fitted = bc.LDA(method="exact", **FEW).fit(x, y)
    with refused("with_posterior"):
        fitted.with_posterior(fitted.idata_).partial_fit(x, y)


def test_a_trace_of_another_model_is_refused(logistic):
    x, y = blobs(2, 2)
    lda, qda = (kind().fit(x, y) for kind in (bc.LDA, bc.QDA))
    robust = bc.RobustDiscriminant().fit(x, y)
    grouped = bc.MultilevelLogisticRegression("h").fit(X.assign(h=np.arange(200) % 5), Y)

    def logit(X, y):
        return bc.LogisticRegression().fit(X, y).idata_

    for classifier, trace, *phrases in [
        (logistic, lda.idata_, "lacks", "'bias'", "'weights'"),
        (logistic, logit(x, y), "'weights'", "(1, 2)", "(1, 7)"),
        (lda, qda.idata_, "'precision'", "(2, 2, 2)", "(1, 2, 2)"),
        (qda, robust.idata_, "scale_matrix"),
        (logistic, grouped.idata_, "group_effect"),
        (logistic, logit(X[X.columns[::-1]], Y), "'input'", "age"),
        (logistic, logit(NEW, NEW_Y), "'coef'", "other rows"),
        (qda, bc.QDA().fit(x, np.array(["a", "b"])[y]).idata_, "'class'"),
        (
            qda,
            posterior(qda)[["class_prior", "mu"]].assign(precision=-posterior(qda)["precision"]),
            "positive definite",
        ),
        (logistic, posterior(logistic).where(lambda own: own["draw"] != 7), "finite"),
        (logistic, posterior(logistic).mean("chain"), "chain and draw"),
        (logistic, logistic, "posterior"),
    ]:
        with refused(*phrases):
            classifier.with_posterior(trace)


@pytest.mark.parametrize(
    ("given", "phrase"),
    [
        ({"draws": 5}, "draws=5"),
        ({"random_seed": 5}, "random_state=5"),
        ({"target_accept": 95}, "target_accept"),
        ({"tune": -1}, "tune"),
        ({"var_names": ["bias"]}, "with_posterior"),
        ({"callback": print}, "saved with the model"),
        ({"target_acept": 0.9}, "target_accept"),
        ({"nuts_sampler": "stan"}, "stan"),
        (0.95, "dict"),
    ],
)
def test_bad_sample_kwargs_are_refused(given, phrase):
    with refused(phrase):
        bc.LogisticRegression(method="mcmc", sample_kwargs=given).fit(X, Y)


def test_sample_kwargs_reach_the_sampler_and_the_file(tmp_path):
    def statistics(**given):
        fitted = bc.LogisticRegression(method="mcmc", progress=False, sample_kwargs=given, **FEW)
        fitted.set_params(draws=1_500).fit(X, Y).save(tmp_path / "model.nc")
        assert bc.load(tmp_path / "model.nc").sample_kwargs == given
        return fitted.idata_["sample_stats"]

    usual, careful = statistics(), statistics(target_accept=np.float64(0.99), tune=300)
    assert careful["step_size"].mean() < 0.7 * usual["step_size"].mean()
    assert careful["acceptance_rate"].mean() > 0.97
    assert careful["tree_depth"].max() > 3
    assert statistics(target_accept=0.99, max_treedepth=3, cores=2)["tree_depth"].max() == 3


@pytest.mark.filterwarnings("ignore::bayesclf.BayesclfWarning")
def test_another_back_end_samples_the_same_posterior():
    x, y = blobs(2, 1, rows=40)
    given = {"nuts_sampler": "pymc", "tune": 200, "cores": 1}
    theirs = bc.LogisticRegression(method="mcmc", progress=False, sample_kwargs=given, **FEW)
    theirs.set_params(chains=2).fit(x, y)
    ours = bc.LogisticRegression(method="laplace", random_state=0).fit(x, y)
    assert theirs.idata_["sample_stats"]["energy"].shape == (2, 300)
    close((theirs.summary()["mean"] - ours.summary()["mean"]) / ours.summary()["sd"], 0, 0.2)
    close(theirs.summary()["sd"] / ours.summary()["sd"], 1, 0.2)


def test_the_prior_predictive_needs_no_fit():
    classifier = bc.LogisticRegression(prior=bc.priors.Normal(scale=0.5, intercept_scale=1.5))
    groups = classifier.prior_predictive(X, Y, draws=4000, random_state=0)
    assert not hasattr(classifier, "classes_")
    p = groups["prior_predictive"]["class_probability"].sel({"class": "Yes"})
    expected = np.sqrt(1.5**2 + 0.5**2 * np.square(stats.zscore(X.values)).sum(axis=1))
    close(special.logit(p).std(("chain", "draw")) / expected, 1, 0.05)
    close(groups["prior"]["coef"].std(("chain", "draw")) * X.std(ddof=0).values, 0.5, 0.025)
    close((groups["prior_predictive"]["y"] - p).mean(), 0, 0.003)
    with pytest.raises(bc.BayesclfError, match="improper"):
        bc.LogisticRegression(method="mle").prior_predictive(X, Y)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("make", [bc.QDA, bc.NaiveBayes, bc.RobustDiscriminant, one_vs_rest])
def test_the_prior_favours_no_class_and_can_be_drawn(make, classes):
    frame, y = mixed(classes)
    groups = make().prior_predictive(frame, y, random_state=0)
    p = groups["prior_predictive"]["class_probability"]
    assert p.dims == ("chain", "draw", "row", "class")
    close(p.sum("class"), 1)
    close(p.mean(("chain", "draw", "row")), 1 / classes, 0.06)
    ax = bc.plots.prior_predictive(make(), frame, y)
    assert len(ax.patches) == (1 if classes == 2 else 3)
    close(ax.patches[-1].get_data().values[0], (p.isel({"class": -1}) < 0.05).mean())
    plt.close("all")


def test_the_log_prior_is_scipys(logistic):
    groups = logistic.to_arviz(X, Y)
    draws, found = groups["posterior"], groups["log_prior"]
    close(found["weights"], stats.norm.logpdf(draws["weights"], 0, logistic.prior_.scale))
    close(found["bias"], stats.norm.logpdf(draws["bias"], 0, logistic.prior_.intercept_scale))
    if hasattr(az, "psense_summary"):
        summary = az.psense_summary(groups, var_names=["coef"])
        assert (summary["prior"] < summary["likelihood"]).all()


def test_the_log_prior_has_no_part_of_the_likelihood():
    x, y = blobs(2, 2)
    weights = np.arange(60) % 3 + 1
    qda = bc.QDA().fit(x, y, weights)
    groups = qda.to_arviz(x, y, "log_prior", sample_weight=weights)
    assert {*groups["log_prior"].data_vars} == {"class_prior", "mu", "precision"}
    rows = qda.prior_.covariance_rows
    expected = stats.wishart.logpdf(
        groups["posterior"]["precision"][0, 0, 1], 2 + rows, np.eye(2) / rows
    )
    close(groups["log_prior"]["precision"][0, 0, 1], expected)

    firth = bc.LogisticRegression(prior=bc.priors.Jeffreys()).fit(x, y)
    p, phi = firth.predict_proba(x), np.insert(stats.zscore(x), 0, 1, axis=1)
    expected = np.linalg.slogdet(phi.T * p.prod(axis=1) @ phi)[1] / 2
    close(firth.to_arviz(x, y, "log_prior")["log_prior"]["jeffreys_prior"], expected)


def test_arviz_ranks_generative_and_logistic_models_as_compare_does():
    models = {
        "lda": bc.LDA(method="exact", random_state=0).fit(X, Y),
        "logistic": bc.LogisticRegression(method="laplace", random_state=0).fit(X, Y),
    }
    groups = {name: own.to_arviz(X, Y, "log_likelihood") for name, own in models.items()}
    unrounded = {"round_to": "none"} if "round_to" in signature(az.compare).parameters else {}
    theirs, ours = az.compare(groups, var_name="y", **unrounded), bc.compare(models, X, Y)
    close(theirs.filter(regex="^elpd(_loo)?$").loc[ours.index].squeeze(), ours["elpd"], 0.4)
    draws = posterior(models["lda"])
    log_odds = draws["intercept"].values[..., None] + draws["coef"].values @ X.T.values
    expected = special.log_expit(np.where(Y == "Yes", log_odds, -log_odds))
    close(groups["lda"]["log_likelihood"]["y"], expected)
    with pytest.raises(TypeError) as caught:
        az.compare(groups)
    error = caught.value
    while error.__cause__:
        error = error.__cause__
    assert "var_name" in str(error)
