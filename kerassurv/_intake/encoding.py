"""The one place where blocks become a model's inputs, in training, prediction and serving alike."""

import json
from collections.abc import Iterator
from typing import NamedTuple, TypedDict

import numpy as np

from kerassurv._core.backend import NUMPY, Backend
from kerassurv._core.threads import in_threads
from kerassurv._core.types import Tensor
from kerassurv._intake.blocks import Blocks
from kerassurv._intake.gap_filling import Factors, GapFiller
from kerassurv._intake.level_rules import LevelRule

_CELLS_AT_ONCE = 1 << 16
# Keeps a wild value in a trusted column finite in float32.
_LARGEST = 1e6
_LARGEST_IF_COMPRESSED = 1e30


class NumericColumn(TypedDict):
    """`gain` is a multiple of 1 / SD, or 0 to ignore the values. `gaps` adds an indicator. `knots` are standardised."""

    name: str
    centre: float
    gain: float
    gaps: bool
    knots: list[float]


class NominalColumn(TypedDict):
    """An `embedded` column passes on its codes. Any other becomes indicators, centred on the levels' `shares`."""

    name: str
    levels: list[str]
    shares: list[float]
    gaps: bool
    embedded: bool
    rule: LevelRule


class Compression(TypedDict):
    """A standardised value z with |z| > `start` becomes sign(z) (start + scale log1p((|z| - start) / scale)).

    That is smooth and strictly increasing, and keeps a heavy tail from dominating a network's gradients.
    """

    start: float
    scale: float


class Description(TypedDict):
    """What a model file holds of the encoding. `fill` is for gaps.

    `compression` shortens the tails of the standardised values. Formats 1 and 2 bound them at `clip` instead.
    """

    numeric: list[NumericColumn]
    nominal: list[NominalColumn]
    compression: Compression | None
    clip: float | None
    fill: Factors | None


class Term(NamedTuple):
    """An effect that a linear model reports: `contrast @ coefficients`, over the inputs before the embedded ones."""

    column: str
    name: str
    inputs: np.ndarray
    contrast: np.ndarray


class Encoding:
    """Makes float32 inputs `(rows, width + embedded)`, in this order:

    1. each numeric column, standardised;
    2. a missing indicator for each numeric column that had gaps in training;
    3. the piecewise-linear bins;
    4. the indicators of the nominal columns, with one for a gap if training had gaps;
    5. the codes of the embedded columns.

    A gap with no indicator is filled from the row's other columns. One with an indicator is the training mean.
    An unseen level has the training mean of its column's indicators.
    """

    def __init__(self, description: Description) -> None:
        self.description = description
        self.numeric = description["numeric"]
        self.nominal = description["nominal"]
        self._centre = np.array([column["centre"] for column in self.numeric])
        self._gain = np.array([column["gain"] for column in self.numeric])
        self._gappy = np.flatnonzero([column["gaps"] for column in self.numeric])
        self._bins = _Bins.of(self.numeric)
        self._indicators = _Indicators.of(self.nominal)
        self.embedded = np.flatnonzero([column["embedded"] for column in self.nominal])
        self.width = len(self.numeric) + len(self._gappy) + len(self._bins.source) + len(self._indicators.source)

        self._filler = None if description["fill"] is None else GapFiller(description["fill"])
        columns = [*self.numeric, *(self.nominal[source] for source in self._indicators.source)]
        self._fillable = np.array([not column["gaps"] for column in columns], np.float32)

    @classmethod
    def from_json(cls, text: str) -> Encoding:
        return cls(json.loads(text))

    def to_json(self) -> str:
        return json.dumps(self.description)

    @property
    def inputs(self) -> int:
        return self.width + len(self.embedded)

    @property
    def unbinned(self) -> np.ndarray:
        """For each bin, the place of the input that it is a piece of; for any other input, its own place."""
        places = np.arange(self.inputs)
        first_bin = len(self.numeric) + len(self._gappy)
        places[first_bin : first_bin + len(self._bins.source)] = self._bins.source
        return places

    @property
    def embedded_levels(self) -> list[int]:
        return [len(self.nominal[source]["levels"]) for source in self.embedded]

    def apply(self, backend: Backend, numbers: Tensor, codes: Tensor, complete: bool = False) -> Tensor:
        """Encode `Blocks.numbers` and `Blocks.codes`. Either may be None if the model has no such column."""
        xp = backend.xp
        parts = []
        if self.width:
            values, unknown = self.plain_values(backend, numbers, codes)
            values = values if complete else self._filled(backend, values, unknown)
            count = len(self.numeric)
            parts.append(self._compress_numbers(backend, values[:, :count]))
            if len(self._gappy):
                parts.append(xp.take(unknown, self._gappy, axis=1))
            if len(self._bins.source):
                parts.append(self._binned(backend, values))
            parts.append(values[:, count:])
        if len(self.embedded):
            parts.append(xp.take(codes, self.embedded, axis=1))
        return xp.concatenate(parts, axis=1)

    def encode(self, blocks: Blocks, out: np.ndarray | None = None) -> np.ndarray:
        """`apply` in NumPy, a few rows at a time so that the work stays in cache."""
        rows = len(blocks.numbers)
        out = np.empty((rows, self.inputs), np.float32) if out is None else out
        step = max(_CELLS_AT_ONCE // max(self.inputs, 1), 16)

        def fill(start: int) -> None:
            part = slice(start, start + step)
            some = Blocks(blocks.numbers[part], blocks.codes[part])
            out[part] = self.apply(NUMPY, *some, some.complete)

        with np.errstate(invalid="ignore"):
            in_threads(fill, range(0, rows if self.inputs else 0, step))
        return out

    def plain_values(self, backend: Backend, numbers: Tensor, codes: Tensor) -> tuple[Tensor, Tensor]:
        """The standardised numbers beside the centred indicators, before filling; and 1 where either is unknown."""
        xp = backend.xp
        values = []
        unknown = []
        if self.numeric:
            gaps = xp.isnan(numbers)
            values.append(xp.where(gaps, np.float32(0), self._standardised(backend, numbers)))
            unknown.append(gaps)
        if len(self._indicators.source):
            source, code, share = self._indicators
            taken = xp.take(codes, source, axis=1)
            values.append(backend.cast(xp.equal(taken, code), "float32") - share * xp.clip(taken, 0.0, 1.0))
            unknown.append(xp.equal(taken, 0.0))
        return xp.concatenate(values, axis=1), backend.cast(xp.concatenate(unknown, axis=1), "float32")

    def terms(self) -> Iterator[Term]:
        """Each number's effect per unit and that of its gaps; then each level's against its column's commonest."""
        for place, column in enumerate(self.numeric):
            yield Term(column["name"], "per unit", np.array([place]), np.array([column["gain"]]))
        for place, source in enumerate(self._gappy.tolist(), len(self.numeric)):
            yield Term(self.numeric[source]["name"], "missing vs mean", np.array([place]), np.ones(1))
        first = self.width - len(self._indicators.source)
        for source, nominal in enumerate(self.nominal):
            own = np.flatnonzero(self._indicators.source == source)
            if not nominal["embedded"]:
                yield from _level_terms(nominal, first + own, self._indicators.code[own], self._indicators.share[own])

    def _standardised(self, backend: Backend, numbers: Tensor) -> Tensor:
        # Centred in float64: a date in seconds would lose its digits in float32.
        wide = (backend.cast(numbers, "float64") - self._centre) * self._gain
        largest = _LARGEST if self.description["compression"] is None else _LARGEST_IF_COMPRESSED
        return backend.cast(backend.xp.clip(wide, -largest, largest), "float32")

    def compress_tails(self, backend: Backend, values: Tensor) -> Tensor:
        """`plain_values` with the numbers' tails compressed, and the indicators as they are."""
        count = len(self.numeric)
        return backend.xp.concatenate([self._compress_numbers(backend, values[:, :count]), values[:, count:]], axis=1)

    def _compress_numbers(self, backend: Backend, values: Tensor) -> Tensor:
        xp = backend.xp
        if (clip := self.description["clip"]) is not None:
            return xp.clip(values, np.float32(-clip), np.float32(clip))
        if (compression := self.description["compression"]) is None:
            return values
        start, scale = np.float32(compression["start"]), np.float32(compression["scale"])
        inner = xp.clip(values, -start, start)
        excess = values - inner
        return inner + xp.sign(excess) * scale * xp.log1p(xp.abs(excess) / scale)

    def _filled(self, backend: Backend, values: Tensor, unknown: Tensor) -> Tensor:
        filler = self._filler
        if filler is None:
            return values
        wanted = unknown * self._fillable

        def fill() -> Tensor:
            known = self.compress_tails(backend, values) * (1 - unknown)
            return values + wanted * filler.expected(backend, known, unknown)

        return backend.cond(backend.xp.any(wanted > 0), fill, lambda: values)

    def _binned(self, backend: Backend, values: Tensor) -> Tensor:
        xp = backend.xp
        source, low, width = self._bins
        return xp.clip((xp.take(values, source, axis=1) - low) / width, 0, 1) - 0.5


class _Bins(NamedTuple):
    """For each bin: the numeric column that it is of, where it starts, and how wide it is."""

    source: np.ndarray
    low: np.ndarray
    width: np.ndarray

    @classmethod
    def of(cls, numeric: list[NumericColumn]) -> _Bins:
        knots = [column["knots"] for column in numeric]
        source = [number for number, own in enumerate(knots) for _ in own[1:]]
        low = [knot for own in knots for knot in own[:-1]]
        high = [knot for own in knots for knot in own[1:]]
        return cls(np.array(source, np.int64), np.array(low, np.float32), np.subtract(high, low).astype(np.float32))


class _Indicators(NamedTuple):
    """For each indicator: the nominal column that it is of, its level's code (0 for a gap), and that level's share."""

    source: np.ndarray
    code: np.ndarray
    share: np.ndarray

    @classmethod
    def of(cls, nominal: list[NominalColumn]) -> _Indicators:
        found = []
        for source, column in enumerate(nominal):
            if not column["embedded"]:
                found += [(source, 0, 0.0)] if column["gaps"] else []
                found += [(source, code, share) for code, share in enumerate(column["shares"], 1)]
        sources, codes, shares = np.reshape(found, (-1, 3)).T
        return cls(sources.astype(np.int64), codes.astype(np.float32), shares.astype(np.float32))


def compared_levels(column: NominalColumn) -> Iterator[tuple[str, int, int]]:
    """The name of each comparison with the commonest level, and the two codes that it compares."""
    if not column["levels"]:
        return
    labels = ["missing", *column["levels"]]
    reference = 1 + int(np.argmax(column["shares"]))
    for code in range(0 if column["gaps"] else 1, len(labels)):
        if code != reference:
            yield f"{labels[code]} vs {labels[reference]}", code, reference


def _level_terms(column: NominalColumn, inputs: np.ndarray, codes: np.ndarray, shares: np.ndarray) -> Iterator[Term]:
    def encoded(code: int) -> np.ndarray:
        return (codes == code) - shares * min(code, 1)

    for name, code, reference in compared_levels(column):
        yield Term(column["name"], name, inputs, encoded(code) - encoded(reference))
