import json
import os
import socket
import subprocess
import sys
import time

import keras
import keras_tuner
import numpy as np
import pandas as pd
import pytest

import kerassurv as ks
from kerassurv.tuning import OBJECTIVE, SurvivalHyperModel, search
from kerassurv.tuning.oracles import save_state

X, Y, TRUTH = ks.datasets.nonlinear(300)
# Only the number of epochs varies, so every trial reuses one compiled network.
SPACE = {
    "hidden": [(8,)],
    "family": ["logit"],
    "proportional": [False],
    "intervals": [10],
    "dropout": [0.0],
    "optimizer": ["adam"],
    "batch_size": [32],
    "learning_rate": [0.01],
    "epochs": [20, 21, 22, 23, 24],
}
START = {name: values[0] for name, values in SPACE.items()}
SCRIPT = f"""
import sys, kerassurv as ks
X, y, _ = ks.datasets.nonlinear(300)
net = ks.SurvivalNet(**{START})
net, table = ks.tuning.search(X, y, net=net, trials=7, space={SPACE}, method="random", directory=sys.argv[1])
print(None if table is None else table["score"].count())
"""


@pytest.mark.parametrize(
    ("tuner", "options"),
    [
        (keras_tuner.RandomSearch, {"max_trials": 2}),
        (keras_tuner.BayesianOptimization, {"max_trials": 3, "num_initial_points": 2}),
        (keras_tuner.Hyperband, {"max_epochs": 2, "factor": 2}),
    ],
)
def test_stock_tuners_return_the_model_that_they_scored(tuner, options, tmp_path):
    hypermodel = SurvivalHyperModel(ks.time_grid(Y, 8), (3,), families=["logit", "cloglog", "gamma"])
    tuner = tuner(hypermodel, OBJECTIVE, seed=1, directory=tmp_path, **options)
    tuner.search(X[:200], Y[:200], prior=TRUTH[:200], validation_data=(X[200:], Y[200:]), epochs=2, verbose=0)
    assert {trial.status for trial in tuner.oracle.trials.values()} == {"COMPLETED"}
    (best,), (model,) = tuner.oracle.get_best_trials(), tuner.get_best_models()
    curves = ks.models.predict(model, X[200:], best.hyperparameters["interpolation"])
    assert ks.metrics.integrated_brier_score(Y[200:], curves) == pytest.approx(best.score, abs=1e-6)
    assert model.loss.eta == best.hyperparameters["eta"]


def test_the_callback_feeds_early_stopping_exact_metrics():
    model = ks.models.nfm_pf(ks.models.mlp(3), ks.time_grid(Y, 8))
    model.compile(keras.optimizers.Adam(0.02), ks.losses.FrailtyLoss())
    callbacks = [
        ks.callbacks.ValidationMetrics(X[200:], Y[200:]),
        keras.callbacks.EarlyStopping("val_ibs", mode="min", patience=2, restore_best_weights=True),
    ]
    log = model.fit(
        [X[:200].to_numpy(), ks.models.observed_times(Y[:200])],
        Y["event"][:200],
        epochs=100,
        callbacks=callbacks,
        verbose=0,
    ).history
    best, curves = np.argmin(log["val_ibs"]), ks.models.predict(model, X[200:])
    assert len(log["val_ibs"]) == best + 3
    assert log["val_ibs"][best] == pytest.approx(ks.metrics.integrated_brier_score(Y[200:], curves))
    assert log["val_concordance"][best] == pytest.approx(ks.metrics.concordance(Y[200:], curves))


def test_the_built_in_space_beats_a_poor_start():
    # The family is named, or the regression would make up for networks that learn nothing.
    poor = ks.SurvivalNet(family="logit", learning_rate=0.0, eta=[0, 8], epochs=15, repeats=1)
    net, table = search(X, Y, TRUTH, net=poor, trials=3)
    winner = table[table["chosen"]].iloc[0]
    assert winner["trial"] != "default" and winner["score"] == table["score"].min() == -net.cv_score_
    assert net.family == winner["family"] and net.score(X, Y) > -table["score"].max()


def test_the_default_is_kept_unless_clearly_beaten():
    # These differ only by luck. The search starts from the runner-up, and tries the luckiest.
    alike = [ks.SurvivalNet(**START | {"epochs": 200, "hidden": (width,)}).fit(X, Y) for width in (8, 10)]
    start, luckiest = sorted(alike, key=lambda net: net.cv_score_)
    space = SPACE | {"epochs": [200], "hidden": [luckiest.hidden], "interpolation": ["constant_hazard"]}
    net, table = search(X, Y, net=start, trials=4, space=space, method="random")
    assert table["trial"][table["chosen"]].tolist() == ["default"] and table["gain"].max() > 0 and len(table) == 4
    assert net.cv_score_ == start.fit(X, Y).cv_score_


def test_search_weight_types_give_their_own_standard_errors(tmp_path):
    weight = np.where(np.arange(len(X)) % 3, 10, 30)
    space = SPACE | {"epochs": [1], "interpolation": ["constant_hazard"]}
    with pytest.raises(ValueError, match="weight_type"):
        search(X, Y, sample_weight=weight, net=ks.SurvivalNet(**START), trials=2, space=space)

    for weight_type, exponent in (("frequency", 1), ("sampling", 2)):
        net = ks.SurvivalNet(**START, weight_type=weight_type)
        directory = tmp_path / weight_type
        winner, table = search(X, Y, sample_weight=weight, net=net, trials=2, space=space, directory=directory)
        default_losses, trial_losses = (np.load(directory / "fits" / f"{name}.npy")[0] for name in ("default", "0"))
        gains = default_losses - trial_losses
        residuals = gains - np.average(gains, weights=weight)
        expected = np.sqrt(weight**exponent @ residuals**2) / weight.sum()
        assert table.set_index("trial").loc["0", "gain_se"] == pytest.approx(expected, rel=1e-4)
        assert winner.weight_type == weight_type


def test_search_optimizer_settings_reach_winner_and_fingerprint(tmp_path):
    def run_search(momentum):
        net = ks.SurvivalNet(**START | {"optimizer": keras.optimizers.SGD(0.05, momentum), "epochs": 2})
        space = SPACE | {"optimizer": [net.optimizer], "epochs": [1]}
        return search(X, Y, net=net, trials=2, space=space, directory=tmp_path)

    winner, table = run_search(0.9)
    assert winner.optimizer.momentum == 0.9
    assert run_search(0.9)[1]["score"].tolist() == table["score"].tolist()
    with pytest.raises(ValueError, match="starting model"):
        run_search(0.5)


def test_hypermodel_integer_weights_needs_no_weight_type():
    hypermodel, hp = SurvivalHyperModel(ks.time_grid(Y, 4), (3,), etas=[0]), keras_tuner.HyperParameters()
    log = hypermodel.fit(hp, hypermodel.build(hp), X, Y, sample_weight=1 + np.arange(len(X)) % 3, verbose=0)
    assert 0 < log.history["val_ibs"][0] < 0.5


def test_a_search_whose_trials_all_fail_raises_the_first_cause():
    with pytest.raises(ValueError, match="Every trial.*`dropout` must be"):
        search(X, Y, net=ks.SurvivalNet(**START), trials=5, space=SPACE | {"dropout": [7]})


@pytest.mark.parametrize("values", [0, "logit", []])
def test_a_space_whose_values_are_no_list_is_refused(values):
    with pytest.raises(ValueError, match="list of values to try for 'family'"):
        search(X, Y, space={"family": values})


def test_a_killed_search_resumes_but_not_on_other_data(tmp_path):
    with subprocess.Popen([sys.executable, "-c", SCRIPT, tmp_path], stdout=subprocess.DEVNULL) as process:
        while len(done := list(tmp_path.glob("fits/*.json"))) < 3 and process.poll() is None:
            time.sleep(0.01)
        process.kill()
    stamps = sorted(path.stat().st_mtime_ns for path in done)[:2]
    arguments = {
        "net": ks.SurvivalNet(**START),
        "trials": 7,
        "space": SPACE,
        "method": "random",
        "directory": tmp_path,
    }
    table = search(X, Y, **arguments)[1]
    assert table["score"].count() == 7 and set(stamps) <= {path.stat().st_mtime_ns for path in done}
    pd.testing.assert_frame_equal(search(X, Y, **arguments)[1], table)
    for data in ((X * 2, Y), (X, Y, TRUTH)):
        with pytest.raises(ValueError, match="other data"):
            search(*data, **arguments)


# A trial makes seven writes, so these are every moment of the second one.
@pytest.mark.parametrize("writes", range(7, 14))
def test_a_search_that_is_stopped_between_any_two_writes_loses_no_trial(tmp_path, monkeypatch, writes):
    left = iter(range(writes))

    def save_or_stop(stateful, path):
        if next(left, None) is None:
            raise KeyboardInterrupt
        save_state(stateful, path)

    quick = {"folds": [2], "repeats": [1], "epochs": [1, 2, 3, 4]}
    net = ks.SurvivalNet(**START | {name: values[0] for name, values in quick.items()})
    arguments = {"net": net, "trials": 4, "space": SPACE | quick, "method": "random", "directory": tmp_path}
    with monkeypatch.context() as patch:
        patch.setattr("kerassurv.tuning.oracles.save_state", save_or_stop)
        patch.setattr("kerassurv.tuning.searching.save_state", save_or_stop)
        with pytest.raises(KeyboardInterrupt):
            search(X, Y, **arguments)
    table = search(X, Y, **arguments)[1]
    assert sorted(table["trial"]) == ["0", "1", "2", "default"] and table["score"].count() == 4
    assert json.loads((tmp_path / "oracle/oracle.json").read_text())["end_order"] == ["0", "1", "2"]


@pytest.mark.parametrize("method", ["bayesian", "random"])
def test_a_search_rewrites_no_file_in_place(tmp_path, monkeypatch, method):
    in_place = []
    monkeypatch.setattr("keras_tuner.src.utils.save_json", lambda path, _: in_place.append(path))
    arguments = {"net": ks.SurvivalNet(**START), "space": SPACE, "method": method, "directory": tmp_path}
    first, longer = (search(X, Y, trials=trials, **arguments)[1] for trials in (2, 3))
    assert not in_place and len(longer) == 3 and set(first["score"]) < set(longer["score"])


def test_a_search_spreads_over_a_chief_and_workers(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        oracle = {
            "KERASTUNER_ORACLE_IP": "127.0.0.1",
            "KERASTUNER_ORACLE_PORT": str(free.getsockname()[1]),
            "no_proxy": "127.0.0.1",
        }
    processes = [
        subprocess.Popen(
            [sys.executable, "-c", SCRIPT, tmp_path],
            env=os.environ | oracle | {"KERASTUNER_TUNER_ID": name},
            stdout=subprocess.PIPE,
            text=True,
        )
        for name in ("chief", "tuner0", "tuner1")
    ]
    try:
        assert [process.communicate(timeout=240)[0].split()[-1] for process in processes] == [
            "7",
            "None",
            "None",
        ]
    finally:
        for process in processes:
            process.kill()
