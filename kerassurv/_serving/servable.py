"""What `export` needs to know of a model, whatever kind it is."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from kerassurv._core.curves import Curves
from kerassurv._core.event_codes import Label
from kerassurv._serving.columns import Columns
from kerassurv._serving.inputs import Input, Rows, request_keys
from kerassurv.layers.uncertainty import Stretch


class Batch(NamedTuple):
    """A request's tensors, after the checks. Either block is None if there is no such column.

    Attributes:
        arrays: Each array by its name.
        numbers: The numeric columns, `(batch, numeric)`, in float64 and in the profile's order.
        texts: The columns of labels, `(batch, nominal)`, in the profile's order.
        note: What each row's `problem` says if the row is valid, `(batch,)`; None if no row can have one.
    """

    arrays: dict[str, tf.Tensor]
    numbers: tf.Tensor | None
    texts: tf.Tensor | None
    note: tf.Tensor | None = None


class Intervals(NamedTuple):
    """How a model says how sure it is.

    Attributes:
        causes: How many causes there are.
        with_errors: In the graph, as `TableModel.with_errors`.
        predict: In Python, `(low, high)` for some rows, their times `(rows, T)`, a level, and a cause or None.
        first_events: For a cause or None, the position on the grid before which the lower limit is 0.
        half_widths: In the graph, what unseen levels add, `(batch, 1, causes)`, given the level's normal quantile.
    """

    causes: int
    with_errors: Callable[[Batch, Stretch, Sequence[int | None]], tuple[tf.Tensor, tf.Tensor]]
    predict: Callable[[Rows, np.ndarray, float, int | None], tuple[np.ndarray, np.ndarray]]
    first_events: Callable[[int | None], float]
    half_widths: Callable[[Batch, tf.Tensor, Sequence[int | None]], tf.Tensor] | None = None


@dataclass(frozen=True)
class Servable:
    """A model, as an export sees it.

    Attributes:
        model: It owns the weights, and is saved in the export for `ks.load`.
        edges, interpolation: Of its curves.
        log_probs: In the graph: `(batch, K, q + 1)`, or `(batch, steps, K, q + 1)` for a forecast at each step.
        predict: In Python: the curves that the export must equal, with a sequence's steps row by row.
        read_example: From what the user passed as `example` to rows.
        arrays: The inputs that are not columns of a table.
        columns: Those that are, with their rules.
        intervals: None if the model has none.
        causes: The causes' labels, if it knows them.
    """

    model: keras.Model
    edges: np.ndarray
    interpolation: str
    log_probs: Callable[[Batch], tf.Tensor]
    predict: Callable[[Rows], Curves]
    read_example: Callable[[Any], Rows]
    arrays: Sequence[Input] = ()
    columns: Columns | None = None
    intervals: Intervals | None = None
    causes: Sequence[Label] | None = None

    @cached_property
    def inputs(self) -> list[Input]:
        return [*self.arrays, *(() if self.columns is None else self.columns.inputs)]

    @cached_property
    def keys(self) -> dict[str, str]:
        return request_keys(self.inputs)
