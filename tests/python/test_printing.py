"""An array prints as NumPy's does, fetches only what it shows, and never raises."""

import numpy as np
import pytest

import tensoryard as ty
from harness import DTYPES, Daemon, run_python, sample
from tensoryard._arrays._printing import text_of

SHAPES = [(), (0,), (2, 0), (5,), (1000,), (1001,), (40, 50), (6, 7, 30), (2000, 1), (4,) * 5]
OPTIONS = [
    {},
    {"precision": 2, "suppress": True, "linewidth": 40},
    {"threshold": 3, "edgeitems": 1},
    {"threshold": 0, "edgeitems": 5, "sign": "+"},
    {"threshold": 2500, "formatter": {"float": "{:.1e}".format}},
]


@pytest.mark.parametrize("options", OPTIONS, ids=lambda options: ",".join(options))
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_the_text_is_numpys(session, shape, options):
    for dtype in (ty.float64, ty.int16):
        x = sample(dtype, shape)
        with np.printoptions(**options):
            assert str(session.put(x)) == str(x)
            assert text_of(shape, dtype, lambda key, x=x: x[(*key, ...)], prefix="array(") == repr(
                x
            )


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_dtype_prints(session, dtype):
    for shape in [(), (3,), (1200,)]:
        x = sample(dtype, shape)
        assert str(session.put(x)) == f"{session.put(x)}" == str(x)
        assert text_of(shape, dtype, lambda key, x=x: x[(*key, ...)], prefix="array(") == repr(x)


def test_repr_adds_the_device(session):
    assert repr(ty.sum(ty.ones(3, device="cpu"))) == "Array(3., device='cpu')"
    assert repr(ty.arange(2000, dtype=ty.int16, device="cpu")) == (
        "Array([   0,    1,    2, ..., 1997, 1998, 1999],\n"
        "      shape=(2000,), dtype=int16, device='cpu')"
    )


def test_a_shape_that_depends_on_the_data_is_waited_for(session):
    a = ty.arange(5000)
    assert str(a[a % 2 == 0]) == str(np.arange(0, 5000, 2))


def test_only_what_is_shown_is_fetched(session):
    x = sample(ty.float64, (700, 900))
    a = session.put(x)
    before = session.stats()["bytes_sent"]
    assert str(a) == str(x)
    assert session.stats()["bytes_sent"] - before == 36 * 8


def test_an_array_far_larger_than_memory_prints(session):
    for shape in [(2**20, 2**20), (2**45,)]:
        assert str(ty.ones(shape)) == str(np.broadcast_to(1.0, shape))
    # NumPy would try to print every element of these.
    for shape in [(2,) * 32, (7,) * 12]:
        assert str(ty.ones(shape)) == "[...]"
    session.sync()


def test_a_name_larger_than_memory_prints(tmp_path):
    flags = (f"--data-dir={tmp_path}", "--memory-limit=14MiB")
    x = np.arange(8 << 19, dtype=np.float64).reshape(8, -1)
    with Daemon(*flags) as daemon, ty.connect(daemon.tcp) as session:
        for row in x:
            session.append("wide", row[None])
        wide = session.load("wide")
        assert (str(wide), str(wide.T)) == (str(x), str(x.T))
        session.sync()


def test_values_that_are_not_finite_print_in_a_session_that_checks_for_them(session):
    x = np.full((50, 50), np.nan)
    a = session.put(x)
    session.check_finite()
    assert str(a) == str(x)
    session.sync()


@pytest.mark.parametrize("side", [2, 200])
def test_a_failed_value_prints_its_error_and_leaves_it_to_be_raised_once(session, side):
    failed = ty.linalg.inv(ty.zeros((side, side)))
    for text in (repr(failed), str(failed), f"{failed}"):
        assert f"shape=({side}, {side}), dtype=float64" in text
        assert "LinAlgError" in text
        assert "singular" in text
    with pytest.raises(ty.linalg.LinAlgError):
        session.sync()
    session.sync()

    failed = ty.linalg.cholesky(ty.zeros((side, side)))
    assert "LinAlgError" in str(failed)
    with pytest.raises(ty.linalg.LinAlgError):
        failed.numpy()
    assert "LinAlgError" in str(failed)
    session.sync()


def test_an_array_of_a_closed_session_says_so(daemon):
    with ty.connect(daemon.tcp):
        arrays = [ty.ones(3), ty.ones(5000), ty.unique_values([1, 1]), next(iter(ty.ones(3)))]
    for a in arrays:
        assert "the session is closed" in repr(a)


FORKED = """
import os
with ty.connect(os.environ["ADDRESS"]):
    a = ty.arange(5000)
    if os.fork() == 0:
        print("ForkError" in repr(a), "ForkError" in str(a), flush=True)
        os._exit(0)
    os.wait()
    print(a[:2])
"""


def test_a_forked_child_prints_why_it_has_no_values(daemon):
    assert run_python(FORKED, ADDRESS=daemon.tcp) == "True True\n[0 1]\n"


def test_printing_in_a_trace_changes_nothing(session):
    outside, printed = ty.arange(5000), []

    def doubled(x, factor):
        printed.extend([str(x), repr(factor), str(outside)])
        return x * factor

    compiled = ty.compile(doubled)
    a = ty.ones(3, device="cpu")
    assert [compiled(a, factor).tolist() for factor in (2, 3)] == [[2] * 3, [3] * 3]
    assert printed == [
        "<tensoryard.Array shape=(3,), dtype=float64, device=cpu, traced>",
        "<tensoryard.Array shape=(), dtype=int64, device=cpu, traced>",
        str(np.arange(5000)),
    ]
    session.store("doubled", compiled.trace(a, 2))
    assert session.call("doubled", ty.ones(4), 5).tolist() == [5] * 4


def test_an_error_message_does_not_read_the_array(session):
    a = ty.ones(3)
    before = session.stats()["bytes_sent"]
    for refused in (lambda: range(a), lambda: a[a], lambda: f"{a:.2f}"):
        with pytest.raises(ty.Error, match=r"shape=\(3,\), dtype=float64"):
            refused()
    assert session.stats()["bytes_sent"] == before


def test_a_scalar_formats_and_rounds_as_a_number(session):
    x = session.put(1234.5678)
    assert f"{x:,.2f}|{x:>8.0f}|{session.put(255):#x}|{session.put(1j):.1f}" == (
        "1,234.57|    1235|0xff|0.0+1.0j"
    )
    rounded = [round(x), round(x, 2), round(x, -2), round(session.put(2.5))]
    assert [(each, type(each)) for each in rounded] == [
        (1235, int),
        (1234.57, float),
        (1200, float),
        (2, int),
    ]
    assert round(session.put([1.26, 2.5]), 1).tolist() == [1.3, 2.5]
    assert round(session.put([1.26, 2.5])).tolist() == [1, 2]


def test_a_python_number_in_a_trace_still_formats_and_rounds(session):
    scaled = ty.compile(lambda x, k: x * round(k) + len(f"{k:.1f}"))
    assert [scaled(ty.ones(1), k).item() for k in (1.6, 10.2)] == [5, 14]
