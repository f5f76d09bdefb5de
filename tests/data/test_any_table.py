"""No ordinary column stops an additive fit, in memory or on Dask."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import bayesclf as bc

ROWS = 120
rng = np.random.default_rng(0)
SIGNAL = pd.DataFrame({"x": rng.normal(size=ROWS).round(3)})
Y = pd.Series(SIGNAL["x"] + rng.normal(size=ROWS) > 0)


def fit(X, y, partitions):
    if partitions:
        X, y = dd.from_pandas(X, partitions), dd.from_pandas(y, partitions)
    return bc.AdditiveClassifier(interactions=0).fit(X, y)


@pytest.mark.parametrize("partitions", [None, 2])
def test_columns_that_say_nothing_change_nothing(partitions):
    X = SIGNAL.assign(
        key=[f"A{number}" for number in range(ROWS)],
        remark=[f"Rang {number} times, no answer." for number in range(ROWS)],
        one=1.0,
        word="same",
        day=pd.Timestamp("2020-01-01"),
        no_number=np.nan,
        no_word=None,
        no_day=pd.NaT,
    )
    with pytest.warns(bc.BayesclfWarning, match="'(key|remark)' looks like an identifier"):
        fitted = fit(X, Y, partitions)
    expected = fit(SIGNAL, Y, None).predict_proba(SIGNAL)
    np.testing.assert_allclose(fitted.predict_proba(X), expected, atol=1e-6)


@pytest.mark.parametrize("partitions", [None, 2])
def test_nullable_types_and_numbers_as_text_are_their_plain_kin(partitions):
    plain = SIGNAL.assign(
        count=rng.choice([1, 2, 3, np.nan], ROWS),
        flag=rng.choice([0, 1, np.nan], ROWS),
        kind=rng.choice(np.array(["a", "b", None]), ROWS),
        sure=rng.choice([0.0, 1.0], ROWS),
    )
    X = plain.astype({"x": str, "count": "Int8", "flag": "boolean", "kind": "string", "sure": bool})
    expected = fit(plain, Y, None).predict_proba(plain)
    np.testing.assert_allclose(fit(X, Y, partitions).predict_proba(X), expected, atol=1e-6)


@pytest.mark.parametrize(("partitions", "dtype"), [(None, "category"), (2, str)])
def test_a_column_of_too_many_levels_is_left_out(partitions, dtype):
    rows = np.arange(20_004)
    X = pd.DataFrame({"flag": rows % 2, "shop": [f"shop {row // 2}" for row in rows]})
    y = pd.Series(np.where(rows % 2, rows % 8 > 1, rows % 8 < 1))
    with pytest.warns(bc.BayesclfWarning, match="'shop' has more than 10,000 different values"):
        fitted = fit(X.astype({"shop": dtype}), y, partitions)
    np.testing.assert_allclose(fitted.predict_proba(X[["flag"]][:2])[:, 1], [0.25, 0.75], atol=1e-3)
