"""The loss and its targets against the KL paper's equations, written as naive loops."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import kerassurv as ks
from kerassurv._core.outcome import read_outcome
from kerassurv._core.targets import spans, total_counts
from tests.checks import random_curves, random_outcomes

EDGES = np.arange(7.0)


def loss(y, curves, eta=0.0, prior=None, sample_weight=None, reduction=None, **options):
    targets = ks.make_targets(y, curves.edges, prior, **options)
    return np.asarray(ks.losses.KLHazardLoss(eta, reduction=reduction)(targets, curves.log_probs, sample_weight))


def paper(y, hazards, prior, eta):
    """Eq. 19. With eta = 0 it is eq. 18; with one cause, eq. 11 and eq. 9."""
    result = []
    for i, (time, event) in enumerate(zip(y["time"], y["event"], strict=True)):
        total = 0.0
        for k in range(int(time)):
            none = 1 - hazards[i, k].sum()
            total += np.log(none)
            for r, hazard in enumerate(hazards[i, k]):
                delta = time == k + 1 and event == r + 1
                total += (delta + eta * prior[i, k, r]) / (1 + eta) * np.log(hazard / none)
        result.append(-total)
    return result


@pytest.mark.parametrize("causes", [1, 3])
@pytest.mark.parametrize("eta", [0, 0.7, 1000])
def test_equations_9_11_18_and_19(rng, causes, eta):
    y = random_outcomes(rng, 30, causes, tied=True)
    model, prior = (random_curves(rng, 30, causes, EDGES) for _ in range(2))
    hazards, prior_hazards = (np.exp(each.log_probs[..., 1:]) for each in (model, prior))
    assert_allclose(loss(y, model, eta, prior), paper(y, hazards, prior_hazards, eta), rtol=1e-5)


def test_eta_has_no_effect_where_the_prior_says_nothing(rng):
    y, model, prior = (
        random_outcomes(rng, 30, tied=True),
        random_curves(rng, 30, 1, EDGES),
        random_curves(rng, 30, 1, EDGES[:3]),
    )
    assert_allclose(loss(y, model, 5), loss(y, model, 0), rtol=1e-6)
    early = ks.Curves(model.log_probs[:, :2], EDGES[:3])
    assert_allclose(loss(y, model, 5, prior) - loss(y, model), loss(y, early, 5, prior) - loss(y, early), atol=1e-5)


def test_over_the_horizon_the_kl_term_is_that_of_the_whole_distribution(rng):
    y, model, prior = random_outcomes(rng, 9), *(random_curves(rng, 9, 1, EDGES) for _ in range(2))
    masses = [-np.diff(each.survival(EDGES), append=0) for each in (prior, model)]
    assert_allclose(loss(y, model, 1e9, prior, over="horizon"), -(masses[0] * np.log(masses[1])).sum(1), rtol=1e-5)


@pytest.mark.parametrize("merged", [(1, 2), (0, 2)])
def test_only_the_sum_of_merged_channels_is_borrowed(rng, merged):
    y, model, prior = (
        random_outcomes(rng, 20, 2, tied=True),
        *(random_curves(rng, 20, 2, EDGES) for _ in range(2)),
    )
    targets, (apart,) = ks.make_targets(y, EDGES, prior), {0, 1, 2} - set(merged)
    difference, chance = targets[:, 1] - targets[:, 0], np.exp(model.log_probs[..., apart])
    coarse = -(difference[..., apart] * np.log(chance / (1 - chance))).sum(1)
    found = ks.losses.KLHazardLoss(3.0, merged, reduction=None)(targets, model.log_probs)
    assert_allclose(found, loss(y, model) + 0.75 * coarse, atol=1e-4)


def test_a_list_of_etas_broadcasts_over_members(rng):
    y, prior, *members = random_outcomes(rng, 3), *(random_curves(rng, 3) for _ in range(4))
    packed, weight = np.stack([each.log_probs for each in members], 1), np.array([1, 0, 2.0])
    found = ks.losses.KLHazardLoss([0, 1, 9], reduction=None)(ks.make_targets(y, prior.edges, prior), packed, weight)
    assert_allclose(
        found,
        weight * sum(loss(y, each, eta, prior) for each, eta in zip(members, [0, 1, 9], strict=True)),
        rtol=1e-5,
    )


def test_weights_count_as_copies_of_rows(rng):
    y, curves, rows = random_outcomes(rng, 4), random_curves(rng, 4), [0, 0, 2, 3]
    assert_allclose(
        loss(y, curves, sample_weight=np.array([2, 0, 1, 1.0]), reduction="sum"),
        loss(y.iloc[rows], curves[rows]).sum(),
        rtol=1e-6,
    )


@pytest.mark.parametrize("seed", range(5))
def test_splitting_a_subject_leaves_its_loss(seed):
    rng = np.random.default_rng(seed)
    y, model, prior = random_outcomes(rng, 40, 2), random_curves(rng, 40, 2), random_curves(rng, 40, 2)
    cut = y["time"] * rng.uniform(0.1, 0.99, 40)
    first, second = ks.outcomes(cut, np.zeros(40), causes=[1, 2]), ks.outcomes(y["time"], y["event"], cut)
    assert_allclose(loss(first, model, 2, prior) + loss(second, model, 2, prior), loss(y, model, 2, prior), rtol=1e-4)


def test_entering_and_failing_in_one_interval_cannot_lower_the_loss_without_bound():
    certain = ks.Curves([[[-1e6, 0.0]]], [0, 1])
    assert loss(ks.outcomes([0.95], [1], [0.9]), certain)[0] > -5


def test_delayed_entry_gives_the_life_table_hazards():
    counts = ks.make_targets(ks.outcomes([1, 2, 2, 2], [1, 0, 1, 0], [0, 0, 1, 1]), [0, 1, 2])[:, 0].sum(0)
    assert_allclose(counts[:, 1] / counts.sum(1), [1 / 2, 1 / 3], rtol=1e-6)


def test_part_intervals_leave_no_bias(rng):
    event_time, censoring = rng.exponential(size=(2, 200_000))
    y = ks.outcomes(np.minimum(event_time, censoring), event_time < censoring)
    counts = ks.make_targets(y, np.linspace(0, 1, 6))[:, 0].sum(0, dtype=float)
    assert np.prod(counts[:, 0] / counts.sum(1)) == pytest.approx(np.exp(-1), abs=0.005)


def test_totals_equal_the_sum_of_the_rows(rng):
    y, weight, edges = random_outcomes(rng, 200, 2, delayed=True), rng.random(200), np.array([0, 0.7, 2, 4.0])
    expanded = np.tensordot(weight, ks.make_targets(y, edges)[:, 0], 1)
    assert_allclose(total_counts(spans(read_outcome(y), edges, np.zeros(3)), weight, 3, 2), expanded, rtol=1e-5)


def test_mismatches_are_explained(rng):
    y, curves = random_outcomes(rng, 5), random_curves(rng, 5)
    with pytest.raises(ValueError, match="make_targets"):
        ks.losses.KLHazardLoss()(y.to_numpy(), curves.log_probs)
    with pytest.raises(ValueError, match="curves for 3 rows"):
        ks.make_targets(y, EDGES, curves[:3])
    with pytest.raises(ValueError, match="eta"):
        ks.losses.KLHazardLoss(-1)
