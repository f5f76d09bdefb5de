"""Columns that a model does not read may hold anything, and need not come again."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import bayesclf as bc


class OfTwoColumns(bc.LogisticRegression):
    def _used_columns(self, source):
        return [source.names.index("x"), source.names.index("kind")]


rng = np.random.default_rng(0)
USED = pd.DataFrame({"x": rng.normal(size=60), "kind": rng.choice(["a", "b"], 60)})
Y = pd.Series(USED["x"] + rng.normal(size=60) > 0)
OTHERS = pd.DataFrame(
    {
        "id": range(60),
        "name": [f"person {number}" for number in range(60)],
        "day": pd.date_range("2020-01-01", periods=60),
        "tags": [[1, 2]] * 60,
        "ratio": [np.inf, np.nan, 1.0] * 20,
        "empty": None,
        "flag": [True, False] * 30,
        "amount": [*map(str, range(59)), "oops"],
    }
)


@pytest.mark.parametrize("partitions", [None, 3])
def test_unused_columns_leave_no_trace(partitions, tmp_path):
    X, y = pd.concat([OTHERS, USED], axis=1), Y
    if partitions:
        X, y = dd.from_pandas(X, partitions), dd.from_pandas(y, partitions)
    OfTwoColumns().fit(X, y).save(tmp_path / "model.nc")
    fitted = bc.load(tmp_path / "model.nc")
    expected = bc.LogisticRegression().fit(USED, Y).predict_proba(USED)
    for new in (X, USED, pd.concat([OTHERS, OTHERS, USED], axis=1)):
        np.testing.assert_allclose(np.asarray(fitted.predict_proba(new)), expected, atol=1e-7)
