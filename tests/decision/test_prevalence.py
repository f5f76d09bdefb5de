import pandas as pd
import pytest
from support import close, refused, table

import bayesclf as bc
from bayesclf.decision import change_prevalence

X, Y = table("iris")
SOME = {"virginica": 0.1, "setosa": 0.6}


@pytest.mark.parametrize(
    "fit",
    [
        lambda: bc.LDA().fit(X, Y),
        lambda: bc.OneVsRest(bc.LogisticRegression()).fit(X, Y),
        lambda: bc.Stack({"a": bc.LDA().fit(X, Y), "b": bc.QDA().fit(X, Y)}, {"a": 0.5, "b": 0.5}),
        lambda: bc.LDA().fit(X[::2], Y[::2]).recalibrate(X[1::2], Y[1::2], slope=False),
    ],
)
def test_the_class_that_is_left_out_has_the_rest(fit):
    classifier = fit()
    expected = classifier.predict_proba(X, [0.6, 0.3, 0.1])
    close(classifier.predict_proba(X, SOME), expected)
    close(classifier.decide(X, None, pd.Series(SOME)).filter(regex="^p_"), expected)


def test_changing_the_prevalence_of_one_class():
    close(change_prevalence([[0.5, 0.5]], {1: 0.5}, {1: 0.1}), [[0.9, 0.1]])
    close(change_prevalence({"a": [0.5], "b": [0.5]}, {"a": 0.25}, {"b": 0.5}), [[0.75, 0.25]])


@pytest.mark.parametrize(
    ("shares", "phrase"),
    [
        ({"setosa": 0.5}, "leaves out classes"),
        ({"setosa": 0.7, "virginica": 0.6}, "sums to 1.3"),
        ({"setosa": 0.52, "virginica": 0.49}, "sums to 1.01"),
        ({"setosa": -0.1, "virginica": 0.6}, "negative"),
        ({"setosa": 0.1, "Virginica": 0.6}, "Did you mean 'virginica'?"),
    ],
)
def test_shares_that_leave_no_clear_rest(shares, phrase):
    with refused(phrase):
        bc.LDA().fit(X, Y).predict_proba(X, shares)


@pytest.mark.parametrize("method", ["realised_cost", "reject_curve"])
def test_costs_on_rows_of_another_prevalence_get_a_warning(method):
    costs = getattr(bc.LDA().fit(X, Y), method)
    with pytest.warns(bc.BayesclfWarning, match=r"'virginica' is 33\.3% .* says 10\.0%"):
        costs(X, Y, prevalence=SOME)
    # Any warning here would be an error.
    costs(X, Y, prevalence={"virginica": 0.3, "setosa": 0.4})
    costs(X[::25], Y[::25], prevalence=SOME)


def test_the_weights_that_the_warning_asks_for_give_the_populations_cost():
    fitted, stated = bc.LDA().fit(X, Y), pd.Series(SOME | {"versicolor": 0.3})
    found = fitted.realised_cost(X, Y, prevalence=SOME, sample_weight=Y.map(3 * stated))
    error_rates = (fitted.decide(X, prevalence=SOME)["action"] != Y).groupby(Y).mean()
    assert error_rates.any()
    close(found.loc["minimum risk", "cost"], (stated * error_rates).sum())
