"""What a model tells of itself without predicting: the columns that it reads, and who it was fitted on."""

from contextlib import suppress

import pandas as pd

from kerassurv._intake.array_profile import ArrayProfile
from kerassurv._intake.frames import find_columns
from kerassurv._intake.population import Population
from kerassurv._intake.profile import Profile
from kerassurv.explain.made_up_rows import Model
from kerassurv.priors import Converted
from kerassurv.priors.equations import Equation
from kerassurv.priors.inputs import Columns, Inputs


def profile_of(model: Model) -> Profile | None:
    """A fitted `SurvivalNet` of a table has one."""
    profile = getattr(getattr(model, "model_", None), "profile", None)
    return profile if isinstance(profile, Profile) else None


def require_a_table(model: Model, what: str, advice: str = "") -> None:
    """Refuse a `SurvivalNet` that has a backbone, or its `predict`."""
    owner = getattr(model, "__self__", model)
    if isinstance(getattr(getattr(owner, "model_", None), "profile", None), ArrayProfile):
        raise ValueError(f"{what} works on a table's columns, and this model has a `backbone`. {advice}".strip())


def population_of(net: Model) -> Population:
    return net.model_.profile.population or Population.from_encoding(net.model_.encoding.description)


def columns_read(model: Model, table: pd.DataFrame) -> list[str] | None:
    """The model's inputs, as the table spells them. None if it is neither a `SurvivalNet` nor an equation."""
    while isinstance(model, Converted):
        model = model.prior
    if isinstance(model, Equation):
        columns = _NotedColumns(table)
        model.evaluate(Inputs(columns, Inputs.of(table).rows))
        return [name for name in table.columns if name in columns.found]
    profile = profile_of(model)
    if profile is None:
        return None
    with suppress(ValueError):
        return find_columns(table, profile.columns, "The model")
    # The model takes these columns by position; or its `predict` will say which it lacks.
    return list(table.columns)


class _NotedColumns(Columns):
    def __init__(self, table: pd.DataFrame) -> None:
        super().__init__(table)
        self.found: set[str] = set()

    def find(self, name: str, needed_by: str = "The prior") -> str:
        spelled = super().find(name, needed_by)
        self.found.add(spelled)
        return spelled
