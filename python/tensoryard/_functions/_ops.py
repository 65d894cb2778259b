"""Any op by name, the products and the codecs. docs/operations.md has their rules.

Wherever several operands are taken, all but one may be NumPy arrays or Python scalars.
"""

from collections.abc import Sequence
from typing import Any, Literal, overload

from numpy.typing import ArrayLike, DTypeLike

from tensoryard._arrays._array import Array
from tensoryard._arrays._views import view_of
from tensoryard._dtypes import name_of
from tensoryard._errors import InvalidArgumentError
from tensoryard._functions._sparse_matrices import SparseMatrix
from tensoryard._programs._trees import StandIn, plain
from tensoryard._sessions._attributes import attributes_from
from tensoryard._sessions._connecting import current_session

__all__ = ["call", "compress", "decompress", "dot", "gemv", "matmul"]

Operand = Array | ArrayLike
Axes = int | Sequence[int] | None


def call(op: str, /, *operands: Operand, **settings: Any) -> list[Array]:
    """Runs any op that the daemon has, by name, and returns all its results.

    >>> (total,) = ty.call("sum", ty.ones((2, 3)), axes=[1])
    >>> print(total)
    [3. 3.]
    """
    return _call(op, operands, settings)


def one(op: str, /, *operands: Operand, **settings: Any) -> Array:
    """The first result."""
    return _call(op, operands, settings)[0]


def view(op: str, x: Operand, /, **settings: Any) -> Array:
    """The result of an op that in NumPy would share the memory of x."""
    result = _call(op, (x,), settings)[0]
    return view_of(x, result) if isinstance(x, Array) else result


def _call(op: str, operands: Sequence[Operand], settings: dict[str, Any]) -> list[Array]:
    if operands and isinstance(operands[0], SparseMatrix):
        return operands[0]._as_first_operand(op, operands[1:], **settings)
    for anchor in operands:
        if isinstance(anchor, Array) and not anchor._value.is_weak:
            break
    else:
        if not operands:
            raise InvalidArgumentError(f"{op}: needs at least one operand")
        if any(isinstance(each, StandIn) for each in operands):
            return _call(op, [plain(each) for each in operands], settings)
        anchor = current_session().put(operands[0])
        operands = (anchor, *operands[1:])
    if op == "to_device" and len(operands) == 1 and settings.keys() == {"device"}:
        return [anchor.to_device(settings["device"])]
    arguments = (
        [anchor] if len(operands) == 1 else [anchor._argument(each, op) for each in operands]
    )
    return anchor._session._call(op, arguments, attributes_from(settings) if settings else ())


def as_array(x: Operand) -> Array:
    x = plain(x)
    return x if isinstance(x, Array) and not x._value.is_weak else current_session().put(x)


def optional_dtype(dtype: DTypeLike | None) -> dict[str, str]:
    return {} if dtype is None else {"dtype": name_of(dtype)}


def dot(x: Operand, y: Operand, /, *, dtype: DTypeLike | None = None) -> Array:
    """The sum of x[i] * y[i], without conjugation.

    >>> print(ty.dot([1, 2, 3], [4, 5, 6]))
    32
    """
    return call("dot", x, y, **optional_dtype(dtype))[0]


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
    """alpha * a @ x + beta * y, with a.T in place of a if `trans`. beta=0 ignores y.

    >>> print(ty.gemv([[1.0, 2.0], [3.0, 4.0]], [1.0, 1.0], alpha=2))
    [ 6. 14.]
    """
    operands = (a, x) if y is None else (a, x, y)
    return call(
        "gemv", *operands, alpha=alpha, beta=beta, trans=bool(trans), **optional_dtype(dtype)
    )[0]


def matmul(x1: Operand, x2: Operand, /, *, dtype: DTypeLike | None = None) -> Array:
    """x1 @ x2, for vectors, matrices and stacks of matrices. Sums are rounded once, to `dtype`.

    >>> print(ty.matmul([[1, 2], [3, 4]], [1, 1]))
    [3 7]
    """
    if isinstance(x2, SparseMatrix):
        return x2._from_the_left(x1, **optional_dtype(dtype))
    return call("matmul", x1, x2, **optional_dtype(dtype))[0]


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

    >>> blob = ty.compress(ty.zeros(10_000), "zstd")
    >>> blob.nbytes < 1000
    True
    """
    results = call("compress", x, codec=codec, residual=bool(residual), **settings)
    return (results[0], results[1]) if residual else results[0]


def decompress(blob: Operand, /) -> Array:
    """The array in a blob that `compress` made.

    >>> print(ty.decompress(ty.compress(ty.arange(3))))
    [0 1 2]
    """
    return call("decompress", blob)[0]
