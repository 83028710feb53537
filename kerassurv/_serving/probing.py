"""Finding out which inputs of a user's own model may have gaps, and which hold ids."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import keras
import numpy as np
import tensorflow as tf

from kerassurv._core.failures import explaining
from kerassurv._serving.examples import typical_arrays
from kerassurv._serving.inputs import Input, Rows
from kerassurv.models import probing


def describe_arrays(
    inputs: Sequence[Input], model: keras.Model, call: probing.Call, example: Rows | None
) -> list[Input]:
    """The inputs with `takes_gaps` and `ids` filled in."""
    specs = [tf.TensorSpec((None, *each.shape), each.dtype) for each in inputs]
    with explaining("The model cannot be traced as a graph for any number of rows"):
        sources = probing.in_a_graph(call, specs)
    pairs = zip(inputs, sources, strict=True)
    inputs = [replace(each, takes_gaps=probing.is_tested_for_gaps(source)) for each, source in pairs]

    sizes = probing.embedding_sizes(model).union(*map(probing.table_sizes, sources))
    row = _a_row_that_runs(inputs, call, example) if sizes else None
    if row is None:
        return inputs
    return [
        replace(each, ids=probing.ids_known(call, row, place, each.shape, sizes)) for place, each in enumerate(inputs)
    ]


def _a_row_that_runs(inputs: Sequence[Input], call: probing.Call, example: Rows | None) -> list[np.ndarray] | None:
    rows = typical_arrays(inputs) if example is None else [[example[each.name][:1] for each in inputs]]
    for row in rows:
        # The model is the user's, and may raise anything.
        with suppress(Exception):
            if probing.runs(call, row):
                return row
    return None
