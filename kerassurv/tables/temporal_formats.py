"""The date, datetime and time formats of SAS, SPSS and Stata, which store all three as numbers.

pyreadstat converts only some of these formats, and reduces a duration modulo 24 hours, so its conversion is not used.
"""

import re
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from kerassurv._core.messages import listing, rows_where

type Converter = Callable[[np.ndarray], np.ndarray]

_SECONDS_PER_DAY = 86_400
_EPOCH_1960 = np.datetime64("1960-01-01", "us")
_SPSS_EPOCH = np.datetime64("1582-10-14", "us")
_MIN_DATE, _MAX_DATE = np.array(["0001", "10000"], "datetime64[us]")
# Larger offsets are outside the years 1 to 9999 from either epoch, and could overflow int64.
_MAX_SECONDS = 1e12
# A format that shows only the time of day accepts both times and datetimes. Values beyond a year are datetimes.
_MAX_CLOCK_SECONDS = 366 * _SECONDS_PER_DAY
# The first instant after each leap second, which Stata's %tC counts.
_LEAP_SECOND_MONTHS = (
    "1972-07 1973-01 1974-01 1975-01 1976-01 1977-01 1978-01 1979-01 1980-01 1981-07 1982-07 1983-07 1985-07 1988-01 "
    "1990-01 1991-01 1992-07 1993-07 1994-07 1996-01 1997-07 1999-01 2006-01 2009-01 2012-07 2015-07 2017-01"
)


def convert_temporal(column: pd.Series, display_format: str | None, ending: str) -> pd.Series:
    """Return a numeric column as `datetime64` or `timedelta64` if its format is temporal, and otherwise unchanged.

    Args:
        column: The stored numbers.
        display_format: The variable's format, such as `"DATE9."` or `"%tm"`.
        ending: The file's extension, which identifies the package.
    """
    display_format = display_format or ""
    if ending == ".dta" and re.match("%-?tb", display_format):
        raise ValueError(
            f"column {column.name!r} has the business calendar format {display_format}, whose dates are defined in "
            "another file. Convert it with Stata's dofb(), and give it the format %td."
        )
    converter = _find_converter(display_format, ending)
    if converter is None:
        return column
    stored = column.to_numpy(np.float64)
    converted = converter(stored)
    out_of_range = np.isnat(converted) & ~np.isnan(stored)
    if out_of_range.any():
        raise ValueError(
            f"column {column.name!r} has the format {display_format}, but holds {listing(stored[out_of_range], 3)} in "
            f"{rows_where(out_of_range, column.index + 1)}, which is outside the years 1 to 9999. Correct the format, "
            "or declare those values missing."
        )
    return pd.Series(converted, column.index, name=column.name)


def _find_converter(display_format: str, ending: str) -> Converter | None:
    if ending == ".dta":
        name, converters = display_format.replace("%-", "%"), _STATA
    else:
        name = display_format.upper().rstrip("0123456789.")
        converters = _SAS if ending in (".sas7bdat", ".xpt") else _SPSS
    return next((converter for pattern, converter in converters.items() if re.fullmatch(pattern, name)), None)


def _to_durations(seconds: np.ndarray) -> np.ndarray:
    is_valid = np.abs(seconds) < _MAX_SECONDS
    # The fraction is scaled separately: microseconds since 1582 exceed float64's integers.
    fraction, whole = np.modf(np.where(is_valid, seconds, 0))
    microseconds = whole.astype(np.int64) * 10**6 + np.round(fraction * 1e6).astype(np.int64)
    return np.where(is_valid, microseconds.astype("timedelta64[us]"), np.timedelta64("NaT", "us"))


def _to_datetimes(values: np.ndarray, seconds_per_unit: float = 1, epoch: np.datetime64 = _EPOCH_1960) -> np.ndarray:
    datetimes = epoch + _to_durations(values * seconds_per_unit)
    return np.where((datetimes >= _MIN_DATE) & (datetimes < _MAX_DATE), datetimes, np.datetime64("NaT", "us"))


def _convert_clock(values: np.ndarray, seconds_per_unit: float = 1) -> np.ndarray:
    seconds = values * seconds_per_unit
    return _to_datetimes(seconds) if (np.abs(seconds) > _MAX_CLOCK_SECONDS).any() else _to_durations(seconds)


def _convert_with_leap_seconds(milliseconds: np.ndarray) -> np.ndarray:
    instants = (np.array(_LEAP_SECOND_MONTHS.split(), "datetime64[us]") - _EPOCH_1960) / np.timedelta64(1, "s")
    seconds = milliseconds / 1000
    return _to_datetimes(seconds - np.searchsorted(instants + np.arange(len(instants)), seconds, "right"))


def _convert_periods(periods: np.ndarray, periods_per_year: int) -> np.ndarray:
    """Return the first day of each period since 1960. Stata's year has 52 weeks, and the last is longer."""
    is_valid = np.abs(periods) < 10_000 * periods_per_year
    years, remainder = np.divmod(np.floor(np.where(is_valid, periods, 0)).astype(np.int64), periods_per_year)
    months, days = (0, 7 * remainder) if periods_per_year == 52 else (remainder * 12 // periods_per_year, 0)
    first_days = (np.datetime64("1960-01") + (12 * years + months).astype("timedelta64[M]")).astype("datetime64[D]")
    offsets = (first_days - _EPOCH_1960) / np.timedelta64(1, "D") + days
    return _to_datetimes(np.where(is_valid, offsets, np.nan), _SECONDS_PER_DAY)


_ISO = "(B|E|IS|ND)8601"
_LANGUAGE = "(EUR|AFR|CAT|CRO|CSY|DAN|DES|DEU|ENG|ESP|FIN|FRA|FRS|HUN|ITA|MAC|NLD|NOR|POL|PTG|RUS|SLO|SVE)DF"
# Each key is a pattern for a format's name, and the first match applies.
_SAS: dict[str, Converter] = {
    f"DATETIME|DATEAMPM|MDYAMPM|DT(DATE|MONYY|WEEKV|WKDATX|YEAR|YYQC)|{_ISO}(D[NTXZ]|LX)|NLDATM[A-Z]*|{_LANGUAGE}DT"
    "|JDATEYTW?|JNENGOTW?": _to_datetimes,
    "DATE|DAY|DOWNAME|JULDAY|JULIAN|PDJUL[GI]|MONNAME|MONTH|MONYY|YYMON|QTRR?|YEAR|WEEKDAY|(WEEK|WORD)DAT[EX]"
    f"|(YY)?WEEK[UVW]|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|YYQZ|{_ISO}DA|NLDATE[A-Z]*|HDATE|HEBDATE|MINGUO"
    f"|J?NENGOW?|JDATE[A-Z]+|{_LANGUAGE}(DD|DE|DN|DWN|MN|MY|WDX|WKX)": partial(
        _to_datetimes, seconds_per_unit=_SECONDS_PER_DAY
    ),
    f"TIME|HHMM|HOUR|MMSS|{_ISO}(T[MXZ]|LZ)|JTIME[A-Z]+": _to_durations,
    "TOD|TIMEAMPM|NLTIME|NLTIMAP": _convert_clock,
}
# WKDAY and MONTH are absent: they store 1 to 7 and 1 to 12.
_SPSS: dict[str, Converter] = {
    "[AEJS]?DATE|QYR|MOYR|WKYR|DATETIME|YMDHMS": partial(_to_datetimes, epoch=_SPSS_EPOCH),
    "[DM]?TIME": _to_durations,
}
# %ty and %tg are absent: they store the year itself, and a count with no calendar.
_STATA: dict[str, Converter] = {
    r"%t[cC](HH|Hh|hH|hh|MM|mm|SS|ss|\.s+|[aA]\.?[mM]\.?|!.|[-_.,:/+])+": partial(
        _convert_clock, seconds_per_unit=1e-3
    ),
    "%tc.*": partial(_to_datetimes, seconds_per_unit=1e-3),
    "%tC.*": _convert_with_leap_seconds,
    "%t?d.*": partial(_to_datetimes, seconds_per_unit=_SECONDS_PER_DAY),
    "%tw.*": partial(_convert_periods, periods_per_year=52),
    "%tm.*": partial(_convert_periods, periods_per_year=12),
    "%tq.*": partial(_convert_periods, periods_per_year=4),
    "%th.*": partial(_convert_periods, periods_per_year=2),
}
