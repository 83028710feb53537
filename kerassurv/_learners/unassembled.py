"""A fit's predictions without the Keras model that ships, which takes longer to build and trace than to run once."""

import numpy as np

from kerassurv._core.curves import Curves
from kerassurv._intake.blocks import Blocks
from kerassurv._learners.assembly import Blueprint
from kerassurv.layers import PoolMembers

_CHUNK_CELLS = 1 << 22


def predict(blueprint: Blueprint, blocks: Blocks) -> Curves:
    """What `blueprint.build()` would predict for these rows."""
    edges = np.array(blueprint.network.design["edges"])
    network = blueprint.network.build()
    pool = PoolMembers(blueprint.network.shares)
    share = blueprint.regression_share

    def log_probs(inputs: np.ndarray) -> np.ndarray:
        networks = np.asarray(pool(network(inputs)))
        if blueprint.regression is None or not share:
            return networks
        regression = Curves.from_hazards(edges, blueprint.regression.increments(inputs)).log_probs
        both = np.stack([networks, regression], axis=1, dtype=np.float32)
        return np.asarray(PoolMembers([1 - share, share])(both))

    inputs = blueprint.encoding.encode(blocks)
    size = max(_CHUNK_CELLS // (network.members * len(edges) * network.head.causes), 1)
    chunks = [log_probs(inputs[start : start + size]) for start in range(0, len(inputs), size)]
    return Curves(np.concatenate(chunks), edges, blueprint.interpolation)
