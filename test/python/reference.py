"""A float64 convolution in NumPy, for tests that do not go through conv-driver."""

import numpy as np


def correlate(x, w, stride=1, padding=0):
    """2-D, with one group."""
    padded = np.pad(
        np.asarray(x, np.float64), [(0, 0), (0, 0), (padding, padding), (padding, padding)]
    )
    windows = np.lib.stride_tricks.sliding_window_view(padded, w.shape[2:], axis=(2, 3))
    return np.einsum(
        "nchwrs,kcrs->nkhw", windows[:, :, ::stride, ::stride], np.asarray(w, np.float64)
    )


def random(*shape, dtype=np.float32):
    return np.random.default_rng(sum(shape)).uniform(-1, 1, shape).astype(dtype)
