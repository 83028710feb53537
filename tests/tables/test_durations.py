import pandas as pd
import pytest

from kerassurv.tables.durations import parse_durations


@pytest.mark.parametrize(
    ("text", "hours"),
    [("30:00:00", 30), ("1 days 06:30:00", 30.5), ("2 days", 48), ("-1 day, 18:00:00", -6), ("-0:30:00", -0.5)],
)
def test_parse_durations_known_form_gives_timedelta(text, hours):
    assert parse_durations(pd.Series([text, "unknown", None])).tolist() == [pd.Timedelta(hours=hours), pd.NaT, pd.NaT]


@pytest.mark.parametrize("texts", [["6:30"], ["30:00:00", "1.25"], ["unknown"], ["999999 days"]])
def test_parse_durations_other_text_is_unchanged(texts):
    assert parse_durations(pd.Series(texts)).tolist() == texts
