"""Workbooks: the choice of a sheet, and cells that hold more than a value."""

import numpy as np
import openpyxl
import pandas as pd
import pytest
from support import FIXTURES, refused
from test_formats import SMALL, notes

import bayesclf as bc

# No warning of the reading library may reach the user.
pytestmark = [pytest.mark.filterwarnings("error"), pytest.mark.usefixtures("in_a_scratch_folder")]

DATA = [["x", "n", "y"], *SMALL.to_numpy().tolist()]


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return book


def read_book(book, **options):
    book.save("book.xlsx")
    return bc.read_table("book.xlsx", **options)


@pytest.mark.parametrize("error", ["#DIV/0!", "#REF!"])
def test_an_error_in_a_workbook_is_refused_as_in_text(error):
    book = workbook(Data=DATA)
    book["Data"]["A3"] = error
    with refused(f"'{error}' on line 3"):
        read_book(book)
    np.testing.assert_array_equal(read_book(book, missing=error)["x"], [1.5, np.nan, -3.25])
    book["Data"]["A3"], book["Data"]["C4"] = 0, error
    assert "Errors in cell 'C4'" in notes(read_book(book))


def test_a_formula_without_its_value_gets_a_warning():
    book = workbook(Data=DATA)
    book["Data"]["B3"] = "=B2*2"
    with pytest.warns(bc.BayesclfWarning, match="'B3'.*no stored value"):
        np.testing.assert_array_equal(read_book(book)["n"], [7, np.nan, 3])


def test_merged_cells_fill_their_rows():
    book = workbook(Data=[["A title"], *DATA])
    book["Data"].merge_cells("A1:C1")
    book["Data"].merge_cells("C4:C5")
    frame = read_book(book)
    assert frame["y"].tolist() == ["u", "v", "v"]
    assert "Merged cells start on line 4" in notes(frame)


def test_a_hidden_sheet_is_read_only_if_asked_for():
    book = workbook(Old=[["a", "b"], [1, 2], [3, 4]], Data=DATA)
    book["Old"].sheet_state, book.active = "hidden", 1
    pd.testing.assert_frame_equal(read_book(book), SMALL)
    assert list(read_book(book, sheet="Old")) == ["a", "b"]


@pytest.mark.parametrize(
    "first",
    [
        {"Sheet1": [["Source", "A survey"], ["Year", 2024], ["Contact", "Ann"], ["Use", "Free"]]},
        {"Codebook": [["No.", "Column"], [1, "x"], [2, "n"], [3, "y"]]},
    ],
)
def test_a_page_of_notes_is_passed_over(first):
    with pytest.warns(bc.BayesclfWarning, match="'Second' is read"):
        pd.testing.assert_frame_equal(read_book(workbook(**first, Second=DATA)), SMALL)


def test_a_small_table_before_a_large_one_needs_a_choice():
    with refused("'First', 'Second'", "--sheet"):
        read_book(workbook(First=DATA, Second=DATA + DATA[1:] * 30))


@pytest.mark.parametrize("far", ["Z1048576", "XFD1048576"])
def test_a_far_stray_cell_is_named(far):
    book = workbook(Stray=DATA, Data=DATA)
    book["Stray"][far] = "x"
    with refused("'Stray'", far, "stray cell"):
        read_book(book)
    pd.testing.assert_frame_equal(read_book(book, sheet="Data"), SMALL)


def test_a_workbooks_numbers_need_no_decimal_mark():
    book = workbook(Data=[["x", "t"], [1.234, "2,5"], [1e16, "3,5"]])
    assert read_book(book).to_dict("list") == {"x": [1.234, 1e16], "t": [2.5, 3.5]}
    assert read_book(book, text="x")["x"][0] == "1.234"


@pytest.mark.parametrize("column", ["Z", "AA", "AZ", "BA", "ZZ", "AAA"])
def test_an_error_is_named_by_its_address_wherever_the_table_starts(column):
    book = workbook(Data=[])
    for line, value in enumerate(["y", "u", "#REF!", "v"], 3):
        book["Data"][f"{column}{line}"] = value
    assert f"Errors in cell '{column}5'" in notes(read_book(book))


def read_saved(kind, **options):
    """A workbook that LibreOffice saved. The script beside it shows the cells."""
    return bc.read_table(FIXTURES / "workbooks" / f"book.{kind}", **options)


@pytest.mark.parametrize("kind", ["xlsx", "xls", "ods"])
def test_each_format_gives_the_same_table(kind):
    with pytest.warns(bc.BayesclfWarning, match="'Clean' is read"):
        frame = read_saved(kind)
    pd.testing.assert_frame_equal(frame, SMALL)
    assert not notes(frame)


@pytest.mark.parametrize("kind", ["xlsx", "xls", "ods"])
def test_errors_are_seen_in_each_format(kind):
    with refused("'#DIV/0!' on line 3"):
        read_saved(kind, sheet="Errors")
    frame = read_saved(kind, sheet="Errors", missing="#DIV/0!")
    np.testing.assert_array_equal(frame[["x", "n"]], [[1.5, 7], [np.nan, np.nan], [-3.25, 3]])
    assert frame["y"].tolist() == ["u", "v", "#VALUE!"]
    assert "Errors in cells 'A3', 'C4'" in notes(frame)


@pytest.mark.parametrize("kind", ["xlsx", "xls"])
def test_merged_cells_are_seen_in_excels_formats(kind):
    assert read_saved(kind, sheet="Merged")["y"].tolist() == ["u", "v", "v"]


def test_empty_cells_are_in_doubt_where_merged_ones_cannot_be_seen():
    frame = read_saved("ods", sheet="Merged")
    assert frame["y"].isna().tolist() == [False, False, True]
    assert "may be merged" in notes(frame)
