"""The user's backbone together with a cohort's arrays. One serves a fit, or every fit of a validation."""

from dataclasses import dataclass, field
from functools import cached_property

import keras
import numpy as np

from kerassurv._core.messages import rows_where, warn
from kerassurv._core.problems import refuse, warn_of
from kerassurv._core.types import Column, Features, Outcomes
from kerassurv._intake.array_profile import ArrayProfile, ArrayRows, inspect_array_cohort, read_inputs
from kerassurv._intake.cohort import TrainingCohort
from kerassurv._intake.options import DataOptions
from kerassurv._intake.trust import Trusted
from kerassurv._learners.backbone import inference, making, trials
from kerassurv._learners.backbone.step import CompiledStep
from kerassurv.layers.freezing import get_trained_indices
from kerassurv.layers.plain_parts import why_it_cannot_be_saved


@dataclass(eq=False)
class Backbone:
    """A backbone and its rows.

    Attributes:
        make: The user's function.
        network: One of its networks, as `making.wrapped` gives it.
        profile: What the model will know of its inputs.
        rows: The cohort's.
        steps: The training steps that have been compiled around `network`, by all else that they depend on.
    """

    make: making.Maker
    network: keras.Model
    profile: ArrayProfile
    rows: ArrayRows
    steps: dict[str, CompiledStep] = field(default_factory=dict)

    @cached_property
    def trained(self) -> list[int]:
        """The places in `network.weights` of those that training changes."""
        return get_trained_indices(self.network)

    @property
    def is_frozen(self) -> bool:
        return not self.trained

    @property
    def width(self) -> int:
        return int(self.network.output.shape[-1])

    @property
    def feature_names(self) -> list[str]:
        return [f"backbone[{number}]" for number in range(self.width)]

    @cached_property
    def features(self) -> np.ndarray:
        """A frozen backbone's, `(rows, width)`."""
        return self.features_by(self.network)

    def features_by(self, network: keras.Model) -> np.ndarray:
        """Those of the cohort's rows, which must be finite."""
        features = inference.features(network, self.profile.inputs, self.rows.arrays)
        if (unsound := ~np.isfinite(features).all(1)).any():
            raise ValueError(
                f"The backbone's features are NaN or infinite in {rows_where(unsound, self.rows.table.index)}. Is `X` "
                "scaled as it expects? Or does it take a mean over an empty text or sequence?"
            )
        return features

    def fresh(self, seed: int) -> keras.Model:
        """Another network from the user's function, for its first weights."""
        slots = [each.slot for each in self.profile.inputs]
        network = making.another(self.make, slots, seed)
        if [each.shape for each in network.variables] != [each.shape for each in self.network.variables]:
            raise ValueError("`backbone` must return a network of the same design each time, but their weights differ.")
        return network


def bind(
    make: making.Maker,
    seed: int,
    X: Features,
    y: Outcomes,
    sample_weight: Column | None,
    groups: Column | None,
    trusted: Trusted,
    options: DataOptions,
) -> tuple[TrainingCohort, Backbone]:
    """Make the backbone, and check the cohort against what it takes. The cohort's table is that beside the arrays."""
    first = making.made(make, seed)
    given = read_inputs(X, making.slots_of(first, X))
    slots = [each.slot for each in given.inputs]
    original = making.wrapped(first, slots, seed)
    network = making.unshared(original, making.another(make, slots, seed))

    inputs = trials.with_ids(network, given.inputs, given.values)
    cohort, problems = inspect_array_cohort(given._replace(inputs=inputs), y, sample_weight, groups, trusted, options)
    refuse(problems)
    warn_of(problems)
    assert cohort is not None
    trials.require_independent_rows(network, inputs, given.values)
    trials.require_any_length(network, inputs, given.values)
    if network is not original:
        trials.require_equal_copy(network, original, inputs, given.values)
    if reason := why_it_cannot_be_saved(network):
        warn(f"This model will predict, but it cannot be saved or exported. {reason}")
    return cohort.table, Backbone(make, network, cohort.profile, cohort.rows)
