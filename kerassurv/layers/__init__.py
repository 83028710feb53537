"""Keras layers: the heads that end a survival model, and the parts of `SurvivalNet`'s own network.

Every head emits log-probabilities `(batch, [members,] K, q + 1)`. For each of K intervals, given survival to its
start, channel 0 is no event and the others are the q causes. The member axis is optional: it holds independent
networks that train side by side.
"""

# Importing Keras imports the models, which import these modules. It must not find one of them half done.
import keras as _keras  # noqa: F401

from kerassurv.layers.backbone_model import BackboneModel
from kerassurv.layers.features import TableEncoder
from kerassurv.layers.frailty import FrailtyHead
from kerassurv.layers.heads import HazardHead, MarginalSoftmax, ProportionalHazardHead
from kerassurv.layers.integral import FrailtyIntegral
from kerassurv.layers.links import LINKS
from kerassurv.layers.network import PackedNetwork
from kerassurv.layers.packed import PackedBatchNorm, PackedDense, PackedDropout, PackedEmbedding, PoolMembers
from kerassurv.layers.table_model import TableModel
from kerassurv.layers.transforms import FRAILTIES

__all__ = [
    "FRAILTIES",
    "LINKS",
    "BackboneModel",
    "FrailtyHead",
    "FrailtyIntegral",
    "HazardHead",
    "MarginalSoftmax",
    "PackedBatchNorm",
    "PackedDense",
    "PackedDropout",
    "PackedEmbedding",
    "PackedNetwork",
    "PoolMembers",
    "ProportionalHazardHead",
    "TableEncoder",
    "TableModel",
]
