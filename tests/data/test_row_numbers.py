"""A column that only numbers the rows gets a warning, and measurements get none."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from support import ALL, table

import bayesclf as bc

X, Y = table("pima_train")
Y = Y.sort_values(kind="stable").reset_index(drop=True)
ROWS = len(Y)
RUNNING = 1000 + np.arange(ROWS)


def rng():
    return np.random.default_rng(0)


def warns_of(name):
    return pytest.warns(bc.BayesclfWarning, match=f"'{name}' looks like a row number")


@pytest.mark.parametrize("make", ALL)
def test_fit_warns_once_and_gives_both_remedies(make):
    with warns_of("patient_id") as caught:
        make().fit(X.assign(patient_id=RUNNING), Y)
    (warning,) = caught
    assert "X.drop(columns='patient_id')" in str(warning.message)
    assert "--drop" in str(warning.message)


@pytest.mark.parametrize(
    "values",
    [
        RUNNING.astype(float),
        RUNNING[::-1] * 10,
        rng().permutation(RUNNING),
        rng().choice(2 * ROWS, ROWS, replace=False),
        np.cumsum(rng().integers(1, 50, ROWS)),
        RUNNING + 50_000 * (RUNNING > 1100),
        np.where(RUNNING % 50, RUNNING, np.nan),
        np.append(RUNNING[:-3], RUNNING[:3]),
        pd.array(RUNNING, dtype="Int64"),
    ],
)
def test_the_values_alone_give_it_away(values):
    with warns_of("x7"):
        bc.LDA().fit(X.assign(last=values).astype(float).to_numpy(), Y)
    with warns_of("last"):
        bc.LDA().fit(X.assign(last=values), Y)


@pytest.mark.parametrize("name", ["id", "CustomerID", "case no.", "Unnamed: 0"])
def test_scattered_identifiers_are_known_by_name(name):
    with warns_of(name):
        bc.LDA().fit(X.assign(**{name: rng().choice(10**9, ROWS)}), Y)


def test_rows_in_parts_warn_too():
    numbered = X.assign(case=RUNNING)
    with warns_of("case"):
        bc.QDA().partial_fit(numbered, Y)
    parts = dd.from_pandas(numbered.assign(y=Y), npartitions=3)
    with warns_of("case") as caught:
        bc.QDA().fit(parts.drop(columns="y"), parts["y"])
    assert len(caught) == 1


@pytest.mark.parametrize("rows", [20, 50, 200, 2000])
def test_measurements_get_no_warning(rows, recwarn):
    spreads = np.geomspace(3, 1e7, 400)
    uniform = np.sort(rng().random((rows, 400)), axis=0) * spreads
    skewed = rng().lognormal(size=(rows, 400)) * spreads
    bc.NaiveBayes().fit(np.hstack([uniform, skewed]).round(), np.arange(rows) % 2)
    assert not recwarn


def test_years_and_made_up_examples_get_no_warning(recwarn):
    bc.LDA().fit(X.assign(founded=1820 + np.arange(ROWS)), Y)
    bc.LDA().fit(np.arange(ROWS)[:, None], Y)
    bc.LDA().fit(np.arange(2 * ROWS).reshape(ROWS, 2), Y)
    bc.LDA().fit(X[:10].assign(hours=range(10)), [0, 1] * 5)
    assert not recwarn
