"""The peers' side of every benchmark. It takes and returns plain arrays, and never imports kerassurv."""

import os
import pickle
import sys
import time
import warnings

import numpy as np
import pandas as pd
import torch
import torchtuples as tt
from hazardous import SurvivalBoost
from pycox.evaluation import EvalSurv
from pycox.models import LogisticHazard
from sksurv.ensemble import RandomSurvivalForest
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.util import Surv

kept = {}


def _steps(model, x, times):
    survival = np.pad(model.predict_survival_function(x, return_array=True), ((0, 0), (1, 0)), constant_values=1)
    return survival[:, np.searchsorted(model.unique_times_, times, "right")]


def cox(x, duration, event, test, times):
    return _steps(CoxPHSurvivalAnalysis(alpha=1e-4).fit(x, Surv.from_arrays(event, duration)), test, times)


def survival_eval_ibs(survival, times, duration, event, training_duration, training_event):
    """The score in SurvivalPFN's protocol."""
    # Imported here, so that the other benchmarks neither need it nor wait for it.
    from SurvivalEVAL import SurvivalEvaluator

    outcomes = duration, event, training_duration, training_event
    evaluator = SurvivalEvaluator(survival, times, *outcomes, interpolation="Linear")
    return float(evaluator.integrated_brier_score(num_points=10))


def _partial_likelihood(score, duration, event):
    order = np.argsort(-duration)
    at_risk = np.logaddexp.accumulate(score[order])[np.searchsorted(-duration[order], -duration, "right") - 1]
    return (score - at_risk)[event > 0].sum()


def ridge_cox(x, duration, event, test, times):
    """With the penalty chosen by the cross-validated partial likelihood."""
    if x.shape[1] > len(x):
        # A ridge fit lies in the span of the rows, so this gives the same model, much sooner.
        basis = np.linalg.svd(x, full_matrices=False)[2].T
        x, test = x @ basis, test @ basis
    y, fold = Surv.from_arrays(event, duration), np.random.default_rng(0).permutation(len(x)) % 5

    def held_out(alpha):
        total = 0
        for train in (fold != each for each in range(5)):
            score = CoxPHSurvivalAnalysis(alpha=alpha).fit(x[train], y[train]).predict(x)
            total += _partial_likelihood(score, duration, event)
            total -= _partial_likelihood(score[train], duration[train], event[train])
        return total

    alpha = max(x.shape[1] * np.array([0.1, 0.3, 1, 3, 10]), key=held_out)
    return _steps(CoxPHSurvivalAnalysis(alpha=alpha).fit(x, y), test, times)


def forest(x, duration, event, test, times):
    model = RandomSurvivalForest(100, min_samples_leaf=15, n_jobs=-1, random_state=0)
    return _steps(model.fit(x, Surv.from_arrays(event, duration)), test, times)


def survival_boost(x, duration, event, test, times):
    model = SurvivalBoost(show_progressbar=False, random_state=0)
    return model.fit(x, pd.DataFrame({"event": event, "duration": duration})).predict_survival_function(test, times)


def _network(columns, intervals, width, plain, **options):
    net = tt.practical.MLPVanilla(columns, [width, width], intervals, not plain, None if plain else 0.1)
    return LogisticHazard(net, tt.optim.Adam(0.01), **options)


def pycox(x, duration, event, test, times):
    """LogisticHazard on 50 equal intervals, 2 x 32 with batch normalisation and dropout, stopped on a fifth."""
    torch.manual_seed(0)
    labels = LogisticHazard.label_transform(50)
    target = labels.fit_transform(duration.astype(np.float32), event)
    x, held = x.astype(np.float32), np.random.default_rng(0).permutation(len(x)) % 5 == 0
    model = _network(x.shape[1], labels.out_features, 32, False, duration_index=labels.cuts)
    train, check = ((x[rows], (target[0][rows], target[1][rows])) for rows in (~held, held))
    stop = tt.callbacks.EarlyStopping(patience=10)
    model.fit(*train, 256, 200, [stop], verbose=False, val_data=check)
    survival = model.predict_surv(test.astype(np.float32))
    return np.array([np.interp(times, labels.cuts, row) for row in survival])


def _targets(duration, event, edges):
    return np.clip(np.searchsorted(edges, duration) - 1, 0, len(edges) - 2), event.astype(np.float32)


def time_procedure(x, duration, event, edges, networks, plain):
    """Seconds for `networks` fits on four fifths of the rows, each scored on the rest every epoch.

    pycox has no KL loss. Its plain loss, which costs it less, stands in.
    """
    start, (interval, event) = time.perf_counter(), _targets(duration, event, edges)
    for number in range(networks):
        held = np.arange(len(x)) % 5 == number % 5
        train, check = ((x[rows], (interval[rows], event[rows])) for rows in (~held, held))
        _network(x.shape[1], len(edges) - 1, 32, plain).fit(*train, 32, 50, verbose=False, val_data=check)
    return time.perf_counter() - start


def time_fit(x, duration, event, edges, width, batch, epochs, plain):
    start = time.perf_counter()
    kept["model"] = _network(x.shape[1], len(edges) - 1, width, plain)
    kept["model"].fit(x, _targets(duration, event, edges), batch, epochs, verbose=False)
    return time.perf_counter() - start


def time_predict(x, calls):
    """Seconds per call for survival at three edges, from the network that `time_fit` trained last."""
    start = time.perf_counter()
    for _ in range(calls):
        kept["model"].predict_surv(x)[:, [4, 9, 14]]
    return (time.perf_counter() - start) / calls


def time_first_predictions(x, rest):
    time.sleep(rest)
    return [time_predict(x, 1) for _ in range(2)]


def time_concordance(survival, edges, duration, event):
    table = pd.DataFrame(survival.T, edges)
    # The first call compiles pycox's loop; like an import, that is left out.
    EvalSurv(table.iloc[:, :100], duration[:100], event[:100]).concordance_td("antolini")
    start = time.perf_counter()
    EvalSurv(table, duration, event).concordance_td("antolini")
    return time.perf_counter() - start


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    while sys.stdin.buffer.peek(1):
        name, arguments = pickle.load(sys.stdin.buffer)
        pickle.dump(globals()[name](*arguments), replies)
        replies.flush()
