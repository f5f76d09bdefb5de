"""Leave-one-out against brute force, and the table, the stack and the command built on it."""

import io
import re

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from sklearn import linear_model, metrics
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import (
    DATA,
    GX,
    GY,
    MAY_PREDICT_BADLY,
    blobs,
    close,
    mixed,
    one_vs_rest,
    refused,
    table,
)

import bayesclf as bc

X, y = table("pima_train")
LOSS = bc.LossMatrix.read(DATA / "pima_loss.csv")


def brute_force(classifier, X, y, rows=None):
    """log p(y | x) of each row, from a whole new fit to the others."""
    X, y, found = pd.DataFrame(X), np.asarray(y), []
    for row in range(len(y)) if rows is None else rows:
        rest = np.arange(len(y)) != row
        fitted = clone(classifier).fit(X[rest], y[rest])
        found.append(fitted.predict_log_proba(X[~rest])[0, fitted.classes_ == y[row]].item())
    return np.array(found)


@pytest.fixture(scope="module")
def models():
    made = {
        "qda": bc.QDA(method="exact", random_state=0),
        "lda": bc.LDA(method="exact", random_state=0),
        "naive": bc.NaiveBayes(method="exact", random_state=0),
        "logit": bc.LogisticRegression(method="laplace", random_state=0),
    }
    return {name: model.fit(X, y) for name, model in made.items()}


@pytest.fixture(scope="module")
def ranking(models):
    with pytest.warns(bc.BayesclfWarning, match="'(qda|naive)' predicts worse than the class"):
        return bc.compare(models, X, y, loss=LOSS)


@pytest.mark.parametrize("name", ["qda", "lda", "naive", "logit"])
def test_pima_is_within_a_nat_of_refits(models, ranking, name):
    close(ranking.loc[name, "elpd"], brute_force(models[name], X, y).sum(), 1.0)


def test_lda_and_logistic_tie_on_pima(ranking):
    assert set(ranking.index[:2]) == {"lda", "logit"}
    assert -ranking["elpd_diff"].iloc[1] < ranking["diff_se"].iloc[1] < 2


def test_importance_sampling_of_a_generative_model_finds_the_closed_form(models):
    sampled = bc.LDA(method="laplace", chains=2, random_state=0).fit(X, y)
    exact = bc.out_of_sample(models["lda"], X, y)
    with pytest.warns(bc.BayesclfWarning, match="unreliable"):
        weighted = bc.out_of_sample(sampled, X, y, max_refits=0)
    close(weighted["elpd"].sum(), exact["elpd"].sum(), 1.0)
    close(bc.out_of_sample(sampled, X, y)["elpd"], exact["elpd"])


def test_a_full_covariance_with_missing_cells_is_reweighted_and_refitted():
    x, labels = blobs(2, 2, 80)
    x[0] *= 4
    incomplete = x.copy()
    incomplete[-1, 0] = np.nan
    fitted = bc.LDA(method="laplace", chains=2, random_state=0).fit(incomplete, labels)
    # Even a refit cannot score so far a row by draws, and must say so.
    with pytest.warns(bc.BayesclfWarning, match="prediction for row 0 rests on only a few draws"):
        found = bc.out_of_sample(fitted, incomplete, labels)
    assert found["refitted"][0]
    assert found["refitted"].sum() < 5
    # One cell more or less hardly matters, and without the gap there is a closed form.
    exact = bc.out_of_sample(bc.LDA(method="exact"), x, labels)
    close(found["probability"][1:-1], exact["probability"][1:-1], 0.05)


def test_each_column_follows_from_the_rows(models, ranking):
    rows = {name: bc.out_of_sample(model, X, y) for name, model in models.items()}
    own, best, line = rows["qda"], rows[ranking.index[0]], ranking.loc["qda"]
    p, difference = own["probability"].to_numpy(), (own["elpd"] - best["elpd"]).to_numpy()
    close(line["se"], 200 * stats.sem(own["elpd"].to_numpy()))
    close([line["elpd_diff"], line["diff_se"]], [difference.sum(), 200 * stats.sem(difference)])
    close(line["log_loss"], metrics.log_loss(y, p))
    close(line["brier"], np.mean((p[:, 1] - (y == "Yes")) ** 2))
    close(line["accuracy"], np.mean((p[:, 1] > 0.5) == (y == "Yes")))
    close(line["cost"], bc.decision.realised_cost(own["probability"], y, LOSS)["cost"].iloc[0])
    assert ranking.loc["logit", "calibration_error"] < line["calibration_error"]
    assert line["validation"] == "leave-one-out, exact"
    assert 0 < ranking.loc["logit", "pareto_k"] < 0.7

    # No other mixture scores better than the stacking weights.
    likelihoods = np.exp([rows[name]["elpd"] for name in ranking.index])
    others = np.random.default_rng(0).dirichlet(np.full(4, 0.3), 5000)
    score = np.log(ranking["weight"].to_numpy() @ likelihoods).sum()
    assert np.log(others @ likelihoods).sum(axis=1).max() <= score + 1e-9
    close(ranking["weight"].sum(), 1)


def test_calibration_error_by_hand():
    fitted = bc.NaiveBayes(method="mle").fit([["u"]] * 4 + [["v"]] * 4, [0, 0, 0, 1, 0, 1, 1, 1])
    # It says 0.25 and 0.75 where these rows have 0 and 0.5.
    found = bc.compare({"n": fitted}, [["u"], ["u"], ["v"], ["v"]], [0, 0, 0, 1], held_out=True)
    close(found["calibration_error"], 0.25)
    close(found["elpd"], 3 * np.log(0.75) + np.log(0.25))
    assert bc.compare({"lda": bc.LDA()}, *table("penguins"))["calibration_error"].notna().all()


def test_a_row_that_sways_the_posterior_is_refitted():
    x, labels = blobs(2, 1, 40)
    x = np.append(stats.zscore(x) + 2 * labels[:, None], [[25.0]], axis=0)
    labels = np.append(labels, 0)
    # A flat prior takes no scale from the data, so a new fit has the same prior.
    fitted = bc.LogisticRegression(method="laplace", prior="flat", random_state=0).fit(x, labels)
    found = bc.out_of_sample(fitted, x, labels).isel(row=-1)
    assert found["pareto_k"] > 0.7
    assert found["refitted"]
    truth = brute_force(fitted, x, labels, [40])
    close(found["elpd"], truth, 2)
    with pytest.warns(bc.BayesclfWarning, match="unreliable.*row 40"):
        assert bc.out_of_sample(fitted, x, labels, max_refits=0)["elpd"][-1] > truth[0] + 4


@pytest.mark.parametrize("make", [one_vs_rest, lambda **_: bc.OneVsRest(bc.LDA(method="exact"))])
def test_one_vs_rest_is_left_out_class_by_class(make):
    x, labels = blobs(3, 2, 45)
    fitted = make(method="laplace", random_state=0).fit(x, labels)
    close(bc.out_of_sample(fitted, x, labels)["elpd"], brute_force(fitted, x, labels), 0.1)


@MAY_PREDICT_BADLY
def test_point_fits_and_foreign_classifiers_are_cross_validated():
    x, labels = blobs(3, 2, 30)
    theirs = make_pipeline(StandardScaler(), linear_model.LogisticRegression())
    found = bc.compare({"ours": bc.QDA().fit(x, labels), "theirs": theirs}, x, labels, folds=30)
    assert set(found["validation"]) == {"30-fold cross-validation"}
    close(found.loc["ours", "elpd"], brute_force(bc.QDA(), x, labels).sum())
    close(found.loc["theirs", "elpd"], brute_force(theirs, x, labels).sum(), 1e-6)
    assert not hasattr(theirs, "classes_")


@pytest.mark.parametrize("method", ["exact", "map"])
@MAY_PREDICT_BADLY
def test_containers_row_order_and_weights(method):
    frame, labels = mixed(missing=0.1)
    fitted = {"naive": bc.NaiveBayes(method=method).fit(frame, labels)}
    expected = bc.compare(fitted, frame, labels)
    for given in (frame.to_dict("list"), frame.to_dict("records"), frame[frame.columns[::-1]]):
        close(bc.compare(fitted, given, list(labels))["elpd"], expected["elpd"])
    renamed, fresh = np.where(labels == "p", "z", labels), {"naive": bc.NaiveBayes(method=method)}
    close(bc.compare(fresh, frame, renamed)["elpd"], expected["elpd"])
    counts = sparse.coo_matrix(np.random.default_rng(0).poisson(1, (90, 5)))
    words = {"words": bc.NaiveBayes("multinomial", method=method)}
    close(*(bc.compare(words, each, labels)["elpd"] for each in (counts, counts.toarray())))
    if method == "exact":
        close(bc.compare(fitted, frame[::-1], labels[::-1])["elpd"], expected["elpd"])
        weights, unfitted = np.arange(90) % 3, {"naive": bc.NaiveBayes(method="exact")}
        rows = np.arange(90).repeat(weights)
        pd.testing.assert_frame_equal(
            bc.compare(unfitted, frame, labels, sample_weight=weights),
            bc.compare(unfitted, frame.iloc[rows], labels[rows]),
        )


def test_weights_mean_the_same_to_both_validations():
    x, labels = np.random.default_rng(0).normal(size=(60, 8)), np.arange(60) % 2
    pair = {"exact": bc.QDA(method="exact"), "map": bc.QDA()}
    found = bc.compare(pair, x, labels, sample_weight=np.full(60, 20))
    close(found.loc["exact", "log_loss"], found.loc["map", "log_loss"], 0.02)
    with pytest.warns(bc.BayesclfWarning, match="no counts"):
        bc.compare(pair, x, labels, sample_weight=np.full(60, 2.5))


def test_weights_reach_pipelines_and_losses_by_row():
    weights, loss = np.arange(200) % 3, bc.LossMatrix([[0, X["age"] / 10], [1, 0]])
    pair = {"plain": bc.LDA(), "piped": make_pipeline(StandardScaler(), bc.LDA())}
    found = bc.compare(pair, X, y, loss=loss, sample_weight=weights)
    close(*found[["elpd", "cost"]].to_numpy())
    with refused("Model 'theirs'"):
        bc.compare({"theirs": linear_model.LogisticRegression()}, *mixed())


def test_wide_data_is_refitted_since_the_prior_has_seen_every_row():
    x, labels = np.random.default_rng(0).normal(size=(30, 100)), np.arange(30) % 2
    found = bc.out_of_sample(bc.QDA(method="exact"), x, labels)
    assert found.attrs["validation"] == "30-fold cross-validation"
    close(found["elpd"], brute_force(bc.QDA(method="exact"), x, labels))


@MAY_PREDICT_BADLY
def test_settings_changed_after_the_fit_do_not_count():
    fitted = bc.QDA().fit(X, y)
    before = bc.compare({"qda": fitted}, X, y), fitted.prior_sensitivity(X, y)
    fitted.set_params(method="mle")
    pd.testing.assert_frame_equal(bc.compare({"qda": fitted}, X, y), before[0])
    pd.testing.assert_frame_equal(fitted.prior_sensitivity(X, y), before[1])


@pytest.mark.filterwarnings("ignore:The draws of")
def test_a_poor_posterior_is_flagged_inside_a_pipeline_too():
    poor = make_pipeline(StandardScaler(), bc.LogisticRegression(method="laplace", draws=5))
    with pytest.warns(bc.BayesclfWarning, match="scores of model 'poor' may mislead"):
        assert not bc.compare({"poor": poor}, X, y)["ok"].item()


@pytest.mark.parametrize("name", ["lda", "logit"])
def test_other_rows_than_the_training_rows_are_refused(models, name):
    shuffled = X.assign(glu=X.groupby(y)["glu"].transform(lambda own: own.to_numpy()[::-1]))
    for rows in (
        table("pima_test"),
        (shuffled, y),
        (X, y.sample(frac=1, random_state=0).to_numpy()),
    ):
        with refused(f"Model '{name}'", "held_out=True"):
            bc.compare({name: models[name]}, *rows)


@MAY_PREDICT_BADLY
def test_what_cannot_be_compared_is_explained():
    with refused("by name"):
        bc.compare([bc.LDA()], GX, GY)
    with refused("'ridge'", "no probabilities"):
        bc.compare({"ridge": linear_model.RidgeClassifier()}, GX, GY)
    with refused("only one row of class 'c'"):
        bc.compare({"lda": bc.LDA()}, [*GX, [9]], [*GY, "c"])
    with refused("Fold 1 of", "maximum-likelihood"):
        bc.compare({"qda": bc.QDA(method="mle")}, GX, GY)
    with refused("no proper posterior"):
        bc.compare({"qda": bc.QDA(method="exact", prior="flat")}, GX, GY)
    levels, labels = [["u"]] * 3 + [["v"]] * 3, [0, 0, 1, 1, 1, 1]
    with pytest.warns(bc.BayesclfWarning, match="probability zero to the true class of row 2"):
        found = bc.compare(
            {"mle": bc.NaiveBayes(method="mle"), "map": bc.NaiveBayes()}, levels, labels
        )
    assert found["elpd"].iloc[1] == -np.inf


@pytest.mark.filterwarnings("ignore:The (draws|scores) of")
@pytest.mark.parametrize(
    "classifier", [bc.QDA(method="exact"), bc.LogisticRegression(method="laplace", random_state=0)]
)
def test_a_posterior_can_leave_out_the_only_row_of_a_class(classifier):
    found = bc.out_of_sample(classifier, [*GX, [2.5]], [*GY, "c"])
    assert np.isfinite(found["elpd"]).all()
    assert found["elpd"][-1] < np.log(1 / 3)


def test_a_stack_averages_probabilities_and_pools_draws(models, ranking):
    new, prevalence = table("pima_test")[0][:5], {"Yes": 0.1, "No": 0.9}
    stack = bc.Stack(models, ranking)
    mixture = sum(
        w * models[k].predict_proba(new, prevalence) for k, w in ranking["weight"].items()
    )
    close(stack.predict_proba(new, prevalence), mixture)
    stack = bc.Stack({k: models[k] for k in ("logit", "naive")}, {"naive": 0.25, "logit": 0.75})
    close(stack.predict_draws(new).mean(("chain", "draw")), stack.predict_proba(new), 0.01)
    decisions = stack.decide(new, LOSS, uncertainty=True)
    assert decisions["action"].equals(bc.decide(stack.predict_proba(new), LOSS)["action"])
    assert (
        bc.compare({"stack": stack}, *table("pima_test"), held_out=True)["accuracy"].item() > 0.75
    )
    with refused("held_out=True"):
        bc.compare({"stack": stack}, X, y)
    nested = bc.Stack({"inner": stack}, {"inner": 1})
    close(nested.predict_entropy(new), stack.predict_entropy(new))
    with pytest.warns(bc.BayesclfWarning, match="leaves out that of 'map'"):
        bc.Stack(
            {"map": bc.LDA().fit(X, y), "lda": models["lda"]}, {"map": 0.5, "lda": 0.5}
        ).predict_interval(new)
    with refused("must name"):
        bc.Stack(models, {"lda": 1})
    with refused("unknown class"):
        bc.Stack({"a": models["lda"], "b": bc.LDA().fit(GX, GY)}, {"a": 0.5, "b": 0.5})


def test_the_command_ranks_pima(command, ranking, tmp_path):
    loss, out = DATA / "pima_loss.csv", tmp_path / "table.csv"
    status, text, _ = command(
        "compare", DATA / "pima_train.csv", "--target", "type", "--loss", loss, "--out", out
    )
    assert status == 0
    assert text.endswith("logistic predicts best, but these rows cannot tell it from 'lda'.\n")
    written = pd.read_csv(out, index_col="model")
    assert written["method"].tolist() == ["laplace", "exact", "exact", "exact"]
    close(written[["elpd", "cost"]], ranking[["elpd", "cost"]], 1e-6)


def test_the_command_says_what_it_substitutes_or_leaves_out(command):
    arguments = ("compare", DATA / "pima_missing.csv", "--target", "type")
    status, text, notes = command(*arguments)
    assert status == 0
    assert "qda uses map, as exact needs complete rows" in notes
    assert text.count("10-fold cross-validation") == 2
    status, text, notes = command(*arguments, "--method", "exact")
    assert (status, notes.count("is left out")) == (0, 3)
    assert text.endswith("naive-bayes predicts best.\n")
    assert command(*arguments, "--method", "exact", "--model", "logistic")[0] == 1


def test_the_predict_command_gives_uncertainty(command, models, tmp_path):
    train, model = DATA / "pima_train.csv", tmp_path / "model.nc"
    command("fit", train, "--target", "type", "--model", "lda", "--method", "exact", "--out", model)
    status, text, _ = command(
        "predict", model, train, "--loss", DATA / "pima_loss.csv", "--prob", 0.8
    )
    assert status == 0
    expected = models["lda"].decide(X, LOSS, uncertainty=True, prob=0.8)
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(text)), expected, check_dtype=False)


@pytest.mark.parametrize("method", ["exact", "laplace"])
def test_the_report_takes_the_quick_posteriors(command, tmp_path, method):
    out, chosen = tmp_path / "report.html", ("--model", "naive-bayes", "--model", "logistic")
    arguments = ("--target", "type", "--method", method, "--out", out, *chosen)
    assert command("report", DATA / "pima_train.csv", *arguments)[0] == 0
    assert ("Pareto k" if method == "laplace" else "The posterior is exact") in out.read_text()


@pytest.mark.parametrize("error", [np.linalg.LinAlgError("Singular matrix"), MemoryError()])
def test_the_command_leaves_out_a_model_that_breaks_down(error, command, monkeypatch):
    def break_down(*_):
        raise error

    monkeypatch.setattr(bc.QDA, "fit", break_down)
    arguments = "compare", DATA / "iris.csv", "--target", "species", "--model", "qda"
    status, out, err = command(*arguments, "--model", "lda")
    assert (status, "lda predicts best" in out) == (0, True)
    assert re.search("qda is left out. (LinAlgError: Singular matrix|It ran out of memory)", err)
    assert command(*arguments)[0] == 1
