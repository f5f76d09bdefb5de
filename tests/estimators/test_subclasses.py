"""Users' subclasses of the public classifiers keep their own arguments, attributes and hooks."""

import copy
import io
import pickle

import numpy as np
import pytest
from sklearn.utils import get_tags
from support import FIXTURES, MAY_PREDICT_BADLY, blobs, close, refused

import bayesclf as bc

X, Y = blobs(2, 2)
WITH_A_GAP = np.vstack([[np.nan, 0.0], X[1:]])


class SetsState(bc.LDA):
    def __setstate__(self, state):
        self.__dict__.update(state)


class GetsState(bc.LDA):
    def __getstate__(self):
        return dict(self.__dict__)


class KeepsNotes(bc.LDA):
    _kind = "mine"

    def __init__(self):
        super().__init__()
        self._settings = self._summary = self._pending = "notes"


class Weighted(bc.LogisticRegression):
    def __init__(self, weight=1.0):
        super().__init__()
        self.weight = weight

    def fit(self, X, y, sample_weight=None):
        return super().fit(X, y, np.full(len(y), self.weight))


def elpd(classifier, rows=X):
    return bc.compare({"only": classifier}, rows, Y, folds=3)["elpd"].item()


@pytest.mark.parametrize("kind", [SetsState, GetsState, KeepsNotes])
def test_a_subclass_pickles_and_saves_as_its_base_does(kind, tmp_path):
    expected = bc.LDA().fit(X, Y).predict_proba(X)
    fitted = pickle.loads(pickle.dumps(kind())).fit(X, Y)
    loaded = pickle.loads(pickle.dumps(fitted))
    assert vars(loaded).keys() == vars(fitted).keys()
    close(loaded.predict_proba(X), expected, 0)
    loaded.save(tmp_path / "model.nc")
    close(bc.load(tmp_path / "model.nc").predict_proba(X), expected, 0)


def test_a_released_pickle_opens_through_a_subclasss_own_hook():
    class AsSubclass(pickle.Unpickler):
        def find_class(self, module, name):
            return SetsState if name == "LDA" else super().find_class(module, name)

    content = (FIXTURES / "pickles-unversioned/lda.pickle").read_bytes()
    loaded = AsSubclass(io.BytesIO(content)).load()
    assert type(loaded) is SetsState
    assert loaded.summary().equals(pickle.loads(content).summary())


def test_settings_made_on_the_class_survive_a_copy():
    class Laplace(bc.LogisticRegression):
        method = "laplace"

        def __init__(self):
            pass

    assert copy.deepcopy(Laplace()).method == "laplace"


def test_a_subclass_of_a_generative_model_may_have_its_own_missing():
    class Drops(bc.QDA):
        def __init__(self, missing="drop"):
            super().__init__()
            self.missing = missing

    fitted = Drops().fit(X, Y)
    assert get_tags(fitted).input_tags.allow_nan
    close(fitted.predict_proba(WITH_A_GAP), bc.QDA().fit(X, Y).predict_proba(WITH_A_GAP), 0)


@MAY_PREDICT_BADLY
def test_refits_ignore_what_was_set_after_the_fit():
    changed = Weighted().fit(X, Y).set_params(weight=0.01)
    assert elpd(changed) == elpd(copy.deepcopy(changed)) == elpd(Weighted())
    imputing = bc.LogisticRegression(missing="impute").fit(WITH_A_GAP, Y)
    expected = elpd(imputing, WITH_A_GAP)
    assert elpd(imputing.set_params(missing="error"), WITH_A_GAP) == expected


def test_a_mistyped_missing_after_the_fit_imputes_nothing():
    fitted = bc.LogisticRegression().fit(X, Y).set_params(missing="raise")
    with refused("missing value"):
        fitted.predict(WITH_A_GAP)
