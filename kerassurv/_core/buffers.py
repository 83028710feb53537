"""Large arrays that NumPy fills and a learner then reads in place, so that a fit holds each only once."""

import math

import numpy as np

# TensorFlow's kernels need an address that is a multiple of this many bytes; NumPy promises only 16.
_ALIGNMENT = 64


def aligned_empty(*shape: int) -> np.ndarray:
    """An unfilled float32 array whose memory TensorFlow can share."""
    size = math.prod(shape) * np.dtype(np.float32).itemsize
    memory = np.empty(size + _ALIGNMENT, np.uint8)
    first_aligned = -memory.ctypes.data % _ALIGNMENT
    aligned = memory[first_aligned : first_aligned + size]
    return aligned.view(np.float32).reshape(shape)
