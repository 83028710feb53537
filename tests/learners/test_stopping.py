import numpy as np

from kerassurv._borrowing.folds import Folds
from kerassurv._learners.packed.stopping import EarlyStopping


def run(losses_by_epoch, patience, repeats=1):
    """Each member's one weight is the number of its epoch, so the chosen weights are the chosen epochs."""
    losses_by_epoch = np.array(losses_by_epoch, float)
    _, etas, folds = losses_by_epoch.shape
    rows = np.arange(1)
    stopping = EarlyStopping(
        [np.zeros(etas * folds)], Folds([rows] * folds, [rows] * folds, rows, rows, repeats), patience
    )
    for epoch, losses in enumerate(losses_by_epoch, start=1):
        stopping.update(losses, [np.full(etas * folds, epoch)])
    return stopping


def test_a_member_is_scored_at_the_epoch_that_the_other_folds_of_its_repeat_chose():
    # Two repeats of two folds. Fold f is at its best in epoch f + 1.
    stopping = run((2 - np.eye(4))[:, None], patience=10, repeats=2)
    assert stopping.kept.weights[0].tolist() == [1, 2, 3, 4]
    assert stopping.scored.weights[0].tolist() == [2, 1, 4, 3]


def test_an_improvement_that_comes_after_the_patience_has_run_out_is_ignored():
    losses = [[[loss, loss]] for loss in (5, 6, 6, 1)]
    assert run(losses, patience=2).kept.weights[0].tolist() == [1, 1]
    assert run(losses, patience=3).kept.weights[0].tolist() == [4, 4]


def test_a_negligible_improvement_is_kept_but_buys_no_more_epochs():
    stopping = run([[[1, 1], [1, 1]], [[0.999999, 0.999999], [1, 0.9]]], patience=1)
    assert stopping.kept.weights[0].tolist() == [2, 2, 1, 2]
    assert stopping.running_etas().tolist() == [False, True]
