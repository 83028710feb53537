"""Choosing among the etas by their held-out scores, and showing the evidence."""

import numpy as np
import pandas as pd
from scipy.special import softmax

from kerassurv._borrowing.scoring import Scorer

# One standard error of evidence multiplies an eta's share by e^3. The largest eta starts e^2 times ahead of 0,
# or e^3 times behind if no prior clearly ranks the rows.
_SHARPNESS = 3.0
_LEAN = 2.0
_LEAN_IF_UNCLEAR = -3.0
# Etas with a smaller share than this, against the largest, would only make the model bigger.
_LEAST_SHARE = 0.15
# The shares that a second learner may get, and the odds of each before any score. A fold's networks are fewer
# than the ensemble's, so their held-out scores understate it, and the odds make up for that.
_SECOND_SHARES = np.linspace(0, 1, 5)
_SECOND_ODDS = np.array([2, 4, 4, 2, 1])
_SECOND_SHARPNESS = 2.0


def choose_etas(scorer: Scorer, by_eta: list[np.ndarray], rule: str, prior_ranks: bool) -> np.ndarray:
    """Each eta's share of the ensemble, from the pooled incidences of etas in rising order.

    The robust rule gives an eta a share that falls off with its score, measured against the noise in the
    comparison of the two ends of the path. Where the data cannot tell, it leans toward a prior that ranks the rows.
    """
    losses = [scorer.losses(incidence) for incidence in by_eta]
    scores = np.array([scorer.mean_and_error(each)[0] for each in losses])
    _, noise = scorer.mean_and_error(losses[0] - losses[-1])
    if rule == "lowest" or not noise > 0:
        return np.eye(len(scores))[scores.argmin()]
    lean = _LEAN if prior_ranks else _LEAN_IF_UNCLEAR
    shares = softmax(-_SHARPNESS * scores / noise + lean * np.linspace(0, 1, len(scores)))
    shares[shares < _LEAST_SHARE * shares.max()] = 0
    return shares / shares.sum()


def choose_second_share(scorer: Scorer, first: np.ndarray, second: np.ndarray) -> float:
    """A second learner's share beside the first: the mean of several, weighted as `choose_etas` weights the etas."""
    losses = [scorer.losses(first + share * (second - first)) for share in _SECOND_SHARES]
    scores = np.array([scorer.mean_and_error(each)[0] for each in losses])
    _, noise = scorer.mean_and_error(losses[0] - losses[-1])
    if not noise > 0:
        return 0.0
    return float(softmax(-_SECOND_SHARPNESS * scores / noise + np.log(_SECOND_ODDS)) @ _SECOND_SHARES)


def evidence(
    scorer: Scorer,
    etas: np.ndarray,
    by_eta: list[np.ndarray],
    shares: np.ndarray,
    stages: dict[str, np.ndarray],
    blend: np.ndarray,
) -> pd.DataFrame:
    """The `borrowing_` table: each eta, each stage of the prior, and last the blend that was kept."""
    names = [f"eta = {eta:g}" if eta else "local alone" for eta in etas]
    losses = [scorer.losses(incidence) for incidence in (*by_eta, *stages.values(), blend)]
    local = losses[0] if etas[0] == 0 else np.full_like(losses[0], np.nan)

    table = pd.DataFrame({"model": [*names, *stages, "this model"]})
    table["eta"] = pd.Series(etas)
    table["metric"] = scorer.name
    table[["score", "se"]] = [scorer.mean_and_error(each) for each in losses]
    table[["gain", "gain_se"]] = [scorer.mean_and_error(local - each) for each in losses]
    table["share"] = pd.Series(shares)
    table["chosen"] = table.index == shares.argmax()
    table["used_in_choice"] = ~table["model"].isin(stages) & (len(etas) > 1)
    return table
