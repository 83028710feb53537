import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

import kerassurv as ks
from kerassurv._core.problems import Refusal
from kerassurv.tables import xlsx


def book_of(*rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    return book


def read(book, tmp_path, **options):
    book.save(tmp_path / "cohort.xlsx")
    return ks.tables.read(tmp_path / "cohort.xlsx", **options)


@pytest.mark.parametrize("decimal", [None, ","])
def test_true_numbers_beside_typed_ones(tmp_path, decimal):
    book = book_of(["dose", "ratio"], [2.25, 1.125], ["1,5", 40], [1.125, 2.375], ["1.200,5", 7])
    table = read(book, tmp_path, decimal=decimal)
    assert table.to_dict("list") == {"dose": [2.25, 1.5, 1.125, 1200.5], "ratio": [1.125, 40, 2.375, 7]}


def test_error_cells_are_gaps_that_are_counted(tmp_path):
    book = book_of(["bmi", "site", "age"], ["#DIV/0!", "lung", 50], [24.5, "#REF!", 60], ["#N/A", "skin", 70])
    table = read(book, tmp_path)
    np.testing.assert_array_equal(table["bmi"], [np.nan, 24.5, np.nan])
    assert table["site"].isna().tolist() == [False, True, False]
    assert table.attrs == {"sheet_errors": {"bmi": 2, "site": 1}}


@pytest.mark.parametrize("block_bytes", [7, 1 << 22])
@pytest.mark.parametrize(
    ("number_format", "expected"),
    [
        ("0000", ["0007", "12345"]),
        ('"P"000', ["P007", "P12345"]),
        (r"00\-00", ["00-07", "123-45"]),
        ("0.00", ["7", "12345"]),
    ],
)
def test_ids_keep_the_zeros_that_the_sheet_shows(tmp_path, monkeypatch, number_format, expected, block_bytes):
    monkeypatch.setattr(xlsx, "_BLOCK_BYTES", block_bytes)
    book = book_of([], [None, "Ward 3"], [None, "age", "id"], [None, 50, 7], [], [None, 60, 12345], [None, 70, 8])
    for address in ("B4", "C4", "C6"):
        book.active[address].number_format = number_format
    assert read(book, tmp_path, text=["id"]).to_dict("list") == {"age": [50, 60, 70], "id": [*expected, "8"]}


def test_comments_above_the_header(tmp_path):
    book = book_of(["#Patient", "Age"], ["#1", 1], ["id", "age"], ["P1", 50])
    assert read(book, tmp_path).to_dict("list") == {"id": ["P1"], "age": [50]}


@pytest.mark.parametrize("address", ["A1048576", "T1048576", "XFD2000", "XFD1048576"])
def test_a_cell_far_from_the_table_is_refused_only_in_the_sheet_that_is_read(tmp_path, address):
    book = book_of(["age", "days"], [50, 3])
    book.create_sheet("Sound").append(["age"])
    book["Sound"].append([70])
    book.active[address] = "x"
    with pytest.raises(ValueError, match="Too many cells spanned.*'Sheet'.*stray cells"):
        read(book, tmp_path, sheet="Sheet")
    assert read(book, tmp_path, sheet="Sound")["age"].tolist() == [70]


def test_formatting_far_from_the_table_costs_nothing(tmp_path):
    book = book_of(["age", "days"], [50, 3])
    book.active["XFD1048576"].number_format = "0.0"
    assert read(book, tmp_path).to_dict("list") == {"age": [50], "days": [3]}


def test_a_sheet_that_is_not_there(tmp_path):
    with pytest.raises(Refusal, match="no filled sheet named 'Data'; its sheets are 'Sheet'") as refusal:
        read(book_of(["age"], [50]), tmp_path, sheet="Data")
    assert refusal.value.problems[0].options[0].name == "sheet"


def read_merged(tmp_path, rows, *addresses, **options):
    book = book_of(*rows)
    for address in addresses:
        book.active.merge_cells(address)
    return read(book, tmp_path, **options).to_dict("list")


def test_read_vertical_merge_fills_each_row(tmp_path):
    rows = [[None, "Ward 3"], [], [None, "site", "dose", "age"], [None, "a", 5, 50], [None, None, None, 60]]
    rows += [[None, "b", None, 70], [None, None, 8, 80]]
    expected = {"site": ["a", "a", "b", "b"], "dose": [5, 5, 5, 8], "age": [50, 60, 70, 80]}
    assert read_merged(tmp_path, rows, "B1:D1", "B4:B5", "B6:B900", "C4:C6") == expected


def test_read_fully_merged_rows_are_one_subject(tmp_path):
    rows = [["id", None, "age"], ["P1", None, 50], [], ["P2", None, 60]]
    actual = read_merged(tmp_path, rows, "A1:B1", "A2:B3", "C2:C3", "A4:B4")
    assert actual == {"id": ["P1", "P2"], "age": [50, 60]}


def test_read_merged_two_row_header_uses_lower_names(tmp_path):
    rows = [["id", "Blood pressure", None], [None, "sbp", "dbp"], ["P1", 120, 80]]
    assert read_merged(tmp_path, rows, "A1:A2", "B1:C1") == {"id": ["P1"], "sbp": [120], "dbp": [80]}


@pytest.mark.parametrize(("row", "address"), [(["P2", 110], "B3:C3"), (["Controls"], "A3:C3")])
def test_read_merge_across_columns_names_range(tmp_path, row, address):
    with pytest.raises(ValueError, match=f"cells {address} are merged across columns"):
        read_merged(tmp_path, [["id", "sbp", "dbp"], ["P1", 120, 80], row], address)


def test_read_placeholder_merged_across_columns_is_missing(tmp_path):
    actual = read_merged(tmp_path, [["id", "sbp", "dbp"], ["P1", 120, 80], ["P2", "not done"]], "B3:C3")
    np.testing.assert_array_equal([actual["sbp"], actual["dbp"]], [[120, np.nan], [80, np.nan]])


@pytest.mark.parametrize("number_format", ["[h]:mm", "[mm]:ss", "h:mm:ss", "d hh:mm"])
def test_read_duration_cells_keep_whole_days(tmp_path, number_format):
    days = [0.25, 1, 1.25, 400.5, None]
    book = book_of(["stay", "age"], *([value or "unknown", 50] for value in days))
    for cell in book.active["A"][1:]:
        cell.number_format = number_format
    pd.testing.assert_series_equal(read(book, tmp_path)["stay"], pd.Series(pd.to_timedelta(days, "D"), name="stay"))


def test_read_ambiguous_duration_cell_raises(tmp_path):
    book = book_of(["stay"], [0.25], [60.5])
    for cell in book.active["A"][1:]:
        cell.number_format = "h:mm"
    with pytest.raises(ValueError, match=r"59 or 60 days.*\[h\]:mm"):
        read(book, tmp_path)


def test_read_ods_merges_and_durations(tmp_path):
    def format_text(text, attributes=""):
        return f'<table:table-cell office:value-type="string" {attributes}><text:p>{text}</text:p></table:table-cell>'

    def format_hours(hours):
        return f'<table:table-cell office:value-type="time" office:time-value="PT{hours:02}H00M00S"/>'

    indent = '<table:table-cell table:number-columns-repeated="2"/>'
    rows = [
        format_text("site") + format_text("stay") + format_text("long"),
        format_text("a", 'table:number-rows-spanned="2"') + format_hours(6) + format_hours(48),
        "<table:covered-table-cell/>" + format_hours(30) + format_hours(72),
    ]
    prefixes = ("office", "table", "text")
    namespaces = " ".join(f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for name in prefixes)
    with zipfile.ZipFile(tmp_path / "a.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f'<office:document-content {namespaces}><office:body><office:spreadsheet><table:table table:name="Data">'
            f'<table:table-row table:number-rows-repeated="3">{indent}</table:table-row>'
            + "".join(f"<table:table-row>{indent}{row}</table:table-row>" for row in rows)
            + "</table:table></office:spreadsheet></office:body></office:document-content>",
        )
    table = ks.tables.read(tmp_path / "a.ods")
    assert table["site"].tolist() == ["a", "a"]
    assert (table[["stay", "long"]] / pd.Timedelta(hours=1)).to_dict("list") == {"stay": [6, 30], "long": [48, 72]}


def test_read_text_cells_keep_codes_and_convert_numbers(tmp_path):
    book = book_of(["icd", "zip", "dose"], ["428.0", "02139", "1.5"], ["428", "10001", "2"])
    expected = {"icd": ["428.0", "428"], "zip": ["02139", "10001"], "dose": [1.5, 2]}
    assert read(book, tmp_path).to_dict("list") == expected
