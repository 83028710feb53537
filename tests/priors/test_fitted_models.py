"""Fitted models of lifelines and scikit-survival."""

import numpy as np
import pytest
from lifelines import CoxPHFitter, KaplanMeierFitter, WeibullAFTFitter, WeibullFitter
from numpy.testing import assert_allclose
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, RobustScaler, StandardScaler
from sksurv.ensemble import RandomSurvivalForest
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.util import Surv

import kerassurv as ks
from kerassurv import priors
from kerassurv._core.outcome import read_outcome
from kerassurv._core.targets import on_grid

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning:lifelines")

TABLE, Y = ks.datasets.load("gbsg")
X = TABLE[["age", "meno", "grade", "nodes"]]
DATA = X.join(Y)
SURV = Surv.from_arrays(Y["event"], Y["time"])
ROWS = X.sample(30, random_state=0)
TIMES = np.sort(Y["time"].unique())[[30, 200, 400]]


def test_lifelines_models_give_their_own_curves():
    for model in (CoxPHFitter(), CoxPHFitter(strata=["grade"]), WeibullAFTFitter()):
        own = model.fit(DATA, "time", "event").predict_survival_function(ROWS, times=TIMES)[ROWS.index].T
        assert_allclose(priors.as_curves(model, ROWS).survival(TIMES), own, atol=1e-9)
    marginal = KaplanMeierFitter().fit(Y["time"], Y["event"])
    for times in (TIMES, TIMES - 0.5):
        assert_allclose(priors.as_curves(marginal, ROWS).survival(times)[7], marginal.survival_function_at_times(times))


def test_scikit_survival_models_give_their_own_curves():
    reordered = ROWS[ROWS.columns[::-1]].assign(more=1)
    for model in (make_pipeline(StandardScaler(), CoxPHSurvivalAnalysis()), RandomSurvivalForest(5, random_state=0)):
        own = [step(TIMES + 0.5) for step in model.fit(X, SURV).predict_survival_function(ROWS)]
        assert_allclose(priors.as_curves(model, reordered).survival(TIMES + 0.5), own, atol=1e-9)


@pytest.mark.parametrize(
    "model",
    [
        CoxPHFitter(strata="meno"),
        CoxPHFitter(strata=["grade", "meno"]),
        CoxPHFitter(strata="meno", baseline_estimation_method="spline", n_baseline_knots=2),
    ],
    ids=["one column", "two columns", "spline"],
)
def test_a_stratum_teaches_nothing_after_its_last_time(model):
    cut = (DATA["meno"] == 1) & (DATA["time"] > 700)
    data = DATA.assign(time=DATA["time"].mask(cut, 700), event=DATA["event"].mask(cut, 0))
    curves = priors.as_curves(model.fit(data, "time", "event"), ROWS)
    assert_allclose(curves.origin.known_until, data.groupby(model.strata)["time"].transform("max")[ROWS.index])
    _, covered = on_grid(curves, np.array([0, 700, 1400.0]))
    assert covered.tolist() == [[1, 1 - meno] for meno in ROWS["meno"]]


def test_steps_end_with_the_follow_up_but_a_formula_need_not():
    timeline = np.arange(0, 9001, 100)
    steps = KaplanMeierFitter().fit(Y["time"], Y["event"], timeline=timeline)
    assert priors.as_curves(steps, ROWS).horizon == 2600
    assert priors.as_curves(WeibullFitter().fit(Y["time"], Y["event"], timeline=timeline), ROWS).horizon == 9000
    for model in (CoxPHFitter().fit(DATA, "time", "event"), CoxPHSurvivalAnalysis().fit(X, SURV)):
        assert priors.as_curves(model, ROWS).horizon == Y["time"].max()


@pytest.mark.parametrize("fitter", [CoxPHFitter, WeibullAFTFitter])
def test_a_level_that_a_formula_never_saw_is_named(fitter):
    model = fitter().fit(TABLE.join(Y), "time", "event", formula="size + C(grade) + C(meno + hormon)")
    priors.as_curves(model, TABLE[TABLE["size"] == ">50"])
    misspelled = TABLE.replace(">50", "> 50")
    for table in (misspelled, misspelled.astype({"size": "category"})):
        with pytest.raises(ValueError, match="Column 'size' has '> 50' in 53 rows"):
            priors.as_curves(model, table)
    with pytest.raises(ValueError, match="Column 'grade' has 1 in"):
        priors.as_curves(model, TABLE.assign(grade=1))
    with pytest.raises(ValueError, match="categories outside.*7"):
        priors.as_curves(model, TABLE.assign(meno=7, hormon=0))


@pytest.mark.parametrize("model", [CoxPHSurvivalAnalysis(), make_pipeline(StandardScaler(), CoxPHSurvivalAnalysis())])
def test_a_model_fitted_on_an_array_takes_no_named_columns(model):
    model.fit(X.to_numpy(), SURV)
    with pytest.raises(ValueError, match="fitted on an array.*Refit it on a DataFrame.*pass a function"):
        priors.as_curves(model, ROWS)
    own = [step(TIMES) for step in model.predict_survival_function(ROWS.to_numpy())]
    assert_allclose(priors.as_curves(model, ROWS.to_numpy()).survival(TIMES), own)
    assert_allclose(priors.as_curves(model, ROWS.set_axis(range(4), axis=1)).survival(TIMES), own)
    assert_allclose(priors.as_curves(lambda X: priors.as_curves(model, X.to_numpy()), ROWS).survival(TIMES), own)


def scaled(scaler, table):
    return scaler().set_output(transform="pandas").fit_transform(table)


@pytest.mark.parametrize("scaler", [StandardScaler, MinMaxScaler, RobustScaler])
def test_scaled_columns_are_refused_unless_the_model_was_fitted_on_such(scaler):
    models = [
        CoxPHFitter().fit(DATA, "time", "event"),
        CoxPHFitter().fit(DATA, "time", "event", formula="I(age ** 2)"),
        WeibullAFTFitter().fit(DATA, "time", "event"),
        make_pipeline(scaler(), CoxPHSurvivalAnalysis()).fit(X, SURV),
    ]
    for model in models:
        priors.as_curves(model, X[X["age"] > 70])
        with pytest.raises(ValueError, match="Column 'age'.* has been scaled"):
            priors.as_curves(model, scaled(scaler, X[:200]))
    on_scaled = CoxPHFitter().fit(scaled(scaler, X).join(Y), "time", "event")
    priors.as_curves(on_scaled, scaled(scaler, X[:200]))


def test_raw_columns_are_refused_by_a_model_of_standardised_ones():
    model = CoxPHFitter().fit(scaled(StandardScaler, X).join(Y), "time", "event")
    with pytest.raises(ValueError, match="fitted on scaled values of column 'age'"):
        priors.as_curves(model, X)


def test_a_model_remembers_its_rows_in_any_unit():
    train = np.random.default_rng(0).random(len(X)) < 0.6
    models = [
        CoxPHFitter().fit(DATA[train], "time", "event"),
        KaplanMeierFitter().fit(Y["time"][train], Y["event"][train]),
        make_pipeline(StandardScaler(), CoxPHSurvivalAnalysis()).fit(X[train], SURV[train]),
    ]
    weeks = read_outcome(Y).scaled(1 / 7)
    for model in models:
        origin = priors.as_curves(priors.Converted(model, "days", "weeks"), X).origin
        assert origin.share_seen(weeks) == pytest.approx(0.6, abs=0.1)
        assert origin[train].share_seen(weeks[train]) == pytest.approx(1)
        assert origin[~train].share_seen(weeks[~train]) == 0


READERS_OF_AGE = {
    "lifelines": lambda: CoxPHFitter().fit(DATA, "time", "event"),
    "scikit-survival": lambda: CoxPHSurvivalAnalysis().fit(X, SURV),
    "an equation": lambda: priors.CoxEquation({"age": 0.01}, centre=0.5, baseline_survival={1825: 0.5}),
    "a wrapped one": lambda: priors.OverallSurvival(READERS_OF_AGE["an equation"]()),
    "points": lambda: priors.RiskScore({"age > 60": 2, "nodes": 1}),
}


@pytest.mark.parametrize("form", READERS_OF_AGE)
def test_a_code_is_named_in_a_column_that_the_prior_reads_and_in_no_other(form):
    prior = READERS_OF_AGE[form]()
    coded = X["age"].mask(X.index < 3, 999)
    with pytest.raises(ValueError, match="'age' holds 999 in 3 rows"):
        priors.as_curves(prior, X.assign(age=coded), Y)
    assert len(priors.as_curves(prior, X.assign(age=coded), Y, trusted=["age"])) == len(X)
    assert len(priors.as_curves(prior, X.assign(unread=coded), Y)) == len(X)


@pytest.mark.parametrize("factor", [12, 365.25, 0.1])
def test_another_unit_than_a_fitted_models_is_refused_but_a_subgroup_is_not(factor):
    model = READERS_OF_AGE["lifelines"]()
    with pytest.raises(ValueError, match="'age' seems to be in another unit"):
        priors.as_curves(model, ROWS.assign(age=ROWS["age"] * factor))
    for subgroup in (X[X["age"] < 35], X[X["age"] > 70], X[X["nodes"] > 15]):
        assert len(priors.as_curves(model, subgroup)) == len(subgroup)
