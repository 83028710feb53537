"""The search of `backbone_speed`, written with pycox. It runs in the peers' environment, and prints its seconds."""

import pickle
import sys
import time
import warnings

import numpy as np
import torch
import torchtuples as tt
from pycox.models import LogisticHazard
from pycox.models.loss import nll_logistic_hazard
from torch import nn

FOLDS = 5
BATCH = 32


def network(intervals):
    """The KL paper's CNN, and the hidden layers that `SurvivalNet` puts after it."""
    cnn = [nn.Conv2d(1, 16, 5), nn.ReLU(), nn.MaxPool2d(2), nn.Conv2d(16, 16, 5), nn.ReLU(), nn.AdaptiveAvgPool2d(1)]
    hidden = [nn.Linear(16, 64), nn.GELU(), nn.Dropout(0.1), nn.Linear(64, 64), nn.GELU(), nn.Dropout(0.1)]
    return nn.Sequential(*cnn, nn.Flatten(), nn.Linear(16, 16), nn.ReLU(), *hidden, nn.Linear(64, intervals))


class Borrowing(nn.Module):
    """pycox's own loss, plus eta times the cross-entropy with the prior's hazards, weighted by its survival."""

    def __init__(self, eta):
        super().__init__()
        self.eta = eta

    def forward(self, logits, interval, event, hazards, alive):
        distance = nn.functional.binary_cross_entropy_with_logits(logits, hazards, alive, reduction="sum") / len(logits)
        return (nll_logistic_hazard(logits, interval, event) + self.eta * distance) / (1 + self.eta)


def search(images, duration, event, hazards, edges, etas, epochs):
    """Each eta's held-out survival."""
    x = np.ascontiguousarray(images.transpose(0, 3, 1, 2))
    interval = np.clip(np.searchsorted(edges, duration) - 1, 0, len(edges) - 2)
    alive = np.cumprod(1 - hazards, axis=1) / (1 - hazards)
    target = (interval, *(each.astype(np.float32) for each in (event, hazards, alive)))
    survival = np.empty((len(etas), *hazards.shape))
    for number, eta in enumerate(etas):
        for fold in range(FOLDS):
            held = np.arange(len(x)) % FOLDS == fold
            train, check = ((x[rows], tuple(each[rows] for each in target)) for rows in (~held, held))
            model = LogisticHazard(network(len(edges) - 1), tt.optim.Adam(0.003), loss=Borrowing(eta))
            model.fit(*train, BATCH, epochs, verbose=False, val_data=check)
            survival[number, held] = model.predict_surv(x[held])
    return survival


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    torch.manual_seed(0)
    arguments = pickle.load(sys.stdin.buffer)
    # PyTorch imports a good deal when its first optimiser is made. Like any import, that is left out.
    torch.optim.Adam(network(1).parameters())
    start = time.perf_counter()
    assert np.isfinite(search(*arguments)).all()
    print(time.perf_counter() - start)
