"""The commands with the additive and ordinal models, and with formulas."""

import io

import numpy as np
import pandas as pd
import pytest
from support import close

import bayesclf as bc

ORDER = ["low", "mid", "high"]
rng = np.random.default_rng(0)
X = pd.DataFrame(
    {"visit": pd.date_range("2021-01-01", periods=80, freq="5D"), "dose": rng.normal(size=80)}
)
LATENT = 2 * X["dose"] + np.linspace(-2, 2, 80) + rng.logistic(size=80)
GRADE = pd.Series(np.array(ORDER)[np.digitize(LATENT, [-1, 1])])
X.loc[::7, "dose"] = np.nan
FIT = ["fit", "rows.csv", "--target", "grade", "--out", "model.nc"]


@pytest.fixture(autouse=True)
def rows_in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X.assign(grade=GRADE).to_csv("rows.csv", index=False, date_format="%d.%m.%Y")


def predicted(command, path="rows.csv"):
    status, output, errors = command("predict", "model.nc", path)
    assert status == 0, errors
    return pd.read_csv(io.StringIO(output)).filter(regex="^p_"), errors


def test_additive_reads_the_dates_of_any_file(command):
    status, _, errors = command(*FIT, "--model", "additive")
    assert (status, "warning" in errors) == (0, False)
    expected = bc.AdditiveClassifier().fit(X, GRADE).predict_proba(X)
    X.to_parquet("rows.parquet")
    X.to_excel("rows.xlsx", index=False)
    for path in ("rows.csv", "rows.parquet", "rows.xlsx"):
        close(predicted(command, path)[0], expected)
    # Alone, these would leave the order of day and month in doubt.
    X[:3].to_csv("few.csv", index=False, date_format="%d.%m.%Y")
    close(predicted(command, "few.csv")[0], expected[:3])


@pytest.mark.parametrize("order", [["low, mid,high"], ["low", "--order", "mid", "--order", "high"]])
def test_ordinal_takes_an_order(command, order):
    assert command(*FIT, "--model", "ordinal", "--drop", "visit", "--order", *order)[0] == 0
    expected = bc.OrdinalRegression(ORDER, missing="impute").fit(X[["dose"]], GRADE)
    close(predicted(command)[0], expected.predict_proba(X))


def test_ordinal_takes_the_order_of_parquet_files(command):
    table = X[["dose"]].assign(grade=GRADE.astype(pd.CategoricalDtype(ORDER, ordered=True)))
    table[:40].to_parquet("a.parquet")
    table[40:].to_parquet("b.parquet")
    assert command("fit", "*.parquet", *FIT[2:], "--model", "ordinal")[0] == 0
    assert bc.load("model.nc").params_["cutpoint"].values.tolist() == ["low|mid", "mid|high"]


@pytest.mark.parametrize("data", ["rows.csv", "rows*.csv"])
def test_a_formula_reads_only_its_own_columns(command, data):
    X.assign(grade=GRADE, weight=["heavy", *range(79)]).to_csv("rows.csv", index=False)
    flags = ["--formula", "poly(dose, 2)", "--missing-indicators"]
    status, _, errors = command("fit", data, *FIT[2:], *flags)
    assert (status, errors.count("\n")) == (0, 1), errors
    X[["dose"]].assign(other=1).to_csv("new.csv", index=False)
    found, errors = predicted(command, "new.csv")
    expected = bc.LogisticRegression(formula="poly(dose, 2)", missing="indicator").fit(X, GRADE)
    np.testing.assert_allclose(found, expected.predict_proba(X), atol=1e-6)
    assert not errors


@pytest.mark.parametrize(
    "flags",
    [
        ["--model", "additive", "--formula", "dose"],
        ["--model", "additive", "--missing-indicators"],
        ["--model", "lda", "--formula", "dose"],
        ["--model", "logistic", "--order", "low,mid,high"],
    ],
)
def test_a_flag_that_would_be_ignored_is_refused(command, flags):
    status, _, errors = command(*FIT, *flags)
    assert status == 2
    assert f"--model {flags[1]} would ignore {flags[2]}" in errors


def test_compare_takes_additive_by_name(command):
    X.assign(high=GRADE == "high").to_parquet("rows.parquet")
    flags = ["--target", "high", "--model", "additive", "--folds", "2", "--out", "table.csv"]
    assert command("compare", "rows.parquet", *flags)[0] == 0
    expected = bc.compare({"additive": bc.AdditiveClassifier()}, X, GRADE == "high", folds=2)
    close(pd.read_csv("table.csv")["elpd"], expected["elpd"])
