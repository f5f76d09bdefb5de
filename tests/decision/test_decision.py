import numpy as np
import pandas as pd
import pytest
import xarray as xr
from support import ALL, DATA, GY, close, column, refused, table

import bayesclf as bc
from bayesclf import decision

SCREENING = bc.LossMatrix([[0, 5], [1, 0], [0.4, 0.4]], ["clear", "treat", "refer"], ["No", "Yes"])


def test_least_risk_need_not_be_the_likeliest_class():
    rows = [[0, 1, 10], [1, 0, 10], [1, 1, 0]]
    loss = bc.LossMatrix(rows, list("abc"), list("abc"))
    close(decision.conditional_risk([0.6, 0.3, 0.1], loss), [[1.3, 1.6, 0.9]])
    assert bc.decide([0.6, 0.3, 0.1], loss)["action"].tolist() == ["c"]
    with_reject = bc.LossMatrix([*rows, [0.5] * 3], [*"abc", "reject"], list("abc"))
    decided = bc.decide([0.6, 0.3, 0.1], with_reject).iloc[0]
    assert (decided["action"], decided["risk"]) == ("reject", pytest.approx(0.5))


def test_classes_are_matched_by_label():
    proba = pd.DataFrame({"Yes": [0.05, 0.3, 0.9], "No": [0.95, 0.7, 0.1]}, index=list("xyz"))
    decided = bc.decide(proba, SCREENING)
    assert decided["action"].to_dict() == {"x": "clear", "y": "refer", "z": "treat"}
    close(decided["risk_clear"], [0.25, 1.5, 4.5])


def test_unnamed_actions_follow_their_classes():
    loss = bc.LossMatrix([[0, 1], [5, 0]], classes=["Yes", "No"])
    decided = bc.decide({"No": 0.7, "Yes": 0.3}, loss)
    assert (decided["action"][0], decided["risk"][0]) == ("Yes", pytest.approx(0.7))


def test_a_frame_brings_its_labels_and_shows_both_axes():
    frame = SCREENING.to_frame()
    assert (frame.index.name, frame.columns.name) == ("action", "true class")
    assert repr(bc.LossMatrix(frame)) == repr(SCREENING)
    close(bc.LossMatrix(frame, classes=["Yes", "No"]).values[0], [5, 0])
    with refused("transposed"):
        bc.decide({"No": 0.5, "Yes": 0.5}, frame.T)


def test_an_unlabelled_array_against_unsorted_classes_is_called_out():
    loss = bc.LossMatrix([[0, 5], [1, 0]], ["lend", "decline"], ["good", "bad"])
    with pytest.warns(bc.BayesclfWarning, match="no labels"):
        assert bc.decide([0.9, 0.1], loss)["action"][0] == "lend"
    assert bc.decide([0.9, 0.1], loss, classes=["bad", "good"])["action"][0] == "decline"


def test_ties_go_to_the_last_action_despite_rounding():
    assert bc.decide([0.5, 0.5])["action"][0] == 1
    assert bc.decide([0.1 + 0.2, 0.3, 0.3, 0.1])["action"][0] == 2
    assert bc.decide([5 / 6, 1 / 6], [[0, 5], [1, 0]])["action"][0] == 1
    # A huge loss elsewhere must not blur a real difference.
    assert bc.decide([0.51, 0.49], [[0, 1], [1, 0], [1e15, 1e15]])["action"][0] == 0


def test_draws_are_averaged():
    draws = np.random.default_rng(0).dirichlet([1, 1], (2, 30, 5))
    expected = bc.decide(draws.mean(axis=(0, 1)), SCREENING)
    pd.testing.assert_frame_equal(bc.decide(draws, SCREENING), expected)
    dims = ("chain", "draw", "row", "class")
    labelled = xr.DataArray(draws, {"class": ["No", "Yes"]}, dims).sel({"class": ["Yes", "No"]})
    close(bc.decide(labelled.T, SCREENING)["risk"], expected["risk"])


def test_prevalence_leaves_the_pooled_covariance_alone():
    fitted = bc.LDA(method="mle").fit(column(0, 2, 2, 6), GY)
    close(fitted.decide([[2]], prevalence={"b": 0.1, "a": 0.9})["p_a"], 0.942526, 1e-6)


@pytest.mark.parametrize("make", ALL)
def test_prevalence_scales_the_odds(make):
    X, y = table("pima_train")
    fitted = make().fit(X, y)
    before, new = fitted.predict_proba(X), {"No": 0.95, "Yes": 0.05}
    odds = before[:, 1] / before[:, 0] * (0.05 / 0.95) / (68 / 132)
    close(fitted.predict_proba(X, new)[:, 1], odds / (1 + odds))
    changed = decision.change_prevalence(before, {"No": 0.66, "Yes": 0.34}, new)
    close(changed["Yes"], odds / (1 + odds))
    close(fitted.predict_proba(X), before, 0)


def test_decisions_keep_the_index_and_the_type_of_the_classes(tmp_path):
    X, y = table("pima_train")
    fitted = bc.LDA().fit(X, y == "Yes")
    (tmp_path / "loss.csv").write_text(",TRUE,FALSE\nFALSE,1,0\nTRUE,0,1\n")
    decided = fitted.decide(X[50:60], bc.LossMatrix.read(tmp_path / "loss.csv"))
    assert decided.index.tolist() == list(range(50, 60))
    assert decided["action"].tolist() == fitted.predict(X[50:60]).tolist()


@pytest.mark.parametrize("classes", [("0", "1"), ("7", "2", "30"), ("01", "1")])
def test_a_loss_file_may_name_its_classes_by_number(tmp_path, classes):
    rows = [";".join([name, *["0,5"] * len(classes)]) for name in classes]
    (tmp_path / "loss.csv").write_text("\n".join([";".join(["action", *classes]), *rows]))
    loss = bc.LossMatrix.read(tmp_path / "loss.csv")
    assert loss.classes == loss.actions == classes
    close(loss.values, 0.5)


def test_the_example_loss_file():
    assert repr(bc.LossMatrix.read(DATA / "pima_loss.csv")) == repr(SCREENING)


@pytest.mark.parametrize(
    ("call", "phrase"),
    [
        (lambda: bc.LossMatrix([[0, np.nan], [1, 0]]), "NaN"),
        (lambda: bc.LossMatrix([[0, 1], [1]]), "table of numbers"),
        (lambda: bc.LossMatrix([0, 1]), "shape"),
        (lambda: bc.LossMatrix([[0, 1], [1, 0]], ["a"]), "2 actions"),
        (lambda: bc.LossMatrix([[0, 1], [1, 0]], ["a", "a"]), "repeat"),
        (lambda: bc.decide({"No": 0.5, "yes": 0.5}, SCREENING), "Did you mean 'yes'"),
        (lambda: bc.decide([0.2, 0.3, 0.5], [[0, 1], [1, 0]]), "2 columns"),
        (lambda: bc.decide({"a": [0.2, 0.3], "b": [0.8]}), "equal length"),
        (lambda: bc.decide([0.2, 0.8], classes=2), "list of labels"),
        (lambda: bc.decide([0.2, 0.3]), "sum to 1"),
        (lambda: bc.decide([[-0.5, 1.5]]), "negative"),
        (lambda: bc.decide([[np.nan, 1]]), "missing"),
        (lambda: bc.decide([[0.4], [0.6]]), "each class"),
        (lambda: decision.bayes_rule([0, 0], [0.5, 0.5]), "row 0"),
    ],
)
def test_bad_arguments_are_refused(call, phrase):
    with refused(phrase):
        call()


@pytest.mark.parametrize(
    ("prevalence", "phrase"),
    [
        ({"a": -0.5, "b": 1.5}, "negative"),
        ({"a": 0.5, "b": 0.6}, "sums to 1.1"),
        ({}, "leaves out classes 'a', 'b'"),
        ({"a": 0.5, "c": 0.5}, "unknown class 'c'"),
        (0.3, "one share for each"),
    ],
)
def test_bad_prevalence_is_refused(prevalence, phrase):
    with refused(phrase):
        bc.LDA().fit(column(0, 2, 2, 6), GY).decide([[1]], prevalence=prevalence)


def test_integer_labels_are_labels_even_in_a_range_index():
    assert bc.decide({1: [0.9], 0: [0.1]})["action"][0] == 1
    assert bc.decide(pd.DataFrame([[0.9, 0.1]], columns=range(1, 3)))["action"][0] == 1
    loss = pd.DataFrame([[5, 0], [0, 1]], ["clear", "treat"], range(1, -1, -1))
    close(bc.decide(pd.DataFrame([[0.7, 0.3]]), loss)["risk_clear"], 1.5)
    fitted = bc.LDA(method="mle").fit(column(0, 2, 3, 5), [0, 0, 1, 1])
    close(fitted.decide([[2]], loss)["risk_clear"], 5 / (1 + np.exp(1.5)))
    with pytest.warns(bc.BayesclfWarning, match="names no classes"):
        bc.decide({1: 0.9, 0: 0.1}, [[0, 5], [1, 0]])


def test_axis_names_give_away_a_transposed_matrix(tmp_path):
    transposed = bc.LossMatrix([[0, 5], [1, 0]], [0, 1], [0, 1]).to_frame().T
    transposed.to_csv(tmp_path / "loss.csv")
    with refused("transposed"):
        bc.LossMatrix(transposed)
    with refused("loss.csv", "transposed"):
        bc.LossMatrix.read(tmp_path / "loss.csv")
