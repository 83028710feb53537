import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline

import kerassurv as ks
from kerassurv import explain, plots
from tests.metrics.origins import only_at, remembering, warnings_of

X, Y, TRUTH = ks.datasets.competing_risks(600)
X = X.assign(arm=np.where(np.arange(600) % 3, "a $1", "b $2$"))


def true_model(rows):
    rates = np.stack(
        [0.1 * np.exp(rows["x0"] - 0.5 * rows["x1"]), 0.15 * np.exp(0.7 * rows["x2"] + 0.3 * rows["x1"])], 1
    )
    return ks.Curves.from_hazards([0, 10], 10 * rates[:, None])


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def test_importance_equals_shuffling_by_hand(rng):
    table = explain.permutation_importance(true_model, X, Y, cause=1, repeats=40).set_index("column")
    shuffled = [true_model(X.assign(x0=rng.permutation(X["x0"]))) for _ in range(40)]
    rise = np.mean(
        [ks.metrics.integrated_brier_score(Y, each, cause=1) for each in shuffled]
    ) - ks.metrics.integrated_brier_score(Y, TRUTH, cause=1)
    assert table.index[0] == "x0" and table["importance"]["x0"] == pytest.approx(rise, rel=0.08)
    assert table["importance"]["arm"] == 0
    assert plots.importance(table.reset_index()).patches[-1].get_width() == table["importance"]["x0"]


def test_partial_dependence_equals_setting_the_column_by_hand():
    table = explain.partial_dependence(true_model, X, "x2", 5, cause=2)
    assert_allclose(table["risk"], [true_model(X.assign(x2=value)).risk(5, 2).mean() for value in table["value"]])
    assert_allclose(plots.partial_dependence(table).lines[0].get_xydata(), table)
    levels = explain.partial_dependence(true_model, X, "arm", 5)
    assert levels["value"].tolist() == ["a $1", "b $2$"]
    plots.partial_dependence(levels).figure.canvas.draw()


def test_importance_counts_subjects():
    rows = np.repeat(np.arange(600), 4)
    copied = explain.permutation_importance(
        true_model, X.iloc[rows], Y.assign(subject=Y.index).iloc[rows], max_rows=800
    )
    pd.testing.assert_frame_equal(copied, explain.permutation_importance(true_model, X, Y, max_rows=200))


def test_importance_draws_and_shuffles_whole_subjects(rng):
    subject = rng.integers(0, 150, 600)
    tables = []

    def recording(rows):
        tables.append(rows)
        return true_model(rows)

    table = X.assign(who=subject, site=subject * 7)
    explain.permutation_importance(recording, table, Y.assign(subject=subject), ["site"], repeats=1, max_rows=200)
    real, shuffled = tables
    assert 185 < len(real) <= 200
    assert real.equals(table[table["who"].isin(real["who"])])
    assert (shuffled.groupby("who")["site"].nunique() == 1).all()
    assert set(shuffled["site"]) == set(real["site"]) and (shuffled["site"] != shuffled["who"] * 7).mean() > 0.8


def test_importance_on_the_training_rows_warns_once():
    numbers = X.drop(columns="arm")

    def fitted(rows):
        return remembering(true_model(rows), rows, numbers, Y)

    _, (warning,) = warnings_of(lambda: explain.permutation_importance(fitted, numbers, Y))
    assert warning.category is ks.metrics.ApparentScoreWarning


def test_an_equation_is_explained_at_its_published_time():
    def equation(rows):
        return only_at([5], true_model(rows).risk(5))

    expected = explain.permutation_importance(true_model, X, Y, times=[5])
    pd.testing.assert_frame_equal(explain.permutation_importance(equation, X, Y), expected)
    expected = explain.partial_dependence(true_model, X, "x0", 5)
    pd.testing.assert_frame_equal(explain.partial_dependence(equation, X, "x0", 5), expected)


class Checking(BaseEstimator):
    """Refuses an impossible x0, a column of one value, and a table in which x0 and its twin disagree."""

    trusted = ()

    def fit(self, rows, y):
        return self

    def __sklearn_is_fitted__(self):
        return True

    def predict(self, rows):
        if self.trusted != "all":
            if rows["x0"].max() > 10:
                raise ValueError(f"Impossible x0 in row {rows['x0'].idxmax()}.")
            if rows["x0"].corr(rows["twin"]) < 0.5 or rows["x0"].nunique() < 50:
                raise ValueError("These rows are made up.")
        return true_model(rows)


@pytest.mark.parametrize("wrap", [lambda net: net, lambda net: net.predict, lambda net: Pipeline([("net", net)])])
def test_a_models_checks_apply_to_real_rows_and_given_values_only(wrap):
    net = Checking()
    table = X.assign(twin=X["x0"])
    slipped = table.assign(x0=X["x0"].mask(X.index == 17, 999))
    calls = [
        lambda model, rows: explain.permutation_importance(model, rows, Y),
        lambda model, rows: explain.partial_dependence(model, rows, "x0", 5),
        lambda model, rows: explain.partial_dependence(model, rows, "x0", 5, values=[-1, 2]),
    ]
    for call in calls:
        pd.testing.assert_frame_equal(call(wrap(net), table), call(true_model, table))
        with pytest.raises(ValueError, match="^Impossible x0 in row 17"):
            call(wrap(net), slipped)
    with pytest.raises(ValueError, match=r"`values`.*values\[1\]"):
        explain.partial_dependence(wrap(net), table, "x0", 5, values=[0, 560])
    assert net.trusted == ()


def test_a_shuffle_moves_each_subjects_series_of_values_whole():
    tables = []

    def recording(rows):
        tables.append(rows["x0"].to_numpy().reshape(3, 200).T)
        return true_model(rows)

    explain.permutation_importance(recording, X, Y.assign(subject=np.arange(600) % 200), ["x0"], repeats=1)
    real, shuffled = (list(map(tuple, table)) for table in tables)
    assert shuffled != real and sorted(shuffled) == sorted(real)


@pytest.mark.parametrize("wrapped", [False, True])
def test_an_equation_does_not_take_made_up_rows_for_codes(rng, wrapped):
    equation = ks.priors.CoxEquation({"age": 0.03, "dose": 0.1}, centre=1.8, baseline_survival={5: 0.8})
    model = (lambda rows: ks.priors.as_curves(equation, rows)) if wrapped else equation
    cohort = pd.DataFrame({"age": rng.integers(40, 80, 60), "dose": rng.normal(size=60)})
    # Half of the mixed rows are 99, which would be a heap of codes in a real table.
    oldest = pd.DataFrame({"age": [99], "dose": [0.0]})
    parts = explain.contributions(model, oldest, 5, background=cohort)
    assert_allclose(parts.sum(axis=1), 1 - 0.8 ** np.exp(0.03 * 99 - 1.8))
