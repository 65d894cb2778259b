"""Random sequences of views, copies and writes, with every array compared to NumPy's."""

import random
import threading

import numpy as np
import pytest

import tensoryard as ty
import tensoryard.numpy as tnp
from harness import assert_same


class Program:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.lines = []
        self.ours, self.theirs = {"np": tnp}, {"np": np}
        self.names = []
        dtype = self.random.choice(["int64", "float64", "complex128"])
        for shape in ((4, 6), (2, 3, 4), (12,)):
            start = f"np.arange({np.prod(shape)}).astype('{dtype}').reshape({shape})"
            self.define(
                self.random.choice([start, f"{start}.copy()", f"np.ones({shape}, '{dtype}')"])
            )

    def run(self, line):
        """Whether NumPy takes the line. We must take it too, or else refuse it too."""
        self.lines.append(line)
        try:
            exec(line, self.theirs)
        except (ValueError, IndexError, AttributeError):
            with pytest.raises((ValueError, IndexError, AttributeError)):
                exec(line, self.ours)
            return False
        except TypeError:
            return False  # It wrote to a scalar, or an array to one element.
        exec(line, self.ours)
        return True

    def define(self, expression):
        name = f"a{len(self.lines)}"
        if self.run(f"{name} = {expression}") and self.theirs[name].ndim > 0:
            self.names.append(name)

    def key(self, shape):
        choose, items = self.random.choice, []
        for extent in shape[: self.random.randint(1, len(shape))]:
            start, stop = sorted(self.random.randint(0, extent) for _ in "ab")
            slices = [":", ":", "::-1", "1::2", f"{start}:{stop + 1}", f"{stop}::-2", "None, :"]
            items.append(choose([*slices, str(self.random.randint(-extent, max(extent - 1, 0)))]))
        return ", ".join(items)

    def new_shape(self, size):
        shape = []
        while size > 1:
            shape.append(self.random.choice([n for n in range(1, size + 1) if size % n == 0]))
            size //= shape[-1]
        return (*shape[:3], -1)

    def step(self):
        choose = self.random.choice
        a, b = choose(self.names[-8:]), choose(self.names)
        shape, size = self.theirs[a].shape, self.theirs[a].size
        key, number = self.key(shape), self.random.randint(-9, 9)
        axes = tuple(self.random.sample(range(len(shape)), len(shape)))
        element = ", ".join(str(self.random.randrange(extent or 1)) for extent in shape)
        views = [
            f"{a}[{key}]", f"{a}[{key}]", f"{a}[..., {self.key(shape[-1:])}]", f"{a}.T",
            f"{a}.transpose({axes})", f"{a}.reshape({self.new_shape(size)})", f"{a}.ravel()",
            f"{a}.reshape({self.new_shape(size)}, order='F')", f"{a}.squeeze()", f"np.flip({a})",
            f"{a}.diagonal()", f"{a}.real", f"{a}.copy()", f"np.copy({a})", f"{a} * 2",
            f"np.ascontiguousarray({a})", f"np.zeros_like({a})", f"{a}.flatten()",
        ]  # fmt: skip
        writes = [
            f"{a}[{key}] = {number}", f"{a}[{key}] += {number}", f"{a} -= {number}",
            f"{a}[...] = np.flip({a})", f"{a}[1:] = {a}[:-1]", f"{a}[:-1] += {a}[1:]",
            f"{a}[{key}] = {b}[{self.key(self.theirs[b].shape)}].real", f"{a}[0][...] = {number}",
            f"np.negative({a}, out={a})", f"np.add(np.flip({a}), 1, out={a})",
            f"{a}[{a}.real > {number}] = {number}", f"{a}[[0, -1]] = {a}[[-1, 0]]",
            f"{a}[{element}] = {number}", f"{a}.flat[::3] = {number}",
            f"{a}.shape = {self.new_shape(size)}",
            f"for _ in range(6): {a}[{element}] += {b}.flat[0].real.item() % 3 + 1",
        ]  # fmt: skip
        if self.random.random() < 0.5:
            self.define(choose(views))
        else:
            self.run(choose(writes))

    def check(self):
        for name in self.names:
            ours, theirs = self.ours[name], self.theirs[name]
            np.testing.assert_array_equal(ours.numpy(), theirs, name, strict=True)
            assert ours.flags.writeable == theirs.flags.writeable, name


@pytest.mark.parametrize("served_by", ["daemon", "low_daemon", "gpu_daemon"])
def test_random_views_and_writes(request, served_by, at_length):
    count = at_length(10 if served_by == "gpu_daemon" else 60, 1500)
    with ty.connect(request.getfixturevalue(served_by).unix):
        for seed in range(count):
            program = Program(f"{served_by} {seed}")
            try:
                for step in range(60):
                    program.step()
                    if step % 20 == 19:
                        program.check()
            except BaseException as error:
                error.add_note("\n".join(program.lines))
                raise


def copied_bytes(session):
    session.sync()
    return sum(each["bytes"] for each in session.stats()["copies"].values())


@pytest.mark.parametrize(
    "key",
    [
        "i, 0", "i, -1, 2", "i, :, 0", "i, 1:, None", "i, ..., 1", "2, i", "2, i, 1", "-1, 0, i",
        "i, 0, ::-2", "i[:, None], 1", "i[:0], 1", "i,", "i, 0, i", ":, i, 0", "None, i, 0",
        "i[0, ...], 1", "i[0], i",
    ],
)  # fmt: skip
def test_one_array_of_indices_among_other_items(session, key):
    theirs = {"a": np.arange(210).reshape(5, 6, 7), "i": np.array([4, -5, 0, 4], np.int8)}
    ours = {name: tnp.asarray(each) for name, each in theirs.items()}
    for array in ("a", "a.T", "a[::-1, 1:]", "(a.T + 1)"):
        picked = eval(f"{array}[{key}]", ours)
        assert_same(picked, eval(f"{array}[{key}]", theirs))
    with pytest.raises(IndexError):
        eval("a[i + 3, 0]", ours).numpy()
    with pytest.raises(IndexError):
        eval("a[i, 6]", ours)


def test_views_and_their_copies_do_not_make_a_write_copy_the_array(session):
    a = tnp.arange(1_000_000.0).reshape(1000, 1000)
    a[0, 0] = 1
    row, flat, before = a[3], a.T.T.reshape(-1), copied_bytes(session)
    for i in range(20):
        kept = a[i].copy()
        a[i] = a[i + 1]
        a[i + 1] = kept
        row += 1
        flat[[5, 6]] = i
    assert copied_bytes(session) - before < a.nbytes
    assert a[0, 5] == 19


def test_threads_that_write_to_one_array_lose_nothing(session):
    a = tnp.zeros((4, 50))

    def work(row):
        for i in range(50):
            a[row][i] = row + 1
            a[row, i] += float(a[row, 0])

    threads = [threading.Thread(target=work, args=(row,)) for row in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    np.testing.assert_array_equal(a.numpy()[:, 1:], np.repeat([[3], [6], [9], [12]], 49, 1))
