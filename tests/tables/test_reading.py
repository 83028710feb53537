import numpy as np
import pandas as pd
import pytest

import kerassurv as ks
from kerassurv._core.problems import Option, Refusal
from kerassurv._intake.columns import read_numbers

CLEAN = 'id,age,stage,note,days\n007,61.5,II,"a, b",1200\n008,,III,x,30\n009,70,II,,4.25\n010,48,I,y,900\n'
EXPECTED = pd.DataFrame(
    {
        "id": ["007", "008", "009", "010"],
        "age": [61.5, np.nan, 70, 48],
        "stage": ["II", "III", "II", "I"],
        "note": ["a, b", "x", None, "y"],
        "days": [1200, 30, 4.25, 900],
    },
)
SEMICOLONS = EXPECTED.to_csv(sep=";", decimal=",", index=False)
ENDINGS = "xlsx xls ods parquet sav zsav por dta sas7bdat xpt csv.gz csv.bz2 csv.xz csv.zst zip"


def read(tmp_path, content, name="table.csv", **options):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return ks.tables.read(tmp_path / name, ["id"], **options)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        SEMICOLONS,
        "sep=;\n" + SEMICOLONS,
        EXPECTED.to_csv(sep="\t", index=False, na_rep="NA"),
        EXPECTED.to_csv(index=False, quoting=1, na_rep="n/a"),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.strip(),
        "Breast cohort, 2024\n\n" + CLEAN,
        "Breast cohort,,,,\n,,,,\n" + CLEAN + ",,,,\n\n",
        CLEAN.replace("\n008", "\n\n  \n,,,,\n008"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n", ",\n").replace("days,", "days"),
        SEMICOLONS.replace(";", " ; "),
        "# exported 2024-05-01\n\n" + CLEAN,
        '# an open,"quote\n' + CLEAN,
        "#Id,Age,Stage,Note,Days\n#STRING,NUMBER,STRING,STRING,NUMBER\n#1,1,1,1,1\n" + CLEAN,
        "#Id,Age,Stage,Note,Days\n" + CLEAN,
        pytest.param("# a; b; c\n" * 1500 + CLEAN, id="many comments"),
        CLEAN.replace("008,,", "008,[Not Available],"),
        CLEAN.replace("008,,", "008,#DIV/0!,").replace("II,,", "II,#REF!,"),
    ],
)
def test_a_text_file_as_people_save_it(tmp_path, content):
    pd.testing.assert_frame_equal(read(tmp_path, content), EXPECTED, check_dtype=False)


def test_workbooks_and_parquet(tmp_path):
    EXPECTED.to_parquet(tmp_path / "table.parquet")
    with pd.ExcelWriter(tmp_path / "table.xlsx") as book:
        pd.DataFrame([["A title"]]).to_excel(book, header=False, index=False)
        EXPECTED.to_excel(book, startrow=2, startcol=1, index=False)
    for name in ("table.parquet", "table.xlsx"):
        pd.testing.assert_frame_equal(ks.tables.read(tmp_path / name, ["id"]), EXPECTED, check_dtype=False)
    with pd.ExcelWriter(tmp_path / "table.xlsx", mode="a") as book:
        EXPECTED[:1].to_excel(book, sheet_name="Other", index=False)
    with pytest.raises(ValueError, match="'Sheet1', 'Other'"):
        ks.tables.read(tmp_path / "table.xlsx")
    assert len(ks.tables.read(tmp_path / "table.xlsx", sheet="Other")) == 1


@pytest.mark.parametrize("header", ["age,days", ",age,days", '"","age","days"'])
def test_row_labels_are_not_a_column(tmp_path, header):
    table = read(tmp_path, header + "\n1,  61.5,  3\n2,  70,2.5e+01\n")
    assert table.to_dict("index") == {"1": {"age": 61.5, "days": 3}, "2": {"age": 70, "days": 25}}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a;b\n1.234;2\n567;3\n", "'1.234' in column 'a'.*decimal=','"),
        ('a,b\n"1,234",2\n567,3\n', "'1,234' in column 'a'.*decimal=','"),
        ("a;b\n1.5;2,5\n", "unclear"),
        ("a;b\n1.125;2\n2.250;3\n", "'1.125' in column 'a'.*unclear"),
        ("a\tb\n1.125\t2,5\n2.250\t3\n", "'1.125' in column 'a' and '2,5'.*unclear"),
        ('a,b\n"1,234.5",2\n"6,5",3\n', "'1,234.5' in column 'a' and '6,5'.*unclear"),
        (CLEAN + "011,5\n", "line 6 has 2 fields"),
        (CLEAN + "Total,,,,\n", "looks like totals"),
        ("a,b,c\n" + "1,2,x\n" * 6 + "6,12,\n", "looks like totals"),
        ("a,b,c\n,-,-\n1,2,3\n", "only dashes"),
        ("a,,c\n1,2,3\n", "no name"),
        ("1,2\n3,4\n", "not a header"),
        ("f,61\nm,70\nf,55\n", "not a header"),
        ("a,,,d\nP1,2,3,4\nP2,5,6,7\n", "first full row .* is not a header"),
        ("a,b\n", "no rows"),
        ("\n\n", "empty"),
        ("größe,b\n1,2\n".encode("cp1252"), "encoding='cp1252'.*encoding='utf-16'"),
        (CLEAN.encode("utf-16"), "encoding='cp1252'.*encoding='utf-16'"),
    ],
)
def test_what_is_unclear_is_refused(tmp_path, content, message):
    with pytest.raises(ValueError, match=f"table.csv: .*{message}"):
        read(tmp_path, content)


@pytest.mark.parametrize("name", [f"table.{ending}" for ending in ENDINGS.split()])
def test_a_damaged_file_is_refused(tmp_path, name):
    with pytest.raises(ValueError, match="Cannot read"):
        read(tmp_path, b"PK not really", name)


def test_the_decimal_mark_can_be_given(tmp_path):
    assert read(tmp_path, "a;b\n1.234;2\n", decimal=",")["a"].tolist() == [1234]
    assert read(tmp_path, "a;b\n1.234;2\n", decimal=".")["a"].tolist() == [1.234]
    assert read(tmp_path, "a;b\n1,234;2,5\n")["a"].tolist() == [1.234]


@pytest.mark.parametrize("content", ['a,b\n"1,838.5",2\n"2,000",3\n', "a;b\n1.838,5;2\n2.000;3\n"])
def test_a_number_with_both_marks_settles_which_is_which(tmp_path, content):
    assert read(tmp_path, content)["a"].tolist() == [1838.5, 2000]


def test_a_level_named_total_is_no_row_of_totals(tmp_path):
    assert len(read(tmp_path, "surgery,days\nTotal,3\nPartial,4\nTotal,7\n")) == 3


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("#id,age\nP1,50\nP2,60\n", {"#id": ["P1", "P2"], "age": [50, 60]}),
        ("#,age\n1,50\n2,60\n", {"#": [1, 2], "age": [50, 60]}),
        ("## made by a script\n#key,age\nP1,50\n", {"#key": ["P1"], "age": [50]}),
        ("#key,site\nP1,lung\nP2,skin\n", {"#key": ["P1", "P2"], "site": ["lung", "skin"]}),
        ("#key,age\n#1,50\nB2,60\n", {"#key": ["#1", "B2"], "age": [50, 60]}),
        ("#key,age\n#1,50\n#2,60\n", {"#key": ["#1", "#2"], "age": [50, 60]}),
        ("key,age\n#1,50\nB2,60\n", {"key": ["#1", "B2"], "age": [50, 60]}),
    ],
)
def test_a_header_or_a_subject_that_starts_with_a_hash_is_no_comment(tmp_path, content, expected):
    assert read(tmp_path, content).to_dict("list") == expected


def with_notes(notes, place, rows=12):
    """A CSV with these raw notes by row, in the column at `place`."""
    lines = [["age", "days", "died"], *([f"{50 + row}", f"{row * 7}", f"{row % 2}"] for row in range(rows))]
    for row, line in enumerate(lines):
        line.insert(place, notes.get(row, "ok") if row else "note")
    return "".join(",".join(line) + "\n" for line in lines)


@pytest.mark.parametrize("place", [0, 1, 3])
@pytest.mark.parametrize(
    "notes",
    [
        {1: '"2 mm'},
        {5: '"2 mm'},
        {12: '"2 mm'},
        {3: '"2 mm', 9: '"4 mm'},
        {3: '"wide', 4: '4"'},
        {3: '"', 4: '"'},
        {3: '"2 mm', 7: '"well quoted"'},
    ],
    ids=str,
)
def test_a_stray_quote_never_swallows_rows(tmp_path, notes, place):
    with pytest.raises(ValueError, match=f"line {min(notes) + 1} opens a quote"):
        read(tmp_path, with_notes(notes, place))


def test_a_stray_quote_in_the_header_or_early_in_a_long_file(tmp_path):
    with pytest.raises(ValueError, match="line 1 opens a quote"):
        read(tmp_path, with_notes({4: '5"'}, 3).replace("note", '"note'))
    with pytest.raises(ValueError, match="line 3 opens a quote"):
        read(tmp_path, with_notes({2: '"2 mm' + " and so on" * 20_000}, 3, rows=5_000))


@pytest.mark.parametrize("place", [0, 1, 3])
@pytest.mark.parametrize("note", ["one\ntwo", "seen\ntired, pale, thin, weak", "a, b, c, d\ne", 'a 5" cut\n\nhealed'])
def test_a_real_cell_of_several_lines_is_read(tmp_path, note, place):
    table = read(tmp_path, with_notes({2: '"' + note.replace('"', '""') + '"', 5: '3" deep'}, place))
    assert table["note"].tolist() == ["ok", note, "ok", "ok", '3" deep', *["ok"] * 7]


@pytest.mark.parametrize("separator", ",;\t|")
def test_points_that_may_separate_thousands_are_asked_about(tmp_path, separator):
    content = "days,died\n2.190,0\n365,1\n1.095,1\n".replace(",", separator)
    with pytest.raises(Refusal) as refusal:
        read(tmp_path, content)
    assert refusal.value.problems[0].options == [Option("decimal", (",",)), Option("decimal", (".",))]
    assert read(tmp_path, content, decimal=",")["days"].tolist() == [2190, 365, 1095]


def test_a_column_that_is_surely_grouped_is_asked_about_even_beside_decimal_points(tmp_path):
    rows = [f"{days:,}".replace(",", ".") + "\t61.5\n" for days in range(100, 4000, 130)]
    with pytest.raises(ValueError, match="'1.010' in column 'days' and '61.5'"):
        read(tmp_path, "days\tage\n" + "".join(rows))


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("a,b\n1.125,0\n2.250,1\n", [1.125, 2.25]),
        ("a,b\n1.125,0\n0.250,1\n3,1\n", [1.125, 0.25, 3]),
        ("a,b\n1.125,0.5\n40,1\n", [1.125, 40]),
        ("a;b\n1.125;0,5\n40;1\n", [1125, 40]),
        ("a;b\n2 190,5;1\n-1\u00a0095;1\n1\u202f000\u2009000;1\n", [2190.5, -1095, 1e6]),
        ("a,b\n1'250.5,1\n\uff11\uff12\uff0e\uff15,1\n\u22123,1\n", [1250.5, 12.5, -3]),
    ],
)
def test_marks_that_the_file_settles(tmp_path, content, expected):
    assert read(tmp_path, content)["a"].tolist() == expected


def test_a_wrong_decimal_mark_is_refused_and_a_column_of_lists_stays_text(tmp_path):
    with pytest.raises(ValueError, match=r"'6,5' is not a number \(column 'a', 1 row \(2\)\)"):
        read(tmp_path, "a;b\n1,234.5;2\n6,5;3\n", decimal=".")
    table = read(tmp_path, "age;drugs\n61.5;1,2\n70;3\n", decimal=".")
    assert table.to_dict("list") == {"age": [61.5, 70], "drugs": ["1,2", "3"]}


@pytest.mark.parametrize("strays", [1, 5])
def test_numbers_beside_stray_text_keep_the_files_decimal_mark(tmp_path, strays):
    column = read(tmp_path, "a;b\n2.190;0,5\n" + "<5;1\n" * strays, decimal=",")["a"]
    assert read_numbers(column[:1]).tolist() == [2190]


def test_decimal_commas_beside_stray_text_need_no_second_guess(tmp_path):
    column = read(tmp_path, "a;b\n2,125;0,5\n3,750;1\n<5;1\n")["a"]
    assert read_numbers(column[:2]).tolist() == [2.125, 3.75]


def test_an_address_with_commas_is_no_run_of_rows(tmp_path):
    table = read(tmp_path, 'address,key\n"Flat 2\nHigh St, Leeds\nUK",P1\nYork,P2\n')
    assert table["address"].tolist() == ["Flat 2\nHigh St, Leeds\nUK", "York"]


def test_placeholders_are_gaps_among_numbers_and_levels_among_words(tmp_path):
    table = read(tmp_path, "a,b,c\n" + "Unknown,unknown,unknown\n" * 5 + "n.d.,yes,?\n2,no,?\n")
    np.testing.assert_array_equal(table["a"], [np.nan] * 6 + [2])
    assert table["b"].tolist() == ["unknown"] * 5 + ["yes", "no"]
    assert table["c"].notna().all()


def test_a_name_may_be_on_two_columns(tmp_path):
    table = read(tmp_path, "note,age,note\na,61,Total\nb,70,Total\n", missing=["a"])
    assert list(table) == ["note", "age", "note"]
    assert table.fillna("").to_numpy().tolist() == [["", 61, "Total"], ["b", 70, "Total"]]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_the_encodings_that_are_offered_work(tmp_path, encoding):
    table = read(tmp_path, "größe\tb\r\n1\té\r\n".encode(encoding), encoding=encoding)
    assert table.to_dict("list") == {"größe": [1], "b": ["é"]}


def test_an_unknown_encoding_and_an_absent_file(tmp_path):
    with pytest.raises(ValueError, match="no text encoding named 'ansii'"):
        read(tmp_path, CLEAN, encoding="ansii")
    with pytest.raises(FileNotFoundError):
        ks.tables.read(tmp_path / "absent.sav")


@pytest.mark.parametrize(
    ("cells", "wanted"),
    [
        (["(0.5)", "2.25", "(3)"], [-0.5, 2.25, -3]),
        (["0,5-", "2,25", "3-"], [-0.5, 2.25, -3]),
        (["(1.838,5)", "2", "7"], [-1838.5, 2, 7]),
        (["2-", "2", "2+"], ["2-", "2", "2+"]),
        (["(0,5)", "(5,10)", "(10,20)"], ["(0,5)", "(5,10)", "(10,20)"]),
        (["18.5-", "25-", "30-"], ["18.5-", "25-", "30-"]),
    ],
)
def test_negatives_as_accounts_write_them_are_numbers_but_grades_and_bands_are_not(tmp_path, cells, wanted):
    path = tmp_path / "accounts.tsv"
    path.write_text("name\tvalue\n" + "".join(f"a\t{cell}\n" for cell in cells))
    assert ks.tables.read(path)["value"].tolist() == wanted


@pytest.mark.parametrize("gap", ["\\N", "'--", "[Discrepancy]", "#NV"])
def test_the_gaps_of_databases_are_gaps(tmp_path, gap):
    path = tmp_path / "dump.csv"
    path.write_text(f"name,age\na,61\nb,{gap}\n")
    assert ks.tables.read(path)["age"].isna().tolist() == [False, True]


def test_a_byte_order_mark_is_dropped_though_the_encoding_is_named(tmp_path):
    path = tmp_path / "marked.csv"
    path.write_text("name,age\na,61\n", "utf-8-sig")
    assert list(ks.tables.read(path, encoding="utf-8")) == ["name", "age"]


@pytest.mark.parametrize(
    "units", [",-,$,-", "text,years,EUR,0/1", ",[y],,", "-,(years),10^3 USD,1=dead", "Patient,Age,Cost,Died"]
)
def test_read_units_row_raises(tmp_path, units):
    with pytest.raises(ValueError, match="row under its header .* looks like units"):
        read(tmp_path, f"id,age,cost,event\n{units}\nP1,50,10.5,0\nP2,60,20.5,1\n")


@pytest.mark.parametrize(
    "content",
    ["days,status\nd,\n5,dead\n7,alive\n", "id,from,to\nkey,dd/mm/yyyy,dd/mm/yyyy\nP1,01/02/2020,05/02/2020\n"],
)
def test_read_units_row_above_labels_or_dates_raises(tmp_path, content):
    with pytest.raises(ValueError, match="looks like units"):
        read(tmp_path, content)


@pytest.mark.parametrize("first", ["P0,unknown,,?", "P0,<18,>99,", "P0,pending,pending,1", "P0,refused,refused,"])
def test_read_incomplete_first_subject_is_kept(tmp_path, first):
    table = read(tmp_path, f"id,age,cost,event\n{first}\nP1,50,10.5,0\nP2,60,20.5,1\n", missing=["refused"])
    assert table["id"].tolist() == ["P0", "P1", "P2"]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["007", "7", "70"], ["007", "7", "70"]),
        (["008.45", "428.0", "428"], ["008.45", "428.0", "428"]),
        (["0", "0.5", "61.0", "61"], [0, 0.5, 61, 61]),
        (["01,5", "12,5"], [1.5, 12.5]),
    ],
)
def test_read_leading_zeros_stay_text_unless_decimal_comma(tmp_path, cells, expected):
    content = "name\tvalue\n" + "".join(f"a\t{cell}\n" for cell in cells)
    assert read(tmp_path, content)["value"].tolist() == expected
