import pandas as pd
import pyreadstat
import pytest

import kerassurv as ks

WRITERS = {"xpt": pyreadstat.write_xport, "sav": pyreadstat.write_sav, "dta": pyreadstat.write_dta}
DAY = pd.Timestamp("2021-03-04")
MOMENT = pd.Timestamp("2021-03-04 05:06:07")
DAYS_FROM_1960 = 22_343
SECONDS_FROM_1960 = DAYS_FROM_1960 * 86_400 + 18_367
SECONDS_FROM_1582 = SECONDS_FROM_1960 + 137_775 * 86_400


def read_value(tmp_path, ending, display_format, value, **options):
    path = tmp_path / f"a.{ending}"
    table = pd.DataFrame({"seen": [float(value), None], "age": [50.0, 60.0]})
    WRITERS[ending](table, path, variable_format={"seen": display_format})
    column = ks.tables.read(path, **options)["seen"]
    assert column.isna().tolist() == [False, True]
    return column[0]


SAS_DATES = (
    "DATE9. date11. DAY. DOWNAME. JULIAN7. JULDAY. MONNAME. MONTH. MONYY7. YYMON. QTR. QTRR. YEAR4. WEEKDAY. WEEKDATX. "
    "WORDDATE18. WORDDATX. WEEKV. YYWEEKU. DDMMYYP10. YYMMDDC10. MMYYS. YYMM. YYQ6. YYQRD. B8601DA. NLDATE. NLDATEYM. "
    "EURDFDD10. DEUDFWKX. MINGUO. NENGO. HDATE. PDJULG."
)
SAS_DATETIMES = (
    "DATETIME22.3 DATEAMPM. MDYAMPM. DTDATE9. DTMONYY. DTWKDATX. DTYEAR. DTYYQC. E8601DN10. B8601DT. E8601DZ25. "
    "E8601LX. IS8601DT. NLDATM. NLDATMAP. EURDFDT. TOD8. TIMEAMPM."
)


@pytest.mark.parametrize(
    ("ending", "formats", "value", "expected"),
    [
        ("xpt", SAS_DATES, DAYS_FROM_1960, DAY),
        ("xpt", SAS_DATETIMES, SECONDS_FROM_1960, MOMENT),
        ("xpt", "TIME8. HHMM. HOUR. MMSS. E8601TM. TOD8.", 108_000, pd.Timedelta(hours=30)),
        ("xpt", "BEST12. COMMA9. DAYS. WEEKS. TIMEPT. 8.2", 14, 14),
        (
            "sav",
            "DATE11 ADATE10 EDATE10 JDATE7 SDATE10 QYR8 MOYR8 WKYR10 DATETIME20 YMDHMS19",
            SECONDS_FROM_1582,
            MOMENT,
        ),
        ("sav", "TIME8 DTIME11 MTIME8.2", 108_000.5, pd.Timedelta(hours=30, milliseconds=500)),
        ("sav", "TIME8", -60, pd.Timedelta(minutes=-1)),
        ("sav", "WKDAY3 MONTH3 F8.2", 3, 3),
        ("dta", "%td %d %-tdDD/NN/CCYY %dD_m_Y", DAYS_FROM_1960, DAY),
        ("dta", "%tc %tcDDmonCCYY_HH:MM %tcHH:MM", SECONDS_FROM_1960 * 1000, MOMENT),
        ("dta", "%tC", (SECONDS_FROM_1960 + 27) * 1000, MOMENT),
        ("dta", "%tcHH:MM:SS %tcHH:MM:SS.sss %tchh:MM_am", 108_000_000, pd.Timedelta(hours=30)),
        ("dta", "%tw", 61 * 52 + 51, pd.Timestamp("2021-12-24")),
        ("dta", "%tm %tmMon_CCYY", 61 * 12 + 2, pd.Timestamp("2021-03-01")),
        ("dta", "%tq", -1, pd.Timestamp("1959-10-01")),
        ("dta", "%th", 123, pd.Timestamp("2021-07-01")),
        ("dta", "%ty %tg %9.0g", 2021, 2021),
    ],
)
def test_read_temporal_format_converts_stored_number(tmp_path, ending, formats, value, expected):
    actual = {name: read_value(tmp_path, ending, name, value) for name in formats.split()}
    assert actual == dict.fromkeys(formats.split(), expected)


@pytest.mark.parametrize(
    ("ending", "display_format", "value", "message"),
    [
        ("xpt", "DATE9.", SECONDS_FROM_1960, r"'seen' has the format DATE9.* 1 row \(1\)"),
        ("dta", "%tm", 1e30, "'seen' has the format %tm"),
        ("dta", "%tbnyse", 14, "'seen' has the business calendar format"),
    ],
)
def test_read_unconvertible_date_names_column(tmp_path, ending, display_format, value, message):
    with pytest.raises(ValueError, match=message):
        read_value(tmp_path, ending, display_format, value)


@pytest.mark.parametrize(("seconds", "expected"), [(21_600, "06:00:00"), (108_000, "30:00:00")])
def test_read_duration_as_text_keeps_hours(tmp_path, seconds, expected):
    assert read_value(tmp_path, "sav", "TIME8", seconds, text=["seen"]) == expected


def test_read_date_labelled_unknown_is_missing(tmp_path):
    table = pd.DataFrame({"seen": [DAYS_FROM_1960, -99], "age": [50, 60]})
    options = {"variable_format": {"seen": "%td"}, "variable_value_labels": {"seen": {-99: "unknown"}}}
    pyreadstat.write_dta(table, tmp_path / "a.dta", **options)
    assert ks.tables.read(tmp_path / "a.dta")["seen"].tolist() == [DAY, pd.NaT]
