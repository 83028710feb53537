"""A fitted lifelines model as `Curves`.

lifelines keeps some of what is read here in private attributes. A model that lacks one goes without that check.
"""

import re
import warnings

import numpy as np
import pandas as pd

from kerassurv._core.curves import Curves
from kerassurv._core.messages import listing, rows_where
from kerassurv._core.origin import Origin
from kerassurv._core.problems import Problem, refuse
from kerassurv._core.types import Features
from kerassurv._intake.frames import as_table
from kerassurv.priors.fitted_models import FittedModel, check_not_scaled, explained, thinned
from kerassurv.priors.scaling import Moments
from kerassurv.priors.stored_times import StoredTimes

# The column in a formula's factor `C(grade)` or `C(grade, Treatment(2))`.
_MADE_NOMINAL = re.compile(r"C\(\s*`?([^`,()]+?)`?\s*[,)]")


def is_from_lifelines(model: object) -> bool:
    return any(kind.__module__.startswith("lifelines") for kind in type(model).__mro__)


def lifelines_curves(model: FittedModel, X: Features) -> Curves:
    table = as_table(X)
    _check_levels(model, table)
    check_not_scaled(table, training_moments(model))
    with explained(model, table):
        curves = _predict(model, table)
        known_until = _end_of_each_stratum(model, table)
    durations = getattr(model, "durations", None)
    memory = None if durations is None else StoredTimes.of_rows(durations)
    return curves.with_origin(Origin(memory=memory, known_until=known_until))


def _predict(model: FittedModel, table: pd.DataFrame) -> Curves:
    times = thinned(_known_times(model), len(table))
    if not hasattr(model, "predict_survival_function"):
        survival = np.tile(model.survival_function_at_times(times).to_numpy(), (len(table), 1))
        return Curves.from_survival(times, survival, interpolation="constant_hazard" if _is_smooth(model) else "step")

    with warnings.catch_warnings():
        # formulaic only warns of a new level in a factor that is an expression, and takes it as the reference.
        warnings.filterwarnings("error", "Data has categories outside")
        by_row = model.predict_survival_function(table.reset_index(drop=True), times=times)
    # A stratified model returns its rows stratum by stratum.
    return Curves.from_survival(times, by_row[list(range(len(table)))].to_numpy().T)


def _is_smooth(model: FittedModel) -> bool:
    """Whether the baseline is a formula, as opposed to steps at the training times."""
    return hasattr(model, "_fitted_parameter_names")


def _known_times(model: FittedModel) -> np.ndarray:
    """A timeline can be made to run past the follow-up, but steps only stay flat there."""
    timeline = np.asarray(model.timeline, np.float64)
    if _is_smooth(model) or not hasattr(model, "durations"):
        return timeline
    return timeline[timeline <= np.max(model.durations)]


def _end_of_each_stratum(model: FittedModel, table: pd.DataFrame) -> np.ndarray | None:
    """For each row, the last follow-up time of its stratum; None if the model has no strata."""
    strata = getattr(model, "strata", None)
    if strata is None:
        return None
    names = [strata] if isinstance(strata, str) else list(strata)
    durations = model.durations if _is_smooth(model) else model._predicted_partial_hazards_["T"]
    ends = durations.groupby(level=names, observed=True).max()
    return ends.reindex(table.set_index(names).index).to_numpy(np.float64)


def _designs(model: FittedModel) -> list[FittedModel]:
    """For each of the model's parameters, a list of columns or a formula's specification."""
    return list(getattr(getattr(model, "regressors", None), "mappings", {}).values())


def _check_levels(model: FittedModel, table: pd.DataFrame) -> None:
    known_levels = {}
    for design in _designs(model):
        for factor, (_, state) in getattr(design, "encoder_state", {}).items():
            made_nominal = _MADE_NOMINAL.match(factor)
            name = made_nominal[1] if made_nominal else factor
            if "categories" in state and name in table.columns:
                known_levels[name] = list(state["categories"])

    problems = []
    for name, levels in known_levels.items():
        unseen = (table[name].notna() & ~table[name].astype(object).isin(levels)).to_numpy()
        if unseen.any():
            what = (
                f"Column {name!r} has {listing(table[name][unseen].unique())} in {rows_where(unseen, table.index)}, "
                f"but the prior was fitted on the levels {listing(levels, 20)} only."
            )
            problems.append(Problem(what, ("Recode the column to match.",), name, np.flatnonzero(unseen)))
    refuse(problems)


def training_moments(model: FittedModel) -> dict[str, Moments]:
    """Means and SDs are kept for the model's terms. For a column inside a term, as in log(age), there is a median."""
    used: set[str] = set()
    for design in _designs(model):
        used.update(map(str, design if isinstance(design, list) else design.variables))
    central = getattr(model, "_central_values", pd.DataFrame())
    middles = central.select_dtypes("number").mean().to_dict() | _by_term(getattr(model, "_norm_mean", None))
    spreads = _by_term(getattr(model, "_norm_std", None))
    return {name: Moments(middles.get(name, np.nan), spreads.get(name, np.nan)) for name in sorted(used)}


def _by_term(values: object) -> dict[str, float]:
    if not isinstance(values, pd.Series):
        return {}
    return dict(zip(values.index.get_level_values(-1), values, strict=True))
