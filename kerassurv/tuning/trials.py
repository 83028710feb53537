"""A search's trials: fitting them, keeping them on disk, and choosing the winner."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from tqdm import tqdm

from kerassurv._borrowing.procedure import HeldOut
from kerassurv._core.files import replacing
from kerassurv._core.subjects import compute_sandwich_variance
from kerassurv._estimator.files import load_table_model
from kerassurv._estimator.fitting import Data
from kerassurv._estimator.survival_net import SurvivalNet
from kerassurv._format.record import plain

DEFAULT = "default"
# The best of many trials is lucky as well as good, so it must beat the default by this many standard errors.
_MARGIN = 2.0

# A trial's `changes` to the starting model, and either its `score` and `eta` or its `error`.
Result = dict[str, Any]


class Trials:
    """A trial is finished once its result file exists."""

    def __init__(self, net: SurvivalNet, data: Data, folder: Path, bar: tqdm) -> None:
        self.net = net
        self.data = data
        self.folder = folder / "fits"
        self.bar = bar

    def run(self, name: str, changes: dict[str, Any]) -> float:
        """Returns the score, or NaN if the changes make no model."""
        net = clone(self.net).set_params(**changes, verbose=0)
        result: Result = {"changes": changes}
        try:
            held_out = net._fit(self.data)
        except (ValueError, FloatingPointError) as error:
            if name == DEFAULT:
                raise
            result["error"] = str(error)
        else:
            net.save(self.folder / f"{name}.keras")
            self._save_losses(name, held_out)
            result |= {"score": held_out.mean, "eta": net.eta_}
        with replacing(self.folder / f"{name}.json") as draft:
            draft.write_text(json.dumps(result, default=plain), "utf-8")
        self.bar.update()
        return result.get("score", np.nan)

    def results(self) -> dict[str, Result]:
        return {path.stem: json.loads(path.read_text("utf-8")) for path in sorted(self.folder.glob("*.json"))}

    def winner(self) -> tuple[SurvivalNet, pd.DataFrame]:
        results = self.results()
        errors = [result["error"] for result in results.values() if "error" in result]
        if errors and len(errors) == len(results) - 1:
            raise ValueError(f"Every trial of the search failed. The first cause: {errors[0]}")
        table = self._table(results)
        clearly_better = table["trial"][table["gain"] > _MARGIN * table["gain_se"]]
        chosen = clearly_better.iloc[0] if len(clearly_better) else DEFAULT
        table.insert(1, "chosen", table["trial"] == chosen)
        return load_table_model(self.folder / f"{chosen}.keras").set_params(verbose=self.net.verbose), table

    def _table(self, results: dict[str, Result]) -> pd.DataFrame:
        searched = list(dict.fromkeys(name for result in results.values() for name in result["changes"]))
        start = self.net.get_params()
        rows = []
        for trial, result in results.items():
            gain, gain_se = self._gain(trial) if "score" in result else (np.nan, np.nan)
            settings = {name: result["changes"].get(name, start[name]) for name in searched if name != "eta"}
            scores = {"score": result.get("score"), "gain": gain, "gain_se": gain_se, "eta": result.get("eta")}
            rows.append({"trial": trial, **scores, **settings, "error": result.get("error")})
        return pd.DataFrame(rows).sort_values("score", ignore_index=True)

    def _save_losses(self, name: str, held_out: HeldOut) -> None:
        outcome = held_out.outcome
        with replacing(self.folder / f"{name}.npy") as draft:
            subject = np.full(len(outcome), -1) if outcome.subject is None else outcome.subject
            np.save(draft, np.stack([held_out.losses, outcome.weight, subject, outcome.subject_copies]))

    def _gain(self, name: str) -> tuple[float, float]:
        """How much lower a trial's loss is than the default's, and the paired standard error."""
        default_losses, weight, subjects, copies = np.load(self.folder / f"{DEFAULT}.npy")
        gains = default_losses - np.load(self.folder / f"{name}.npy")[0]
        gain = np.average(gains, weights=weight)
        influence = (gains - gain) / weight.sum()
        subjects = None if subjects[0] < 0 else subjects.astype(np.int64)
        variance = compute_sandwich_variance(influence, weight, subjects, copies)
        return gain, np.sqrt(variance)
