"""Random study designs with known hazard ratios and risks."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import log_ndtr

import kerassurv as ks

# Cumulative baseline hazards, on a time scale on which follow-up ends at 1.
BASELINES = {
    "constant": lambda time: time,
    "wear-out": lambda time: time**4,
    "early failure": lambda time: time**0.4,
    "bathtub": lambda time: (time**0.5 + time**5) / 2,
    "log-normal": lambda time: -log_ndtr(-np.log(np.maximum(time, 1e-300) / 0.8) / 0.7),
}
FACTORS = {
    "rows": (150, 500, 2_000),
    "baseline": tuple(BASELINES),
    "entry": ("none", "none", "delayed", "short follow-up", "start/stop"),
    "follow_up": ("few events", "many events"),
    "ties": ("none", "none", "light", "heavy"),
    "censoring": ("right", "right", "right", "interval"),
    "weights": ("none", "none", "frequency", "sampling"),
    "clusters": ("none", "none", "clustered"),
    "missing": ("none", "none", "at random", "by outcome", "block"),
    "rare_levels": ("none", "rare"),
    "causes": (1, 1, 2),
}
TERMS = ["treated", "severity", "age"]
# One row for each cause. `severity` confounds `treated`.
LOG_HAZARD_RATIOS = np.array([[-0.5, 0.7, 0.2], [0.3, 0.0, -0.3]])
_GRADE_EFFECTS = {"a": 0.0, "b": 0.3, "c": -0.3}
_PERIOD_COUNTS = {"light": 200, "heavy": 20}
_SHORT_FOLLOW_UP = 0.02
_TIME_GRID = np.geomspace(1e-6, 2, 40_000)


@dataclass(frozen=True)
class Design:
    """One level of each of the `FACTORS`."""

    rows: int
    baseline: str
    entry: str
    follow_up: str
    ties: str
    censoring: str
    weights: str
    clusters: str
    missing: str
    rare_levels: str
    causes: int

    @property
    def weight_type(self):
        return None if self.weights == "none" else self.weights

    @property
    def hazard_scale(self):
        scale = 0.4 if self.follow_up == "few events" else 2.0
        return scale / _SHORT_FOLLOW_UP / 2 if self.entry == "short follow-up" else scale

    def compute_cumulative_baseline(self, time):
        return self.hazard_scale * BASELINES[self.baseline](np.asarray(time, float))

    def compute_relative_risks(self, X):
        """Return `(rows, causes)`."""
        grade = X["grade"].map(_GRADE_EFFECTS).fillna(0).to_numpy(float)
        log_risk = X[TERMS].to_numpy(float) @ LOG_HAZARD_RATIOS[: self.causes].T + grade[:, None]
        return np.exp(log_risk) / self.causes

    def compute_true_risk(self, X, start, end):
        """Return each row's risk of any event in `(start, end]`."""
        increment = self.compute_cumulative_baseline(end) - self.compute_cumulative_baseline(start)
        return -np.expm1(-increment * self.compute_relative_risks(X).sum(1))

    def get_prediction_periods(self):
        """Return the `(start, end)` of the risks to check. Tied times are checked where a time was recorded."""
        if self.entry == "short follow-up":
            return {"after entry": [(start, start + _SHORT_FOLLOW_UP) for start in (0.5, 0.65, 0.8)]}
        if self.entry == "delayed":
            return {"after entry": [(0.2, 0.4), (0.2, 0.8)]}
        early_times = {"none": (0.002, 0.02, 0.1), "light": (0.005, 0.02, 0.1), "heavy": (0.05, 0.1)}[self.ties]
        return {"early": [(0, end) for end in early_times], "later": [(0, 0.3), (0, 0.7)]}


def draw_design(rng, **fixed):
    """Draw each factor, and then resolve the combinations that describe no study."""
    levels = {name: options[rng.integers(len(options))] for name, options in FACTORS.items()} | fixed
    if levels["weights"] == "frequency":
        # Only a table of coarse values has repeated rows to count.
        levels |= {"ties": "heavy", "clusters": "none", "rare_levels": "none"}
        levels["entry"] = levels["entry"] if levels["entry"] == "delayed" else "none"
    if levels["entry"] == "short follow-up":
        levels |= {"ties": "light" if levels["ties"] != "none" else "none", "censoring": "right"}
    if levels["entry"] == "start/stop":
        levels["censoring"] = "right"
    return Design(**levels)


def draw_features(design, row_count, rng, cluster=None):
    severity = rng.normal(size=row_count)
    age = rng.normal(size=row_count)
    if cluster is not None:
        age = 0.8 * rng.normal(size=cluster.max() + 1)[cluster] + 0.6 * age
    if design.weights == "frequency":
        severity, age = np.round(severity), np.sign(age)
    treated = (rng.random(row_count) < 1 / (1 + np.exp(-severity))).astype(int)
    grade = rng.choice(list(_GRADE_EFFECTS), row_count, p=[0.5, 0.3, 0.2]).astype(object)
    return pd.DataFrame({"treated": treated, "severity": severity, "age": age, "grade": grade})


def simulate_table(design, rng):
    """Return the features and `entry`, `time`, `event`, `last_free`, `subject`, `cluster` and `weight`."""
    row_count = design.rows * (3 if design.weights == "sampling" else 1)
    cluster = np.arange(row_count) // 3 if design.clusters == "clustered" else None
    table = draw_features(design, row_count, rng, cluster)
    table["cluster"] = np.arange(row_count) if cluster is None else cluster
    if design.rare_levels == "rare":
        table.loc[rng.choice(row_count, 12, replace=False), "grade"] = np.repeat(list("uvwxyz"), 2)
    table = _add_outcomes(design, table, rng)
    table["weight"] = 1.0
    had_event = table.groupby(level=0)["event"].max().to_numpy() > 0

    if design.missing != "none":
        probability = np.where(had_event, 0.1, 0.45) if design.missing == "by outcome" else 0.3
        is_missing = (rng.random(row_count) < probability)[table.index]
        table.loc[is_missing, ["severity", "age"] if design.missing == "block" else "severity"] = np.nan
    if design.weights == "sampling":
        probability = np.where(had_event, 0.55, 0.22)
        table["weight"] = 1 / probability[table.index]
        table = table[(rng.random(row_count) < probability)[table.index]]
    if design.weights == "frequency":
        columns = list(table.columns.drop(["cluster", "weight"]))
        table = table.groupby(columns, dropna=False)["weight"].sum().reset_index()
        table["cluster"] = table.index
    return table.assign(subject=table.index).reset_index(drop=True)


def get_fit_arguments(design, table):
    """Return the keyword arguments of `SurvivalNet.fit`."""
    y = ks.outcomes(
        table["time"],
        table["event"],
        entry=None if design.entry == "none" else table["entry"],
        censored=0,
        subject=table["subject"] if design.entry == "start/stop" else None,
        last_free=table["last_free"] if design.censoring == "interval" else None,
    )
    return {
        "X": table[[*TERMS, "grade"]],
        "y": y,
        "sample_weight": table["weight"] if design.weight_type else None,
        "groups": table["cluster"] if design.clusters == "clustered" else None,
    }


def is_clustered(design):
    return design.clusters == "clustered" or design.entry == "start/stop"


def _add_outcomes(design, table, rng):
    row_count = len(table)

    def round_up(time):
        periods = _PERIOD_COUNTS.get(design.ties)
        return time if periods is None else np.ceil(time * periods - 1e-9) / periods

    def invert_baseline(cumulative):
        return np.interp(cumulative, design.compute_cumulative_baseline(_TIME_GRID), _TIME_GRID)

    entry = np.zeros(row_count)
    if design.entry == "delayed":
        entry = round_up(rng.uniform(0, 0.4, row_count)) * (rng.random(row_count) < 0.8)
    if design.entry == "short follow-up":
        entry = round_up(rng.uniform(0.35, 0.95, row_count))
    censoring_time = np.minimum(round_up(entry + rng.exponential(3, row_count)), 1)
    if design.entry == "short follow-up":
        censoring_time = entry + _SHORT_FOLLOW_UP

    # A Gaussian copula correlates a cluster's times, and leaves each subject's own hazard as it is.
    shared = rng.normal(size=row_count)[table["cluster"]]
    target = design.compute_cumulative_baseline(entry)
    exponential = -log_ndtr(np.sqrt(0.5) * (shared + rng.normal(size=row_count)))
    risks = design.compute_relative_risks(table)
    event_time = invert_baseline(target + exponential / risks.sum(1))
    switch_time = np.full(row_count, np.inf)
    if design.entry == "start/stop":
        switch_time = np.where(table["treated"] == 0, round_up(rng.uniform(0, 1, row_count)), np.inf)
        switches = switch_time < np.minimum(event_time, censoring_time)
        at_switch = design.compute_cumulative_baseline(np.where(switches, switch_time, 0))
        remaining = exponential - at_switch * risks.sum(1)
        risks = design.compute_relative_risks(table.assign(treated=table["treated"] | switches))
        event_time = invert_baseline(at_switch + remaining / risks.sum(1))
    cause = 1 + (rng.random(row_count) > risks[:, 0] / risks.sum(1))

    time = np.minimum(round_up(event_time), censoring_time)
    last_free = time
    if design.censoring == "interval":
        visits = entry[:, None] + round_up(rng.uniform(0.05, 0.3, (row_count, 8))).cumsum(1)
        visits = np.minimum(np.column_stack([entry, visits, censoring_time + 9]), censoring_time[:, None])
        visit_index = np.minimum((visits < event_time[:, None]).sum(1), visits.shape[1] - 1).clip(1)
        last_free, time = (visits[np.arange(row_count), index] for index in (visit_index - 1, visit_index))
    event = cause * (event_time <= censoring_time)
    table = table.assign(entry=entry, time=time, event=event, last_free=np.where(event > 0, last_free, time))

    switches = switch_time < time
    after = table[switches].assign(entry=switch_time[switches], treated=1)
    table.loc[switches, "time"] = table.loc[switches, "last_free"] = switch_time[switches]
    table.loc[switches, "event"] = 0
    return pd.concat([table, after]).sort_index(kind="stable")
