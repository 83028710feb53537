"""The arrays that a backbone takes: reading them, telling their rows apart, and checking their values."""

import hashlib
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from kerassurv._core.messages import listing, rows_where
from kerassurv._core.problems import Option, Problem, Refusal
from kerassurv._core.subjects import FEWEST_TO_STORE
from kerassurv._core.types import Tensor
from kerassurv._intake.frames import as_table, find_columns
from kerassurv._intake.ids import id_ranges, unknown_ids, with_first_ids
from kerassurv._intake.parts import TEXT, Entry, Slot

# Each array stands in the checks of rows as this many numbers, which float32 holds exactly.
IDENTITY_COLUMNS = 4
_CELLS_AT_ONCE = 1 << 22
# A row's peak is its largest absolute value. A new row's may be this many times beyond the training rows'.
_SCALE_FACTOR = 20.0
# Among the training images, one is on another scale if its peak is this many times from the median.
_MIXED_SCALE_FACTOR = 100.0
# A row of fewer numbers than this can be all near 0, or have a first negative one, by chance.
_FEWEST_NUMBERS_TO_JUDGE = 16
_PLAINLY_NEGATIVE = 0.25
# Where pixels ran to about 255, a row that stays below this has been divided by that.
_PEAK_OF_BYTES = 128
_ABOVE_SCALED_BYTES = 1.5
_RECODE = ("Code the rows as the backbone expects.",)


@dataclass(frozen=True)
class ArrayInput:
    """What a model knows of one of its backbone's inputs. No bound is one or two subjects' value.

    Attributes:
        name, shape, dtype: As in `Slot`.
        sizes: About the shape of a training row.
        columns: The names along its last axis, if it was given as a DataFrame.
        ids: For token ids, how many the backbone knows.
        ids_by_column: The same for each column, if they differ. A column of plain numbers has 0.
        least_peak, most_peak: The bounds of a sound row's largest absolute value.
        lowest: The lower bound of a sound row's values.
    """

    name: str
    shape: tuple[int | None, ...]
    dtype: str
    sizes: tuple[int, ...]
    columns: list[str] | None = None
    ids: int | None = None
    ids_by_column: list[int] | None = None
    least_peak: float = 0.0
    most_peak: float | None = None
    lowest: float | None = None

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> ArrayInput:
        return replace(cls(**plain), shape=tuple(plain["shape"]), sizes=tuple(plain["sizes"]))

    def to_plain(self) -> dict[str, Any]:
        return asdict(self)

    @property
    def slot(self) -> Slot:
        return Slot(self.name, self.shape, self.dtype)

    @property
    def takes_whole_numbers(self) -> bool:
        return self.ids is not None or self.dtype.startswith(("int", "uint", "bool"))

    @property
    def whole_range(self) -> tuple[int, int]:
        """Of an input that takes whole numbers."""
        if self.ids is not None or self.dtype == "bool":
            return 0, (self.ids or 2) - 1
        return int(np.iinfo(self.dtype).min), int(np.iinfo(self.dtype).max)

    @property
    def all_ids(self) -> list[int]:
        """In the form of `kerassurv._intake.ids`."""
        return self.ids_by_column or [self.ids or 0]

    @property
    def typical(self) -> float:
        """A value to fill a made-up row with."""
        if self.most_peak is None:
            return 1
        half_the_peak = self.most_peak / _SCALE_FACTOR / 2
        return max(half_the_peak, 1) if self.takes_whole_numbers else half_the_peak

    def example(self) -> np.ndarray:
        """One row that is nobody's and passes the checks, `(1, *sizes)`."""
        if self.dtype == TEXT:
            return np.full((1, *self.sizes), "text", object)
        return with_first_ids(np.full((1, *self.sizes), self.typical), self.all_ids).astype(self.dtype)

    def batch(self, values: np.ndarray) -> np.ndarray:
        """Some checked rows, in the type that the backbone takes."""
        return values if self.dtype == TEXT else values.astype(self.dtype, copy=False)


def read_array(entry: Entry, slot: Slot, columns: list[str] | None = None) -> np.ndarray:
    """The entry as an array `(rows, *slot.shape)`, without a copy if it is one. `columns` picks a table's."""
    if isinstance(entry, pd.DataFrame):
        table = as_table(entry)
        by_name = columns is not None and list(table.columns) != [f"x{number}" for number in range(len(columns))]
        entry = table[find_columns(table, columns or (), f"The input {slot.name!r}")] if by_name else table
    values = _texts(entry, slot.name) if slot.dtype == TEXT else _numbers(entry, slot.name)
    if not len(values):
        raise ValueError("`X` has no rows.")
    return _in_shape(values, slot)


def identity(values: np.ndarray) -> np.ndarray:
    """Numbers `(rows, IDENTITY_COLUMNS)` that are equal just for equal rows. Saved models depend on this function."""

    def digest(row: np.ndarray) -> bytes:
        # Adding 0 turns -0.0 into 0.0.
        content = "\0".join(row).encode(errors="replace") if row.dtype == object else row.astype(np.float32) + 0
        return hashlib.sha256(content).digest()[: 2 * IDENTITY_COLUMNS]

    with np.errstate(over="ignore", invalid="ignore"):
        digests = b"".join(digest(np.ravel(values[row : row + 1])) for row in range(len(values)))
    return np.frombuffer(digests, "<u2").reshape(-1, IDENTITY_COLUMNS).astype(np.float32)


@dataclass(frozen=True)
class Extremes:
    """Each row's `lowest` and `highest` value, which are NaN if any is; whether it has a fraction, or an unknown id."""

    lowest: np.ndarray
    highest: np.ndarray
    fractional: np.ndarray
    unknown_id: np.ndarray

    @classmethod
    @np.errstate(invalid="ignore")
    def of(cls, values: np.ndarray, described: ArrayInput) -> Extremes:
        found = cls(*np.zeros((2, len(values))), *np.zeros((2, len(values)), bool))
        if described.dtype == TEXT:
            return found
        step = max(_CELLS_AT_ONCE // values[0].size, 1)
        for rows in (slice(start, start + step) for start in range(0, len(values), step)):
            flat = values[rows].reshape(-1, values[0].size)
            found.lowest[rows] = flat.min(1)
            found.highest[rows] = flat.max(1)
            if described.takes_whole_numbers and flat.dtype.kind == "f":
                found.fractional[rows] = (flat != np.rint(flat)).any(1)
            if described.ids_by_column:
                unknown = unknown_ids(values[rows].astype(np.float64), described.ids_by_column)
                found.unknown_id[rows] = unknown.reshape(flat.shape).any(1)
        return found

    @property
    def peak(self) -> np.ndarray:
        return np.maximum(-self.lowest, self.highest)


def with_bounds(described: ArrayInput, extremes: Extremes, used: np.ndarray, people: np.ndarray | None) -> ArrayInput:
    """With the bounds for new rows that the training rows which are `used` suggest. `people` is the subject of each."""
    # Ids and codes have no scale, but pixels that come as bytes do.
    if described.dtype == TEXT or (described.takes_whole_numbers and described.dtype != "uint8") or described.ids:
        return described
    by_subject = pd.Series(extremes.peak[used]).groupby(np.flatnonzero(used) if people is None else people)
    if by_subject.ngroups < 2 * FEWEST_TO_STORE:
        return described
    low = _rounded(by_subject.min().nsmallest(FEWEST_TO_STORE).max())
    high = _rounded(by_subject.max().nlargest(FEWEST_TO_STORE).min())
    if not high:
        return described

    many_numbers = np.prod(described.sizes) >= _FEWEST_NUMBERS_TO_JUDGE
    peaks_are_alike = many_numbers and low * _SCALE_FACTOR >= high
    least_peak = low / _SCALE_FACTOR if peaks_are_alike else 0.0
    if many_numbers and high >= _PEAK_OF_BYTES and low > 2 * _ABOVE_SCALED_BYTES:
        least_peak = max(least_peak, _ABOVE_SCALED_BYTES)
    never_negative = many_numbers and extremes.lowest[used].min() >= 0
    return replace(
        described,
        least_peak=least_peak,
        most_peak=high * _SCALE_FACTOR,
        lowest=-_PLAINLY_NEGATIVE * high if never_negative else None,
    )


def check_usable(described: ArrayInput, extremes: Extremes, index: pd.Index) -> Iterator[Problem]:
    """Values that the backbone cannot take, whoever vouches for them."""
    not_finite = ~(extremes.peak <= np.finfo(np.float32).max)
    remedy = "Fill them in. If a gap means something, add a channel that marks it; to pad a sequence, use 0."
    yield from _problem(described, "is NaN or infinite", not_finite, index, (remedy,))
    if described.takes_whole_numbers:
        least, most = described.whole_range
        outside = (extremes.lowest < least) | (extremes.highest > most) | extremes.fractional
        what = f"takes whole numbers from {least:,} to {most:,}, but has other values"
        yield from _problem(described, what, outside & ~not_finite, index, _RECODE)
    if described.ids_by_column:
        what = f"takes ids {id_ranges(described.ids_by_column)}, but has other values"
        yield from _problem(described, what, extremes.unknown_id & ~not_finite, index, _RECODE)


def scale_faults(described: ArrayInput, lowest: Tensor, peak: Tensor) -> list[tuple[Tensor, str]]:
    """From each row's extremes: the rows that were plainly not prepared as in training, and how that shows."""
    if described.most_peak is None:
        return []
    usual = f"the training rows, which reached about {described.most_peak / _SCALE_FACTOR:g}"
    faults = [
        (peak > described.most_peak, f"is on a far larger scale than {usual}"),
        (peak < described.least_peak, f"is blank, or on a far smaller scale than {usual}"),
    ]
    if described.lowest is not None:
        faults.append((lowest < described.lowest, "goes well below 0, as no training row did"))
    return faults


def check_scale(described: ArrayInput, extremes: Extremes, index: pd.Index) -> Iterator[Problem]:
    remedy = ("Prepare the rows as in training. If they are right, ", Option("trusted", (described.name,)), ".")
    for rows, what in scale_faults(described, extremes.lowest, extremes.peak):
        yield from _problem(described, f"{what},", rows & np.isfinite(extremes.peak), index, remedy)


def check_one_scale(described: ArrayInput, extremes: Extremes, used: np.ndarray, index: pd.Index) -> Iterator[Problem]:
    """Training images from two sources, one of which was scaled. A sequence or a vector may vary that much."""
    peak = np.where(used & np.isfinite(extremes.peak), extremes.peak, 0)
    if len(described.sizes) < 3 or described.ids or not peak.any():
        return
    usual = np.quantile(peak[peak > 0], 0.5, method="lower")
    apart = (peak > usual * _MIXED_SCALE_FACTOR) | ((peak > 0) & (peak < usual / _MIXED_SCALE_FACTOR))
    remedy = ("Put all rows on one scale. If they are right, ", Option("trusted", (described.name,)), ".")
    yield from _problem(
        described, f"reaches about {usual:.3g} in most rows, but is on another scale", apart, index, remedy
    )


def _problem(
    described: ArrayInput, what: str, rows: np.ndarray, index: pd.Index, remedy: tuple[str | Option, ...]
) -> Iterator[Problem]:
    if rows.any():
        what = f"The input {described.name!r} {what} in {rows_where(rows, index)}."
        yield Problem(what, remedy, described.name, np.flatnonzero(rows))


def _rounded(value: float) -> float:
    """To a power of two, which says nothing of any one row."""
    return float(2 ** np.round(np.log2(value))) if value > 0 else 0.0


def _texts(entry: Entry, name: str) -> np.ndarray:
    values = np.array(entry, object)
    cells = values.reshape(-1)
    for place, cell in enumerate(cells):
        if isinstance(cell, bytes):
            cells[place] = cell.decode(errors="replace")
    not_text = np.array([not isinstance(cell, str) for cell in cells], bool).reshape(values.shape)
    if not_text.any():
        rows = not_text.reshape(len(values), -1).any(1)
        what = f"The input {name!r} takes text, but has {listing(values[not_text][:1])} in {rows_where(rows)}."
        raise Refusal(Problem(what, ('For a gap, pass "".',), name, np.flatnonzero(rows)))
    return values


def _numbers(entry: Entry, name: str) -> np.ndarray:
    if np.ma.is_masked(entry):
        entry = entry.astype(np.float32).filled(np.nan)
    is_of_rows = getattr(entry, "dtype", None) == np.dtype(object) and np.ndim(entry) == 1
    try:
        values = np.asarray(list(entry) if is_of_rows else entry)
    except ValueError:
        raise ValueError(
            f"The rows of the input {name!r} differ in shape. Resize images to one size; pad sequences with zeros, "
            "as keras.utils.pad_sequences does, and start the backbone with a Masking layer."
        ) from None
    if values.dtype.kind in "biuf":
        return values
    if values.dtype == object and not any(isinstance(cell, str) for cell in values.flat):
        return pd.DataFrame(values.reshape(len(values), -1)).to_numpy(float, na_value=np.nan).reshape(values.shape)
    raise ValueError(
        f"The input {name!r} takes numbers, but has text or dates. For text, give the backbone "
        'keras.Input((), dtype="string"). Other columns go in a DataFrame beside the array, in a dict.'
    )


def _in_shape(values: np.ndarray, slot: Slot) -> np.ndarray:
    """A last axis of one, such as a grey image's channel, may be left out or added."""
    for shaped in (values, values[..., None], values[..., 0] if values.shape[1:][-1:] == (1,) else values):
        row = shaped.shape[1:]
        fits = len(row) == len(slot.shape) and all(
            want in (None, size) for want, size in zip(slot.shape, row, strict=True)
        )
        if fits and all(row):
            return shaped
    raise ValueError(
        f"The input {slot.name!r} takes rows of shape {slot.shape}, but its rows have shape {values.shape[1:]}. "
        "The first axis counts the rows, even if there is only one."
    )
