"""Every op and dtype through the daemon, against NumPy and ml_dtypes."""

import itertools

import numpy as np
import pytest
from hypothesis import given, strategies as st
from hypothesis.extra import numpy as arrays

import tensoryard as ty
from harness import (
    CODECS,
    DTYPES,
    LOSSLESS_CODECS,
    NARROW_FLOATS,
    REAL_FLOATS,
    ROOT,
    assert_same,
    epsilon,
    sample,
)

every_dtype = pytest.mark.parametrize("dtype", DTYPES, ids=str)
NOT_IN_NUMPY = {ty.bfloat16, ty.float8_e4m3fn, ty.float8_e5m2}


def widened(x):
    return (
        x
        if x.dtype.kind in "biu"
        else x.astype(np.complex128 if x.dtype.kind == "c" else np.float64)
    )


def assert_product(actual, a, b):
    exact = widened(a) @ widened(b)
    assert (actual.dtype, actual.shape) == (a.dtype, np.shape(exact))
    if a.dtype.kind in "biu":
        np.testing.assert_array_equal(actual.numpy(), exact)
    else:
        bound = 2 * epsilon(a.dtype) * (np.abs(widened(a)) @ np.abs(widened(b)))
        assert (np.abs(widened(actual.numpy()) - exact) <= bound).all()


@every_dtype
def test_products(session, dtype):
    a, b, x = sample(dtype, (7, 33), 1), sample(dtype, (2, 33, 5), 2), sample(dtype, (33,), 3)
    assert_product(ty.dot(session.put(x), a[0]), x, a[0])
    assert_product(ty.gemv(session.put(a), x), a, x)
    assert_product(ty.gemv(session.put(b)[0], x, trans=True), b[0].T, x)
    for left, right in [(a, b), (a, x), (x, b), (x, x)]:
        assert_product(session.put(left) @ right, left, right)


def test_row_major_products_are_not_transposed(session):
    square = session.put([[1, 2], [3, 4]])
    assert (square @ square).numpy().tolist() == [[7, 10], [15, 22]]
    a, b = sample(ty.float64, (4, 3)), sample(ty.float64, (4, 5))
    assert_product(session.put(a).T @ b, a.T, b)


def test_products_take_a_result_dtype(session):
    halves = session.put(np.full(5000, 256, np.float16))
    assert_same(ty.dot(halves, halves, dtype=ty.float32), np.float32(5000 * 256**2))
    assert_same(ty.dot(halves, halves), np.float16(np.inf))
    codes = session.put(np.full((1, 4), 100, np.int8))
    assert_same(ty.matmul(codes, codes.T, dtype=ty.int32), np.array([[40000]], np.int32))


@pytest.mark.parametrize(
    ("dtype", "alpha", "expected"),
    [
        (ty.int8, 2, ty.int8),
        (ty.int8, 0.5, ty.float64),
        (ty.float16, 0.5, ty.float16),
        (ty.float32, 1j, ty.complex64),
    ],
)
def test_alpha_keeps_the_dtype_unless_it_is_of_a_higher_kind(session, dtype, alpha, expected):
    a = np.array([[1, 2], [3, 4]], dtype)
    result = ty.gemv(session.put(a), a[0], a[1], alpha=alpha, beta=-1)
    assert_same(result, (alpha * np.array([5, 11]) - [3, 4]).astype(expected))


@every_dtype
def test_svd(session, dtype):
    a = sample(dtype, (2, 9, 5))
    expected = np.linalg.svd(widened(a) * 1.0, compute_uv=False)
    for full in (True, False):
        u, s, vh = ty.linalg.svd(session.put(a), full_matrices=full)
        assert (u.shape, vh.shape) == ((2, 9, 9 if full else 5), (2, 5, 5))
        bound = 20 * epsilon(s.dtype) * expected.max()
        np.testing.assert_allclose(s, expected, rtol=0, atol=bound)
        np.testing.assert_allclose(
            u.numpy()[..., :5] * s.numpy()[:, None] @ vh.numpy(), widened(a), rtol=0, atol=bound
        )
    np.testing.assert_allclose(ty.linalg.svdvals(session.put(a)), expected, rtol=0, atol=bound)


@pytest.mark.parametrize(
    ("shape", "full"), [((0, 2), True), ((3, 0), True), ((0, 2), False), ((10, 64), False)]
)
def test_svd_of_empty_and_zero_matrices_has_numpys_shapes(session, shape, full):
    expected = np.linalg.svd(np.zeros(shape), full)
    actual = ty.linalg.svd(session.put(np.zeros(shape)), full)
    assert [part.numpy().shape for part in actual] == [part.shape for part in expected]


def test_svd_beyond_lapacks_indices_is_refused_before_allocating():
    with ty.local(device="cpu") as session:
        ones = ty.broadcast_to(session.put(1.0), (4799, 53130))
        with pytest.raises(ValueError, match="LAPACK cannot index"):
            ty.linalg.svd(ones, full_matrices=True).S.numpy()
        assert session.stats()["memory"]["cpu"]["peak_bytes"] < 1 << 20


@every_dtype
def test_astype(session, dtype):
    # These fit every dtype's range, and float32 holds them, so NumPy's casts are exact references.
    source = (np.abs(sample(ty.float32, (300,))) * 25).astype(dtype)
    x = session.put(source)
    for target in DTYPES:
        if dtype.kind == "c" and target.kind not in "cb":
            with pytest.raises(TypeError, match="imaginary"):
                ty.astype(x, target)
        else:
            assert_same(ty.astype(x, target), widened(source).astype(target))


@pytest.mark.parametrize("dtype", NARROW_FLOATS, ids=str)
def test_narrowing_any_float32_matches_ml_dtypes(session, dtype):
    x = np.random.default_rng(0).integers(2**32, size=1 << 20, dtype=np.uint32).view(np.float32)
    with np.errstate(all="ignore"):
        actual = ty.astype(session.put(x), dtype).numpy().astype(np.float32)
        np.testing.assert_array_equal(actual, x.astype(dtype).astype(np.float32))


def test_astype_saturates_and_clamps(session):
    x = session.put([1e9, -1e9, np.nan, -1.9])
    assert ty.astype(x, ty.int8).numpy().tolist() == [127, -128, 0, -1]
    assert ty.astype(x[:2], ty.float8_e4m3fn, saturate=True).numpy().tolist() == [448, -448]
    assert ty.astype(session.put([300, -1]), ty.uint8).numpy().tolist() == [44, 255]
    assert ty.astype(session.put([300, -1]), ty.uint8, saturate=True).numpy().tolist() == [255, 0]


def promoted(a, b):
    """NumPy's rule, with the floats that it lacks standing in as float16."""
    result = np.result_type(*(ty.float16 if dtype in NOT_IN_NUMPY else dtype for dtype in (a, b)))
    if result != ty.float16 or not {a, b} & NOT_IN_NUMPY:
        return result
    return a if b in (a, ty.bool) else b if a == ty.bool else ty.float32


def test_every_pair_of_dtypes_promotes(session):
    for a, b in itertools.product(DTYPES, DTYPES):
        x, y, dtype = sample(a, (5,), 1), sample(b, (5,), 2), promoted(a, b)
        parts = [widened(x).astype(dtype), widened(y).astype(dtype)]
        assert_same(ty.concat([session.put(x), y]), np.concatenate(parts))
        assert_same(session.put(x) + y, parts[0] + parts[1])


def test_concat_of_rows_in_any_layout(session):
    rows = np.arange(1, 13).reshape(2, 1, 6)
    parts = [session.put(row.T).T for row in rows]
    assert_same(ty.concat(parts), rows[:, 0])
    assert_same(ty.concat(parts, axis=None), rows.ravel())


@given(data=st.data())
def test_indexing_and_views_match_numpy(session, data):
    shape = data.draw(arrays.array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=5))
    expected = sample(data.draw(st.sampled_from(DTYPES)), shape)
    axes = data.draw(st.permutations(range(len(shape))))
    actual, expected = ty.permute_dims(session.put(expected), axes), expected.transpose(axes)
    for _ in range(2):
        key = data.draw(arrays.basic_indices(expected.shape, allow_newaxis=True))
        actual, expected = actual[key], np.asarray(expected[key])
        assert actual.shape == expected.shape
    assert_same(actual, expected)
    assert_same(ty.reshape(actual, (expected.size,)), expected.ravel())


@every_dtype
@pytest.mark.parametrize("codec", LOSSLESS_CODECS)
def test_lossless_codecs_keep_every_bit(session, codec, dtype):
    bits = np.random.default_rng(0).integers(0, 256, 40000 * 16, np.uint8) & np.tile(
        [255, 255, 3, 0], 160000
    ).astype(np.uint8)
    x = bits.view(dtype).reshape(-1, 8)
    blob = ty.compress(session.put(x), codec)
    assert_same(ty.decompress(blob.numpy()), x)


@pytest.mark.parametrize("dtype", REAL_FLOATS, ids=str)
@pytest.mark.parametrize("codec", sorted(set(CODECS) - set(LOSSLESS_CODECS)))
def test_lossy_codecs_keep_their_promises(session, codec, dtype):
    x = sample(dtype, (40, 50))
    blob, residual = ty.compress(session.put(x), codec, residual=True, **CODECS[codec])
    decoded = ty.decompress(blob).numpy()
    np.testing.assert_array_equal(
        widened(residual.numpy()), widened((widened(x) - widened(decoded)).astype(dtype))
    )
    x, decoded = widened(x), widened(decoded)
    if codec in ("threshold", "bitmap", "flexible_threshold"):
        t = CODECS[codec].get("t") or np.abs(decoded).max()
        np.testing.assert_array_equal(decoded, np.where(np.abs(x) >= t, np.sign(x) * t, 0))
        assert codec != "flexible_threshold" or 0.06 < np.mean(decoded != 0) < 0.14
    else:
        share = {
            "float16": 2**-11,
            "bfloat16": 2**-8,
            "float8": 2**-4,
            "int16": 1 / 65000,
            "int8": 1 / 253,
            "uint8": 1 / 254,
        }
        bound = (
            0.01
            if codec == "zfp"
            else share[codec] * np.abs(x).max() * (2 if dtype in NARROW_FLOATS else 1)
        )
        assert np.abs(decoded - x).max() <= bound


@pytest.mark.parametrize("version", [1, 2])
def test_blobs_of_every_format_version_still_open(session, version):
    with np.load(ROOT / f"tests/fixtures/blobs-v{version}.npz") as fixtures:
        names = [name for name in fixtures if not name.endswith(".decoded")]
        assert {name.split(".")[0] for name in names} == set(CODECS)
        for name in names:
            assert fixtures[name][16] == version
            assert_same(ty.decompress(session.put(fixtures[name])), fixtures[f"{name}.decoded"])


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (
            lambda a: ty.gemv(a, a[:, 0]),
            ValueError,
            r"gemv: matrix \(3, 4\) needs a vector of length 4, got 3",
        ),
        (lambda a: ty.gemv(a, a[0], beta=1), ValueError, "no y"),
        (lambda a: ty.gemv(a, a[0], a[0]), ValueError, r"y needs shape \(3,\)"),
        (lambda a: a @ a, ValueError, "4 columns against 3 rows"),
        (lambda a: a + a.T, ValueError, "do not broadcast"),
        (lambda a: ty.concat([a, a.T]), ValueError, r"\(4, 3\) at index 1"),
        (lambda a: ty.concat([a], axis=2), ValueError, "axis 2 is out of range"),
        (lambda a: ty.linalg.svd(a[0]), ValueError, "needs a matrix"),
        (lambda a: ty.reshape(a, (5, -1)), ValueError, "cannot give"),
        (lambda a: ty.broadcast_to(a, (2**60, 3, 4)), ValueError, "overflows"),
        (lambda a: a[3], IndexError, "index 3 is out of range"),
        (lambda a: a[0, 0, 0], IndexError, "too many"),
        (lambda a: a[[0.5]], IndexError, "integers, bools, slices"),
        (lambda a: ty.astype(a, "U3"), TypeError, "no dtype 'U3'"),
        (lambda a: ty.compress(a, "rar"), ValueError, "unknown codec 'rar'; the codecs are none"),
        (lambda a: ty.compress(a, "zfp"), ValueError, "needs the attribute tolerance"),
        (lambda a: ty.compress(a, "zstd", t=1), ValueError, "does not take the attribute t"),
        (lambda a: ty.compress(a, "bitmap", t=-1), ValueError, "must be positive"),
        (lambda a: ty.compress(ty.astype(a, ty.int8), "int8"), TypeError, "needs real floats"),
        (lambda a: ty.decompress(a), TypeError, "vector of uint8"),
        (lambda a: ty.call("concat", a, axis=2**70), ValueError, "concat"),
        (lambda a: ty.call("levitate", a), ValueError, "no op 'levitate'"),
    ],
)
def test_shape_and_dtype_errors_raise_at_the_call(session, call, error, words):
    with pytest.raises(error, match=words) as caught:
        call(session.put(np.ones((3, 4))))
    assert isinstance(caught.value, ty.Error)
    session.sync()


@pytest.mark.parametrize(
    "observe", [lambda s, x: x.numpy(), lambda s, x: s.store("x", x), lambda s, x: s.sync()]
)
def test_value_errors_raise_at_the_first_read_store_or_sync(session, observe):
    s = ty.linalg.svdvals(session.put([[np.nan, 1.0]]))
    with pytest.raises(np.linalg.LinAlgError, match="svd: the matrix contains NaN"):
        observe(session, s + s)
    session.sync()
    assert session.list() == []


def test_a_result_over_the_memory_limit_is_an_ordinary_error(session):
    with pytest.raises(MemoryError, match=r"add: needs 8 GiB on .*memory limit"):
        (session.put(np.ones((1 << 15, 1))) + np.ones(1 << 15))[0, 0].item()
    assert (session.put(1) + 1).item() == 2


def test_a_small_blob_cannot_take_more_than_the_memory_limit():
    with ty.local() as roomy:
        blob = ty.compress(ty.broadcast_to(roomy.put(0.0), (1 << 24,))).numpy()
    with (
        ty.local(memory_limit="32MiB") as session,
        pytest.raises(MemoryError, match="needs 128 MiB"),
    ):
        ty.decompress(session.put(blob)).numpy()


@pytest.mark.parametrize("dtype", [ty.float32, ty.float64, ty.complex64], ids=str)
@pytest.mark.parametrize(
    ("m", "k", "n"),
    [
        (9001, 130, 21),
        (21, 130, 9001),
        (67, 9001, 23),
        (23, 9001, 67),
        (9001, 7, 70),
        (300, 300, 300),
        (1100, 40, 2100),
    ],
)
def test_matmul_is_right_however_it_is_cut_up(session, dtype, m, k, n):
    a, b = sample(dtype, (m, k)), sample(dtype, (k, n), seed=1)
    exact = a.astype(np.complex128) @ b.astype(np.complex128)
    bound = 4 * epsilon(dtype) * (np.abs(a) @ np.abs(b))
    for x in (session.put(a), session.put(a.T.copy()).T):
        for y in (session.put(b), session.put(b.T.copy()).T):
            assert (np.abs((x @ y).numpy() - exact) <= bound).all()


@pytest.mark.parametrize("dtype", [ty.float32, ty.complex128], ids=str)
@pytest.mark.parametrize("shape", [(9001, 37), (500, 301), (2, 200, 300)])
def test_a_matrix_times_its_own_transpose(session, dtype, shape):
    a = sample(dtype, shape)
    x, wide = session.put(a), a.astype(np.complex128)
    bound = 10 * epsilon(dtype) * max(shape)
    assert np.abs((x.mT @ x).numpy() - wide.mT @ wide).max() <= bound
    y = x[..., :400, :]
    assert np.abs((y @ y.mT).numpy() - wide[..., :400, :] @ wide[..., :400, :].mT).max() <= bound


@pytest.mark.parametrize("position", [0.01, 0.5, 1])
def test_damage_anywhere_in_a_large_blob_is_found(session, position):
    blob = ty.compress(sample(ty.float32, 900_000), "lz4").numpy().copy()
    blob[int(position * (blob.size - 1))] ^= 1
    with pytest.raises(ValueError, match="checksum"):
        ty.decompress(blob).numpy()


def test_zstd_suits_its_search_to_the_data(session):
    weights = (0.02 * sample(ty.float32, 9_000_000)).astype(ty.bfloat16)
    planes = weights.view(np.uint8).reshape(-1, 2).T
    shares = [np.unique(plane, return_counts=True)[1] / weights.size for plane in planes]
    entropy_bytes = weights.size * sum(-share @ np.log2(share) for share in shares) / 8
    repeating = np.resize(weights[:10_007], weights.size)
    for x, most in ((weights, 1.01 * entropy_bytes), (repeating, weights.nbytes / 20)):
        blob = ty.compress(x, "zstd")
        assert blob.size <= most
        assert_same(ty.decompress(blob), x)
