import numpy as np
import pandas as pd
import pytest

import kerassurv as ks
from kerassurv._core.problems import Option, Refusal


@pytest.mark.parametrize(
    "form", ["%Y-%m-%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d %b %Y", "%Y%m%d", "%Y-%m-%d %H:%M:%S"]
)
def test_dates(form):
    start, end = (
        pd.Series(pd.to_datetime(each), name="day").dt.strftime(form)
        for each in (["2020-01-31", "2020-02-01"], ["2020-03-01", "2021-02-01"])
    )
    assert ks.tables.days_between(start, end)[0].tolist() == [30, 366]


def test_unclear_dates_are_refused():
    start, end = pd.Series(["01/02/2020"], name="start"), pd.Series(["01/03/2020"], name="end")
    with pytest.raises(ValueError, match="could be %d/%m/%Y or %m/%d/%Y"):
        ks.tables.days_between(start, end)
    assert ks.tables.days_between(start, end, date_format="%d/%m/%Y")[0].tolist() == [29]
    with pytest.raises(ValueError, match="'end' holds '31/02/2020'"):
        ks.tables.days_between(start, pd.Series(["31/02/2020"], name="end"))


def days(starts, ends, **options):
    (result,) = ks.tables.days_between(pd.Series(starts, name="start"), pd.Series(ends, name="end"), **options)
    return result.tolist()


@pytest.mark.parametrize(
    ("start", "end", "expected"),
    [
        ("28FEB2020", "01MAR2020", 2),
        ("28FEB2020:06:00:00", "01MAR2020:18:00:00.000", 2.5),
        ("28feb2020 06:00:00", "01mar2020", 1.75),
        ("2/28/2020 12:00 AM", "3/1/2020 6:00:00\u202fPM", 2.75),
        ("2/28/2020, 9:00am", "3/1/2020 21:00", 2.5),
        ("February 28, 2020", "March 1, 2020", 2),
        ("2020/02/28", "2020/03/01 12:00", 2.5),
        ("2020-02-28T23:00:00-01:00", "2020-03-01T00:00:00Z", 1),
        ("2020-02-28", "2020-03-01 6:00 PM", 2.75),
        (20200228.0, 20200301.0, 2),
        (pd.Timestamp("2020-03-01"), "25.03.2020", 24),
    ],
)
def test_dates_as_statistics_packages_and_spreadsheets_write_them(start, end, expected):
    assert days([start], [end]) == [expected]


def test_a_late_row_can_settle_the_order():
    assert days(["01/02/2020"] * 50, ["01/03/2020"] * 49 + ["13/02/2020"]) == [29] * 49 + [12]


@pytest.mark.parametrize(
    ("start", "end", "form"), [("28FEB20", "01MAR20", "%d%b%y"), ("2/28/20", "3/1/20", "%m/%d/%y")]
)
def test_short_years_are_asked_about_and_the_answer_works(start, end, form):
    with pytest.raises(Refusal, match="two digits") as refusal:
        days([start], [end])
    assert refusal.value.problems[0].options == [Option("date_format", (form,))]
    assert days([start], [end], date_format=form) == [2]


@pytest.mark.parametrize("odd", ["2021", "2021-03", "today", "03/04/2021", "44256"])
def test_a_part_of_a_date_or_another_format_is_refused_by_row(odd):
    with pytest.raises(Refusal, match=f"'end' holds '{odd}'") as refusal:
        days(["2020-01-01"] * 3, ["2021-01-01", odd, "2021-01-05"])
    assert refusal.value.problems[0].rows.tolist() == [1]


def test_gaps_are_refused_unless_allowed():
    starts = ["28FEB2020", "28FEB2020", " ", "28FEB2020"]
    ends = ["01MAR2020", "Unknown", "01MAR2020", None]
    with pytest.raises(Refusal) as refusal:
        days(starts, ends)
    assert [(each.column, each.rows.tolist()) for each in refusal.value.problems] == [("start", [2]), ("end", [1, 3])]
    np.testing.assert_array_equal(days(starts, ends, allow_gaps=True), [2, np.nan, np.nan, np.nan])
    assert np.isnan(days([None], [np.nan], allow_gaps=True)).all()


@pytest.mark.parametrize("form", ["%Q", "%d%d"])
def test_a_format_that_is_none(form):
    with pytest.raises(ValueError, match="is not a date format"):
        days(["1"], ["2"], date_format=form)


@pytest.mark.parametrize(
    ("column", "date"), [("start", "1900-01-01"), ("start", "1970-01-01"), ("end", "2099-12-31"), ("end", "9999-12-31")]
)
def test_a_date_that_stands_for_none_is_named(column, date):
    table = pd.DataFrame({"start": ["2015-03-01", "2016-05-04"], "end": ["2017-01-01", "2018-02-03"]})
    table.loc[1, column] = date
    with pytest.raises(ValueError, match=f"'{column}' holds '{date}' in 1 row .* a code for no date"):
        ks.tables.days_between(table["start"], table["end"])


@pytest.mark.parametrize("births", [["1899-05-01", "1912-01-01"], ["1960-01-01", "1951-03-02"], ["1970-01-01"] * 2])
def test_early_births_are_real_dates(births):
    (days,) = ks.tables.days_between(pd.Series(births, name="born"), pd.Series(["2001-01-01"] * 2, name="died"))
    assert days.tolist() == (pd.Timestamp("2001") - pd.to_datetime(births)).days.tolist()
