import io
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import ALL, DATA, close, table, tolerant

import bayesclf as bc

pytestmark = pytest.mark.usefixtures("in_a_scratch_folder")

MODELS = dict(zip(["qda", "lda", "naive-bayes", "logistic", "one-vs-rest"], ALL, strict=True))
PIMA = [DATA / "pima_train.csv", "--target", "type"]
LOSS = ["--loss", DATA / "pima_loss.csv"]


def parse(output):
    return pd.read_csv(io.StringIO(output), keep_default_na=False)


@pytest.fixture
def model(command):
    assert command("fit", *PIMA, "--model", "lda", "--out", "model.nc")[0] == 0
    return "model.nc"


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("data", ["penguins", "pima_missing"])
def test_untidy_data_goes_through_every_model(command, name, data):
    X, y = table(data)
    path = DATA / f"{data}.csv"
    status, output, errors = command("fit", path, "--target", y.name, "--model", name, "--out", "m")
    assert (status, output) == (0, "")
    assert ("imputes" in errors) == (name in ("logistic", "one-vs-rest"))
    status, output, errors = command("predict", "m", path)
    assert ("imputes" in errors) == (name in ("logistic", "one-vs-rest"))
    close(parse(output).filter(regex="^p_"), tolerant(MODELS[name]).fit(X, y).predict_proba(X))


@pytest.mark.parametrize(
    "shares",
    [["Yes=0.1"], ["No=0.9", "Yes=0.1"], ["Yes=0.1", "--prevalence", "No=0.9"]],
)
def test_loss_and_prevalence(command, model, shares):
    _, output, _ = command("predict", model, DATA / "pima_test.csv", *LOSS, "--prevalence", *shares)
    loss, X = bc.LossMatrix.read(LOSS[1]), table("pima_test")[0]
    expected = bc.load(model).decide(X, loss, {"No": 0.9, "Yes": 0.1})
    pd.testing.assert_frame_equal(parse(output), expected)


def test_ids_are_carried_as_typed_and_formulas_are_defused(command):
    Path("train.csv").write_text("x,y\n0,=a\n2,=a\n3,-1\n5,-1\n")
    Path("new.csv").write_text(
        "=key,x,junk\n007,0,1\n=1+1,5,2\n@me,,3\n1.50,9,oops\nNA,0,4\n,0,5\n"
    )
    command("fit", "train.csv", "--target", "y", "--model", "lda", "--out", "m")
    assert command("predict", "m", "new.csv", "--id", "=key", "--out", "out.csv")[:2] == (0, "")
    result = parse(Path("out.csv").read_text())
    assert result["'=key"].tolist() == ["007", "'=1+1", "'@me", "1.50", "NA", ""]
    assert result["action"].tolist()[:2] == ["'=a", "-1"]


def test_prediction_reads_columns_as_training_did(command):
    rows = "".join(f"{code},{x},{y}\n" for code, y in (("01", 0), ("1", 1)) for x in (1, 2, 4, -99))
    Path("train.csv").write_text("code,x,y\n" + rows)
    Path("new.csv").write_text("x;code\n-99;1\n;1\n2,5;NA\n")
    command(
        "fit", "train.csv", "--target", "y", "--model", "naive-bayes", "--missing=-99", "--out", "m"
    )
    _, output, errors = command("predict", "m", "new.csv")
    close(parse(output)["p_1"], [5 / 6, 5 / 6, 0.5])
    assert errors == ""


def test_a_model_saved_in_python_imputes_on_the_command_line(command):
    X, y = table("iris")
    bc.OneVsRest(bc.LogisticRegression()).fit(X, y).save("m")
    X.assign(petal_width=np.nan).to_csv("gaps.csv", index=False)
    _, output, errors = command("predict", "m", "gaps.csv")
    filled = X.assign(petal_width=X["petal_width"].mean())
    close(parse(output).filter(regex="^p_"), bc.load("m").predict_proba(filled))
    assert "imputes 150 missing cells" in errors


def test_a_header_in_capitals_is_matched_with_a_note(command, model):
    pd.read_csv(PIMA[0]).rename(columns=str.upper).to_csv("loud.csv", index=False)
    _, output, errors = command("predict", model, "loud.csv")
    assert output == command("predict", model, PIMA[0])[1]
    assert "Took columns 'NPREG'" in errors


def test_look_alike_labels_and_row_numbers_are_reported(command):
    frame = pd.read_csv(PIMA[0]).assign(number=range(200))
    frame.loc[0, "type"] = "no"
    frame.to_csv("train.csv", index=False)
    _, _, errors = command("fit", "train.csv", "--target", "type", "--out", "m")
    assert (
        "warning: The target has values that differ only in case, spaces or the like: 'No', 'no'"
        in errors
    )
    assert "'no' only once (line 2)" in errors
    assert "'number' looks like a row number" in errors


@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        (["fit", PIMA[0], "--target", "typ"], "Did you mean 'type'?"),
        (["fit", "absent.csv", "--target", "type"], "Cannot read absent.csv"),
        (["fit", *PIMA, "--model", "forest"], "'naive-bayes'"),
        (["fit", PIMA[0], "--target", "bmi"], "fractional"),
        (["fit", DATA / "penguins.csv", "--target", "sex"], "lines 5, 10"),
        (["fit", DATA / "iris.csv", "--target", "species", "--method", "mle"], "separation"),
        (["fit", "kept", "--target", "type"], "would overwrite an input"),
        (["predict", "model.nc", DATA / "iris.csv"], "no column 'npreg'"),
        (["predict", PIMA[0], PIMA[0]], "not a bayesclf model"),
        (["predict", "model.nc", PIMA[0], "--prevalence", "Yes"], "CLASS=SHARE"),
        (["predict", "model.nc", PIMA[0], "--prevalence", "yes=0.1"], "Did you mean 'Yes'?"),
        (["report", DATA / "iris.csv", "--target", "species", *LOSS], "unknown classes"),
        (["report", *PIMA, "--test", DATA / "iris.csv"], "no column"),
    ],
)
def test_a_refusal_is_one_line_and_spares_the_output(command, model, arguments, phrase):
    Path("kept").write_text("precious")
    status, output, errors = command(*arguments, "--out", "kept")
    assert status != 0
    assert output == ""
    assert re.fullmatch(r"error: [^\n]+\n", errors)
    assert phrase in errors
    assert Path("kept").read_text() == "precious"


def test_the_installed_command_predicts_without_pymc(model):
    run = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "bayesclf", "predict", model, PIMA[0]],
        capture_output=True,
        text=True,
        check=True,
    )
    assert len(parse(run.stdout)) == 200
    assert not re.search(r"\| +(pymc|pytensor)$", run.stderr, re.MULTILINE)
