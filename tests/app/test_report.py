"""The report's sentences and tables, against values worked out apart from it."""

import ast
from pathlib import Path

import matplotlib as mpl
import matplotlib.pyplot as plt
import nbformat
import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from support import DATA, ROOT, blobs, close, mixed, refused, table

import bayesclf as bc
from bayesclf._app.pages import formatting
from bayesclf._app.report import page as report_page
from bayesclf._app.report.notebook import execute

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("in_a_scratch_folder")]

PIMA = [DATA / "pima_train.csv", "--target", "type"]
HOSTILE = "<img src=x onerror=alert(1)> $\\x$ \"'''{{ 7 * 7 }}\n"


@pytest.fixture
def only_the_answer(monkeypatch):
    """Without the sections, whose figures take long to draw."""
    monkeypatch.setattr(report_page, "_SECTIONS", {})


def quick(*arguments, **options):
    return bc.report(*arguments, **{"method": "map", "progress": False} | options)


def parse(html):
    page = BeautifulSoup(html, "html.parser")
    assert "could not be drawn" not in page.text
    assert "could not be worked out" not in page.text
    return page


def text(page, section):
    return " ".join(page.find(id=section).text.split())


def row_of(page, section, title):
    return [cell.text for cell in page.find(id=section).find("th", string=title).parent("td")]


def test_the_scores_and_decisions_on_test_rows(command):
    options = [
        "--test",
        DATA / "pima_test.csv",
        "--loss",
        DATA / "pima_loss.csv",
        "--method",
        "mle",
    ]
    status, _, progress = command("report", *PIMA, *options)
    page = parse(Path("report.html").read_text())
    assert (status, "fitting: logistic (4 of 4)" in progress) == (0, True)
    # R makes 78, 67 and 66 errors on these 332 rows.
    for title, errors in {"QDA": 78, "LDA": 67, "Logistic regression": 66}.items():
        assert row_of(page, "comparison", title)[1] == f"{1 - errors / 332:.3f}"
    X, y = table("pima_test")
    p = bc.LogisticRegression(method="mle").fit(*table("pima_train")).predict_proba(X)[:, 1]
    cost = np.where(p < 0.08, 5 * (y == "Yes"), np.where(p > 0.6, y == "No", 0.4))
    answer = text(page, "answer")
    assert answer.startswith("Which model? Logistic regression Of 4 models")
    for phrase in (
        "cannot tell it from LDA",
        "80.1% right",
        f"“No” gets {223 / 332:.1%}",
        f"{cost.mean():.3f} ± {standard_error(cost):.3f} a row",
        "“refer” costs 0.400",
        "point estimate",
    ):
        assert phrase in answer
    assert row_of(page, "decisions", "always refer")[:2] == ["0.400", "0"]
    # The header is line 1.
    assert row_of(page, "uncertain", str(np.abs(p - 0.5).argmin() + 2))[1] == "refer"


def standard_error(values):
    return values.std(ddof=1) / len(values) ** 0.5


@pytest.mark.usefixtures("only_the_answer")
def test_without_test_rows_noise_is_not_praised():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(60, 25)), np.arange(60) % 2
    report = quick(X, y, models=["qda"])
    assert report.models["qda"].score(X, y) > 0.95
    assert report.comparison.loc["qda", "accuracy"] < 0.7
    assert "do not clearly beat the class shares" in " ".join(repr(report).split())


def test_the_data_are_described_and_an_odd_row_is_found(command):
    frame = pd.read_csv(DATA / "penguins.csv").assign(tag=[f"bird {j}" for j in range(344)])
    frame.loc[17, "body_mass_g"] = 9999
    Path("birds.csv").write_text("Survey of 2009\n\n" + frame.to_csv(index=False))
    options = ["--id", "tag", "--model", "naive-bayes", "--method", "exact"]
    assert command("report", "birds.csv", "--target", "species", *options)[0] == 0
    page = parse(Path("report.html").read_text())
    assert "19 cells are missing, in 11 rows; “sex” lacks most" in text(page, "data")
    assert "birds.csv: Skipped line 1" in text(page, "data")
    assert row_of(page, "data", "Chinstrap")[:2] == ["68", "19.8%"]
    assert row_of(page, "novel", "bird 17")[2] == "body_mass_g = 9999"


def test_a_model_that_fails_is_explained_and_the_rest_go_on():
    with pytest.warns(bc.BayesclfWarning, match="logistic could not be fitted"):
        report = quick(DATA / "iris.csv", "species", method="mle", models=["logistic", "lda"])
    assert (report.best, list(report.failures)) == ("lda", ["logistic"])
    assert "separation" in text(parse(report.html), "comparison")
    with refused("No model is left", "separation"):
        quick(DATA / "iris.csv", "species", method="mle", models="logistic")


@pytest.mark.usefixtures("only_the_answer")
def test_cheaper_decisions_outrank_a_better_log_score():
    rng = np.random.default_rng(0)
    y = np.arange(6000) % 3
    # Only QDA can find the narrow class 2, but a few wild rows ruin its log score.
    x = rng.normal(np.array([-1, 1, 0])[y], np.array([1, 1, 0.1])[y])
    x[3002::300] = 3.0
    loss = bc.LossMatrix([[0, 0, 3], [1, 1, 0]], ["pass", "stop"], [0, 1, 2])
    test = x[3000:, None], y[3000:]
    report = quick(x[:3000, None], y[:3000], test=test, loss=loss, models=["lda", "qda"])
    assert (report.comparison.index[0], report.best) == ("lda", "qda")
    assert "LDA has the better log score" in " ".join(repr(report).split())


@pytest.mark.usefixtures("only_the_answer")
def test_repeated_rows_miscalibration_and_rare_classes_are_doubted():
    X, y = table("pima_train")
    X = X.assign(**{f"copy {j}": X["glu"] for j in range(6)})
    y = y.mask(X.index < 3, "Maybe")
    answer = " ".join(repr(quick(X, y, test=(X, y), models="naive-bayes")).split())
    for phrase in (
        "With care",
        "200 of the scored rows also",
        "more than chance",
        "rows of “Maybe”",
    ):
        assert phrase in answer


def answer_of(*arguments, **options):
    return " ".join(repr(quick(*arguments, **options)).split())


@pytest.mark.usefixtures("only_the_answer")
def test_repeats_count_only_beyond_chance():
    X, y = table("iris")
    X = X.iloc[:, :2] + np.random.default_rng(0).normal(0, 0.01, (150, 2))
    twice = pd.concat([X, X]), pd.concat([y, y])
    assert "150 of the scored rows repeat" in answer_of(*twice, models="lda")
    assert "scored rows also" not in answer_of(X.round(), y, test=(X.round(), y), models="lda")


@pytest.mark.usefixtures("only_the_answer")
def test_the_artefact_of_leaving_out_is_named():
    X = pd.get_dummies(pd.DataFrame({"g": list("ab") * 50}), sparse=True, drop_first=True)
    answer = answer_of(X, list("ppqq") * 25, method="exact", models="naive-bayes", drop=None)
    assert ("artefact" in answer, "clearly less" in answer) == (True, False)


def test_losses_by_row_that_are_all_alike_give_the_same_answer(monkeypatch):
    monkeypatch.setattr(report_page, "_SECTIONS", {"priors": report_page._SECTIONS["priors"]})
    X, y = (part[:60] for part in table("pima_train"))
    loss = np.array([[0, 500], [1, 0]])
    single, by_row = (
        text(parse(quick(X, y, loss=v, models="logistic").html), "priors")
        for v in (loss, np.tile(loss, (60, 1, 1)))
    )
    assert single == by_row
    changed = bc.LogisticRegression().fit(X, y).prior_sensitivity(X, y, loss)["changed_decisions"]
    assert f"changes {changed.max():.1%} of the decisions" in single


def test_the_best_model_gets_intervals_despite_missing_cells():
    X, y = mixed(classes=2, rows=120, missing=0.05)
    report = quick(X[["height", "weight"]], y, method="auto", models="lda", notebook="n.ipynb")
    checked_outputs(nbformat.read("n.ipynb", as_version=4))
    assert report.models["lda"].method == "laplace"
    page = parse(report.html)
    assert row_of(page, "comparison", "LDA")
    assert "scores are those of its mode" in text(page, "diagnostics")
    assert page.find(id="uncertain").img
    assert "missing cells" in text(page, "uncertain")


def test_a_report_changes_no_state_and_repeats(capsys):
    figure, settings = plt.figure(), dict(mpl.rcParams)
    X, y = blobs(2, 1)
    first = quick(X, y, method="exact", models="lda", random_state=None)
    seed = int(text(parse(first.html), "versions").split()[4].rstrip(";"))
    assert quick(X, y, method="exact", models="lda", random_state=seed).html == first.html
    assert (plt.get_fignums(), plt.gcf(), dict(mpl.rcParams)) == ([figure.number], figure, settings)
    assert capsys.readouterr() == ("", "")
    plt.close(figure)


def test_letters_that_matplotlib_lacks_are_left_to_the_browser():
    X, y = blobs(2, 1)
    page = parse(quick(pd.DataFrame({"身長": X[:, 0]}), y, models="lda", notebook="n.ipynb").html)
    assert page.find(id="parameters").img["src"].startswith("data:image/svg+xml")
    saved = Path("n.ipynb").read_text()
    assert ("身長</text>" in saved, "UserWarning" in saved) == (True, False)


def checked_outputs(notebook):
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert not [output for output in outputs if output.output_type == "error"]
    assert sum("image/png" in output.get("data", ()) for output in outputs) >= 7
    return outputs


def printed(notebook, code, folder="."):
    """What an added last cell prints, when the whole notebook is run again."""
    notebook.cells.append(nbformat.v4.new_code_cell(code))
    execute(notebook, Path(folder))
    return ast.literal_eval(notebook.cells[-1].outputs[0].text)


def test_a_users_text_stays_text_in_the_page_and_the_notebook():
    X, y = mixed(classes=2)
    X = X.rename(columns={"height": f"h{HOSTILE}"}).replace({"red": f"r{HOSTILE}"})
    y = pd.Series(y, name=f"t{HOSTILE}").replace({"p": f"p{HOSTILE}"})
    X.index = y.index = [f"{j}{HOSTILE}" for j in range(len(X))]
    amounts = np.linspace(1, 3, len(X))
    loss = bc.LossMatrix([[0, amounts], [1, 0]], [f"a{HOSTILE}", "b"], sorted({*y}))
    prior = bc.priors.NormalInverseWishart(covariance_rows=9)
    models = {
        f"m{HOSTILE}": bc.LDA(method="exact", prior=prior),
        "nb": bc.NaiveBayes({"owner": "categorical"}),
    }
    Path("n_data.parquet").write_text("precious")
    report = quick(X, y, loss=loss, models=models, out="page.html", notebook="n.ipynb")
    page = parse(Path("page.html").read_text())
    assert not page.find(onerror=True)
    assert page.title.text == f"Classifying t{HOSTILE}"
    assert Path("n_data.parquet").read_text() == "precious"
    notebook = nbformat.read("n.ipynb", as_version=4)
    assert not any(
        "onerror" in cell.source for cell in notebook.cells if cell.cell_type == "markdown"
    )
    for output in checked_outputs(notebook):
        assert not parse(output.get("data", {}).get("text/html", "")).find(onerror=True)
    close(printed(notebook, 'print(ranking["cost"].tolist())'), report.comparison["cost"])


def test_the_notebook_reads_the_users_file_and_can_be_edited(command):
    frame = pd.read_csv(PIMA[0])[["glu", "bmi", "age", "type"]]
    frame.loc[5, "bmi"] = -99
    Path("work").mkdir()
    frame.to_csv("work/d.csv", sep=";", decimal=",", index=False)
    options = ["--missing=-99", "--drop", "age", "--method", "map", "--notebook", "work/n.ipynb"]
    assert command("report", "work/d.csv", "--target", "type", "--model", "lda", *options)[0] == 0
    notebook = nbformat.read("work/n.ipynb", as_version=4)
    checked_outputs(notebook)
    assert "bayesclf._" not in "".join(cell.source for cell in notebook.cells)
    Path("work").rename("moved")
    for cell in notebook.cells:
        cell.source = cell.source.replace("bc.LDA(", "bc.QDA(").replace(
            "forest(models['lda'], scale_by=X)", "forest(best)"
        )
    code = "print((type(best).__name__, list(X), int(X.isna().sum().sum())))"
    assert printed(notebook, code, "moved") == ("QDA", ["glu", "bmi"], 1)


@pytest.mark.nuts
def test_chains_that_fail_their_checks_are_not_trusted(command):
    options = ["--model", "logistic", "--method", "mcmc", "--draws", "50", "--chains", "2"]
    assert command("report", *PIMA, "--test", DATA / "pima_test.csv", *options)[0] == 0
    page = parse(Path("report.html").read_text())
    assert "Not yet" in text(page, "answer")
    assert "stability" in text(page, "uncertain")
    assert "did not pass the sampler diagnostics" in text(page, "diagnostics")


def test_numeric_labels_match_however_they_are_written(command):
    pd.read_csv(PIMA[0]).replace({"No": "-1", "Yes": "+1"}).to_csv("signs.csv", index=False)
    Path("loss.csv").write_text("action,+1,-1\nclear,5,0\ntreat,0,1\n")
    options = ["--test", "signs.csv", "--loss", "loss.csv", "--method", "map", "--model", "lda"]
    assert command("report", "signs.csv", "--target", "type", *options)[0] == 0
    assert row_of(parse(Path("report.html").read_text()), "decisions", "clear") == ["0", "5"]


@pytest.mark.parametrize(
    ("options", "phrase"),
    [
        ({"target": "typ"}, "Did you mean 'type'?"),
        ({"models": ["forest"]}, "'naive-bayes'"),
        ({"models": {"tree": object()}}, "compare"),
        ({"method": "nuts"}, "'mcmc'"),
        ({"test": pd.read_csv(PIMA[0]).drop(columns="age")}, "lacks column 'age'"),
        ({"target": pd.read_csv(PIMA[0])["type"]}, "still holds the target"),
        ({"out": "absent/page.html"}, "no folder"),
        ({"out": "same", "notebook": "./same"}, "two names"),
        ({"out": "same", "save": "./same"}, "page and the model"),
        ({"save": "absent/model.nc"}, "no folder"),
        ({"positive": "yes"}, "Did you mean 'Yes'?"),
        ({"groups": "clinic"}, "no column 'clinic'"),
        ({"groups": [1, 2]}, "one value for each row"),
        ({"cv": "later"}, "Give groups too"),
        ({"cv": 5, "test": pd.read_csv(PIMA[0])}, "one or the other"),
        ({"sample_weight": "count"}, "no column 'count'"),
        ({"capacity": {"treat": 5}}, "unknown action 'treat'"),
        ({"capacity": {"Yes": 5, "No": 5}}, "impossible"),
        ({"capacity": {"Yes": 5}, "sample_weight": "age"}, "cannot go with weights"),
        ({"loss": [[0, "2*amount"], [1, 0]]}, "column 'amount'"),
        ({"prior": "strong"}, "None of the models"),
        ({"prior": "flat", "models": {"own": bc.LDA()}}, "their own"),
        ({"currency": 5}, "Give text"),
    ],
)
def test_a_wrong_request_is_refused_before_any_fit(capsys, options, phrase):
    with refused(phrase):
        bc.report(pd.read_csv(PIMA[0]), **{"target": "type"} | options)
    assert "fitting" not in capsys.readouterr().err


def test_the_demos_table_is_the_projects():
    assert (ROOT / "bayesclf/_app/report/penguins.csv").read_bytes() == (
        DATA / "penguins.csv"
    ).read_bytes()


def test_numbers_are_rounded_honestly():
    assert [formatting.percent(share) for share in (0, 0.0004, 0.5, 0.99996, 1)] == [
        "0%",
        "0.04%",
        "50.0%",
        "99.996%",
        "100%",
    ]
    assert [formatting.number(value) for value in (0.09996, 12345.6, -2e-7)] == [
        "0.100",
        "12,346",
        "-2e-07",
    ]
    assert formatting.with_error(42.71, 10.2).split() == ["43", "±", "10"]
