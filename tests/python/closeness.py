"""Comparing whole arrays of floats."""

import numpy as np

import tensoryard as ty
from harness import epsilon

FLOATS = [ty.float32, ty.float64, ty.complex64, ty.complex128]


def assert_close(actual, expected, dtype, roundings):
    """By the norm of each whole array."""
    actual = actual.numpy() if isinstance(actual, ty.Array) else actual
    assert actual.shape == expected.shape
    assert np.linalg.norm((actual - expected).ravel()) <= roundings * epsilon(
        dtype
    ) * np.linalg.norm(expected.ravel())
