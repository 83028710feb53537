"""A model with a backbone, as an estimator: its priors, its checks, scikit-learn, and what it refuses by name."""

import pickle

import keras
import numpy as np
import pytest
from keras import layers
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import KFold, cross_val_score

import kerassurv as ks
from tests.backbones import QUICK, brightness, cohort, fitted_cnn, fitted_frozen, with_table

DATA = cohort()
OTHERS = cohort(150, seed=2)
LINEAR = ks.SurvivalNet(backbone=brightness, hidden=(), folds=2)


def expected_events(prior, X):
    return clone(LINEAR).fit(X, OTHERS.y, prior=prior).prior_calibration_["expected"].item()


def test_every_form_of_prior_teaches_its_own_curves(tmp_path):
    X = with_table(OTHERS)
    keras_model = ks.models.proportional(brightness(), [0, 1, 2])
    ks.models.find_head(keras_model).kernel.assign([[0.01]])
    of_a_table = ks.SurvivalNet(hidden=()).fit(DATA.table, DATA.y)
    equation = ks.priors.CoxEquation({"age": 0.02}, centre=1.2, baseline_survival={2: 0.7})
    risks = ks.priors.Risks(risk={2: OTHERS.truth.risk(2)})
    fitted_frozen().save(tmp_path / "theirs.keras")

    def completed(prior):
        return ks.priors.as_curves(prior, OTHERS.table, OTHERS.y)

    forms = [
        (keras_model, ks.models.predict(keras_model, OTHERS.images)),
        (tmp_path / "theirs.keras", fitted_frozen().predict(X)),
        (lambda rows: OTHERS.truth[: len(rows["image"])], OTHERS.truth),
        (of_a_table, of_a_table.predict(OTHERS.table)),
        (equation, completed(equation)),
        (risks, completed(risks)),
    ]
    together = clone(LINEAR).fit(X, OTHERS.y, prior=[prior for prior, _ in forms])
    as_curves = clone(LINEAR).fit(X, OTHERS.y, prior=[curves for _, curves in forms])
    columns = ["expected", "calibration_slope"]
    assert_allclose(together.prior_calibration_[columns], as_curves.prior_calibration_[columns], rtol=1e-4)
    assert expected_events(risks, OTHERS.images) == pytest.approx(expected_events(completed(risks), OTHERS.images))
    with pytest.raises(ValueError, match="needs column 'age'"):
        expected_events(equation, OTHERS.images)


def test_a_prior_that_saw_these_images_is_refused():
    with pytest.raises(ValueError, match="fitted on all of these same rows"):
        clone(LINEAR).fit(with_table(DATA), DATA.y, prior=fitted_frozen())


def test_check_and_predict_agree_and_the_rows_keep_their_labels():
    net = fitted_cnn()
    table = OTHERS.table[:3].set_axis(["a", "b", "c"])
    images = OTHERS.images[:3].astype(float)
    assert net.predict({"image": images, "table": table}).index.tolist() == ["a", "b", "c"]
    assert net.feature_names_in_.tolist() == ["image", "age", "sex"]

    images[0] /= 255
    images[1, 2, 2] = np.nan
    X = {"image": images, "table": table.assign(age=[60, 60, 999])}
    assert net.check(X)[["column", "rows"]].to_numpy().tolist() == [["image", 1], ["image", 1], ["age", 1]]
    with pytest.raises(ValueError, match=r"(?s)3 problems.*NaN or infinite in 1 row \('b'\).*smaller scale.*\('a'\)"):
        net.predict(X)


def test_scikit_learn_splits_a_table_whose_cells_are_images():
    X = OTHERS.table.assign(image=list(OTHERS.images))
    found = cross_val_score(LINEAR, X, OTHERS.y, cv=KFold(2))
    first, second = ({"image": OTHERS.images[part], "table": OTHERS.table[part]} for part in (np.s_[:75], np.s_[75:]))
    curves = clone(LINEAR).fit(second, OTHERS.y[75:]).predict(first)
    assert found[0] == pytest.approx(-ks.metrics.integrated_brier_score(OTHERS.y[:75], curves))


def test_a_subjects_rows_stay_in_one_fold():
    subject = np.arange(150) // 3
    y = ks.outcomes(OTHERS.y["time"], OTHERS.y["event"], subject=subject)
    study = ks.validate(LINEAR, OTHERS.images, y, folds=2)
    assert (study.fold.groupby(subject).nunique() == 1).all()
    with pytest.raises(ValueError, match="validated model has a `backbone`"):
        ks.report.write("unwritten.html", study, OTHERS.images, y)


def test_images_that_change_along_start_stop_rows_give_no_forecast():
    second = np.arange(150) % 2
    time = np.where(second, 1 + OTHERS.y["time"], 1)
    y = ks.outcomes(time, second * OTHERS.y["event"], entry=second, subject=np.arange(150) // 2)
    with pytest.raises(ValueError, match="along which 'image' changed"):
        clone(LINEAR).fit(OTHERS.images, y).predict(OTHERS.images)


def test_a_backbone_with_a_lambda_pickles_but_is_not_saved(tmp_path):
    def backbone():
        return keras.Sequential([layers.Lambda(lambda x: x / 2), layers.Dense(2)])

    with pytest.warns(UserWarning, match="cannot be saved.*Lambda"):
        net = ks.SurvivalNet(backbone=backbone, **QUICK).fit(DATA.z[:, None], DATA.y)
    again = pickle.loads(pickle.dumps(net))
    assert_array_equal(again.predict(DATA.z).log_probs, net.predict(DATA.z).log_probs)
    assert len(again.backbone().layers) == 2 and clone(net).backbone is backbone
    for write in (net.save, net.export):
        with pytest.raises(ValueError, match="Lambda.*register_keras_serializable"):
            write(tmp_path / "model.keras")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "ask",
    [
        lambda net, X: net.predict_interval(X, 1),
        lambda net, X: net.to_equation(X, [1], "years"),
        lambda net, X: ks.explain.coefficients(net),
        lambda net, X: ks.explain.contributions(net, X, 1),
        lambda net, X: ks.explain.partial_dependence(net, X, "age", 1),
        lambda net, X: ks.explain.permutation_importance(net.predict, X, DATA.y),
        lambda net, X: ks.explain.population_shift(net, X),
        lambda net, X: ks.report.write("unwritten.html", {"ours": net}, X, DATA.y),
        lambda net, X: ks.tuning.search(X, DATA.y, net=net),
    ],
)
def test_what_needs_a_table_is_refused_by_name(ask):
    with pytest.raises(ValueError, match="`backbone`"):
        ask(fitted_cnn(), with_table(DATA))


def test_arrays_without_a_backbone_are_refused_with_the_remedy():
    for X in (DATA.images, with_table(DATA)):
        with pytest.raises(ValueError, match="backbone="):
            ks.SurvivalNet().fit(X, DATA.y)
    assert ks.SurvivalNet(hidden=()).fit(dict(DATA.table), DATA.y).n_features_in_ == 2
