"""The coefficients of a linear model, in the user's own units."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from kerassurv._core.confidence import normal_deviations
from kerassurv._core.messages import warn
from kerassurv._core.types import FittedNet
from kerassurv._intake.encoding import compared_levels
from kerassurv.explain.inspection import require_a_table

# A column, the name of one of its terms, and that term's coefficient for each cause.
Effect = tuple[str, str, np.ndarray]


def coefficients(net: FittedNet, level: float = 0.95) -> pd.DataFrame:
    """A linear proportional `SurvivalNet`'s effects: per unit of a number, or against the commonest level.

    With `penalty=0` and no prior they are maximum-likelihood estimates. The standard errors are robust ones
    if subjects have several rows or there are sampling weights.

    Args:
        net: A fitted `SurvivalNet(hidden=())`.
        level: The confidence level of `lower` and `upper`.

    Returns:
        A row for each `cause` and `term` of each `column`, with its `coefficient`, that coefficient's `se`, and
        its `ratio` between `lower` and `upper`. The ratio is `exp(coefficient)`: an odds ratio with the logit link,
        a hazard ratio with cloglog, a risk ratio with log, and a hazard ratio at equal frailty in a frailty model.
        A constant column, and a model that was not solved exactly, have NaN for `se`, `lower` and `upper`.
        With under 50 clusters, the limits come from two more columns: `jackknife_se`, and Student's t on `df`.

    Example:
        >>> X, y = ks.datasets.load("gbsg")
        >>> net = ks.SurvivalNet(hidden=(), family="cloglog", penalty=0).fit(X[["hormon", "size"]], y)
        >>> ks.explain.coefficients(net)[["column", "term", "ratio", "lower", "upper"]].round(1)
           column           term  ratio  lower  upper
        0  hormon       per unit    0.7    0.5    0.9
        1    size  <=20 vs 20-50    0.7    0.5    0.9
        2    size   >50 vs 20-50    1.5    1.1    2.3
    """
    deviations = normal_deviations(level)
    table = _of_a_trained_model(net) if net.coefficients_ is None else net.coefficients_
    estimate = table["coefficient"].to_numpy(float)
    margin = deviations * table["se"].to_numpy(float)
    if "jackknife_se" in table:
        margin = stdtrit(table["df"].to_numpy(), 0.5 + level / 2) * table["jackknife_se"].to_numpy(float)
    ratio, lower, upper = np.exp(np.minimum([estimate, estimate - margin, estimate + margin], 700))
    return table.assign(ratio=ratio, lower=lower, upper=upper)


def _of_a_trained_model(net: FittedNet) -> pd.DataFrame:
    require_a_table(net, "coefficients", "Only a frozen one with hidden=() has any.")
    design = net.model_.network.design
    if design["hidden"] or not design["proportional"]:
        raise ValueError("Only a linear proportional model has coefficients. Fit SurvivalNet(hidden=()).")
    warn(
        "This model was trained in epochs, so its coefficients are shrunk and have no standard errors. "
        "A model from kerassurv 0.2 gets them when it is fitted again."
    )
    effects = [*_plain_effects(net), *_embedded_effects(net)]
    rows = [
        (cause + 1, column, term, float(by_cause[cause]), np.nan)
        for cause in range(design["causes"])
        for column, term, by_cause in effects
    ]
    return pd.DataFrame(rows, columns=["cause", "column", "term", "coefficient", "se"])


def _plain_effects(net: FittedNet) -> Iterator[Effect]:
    model = net.model_
    kernel = np.average(model.network.head.kernel.numpy(), 0, model.pool.shares)
    for term in model.encoding.terms():
        yield term.column, term.name, term.contrast @ kernel[term.inputs]


def _embedded_effects(net: FittedNet) -> Iterator[Effect]:
    """A level's effect is its vector times its column's rows of the kernel, which follow the plain inputs' rows."""
    model = net.model_
    encoding = model.encoding
    if not len(encoding.embedded):
        return
    # Each column has a vector for a gap, and then one for each level.
    ends = np.cumsum(np.add(encoding.embedded_levels, 1))
    vectors = np.split(model.network.embedding.table.numpy(), ends[:-1], axis=1)
    kernels = np.split(model.network.head.kernel.numpy()[:, encoding.width :], len(vectors), axis=1)
    for source, own_vectors, own_kernel in zip(encoding.embedded, vectors, kernels, strict=True):
        column = encoding.nominal[source]
        by_code = np.average(own_vectors @ own_kernel, 0, model.pool.shares)
        for name, code, reference in compared_levels(column):
            yield column["name"], name, by_code[code] - by_code[reference]
