"""Training the etas in groups, on several threads, through one compiled function.

XLA runs a small step mostly on one core, and a very large one out of cache. Groups avoid both, and one whose
members have all stopped costs nothing more.
"""

from collections.abc import Sequence
from math import ceil

import numpy as np

from kerassurv._core.threads import in_threads
from kerassurv._learners.packed.compiled import CompiledEpoch
from kerassurv._learners.packed.feed import Feed, rows_per_batch
from kerassurv._learners.packed.job import Job
from kerassurv._learners.packed.state import Losses

# About as many activations per layer as a core's cache holds, with their gradients.
_MOST_CELLS = 1 << 16
_FEWEST_GROUPS = 2


def group_size(job: Job) -> int:
    """The number of etas in a group. It ignores the threads, so that rounding errors do not depend on them."""
    widest_layer = max([len(job.design["edges"]), *job.design["hidden"]])
    cells_per_eta = len(job.folds) * rows_per_batch(job) * widest_layer
    most_etas = max(_MOST_CELLS // cells_per_eta, 1)
    groups = max(ceil(len(job.etas) / most_etas), _FEWEST_GROUPS)
    return ceil(len(job.etas) / groups)


class Groups:
    """All members of a job, in order of eta. The last group is filled up with spare members, which nobody sees.

    A `watched` job is one group, which is kept in step with the working network for callbacks to read and change.
    """

    def __init__(self, epoch: CompiledEpoch, feed: Feed, job: Job, watched: bool) -> None:
        self._watched = watched
        self._epoch = epoch
        self._job = job
        self._states = epoch.states(ceil(len(job.etas) / epoch.etas))
        self._feeds = [
            feed._replace(etas=etas.astype(np.float32), dropout=rates.astype(np.float32))
            for etas, rates in zip(self._split(job.etas), self._split(job.dropout), strict=True)
        ]
        if job.input_scales is not None:
            pairs = zip(self._feeds, self._split(job.input_scales), strict=True)
            self._feeds = [each._replace(input_scales=scales) for each, scales in pairs]
        self._last_losses: dict[int, Losses] = {}

    def start(self, rng: np.random.Generator) -> list[np.ndarray]:
        """Draw the first weights, which are the same for every eta. Returns those of all members."""
        weights = self._epoch.initial_weights(self._job.baselines, rng)
        dropout_seed = int(rng.integers(2**30))
        self._epoch.start(self._states, weights, dropout_seed)
        return [np.concatenate([each] * len(self._job.etas)) for each in weights]

    def run(self, batches: np.ndarray, running: np.ndarray) -> Losses:
        """Train each group that has a `running` eta for an epoch. The others report their last losses again."""
        slots = np.ascontiguousarray(batches)
        wanted = np.unique(np.flatnonzero(running) // self._epoch.etas).tolist()

        def run_group(group: int) -> Losses:
            feed = self._feeds[group]._replace(batches=slots)
            state = self._states[group]
            if not self._watched:
                return state.run(feed)
            state.variables.copy_in()
            losses = state.run(feed)
            state.variables.copy_out()
            return losses

        losses = in_threads(run_group, wanted)
        self._last_losses.update(zip(wanted, losses, strict=True))
        return self._joined_losses()

    def weights(self) -> list[np.ndarray]:
        """The weights of all members after the last epoch."""
        by_group = [state.weights for state in self._states]
        by_weight = zip(*by_group, strict=True)
        return [np.concatenate(parts)[: self._job.members] for parts in by_weight]

    def predict(self, weights: list[np.ndarray], chunks: Sequence[np.ndarray]) -> np.ndarray:
        """Chunks of each fold's features `(rows, folds, inputs)` to log-probabilities `(rows, members, K, q + 1)`.

        This overwrites the working network's weights, so it comes after training.
        """
        network = self._epoch.network
        by_weight = [self._split(each) for each in weights]
        by_group = []
        for group_weights in zip(*by_weight, strict=True):
            network.set_weights(group_weights)
            outputs = [network(np.tile(chunk, (1, self._epoch.etas, 1))).numpy() for chunk in chunks]
            by_group.append(np.concatenate(outputs))
        return np.concatenate(by_group, axis=1)[:, : self._job.members]

    def _joined_losses(self) -> Losses:
        etas = len(self._job.etas)
        by_group = [self._last_losses[group] for group in range(len(self._states))]
        train, held_out = zip(*by_group, strict=True)
        return Losses(
            train=np.concatenate(train)[:etas],
            held_out=np.concatenate(held_out)[:etas] if self._job.folds.held_out else None,
        )

    def _split(self, values: np.ndarray) -> list[np.ndarray]:
        """Deal values that run by eta, or by member, out to the groups. Spare members repeat the first ones'."""
        per_eta = len(values) // len(self._job.etas)
        shape = (len(self._states), per_eta * self._epoch.etas, *values.shape[1:])
        return list(np.resize(values, shape))
