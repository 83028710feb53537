"""One model's curves or several, as the functions that compare models take them."""

from collections.abc import Mapping
from contextlib import AbstractContextManager

from kerassurv._core.curves import Curves
from kerassurv._core.problems import prefixed
from kerassurv.metrics.caveats import UNNAMED
from kerassurv.metrics.cohort import Cohort

# One model's curves, or a dict of them by name.
type Models = Curves | Mapping[str, Curves]


def match_all(cohort: Cohort, curves: Models, cause: int | None, name: str = UNNAMED) -> dict[str, Curves]:
    """One model's curves, under `name`, or a dict of them, each matched to the cohort."""
    named = curves if isinstance(curves, Mapping) else {name: curves}
    if not named:
        raise ValueError("`curves` holds no model to evaluate.")
    return {model: cohort.match(each, cause) for model, each in named.items()}


def naming(name: str, models: Mapping[str, object]) -> AbstractContextManager[None]:
    """A refusal within this block names the model, if there are several."""
    return prefixed(f"Model {name!r}: " if len(models) > 1 else "")
