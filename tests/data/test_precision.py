"""The type in which numbers are held changes no answer."""

import pickle
from decimal import Decimal

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from support import ALL, G_AT_2, GENERATIVE, GX, GY, LX, LY, close, column, refused

import bayesclf as bc

CONTAINERS = {
    "array": lambda values: values[:, None],
    "frame": lambda values: pd.DataFrame({"x": values}),
    "arrow": lambda values: pa.table({"x": values}),
    "arrow dtype": lambda values: pa.table({"x": values}).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": lambda values: pl.DataFrame({"x": values}),
}
TWO_VALUES = np.array([0.1, 0.1, 0.7, 0.7])


def with_noise(kind, value):
    """G, and a column that follows the class by one step of its type."""
    value = kind(value)
    noise = np.array([value, np.nextafter(value, kind(np.inf))]).repeat(2)
    return pd.DataFrame({"x": GX[:, 0], "noise": noise})


@pytest.mark.parametrize("make", ALL)
@pytest.mark.parametrize(
    ("kind", "value"),
    [(np.float32, 0.3), (np.float32, -1e6 - 0.3), (np.float32, 1e9), (np.float16, 0.3)],
)
def test_rounding_is_no_signal(make, kind, value):
    found = make().fit(with_noise(kind, value), GY).predict_proba([[2, value]])
    close(found, make().fit(GX, GY).predict_proba([[2]]))


def test_nor_is_it_after_the_column_was_widened():
    X = with_noise(np.float32, 0.3).to_numpy()
    close(bc.LogisticRegression().fit(X, GY).predict_proba([[2, 0.3]])[0, 0], 0.643, 5e-4)


@pytest.mark.parametrize("make", GENERATIVE)
def test_nor_is_it_in_parts(make):
    X, expected = with_noise(np.float32, 1e6 + 0.3), make().fit(GX, GY).predict_proba([[2]])
    stepwise = make().partial_fit(X[:2], GY[:2]).partial_fit(X[2:], GY[2:])
    parts = dd.from_pandas(X.assign(y=GY), npartitions=2)
    for fitted in (stepwise, make().fit(parts[["x", "noise"]], parts["y"])):
        close(fitted.predict_proba([[2, 1e6]]), expected)


@pytest.mark.parametrize(
    "X", [(LX + 1e7).astype(np.float32), (LX + 2000).astype(np.float16), LX / 2 + 4e6, LX / 1e9 + 1]
)
def test_small_but_exact_differences_are_signal(X):
    fitted = bc.LogisticRegression(method="mle").fit(X, LY)
    close(fitted.predict_proba(X[[0, -1]])[:, 1], [0.25, 0.75], 1e-6)


@pytest.mark.parametrize("hold", CONTAINERS.values(), ids=CONTAINERS)
@pytest.mark.parametrize("kinds", ["f8 f4", "f4 f8", "f8 f2", "f2 f8", "f2 f4", "f4 f2"])
def test_a_level_is_found_in_any_precision(hold, kinds):
    trained, asked = (hold(TWO_VALUES.astype(kind)) for kind in kinds.split())
    close(bc.NaiveBayes().fit(trained, GY).predict_proba(asked)[:, 0], [0.75, 0.75, 0.25, 0.25])


@pytest.mark.parametrize("kind", ["f2", "f4"])
def test_also_once_stored(kind, tmp_path):
    values = 2000 + 100 * TWO_VALUES[:, None] + 1 / 3
    fitted = bc.NaiveBayes().fit(values.astype(kind), GY)
    fitted.save(tmp_path / "model.nc")
    for stored in (bc.load(tmp_path / "model.nc"), pickle.loads(pickle.dumps(fitted))):
        close(stored.predict_proba(values)[0, 0], 0.75)


@pytest.mark.parametrize("families", [None, "categorical"])
def test_parts_of_two_precisions_share_their_levels(families):
    X, fitted = TWO_VALUES[:, None], bc.NaiveBayes(families)
    fitted.partial_fit(X, GY).partial_fit(X.astype(np.float32), GY)
    close(fitted.predict_proba([[0.1]])[0, 0], 5 / 6, 1e-7)


@pytest.mark.parametrize(
    ("levels", "asked"),
    [
        ((0.5, 0.7), 0.5001),
        ((2**24, 0), 2**24 + 1),
        ((0, 1), 1e-60),
        ((0.10001, 0.10002), np.float16(0.1)),
    ],
)
def test_another_number_is_still_an_unseen_level(levels, asked):
    fitted = bc.NaiveBayes().fit(column(*levels).repeat(2, axis=0), GY)
    with pytest.warns(bc.BayesclfWarning, match="not seen"):
        close(fitted.predict_proba(np.array([[asked]])), [[0.5, 0.5]])


DECIMALS = [Decimal(text) for text in ("0.00", "0.20", "0.30", "0.50")]


@pytest.mark.parametrize(
    "X",
    [
        pd.Series(DECIMALS, dtype=pd.ArrowDtype(pa.decimal128(5, 2))).to_frame("x"),
        pd.Series(DECIMALS, dtype=pd.ArrowDtype(pa.decimal256(40, 2))).to_frame("x"),
        pd.DataFrame({"x": [0, 0.2, *DECIMALS[2:]]}),
        pa.table({"x": DECIMALS}),
        pl.DataFrame({"x": DECIMALS}),
    ],
)
def test_decimals_are_numbers(X):
    close(bc.LDA(method="mle").fit(X, GY).predict_proba(X)[1, 0], G_AT_2)


def test_a_decimal_may_be_missing_and_may_be_a_label():
    kind = pd.ArrowDtype(pa.decimal128(5, 2))
    X = pd.Series([*DECIMALS, None], dtype=kind).to_frame("x")
    fitted = bc.LDA(method="mle").fit(X[:4], pd.Series(map(Decimal, "0011"), dtype=kind))
    assert fitted.classes_.tolist() == [0, 1]
    close(fitted.predict_proba(X)[[1, 4], 0], [G_AT_2, 0.5])
    with refused("fractional"):
        bc.LDA().fit(GX, DECIMALS)


def test_a_type_that_pandas_lacks_is_refused():
    with refused("Cast it"):
        bc.LDA().fit(pl.DataFrame({"x": pl.Series([0, 2, 3, 5], dtype=pl.Int128)}), GY)
