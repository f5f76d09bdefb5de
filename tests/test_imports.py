"""What is loaded, and when."""

import subprocess
import sys

import pytest

import bayesclf as bc
from bayesclf._core import names
from bayesclf._estimators.loading import KINDS
from bayesclf._evaluation import zoo

HEAVY = {"pymc", "pytensor", "nutpie", "numba", "arviz", "matplotlib", "dask", "formulaic"}
POINT_FITS = """
import bayesclf as bc
X, y = [[0, "a"], [1, "b"], [3, "a"], [2, "a"], [4, "b"], [5, "b"]], [0, 0, 0, 1, 1, 1]
for model in bc.QDA(), bc.LDA(), bc.NaiveBayes(), bc.LogisticRegression(), bc.OneVsRest(bc.LDA()):
    model.fit(X, y).predict_proba(X), model.predict(X), model.decide(X)
bc.LogisticRegression(prior=bc.priors.Laplace()).fit(X, y).predict(X)
mle = bc.LogisticRegression(method="mle").fit([[0], [1], [2], [3]], [0, 1, 0, 1])
rows, labels = [[0], [1], [2], [3], [4]], [0, 1, 0, 1, 1]
bc.validate(mle, rows, labels).metrics, mle.recalibrate(rows, labels).decide(rows)
import sys
# A summary needs xarray, of which some versions import Dask wherever it is installed.
assert "dask" not in sys.modules
mle.summary()
"""
HELP = """
from contextlib import suppress
from bayesclf._app.cli import main
for command in [], ["fit"], ["predict"], ["compare"], ["report"], ["validate"], ["recalibrate"]:
    with suppress(SystemExit):
        main([*command, "--help"])
"""


def loaded_by(code):
    script = f"{code}\nimport sys\nprint(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", script], text=True).split())


def test_point_fits_and_predictions_need_no_sampler_and_no_plots():
    assert not (HEAVY - {"dask"}) & loaded_by(POINT_FITS)


def test_a_plain_fit_loads_no_file_readers_and_little_of_scikit_learn():
    fit = "import bayesclf as bc; bc.LogisticRegression().fit([[0], [1], [2]], [0, 1, 0])"
    unwanted = {"chardet", "pyarrow.parquet", "python_calamine", "sklearn.model_selection"}
    assert not unwanted & loaded_by(fit)


@pytest.mark.parametrize("code", ["import bayesclf", HELP], ids=["import", "help"])
def test_starting_loads_no_numerical_library(code):
    assert not (HEAVY | {"numpy", "pandas"}) & loaded_by(code)


def test_every_public_name_loads_on_first_use():
    assert "matplotlib" in loaded_by("import bayesclf as bc; bc.plots.regions")
    assert "bayesclf.theory" in loaded_by("from bayesclf import *")
    assert set(bc.__all__) <= set(dir(bc))
    assert not hasattr(bc, "Forest")


def test_the_command_line_offers_every_model():
    offered = names.MODELS + names.MORE_MODELS
    assert set(KINDS) - {"custom"} <= set(offered)
    assert len({type(zoo.new_classifier(name)) for name in offered}) == len(offered)
