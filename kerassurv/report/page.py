"""`write`: a study's supplement, from models and a cohort."""

import warnings
from collections.abc import Mapping

import pandas as pd
from numpy.typing import ArrayLike

from kerassurv._core.causes import Cause
from kerassurv._core.types import Column, Features, FittedNet, Outcomes, PathLike, PriorLike, Times
from kerassurv._intake.cohort import read_together
from kerassurv._validation.study import Validation
from kerassurv.report.evidence import Evidence, Grouping, Request
from kerassurv.report.rendering import write_files, write_page
from kerassurv.report.sections import make_sections, opening
from kerassurv.report.sources import read_sources, refuse_backbones, sources_of_study


def write(
    path: PathLike,
    net: FittedNet | PriorLike | Validation | Mapping[str, FittedNet | PriorLike],
    X: Features,
    y: Outcomes,
    times: Times | None = None,
    sample_weight: Column | None = None,
    title: str = "Model evaluation",
    time_unit: str | None = None,
    *,
    weight_type: str | None = None,
    cause: Cause = None,
    by: Grouping | None = None,
    thresholds: ArrayLike | None = None,
    left_out: Mapping[str, int] | None = None,
    folder: PathLike | None = None,
) -> pd.DataFrame:
    """Write a study's supplement as one HTML page: the cohort, performance, calibration, usefulness and methods.

    The page holds no row of `X` or `y`, and no script. If a model was fitted on some of these rows, it labels the
    scores as apparent.

    Args:
        path: The HTML file to write. It is replaced only once the new page is complete.
        net: A fitted `SurvivalNet`, a prior, or `Curves` for these rows; or a dict of them by name, to compare them.
            Or the result of `ks.validate` on these rows, whose horizons, cause and weights are then the defaults.
        X: The rows to evaluate on, `(rows, columns)`.
        y: Their outcomes, from `ks.outcomes`.
        times: The horizons, as in `ks.evaluate`. For an equation, they are by default its published times.
        sample_weight: One weight per row, of the type `weight_type`.
        title: The page's heading.
        time_unit: The outcomes' unit of time, such as "days". An equation from a prior file is converted to it.
        weight_type: `"frequency"` or `"sampling"`, as in `ks.evaluate`.
        cause: One cause, by number or label. By default each is reported in turn.
        by: The subgroups: the name of a column of `X`, a list of names, or each row's group.
        thresholds: The risks above which one would treat, for the decision curves.
        left_out: The number of rows that were left out before `X`, by reason, such as `{"No follow-up": 12}`.
        folder: Where to write each table as CSV and each figure as SVG as well.

    Returns:
        The table of `ks.evaluate`.

    Example:
        >>> X, y = ks.datasets.load("gbsg")
        >>> equation = ks.priors.load(ks.datasets.prior_file())
        >>> table = ks.report.write("report.html", equation, X, y, time_unit="days", by="meno", folder="supplement")
        >>> table.query("metric == 'cox_calibration_slope'")["estimate"].round(2).item()
        1.06
        >>> pd.read_csv("supplement/calibration.csv")["ici"].round(2).item()
        0.03
    """
    refuse_backbones(net)
    request = Request(X, y, times, sample_weight, time_unit, cause, by, thresholds, left_out or {}, weight_type)
    _, outcome = read_together(X, y, sample_weight, weight_type)
    if isinstance(net, Validation):
        evidence = Evidence.of(request.of_study(net, outcome), sources_of_study(net, X))
    else:
        evidence = Evidence.of(request, read_sources(net, X, outcome, times, time_unit))
    with warnings.catch_warnings():
        # Predicting and scoring have given each warning once, and the page repeats those that bear on it.
        warnings.simplefilter("ignore", UserWarning)
        sections = make_sections(evidence)
    if folder is not None:
        write_files(folder, sections)
    write_page(path, title, opening(evidence), sections)
    return evidence.scores
