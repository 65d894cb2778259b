"""Copies and strided reads, on every path that size decides."""

import numpy as np
import pytest

import tensoryard as ty
from harness import assert_same, sample

pytestmark = pytest.mark.sanitized


@pytest.fixture
def session(anywhere):
    return anywhere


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


@pytest.mark.parametrize("dtype", [ty.uint8, ty.int16, ty.float32, ty.float64], ids=str)
def test_channels_are_split_and_joined(session, dtype):
    for channels in (2, 3, 4, 7, 8):
        for pixels in (15, 64, 67, 4099):
            x = sample(dtype, (2, pixels + 1, channels))
            for host in (x, x.mT.copy()):
                a = session.put(host)
                for key in (np.s_[...], np.s_[:, 1:], np.s_[0, ::-1]):
                    assert_same(ty.blas.copy(a[key].mT), host[key].mT)


@pytest.mark.parametrize("dtype", [ty.uint8, ty.int16, ty.float32, ty.float64], ids=str)
def test_images_are_mirrored_and_their_channels_reversed(session, dtype):
    for channels in (2, 3, 4, 5):
        for width in (15, 64, 67, 1001):
            x = sample(dtype, (3, width, channels))
            a = session.put(x)
            for key in (np.s_[:, ::-1], np.s_[..., ::-1], np.s_[:, :0:-1, ::-1], np.s_[1, ::-1]):
                assert_same(ty.reshape(a[key], (-1,)), x[key].ravel())
                assert_same(ty.maximum(a[key], a[0, 0]), np.maximum(x[key], x[0, 0]))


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
    joined = ty.concat([session.put(part.copy()).T for part in parts], axis=0)
    assert_same(joined, np.concatenate(parts, axis=1).T)


@pytest.mark.parametrize("seed", range(4))
def test_parts_in_any_orders_are_joined_stacked_and_rolled(session, seed):
    rng = np.random.default_rng(seed)
    for _ in range(25):
        shape = rng.choice([1, 2, 3, 17], rng.integers(1, 5))
        axis, usual = int(rng.integers(len(shape))), rng.permutation(len(shape))
        hosts, ours = [], []
        for number in range(rng.integers(1, 4)):
            shape[axis] = rng.choice([0, 1, 1, 2, 9])
            hosts.append(sample(rng.choice([ty.int16, ty.float64]), tuple(shape), seed=number))
            order = usual if rng.random() < 0.8 else rng.permutation(len(shape))
            stored = session.put(hosts[-1].transpose(order).copy())
            ours.append(ty.permute_dims(stored, np.argsort(order).tolist()))
        assert_same(ty.concat(ours, axis=axis), np.concatenate(hosts, axis))
        assert_same(ty.stack([ours[0], -ours[0]], axis=axis), np.stack([hosts[0], -hosts[0]], axis))
        assert_same(
            ty.roll(ours[0], (1, -4), axis=(axis, 0)), np.roll(hosts[0], (1, -4), (axis, 0))
        )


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


@pytest.mark.parametrize("dtype", [ty.uint8, ty.float32, ty.complex128], ids=str)
@pytest.mark.parametrize(
    "shape", [(3, 20, 131, 3, 3), (2, 2, 2, 300, 2, 2, 2, 2), (18, 2, 16), (5, 67, 4, 7)], ids=str
)
def test_short_axes_on_both_sides_of_a_long_one_are_permuted(session, dtype, shape):
    rng = np.random.default_rng(0)
    x = sample(dtype, shape)
    a = session.put(x)
    for _ in range(12):
        axes = tuple(rng.permutation(x.ndim).tolist())
        key = tuple(slice(None, None, step) for step in rng.choice([1, 1, -1], x.ndim).tolist())
        view, expected = ty.permute_dims(a, axes)[key], x.transpose(axes)[key]
        assert_same(ty.reshape(view, (-1,)), expected.ravel())
        assert_same(ty.repeat(view, 2, axis=-1), np.repeat(expected, 2, axis=-1))
