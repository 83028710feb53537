"""How far an equation's risks are from those of the model that it was made from."""

from typing import NamedTuple

import numpy as np

from kerassurv.priors.entries import Entries, number, rounded

# A model predicts in float32, so it differs from its own exact equation: by about 1e-7, or 1e-5 with 5,000 terms.
_ROUND_OFF = 5e-5


class Distance(NamedTuple):
    """Absolute differences in risk over some rows, each figure at the time where it is worst.

    Attributes:
        mean: The mean difference.
        p95: 95 rows in 100 differ by no more than this.
        largest: No row differs by more than this.
    """

    mean: float
    p95: float
    largest: float

    @classmethod
    def between(cls, ours: np.ndarray, theirs: np.ndarray) -> Distance:
        """From two sets of risks, `(rows, times)`."""
        apart = np.abs(ours - theirs)
        figures = (apart.mean(0), np.quantile(apart, 0.95, axis=0), apart)
        return cls(*(rounded(figure.max(), 2) for figure in figures))

    @classmethod
    def from_entries(cls, entries: object) -> Distance:
        if not isinstance(entries, dict) or set(entries) != set(cls._fields):
            raise ValueError("[distance] needs `mean`, `p95` and `largest`.")
        distance = cls(*(number(entries[name], f"`{name}` of [distance]") for name in cls._fields))
        if not all(0 <= figure <= 1 for figure in distance):
            raise ValueError(f"[distance] holds differences in risk, from 0 to 1. Received: {entries!r}")
        return distance

    def entries(self) -> Entries:
        return self._asdict()

    @property
    def exact(self) -> bool:
        """Whether the two differ only by round-off."""
        return self.largest <= _ROUND_OFF

    def in_words(self) -> str:
        if self.exact:
            return "The equation gives the model's own risks."
        mean, p95, largest = (f"{100 * figure:.3g}" for figure in self)
        return (
            f"The equation approximates the model: their risks differ by {mean} percentage points on average, "
            f"by at most {p95} in 95% of the rows compared, and by {largest} at worst."
        )
