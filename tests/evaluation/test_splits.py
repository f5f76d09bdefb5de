"""Any splitter, and groups, against scikit-learn's own cross-validation and loops by hand."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse, stats
from sklearn import linear_model, metrics
from sklearn import model_selection as ms
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import blobs, close, refused, table

import bayesclf as bc
from bayesclf._evaluation.inputs import Data
from bayesclf._evaluation.splits import named_splitter
from bayesclf._evaluation.study import Study

X, Y = table("pima_train")
X = X[["glu", "bmi", "age"]].set_axis(X.index[::-1] + 1000)
Y = Y.set_axis(X.index)
ROWS = np.arange(len(X))
SITE = np.array(list("abcdef"))[np.searchsorted([22, 24, 28, 35, 45], X["age"])]
WITH_SITE = X.assign(site=SITE)
LDA = {"lda": bc.LDA()}


def by_hand(classifier, splits, weights=None, X=X):
    """Each prediction's row, and its probabilities."""
    rows, p = [], []
    for train, test in splits:
        weighting = {} if weights is None else {"sample_weight": weights[train]}
        fitted = clone(classifier).fit(X.iloc[train], Y.iloc[train], **weighting)
        rows.append(test)
        p.append(fitted.predict_proba(X.iloc[test]))
    rows, p = np.concatenate(rows), np.concatenate(p)
    return pd.DataFrame({"p": p[:, 1], "event": Y.to_numpy()[rows] == "Yes"}, rows).assign(
        elpd=lambda own: np.log(own["p"].where(own["event"], 1 - own["p"]))
    )


@pytest.mark.parametrize("is_fitted", [False, True])
@pytest.mark.parametrize(
    "classifier",
    [
        bc.LDA(),
        bc.QDA(method="exact"),
        bc.OneVsRest(bc.LDA(method="exact")),
        bc.NaiveBayes(prior="auto"),
        bc.LogisticRegression(method="laplace", random_state=0),
        bc.LogisticRegression(formula="spline(glu, 3) + bmi + (1 | site)"),
    ],
)
def test_each_split_is_a_whole_new_fit(classifier, is_fitted):
    cv = ms.GroupKFold(3)
    with pytest.warns(bc.BayesclfWarning, match="not seen|far outside|few draws"):
        expected = ms.cross_val_predict(
            classifier, WITH_SITE, Y, groups=SITE, cv=cv, method="predict_proba"
        )
    given = clone(classifier).fit(WITH_SITE, Y) if is_fitted else classifier
    found = bc.out_of_sample(given, WITH_SITE, Y, cv=cv, groups="site")
    close(found["probability"], expected)
    assert found.attrs["validation"] == "GroupKFold, 3 splits"
    assert found.indexes["row"].equals(X.index)
    assert not hasattr(classifier, "classes_")


@pytest.mark.parametrize(
    ("options", "same"),
    [
        ({"cv": 4}, ms.StratifiedKFold(4)),
        ({"cv": 4, "groups": SITE}, ms.GroupKFold(4)),
        ({"groups": list(SITE), "folds": 4}, ms.GroupKFold(4)),
        ({"groups": pl.Series(SITE)}, ms.LeaveOneGroupOut()),
        ({"cv": named_splitter("groups", 3), "groups": pd.Categorical(SITE)}, ms.GroupKFold(3)),
        ({"cv": [(k != ROWS % 2, k == ROWS % 2) for k in (0, 1)]}, ms.PredefinedSplit(ROWS % 2)),
    ],
)
def test_the_ways_of_asking_for_splits(options, same):
    theirs = make_pipeline(StandardScaler(), linear_model.LogisticRegression())
    groups = SITE if "groups" in options else None
    expected = ms.cross_val_predict(theirs, X, Y, groups=groups, cv=same, method="predict_proba")
    found = bc.compare({"theirs": theirs}, X, Y, **options)
    close(found["log_loss"], metrics.log_loss(Y, expected))


@pytest.mark.parametrize(
    "cv",
    [
        ms.TimeSeriesSplit(3, gap=5),
        ms.ShuffleSplit(4, test_size=0.3, random_state=0),
        ms.PredefinedSplit(ROWS % 3 - 1),
        ms.RepeatedKFold(n_splits=2, n_repeats=3, random_state=0),
    ],
)
def test_rows_may_be_tested_never_or_often_and_have_weights_and_losses(cv):
    weights, miss = ROWS % 4, X["age"] / 10
    each = by_hand(bc.LDA(), cv.split(X), weights)
    each = each[weights[each.index] > 0]
    treat = each["p"] * miss.to_numpy()[each.index] > 1 - each["p"]
    each["cost"] = np.where(treat, ~each["event"], each["event"] * miss.to_numpy()[each.index])
    each["brier"] = (each["p"] - each["event"]) ** 2
    each["accuracy"] = (each["p"] > 0.5) == each["event"]
    rows = each.astype(float).groupby(level=0).mean()
    copies = rows.loc[rows.index.repeat(weights[rows.index])]

    loss = bc.LossMatrix([[0, miss], [1, 0]])
    found = bc.compare(LDA, X, Y, cv=cv, sample_weight=weights, loss=loss).loc["lda"]
    close(found["elpd"], copies["elpd"].sum())
    close(found["se"], len(copies) * stats.sem(copies["elpd"]))
    close(found["cost_se"], stats.sem(copies["cost"]))
    for name in ("cost", "brier", "accuracy"):
        close(found[name], copies[name].mean())
    assert found["validation"].startswith(type(cv).__name__)
    assert (f"{len(rows)} of 150 rows" in found["validation"]) == (len(rows) < 150)

    scored = bc.out_of_sample(bc.LDA(), X, Y, cv=cv, sample_weight=weights)
    close(scored["elpd"], rows["elpd"])
    close(scored["probability"][:, 1], rows["p"])
    close(scored["repeats"], each.groupby(level=0).size())
    close(scored["position"], rows.index)
    assert scored.indexes["row"].equals(X.index[rows.index])

    study = Study(Data.read(X, Y, weights), None, 10, 0, 0, cv=cv)
    close(np.flatnonzero(study.scored.counted), rows.index)
    assert study.scored.X.equals(X.iloc[rows.index])


def test_the_same_splits_again_change_nothing():
    once, pair = list(ms.KFold(3).split(X)), {"lda": bc.LDA(), "naive": bc.NaiveBayes()}
    tables = [bc.compare(pair, X, Y, cv=cv).select_dtypes(float) for cv in (once, once * 3)]
    close(*tables, 1e-6)


def test_training_rows_keep_their_order_and_their_repeats():
    forest = RandomForestClassifier(5, min_samples_leaf=20, random_state=0)
    drawn = np.random.default_rng(0).choice(ROWS, len(ROWS))
    cv = [(drawn, np.setdiff1d(ROWS, drawn))]
    close(bc.out_of_sample(forest, X, Y, cv=cv)["elpd"], by_hand(forest, cv)["elpd"])


@pytest.mark.parametrize("cv", [ms.KFold(3, shuffle=True), ms.KFold(3).split(X)])
def test_all_models_get_the_very_same_splits(cv):
    close(bc.compare({"a": bc.LDA(), "b": bc.LDA()}, X, Y, cv=cv)[["elpd_diff", "diff_se"]], 0)


def test_copies_of_a_row_in_one_group_do_not_shrink_the_errors():
    cv, copies = list(ms.KFold(3).split(X)), ROWS.repeat(4)
    pair = {"lda": bc.LDA(method="mle"), "qda": bc.QDA(method="mle")}
    loss = [[0, 3], [1, 0]]
    plain = bc.compare(pair, X, Y, cv=cv, loss=loss)
    cv = [(np.isin(copies, train), np.isin(copies, test)) for train, test in cv]
    found = bc.compare(pair, X.iloc[copies], Y.iloc[copies], cv=cv, groups=copies, loss=loss)
    close(found[["se", "diff_se"]], 4 * plain[["se", "diff_se"]])
    close(found["cost_se"], plain["cost_se"])


def test_the_error_is_that_of_the_groups_but_never_below_that_of_the_rows():
    elpd = bc.out_of_sample(bc.LDA(), X, Y, groups=SITE)["elpd"].to_pandas()
    totals = (elpd - elpd.mean()).groupby(SITE).sum()
    close(bc.compare(LDA, X, Y, groups=SITE)["se"], np.sqrt(6 / 5 * (totals**2).sum()))
    twice = pd.concat([X, X]), pd.concat([Y, Y])
    twins = np.repeat([0, 1], len(X))
    for cv in (2, [(twins == 0, twins == 1)]):
        elpd = bc.out_of_sample(bc.LDA(), *twice, cv=cv, groups=twins)["elpd"].to_numpy()
        close(bc.compare(LDA, *twice, cv=cv, groups=twins)["se"], len(elpd) * stats.sem(elpd))


def test_a_fitted_model_keeps_to_its_own_columns():
    small = bc.LDA(method="exact").fit(X[["glu"]], Y)
    found = bc.compare({"small": small}, WITH_SITE, Y, groups="site")
    close(found["elpd"], bc.compare({"new": clone(small)}, X[["glu"]], Y, groups=SITE)["elpd"])


def test_other_containers():
    expected = bc.out_of_sample(bc.LogisticRegression(), X, Y, groups=ROWS % 3)["elpd"]
    for given in (sparse.coo_matrix(X), X.to_dict("list"), pl.from_pandas(X), X.values.tolist()):
        found = bc.out_of_sample(bc.LogisticRegression(), given, list(Y), groups=ROWS % 3)
        close(found["elpd"], expected, 1e-5)


def test_a_class_that_a_split_neither_trains_on_nor_tests_has_no_probability():
    x, labels = blobs(3, 2, 90)
    order = np.argsort(labels == 0, kind="stable")
    x, labels, rows = x[order], labels[order], np.arange(90)
    cv = [(rows[:40], rows[40:60]), (rows[:80], rows[80:])]
    p = bc.out_of_sample(bc.LDA(), x, labels, cv=cv)["probability"].to_numpy()
    close(p[:20, 0], 0)
    close(p[:20, 1:], bc.LDA().fit(x[:40], labels[:40]).predict_proba(x[40:60]))
    with refused("Split 1 of 1 tests class 0", "training rows lack"):
        bc.compare(LDA, x, labels, cv=[(rows[:60], rows[60:])])


@pytest.mark.parametrize("method", ["map", "laplace"])
def test_ordered_classes_keep_their_order(method):
    order = ["low", "mid", "high"]
    ranks = np.searchsorted([100, 135], X["glu"] + 20 * np.random.default_rng(0).normal(size=200))
    y, cv = pd.Categorical.from_codes(ranks, order, ordered=True), ms.KFold(3)
    model = bc.OrdinalRegression(method=method, random_state=0)
    p = ms.cross_val_predict(model, X, ranks, cv=cv, method="predict_proba")
    pair = {"new": model, "fitted": clone(model).fit(X, y)}
    close(bc.compare(pair, X, y, cv=cv)["log_loss"], metrics.log_loss(ranks, p), 1e-6)
    close(bc.compare(pair, X, y, folds=3)["elpd_diff"], 0)


def test_poor_draws_in_a_split_are_flagged():
    poor = bc.LogisticRegression(method="laplace", draws=5, random_state=0)
    with pytest.warns(bc.BayesclfWarning) as caught:
        assert not bc.compare({"poor": poor}, X, Y, cv=2)["ok"].item()
    assert "'poor' may mislead. The draws are poor in 2 of 2 splits" in str(caught[-1].message)
    with pytest.warns(bc.BayesclfWarning) as caught:
        bc.out_of_sample(poor, X, Y, cv=2)
    assert "poor in 2 of 2 splits" in str(caught[-1].message)


def test_what_every_fit_says_of_the_table_is_said_once():
    with pytest.warns(bc.BayesclfWarning, match="'name'") as caught:
        bc.compare(LDA, X.assign(name=[f"patient {row}" for row in ROWS]), Y, cv=3)
    assert len(caught) == 1


def test_groups_that_are_divided_or_misspelt_get_a_warning():
    with pytest.warns(bc.BayesclfWarning, match=r"\(KFold\) does not keep the groups") as caught:
        bc.compare(LDA, X, Y, cv=ms.KFold(2), groups=SITE)
    assert len(caught) == 1
    bc.compare(LDA, X, Y, cv=ms.KFold(2), groups=ROWS // 10)  # which happens to keep them whole
    with pytest.warns(bc.BayesclfWarning, match="differ only in case"):
        bc.compare(LDA, X, Y, groups=np.where(SITE == "b", "A", SITE))
    with pytest.warns(bc.BayesclfWarning, match="different order"):
        bc.compare(LDA, X, Y, groups=WITH_SITE["site"][::-1])


@pytest.mark.parametrize(
    ("options", "phrase"),
    [
        ({"cv": 3, "held_out": True}, "not both"),
        ({"groups": SITE, "held_out": True}, "not both"),
        ({"cv": 1}, "2 or more"),
        ({"cv": 0.2}, "whole number"),
        ({"cv": "latter"}, "Did you mean 'later'"),
        ({"cv": ms.KFold}, "Give a splitter"),
        ({"cv": ms.GroupKFold(3)}, "Give groups too"),
        ({"cv": "later"}, "Give groups too"),
        ({"cv": 7, "groups": SITE}, "number of groups: 6"),
        ({"cv": iter([])}, "only once"),
        ({"cv": ROWS % 3}, "PredefinedSplit"),
        ({"cv": ms.PredefinedSplit(ROWS[:50] % 2)}, "for 50 rows"),
        ({"cv": [(ROWS[:101], ROWS[100:])]}, "row 1099 among both"),
        ({"cv": [(X.index[:100], X.index[100:])]}, "not labels"),
        ({"cv": [([], ROWS)]}, "no training rows"),
        ({"groups": "sight"}, "which X lacks"),
        ({"groups": SITE[1:]}, "one value for each row"),
        ({"groups": np.where(ROWS == 1, None, SITE)}, "missing in row 1198"),
        ({"groups": np.where(ROWS == 1, " ", SITE)}, "missing in row 1198"),
        ({"groups": np.zeros(200)}, "one group"),
        ({"cv": "later", "groups": ["2024-01"] * 200}, "one period"),
        ({"cv": "later", "groups": ["Jan", "Feb"] * 100}, "order in time is not known"),
        ({"cv": "later", "groups": ["01/02/2024", "01/03/2024"] * 100}, "day or the month"),
        (
            {"cv": "later", "groups": [f"2024-0{k}" for k in range(1, 5)] * 49 + ["?"] * 4},
            "no date",
        ),
        ({"cv": 2, "loss": [[0, 1, 1]]}, "3 columns"),
    ],
)
def test_splits_that_cannot_be_used_are_explained(options, phrase):
    with refused(phrase):
        bc.compare(LDA, X, Y, **options)


def test_what_cannot_be_refitted_is_explained():
    fitted = bc.LDA(method="exact", random_state=0).fit(X, Y)
    with refused("with_posterior", "held_out=True"):
        bc.compare({"imported": fitted.with_posterior(fitted.idata_)}, X, Y, cv=2)
    with refused("cannot be refitted"):
        bc.compare({"stack": bc.Stack({"lda": fitted}, {"lda": 1})}, X, Y, cv=2)
    with refused("Model 'theirs'", "Split 1 of 2 failed"):
        bc.compare({"theirs": linear_model.LogisticRegression()}, WITH_SITE, Y, cv=2)


MONTH = np.random.default_rng(0).permutation(ROWS % 5)
DATES = pd.Series(pd.date_range("2023-10-13", periods=5, freq=pd.DateOffset(months=1)))


@pytest.mark.parametrize(
    "periods",
    [
        pd.Series([8, 9, 10, 11, 12]),
        pd.Series(["8", "9", "10", "11", "12"]),
        DATES,
        DATES.dt.tz_localize("Europe/Rome"),
        DATES.dt.to_period("M"),
        DATES.map(datetime.datetime.date),
        *(DATES.dt.strftime(form) for form in ("%Y-%m", "%d/%m/%Y", "%m/%d/%y", "%b %Y")),
        DATES.dt.strftime("%b-%y").astype("category"),
        pd.Series(pd.Categorical(names := DATES.dt.strftime("%B"), names, ordered=True)),
    ],
)
def test_each_period_is_predicted_from_the_earlier_ones(periods):
    cv = [(ROWS[month > MONTH], ROWS[month == MONTH]) for month in range(1, 5)]
    groups = periods.take(MONTH).set_axis(X.index)
    found = bc.out_of_sample(bc.LDA(), X, Y, cv="later", groups=groups)
    close(found["elpd"], by_hand(bc.LDA(), cv)["elpd"].sort_index())
    assert found.attrs["validation"] == "later periods, 4 splits; 160 of 200 rows"


def test_many_periods_make_blocks_of_about_equal_size():
    day = np.random.default_rng(0).integers(0, 10_000, 1_000) ** 0.5 // 1  # ever more rows a day
    splits = list(named_splitter("later", 4).split(day, groups=day))
    assert len(splits) == 4
    for train, test in splits:
        close(train, np.flatnonzero(day < day[test].min()))
        close(test, np.flatnonzero((day >= day[test].min()) & (day <= day[test].max())))
        close(len(test), 200, 20)
    assert day[splits[-1][1]].max() == day.max()


def test_later_periods_wait_until_every_class_has_been_seen():
    month, labels = np.arange(8) // 2, list("aaaaabab")
    splits = named_splitter("later", 10).split(month, labels, month)
    assert [test.tolist() for _, test in splits] == [[6, 7]]


@pytest.mark.parametrize("cv", [None, ms.TimeSeriesSplit(3)])
def test_a_loss_may_name_columns(cv):
    found = [
        bc.compare(LDA, X, Y, cv=cv, sample_weight=ROWS % 3, loss=[[0, miss], [1, 0]])
        for miss in ("0.1*age", 0.1 * X["age"])
    ]
    pd.testing.assert_frame_equal(*found)
