"""The order of the classes, by every route, for ordinal regression and for custom models."""

import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pymc as pm
import pytest
import xarray as xr
from scipy.special import expit, log_softmax
from scipy.stats import norm
from sklearn.model_selection import KFold, cross_val_predict, cross_val_score
from support import refused

import bayesclf as bc

ORDER = ["low", "mid", "high"]
rng = np.random.default_rng(0)
X = pd.DataFrame({"dose": rng.normal(size=90)})
RANKS = pd.Series(np.digitize(2.5 * X["dose"] + rng.logistic(size=90), [-2, 0.5]))
TEXT = pd.Series(np.array(ORDER)[RANKS])
ORDERED = TEXT.astype(pd.CategoricalDtype(ORDER, ordered=True))
SORTED = [2, 0, 1]  # the ranks of high, low and mid
BY_NUMBER = bc.OrdinalRegression().fit(X, RANKS)


class Ordinal(bc.CustomModel):
    def build(self, x, y, classes):
        slope = pm.Normal("slope", 0, 5)
        cuts = pm.Normal("centre", 0, 5) + np.linspace(-1, 1, classes - 1)
        pm.OrderedLogistic("y", slope * x[:, 0], cuts, observed=y, compute_p=False)

    def log_scores(self, draws, x):
        cuts = draws["centre"][:, None, None] + np.array([-1, 1])
        at_most = expit(cuts - draws["slope"][:, None, None] * x)
        return np.log(np.diff(at_most, prepend=0, append=1))


class Steps(bc.CustomModel):
    """The mean rises by one step from class to class."""

    generative = True

    def build(self, x, y, classes):
        prior = pm.Dirichlet("class_prior", np.ones(classes), dims="class")
        step = pm.Normal("step", 0, 2)
        pm.Categorical("y", prior, observed=y)
        pm.Normal("x", step * (y - 1), 1, observed=x[:, 0])

    def log_scores(self, draws, x):
        means = draws["step"][:, None, None] * np.array([-1, 0, 1])
        return np.log(draws["class_prior"])[:, None] + norm.logpdf(x, means)


class Trend(bc.CustomModel):
    def build(self, x, y, classes):
        bias = pm.Normal("bias", 0, 2, dims="class")
        logits = bias + pm.Normal("slope", 0, 2) * x * np.arange(classes)
        pm.Categorical("y", logit_p=logits, observed=y)

    def log_scores(self, draws, x):
        return log_softmax(
            draws["bias"][:, None] + draws["slope"][:, None, None] * x * [0, 1, 2], 2
        )


@pytest.mark.parametrize(
    ("y", "order"),
    [
        (TEXT, ORDER),
        (TEXT, pd.Series(ORDER)),
        (TEXT, ["none", "low", "mid", "rather high", "high"]),
        (ORDERED, None),
        (ORDERED, ORDER),
        (ORDERED.array, None),
        (pl.Series(TEXT.tolist(), dtype=pl.Enum(ORDER)), None),
        (pa.array(ORDERED), None),
        (pd.Series(pd.arrays.ArrowExtensionArray(pa.array(ORDERED))), None),
        (dd.from_pandas(ORDERED, 2), None),
    ],
)
def test_every_way_to_give_the_order_equals_numbers(y, order, tmp_path):
    bc.OrdinalRegression(order).fit(X, y).save(tmp_path / "model.nc")
    fitted = bc.load(tmp_path / "model.nc")
    assert fitted.classes_.tolist() == sorted(ORDER)
    assert order is None or fitted.order == list(order)
    np.testing.assert_allclose(fitted.predict_proba(X), BY_NUMBER.predict_proba(X)[:, SORTED])


def test_numbers_may_be_given_another_order():
    falling = bc.OrdinalRegression(range(2, -1, -1)).fit(X, RANKS)
    np.testing.assert_allclose(falling.params_["coef"], -BY_NUMBER.params_["coef"])


def test_dask_need_not_know_the_categories(tmp_path):
    dd.from_pandas(X.assign(y=ORDERED), 2).to_parquet(tmp_path)
    table = dd.read_parquet(tmp_path)
    fitted = bc.OrdinalRegression().fit(table[["dose"]], table["y"])
    np.testing.assert_allclose(fitted.params_["coef"], BY_NUMBER.params_["coef"], rtol=1e-6)


@pytest.mark.parametrize(
    ("y", "order", "cause"),
    [
        (TEXT, None, "are text, which has no order"),
        (TEXT.astype("category"), None, "ordered Categorical"),
        (TEXT, ["low", "mid"], "leaves out class 'high'"),
        (TEXT, ["low", "mid", "hihg"], "has 'hihg', which y lacks"),
        (TEXT, [*ORDER, "low"], "class 'low' more than once"),
        (RANKS, [0, 1, "1.0", 2], "two spellings"),
        (TEXT, [*ORDER, None], "no class"),
        (TEXT, set(ORDER), "is the set"),
        (TEXT, "low,mid,high", "is the str"),
        (ORDERED, ORDER[::-1], "the type of y has the order 'low', 'mid', 'high'"),
    ],
)
def test_a_doubtful_order_is_refused(y, order, cause):
    with refused(cause):
        bc.OrdinalRegression(order).fit(X, y)


def test_the_order_reaches_every_fold():
    expected = bc.out_of_sample(bc.OrdinalRegression(), X, RANKS, folds=3)["elpd"]
    fitted = bc.OrdinalRegression().fit(X, ORDERED)
    for classifier, y in [(bc.OrdinalRegression(), ORDERED), (fitted, TEXT)]:
        np.testing.assert_allclose(bc.out_of_sample(classifier, X, y, folds=3)["elpd"], expected)
    table = bc.compare({"new": bc.OrdinalRegression(), "fitted": fitted}, X, ORDERED, folds=3)
    np.testing.assert_allclose(table["elpd"], float(expected.sum()))
    stack = bc.Stack({"new": fitted, "fitted": fitted}, table)
    np.testing.assert_allclose(stack.predict_proba(X), BY_NUMBER.predict_proba(X)[:, SORTED])


def test_scikit_learn_passes_the_order_on_or_is_refused():
    def scores(y):
        return cross_val_score(bc.OrdinalRegression(), X, y, cv=KFold(3), scoring="neg_log_loss")

    np.testing.assert_allclose(scores(ORDERED), scores(RANKS))
    with refused("number the labels by the alphabet"):
        cross_val_predict(bc.OrdinalRegression(ORDER), X, TEXT, method="predict_proba")


def test_one_against_the_rest_needs_no_order():
    ordinal = bc.OneVsRest(bc.OrdinalRegression()).fit(X, ORDERED)
    logistic = bc.OneVsRest(bc.LogisticRegression()).fit(X, TEXT)
    np.testing.assert_allclose(ordinal.predict_proba(X), logistic.predict_proba(X), atol=1e-6)


def test_a_custom_model_gets_the_order_and_keeps_it(tmp_path):
    expected = bc.CustomClassifier(Ordinal()).fit(X, RANKS).predict_proba(X)[:, SORTED]
    fitted = bc.CustomClassifier(Ordinal()).fit(X, ORDERED)
    assert fitted.params_["slope"] > 1.5
    fitted.save(tmp_path / "model.nc")
    for own in (fitted, bc.load(tmp_path / "model.nc"), pickle.loads(pickle.dumps(fitted))):
        np.testing.assert_allclose(own.predict_proba(X), expected)


def test_the_shares_of_a_generative_model_go_with_their_classes():
    by_number = bc.CustomClassifier(Steps()).fit(X, RANKS)
    fitted = bc.CustomClassifier(Steps(), order=ORDER).fit(X, TEXT)
    shares = fitted.params_["class_prior"].to_series()
    np.testing.assert_allclose(shares, TEXT.value_counts(normalize=True)[shares.index], atol=1e-4)
    expected = by_number.predict_proba(X, prevalence=[0.6, 0.3, 0.1])[:, SORTED]
    found = fitted.predict_proba(X, prevalence={"low": 0.6, "mid": 0.3, "high": 0.1})
    np.testing.assert_allclose(found, expected)


def test_the_pymc_model_of_a_custom_one_is_in_that_order():
    settings = {"method": "laplace", "draws": 300, "chains": 2, "random_state": 0}
    fitted = bc.CustomClassifier(Trend(), order=ORDER, **settings).fit(X, TEXT)
    model = fitted.pymc_model(X, TEXT)
    assert [*model.coords["class"]] == fitted.params_["class"].values.tolist() == ORDER
    np.testing.assert_array_equal(model["y_data"].get_value(), RANKS)
    np.testing.assert_array_equal(fitted.model_data(X[:9], TEXT[:9])["y_data"], RANKS[:9])
    assert (fitted.model_data(X)["y_data"] == -1).all()
    groups = {
        "posterior": xr.Dataset(dict(fitted.idata_["posterior"].data_vars)),
        "constant_data": xr.Dataset({"y_data": ("row", RANKS.to_numpy())}),
    }
    imported = fitted.with_posterior(xr.DataTree.from_dict(groups))
    np.testing.assert_allclose(imported.predict_proba(X), fitted.predict_proba(X))
    # This is refused unless the labels of the trace are known for those of these rows.
    left_out = bc.out_of_sample(imported, X, TEXT)["probability"]
    np.testing.assert_allclose(left_out, fitted.predict_proba(X), atol=0.06)
