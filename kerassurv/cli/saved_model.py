"""What the commands know of a saved model before they load TensorFlow, and loading it once they must."""

import json
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

import kerassurv as ks
from kerassurv._core.labels import clean
from kerassurv._core.problems import Problem
from kerassurv._core.types import FittedNet
from kerassurv._format.archive import open_table_model, reading
from kerassurv._format.record import FitRecord
from kerassurv._intake.profile import Profile
from kerassurv._intake.trust import Trust, Trusted
from kerassurv.cli.roles import Roles


@dataclass(frozen=True)
class SavedModel:
    path: Path
    profile: Profile
    record: FitRecord

    @classmethod
    def open(cls, path: Path) -> SavedModel:
        config = open_table_model(path).config
        with reading(path):
            return cls(path, Profile.from_plain(json.loads(config["profile"])), FitRecord.from_json(config["record"]))

    @property
    def roles(self) -> Roles:
        return Roles.saved_in(self.record.metadata)

    @property
    def time_unit(self) -> str | None:
        return self.roles.time_unit

    def columns(self, table: pd.DataFrame) -> list[str]:
        return self.profile.columns

    def check(self, table: pd.DataFrame, vouched: Trusted) -> list[Problem]:
        return [*self.profile.forecast_problems(), *self.profile.read(table, self.trusting(vouched))[1]]

    def trusting(self, more: Trusted) -> Trusted:
        """What was trusted when the model was fitted, and those of `more` that are its columns."""
        columns = self.profile.columns
        if more != "all":
            named = set(map(clean, more or ()))
            more = [name for name in columns if clean(name) in named]
        return Trust.of(self.record.parameters.get("trusted"), columns).joined(Trust.of(more, columns), columns)

    def load(self, trusted: Trusted) -> FittedNet:
        return ks.load(self.path).set_params(trusted=trusted)


def is_model(path: Path) -> bool:
    return path.suffix == ".keras" or path.is_dir()
