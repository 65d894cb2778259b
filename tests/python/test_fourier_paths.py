"""Fourier transforms, on every path that size decides."""

import numpy as np
import pytest
from closeness import assert_close

import tensoryard as ty
from harness import assert_same, sample

pytestmark = pytest.mark.sanitized


@pytest.fixture
def session(anywhere):
    return anywhere


LENGTHS = [
    *range(1, 36),
    49,
    64,
    100,
    127,
    131,
    256,
    262,
    360,
    1000,
    1024,
    1331,
    2 * 1009,
    8192,
    10_007,
    30_030,
]


@pytest.mark.parametrize("dtype", [ty.float32, ty.float64], ids=str)
@pytest.mark.parametrize("shape", ["n", "3n", "n3", "jn", "nj", "2nj", "jn2"])
def test_fourier_transforms_of_every_kind_of_length(session, dtype, shape):
    axis = shape.index("n")
    for n in LENGTHS:
        extents = [n if each == "n" else 19 if each == "j" else int(each) for each in shape]
        if np.prod(extents) > 100_000:
            continue
        z = sample(np.result_type(dtype, np.complex64), extents)
        for name in ("fft", "ifft", "rfft", "irfft", "hfft", "ihfft"):
            x = z.real if name in ("rfft", "ihfft") else z
            wide = x.astype(np.result_type(x, np.longdouble))
            actual = getattr(ty.fft, name)(x, n=n, axis=axis)
            assert np.finfo(actual.dtype).dtype == dtype
            assert_close(actual, getattr(np.fft, name)(wide, n=n, axis=axis), dtype, 4)


@pytest.mark.parametrize("n", [2**20, 600_000, 300_007])
def test_long_fourier_transforms(daemon, n):
    with ty.connect(daemon.unix):
        z = sample(ty.complex64, n)
        assert_close(ty.fft.fft(z), np.fft.fft(z.astype(complex)), z.dtype, 4)
        assert_close(ty.fft.irfft(ty.fft.rfft(z.real), n=n), z.real, z.dtype, 6)


def test_a_line_with_nan_spoils_no_other(session):
    x = sample(ty.float32, (20, 64))
    x[3, 5] = np.nan
    assert_same(ty.any(ty.isnan(ty.fft.rfft(session.put(x.T).T)), axis=1), np.arange(20) == 3)
