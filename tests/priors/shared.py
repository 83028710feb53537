"""What the tests of priors share."""

import numpy as np
import pandas as pd
from hypothesis import settings

import kerassurv as ks
from kerassurv.priors.inputs import Inputs
from kerassurv.priors.predictor import LinearPredictor

TABLE = pd.DataFrame({"x": [1.0, 4, 9], "d.y": [2, 0, -1], "Stage": ["I", " ii", "III"], "gap": [1, np.nan, 5]})


def quick(examples):
    return settings(max_examples=examples, derandomize=True, deadline=None, database=None)


def score(terms, table, **options):
    """The linear predictor before any gap is filled."""
    return LinearPredictor(terms, **options).evaluate(Inputs.of(pd.DataFrame(table))).numbers


def cox(terms, centre=0, survival=0.8, **options):
    """An equation that is published at time 5 only."""
    return ks.priors.CoxEquation(terms, centre=centre, baseline_survival={5: survival}, **options)


def exponential_outcomes(rng, rows):
    return ks.outcomes(rng.exponential(6, rows), rng.random(rows) < 0.7)


AWKWARD = "</script><img src=x onerror=document.title=1> \"a'\\^{{x}}"
MICRO = "\N{MICRO SIGN}g"


def people(rows=40, seed=0):
    """Rows that suit all of `every_form`. `crp` has gaps, for which the equations have their own rule."""
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "age": rng.uniform(30, 80, rows).round(1),
            "crp": np.where(rng.random(rows) < 0.3, np.nan, rng.uniform(1, 40, rows).round(2)),
            "smoker": rng.integers(0, 2, rows),
            "sex": rng.choice(["F", "M"], rows),
            "stage": rng.choice(["I", "baseline", "1.5"], rows),
            AWKWARD: rng.choice([AWKWARD, "plain"], rows),
            MICRO: rng.normal(size=rows).round(3),
        }
    )


def every_form():
    """An equation of each kind, which between them use all that an expression may hold."""
    priors = ks.priors
    terms = {
        "a": 0.4,
        "rcs(age, 35, 50, 60, 75, term=2)": -0.02,
        "rcs(age, 35, 50, 75)": 0.01,
        "0 if missing(crp) else log(crp) + ln(crp) - log2(crp) + log10(crp) * log1p(crp)": 0.1,
        "not missing(crp) and crp >= 20": 0.3,
        "smoker * (40 < age <= 60) + (smoker != 1 or age > 70)": 0.2,
        "stage in ('I', 1.5)": -0.3,
        "stage not in ['I'] and 'M' == sex": 0.25,
        "smoker in (0, 2)": 0.1,
        f"column({AWKWARD!r}) == {AWKWARD!r}": 0.35,
        f"clip(column({MICRO!r}), high=1, low=-0.5) + abs(-b) ^ 1.5 / +sqrt(age) - exp(min(a, 0, b)) + max(a, b)": 0.2,
    }
    shared = {
        "define": {"a": "(age - 55) / 10", "b": "a * a"},
        "levels": {"stage": ["I", "baseline", 1.5], AWKWARD: [AWKWARD, "plain"]},
        "ranges": {"age": (30, 80), "smoker": (0, 1, 1)},
    }
    forms = {"cox": priors.CoxEquation(terms, centre=0.3, baseline_survival={0.5: 0.97, 2: 0.9, 5: 0.7}, **shared)}
    for link in ("logit", "cloglog", "log"):
        forms[link] = priors.DiscreteModel(terms, link=link, baselines={1: -4, 2: -3.5, 5: -3}, **shared)
    aft = {"intercept": 1.5, "horizon": 5, **shared}
    for name in ("weibull", "lognormal", "loglogistic"):
        forms[name] = priors.AFTEquation(terms, distribution=name, scale="exp(0.1 * a - 0.2)", **aft)
    forms["exponential"] = priors.AFTEquation(terms, distribution="exponential", **aft)
    for q in (-0.8, 0.002, 2.5):
        forms[f"gengamma {q}"] = priors.AFTEquation(terms, distribution="gengamma", scale=0.8, q=q, **aft)
    spline = {"knots": [0.1, 1, 2, 5], "horizon": 5, "time_varying": {"smoker * a": [0.05, 0.002, 0]}, **shared}
    for scale in ("hazard", "odds", "normal"):
        forms[f"spline {scale}"] = priors.RoystonParmar(terms, baseline=[-2, 1.3, 0.03, -0.01], scale=scale, **spline)
    forms["baseline in t"] = priors.RoystonParmar(terms, baseline="0.7 - 3 / sqrt(t)", horizon=5, **shared)

    groups = [(stage, sex) for stage in ("I", "baseline", 1.5) for sex in "FM"]
    by_group = {group: cox({"age": 0.01 * n}, centre=0.5 * n, survival=0.9 - n / 20) for n, group in enumerate(groups)}
    forms["two columns"] = priors.ByGroup(["stage", "sex"], by_group)
    forms["two kinds"] = priors.ByGroup("sex", {"F": forms["weibull"], "M": forms["spline odds"]})
    return forms
