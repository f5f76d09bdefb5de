"""Columns of text in plots: as the feature that is shown, and in labels."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text
from support import close, refused

import bayesclf as bc
from bayesclf import plots

RATES = {"<=20": 0.1, "21-50": 0.5, ">50": 0.9}
rng = np.random.default_rng(0)
X = pd.DataFrame({"noise": rng.normal(size=300), "size": rng.choice([*RATES], 300)})
X["colour"] = rng.choice(["red", "blue"], 300)
Y = np.where(rng.random(300) < X["size"].map(RATES), "yes", "no")


@pytest.fixture(autouse=True)
def closed_figures():
    yield
    plt.close("all")


def words_of(figure):
    return [text.get_text() for text in figure.findobj(Text)]


@pytest.mark.filterwarnings("ignore:A normal density fits the categories")
@pytest.mark.parametrize("make", [bc.LogisticRegression, bc.NaiveBayes, bc.LDA])
def test_the_strongest_feature_is_shown_even_if_it_is_text(make):
    ax = plots.posteriors(make().fit(X, Y), X, Y, loss=[[0, 3], [1, 0]])
    assert ax.get_ylabel() == "size"
    assert [label.get_text() for label in ax.get_yticklabels()] == [">50", "21-50", "<=20"]


def test_the_probabilities_by_level_are_the_shares_of_the_classes():
    ax = plots.posteriors(bc.NaiveBayes(method="mle").fit(X, Y), X, Y, "size")
    shares = pd.Series(Y == "yes").groupby(X["size"]).mean()
    close(ax.lines[1].get_xdata(), shares[[">50", "21-50", "<=20"]])


def test_a_stronger_number_is_still_shown_and_densities_need_one():
    table = X.assign(signal=4 * (Y == "yes") + X["noise"][::-1].to_numpy())
    fitted = bc.NaiveBayes().fit(table, Y)
    assert plots.posteriors(fitted, table, Y).get_xlabel() == "signal"
    with refused("numeric features"):
        plots.densities(fitted, table, Y, "size")


def test_a_level_that_starts_with_a_sign_can_be_read():
    fitted = bc.LogisticRegression(method="laplace", draws=200, random_state=0).fit(X, Y)
    assert "coef[size=>50]" in fitted.summary().index
    assert {"size: >50", "size: <=20", "colour=red"} <= {*words_of(plots.forest(fitted).figure)}
    pair = plots.diagnostics(fitted, "pair", variables=["coef[size=>50]", "intercept"])
    for shown in (" ".join(words_of(pair)), fitted._repr_html_().replace("&gt;", ">")):
        assert ("size: >50" in shown, "=>" in shown) == (True, False)


def test_rows_that_lack_a_cell_are_hollow():
    fitted = bc.NaiveBayes(method="exact", draws=200, random_state=0).fit(X, Y)
    rows = X[:4].assign(noise=[0.0, np.nan, 0.0, 0.0])
    ax = plots.intervals(fitted, rows)
    (hollow,) = (line for line in ax.lines if line.get_markerfacecolor() == "white")
    close(hollow.get_xdata(), fitted.predict_proba(rows)[[1], 1])
    assert "lacks a cell" in words_of(ax.figure)
