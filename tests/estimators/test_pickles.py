"""Pickles last across releases, under one set of library versions."""

import copy
import json
import pickle
import re
import warnings

import joblib
import numpy as np
import pandas as pd
import pytest
from support import FIXTURES, Probit, close, refused

import bayesclf as bc

UNVERSIONED = FIXTURES / "pickles-unversioned"
RECORD = json.loads((UNVERSIONED / "expected.json").read_text())
ROWS, LABELS = pd.DataFrame(RECORD["all_rows"]), np.arange(90) % 3 % 2


def released(name):
    assert Probit  # which the custom fixture needs to be defined
    return pickle.loads((UNVERSIONED / f"{name}.pickle").read_bytes())


@pytest.mark.parametrize("name", RECORD["models"])
@pytest.mark.filterwarnings("ignore:.*rest on only 16 draws")
def test_a_released_pickle_opens_whole(name):
    expected, loaded = RECORD["models"][name], released(name)
    assert loaded.classes_.tolist() == expected["classes"]
    close(loaded.predict_proba(pd.DataFrame(RECORD["rows"])), expected["proba"], 1e-12)
    assert loaded.summary()["mean"].to_dict() == pytest.approx(expected["means"], rel=1e-10)
    assert loaded.prior_summary()
    if "training" in expected:
        close(bc.out_of_sample(loaded, *expected["training"])["elpd"].sum(), expected["elpd"])
    if "after_30_rows_again" in expected:
        rows, labels = expected["training"]
        loaded.partial_fit(pd.DataFrame(rows)[:30], labels[:30])
        close(loaded.predict_proba(RECORD["rows"]), expected["after_30_rows_again"], 1e-10)


def test_released_pickles_without_a_fit():
    expected = bc.LDA(prior=bc.priors.Dirichlet(2), draws=7)
    assert released("unfitted").get_params() == expected.get_params()
    waiting = released("one-class-so-far")
    with pytest.raises(bc.BayesclfError, match="only one class"):
        waiting.predict(ROWS)
    waiting.partial_fit(ROWS[LABELS == 1], LABELS[LABELS == 1])
    close(waiting.predict_proba(ROWS), bc.QDA().fit(ROWS, LABELS).predict_proba(ROWS))


def test_a_released_pickle_keeps_a_fit_apart_from_later_settings():
    loaded = released("changed-since")
    assert loaded.shared
    close(loaded.predict_proba(ROWS), bc.RobustDiscriminant().fit(ROWS, LABELS).predict_proba(ROWS))


def test_released_pickles_of_other_objects():
    assert released("loss").to_frame().loc["clear", 1] == 5
    assert released("diagnosis") == bc.LDA(method="exact").fit(ROWS, LABELS).diagnose()
    lda, qda = (kind().fit(ROWS, LABELS).predict_proba(ROWS) for kind in (bc.LDA, bc.QDA))
    close(released("stack").predict_proba(ROWS), 0.25 * lda + 0.75 * qda)


def test_released_pickles_of_public_functions():
    assert released("functions") == [
        bc.compare,
        bc.load,
        bc.out_of_sample,
        bc.read_table,
        bc.report,
    ]


def test_released_cloudpickles_of_exact_posteriors():
    for loaded, kind in zip(released("by-cloudpickle"), (bc.LDA, bc.NaiveBayes), strict=True):
        expected = kind(method="exact").fit(ROWS, LABELS).predict_proba(ROWS)
        close(loaded.predict_proba(ROWS), expected)


def test_a_pickle_keeps_the_fitted_classes_apart_from_later_names():
    fitted = bc.LDA().fit(ROWS, LABELS)
    fitted.classes_ = np.array(["x", "y"])
    loaded = copy.deepcopy(fitted)
    assert set(loaded.predict(ROWS)) == {"x", "y"}
    assert loaded.partial_fit(ROWS, LABELS).classes_.tolist() == [0, 1]


class Named(bc.CustomClassifier):
    def __init__(self, scale=1.0):
        super().__init__(Probit(scale))
        self.scale = scale


@pytest.mark.parametrize("name", [*RECORD["models"], "one-class-so-far", "stack", "loss"])
def test_a_new_pickle_names_no_private_module(name):
    old = released(name)
    content = pickle.dumps(old)
    assert not re.search(rb"bayesclf(\.\w+)*\._", content)
    new = pickle.loads(content)
    assert repr(new) == repr(old)
    if hasattr(old, "classes_"):
        with warnings.catch_warnings(action="ignore"):
            close(new.predict_proba(ROWS), old.predict_proba(ROWS), 0)


def test_a_pickle_keeps_rows_that_give_no_fit_yet():
    waiting = copy.deepcopy(bc.NaiveBayes().partial_fit(ROWS[LABELS == 0], LABELS[LABELS == 0]))
    waiting.partial_fit(ROWS[LABELS == 1], LABELS[LABELS == 1])
    close(waiting.predict_proba(ROWS), bc.NaiveBayes().fit(ROWS, LABELS).predict_proba(ROWS))


def test_an_exact_posterior_is_pickled_without_draws_that_it_never_made():
    fitted = bc.QDA(method="exact", random_state=0).fit(ROWS, LABELS)
    content = pickle.dumps(fitted)
    assert len(content) < 20_000
    assert pickle.loads(content).summary().equals(fitted.summary())


def test_joblib_keeps_a_subclass_with_its_own_arguments_and_attributes(tmp_path):
    fitted = Named(0.5).fit(ROWS, LABELS)
    fitted.note = "mine"
    joblib.dump(fitted, tmp_path / "model.joblib")
    loaded = joblib.load(tmp_path / "model.joblib", mmap_mode="r")
    assert (type(loaded), loaded.scale, loaded.note) == (Named, 0.5, "mine")
    close(loaded.predict_proba(ROWS), fitted.predict_proba(ROWS), 0)


def test_a_pickle_from_a_newer_format_is_refused():
    state = bc.LDA().fit(ROWS, LABELS).__getstate__()
    state["_stored_fit"]["metadata"]["format_version"] += 1
    with refused("This pickle", "Upgrade"):
        bc.LDA().__setstate__(state)
