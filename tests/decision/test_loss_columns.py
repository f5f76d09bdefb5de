import pickle

import numpy as np
import pandas as pd
import pytest
from support import close, refused, table

import bayesclf as bc

ROWS = pd.DataFrame({"amount": [10.0, 200.0], "loan size": [1, 2], "sum (€)": [3, 4]}, [7, 5])


def from_file(tmp_path, text, **options):
    (tmp_path / "loss.csv").write_text(text, encoding="utf-8")
    return bc.LossMatrix.read(tmp_path / "loss.csv", **options)


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("amount", [10, 200]),
        ("-amount", [-10, -200]),
        ("0.6*amount", [6, 120]),
        ("amount*0.6", [6, 120]),
        ("amount * -.5", [-5, -100]),
        ("-0.1 * amount + 5", [4, -15]),
        ("5-0.1*amount", [4, -15]),
        ("amount-5", [5, 195]),
        ("amount + -5", [5, 195]),
        ("1e-1*amount+1E+2", [101, 120]),
        ("1.125*amount", [11.25, 225]),
        ("60% \u00d7 amount \u2212 $5", [1, 115]),
        ("=2*amount", [20, 400]),
        ("'-2*amount", [-20, -400]),
        ("3 * loan size + 1", [4, 7]),
        ("2*`sum (€)`", [6, 8]),
    ],
)
def test_the_forms_of_a_cell(tmp_path, cell, expected):
    read = from_file(tmp_path, f"action,bad,good\nlend,{cell},1\nrefuse,0,2\n")
    typed = bc.LossMatrix([[cell, 1], [0, 2]])
    for loss in read, typed, bc.LossMatrix(read.to_frame()), pickle.loads(pickle.dumps(read)):
        close(loss.for_rows(ROWS).values, [[[value, 1], [0, 2]] for value in expected])


def test_any_number_of_a_file_may_show_its_decimal_mark(tmp_path):
    def first_row(cells, **options):
        loss = from_file(tmp_path, f"action;bad;good\nlend;{cells}\nrefuse;0;0\n", **options)
        return loss.for_rows(ROWS).values[0, 0]

    close(first_row("0,6*amount + 1.000;2.000"), [1006, 2000])
    close(first_row("1,125*amount;0,5"), [11.25, 0.5])
    close(first_row("1,125*amount;1", decimal=","), [11.25, 1])
    with refused("could be 1125 or 1.125"):
        first_row("1,125*amount;1")


@pytest.mark.parametrize(
    "cell",
    [
        *("amount*amount", "amount**2", "amount + fee", "log(amount)", "amount/2", "2*(amount+1)"),
        *("0.6 amount", "0.6*", "2*3", "amount+", "1.2.3*amount", "`amount", "amount+1+2"),
        "__import__('os').getcwd()",
    ],
)
def test_anything_else_is_refused_with_its_place(tmp_path, cell):
    with refused("loss.csv", "line 3", cell, "0.6*amount + 5"):
        from_file(tmp_path, f"action,bad,good\nlend,1,0\nrefuse,0,{cell}\n")
    with refused("row 2, column 1"):
        bc.LossMatrix([[0, 1], [cell, 0]])


def test_a_classifier_takes_the_column_from_its_rows_though_it_is_no_feature():
    X, y = table("pima_train")
    classifier, amount = bc.LDA().fit(X, y), np.arange(200.0)
    rows = X.assign(amount=amount).iloc[::-1]
    named = [[0, "0.5*amount + 1"], ["bmi", 0]]
    given = [[0, 0.5 * rows["amount"] + 1], [rows["bmi"], 0]]
    for method, labels in ("decide", ()), ("realised_cost", [y[::-1]]), ("reject_curve", [y[::-1]]):
        one, other = (getattr(classifier, method)(rows, *labels, each) for each in (named, given))
        pd.testing.assert_frame_equal(one, other)
    parts = pytest.importorskip("dask.dataframe").from_pandas(rows, npartitions=3, sort=False)
    close(classifier.decide(parts, named).compute()["risk"], classifier.decide(rows, given)["risk"])


@pytest.mark.parametrize(
    ("rows", "phrase"),
    [
        (ROWS.rename(columns={"amount": "Amount"}), "Did you mean 'Amount'?"),
        (ROWS.assign(amount=[1, None]), "empty (missing) in row 5"),
        (ROWS.assign(amount=["1", "lots"]), "'lots' (row 5)"),
        (ROWS.assign(amount=[np.inf, 1]), "inf (row 7)"),
        (ROWS.assign(amount=pd.to_datetime(["2020", "2021"])), "datetime"),
        (ROWS.to_numpy(), "only 'x0'"),
    ],
)
def test_a_column_that_cannot_be_used(rows, phrase):
    with refused("loss", "'amount'", phrase):
        bc.LossMatrix([["amount", 0], [0, 1]]).for_rows(rows)


def test_a_call_without_rows_says_how_to_give_them():
    loss, p = bc.LossMatrix([["amount", 0], [0, 30]]), [[0.5, 0.5]] * 2
    with refused("'amount'", "for_rows"):
        bc.decide(p, loss)
    with refused("'amount'", "plain numbers"):
        bc.LDA().fit(*table("pima_train")).bayes_risk(loss)
    close(bc.decide(p, loss.for_rows(ROWS))["risk"], [5, 15])


def test_a_sheet_of_a_workbook(tmp_path):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        ROWS.to_excel(book, sheet_name="loans")
        losses = pd.DataFrame({"bad": ["0,6*amount", 0], "good": [1.125, 2]}, ["lend", "refuse"])
        losses.to_excel(book, sheet_name="costs")
    loss = bc.LossMatrix.read(tmp_path / "book.xlsx", sheet="costs")
    close(loss.for_rows(ROWS).values[0], [[6, 1.125], [0, 2]])
    with refused("Did you mean 'costs'?"):
        bc.LossMatrix.read(tmp_path / "book.xlsx", sheet="cost")
    with refused("not a workbook"):
        from_file(tmp_path, "action,a,b\nx,0,1\n", sheet="costs")


def test_a_loss_may_have_both_a_series_and_a_named_column():
    rows = pd.DataFrame({"amount": [10.0, 20.0]}, index=[4, 7])
    loss = bc.LossMatrix([[0, "2*amount"], [pd.Series([1.0, 3.0], rows.index), 0]])
    assert loss.for_rows(rows).values.tolist() == [[[0, 20], [1, 0]], [[0, 40], [3, 0]]]
