"""The operations. docs/operations.md gives their numerical rules.

Wherever several operands are taken, all but one may be NumPy arrays or Python scalars.
"""

from collections.abc import Sequence
from typing import Any, Literal, overload

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from tensoryard._array import Array, Device
from tensoryard._connecting import current_session
from tensoryard._dtypes import as_dtype
from tensoryard._errors import InvalidArgumentError
from tensoryard._plans import attributes

Operand = Array | ArrayLike


def call(op: str, /, *operands: Operand, **settings: Any) -> list[Array]:
    """Runs any op that the daemon has, by name, and returns all its results."""
    if not operands:
        raise InvalidArgumentError(f"{op}: needs at least one operand")
    anchor = next((operand for operand in operands if isinstance(operand, Array)), None)
    if anchor is None:
        anchor = asarray(operands[0])
        operands = (anchor, *operands[1:])
    if op == "to_device" and len(operands) == 1 and settings.keys() == {"device"}:
        return [anchor.to_device(settings["device"])]
    arrays = [anchor._beside(operand) for operand in operands]
    return anchor._session._call(op, arrays, attributes(**settings) if settings else ())


def _optional_dtype(dtype: DTypeLike | None) -> dict[str, str]:
    return {} if dtype is None else {"dtype": as_dtype(dtype).name}


def asarray(
    obj: Operand, /, *, dtype: DTypeLike | None = None, device: Device | str | None = None
) -> Array:
    """Puts `obj` in the session of `device`, or else in the current one."""
    if isinstance(device, Device):
        session = device.session
    else:
        session = obj._session if isinstance(obj, Array) else current_session()
    array = session.put(obj, device)
    return array if dtype is None else astype(array, dtype)


def from_dlpack(x: Any, /, *, device: Device | str | None = None) -> Array:
    return asarray(x, device=device)


def add(x1: Operand, x2: Operand, /) -> Array:
    return call("add", x1, x2)[0]


def subtract(x1: Operand, x2: Operand, /) -> Array:
    return call("subtract", x1, x2)[0]


def multiply(x1: Operand, x2: Operand, /) -> Array:
    return call("multiply", x1, x2)[0]


def dot(x: Operand, y: Operand, /, *, dtype: DTypeLike | None = None) -> Array:
    """The sum of x[i] * y[i], without conjugation."""
    return call("dot", x, y, **_optional_dtype(dtype))[0]


def gemv(
    a: Operand,
    x: Operand,
    y: Operand | None = None,
    alpha: complex = 1,
    beta: complex = 0,
    trans: bool = False,
    *,
    dtype: DTypeLike | None = None,
) -> Array:
    """alpha * a @ x + beta * y, with a.T in place of a if `trans`. beta=0 ignores y."""
    operands = (a, x) if y is None else (a, x, y)
    return call(
        "gemv", *operands, alpha=alpha, beta=beta, trans=bool(trans), **_optional_dtype(dtype)
    )[0]


def matmul(x1: Operand, x2: Operand, /, *, dtype: DTypeLike | None = None) -> Array:
    return call("matmul", x1, x2, **_optional_dtype(dtype))[0]


def concat(arrays: Sequence[Operand], /, axis: int | None = 0) -> Array:
    """Joins arrays along an axis, or end to end if it is None."""
    if axis is None:
        arrays = [reshape(x, (-1,)) if isinstance(x, Array) else np.ravel(x) for x in arrays]
    return call("concat", *arrays, axis=axis)[0]


def astype(x: Operand, dtype: DTypeLike, /, *, saturate: bool = False) -> Array:
    """Converts, rounding once. `saturate` clamps what would overflow or wrap."""
    return call("convert", x, dtype=as_dtype(dtype).name, saturate=bool(saturate))[0]


def reshape(x: Operand, /, shape: int | Sequence[int]) -> Array:
    return call("reshape", x, shape=(shape,) if isinstance(shape, int) else shape)[0]


def permute_dims(x: Operand, /, axes: Sequence[int]) -> Array:
    return call("permute_dims", x, axes=axes)[0]


def broadcast_to(x: Operand, /, shape: Sequence[int]) -> Array:
    return call("broadcast_to", x, shape=shape)[0]


@overload
def compress(
    x: Operand, /, codec: str = ..., *, residual: Literal[False] = ..., **settings: float
) -> Array: ...
@overload
def compress(
    x: Operand, /, codec: str = ..., *, residual: Literal[True], **settings: float
) -> tuple[Array, Array]: ...
def compress(
    x: Operand, /, codec: str = "zstd", *, residual: bool = False, **settings: float
) -> Array | tuple[Array, Array]:
    """Packs x into a blob: a vector of uint8 that describes itself.

    zfp takes `tolerance`, threshold and bitmap take `t`, and flexible_threshold takes `fraction`.
    With `residual`, returns the blob and x minus what it decodes to.
    """
    results = call("compress", x, codec=codec, residual=bool(residual), **settings)
    return (results[0], results[1]) if residual else results[0]


def decompress(blob: Operand, /) -> Array:
    return call("decompress", blob)[0]
