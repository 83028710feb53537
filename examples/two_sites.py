"""Rotterdam fits a model and publishes it. A German site with 150 patients borrows from that file alone."""

import tempfile
from pathlib import Path

import kerassurv as ks

FIVE_YEARS = 1825
folder = Path(tempfile.mkdtemp(prefix="two-sites-"))


def site_a():
    """Nothing leaves this site but the two files."""
    X, y = ks.datasets.load("rotterdam")
    net = ks.SurvivalNet().fit(X, y)
    equation = net.to_equation(X, times=[365, 1095, FIVE_YEARS], time_unit="days")
    print(equation.distance.in_words())

    ks.priors.save(equation, folder / "rotterdam.toml", name="Rotterdam")
    ks.report.calculator(folder / "rotterdam.html", equation, title="Recurrence or death after breast surgery")
    print(f"Published rotterdam.toml and rotterdam.html in {folder}", end="\n\n")


def site_b():
    X, y = ks.datasets.load("gbsg")
    local = X.index.isin(X.sample(150, random_state=0).index)
    prior = ks.priors.load(folder / "rotterdam.toml", cohort_unit="days")
    nets = {
        "borrowing": ks.SurvivalNet().fit(X[local], y[local], prior=prior),
        "alone": ks.SurvivalNet().fit(X[local], y[local]),
    }

    # The site's other patients took no part in either fit.
    curves = {name: net.predict(X[~local]) for name, net in nets.items()}
    scores = ks.evaluate(y[~local], curves, times=[FIVE_YEARS])
    print(scores.query("metric == 'integrated_brier_score'").round(4).to_string(index=False), end="\n\n")

    for name, net in nets.items():
        low, high = net.predict_interval(X[~local], FIVE_YEARS)
        print(f"{name}: the 95% intervals for five-year risk are {(high - low).mean():.3f} wide on average")


site_a()
site_b()
