"""Progress bars. With no delay, any work counts as long."""

import io
import sys

import pytest
from sklearn.model_selection import KFold
from support import DATA, table

import bayesclf as bc
from bayesclf._core import progress

X, y = table("pima_train")
POSTERIOR = {"method": "laplace", "draws": 200, "random_state": 0}


class Terminal(io.StringIO):
    def isatty(self):
        return True


def shown_by(work, monkeypatch, stream=Terminal, delay=0.0):
    with monkeypatch.context() as patch:
        patch.setattr(progress, "DELAY", delay)
        patch.setattr(sys, "stderr", stream())
        work()
        return sys.stderr.getvalue()


WORK = {
    "Cross-validating": lambda: bc.out_of_sample(bc.LDA(), X, y, folds=3),
    "Refitting": lambda: bc.compare({"lda": bc.LDA()}, X, y, cv=KFold(3)),
    "Fitting AdditiveClassifier": lambda: bc.AdditiveClassifier().fit(X[["glu"]], y),
    "pima_train.csv": lambda: bc.read_table(DATA / "pima_train.csv"),
    "Drawing": lambda: bc.LogisticRegression(**POSTERIOR).fit(X, y).predict_entropy(X),
}


@pytest.mark.parametrize("name", WORK)
def test_long_work_shows_a_bar_and_then_clears_it(name, monkeypatch):
    shown = shown_by(WORK[name], monkeypatch)
    assert name in shown
    assert "\n" not in shown
    assert not shown.split("\r")[-2].strip()


def test_quick_work_and_logs_get_none(monkeypatch):
    assert not shown_by(WORK["Refitting"], monkeypatch, delay=1e9)
    assert not shown_by(WORK["Refitting"], monkeypatch, stream=io.StringIO)


def test_only_the_outer_work_has_a_bar(monkeypatch):
    shown = shown_by(lambda: bc.out_of_sample(bc.LogisticRegression(), X, y, cv=3), monkeypatch)
    assert "/3" in shown
    assert "Fitting" not in shown


def test_a_classifier_can_turn_it_off(monkeypatch):
    quiet = bc.LogisticRegression(**POSTERIOR, progress=False)
    assert not shown_by(lambda: quiet.fit(X, y).predict_entropy(X), monkeypatch)
    assert not shown_by(lambda: bc.out_of_sample(quiet, X, y, cv=3), monkeypatch)


def test_a_failure_ends_its_bar(monkeypatch):
    def work():
        with pytest.raises(bc.BayesclfError, match="Split 1"):
            bc.out_of_sample(bc.LDA(method="mle"), X.assign(twice=X["glu"]), y, cv=3)
        WORK["pima_train.csv"]()

    assert "pima_train.csv" in shown_by(work, monkeypatch)
