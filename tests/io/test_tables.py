import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import DATA, refused

import bayesclf as bc

PENGUINS = pd.read_csv(DATA / "penguins.csv").replace({"Biscoe": "Île Biscoe"})
CLEAN = PENGUINS.to_csv(index=False, lineterminator="\n")
HEADER, *ROWS = CLEAN.splitlines()


def csv(**options):
    return PENGUINS.to_csv(index=False, **options)


def lines(*parts):
    return "\n".join(parts) + "\n"


SPELLINGS = {
    "clean": CLEAN,
    "windows lines": CLEAN.replace("\n", "\r\n"),
    "old mac lines": CLEAN.replace("\n", "\r"),
    "tabs": csv(sep="\t"),
    "pipes": csv(sep="|"),
    "decimal commas": csv(sep=";", decimal=","),
    "quoted decimal commas": csv(decimal=","),
    "thousands": re.sub(r",(\d)(\d{3})\.0,", r',"\1,\2",', CLEAN),
    "continental thousands": re.sub(r";(\d)(\d{3}),0;", r";\1.\2;", csv(sep=";", decimal=",")),
    "separator hint": "sep=;\n" + csv(sep=";"),
    "all quoted": csv(quoting=1),
    "quotes and spaces": csv(quoting=1).replace('","', '" , "'),
    "spaces": CLEAN.replace(",", " ,\u00a0"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing on rows only": lines(HEADER, *(f"{row}," for row in ROWS)),
    "title": "Palmer penguins\nExported: 2024-01-01, by the station\n\n" + CLEAN,
    "padded title": "Palmer penguins,,,,,,,\nYear,2024,,,,,,\n,,,,,,,\n" + CLEAN,
    "blank rows": lines("", HEADER, "", *ROWS[:9], ",,,,,,,", "  ", *ROWS[9:], ",,,,,,,"),
    "totals": CLEAN + "Total,,15021.3,5865.7,68713,1437000,,\n",
    "a decomposed accent": CLEAN.replace("\u00ce", "I\u0302", 1),
    "full-width digits": CLEAN.replace("39.1", "\uff13\uff19\uff0e\uff11"),
    "joined files": lines(HEADER, *ROWS[:9], HEADER, *ROWS[9:]),
    **{f"missing as {word}": csv(na_rep=word) for word in ("?", "N/A", "NaN", "#N/A")},
    **{code: CLEAN.encode(code) for code in ("utf-8-sig", "utf-16", "utf-16-le", "cp1252")},
}


@pytest.fixture
def read(tmp_path):
    def write_and_read(content, **options):
        path = tmp_path / "table.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return bc.read_table(path, **options)

    return write_and_read


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_reads_as_the_clean_file(read, spelling):
    pd.testing.assert_frame_equal(read(SPELLINGS[spelling]), PENGUINS)


@pytest.mark.parametrize("word", ["NA", "NULL", "None", "-", "."])
def test_a_word_that_is_missing_among_numbers_is_so_among_text(read, word):
    with pytest.warns(bc.BayesclfWarning, match="'sex'.*is read as missing.*--text"):
        pd.testing.assert_frame_equal(read(csv(na_rep=word)), PENGUINS)
    pd.testing.assert_frame_equal(read(csv(na_rep=word), missing=word), PENGUINS)
    assert word in read(csv(na_rep=word), text="sex")["sex"].tolist()


def test_workbooks_and_parquet(tmp_path):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        pd.DataFrame(["Read me"]).to_excel(book, sheet_name="Notes", header=False, index=False)
        PENGUINS.to_excel(book, sheet_name="Birds", index=False, startrow=3, startcol=1)
        book.sheets["Birds"]["A1"] = "Palmer penguins"
    with pytest.warns(bc.BayesclfWarning, match="'Birds' is read"):
        pd.testing.assert_frame_equal(bc.read_table(tmp_path / "book.xlsx"), PENGUINS)
    with refused("book.xlsx", "Did you mean 'Birds'"):
        bc.read_table(tmp_path / "book.xlsx", sheet="birds")
    PENGUINS.to_parquet(tmp_path / "table.parquet")
    pd.testing.assert_frame_equal(bc.read_table(tmp_path / "table.parquet"), PENGUINS)


def test_text_is_kept_as_typed(read):
    with pytest.warns(bc.BayesclfWarning, match="kept as text.*--missing"):
        frame = read("region,code,x,label\nNA,01,1,None\nEU,1,NA,Mild\n")
    assert frame.drop(columns="x").to_numpy().tolist() == [
        ["NA", "01", "None"],
        ["EU", "1", "Mild"],
    ]
    assert frame["x"].isna().tolist() == [False, True]


def test_categories_that_are_mostly_digits_stay_categories(read):
    assert read(lines("children", *["0", "1", "2", "3+"] * 5))["children"].nunique() == 4


def test_row_labels_are_not_a_feature(read):
    frame = read(PENGUINS.to_csv())
    pd.testing.assert_frame_equal(frame.reset_index(drop=True), PENGUINS)
    assert "row labels" in frame.attrs["notes"][0]


def test_blank_rows_are_noted_or_kept(read):
    content = "a,b\n1,2\n,\n3,4\n"
    assert "line 3" in read(content).attrs["notes"][0]
    assert read(content, keep_blank_rows=True)["a"].isna().tolist() == [False, True, False]


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["1,5", "2,25"], {}, [1.5, 2.25]),
        (["1,234", "5"], {"decimal": ","}, [1.234, 5]),
        (["1,234", "5"], {"decimal": "."}, [1234, 5]),
        (["1.234", "5"], {}, [1.234, 5]),
        (["12%", "50 %"], {}, [0.12, 0.5]),
        (['"$1,200.50"', "($3)"], {}, [1200.5, -3]),
        (["\u22121e-3", "1 200"], {}, [-0.001, 1200]),
        (["-999", "4"], {"missing": [-999]}, [np.nan, 4]),
        (["007", "8"], {"numeric": "x"}, [7, 8]),
        (["TRUE", "false"], {}, [True, False]),
    ],
)
def test_numbers_as_people_write_them(read, cells, options, expected):
    np.testing.assert_array_equal(read(lines("x", *cells), **options)["x"], expected)


@pytest.mark.parametrize(
    ("content", "phrases"),
    [
        (CLEAN.replace("40.3", "forty", 1), ["'bill_length_mm'", "'forty' on line 4", "--missing"]),
        (CLEAN.replace("40.3", '"40,3"', 1), ["'40,3' on line 4"]),
        (CLEAN.replace("40.3", "40,3", 1), ["Line 4 has 9 cells"]),
        (CLEAN.replace("40.3,", "", 1), ["Line 4 has 7 cells"]),
        (CLEAN.replace("\n", ",\n").replace("40.3,", "", 1), ["Line 4"]),
        (CLEAN.replace("\n", ",\n").replace("40.3", "40,3", 1), ["Line 4"]),
        ('a,b\n1,"two\nlines"\n2,x,y\n3,x\n', ["Line 4"]),
        ('a,b\n1,x\n2,"open\n3,y\n', ["line 3", "quotation"]),
        ("a;b\n1.234;x\n2.500;y\n", ["'1.234' on line 2", "--decimal"]),
        (lines(*ROWS), ["Line 1 looks like data", "--header-line"]),
        ("1.5,2.5,0\n2.5,1.5,1\n", ["looks like data"]),
        ("a,a\n1,2\n", ["'a' twice"]),
        ("\n\n", ["empty"]),
        (b"\x1f\x8b\x08\x00\x01\x02", ["gzip"]),
        (b"a,b\n\x00\x01\x02,\x03", ["not text"]),
        (b"PK\x03\x04broken", ["workbook"]),
        (b"PAR1\x00broken", ["Parquet"]),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_faults_are_named(read, content, phrases):
    with refused("table.csv", *phrases):
        read(content)


def test_columns_may_be_named_by_numbers(read):
    assert list(read("0,1,2\n0.3,0.5,1\n0.2,0.1,0\n")) == ["0", "1", "2"]
    assert list(read("2019,2020,grade\n0.3,0.5,a\n0.2,0.1,b\n")) == ["2019", "2020", "grade"]


def test_a_mistyped_column(read):
    with refused("Did you mean 'island'"):
        read(CLEAN, text="ilsand")


@pytest.mark.parametrize("code", [-999, "-999", "-999.0"])
def test_a_missing_code_matches_by_value(read, tmp_path, code):
    assert read("x;y\n-999,0;a\n1,5;b\n", missing=code)["x"].isna().tolist() == [True, False]
    pd.DataFrame({"x": [-999.0, 1.5]}).to_parquet(tmp_path / "table.parquet")
    assert bc.read_table(tmp_path / "table.parquet", missing=code)["x"].isna().sum() == 1


def test_parquet_keeps_long_integers_and_its_index(tmp_path):
    ids = [1234567890123456789, None]
    pq.write_table(pa.table({"id": ids}), tmp_path / "ids.parquet")
    assert bc.read_table(tmp_path / "ids.parquet")["id"][0] == ids[0]
    indexed = pd.DataFrame({"x": [1.5, 2]}, pd.Index([7, 3], name="patient"))
    indexed.to_parquet(tmp_path / "indexed.parquet")
    pd.testing.assert_frame_equal(bc.read_table(tmp_path / "indexed.parquet"), indexed)
