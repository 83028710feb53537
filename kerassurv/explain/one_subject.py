"""`contributions`: why each subject's risk is what it is, as Shapley values on the original columns."""

import warnings
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from kerassurv._core import limits
from kerassurv._core.causes import Cause
from kerassurv._core.first_entry import require_observed
from kerassurv._core.messages import check_count
from kerassurv._core.problems import prefixed
from kerassurv._core.types import Features
from kerassurv._intake.frames import as_table, find_columns, refuse_repeated_names
from kerassurv._intake.profile import has_names
from kerassurv.explain import shapley
from kerassurv.explain.inspection import columns_read, profile_of, require_a_table
from kerassurv.explain.made_up_rows import Model, predictor, unchecked_predictor
from kerassurv.explain.stand_ins import stand_ins
from kerassurv.metrics.times import onto_curves, read_time
from kerassurv.priors.causes import on_its_own

BASELINE = "baseline"
OTHER_COLUMNS = "(other columns)"

# Work is counted in cells of made-up rows. However narrow a row is, predicting it costs about this many.
_LEAST_CELLS_OF_A_ROW = 50
_USUAL_CELLS = 12_500_000
_MOST_CELLS = 2_000_000_000
_CELLS_AT_ONCE = 4_000_000
_FEWEST_DRAWS = 8
_MOST_DRAWS = 2_000
_FEWEST_ROWS_OF_A_BACKGROUND = 20


def contributions(
    model: Model,
    X: Features,
    time: float,
    cause: Cause = None,
    background: Features | None = None,
    columns: Sequence[str] | None = None,
    draws: int | None = None,
    return_se: bool = False,
    random_state: int | np.random.Generator | None = 0,
) -> pd.DataFrame | tuple[pd.DataFrame, pd.DataFrame]:
    """How much each column moves each subject's risk by `time` away from the mean risk of a background.

    The values are exact if a quarter of a million predictions allow it, and sampled otherwise. Either way, a row
    adds up to its risk. They describe the model, and not what would happen if a subject's value were changed.

    Args:
        model: A fitted `SurvivalNet`, an equation, or anything whose `predict`, or which itself, gives `Curves`.
        X: The subjects to explain, `(rows, columns)`.
        time: The horizon.
        cause: The cause whose risk is wanted, by number or label. If it is left out, any event counts.
        background: The rows to compare with. By default a `SurvivalNet` makes up rows like its training cohort, so
            that the comparison is the same whoever else is in `X`. Any other model uses `X`, if it has 20 rows.
        columns: The columns to explain one by one. The rest then act as one, named "(other columns)".
        draws: How many orders of the columns to sample for each subject. By default there are from 8 to 2,000.
        return_se: Whether to return each value's standard error from sampling as well, in a second table.
        random_state: A seed for the sampling.

    Returns:
        One row per subject, with a column for each feature and the `baseline`, which is the background's mean risk.
        Its `attrs["largest_se"]` is the largest standard error of any value, and 0 if they are exact.

    Example:
        >>> X = pd.DataFrame({"age": [50, 60, 70], "smoker": [0, 1, 0]})
        >>> def model(rows):
        ...     return ks.Curves.from_incidence([10], rows["age"] / 500 + 0.3 * rows["smoker"])
        >>> ks.explain.contributions(model, X[2:], time=10, background=X).round(2)
            age  smoker  baseline
        2  0.02    -0.1      0.22
    """
    model, cause = on_its_own(model, cause)
    require_a_table(model, "contributions")
    if draws is not None:
        check_count("draws", draws, _FEWEST_DRAWS)
    table = as_table(X)
    if not len(table):
        raise ValueError("`X` has no rows.")
    read = columns_read(model, table)
    table = table if profile_of(model) is None else table[read]
    refuse_repeated_names(table)
    players = _players(table, read, columns)
    real = predictor(model, X)(table)
    others = _background(model, table, background)
    draws = _plan_draws(table, len(players), len(others), draws)

    cause = real.cause_number(cause)
    (read_at,) = onto_curves(np.array([read_time(time)]), real)
    if profile_of(model) is not None:
        require_observed(real, read_at)
    unchecked = unchecked_predictor(model, X)

    def made_up_risks(rows: pd.DataFrame) -> np.ndarray:
        with warnings.catch_warnings():
            # What is worth knowing of the real rows has been said.
            warnings.simplefilter("ignore", UserWarning)
            return unchecked(rows).risk(read_at, cause)

    if background is None:
        background_risk = made_up_risks(others)
    else:
        with prefixed("In the `background`: "):
            background_risk = predictor(model, X)(others).risk(read_at, cause)
    mixer = _Mixer(table, others, list(players.values()), made_up_risks)
    game = shapley.Game(len(players), real.risk(read_at, cause), background_risk.astype(np.float64), mixer.risks)
    if draws is None:
        values = shapley.exact(game)
        errors = np.zeros_like(values)
    else:
        values, errors = shapley.sampled(game, draws, np.random.default_rng(random_state))

    # A column that the model does not read contributes nothing.
    names = list(players) if columns is not None else list(table.columns)
    result, se = (
        pd.DataFrame(each, table.index, list(players)).reindex(columns=names, fill_value=0.0)
        for each in (values, errors)
    )
    result[BASELINE] = game.baseline
    result.attrs["largest_se"] = float(errors.max())
    return (result, se) if return_se else result


def _players(table: pd.DataFrame, read: list[str] | None, wanted: Sequence[str] | None) -> dict[str, list[str]]:
    """The columns behind each figure of the result."""
    read = read or list(table.columns)
    if isinstance(wanted, str):
        wanted = [wanted]
    players = {name: [name] for name in (read if wanted is None else find_columns(table, wanted, "contributions"))}
    if rest := [name for name in read if name not in players]:
        players[OTHER_COLUMNS] = rest
    if BASELINE in (table.columns if wanted is None else players):
        raise ValueError(f"The result has a column {BASELINE!r} of its own. Leave that feature out of `columns`.")
    return players


def _background(model: Model, table: pd.DataFrame, given: Features | None) -> pd.DataFrame:
    if given is not None:
        rows = as_table(given)
        if not len(rows):
            raise ValueError("`background` has no rows.")
        if not has_names(given) and rows.shape[1] == table.shape[1]:
            return rows.set_axis(table.columns, axis=1)
        return rows[find_columns(rows, table.columns, "The `background`")].set_axis(table.columns, axis=1)
    if profile_of(model) is not None:
        return stand_ins(model).set_axis(table.columns, axis=1)
    if len(table) < _FEWEST_ROWS_OF_A_BACKGROUND:
        raise ValueError(
            f"Contributions compare a subject with others, but this model holds no cohort and `X` has only "
            f"{len(table)} row(s). Pass `background=`: your cohort, or one reference subject."
        )
    return table


def _plan_draws(table: pd.DataFrame, players: int, background: int, asked: int | None) -> int | None:
    """The draws for each subject, or None for exact values. Too much work is refused before any is done."""
    cells = len(table) * max(table.shape[1], _LEAST_CELLS_OF_A_ROW)
    if players == 1:
        return None
    exact = shapley.exact_cost(players, background)
    each_draw = shapley.draw_cost(players)
    draws = asked or min(max(_USUAL_CELLS // (cells * each_draw), _FEWEST_DRAWS), _MOST_DRAWS)
    is_exact = exact <= draws * each_draw or (asked is None and exact * cells <= _USUAL_CELLS)
    limits.check(
        len(table) * (exact if is_exact else draws * each_draw),
        _MOST_CELLS * len(table) // cells,
        "predictions for these contributions",
        "Explain fewer rows, take fewer `draws`, or name the `columns` that matter.",
    )
    return None if is_exact else draws


class _Mixer:
    """Makes rows that have a subject's values in some columns, and a background row's in the rest."""

    def __init__(
        self,
        subjects: pd.DataFrame,
        background: pd.DataFrame,
        players: list[list[str]],
        risks_of: Callable[[pd.DataFrame], np.ndarray],
    ) -> None:
        self.pool = pd.concat([subjects.reset_index(drop=True), background], ignore_index=True)
        self.first_of_background = len(subjects)
        self.risks_of = risks_of
        player_of = {name: number for number, names in enumerate(players) for name in names}
        # A column that is never read can go with any player.
        self.player = np.array([player_of.get(name, 0) for name in self.pool.columns])
        # One block of floats is mixed in one step, which matters for thousands of columns.
        self.block = self.pool.to_numpy() if set(self.pool.dtypes) == {np.dtype(float)} else None

    def risks(self, subject: np.ndarray, background: np.ndarray, revealed: np.ndarray) -> np.ndarray:
        step = max(_CELLS_AT_ONCE // max(len(self.player), _LEAST_CELLS_OF_A_ROW), 1)
        parts = (slice(start, start + step) for start in range(0, len(subject), step))
        tables = (self._mixed(subject[part], background[part], revealed[part]) for part in parts)
        return np.concatenate([self.risks_of(table) for table in tables])

    def _mixed(self, subject: np.ndarray, background: np.ndarray, revealed: np.ndarray) -> pd.DataFrame:
        background = background + self.first_of_background
        own = revealed[:, self.player]
        if self.block is not None:
            return pd.DataFrame(np.where(own, self.block[subject], self.block[background]), columns=self.pool.columns)
        sources = np.where(own.T, subject, background)
        columns = zip(self.pool.items(), sources, strict=True)
        return pd.DataFrame({name: column.array.take(rows) for (name, column), rows in columns})
