"""Classifiers inside scikit-learn's wrappers are refitted, with their weights, or refused."""

import numpy as np
import pytest
from sklearn import config_context
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import close, refused, table

import bayesclf as bc

X, Y = table("pima_train")
WEIGHTS = np.where(Y == "Yes", 4.0, 1.0)
FROZEN = FrozenEstimator(KNeighborsClassifier(3).fit(X, Y))


def scores(classifier, **options):
    return bc.out_of_sample(classifier, X, Y, folds=2, **options)["probability"].to_numpy()


@pytest.mark.parametrize(
    "classifier",
    [
        FROZEN,
        make_pipeline("passthrough", make_pipeline(FROZEN)),
        CalibratedClassifierCV(FROZEN),
        VotingClassifier([("knn", FROZEN), ("lda", bc.LDA())], voting="soft"),
        GridSearchCV(make_pipeline(bc.LDA()), {"lda": [FROZEN]}, cv=2),
    ],
)
def test_a_frozen_classifier_is_not_cross_validated(classifier):
    with refused("KNeighborsClassifier is frozen", "held_out=True"):
        bc.compare({"knn": classifier}, X, Y)


def test_it_is_scored_on_held_out_rows():
    test, y = table("pima_test")
    frozen = FrozenEstimator(LogisticRegression(max_iter=1000).fit(X, Y))
    found = bc.compare({"frozen": frozen}, test, y, held_out=True)
    close(found["accuracy"], frozen.score(test, y))


def test_a_frozen_transformer_gets_a_warning():
    with pytest.warns(bc.BayesclfWarning, match="StandardScaler is frozen"):
        scores(make_pipeline(FrozenEstimator(StandardScaler().fit(X)), bc.LDA()))


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize(
    "wrap",
    [
        lambda last: make_pipeline(StandardScaler(), last),
        lambda last: make_pipeline(StandardScaler(), make_pipeline(StandardScaler(), last)),
        lambda last: make_pipeline(last),
        lambda last: bc.OneVsRest(make_pipeline(StandardScaler(), last)),
        lambda last: GridSearchCV(make_pipeline(last), {}, cv=2, error_score="raise"),
    ],
)
def test_weights_reach_the_last_step(wrap, routing):
    expected = scores(bc.LDA(), sample_weight=WEIGHTS)  # which scaling does not change
    with config_context(enable_metadata_routing=routing):
        close(scores(wrap(bc.LDA()), sample_weight=WEIGHTS), expected)


def test_requests_for_weights_are_honoured():
    copies = np.arange(len(Y)).repeat(WEIGHTS.astype(int))
    with config_context(enable_metadata_routing=True):
        scaler = StandardScaler().set_fit_request(sample_weight=True)
        classifier = bc.OneVsRest(make_pipeline(scaler, LogisticRegression(tol=1e-10)))
        weighted = classifier.fit(X, Y, WEIGHTS).predict_proba(X)
        close(weighted, classifier.fit(X.iloc[copies], Y.iloc[copies]).predict_proba(X), 1e-6)


def test_a_last_step_that_takes_no_weights_is_named():
    with refused("KNeighborsClassifier", "takes no sample_weight"):
        scores(make_pipeline(StandardScaler(), KNeighborsClassifier()), sample_weight=WEIGHTS)
