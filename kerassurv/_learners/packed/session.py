"""Running traced functions in a session of their own, so that their compiled code can be freed.

TensorFlow keeps all that XLA compiles, about 12 MB a function, for as long as its device lives. Eager code has one
device for the whole process, but each session has its own.
"""

import copy
from collections.abc import Sequence

import numpy as np
import tensorflow as tf
from tensorflow.python.eager.context import context
from tensorflow.types.experimental import ConcreteFunction


class Session:
    """A graph with some inputs, and the session that runs it. Threads can share it.

    Args:
        specs: The inputs that every function in it takes.
    """

    def __init__(self, specs: Sequence[tf.TensorSpec]) -> None:
        self.graph = tf.Graph()
        with self.graph.as_default():
            self.inputs = [tf.compat.v1.placeholder(spec.dtype, spec.shape) for spec in specs]
        self._session = tf.compat.v1.Session(graph=self.graph, config=_config())

    def run(
        self, wanted: Sequence[tf.Tensor], values: Sequence[np.ndarray], of: Sequence[tf.Tensor] | None = None
    ) -> list[np.ndarray]:
        """What is `wanted`, given the `values` of the inputs. An array from `aligned_empty` is read in place."""
        given = self.inputs if of is None else of
        return self._session.run(list(wanted), dict(zip(given, values, strict=True)))

    def close(self) -> None:
        """Free the compiled code and the variables now, and not when the garbage collector comes by."""
        self._session.close()
        del self._session


class Twins:
    """A session's own copies of some eager variables. They have no values until `copy_in` is called."""

    def __init__(self, session: Session, originals: Sequence[tf.Variable]) -> None:
        self.session = session
        self._originals = list(originals)
        with session.graph.as_default():
            self._new_values = [tf.compat.v1.placeholder(each.dtype, each.shape) for each in originals]
            self._handles = [_new_variable(session.graph, each) for each in originals]
            self._assignments = [
                tf.raw_ops.AssignVariableOp(resource=handle, value=value)
                for handle, value in zip(self._handles, self._new_values, strict=True)
            ]
        self._values = self.read(originals)

    def copy_in(self) -> None:
        """Give the twins the originals' values."""
        self.session.run(self._assignments, [each.numpy() for each in self._originals], of=self._new_values)

    def copy_out(self) -> None:
        """Give the originals the twins' values."""
        for original, value in zip(self._originals, self.session.run(self._values, [], of=[]), strict=True):
            original.assign(value)

    def call(self, function: ConcreteFunction, after: Sequence[tf.Tensor] = ()) -> list[tf.Tensor]:
        """The outputs of a function of the session's inputs, when it works on the twins in place of the originals.

        All calls of one function share its compiled code.
        """
        twin_of = self._twin_by_handle()
        with self.session.graph.as_default(), tf.control_dependencies(after):
            captures = [
                twin_of[id(each)] if each.dtype == tf.resource else tf.constant(each.numpy())
                for each in function.captured_inputs
            ]
            rebound = copy.copy(function)
            rebound.set_external_captures(captures)
            return tf.nest.flatten(rebound(*self.session.inputs))

    def read(self, originals: Sequence[tf.Variable], after: Sequence[tf.Tensor] = ()) -> list[tf.Tensor]:
        """The values of these variables' twins."""
        twin_of = self._twin_by_handle()
        with self.session.graph.as_default(), tf.control_dependencies(after):
            return [
                tf.raw_ops.ReadVariableOp(resource=twin_of[id(each.handle)], dtype=each.dtype) for each in originals
            ]

    def _twin_by_handle(self) -> dict[int, tf.Tensor]:
        return {id(each.handle): twin for each, twin in zip(self._originals, self._handles, strict=True)}


def _config() -> tf.compat.v1.ConfigProto:
    """The process's own devices and threads, without TensorFlow's passes over the graph: XLA does the optimising."""
    config = context().config
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    config.graph_options.optimizer_options.opt_level = tf.compat.v1.OptimizerOptions.L0
    return config


def _new_variable(graph: tf.Graph, like: tf.Variable) -> tf.Tensor:
    return tf.raw_ops.VarHandleOp(dtype=like.dtype, shape=like.shape, shared_name=graph.unique_name("twin"))
