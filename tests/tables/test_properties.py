"""Generated inputs: sound ones come back as they were, and others get a clear refusal."""

import csv
import datetime
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import kerassurv as ks
from kerassurv._core.numbers import parse_numbers
from kerassurv._core.problems import Refusal
from kerassurv._intake.columns import is_nominal, read_numbers

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=200)

CELLS = [
    "",
    " ",
    "a",
    "id",
    "#",
    "#x",
    "1",
    "403",
    "1.838",
    "2,5",
    "1 000",
    "-",
    "NA",
    "?",
    "Total",
    "1e999",
    "é",
    "\0",
]
MARKS = [",", ",", ";", "\t", "|", "\n", "\n", "\r\n", '"']
OUR_REFUSAL = re.compile(r"Cannot read \S+: (it |its |line \d|a column |the row |with )")


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("generated") / "table.csv"


def pieces(alphabet, most):
    return st.lists(st.sampled_from(alphabet), max_size=most).map("".join)


@st.composite
def grids(draw):
    width = draw(st.integers(1, 4))
    rows = draw(st.lists(st.lists(st.sampled_from([*CELLS, '"']), min_size=width, max_size=width), max_size=6))
    return "\n".join(map(draw(st.sampled_from(",;\t")).join, rows))


@settings(seeded, max_examples=600)
@given(content=pieces(CELLS + MARKS * 2, 30) | grids())
def test_any_text_is_read_or_refused_in_our_own_words(path, content):
    path.write_bytes(content.encode())
    try:
        assert len(ks.tables.read(path)) > 0
    except Refusal as refusal:
        assert OUR_REFUSAL.match(str(refusal))


@seeded
@given(
    rows=st.lists(
        st.tuples(st.integers(-(10**9), 10**9), pieces(["b", " c", *MARKS[:6], '"'], 5)), min_size=1, max_size=8
    ),
    separator=st.sampled_from(",;\t|"),
    marks=st.sampled_from([(".", ""), (",", ""), (".", ","), (",", "."), (",", " "), (",", "\u202f")]),
    above=st.sampled_from(["", "Cohort\n\n", "# one\n# two\n"]),
)
def test_a_round_trip_over_separators_and_marks(path, rows, separator, marks, above):
    # A cell with a line that is shaped as a row cannot be told from a stray quote.
    assume(all(note.count(separator) < 2 for _, note in rows))
    spelling = str.maketrans(dict(zip(".,", marks, strict=True)))
    with path.open("w", encoding="utf-8", newline="") as file:
        file.write(above)
        writer = csv.writer(file, delimiter=separator)
        writer.writerow(["key", "amount", "note"])
        for number, (cents, note) in enumerate(rows):
            writer.writerow([f"P{number}", f"{cents / 100:,.2f}".translate(spelling), f"a{note}z"])
    table = ks.tables.read(path)
    assert table["amount"].tolist() == [cents / 100 for cents, _ in rows]
    assert table["note"].tolist() == [f"a{note}z" for _, note in rows]


@seeded
@given(st.lists(pieces([*"01.,-+e '", "234", "\u00a0", "inf", "?", "x", "\uff15"], 6) | st.none() | st.floats()))
def test_any_column_is_numbers_or_refused_by_row(values):
    column = pd.Series(values, name="lab", dtype=object)
    assert is_nominal(column) in (True, False)
    try:
        assert not np.isinf(read_numbers(column)).any()
    except Refusal as refusal:
        assert all(problem.column == "lab" and len(problem.rows) for problem in refusal.problems)


@seeded
@given(st.lists(st.floats(allow_nan=False)))
def test_numbers_come_back_exactly(values):
    assert parse_numbers(map(repr, values)).values.tolist() == values


@settings(seeded, max_examples=50)
@given(
    st.lists(pieces(["1", "13", "2020", "0001", "9999", "mar", "PM", *"/-.: TZ+", "9:30"], 8), min_size=2, max_size=2)
)
def test_any_texts_are_dates_or_refused(texts):
    try:
        (days,) = ks.tables.days_between(pd.Series(texts[:1], name="start"), pd.Series(texts[1:], name="end"))
        assert days.notna().all()
    except Refusal as refusal:
        assert all(problem.column in ("start", "end") for problem in refusal.problems)


@settings(seeded, max_examples=60)
@given(
    pair=st.tuples(*[st.dates(datetime.date(1700, 1, 1), datetime.date(2200, 1, 1))] * 2),
    form=st.sampled_from(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d%b%Y", "%m/%d/%Y %I:%M %p"]),
)
def test_dates_are_read_right_or_asked_about(pair, form):
    start, end = (pd.Series([date.strftime(form)], name="day") for date in pair)
    try:
        assert ks.tables.days_between(start, end)[0][0] == (pair[1] - pair[0]).days
    except Refusal as refusal:
        assert "could be" in str(refusal)
        assert all(date.day <= 12 for date in pair)
