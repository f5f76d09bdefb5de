import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from support import ALL, close, mixed, table, tolerant

import bayesclf as bc

pytestmark = pytest.mark.slow

OTHERS = [bc.NaiveBayes(method="exact"), bc.RobustDiscriminant()]
OTHERS += [bc.AdditiveClassifier(), bc.OrdinalRegression()]


def expected_failures(estimator):
    if isinstance(estimator, bc.OrdinalRegression):
        return {"check_classifiers_classes": "text labels have no order"}
    return {}


@pytest.mark.filterwarnings("ignore::bayesclf.BayesclfWarning")
@parametrize_with_checks(
    [*(make() for make in ALL), *OTHERS], expected_failed_checks=expected_failures
)
def test_conformance(estimator, check):
    check(estimator)


@pytest.mark.parametrize("make", ALL)
def test_in_a_pipeline_and_in_parallel(make):
    X, y = table("iris")
    scaled = cross_val_score(make_pipeline(StandardScaler(), make()), X, y, scoring="neg_log_loss")
    close(cross_val_score(make(), X, y, scoring="neg_log_loss", n_jobs=2), scaled, 1e-8)


def test_a_grid_search_over_priors():
    priors = [bc.priors.Normal(scale=0.001), "weak"]
    classifier = bc.OneVsRest(bc.LogisticRegression())
    search = GridSearchCV(classifier, {"estimator__prior": priors}, scoring="neg_log_loss")
    assert search.fit(*table("iris")).best_params_ == {"estimator__prior": "weak"}


@pytest.mark.parametrize("make", ALL)
def test_prediction_changes_nothing_and_pickles_survive(make):
    X, y = mixed(missing=0.1)
    fitted = tolerant(make).fit(X, y)
    three = fitted.predict_proba(X[:3])
    close(fitted.predict_proba(X[2:3]), three[2:], 1e-14)
    assert fitted.idata_ is fitted.idata_
    pickled = pickle.dumps(fitted)
    assert b"arviz" not in pickled
    assert b"xarray" not in pickled
    assert np.array_equal(pickle.loads(pickled).predict_proba(X[:3]), three)
    assert np.array_equal(clone(fitted).fit(X, y).predict_proba(X[:3]), three)
