"""`kerassurv predict`: each row's risks, in the order of the input."""

import warnings
from argparse import Namespace

import numpy as np
import pandas as pd

import kerassurv as ks
from kerassurv._core.causes import CauseNumber
from kerassurv._core.confidence import normal_deviations
from kerassurv._core.first_entry import require_observed
from kerassurv._core.problems import Note, refuse
from kerassurv._core.types import FittedNet
from kerassurv.cli.cohort_file import check_outputs, column, has_column
from kerassurv.cli.entries import read_entries
from kerassurv.cli.new_rows import NewRows, skipped_by_flag
from kerassurv.cli.prior_file import PriorFile
from kerassurv.cli.prior_risks import prior_risks
from kerassurv.cli.saved_model import SavedModel
from kerassurv.cli.wording import say
from kerassurv.priors.units import DAYS_IN
from kerassurv.tables.reading import ROW_LABELS
from kerassurv.tables.writing import check_ending

_DECIMALS = 6


def predict(options: Namespace) -> None:
    if options.confidence is not None:
        normal_deviations(options.confidence)
    if options.out:
        check_ending(options.out)
    check_outputs([options.out], [options.table, options.model])
    new = NewRows.read(options, [options.model])
    names = _row_names(new, options)
    reasons = _reasons_not_to_score(new, options)
    scored = reasons == ""

    (model,) = new.models
    table = new.table if scored.all() else new.table[scored]
    if isinstance(model, PriorFile):
        if options.entry or options.from_entry:
            raise ValueError("A prior file gives risks from time 0 only. For --entry, fit a model with --prior.")
        by_time = prior_risks(model, table, options)
        risks = pd.DataFrame({_name(time): risk for time, risk in by_time.items()}).round(_DECIMALS)
    else:
        factor = _to_models_unit(model, options)
        entry = read_entries(table, new.roles, options)
        risks = _risks(model.load(model.trusting(new.vouched)), table, factor, entry, options)
    risks = risks.set_axis(np.flatnonzero(scored)).reindex(range(len(scored)))
    result = pd.concat([names, risks], axis=1)
    if options.skip_incomplete:
        result.insert(result.shape[1], "problem", reasons, allow_duplicates=True)
        say(f"Scored {scored.sum():,} rows. {(~scored).sum():,} have blank risks, and the reason under 'problem'.")
    ks.tables.write(result, options.out)
    if options.out:
        say(f"Wrote {len(result):,} rows to {options.out}")


def _row_names(new: NewRows, options: Namespace) -> pd.DataFrame:
    """The column that tells the user which row is which, if the table has one."""
    if options.id or has_column(new.table, new.roles.id):
        return column(new.table, str(new.roles.id), "--id").reset_index(drop=True).to_frame()
    if new.table.index.name == ROW_LABELS:
        return pd.DataFrame({"row": new.table.index})
    return pd.DataFrame(index=range(len(new.table)))


def _reasons_not_to_score(new: NewRows, options: Namespace) -> np.ndarray:
    """Each row's reason, or "". Without `--skip-incomplete`, any reason refuses the whole table."""
    reasons = np.full(len(new.table), "", object)
    while True:
        rows = np.flatnonzero(reasons == "")
        problems = new.check(new.table if len(rows) == len(reasons) else new.table.iloc[rows])
        skipped = skipped_by_flag(problems, options)
        refuse([*new.problems, *(problem for problem in problems if problem not in skipped)])
        if not skipped:
            return reasons
        for problem in skipped:
            at_fault = rows[problem.rows]
            reasons[at_fault] = [f"{earlier} {problem.what}".lstrip() for earlier in reasons[at_fault]]
        if (reasons != "").all():
            refuse(skipped)


def _to_models_unit(model: SavedModel, options: Namespace) -> float:
    """What to multiply `--times` by."""
    if options.times is None:
        raise ValueError("Give --times, in the unit of the training times.")
    if options.table_unit is None:
        return 1.0
    if model.time_unit is None:
        raise ValueError("The model does not know its unit of time, so it cannot convert. Fit it with --time-unit.")
    return DAYS_IN[options.table_unit] / DAYS_IN[model.time_unit]


def _name(time: float) -> str:
    return f"risk_{time:.10g}"


def _risks(
    net: FittedNet, table: pd.DataFrame, factor: float, entry: np.ndarray | None, options: Namespace
) -> pd.DataFrame:
    """A column for each time and cause, and beside it the two ends of its interval if those were asked for."""
    asked = list(dict.fromkeys(options.times))
    times = factor * np.array(asked)
    curves = net.predict(table)
    if entry is None:
        require_observed(curves, times)
    else:
        if not options.from_entry and 0 < times.max() <= entry.min():
            raise ValueError("Every row enters after the last of --times, which count from 0. Add --from-entry.")
        curves = curves.given(entry)
        times = entry[:, None] + times if options.from_entry else times
    by_cause = []
    for cause in map(CauseNumber, range(1, curves.causes + 1)):
        values = [curves.risk(times, cause, options.extrapolate)]
        if options.confidence is not None:
            # `predict` has already warned of these rows.
            with warnings.catch_warnings(action="ignore", category=Note):
                values += net.predict_interval(table, times, options.confidence, cause, options.extrapolate, entry)
        by_cause.append(np.stack(values, -1))

    causes = [f"_cause_{label}" for label in curves.cause_labels or ()] if curves.causes > 1 else [""]
    ends = [""] if options.confidence is None else ["", "_low", "_high"]
    names = [f"{_name(time)}{cause}{end}" for time in asked for cause in causes for end in ends]
    return pd.DataFrame(np.stack(by_cause, 2).reshape(len(curves), -1).round(_DECIMALS), columns=names)
