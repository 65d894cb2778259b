"""A seed keeps giving the same normal numbers, to the last bit."""

import math

import numpy as np
import pytest

import tensoryard as ty
from harness import assert_same

pytestmark = [pytest.mark.on_cpu, pytest.mark.sanitized]


def philox(seed, count):
    """The two 64-bit halves of each block of Philox4x32-10."""
    word = np.uint64(0xFFFFFFFF)
    a, (b, c, d) = np.arange(count, dtype=np.uint64), np.zeros((3, count), np.uint64)
    for step in range(10):
        one, other = a * np.uint64(0xD2511F53), c * np.uint64(0xCD9E8D57)
        low_key, high_key = seed + step * 0x9E3779B9, (seed >> 32) + step * 0xBB67AE85
        a, c = (other >> 32 ^ b ^ low_key) & word, (one >> 32 ^ d ^ high_key) & word
        b, d = other & word, one & word
    return b << 32 | a, d << 32 | c


@pytest.mark.parametrize(("seed", "count"), [(0, 1), (1, 13), (2, 517), (2**40 + 3, 300_001)])
def test_normals_are_box_and_mullers_by_the_c_library(session, seed, count):
    levels, turns = ((half >> 11) / 2**53 for half in philox(seed, count))
    expected = np.array(
        [
            math.sqrt(-2 * math.log(1 - level)) * math.cos(2 * math.pi * turn)
            for level, turn in zip(levels.tolist(), turns.tolist(), strict=True)
        ]
    )
    for dtype in (ty.float64, ty.float32, ty.float16):
        assert_same(ty.random.normal(count, seed=seed, dtype=dtype), expected.astype(dtype))
