"""The functions that the sweep's expressions call, in each library's own fastest spelling."""

import functools
import math
from types import SimpleNamespace
from typing import Any

import numpy as np

Names = dict[str, Any]

_OPS_WITH_NO_FUNCTION = (
    "bitwise_count", "cbrt", "dft", "exp2", "fmax", "fmin", "gcd", "reinterpret", "repeat_indices",
    "scatter_add", "scatter_max", "scatter_min", "segment_max", "segment_min", "segment_prod",
    "segment_sum",
)  # fmt: skip


def _public(*modules: Any) -> Names:
    return {
        name: value for module in modules for name, value in vars(module).items() if name[0] != "_"
    }


def _programs(names: Names) -> Names:
    """Written once, with the library's ordinary functions."""
    xp = SimpleNamespace(**names)

    def softmax(x: Any) -> Any:
        grown = xp.exp(x - xp.max(x, axis=-1, keepdims=True))
        return grown / xp.sum(grown, axis=-1, keepdims=True)

    def layer_norm(x: Any) -> Any:
        spread = xp.var(x, axis=-1, keepdims=True)
        return (x - xp.mean(x, axis=-1, keepdims=True)) / xp.sqrt(spread + 1e-5)

    def assigned(x: Any, key: Any, values: Any) -> Any:
        x = xp.dense(x)
        x[key] = values
        return x

    def placed(x: Any, mask: Any) -> Any:
        return assigned(x, mask, -x[mask])

    def quarter(x: Any) -> Any:
        """A square matrix with a quarter of the side that all of x would give."""
        side = math.isqrt(x.shape[0]) // 4
        return xp.reshape(x[: side * side], (side, side))

    def smoothed(x: Any) -> Any:
        y = xp.dense(x)
        y[1:-1, 1:-1] = (x[:-2, 1:-1] + x[2:, 1:-1] + x[1:-1, :-2] + x[1:-1, 2:]) * 0.25
        return y

    def every_other(x: Any) -> Any:
        return x[::2]

    def with_every_other(x: Any, value: float) -> Any:
        return assigned(x, slice(None, None, 2), value)

    # Tensoryard has ops of its own for the last two.
    strided = (each for each in (every_other, with_every_other) if each.__name__ not in names)
    programs = (softmax, layer_norm, assigned, placed, quarter, smoothed, *strided)
    return {"xp": xp, **{each.__name__: each for each in programs}}


def _selections(partition: Any) -> Names:
    """Only the values at the places, since libraries may leave the others in any order."""

    def middle(x: Any) -> Any:
        return partition(x, x.shape[-1] // 2)[..., x.shape[-1] // 2]

    def quartiles(x: Any) -> Any:
        step = len(x) // 4
        return partition(x, [step, 2 * step, 3 * step])[step : 4 * step : step]

    return {"middle": middle, "quartiles": quartiles}


def _tensoryard(ty: Any) -> Names:
    def by_rows(values: Any, indices: Any, width: int) -> Any:
        pointers = ty.arange(0, len(values) + 1, 16)
        return ty.sparse.CSR(values, indices, pointers, (len(pointers) - 1, width))

    def every_other(op: str) -> Any:
        return lambda x, *values: ty.call(op, x, *values, shape=[len(x) // 2], strides=[2])[0]

    def even_histogram(x: Any, bins: int, weights: Any = None) -> Any:
        return ty.histogram(x, ty.linspace(-4, 4, bins + 1, dtype=x.dtype), weights)

    return {
        "every_other": every_other("strided"),
        "with_every_other": every_other("assign_strided"),
        **_public(ty.blas, ty),
        **_selections(ty.partition),
        "special": ty,
        "even_histogram": even_histogram,
        **{f"sparse_{name}": getattr(ty.sparse, name) for name in ("dot", "axpy", "asum")},
        **{name: (lambda *x, op=name: ty.call(op, *x)[0]) for name in _OPS_WITH_NO_FUNCTION},
        "nanmax": lambda x: ty.call("nanmax", x)[0],
        "nanmin": lambda x, axis: ty.call("nanmin", x, axes=[axis])[0],
        "by_rows": by_rows,
        "sparse_gemv": ty.gemv,
        "repacked": lambda a: a._as_one_array().unpacked(),
        "sparse_low_rank": lambda a, k: ty.linalg.truncated_svd(a, k).S,
        "dense": ty.blas.copy,
        "on_host": lambda x: x._apply("to_device", device="cpu"),
        "pack": lambda x: ty.compress(x, "float16"),
        "unpack": ty.decompress,
        "top": lambda x, k: ty.top_k(x, k).values,
        "uniform": lambda n, dtype: ty.random.uniform(n, seed=0, dtype=dtype),
        "normal": lambda n, dtype: ty.random.normal(n, seed=0, dtype=dtype),
        "integers": lambda n: ty.random.integers(0, 1000, n, seed=0),
        "permutation": lambda n: ty.random.permutation(n, seed=0),
        "solve_lower": ty.linalg.solve_triangular,
        "least_squares": lambda a, b: ty.linalg.lstsq(a, b).x,
        "low_rank": lambda a, k: ty.linalg.truncated_svd(a, k).S,
    }


def _blas(xp: Any) -> Names:
    """For a library that lacks these names."""
    return {
        "scal": lambda alpha, x: alpha * x,
        "swap": lambda x, y: (y, x),
        "gemv": xp.matmul,
        "dotc": xp.vdot,
        "nrm2": xp.linalg.norm,
        "dft": xp.fft.fft,
        "on_host": lambda x: x,
        "sparse_dot": lambda values, indices, y: values @ y[indices],
    }


def _numpy() -> Names:
    from scipy import linalg, sparse, special
    from sklearn.utils.extmath import randomized_svd

    def scattered(function: np.ufunc, values: Any, indices: Any, y: Any) -> Any:
        y = y.copy()
        function.at(y, indices, values)
        return y

    scatter_add = functools.partial(scattered, np.add)

    def by_rows(values: Any, indices: Any, width: int) -> Any:
        pointers = np.arange(0, len(values) + 1, 16)
        return sparse.csr_array((values, indices, pointers), (len(pointers) - 1, width))

    def quantize(w: Any, group: int) -> Any:
        """The values that 8-bit codes would stand for."""
        groups = w.reshape(-1, group)
        low = groups.min(1, keepdims=True)
        step = (groups.max(1, keepdims=True) - low) / 255
        return (np.rint((groups - low) / step) * step + low).reshape(w.shape)

    def correlate(x: Any, kernel: Any) -> Any:
        if x.ndim > 1:
            return np.apply_along_axis(correlate, -1, x, kernel)
        return np.correlate(x, kernel.conj())

    def segmented(ufunc: np.ufunc, x: Any, pointers: Any) -> Any:
        return ufunc.reduceat(x, pointers[:-1])

    folds = {"sum": np.add, "prod": np.multiply, "max": np.maximum, "min": np.minimum}
    rng, blas = np.random.default_rng(0), linalg.blas
    return {
        **_public(np),
        **_blas(np),
        "fft": np.fft,
        "linalg": np.linalg,
        **_selections(np.partition),
        "special": special,
        "cumulative_max": np.maximum.accumulate,
        "cumulative_min": np.minimum.accumulate,
        "bincount": lambda x, weights=None, *, length: np.bincount(x, weights, length),
        "histogram": lambda x, edges: np.histogram(x, edges)[0],
        "even_histogram": lambda x, bins, w=None: np.histogram(x, bins, (-4, 4), weights=w)[0],
        "correlate": correlate,
        "axpy": lambda alpha, x, y: alpha * x + y,
        "asum": blas.sasum,
        "iamax": blas.isamax,
        "ger": lambda alpha, x, y, a: blas.sger(alpha, y, x, a=a.T).T,
        "geru": lambda alpha, x, y, a: blas.cgeru(alpha, y, x, a=a.T).T,
        "gerc": lambda alpha, x, y, a: blas.cgeru(alpha, y.conj(), x, a=a.T).T,
        "spr": lambda alpha, x, packed: blas.sspr(len(x), alpha, x, packed),
        "tpmv": lambda packed, x: blas.stpmv(len(x), packed, x),
        "sparse_axpy": lambda alpha, values, indices, y: scatter_add(alpha * values, indices, y),
        "sparse_asum": lambda values, indices: np.abs(np.bincount(indices, values)).sum(),
        "scatter_add": scatter_add,
        "scatter_max": functools.partial(scattered, np.maximum),
        "scatter_min": functools.partial(scattered, np.minimum),
        **{f"segment_{name}": functools.partial(segmented, ufunc) for name, ufunc in folds.items()},
        "reinterpret": lambda x: x.view(np.uint8),
        "by_rows": by_rows,
        "sparse_gemv": lambda a, x: a @ x,
        "repacked": lambda a: a.copy(),
        "sparse_low_rank": lambda a, k: sparse.linalg.svds(a, k, rng=0)[1][::-1],
        "quantize": quantize,
        "dequantize": lambda values: values,
        "repeat_indices": lambda counts: np.repeat(np.arange(len(counts)), counts),
        "dense": lambda x: x.copy(),
        "pack": lambda x: x.astype(np.float16),
        "unpack": lambda x: x.astype(np.float32),
        "top": lambda x, k: np.sort(np.partition(x, -k)[..., -k:])[..., ::-1],
        "unique_values": np.unique,
        "uniform": rng.random,
        "normal": rng.standard_normal,
        "integers": lambda n: rng.integers(0, 1000, n),
        "permutation": rng.permutation,
        "solve_lower": lambda a, b: linalg.solve_triangular(a, b, lower=True, check_finite=False),
        "least_squares": lambda a, b: np.linalg.lstsq(a, b)[0],
        "low_rank": lambda a, k: randomized_svd(a, k, random_state=0)[1],
    }


def _torch(torch: Any) -> Names:
    def reduction(function: Any, **fixed: Any) -> Any:
        return lambda x, axis=None, keepdims=False, **more: function(
            x, dim=axis, keepdim=keepdims, **fixed, **more
        )

    def along(function: Any) -> Any:
        return lambda *operands, axis=-1, **more: function(*operands, dim=axis, **more)

    def even_histogram(x: Any, bins: int, weights: Any = None) -> Any:
        if weights is None:
            return torch.histc(x, bins, -4, 4)
        return torch.histogram(x, bins, range=(-4, 4), weight=weights).hist

    def correlate(x: Any, kernel: Any) -> Any:
        if len(kernel) * (x.shape[-1] - len(kernel)) > 64 * x.shape[-1]:
            raise NotImplementedError("conv1d may store a copy of x for each tap")
        sums = torch.conv1d(x.reshape(-1, 1, x.shape[-1]), kernel[None, None])
        return sums.reshape(*x.shape[:-1], -1)

    def segmented(name: str, x: Any, pointers: Any) -> Any:
        return torch.segment_reduce(x, name, offsets=pointers)

    linalg = _public(torch.linalg) | {
        "vector_norm": reduction(torch.linalg.vector_norm),
        "outer": torch.outer,
        "trace": lambda x: torch.linalg.diagonal(x).sum(-1),
    }
    transforms = _public(torch.fft) | {
        "fft": along(torch.fft.fft),
        "fftfreq": lambda n: torch.fft.fftfreq(n, dtype=torch.float64),
        "rfftfreq": lambda n: torch.fft.rfftfreq(n, dtype=torch.float64),
    }
    return {
        **_public(torch),
        **_blas(torch),
        "linalg": SimpleNamespace(**linalg),
        "fft": SimpleNamespace(**transforms),
        "max": reduction(torch.amax),
        "min": reduction(torch.amin),
        "var": reduction(torch.var, correction=0),
        "std": reduction(torch.std, correction=0),
        "equal": torch.eq,
        "roll": lambda x, shifts, axis=(): torch.roll(x, shifts, axis),
        "bitwise_invert": torch.bitwise_not,
        "astype": lambda x, dtype: x.to(dtype),
        "cumulative_sum": along(torch.cumsum),
        "cumulative_prod": along(torch.cumprod),
        "cumulative_max": lambda x, axis: torch.cummax(x, axis).values,
        "cumulative_min": lambda x, axis: torch.cummin(x, axis).values,
        "special": torch.special,
        "middle": lambda x: torch.kthvalue(x, x.shape[-1] // 2 + 1).values,
        "bincount": lambda *operands, length: torch.bincount(*operands, minlength=length),
        "histogram": lambda x, edges: torch.histogram(x, edges).hist,
        "even_histogram": even_histogram,
        "correlate": correlate,
        "vecdot": torch.linalg.vecdot,
        "tensordot": lambda a, b, axes: torch.tensordot(a, b, axes),
        "linspace": lambda *ends: torch.linspace(*ends, dtype=torch.float64),
        "eye": lambda n: torch.eye(n, dtype=torch.float64),
        "permute_dims": torch.permute,
        "expand_dims": along(torch.unsqueeze),
        "repeat": torch.repeat_interleave,
        "repeat_indices": torch.repeat_interleave,
        "flip": lambda x: torch.flip(x, tuple(range(x.ndim))),
        "take": lambda x, indices, axis: torch.index_select(x, axis, indices),
        "take_along_axis": lambda x, indices, axis: torch.gather(x, axis, indices),
        "top": lambda x, k: torch.topk(x, k).values,
        "unique_values": torch.unique,
        "unique_counts": lambda x: torch.unique(x, return_counts=True),
        "axpy": lambda alpha, x, y: torch.add(y, x, alpha=alpha),
        "ger": lambda alpha, x, y, a: torch.addr(a, x, y, alpha=alpha),
        "scatter_add": lambda values, indices, y: y.index_add(0, indices, values),
        "scatter_max": lambda values, indices, y: y.scatter_reduce(0, indices, values, "amax"),
        "scatter_min": lambda values, indices, y: y.scatter_reduce(0, indices, values, "amin"),
        **{
            f"segment_{name}": functools.partial(segmented, name)
            for name in ("sum", "prod", "max", "min")
        },
        "reinterpret": lambda x: x.view(torch.uint8),
        "dense": lambda x: x.clone(memory_format=torch.contiguous_format),
        "pack": lambda x: x.half(),
        "unpack": lambda x: x.float(),
        "uniform": lambda n, dtype: torch.rand(n, dtype=dtype),
        "normal": lambda n, dtype: torch.randn(n, dtype=dtype),
        "integers": lambda n: torch.randint(1000, (n,)),
        "permutation": torch.randperm,
        "solve_lower": lambda a, b: torch.linalg.solve_triangular(a, b, upper=False),
        "least_squares": lambda a, b: torch.linalg.lstsq(a, b).solution,
    }


def _cupy(cupy: Any) -> Names:
    return {
        **_public(cupy),
        **_blas(cupy),
        "astype": lambda x, dtype: x.astype(dtype),
        "cumulative_sum": cupy.cumsum,
        "cumulative_prod": cupy.cumprod,
        "dense": lambda x: x.copy(),
        "unique_values": cupy.unique,
        "uniform": lambda n, dtype: cupy.random.random(n, dtype=dtype),
        "normal": lambda n, dtype: cupy.random.standard_normal(n, dtype=dtype),
        "permutation": cupy.random.permutation,
    }


def names_for(library: Any) -> Names:
    """A peer may lack some."""
    spellings = {"tensoryard": _tensoryard, "torch": _torch, "cupy": _cupy}
    names = _numpy() if library is np else spellings[library.__name__](library)
    return names | _programs(names)
