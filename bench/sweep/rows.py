"""The sweep's rows. Each is an expression over the names of operands.py and namespaces.py."""

import functools
from dataclasses import dataclass
from types import CodeType
from typing import Any

from sweep import operands

# The least ratio that any row should have.
FLOOR = 0.8


@dataclass(frozen=True)
class Case:
    kind: str
    expression: str
    dtype: str
    target: float

    @property
    def name(self) -> str:
        return f"{self.expression}, {self.dtype}"

    @functools.cached_property
    def code(self) -> CodeType:
        return compile(self.expression, self.kind, "eval")

    @property
    def operand_names(self) -> list[str]:
        return sorted(operands.NAMES.intersection(self.code.co_names))

    def operands(self, scale: float = 1) -> dict[str, Any]:
        return {name: operands.make(name, self.dtype, scale) for name in self.operand_names}


def _each(template: str, names: str) -> str:
    return "; ".join(template.format(name) for name in names.split())


def _cases(kind: str, dtypes: str, *texts: str, target: float = FLOOR) -> list[Case]:
    expressions = [each.strip() for each in ";".join(texts).replace("\n", ";").split(";")]
    return [
        Case(kind, each, dtype, target) for dtype in dtypes.split() for each in expressions if each
    ]


_EVERYWHERE = "exp expm1 sin cos tan atan sinh cosh tanh asinh"
_ON_UNIT = "sqrt log log1p log2 log10 asin acos atanh"
_REDUCTIONS = "sum mean max min argmax argmin var std count_nonzero linalg.vector_norm"

_ELEMENTWISE = [
    *_cases(
        "arithmetic", "float32",
        _each("{}(long, long_b)", "add subtract multiply divide copysign"),
        _each("{}(long, long_b)", "maximum minimum fmax fmin"),
        _each("{}(long, long_b)", "equal not_equal less less_equal greater greater_equal"),
        _each("{}(long)", "negative abs sign reciprocal ceil floor trunc round signbit"),
        _each("{}(long)", "isnan isinf isfinite"),
        _each("{}(mask, mask_b)", "logical_and logical_or logical_xor"),
        """logical_not(mask); where(mask, long, long_b); clip(long, -1, 1); xp.square(long)
        dense(positive(long)); square + row; square + row[:, None]; thin + triple
        square.T + square_b; square.T * 2; long[::2] + long_b[::2]; cube - cube[:, :1]
        row[:, None] * row; tril(square); triu(square); diff(long); diff(square, axis=0)
        astype(long, float16); astype(long, int32); astype(square.T, float64)""",
    ),
    *_cases("arithmetic", "float16 float64 int8 int64", "long + long_b; long * 3; long < long_b"),
    *_cases("arithmetic", "uint8 int16", "long // 7; long % 7"),
    *_cases("arithmetic", "uint8 float64", "maximum(square, square.T)"),
    *_cases(
        "arithmetic", "int32 int64",
        _each("bitwise_{}(long, bits)", "and or xor left_shift right_shift"),
        "bitwise_count(long); gcd(entries, entries_b)",
        "bitwise_invert(long); long // long_b; long // 7; long % 7; long ** 3; long / long_b",
    ),
    *_cases(
        "arithmetic", "complex64 complex128",
        """long + long_b; long * long_b; long / long_b; abs(long); long ** 2; dense(conj(long))
        dense(real(long)); dense(imag(long))""",
    ),
    *_cases(
        "functions", "float32 float64",
        _each("{}(long)", _EVERYWHERE), _each("{}(unit)", _ON_UNIT),
        _each("{}(long, long_b)", "atan2 hypot logaddexp nextafter remainder floor_divide"),
        "acosh(above_one); long ** 3; unit ** 2.5; unit ** long; exp(long * 100)",
        "sin(long * 10000); special.erf(long); cbrt(long); exp2(long)",
    ),
    *_cases(
        "functions", "complex64", _each("{}(entries)", f"{_EVERYWHERE} {_ON_UNIT} acosh"),
        "entries ** entries_b",
    ),
    *_cases("functions", "complex128 float16", "exp(entries); sqrt(entries); tanh(entries)"),
]  # fmt: skip

_REDUCING = [
    *_cases(
        "reductions", "float32",
        _each("{}(long)", _REDUCTIONS), _each("{}(square, axis=0)", _REDUCTIONS),
        _each("{}(square, axis=1)", _REDUCTIONS),
        _each("{}(thin, axis=1)", "sum max argmax var linalg.vector_norm"),
        _each("{}(thin, axis=0)", "sum max var"),
        """sum(cube, axis=1); sum(cube, axis=2); sum(square[:, 1:]); sum(long[::2])
        sum(square.T, axis=0); max(abs(square - square.T)); sum(square * square_b.T, axis=0)
        prod(near_one); prod(near_one, axis=0); all(trues); any(rare, axis=1); sum(mask)
        any(square > 0, axis=0); nanmax(long); nanmin(square, axis=0)
        vecdot(square, square_b); vecdot(thin, thin_b); linalg.vector_norm(long, ord=1)
        linalg.vector_norm(long, ord=3); linalg.matrix_norm(square); linalg.matrix_norm(cube)
        linalg.trace(blocks); cumulative_sum(long, axis=0); cumulative_sum(square, axis=0)
        cumulative_sum(square, axis=1); cumulative_prod(near_one, axis=1)""",
    ),
    *_cases(
        "reductions", "float64 float16", _each("{}(long)", "sum max argmax var"),
        "sum(square, axis=0)",
    ),
    *_cases("reductions", "int32 int8", _each("{}(long)", "sum max argmax"), "sum(square, axis=0)"),
    *_cases("reductions", "complex64", "sum(long); linalg.vector_norm(long)"),
    *_cases(
        "reductions", "float32",
        _each("special.{}(rows16, -1)", "softmax logsumexp"),
        _each("special.{}(square, 0)", "softmax logsumexp"),
        _each("special.{}(thin, 1)", "softmax logsumexp"),
        """cumulative_max(long, axis=0); cumulative_max(square, axis=0)
        cumulative_min(square, axis=1)""",
        _each("segment_{}(long, short_cuts)", "sum max"),
        _each("segment_{}(long, long_cuts)", "sum min"),
        "segment_sum(thin, thin_cuts); segment_sum(square, row_cuts)",
        "segment_prod(near_one, row_cuts)",
    ),
    *_cases("reductions", "float64", _each("special.{}(rows16, -1)", "softmax logsumexp")),
    *_cases("programs", "float32", "softmax(rows16); layer_norm(rows16)", target=3),
    *_cases("programs", "float32", "sum((points[:, None] - points_b) ** 2, axis=-1)", target=4),
    *_cases(
        "programs", "float32",
        """sum((long - long_b) ** 2); mean(abs(square - row), axis=0); sum(long > 0); max(abs(long))
        1 / (1 + exp(-long)); (square - mean(square, axis=0)) / std(square, axis=0)
        smoothed(square)""",
    ),
]  # fmt: skip

_MOVING = [
    *_cases(
        "layout", "float32",
        """concat([long, long_b]); concat([square, square_b], axis=1)
        concat([thin, thin_b], axis=1)
        stack([long, long_b], axis=1); roll(long, 7); roll(square, (3, 5), axis=(0, 1))
        dense(reinterpret(long)); tile(row, (len(row), 1)); repeat(long, 2)
        repeat(long, counts); dense(square.T); dense(thin.T); dense(flip(square)); dense(long[::2])
        dense(permute_dims(cube, (2, 0, 1))); dense(moveaxis(cube, 1, 2)); reshape(square.T, (-1,))
        dense(broadcast_to(row, square.shape)); dense(squeeze(expand_dims(long, axis=0), axis=0))
        dense(linalg.diagonal(blocks)); fft.fftshift(square); fft.ifftshift(square)
        dense(on_host(long)); dense(every_other(long)); with_every_other(long, 0)
        dense(swap(long, long_b)[0]); unpack(pack(long))""",
    ),
    *_cases(
        "creation", "float32",
        """arange(len(long)); linspace(0, 1, len(long)); eye(len(row)) + square
        fft.fftfreq(len(long))
        fft.rfftfreq(len(long)); uniform(len(long), float32); normal(len(long), float32)
        normal(len(long), float64); integers(len(long)); permutation(len(entries))""",
    ),
    *_cases(
        "picking", "float32",
        """long[places]; thin[places]; square[picks]; square[:, picks]; square[grid, grid_b]
        long[mask]; long[runs]; placed(long, mask); placed(long, runs)
        assigned(square, (slice(None), picks), 0)
        take(square, picks, axis=1); take_along_axis(square, grid, axis=1); nonzero(mask)
        nonzero(rare); sum(square[:, argmin(row)]); assigned(square, argmin(row), row)
        assigned(long, distinct, entries); assigned(long, mask, 0); repeat_indices(counts)""",
    ),
    *_cases("ordering", "float32 float64 int64", "sort(long); argsort(entries, stable=True)"),
    *_cases(
        "ordering", "float32",
        """sort(square); sort(square, axis=0); sort(thin); argsort(square, stable=True)
        top(long, 10)
        top(square, 10); searchsorted(ordered, entries); isin(labels, members)
        unique_values(entries)""",
    ),
    *_cases(
        "ordering", "int64 int16",
        "unique_values(labels); unique_counts(labels); unique_all(labels)",
        "isin(labels, members); sort(labels)",
    ),
    *_cases("ordering", "int64", "isin(keys, keys_b)"),
    *_cases(
        "ordering", "float64",
        "interp(entries, edges, edges_b); interp(times, ordered, ordered_b)",
    ),
    *_cases("ordering", "float32 float64", _each("middle({})", "long square thin")),
    *_cases("ordering", "float32", "quartiles(long); histogram(long, edges)"),
    *_cases("ordering", "float32 float64", "even_histogram(long, 128)"),
    *_cases(
        "ordering", "float64",
        """even_histogram(long, 128, long_b); bincount(repeated, length=len(row))
        bincount(repeated, entries, length=len(row)); bincount(places, length=len(thin))""",
    ),
]  # fmt: skip

_FOURIER = [
    *_cases(
        "fourier", "complex64 complex128",
        """fft.fft(signal); fft.ifft(signal); fft.fft(smooth); fft.fft(prime); fft.fftn(image)
        fft.fft(image); fft.fft(frames); fft.irfft(frames); fft.irfftn(image)""",
    ),
    *_cases(
        "fourier", "complex64",
        "fft.fft(cube); fft.fft(image, axis=0); fft.hfft(frames); dft(frames)",
    ),
    *_cases("fourier", "float32 float64", "fft.rfft(signal); fft.rfft(frames); fft.rfftn(image)"),
    *_cases("fourier", "float32", "fft.rfft(blocks); fft.rfft(thin); fft.rfft(cube)"),
    *_cases("fourier", "float32", "fft.ihfft(frames); fft.fft(signal)"),
]  # fmt: skip

_ALGEBRA = [
    *_cases(
        "products", "float32",
        """dot(long, long_b); square @ row; gemv(square.T, row); matrix @ matrix_b; tall.T @ tall
        tensordot(cube, cube_b, axes=((0, 2), (0, 2))); linalg.outer(row, row_b)
        linalg.cross(thin, thin_b)
        scal(2, long); axpy(2, long, long_b); asum(long); nrm2(long); iamax(long)
        ger(2, row, row_b, square); spr(2, row, packed); tpmv(packed, row)
        sparse_dot(entries, distinct, long); sparse_axpy(2, entries, distinct, long)
        sparse_asum(entries, distinct); scatter_add(entries, distinct, long)
        scatter_add(square, picks, square_b)
        by_rows(entries, distinct, len(long)) @ long
        sparse_gemv(by_rows(entries, repeated, len(row)), row)
        by_rows(entries, repeated, len(row)).sum(axis=0)
        by_rows(entries, repeated, len(row)).T.tocsr().data
        repacked(by_rows(entries, repeated, len(row))).data
        sparse_low_rank(by_rows(entries, repeated, len(row)), 2)""",
    ),
    *_cases(
        "products", "complex64",
        "dotc(long, long_b); geru(2, row, row_b, square); gerc(2, row, row_b, square)",
    ),
    *_cases(
        "products", "float32",
        "dequantize(quantize(square, group=32)); quantize(square, group=32) @ row",
    ),
    *_cases("products", "int64", "small @ small_b"),
    *_cases("products", "bfloat16", "matrix @ matrix_b; square[:64] @ square_b.T"),
    *_cases(
        "products", "float32 float64 int32",
        _each("scatter_{}(entries, repeated, row)", "add max min"),
    ),
    *_cases("products", "int32 int64", "quarter(bits) @ quarter(bits)"),
    *_cases(
        "products", "float32 float64",
        """correlate(long, triple); correlate(entries, taps); correlate(ordered, row)
        correlate(long, long_b[4:])""",
    ),
    *_cases("products", "float32", "correlate(square, taps)"),
    *_cases("products", "complex64 int64", "correlate(entries, taps)"),
    *_cases("products", "float32 float64", _each("{0} @ {0}_b", "stack3 stack8 stack64")),
    *_cases(
        "products", "float32 float64",
        """thin @ triple; thin @ square[:3, :3]; square[:, :16] @ square[:16]
        cube[:, :1] @ cube_b.mT; cube[:, :4, None] @ cube_b[:, None].mT""",
    ),
    *_cases(
        "factors", "float64",
        *(
            _each(f"linalg.{op}({{}})", "stack3 stack8 stack64 definite")
            for op in ["inv", "det", "cholesky", "qr", "eigh"]
        ),
        _each("linalg.solve({0}, {0}_b)", "stack3 stack64 definite"),
        _each("solve_lower({0}, {0}_b)", "stack8 definite"),
        """linalg.slogdet(stack8); linalg.qr(tall); linalg.svdvals(matrix); linalg.svdvals(stack8)
        linalg.eigvals(small); linalg.pinv(tall); linalg.matrix_rank(tall)
        least_squares(tall, tall_b[:, :2])
        linalg.matrix_power(matrix, 5); low_rank(matrix, 5)""",
    ),
    *_cases(
        "factors", "float32 complex128",
        "linalg.inv(stack3); linalg.cholesky(stack8); linalg.inv(definite)",
    ),
]  # fmt: skip

CASES = [*_ELEMENTWISE, *_REDUCING, *_MOVING, *_FOURIER, *_ALGEBRA]
BY_NAME = {case.name: case for case in CASES}
