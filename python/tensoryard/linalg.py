"""Factorizations, under the Array API's names."""

from typing import NamedTuple

from tensoryard._array import Array
from tensoryard._errors import LinAlgError
from tensoryard._ops import Operand, call, matmul

__all__ = ["LinAlgError", "SVDResult", "matmul", "svd", "svdvals", "truncated_svd"]


class SVDResult(NamedTuple):
    U: Array
    S: Array
    Vh: Array


def svd(x: Operand, /, full_matrices: bool = True) -> SVDResult:
    """x = U @ diag(S) @ Vh, for a matrix or a stack of them. NaN and Inf raise LinAlgError."""
    return SVDResult(*call("svd", x, full_matrices=bool(full_matrices)))


def svdvals(x: Operand, /) -> Array:
    return call("svd", x, compute_uv=False)[0]


def truncated_svd(
    x: Operand,
    /,
    k: int,
    seed: int = 0,
    *,
    iterations: int | None = None,
    oversamples: int | None = None,
) -> SVDResult:
    """Approximately, the k largest singular values of a matrix and their vectors.

    The same seed gives the same random start. More iterations come nearer; the default is 4.
    """
    settings = {"k": k, "seed": seed, "iterations": iterations, "oversamples": oversamples}
    return SVDResult(*call("truncated_svd", x, **settings))
