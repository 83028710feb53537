"""The arguments of `SurvivalNet` that describe its network and how it trains: checked, and with "auto" resolved."""

from collections.abc import Sequence
from dataclasses import dataclass

import keras
import numpy as np

from kerassurv._core.interpolation import INTERPOLATIONS
from kerassurv._core.messages import check_choice, check_count, check_number
from kerassurv._intake.encoding import Encoding
from kerassurv._learners.packed.optimizers import optimizer_config
from kerassurv.layers import FRAILTIES, LINKS
from kerassurv.layers.network import Design

# The batch size for cohorts of fewer rows than each number, and for larger ones.
_BATCH_SIZES = {600: 32, 1_500: 64, 5_000: 128, 100_000: 256, np.inf: 1024}


@dataclass(frozen=True)
class NetworkSettings:
    """See `SurvivalNet` for what each means and for its default."""

    family: str
    proportional: bool | None
    hidden: Sequence[int]
    penalty: float | str
    dropout: float
    epochs: int
    patience: int | None
    batch_size: int | str
    learning_rate: float
    optimizer: str | keras.optimizers.Optimizer
    weight_decay: float
    averaging: float
    activation: str
    batch_norm: bool
    bins: int | str
    time_basis: int | None
    interpolation: str
    alpha: float
    verbose: int | str

    def __post_init__(self) -> None:
        check_choice("family", self.family, ("auto", *LINKS, *FRAILTIES))
        check_choice("proportional", self.proportional, (None, True, False))
        check_choice("interpolation", self.interpolation, INTERPOLATIONS[:2])
        if np.ndim(self.hidden) != 1:
            raise ValueError(f"`hidden` must list the layers' widths, such as (64, 64). Received: {self.hidden!r}")
        for units in self.hidden:
            check_count("hidden", units)
        if self.penalty != "auto":
            check_number("penalty", self.penalty)
        check_count("epochs", self.epochs)
        if self.patience is not None:
            check_count("patience", self.patience)
        if self.batch_size != "auto":
            check_count("batch_size", self.batch_size)
        if self.bins != "auto":
            check_count("bins", self.bins, least=0)
        check_number("dropout", self.dropout, below=1)
        check_number("learning_rate", self.learning_rate)
        check_number("weight_decay", self.weight_decay)
        check_number("averaging", self.averaging)

    @property
    def linear(self) -> bool:
        return len(self.hidden) == 0

    @property
    def is_proportional(self) -> bool:
        return (self.family in FRAILTIES or self.linear) if self.proportional is None else bool(self.proportional)

    @property
    def leaves_the_model_open(self) -> bool:
        """Whether the user has asked for no family and no structure, so that the regression may take part."""
        return self.family == "auto" and not self.linear and not self.is_proportional

    def batch_size_for(self, rows: int) -> int:
        if self.batch_size != "auto":
            return int(self.batch_size)
        return next(size for limit, size in _BATCH_SIZES.items() if rows < limit)

    def bins_for(self, subjects: int, rows: int, columns: int) -> int:
        """A wide table cannot support bins; a huge one does not need them, and they would fill its memory."""
        if self.bins != "auto":
            return int(self.bins)
        if subjects < 20 * columns or rows * columns > 5_000_000:
            return 0
        return 3 if subjects < 1_000 else 6

    def optimizer_config(self) -> dict:
        # A linear model has no decay, so that its coefficients are not shrunk.
        return optimizer_config(self.optimizer, self.learning_rate, 0.0 if self.linear else self.weight_decay)

    def design(self, encoding: Encoding, edges: np.ndarray, causes: int) -> Design:
        if self.family in FRAILTIES and causes > 1:
            raise ValueError(
                f"family={self.family!r} is a frailty model, which has one cause, but `y` has {causes}. "
                "Use a link for competing risks, or merge the causes."
            )
        return {
            "width": encoding.width,
            "levels": encoding.embedded_levels,
            "hidden": [int(units) for units in self.hidden],
            "activation": self.activation,
            "dropout": float(self.dropout),
            "batch_norm": bool(self.batch_norm),
            "edges": edges.tolist(),
            "causes": causes,
            "family": "logit" if self.family == "auto" else self.family,
            "proportional": self.is_proportional,
            "time_basis": None if self.time_basis is None else int(self.time_basis),
            "alpha": float(self.alpha),
        }
