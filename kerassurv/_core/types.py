"""Names for the kinds of argument that recur. They admit too many forms for a checker, so they speak to readers."""

import os
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

# A DataFrame, a dict of columns, or an array `(rows, columns)`.
type Features = Any
# What `ks.outcomes` returns, a scikit-survival structured array, or an `Outcome`.
type Outcomes = Any
# Anything that `ks.priors.as_curves` takes.
type PriorLike = Any
# A fitted `SurvivalNet`, where importing it would load TensorFlow.
type FittedNet = Any
# One value per row: a list, an array or a Series.
type Column = Any
# A tensor of the Keras backend, or a NumPy array where a function also takes `xp`.
type Tensor = Any
# The module whose array functions to use: NumPy, or `keras.ops` inside a graph.
type ArrayModule = Any
# One time, a list of times, or each row's own times `(rows, T)`.
type Times = ArrayLike
# A slice, a mask, or row numbers.
type Rows = slice | np.ndarray
type PathLike = str | os.PathLike[str]
