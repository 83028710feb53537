"""From what the user passes as a model to the curves that the report scores."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from kerassurv._core.curves import Curves
from kerassurv._core.outcome import Outcome
from kerassurv._core.types import Features, PriorLike, Times
from kerassurv._intake.frames import as_table, find_columns
from kerassurv._validation.study import Validation
from kerassurv.explain.inspection import columns_read, require_a_table
from kerassurv.metrics.caveats import UNNAMED
from kerassurv.metrics.comparison import naming
from kerassurv.metrics.times import read_times
from kerassurv.priors import Converted, Prior
from kerassurv.priors.conversion import as_prior
from kerassurv.priors.published import Anchored
from kerassurv.priors.units import DAYS_IN


@dataclass(frozen=True)
class Source:
    """One set of curves for the scored rows.

    Attributes:
        model: What made them, if there is one model that can be asked about itself and about other rows.
        columns: The columns that it reads, if they are known.
        held_out: Whether each row's curve comes from a fit that left that row out.
    """

    name: str
    curves: Curves
    model: PriorLike | None = None
    columns: list[str] | None = None
    held_out: bool = False


def read_sources(
    models: PriorLike | Mapping[str, PriorLike], X: Features, outcome: Outcome, times: Times | None, unit: str | None
) -> list[Source]:
    named = models if isinstance(models, Mapping) else {UNNAMED: models}
    sources = []
    for name, model in named.items():
        with naming(name, named):
            sources.append(_source(str(name), _in_unit(model, unit), X, outcome, times))
    return sources


def refuse_backbones(models: PriorLike | Mapping[str, PriorLike] | Validation) -> None:
    advice = "Pass its curves instead, with a DataFrame that describes the subjects as `X`."
    if isinstance(models, Validation) and models.protocol.settings.get("backbone") is not None:
        raise ValueError(f"The report works on a table's columns, and the validated model has a `backbone`. {advice}")
    for model in models.values() if isinstance(models, Mapping) else [models]:
        require_a_table(model, "The report", advice)


def sources_of_study(study: Validation, X: Features) -> list[Source]:
    columns = find_columns(as_table(X), study.protocol.columns, "The validated model")
    return [Source(name, curves, columns=columns, held_out=True) for name, curves in study.out_of_fold.compared.items()]


def _source(name: str, model: PriorLike, X: Features, outcome: Outcome, times: Times | None) -> Source:
    if isinstance(model, Validation):
        raise ValueError("A validation is reported on its own. To set it beside others, pass its `curves`.")
    if isinstance(model, Curves):
        return Source(name, model)
    curves = _curves_of(as_prior(model), X, outcome, times)
    return Source(name, curves, model, columns_read(model, as_table(X)))


def _in_unit(model: PriorLike, unit: str | None) -> PriorLike:
    """An equation from a file knows its own unit of time, and `unit` tells it the cohort's."""
    if isinstance(model, Anchored) and model.awaits_unit and model.time_unit and unit in DAYS_IN:
        return Converted(model, model.time_unit, str(unit))
    return model


def _curves_of(prior: Prior, X: Features, outcome: Outcome, times: Times | None) -> Curves:
    """An equation is scored as published if that gives a risk at every horizon. Otherwise the outcomes complete it."""
    bound = prior.bind(X)
    completed = bound(outcome)
    origin = completed.origin
    if origin.lent is None or not origin.own_times:
        return completed
    if times is None:
        last = outcome.time[outcome.weight > 0].max()
        answers = origin.own_times[0] <= float(origin.as_published(np.array(last)))
    else:
        answers = set(origin.as_published(read_times(times))) <= set(origin.own_times)
    if answers and completed.causes == 1:
        # A prior that cannot do without the outcomes says so.
        with suppress(ValueError):
            return bound(None)
    return completed
