"""Files other than a plain CSV with a header: other layouts, encodings and formats."""

import gzip
import io
import struct
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import refused
from test_tables import CLEAN, PENGUINS, ROWS, lines

import bayesclf as bc
from bayesclf._core import limits
from bayesclf._io.tables import delimited
from bayesclf._io.tables.writer import to_csv

pytestmark = pytest.mark.usefixtures("in_a_scratch_folder")

SMALL = pd.DataFrame({"x": [1.5, 0.0, -3.25], "n": [7, 20, 3], "y": ["u", "v", "u"]})


def read(content, **options):
    Path("table").write_bytes(content if isinstance(content, bytes) else content.encode())
    return bc.read_table("table", **options)


def notes(frame):
    return " ".join(frame.attrs.get("notes", ()))


@pytest.mark.parametrize(
    "content",
    [
        "cover,age\npartial,30\nbasic,41\npartial,52\ntotal,28\n",
        "cover,age,y\npartial,30,u\nbasic,41,v\npartial,52,u\nTotal,98,v\n",
        "cover,age,y\npartial,30,u\nbasic,41,v\npartial,52,u\ntotal,28,\n",
        "cover,age,claims\npartial,30,0\nbasic,41,0\npartial,52,0\ntotal,28,0\n",
        "cover,y\npartial,u\nbasic,v\npartial,u\ntotal,v\n",
        "cover,age,y\npartial,30,0\nbasic,41,1\npartial,52,0\ntotal,28,1\n",
        lines("cover,age", *["basic,30", "partial,52"] * 900, "total,28"),
    ],
    ids=["ages", "the oldest", "a gap", "zeros", "no numbers", "0 or 1", "long"],
)
def test_a_real_last_row_is_kept(content):
    pd.testing.assert_frame_equal(read(content), pd.read_csv(io.StringIO(content)))


@pytest.mark.parametrize("last", ["Total;123;4,5;u", "Sum;41;1,5;", "Total;123", "Total:;;;"])
@pytest.mark.parametrize("first", ["abc", "123"])
def test_a_row_of_totals_is_skipped(first, last):
    rows = map(";".join, zip(first, ["30;1,25;u", "41;2;v", "52;1,25;u"], strict=True))
    frame = read(lines("k;age;x;y", *rows, last))
    assert frame["age"].tolist() == [30, 41, 52]
    assert "line 5: a row of totals" in notes(frame)


def test_the_totals_of_a_long_table_are_skipped():
    assert len(read(lines("k,age", *["a,30"] * 3000, "Total,90000"))) == 3000


TICKETS = [*map(str, range(1001, 1014))]


def fit_to(cells):
    return bc.NaiveBayes().fit(pd.DataFrame({"ticket": cells}), np.arange(len(cells)) % 2)


@pytest.mark.parametrize("first", ["B/7 204", "12A", "b-7"])
def test_mixed_codes_are_text(first):
    cells = [*TICKETS, first, "XK 33", "C 9"]
    assert read(lines("ticket", *cells))["ticket"].tolist() == cells
    assert fit_to(cells).predict(pd.DataFrame({"ticket": ["XK 33", "C 9"]})).tolist() == [0, 1]


@pytest.mark.parametrize(
    "words",
    [
        ["XK"],
        ["XK"] * 3,
        ["XK", "YK"],
        ["XK", "#DIV/0!", "#REF!", "#VALUE!"],
        ["XK", "unknown", "refused", "tbd"],
        ["XK", "<5", ">2000", "12 kg"],
    ],
)
def test_stray_words_are_no_codes(words):
    with refused("'XK'", "holds numbers"):
        read(lines("ticket", *TICKETS, *words))
    with refused("'XK'", "holds numbers"):
        fit_to([*TICKETS, *words])


def test_measurements_are_no_codes():
    with refused("'low' on line 15"):
        read(lines("x", *(f"{cell}.5" for cell in TICKETS), "low", "n.d.", "lost"))


@pytest.mark.parametrize("separator", [" ", "\t", ";", ","])
@pytest.mark.parametrize("quoting", [0, 2])
def test_row_names_as_r_writes_them(separator, quoting):
    named = SMALL.set_axis(["1", "2", "3"])
    content = named.to_csv(sep=separator, index_label=False, quoting=quoting)
    pd.testing.assert_frame_equal(read(content), named)


def test_what_r_prints_and_tables_of_words():
    printed = "  Sepal.Length Species\n1          5.1  setosa\n2          4.9  setosa\n"
    assert read(printed).to_dict("list") == {"Sepal.Length": [5.1, 4.9], "Species": ["setosa"] * 2}
    assert read("a\tb\nr\tx\tu\ns\ty\tu\n").to_dict("list") == {"a": ["x", "y"], "b": ["u", "u"]}


def test_rows_split_at_a_decimal_comma_have_no_row_names():
    with refused("Line 2 has 3 cells"):
        read("x,y\n4,5,u\n2,25,v\n7,5,u\n")


@pytest.mark.parametrize(
    "frame",
    [SMALL, SMALL.assign(y=["New York", "Rome", "La Paz"]), SMALL.assign(y="New York")],
    ids=["words", "some phrases", "all phrases"],
)
@pytest.mark.parametrize("decimal", ".,")
def test_aligned_columns(frame, decimal):
    content = frame.to_string(index=False, col_space=10, decimal=decimal)
    pd.testing.assert_frame_equal(found := read(content), frame)
    assert "--separator" in notes(found)
    labelled = frame.set_axis(["p", "q", "r"])
    pd.testing.assert_frame_equal(read(labelled.to_string(col_space=10)), labelled)


def test_aligned_columns_may_hold_commas():
    frame = SMALL.assign(name=["Smith, J", "Jones, K", "Lee, M"])
    pd.testing.assert_frame_equal(read(frame.to_string(index=False, col_space=12)), frame)
    padded = "A title\nx,     n,   y\n1.5,   7,   u\n0.0,   20,  v\n-3.25, 3,   u\n"
    pd.testing.assert_frame_equal(read(padded), SMALL)


@pytest.mark.parametrize("name", ["Variables", "Overview"])
def test_a_sheet_is_known_for_notes_by_its_name(name):
    with pd.ExcelWriter("book.xlsx") as book:
        pd.DataFrame({"item": ["year", "rows"], "value": [2020, 3]}).to_excel(book, sheet_name=name)
        SMALL.to_excel(book, sheet_name="Data", index=False)
    with pytest.warns(bc.BayesclfWarning, match="'Data' is read"):
        pd.testing.assert_frame_equal(bc.read_table("book.xlsx"), SMALL)


def test_aligned_columns_may_touch():
    pd.testing.assert_frame_equal(read(SMALL.to_string(index=False)), SMALL)
    with refused("Line 3 has 2 cells"):
        read("x    n   y\n1.5  7   u\n0.0      v\n3.5  3   u\n")


@pytest.mark.parametrize(
    "cells", [["full name", "Ann Lee", "Bo Li"], ["street", "12 High St", "4 Low Rd"]]
)
def test_the_words_of_one_column_stay_together(cells):
    assert read(lines(*cells)).to_dict("list") == {cells[0]: cells[1:]}


def test_no_header():
    expected = {"x0": [1.5, 2.5], "x1": [2, 3], "x2": ["u", "v"]}
    assert read("1.5,2,u\n2.5,3,v\n", header=False).to_dict("list") == expected
    assert read("A title\n1.5,2,u\n2.5,3,v\n", header=False).to_dict("list") == expected
    assert read(",,u\n2.5,3,v\n", header=False).shape == (2, 3)
    with refused("--no-header"):
        read("1.5,2,u\n2.5,3,u\n")
    with refused("--header-line", "--no-header"):
        read("1.5,2,u\n", header=False, header_line=1)


def test_the_commands_take_no_header(command):
    Path("bare.csv").write_text(lines(*ROWS))
    command("fit", "bare.csv", "--no-header", "--target", "x0", "--model", "lda", "--out", "m.nc")
    found = pd.read_csv(io.StringIO(command("predict", "m.nc", "bare.csv", "--no-header")[1]))
    X, y = PENGUINS.drop(columns="species"), PENGUINS["species"]
    pd.testing.assert_frame_equal(found, bc.LDA().fit(X, y).decide(X))


@pytest.mark.parametrize(("town", "encoding"), [("Plzeň", "cp1250"), ("Омск", "cp1251")])
def test_another_code_page_gets_a_note(town, encoding):
    content = f"town,x\n{town},1\n".encode(encoding)
    assert "Windows-1252; --encoding" in notes(read(content))
    frame = read(content, encoding=encoding)
    assert (frame["town"][0], notes(frame)) == (town, "")


@pytest.mark.parametrize("word", ["é", "ÅÄÖ", "½", "€5 “net”", "São Tomé"])
@pytest.mark.parametrize(
    "encoding", ["cp1252", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
)
@pytest.mark.parametrize("rows_before", [0, 500])
def test_a_rare_letter_is_read_wherever_it_comes(monkeypatch, word, encoding, rows_before):
    monkeypatch.setattr(delimited, "_SAMPLE_SIZE", 1_000)
    frame = read(("x,y\n" + "1,a\n" * rows_before + f"2,{word}").encode(encoding))
    assert frame["y"].iloc[-1] == word
    assert ("--encoding" in notes(frame)) == (encoding == "cp1252")


def test_quoted_text_is_kept_whole():
    content = 'a,b\n"say ""hi"" , ok",1\n"padded" ,2\n' + f'"{"x" * 200_000}",3\n'
    assert read(content)["a"].tolist() == ['say "hi" , ok', "padded", "x" * 200_000]


def test_written_cells_read_back_exactly():
    rng = np.random.default_rng(0)
    numbers = [*rng.normal(size=97) * 10.0 ** rng.integers(-300, 300, 97), 1.0, 0.0, 1e12]
    frame = pd.DataFrame({'a, "b"': ["x,y", 'say "hi"', "two\nlines", "é"] * 25, "p": numbers})
    found = pd.read_csv(io.StringIO(to_csv(frame)), converters={"p": float})
    pd.testing.assert_frame_equal(found, frame, check_exact=True)
    assert to_csv(pd.DataFrame({"id": [None, "=1"], "p": [1.0, 0.0]})) == "id,p\n,1.0\n'=1,0.0\n"


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zip", "tar.gz", "zstd", "lz4"])
def test_compressed_text(suffix):
    name = f"table.csv.{suffix}"
    if suffix in ("zstd", "lz4"):
        Path(name).write_bytes(pa.compress(CLEAN.encode(), suffix, asbytes=True))
    else:
        PENGUINS.to_csv(name, index=False)
    pd.testing.assert_frame_equal(bc.read_table(name), PENGUINS)
    with refused("cannot be opened"):
        read(Path(name).read_bytes()[:-500])


def test_an_archive_must_hold_one_table():
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.writestr("__MACOSX/._train.csv", "\0")
        archive.writestr("README.txt", "Penguins")
        archive.writestr("data/train.csv", CLEAN)
    pd.testing.assert_frame_equal(bc.read_table("a.zip"), PENGUINS)
    with zipfile.ZipFile("a.zip", "a") as archive:
        archive.writestr("test.csv", CLEAN)
    with refused("'data/train.csv', 'test.csv'"):
        bc.read_table("a.zip")


@pytest.mark.parametrize("name", ["a.csv.gz", "a.zip", "a.xlsx"])
def test_the_unpacked_size_is_limited(monkeypatch, name):
    monkeypatch.setattr(limits, "UNPACKED", replace(limits.UNPACKED, most=10_000))
    (PENGUINS.to_excel if name == "a.xlsx" else PENGUINS.to_csv)(name)
    with refused("unpacked", "the limit is 10,000"):
        bc.read_table(name)


def test_a_folder_may_hold_compressed_files(command):
    Path("parts").mkdir()
    complete = PENGUINS.dropna()
    complete[::2].to_csv("parts/a.csv.gz", index=False)
    complete[1::2].to_csv("parts/b.csv", index=False)
    command("fit", "parts", "--target", "species", "--model", "lda", "--out", "m.nc")
    X, y = complete.drop(columns="species"), complete["species"]
    expected = bc.LDA().fit(X, y).predict_proba(X)
    np.testing.assert_allclose(bc.load("m.nc").predict_proba(X), expected, atol=1e-6)


def write_arrow_stream(path):
    table = pa.Table.from_pandas(SMALL)
    with pa.ipc.new_stream(path, table.schema) as writer:
        writer.write_table(table)


WRITERS = {
    "Feather": SMALL.to_feather,
    "Arrow stream": write_arrow_stream,
    "ORC": SMALL.to_orc,
    "Stata 114": lambda path: SMALL.to_stata(path, write_index=False),
    "Stata 118": lambda path: SMALL.to_stata(path, write_index=False, version=118),
    "JSON": lambda path: SMALL.to_json(path, orient="records"),
    "JSON Lines": lambda path: SMALL.to_json(path, orient="records", lines=True),
    "gzipped Parquet": lambda path: Path(path).write_bytes(gzip.compress(SMALL.to_parquet())),
}


@pytest.mark.parametrize("kind", WRITERS)
def test_formats_with_types(kind):
    WRITERS[kind]("table")
    pd.testing.assert_frame_equal(bc.read_table("table"), SMALL, check_dtype=False)


def test_sas_transport():
    def header(kind, digits="0" * 30):
        return f"HEADER RECORD*******{kind:8}HEADER RECORD!!!!!!!{digits}  "

    time = "01JAN20:00:00:00"
    records = [
        header("LIBRARY"),
        f"{'SAS     SAS     SASLIB  9.4':64}{time}",
        time,
        header("MEMBER", "000000000000000001600000000140"),
        header("DSCRPTR"),
        f"{'SAS     T       SASDATA 9.4':64}{time}",
        time,
        header("NAMESTR", "0000000001" + "0" * 20),
    ]
    variable = struct.pack(">hhhh8s", 1, 0, 8, 1, b"X       ").ljust(160, b"\0")
    values = bytes.fromhex("4118000000000000" + "00" * 8).ljust(80)  # as IBM's floats
    content = "".join(record.ljust(80) for record in records).encode() + variable
    assert read(content + header("OBS").encode() + values)["X"].tolist() == [1.5, 0]


@pytest.mark.parametrize(
    ("content", "kind"),
    [
        (b"$FL2@(#) SPSS DATA FILE\x02\x00\x00", "SPSS"),
        ("% Iris\n\n@RELATION iris\n@attribute x real\n@data\n1\n", "ARFF"),
        (gzip.compress(b"X\n\x00\x00\x00\x03"), "R data"),
        ("<html><table><tr><td>1,2</td></tr></table></html>", "HTML"),
        (b"SQLite format 3\x00", "SQLite"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 9 else "",
)
def test_other_formats_are_refused_by_name(content, kind):
    with refused(kind, "Export CSV"):
        read(content)


@pytest.mark.parametrize("name", ["ORCID", "PAR1", "BZh1", "[1]", "{x}", "<5"])
def test_a_name_may_start_like_another_format(name):
    assert read(f"{name},y\n1,u\n").to_dict("list") == {name: [1], "y": ["u"]}


def test_repeated_names_in_parquet():
    pq.write_table(pa.table([[1], [2]], names=["a", "a"]), "table")
    with refused("'a' twice"):
        bc.read_table("table")
