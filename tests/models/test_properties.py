"""Invariances, on seeded random tables. Set EXAMPLES for a longer run."""

import contextlib
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import ALL, close, mixed, tolerant

import bayesclf as bc

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::bayesclf.BayesclfWarning")]
every_model = pytest.mark.parametrize("make", ALL)
seeds = st.integers(0, 2**32)
tables = st.builds(
    mixed,
    classes=st.integers(2, 4),
    rows=st.integers(4, 40),
    seed=seeds,
    missing=st.sampled_from([0.0, 0.15, 0.5]),
)


def probabilities(make, X, y, weights=None, at=None):
    return tolerant(make).fit(X, y, weights).predict_proba(X if at is None else at)


@every_model
@given(data=tables, far=st.tuples(*[st.floats(allow_infinity=False)] * 2))
def test_probabilities_are_finite_and_sum_to_one(make, data, far):
    X, y = data
    p = probabilities(make, X, y, at=pd.concat([X, X.assign(height=far[0], weight=far[1])]))
    assert (p >= 0).all()
    close(p.sum(axis=1), 1.0)


@every_model
@given(data=tables, power=st.integers(-12, 12), origin=st.floats(-1e4, 1e4))
def test_units_do_not_matter(make, data, power, origin):
    X, y = data
    other = X.assign(height=(origin - X["height"]) * 10.0**power)
    close(probabilities(make, other, y), probabilities(make, X, y), 1e-6)


@every_model
@given(data=tables, seed=seeds)
def test_the_order_of_rows_and_columns_does_not_matter(make, data, seed):
    X, y = data
    rng = np.random.default_rng(seed)
    rows, columns = rng.permutation(len(y)), rng.permutation(4)
    close(
        probabilities(make, X.iloc[rows, columns], y[rows], at=X), probabilities(make, X, y), 1e-6
    )


@every_model
@given(data=tables, names=st.permutations("wxyz"))
def test_the_names_of_classes_and_levels_do_not_matter(make, data, names):
    X, y = data
    levels = dict(zip(["red", "green", "blue"], names, strict=False)) | {"no": "b", "yes": "a"}
    classes = dict(zip("pqrs", names, strict=True))
    other = X.replace(levels).add_prefix("new ")
    renamed = tolerant(make).fit(other, [classes[label] for label in y]).decide(other)
    columns = [f"p_{classes[label]}" for label in np.unique(y)]
    close(renamed[columns], probabilities(make, X, y), 1e-6)


@every_model
@given(data=tables, seed=seeds)
def test_weights_equal_repeats(make, data, seed):
    X, y = data
    weights = np.random.default_rng(seed).integers(0, 4, len(y))
    weights[np.unique(y, return_index=True)[1][:2]] += 1
    rows = np.repeat(np.arange(len(y)), weights)
    close(
        probabilities(make, X, y, weights), probabilities(make, X.iloc[rows], y[rows], at=X), 1e-6
    )


@every_model
@settings(max_examples=settings().max_examples // 5)
@given(data=tables, name=st.text(max_size=5))
def test_saving_and_loading_changes_nothing(make, tmp_path, data, name):
    X, y = data
    X, y = X.rename(columns={"height": f"{name}!"}), [f"{label}{name}" for label in y]
    fitted = tolerant(make).fit(X, y)
    fitted.save(tmp_path / "model.nc")
    loaded = bc.load(tmp_path / "model.nc")
    pd.testing.assert_frame_equal(loaded.decide(X), fitted.decide(X), check_exact=True)


def whole_file(write):
    buffer = io.BytesIO()
    write(mixed(rows=6)[0], buffer)
    return buffer.getvalue()


def spliced(content):
    return st.builds(
        lambda at, junk: content[:at] + junk + content[at + len(junk) :],
        st.integers(0, len(content)),
        st.binary(min_size=1, max_size=4),
    )


PIECES = [
    *',;\t\n\n\n\r" .-%$()\0é',
    "1",
    "07",
    "1,234",
    "1e999",
    "a",
    "NA",
    "true",
    "sep=;",
    "inf",
]
contents = st.one_of(
    st.binary(),
    st.builds(
        lambda pieces, encoding: "".join(pieces).encode(encoding),
        st.lists(st.sampled_from(PIECES), min_size=5, max_size=60),
        st.sampled_from(["utf-8", "utf-16", "cp1252"]),
    ),
    *(spliced(whole_file(write)) for write in (pd.DataFrame.to_csv, pd.DataFrame.to_parquet)),
    spliced(whole_file(pd.DataFrame.to_excel)),
)


@settings(max_examples=settings().max_examples * 30)
@given(content=contents)
def test_any_bytes_give_a_table_or_a_refusal(tmp_path, content):
    (tmp_path / "file").write_bytes(content)
    with contextlib.suppress(bc.BayesclfError):
        assert isinstance(bc.read_table(tmp_path / "file"), pd.DataFrame)
