"""Shapley values: a player's mean effect on the risk, over every order in which the players could be revealed.

A player is a column, or a set of columns. Until it is revealed it has a background row's value, and then the subject's.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import comb

# The risks `(n,)` of mixed rows, from each one's subject `(n,)`, background row `(n,)` and revealed `(n, players)`.
type MixedRisks = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]

_CELLS_AT_ONCE = 1 << 22


@dataclass(frozen=True)
class Game:
    """The subjects' risks `(subjects,)`, the background's `(background,)`, and how to get those in between."""

    players: int
    risk: np.ndarray
    background_risk: np.ndarray
    mixed_risks: MixedRisks

    @property
    def baseline(self) -> float:
        return float(self.background_risk.mean())


def exact_cost(players: int, background: int) -> int:
    """The predictions for one subject."""
    return (2**players - 2) * background


def draw_cost(players: int) -> int:
    return 2 * (players - 1)


def exact(game: Game) -> np.ndarray:
    """`(subjects, players)`, from every set of players and every background row."""
    sets = np.arange(2**game.players)
    revealed = (sets[:, None] >> np.arange(game.players)) & 1 == 1
    worth = np.empty((len(game.risk), len(sets)))
    worth[:, 0] = game.baseline
    worth[:, -1] = game.risk

    shape = (len(game.risk), len(sets) - 2, len(game.background_risk))
    risks = np.empty(shape)
    for part in _parts(risks.size, game.players):
        subject, inner_set, background = np.unravel_index(part, shape)
        risks.flat[part] = game.mixed_risks(subject, background, revealed[inner_set + 1])
    worth[:, 1:-1] = risks.mean(2)

    values = np.empty((len(game.risk), game.players))
    for player in range(game.players):
        before = sets[~revealed[:, player]]
        chance = 1 / (game.players * comb(game.players - 1, revealed[before].sum(1)))
        values[:, player] = (worth[:, before + 2**player] - worth[:, before]) @ chance
    return values


def sampled(game: Game, draws: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The values and their standard errors, each `(subjects, players)`.

    A draw is a background row and a random order, which is walked forwards and backwards. That is exact for effects
    of one or two players at a time. The errors take the background rows as drawn at random, and so lean high.
    """
    size = len(game.background_risk)
    # Finding what is peculiar to each background row takes one draw of each, which must not outweigh the rest.
    worth_finding = size <= draws * len(game.risk)
    peculiar = _peculiar_effects(game, rng) if worth_finding else np.broadcast_to(0.0, (size, game.players))

    values, errors = np.empty((2, len(game.risk), game.players))
    for subjects in _parts(len(game.risk), draws * draw_cost(game.players)):
        backgrounds = _spread_by_risk(game.background_risk, len(subjects), draws, rng)
        effects = _effects(game, subjects, backgrounds, rng) - peculiar[backgrounds]
        values[subjects], errors[subjects] = _mean_at_total(effects, game.risk[subjects] - game.baseline)
    return values, errors


def _parts(count: int, cells_each: int) -> Iterator[np.ndarray]:
    step = max(_CELLS_AT_ONCE // cells_each, 1)
    for start in range(0, count, step):
        yield np.arange(start, min(start + step, count))


def _spread_by_risk(risk: np.ndarray, subjects: int, draws: int, rng: np.random.Generator) -> np.ndarray:
    """For each subject, one background row from each of `draws` equal bands of risk."""
    places = (np.arange(draws) + rng.random((subjects, draws))) / draws
    return np.argsort(risk)[np.minimum((places * len(risk)).astype(int), len(risk) - 1)]


def _peculiar_effects(game: Game, rng: np.random.Generator) -> np.ndarray:
    """What each background row adds to a typical subject's effects, `(background, players)`.

    Its mean is 0, so taking it away from a draw adds no bias; and it is much the same for every subject.
    """
    typical = np.abs(game.risk - game.baseline).argmin(keepdims=True)
    (effects,) = _effects(game, typical, np.arange(len(game.background_risk))[None], rng)
    return effects - effects.mean(0)


def _effects(game: Game, subjects: np.ndarray, backgrounds: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each player's effect in each draw, `(subjects, draws, players)`."""
    forwards = rng.random((*backgrounds.shape, game.players)).argsort(-1)
    # When each player is revealed, `(subjects, draws, directions, players)`.
    turn = np.stack([forwards, game.players - 1 - forwards], 2)

    # The ends of a walk are real rows, whose risks are known.
    walks = np.empty((*turn.shape[:3], game.players + 1))
    walks[..., 0] = game.background_risk[backgrounds][..., None]
    walks[..., -1] = game.risk[subjects, None, None]
    shape = (*turn.shape[:3], game.players - 1)
    for part in _parts(int(np.prod(shape)), game.players):
        subject, draw, direction, step = np.unravel_index(part, shape)
        revealed = turn[subject, draw, direction] <= step[:, None]
        risks = game.mixed_risks(subjects[subject], backgrounds[subject, draw], revealed)
        walks[subject, draw, direction, step + 1] = risks
    return np.take_along_axis(np.diff(walks), turn, -1).mean(2)


def _mean_at_total(effects: np.ndarray, total: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each player's regression on the draws' totals, read at the known `total`. The slopes add up to 1."""
    _, draws, players = effects.shape
    mean = effects.mean(1)
    centred = effects - mean[:, None]
    totals = centred.sum(2, keepdims=True)
    squares = np.sum(totals**2, 1)
    slopes = np.divide(np.sum(centred * totals, 1), squares, np.full_like(mean, 1 / players), where=squares > 1e-20)
    residuals = centred - slopes[:, None] * totals
    variance = np.sum(residuals**2, 1) / (draws - 2)
    return mean + slopes * (total - mean.sum(1))[:, None], np.sqrt(variance / draws)
