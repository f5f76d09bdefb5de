"""The flags and commands that lead from a model to a decision, each held to the Python call."""

import io
import os
import re
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupKFold
from support import DATA, close, table

import bayesclf as bc
from bayesclf._io.tables import labelled

X, Y = table("pima_train")
X_NEW, Y_NEW = table("pima_test")
PIMA, NEW = [DATA / "pima_train.csv", "--target", "type"], DATA / "pima_test.csv"
LOSS = ["--loss", DATA / "pima_loss.csv"]
COUNTS = np.arange(200) % 4


def parse(output):
    return pd.read_csv(io.StringIO(output), keep_default_na=False)


@pytest.fixture(scope="module")
def model_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.nc"
    bc.LDA(method="exact", draws=100, random_state=0).fit(X, Y).save(path)
    return path


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch, model_file):
    monkeypatch.chdir(tmp_path)
    Path("model.nc").write_bytes(model_file.read_bytes())


@pytest.fixture
def run(command):
    def succeed(*arguments):
        status, output, errors = command(*arguments)
        assert status == 0, errors
        return output, errors

    return succeed


@pytest.fixture
def no_page(monkeypatch):
    """Drawing takes most of the command's time, and the tests of the jobs look at pages."""
    monkeypatch.setattr(bc.Validation, "html", "")


@pytest.mark.parametrize("through_a_pipe", [False, True])
def test_a_limit_is_on_the_whole_of_a_file_that_comes_in_parts(run, monkeypatch, through_a_pipe):
    monkeypatch.setattr(labelled, "_PART_CELLS", 8_000)  # 400 rows
    rows = pd.concat([X_NEW] * 6, ignore_index=True).assign(worth=np.arange(1_992) + 100.0)
    text = rows.assign(key=rows.index).to_csv(index=False, sep=";", decimal=",")
    if through_a_pipe:
        os.mkfifo("rows.csv")
        threading.Thread(target=Path("rows.csv").write_text, args=[text], daemon=True).start()
    else:
        Path("rows.csv").write_text(text)
    Path("loss.csv").write_text(
        "action,No,Yes\nwait,0,worth\ncall,9,0.7*worth\nvisit,40,0.5*worth\n"
    )
    flags = ["--loss", "loss.csv", "--capacity", "call=300", "visit=50", "--id", "key"]
    output, errors = run("predict", "model.nc", "rows.csv", *flags, "--uncertainty")
    loss, limits = bc.LossMatrix.read("loss.csv"), {"call": 300, "visit": 50}
    expected = bc.load("model.nc").decide(rows, loss, capacity=limits, uncertainty=True)
    pd.testing.assert_frame_equal(parse(output).set_index("key").rename_axis(None), expected)
    worth = expected.attrs["shadow_prices"]["visit"]
    assert "'visit' goes to 50 of 1,992 rows, under a limit of 50." in errors
    assert f"One more would lower the total expected loss by {worth:.6g}." in errors


def test_reasons_follow_the_decisions(run):
    output, _ = run("predict", "model.nc", NEW, "--reasons", 2, "--positive", "No")
    expected = bc.load("model.nc").reasons(X_NEW, 2, "No")
    assert parse(output).iloc[:, -2:].to_dict("list") == expected.to_dict("list")


def test_the_losses_may_be_the_first_sheet_of_the_data(run):
    with pd.ExcelWriter("book.xlsx") as book:
        losses = pd.DataFrame({"No": [0, 10], "Yes": ["bmi", 0]}, ["clear", "treat"])
        losses.to_excel(book, sheet_name="costs")
        X_NEW.to_excel(book, sheet_name="women", index=False)
    output, errors = run("predict", "model.nc", "book.xlsx", "--loss-sheet", "costs")
    close(parse(output)["risk_clear"], parse(output)["p_Yes"] * X_NEW["bmi"])
    assert errors == ""


@pytest.mark.parametrize("model", ["lda", "logistic"])
@pytest.mark.parametrize("data", ["all.csv", "part*.csv"])
def test_a_weight_counts_rows_and_is_no_feature(run, model, data):
    rows = X.assign(type=Y, count=COUNTS * 1.5)
    for name, part in {"all": rows, "part1": rows[:90], "part2": rows[90:]}.items():
        part.to_csv(f"{name}.csv", index=False, sep=";", decimal=",")
    flags = ["--target", "type", "--model", model, "--weight", "count", "--prior", "flat"]
    run("fit", data, *flags, "--out", "m")
    kind = bc.LDA if model == "lda" else bc.LogisticRegression
    expected = kind(prior="flat").fit(X, Y, COUNTS * 1.5).predict_proba(X)
    close(bc.load("m").predict_proba(X), expected, 1e-7)


@pytest.mark.parametrize(
    ("name", "prior"), [("firth", bc.priors.Jeffreys()), ("lasso", bc.priors.Laplace())]
)
def test_a_prior_by_its_kind(run, name, prior):
    run("fit", *PIMA, "--prior", name, "--out", "m")
    expected = bc.LogisticRegression(prior=prior).fit(X, Y).predict_proba(X)
    close(bc.load("m").predict_proba(X), expected)


@pytest.mark.parametrize(("flag", "cv"), [("--groups", GroupKFold(4)), ("--time", "later")])
def test_compare_holds_out_groups_or_periods(run, flag, cv):
    # As text, 10 would come before 9.
    period, fee = 8 + np.arange(200) // 50, 1_000 + np.arange(200)
    rows = X.assign(type=Y, period=period, count=COUNTS, fee=[f"${each:,}.00" for each in fee])
    rows.to_csv("rows.csv", index=False)
    Path("loss.csv").write_text("action,No,Yes\nclear,0,2*fee\ntreat,fee,0\n")
    flags = ["--target", "type", "--model", "lda", "--method", "map", "--prior", "flat"]
    flags += ["--weight", "count", "--loss", "loss.csv", "--drop", "fee", flag, "period"]
    run("compare", "rows.csv", *flags, "--out", "table.csv")
    loss = bc.LossMatrix([[0, 2 * fee], [fee, 0]])
    given = {"loss": loss, "cv": cv, "groups": period, "sample_weight": COUNTS}
    expected, columns = bc.compare({"lda": bc.LDA(prior="flat")}, X, Y, **given), ["elpd", "cost"]
    close(pd.read_csv("table.csv")[columns], expected[columns], 1e-7)


def test_report_follows_its_flags_and_saves_the_winner(run):
    rows = X[["glu"]].assign(type=Y, site=np.arange(200) % 3, fee=1_000.0 + np.arange(200))
    with pd.ExcelWriter("book.xlsx") as book:
        losses = pd.DataFrame({"No": [0, 10], "Yes": ["fee", 0]}, ["clear", "treat"])
        losses.to_excel(book, sheet_name="costs")
        rows.to_excel(book, sheet_name="women", index=False)
    flags = ["--target", "type", "--model", "logistic", "--method", "map", "--prior", "firth"]
    flags += ["--loss-sheet", "costs", "--drop", "fee", "--groups", "site", "--positive", "Yes"]
    flags += ["--capacity", "treat=37", "--title", "Screening", "--currency", "CHF"]
    _, errors = run("report", "book.xlsx", *flags, "--save", "best.nc")
    assert errors.endswith("Wrote report.html and best.nc.\n")
    expected = bc.LogisticRegression(prior=bc.priors.Jeffreys()).fit(X[["glu"]], Y)
    close(bc.load("best.nc").predict_proba(X), expected.predict_proba(X))
    page = Path("report.html").read_text()
    assert re.search(r"<h1[^>]*>Screening<", page)
    assert all(phrase in page for phrase in ("CHF", "37 ", "GroupKFold, 3 splits"))


@pytest.mark.usefixtures("no_page")
def test_validate_gives_the_metrics_of_the_python_call(run):
    counts = np.arange(332) % 3
    X_NEW.assign(type=Y_NEW, count=counts).to_csv("new.csv", index=False)
    flags = ["--target", "type", "--positive", "No", "--weight", "count", "--metrics", "m.csv"]
    output, _ = run("validate", "model.nc", "new.csv", *flags, *LOSS)
    expected = bc.validate(bc.load("model.nc"), X_NEW, Y_NEW, LOSS[1], "No", sample_weight=counts)
    close(pd.read_csv("m.csv", index_col="metric"), expected.metrics)
    assert output.startswith(repr(expected))
    assert re.search(rf"^auc +{expected.metrics.loc['auc', 'estimate']:.4f} ", output, re.MULTILINE)
    assert Path("validation.html").exists()


@pytest.mark.usefixtures("no_page")
@pytest.mark.parametrize("given", [["risk"], ["0=rest"], ["1=risk", "--probability", "0=rest"]])
def test_validate_takes_probabilities_from_columns(run, given):
    percent = (100 * bc.load("model.nc").predict_proba(X_NEW)[:, 1]).clip(1, 99).round()
    rows = {"ill": (Y_NEW == "Yes") * 1, "risk": [f"{each:g}%" for each in percent], "note": "?"}
    pd.DataFrame(rows).assign(rest=1 - percent / 100).to_csv("new.csv", index=False)
    run("validate", "new.csv", "--target", "ill", "--probability", *given, "--metrics", "m.csv")
    auc = pd.read_csv("m.csv", index_col="metric").loc["auc", "estimate"]
    close(auc, roc_auc_score(Y_NEW, percent))


@pytest.mark.parametrize("slope", [True, False])
def test_a_recalibrated_file_predicts_and_reads_as_the_original_did(run, slope):
    rows = X_NEW.assign(type=Y_NEW == "Yes", skin=X_NEW["skin"].mask(X_NEW.index < 9, -99))
    rows[:150].to_csv("old.csv", index=False)
    rows[::2].assign(count=2).to_csv("new.csv", index=False)
    run("fit", "old.csv", "--target", "type", "--missing=-99", "--out", "m")
    flags = ["--target", "type", "--weight", "count", *([] if slope else ["--intercept-only"])]
    output, _ = run("recalibrate", "m", "new.csv", *flags, "--out", "new.nc")
    rows = rows.replace({"skin": {-99: np.nan}})[::2]
    expected = bc.load("m").recalibrate(rows, rows["type"], 2, slope=slope)
    assert f"{expected.summary().loc['intercept', 'se']:.4f}" in output
    output, errors = run("predict", "new.nc", "new.csv")
    close(parse(output)["p_True"], expected.predict_proba(rows)[:, 1])
    assert "imputes 5 missing cells" in errors


PREDICT, VALIDATE = ["predict", "model.nc", NEW], ["validate", "model.nc", NEW, "--target"]


@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        ([*PREDICT, "--capacity", "Yes=1", "No=1"], "to 2 rows in all, but 332"),
        ([*PREDICT, *LOSS, "--capacity", "trat=1"], "Did you mean 'treat'?"),
        ([*PREDICT, "--capacity", "Yes=-1"], "0 or more"),
        ([*PREDICT, "--capacity", "Yes=0.1"], "ACTION=ROWS"),
        ([*PREDICT, "--loss", "named.csv"], "no column 'fee', which the loss names"),
        (["predict", "model.nc", "gap.csv", "--loss", "named.csv"], "empty (missing) in line 3"),
        (["predict", "model.nc", "word.csv", "--loss", "named.csv"], "'soon' on line 3"),
        ([*PREDICT, "--loss-sheet", "costs"], "not a workbook"),
        ([*PREDICT, "--loss", NEW], "--loss-sheet"),
        ([*PREDICT, "--positive", "Yes"], "Add --reasons"),
        ([*PREDICT, "--reasons", "1", "--positive", "yes"], "Did you mean 'Yes'?"),
        (["fit", *PIMA, "--model", "lda", "--prior", "lasso"], "Use one of weak, flat, auto."),
        (["fit", *PIMA, "--model", "additive", "--prior", "weak"], "Leave it out"),
        (["fit", *PIMA, "--prior", "horseshoe"], "--method mcmc"),
        (["fit", *PIMA, "--weight", "type"], "are both type"),
        (["fit", "gap.csv", "--target", "type", "--weight", "fee"], "line 3"),
        (["compare", *PIMA, "--groups", "age", "--time", "npreg"], "one of the two"),
        ([*VALIDATE, "age"], "one of the model's features"),
        ([*VALIDATE, "type", "--by", "ward"], "no column 'ward'"),
        ([*VALIDATE, "type", "--probability", "ped"], "DATA alone"),
        (["validate", NEW, "--target", "type", "--probability", "ped"], "between 0 and 1 in lines"),
        (["recalibrate", "model.nc", "gap.csv", "--target", "type"], "none of class 'Yes'"),
    ],
)
def test_a_refusal_is_one_line_and_writes_nothing(command, arguments, phrase):
    Path("named.csv").write_text("action,No,Yes\nclear,0,fee\ntreat,1,0\n")
    for name, cell in {"gap": "", "word": "soon"}.items():
        X[:3].assign(type="No", fee=[1, cell, 2]).to_csv(f"{name}.csv", index=False)
    status, output, errors = command(*arguments, "--out", "result")
    assert (bool(status), output, Path("result").exists()) == (True, "", False)
    assert re.fullmatch(r"error: [^\n]+\n", errors)
    assert phrase in errors
