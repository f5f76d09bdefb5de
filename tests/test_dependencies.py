"""A short use of each dependency. `make test-lowest` runs it at the lowest declared versions."""

import io

import arviz as az
import dask.dataframe as dd
import nbformat
import numpy as np
import openpyxl
import pandas as pd
import pytest
from sklearn.model_selection import cross_val_score
from support import DATA, G_AT_2, GX, GY, LX, LY, close, mixed, refused, table
from threadpoolctl import threadpool_limits

import bayesclf as bc
from bayesclf._app.report.notebook import execute
from bayesclf._core.blocks import borrowed_threads

pytestmark = pytest.mark.usefixtures("in_a_scratch_folder")


def test_a_saved_model_opens_here_and_in_arviz():
    X, y = mixed()
    fitted = bc.LDA(method="exact", draws=100).fit(X, y)
    fitted.save("model.nc")
    close(bc.load("model.nc").predict_proba(X), fitted.predict_proba(X), 0)
    close(az.from_netcdf("model.nc")["posterior"]["mean"], fitted.idata_["posterior"]["mean"])


def test_the_threads_of_blas_are_found():
    with threadpool_limits(2), borrowed_threads(8) as threads:
        assert threads == 2


def test_each_format_reads_as_pandas_reads_it():
    frame = pd.read_csv(DATA / "pima_train.csv").replace({"Yes": "Sí"})
    frame.to_csv("plain.csv", index=False)
    frame.to_csv("windows.csv", index=False, sep=";", decimal=",", encoding="cp1252")
    frame.to_parquet("table.parquet")
    frame.to_excel("book.xlsx", index=False)
    for name in ("plain.csv", "table.parquet", "book.xlsx"):
        assert bc.read_table(name).to_numpy().tolist() == frame.to_numpy().tolist()
    read = bc.read_table("windows.csv", decimal=",")
    assert read.to_numpy().tolist() == frame.to_numpy().tolist()


def test_the_encoding_of_a_short_file_is_found(tmp_path):
    (tmp_path / "short.csv").write_bytes("x,y\n2,½".encode("utf-16-le"))
    assert bc.read_table("short.csv")["y"].tolist() == ["½"]


def test_a_stray_cell_in_a_workbook_does_not_end_the_process():
    book = openpyxl.Workbook()
    for row in (["x", "y"], [1, "a"], [2, "b"]):
        book.active.append(row)
    book.active["XFD1048576"] = "stray"
    book.save("book.xlsx")
    with refused("XFD1048576"):
        bc.read_table("book.xlsx")


def test_the_commands_fit_and_predict(command):
    pd.DataFrame({"x": GX[:, 0], "y": GY}).to_csv("rows.csv", index=False)
    options = ["--model", "qda", "--method", "mle", "--out", "model.nc"]
    assert command("fit", "rows.csv", "--target", "y", *options)[0] == 0
    _, output, _ = command("predict", "model.nc", "rows.csv")
    close(pd.read_csv(io.StringIO(output))["p_a"][1], G_AT_2)


def test_scikit_learn_and_dask_drive_a_classifier():
    X, y = table("iris")
    assert cross_val_score(bc.LDA(), X, y).mean() == pytest.approx(0.98, abs=0.015)
    parts = dd.from_pandas(X, npartitions=3), dd.from_pandas(y, npartitions=3)
    close(bc.QDA().fit(*parts).predict_proba(X), bc.QDA().fit(X, y).predict_proba(X))


def test_a_formula_is_parsed_and_its_faults_are_found():
    fitted = bc.LogisticRegression(formula="y ~ `x0` + log1p(x0) - x0", method="mle").fit(LX, LY)
    close(fitted.coef_, np.log(9) / np.log(2), 1e-6)
    with refused("lacks a term", "\n    x0 + * x0\n         ^"):
        bc.LogisticRegression(formula="x0 + * x0").fit(LX, LY)


def test_pymc_finds_the_mode():
    fitted = bc.LogisticRegression(method="mle", engine="pymc").fit(LX, LY)
    close(fitted.coef_, np.log(9), 1e-6)


@pytest.mark.nuts
def test_a_report_on_sampled_draws_has_every_figure():
    X, y = table("pima_train")
    report = bc.report(X[["glu"]], y, models="logistic", method="mcmc", draws=400, progress=False)
    assert report.models["logistic"].diagnose().ok
    assert report.html.count("<img") >= 3
    assert "could not be" not in report.html


def test_a_notebook_runs(tmp_path):
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell("6 * 7")])
    execute(notebook, tmp_path)
    assert notebook.cells[0].outputs[0].data["text/plain"] == "42"
