"""Fourier transforms, picking, ordering and stacks of matrices, on every path that size decides."""

import numpy as np
import pytest
import scipy.linalg

import tensoryard as ty
from harness import assert_same, epsilon, sample

pytestmark = pytest.mark.sanitized

FLOATS = [ty.float32, ty.float64, ty.complex64, ty.complex128]


@pytest.fixture(params=["daemon", "low_daemon", "gpu_daemon"])
def session(request):
    daemon = request.getfixturevalue(request.param)
    with ty.connect(daemon.unix) as session:
        yield session


def assert_close(actual, expected, dtype, roundings):
    """By the norm of each whole array."""
    actual = actual.numpy() if isinstance(actual, ty.Array) else actual
    assert actual.shape == expected.shape
    assert np.linalg.norm((actual - expected).ravel()) <= roundings * epsilon(
        dtype
    ) * np.linalg.norm(expected.ravel())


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


@pytest.mark.parametrize("dtype", [ty.int8, ty.float32, ty.complex128], ids=str)
def test_picking_from_any_layout(session, dtype):
    rng = np.random.default_rng(0)
    whole = sample(dtype, (40, 30, 6))
    for view in (lambda x: x, lambda x: x[::-1, ::2, :3], lambda x: x.mT):
        x, a = view(whole), view(session.put(whole))
        for axis, extent in enumerate(x.shape):
            i = rng.integers(-extent, extent, 70)
            assert_same(ty.take(a, i, axis=axis), np.take(x, i, axis))
            i = rng.integers(
                0, extent, [7 if each == axis else n for each, n in enumerate(x.shape)]
            )
            assert_same(ty.take_along_axis(a, i, axis=axis), np.take_along_axis(x, i, axis))
        i, j = rng.integers(-40, 40, (50, 1)), rng.integers(0, 6, 9)
        assert_same(a[session.put(i), session.put(j)], x[i, j])
        for key in ((i[:, 0],), (i, j)):
            values, changed, expected = (
                sample(dtype, x[key].shape, 1),
                ty.asarray(a, copy=True),
                x.copy(),
            )
            changed[tuple(map(session.put, key))] = expected[key] = values
            assert_same(changed, expected)


def test_the_last_write_to_a_column_wins_when_cores_share_the_rows(session):
    columns = np.random.default_rng(0).integers(0, 30, 70)
    values, expected = sample(ty.float32, (5, 4000, 70)), np.zeros((5, 4000, 40), np.float32)
    changed = session.put(expected)
    changed[..., session.put(columns)] = expected[..., columns] = values
    assert_same(changed, expected)


def test_the_first_bad_index_is_named(session):
    indices = np.zeros(300_000, np.int64)
    indices[[200_000, 290_000]] = -11, 77
    with pytest.raises(IndexError, match="index -11 is out of range for an axis of length 10"):
        ty.take(ty.arange(10), session.put(indices)).numpy()
    for written in (indices, indices[200_000:200_001]):
        with pytest.raises(IndexError, match="index -11 is out of range"):
            ty.call("scatter", ty.arange(10), ty.asarray(1), session.put(written))[0].numpy()


@pytest.mark.parametrize("share", [0, 0.001, 0.5, 1])
def test_masks_and_counts(session, share):
    rng = np.random.default_rng(0)
    mask = rng.random((30, 7, 1501)) < share
    for ours, theirs in zip(ty.nonzero(mask), np.nonzero(mask), strict=True):
        assert_same(ours, theirs)
    counts = mask[0].ravel() * rng.integers(1, 40, mask[0].size)
    assert_same(
        ty.repeat(ty.arange(counts.size), session.put(counts)),
        np.repeat(np.arange(counts.size), counts),
    )


@pytest.mark.parametrize("dtype", [ty.int16, ty.uint64, ty.float32, ty.float64], ids=str)
@pytest.mark.parametrize("distinct", [1, 3, 10_000])
def test_ordering(session, dtype, distinct):
    rng = np.random.default_rng(0)
    x = rng.integers(0, distinct, (3, 9000)).astype(dtype)
    if dtype.kind == "f":
        x[:, ::50], x[:, 1::7] = np.nan, -0.0
    ordered = np.sort(x, stable=True)
    np.testing.assert_array_equal(ty.sort(x), ordered)
    np.testing.assert_array_equal(ty.sort(x, descending=True), ordered[:, ::-1])
    assert_same(ty.count_nonzero(ty.signbit(ty.sort(x[0]) * 1.0)), np.signbit(x[0] * 1.0).sum())
    assert_same(ty.argsort(x), np.argsort(x, stable=True))
    assert_same(ty.top_k(x, 5, largest=False).indices, np.argsort(x, stable=True)[:, :5])
    for side in ("left", "right"):
        assert_same(ty.searchsorted(ordered[0], x, side=side), np.searchsorted(ordered[0], x, side))
    for members in (x[0, :99], x[0, :99] * dtype.type(1000 if dtype.itemsize > 2 else 1)):
        assert_same(ty.isin(x, members), np.isin(x, members))
    for ours, theirs in zip(ty.unique_counts(x), np.unique_counts(x), strict=True):
        np.testing.assert_array_equal(ours, theirs)


@pytest.mark.parametrize("dtype", [ty.int8, ty.float16, ty.float32, ty.complex128], ids=str)
@pytest.mark.parametrize("shape", [(1, 600), (80, 2), (1, 2)], ids=str)
def test_gemv_of_a_broadcast_matrix(session, dtype, shape):
    rng = np.random.default_rng(0)
    whole, x, y = (rng.integers(-1, 2, each).astype(dtype) for each in (shape, 300, 80))
    a = ty.broadcast_to(session.put(whole)[:, ::2], (80, 300))
    expected = np.broadcast_to(whole[:, ::2], a.shape)
    np.testing.assert_array_equal(ty.gemv(a, x, y, alpha=2, beta=3), 2 * (expected @ x) + 3 * y)
    np.testing.assert_array_equal(ty.gemv(a, y, trans=True), y @ expected)


def test_a_sorter_has_an_index_for_each_value(session):
    x, wanted = sample(ty.float64, 9), sample(ty.float64, 20, 1)
    order = np.argsort(x)
    assert_same(ty.searchsorted(x, wanted, sorter=order), np.searchsorted(x, wanted, sorter=order))
    with pytest.raises(ty.InvalidArgumentError, match=r"needs the shape \(9,\), got \(8,\)"):
        ty.searchsorted(x, wanted, sorter=order[1:])


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("n", [1, 2, 3, 5, 8, 24, 25])
def test_stacks_of_matrices(session, dtype, n):
    x, b = sample(dtype, (37, n, n)), sample(dtype, (37, n, 3), 1)
    definite = x @ x.conj().mT + n * np.eye(n, dtype=dtype)
    # The rows are rotated so that elimination has to pivot.
    x = np.roll(definite, 1, axis=1)
    wide = x.astype(np.result_type(dtype, np.float64))
    for a in (session.put(x), session.put(x.mT.copy()).mT):
        assert_close(a @ b, wide @ b, dtype, 4)
        assert_close(ty.linalg.solve(a, b), np.linalg.solve(wide, b), dtype, 16)
        assert_close(ty.linalg.solve(a[0], b), np.linalg.solve(wide[0], b), dtype, 16)
        assert_close(ty.linalg.inv(a), np.linalg.inv(wide), dtype, 16)
        assert_close(ty.linalg.det(a / n), np.linalg.det(wide / n), dtype, 16 * n)
        assert_close(ty.linalg.slogdet(a).sign, np.linalg.slogdet(wide).sign, dtype, 16 * n)
    assert_close(
        ty.linalg.cholesky(definite), np.linalg.cholesky(definite.astype(wide.dtype)), dtype, 8
    )
    values, vectors = ty.linalg.eigh(definite)
    assert_close(vectors * values[:, None, :], definite @ vectors.numpy(), dtype, 32)
    values, vectors = ty.linalg.eig(x)
    assert_close(vectors * values[:, None, :], x @ vectors.numpy(), dtype, 64)
    for matrices in (x, b, b.mT):
        for mode in ("reduced", "complete"):
            q, r = (each.numpy() for each in ty.linalg.qr(matrices, mode=mode))
            assert_close(q @ r, matrices, dtype, 8)
            assert_close(
                q.conj().mT @ q,
                np.broadcast_to(np.eye(len(r[0])), (37, len(r[0]), len(r[0]))),
                dtype,
                8,
            )
            assert not np.tril(r, -1).any()


@pytest.mark.parametrize("n", [3, 30])
def test_the_first_bad_matrix_fails_its_stack_and_is_named(session, n):
    stack = np.tile(np.eye(n), (7, 41, 1, 1))
    stack[[5, 5, 6], [37, 38, 2], -1, -1] = 0
    for op in (ty.linalg.inv, ty.linalg.cholesky, lambda a: ty.linalg.solve_triangular(a, a)):
        with pytest.raises(ty.linalg.LinAlgError, match=r"the matrix at \[5, 37\] is"):
            op(stack).numpy()
    assert_same(ty.linalg.det(stack), stack[..., -1, -1])
    stack[4, 3, -1, 0] = np.inf
    for op in (ty.linalg.inv, ty.linalg.cholesky, ty.linalg.eigvalsh, ty.linalg.svdvals):
        with pytest.raises(ty.linalg.LinAlgError, match=r"the matrix at \[4, 3\] contains Inf"):
            op(stack).numpy()


def test_a_tall_matrix_with_nan_is_named(session):
    stack = sample(ty.float32, (3, 2**15, 8))
    stack[1, 5, 5] = np.nan
    with pytest.raises(ty.linalg.LinAlgError, match=r"the matrix at \[1\] contains NaN"):
        ty.linalg.svdvals(stack).numpy()


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("shape", [(9, 4, 4), (2, 40, 40), (1, 300, 300)], ids=str)
@pytest.mark.parametrize("upper", [False, True])
@pytest.mark.parametrize("unit", [False, True])
def test_triangular_solves_read_one_triangle(session, dtype, shape, upper, unit):
    n = shape[-1]
    x = sample(dtype, shape) / n + 2 * np.eye(n, dtype=dtype)
    unread = np.tri(n, k=0 if unit else -1, dtype=bool)
    spoilt = np.where(unread if upper else unread.T, np.nan, x)
    for b in (sample(dtype, n), sample(dtype, (n, 5))):
        expected = np.stack(
            [
                scipy.linalg.solve_triangular(each, b, lower=not upper, unit_diagonal=unit)
                for each in x
            ]
        )
        for a in (session.put(spoilt), session.put(spoilt.mT.copy()).mT):
            assert_close(
                ty.linalg.solve_triangular(a, b, upper=upper, unit_diagonal=unit),
                expected,
                dtype,
                8,
            )


@pytest.mark.parametrize("dtype", [ty.float32, ty.float64], ids=str)
@pytest.mark.parametrize("n", [4, 7, 8, 13, 16, 31, 41, 96, 97])
def test_small_products_of_every_size_and_layout(session, dtype, n):
    """Sums of small whole numbers are exact in any order."""
    rng = np.random.default_rng(n)
    for batch, m, k in [(9, n, n), (3, 5, 300), (1, 10, 9000), (9, 96, 33)]:
        x, y = (rng.integers(-3, 4, (batch, *each)).astype(dtype) for each in ((m, k + 1), (k, n)))
        for a in (session.put(x)[..., 1:], session.put(x.mT.copy()).mT[..., 1:]):
            for b in (session.put(y), session.put(y.mT.copy()).mT):
                assert_same(a @ b, x[..., 1:] @ y)
                assert_same(b.mT @ b, y.mT @ y)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("zeros", [1, 40, 149, 150])
def test_right_hand_sides_that_start_with_zeros(session, dtype, zeros):
    x = np.roll(sample(dtype, (150, 150)) + 40 * np.eye(150, dtype=dtype), 1, axis=0)
    b = np.tril(sample(dtype, (150, 20), 1), -zeros)
    expected = np.linalg.solve(x.astype(np.complex128), b)
    for a in (session.put(x), session.put(x.T.copy()).T):
        assert_close(ty.linalg.solve(a, b), expected, dtype, 16)


@pytest.mark.parametrize("dtype", [ty.int64, ty.uint64], ids=str)
@pytest.mark.parametrize("start", ["min", "max", "middle"])
def test_argsort_of_integers_however_far_apart(session, dtype, start):
    limits, rng = np.iinfo(dtype), np.random.default_rng(0)
    first = getattr(limits, start, (limits.min + limits.max) // 2)
    for bits in (3, 52, 53, 54, 55, 64):
        steps = [0, 1, 2**bits - 1, 2**bits, -1, -(2**bits), -(2**bits) - 1]
        near = [min(max(first + step, limits.min), limits.max) for step in steps]
        x = np.array([first, *(near[i] for i in rng.integers(0, len(near), 700))], dtype)
        assert_same(ty.argsort(x), np.argsort(x, stable=True))
        assert_same(ty.argsort(x, descending=True), np.argsort(~x, stable=True))


@pytest.mark.parametrize("length", [9, 700, 150_000])
def test_argsort_of_doubles_that_differ_only_in_their_last_bits(session, length):
    rng = np.random.default_rng(0)
    steps = rng.integers(0, 2 ** rng.integers(1, 30, length)) * 2.0**-52
    close = rng.choice([-1.0, 1.0, 3.0], length) * (1 + steps)
    close[::11], close[1::13], close[2::17] = 1e300, -0.0, 0.0
    for x in (close, np.sort(close), np.sort(close)[::-1], 1 + steps):
        assert_same(ty.argsort(x), np.argsort(x, stable=True))
        assert_same(ty.argsort(x, descending=True), np.argsort(-x, stable=True))
        most = ty.top_k(x, length // 2, largest=False)
        assert_same(most.indices, np.argsort(x, stable=True)[: length // 2])


@pytest.mark.parametrize("dtype", [ty.int32, ty.float32, ty.float64], ids=str)
def test_searching_for_a_series_that_rises_or_falls(session, dtype):
    known = np.sort(np.random.default_rng(0).integers(0, 900, 1000)).astype(dtype)
    series = np.concatenate([np.arange(-300, 1300), np.arange(1300, -300, -1), [5] * 600])
    series = series.astype(dtype)
    if dtype.kind == "f":
        known[-3:], series[[0, 700, 1023, 2000]] = np.nan, np.nan
    for side in ("left", "right"):
        assert_same(ty.searchsorted(known, series, side=side), np.searchsorted(known, series, side))
    assert_same(ty.isin(series, known * 1000 - 3), np.isin(series, known * 1000 - 3))


@pytest.mark.parametrize("dtype", [ty.uint8, ty.float64], ids=str)
def test_a_few_columns_of_many_short_rows(session, dtype):
    whole = sample(dtype, (3, 1001, 4))
    for view in (lambda x: x, lambda x: x[:, ::-2, ::-1]):
        x, a = view(whole), view(session.put(whole))
        for columns in ([2, 1, 0], [-1, -1], [3, 0, -4, 1, 2]):
            assert_same(ty.take(a, columns, axis=2), x[..., columns])
            values, expected = sample(dtype, x[..., columns].shape, 1), x.copy()
            changed = ty.asarray(a, copy=True)
            changed[..., session.put(columns)] = expected[..., columns] = values
            assert_same(changed, expected)
        with pytest.raises(IndexError, match="index -5 is out of range for an axis of length 4"):
            ty.take(a, [0, -5, 4], axis=2).numpy()


@pytest.mark.parametrize("dtype", [ty.float16, ty.bfloat16], ids=str)
def test_steps_on_scalars_within_a_long_chain(session, dtype):
    x = sample(ty.float32, (301, 333)).astype(dtype)
    a, (two, three) = session.put(x), np.array([2, 3], dtype)
    for _ in range(2):  # The first round also asks the daemon about each op.
        assert_same((a * 3 + 2) * a - 3, (x * three + two) * x - three)
        assert_same(ty.max(a * 3 + 2, axis=1), np.max(x * three + two, axis=1))


@pytest.mark.parametrize("length", [1025, 9000, 700_000])
def test_any_and_all_find_the_one_term_that_decides_them(session, length):
    places = [0, 15, 16, 255, 256, length // 2, length - 1]
    x = np.zeros((len(places) + 1, length), np.float32)
    x[range(len(places)), places] = 1
    a = session.put(x)
    for truths in (lambda: session.put(x > 0), lambda: a > 0):
        assert_same(ty.any(truths(), axis=1), x.any(axis=1))
        assert_same(ty.all(~truths(), axis=1), ~x.any(axis=1))
    assert [bool(ty.any(a[i])) for i in range(len(x))] == list(x.any(axis=1))


@pytest.mark.parametrize(
    "scales", [(1, 1), (1, 1e306), (1e-170, 1e-137), (0, 1e-300), (1e134, 1e136)]
)
def test_long_totals_of_doubles_whose_blocks_differ_in_scale(session, scales):
    x = sample(ty.float64, 6000) * np.repeat(scales, 3000)
    wide = x.astype(np.longdouble)
    for program in (
        "xp.mean(abs(x))",
        "xp.std(x)",
        "xp.linalg.vector_norm(x)",
        "xp.linalg.vector_norm(x * 1j)",
    ):
        expected = eval(program, {"xp": np, "x": wide})
        np.testing.assert_allclose(
            eval(program, {"xp": ty, "x": session.put(x)}), float(expected), rtol=1e-14
        )


@pytest.mark.parametrize("n", [4, 7, 70, 531])
@pytest.mark.parametrize("lower", [False, True])
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_packed_products_of_several_columns_at_once(session, dtype, lower, n):
    matrix, x = (np.tril if lower else np.triu)(sample(dtype, (n, n))), sample(dtype, n, seed=1)
    packed = matrix.T[(np.triu_indices if lower else np.tril_indices)(n)]
    for unit in (False, True):
        if unit:
            np.fill_diagonal(matrix, 1)
        actual = ty.blas.tpmv(packed, x, lower=lower, unit_diagonal=unit)
        assert_close(actual, matrix.astype(np.clongdouble) @ x, dtype, 8)


@pytest.mark.parametrize("columns", range(1, 9))
@pytest.mark.parametrize("dtype", [ty.int8, ty.float32, ty.complex128], ids=str)
def test_copies_of_short_rows_that_lie_far_apart(session, dtype, columns):
    x = sample(dtype, (700, 40))
    a = session.put(x)
    for key in (slice(1, 1 + columns), slice(0, 5 * columns, 5)):
        assert_same(ty.blas.copy(a[:, key]), x[:, key])
        assert_same(-a[:, key], -x[:, key])


@pytest.mark.parametrize("columns", [2, 15, 16, 17, 33, 64, 65, 255, 256])
@pytest.mark.parametrize("dtype", [ty.int8, ty.float32, ty.complex128], ids=str)
def test_copies_of_dense_rows_of_a_few_vectors(session, dtype, columns):
    x = sample(dtype, (150, 9, columns + 1))
    a = session.put(x)
    for key in (np.s_[..., 1:], np.s_[:, 2:5, :-1], np.s_[::-1, ::-2, 1:]):
        assert_same(ty.blas.copy(a[key]), x[key])
    assert_same(ty.tile(a[:, 0], (1, 3)), np.tile(x[:, 0], (1, 3)))
    assert_same(ty.concat([a, a[..., 1:]], axis=2), np.concatenate([x, x[..., 1:]], axis=2))


@pytest.mark.parametrize("shape", [(128, 128), (150, 201), (255, 130)], ids=str)
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_singular_values_alone_of_a_nearly_square_matrix(daemon, dtype, shape):
    x = sample(dtype, shape)
    x[:, 5] = x[:, 6]
    expected = np.linalg.svdvals(x.astype(np.result_type(dtype, np.float64)))
    with ty.connect(daemon.unix):
        assert_close(ty.linalg.svdvals(x), expected, dtype, 20)


@pytest.mark.parametrize("dtype", [ty.uint8, ty.float32, ty.complex128], ids=str)
def test_long_rows_are_copied_between_any_alignments(session, dtype):
    x = sample(dtype, (3, 2200))
    for shift in (1, 2, 31, 33, 63, 152, 2199):
        assert_same(ty.roll(session.put(x), shift, axis=1), np.roll(x, shift, axis=1))


@pytest.mark.parametrize("rows", [0, 1, 37, 300_001])
def test_narrow_parts_are_joined_band_by_band(session, rows):
    parts = [sample(ty.float64, (rows, 2)), sample(ty.int8, (3, rows)).T, np.ones((rows, 0))]
    joined = ty.concat([session.put(part) for part in parts], axis=1)
    assert_same(joined, np.concatenate(parts, axis=1))


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize(
    ("m", "k", "n"), [(3, 3, 1), (1, 5, 4), (4, 1, 3), (24, 24, 1), (2, 40, 2)]
)
def test_products_of_tiny_blocks_of_larger_matrices(session, dtype, m, k, n):
    x, y = sample(dtype, (2, 37, 42, 42))
    a, b = session.put(x), session.put(y)
    for turn in (lambda z: z, lambda z: z.mT):
        found = turn(a)[:, 1 : m + 1, -k:] @ turn(b)[:, -k:, -n:]
        assert_close(found, turn(x)[:, 1 : m + 1, -k:] @ turn(y)[:, -k:, -n:], dtype, 8)


@pytest.mark.parametrize("dtype", [ty.uint8, ty.float32, ty.complex128], ids=str)
@pytest.mark.parametrize("shape", [(700, 4, 4), (3, 150, 3, 4), (130, 3, 3, 3), (9, 9, 5)], ids=str)
def test_chains_read_and_write_stacks_of_tiny_cells(session, dtype, shape):
    x = sample(dtype, shape)
    a, part = session.put(x), np.s_[..., 1:, 1:, :2]
    assert_same(a[part] + a[..., :-1, :1, ::-1][..., :2], x[part] + x[..., :-1, :1, ::-1][..., :2])
    assert_same(a.mT - a[..., :1, :1], x.mT - x[..., :1, :1])
    a[part] += a[part]
    x[part] += x[part]
    assert_same(a, x)


@pytest.mark.parametrize("most", [2, 9, 40])
def test_repeats_of_short_and_long_runs(session, most):
    counts = np.random.default_rng(most).integers(0, most, 20_000)
    x = np.arange(len(counts))
    assert_same(ty.repeat(session.put(x), session.put(counts)), np.repeat(x, counts))


@pytest.mark.parametrize("length", [1, 15, 16, 33, 64, 65, 5000])
def test_logic_reads_any_byte_but_zero_as_true(session, length):
    stored = sample(ty.uint8, (3, 7, length + 1)) & 0x83
    (a, b, c), (x, y, z) = session.put(stored.view(bool))[..., 1:], stored[..., 1:] != 0
    assert_same((a & b | ~c) ^ a, (x & y | ~z) ^ x)
    assert_same(ty.logical_xor(ty.logical_and(a, b), ty.logical_or(b[0], c)), (x & y) ^ (y[0] | z))
    assert_same(ty.astype(a ^ b, ty.uint8) + 1, (x ^ y).astype(np.uint8) + 1)
    own = ty.asarray(a, copy=True)
    own ^= b
    assert_same(own, x ^ y)


@pytest.mark.parametrize("dtype", [ty.int8, ty.uint8, ty.int16, ty.uint16], ids=str)
def test_narrow_integers_shift_by_one_count(session, dtype):
    x = np.random.default_rng(0).integers(0, 1 << 16, (5, 333)).astype(dtype)
    for by in (0, 1, 7, 8, 15, 16, 100):
        assert_same(session.put(x) >> by, x >> by)
        assert_same(session.put(x) << by, x << by)


@pytest.mark.parametrize("dtype", [ty.uint8, ty.int32, ty.int64, ty.float64], ids=str)
@pytest.mark.parametrize("shape", [(3, 1100), (150_001,)], ids=str)
def test_ordering_of_few_labels_and_of_values_in_order(session, dtype, shape):
    labels = np.random.default_rng(0).integers(-9, 90, shape).astype(dtype)
    nearly = np.sort(labels)
    nearly[..., -1] = 3
    for x in (labels, np.sort(labels), nearly, np.zeros_like(labels)):
        a = session.put(x)
        assert_same(ty.sort(a), np.sort(x))
        assert_same(ty.argsort(a), np.argsort(x, stable=True))
        falling = np.argsort(-x.astype(float), stable=True)
        assert_same(ty.argsort(a, descending=True), falling)
        assert_same(ty.call("argsort", a, descending=True, count=500)[0], falling[..., :500])


@pytest.mark.parametrize("dtype", [ty.int8, ty.int64, ty.float32], ids=str)
@pytest.mark.parametrize(("count", "extent"), [(500, 7), (150_000, 300), (50_000, 40_000)])
def test_scattered_extremes_of_few_places_and_of_many(session, dtype, count, extent):
    values, y = sample(dtype, (count,)), sample(dtype, (extent,))
    indices = np.random.default_rng(0).integers(2 - extent, extent, count) | 1
    indices[indices >= extent] = 1
    if dtype == ty.float32:
        values[[3, -3]] = y[5] = np.nan
    for op, function in (("scatter_max", np.maximum), ("scatter_min", np.minimum)):
        expected = y.copy()
        with np.errstate(invalid="ignore"):
            function.at(expected, indices, values)
        np.testing.assert_array_equal(ty.call(op, session.put(values), indices, y)[0], expected)
    indices[[count // 3, -1]] = extent, extent + 1
    with pytest.raises(IndexError, match=f"index ({extent}|{extent + 1}) is out"):
        ty.call("scatter_max", session.put(values), indices, y)[0].numpy()
