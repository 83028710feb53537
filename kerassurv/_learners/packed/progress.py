"""What a fit shows of its epochs: the history of its losses, and a progress bar."""

import numpy as np
import pandas as pd
from tqdm import tqdm

from kerassurv._learners.packed.job import Job
from kerassurv._learners.packed.state import Losses


class History:
    """Each eta's mean loss per unit of weight, over all its folds, epoch by epoch."""

    def __init__(self, job: Job) -> None:
        weight = job.table.weight
        self._etas = job.etas
        self._train_weight = sum(weight[rows].sum() for rows in job.folds.train)
        self._held_out_weight = sum(weight[rows].sum() for rows in job.folds.held_out)
        self._names = ["loss", "val_loss"] if job.folds.held_out else ["loss"]
        self._rows: list[tuple[float, ...]] = []

    def record(self, epoch: int, losses: Losses, running: np.ndarray) -> dict[str, float]:
        """Add a row for each `running` eta. Returns the logs for callbacks, which are means over all etas."""
        columns = [losses.train.sum(axis=1) / self._train_weight]
        if losses.held_out is not None:
            columns.append(losses.held_out.sum(axis=1) / self._held_out_weight)
        means = np.stack(columns, axis=1, dtype=np.float64)

        for eta, eta_means in zip(self._etas[running], means[running], strict=True):
            self._rows.append((epoch + 1, eta, *eta_means))
        return dict(zip(self._names, means.mean(axis=0).tolist(), strict=True))

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame(self._rows, columns=["epoch", "eta", *self._names])


class _ThreadlessBar(tqdm):
    # A stock bar starts a thread, even if it is hidden, to redraw it when updates slow down.
    monitor_interval = 0


def progress_bar(job: Job, verbose: int | str) -> tqdm:
    return bar_over(job.epochs, f"Training {job.members} members", "epoch", verbose)


def bar_over(total: int, title: str, unit: str, verbose: int | str) -> tqdm:
    """With `"auto"` it shows only on a terminal, and is wiped at the end."""
    automatic = verbose == "auto"
    return _ThreadlessBar(
        total=total,
        desc=title,
        unit=unit,
        miniters=1,
        disable=None if automatic else not verbose,
        leave=not automatic,
    )
