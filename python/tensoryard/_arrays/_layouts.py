"""Layouts, which name a part of a tensor for `strided` and the ops that write to it.

A layout is an offset, a shape and strides. They count the tensor's elements in row-major order.
"""

import functools
from collections.abc import Sequence

from tensoryard._sessions._attributes import encode_attribute, layout_encoder
from tensoryard._sessions._shapes import Shape

Layout = tuple[int, Shape, Shape]


@functools.lru_cache(4096)
def dense(shape: Shape) -> Layout:
    strides, stride = [], 1
    for extent in reversed(shape):
        strides.append(stride)
        stride *= extent or 1
    return 0, shape, tuple(reversed(strides))


def permuted(layout: Layout, axes: Sequence[int]) -> Layout:
    offset, shape, strides = layout
    return offset, tuple([shape[axis] for axis in axes]), tuple([strides[axis] for axis in axes])


@functools.lru_cache(8192)
def callee(op: str, shape: Shape, strides: Shape) -> bytes:
    return layout_encoder(op, len(shape))(shape, strides)


@functools.lru_cache(32768)
def offset_attribute(offset: int) -> bytes:
    return encode_attribute("offset", offset)
