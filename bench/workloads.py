"""The computations that are timed, each written once for any array library."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np

from limits import Demand

SIDE = 8192
RANK = 20


@dataclass(frozen=True)
class Workload:
    name: str
    # Takes how many times the usual number of elements to make.
    operands: Callable[[float], list[Any]]
    # Takes a library's namespace, and the operands as its arrays.
    run: Callable[..., Any]
    # Takes the operands.
    demand: Callable[..., Demand]
    target: float = 0


def normal(*shape: float, dtype: Any = np.float32, seed: int = 0) -> Any:
    drawn = np.float64 if dtype == np.float64 else np.float32
    values = np.random.default_rng(seed).standard_normal([round(n) for n in shape], drawn)
    return values.astype(dtype, copy=False)


def with_spectrum(rows: float, spectrum: Any) -> Any:
    """A tall matrix whose singular values are near these, times the root of `rows`."""
    rotation = np.linalg.qr(normal(spectrum.size, spectrum.size, dtype=np.float64, seed=1)).Q
    return normal(rows, spectrum.size, dtype=np.float64) @ (spectrum[:, None] * rotation)


def _streaming(written_share: float) -> Callable[..., Demand]:
    def demand(*operands: Any) -> Demand:
        read = sum(operand.nbytes for operand in operands)
        return Demand(read, written_share * read)

    return demand


def _gemv(dtype: Any, target: float) -> Workload:
    return Workload(
        f"gemv, {np.dtype(dtype)}, {SIDE}²",
        lambda scale: [normal(scale * SIDE, SIDE, dtype=dtype), normal(SIDE, dtype=dtype)],
        lambda xp, a, x: a @ x,
        _streaming(0),
        target,
    )


def _few_rows(count: int, dtype: Any, by_rows: bool) -> Workload:
    return Workload(
        f"{count} rows of x @ {'w.T' if by_rows else 'w'}, {np.dtype(dtype)}, {SIDE}²",
        lambda scale: [normal(count, SIDE, dtype=dtype), normal(SIDE, SIDE, dtype=dtype)],
        lambda xp, x, w: x @ (w.T if by_rows else w),
        _streaming(0),
    )


def _conversion(dtype: Any, target: float) -> Workload:
    name = np.dtype(dtype).name

    def run(xp: Any, x: Any) -> Any:
        return x.to(getattr(xp, name)) if xp.__name__ == "torch" else xp.astype(x, dtype)

    return Workload(
        f"float32 to {name}, 64M",
        lambda scale: [normal(scale * SIDE**2)],
        run,
        _streaming(np.dtype(dtype).itemsize / 4),
        target,
    )


def _svd_demand(a: Any) -> Demand:
    # A QR and one product with its Q, then about 9 n³ for the square by divide and conquer.
    *stack, m, n = a.shape
    operations = math.prod(stack) * ((4 * m * n**2 if m > n else 0) + 9 * n**3)
    return Demand(a.nbytes, a.nbytes, operations * a.itemsize / 4)


def _svd(name: str, matrix: Callable[[float], Any], target: float = 0) -> Workload:
    return Workload(
        f"svd, {name}",
        lambda scale: [matrix(scale)],
        lambda xp, a: xp.linalg.svd(a, full_matrices=False),
        _svd_demand,
        target,
    )


def _truncated_svd(xp: Any, a: Any) -> Any:
    if xp is not np:
        return xp.linalg.truncated_svd(a, RANK)
    from sklearn.utils.extmath import randomized_svd

    return randomized_svd(a, RANK, random_state=0)


def _doubles(*shape: float) -> Any:
    return normal(*shape, dtype=np.float64)


AGAINST_ARRAY_LIBRARIES = [
    Workload(
        "dot, float32, 64M",
        lambda scale: [normal(scale * SIDE**2, seed=seed) for seed in (0, 1)],
        lambda xp, x, y: xp.dot(x, y),
        _streaming(0),
        0.9,
    ),
    _gemv(np.float32, 0.9),
    _gemv(np.float16, 1.3),
    _gemv(ml_dtypes.bfloat16, 1.3),
    Workload(
        "matmul, float32, 2048²",
        lambda scale: [normal(scale * 2048, 2048), normal(2048, 2048, seed=1)],
        lambda xp, a, b: a @ b,
        lambda a, b: Demand(a.nbytes + b.nbytes, a.nbytes, 2 * a.size * b.shape[1]),
        0.9,
    ),
    _conversion(np.float16, 3),
    _conversion(ml_dtypes.bfloat16, 3),
    _conversion(ml_dtypes.float8_e4m3fn, 3),
    _conversion(np.float64, 1.5),
    Workload(
        f"concat, 8 of {SIDE} x 1024, axis 1",
        lambda scale: [normal(scale * SIDE, 1024, seed=seed) for seed in range(8)],
        lambda xp, *parts: xp.concat(parts, axis=1),
        _streaming(1),
        1.5,
    ),
    _svd("1024²", lambda scale: _doubles(*[1024 * scale**0.5] * 2), 0.9),
    _svd("200000 x 64", lambda scale: _doubles(scale * 200_000, 64), 3),
    _svd("20000 x 512", lambda scale: _doubles(scale * 20_000, 512), 1.5),
    _svd(
        "200000 x 64, condition 1e14",
        lambda scale: with_spectrum(scale * 200_000, np.logspace(0, -14, 64)),
    ),
    _svd(
        "20000 x 512, condition 1e14",
        lambda scale: with_spectrum(scale * 20_000, np.logspace(0, -14, 512)),
    ),
    _svd("4096 of 16 x 16", lambda scale: _doubles(scale * 4096, 16, 16), 1.5),
]

TRUNCATED_SVD = Workload(
    f"truncated_svd, rank {RANK} of 20000 x 2000",
    # A slow decay, with no gap at the rank, is the hard case.
    lambda scale: [with_spectrum(scale * 20_000, np.arange(1, 2001) ** -0.5)],
    _truncated_svd,
    # Ten products with a block as wide as the rank.
    lambda a: Demand(10 * a.nbytes, 0, 10 * 2 * a.size * RANK * a.itemsize / 4),
    1.5,
)


def _top_ten(xp: Any, index: Any, query: Any) -> Any:
    if xp is np:
        return np.argpartition(index @ query, -10)[-10:]
    return (xp.topk if xp.__name__ == "torch" else xp.top_k)(index @ query, 10)


def _vectors(count: int, length: int = SIDE**2) -> Callable[[float], list[Any]]:
    return lambda scale: [normal(scale * length, seed=seed) for seed in range(count)]


ARRAY_API = [
    Workload(
        "(x*y + x)*0.5 - y, 64M",
        _vectors(2),
        lambda xp, x, y: (x * y + x) * 0.5 - y,
        _streaming(0.5),
        2.5,
    ),
    Workload("sum, 64M", _vectors(1), lambda xp, x: xp.sum(x), _streaming(0), 0.9),
    Workload("max, 64M", _vectors(1), lambda xp, x: xp.max(x), _streaming(0), 0.9),
    Workload("exp, 64M", _vectors(1), lambda xp, x: xp.exp(x), _streaming(1), 0.9),
    Workload("sort, 16M", _vectors(1, SIDE**2 // 4), lambda xp, x: xp.sort(x), _streaming(1), 0.9),
    Workload(
        "qr, float64, 2048²",
        lambda scale: [_doubles(scale * 2048, 2048)],
        lambda xp, a: xp.linalg.qr(a),
        lambda a: Demand(
            a.nbytes, 2 * a.nbytes, 2 * (4 * len(a) - 4 / 3 * a.shape[1]) * a.shape[1] ** 2
        ),
        0.9,
    ),
    Workload(
        "solve, float64, 2048², 16 columns",
        lambda scale: [_doubles(2048, 2048), _doubles(2048, scale * 16)],
        lambda xp, a, b: xp.linalg.solve(a, b),
        lambda a, b: Demand(a.nbytes, b.nbytes, 2 * a.size * (2 / 3 * len(a) + 2 * b.shape[1])),
        0.9,
    ),
    Workload(
        "top 10 of 1,000,000 x 384, float16",
        lambda scale: [normal(scale * 1e6, 384, dtype=np.float16), normal(384, dtype=np.float16)],
        _top_ten,
        _streaming(0),
        1.5,
    ),
]

FEW_ROWS = [
    (count, _few_rows(count, dtype, by_rows))
    for dtype in (np.float32, np.float16)
    for by_rows in (True, False)
    for count in (2, 8, 32)
]
BY_NAME = {
    each.name: each
    for each in [*AGAINST_ARRAY_LIBRARIES, *ARRAY_API, TRUNCATED_SVD, *(row for _, row in FEW_ROWS)]
}
