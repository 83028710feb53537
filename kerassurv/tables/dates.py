"""Follow-up given as dates."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from kerassurv._core.labels import clean, is_placeholder
from kerassurv._core.messages import listing, rows_where
from kerassurv._core.problems import Blank, Option, Problem, Refusal, Remedy, refuse

_ISO = "ISO8601"
_IN_DIGITS = ["%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y"]
_NAMED_MONTHS = ["%d%b%Y", "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%B-%Y", "%d/%b/%Y", "%b %d, %Y", "%B %d, %Y"]
_FORMATS = [_ISO, "%Y-%m-%d", "%Y/%m/%d", *_IN_DIGITS, *_NAMED_MONTHS, "%b %d %Y", "%B %d %Y"]
# These are only ever suggested, since the file does not say which century it means.
_SHORT_YEARS = [each.replace("%Y", "%y") for each in _IN_DIGITS + _NAMED_MONTHS]
# Any date may have a time of day after it.
_CLOCKS = [" %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p"]
# SAS puts a colon before the time of day, and some programs a comma.
_BEFORE_CLOCK = r"^([^:]*\d{4}|[^: ]*\d)(?::|, )(?=\d{1,2}:\d\d)"
# pandas would take a bare year or month for its first day.
_WHOLE_ISO_DATE = r"\d{8}|\d{4}\D\d{1,2}\D\d"
_NO_YEAR = r"(?<!\d)(?:9999|0000|0001)(?!\d)"
_COUNT_OF_DAYS = r"\d{5}(\.\d+)?"
_DATES_TRIED = 20
# Databases write a date before or after these for "unknown" or "still open", and a 0 turns into the day of an epoch.
_EARLIEST, _LATEST = np.array(["1901", "2099"], "datetime64[us]")
_EPOCHS = np.array(["1904", "1960", "1970"], "datetime64[us]")
_LEAST_ISOLATION = np.timedelta64(20 * 365, "D")


class _Dates(NamedTuple):
    """A column, its distinct dates or texts, and each row's position among them, which is -1 for a gap."""

    column: pd.Series
    distinct: pd.Series
    positions: np.ndarray

    @property
    def is_text(self) -> bool:
        return self.distinct.dtype.kind != "M"

    def read(self, date_format: str) -> np.ndarray:
        """Each row's moment, or NaT."""
        moments = _parse(self.distinct, date_format) if self.is_text else _in_utc(self.distinct)
        return np.append(moments, np.datetime64("NaT", "us"))[self.positions]

    def unread(self, moments: np.ndarray) -> np.ndarray:
        return np.isnat(moments) & (self.positions >= 0)


def days_between(
    start: pd.Series, *ends: pd.Series, date_format: str | None = None, allow_gaps: bool = False
) -> list[pd.Series]:
    """The days from `start` to each other column.

    Dates given as text must all be in one format, with or without a time of day. If two formats fit and disagree,
    as they do for 01/02/2024, it asks rather than guesses. So it does for years of two digits.

    Args:
        start: When follow-up began, as dates or as text.
        *ends: Later dates of the same rows.
        date_format: A `strptime` format, such as `"%d/%m/%Y"`.
        allow_gaps: Whether a row with a blank date, or a placeholder such as "unknown", gives NaN and no error.

    Returns:
        One Series of days for each of `ends`.

    Example:
        >>> diagnosed = pd.Series(["05MAR2019", "28FEB2020"], name="diagnosed")
        >>> seen = pd.Series(["15APR2019:12:00:00", None], name="seen")
        >>> (days,) = ks.tables.days_between(diagnosed, seen, allow_gaps=True)
        >>> days.tolist()
        [41.5, nan]
    """
    columns = [_distinct_dates(column) for column in (start, *ends)]
    if not allow_gaps:
        refuse(_gaps(dates) for dates in columns if (dates.positions < 0).any())
    first, *later = _read_all(columns, date_format)
    refuse(_stand_ins(columns, [first, *later]))
    origin = pd.Series(first, start.index)
    results = []
    for end, moments in zip(ends, later, strict=True):
        days = (pd.Series(moments, end.index) - origin) / np.timedelta64(1, "D")
        results.append(days.rename(f"{end.name} - {start.name}"))
    return results


def read_dates(column: pd.Series, date_format: str | None = None) -> pd.Series:
    """One column's moments in UTC, with NaT for a gap, by the rules of `days_between`."""
    (moments,) = _read_all([_distinct_dates(column)], date_format)
    return pd.Series(moments, column.index, name=column.name)


def _distinct_dates(column: pd.Series) -> _Dates:
    positions, distinct = pd.factorize(column)
    if column.dtype.kind == "M":
        return _Dates(column, pd.Series(distinct), positions)
    # A date stored as the number 20240131.0 loses its ".0" in `clean`.
    texts = [" ".join(value.split()) if isinstance(value, str) else clean(value) for value in distinct]
    known = [None if is_placeholder(text.lower()) else text for text in texts]
    merged, distinct = pd.factorize(np.array(known, object))
    return _Dates(column, pd.Series(distinct, dtype=object), np.append(merged, -1)[positions])


def _read_all(columns: list[_Dates], date_format: str | None) -> list[np.ndarray]:
    """Every column's moments, under the one format that fits them all."""
    formats = [date_format] if date_format else _likely(columns, _FORMATS) or [_ISO]
    readings = {each: [dates.read(each) for dates in columns] for each in formats}
    faults = {each: _count_unread(columns, reading) for each, reading in readings.items()}
    fitting = [each for each in formats if not faults[each]]
    if not fitting:
        closest = readings[min(formats, key=faults.__getitem__)]
        if not date_format:
            _refuse_short_years(columns)
        unread = [(dates, dates.unread(moments)) for dates, moments in zip(columns, closest, strict=True)]
        refuse(_unreadable(dates, rows) for dates, rows in unread if rows.any())

    chosen = readings[fitting[0]]
    for other in fitting[1:]:
        for dates, ours, theirs in zip(columns, chosen, readings[other], strict=True):
            differ = (ours != theirs) & ~np.isnat(ours)
            if differ.any():
                example = _example(dates, int(differ.argmax()))
                raise _asking(dates, f"{example} could be {' or '.join(fitting)}.", fitting)
    return chosen


def _likely(columns: list[_Dates], formats: list[str]) -> list[str]:
    """The formats that fit any of the first few texts."""
    texts = [text for dates in columns if dates.is_text for text in dates.distinct[:_DATES_TRIED]]
    return [each for each in formats if not np.isnat(_parse(pd.Series(texts, dtype=object), each)).all()]


def _count_unread(columns: list[_Dates], reading: list[np.ndarray]) -> int:
    return sum(int(dates.unread(moments).sum()) for dates, moments in zip(columns, reading, strict=True))


def _parse(texts: pd.Series, date_format: str) -> np.ndarray:
    """Each text's moment, or NaT."""
    moments = _parse_exactly(texts, date_format)
    if date_format == _ISO:
        return np.where(texts.str.match(_WHOLE_ISO_DATE).to_numpy(bool), moments, np.datetime64("NaT", "us"))
    if re.search("%[HIMSfpXTRc]", date_format):
        return moments
    pending = np.flatnonzero(np.isnat(moments) & texts.str.contains(":").to_numpy(bool))
    timed = texts.iloc[pending].str.replace(_BEFORE_CLOCK, r"\1 ", regex=True)
    timed = timed.str.replace(r"(?i)(?<=\d)(?=[ap]m$)", " ", regex=True)
    for clock in _CLOCKS:
        if not len(pending):
            break
        moments[pending] = _parse_exactly(timed, date_format + clock)
        unread = np.isnat(moments[pending])
        pending = pending[unread]
        timed = timed[unread]
    return moments


def _parse_exactly(texts: pd.Series, date_format: str) -> np.ndarray:
    # Under any format, pandas would read "now" and "today" as the present moment.
    dated = texts.mask(texts.isin(["now", "today"]))
    try:
        return _in_utc(pd.to_datetime(dated, format=date_format, errors="coerce", utc=True))
    except (ValueError, re.error) as error:
        raise ValueError(f"{date_format!r} is not a date format such as '%d/%m/%Y': {error}") from None


def _in_utc(dates: pd.Series) -> np.ndarray:
    return np.array(pd.to_datetime(dates, utc=True).dt.tz_localize(None), "datetime64[us]")


def _gaps(dates: _Dates) -> Problem:
    name = dates.column.name
    rows = dates.positions < 0
    what = f"Column {name!r} has no date in {rows_where(rows, dates.column.index)}."
    return Problem(what, ("Fill them in, or ", Option("skip_incomplete"), "."), str(name), np.flatnonzero(rows))


def _stand_ins(columns: list[_Dates], readings: list[np.ndarray]) -> Iterator[Problem]:
    """Dates such as 1900-01-01 or 2099-12-31, decades away from the others of their column."""
    for dates, moments in zip(columns, readings, strict=True):
        suspect = (moments < _EARLIEST) | (moments >= _LATEST) | np.isin(moments, _EPOCHS)
        others = moments[~suspect & ~np.isnat(moments)]
        if not len(others):
            continue
        rows = suspect & ((moments < others.min() - _LEAST_ISOLATION) | (moments > others.max() + _LEAST_ISOLATION))
        if rows.any():
            yield _stand_in(dates, rows)


def _stand_in(dates: _Dates, rows: np.ndarray) -> Problem:
    name = dates.column.name
    texts = [str(each).removesuffix(" 00:00:00") for each in dates.distinct.iloc[pd.unique(dates.positions[rows])]]
    where = rows_where(rows, dates.column.index)
    what = f"Column {name!r} holds {listing(texts, 3)} in {where}, which looks like a slip or a code for no date."
    remedy = ("Put in the real dates, such as that of the last contact, or ", Option("skip_incomplete"), ".")
    return Problem(what, remedy, str(name), np.flatnonzero(rows))


def _unreadable(dates: _Dates, rows: np.ndarray) -> Problem:
    name = dates.column.name
    texts = dates.distinct.iloc[pd.unique(dates.positions[rows])]
    what = f"Column {name!r} holds {listing(texts, 3)} in {rows_where(rows, dates.column.index)}, which "
    remedy: Remedy
    if texts.str.contains(_NO_YEAR).all():
        return _stand_in(dates, rows)
    if texts.str.fullmatch(_COUNT_OF_DAYS).all():
        what += "look like the counts of days that Excel, SAS and Stata keep for dates."
        remedy = ("Format the column as dates and save it again.",)
    else:
        what += "cannot be read as dates of one format."
        remedy = ("Write them as 2024-01-31, or ", Option("date_format", (Blank("FORMAT"),)), ".")
    return Problem(what, remedy, str(name), np.flatnonzero(rows))


def _refuse_short_years(columns: list[_Dates]) -> None:
    likely = _likely(columns, _SHORT_YEARS)
    fitting = [each for each in likely if not _count_unread(columns, [dates.read(each) for dates in columns])]
    if fitting:
        dates = next(each for each in columns if each.is_text and len(each.distinct))
        example = _example(dates, int((dates.positions >= 0).argmax()))
        raise _asking(dates, f"{example} have years of two digits, which %y reads as 1969 to 2068.", fitting)


def _example(dates: _Dates, row: int) -> str:
    return f"Dates such as {dates.distinct.iloc[dates.positions[row]]!r} in column {dates.column.name!r}"


def _asking(dates: _Dates, what: str, formats: list[str]) -> Refusal:
    choices = [piece for each in formats for piece in (", or ", Option("date_format", (each,)))]
    return Refusal(Problem(what, ("To say what they mean, ", *choices[1:], "."), str(dates.column.name)))
