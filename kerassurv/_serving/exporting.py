"""Writing one version folder, so that a running server never sees half of one, or one that does not work."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from kerassurv._core.failures import explaining, gist
from kerassurv._core.files import drafting, flush, local_path
from kerassurv._core.interpolation import INTERPOLATIONS
from kerassurv._core.messages import check_choice, warn
from kerassurv._core.types import PathLike, Times
from kerassurv._format.archive import versions
from kerassurv._serving.examples import far_out_rows, find_examples
from kerassurv._serving.extras import write_batching, write_extras, write_requests
from kerassurv._serving.graph import write_graph
from kerassurv._serving.proof import claims, require_independent_rows, verify
from kerassurv._serving.requests import requests_for
from kerassurv._serving.servable import Servable
from kerassurv._serving.server import starting_a_server
from kerassurv._serving.signatures import Endpoint

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def check_backend() -> None:
    backend = keras.backend.backend()
    if backend != "tensorflow":
        raise ValueError(
            f"An export is a TensorFlow graph, and Keras is running on {backend}. Save the model with `model.save`, "
            "then load and export it in a process that has KERAS_BACKEND=tensorflow."
        )


def export(servable: Servable, base: PathLike, times: Times | None = None, example: object | None = None) -> Path:
    """See `ks.export`."""
    check_choice("interpolation", servable.interpolation, INTERPOLATIONS)
    endpoint = Endpoint(servable, _default_times(times, servable.edges))
    base = local_path(base)
    if (base / "saved_model.pb").exists():
        raise ValueError(f"{base} is itself a version. Export to the folder above it.")

    # The server polls for numbered folders, so the version is written under another name and then renamed.
    with _one_message(base), drafting(base.absolute(), "version") as draft:
        _write_and_prove(endpoint, draft, example)
        return _publish(draft, base)


def _write_and_prove(endpoint: Endpoint, draft: Path, example: object | None) -> None:
    servable = endpoint.servable
    with starting_a_server() as server:
        sample, others = find_examples(servable, example)
        for case in others if servable.arrays else ():
            require_independent_rows(servable, case)
        cases = others if sample is None else [sample, *others]
        rounds = [requests_for(endpoint, case.rows) for case in cases]
        far_out = [requests_for(endpoint, far_out_rows(servable, cases[0].rows))] if servable.arrays else []
        graph = write_graph(endpoint, draft)
        answering = server.ask(draft, graph, [*rounds, *far_out])

        write_extras(draft, endpoint, graph)
        if sample is not None:
            write_requests(draft, servable, sample.rows, warm_up=rounds[0])

        expected = [list(claims(endpoint, case)) for case in cases]
        answers = answering.result()
    for claimed, answered in zip(expected, answers, strict=False):
        verify(servable, claimed, answered)

    if isinstance(error := answers[-1], str):
        warn(
            f"A bad row can fail its whole request, since the model raises an error on some values ({gist(error)}). "
            "Do not let the server batch requests to it."
        )
    else:
        write_batching(draft, servable)
    flush(draft)


def _default_times(times: Times | None, edges: np.ndarray) -> np.ndarray:
    with explaining("`times` must be numbers"):
        times = edges[1:] if times is None else np.atleast_1d(np.asarray(times, np.float64))
    if times.ndim != 1 or not len(times) or not ((times >= 0) & (times <= edges[-1])).all():
        raise ValueError(f"`times` must be from 0 to the model's horizon, {edges[-1]:g}. Received: {times}")
    return times


@contextmanager
def _one_message(base: Path) -> Iterator[None]:
    """TensorFlow, HDF5 and Python each report a failed write in their own way, and name a draft that is gone."""
    try:
        yield
    except (OSError, RuntimeError, tf.errors.OpError) as error:
        found = (number for number in _NO_ROOM if os.strerror(number) in str(error))
        number = next(found, getattr(error, "errno", None))
        if number is None and isinstance(error, RuntimeError):
            raise
        cause = gist(error) if number is None else os.strerror(number)
        raise OSError(number or errno.EIO, f"{cause}, so no version was written", str(base)) from None


def _publish(draft: Path, base: Path) -> Path:
    while True:
        version = base / str(max(versions(base), default=0) + 1)
        try:
            return draft.rename(version)
        except OSError:
            # Another export took that number first.
            if not version.exists():
                raise
