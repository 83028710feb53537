"""The arguments of `SurvivalNet` that say how to interpret the training table."""

from dataclasses import dataclass

from kerassurv._core.messages import check_choice, check_count
from kerassurv._core.subjects import FEWEST_TO_STORE
from kerassurv._core.weights import WEIGHT_TYPES

MISSING_STRATEGIES = ("indicator", "impute", "drop")


@dataclass(frozen=True)
class DataOptions:
    """See `SurvivalNet` for each attribute. Here `missing_strategy="auto"` has been resolved."""

    weight_type: str | None = None
    missing_strategy: str = "indicator"
    min_frequency: int = FEWEST_TO_STORE

    def __post_init__(self) -> None:
        check_choice("weight_type", self.weight_type, (None, *WEIGHT_TYPES))
        check_choice("missing_strategy", self.missing_strategy, MISSING_STRATEGIES)
        check_count("min_frequency", self.min_frequency)


DEFAULT_OPTIONS = DataOptions()
