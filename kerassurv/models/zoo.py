"""The zoo: a head on a backbone, as a plain, uncompiled Keras model, for every design in the two papers."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from numpy.typing import ArrayLike

from kerassurv._core.messages import check_count
from kerassurv._core.outcome import read_outcome
from kerassurv._core.types import Outcomes
from kerassurv.layers.frailty import FrailtyHead
from kerassurv.layers.freezing import freeze_new_sublayers
from kerassurv.layers.heads import HazardHead, Head, ProportionalHazardHead
from kerassurv.models.outputs import ModelInputs, input_structure
from kerassurv.models.replicated import ReplicatedModel


def proportional(
    backbone: keras.Layer, edges: ArrayLike, link: str = "logit", input_shape: Sequence[int] | None = None
) -> keras.Model:
    """One score on a learned baseline: a `ProportionalHazardHead` on a backbone.

    Args:
        backbone, input_shape: As in `assemble`.
        edges: The K + 1 times that bound the intervals, from `ks.time_grid`.
        link: `"logit"`, `"cloglog"` or `"log"`.

    Returns:
        A model that emits log-probabilities `(batch, K, 2)`, for `KLHazardLoss`.

    Example:
        A linear model has a coefficient for each column, and a baseline for each interval:

        >>> model = ks.models.proportional(ks.models.mlp(10, hidden=()), [0, 1, 2, 5], link="cloglog")
        >>> model.count_params()
        13
    """
    return assemble(backbone, ProportionalHazardHead(edges, link), input_shape)


def non_proportional(
    backbone: keras.Layer, edges: ArrayLike, link: str = "logit", input_shape: Sequence[int] | None = None
) -> keras.Model:
    """A predictor for each interval: a `HazardHead` on a backbone.

    Args:
        backbone, input_shape: As in `assemble`.
        edges: The K + 1 times that bound the intervals, from `ks.time_grid`.
        link: `"logit"`, `"cloglog"` or `"log"`.

    Returns:
        A model that emits log-probabilities `(batch, K, 2)`, for `KLHazardLoss`.

    Example:
        A linear model has ten coefficients and a baseline in each of the three intervals:

        >>> ks.models.non_proportional(ks.models.mlp(10, hidden=()), [0, 1, 2, 5]).count_params()
        33
    """
    return assemble(backbone, HazardHead(edges, link), input_shape)


def competing_risks(
    backbone: keras.Layer, edges: ArrayLike, causes: int, input_shape: Sequence[int] | None = None
) -> keras.Model:
    """A logit for each interval and cause, through a softmax over no event and the causes.

    Args:
        backbone, input_shape: As in `assemble`.
        edges: The K + 1 times that bound the intervals, from `ks.time_grid`.
        causes: The number of competing causes, at least 2.

    Returns:
        A model that emits log-probabilities `(batch, K, causes + 1)`, for `KLHazardLoss`.

    Example:
        >>> ks.models.competing_risks(ks.models.mlp(10), [0, 1, 2, 5], causes=3).output_shape
        (None, 3, 4)
    """
    check_count("causes", causes, least=2)
    return assemble(backbone, HazardHead(edges, "logit", causes), input_shape)


def nfm_pf(
    backbone: keras.Layer,
    edges: ArrayLike,
    frailty: str = "gamma",
    exact: bool = True,
    input_shape: Sequence[int] | None = None,
    **options: Any,
) -> keras.Model:
    """The proportional frailty scheme of Wu et al. (2023): given a frailty w, the hazard is `w * exp(h(t) + m(x))`.

    Args:
        backbone, input_shape: As in `assemble`.
        edges: The K + 1 times that bound the intervals, from `ks.time_grid`.
        frailty: The distribution of w, one of `ks.layers.FRAILTIES`.
        exact: Whether to train on the likelihood in continuous time, rather than on the grid.
        options: Passed on to `FrailtyHead`.

    Returns:
        If `exact`, a model from `[features, observed_times(y)]` to `(batch, 2)`, for `FrailtyLoss` on
        `y["event"]`. Otherwise one that emits log-probabilities `(batch, K, 2)`, for `KLHazardLoss`.

    Example:
        >>> ks.models.nfm_pf(ks.models.mlp(10), [0, 1, 2, 5]).input_shape
        [(None, 10), (None, 2)]
    """
    head = FrailtyHead(edges, frailty, proportional=True, **options)
    return assemble(backbone, head, input_shape, exact)


def nfm_fn(
    backbone: keras.Layer,
    edges: ArrayLike,
    frailty: str = "gamma",
    exact: bool = True,
    input_shape: Sequence[int] | None = None,
    **options: Any,
) -> keras.Model:
    """The fully neural scheme of Wu et al. (2023): given a frailty w, the hazard is `w * exp(nu(t, x))`.

    Args:
        backbone, edges, frailty, exact, input_shape, options: As in `nfm_pf`.

    Returns:
        A model with the inputs and outputs of `nfm_pf`'s.

    Example:
        >>> ks.models.nfm_fn(ks.models.mlp(10), [0, 1, 2, 5], exact=False).output_shape
        (None, 3, 2)
    """
    head = FrailtyHead(edges, frailty, proportional=False, **options)
    return assemble(backbone, head, input_shape, exact)


def observed_times(y: Outcomes) -> np.ndarray:
    """The second input of an exact frailty model.

    Args:
        y: Outcomes with one cause, from `ks.outcomes`.

    Returns:
        Each row's time and entry, `(rows, 2)`.

    Example:
        >>> ks.models.observed_times(ks.outcomes([3, 5], [1, 0], entry=[0, 2]))
        array([[3., 0.],
               [5., 2.]], dtype=float32)
    """
    outcome = read_outcome(y)
    if outcome.interval_censored:
        raise ValueError("The exact likelihood needs exact times. With `last_free`, pass exact=False for the grid.")
    if outcome.causes > 1:
        raise ValueError(f"A frailty model has one cause, but `y` has {outcome.causes}. Merge them, or use a link.")
    return np.stack([outcome.time, outcome.entry], axis=1, dtype=np.float32)


def assemble(
    backbone: keras.Layer, head: Head, input_shape: Sequence[int] | None = None, exact: bool = False
) -> keras.Model:
    """Any head on any backbone. Made under a `MultiWorkerMirroredStrategy`, the model trains across its workers.

    Args:
        backbone: A Keras model or layer that ends in `(batch, features)`.
        head: A head from `ks.layers`.
        input_shape: The shape of one row. A layer needs it, and so does a model that does not know its inputs.
        exact: Whether the head, a `FrailtyHead`, also gets the observed times, as a second input of the model.

    Returns:
        An uncompiled model from the backbone's inputs to the head's output.

    Example:
        >>> import keras
        >>> head = ks.layers.HazardHead([0, 1, 2, 5], link="cloglog", time_basis=2)
        >>> ks.models.assemble(keras.layers.Dense(8, "relu"), head, input_shape=(10,)).output_shape
        (None, 3, 2)
    """
    inputs = _new_inputs(backbone, input_shape)
    with freeze_new_sublayers(backbone):
        head_inputs = backbone(inputs)
    if exact:
        times = keras.Input((2,), name="observed_times")
        inputs = [inputs, times]
        head_inputs = [head_inputs, times]

    model_class = ReplicatedModel if _is_across_workers() else keras.Model
    return model_class(inputs, head(head_inputs))


def _is_across_workers() -> bool:
    if keras.backend.backend() != "tensorflow":
        return False
    # Imported here so that the other backends do not load it.
    import tensorflow as tf

    return isinstance(tf.distribute.get_strategy(), tf.distribute.MultiWorkerMirroredStrategy)


def _new_inputs(backbone: keras.Layer, input_shape: Sequence[int] | None) -> ModelInputs:
    if input_shape is not None:
        return keras.Input(tuple(input_shape), name="features")
    if not getattr(backbone, "inputs", None):
        raise ValueError("The backbone does not know its inputs. Start it with keras.Input, or pass `input_shape`.")
    return keras.tree.map_structure(_input_like, input_structure(backbone))


def _input_like(known: keras.KerasTensor) -> keras.KerasTensor:
    return keras.Input(known.shape[1:], dtype=known.dtype, name=known.name)
