"""Seeded random programs, on a daemon whose size thresholds are so low that they reach every path.

Each runs three times. The first run keeps every value, so nothing fuses, and each step is compared
with NumPy on the same operands. The second drops values after their last use, and the third is the
second compiled. Both must give the same bits as the first.
"""

import contextlib
import random
from typing import NamedTuple

import ml_dtypes
import numpy as np
import pytest
from references import REFERENCES, is_float, mismatches

import tensoryard as ty
from harness import DTYPES, sample
from raw_client import RawClient

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

EXTENTS = [1, 2, 3, 4, 7, 16, 33, 40, 70, 130, 300]
COMMON = ["add", "subtract", "multiply", "convert", "where", "less", "slice", "permute_dims"]
COMMON += ["assign_slice", "sum", "expand_dims"]
# Some programs are one unbroken chain of these on a few inputs, which fills a pass to its limit.
CHAINED = ["add", "subtract", "multiply", "maximum", "less", "not_equal", "where", "convert"]
SHARDS = 4


class Step(NamedTuple):
    op: str
    operands: list[int]
    settings: dict


@pytest.fixture(scope="module")
def ops(low_daemon):
    with contextlib.closing(RawClient(low_daemon.unix)) as client:
        return {op.name: op for op in client.ListOps().ops}


class Program:
    """Grows one step at a time, running each as it is added."""

    def __init__(self, session, ops, seed):
        self.session, self.ops, self.random = session, ops, random.Random(seed)
        self.steps, self.arrays, self.values = [], [], []
        self.dtypes = [self.random.choice(DTYPES) for _ in range(self.random.randint(1, 3))]
        shape = [self.random.choice(EXTENTS) for _ in range(self.random.randint(1, 4))]
        while np.prod(shape) > 3000:
            shape.pop()
        self.is_chain = seed % 5 == 0
        if self.is_chain and self.random.random() < 0.5:
            self.dtypes += [ty.int64, ty.uint64]
        for _ in range(4 if self.is_chain else 1):
            self._add_input(shape)
        for _ in range(self.random.randint(5, 40)):
            while not self._try_step():
                pass

    def _add_input(self, shape):
        dtype = self.random.choice(self.dtypes)
        values = sample(dtype, shape, self.random.getrandbits(32))
        if dtype.kind != "b" and values.size and self.random.random() < 0.2:
            limits = (ml_dtypes.finfo if is_float(dtype) else np.iinfo)(dtype)
            extremes = [limits.min, limits.max, 0] + [np.nan, np.inf, -0.0] * is_float(dtype)
            values.flat[self.random.randrange(values.size)] = self.random.choice(extremes)
        self.steps.append(None)
        self.values.append(values)
        self.arrays.append(self.session.put(values))
        return len(self.values) - 1

    def _recent(self):
        return max(len(self.values) - 1 - int(self.random.expovariate(0.8)), 0)

    def _partner(self, shape):
        """A value that broadcasts with the shape, to no great size."""
        if self.is_chain:
            return self.random.randrange(4)
        for candidate in (self._recent(), self.random.randrange(len(self.values))):
            with contextlib.suppress(ValueError):
                if np.prod(np.broadcast_shapes(shape, self.values[candidate].shape)) <= 6000:
                    return candidate
        kept = shape[self.random.choice([0, 0, self.random.randint(0, len(shape))]) :]
        return self._add_input([1 if self.random.random() < 0.2 else n for n in kept])

    def _layout(self, shape):
        """A box within the shape, or else any extents and strides. The daemon refuses some."""
        choose, count = self.random.choice, int(np.prod(shape))
        rows = [int(np.prod(shape[axis + 1 :])) for axis in range(len(shape))]
        if self.random.random() < 0.4:
            box = [max(extent - 1, 0) for extent in shape]
            return {"shape": box, "strides": rows, "offset": choose([0, sum(rows)])}
        extents = [choose([*shape, 1, 2, 3]) for _ in range(self.random.randint(0, 3))]
        strides = [choose([*rows, 0, 1, 1, 2, -1, sum(rows)]) for _ in extents]
        return {"shape": extents, "strides": strides, "offset": choose([0, 1, count // 2])}

    def _settings(self, op, shape):
        if op.name.endswith("strided"):
            return self._layout(shape)
        rank, choose = len(shape), self.random.choice
        axes = self.random.sample(range(rank), self.random.randint(0, rank))
        steps = [choose([1, 1, 1, 2, -1, 0]) for _ in shape]
        starts = [choose([0, 1]) if step > 0 else -1 for step in steps]
        samples = {
            "axes": self.random.sample(range(rank), rank) if op.name == "permute_dims" else axes,
            "axis": self.random.randrange(max(rank, 1)),
            "keepdims": choose([False, True]),
            "shape": [2, *shape] if op.name == "broadcast_to" else choose([[-1], shape[::-1]]),
            "source": axes,
            "destination": axes[::-1],
            "starts": starts,
            "stops": [choose([-1, 999]) if step > 0 else -999 for step in steps],
            "steps": steps,
        }
        if op.name == "convert":
            return {"dtype": choose([*self.dtypes, choose(DTYPES)]).name}
        if op.name == "vector_norm":
            samples["ord"] = choose([2.0, 2.0, 1.0, 3.0, np.inf])
        if op.name in ("vecdot", "matrix_norm"):
            return {}
        return {each.name: samples[each.name] for each in op.attributes if each.name in samples}

    def _try_step(self):
        names = CHAINED if self.is_chain else self.random.choice([COMMON, list(REFERENCES)])
        op = self.ops[self.random.choice(names)]
        first = len(self.values) - 1 if self.is_chain else self._recent()
        if not self.is_chain and self.values[first].size < 8 and self.random.random() < 0.7:
            first = self.random.randrange(len(self.values))
        shape = self.values[first].shape
        if self.values[first].size > 3000 and op.name == "broadcast_to":
            return False
        settings = self._settings(op, shape)
        if op.name == "assign_slice":
            with contextlib.suppress(IndexError):
                shape = REFERENCES["slice"](self.values[first], dtype=None, **settings).values.shape
        elif op.name == "assign_strided":
            shape = settings["shape"]
        operands = [first, *(self._partner(shape) for _ in op.operands[1:])]
        try:
            [array] = ty.call(op.name, *(self.arrays[i] for i in operands), **settings)
        except (ValueError, TypeError, IndexError):
            return False  # The op does not take these dtypes or shapes.
        if array.size > 20_000:
            return False
        try:
            value = array.numpy()
        except ValueError as error:
            if "negative power" not in str(error):
                raise
            return False
        self.steps.append(Step(op.name, operands, settings))
        self.arrays.append(array)
        self.values.append(value)
        return True

    def check_against_numpy(self):
        for step, value in zip(self.steps, self.values, strict=True):
            if step is None or value.size == 0:
                continue
            operands = [self.values[i] for i in step.operands]
            if any(x.size == 0 for x in operands):
                continue
            bounded = REFERENCES[step.op](*operands, **{**step.settings, "dtype": value.dtype})
            wrong = mismatches(value, bounded)
            assert not wrong.any(), (
                step,
                value[wrong][0],
                np.asarray(bounded.values)[wrong][0],
                [x.dtype for x in operands],
            )

    def _run(self, live):
        last_use = {i: at for at, step in enumerate(self.steps) if step for i in step.operands}
        for at, step in enumerate(self.steps):
            if step is not None:
                [live[at]] = ty.call(step.op, *(live[i] for i in step.operands), **step.settings)
                for i in step.operands:
                    if last_use[i] == at:
                        live.pop(i, None)
        return live

    def check_fused(self):
        given = [i for i, step in enumerate(self.steps) if not step]
        for run in (self._run, ty.compile(self._run)):
            for at, array in run({i: self.session.put(self.values[i]) for i in given}).items():
                assert bits(array.numpy()) == bits(self.values[at]), (run, at, self.steps)


def bits(x):
    """Every NaN counts as the same."""
    parts = np.stack([x.real, x.imag]) if x.dtype.kind == "c" else x
    return np.where(parts != parts, np.zeros_like(parts), parts).tobytes(), (
        parts != parts
    ).tobytes()


@pytest.mark.timeout(3600)
@pytest.mark.parametrize("shard", range(SHARDS))
@pytest.mark.sanitized
def test_fusion_changes_no_bit_and_every_step_agrees_with_numpy(low_daemon, ops, shard, at_length):
    with ty.connect(low_daemon.unix) as session:
        for seed in range(shard, at_length(1000, 50_000), SHARDS):
            try:
                program = Program(session, ops, seed)
                program.check_against_numpy()
                program.check_fused()
            except Exception as error:
                error.add_note(f"in the program of seed {seed}")
                raise


def test_every_op_that_fuses_or_gives_a_view_takes_part(low_daemon, ops):
    def is_deferrable(op):
        for shape in ([], [1, 3, 3]):
            for dtype in ("DTYPE_FLOAT32", "DTYPE_INT32"):
                operands = [{"dtype": dtype, "shape": shape}] * len(op.operands)
                reply = session._pipeline.request
                with contextlib.suppress(ValueError, TypeError, IndexError):
                    question = ty._transport._wire.command(
                        infer={"name": op.name, "operands": operands}
                    )
                    return reply(question).inference.deferrable
        return False

    with ty.connect(low_daemon.unix) as session:
        found = {name for name, op in ops.items() if is_deferrable(op)}
    assert {"add", "sum", "flip"} <= found
    # These only reuse an operand's buffer.
    consuming = {"place", "scatter", "scatter_add", "scatter_max", "scatter_min", "scatter_strided"}
    assert found - consuming <= REFERENCES.keys()
