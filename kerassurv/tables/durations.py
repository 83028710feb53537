"""Durations written as text."""

import re

import numpy as np
import pandas as pd

from kerassurv._core.labels import clean, is_placeholder

_SECONDS = r"\d\d?(?:\.\d+)?"
# As Python and pandas print a duration, as Excel saves one in a CSV file, and as ODS stores one (ISO 8601).
# "6:30" is absent, since it can be hours or minutes.
_PATTERNS = (
    re.compile(rf"(?P<days>-?\d+) days?(,? \+?(?P<hours>\d+):(?P<minutes>\d\d):(?P<seconds>{_SECONDS}))?"),
    re.compile(rf"(?P<sign>-)?(?P<hours>\d+):(?P<minutes>\d\d):(?P<seconds>{_SECONDS})"),
    re.compile(rf"(?P<sign>-)?p((?P<days>\d+)d)?t(?P<hours>\d+)h(?P<minutes>\d+)m(?P<seconds>{_SECONDS})s"),
)
_SECONDS_IN = {"days": 86_400, "hours": 3_600, "minutes": 60, "seconds": 1}
# About 270 years. Nanosecond durations overflow at 292.
_MAX_SECONDS = 8.6e9


def parse_durations(column: pd.Series) -> pd.Series:
    """Return the column as `timedelta64` if it is text and every known value is a duration, and otherwise unchanged."""
    if column.dtype.kind != "O":
        return column
    indices, distinct = pd.factorize(column)
    seconds = np.full(len(distinct) + 1, np.nan)
    for index, text in enumerate(map(clean, distinct)):
        if not is_placeholder(text):
            seconds[index] = _parse_seconds(text)
            if not abs(seconds[index]) < _MAX_SECONDS:
                return column
    if np.isnan(seconds).all():
        return column
    return pd.Series(pd.to_timedelta(seconds[indices], "s").round("us"), column.index, name=column.name)


def format_duration(duration: pd.Timedelta) -> str:
    """Return `HH:MM:SS`, in which the hours can exceed 23."""
    days, hours, minutes, seconds, milliseconds, microseconds, _ = abs(duration).components
    fraction = f".{milliseconds:03}{microseconds:03}" if milliseconds or microseconds else ""
    return f"{'-' if duration.days < 0 else ''}{24 * days + hours:02}:{minutes:02}:{seconds:02}{fraction}"


def _parse_seconds(text: str) -> float:
    for pattern in _PATTERNS:
        if match := pattern.fullmatch(text):
            fields = match.groupdict()
            seconds = sum(float(fields.get(unit) or 0) * factor for unit, factor in _SECONDS_IN.items())
            return -seconds if fields.get("sign") else seconds
    return np.nan
