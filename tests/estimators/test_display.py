"""What Jupyter shows."""

import pandas as pd
import pytest
import sklearn
from bs4 import BeautifulSoup
from IPython.core.formatters import DisplayFormatter
from sklearn.svm import LinearSVC
from support import ALL, LX, LY, blobs, table

import bayesclf as bc

TAG = "<b onclick=x>$a$"
X, y = pd.DataFrame({TAG: LX[:, 0]}), pd.Series(LY).map({0: "no", 1: TAG})


def shown(value):
    page = BeautifulSoup(DisplayFormatter().format(value)[0]["text/html"], "html.parser")
    assert not page.find(onclick=True)
    return page


@pytest.mark.parametrize("make", ALL)
def test_a_classifier_shows_its_settings_and_estimates(make):
    assert "Not fitted" in shown(make()).text
    fitted = make(method="mle").fit(*blobs(2, 12, rows=200))
    page = shown(fitted)
    assert "method='mle'" in page.text
    assert page.td.text == f"{fitted.summary()['mean'].iloc[0]:.5g}"
    assert "summary() gives the rest" in page.text


def test_a_posterior_shows_its_intervals_and_verdict():
    fitted = bc.LDA(method="exact", random_state=0).fit(X, y)
    page = shown(fitted)
    cells = page.find("th", string=f"coef[{TAG}]").parent("td")
    assert [cell.text for cell in cells] == [
        f"{v:.5g}" for v in fitted.summary().loc[f"coef[{TAG}]"][:4]
    ]
    assert "Ok: the exact posterior" in page.text
    with sklearn.config_context(display="text"):
        assert "text/html" not in DisplayFormatter().format(fitted)[0]


def test_results_show_as_tables_with_the_users_text_as_text():
    fitted = bc.QDA(method="mle").fit(X, y)
    for value in (
        bc.LossMatrix([[0, 1], [1, 0]], [TAG, "b"], ["no", TAG]),
        bc.Stack({TAG: fitted}, {TAG: 1.0}),
        bc.OneVsRest(LinearSVC()).fit(X, y),
        fitted.boundary(),
        bc.theory.gradient_descent(X, y),
    ):
        page = shown(value)
        assert TAG in page.text
        assert "mathjax_ignore" in page.div["class"]
    assert "point estimate" in shown(fitted.diagnose()).text


def test_a_report_shows_in_a_frame_of_its_own():
    X, y = table("heart_disease")
    report = bc.report(X, y, models="naive-bayes", progress=False)
    inner = BeautifulSoup(shown(report).iframe["srcdoc"], "html.parser")
    assert inner.text == BeautifulSoup(report.html, "html.parser").text
