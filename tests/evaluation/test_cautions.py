"""What `compare` warns of: a model worse than none, and test rows taken for training rows."""

import json
import warnings

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse, stats
from sklearn import linear_model
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import FIXTURES, close, mixed, table

import bayesclf as bc

X, Y = table("pima_train")
TEST, TEST_Y = table("pima_test")
# With the training rows' own numbers of each class, so that those cannot give it away
ALIKE = np.concatenate([np.flatnonzero(k == TEST_Y)[:n] for k, n in Y.value_counts().items()])
NEW, NEW_Y = TEST.iloc[ALIKE], TEST_Y.iloc[ALIKE]
ORDER = np.random.default_rng(0).permutation(len(X))
OTHER_ROWS, SEEN, WORSE = "fitted to other rows", "fitted to these very rows", "predicts worse"


def cautions(classifier, *rows, **options):
    with warnings.catch_warnings(record=True, action="always") as caught:
        bc.compare({"m": classifier}, *rows, **{"folds": 2} | options)
    return [str(each.message) for each in caught if each.category is bc.BayesclfWarning]


def says(phrase, *arguments, **options):
    return any(phrase in caution for caution in cautions(*arguments, **options))


@pytest.mark.parametrize("options", [{}, {"cv": 3}, {"sample_weight": np.arange(200) % 3}])
def test_naive_bayes_on_related_columns_is_worse_than_the_proportions(options):
    copies = pd.concat([X.add_suffix(f"_{k}") for k in range(3)], axis=1)
    pair = {"naive": make_pipeline(bc.NaiveBayes()), "logistic": bc.LogisticRegression()}
    with pytest.warns(bc.BayesclfWarning, match="Model 'naive' predicts worse") as caught:
        found = bc.compare(pair, copies, Y, **{"folds": 3} | options)
    (message,) = (str(each.message) for each in caught)
    baseline = stats.entropy(np.bincount(Y == "Yes", options.get("sample_weight")))
    assert f"{found.loc['naive', 'log_loss']:.4g}, against {baseline:.4g}" in message
    assert all(remedy in message for remedy in ('prior="auto"', "recalibrate", "Logistic"))


def test_the_proportions_are_those_of_the_scored_rows():
    fitted, late = bc.LDA().fit(X, Y), np.arange(150, 200)
    swapped = Y.where(np.arange(200) < 150, Y.map({"No": "Yes", "Yes": "No"}))
    (message,) = cautions(bc.LDA(), X, swapped, cv=[(np.arange(150), late)])
    assert f"against {stats.entropy(swapped[late].value_counts()):.4g}" in message
    assert says(WORSE, fitted, X.iloc[late], swapped[late], held_out=True)
    assert not cautions(fitted, TEST[TEST_Y == "Yes"], TEST_Y[TEST_Y == "Yes"], held_out=True)


def test_the_command_says_so_too(command, tmp_path):
    copies = pd.concat([*(X.add_suffix(f"_{k}") for k in range(3)), Y], axis=1)
    copies.to_csv(path := tmp_path / "rows.csv", index=False)
    status, _, notes = command("compare", path, "--target", "type", "--model", "naive-bayes")
    assert status == 0
    assert "worse than the class proportions" in " ".join(notes.split())


class Reweighted(bc.LDA):
    def fit(self, X, y, sample_weight=None):
        return super().fit(X, y, np.full(len(y), 2.0))


def scaled(classifier):
    return make_pipeline(StandardScaler(), classifier)


@pytest.mark.parametrize(
    "classifier",
    [
        bc.LogisticRegression(),
        bc.LogisticRegression(formula="log(glu) + bmi"),
        bc.OneVsRest(bc.LDA()),
        bc.OneVsRest(scaled(linear_model.LogisticRegression())),
        Reweighted(),
        scaled(bc.LDA()),
        scaled(linear_model.LogisticRegression()),
        GridSearchCV(scaled(bc.LDA()), {"lda__method": ["map", "mle"]}, cv=2),
    ],
)
def test_test_rows_are_told_from_training_rows(classifier):
    fitted = clone(classifier).fit(X, Y)
    (message,) = cautions(fitted, NEW, NEW_Y)
    assert all(phrase in message for phrase in ("'m'", OTHER_ROWS, "held_out=True", "validate"))
    assert not cautions(fitted, X.iloc[ORDER], Y.iloc[ORDER])
    assert not cautions(fitted, NEW, NEW_Y, held_out=True)
    assert not cautions(classifier, NEW, NEW_Y)


def test_the_result_is_still_that_of_cross_validation():
    with pytest.warns(bc.BayesclfWarning, match=OTHER_ROWS):
        found = bc.out_of_sample(bc.LDA().fit(X, Y), TEST, TEST_Y, folds=3)
    close(found["elpd"], bc.out_of_sample(bc.LDA(), TEST, TEST_Y, folds=3)["elpd"])
    assert says(OTHER_ROWS, bc.LDA(method="exact").fit(X, Y), TEST, TEST_Y, cv=KFold(2))


def test_chance_in_a_fit_is_not_taken_for_other_rows():
    forest = RandomForestClassifier(20, min_samples_leaf=5, random_state=np.random.RandomState(0))
    assert not says(OTHER_ROWS, forest.fit(X, Y), X.iloc[ORDER], Y.iloc[ORDER])


def in_parts(classifier, X, y):
    for rows in np.array_split(np.arange(len(y)), 3):
        classifier.partial_fit(X.iloc[rows], y[rows])
    return classifier


def on_dask(classifier, X, y):
    parts = dd.from_pandas(X.assign(y=y), npartitions=2)
    return classifier.fit(parts.drop(columns="y"), parts["y"])


@pytest.mark.parametrize(
    ("classifier", "fit"),
    [
        (bc.OneVsRest(bc.LogisticRegression()), bc.OneVsRest.fit),
        (bc.NaiveBayes(), in_parts),
        (bc.LDA(), in_parts),
        (bc.QDA(), on_dask),
        (bc.LogisticRegression(), on_dask),
    ],
)
def test_training_rows_are_known_in_any_order_and_container(classifier, fit):
    frame, y = mixed()
    frame = frame.assign(flag=frame["height"] > frame["height"].median(), count=np.arange(90) % 2)
    fitted = fit(classifier, frame, y)
    frame, y = frame[::-1], y[::-1]
    narrow = frame.astype({"height": "float32", "colour": "category"})
    for given in (narrow[frame.columns[::-1]], frame.to_numpy(), pl.from_pandas(frame)):
        assert not says(OTHER_ROWS, fitted, given, list(y))
    assert says(SEEN, fitted, frame, y, held_out=True)
    assert says(OTHER_ROWS, fitted, frame.assign(weight=frame["weight"] + 1), y)


@pytest.mark.parametrize(
    "classifier", [bc.LogisticRegression(), bc.NaiveBayes("multinomial", method="exact")]
)
def test_sparse_rows_are_told_apart_too(classifier):
    own, new = sparse.csr_array(X.round()), sparse.csr_array(NEW.round())
    fitted = classifier.fit(own, Y)
    for given in (own[ORDER], own.toarray()[ORDER]):
        assert not says(OTHER_ROWS, fitted, given, Y.iloc[ORDER], cv=2)
        assert says(SEEN, fitted, given, Y.iloc[ORDER], held_out=True)
    assert says(OTHER_ROWS, fitted, new, NEW_Y, cv=2)
    assert not says(SEEN, fitted, new, NEW_Y, held_out=True)


def test_weights_belong_to_the_fit():
    weights = np.arange(200) % 3
    fitted = bc.LDA().fit(X, Y, weights)
    assert not cautions(fitted, X, Y, sample_weight=weights)
    assert says("other rows or weights", fitted, X, Y)


def test_held_out_rows_that_a_part_has_seen():
    lda = bc.LDA().fit(X, Y)
    for fitted in (
        lda,
        bc.QDA(method="exact").fit(X, Y),
        scaled(bc.LDA()).fit(X, Y),
        FrozenEstimator(lda),
        bc.Stack({"lda": lda}, {"lda": 1}),
        lda.recalibrate(TEST[:100], TEST_Y[:100]),
        bc.LDA().fit(TEST[:100], TEST_Y[:100]).recalibrate(X, Y),
    ):
        assert says(SEEN, fitted, X.iloc[ORDER], Y.iloc[ORDER], held_out=True)
        assert not says(SEEN, fitted, TEST[100:], TEST_Y[100:], held_out=True)


def test_a_recalibration_is_refitted_but_its_original_is_not():
    original = bc.LDA().fit(X, Y)
    mended, halves = original.recalibrate(TEST, TEST_Y), list(KFold(2).split(TEST))
    found = bc.out_of_sample(mended, TEST, TEST_Y, cv=halves)
    for train, test in halves:
        expected = original.recalibrate(TEST.iloc[train], TEST_Y.iloc[train])
        close(found["probability"][test], expected.predict_proba(TEST.iloc[test]))
    assert says(OTHER_ROWS, mended, NEW, NEW_Y)
    theirs = scaled(linear_model.LogisticRegression()).fit(X, Y)
    for classifier in (mended, bc.Recalibrated(theirs)):
        (message,) = cautions(classifier, X, Y, cv=2)
        assert "Only the correction is refitted" in message


def test_columns_that_the_fit_lacked_get_a_warning():
    (message,) = cautions(bc.LDA().fit(X.drop(columns="age"), Y), X, Y)
    assert "fitted without column 'age'" in message
    assert not cautions(bc.LogisticRegression(formula="glu").fit(X[["glu"]], Y), X, Y)


@pytest.mark.parametrize("version", [2, 3, 4])
def test_older_files_kept_less_of_their_rows(version):
    folder = FIXTURES / f"format-{version}-pymc6"
    record = json.loads((folder / "expected.json").read_text())
    rows, y = record["models"]["naive-bayes-exact"]["training"]
    rows, loaded = pd.DataFrame(rows), bc.load(folder / "lda.nc")
    assert not says(OTHER_ROWS, loaded, rows[::-1], y[::-1])
    assert says(OTHER_ROWS, loaded, rows[:60], y[:60])
    assert not says(SEEN, loaded, rows[:60], y[:60], held_out=True)
