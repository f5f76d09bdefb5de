"""Text that Python holds but UTF-8 cannot: kept exactly where possible, and else named."""

import sys
from pathlib import Path

import arviz as az
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from support import DATA, GX, close, mixed, refused

import bayesclf as bc
from bayesclf._app.report import page

pytestmark = pytest.mark.usefixtures("in_a_scratch_folder")

BROKEN = b"caf\xe9".decode(errors="surrogateescape")
SPELT = "caf\\udce9"


@pytest.mark.parametrize("dtype", [str, object])
@pytest.mark.parametrize("classifier", [bc.NaiveBayes(method="exact"), bc.OneVsRest(bc.LDA())])
def test_labels_and_levels_survive_a_file(classifier, dtype):
    X, y = mixed()
    X["colour"] = X["colour"].astype(object).where(X["colour"] != "red", BROKEN)
    y = np.where(y == "p", BROKEN, y).astype(dtype)
    fitted = clone(classifier).fit(X, y)
    fitted.save("model.nc")
    loaded = bc.load("model.nc")
    assert loaded.classes_.tolist() == [BROKEN, "q", "r"]
    close(loaded.predict_proba(X), fitted.predict_proba(X), 0)
    assert az.from_netcdf("model.nc")["posterior"]["class"].values.tolist() == [SPELT, "q", "r"]


def test_a_summary_spells_them_out():
    fitted = bc.LDA().fit(GX, [BROKEN, BROKEN, "b", "b"])
    assert f"class_prior[{SPELT}]" in fitted.summary().index


def test_two_halves_are_not_saved_as_one_character():
    halves = chr(0xD83D) + chr(0xDE00)
    with refused("lone surrogate", "\\ud83d"):
        bc.LDA().fit(GX, [halves, halves, "b", "b"]).save("model.nc")
    assert not Path("model.nc").exists()


def test_predict_names_a_label_that_csv_cannot_hold(command):
    bc.LDA().fit(GX, [BROKEN, BROKEN, "b", "b"]).save("model.nc")
    Path("rows.csv").write_text("x0\n0.5\n")
    status, _, errors = command("predict", "model.nc", "rows.csv", "--out", "out.csv")
    assert (status, SPELT in errors, "not valid Unicode" in errors) == (1, True, True)
    assert not Path("out.csv").exists()


@pytest.mark.skipif(pd.__version__ < "3", reason="Only pandas 3 keeps text in Arrow.")
def test_a_report_names_a_label_that_pandas_cannot_hold():
    with refused(SPELT, "not valid Unicode"):
        bc.report(GX, np.array([BROKEN, BROKEN, "b", "b"]), progress=False)


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems refuse such names.")
def test_file_names_from_another_system(command, monkeypatch):
    monkeypatch.setattr(page, "_SECTIONS", {})
    Path(f"{BROKEN}.csv").write_bytes((DATA / "pima_train.csv").read_bytes())
    data = [f"{BROKEN}.csv", "--target", "type", "--model", "lda", "--method", "map"]
    status, _, errors = command("fit", *data, "--out", f"{BROKEN}.nc")
    assert (status, f"Wrote {SPELT}.nc" in errors) == (0, True)
    assert command("predict", f"{BROKEN}.nc", data[0])[0] == 0
    status, _, errors = command("predict", f"{BROKEN}.nc", data[0], "--missing", BROKEN)
    assert (status, "not valid Unicode" in errors) == (1, True)
    assert command("report", *data)[0] == 0
    assert f"{SPELT}.csv" in Path("report.html").read_text()


@pytest.mark.skipif(pd.__version__ < "3", reason="Earlier versions hold any text")
def test_what_pandas_cannot_hold_is_refused_by_name(tmp_path):
    X, y = np.array([[0.0], [2], [3], [5]]), np.array([BROKEN, BROKEN, "b", "b"], dtype=object)
    (tmp_path / "table.csv").write_text("x\n1\n")
    with refused("caf", "lone surrogate"):
        bc.LDA().fit(X, y).decide(X)
    with refused("caf", "lone surrogate"):
        bc.LDA().fit(pd.DataFrame(X, columns=pd.Index([BROKEN], dtype=object)), [0, 0, 1, 1])
    with refused("caf", "lone surrogate"):
        bc.read_table(tmp_path / "table.csv", missing=BROKEN)
