"""`predict` reads a part of its file at a time, and must answer as if it had read it whole."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import close, table
from test_tables import CLEAN, PENGUINS, SPELLINGS, lines

import bayesclf as bc
from bayesclf._io.tables import delimited, labelled, layout, reader
from bayesclf._io.tables.columns import Conventions, Typing, type_columns
from bayesclf._io.tables.plain import read_plain

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def small_parts(tmp_path, monkeypatch):
    """Parts of fifty rows, from pieces that split characters."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(labelled, "_PART_CELLS", 1_000)
    monkeypatch.setattr(reader, "_JOINED_CELLS", 1_000)
    monkeypatch.setattr(layout, "_TAIL_ROWS", 50)
    monkeypatch.setattr(delimited, "_SAMPLE_SIZE", 1_500)
    monkeypatch.setattr(delimited, "_PIECE_SIZE", 3_001)


def parse(output):
    return pd.read_csv(io.StringIO(output))


@pytest.fixture
def penguins():
    fitted = bc.NaiveBayes().fit(PENGUINS.drop(columns="species"), PENGUINS["species"])
    fitted.save("model.nc")
    return fitted.decide(PENGUINS.drop(columns="species"))


@pytest.fixture
def predict(command):
    """Run a model of one column x on cells, and give the x that it saw, or else the errors."""
    frame = pd.DataFrame({"x": [-3e3, 1e3, -1e3, 3e3]})
    fitted = bc.LDA(method="mle").fit(frame, [0, 0, 1, 1])
    fitted.save("model.nc")

    def run(cells, *flags):
        Path("new.csv").write_text(lines("note;x", *(c if ";" in c else f"a;{c}" for c in cells)))
        status, output, errors = command("predict", "model.nc", "new.csv", *flags)
        found = parse(output) if status == 0 else None
        # The log-odds are x / 2000.
        return errors if status else 2e3 * np.log(found["p_1"] / found["p_0"])

    return run


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_streams_as_the_clean_file(command, penguins, spelling):
    content = SPELLINGS[spelling]
    Path("new.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    _, output, errors = command("predict", "model.nc", "new.csv")
    pd.testing.assert_frame_equal(parse(output), penguins)
    assert "warning" not in errors


def test_parquet_streams_with_its_ids(command, penguins):
    PENGUINS.assign(tag=np.arange(344) + 2**60).to_parquet("new.parquet", row_group_size=100)
    found = parse(command("predict", "model.nc", "new.parquet", "--id", "tag")[1])
    assert found.pop("tag").tolist() == list(range(2**60, 2**60 + 344))
    pd.testing.assert_frame_equal(found, penguins)


@pytest.mark.parametrize(
    ("kind", "method"), [(bc.QDA, "exact"), (bc.LogisticRegression, "laplace")]
)
def test_a_rows_uncertainty_does_not_depend_on_its_part(command, kind, method):
    X, y = table("pima_train")
    fitted = kind(method=method, draws=250, random_state=0).fit(X, y)
    fitted.save("model.nc")
    X.to_csv("new.csv", index=False)
    found = parse(command("predict", "model.nc", "new.csv", "--uncertainty")[1])
    pd.testing.assert_frame_equal(found, fitted.decide(X, uncertainty=True))


@pytest.mark.parametrize(
    ("first", "last", "expected"),
    [
        ("1,5", "1.234", [1.5, 1234]),
        ("1.234", "1,5", [1234, 1.5]),
        ("1.234", "1.5", [1.234, 1.5]),
        ("1.5", "1,234", [1.5, 1234]),
        ("7", "2,5", [7, 2.5]),
        ("50%", "10%", [0.5, 0.1]),
    ],
)
def test_one_part_settles_the_decimal_mark_for_the_others(predict, first, last, expected):
    close(predict([first] * 150 + [last] * 150), np.repeat(expected, 150), 1e-6)


@pytest.mark.parametrize(
    ("first", "last"), [("1.5", "2,5"), ("2,5", "1.5"), ("50%", "10"), ("10", "50%"), ("1", "one")]
)
def test_a_change_of_habit_between_parts_is_refused(predict, first, last):
    cells = [first] * 150 + [last] * 150
    errors = predict(cells)
    assert f"'{last}' on lines 152" in errors
    assert errors.endswith("The output is incomplete.\n")
    Path("kept").write_text("precious")
    assert "incomplete" not in predict(cells, "--out", "kept")
    assert Path("kept").read_text() == "precious"
    assert {path.name for path in Path().iterdir()} == {"kept", "model.nc", "new.csv"}


@pytest.mark.parametrize("rows", [99, 100, 101, 149, 150])
def test_totals_are_judged_wherever_the_last_part_starts(predict, rows):
    assert len(predict(["1"] * rows + [f"Total;{rows}"])) == rows
    assert len(predict(["1"] * rows + ["Total;2"])) == rows + 1
    assert len(predict(["1"] * (rows - 1) + ["Total;1", f"Total;{rows}"])) == rows + 1


@pytest.fixture
def two_columns(command):
    """Fit a model of columns k and a, and give a check that a file streams as it is read whole."""
    frame = pd.DataFrame(np.random.default_rng(0).normal(0, 3e3, (40, 2)), columns=["k", "a"])
    fitted = bc.LDA().fit(frame, np.arange(40) % 2)
    fitted.save("model.nc")

    def check(file, first_k):
        whole = bc.read_table(file, numeric=["k", "a"])[["k", "a"]]
        assert whole["k"].iloc[0] == first_k
        found = parse(command("predict", "model.nc", file)[1])
        pd.testing.assert_frame_equal(found, fitted.decide(whole))

    return check


@pytest.mark.parametrize(
    ("usual", "last", "first_k"),
    [
        ("4.940\t1", "4.940\t1,5", 4940),
        ("4.940\t1", "1.234.567\t1", 4940),
        ("4.940\t1", "4.940\t2", 4.94),
        ("4.940\t1,5", "0.5\t1,5", 4.94),
    ],
)
@pytest.mark.filterwarnings("ignore:Some rows are far outside")
def test_the_last_line_may_settle_the_decimal_mark(two_columns, usual, last, first_k):
    Path("new.tsv").write_text(lines("k\ta", *[usual] * 200, last))
    two_columns("new.tsv", first_k)


def test_doubt_that_arises_late_loses_and_repeats_no_row(predict):
    close(predict(["7"] * 170 + ["1.234"] * 170 + ["2,5"]), [7] * 170 + [1234] * 170 + [2.5], 1e-6)


@pytest.mark.parametrize(
    ("usual", "last", "first_k"), [("4.940", "4.940", 4.94), ("4,940", "1,234,567", 4940)]
)
@pytest.mark.filterwarnings("ignore:Some rows are far outside")
def test_each_text_column_of_parquet_has_its_own_mark(two_columns, usual, last, first_k):
    pd.DataFrame({"a": "1,5", "k": [usual] * 200 + [last]}).to_parquet("new.parquet")
    two_columns("new.parquet", first_k)


def test_an_unnamed_column_is_judged_by_the_whole_file(command, two_columns):
    Path("new.csv").write_text(lines("k,a,", *["5,1,x"] * 160, *["5,1,"] * 140))
    two_columns("new.csv", 5)
    Path("new.csv").write_text(lines("k,a,", *["5,1,x"] * 140, *["5,1,"] * 160))
    assert "Line 2 has 'x' in column 3" in command("predict", "model.nc", "new.csv")[2]


def test_parquet_streams_with_a_range_as_its_ids(command, penguins):
    PENGUINS.set_axis(pd.RangeIndex(5, 693, 2, name="tag")).to_parquet("new.parquet")
    found = parse(command("predict", "model.nc", "new.parquet", "--id", "tag")[1])
    assert found["tag"].tolist() == list(range(5, 693, 2))


def test_a_quoted_cell_may_span_pieces(command, penguins):
    remarks = PENGUINS.assign(remark='two\r\nlines, "quoted"')
    remarks.to_csv("new.csv", index=False)
    pd.testing.assert_frame_equal(parse(command("predict", "model.nc", "new.csv")[1]), penguins)


def test_the_encoding_is_that_of_the_whole_file(command, penguins):
    late = PENGUINS.sort_values("island")
    Path("new.csv").write_bytes(late.to_csv(index=False).encode("cp1252"))
    found = parse(command("predict", "model.nc", "new.csv")[1]).set_index(late.index)
    pd.testing.assert_frame_equal(found.sort_index(), penguins)


def test_a_warning_is_given_once_for_the_whole_file(command, penguins):
    Path("new.csv").write_text(CLEAN.replace("female", "hen"))
    errors = command("predict", "model.nc", "new.csv")[2]
    assert errors.count("'hen'") == 1


CELLS = st.one_of(
    st.sampled_from(
        ["", "NA", "?", "-999", "-999.0", "1.234", "007", "-0", "1e400", "1\n2", "2,5"]
    ),
    st.from_regex(r"-?[0-9]{1,17}(\.[0-9]{1,4})?(e-?[0-9])?", fullmatch=True),
    st.floats().map(repr),
)


@given(
    st.lists(st.lists(CELLS, min_size=1, max_size=4), min_size=20), st.sampled_from([(), ["-999"]])
)
def test_plain_columns_are_read_as_any_other(columns, missing):
    typing = Typing(missing=missing)
    for texts in [["1.5", "NA"], ["2,5", "1,234", ""], *columns]:
        cells, lines = pa.chunked_array([texts]), np.arange(len(texts))
        plain = read_plain(cells, typing)
        assert plain or texts in columns
        if plain and not np.isnan(plain.values).all():
            quick, full = Conventions(), Conventions()
            np.testing.assert_array_equal(
                type_columns({"x": plain}, lines, ";", typing, quick)["x"],
                type_columns({"x": cells}, lines, ";", typing, full)["x"],
                strict=True,
            )
            assert quick == full


@pytest.mark.parametrize(
    ("usual", "last", "expected"),
    [
        ("7", "2,5", [7, 2.5]),
        ("7", "007", ["7", "007"]),
        ("1.5", "1,234", [1.5, 1234]),
        ("1.5", "NA", [1.5, np.nan]),
        ("", "1.5", [np.nan, 1.5]),
    ],
)
def test_a_whole_table_is_typed_by_its_last_part_too(usual, last, expected):
    Path("new.csv").write_text(lines("k;x", *[f"a;{usual}"] * 200, *[f"a;{last}"] * 200))
    np.testing.assert_array_equal(bc.read_table("new.csv")["x"], np.repeat(expected, 200))


def test_a_missing_code_may_first_come_in_a_later_part():
    Path("new.csv").write_text(lines("k;x", *["a;1,5"] * 200, "a;-999,0", "a;1,234"))
    found = bc.read_table("new.csv", missing=-999)["x"]
    np.testing.assert_array_equal(found, [1.5] * 200 + [np.nan, 1.234])


def test_lines_are_counted_through_empty_ones_and_cells_of_several():
    rows = ['1.5,"two\r\nlines"', "", '2.5,"a, b"'] * 400
    Path("new.csv").write_text(lines("x,note", *rows, "one,c"), newline="")
    with pytest.raises(ValueError, match="'one' on line 1602"):
        bc.read_table("new.csv")
