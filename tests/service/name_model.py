"""Random changes to names, made both in a daemon and to NumPy arrays."""

import numpy as np

from harness import assert_same


def random_slice(rng, extent):
    ends = [
        None if rng.random() < 0.3 else int(rng.integers(-extent - 1, extent + 2)) for _ in "ab"
    ]
    return slice(*ends, int(rng.choice([1, 1, 1, 2, 7, -1, -3])))


def random_index(rng, shape):
    """Integers and slices, with an ellipsis in some."""
    items = [
        int(rng.integers(-extent, extent))
        if extent and rng.random() < 0.3
        else random_slice(rng, extent)
        for extent in shape
    ]
    kept = int(rng.integers(0, len(shape) + 1))
    return (..., *items[kept:]) if rng.random() < 0.2 else tuple(items[:kept])


def random_rows(rng, count):
    """Row numbers, in any order and with repeats, or a mask."""
    if count == 0 or rng.random() < 0.25:
        return rng.random(count) < rng.choice([0.05, 0.5])
    return rng.integers(-count, count, int(rng.choice([0, 1, 3, 1 + count // 3])))


class NameModel:
    """What a daemon's names under "m/" must hold, and the snapshots of them that are still held."""

    NAMES = ("m/a", "m/b", "m/c/d")
    ROW_SHAPES = ((), (0,), (3,), (200,), (12, 25), (3000,))

    def __init__(self, seed, most_bytes):
        self.rng = np.random.default_rng(seed)
        self.most_bytes = most_bytes
        self.arrays = {}
        self.attrs = {}
        self.snapshots = []

    def values(self, shape, dtype):
        return self.rng.integers(-100, 100, shape).astype(dtype)

    def sent(self, session, values):
        """The values in one of the forms that a change can be given."""
        form = self.rng.integers(4)
        if form == 0 and values.ndim > 0:
            return session.put(values[::-1].T.copy()).T[::-1]
        if form == 1 and values.ndim > 0:
            session.store("source", np.concatenate([values, values]))
            return session.load("source")[len(values) :]
        return values

    def row_count(self, row_bytes, share):
        return int(self.rng.integers(0, 2 + share * self.most_bytes // max(row_bytes, 64)))

    def store(self, session, name):
        dtype = np.dtype(self.rng.choice(["int8", "float32", "int64", "complex128"]))
        row = self.ROW_SHAPES[self.rng.integers(len(self.ROW_SHAPES))]
        count = self.row_count(dtype.itemsize * int(np.prod(row)), self.rng.choice([0.01, 0.5]))
        self.arrays[name] = self.values((count, *row), dtype)
        self.attrs[name] = {"rows": count}
        session.store(name, self.sent(session, self.arrays[name]), attrs=self.attrs[name])

    def append(self, session, name):
        old = self.arrays[name]
        row_bytes = old.itemsize * int(np.prod(old.shape[1:]))
        count = self.row_count(row_bytes, self.rng.choice([0, 0.02, 0.3]))
        rows = self.values((count, *old.shape[1:]), old.dtype)
        is_full = old.nbytes + rows.nbytes > self.most_bytes
        keep_last = 1 + self.row_count(row_bytes, 1) if is_full or self.rng.random() < 0.2 else None
        session.append(name, self.sent(session, rows), keep_last)
        self.arrays[name] = np.concatenate([old, rows])[-(keep_last or 0) :]

    def accumulate(self, session, name):
        added = self.values(self.arrays[name].shape, self.arrays[name].dtype)
        session.accumulate(name, self.sent(session, added), alpha=-1)
        self.arrays[name] = self.arrays[name] - added

    def assign(self, session, name):
        new = self.arrays[name].copy()
        by_rows = self.rng.random() < 0.4
        index = random_rows(self.rng, len(new)) if by_rows else random_index(self.rng, new.shape)
        shape = np.shape(new[index])[self.rng.choice([0, 0, 1, 3]) :]
        values = self.values(shape, self.rng.choice([new.dtype, np.dtype("int16")]))
        session.assign(name, index, self.sent(session, values))
        new[index] = values
        self.arrays[name] = new

    def remove_rows(self, session, name):
        count = len(self.arrays[name])
        rows = (
            random_rows(self.rng, count)
            if self.rng.random() < 0.7
            else random_slice(self.rng, count)
        )
        session.remove_rows(name, rows)
        self.arrays[name] = np.delete(self.arrays[name], rows, axis=0)

    def rename(self, session, name):
        other = str(self.rng.choice([each for each in self.NAMES if each != name]))
        session.rename(name, other)
        self.arrays[other], self.attrs[other] = self.arrays.pop(name), self.attrs.pop(name)

    def copy(self, session, name):
        other = str(self.rng.choice(self.NAMES))
        session.store(other, session.load(name))
        self.arrays[other], self.attrs[other] = self.arrays[name], {}

    def delete(self, session, name):
        assert session.delete_all(name) == 1
        del self.arrays[name], self.attrs[name]

    def snapshot(self, session, name):
        self.snapshots.append((session.load(name), self.arrays[name]))
        if len(self.snapshots) > 3:
            assert_same(*self.snapshots.pop(self.rng.integers(4)))

    def release(self, session, name):
        while self.snapshots:
            assert_same(*self.snapshots.pop())

    def read(self, session, name):
        held = self.snapshots and self.rng.random() < 0.4
        ours, theirs = self.snapshots[0] if held else (session.load(name), self.arrays[name])
        index, rows = random_index(self.rng, theirs.shape), random_rows(self.rng, len(theirs))
        match self.rng.integers(4):
            case 0:
                assert_same(ours[index], theirs[index])
            case 1:
                assert_same(ours[rows], theirs[rows])
            case 2:
                assert_same(ours[index] + 1, theirs[index] + 1)
            case 3:
                wide = np.result_type(theirs.dtype, np.int64)
                total = ours.__array_namespace__().sum(ours, axis=0, dtype=wide)
                np.testing.assert_array_equal(total, theirs.sum(axis=0, dtype=wide))

    WEIGHTS = (
        *[(append, 6), (assign, 6), (remove_rows, 3), (read, 6), (snapshot, 2), (release, 1)],
        *[(store, 1), (accumulate, 0.5), (rename, 0.5), (copy, 0.5), (delete, 0.3)],
    )

    def step(self, session):
        name = str(self.rng.choice(self.NAMES))
        steps, weights = zip(*self.WEIGHTS, strict=True)
        chosen = steps[self.rng.choice(len(steps), p=np.divide(weights, sum(weights)))]
        (chosen if name in self.arrays else NameModel.store)(self, session, name)

    def check(self, session):
        self.release(session, None)
        assert {name: name.attrs for name in session.list("m/")} == self.attrs
        for key, array in session.load_all("m/").items():
            assert_same(array, self.arrays[f"m/{key}"])
