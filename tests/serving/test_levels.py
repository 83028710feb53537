"""Case-distinct, rare and unseen levels mean the same in a fit, a file, an export and an equation."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import kerassurv as ks
from kerassurv.priors.fields import Fields
from tests.serving.asking import in_python

pytestmark = pytest.mark.filterwarnings("ignore:Column")
TIMES = [0.5, 1.0]
COX = {"hidden": (), "family": "cloglog", "penalty": 0, "folds": 1, "verbose": 0}
USUAL = {"genotype": "AA", "region": "EU", "grade": "low", "site": "lung", "stage": "i", "pad": "x"}
CHANGES = [
    {},
    {"genotype": "Aa"},
    {"genotype": "aa"},
    {"region": "NA"},
    {"pad": "x "},
    {"grade": "high"},
    {"grade": "extreme"},
    {"site": "secret 1"},
    {"site": "Thymus"},
    {"stage": "IV"},
    {"stage": "IV", "genotype": "aA"},
]
ROWS = pd.DataFrame([USUAL | change for change in CHANGES])


def simulate_outcomes(rng, log_hazard, causes=1):
    time, censoring_time = rng.exponential(np.exp(-log_hazard)), rng.uniform(0.5, 4, len(log_hazard))
    return ks.outcomes(
        np.minimum(time, censoring_time), (time < censoring_time) * rng.integers(1, causes + 1, len(time))
    )


def to_log_hazard(risk):
    return np.log(-np.log1p(-risk))


@pytest.fixture(scope="module")
def cohort():
    rng = np.random.default_rng(0)
    row_count = 1_500
    grade = np.append(["extreme"] * 2, rng.choice(["low", "high"], row_count - 2))
    X = pd.DataFrame(
        {
            "genotype": rng.choice(["AA", "Aa", "aa"], row_count),
            "region": pd.Categorical(rng.choice(["EU", "NA"], row_count, p=[0.6, 0.4])),
            "grade": pd.Categorical(grade, ["low", "high", "extreme"], ordered=True),
            "site": [*rng.choice(["lung", "colon"], row_count - 160), *(f"secret {n // 2}" for n in range(160))],
            "stage": rng.choice(["I", "II", "III", "0"], row_count),
            "pad": pd.Categorical(rng.choice(["x", "x "], row_count)),
        }
    )
    log_hazard = 1.0 * (X["genotype"] == "aa") - 0.7 * (X["region"] == "NA") + 0.8 * X["site"].str.startswith("secret")
    log_hazard += X["stage"].map({"0": -1.4, "I": -1.0, "II": -0.6, "III": -0.2}) + 0.5 * (X["pad"] == "x ")
    return X, simulate_outcomes(rng, log_hazard.to_numpy(float))


@pytest.fixture(scope="module")
def net(cohort):
    return ks.SurvivalNet(**COX).fit(*cohort)


@pytest.fixture(scope="module")
def export_directory(net, tmp_path_factory):
    return net.export(tmp_path_factory.mktemp("levels"), times=TIMES)


def ask_interval(directory, rows, level):
    inputs = {name: column.tolist() for name, column in rows.items()}
    return in_python(directory)("with_interval", inputs | {"times": [TIMES] * len(rows), "confidence_level": level})


def test_predict_each_level_has_its_true_effect(net):
    log_hazard = to_log_hazard(net.predict(ROWS).risk(1))
    assert_allclose((log_hazard - log_hazard[0])[1:9], [0, 1, -0.7, 0.5, 0, 0, 0.8, 0.8], atol=0.25)
    assert log_hazard[5] == log_hazard[6] and log_hazard[7] == log_hazard[8]


@pytest.mark.parametrize("level", [0.5, 0.95])
def test_predict_interval_unseen_level_follows_students_t(net, cohort, level):
    shares = cohort[0]["stage"].value_counts(normalize=True)
    effects = to_log_hazard(net.predict(pd.DataFrame([USUAL | {"stage": each} for each in shares.index])).risk(1))
    expected = stats.t.ppf(0.5 + level / 2, 3) * effects.std(ddof=1) * np.sqrt(1 + shares @ shares)

    row = ROWS[9:10]
    low, high = to_log_hazard(np.ravel(net.predict_interval(row, 1, level)))
    assert to_log_hazard(net.predict(row).risk(1)) == pytest.approx(shares @ effects, abs=1e-4)
    assert expected < (high - low) / 2 < 1.03 * expected


def test_export_equals_python_and_names_unseen_levels(net, export_directory):
    answer = ask_interval(export_directory, ROWS, [0.9] * len(ROWS))
    assert answer["valid"].all()
    assert_allclose(answer["risk"][..., 0], net.predict(ROWS).risk(TIMES), atol=1e-5)
    bounds = [answer[name][..., 0] for name in ("risk_low", "risk_high")]
    assert_allclose(bounds, net.predict_interval(ROWS, TIMES, 0.9), atol=1e-5)
    assert_allclose(answer["survival_low"], 1 - bounds[1], atol=1e-5)
    assert not any(answer["problem"][:7])
    assert "Column 'site' holds 'Thymus'" in answer["problem"][8]
    assert "Column 'stage' holds 'IV'" in answer["problem"][9]


def test_export_stores_no_pooled_name_and_loads_equal(net, export_directory):
    assert not any(b"secret" in path.read_bytes() for path in export_directory.rglob("*") if path.is_file())
    loaded = ks.load(export_directory)
    assert_allclose(loaded.predict_interval(ROWS, TIMES), net.predict_interval(ROWS, TIMES), atol=1e-6)


def test_to_equation_keeps_every_level_through_a_file(net, cohort, tmp_path):
    X, y = cohort
    X = pd.concat([X, ROWS[9:10]], ignore_index=True)
    ks.priors.save(net.to_equation(X, TIMES, "years"), tmp_path / "equation.toml")
    equation = ks.priors.load(tmp_path / "equation.toml", cohort_unit="years")
    assert "secret" not in (tmp_path / "equation.toml").read_text("utf-8")
    assert Fields.of(equation)["genotype"].levels == ["AA", "Aa", "aa"]
    for index in range(10):
        row = ROWS[index : index + 1]
        assert_allclose(equation.risk(row), net.predict(row).risk(TIMES), atol=1e-4)
    with pytest.raises(ValueError, match="fitted on"):
        ks.SurvivalNet(**COX).fit(cohort[0], y, prior=equation)


def test_network_embedded_unseen_level_widens_each_cause(rng, tmp_path):
    centre = rng.integers(0, 20, 1_500)
    X = pd.DataFrame({"centre": [f"c{each}" for each in centre], "arm": "a"})
    y = simulate_outcomes(rng, np.linspace(-2, 0.5, 20)[centre], causes=2)
    net = ks.SurvivalNet(hidden=(8,), folds=2, repeats=1, verbose=0).fit(X, y)
    rows = pd.DataFrame({"centre": ["c10", "elsewhere", "c10"], "arm": ["a", "a", "b"]})
    low, high = net.predict_interval(rows, TIMES, cause=2)
    known = net.predict(X.drop_duplicates()).risk(TIMES, cause=2)
    assert ((low[1] < known) & (known < high[1])).mean() > 0.85
    # A column of one level says nothing of another level's effect.
    assert_allclose([low[2], high[2]], [[0, 0], [1, 1]], atol=1e-9)
    answer = ask_interval(net.export(tmp_path, times=TIMES), rows, [0.95] * 3)
    assert_allclose([answer["risk_low"][..., 1], answer["risk_high"][..., 1]], [low, high], atol=1e-5)


def test_fit_two_censored_subjects_in_rare_levels_do_not_separate(cohort):
    X, y = cohort
    site = pd.Series(np.where(X.index % 2, "lung", "colon"))
    site[y.index[y["event"] == 0][:2]] = ["skin", "bone"]
    terms = ks.explain.coefficients(ks.SurvivalNet(**COX).fit(site.to_frame("site"), y))
    assert len(terms) == 1 and np.isfinite(terms["se"]).all()
