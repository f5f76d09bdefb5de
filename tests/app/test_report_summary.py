"""The report's first page and its arguments, against values worked out apart from it."""

import re
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from scipy import stats
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import ShuffleSplit
from support import DATA, close, refused, table

import bayesclf as bc
from bayesclf._app.report import notebook, page
from bayesclf._app.report.one_column import OneColumnRule
from bayesclf._app.report.rule import bands
from bayesclf._core.errors import InputError
from bayesclf._data.training import read_training
from bayesclf._estimators.loading import load_with_reading

pytestmark = pytest.mark.usefixtures("in_a_scratch_folder")

# A call costs 12, and spares a loss of 100, so it pays from a chance of 12%.
CALLS = bc.LossMatrix([[100, 0], [12, 12]], ["wait", "call"], ["left", "stayed"])
LOANS = bc.LossMatrix([["0.5*amount", -100], [0, 0]], ["approve", "decline"], ["left", "stayed"])
SECTIONS = page._SECTIONS


def customers(rows, seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "size": rng.choice(["21-50", "<=20", ">50"], rows),
            "tenure": rng.normal(30, 8, rows).round(),
            "noise": rng.normal(size=rows),
        }
    )
    log_odds = -3.5 + 3 * (frame["size"] == ">50") - 0.03 * (frame["tenure"] - 30)
    return frame.assign(status=np.where(rng.logistic(size=rows) < log_odds, "left", "stayed"))


TRAIN, TEST = customers(600, 0), customers(1000, 1)
LEFT = (TEST["status"] == "left").to_numpy()


@pytest.fixture
def make(monkeypatch):
    """A report with only the `sections` that a test reads, and no figures, which take long."""

    def report(data=TRAIN, target="status", sections=(), **options):
        monkeypatch.setattr(page, "_SECTIONS", {name: SECTIONS[name] for name in sections})
        monkeypatch.setattr("bayesclf._app.pages.blocks._embed", lambda _: "")
        settings = {"models": "logistic", "method": "map", "progress": False}
        return bc.report(data, target, **settings | options)

    return report


def words(report, selector):
    found = BeautifulSoup(report.html, "html.parser").select_one(selector)
    return " ".join(found.get_text(" ").split())


def chances(report, rows=TEST):
    return report.models[report.best].predict_proba(rows)[:, 0]


def test_the_first_page_gives_the_rule_its_saving_and_its_interval(make):
    report = make(test=TEST, loss=CALLS, title="Whom to call", currency="£")
    called = chances(report) > 0.12
    assert words(report, "h1") == "Whom to call"
    rule = words(report, ".rule")
    assert "Choose “call” when the chance of “left” is above 12%" in rule
    assert f"That is {called.sum()} of every 1,000 rows; the rest get “wait”" in rule
    assert (
        f"{LEFT[called].mean():.0%} turned out “left”, which is {called[LEFT].mean():.0%}" in rule
    )
    saved = 12 - np.where(called, 12, 100 * LEFT)
    assert f"£{saved.sum():,} for every 1,000 rows" in words(report, ".saving")
    assert "always choosing “call”" in words(report, ".saving")
    low, high = stats.norm.interval(0.95, saved.sum(), 1000 * stats.sem(saved))
    assert f"Between £{low:,.0f} and £{high:,.0f}" in words(report, ".certainty")
    assert repr(report).startswith("What should we do? Choose “call”")

    simple = np.where(TEST["size"] == ">50", 12, 100 * LEFT)
    saving = words(report, ".saving")
    assert "chooses “call” if “size” is “>50”, or else “wait”" in saving
    assert f"a rule on one column £{simple.sum():,}" in saving
    assert f"better than the model, by £{12_000 - saved.sum() - simple.sum():.2f}" in saving
    assert "a rule on one column, given below, costs clearly less" in rule


def test_a_model_that_saves_nothing_is_not_recommended(make):
    report = make(drop=["size", "tenure"], test=TEST, currency="£", sections=["comparison"])
    assert "Keep it simple: always choose “stayed”" in words(report, ".rule")
    assert "Nothing" in words(report, ".saving")
    assert "counts mistakes and not £" in words(report, ".saving")
    assert "predicts worse than the class proportions" in words(report, "#comparison")
    assert "Here they do worse" in words(report, ".trust")


def test_a_good_model_of_a_rare_event_asks_for_losses_rather_than_being_dismissed(make):
    more = customers(600, 2).assign(status="stayed")
    report = make(pd.concat([TRAIN, more]), test=TEST)
    p = chances(report)
    assert p.max() < 0.5
    rule = words(report, ".rule")
    assert "First say what a miss and a false alarm cost" in rule
    assert f"hold {LEFT[np.argsort(-p)[:100]].sum() / LEFT.sum():.0%} of them" in rule


def test_thresholds_are_where_the_best_action_changes():
    losses = np.random.default_rng(0).normal(size=(30, 5, 2))
    for matrix in losses:
        found = bands(matrix, np.zeros(5), event=1)
        assert (found[0].high, found[-1].low) == (1, 0)
        for action, low, high in found:
            for p in (low + 1e-9, high - 1e-9):
                assert (matrix @ [1 - p, p]).argmin() == action


@pytest.mark.parametrize("room", [np.inf, 0.2])
def test_the_rule_on_one_column_is_the_cheapest_of_all(room):
    X, y = (part[:60] for part in table("pima_train"))
    training, sick = read_training(X, y), (y == "Yes").to_numpy()
    losses = np.array([[0.0, 3], [1, 0]])

    def cost(side):
        gains = np.where(sick, 3, -1)
        total, left = 3 * sick.sum(), room * len(y)
        for own in sorted([side, ~side], key=lambda own: -gains[own].mean()):
            taken = min(left, own.sum()) if gains[own].mean() > 0 else 0
            total, left = total - taken * gains[own].mean(), left - taken
        return total

    least = min(cost((X[c] > cut).to_numpy()) for c in X for cut in np.unique(X[c])[:-1])
    rule = OneColumnRule(training.schema, training.classes, losses, np.array([np.inf, room]))
    column, cut = re.fullmatch("“(.*)” is above (.*)", rule.fit(X, y).condition(1)).groups()
    close(cost((X[column] > float(cut)).to_numpy()), least)


def test_boosting_shows_what_a_straight_line_gives_up_but_cannot_win(make):
    x = np.random.default_rng(0).normal(size=(800, 2))
    y = x[:, 0] * x[:, 1] > 0
    report = make(x[:400], y[:400], test=(x[400:], y[400:]), sections=["comparison"])
    assert "Yes The chances come from logistic regression" in words(report, ".yardstick")
    scores = re.search(r"boosting \(yardstick\) \S+ (\S+)", words(report, "#comparison"))
    assert float(scores[1]) > 0.9
    assert [report.best] == [*report.models] == [*report.comparison.index] == ["logistic"]


def test_weights_do_not_let_boosting_learn_the_rows_by_heart(make):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(100, 3)), np.arange(100) % 2
    report = make(X, y, sample_weight=np.full(100, 5), sections=["comparison"])
    scores = re.search(r"boosting \(yardstick\) \S+ (\S+)", words(report, "#comparison"))
    assert float(scores[1]) < 0.65
    assert "left out only once" in words(report, "#answer")


def test_the_additive_model_is_tried_and_finds_a_peak(make):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"dose": rng.uniform(0, 10, 800), "noise": rng.normal(size=800)})
    X["cured"] = rng.logistic(size=800) < np.where(abs(X["dose"] - 5) < 1, 3, -2) + 2 * (X.dose < 1)
    report = make(X[:400], "cured", test=X[400:], models=None, prior="auto")
    assert report.best == "additive"
    assert report.models["logistic"].prior == "auto"
    assert re.search(r"dose highest around [45]\.", words(report, ".drivers"))


@pytest.mark.parametrize("model", [bc.QDA(), bc.OneVsRest(bc.QDA())], ids=["qda", "wrapped"])
def test_a_model_with_no_exact_shares_still_has_drivers(make, model):
    rng = np.random.default_rng(0)
    y = np.arange(400) % 2
    X = pd.DataFrame({"noise": rng.normal(size=400), "spread": rng.normal(0, 1 + 3 * y)})
    report = make(X[:200], y[:200], test=(X[200:], y[200:]), models={"own": model})
    assert "What drives it? “spread” These" in words(report, ".drivers")
    assert "spread lowest around" in words(report, ".drivers")


def test_a_rare_class_with_too_many_events_is_not_trusted(make):
    rng = np.random.default_rng(0)

    def rows(sizes):
        y = np.repeat(["a", "b", "rare"], sizes)
        return rng.normal(y == "b", 1)[:, None], y

    X, y = rows([1976, 1976, 49])
    report = make(X, y, test=rows([1960, 1960, 80]), models="lda", method="exact", draws=100)
    trust = words(report, ".trust")
    assert trust.startswith("Can the fit be trusted? With care")
    expected = float(
        re.search(r"“rare” has 80 rows, where the probabilities expect (\S+)\.", trust)[1]
    )
    assert 47 < expected < 52


def test_a_rare_event_text_features_signs_and_imputed_cells(make):
    test = TEST.assign(tenure=TEST["tenure"].mask(TEST.index % 2 == 0))
    options = {"method": "laplace", "draws": 200, "sections": ["parameters", "uncertain"]}
    report = make(test=test, **options)
    p = chances(report, test)
    assert f"How good? AUC {roc_auc_score(LEFT, p):.2f}" in words(report, "#answer")
    assert "% right" not in repr(report)

    parsed = BeautifulSoup(report.html, "html.parser")
    captions = " ".join(image["alt"] for image in parsed("img"))
    assert ("each level of “size”" in captions, "noise" in captions) == (True, False)
    assert ("coef[size: >50]" in parsed.text, "=>" in parsed.text) == (True, False)
    assert "size highest for “>50”" in words(report, ".drivers")


def test_imputed_rows_are_marked_among_the_least_certain(make):
    X, y = table("pima_test")
    X = X.assign(glu=X["glu"].mask(X.index % 2 == 0))
    report = make(*table("pima_train"), test=(X, y), sections=["uncertain"])
    listed = BeautifulSoup(report.html, "html.parser").select_one("#uncertain table")
    assert listed("th", scope="col")[-1].text == "imputed cells"
    marks = {int(row.th.text): row("td")[-1].text for row in listed.tbody("tr")}
    assert marks == {row: "" if row % 2 else "glu" for row in marks}
    assert {*marks.values()} == {"", "glu"}


def test_a_capacity_limits_the_rule_and_the_rules_that_it_is_set_against(make):
    # Were ties served in order, the rule on one column would seem to find only leavers.
    test = TEST.sort_values("status")
    report = make(test=test, loss=CALLS, capacity={"call": 100}, currency="USD")
    p = chances(report)
    top = np.argsort(-p)[:100]
    cost = 100 * 12 + 100 * (LEFT.sum() - LEFT[top].sum())
    at_random = 100 * 12 + 0.9 * 100 * LEFT.sum()
    rule, saving = words(report, ".rule"), words(report, ".saving")
    assert "“call” for the 100 rows where the chance of “left” is highest" in rule
    assert f"one more would save about {100 * np.sort(p)[-101] - 12:.2f} USD" in rule
    assert f"{at_random - cost:,.0f} USD for every 1,000 rows" in saving
    assert "choosing “call” at random" in saving
    close(report.comparison["cost"], [cost / 1000])
    simple = float(re.search(r"a rule on one column (\S+)", saving)[1].replace(",", ""))
    assert abs(simple - cost) < 2_000


def test_a_loss_may_name_a_dropped_column_of_a_file(make):
    amounts = np.tile([200.0, 800.0, 1800.0], 400)
    TRAIN.assign(amount=amounts[:600]).to_csv("train.csv", sep=";", decimal=",", index=False)
    TEST.assign(amount=amounts[:1000]).to_csv("test.csv", sep=";", decimal=",", index=False)
    report = make("train.csv", test="test.csv", loss=LOANS, drop="amount", positive="stayed")
    assert "amount" not in report.models["logistic"].feature_names_in_
    approved = chances(report) < 100 / (100 + 0.5 * amounts[:1000])
    costs = approved * np.where(LEFT, 0.5 * amounts[:1000], -100)
    close(report.comparison["cost"], [costs.mean()])
    rule = words(report, ".rule")
    assert "“approve” when the chance of “stayed” is above the row's own threshold" in rule
    assert "typically 80%" in rule
    assert "“amount”, and is from 50% to 90%" in rule


def test_a_weight_counts_as_so_many_rows(make):
    train, test = (own.assign(n=own.index % 3) for own in (TRAIN, TEST))
    test.to_csv("test.csv", index=False)
    weighted = make(train, test="test.csv", sample_weight="n", loss=CALLS, sections=["data"])
    train, test = (own.loc[own.index.repeat(own["n"])].drop(columns="n") for own in (train, test))
    repeated = make(train, test=test, loss=CALLS)
    for part in (".rule", ".saving"):
        assert words(weighted, part) == words(repeated, part)
    assert words(weighted, ".certainty strong") == words(repeated, ".certainty strong")
    assert "200 rows of weight zero" in words(weighted, "#data")


def test_later_periods_leave_the_first_unscored(make):
    data = TRAIN.assign(month=TRAIN.index // 200)
    options = {"cv": "later", "groups": "month", "loss": CALLS, "capacity": {"call": 60}}
    report = make(data, **options, sections=["data"])
    X, y = TRAIN.drop(columns="status"), TRAIN["status"]
    p = [
        bc.LogisticRegression().fit(X[:end], y[:end]).predict_proba(X[end : end + 200])[:, 0]
        for end in (200, 400)
    ]
    called = stats.rankdata(-np.concatenate(p)) <= 40
    close(report.comparison["cost"], [np.where(called, 12, 100 * (y[200:] == "left")).mean()])
    assert "400 of the 600 rows, each predicted by a fit to earlier" in words(report, ".certainty")
    assert "No split tests 200 rows" in words(report, "#data")


def test_the_winner_is_saved_with_the_page_or_not_at_all(make, command, monkeypatch):
    monkeypatch.setattr(page, "_SECTIONS", {})
    files = [DATA / "pima_train.csv", "--test", DATA / "pima_test.csv", "--save", "model.nc"]
    options = ["--target", "type", "--model", "lda", "--method", "map", "--missing=-99"]
    assert command("report", *files, *options)[0] == 0
    loaded, reading = load_with_reading("model.nc")
    X, y = table("pima_train")
    close(loaded.predict_proba(X), bc.LDA().fit(X, y).predict_proba(X))
    assert reading["missing"] == ["-99"]

    def disk_full(*_):
        raise InputError("No space")

    before = Path("model.nc").read_bytes()
    monkeypatch.setattr(bc.Report, "save", disk_full)
    with refused("No space"):
        make(test=TEST, out="other.html", save="model.nc")
    assert Path("model.nc").read_bytes() == before


@pytest.mark.parametrize(
    "options",
    [
        {"cv": "later", "groups": "month", "capacity": {"approve": 300}, "drop": ["n"]},
        {
            # It splits otherwise at each call, but alike in each run of the tests.
            "cv": ShuffleSplit(1, test_size=0.3, random_state=np.random.RandomState(0)),
            "sample_weight": "n",
            "prior": "flat",
        },
    ],
    ids=["periods and a capacity", "weights and an unseeded splitter"],
)
def test_the_notebook_repeats_what_was_asked_for(make, monkeypatch, options):
    # Other tests run a notebook in its kernel. Here its code runs in this process, without plots.
    monkeypatch.setattr(notebook, "execute", lambda *_, **__: None)
    amounts = np.random.default_rng(0).integers(200, 900, len(TRAIN))
    TRAIN.assign(month=TRAIN.index % 3, n=TRAIN.index % 4, amount=amounts).to_csv(
        "data.csv", index=False
    )
    report = make("data.csv", loss=LOANS, positive="left", notebook="n.ipynb", **options)
    cells = nbformat.read("n.ipynb", as_version=4).cells
    names = {}
    with pd.option_context("display.html.use_mathjax", True):
        for code in (cell.source for cell in cells if cell.cell_type == "code"):
            if code.startswith("bc.decision.realised_cost"):
                costs = eval(code, names)
            elif not code.startswith("bc.plots"):
                exec(code, names)
    close(names["ranking"]["elpd"], report.comparison["elpd"])
    close(costs["cost"].iloc[0], report.comparison["cost"].iloc[0])
